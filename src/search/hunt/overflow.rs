//! Hunting for an overflow. Each point picks one step, and follows its gradient away from zero.

use fastrand::Rng;

use super::ascent::Ascents;
use super::gradient::Steps;
use crate::error::Result;
use crate::number::{Format, Value};
use crate::plan::overflows::Overflows;
use crate::question::grid::{Side, Tile};
use crate::search::context::Context;

const STEPS: usize = 10;

/// Tries the two corners of each tile that have all the ends of the inputs, which shows any input
/// that overflows as it is loaded.
pub(super) fn try_corners(context: &Context, tiles: &[Tile]) -> Result<()> {
    let mut findings = context.records().findings();
    let ends: [fn(&Side) -> Value; 2] = [|side| side.hi, |side| side.lo];
    for (Tile { part, sides }, end) in tiles.iter().flat_map(|tile| ends.map(|end| (tile, end))) {
        let corner = Tile::of_point(*part, &Vec::from_iter(sides.iter().map(end)));
        for program in context.plan.named_orders() {
            context.find_non_finite(
                program,
                (&corner, &vec![false; sides.len()]),
                &mut findings,
            )?;
        }
        if findings.improved() {
            break;
        }
    }
    context.keep(findings);
    Ok(())
}

pub(super) fn ascend(
    context: &Context,
    overflows: &Overflows,
    tiles: &[Tile],
    rng: &mut Rng,
) -> Result<()> {
    let (grid, orders, watch) = (&context.plan.grid, overflows.named_orders(), &context.watch);
    let trapping = &orders[rng.usize(..orders.len())].trapping;
    let Some(mut steps) = Steps::new(&context.checkers.tested, trapping, watch) else {
        return Ok(());
    };
    let (mut ascents, mut aims) = (Ascents::new(context, tiles, &[], rng), Vec::new());
    let results = steps.program.first_result()..steps.program.values();
    for step in 0..STEPS {
        steps.run(&ascents.points, watch)?;
        for (lane, point) in ascents.points.iter().enumerate() {
            if !results.clone().all(|value| steps.value(lane, value).is_finite()) {
                let mut findings = context.records().findings();
                findings.fail_all(grid, point);
                context.keep(findings);
                return Ok(());
            }
            if step == 0 {
                aims.push(choose_aim(&steps, lane, rng));
            }
            aims[lane].inspect(|&(value, sign)| steps.aim_at(lane, value, sign));
        }
        ascents.advance(grid, steps.gradient(), [step, STEPS]);
    }
    Ok(())
}

/// A value, and the sign to drive it toward. Most often it is one that is near the end of its range.
fn choose_aim(steps: &Steps, lane: usize, rng: &mut Rng) -> Option<(usize, f64)> {
    let (mut shares, at) = (Vec::new(), |value| steps.value(lane, value).to_f64());
    for (results, step) in steps.program.numbered() {
        let formats = step.operation.roundings().into_iter().map(|rounding| rounding.format);
        if let Some(limit) = formats.filter(|own| !own.is_posit()).map(Format::limit).min() {
            shares.extend(results.map(|value| (at(value).abs() / limit.to_f64(), value)));
        }
    }
    shares.sort_by(|a, b| b.0.total_cmp(&a.0));
    let &(_, value) = shares.get((shares.len() as f64 * rng.f64().powi(3)) as usize)?;
    Some((value, at(value).signum() * if rng.u8(..4) == 0 { -1.0 } else { 1.0 }))
}
