//! Running the cells of a tile, and handing back those that may hold what the goal looks for.

use std::sync::Arc;

use super::bricks::Bricks;
use super::lattice::{Ends, Lattice, SLACK};
use crate::engine::{Job, Lane, Outcome, Points, Values};
use crate::error::Result;
use crate::judge::Ruling;
use crate::number::enclosure::sub_up;
use crate::number::{Extent, Value, larger};
use crate::plan::Both;
use crate::search::check::{Checker, check_exponents};
use crate::search::context::Context;
use crate::search::region::Task;

/// The open cells go back in at most 2 to this many tiles. More would each be smaller, but bounding
/// one costs as much as running some thousand cells again.
const HALVINGS: u32 = 3;
/// The most corners of the likeliest cell that are judged at once.
const TRIED_CORNERS: usize = 256;

/// What came of running the cells of a tile.
pub(crate) struct RanCells {
    pub count: usize,
    /// How many of them a second engine ran again.
    pub repeated: usize,
    /// Tasks that hold the cells which are still open. The last one is the likeliest to hold a record.
    pub open: Vec<Task>,
    /// No error in the other cells is above this.
    pub cleared_ceiling: f64,
}

/// `allowance` gives the error that passes, which a new record may raise.
pub(crate) fn run(
    context: &Context,
    task: &Task,
    lattice: &Lattice,
    allowance: &dyn Fn() -> f64,
) -> Result<RanCells> {
    let (count, bricks) = (lattice.len(), Bricks::of(context, task, lattice)?);
    let (ceilings, repeated) = match &bricks {
        Some((bricks, repeated)) => (bricks.ceilings.clone(), *repeated),
        None => on_host(context, task, lattice)?,
    };
    // The worst of a cell is nearly always at a corner, and once it is known, fewer cells are open.
    let (top, highest) = highest_of(&ceilings);
    match &bricks {
        _ if highest <= allowance() => {}
        None => try_corners(context, task, lattice, top)?,
        Some((bricks, _)) => {
            let cells = bricks.cells_of(top, lattice);
            try_corners(context, task, &cells, highest_of(&on_host(context, task, &cells)?.0).0)?;
        }
    }

    // From here on, a brick is like any cell.
    let lattice = bricks.as_ref().map_or(lattice, |(bricks, _)| &bricks.lattice);
    let allowance = allowance();
    if highest <= allowance {
        return Ok(RanCells { count, repeated, open: Vec::new(), cleared_ceiling: highest });
    }
    let mut open = Vec::from_iter((0..ceilings.len()).filter(|&cell| ceilings[cell] > allowance));
    let cleared = ceilings.iter().copied().filter(|&ceiling| ceiling <= allowance);
    let part = |cells: &[usize]| {
        let ceiling = cells.iter().map(|&cell| ceilings[cell]).fold(0.0, larger);
        Task { ceiling: ceiling.min(task.ceiling), ..task.part(lattice.hull(cells)) }
    };
    let mut parts: Vec<_> = groups(lattice, &mut open, HALVINGS).into_iter().map(part).collect();
    parts.sort_by(|a, b| a.ceiling.total_cmp(&b.ceiling));
    Ok(RanCells { count, repeated, open: parts, cleared_ceiling: cleared.fold(0.0, larger) })
}

/// The first of the highest ceilings, after its place.
fn highest_of(ceilings: &[f64]) -> (usize, f64) {
    let highest = ceilings.iter().copied().fold(0.0, larger);
    (ceilings.iter().position(|&ceiling| ceiling == highest).unwrap_or(0), highest)
}

fn try_corners(context: &Context, task: &Task, lattice: &Lattice, cell: usize) -> Result<()> {
    let corners = lattice.corners_of(cell, TRIED_CORNERS);
    let mut findings = context.records().findings();
    for (corner, outputs) in corners.iter().zip(context.run_shortened(task, &corners)?.rows()) {
        context.plan.judge_point(corner, outputs, &mut findings)?;
    }
    context.keep(findings);
    Ok(())
}

/// The network under test runs on a member of each cell, and the baseline on the corners.
pub(super) fn jobs(task: &Task, lattice: &Lattice) -> Both<Job> {
    let points = Both { tested: &lattice.members(), baseline: Some(&lattice.corners) };
    task.programs.as_ref().zip(points).map(|(shortened, inputs)| {
        let loading = shortened.program.arithmetic.nearest();
        let lane = |values: &Vec<Value>| match values[..] {
            [value] => Lane::Pinned(loading.round(value)),
            _ => {
                let values = values.iter().map(|&x| loading.round(x)).collect();
                Lane::Listed { values, position: 0 }
            }
        };
        let points = Points::Product(inputs.iter().map(lane).collect());
        Job { program: Arc::clone(&shortened.program), points }
    })
}

