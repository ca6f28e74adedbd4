//! Operators from codes to codes, other than layers. All of their steps are pinned to fp32, so
//! that they give the same codes in every arithmetic.

use super::elementwise::{choose_by, operation, truth};
use super::quantizing::{coding_for_tensor, dequantized, quantized};
use super::{integers, moving, normalizing, reducing};
use crate::error::{Result, refuse};
use crate::model::{Coding, Reduction};
use crate::number::{Binary, Rounding, Value};
use crate::onnx::builder::Builder;
use crate::onnx::call::{Call, required};
use crate::onnx::element::Element;
use crate::onnx::proto::Attribute;
use crate::onnx::tensor::{self, Tensor};

/// Runs a float operator on the values of the codes that are these `operands`, each of which has
/// its scale and zero point after it. The result gets the scale that is operand `result`.
fn between_codes(
    builder: &mut Builder,
    call: &Call,
    (operands, result): (&[usize], usize),
    run: impl FnOnce(&mut Builder, Call) -> Result<Tensor>,
) -> Result<Tensor> {
    let element = call.operand(operands[0])?.element;
    builder.pinned(|builder| {
        let values = operands.iter().map(|&k| dequantized(builder, call, k));
        let values = values.collect::<Result<Vec<_>>>()?;
        let results = run(builder, call.on(values))?;
        quantized(builder, call, (&results, element), result)
    })
}

/// `QLinearAdd` and `QLinearMul`.
pub(super) fn pair(builder: &mut Builder, call: &Call, binary: Binary) -> Result<Tensor> {
    between_codes(builder, call, (&[0, 3], 6), |builder, call| {
        operation(builder, binary, call.operand(0)?, call.operand(1)?)
    })
}

/// `QLinearSigmoid` and `QLinearLeakyRelu`.
pub(super) fn function(
    builder: &mut Builder,
    call: &Call,
    run: fn(&mut Builder, &Call) -> Result<Tensor>,
) -> Result<Tensor> {
    between_codes(builder, call, (&[0], 3), |builder, call| run(builder, &call))
}

/// `QLinearSoftmax`, which names the operator set that its axis follows. It multiplies by
/// ⌊1 ⊘ s_y⌋, as onnxruntime does.
pub(super) fn softmax(builder: &mut Builder, call: &Call) -> Result<Tensor> {
    let opset = required(call.int("opset")?, "opset")?;
    // Its default is the last axis in every operator set.
    let opset = if call.int("axis")?.is_some() { opset } else { 13 };
    let coding = coding_for_tensor(builder, call, 3, call.operand(0)?.element)?;
    let steps = Rounding::SINGLE.div(Value::ONE, coding.scale(0)).to_f64().floor();
    builder.pinned(|builder| {
        let values = dequantized(builder, call, 0)?;
        let shares = normalizing::softmax(builder, &Call { opset, ..call.on([values]) }, false)?;
        let scaled = operation(builder, Binary::Mul, &shares, &single(steps.into()))?;
        codes_of(builder, &scaled, coding.zero_point(0), coding)
    })
}

/// `QLinearConcat`.
pub(super) fn concat(builder: &mut Builder, call: &Call) -> Result<Tensor> {
    let parts = Vec::from_iter((2..call.operands.len().max(3)).step_by(3));
    between_codes(builder, call, (&parts, 0), |builder, call| moving::concat(builder, &call))
}

/// `QLinearWhere`.
pub(super) fn choose(builder: &mut Builder, call: &Call) -> Result<Tensor> {
    let condition = truth(call.operand(0)?)?;
    between_codes(builder, call, (&[1, 4], 7), |builder, call| {
        choose_by(builder, condition, call.operand(0)?, call.operand(1)?)
    })
}

