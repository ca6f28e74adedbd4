//! Operators that move, repeat or leave out elements.

use super::casts;
use crate::error::{Result, refuse};
use crate::onnx::builder::Builder;
use crate::onnx::call::{Call, required};
use crate::onnx::element::Element;
use crate::onnx::tensor::{self, Tensor, distinct_axes, position};

pub(super) fn transpose(builder: &mut Builder, call: &Call) -> Result<Tensor> {
    let data = call.operand(0)?;
    let order = match call.ints("perm")? {
        Some(axes) => distinct_axes(axes, data.rank())?,
        None => (0..data.rank()).rev().collect(),
    };
    if order.len() != data.rank() {
        refuse!("`perm` must list all {} axes", data.rank());
    }
    builder.permuted(data, &order)
}

pub(super) fn concat(builder: &mut Builder, call: &Call) -> Result<Tensor> {
    let mut parts = call.all_operands()?;
    // PyTorch lets an empty list stand for no tensor, whatever the others' shapes.
    if parts.iter().any(|part| part.shape != [0]) {
        parts.retain(|part| part.shape != [0]);
    }
    join(builder, &parts, parts[0].axis(call.int("axis")?.unwrap_or(1))?)
}

pub(super) fn join(builder: &mut Builder, parts: &[&Tensor], axis: usize) -> Result<Tensor> {
    let mut shape = parts[0].shape.clone();
    let fits = |part: &Tensor| {
        part.rank() == shape.len()
            && (0..shape.len()).all(|k| k == axis || part.shape[k] == shape[k])
    };
    if let Some(other) = parts.iter().find(|part| !fits(part)) {
        refuse!("shapes {shape:?} and {:?} can't be joined on axis {axis}", other.shape);
    }
    shape[axis] = parts.iter().map(|part| part.shape[axis]).sum();
    tensor::count(&shape)?;
    // With that axis first, joining tensors is joining their lists of elements.
    let order: Vec<_> = [axis].into_iter().chain((0..shape.len()).filter(|&k| k != axis)).collect();
    let turned = parts.iter().map(|part| builder.permuted(part, &order));
    let turned = turned.collect::<Result<Vec<_>>>()?;
    let joined = builder.joined(&Vec::from_iter(&turned))?;
    builder.unpermuted(&joined.reshaped(order.iter().map(|&k| shape[k]).collect())?, &order)
}

pub(super) fn split(builder: &mut Builder, call: &Call) -> Result<Vec<Tensor>> {
    let data = call.operand(0)?;
    let axis = data.axis(call.int("axis")?.unwrap_or(0))?;
    let (whole, parts) = (data.shape[axis], call.is_read.len());
    let lengths: Vec<_> = match (call.ints_or_operand("split", 1)?, call.int("num_outputs")?) {
        (Some(lengths), _) => lengths.iter().map(|&n| tensor::length(n)).collect::<Result<_>>()?,
        (None, Some(stated)) if stated != parts as i64 => {
            refuse!("`num_outputs` is {stated}, but it has {parts} results")
        }
        (None, Some(_)) => {
            let most = whole.div_ceil(parts);
            (0..parts).map(|k| most.min(whole.saturating_sub(k * most))).collect()
        }
        (None, None) => vec![whole / parts; parts],
    };
    let sum = lengths.iter().fold(0, |sum: usize, &length| sum.saturating_add(length));
    if lengths.len() != parts || sum != whole {
        refuse!("an axis of length {whole} does not split into its {parts} results as stated");
    }
    let mut end = 0;
    let cut = |length| {
        let (start, mut shape) = (end, data.shape.clone());
        (end, shape[axis]) = (end + length, length);
        builder.indexed(data, shape, |k, index| if k == axis { start + index } else { index })
    };
    lengths.into_iter().map(cut).collect()
}

