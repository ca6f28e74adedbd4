//! Judging on the device: the host's part in it.

use crate::engine::{Sifted, Values};
use crate::error::Result;
use crate::judge::{Effort, Findings, View};
use crate::plan::Both;
use crate::question::grid::Tile;
use crate::search::check::mismatch;
use crate::search::context::Context;
use crate::search::ledger::Leaf;

/// Runs and judges the points that a sieve has listed, and adds its counts of the others. Returns
/// false if the effort ran out first, as [`Plan::judge`](crate::plan::Plan::judge) does.
pub(super) fn judge_sifted(
    context: &Context,
    leaf: &Leaf,
    sifted: &Sifted,
    findings: &mut Findings,
) -> Result<bool> {
    let (plan, grid, tile) = (context.plan, &context.plan.grid, &leaf.task.tile);
    // The job's points are those of the tile with each collapsed input at its first value.
    let mut varied = tile.clone();
    let collapsed = || (0..leaf.reads.len()).filter(|&k| !leaf.reads[k]);
    collapsed().for_each(|k| varied.sides[k].hi = varied.sides[k].lo);
    let stood_for = |index: u32| {
        let mut points = Tile::of_point(tile.part, &grid.place(&varied, index.into()).at);
        collapsed().for_each(|k| points.sides[k] = tile.sides[k]);
        points
    };

    let listed: Vec<_> = sifted.listed.iter().map(|entry| stood_for(entry.point)).collect();
    let outputs = context.run_shortened(&leaf.task, &listed)?;
    let (effort, constant) = (&mut Effort::new(&context.watch), vec![false; leaf.reads.len()]);
    for ((points, entry), row) in listed.iter().zip(&sifted.listed).zip(outputs.rows()) {
        if !entry.agrees_with(row.iter().flat_map(|outputs| outputs.iter().copied())) {
            let (at, host) = (grid.describe(&points.first().at), context.engines().host.backend);
            return Err(mismatch(format!("the outputs at {at} differ on gpu and on {host}")));
        }
        if points.is_point() {
            plan.judge_point(points, row, findings)?;
            continue;
        }
        let values = row.map(|outputs| Values::Wide(outputs.to_vec()));
        let views: Both<_> =
            values.as_ref().map(|values| View::new(grid, points, &constant, values, values.len()));
        if !plan.judge(&views, findings, effort)? {
            return Ok(false);
        }
    }
    let copies = collapsed().map(|k| grid.axes[k].len(tile.sides[k])).fold(1, u128::saturating_mul);
    for (count, more) in
        [(&mut findings.violations, sifted.violations), (&mut findings.changed, sifted.changed)]
    {
        *count = count.saturating_add(copies.saturating_mul(more.into()));
    }
    Ok(true)
}
