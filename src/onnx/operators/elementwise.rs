//! Operators that combine, choose or compare the elements of several tensors.

use super::integers;
use crate::error::{Result, refuse};
use crate::model::{Neuron, Operator};
use crate::number::{Binary, Format, Real, Unary};
use crate::onnx::builder::{Bias, Builder};
use crate::onnx::call::Call;
use crate::onnx::element::Element;
use crate::onnx::tensor::{self, Tensor};

/// `Add`, `Sub`, `Mul` and `Div`.
pub(super) fn arithmetic(builder: &mut Builder, call: &Call, operation: Binary) -> Result<Tensor> {
    let (left, right) = pair(call)?;
    if operation == Binary::Add && (masks(builder, left, &right)? || masks(builder, &right, left)?)
    {
        return builder.elementwise(Operator::Binary(operation), &[left, &right], false);
    }
    if operation == Binary::Mul
        && let Some(scaled) = integers::multiply(builder, left, &right)?
    {
        return Ok(scaled);
    }
    combine(builder, operation, left, &right)
}

/// An operation on two tensors, which is never a layer.
pub(super) fn operation(
    builder: &mut Builder,
    binary: Binary,
    a: &Tensor,
    b: &Tensor,
) -> Result<Tensor> {
    builder.elementwise(Operator::Binary(binary), &[a, b], false)
}

pub(super) fn function(builder: &mut Builder, unary: Unary, data: &Tensor) -> Result<Tensor> {
    builder.elementwise(Operator::Unary(unary), &[data], false)
}

/// Whether adding `mask` hides some of the `scores` from a softmax, as attention does with -∞.
/// No layer can hold that, and a layer's own bias may not be infinite.
fn masks(builder: &mut Builder, mask: &Tensor, scores: &Tensor) -> Result<bool> {
    let (Ok(numbers), Some(scores)) = (mask.floats(), scores.values()) else { return Ok(false) };
    if !numbers.contains(&f64::NEG_INFINITY) {
        return Ok(false);
    }
    builder.budget.spend(builder.steps.len(), 1)?;
    let product = Bias::Awaited(scores.clone());
    Ok(builder.steps.iter().all(|step| step.bias != product))
}

/// An operation on two tensors. Adding, subtracting or multiplying by a constant is a layer.
pub(super) fn combine(
    builder: &mut Builder,
    operation: Binary,
    left: &Tensor,
    right: &Tensor,
) -> Result<Tensor> {
    let (values, constant) = if left.is_computed() { (left, right) } else { (right, left) };
    let shape = builder.common_shape(&[left, right])?;
    let width = tensor::count(&shape)?;
    let is_linear = matches!(operation, Binary::Add | Binary::Sub | Binary::Mul);
    if !is_linear || constant.is_computed() || !values.is_computed() || width == 0 {
        return builder.elementwise(Operator::Binary(operation), &[left, right], false);
    }
    let places = builder.broadcast_offsets(&values.shape, &shape)?;
    let (parameters, at) =
        (constant.parameters()?, builder.broadcast_offsets(&constant.shape, &shape)?);
    let neurons = builder.neurons(width, 1, |n| {
        let constant = parameters[at[n]].clone();
        let (weight, bias) = match operation {
            Binary::Mul => (constant, None),
            Binary::Sub if left.is_computed() => (Real::from(1), Some(-constant)),
            Binary::Sub => (Real::from(-1), Some(constant)),
            _ => (Real::from(1), Some(constant)),
        };
        Neuron::sparse([(places[n], weight)], bias)
    })?;
    let result = builder.layer(neurons, (1, 1), values)?;
    if operation == Binary::Add && width == values.len() {
        builder
            .mark(Bias::Offered(constant.codes.as_ref().and_then(|_| constant.picked(&at).codes)));
    }
    result.reshaped(shape)
}

/// Both operands. Before operator set 7, `axis` says where the axes of the second start.
pub(super) fn pair<'a>(call: &'a Call) -> Result<(&'a Tensor, Tensor)> {
    let (left, right) = (call.operand(0)?, call.operand(1)?);
    match call.int("axis")? {
        Some(axis) => Ok((left, aligned(right, left, tensor::position(axis, left.rank())?)?)),
        None => Ok((left, right.clone())),
    }
}

/// `tensor`, with as many axes added as make it broadcast against `other` from `axis` on.
fn aligned(tensor: &Tensor, other: &Tensor, axis: usize) -> Result<Tensor> {
    let mut shape = tensor.shape.clone();
    shape.resize(shape.len().max(other.rank().saturating_sub(axis)), 1);
    tensor.reshaped(shape)
}

pub(super) fn prelu(builder: &mut Builder, call: &Call) -> Result<Tensor> {
    let (data, slope) = (call.operand(0)?, call.operand(1)?);
    // Before operator set 7, a list of slopes had one for each channel.
    let is_for_channels = call.opset < 7 && slope.rank() == 1;
    let slope = if is_for_channels { aligned(slope, data, 1)? } else { slope.clone() };
    combine(builder, Binary::PRelu, data, &slope)
}

