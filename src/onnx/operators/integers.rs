//! Exact sums of products of codes, and the scales that dynamic quantization works out for them.
//!
//! All steps here are pinned, so that no arithmetic can round a code, a sum or a scale. Integers
//! are held as floats that are wide enough.

use super::elementwise::{choose_by, function, operation};
use super::{convolutions, matrices};
use crate::error::{Result, refuse};
use crate::model::{Code, Coding, Operator, Reduction};
use crate::number::Binary::{Add, Div, Max, Min, Mul, Sub};
use crate::number::{Format, Unary, Value};
use crate::onnx::builder::Builder;
use crate::onnx::call::Call;
use crate::onnx::element::Element::{self, Fp32, Fp64, Int32, Uint8};
use crate::onnx::tensor::Tensor;

/// The most that a code of 8 bits differs from its zero point.
const REACH: f64 = 255.0;

/// Codes, with their zero points unless those are 0.
pub(super) type Factor<'a> = (&'a Tensor, Option<&'a Tensor>);

/// `DynamicQuantizeLinear`.
pub(super) fn quantize(builder: &mut Builder, call: &Call) -> Result<Vec<Tensor>> {
    quantize_dynamically(builder, call.operand(0)?).map(Vec::from)
}

/// Codes of uint8 that span the range of `data` and 0, their scale, and their zero point.
fn quantize_dynamically(builder: &mut Builder, data: &Tensor) -> Result<[Tensor; 3]> {
    if data.element != Fp32 || data.len() == 0 {
        refuse!("it needs values of fp32, and has {} of {}", data.len(), data.element);
    }
    builder.pinned(|b| {
        let [zero, one, steps] = [0.0, 1.0, REACH].map(|number| Tensor::scalar(Fp32, number));
        let mut reach = |reduction, bound| {
            let extreme = b.apply(Operator::Reduce { reduction, length: data.len() }, &[data])?;
            let end = operation(b, bound, &extreme.reshaped(Vec::new())?, &zero)?;
            function(b, Unary::Abs, &end)
        };
        let (above, below) = (reach(Reduction::Max, Max)?, reach(Reduction::Min, Min)?);
        let range = operation(b, Add, &above, &below)?;
        let step = operation(b, Div, &range, &steps)?;
        let scale = choose_by(b, &range, &step, &one)?;
        // Where the scale underflows to 0, every code stands for 0, and must only not be NaN.
        let divisor = choose_by(b, &step, &step, &one)?;
        let offset = operation(b, Div, &below, &divisor)?;
        let zero_point = b.codes_near(&offset, Uint8, 0)?;
        let quotients = operation(b, Div, data, &divisor)?;
        let centred = function(b, Unary::Round, &quotients)?;
        let shifted = operation(b, Add, &centred, &zero_point.retyped(Fp32))?;
        b.dynamic_scales.extend(scale.values().iter().flat_map(|values| values.iter()));
        let codes = b.codes_near(&shifted, Uint8, 0)?;
        // As outputs they stand for themselves, and take no scale from other codes beside them.
        let unscaled = Coding::new(Uint8.to_string().parse()?, vec![Value::ONE], vec![0]);
        let made = [&codes, &zero_point].into_iter().filter_map(Tensor::values);
        b.codings.made.extend(made.map(|values| (values.clone(), unscaled.clone())));
        Ok([codes, scale, zero_point])
    })
}

/// `MatMulInteger`.
pub(super) fn matmul(builder: &mut Builder, call: &Call) -> Result<Tensor> {
    let [a, b] = [(call.operand(0)?, call.optional(2)), (call.operand(1)?, call.optional(3))];
    product(builder, call, a, b)
}

/// The matrix product of codes, as int32. A list of zero points has one for each row on the left,
/// and for each column on the right.
pub(super) fn product(builder: &mut Builder, call: &Call, a: Factor, b: Factor) -> Result<Tensor> {
    let for_rows = a.1.map(|zero_points| along_first(zero_points, 2)).transpose()?;
    let factors = [centred(builder, (a.0, for_rows.as_ref()))?, centred(builder, b)?];
    exact_sums(builder, &call.on(factors), matrices::matmul)
}

