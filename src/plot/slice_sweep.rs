//! Sweeping a slice of the grid spot by spot, each with its own worst errors, for plots.

use std::ops::Range;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use super::spot::Spot;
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

/// Each spot is a dispatch of its own, so a GPU pays off only at this many times the usual work.
const GPU_HANDICAP: f64 = 1000.0;

/// A box of the grid, cut into strips along some of its inputs.
pub(crate) struct SpotGrid<'a> {
    pub plan: &'a Plan,
    /// Only its points that lie in the grid's pieces count.
    pub slice: &'a Tile,
    /// An input and its strips, ascending. A spot lies in one strip of each.
    pub strips: &'a [(usize, Vec<Side>)],
    /// The outputs whose extents are kept.
    pub outputs: Range<usize>,
}

impl SpotGrid<'_> {
    /// The spots, with the last input changing fastest. `before` is the run that is illustrated.
    /// The spots that it left `known` are not swept again.
    pub fn run(
        &self,
        (settings, watch): (&Settings, &Watch),
        before: &Run,
        mut known: Vec<Option<Spot>>,
    ) -> Result<Vec<Spot>> {
        let all: Vec<_> = self.strips.iter().map(|(_, strips)| 0..strips.len()).collect();
        let count = all.iter().map(Range::len).product();
        known.resize(count, None);
        for spot in known.iter_mut().flatten().filter(|spot| spot.has_points) {
            spot.extents = spot.extents[self.outputs.clone()].to_vec();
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
        // The threads share out the spots, and so each spot has one.
        let pool = thread_pool(std::mem::replace(&mut engines.threads, 1))?;
        let sweeper = &SpotSweeper {
            spot_grid: self,
            engines: &engines,
            prunes,
            spots: known
                .into_iter()
                .map(|spot| spot.map_or_else(OnceLock::new, Into::into))
                .collect(),
            done: 0.into(),
            watch: watch.doing("plotting").cancellable(),
        };
        sweeper.watch.begin_quietly(None);
        let whole = self.plan.programs().map(Shortened::whole);
        // Half of the room is left to the sweeps of the spots.
        let room = engines.room.map_or(u64::MAX, |room| room.bytes);
        let spare = room / 2 / pool.current_num_threads() as u64;
        pool.install(|| sweeper.visit(all, &self.plan.grid.pieces, &whole, spare))?;
        Ok(sweeper.spots.iter().map(|spot| spot.get().cloned().unwrap_or_default()).collect())
    }
}

struct SpotSweeper<'a> {
    spot_grid: &'a SpotGrid<'a>,
    engines: &'a Engines,
    prunes: bool,
    spots: Vec<OnceLock<Spot>>,
    done: AtomicUsize,
    watch: Watch,
}

impl SpotSweeper<'_> {
    /// Halves a block of spots, so that each inherits a network that is already short. The
    /// networks on the way down to a spot may take `spare` bytes together.
    fn visit(
        &self,
        block: Vec<Range<usize>>,
        pieces: &[Tile],
        programs: &Both<Shortened>,
        spare: u64,
    ) -> Result<()> {
        self.watch.check()?;
        let SpotGrid { slice, strips, .. } = self.spot_grid;
        let mut tile = Tile::clone(slice);
        for ((input, strips), range) in strips.iter().zip(&block) {
            tile.sides[*input] = Side { lo: strips[range.start].lo, hi: strips[range.end - 1].hi };
        }
        let pieces: Vec<_> = pieces.iter().filter_map(|piece| piece.within(&tile)).collect();
        let is_known = self.indices(&block).all(|index| self.spots[index].get().is_some());
        if is_known || pieces.is_empty() {
            self.advance(block.iter().map(Range::len).product());
            return Ok(());
        }
        let longest = (0..block.len()).max_by_key(|&k| block[k].len());
        let Some(k) = longest.filter(|&k| block[k].len() > 1) else {
            let index = self.indices(&block).next().expect("the block has one spot");
            let spot = self.sweep(pieces, programs).inspect_err(|_| self.watch.cancel())?;
            _ = self.spots[index].set(spot);
            self.advance(1);
            return Ok(());
        };
        let bytes = |programs: &Both<Shortened>| programs.iter().map(Shortened::bytes).sum::<u64>();
        let mut shortened = None;
        if self.is_worth_bounding(&tile) && bytes(programs) <= spare {
            shortened = Some(Task::new(tile, programs.clone()).bound(&self.watch)?.task.programs);
        }
        let spare = spare.saturating_sub(shortened.as_ref().map_or(0, bytes));
        let programs = shortened.as_ref().unwrap_or(programs);
        let middle = block[k].start.midpoint(block[k].end);
        let (mut lower, mut upper) = (block.clone(), block);
        (lower[k].end, upper[k].start) = (middle, middle);
        let visit = |half| self.visit(half, &pieces, programs, spare);
        let (lower, upper) = rayon::join(|| visit(lower), || visit(upper));
        // A failure on one side stops the other.
        if lower.as_ref().is_err_and(Error::is_stop) { upper.and(lower) } else { lower.and(upper) }
    }

    fn advance(&self, spots: usize) {
        let done = self.done.fetch_add(spots, Relaxed) + spots;
        self.watch.advance_to(done as f64 / self.spots.len() as f64);
    }

    fn indices(&self, block: &[Range<usize>]) -> impl Iterator<Item = usize> {
        let widen = |rows: Vec<usize>, (at, (_, all)): (&Range<usize>, &(usize, Vec<Side>))| {
            rows.iter().flat_map(|row| at.clone().map(move |k| row * all.len() + k)).collect()
        };
        block.iter().zip(self.spot_grid.strips).fold(vec![0], widen).into_iter()
    }

    /// A few points are run sooner than the network is bounded.
    fn is_worth_bounding(&self, tile: &Tile) -> bool {
        let few = self.engines.host.engine.job_points() / 256;
        self.prunes && self.spot_grid.plan.grid.len(tile) > few.into()
    }

    fn sweep(&self, tiles: Vec<Tile>, programs: &Both<Shortened>) -> Result<Spot> {
        let SpotGrid { plan, outputs, .. } = self.spot_grid;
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
        Ok(Spot {
            has_points: true,
            violated: summary.violations > 0,
            undecided: summary.undecided > 0,
            non_finite: summary.non_finite > 0,
            extents: summary.extents[outputs.clone()].to_vec(),
            worst,
        })
    }
}
