//! Changing a tensor's type.

use super::{elementwise, integers};
use crate::error::{Result, refuse};
use crate::model::Operator;
use crate::number::{Binary, Real};
use crate::onnx::builder::Builder;
use crate::onnx::call::{Call, required};
use crate::onnx::element::{Element, is_wide};
use crate::onnx::own::CastKind;
use crate::onnx::tensor::{Content, Tensor};

/// `Cast` and `CastLike`.
pub(super) fn cast(builder: &mut Builder, call: &Call) -> Result<Tensor> {
    let data = call.operand(0)?;
    let target = match (call.optional(1), call.int("to")) {
        (Some(like), _) => like.element,
        (None, Ok(number)) => Element::numbered(required(number, "to")?)?,
        // The first operator set gave the type by name.
        (None, Err(_)) => call.choice("to", &NAMES)?,
    };
    if let Some(sums) = integers::cast(builder, data, target)? {
        return Ok(sums);
    }
    let is_narrow = target.format().is_some_and(|format| !is_wide(format));
    match CastKind::stated_by(call.node).filter(|_| builder.is_exported_graph) {
        Some(CastKind::Formality) => Ok(data.retyped(target)),
        Some(kind) => rounded(builder, data, target, kind == CastKind::Saturating),
        None => {
            builder.has_quantized_weights |= target.is_float() && holds_narrow_weights(data);
            let saturate = is_narrow && call.int("saturate")? != Some(0);
            // Before operator set 24, these two saturate only what is finite.
            let is_fnuz = matches!(target, Element::E4m3fnuz | Element::E5m2fnuz);
            let spares_infinity = saturate && is_fnuz && call.opset < 24;
            let source = match spares_infinity && data.may_be_infinite() {
                true => &nan_for_infinity(builder, data)?,
                false => data,
            };
            let cast = to(builder, source, target, saturate)?;
            // Dequantized parameters are cast only to reach the type of such a graph's tensors.
            let is_kept = builder.is_exported_graph && target.is_float();
            Ok(Tensor { codes: data.codes.clone().filter(|_| is_kept), ..cast })
        }
    }
}

/// Whether these are constants in a narrow float, or a matrix of narrow integers. A row of unsigned
/// ones is rather an offset for each input, as the mean of an image is.
fn holds_narrow_weights(tensor: &Tensor) -> bool {
    use Element::{Bool, Uint8, Uint16};
    !tensor.is_computed()
        && match tensor.element {
            float if float.is_float() => float.bits() <= 8,
            Bool => false,
            Uint8 | Uint16 => tensor.shape.iter().filter(|&&length| length > 1).count() > 1,
            integer => integer.bits() <= 16 && tensor.rank() > 1,
        }
}

const NAMES: [(&str, Element); 6] = [
    ("FLOAT", Element::Fp32),
    ("FLOAT16", Element::Fp16),
    ("DOUBLE", Element::Fp64),
    ("INT32", Element::Int32),
    ("INT64", Element::Int64),
    ("BOOL", Element::Bool),
];

pub(super) fn to(
    builder: &mut Builder,
    data: &Tensor,
    target: Element,
    saturate: bool,
) -> Result<Tensor> {
    let list = match (&data.content, target.format()) {
        _ if data.element == target => return Ok(data.clone()),
        (_, Some(_)) if builder.holds_codes(data) => {
            return rounded(builder, data, target, saturate);
        }
        (_, None) if builder.holds_codes(data) => {
            refuse!("it casts quantized values to {target}; dequantize them first")
        }
        // Such values are 0 or 1, which every type holds.
        (Content::Computed(_), _) if !data.element.is_float() => return Ok(data.retyped(target)),
        (Content::Integers(integers), None) => {
            Tensor::of_integers(target, integers.iter().map(|&integer| target.wrap(integer)))
        }
        // The largest integers don't fit an f64, and would be rounded twice by way of one.
        (Content::Integers(integers), Some(format)) if !saturate => {
            let numbers = integers.iter().map(|&integer| format.round(&Real::from(integer)));
            Tensor::of_floats(target, numbers.map(|number| number.to_f64()))
        }
        (_, Some(_)) => return rounded(builder, data, target, saturate),
        (_, None) if target == Element::Bool => {
            let is_zero = elementwise::is_zero(builder, data)?;
            return elementwise::is_zero(builder, &is_zero);
        }
        (Content::Floats(numbers), None) => {
            let truncate = |&number: &f64| match number as i64 {
                whole if whole as f64 == number.trunc() && target.wrap(whole) == whole => Ok(whole),
                _ => refuse!("{number} does not fit {target}"),
            };
            Tensor::of_integers(target, numbers.iter().map(truncate).collect::<Result<Vec<_>>>()?)
        }
        (Content::Computed(_), None) => refuse!(
            "it casts values that depend on the input to {target}; integers must be constants"
        ),
    };
    list.reshaped(data.shape.clone())
}

fn rounded(builder: &mut Builder, data: &Tensor, to: Element, saturate: bool) -> Result<Tensor> {
    builder.elementwise(Operator::Cast { saturate }, &[&data.retyped(to)], false)
}

/// x ⊗ 0 is NaN where x is infinite, and is otherwise 0.
fn nan_for_infinity(builder: &mut Builder, data: &Tensor) -> Result<Tensor> {
    let zero = Tensor::scalar(data.element, 0.0);
    let product = builder.elementwise(Operator::Binary(Binary::Mul), &[data, &zero], false)?;
    builder.elementwise(Operator::Where, &[&product, &product, data], false)
}