/// `QLinearAveragePool`. As in onnxruntime, the zero point is added before the rounding, which
/// decides the many ties, and a window that is the whole image makes it a global pool.
pub(super) fn pool(builder: &mut Builder, call: &Call) -> Result<Tensor> {
    let codes = images(call)?;
    let kernel = tensor::shape(required(call.ints("kernel_shape")?, "kernel_shape")?)?;
    let coding = coding_for_tensor(builder, call, 3, codes.element)?;
    let is_padded = call.ints("pads")?.is_some_and(|pads| pads.iter().any(|&pad| pad != 0))
        || call
            .attribute("auto_pad", Attribute::STRING)?
            .is_some_and(|way| way.s.starts_with(b"SAME"));
    if kernel == codes.shape[2..] && !is_padded {
        return global_pool(builder, call);
    }
    if call.flag("ceil_mode")? && call.flag("count_include_pad")? {
        refuse!(
            "runtimes disagree on `ceil_mode` with `count_include_pad`; quantize to the QDQ form instead"
        );
    }
    builder.pinned(|builder| {
        let values = dequantized(builder, call, 0)?;
        let means = reducing::pool(builder, &call.on([values]), Reduction::Mean)?;
        let quotients = operation(builder, Binary::Div, &means, &single(coding.scale(0)))?;
        let zero_point = Tensor::scalar(Element::Fp32, coding.zero_point(0).into());
        let shifted = operation(builder, Binary::Add, &quotients, &zero_point)?;
        codes_of(builder, &shifted, 0, coding)
    })
}

/// `QLinearGlobalAveragePool`: the exact sum of n codes, times s_x ⊘ (s_y ⊗ n).
pub(super) fn global_pool(builder: &mut Builder, call: &Call) -> Result<Tensor> {
    let codes = images(call)?;
    let (scale, result) =
        (scale_of(builder, call, 0)?, coding_for_tensor(builder, call, 3, codes.element)?);
    let centred = integers::centred(builder, (codes, call.optional(2)))?;
    let sums = integers::exact_sums(builder, &call.on([centred]), |builder, call| {
        reducing::global_pool(builder, call, Reduction::Sum)
    })?;
    let count = Value::from((codes.len() / sums.len()) as f32);
    let factor = Rounding::SINGLE.div(scale, Rounding::SINGLE.mul(result.scale(0), count));
    requantized(builder, &sums, factor, result)
}

/// `QLinearMatMul` of two computed factors, or of two constant ones, which makes no layer.
pub(super) fn matmul(builder: &mut Builder, call: &Call) -> Result<Tensor> {
    let (a, b) = ((call.operand(0)?, call.optional(2)), (call.operand(3)?, call.optional(5)));
    let scales = Rounding::SINGLE.mul(scale_of(builder, call, 0)?, scale_of(builder, call, 3)?);
    let result = coding_for_tensor(builder, call, 6, call.operand(7)?.element)?;
    let sums = integers::product(builder, call, a, b)?;
    requantized(builder, &sums, Rounding::SINGLE.div(scales, result.scale(0)), result)
}

fn images<'a>(call: &'a Call) -> Result<&'a Tensor> {
    if call.flag("channels_last")? {
        refuse!(
            "it has its channels last; take the model as it was before onnxruntime optimized it"
        );
    }
    reducing::images(call)
}

/// The one scale of the codes that are operand `k`.
fn scale_of(builder: &mut Builder, call: &Call, k: usize) -> Result<Value> {
    let codes = call.operand(k)?;
    let coding = coding_for_tensor(builder, call, k + 1, codes.element)?;
    builder.codings.read.extend(codes.values().map(|values| (values.clone(), coding.clone())));
    Ok(coding.scale(0))
}

/// fp32(sum) ⊗ `factor`, rounded to nearest even, plus the zero point, saturated.
fn requantized(
    builder: &mut Builder,
    sums: &Tensor,
    factor: Value,
    coding: Coding,
) -> Result<Tensor> {
    let sums = integers::singles(builder, sums)?;
    let scaled =
        builder.pinned(|builder| operation(builder, Binary::Mul, &sums, &single(factor)))?;
    codes_of(builder, &scaled, coding.zero_point(0), coding)
}

/// Codes with this `coding`, for `numbers` that lack only the rounding and an `offset`.
fn codes_of(
    builder: &mut Builder,
    numbers: &Tensor,
    offset: i32,
    coding: Coding,
) -> Result<Tensor> {
    let codes = builder.codes_near(numbers, Element::of_code(coding.code), offset)?;
    builder.codings.made.extend(codes.values().map(|values| (values.clone(), coding)));
    Ok(codes)
}

fn single(value: Value) -> Tensor {
    Tensor::scalar(Element::Fp32, value.to_f64())
}
