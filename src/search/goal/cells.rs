//! When to run the cells of a tile, and how to cut it toward that.

use super::Decision;
use crate::error::Result;
use crate::question::grid::Tile;
use crate::search::cells::{self, Lattice, Layout};
use crate::search::context::Context;
use crate::search::region::{ByPlanes, Region};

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
/// `allowance` gives the error that passes. Up to `cheap` points cost less to run than to bound, and
/// planes would cut the region into `halves`.
pub(super) fn decide(
    context: &Context,
    region: &Region,
    allowance: &dyn Fn() -> f64,
    cheap: u128,
    halves: impl FnOnce() -> Option<[Tile; 2]>,
) -> Result<Option<Decision>> {
    let (plan, task) = (context.plan, &region.task);
    let (points, job) = (task.points_to_run(&plan.grid, &region.reads), context.job_points(task));
    let layouts = (points > cheap).then(|| Layout::coarse_and_flat(plan, region));
    let Some([coarse, flat]) = layouts.flatten() else { return Ok(None) };
    let coarse = Some(coarse).filter(|coarse| !coarse.is_flat() && coarse.cells() > 1);
    let flat = Some(flat).filter(|flat| (2..points).contains(&flat.cells()));

    let (passing, bounds_error) = (allowance(), plan.bounds_error());
    let most_stray = if bounds_error { STRAY_SHARE * passing } else { f64::MAX };
    // What planes give away for rounding hardly shrinks with the tile.
    let are_planes_idle =
        bounds_error && matches!(&region.by_planes, ByPlanes::Open(part) if part.floor > passing);
    let most_corners = match are_planes_idle {
        true => job
            .max(MAX_WORK / u128::from(task.cost()))
            .min(MAX_JOBS * job)
            .min(MAX_OUTPUTS / plan.program.outputs() as u128),
        false => job,
    };
    // Flat cells leave nothing to bound, but are more. So they go first only where they are few.
    let most_flat = if coarse.is_some() { job } else { most_corners };
    for (layout, most) in [(&flat, cheap), (&coarse, most_corners), (&flat, most_flat)] {
        let Some(layout) = layout.as_ref().filter(|own| own.corners() <= most) else { continue };
        let lattice = Lattice::new(context, task, layout)?;
        if lattice.largest_stray() <= most_stray {
            return Ok(Some(Decision::RanCells(cells::run(context, task, &lattice, allowance)?)));
        }
    }
    // Halving by count parts the tiny values, which are often absorbed, from the rest.
    let Some(layout) = coarse.or(flat) else { return Ok(None) };
    let will_be_run = are_planes_idle && layout.cells() <= RUNNABLE_CELLS;
    let by_planes = (!will_be_run).then(halves).flatten().and_then(|halves| layout.align(&halves));
    Ok(by_planes.or_else(|| layout.halves()).map(Decision::Cut))
}
