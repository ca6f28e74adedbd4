//! When and where to cut a tile. Only speed depends on this.

use super::plan::{Goal, Plan};
use crate::bounds::{Bounds, gains, median_face};
use crate::program::Program;
use crate::question::grid::Tile;

/// In a proof, a tile of up to this many points will probably have to be run.
const LISTABLE_POINTS: u128 = 1 << 36;
/// On a side with more binades, the small values are probably absorbed.
const MANY_BINADES: i64 = 10;

/// Cuts where a first-layer neuron switches, so that one side loses it.
pub(super) fn at_face(plan: &Plan, tile: &Tile, program: &Program) -> Option<[Tile; 2]> {
    let face = median_face(program, &plan.loaded(tile))?;
    Some(tile.split(
        face.input,
        plan.grid.axes[face.input].cut(tile.sides[face.input], face.at, face.at_goes_up)?,
    ))
}

/// Cuts a tile that is too large to run, and has no face.
pub(super) fn to_shorten(
    plan: &Plan,
    tile: &Tile,
    program: &Program,
    bounds: &Bounds,
    points: u128,
) -> Option<[Tile; 2]> {
    let grid = &plan.grid;
    let spans_binades = |k: usize| {
        let side = tile.sides[k];
        i64::from(side.largest_magnitude().exponent())
            - i64::from(side.smallest_magnitude().exponent())
            > MANY_BINADES
    };
    let by_count = match plan.goal {
        Goal::Sweep => grid.longest_axis(tile, |k| bounds.reads[k]),
        _ => grid.longest_axis(tile, |k| {
            bounds.reads[k] && points <= LISTABLE_POINTS && spans_binades(k)
        }),
    };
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
        .or_else(|| grid.longest_axis(tile, |k| bounds.reads[k]))?;
    grid.halve_width(tile, k)
}

/// Cuts a tile whose outputs took too long to judge.
pub(super) fn to_judge(plan: &Plan, tile: &Tile) -> Option<[Tile; 2]> {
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
