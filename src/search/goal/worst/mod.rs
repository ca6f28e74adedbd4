//! Bracketing the worst error: the hunt raises the lower end, and bounds bring the upper one down.
//!
//! Each tile has a *ceiling* on its errors. A tile whose ceiling is within the gap of the worst
//! error found is done. The others are worked on in levels: a level cuts every tile whose ceiling
//! is above some height until its parts are below that, and parks those for a later level.

pub(crate) mod saved;

use std::cmp::Ordering;
use std::collections::BinaryHeap;
use std::sync::Mutex;
use std::time::Duration;

use super::{Decision, Goal, Turn, planes};
use crate::error::Result;
use crate::judge::{Findings, Records, Ruling};
use crate::number::Mode;
use crate::number::enclosure::sub_up;
use crate::plan::Plan;
use crate::search::context::{Budget, Context};
use crate::search::hunt::Hunting;
use crate::search::linear::MAX_ALLOWANCE;
use crate::search::region::{ByPlanes, Region, Task};
use crate::sync::lock;

/// The upper end that is shown moves only between turns.
const TURN: Duration = Duration::from_millis(250);
/// The hunt runs this many generations first, so that the first tiles have a bar to meet.
const FIRST_GENERATIONS: usize = 8;
/// Each level leaves this share of the bracket. More levels waste less work on tiles that a rising
/// lower end would have cleared, but each one makes the threads wait for each other.
const LEVEL: f64 = 0.9;
/// A level with fewer tiles than this would leave threads idle, so it takes the next highest too.
const TILES_PER_THREAD: usize = 4;
/// More memory for parked tasks would hardly save time.
const MOST_PARKED: Budget = Budget { tiles: 200 << 20, programs: 100 << 20 };
/// A record is rounded to 30 bits, so the exact error is within this share of it.
const RECORD_ROUNDING: f64 = 1.0 / (1 << 29) as f64;

pub(crate) struct WorstError {
    /// How far above the worst error found a ceiling may be, as a share of that error.
    pub gap: f64,
    /// Whether the workers hunt for points with a large error.
    pub hunts: bool,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    parked: BinaryHeap<Parked>,
    /// The memory that their programs take.
    program_bytes: u64,
    /// Tiles with a ceiling up to this are parked.
    height: f64,
    /// Set where there is no room to park them. The tiles that the level began with are then parked
    /// in their place, with the level's height as their ceiling.
    forgets: bool,
    /// The highest ceiling of any tile that is being worked on.
    working: f64,
    /// The highest error that a tile which is done, or abandoned, may hold without having shown it.
    dismissed: f64,
}

/// A task, ordered by its ceiling.
struct Parked(Task);

impl WorstError {
    pub fn new(gap: f64) -> Self {
        // The first level only bounds and parks the tiles that it is given.
        let state = State { working: f64::INFINITY, height: f64::INFINITY, ..State::default() };
        Self { gap, hunts: true, state: Mutex::new(state) }
    }

    /// Given the tasks that the last turn left, returns those of the next. With none, all is done.
    fn next_tasks(&self, context: &Context, mut tasks: Vec<Task>) -> Vec<Task> {
        let (lower, bar) = (found(&context.records()), self.bar(context));
        let state = &mut *lock(&self.state);
        let top = state.parked.peek().map_or(0.0, |top| top.0.ceiling);
        if tasks.is_empty() && top <= bar {
            state.dismissed = state.dismissed.max(top);
            (state.parked, state.program_bytes) = Default::default();
        } else if tasks.is_empty() {
            let next = if top.is_finite() { lower + LEVEL * (top - lower) } else { f64::MAX };
            state.height = next.min(top.next_down()).max(bar);
            let enough = TILES_PER_THREAD * context.engines().threads;
            let least = |taken: usize| if taken < enough { bar } else { state.height };
            while state.parked.peek().is_some_and(|top| top.0.ceiling > least(tasks.len())) {
                tasks.extend(state.parked.pop().map(|parked| parked.0));
            }
            state.program_bytes -=
                tasks.iter().map(|task| task.bytes_of_programs(context.plan)).sum::<u64>();
            let tile_bytes = (state.parked.len() + tasks.len()) as u64 * tasks[0].bytes_of_tile();
            state.forgets = tile_bytes > context.budget().tiles.min(MOST_PARKED.tiles);
            if state.forgets {
                let whole = |task: &Task| Task {
                    ceiling: state.height,
                    ..Task::whole(context.plan, task.tile.clone())
                };
                let covers: Vec<_> = tasks.iter().map(whole).map(Parked).collect();
                state.parked.extend(covers);
            }
            // The highest goes first.
            tasks.reverse();
        }
        state.working = tasks.iter().map(|task| task.ceiling).fold(0.0, f64::max);
        tasks
    }