/// The [`ceilings`] from all outputs, and how many cells a second engine ran again.
fn on_host(context: &Context, task: &Task, lattice: &Lattice) -> Result<(Vec<f64>, usize)> {
    let run = |(checker, job): (&Checker, Job)| -> Result<_> {
        let outcome: Outcome = checker.engines.main.run(&job, &context.watch)?.into();
        check_exponents(&job.program.arithmetic, outcome.tally.non_finite)?;
        let repeated = checker.repeat_some(&job, &outcome, &context.watch)?;
        Ok((outcome.outputs.expect("a whole outcome has outputs"), repeated))
    };
    let (outputs, repeated) =
        context.checkers.as_ref().zip(jobs(task, lattice)).try_map(run)?.unzip();
    Ok((ceilings(context, lattice, outputs.as_ref()), repeated.tested))
}

/// For each cell, an upper bound on its error. Under any other claim, that is 0 where the cell
/// surely passes, and otherwise infinite.
pub(super) fn ceilings(context: &Context, lattice: &Lattice, outputs: Both<&Values>) -> Vec<f64> {
    // With no baseline, the network's own outputs stand in, and nothing reads them.
    let values = [outputs.tested, outputs.baseline.unwrap_or(outputs.tested)];
    let (plan, width) = (context.plan, context.plan.program.outputs());
    let (mut ceilings, findings) = (vec![0.0; lattice.len()], context.records().findings());
    let mut extents = [vec![Extent::anything(); width], vec![Extent::anything(); width]];
    lattice.for_each_slab(values, width, |cells, outputs| {
        if plan.bounds_error() {
            let ceilings = &mut ceilings[cells];
            // With nothing added for straying, an error can be right at the bound, and must pass.
            return outputs.iter().for_each(|(_, ends)| match lattice.largest_stray() == 0.0 {
                true => raise(ceilings, ends, sub_up),
                false => raise(ceilings, ends, |a, b| (a - b) * (1.0 + SLACK)),
            });
        }
        for (place, cell) in cells.enumerate() {
            for (k, ends) in outputs {
                for (extents, Ends { lo, hi }) in extents.iter_mut().zip(ends) {
                    extents[*k] = Extent::between(lo[place].into(), hi[place].into());
                }
            }
            let both = Both { tested: &extents[0][..], baseline: Some(&extents[1][..]) };
            if plan.screen(&lattice.hull(&[cell]), both, &findings) != Some(Ruling::AllPass) {
                ceilings[cell] = f64::INFINITY;
            }
        }
    });
    ceilings
}

/// Raises each ceiling to the furthest that the ends lie apart. `minus` rounds a positive result up.
fn raise(ceilings: &mut [f64], [ours, theirs]: &[Ends; 2], minus: impl Fn(f64, f64) -> f64) {
    let ends = ours.lo.iter().zip(&ours.hi).zip(theirs.lo.iter().zip(&theirs.hi));
    for (ceiling, ((&lo, &hi), (&least, &most))) in ceilings.iter_mut().zip(ends) {
        *ceiling = larger(*ceiling, larger(minus(hi, least), minus(most, lo)));
    }
}

/// Parts `cells` into groups whose hulls don't meet, by halving the longest side of their hull.
fn groups<'a>(lattice: &Lattice, cells: &'a mut [usize], halvings: u32) -> Vec<&'a [usize]> {
    let span = |k| {
        let place = lattice.place_along(k);
        let places = || cells.iter().map(|&cell| place(cell));
        Some((k, places().min()?, places().max()?))
    };
    match (0..lattice.inputs()).filter_map(span).max_by_key(|(_, first, last)| last - first) {
        None => Vec::new(),
        Some((_, first, last)) if first == last || halvings == 0 => vec![cells],
        Some((k, first, last)) => {
            let place = lattice.place_along(k);
            let is_upper = |&cell: &usize| place(cell) > first.midpoint(last);
            cells.sort_by_key(is_upper);
            let (lower, upper) = cells.split_at_mut(cells.partition_point(|cell| !is_upper(cell)));
            [groups(lattice, lower, halvings - 1), groups(lattice, upper, halvings - 1)].concat()
        }
    }
}
