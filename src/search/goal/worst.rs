//! Bracketing the worst error: the hunt raises the lower end, and bounds bring the upper one down.
//!
//! Each tile has a *ceiling* on its errors. A tile whose ceiling is within the gap of the worst
//! error found is done. The others are worked on in levels: a level cuts every tile whose ceiling
//! is above some height until its parts are below that, and parks those for a later level.

mod saved;

use std::cmp::Ordering;
use std::collections::BinaryHeap;
use std::sync::Mutex;

pub(crate) use saved::Ceilings;

use super::{Decision, Goal, planes};
use crate::judge::{Findings, Records, Ruling};
use crate::number::Mode;
use crate::number::enclosure::sub_up;
use crate::search::outlook::ByPlanes;
use crate::search::region::{Region, Task};
use crate::search::walk::Shared;
use crate::search::{Plan, lock};

/// Each level leaves this share of the bracket. More levels waste less work on tiles that a rising
/// lower end would have cleared, but each one makes the threads wait for each other.
const LEVEL: f64 = 0.9;
/// A level with fewer tiles than this would leave threads idle, so it takes the next highest too.
const TILES_PER_THREAD: usize = 4;
/// The sides of all parked tiles together, which is about 200 MB.
const MAX_PARKED_SIDES: usize = 1 << 21;
/// Parked tiles keep their shortened programs while those come to this many terms, or about 100 MB.
const MAX_PARKED_COST: u64 = 1 << 21;
/// A record is rounded to 30 bits, so the exact error is within this share of it.
const RECORD_ROUNDING: f64 = 1.0 / (1 << 29) as f64;

pub(crate) struct WorstError {
    /// How far above the worst error found a ceiling may be, as a share of that error.
    gap: f64,
    /// Whether the workers hunt for points with a large error.
    pub hunts: bool,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    parked: BinaryHeap<Parked>,
    parked_cost: u64,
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
    pub fn next_turn(&self, shared: &Shared, mut tasks: Vec<Task>) -> Vec<Task> {
        let (lower, bar) = (found(&shared.records()), self.bar(shared));
        let state = &mut *lock(&self.state);
        let top = state.parked.peek().map_or(0.0, |top| top.0.ceiling);
        if tasks.is_empty() && top <= bar {
            state.dismissed = state.dismissed.max(top);
            state.parked.clear();
        } else if tasks.is_empty() {
            let next = if top.is_finite() { lower + LEVEL * (top - lower) } else { f64::MAX };
            state.height = next.min(top.next_down()).max(bar);
            let enough = TILES_PER_THREAD * shared.engines().threads;
            let least = |taken: usize| if taken < enough { bar } else { state.height };
            while state.parked.peek().is_some_and(|top| top.0.ceiling > least(tasks.len())) {
                tasks.extend(state.parked.pop().map(|parked| parked.0));
            }
            state.parked_cost -= tasks.iter().map(|task| own_cost(shared.plan, task)).sum::<u64>();
            state.forgets =
                (state.parked.len() + tasks.len()) * shared.plan.grid.axes.len() > MAX_PARKED_SIDES;
            if state.forgets {
                let whole = |task: &Task| Task {
                    ceiling: state.height,
                    ..Task::whole(shared.plan, task.tile.clone())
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
        let seen =
            records.worst[0].as_ref().map_or(0.0, |record| record.value.to_f64_rounding(Mode::Up));
        [parked, state.working, state.dismissed]
            .into_iter()
            .fold(seen * (1.0 + RECORD_ROUNDING), f64::max)
    }

    /// A ceiling up to which a tile is done. It is within the gap of the exact worst error found.
    fn bar(&self, shared: &Shared) -> f64 {
        (found(&shared.records()) * (1.0 + self.gap) * (1.0 - RECORD_ROUNDING)).min(f64::MAX)
    }

    /// Parks the parts of a task, if its ceiling is low enough for this level.
    fn park(&self, plan: &Plan, task: &Task, step: &Decision) -> bool {
        let mut state = lock(&self.state);
        let parts = match step {
            _ if task.ceiling > state.height => return false,
            _ if state.forgets => return true,
            Decision::Cut(Some(halves)) => &halves[..],
            _ => std::slice::from_ref(&task.tile),
        };
        for tile in parts {
            let has_room = state.parked_cost + task.cost() <= MAX_PARKED_COST;
            let programs = if has_room {
                task.programs.clone()
            } else {
                Task::whole(plan, tile.clone()).programs
            };
            let part = Task { programs, ..task.part(tile.clone()) };
            state.parked_cost += own_cost(plan, &part);
            state.parked.push(Parked(part));
        }
        true
    }
}

impl Goal for WorstError {
    fn bound(&self, shared: &Shared, task: Task) -> Region {
        let bar = self.bar(shared).min(crate::search::outlook::MAX_ALLOWANCE);
        let mut region = planes::bound(shared, task, |_| bar);
        let by_planes = match &region.by_planes {
            ByPlanes::Unknown => f64::INFINITY,
            ByPlanes::Clear => bar,
            ByPlanes::Open(part) => sub_up(part.highest.max(0.0), -bar),
        };
        let by_intervals = shared.plan.error_ceiling(&region.task.tile, region.outputs());
        region.task.ceiling = region.task.ceiling.min(by_planes).min(by_intervals);
        if region.before_narrowing.is_some() {
            self.dismiss(bar);
        }
        region
    }

    fn next_step(&self, shared: &Shared, region: &mut Region) -> Decision {
        let ceiling = region.task.ceiling;
        if ceiling <= self.bar(shared) {
            self.dismiss(ceiling);
            return Decision::Settle(Ruling::AllPass);
        }
        if let Some(ruling) =
            shared.plan.screen(&region.task.tile, region.outputs(), &shared.records().findings())
        {
            return Decision::Settle(ruling);
        }
        match planes::next_step(shared, region) {
            step @ (Decision::Cut(None) | Decision::RunCells(_)) => step,
            step if self.park(shared.plan, &region.task, &step) => Decision::Park,
            step => step,
        }
    }

    fn allowance(&self, shared: &Shared) -> f64 {
        self.bar(shared)
    }

    fn dismiss(&self, ceiling: f64) {
        let mut state = lock(&self.state);
        state.dismissed = state.dismissed.max(ceiling);
    }

    fn ends_at_a_violation(&self) -> bool {
        true
    }

    fn hunts(&self) -> bool {
        self.hunts
    }

    fn is_contradicted_by(&self, findings: &Findings) -> bool {
        // A point that passes its tile's ceiling would be a new record.
        let exceeds =
            || found(&findings.records) * (1.0 - RECORD_ROUNDING) > lock(&self.state).dismissed;
        findings.violations > 0 || (findings.improved() && exceeds())
    }

    fn bracket(&self, shared: &Shared) -> Option<[f64; 2]> {
        let records = shared.records();
        Some([found(&records), self.upper(&records)])
    }
}

/// The worst error found, as its record has it, rounded down.
fn found(records: &Records) -> f64 {
    records.worst[0].as_ref().map_or(0.0, |record| record.value.to_f64_rounding(Mode::Down))
}

/// The cost of a task's programs, unless they are the plan's own, which take no more memory.
fn own_cost(plan: &Plan, task: &Task) -> u64 {
    if std::sync::Arc::ptr_eq(&task.programs.tested.program, &plan.program) {
        0
    } else {
        task.cost()
    }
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
