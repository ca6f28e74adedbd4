//! The tiles that one process works on, and the checkpoint that keeps its progress on them.

use std::rc::Rc;
use std::time::{Duration, Instant};

use super::checkpoint::{Checkpoint, Narrowing, Scope, State};
use crate::error::Result;
use crate::judge::Records;
use crate::model::sha256;
use crate::question::grid::{Grid, Shard, Tile};
use crate::report::{Count, Kind, ShardFacts};
use crate::search::check::mismatch;
use crate::search::goal::Goal;
use crate::search::walk::{Shared, Walk};
use crate::search::{Engines, Plan, Settings, lock};

const CHECKPOINT_INTERVAL: Duration = Duration::from_secs(3);
/// Between two saves, a run works for at least this many times as long as a save takes.
const WORK_PER_SAVE: u32 = 10;

/// The whole grid, or one shard of it.
pub(super) struct Assignment<'a> {
    plan: &'a Plan,
    settings: &'a Settings,
    scope: Scope,
    tiles: Vec<Tile>,
    /// `None` where they are infinitely many.
    points: Option<Count>,
    checkpoint: Option<Rc<Checkpoint>>,
    /// What the checkpoint held, until the walk starts from it.
    saved: Option<State>,
    started: Instant,
    last_save: Instant,
    /// How long the last save took.
    saving: Duration,
}

impl<'a> Assignment<'a> {
    /// Takes hold of the checkpoint, if there is one, and refuses it if it is of another run.
    pub fn open(plan: &'a Plan, kind: Kind, settings: &'a Settings) -> Result<Self> {
        let checkpoint = settings.checkpoint.as_deref().map(Checkpoint::lock).transpose()?;
        Self::new(plan, (kind, false), settings, checkpoint.map(Rc::new))
    }

    /// A search that follows this one, a sweep's listing, and keeps its progress in the same file.
    pub fn followed_by<'b>(
        &self,
        plan: &'b Plan,
        kind: Kind,
        settings: &'b Settings,
    ) -> Result<Assignment<'b>> {
        Assignment::new(plan, (kind, true), settings, self.checkpoint.clone())
    }

    fn new(
        plan: &'a Plan,
        (kind, is_follower): (Kind, bool),
        settings: &'a Settings,
        checkpoint: Option<Rc<Checkpoint>>,
    ) -> Result<Self> {
        let (started, grid, shard) = (Instant::now(), &plan.grid, settings.shard);
        let parameters = plan.blank.network.parameters;
        let (tiles, cut) = match shard {
            None => (grid.pieces.clone(), None),
            Some(shard) if kind.is_sweep() => (shard.tiles_by_count(grid, parameters), None),
            Some(shard) => (shard.tiles_by_width(grid), Some(name_of_cut(grid, shard.count())?)),
        };
        let scope = Scope { kind, shard, cut, is_follower };
        let saved =
            checkpoint.as_ref().map_or(Ok(None), |file| file.load(plan, &scope, settings))?;
        let points = grid.points_of(&tiles).map(Count);
        let (last_save, saving) = (started, Duration::ZERO);
        Ok(Self {
            plan,
            settings,
            scope,
            tiles,
            points,
            checkpoint,
            saved,
            started,
            last_save,
            saving,
        })
    }

    pub fn plan(&self) -> &'a Plan {
        self.plan
    }

    pub fn settings(&self) -> &'a Settings {
        self.settings
    }

    /// The settings for more work on the same run, with the time that it has left.
    pub fn what_is_left(&self) -> Settings {
        let time_limit =
            self.settings.time_limit.map(|limit| limit.saturating_sub(self.started.elapsed()));
        Settings { time_limit, ..self.settings.clone() }
    }

    /// What the checkpoint held of a search for the worst error.
    pub fn take_narrowing(&mut self) -> Option<Narrowing> {
        self.saved.as_mut()?.narrowing.take()
    }

    /// The same work, under settings that differ only in their time limit.
    pub fn limited_by(self, settings: &'a Settings) -> Self {
        Self { settings, ..self }
    }

    /// A walk from where the checkpoint left off, or else from the start with `records`.
    pub fn start<'b>(
        &mut self,
        goal: &'b dyn Goal,
        engines: &Engines,
        records: Records,
    ) -> Result<Walk<'b>>
    where
        'a: 'b,
    {
        let walk = self.walk(goal, engines, records)?;
        // The first save comes before any work, so that a full disk costs nothing.
        self.save(&walk, || None).map(|()| walk)
    }

    /// As [`start`](Self::start), but the first save is left to the caller.
    pub fn walk<'b>(
        &mut self,
        goal: &'b dyn Goal,
        engines: &Engines,
        records: Records,
    ) -> Result<Walk<'b>>
    where
        'a: 'b,
    {
        let (plan, settings, saved) = (self.plan, self.settings, self.saved.take());
        let (records, open, abandoned, summary) = match saved {
            Some(saved) => (saved.records, saved.open, saved.abandoned, Some(saved.summary)),
            None => (records, self.tiles.iter().rev().cloned().collect(), <_>::default(), None),
        };
        let shared = Shared::new(plan, goal, engines, &self.tiles, records, !settings.every_point);
        *lock(&shared.abandoned) = abandoned;
        let mut walk = Walk::new(shared, settings, open, self.points.clone(), self.started)?;
        summary.iter().for_each(|summary| walk.summary.merge(summary));
        Ok(walk)
    }

    /// As [`Walk::work_for`], but it ends early to save the checkpoint, and saves when all is over.
    pub fn work_for(&mut self, walk: &mut Walk, length: Duration) -> Result<()> {
        walk.shared.is_resumable = true;
        walk.work_for(length.min(self.time_to_save()))?;
        if walk.is_over() || self.time_to_save().is_zero() {
            self.save(walk, || None)?;
        }
        lock(&walk.shared.device_failure).take().map_or(Ok(()), Err)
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

    pub fn time_to_save(&self) -> Duration {
        let usual = CHECKPOINT_INTERVAL.max(self.saving * WORK_PER_SAVE);
        let interval = self.settings.checkpoint_interval.unwrap_or(usual);
        match self.checkpoint {
            Some(_) => interval.saturating_sub(self.last_save.elapsed()),
            None => Duration::MAX,
        }
    }

    pub fn save(
        &mut self,
        walk: &Walk,
        narrowing: impl FnOnce() -> Option<Narrowing>,
    ) -> Result<()> {
        let began = Instant::now();
        if let Some(checkpoint) = &self.checkpoint {
            checkpoint.save(walk, &self.scope, narrowing())?;
        }
        (self.last_save, self.saving) = (Instant::now(), began.elapsed());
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
