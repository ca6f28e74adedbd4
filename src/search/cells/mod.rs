//! Cells: running the network under test exactly, and bounding only its baseline.
//!
//! The points that a network rounds to the same inputs form a *cell*, on which it is constant. So it
//! runs once for each cell. The baseline runs on the corners, which neighbours share, and
//! [can't stray far](crate::bounds::Shortened::strays) from those. That clears most cells, and the
//! few others go back to the search as tiles. Cells on which the baseline is constant too, or which have
//! a property in its place, are *flat*, and need no corners.

mod lattice;
mod layout;
mod partition;
mod run;

pub(crate) use lattice::Lattice;
pub(crate) use partition::Partition;
pub(super) use run::run;

use self::layout::{AxisCells, Layout};
use super::goal::Decision;
use super::outlook::ByPlanes;
use super::region::Region;
use super::walk::Shared;
use crate::number::Value;
use crate::question::grid::{Axis, Side, Tile};

/// Cells are run once the baseline strays by at most this share of the error that passes. Most
/// cells lie far below that error, so few then stay open.
const STRAY_SHARE: f64 = 1.0 / 3.0;
/// Where planes can settle nothing, this many jobs of cells share the cost of one bound, as long as
/// that stays within this work, which is some tens of milliseconds, and this many outputs.
const MAX_JOBS: u128 = 16;
const MAX_WORK: u128 = 1 << 29;
const MAX_OUTPUTS: u128 = 1 << 22;
/// Up to this many cells can all be run.
const RUNNABLE_CELLS: u128 = 1 << 32;

/// Runs the cells of an open region, or cuts it toward that. `None` where cells are of no help.
///
/// Up to `cheap` points cost less to run than to bound, and planes would cut it into `halves`.
pub(super) fn next_step(
    shared: &Shared,
    region: &Region,
    cheap: u128,
    halves: impl FnOnce() -> Option<[Tile; 2]>,
) -> Option<Decision> {
    let (plan, task) = (shared.plan, &region.task);
    let (points, job) = (task.points_to_run(&plan.grid, &region.reads), shared.job_points(task));
    let [coarse, flat] = Layout::coarse_and_flat(plan, region).filter(|_| points > cheap)?;
    let coarse = Some(coarse).filter(|coarse| !coarse.is_flat() && coarse.cells() > 1);
    let flat = Some(flat).filter(|flat| (2..points).contains(&flat.cells()));

    let allowance = shared.goal.allowance(shared);
    let bounds_error = plan.bounds_error();
    let most_stray = if bounds_error { STRAY_SHARE * allowance } else { f64::MAX };
    // What planes give away for rounding hardly shrinks with the tile.
    let are_planes_idle =
        bounds_error && matches!(&region.by_planes, ByPlanes::Open(part) if part.floor > allowance);
    let most_corners = match are_planes_idle {
        true => job
            .max(MAX_WORK / u128::from(task.cost()))
            .min(MAX_JOBS * job)
            .min(MAX_OUTPUTS / plan.program.outputs() as u128),
        false => job,
    };
    let lattice = |layout: &Option<Layout>, limit: u128| {
        let layout = layout.as_ref().filter(|layout| layout.corners() <= limit)?;
        Some(Lattice::new(plan, task, layout))
            .filter(|lattice| lattice.largest_stray() <= most_stray)
    };
    // Flat cells leave nothing to bound, but are more. So they go first only where they are few.
    let lattice = lattice(&flat, cheap)
        .or_else(|| lattice(&coarse, most_corners))
        .or_else(|| lattice(&flat, if coarse.is_some() { job } else { most_corners }));
    if let Some(lattice) = lattice {
        return Some(Decision::RunCells(lattice));
    }
    // Halving by count parts the tiny values, which are often absorbed, from the rest.
    let layout = coarse.or(flat)?;
    let will_be_run = are_planes_idle && layout.cells() <= RUNNABLE_CELLS;
    let by_planes = (!will_be_run).then(halves).flatten().and_then(|halves| layout.align(&halves));
    Some(Decision::Cut(Some(by_planes.or_else(|| layout.halves())?)))
}

/// The middle value of each cell on `side`, unless there are more than `most`, or no fewer than values.
pub(super) fn middles(
    partition: &Partition,
    axis: &Axis,
    side: Side,
    most: u128,
) -> Option<Vec<Value>> {
    let row = AxisCells::new(axis, side, vec![partition], false);
    let middle = |cell: Side| {
        axis.floor(Value::from(cell.lo.to_f64().midpoint(cell.hi.to_f64())).clamp(cell.lo, cell.hi))
    };
    (row.count <= most && row.count < axis.len(side))
        .then(|| row.list().into_iter().map(middle).collect())
}
