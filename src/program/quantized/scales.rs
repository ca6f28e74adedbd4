//! The scaled quantizers: from a tensor to the operands of its sums, and its outer scales.

use std::collections::{BTreeMap, BTreeSet};
use std::iter::repeat_n;

use super::calculator::Calculator;
use crate::number::Binary::{Div, Max, Mul};
use crate::number::{Format, Mode, Overflow, Quantizer, Rounding, Scaling, Value};
use crate::program::builder::interleave;
use crate::program::{Operation, Zip};

/// Rows of weights, or vectors of activations.
pub(super) struct Tensor<'a, N> {
    pub values: &'a [N],
    pub magnitudes: &'a [N],
    /// The number of values in each row, and in each block.
    pub rows: &'a [usize],
    pub blocks: &'a [usize],
    /// The rounding that the values came from.
    pub held: Rounding,
    /// The amax of the whole, where calibration fixes it.
    pub calibrated: Option<Value>,
    /// The magnitudes of further values, which count only toward that amax.
    pub skipped: &'a [N],
    /// See [`Quantizer::may_pass_fp32`].
    pub halves_operands: bool,
}

pub(super) struct Quantized<N> {
    pub operands: Vec<N>,
    /// The outer scale of each row. `None` where it is 1.
    pub scales: Option<Vec<N>>,
}

pub(super) fn quantize<C: Calculator>(
    c: &mut C,
    quantizer: Quantizer,
    tensor: &Tensor<C::Number>,
) -> Quantized<C::Number> {
    let (element, count) = (quantizer.rounding(), tensor.values.len());
    let max = element.format.limit();
    let (operands, scales) = match quantizer.scaling {
        None => (c.convert(tensor.values, element), None),
        Some(Scaling::Row) => {
            let amax = largest(c, tensor.magnitudes, tensor.rows);
            let [divisors, scales] = outer_scales(c, &amax, max, element, true);
            let quotients = c.pairs(tensor.values, Div, &spread(&divisors, tensor.rows));
            (c.convert(&quotients, element), Some(scales))
        }
        Some(Scaling::Tensor) => {
            let amax = tensor_amax(c, tensor, tensor.magnitudes);
            let [divisor, scale] =
                outer_scales(c, &amax, max, element, tensor.calibrated.is_none());
            let quotients = c.pairs(tensor.values, Div, &divisor.repeat(count));
            (c.convert(&quotients, element), Some(scale.repeat(tensor.rows.len())))
        }
        Some(Scaling::Mx) => {
            let top_binade = Value::power_of_two(max.exponent());
            (snap_blocks(c, tensor, element, top_binade, Mode::Zero), None)
        }
        Some(Scaling::MxUp) => (snap_blocks(c, tensor, element, max, Mode::Up), None),
        Some(Scaling::Nv) => {
            let (operands, scale) = two_levels(c, tensor, element);
            (operands, Some(scale.repeat(tensor.rows.len())))
        }
    };
    Quantized { operands, scales }
}

/// amax ⊘ `max`, as the divisor, in which 0 becomes 1, and as the factor of the sum.
///
/// Where that quotient is 0 and amax `is_own`, not calibrated, all elements of ordinary range are 0,
/// and so is the sum. The factor can then stay 0, which keeps it continuous, and its bounds tight.
fn outer_scales<C: Calculator>(
    c: &mut C,
    amax: &[C::Number],
    max: Value,
    element: Rounding,
    is_own: bool,
) -> [Vec<C::Number>; 2] {
    let least = Value::power_of_two(Format::FP32.last_place());
    let scales = c.with_constant(amax, Div, max);
    // This changes no result, but shows intervals that nothing is divided by zero.
    let positive = c.with_constant(&scales, Max, least);
    let ones = c.numbers(repeat_n(Value::ONE, amax.len()));
    let divisors = c.run(Operation::Select, &interleave(&[&scales, &positive, &ones]));
    let all_vanish = is_own && element.round(max.scaled(least.exponent() + 6)).is_zero();
    [divisors.clone(), if all_vanish { scales } else { divisors }]
}

/// X·element(v / X), where each block's X is its amax / `divisor`, rounded to a power of two.
fn snap_blocks<C: Calculator>(
    c: &mut C,
    tensor: &Tensor<C::Number>,
    element: Rounding,
    divisor: Value,
    mode: Mode,
) -> Vec<C::Number> {
    let (amax, power) = (block_amax(c, tensor), Rounding::new(Format::E8M0, mode));
    let divisors = c.numbers(repeat_n(divisor, amax.len()));
    let powers = c.pairs_to(power, (&amax, Div, &divisors));
    let least = c.numbers(repeat_n(Value::power_of_two(Format::E8M0.emin()), amax.len()));
    let powers = c.run(maximum(Format::E8M0, 2), &interleave(&[&powers, &least]));

    let mut pair = [tensor.values.to_vec(), spread(&powers, tensor.blocks)];
    if tensor.halves_operands {
        // Only the least subnormals of fp32 have no half. Rounded to odd, they snap as it would.
        let is_exact = tensor.held.format.last_place() > Format::FP32.last_place();
        let halving =
            Rounding { mode: if is_exact { Mode::Even } else { Mode::Odd }, ..Rounding::SINGLE };
        let halves = c.numbers(repeat_n(Value::power_of_two(-1), tensor.values.len()));
        pair = pair.map(|whole| c.pairs_to(halving, (&whole, Mul, &halves)));
    }
    c.run(Operation::Snap { element }, &interleave(&[&pair[0], &pair[1]]))
}