/// `Sum`, `Min` and `Max`.
pub(super) fn first_to_last(
    builder: &mut Builder,
    call: &Call,
    operation: Binary,
) -> Result<Tensor> {
    let operands = builder.alike(&call.all_operands()?, operation != Binary::Add)?;
    operands[1..].iter().try_fold(operands[0].clone(), |so_far, next| {
        builder.elementwise(Operator::Binary(operation), &[&so_far, next], false)
    })
}

/// A bound that is left out is the end of the type's range, so no result is infinite.
pub(super) fn clip(builder: &mut Builder, call: &Call) -> Result<Tensor> {
    let mut data = call.operand(0)?.clone();
    let end = if (6..11).contains(&call.opset) { Some(Format::FP32) } else { finite_range(&data) };
    let end = end.map(|format| format.limit().to_f64());
    let bounds = [(1, "min", end.map(|end| -end), Binary::Max), (2, "max", end, Binary::Min)];
    for (k, name, default, operation) in bounds {
        let stated = call.float(name)?.map(f64::from).or(default);
        let stated = stated.map(|bound| Tensor::scalar(data.element, bound));
        if let Some(bound) = call.optional(k).or(stated.as_ref()) {
            data = builder.elementwise(Operator::Binary(operation), &[&data, bound], true)?;
        }
    }
    Ok(data)
}

/// `data`, with the end of its type's range in place of ±∞.
pub(super) fn finite(builder: &mut Builder, data: &Tensor) -> Result<Tensor> {
    match finite_range(data) {
        Some(format) => within(builder, data, format.limit().to_f64()),
        None => Ok(data.clone()),
    }
}

/// `data`, clipped to ±`end`.
pub(super) fn within(builder: &mut Builder, data: &Tensor, end: f64) -> Result<Tensor> {
    let [least, most] = [-end, end].map(|bound| Tensor::scalar(data.element, bound));
    let raised = builder.elementwise(Operator::Binary(Binary::Max), &[data, &least], true)?;
    builder.elementwise(Operator::Binary(Binary::Min), &[&raised, &most], true)
}

/// A format whose ends stop just the infinities of `data`, if it may have any.
fn finite_range(data: &Tensor) -> Option<Format> {
    match data.element.format() {
        _ if !data.may_be_infinite() => None,
        // A bound saturates as it loads. So it suits an fp16 model, and its baseline in fp32 too.
        Some(own) if data.is_computed() => Some(own.hull(Format::FP32)),
        own => own,
    }
}

/// `Where`.
pub(super) fn choose(builder: &mut Builder, call: &Call) -> Result<Tensor> {
    choose_by(builder, truth(call.operand(0)?)?, call.operand(1)?, call.operand(2)?)
}

/// `a` where the `condition` is not 0, and otherwise `b`.
pub(super) fn choose_by(
    builder: &mut Builder,
    condition: &Tensor,
    a: &Tensor,
    b: &Tensor,
) -> Result<Tensor> {
    let element = if b.is_computed() { b.element } else { a.element };
    builder.elementwise(Operator::Where, &[&condition.retyped(element), a, b], false)
}

/// `Less`, `LessOrEqual` and `Equal`.
pub(super) fn compare(builder: &mut Builder, call: &Call, relation: Binary) -> Result<Tensor> {
    let (left, right) = pair(call)?;
    comparison(builder, relation, left, &right)
}

pub(super) fn greater(builder: &mut Builder, call: &Call) -> Result<Tensor> {
    let (left, right) = pair(call)?;
    comparison(builder, Binary::Less, &right, left)
}

/// A comparison with a single 0 is the activation `step`.
pub(super) fn greater_or_equal(builder: &mut Builder, call: &Call) -> Result<Tensor> {
    let (left, right) = pair(call)?;
    let is_zero = right.retyped(Element::Fp64).floats().is_ok_and(|numbers| numbers == [0.0]);
    if !is_zero || !left.is_computed() || !left.element.is_float() {
        return comparison(builder, Binary::LessOrEqual, &right, left);
    }
    let steps = builder.apply(Operator::Unary(Unary::Step), &[left])?;
    steps.retyped(Element::Bool).reshaped(tensor::broadcast(&left.shape, &right.shape)?)
}

/// `And` and `Or`, which are the smaller and the larger of two truth values.
pub(super) fn logic(builder: &mut Builder, call: &Call, operation: Binary) -> Result<Tensor> {
    let (left, right) = pair(call)?;
    comparison(builder, operation, truth(left)?, truth(&right)?)
}

pub(super) fn not(builder: &mut Builder, call: &Call) -> Result<Tensor> {
    is_zero(builder, truth(call.operand(0)?)?)
}

pub(super) fn is_zero(builder: &mut Builder, data: &Tensor) -> Result<Tensor> {
    comparison(builder, Binary::Equal, data, &Tensor::scalar(data.element, 0.0))
}

fn comparison(builder: &mut Builder, relation: Binary, a: &Tensor, b: &Tensor) -> Result<Tensor> {
    Ok(builder.elementwise(Operator::Binary(relation), &[a, b], false)?.retyped(Element::Bool))
}

pub(super) fn truth(operand: &Tensor) -> Result<&Tensor> {
    if operand.element != Element::Bool {
        refuse!("an operand is {}, where bool is needed", operand.element);
    }
    Ok(operand)
}
