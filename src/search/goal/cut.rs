//! When and where to cut a tile. Only speed depends on this.

use super::Decision;
use crate::bounds::{gains, median_face};
use crate::plan::Plan;
use crate::question::grid::{Grid, Tile};
use crate::search::context::Context;
use crate::search::region::{Region, Task, loaded};

/// While cutting keeps shortening the program, a tile is cut down to a full job over this number
/// at a face, and over the second number elsewhere. Below that, bounding costs more than it saves.
const JOBS_AT_FACES: u128 = 32;
const JOBS_ELSEWHERE: u128 = 4;
/// A program that costs more than this is always worth another try at shortening.
const LONG_PROGRAM: u64 = 1 << 16;
/// In a proof, a tile of up to this many points will probably have to be run.
const LISTABLE_POINTS: u128 = 1 << 36;
/// On a side with more binades, the small values are probably absorbed.
const MANY_BINADES: i64 = 10;

/// Runs a region that is small enough. A larger one is cut at a face, or else by `cut`, which is
/// told how many points would have to be run.
pub(super) fn run_or_cut(
    context: &Context,
    region: &Region,
    cut: impl FnOnce(u128) -> Option<[Tile; 2]>,
) -> Decision {
    let (task, grid) = (&region.task, &context.plan.grid);
    let (points, full_job) = (task.points_to_run(grid, &region.reads), context.job_points(task));
    let keeps_shortening = task.cost() * 4 < region.bounding_cost * 3 || task.cost() > LONG_PROGRAM;
    let [at_faces, elsewhere] =
        if keeps_shortening { [JOBS_AT_FACES, JOBS_ELSEWHERE] } else { [1, 1] };
    match (points > full_job / at_faces).then(|| at_face(grid, region)).flatten() {
        None if points <= full_job.div_ceil(elsewhere) => Decision::Run,
        None => Decision::cut_or_abandon(cut(points)),
        Some(halves) => Decision::Cut(halves),
    }
}

/// Halves the `eligible` side that has the most values.
pub(crate) fn halves(
    grid: &Grid,
    tile: &Tile,
    eligible: impl Fn(usize) -> bool,
) -> Option<[Tile; 2]> {
    let axis = grid.longest_axis(tile, eligible)?;
    grid.halve(tile, axis).or_else(|| grid.halve_width(tile, axis))
}

/// Whether a first-layer neuron with one input switches within the tile.
pub(super) fn has_face(Task { tile, programs, .. }: &Task) -> bool {
    median_face(&programs.tested.program, &loaded(&programs.tested, tile)).is_some()
}

/// Cuts where a first-layer neuron switches, so that one side loses it.
fn at_face(grid: &Grid, region: &Region) -> Option<[Tile; 2]> {
    let (tile, tested) = (&region.task.tile, &region.task.programs.tested);
    let face = median_face(&tested.program, &loaded(tested, tile))?;
    let sides = grid.axes[face.input].cut(tile.sides[face.input], face.at, face.at_goes_up)?;
    Some(tile.split(face.input, sides))
}

/// Whether the small values of an input are probably absorbed.
pub(super) fn spans_binades(tile: &Tile, k: usize) -> bool {
    let side = tile.sides[k];
    i64::from(side.largest_magnitude().exponent()) - i64::from(side.smallest_magnitude().exponent())
        > MANY_BINADES
}

/// Cuts the input that is most to blame for the spread of the outputs and the target.
pub(super) fn to_narrow(plan: &Plan, region: &Region, points: u128) -> Option<[Tile; 2]> {
    let (grid, tile, reads) = (&plan.grid, &region.task.tile, &region.reads);
    let (program, bounds) = (&region.task.programs.tested.program, &region.bounds.tested);
    let by_count = grid
        .longest_axis(tile, |k| reads[k] && points <= LISTABLE_POINTS && spans_binades(tile, k));
    if let Some(k) = by_count {
        return grid.halve(tile, k);
    }
    let widest = bounds
        .outputs
        .iter()
        .map(|output| output.max.to_f64() - output.min.to_f64())
        .fold(0.0, f64::max);
    let widths = tile.sides.iter().map(|side| side.hi.to_f64() - side.lo.to_f64());
    let mut blame: Vec<_> =
        gains(program).into_iter().zip(widths).map(|(gain, width)| gain * width).collect();
    let total: f64 = blame.iter().sum();
    let by_target =
        plan.target.as_ref().map_or_else(|| vec![0.0; blame.len()], |judge| judge.influences(tile));
    for (blame, by_target) in blame.iter_mut().zip(by_target) {
        *blame = *blame / total * widest.min(f64::MAX) + by_target;
    }
    let most = blame.iter().copied().fold(0.0, f64::max);
    let k = grid
        .longest_axis(tile, |k| blame[k] == most && most > 0.0)
        .or_else(|| grid.longest_axis(tile, |k| reads[k]))?;
    grid.halve_width(tile, k)
}

/// Cuts a tile whose outputs took too long to judge.
pub(crate) fn to_judge(plan: &Plan, tile: &Tile) -> Option<[Tile; 2]> {
    let grid = &plan.grid;
    let is_judged = |k| {
        plan.target.as_ref().is_some_and(|judge| judge.target.uses(k))
            || plan.property.as_ref().is_some_and(|judge| judge.inputs.binary_search(&k).is_ok())
    };
    let by_length = || {
        let k = grid.longest_axis(tile, is_judged).or_else(|| grid.longest_axis(tile, |_| true))?;
        grid.halve(tile, k).or_else(|| grid.halve_width(tile, k))
    };
    plan.property.as_ref().and_then(|judge| judge.cut_at_box(grid, tile)).or_else(by_length)
}
