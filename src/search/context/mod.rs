//! What every part of a search may read: the plan, the engines and the records so far.

mod open;
mod points;

use std::sync::{Arc, Mutex, PoisonError, RwLock, RwLockReadGuard};

pub(crate) use open::OpenTiles;

use super::check::Checker;
use super::random;
use super::region::Task;
use crate::error::Result;
use crate::judge::{Findings, Records, View};
use crate::plan::{Both, Engines, Plan};
use crate::program::Program;
use crate::question::grid::Tile;
use crate::sync::lock;
use crate::watch::Watch;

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
    pub watch: Watch,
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
            watch: watch.cancellable(),
            abandoned: Mutex::default(),
            records: RwLock::new(records),
            log_size: plan.grid.log_size_of(tiles),
            done: Mutex::default(),
        }
    }

    pub fn with_sinks(self, sinks: &'a [&'a dyn Sink]) -> Self {
        Self { sinks, ..self }
    }

    /// The engines of the network under test.
    pub fn engines(&self) -> &Engines {
        &self.checkers.tested.engines
    }

    /// The memory that tiles may take while they wait, and that their shortened programs may take.
    pub fn bytes_for_waiting(&self) -> [u64; 2] {
        let room = self.engines().room.map_or(u64::MAX, |room| room.bytes);
        // Saving a tile takes several times its own memory. Programs only save time, and few of
        // those that wait for long ever do.
        let useful = (256 << 20) + 4 * self.plan.program.bytes() * self.engines().threads as u64;
        [room / 16, (room / 4).min(useful)]
    }

    /// The most points of `task` that go into one job.
    pub fn job_points(&self, task: &Task) -> u128 {
        let each = self.checkers.as_ref().zip(task.programs.as_ref()).into_iter();
        each.map(|(checker, shortened)| checker.engines.job_points(&shortened.program))
            .fold(u128::MAX, u128::min)
    }

    /// A point of a pruned tile to run through the original programs, if this tile is sampled.
    /// Bounding the tile cost `bounded`, and running it costs `work`.
    pub fn point_to_replay(&self, tile: &Tile, bounded: u64, work: u64) -> Option<Tile> {
        let mut rng = random::seeded((tile, work));
        let is_chosen = self.checkers.tested.should_replay(bounded, work, &mut rng);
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
