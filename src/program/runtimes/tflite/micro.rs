//! The reference kernels of TensorFlow Lite Micro, which compute in integers alone.

use std::sync::Arc;

use super::{Codes, Kernel, Results, Rows, Scale, overflows, reach_of};
use crate::error::{Result, refuse};
use crate::model::{Builtin, Reduction};
use crate::number::Binary::{Add, Div, Max, Mul, Sub};
use crate::number::routine::fixed_point::{self, LEAST_TOTAL, MOST_TOTAL, shift_rounding};
use crate::number::routine::{Channel, Multiplier, Routine};
use crate::number::{Arithmetic, Binary, Format, Mode, Rounding, Unary, Value};
use crate::program::builder::{ProgramWriter, interleave};
use crate::program::matrix::Matrix;
use crate::program::quantized::Calculator;
use crate::program::runtimes::{join, spread};
use crate::program::{Operation, ValueId};

/// fp32 holds every integer up to this.
const EXACT: u64 = 1 << 24;

/// The code of an activation's limit.
pub(super) fn code_of(limit: f32, to: Scale) -> i32 {
    let [least, most] = to.ends();
    ((limit / to.step).round() as i32).clamp(least, most)
}

pub(super) fn write(
    w: &mut ProgramWriter,
    kernel: Kernel,
    builtin: Builtin,
    to: Scale,
) -> Result<Results> {
    let over_step = |product: f64| multiplier(product / f64::from(to.step));
    let integers = match kernel {
        Kernel::Quantize(x) => {
            let mut quotients = w.with_constant(&x, Div, to.step.into());
            // The kernel casts to 32 bits first, which is undefined for a larger number.
            if builtin != Builtin::Input {
                quotients = w.convert(&quotients, Rounding::new(Format::CASTABLE, Mode::Even));
            }
            return Ok(Results::Floats(quotients, Mode::Away));
        }
        Kernel::Requantize(x) if builtin == Builtin::Relu6 => {
            x.scale.require_same(to).map(|()| x.values)?
        }
        Kernel::Requantize(Codes { values, scale }) => {
            let factor = match builtin {
                Builtin::Relu => multiplier((scale.step / to.step).into())?,
                _ => over_step(scale.step.into())?,
            };
            rescale(w, &values, factor, 0, scale.reach().into())?
        }
        Kernel::Layer(x, rows) => {
            let factor =
                |&(_, step, _): &(_, f32, _)| over_step(f64::from(x.scale.step) * f64::from(step));
            let factors = rows.neurons.iter().map(factor).collect::<Result<_>>()?;
            layer(w, &x, &rows, factors)?
        }
        Kernel::Pair(a, Mul, b) => {
            let factor = over_step(f64::from(a.scale.step) * f64::from(b.scale.step))?;
            let products = w.pairs(&a.values, Mul, &b.values);
            rescale(w, &products, factor, 0, (a.scale.reach() * b.scale.reach()).into())?
        }
        Kernel::Pair(a, operator, b) => add(w, [a, b], operator, to)?,
        Kernel::Reduce(x, Reduction::Max, length) => return x.maxima(w, length, to),
        Kernel::Reduce(_, _, 32_769..) => refuse!("it averages more than 32,768 values"),
        Kernel::Reduce(x, _, length) if builtin == Builtin::Mean => {
            let whole = over_step(x.scale.step.into())?;
            let places = (length.ilog2() as i32).min(31 + whole.exponent());
            let fraction = (i64::from(whole.fraction) << places) / length as i64;
            let factor = Multiplier::new(fraction as i32, whole.exponent() - places);
            let sums = join(w, Add, length, &x.values);
            rescale(w, &sums, factor, 0, length as u64 * u64::from(x.scale.reach()))?
        }
        Kernel::Reduce(x, _, length) => average(w, &x, length, to)?,
        Kernel::Function(x, function) => return table(w, &x, function, to).map(Results::Codes),
        Kernel::Softmax { codes, length, beta } => softmax(w, &codes, length, beta, to)?,
    };
    Ok(Results::Integers(integers))
}

