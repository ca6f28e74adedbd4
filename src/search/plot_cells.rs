//! Sweeping a slice of the grid cell by cell, each with its own worst errors, for plots.

use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use super::engines::Engines;
use super::frontier::Frontier;
use super::goal::Sweep;
use super::plan::Plan;
use super::region::Task;
use super::settings::thread_pool;
use super::walk::{Shared, TICK};
use super::worker::Worker;
use super::{Both, Progress, Settings};
use crate::bounds::Shortened;
use crate::error::{Error, ErrorKind, Result};
use crate::judge::Records;
use crate::number::{Extent, Value};
use crate::question::grid::{Side, Tile};
use crate::report::{Check, Run};

/// Each cell is a dispatch of its own, so a GPU pays off only at this many times the usual work.
const GPU_HANDICAP: f64 = 1000.0;

/// A box of the grid, cut into strips along some of its inputs.
pub(crate) struct CellGrid<'a> {
    pub plan: &'a Plan,
    /// Only its points that lie in the grid's pieces count.
    pub slice: &'a Tile,
    /// An input and its strips, ascending. A cell lies in one strip of each.
    pub strips: &'a [(usize, Vec<Side>)],
    /// The outputs whose extents are kept.
    pub outputs: Range<usize>,
}

/// What a sweep would find in a part of the grid.
#[derive(Clone, Debug, Default)]
pub(crate) struct Cell {
    pub has_points: bool,
    pub violated: bool,
    pub undecided: bool,
    pub non_finite: bool,
    /// Empty where it has no points.
    pub extents: Vec<Extent>,
    /// As in [`Records::worst`].
    pub worst: [Option<Value>; 2],
}

impl Cell {
    pub fn join(mut self, other: &Self) -> Self {
        self.has_points |= other.has_points;
        self.violated |= other.violated;
        self.undecided |= other.undecided;
        self.non_finite |= other.non_finite;
        self.extents.resize(self.extents.len().max(other.extents.len()), Extent::empty());
        for (ours, &theirs) in self.extents.iter_mut().zip(&other.extents) {
            *ours = ours.join(theirs);
        }
        self.worst = [0, 1].map(|slot| self.worst[slot].max(other.worst[slot]));
        self
    }
}

impl CellGrid<'_> {
    /// The cells, with the last input changing fastest. `before` is the run that is illustrated,
    /// whose time counts toward the limit. The cells that it left `known` are not swept again.
    pub fn run(
        &self,
        settings: &Settings,
        before: &Run,
        mut known: Vec<Option<Cell>>,
    ) -> Result<Vec<Cell>> {
        let all: Vec<_> = self.strips.iter().map(|(_, strips)| 0..strips.len()).collect();
        let count = all.iter().map(Range::len).product();
        known.resize(count, None);
        for cell in known.iter_mut().flatten().filter(|cell| cell.has_points) {
            cell.extents = cell.extents[self.outputs.clone()].to_vec();
        }
        if known.iter().all(Option::is_some) {
            return Ok(known.into_iter().flatten().collect());
        }
        // That run has already cross-checked the engine, and given its notices.
        let quiet = Settings { observer: None, ..settings.clone() }.check(Check::Off);
        let engines = Engines::open(&self.plan.program, before.work as f64 / GPU_HANDICAP, &quiet)?;
        let sweeper = &CellSweeper {
            cell_grid: self,
            engines: &engines,
            prunes: !settings.every_point,
            cells: known
                .into_iter()
                .map(|cell| cell.map_or_else(OnceLock::new, Into::into))
                .collect(),
            done: 0.into(),
            cancelled: Arc::default(),
        };
        let started = Instant::now();
        let spent = Duration::try_from_secs_f64(before.seconds).unwrap_or_default();
        let should_stop = || settings.should_stop(spent + started.elapsed());
        sweeper.cancelled.store(should_stop(), Relaxed);
        let (sender, receiver) = mpsc::channel();
        thread_pool(engines.threads)?.in_place_scope(|scope| {
            let (whole, pieces) =
                (self.plan.programs().map(Shortened::whole), &self.plan.grid.pieces);
            scope.spawn(move |_| _ = sender.send(sweeper.visit(all, pieces, &whole)));
            loop {
                match receiver.recv_timeout(TICK) {
                    // Only a panic leaves no answer, and the scope passes that on.
                    Err(RecvTimeoutError::Disconnected) => return Ok(()),
                    Err(RecvTimeoutError::Timeout) => {}
                    Ok(result) => return result,
                }
                let share = sweeper.done.load(Relaxed) as f64 / count as f64;
                let progress = Progress {
                    points: None,
                    share,
                    bracket: None,
                    status: None,
                    resumed_share: 0.0,
                    elapsed: started.elapsed(),
                };
                settings.observer.iter().for_each(|observer| observer.progress(&progress));
                sweeper.cancelled.fetch_or(should_stop(), Relaxed);
            }
        })?;
        if sweeper.cancelled.load(Relaxed) {
            return Err(Error::new(ErrorKind::Stopped, "the work was stopped early"));
        }
        Ok(sweeper.cells.iter().map(|cell| cell.get().cloned().unwrap_or_default()).collect())
    }
}

