//! Running the cells of a tile, and handing back those that may hold what the goal looks for.

use super::bricks::Bricks;
use super::ceilings::on_host;
use super::lattice::Lattice;
use crate::error::Result;
use crate::number::larger;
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