fn multiplier(factor: f64) -> Result<Multiplier> {
    Multiplier::nearest(factor).map_or_else(overflows, Ok)
}

/// (x + `bias`) times the multiplier, where that sum is at most `reach` in magnitude.
fn rescale(
    w: &mut ProgramWriter,
    x: &[ValueId],
    multiplier: Multiplier,
    bias: i32,
    reach: u64,
) -> Result<Vec<ValueId>> {
    if !multiplier.takes(reach) {
        return overflows();
    }
    let routine = Routine::Rescale { channels: [Channel { bias, multiplier }].into(), pieces: 1 };
    let channel = vec![w.constant(Value::ZERO); x.len()];
    Ok(w.push(Operation::Routine(routine), interleave(&[&channel, x])))
}

/// The sums are taken in fp32, in pieces that are short enough to be exact there.
fn layer(
    w: &mut ProgramWriter,
    x: &Codes,
    rows: &Rows,
    factors: Vec<Multiplier>,
) -> Result<Vec<ValueId>> {
    let mut length = x.values.len() / rows.shape.parts();
    let are_exact = |weights: &[i32], length| {
        weights.chunks(length).all(|piece| reach_of(piece, x.scale) <= EXACT)
    };
    while !rows.neurons.iter().all(|(weights, ..)| are_exact(weights, length)) {
        length = length.div_ceil(2);
    }
    // A sum within 32 bits has far fewer pieces than a routine can read.
    if !factors.iter().zip(rows.reaches(x.scale)).all(|(factor, reach)| factor.takes(reach))
        || x.values.len() / rows.shape.parts() / length >= Routine::MAX_LENGTH - 1
    {
        return overflows();
    }
    let mut matrix = Matrix::new(rows.shape);
    for (weights, ..) in &rows.neurons {
        matrix.push(None, weights.iter().map(|&weight| f64::from(weight).into()), Value::ZERO);
    }
    let arithmetic = Arithmetic::from(Format::FP32).with_operands(Format::integer(9));
    let (sums, pieces) = w.sums_of_blocks(&matrix, &x.values, length, arithmetic);
    let numbers = w.numbers(rows.channels(sums.len() / pieces).map(|k| Value::from(k as f64)));
    let runs =
        numbers.into_iter().zip(sums.chunks(pieces)).flat_map(|(k, run)| [&[k], run].concat());
    let channel = |(&(.., bias), multiplier): (&(_, _, i32), _)| Channel { bias, multiplier };
    let channels = rows.neurons.iter().zip(factors).map(channel).collect();
    Ok(w.push(Operation::Routine(Routine::Rescale { channels, pieces }), runs.collect()))
}

/// Both operands get 20 more bits, and a common scale of twice the larger one.
fn add(
    w: &mut ProgramWriter,
    [a, b]: [Codes; 2],
    operator: Binary,
    to: Scale,
) -> Result<Vec<ValueId>> {
    const BITS: u32 = 20;
    let common = 2.0 * f64::from(a.scale.step.max(b.scale.step));
    let quotients = [
        f64::from(a.scale.step) / common,
        f64::from(b.scale.step) / common,
        common / (f64::from(to.step) * f64::from(1 << BITS)),
    ];
    let [first, second, last] = quotients.map(Multiplier::nearest);
    let Some(((first, second), last)) = first.zip(second).zip(last.filter(|own| own.left == 0))
    else {
        refuse!("its output's scale is too small beside those of its inputs");
    };
    let multipliers =
        [Multiplier { left: BITS, ..first }, Multiplier { left: BITS, ..second }, last];
    let routine = Routine::Add { multipliers, sign: if operator == Sub { -1 } else { 1 } };
    Ok(w.push(Operation::Routine(routine), interleave(&[&a.values, &b.values])))
}

