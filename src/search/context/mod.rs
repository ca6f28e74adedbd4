//! What every part of a search may read: the plan, the engines and the records so far.

mod open;
mod points;

use std::sync::{Arc, Mutex, PoisonError, RwLock, RwLockReadGuard};

pub(crate) use open::OpenTiles;

use super::check::Checker;
use super::random;
use super::region::Task;
use crate::error::Result;
use crate::judge::{Findings, Records, View, mean};
use crate::plan::{Both, Engines, Plan};
use crate::program::Program;
use crate::question::grid::{Tile, Weights};
use crate::sync::{Crew, lock};
use crate::watch::Watch;

/// A checkpoint holds the tiles again, as copies and as text, at several times their own size.
const ROOM_PER_TILE_BYTE: u64 = 16;
/// Shorter programs only save time, and few of those that wait for long ever do. So they get this
/// much, and on top of it a few of the plan's size for each thread.
const USEFUL_PROGRAM_BYTES: u64 = 256 << 20;
const USEFUL_PROGRAMS_OF_A_THREAD: u64 = 4;

/// The bytes that waiting tasks may take for their tiles, and for their shorter programs.
#[derive(Clone, Copy)]
pub(crate) struct Budget {
    pub tiles: u64,
    pub programs: u64,
}

impl Budget {
    /// One of so many equal `parts`.
    pub fn split(self, parts: u64) -> Self {
        Self { tiles: self.tiles / parts, programs: self.programs / parts }
    }
}

/// Takes the outputs at every point, a tile at a time and in any order.
pub(crate) trait Sink: Sync {
    /// Some step is infinite or NaN at `non_finite` of the tile's points.
    fn take(&self, context: &Context, views: &Both<View>, non_finite: u128) -> Result<()>;

    /// The most points that it takes at once.
    fn most_points(&self) -> u128 {
        u128::MAX
    }
}

pub(crate) struct Context<'a> {
    pub plan: &'a Plan,
    /// The engines of each program, with what checks them.
    pub checkers: Both<Checker<'a>>,
    pub prunes: bool,
    pub sinks: &'a [&'a dyn Sink],
    /// Present where errors are added up for their mean.
    pub weights: Option<&'a Weights>,
    pub watch: Watch,
    /// The threads that split the neurons of a tile.
    pub crew: Arc<Crew>,
    /// The tiles that can be neither settled nor cut.
    pub abandoned: Mutex<OpenTiles>,
    records: RwLock<Records>,
    /// log2 of the size of all tiles, and the share of that which is done.
    log_size: f64,
    done: Mutex<f64>,
}

impl<'a> Context<'a> {
    /// For a search of `tiles`, with no sinks.
    pub fn new(
        plan: &'a Plan,
        engines: &Engines,
        tiles: &[Tile],
        records: Records,
        prunes: bool,
        watch: &Watch,
    ) -> Self {
        let of_baseline = |program: &'a Arc<Program>| {
            Checker::new(engines.for_baseline(program, prunes), program)
        };
        let baseline = plan.baseline.as_ref().map(|baseline| of_baseline(&baseline.program));
        Self {
            plan,
            checkers: Both { tested: Checker::new(engines.clone(), &plan.program), baseline },
            prunes,
            sinks: &[],
            weights: None,
            watch: watch.cancellable(),
            crew: Arc::new(Crew::new(engines.threads)),
            abandoned: Mutex::default(),
            records: RwLock::new(records),
            log_size: plan.grid.log_size_of(tiles),
            done: Mutex::default(),
        }
    }

    pub fn with_sinks(self, sinks: &'a [&'a dyn Sink], weights: Option<&'a Weights>) -> Self {
        Self { sinks, weights, ..self }
    }

    /// Whether the host must see the outputs at every point, whatever a device could judge.
    pub fn needs_outputs(&self) -> bool {
        !self.sinks.is_empty() || self.weights.is_some()
    }

    /// The most points whose outputs the sinks and the mean take at once.
    pub fn most_points(&self) -> u128 {
        let of_mean = self.weights.map_or(u128::MAX, |_| mean::MOST_POINTS);
        self.sinks.iter().map(|sink| sink.most_points()).fold(of_mean, u128::min)
    }

    /// The whole programs, if they give the same outcomes on the tile of `task` as its own. Where
    /// every point overflows, what is left of a program need not show it.
    pub fn originals(&self, task: &Task) -> Vec<Arc<Program>> {
        let are_alike = task.programs.iter().all(|shortened| !shortened.overflowed);
        let originals = self.checkers.iter().map(|checker| Arc::clone(checker.original));
        originals.filter(|_| are_alike).collect()
    }

    /// The engines of the network under test.
    pub fn engines(&self) -> &Engines {
        &self.checkers.tested.engines
    }

    /// The memory for all tasks that wait.
    pub fn budget(&self) -> Budget {
        let room = self.engines().room.map_or(u64::MAX, |room| room.bytes);
        let of_threads = self.plan.program.bytes() * self.engines().threads as u64;
        let useful = USEFUL_PROGRAM_BYTES + USEFUL_PROGRAMS_OF_A_THREAD * of_threads;
        Budget { tiles: room / ROOM_PER_TILE_BYTE, programs: (room / 4).min(useful) }
    }

    /// The most points of `task` that go into one job.
    pub fn job_points(&self, task: &Task) -> u128 {
        let each = self.checkers.as_ref().zip(task.programs.as_ref()).into_iter();
        each.map(|(checker, shortened)| checker.engines.job_points(&shortened.program))
            .fold(u128::MAX, u128::min)
    }

    /// A point of a pruned tile to run through the original programs, if this tile is sampled.
    /// Bounding the tile cost `bounding_cost`, and running it costs `work`.
    pub fn point_to_replay(&self, tile: &Tile, bounding_cost: u64, work: u64) -> Option<Tile> {
        let mut rng = random::seeded((tile, work));
        let is_chosen = self.checkers.tested.should_replay(bounding_cost, work, &mut rng);
        is_chosen.then(|| random::point_in(&mut rng, &self.plan.grid, tile))
    }

    pub fn records(&self) -> RwLockReadGuard<'_, Records> {
        self.records.read().unwrap_or_else(PoisonError::into_inner)
    }

    /// Keeps the records among `findings`.
    pub fn keep(&self, findings: Findings) {
        if findings.improved() {
            self.records.write().unwrap_or_else(PoisonError::into_inner).merge(findings.records);
        }
    }

    pub fn share_of(&self, tile: &Tile) -> f64 {
        (self.plan.grid.log_size(tile) - self.log_size).exp2()
    }

    /// Leaves `tile` open for good.
    pub fn abandon(&self, tile: Tile) {
        let share = self.share_of(&tile);
        lock(&self.abandoned).add(&self.plan.grid, tile, share);
    }

    /// Hears that this much more of the search is done.
    pub fn advance(&self, share: f64) {
        let mut done = lock(&self.done);
        *done += share;
        self.watch.advance_to(*done);
    }

    pub fn share_done(&self) -> f64 {
        lock(&self.done).min(1.0)
    }
}
