//! Operators that keep every element in its place.

use crate::error::{Result, refuse};
use crate::onnx::builder::Builder;
use crate::onnx::call::{Call, required};
use crate::onnx::element::Element;
use crate::onnx::tensor::{self, Tensor, distinct_axes, position};

pub(super) fn identity(_: &mut Builder, call: &Call) -> Result<Tensor> {
    call.operand(0).cloned()
}

pub(super) fn dropout(builder: &mut Builder, call: &Call) -> Result<Vec<Tensor>> {
    let training_mode = call.optional(2).map(Tensor::integers).transpose()?.unwrap_or_default();
    if call.int("is_test")? == Some(0) || training_mode.iter().any(|&flag| flag != 0) {
        refuse!("it is in training mode; export the model for inference");
    }
    let data = call.operand(0)?;
    let mut results = vec![data.clone()];
    if call.gives(1) {
        let mask_type = if call.opset < 10 { data.element } else { Element::Bool };
        results.push(builder.broadcast_to(&Tensor::scalar(mask_type, 1.0), &data.shape)?);
    }
    Ok(results)
}

pub(super) fn flatten(_: &mut Builder, call: &Call) -> Result<Tensor> {
    let (data, axis) = (call.operand(0)?, call.int("axis")?.unwrap_or(1));
    let (rows, columns) =
        data.shape.split_at(position(axis, data.rank() + usize::from(axis >= 0))?);
    data.reshaped(vec![rows.iter().product(), columns.iter().product()])
}

pub(super) fn reshape(_: &mut Builder, call: &Call) -> Result<Tensor> {
    let data = call.operand(0)?;
    let wanted = required(call.ints_or_operand("shape", 1)?, "shape")?;
    let zero_copies = !call.flag("allowzero")?;
    let inferred = wanted.iter().position(|&length| length == -1);
    let length = |(axis, &length): (usize, &i64)| match data.shape.get(axis) {
        Some(&old) if length == 0 && zero_copies => Ok(old),
        _ if inferred == Some(axis) => Ok(1),
        _ => tensor::length(length),
    };
    let mut shape = wanted.iter().enumerate().map(length).collect::<Result<Vec<_>>>()?;
    if let Some(axis) = inferred {
        shape[axis] = data.len() / tensor::count(&shape)?.max(1);
    }
    data.reshaped(shape)
}

pub(super) fn squeeze(_: &mut Builder, call: &Call) -> Result<Tensor> {
    let data = call.operand(0)?;
    let axes = call.ints_or_operand("axes", 1)?;
    let axes = axes.map(|axes| distinct_axes(axes, data.rank())).transpose()?;
    let goes = |axis: &usize| axes.as_ref().map_or(data.shape[*axis] == 1, |a| a.contains(axis));
    data.reshaped((0..data.rank()).filter(|axis| !goes(axis)).map(|a| data.shape[a]).collect())
}

pub(super) fn unsqueeze(_: &mut Builder, call: &Call) -> Result<Tensor> {
    let data = call.operand(0)?;
    let axes = required(call.ints_or_operand("axes", 1)?, "axes")?;
    let mut axes = distinct_axes(axes, data.rank() + axes.len())?;
    axes.sort_unstable();
    let mut shape = data.shape.clone();
    axes.into_iter().for_each(|axis| shape.insert(axis, 1));
    data.reshaped(shape)
}
