//! Hunting for an overflow. An ascent picks one step, and follows its gradient away from zero.

use fastrand::Rng;

use crate::engine::reference::Machine;
use crate::error::Result;
use crate::number::{Binary, Format, Mode, Rounding, Value};
use crate::plan::overflows::Overflows;
use crate::program::{Instruction, Operation, Program};
use crate::question::grid::Tile;
use crate::search::context::Context;
use crate::search::random;
use crate::watch::Pace;

/// How far each move takes every input, in widths of the tile.
const STRIDES: [f64; 9] = [1.0, 1.0, 0.5, 0.5, 0.25, 0.25, 0.125, 0.06, 0.03];
/// A generation has as many ascents as make up this many terms at a point, within these limits.
const TERMS: u64 = 1 << 11;
const MOST_ASCENTS: u64 = 4;

/// One generation. The first tries only the two corners of each tile that have all the ends of the
/// inputs, which shows any input that overflows as it is loaded.
pub(super) fn seek_overflow(
    context: &Context,
    overflows: &Overflows,
    (tiles, rng): (&[Tile], &mut Rng),
    is_first: bool,
) -> Result<()> {
    let (grid, orders) = (&context.plan.grid, overflows.named_orders());
    let steps = &orders[rng.usize(..orders.len())].trapping.showing_steps();
    let (mut machine, pace) = (Machine::new(steps), &mut Pace::new(&context.watch));
    // Every value at a point. `None` after an overflow, which it records.
    let mut values_at = |part, at: &[Value]| -> Result<Option<Vec<f64>>> {
        let values = machine.outputs_at(at, pace)?;
        if values[steps.first_result()..].iter().all(|value| value.is_finite()) {
            return Ok(Some(values.into_iter().map(Value::to_f64).collect()));
        }
        let mut findings = context.records().findings();
        findings.fail_all(grid, &Tile::of_point(part, at));
        context.keep(findings);
        Ok(None)
    };
    if is_first {
        for Tile { part, sides } in tiles {
            let (lows, highs): (Vec<_>, Vec<_>) =
                sides.iter().map(|side| (side.lo, side.hi)).unzip();
            if values_at(*part, &highs)?.is_none() || values_at(*part, &lows)?.is_none() {
                break;
            }
        }
        return Ok(());
    }
    for _ in 0..(TERMS / steps.cost()).clamp(1, MOST_ASCENTS) {
        let tile = &tiles[rng.usize(..tiles.len())];
        let mut at = random::point_in(rng, grid, tile).first().at;
        let Some(mut values) = values_at(tile.part, &at)? else { return Ok(()) };
        let Some(aim) = choose_aim(steps, &values, rng) else { return Ok(()) };
        for stride in STRIDES {
            for (k, slope) in gradient(steps, &values, aim).into_iter().enumerate() {
                let side = tile.sides[k];
                let length = stride * (side.hi.to_f64() - side.lo.to_f64());
                let moved = at[k].to_f64() + length.copysign(slope);
                if slope.abs() > 0.0 && !moved.is_nan() {
                    at[k] = grid.axes[k].floor(Value::from(moved).clamp(side.lo, side.hi));
                }
            }
            let Some(next) = values_at(tile.part, &at)? else { return Ok(()) };
            values = next;
        }
    }
    Ok(())
}

/// A value, and the sign to drive it toward. Most often it is one that is near the end of its range.
fn choose_aim(steps: &Program, values: &[f64], rng: &mut Rng) -> Option<(usize, f64)> {
    let mut shares = Vec::new();
    for (results, step) in steps.numbered() {
        let formats = step.operation.roundings().into_iter().map(|rounding| rounding.format);
        if let Some(limit) = formats.filter(|own| !own.is_posit()).map(Format::limit).min() {
            shares.extend(results.map(|value| (values[value].abs() / limit.to_f64(), value)));
        }
    }
    shares.sort_by(|a, b| b.0.total_cmp(&a.0));
    let &(_, value) = shares.get((shares.len() as f64 * rng.f64().powi(3)) as usize)?;
    Some((value, values[value].signum() * if rng.u8(..4) == 0 { -1.0 } else { 1.0 }))
}

/// How much each input moves a value toward a sign, if nothing were rounded.
fn gradient(steps: &Program, values: &[f64], (aim, sign): (usize, f64)) -> Vec<f64> {
    let mut slopes = vec![0.0; values.len()];
    slopes[aim] = sign;
    for (results, step) in Vec::from_iter(steps.numbered()).into_iter().rev() {
        for (index, result) in results.enumerate() {
            let outer = slopes[result];
            for (place, &source) in
                step.sources_of(index).iter().enumerate().filter(|_| outer != 0.0)
            {
                let inner = derivative(step, [index, place], values, values[result]);
                slopes[source as usize] += if inner.is_finite() { outer * inner } else { 0.0 };
            }
        }
    }
    slopes.truncate(steps.inputs);
    slopes
}

/// Of the `result` with this `index`, by its source in this `place`.
fn derivative(step: &Instruction, [index, place]: [usize; 2], values: &[f64], result: f64) -> f64 {
    let source = |place: usize| values[step.sources_of(index)[place] as usize];
    match &step.operation {
        Operation::Dot(dot) => dot.weights[dot.sums()[index].weights()][place].to_f64(),
        Operation::Map { function, .. } => {
            let (x, wide) = (source(0), Rounding::new(Format::FP64, Mode::Even));
            let at = |x: f64| function.rounded(x.into(), &wide).to_f64();
            let reach = x.abs().max(1.0) / 256.0;
            (at(x + reach) - at(x - reach)) / (2.0 * reach)
        }
        Operation::Zip(zip) => match (zip.operator, place) {
            (Binary::Add, _) | (Binary::Sub, 0) => 1.0,
            (Binary::Sub, _) => -1.0,
            (Binary::PRelu, _) if source(0) > 0.0 => f64::from(place == 0),
            (Binary::Mul | Binary::PRelu, _) => source(1 - place),
            (Binary::Div, 0) => 1.0 / source(1),
            (Binary::Div, _) => -result / source(1),
            (Binary::Min | Binary::Max, _) => f64::from(source(place) == result),
            (Binary::Less | Binary::LessOrEqual | Binary::Equal, _) => 0.0,
        },
        Operation::Select => f64::from(place == if source(0) == 0.0 { 2 } else { 1 }),
        Operation::Convert { .. } | Operation::Snap { .. } | Operation::Routine(_) => {
            f64::from(place == 0)
        }
    }
}