/// `ConvInteger`.
pub(super) fn conv(builder: &mut Builder, call: &Call) -> Result<Tensor> {
    let (data, weights) = ((call.operand(0)?, call.optional(2)), call.operand(1)?);
    let for_channels =
        call.optional(3).map(|list| along_first(list, weights.rank())).transpose()?;
    let factors = [centred(builder, data)?, centred(builder, (weights, for_channels.as_ref()))?];
    exact_sums(builder, &call.on(factors), convolutions::conv)
}

/// A list of several entries, laid along the first of the last `rank` axes.
fn along_first(list: &Tensor, rank: usize) -> Result<Tensor> {
    match list.shape[..] {
        [length] if length > 1 => list.reshaped([vec![length], vec![1; rank.max(1) - 1]].concat()),
        _ => Ok(list.clone()),
    }
}

/// Codes less their zero points, in fp32.
pub(super) fn centred(builder: &mut Builder, (codes, zero_points): Factor) -> Result<Tensor> {
    if !matches!(codes.element.to_string().parse(), Ok(Code::Integer { bits: 8, .. })) {
        refuse!("it has codes of {}, where int8 or uint8 is needed", codes.element);
    }
    let Some(zero_points) = zero_points else { return Ok(codes.retyped(Fp32)) };
    if zero_points.element != codes.element {
        refuse!("its codes are {}, but their zero point is {}", codes.element, zero_points.element);
    }
    let zero_points = match zero_points.len() {
        1 => zero_points.reshaped(Vec::new())?,
        _ => builder.broadcast_to(zero_points, &codes.shape)?,
    };
    builder.pinned(|b| operation(b, Sub, &codes.retyped(Fp32), &zero_points.retyped(Fp32)))
}

/// What `sum` makes of operands that are [`centred`], as int32. It must end in the one step that
/// adds. That runs in fp32 if no partial sum can pass 2^24, and otherwise in fp64.
pub(super) fn exact_sums(
    builder: &mut Builder,
    call: &Call,
    sum: fn(&mut Builder, &Call) -> Result<Tensor>,
) -> Result<Tensor> {
    let operands = call.all_operands()?;
    let too_large = || refuse!("its sums could overflow int32, where runtimes differ");
    if operands.iter().all(|operand| !operand.is_computed()) {
        let sums = sum(builder, &call.on(operands.iter().map(|operand| operand.retyped(Fp64))))?;
        let fits = sums.floats()?.iter().all(|sum| sum.abs() <= i32::MAX.into());
        return if fits { Ok(sums.retyped(Int32)) } else { too_large() };
    }
    let sums = builder.pinned(|builder| sum(builder, call))?;
    if let (Some(values), Some(step)) = (sums.values(), builder.steps.last_mut()) {
        let most_weight = match (&step.node.operator, &step.layer) {
            (&Operator::Products { length }, _) => length as f64 * REACH,
            (&Operator::Reduce { length, .. }, _) => length as f64,
            (_, layer) => (layer.iter().flat_map(|layer| &layer.neurons))
                .map(|n| n.weights.iter().map(|w| Format::FP64.round(w).to_f64().abs()).sum())
                .fold(0.0, f64::max),
        };
        if most_weight * REACH > i32::MAX.into() {
            return too_large();
        }
        if most_weight * REACH > f64::from(1 << 24) {
            step.node.own_type = Some(Format::FP64);
        }
        builder.integer_sums.extend(values.iter());
    }
    Ok(sums.retyped(Int32))
}

/// Sums of int32, rounded to fp32 in every arithmetic. `None` for any other cast.
pub(super) fn cast(builder: &mut Builder, data: &Tensor, to: Element) -> Result<Option<Tensor>> {
    let are_sums =
        data.values().is_some_and(|all| all.iter().all(|v| builder.integer_sums.contains(v)));
    if !are_sums || (data.element, to) != (Int32, Fp32) {
        return Ok(None);
    }
    let singles = singles(builder, data)?;
    builder.integer_sums.extend(singles.values().iter().flat_map(|values| values.iter()));
    Ok(Some(singles))
}