struct CellSweeper<'a> {
    cell_grid: &'a CellGrid<'a>,
    engines: &'a Engines,
    prunes: bool,
    cells: Vec<OnceLock<Cell>>,
    done: AtomicUsize,
    cancelled: Arc<AtomicBool>,
}

impl CellSweeper<'_> {
    /// Halves a block of cells, so that each inherits a network that is already short.
    fn visit(
        &self,
        block: Vec<Range<usize>>,
        pieces: &[Tile],
        programs: &Both<Shortened>,
    ) -> Result<()> {
        let CellGrid { slice, strips, .. } = self.cell_grid;
        let mut tile = Tile::clone(slice);
        for ((input, strips), range) in strips.iter().zip(&block) {
            tile.sides[*input] = Side { lo: strips[range.start].lo, hi: strips[range.end - 1].hi };
        }
        let pieces: Vec<_> = pieces.iter().filter_map(|piece| piece.within(&tile)).collect();
        let is_known = self.indices(&block).all(|index| self.cells[index].get().is_some());
        if is_known || pieces.is_empty() || self.cancelled.load(Relaxed) {
            self.done.fetch_add(block.iter().map(Range::len).product(), Relaxed);
            return Ok(());
        }
        let longest = (0..block.len()).max_by_key(|&k| block[k].len());
        let Some(k) = longest.filter(|&k| block[k].len() > 1) else {
            let index = self.indices(&block).next().expect("the block has one cell");
            let cell = self.sweep(pieces, programs);
            self.cancelled.fetch_or(cell.is_err(), Relaxed);
            self.done.fetch_add(1, Relaxed);
            return cell.map(|cell| _ = self.cells[index].set(cell));
        };
        let shortened =
            self.is_worth_bounding(&tile).then(|| Task::new(tile, programs.clone()).bound());
        let programs = shortened.as_ref().map_or(programs, |region| &region.task.programs);
        let middle = block[k].start.midpoint(block[k].end);
        let (mut lower, mut upper) = (block.clone(), block);
        (lower[k].end, upper[k].start) = (middle, middle);
        let visit = |half| self.visit(half, &pieces, programs);
        let (lower, upper) = rayon::join(|| visit(lower), || visit(upper));
        lower.and(upper)
    }

    fn indices(&self, block: &[Range<usize>]) -> impl Iterator<Item = usize> {
        let widen = |rows: Vec<usize>, (at, (_, all)): (&Range<usize>, &(usize, Vec<Side>))| {
            rows.iter().flat_map(|row| at.clone().map(move |k| row * all.len() + k)).collect()
        };
        block.iter().zip(self.cell_grid.strips).fold(vec![0], widen).into_iter()
    }

    /// A few points are run sooner than the network is bounded.
    fn is_worth_bounding(&self, tile: &Tile) -> bool {
        let few = self.engines.host.engine.job_points() / 256;
        self.prunes && self.cell_grid.plan.grid.len(tile) > few.into()
    }

    fn sweep(&self, tiles: Vec<Tile>, programs: &Both<Shortened>) -> Result<Cell> {
        let CellGrid { plan, outputs, .. } = self.cell_grid;
        let prunes = tiles.iter().any(|tile| self.is_worth_bounding(tile));
        let mut shared =
            Shared::new(plan, &Sweep, self.engines, &tiles, Records::keeping(1), prunes);
        shared.cancelled = Arc::clone(&self.cancelled);
        let tasks = tiles.into_iter().map(|tile| Task::new(tile, programs.clone()));
        let summary = Worker::new(&shared).work(&Frontier::new(tasks.collect(), 1))?;
        let worst = shared.records().worst.each_ref().map(|record| Some(record.as_ref()?.value));
        Ok(Cell {
            has_points: true,
            violated: summary.violations > 0,
            undecided: summary.undecided > 0,
            non_finite: summary.non_finite > 0,
            extents: summary.extents[outputs.clone()].to_vec(),
            worst,
        })
    }
}
