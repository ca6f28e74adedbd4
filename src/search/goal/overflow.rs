//! A proof that no step overflows. Its program has no outputs to bound, so a tile is done, as a
//! constant one, once bounds show that all of its points are finite or that none is.

use super::{Decision, cut};
use crate::bounds::gains;
use crate::bounds::linear::Tightening;
use crate::error::Result;
use crate::program::{Program, ValueId};
use crate::question::grid::{Grid, Tile};
use crate::search::context::Context;
use crate::search::linear::Linearized;
use crate::search::region::{Region, Task};

/// Any neuron's range can decide whether a later step fits, so planes tighten them all.
pub(super) fn bound(context: &Context, task: &Task) -> Result<Region> {
    let task = Task { tightening: Some(Tightening::All), ..task.clone() };
    Ok(Linearized::new(context, &task)?.0)
}

/// Runs or cuts a region in which some step may overflow.
pub(super) fn decide(context: &Context, region: &Region) -> Result<Decision> {
    let (plan, task) = (context.plan, &region.task);
    if !plan.is_any_order() {
        return Ok(cut::run_or_cut(context, region, |_| halves(&plan.grid, region)));
    }
    // Running covers only the named orders. So where even one point is in doubt, no cut can prove
    // the claim, and all that is left to find is a violation.
    let corner = task.part(Tile::of_point(task.tile.part, &task.tile.first().at));
    if corner.bound(&context.watch)?.bounds.tested.finiteness_known
        && let Some(halves) = halves(&plan.grid, region)
    {
        return Ok(Decision::Cut(halves));
    }
    if task.points_to_run(&plan.grid, &region.reads) <= context.job_points(task) {
        let mut findings = context.records().findings();
        for program in plan.named_orders() {
            context.find_non_finite(program, (&task.tile, &region.reads), &mut findings)?;
        }
        context.keep(findings);
    }
    Ok(Decision::Abandon)
}

/// Halves the input that most widens the steps in doubt. The last of those are the results that
/// the shortened program works out and never reads.
fn halves(grid: &Grid, Region { task, reads, .. }: &Region) -> Option<[Tile; 2]> {
    let (program, tile) = (&*task.programs.tested.program, &task.tile);
    let mut is_read = vec![false; program.values()];
    let sources = program.instructions.iter().flat_map(|step| &step.sources);
    sources.for_each(|&source| is_read[source as usize] = true);
    let unread = (program.first_result()..is_read.len()).filter(|&value| !is_read[value]);
    let outputs = unread.map(|value| value as ValueId).collect();

    let gains = gains(&Program { outputs, ..program.clone() });
    let blame = |k: usize| gains[k] * (tile.sides[k].hi.to_f64() - tile.sides[k].lo.to_f64());
    let most = (0..reads.len()).filter(|&k| reads[k]).map(blame).fold(0.0, f64::max);
    let k = (grid.longest_axis(tile, |k| reads[k] && blame(k) == most))
        .or_else(|| grid.longest_axis(tile, |k| reads[k]))?;
    grid.bisect(tile, k)
}
