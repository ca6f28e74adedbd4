//! Operators that give only constants, most of which serve to work out shapes.

use super::{casts, moving};
use crate::error::{Result, refuse};
use crate::model::Operator;
use crate::number::Binary;
use crate::onnx::builder::Builder;
use crate::onnx::call::Call;
use crate::onnx::element::Element;
use crate::onnx::proto::Attribute;
use crate::onnx::tensor::{self, Tensor};

pub(super) fn constant(builder: &mut Builder, call: &Call) -> Result<Tensor> {
    let [value] = &call.node.attribute[..] else { refuse!("it needs exactly one value") };
    match (&*value.name, &value.t, &value.sparse_tensor) {
        ("value_float", ..) => Ok(Tensor::scalar(Element::Fp32, value.f().into())),
        ("value_int", ..) => Tensor::of_integers(Element::Int64, [value.i()]).reshaped(Vec::new()),
        ("value_floats", ..) => {
            Ok(Tensor::of_floats(Element::Fp32, value.floats.iter().map(|&n| n.into())))
        }
        ("value_ints", ..) => Ok(Tensor::of_integers(Element::Int64, value.ints.iter().copied())),
        (_, Some(stored), _) => builder.storage.read(stored, &mut builder.budget),
        (_, _, Some(stored)) => builder.storage.read_sparse(stored, &mut builder.budget),
        _ => refuse!("its value is not a tensor"),
    }
}

pub(super) fn constant_of_shape(builder: &mut Builder, call: &Call) -> Result<Tensor> {
    let value = match call.attribute("value", Attribute::TENSOR)?.and_then(|a| a.t.as_ref()) {
        Some(stored) => builder.storage.read(stored, &mut builder.budget)?.reshaped(Vec::new())?,
        None => Tensor::scalar(Element::Fp32, 0.0),
    };
    builder.broadcast_to(&value, &tensor::shape(call.operand(0)?.integers()?)?)
}

/// Element i is start ⊕ i ⊗ delta.
pub(super) fn range(builder: &mut Builder, call: &Call) -> Result<Tensor> {
    let scalar = |k| call.operand(k)?.reshaped(Vec::new());
    let (start, limit, delta) = (scalar(0)?, scalar(1)?, scalar(2)?);
    let (count, working_type) = if start.element.is_float() {
        let steps = (limit.floats()?[0] - start.floats()?[0]) / delta.floats()?[0];
        let stash_type = Element::numbered(call.int("stash_type")?.unwrap_or(1))?;
        let working_type = if start.element.bits() < 32 { stash_type } else { start.element };
        (steps.is_finite().then(|| steps.ceil() as i128), working_type)
    } else {
        let delta = i128::from(delta.integers()?[0]);
        let distance = i128::from(limit.integers()?[0]) - i128::from(start.integers()?[0]);
        ((distance + delta - delta.signum()).checked_div(delta), start.element)
    };
    let Some(count) = count else { refuse!("it has no end, as with a step of 0") };
    let count = tensor::count(&[count.clamp(0, u32::MAX.into()) as usize])?;
    builder.budget.spend(count, 1)?;
    let indices = Tensor::of_integers(Element::Int64, 0..count as i64).retyped(working_type);
    let (first, delta) = (start.retyped(working_type), delta.retyped(working_type));
    let steps = builder.elementwise(Operator::Binary(Binary::Mul), &[&indices, &delta], false)?;
    let all = builder.elementwise(Operator::Binary(Binary::Add), &[&first, &steps], false)?;
    casts::to(builder, &all, start.element, false)
}

pub(super) fn shape(_: &mut Builder, call: &Call) -> Result<Tensor> {
    let shape = &call.operand(0)?.shape;
    let (start, end) = (call.int("start")?.unwrap_or(0), call.int("end")?.unwrap_or(i64::MAX));
    let (first, count) = moving::range(start, end, 1, shape.len());
    let lengths = shape[first as usize..][..count].iter();
    Ok(Tensor::of_integers(Element::Int64, lengths.map(|&length| length as i64)))
}

pub(super) fn size(_: &mut Builder, call: &Call) -> Result<Tensor> {
    Ok(Tensor::scalar(Element::Int64, call.operand(0)?.len() as f64))
}

/// `Mod`, of integers only.
pub(super) fn modulo(builder: &mut Builder, call: &Call) -> Result<Tensor> {
    let (a, b) = (call.operand(0)?, call.operand(1)?);
    let shape = tensor::broadcast(&a.shape, &b.shape)?;
    let (a, b) = (builder.broadcast_to(a, &shape)?, builder.broadcast_to(b, &shape)?);
    let takes_divisors_sign = !call.flag("fmod")?;
    let remainder = |(&a, &b): (&i64, &i64)| match a.checked_rem(b) {
        Some(rest) if takes_divisors_sign && rest.signum() == -b.signum() => Ok(rest + b),
        Some(rest) => Ok(rest),
        None => refuse!("{a} can't be divided by {b}"),
    };
    let remainders = a.integers()?.iter().zip(b.integers()?).map(remainder);
    Tensor::of_integers(a.element, remainders.collect::<Result<Vec<_>>>()?).reshaped(shape)
}
