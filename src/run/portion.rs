//! The tiles that one process works on, and the one loop of turns, which keeps its checkpoint.

use std::rc::Rc;
use std::time::{Duration, Instant};

use super::checkpoint::{Checkpoint, Narrowing, Scope, State};
use super::save_timer::SaveTimer;
use crate::error::{ErrorKind, Result};
use crate::judge::Records;
use crate::model::sha256;
use crate::plan::{Engines, Plan, Settings};
use crate::question::grid::{Grid, Shard, Tile, Weights};
use crate::report::{Count, Kind, Run, ShardFacts};
use crate::search::check::mismatch;
use crate::search::context::{Context, Sink};
use crate::search::goal::Goal;
use crate::search::region::{Neurons, Task};
use crate::search::walk::{SHORTEST_TURN, Walk};
use crate::sync::lock;
use crate::watch::{Forecast, Progress, Watch};

/// The whole grid, or one shard of it.
pub(super) struct Portion<'a> {
    pub plan: &'a Plan,
    pub settings: &'a Settings,
    pub watch: Watch,
    scope: Scope,
    tiles: Vec<Tile>,
    /// `None` where they are infinitely many.
    points: Option<Count>,
    checkpoint: Option<Rc<Checkpoint>>,
    /// What the checkpoint held, until the walk starts from it.
    saved: Option<State>,
    started: Instant,
    save_timer: SaveTimer,
}

/// What a search is to do with a portion.
pub(super) struct Search<'a> {
    pub goal: &'a dyn Goal,
    pub engines: &'a Engines,
    /// What it starts from, unless the checkpoint has its own.
    pub records: Records,
    pub sinks: &'a [&'a dyn Sink],
    /// Present where errors are added up for their mean.
    pub weights: Option<&'a Weights>,
    /// Present where running out of time is one of the ways to end.
    pub time: Option<Duration>,
    /// What the checkpoint keeps of the goal.
    pub narrowing: &'a dyn Fn(&Walk) -> Option<Narrowing>,
}

impl<'a> Search<'a> {
    pub fn new(goal: &'a dyn Goal, engines: &'a Engines) -> Self {
        let records = Records::keeping(1);
        Self { goal, engines, records, sinks: &[], weights: None, time: None, narrowing: &|_| None }
    }
}

impl<'a> Portion<'a> {
    /// Takes hold of the checkpoint, if there is one, and refuses it if it is of another run.
    pub fn open(
        plan: &'a Plan,
        kind: Kind,
        (settings, watch): (&'a Settings, &Watch),
    ) -> Result<Self> {
        let checkpoint = settings.checkpoint.as_deref().map(Checkpoint::lock).transpose()?;
        Self::new(plan, (kind, false), (settings, watch), checkpoint.map(Rc::new))
    }

    /// A search that follows this one, a sweep's listing, and keeps its progress in the same file.
    pub fn followed_by<'b>(
        &self,
        plan: &'b Plan,
        kind: Kind,
        how: (&'b Settings, &Watch),
    ) -> Result<Portion<'b>> {
        Portion::new(plan, (kind, true), how, self.checkpoint.clone())
    }

    fn new(
        plan: &'a Plan,
        (kind, is_follower): (Kind, bool),
        (settings, watch): (&'a Settings, &Watch),
        checkpoint: Option<Rc<Checkpoint>>,
    ) -> Result<Self> {
        let (started, grid, shard) = (Instant::now(), &plan.grid, settings.shard);
        let parameters = plan.asked.network.parameters;
        let (tiles, cut) = match shard {
            None => (grid.pieces.clone(), None),
            Some(shard) if kind.is_sweep() => (shard.tiles_by_count(grid, parameters), None),
            Some(shard) => (shard.tiles_by_width(grid), Some(name_of_cut(grid, shard.count())?)),
        };
        let scope = Scope { kind, shard, cut, is_follower };
        let saved = checkpoint.as_ref().map_or(Ok(None), |file| file.load(plan, &scope, watch))?;
        let points = grid.points_of(&tiles).map(Count);
        Ok(Self {
            plan,
            settings,
            watch: watch.clone(),
            scope,
            tiles,
            points,
            checkpoint,
            saved,
            started,
            save_timer: SaveTimer::start(),
        })
    }

    /// What the checkpoint held of a search for the worst error.
    pub fn narrowing(&self) -> Option<&Narrowing> {
        self.saved.as_ref()?.narrowing.as_ref()
    }

    /// Walks turn by turn, from where the checkpoint left off, until the goal has no more to do or
    /// the run is stopped.
    pub fn search<'b>(&mut self, search: Search<'b>) -> Result<Walk<'b>>
    where
        'a: 'b,
    {
        let narrowing = search.narrowing;
        let mut walk = self.start(search)?;
        // The first save comes before any work, so that a full disk costs nothing.
        self.save(&walk, narrowing)?;
        walk.hunt_first()?;
        while walk.plan_turn() {
            if self.time_to_save().is_zero() {
                self.save(&walk, narrowing)?;
            }
            if let Err(error) = walk.take_turn(self.time_to_save()) {
                if error.kind() == ErrorKind::Device {
                    self.save(&walk, narrowing)?;
                }
                return Err(error);
            }
        }
        self.save(&walk, narrowing).map(|()| walk)
    }