pub(super) fn singles(builder: &mut Builder, sums: &Tensor) -> Result<Tensor> {
    builder.pinned(|builder| in_format(builder, &sums.retyped(Fp32)))
}

/// Rounds values of fp32 to the type of the step.
fn in_format(builder: &mut Builder, data: &Tensor) -> Result<Tensor> {
    builder.elementwise(Operator::Cast { saturate: false }, &[data], false)
}

/// A `Mul` of nothing but sums, their scales and constants, which is in fp32 in every arithmetic.
/// Scaled sums are ordinary values again. `None` for any other `Mul`.
pub(super) fn multiply(builder: &mut Builder, a: &Tensor, b: &Tensor) -> Result<Option<Tensor>> {
    let mut values = [a, b].into_iter().flat_map(Tensor::values).flat_map(|values| values.iter());
    let are_scales = values.clone().all(|value| builder.dynamic_scales.contains(value));
    let is_kept = |v| builder.integer_sums.contains(v) || builder.dynamic_scales.contains(v);
    if [a.element, b.element] != [Fp32; 2]
        || values.clone().next().is_none()
        || !values.all(is_kept)
    {
        return Ok(None);
    }
    let products = builder.pinned(|builder| operation(builder, Mul, a, b))?;
    if !are_scales {
        return in_format(builder, &products).map(Some);
    }
    builder.dynamic_scales.extend(products.values().iter().flat_map(|values| values.iter()));
    Ok(Some(products))
}

/// fp32(A·B) ⊗ (s_a ⊗ s_b), rounded to the format.
fn scaled_product(
    builder: &mut Builder,
    call: &Call,
    [(a, a_scale), (b, b_scale)]: [(Factor, &Tensor); 2],
) -> Result<Tensor> {
    let sums = product(builder, call, a, b)?;
    let sums = singles(builder, &sums)?;
    let scaled = builder.pinned(|builder| {
        let scales = operation(builder, Mul, &along_first(a_scale, 2)?, b_scale)?;
        let scales = if scales.len() == 1 { scales.reshaped(Vec::new())? } else { scales };
        let scales = builder.broadcast_to(&scales, &sums.shape)?;
        operation(builder, Mul, &sums, &scales)
    })?;
    in_format(builder, &scaled)
}

/// The [`scaled_product`] of values that are quantized on the spot with codes that have a scale.
pub(super) fn dynamic_product(
    builder: &mut Builder,
    call: &Call,
    data: &Tensor,
    weights: (Factor, &Tensor),
) -> Result<Tensor> {
    let [codes, scale, zero_point] = quantize_dynamically(builder, data)?;
    scaled_product(builder, call, [((&codes, Some(&zero_point)), &scale), weights])
}

/// onnxruntime's `DynamicQuantizeMatMul`.
pub(super) fn dynamic_matmul(builder: &mut Builder, call: &Call) -> Result<Tensor> {
    let weights = ((call.operand(1)?, call.optional(3)), call.operand(2)?);
    let products = dynamic_product(builder, call, call.operand(0)?, weights)?;
    matrices::with_bias(builder, products, call.optional(4))
}

/// onnxruntime's `MatMulIntegerToFloat`.
pub(super) fn matmul_to_float(builder: &mut Builder, call: &Call) -> Result<Tensor> {
    let factor = |k| Result::Ok(((call.operand(k)?, call.optional(k + 4)), call.operand(k + 2)?));
    if call.operand(2)?.element != Fp32 {
        refuse!("its scales are {}, and only fp32 is supported", call.operand(2)?.element);
    }
    let products = scaled_product(builder, call, [factor(0)?, factor(1)?])?;
    matrices::with_bias(builder, products, call.optional(6))
}