pub(super) fn slice(builder: &mut Builder, call: &Call) -> Result<Tensor> {
    let data = call.operand(0)?;
    let starts = required(call.ints_or_operand("starts", 1)?, "starts")?;
    let ends = required(call.ints_or_operand("ends", 2)?, "ends")?;
    let axes = call.ints_or_operand("axes", 3)?;
    let steps = call.optional(4).map(Tensor::integers).transpose()?;
    if [Some(ends), axes, steps].iter().flatten().any(|list| list.len() != starts.len()) {
        refuse!("its starts, ends, axes and steps differ in length");
    }
    let (mut shape, mut ranges) = (data.shape.clone(), vec![None; data.rank()]);
    for k in 0..starts.len() {
        let axis = data.axis(axes.map_or(k as i64, |axes| axes[k]))?;
        let step = steps.map_or(1, |steps| steps[k]);
        if step == 0 || ranges[axis].is_some() {
            refuse!("axis {axis} has a step of 0, or is listed twice");
        }
        let first;
        (first, shape[axis]) = range(starts[k], ends[k], step, data.shape[axis]);
        ranges[axis] = Some((first, step));
    }
    builder.indexed(data, shape, |axis, index| {
        ranges[axis].map_or(index, |(first, step)| (first + index as i64 * step) as usize)
    })
}

/// The first index of `start:end:step` on an axis of `length`, and how many indices there are.
pub(super) fn range(start: i64, end: i64, step: i64, length: usize) -> (i64, usize) {
    let length = length as i64;
    let [start, end] = [start, end].map(|index| if index < 0 { index + length } else { index });
    let (first, distance) = if step > 0 {
        let first = start.clamp(0, length);
        (first, end.clamp(0, length) - first)
    } else {
        let first = start.max(0).min(length - 1);
        (first, first - end.clamp(-1, length))
    };
    (first, (distance.max(0) as u64).div_ceil(step.unsigned_abs()) as usize)
}

pub(super) fn gather(builder: &mut Builder, call: &Call) -> Result<Tensor> {
    let (data, indices) = (call.operand(0)?, call.operand(1)?);
    let axis = data.axis(call.int("axis")?.unwrap_or(0))?;
    let shape = [&data.shape[..axis], &indices.shape, &data.shape[axis + 1..]].concat();
    take(builder, data, axis, indices)?.reshaped(shape)
}

/// `GatherND`, with which PyTorch indexes by a list.
pub(super) fn gather_nd(builder: &mut Builder, call: &Call) -> Result<Tensor> {
    let (data, indices) = (call.operand(0)?, call.operand(1)?);
    let batch = tensor::length(call.int("batch_dims")?.unwrap_or(0))?;
    let (&depth, listed) = indices.shape.split_last().unwrap_or((&0, &[]));
    let fits = batch <= listed.len() && (1..=data.rank().saturating_sub(batch)).contains(&depth);
    if !fits || data.shape[..batch] != listed[..batch] {
        refuse!("indices of shape {:?} don't fit data of shape {:?}", indices.shape, data.shape);
    }
    // Each index picks one row, once all the axes that it runs over are made one.
    let (indexed, rest) = data.shape.split_at(batch + depth);
    let per_batch: usize = listed[batch..].iter().product();
    let row_of = |(k, index): (usize, &[i64])| {
        let mut coordinates = index.iter().zip(&indexed[batch..]);
        coordinates.try_fold((k / per_batch) as i64, |row, (&coordinate, &length)| {
            Ok(row * length as i64 + position(coordinate, length)? as i64)
        })
    };
    let rows = indices.integers()?.chunks(depth).enumerate().map(row_of);
    let rows = Tensor::of_integers(Element::Int64, rows.collect::<Result<Vec<_>>>()?);
    let table = data.reshaped(vec![indexed.iter().product(), rest.iter().product()])?;
    take(builder, &table, 0, &rows)?.reshaped([listed, rest].concat())
}

/// `ArrayFeatureExtractor`, which gathers on the last axis, and makes a row of a list.
pub(super) fn extract_features(builder: &mut Builder, call: &Call) -> Result<Tensor> {
    let data = call.operand(0)?;
    let taken = take(builder, data, data.axis(-1)?, call.operand(1)?)?;
    if taken.rank() == 1 { taken.reshaped(vec![1, taken.len()]) } else { Ok(taken) }
}

fn take(builder: &mut Builder, data: &Tensor, axis: usize, indices: &Tensor) -> Result<Tensor> {
    let places = indices.integers()?.iter().map(|&index| position(index, data.shape[axis]));
    let places = places.collect::<Result<Vec<_>>>()?;
    let mut shape = data.shape.clone();
    shape[axis] = places.len();
    builder.indexed(data, shape, |k, index| if k == axis { places[index] } else { index })
}