/// The mean of the codes themselves, with ties away from zero.
///
/// It is first rounded to 16 more bits, with a factor that is right to 31. That leaves a tie as it
/// is, and any other mean is at least 1/(2·`length`) ≥ 2^-16 away from one.
fn average(w: &mut ProgramWriter, x: &Codes, length: usize, to: Scale) -> Result<Vec<ValueId>> {
    x.scale.require_same(to)?;
    let factor = Multiplier { right: 16, ..multiplier(65_536.0 / length as f64)? };
    let sums = join(w, Add, length, &x.values);
    let means = rescale(w, &sums, factor, length as i32 * to.zero_point, 255 * length as u64)?;
    Ok(w.with_constant(&means, Sub, f64::from(to.zero_point).into()))
}

/// What turns a code into a number with `places` fraction bits, and the code from which it would fill
/// more than the other bits but one.
fn widening(step: f64, places: u32) -> Result<(Multiplier, i32)> {
    let factor = multiplier(step * f64::from(1 << places))?;
    if factor.right > 0 || factor.fraction == 0 {
        refuse!("its input's scale is too small");
    }
    Ok((factor, (i32::MAX >> places << places) >> factor.left))
}

/// The kernels take it for granted that the output has the usual scale.
fn table(w: &mut ProgramWriter, x: &Codes, function: Unary, to: Scale) -> Result<Vec<ValueId>> {
    let (factor, radius) = widening(x.scale.step.into(), 27)?;
    let entry = |code: i32| {
        let result = match function {
            _ if code <= -radius => -128,
            _ if code >= radius => 127,
            Unary::Tanh => shift_rounding(fixed_point::tanh(factor.apply(code)), 24),
            _ => shift_rounding(fixed_point::sigmoid(factor.apply(code)), 23) - 128,
        };
        (result - to.zero_point).clamp(to.ends()[0], to.ends()[1])
    };
    let table =
        Routine::Table { first: x.scale.least, entries: x.scale.codes().map(entry).collect() };
    Ok(w.push(Operation::Routine(table), x.values.clone()))
}

fn softmax(
    w: &mut ProgramWriter,
    x: &Codes,
    length: usize,
    beta: f32,
    to: Scale,
) -> Result<Vec<ValueId>> {
    /// So many terms of the total add up exactly in fp32.
    const PIECE: usize = EXACT as usize / LEAST_TOTAL as usize;
    if (to.step, to.least) != (1.0 / 256.0, 0) {
        refuse!("its output must have the scale 1/256 and the zero point -128");
    }
    if length > (MOST_TOTAL / LEAST_TOTAL) as usize {
        refuse!("it has over 511 classes, for which the kernel can abort");
    }
    let (factor, radius) = widening(f64::from(beta) * f64::from(x.scale.step), 26)?;
    let power = |gap: i32| if gap <= radius { fixed_point::exp(factor.apply(-gap), 26) } else { 0 };
    let powers: Arc<[i32]> = (0..256).map(power).collect();

    let greatest = join(w, Max, length, &x.values);
    let gaps = w.pairs(&spread(&greatest, length), Sub, &x.values);
    let entries = powers.iter().map(|&power| shift_rounding(power, 12)).collect();
    let terms = w.push(Operation::Routine(Routine::Table { first: 0, entries }), gaps.clone());
    let (pieces, zero) = (length.div_ceil(PIECE), w.constant(Value::ZERO));
    let size = length.div_ceil(pieces);
    let padded = |run: &[ValueId]| [run, &vec![zero; pieces * size - length]].concat();
    let totals = join(w, Add, size, &Vec::from_iter(terms.chunks(length).flat_map(padded)));
    let with_total =
        |(k, &gap): (usize, _)| [&[gap], &totals[k / length * pieces..][..pieces]].concat();
    let runs = gaps.iter().enumerate().flat_map(with_total).collect();
    Ok(w.push(Operation::Routine(Routine::Share { powers, pieces }), runs))
}