    /// An upper bound on every error, as of the start of this turn.
    pub fn upper(&self, records: &Records) -> f64 {
        let state = lock(&self.state);
        let parked = state.parked.peek().map_or(0.0, |top| top.0.ceiling);
        let seen = records.worst[Records::ERROR]
            .as_ref()
            .map_or(0.0, |record| record.value.to_f64_rounding(Mode::Up));
        [parked, state.working, state.dismissed]
            .into_iter()
            .fold(seen * (1.0 + RECORD_ROUNDING), f64::max)
    }

    /// A ceiling up to which a tile is done. It is within the gap of the exact worst error found.
    fn bar(&self, context: &Context) -> f64 {
        (found(&context.records()) * (1.0 + self.gap) * (1.0 - RECORD_ROUNDING)).min(f64::MAX)
    }

    /// Parks the parts of a task, if its ceiling is low enough for this level.
    fn park(&self, context: &Context, task: &Task, decision: &Decision) -> bool {
        let mut state = lock(&self.state);
        let parts = match decision {
            _ if task.ceiling > state.height => return false,
            _ if state.forgets => return true,
            Decision::Cut(halves) => &halves[..],
            _ => std::slice::from_ref(&task.tile),
        };
        let most_bytes = context.budget().programs.min(MOST_PARKED.programs);
        for tile in parts {
            let mut part = task.part(tile.clone());
            if state.program_bytes + part.bytes_of_programs(context.plan) > most_bytes {
                part.drop_programs(context.plan);
            }
            state.program_bytes += part.bytes_of_programs(context.plan);
            state.parked.push(Parked(part));
        }
        true
    }
}

impl Goal for WorstError {
    fn bound(&self, context: &Context, task: &Task) -> Result<Region> {
        let bar = self.bar(context).min(MAX_ALLOWANCE);
        let gives_first_ceiling = |region: &Region| {
            context.plan.error_ceiling(&task.tile, region.outputs()).is_finite()
                && task.ceiling.is_infinite()
        };
        let mut region = planes::bound(context, task, |_| bar, gives_first_ceiling)?;
        let by_planes = match &region.by_planes {
            ByPlanes::Unknown | ByPlanes::Splitting(_) => f64::INFINITY,
            ByPlanes::Clear => bar,
            ByPlanes::Open(part) => sub_up(part.highest.max(0.0), -bar),
        };
        let by_intervals = context.plan.error_ceiling(&region.task.tile, region.outputs());
        region.task.ceiling = region.task.ceiling.min(by_planes).min(by_intervals);
        if region.before_narrowing.is_some() {
            self.dismiss(bar);
        }
        Ok(region)
    }

    fn decide(&self, context: &Context, region: &mut Region) -> Result<Decision> {
        let ceiling = region.task.ceiling;
        if ceiling <= self.bar(context) {
            self.dismiss(ceiling);
            return Ok(Decision::Settle(Ruling::AllPass));
        }
        if let Some(ruling) =
            context.plan.screen(&region.task.tile, region.outputs(), &context.records().findings())
        {
            return Ok(Decision::Settle(ruling));
        }
        let decision = planes::decide(context, region, &|| self.bar(context))?;
        match &decision {
            Decision::RanCells(cells) => self.dismiss(cells.cleared_ceiling),
            Decision::Abandon => {}
            _ if self.park(context, &region.task, &decision) => return Ok(Decision::Park),
            _ => {}
        }
        Ok(decision)
    }

    fn hunting(&self, _: &Plan) -> Hunting {
        Hunting {
            first_generations: FIRST_GENERATIONS,
            is_ongoing: self.hunts,
            is_for_claim: false,
        }
    }

    /// A level is over only when no tile of it is left, wherever that may be.
    fn next_turn(&self, context: &Context, tasks: Vec<Task>, _: u32) -> Turn {
        Turn { tasks: self.next_tasks(context, tasks), length: TURN, waits_for_gpu: true }
    }

    fn dismiss(&self, ceiling: f64) {
        let mut state = lock(&self.state);
        state.dismissed = state.dismissed.max(ceiling);
    }

    fn is_contradicted_by(&self, findings: &Findings) -> bool {
        // A point that passes its tile's ceiling would be a new record.
        let exceeds =
            || found(&findings.records) * (1.0 - RECORD_ROUNDING) > lock(&self.state).dismissed;
        findings.violations > 0 || (findings.improved() && exceeds())
    }

    fn bracket(&self, records: &Records) -> Option<[f64; 2]> {
        Some([found(records), self.upper(records)])
    }
}

/// The worst error found, as its record has it, rounded down.
fn found(records: &Records) -> f64 {
    records.worst[Records::ERROR]
        .as_ref()
        .map_or(0.0, |record| record.value.to_f64_rounding(Mode::Down))
}

impl Ord for Parked {
    fn cmp(&self, other: &Self) -> Ordering {
        self.0.ceiling.total_cmp(&other.0.ceiling)
    }
}

impl PartialOrd for Parked {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Parked {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Parked {}