pub(super) fn expand(builder: &mut Builder, call: &Call) -> Result<Tensor> {
    let (data, wanted) = (call.operand(0)?, tensor::shape(call.operand(1)?.integers()?)?);
    builder.broadcast_to(data, &tensor::broadcast(&data.shape, &wanted)?)
}

pub(super) fn tile(builder: &mut Builder, call: &Call) -> Result<Tensor> {
    let data = call.operand(0)?;
    let repeats = match call.optional(2) {
        None => tensor::shape(call.operand(1)?.integers()?)?,
        // The first operator set repeats along one axis, and gives both numbers as floats.
        Some(axis) => {
            let count = casts::to(builder, call.operand(1)?, Element::Int64, false)?;
            let axis = casts::to(builder, axis, Element::Int64, false)?;
            let (&[count], &[axis]) = (count.integers()?, axis.integers()?) else {
                refuse!("its count and its axis must be one number each");
            };
            let mut repeats = vec![1; data.rank()];
            repeats[position(axis, data.rank())?] = count;
            tensor::shape(&repeats)?
        }
    };
    if repeats.len() != data.rank() {
        refuse!("it has {} repeats for {} axes", repeats.len(), data.rank());
    }
    let shape = data.shape.iter().zip(repeats).map(|(length, count)| length * count).collect();
    builder.indexed(data, shape, |axis, index| index % data.shape[axis])
}

#[derive(Clone, Copy, PartialEq)]
enum Padding {
    Constant,
    Reflect,
    Edge,
    Wrap,
}

pub(super) fn pad(builder: &mut Builder, call: &Call) -> Result<Tensor> {
    use Padding::*;
    let data = call.operand(0)?;
    let modes = [("constant", Constant), ("reflect", Reflect), ("edge", Edge), ("wrap", Wrap)];
    let (mode, amounts) = (call.choice("mode", &modes)?, amounts(call, data.rank())?);
    let mut shape = Vec::new();
    for (&length, &[before, after]) in data.shape.iter().zip(&amounts) {
        if mode != Constant && length as i64 + before.min(0) + after.min(0) <= 0 {
            refuse!("an axis has no elements left to pad with");
        }
        shape.push(tensor::length(length as i64 + before + after)?);
    }
    let strides = tensor::strides(&data.shape);
    let offsets = builder.offsets(&shape, |axis, index| {
        let (length, [before, after]) = (data.shape[axis] as i64, amounts[axis]);
        // A negative amount crops, and the padding is made of what is left.
        let (cropped, left) = (-before.min(0), length + before.min(0) + after.min(0));
        let at = index as i64 - before.max(0);
        let source = match mode {
            Constant if !(0..left).contains(&at) => return data.len(),
            Constant => at,
            Edge => at.clamp(0, left - 1),
            Wrap => at.rem_euclid(left),
            Reflect => left - 1 - (at.rem_euclid((2 * left - 2).max(1)) - (left - 1)).abs(),
        };
        (cropped + source) as usize * strides[axis]
    })?;
    let default = Tensor::scalar(data.element, call.float("value")?.unwrap_or(0.0).into());
    let filler = call.optional(2).filter(|filler| filler.len() > 0).unwrap_or(&default);
    builder.picked_or(data, offsets, &filler.reshaped(Vec::new())?)?.reshaped(shape)
}

/// How much `Pad` adds before and after each axis.
fn amounts(call: &Call, rank: usize) -> Result<Vec<[i64; 2]>> {
    let pads = required(call.ints("paddings")?.or(call.ints_or_operand("pads", 1)?), "pads")?;
    let axes = match call.optional(3) {
        Some(axes) => distinct_axes(axes.integers()?, rank)?,
        None => (0..rank).collect(),
    };
    if pads.len() != 2 * axes.len() {
        refuse!("`pads` has {} numbers, and needs two for each of {} axes", pads.len(), axes.len());
    }
    let mut amounts = vec![[0, 0]; rank];
    for (k, &axis) in axes.iter().enumerate() {
        let amount = |at: usize| tensor::distance(pads[at], "pads");
        amounts[axis] = [amount(k)?, amount(axes.len() + k)?];
    }
    Ok(amounts)
}
