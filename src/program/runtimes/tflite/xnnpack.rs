//! The kernels of XNNPACK, to which LiteRT hands a model by default. Only those are here whose bits are
//! the same on every processor.

use super::{Codes, Kernel, Results, Scale, overflows};
use crate::error::{Result, refuse};
use crate::model::{Builtin, Reduction};
use crate::number::Binary::{Mul, Sub};
use crate::number::routine::{Multiplier, Routine};
use crate::number::{Binary, Mode, Rounding, Unary, Value};
use crate::program::builder::{ProgramWriter, interleave};
use crate::program::quantized::Calculator;
use crate::program::{Operation, ValueId};

/// The code of an activation's limit.
pub(super) fn code_of(limit: f32, to: Scale) -> i32 {
    saturated(limit / to.step, to)
}

/// The zero point is added before the rounding.
fn saturated(quotient: f32, to: Scale) -> i32 {
    let [least, most] = to.ends().map(|end| (end + to.zero_point) as f32);
    (quotient + to.zero_point as f32).clamp(least, most).round_ties_even() as i32 - to.zero_point
}

pub(super) fn write(
    w: &mut ProgramWriter,
    kernel: Kernel,
    builtin: Builtin,
    to: Scale,
) -> Result<Results> {
    Ok(match kernel {
        Kernel::Quantize(x) => {
            Results::Floats(w.with_constant(&x, Mul, (1.0 / to.step).into()), Mode::Even)
        }
        // Between int8 and uint8, or before an activation.
        Kernel::Requantize(x) if (x.scale.step, x.scale.least) == (to.step, to.least) => {
            Results::Codes(x.values)
        }
        Kernel::Layer(x, rows) => {
            let factor = |&(_, step, _): &(_, f32, _)| x.scale.step * step / to.step;
            let factors = Vec::from_iter(rows.neurons.iter().map(factor));
            if !factors.iter().all(|factor| (f32::MIN_POSITIVE..256.0).contains(factor)) {
                return declined();
            }
            if rows.reaches(x.scale).any(|reach| reach > i32::MAX as u64) {
                return overflows();
            }
            let neurons = rows.neurons.iter().map(|&(weights, _, bias)| (weights, bias));
            let sums = w.integer_sums(rows.shape, neurons, &x.values, x.scale.reach());
            let factors = w.numbers(rows.channels(sums.len()).map(|k| factors[k].into()));
            Results::Floats(w.pairs(&sums, Mul, &factors), Mode::Even)
        }
        Kernel::Pair(a, operator, b) if operator != Mul => {
            Results::Integers(add(w, [a, b], operator, to)?)
        }
        Kernel::Reduce(x, Reduction::Max, length) => x.maxima(w, length, to)?,
        Kernel::Function(x, function) => Results::Codes(table(w, &x, function, to)?),
        _ => refuse!(
            "its bits are not known, or depend on the processor; docs/runtimes.md lists the \
             operators that are{}",
            if builtin == Builtin::Softmax {
                ", and a model can end before its softmax"
            } else {
                ""
            }
        ),
    })
}

fn declined<T>() -> Result<T> {
    refuse!(
        "XNNPACK takes no such scales, and the kernel that runs instead depends on the processor"
    )
}

/// Each operand is multiplied by an integer of up to 21 bits, and the sum is rounded with ties upward.
fn add(
    w: &mut ProgramWriter,
    [a, b]: [Codes; 2],
    operator: Binary,
    to: Scale,
) -> Result<Vec<ValueId>> {
    let ratios = [a.scale.step / to.step, b.scale.step / to.step];
    if !ratios.iter().all(|ratio| (1.0 / 1024.0..256.0).contains(ratio)) {
        return declined();
    }
    let places = 20 - Value::from(ratios[0].max(ratios[1])).exponent();
    // The shifts cancel, and leave an exact product.
    let [first, second] = ratios.map(|ratio| {
        Multiplier::new(((ratio * 2f32.powi(places)).round_ties_even() as i32) << 9, 22)
    });
    let multipliers = [first, second, Multiplier::new(1 << (31 - places), 0)];
    let routine = Routine::Add { multipliers, sign: if operator == Sub { -1 } else { 1 } };
    Ok(w.push(Operation::Routine(routine), interleave(&[&a.values, &b.values])))
}

/// The entries come from the C library, which may be off by a last place or two.
fn table(w: &mut ProgramWriter, x: &Codes, function: Unary, to: Scale) -> Result<Vec<ValueId>> {
    let entry = |code: i32| {
        let y = function.rounded((code as f32 * x.scale.step).into(), &Rounding::SINGLE).to_f32();
        // At zero every library is exact.
        let ends =
            if code == 0 { [y; 2] } else { [y.next_down().next_down(), y.next_up().next_up()] };
        match ends.map(|y| saturated(y * (1.0 / to.step), to)) {
            [low, high] if low == high => Ok(low),
            _ => {
                refuse!("an entry of its table lies so near a tie that it depends on the C library")
            }
        }
    };
    let entries = x.scale.codes().map(entry).collect::<Result<_>>()?;
    Ok(w.push(
        Operation::Routine(Routine::Table { first: x.scale.least, entries }),
        x.values.clone(),
    ))
}