/// The operands of `nvfp4`, and its one outer scale.
fn two_levels<C: Calculator>(
    c: &mut C,
    tensor: &Tensor<C::Number>,
    element: Rounding,
) -> (Vec<C::Number>, Vec<C::Number>) {
    let (inner, max) = (Quantizer::from(Format::E4M3FN).rounding(), element.format.limit());
    let (amax, blocks) = (block_amax(c, tensor), tensor.blocks.len());
    let whole = tensor_amax(c, tensor, &amax);
    let [divisor, scale] = outer_scales(
        c,
        &whole,
        Rounding::SINGLE.mul(max, inner.format.limit()),
        element,
        tensor.calibrated.is_none(),
    );

    let wanted = c.with_constant(&amax, Div, max);
    let wanted = c.pairs(&wanted, Div, &divisor.repeat(blocks));
    let scales = c.convert(&wanted, inner);
    let scales = c.with_constant(&scales, Max, Value::power_of_two(inner.format.emin()));

    // Near zero both quotients pass fp32's range. Transformer Engine holds them at its end too.
    let (one, clamped) =
        (c.numbers([Value::ONE]), Rounding { overflow: Overflow::Saturate, ..Rounding::SINGLE });
    let reciprocal = c.pairs_to(clamped, (&one, Div, &divisor));
    let factors = c.pairs_to(clamped, (&reciprocal.repeat(blocks), Div, &scales));
    let products = c.pairs(tensor.values, Mul, &spread(&factors, tensor.blocks));
    let elements = c.convert(&products, element);
    (c.pairs(&elements, Mul, &spread(&scales, tensor.blocks)), scale)
}

/// The amax of the whole tensor, as a list of one. `parts` has that of all its rows.
fn tensor_amax<C: Calculator>(
    c: &mut C,
    tensor: &Tensor<C::Number>,
    parts: &[C::Number],
) -> Vec<C::Number> {
    match tensor.calibrated {
        Some(amax) => c.numbers([amax]),
        None => {
            let distinct = Vec::from_iter(BTreeSet::from_iter([parts, tensor.skipped].concat()));
            largest(c, &distinct, &[distinct.len()])
        }
    }
}

/// An infinite amax becomes NaN, or the block's scale would saturate. An outer scale needs no such
/// step: an infinite one leaves only elements of 0 and NaN, and 0 ⊗ ∞ is NaN.
fn block_amax<C: Calculator>(c: &mut C, tensor: &Tensor<C::Number>) -> Vec<C::Number> {
    let amax = largest(c, tensor.magnitudes, tensor.blocks);
    match tensor.held.overflow {
        Overflow::Infinity => {
            c.convert(&amax, Rounding { overflow: Overflow::Nan, ..Rounding::SINGLE })
        }
        _ => amax,
    }
}

/// The largest of each run of `magnitudes`, which have these `lengths`.
fn largest<C: Calculator>(
    c: &mut C,
    mut magnitudes: &[C::Number],
    lengths: &[usize],
) -> Vec<C::Number> {
    let mut by_length = BTreeMap::<_, (Vec<_>, Vec<_>)>::new();
    for (run, &length) in lengths.iter().enumerate() {
        let (runs, members) = by_length.entry(length).or_default();
        runs.push(run);
        members.extend_from_slice(magnitudes.split_off(..length).unwrap_or_default());
    }
    let mut results = Vec::new();
    for (length, (runs, members)) in by_length {
        let maxima = match length {
            0 => c.numbers(repeat_n(Value::ZERO, runs.len())),
            1 => members,
            _ => c.run(maximum(Format::FP32, length), &members),
        };
        results.extend(runs.into_iter().zip(maxima));
    }
    results.sort_unstable_by_key(|&(run, _)| run);
    results.into_iter().map(|(_, maximum)| maximum).collect()
}

fn maximum(operands: Format, length: usize) -> Operation {
    let rounding = Rounding::new(operands, Mode::Even);
    Operation::Zip(Zip { operator: Max, rounding, operands, length, is_loose: false })
}

/// Repeats the value of each run for all of its members.
fn spread<N: Copy>(values: &[N], lengths: &[usize]) -> Vec<N> {
    values.iter().zip(lengths).flat_map(|(&value, &length)| repeat_n(value, length)).collect()
}
