//! Sweeping a slice of the grid cell by cell, each with its own worst errors, for plots.

use std::ops::Range;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use super::spot::Cell;
use crate::bounds::Shortened;
use crate::error::{Error, Result};
use crate::judge::Records;
use crate::plan::{Both, Engines, Plan, Settings};
use crate::question::grid::{Side, Tile};
use crate::report::{Check, Run};
use crate::search::context::Context;
use crate::search::goal::sweep::Sweep;
use crate::search::region::Task;
use crate::search::walk::Walk;
use crate::sync::thread_pool;
use crate::watch::Watch;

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

impl CellGrid<'_> {
    /// The cells, with the last input changing fastest. `before` is the run that is illustrated.
    /// The cells that it left `known` are not swept again.
    pub fn run(
        &self,
        (settings, watch): (&Settings, &Watch),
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
        // That run has already cross-checked the engine.
        let (unchecked, prunes) = (settings.clone().check(Check::Off), !settings.every_point);
        let mut engines = Engines::open(
            &self.plan.program,
            before.work as f64 / GPU_HANDICAP,
            &unchecked,
            watch,
        )?
        .fitted(self.plan.bytes_of_a_thread(prunes), watch)?;
        // The threads share out the cells, and so each cell has one.
        let pool = thread_pool(std::mem::replace(&mut engines.threads, 1))?;
        let sweeper = &CellSweeper {
            cell_grid: self,
            engines: &engines,
            prunes,
            cells: known
                .into_iter()
                .map(|cell| cell.map_or_else(OnceLock::new, Into::into))
                .collect(),
            done: 0.into(),
            watch: watch.doing("plotting").cancellable(),
        };
        sweeper.watch.begin_quietly(None);
        let whole = self.plan.programs().map(Shortened::whole);
        pool.install(|| sweeper.visit(all, &self.plan.grid.pieces, &whole))?;
        Ok(sweeper.cells.iter().map(|cell| cell.get().cloned().unwrap_or_default()).collect())
    }
}

struct CellSweeper<'a> {
    cell_grid: &'a CellGrid<'a>,
    engines: &'a Engines,
    prunes: bool,
    cells: Vec<OnceLock<Cell>>,
    done: AtomicUsize,
    watch: Watch,
}

impl CellSweeper<'_> {
    /// Halves a block of cells, so that each inherits a network that is already short.
    fn visit(
        &self,
        block: Vec<Range<usize>>,
        pieces: &[Tile],
        programs: &Both<Shortened>,
    ) -> Result<()> {
        self.watch.check()?;
        let CellGrid { slice, strips, .. } = self.cell_grid;
        let mut tile = Tile::clone(slice);
        for ((input, strips), range) in strips.iter().zip(&block) {
            tile.sides[*input] = Side { lo: strips[range.start].lo, hi: strips[range.end - 1].hi };
        }
        let pieces: Vec<_> = pieces.iter().filter_map(|piece| piece.within(&tile)).collect();
        let is_known = self.indices(&block).all(|index| self.cells[index].get().is_some());
        if is_known || pieces.is_empty() {
            self.advance(block.iter().map(Range::len).product());
            return Ok(());
        }
        let longest = (0..block.len()).max_by_key(|&k| block[k].len());
        let Some(k) = longest.filter(|&k| block[k].len() > 1) else {
            let index = self.indices(&block).next().expect("the block has one cell");
            let cell = self.sweep(pieces, programs).inspect_err(|_| self.watch.cancel())?;
            _ = self.cells[index].set(cell);
            self.advance(1);
            return Ok(());
        };
        let shortened = self
            .is_worth_bounding(&tile)
            .then(|| Task::new(tile, programs.clone()).bound(&self.watch))
            .transpose()?;
        let programs = shortened.as_ref().map_or(programs, |region| &region.task.programs);
        let middle = block[k].start.midpoint(block[k].end);
        let (mut lower, mut upper) = (block.clone(), block);
        (lower[k].end, upper[k].start) = (middle, middle);
        let visit = |half| self.visit(half, &pieces, programs);
        let (lower, upper) = rayon::join(|| visit(lower), || visit(upper));
        // A failure on one side stops the other.
        if lower.as_ref().is_err_and(Error::is_stop) { upper.and(lower) } else { lower.and(upper) }
    }

    fn advance(&self, cells: usize) {
        let done = self.done.fetch_add(cells, Relaxed) + cells;
        self.watch.advance_to(done as f64 / self.cells.len() as f64);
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
        let (records, unseen) = (Records::keeping(1), &self.watch.aside());
        let context = Context::new(plan, self.engines, &tiles, records, prunes, unseen);
        let tasks = tiles.iter().map(|tile| Task::new(tile.clone(), programs.clone()));
        let mut walk = Walk::new(context, &Sweep, &tiles, tasks.collect())?;
        while walk.plan_turn() {
            walk.take_turn(Duration::MAX)?;
        }
        self.watch.check()?;
        let Walk { context, summary, .. } = walk;
        let worst = context.records().worst.each_ref().map(|record| Some(record.as_ref()?.value));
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