    fn start<'b>(&mut self, search: Search<'b>) -> Result<Walk<'b>>
    where
        'a: 'b,
    {
        let Search { goal, engines, mut records, sinks, weights, time, .. } = search;
        let (plan, whole) = (self.plan, |tile| Task::whole(self.plan, tile));
        let (mut tasks, mut earlier) =
            (Vec::from_iter(self.tiles.iter().rev().cloned().map(whole)), None);
        if let Some(saved) = self.saved.take() {
            (records, tasks) = (saved.records, saved.open.into_iter().map(whole).collect());
            let ceilings = saved.narrowing.iter().flat_map(|narrowing| &narrowing.ceilings.open);
            tasks.iter_mut().zip(ceilings).for_each(|(task, own)| task.ceiling = own.to_f64());
            for (place, start) in saved.branches {
                tasks[place].neurons = Neurons::resumed(start);
            }
            earlier = Some((saved.summary, saved.abandoned));
        }
        let watch = match time {
            Some(time) => self.watch.limited_to(time),
            None => self.watch.sparing(SHORTEST_TURN),
        };
        let context =
            Context::new(plan, engines, &self.tiles, records, !self.settings.every_point, &watch);
        let mut walk = Walk::new(context.with_sinks(sinks, weights), goal, &self.tiles, tasks)?;
        if let Some((summary, abandoned)) = earlier {
            walk.summary.merge(&summary);
            *lock(&walk.context.abandoned) = abandoned;
        }

        let share = walk.share_done();
        let (points, bracket) = (self.points.clone(), goal.bracket(&walk.context.records()));
        let by_goal = if goal.counts_every_point() { Forecast::Steady } else { Forecast::Uneven };
        watch.begin(
            Progress { points, share, bracket, ..Progress::default() },
            time.map_or(by_goal, Forecast::Within),
        );
        walk.context.advance(share);
        Ok(walk)
    }

    /// How the work of `walk` was done.
    pub fn run(&self, walk: &Walk) -> Run {
        walk.run(self.started.elapsed())
    }

    /// Makes sure that a walk which left nothing open met each point once, if they can be counted.
    pub fn check_coverage(&self, walk: &Walk) -> Result<()> {
        match (self.countable_points(), walk.summary.points) {
            (Some(points), met) if met != points => {
                Err(mismatch(format!("{met} points were accounted for, of {points}")))
            }
            _ => Ok(()),
        }
    }

    /// What the report says of the shard, if this is one. It is yet to be sealed.
    pub fn shard_facts(&self) -> Option<ShardFacts> {
        let Scope { kind, shard, cut, .. } = self.scope.clone();
        let points = self.countable_points().unwrap_or(u128::MAX);
        Some(ShardFacts { kind, cut, ..ShardFacts::new(shard?, points) })
    }

    /// The share of the grid that the shard holds, if this is one.
    pub fn share_of_grid(&self) -> Option<f64> {
        let grid = &self.plan.grid;
        let share = || (grid.log_size_of(&self.tiles) - grid.log_size_of(&grid.pieces)).exp2();
        self.scope.shard.map(|_| share().min(1.0))
    }

    fn countable_points(&self) -> Option<u128> {
        self.points.as_ref()?.to_u128()
    }

    fn time_to_save(&self) -> Duration {
        match self.checkpoint {
            Some(_) => self.save_timer.time_left(self.settings),
            None => Duration::MAX,
        }
    }

    fn save(&mut self, walk: &Walk, narrowing: &dyn Fn(&Walk) -> Option<Narrowing>) -> Result<()> {
        if let Some(checkpoint) = &self.checkpoint {
            let save = || checkpoint.save(walk, self.run(walk), &self.scope, narrowing(walk));
            self.save_timer = SaveTimer::after(save)?;
        }
        Ok(())
    }
}

/// A hash of the first shard's tiles, which every shard can work out. Shards cover the grid only if
/// they cut it alike, and on a vast grid no count of their points would show that they didn't.
fn name_of_cut(grid: &Grid, shards: u32) -> Result<String> {
    let tiles = Shard::new(0, shards)?.tiles_by_width(grid);
    let hashes: String = tiles.iter().map(|tile| sha256(tile.to_string())).collect();
    Ok(sha256(hashes))
}

/// The `outcome` of a later stage, or `None` where a stop or a lack of memory ended it. That goes
/// into `run`, and what the earlier stages have found stands.
pub(super) fn unless_given_up<T>(
    outcome: Result<T>,
    run: &mut Run,
    watch: &Watch,
) -> Result<Option<T>> {
    match outcome {
        Err(error) if error.is_stop() => run.stopped = true,
        Err(error) if error.is_lack_of_memory() => {
            watch.notice(format!("giving up on the rest of the work: {error}"));
            run.lacked_memory = true;
        }
        outcome => return outcome.map(Some),
    }
    Ok(None)
}
