//! Operators that change no value, and those with which exporters work out shapes.

use std::ops::Range;

use super::node::{Node, required};
use super::tensor::{self, Content, Element, Tensor, position};
use crate::error::{Result, refuse};

pub(super) fn identity(node: &Node) -> Result<Tensor> {
    node.operand(0).cloned()
}

pub(super) fn dropout(node: &Node) -> Result<Tensor> {
    let training_mode = node.ints("", 2)?.unwrap_or_default();
    if node.int("is_test")? == Some(0) || training_mode.iter().any(|&flag| flag != 0) {
        refuse!("it is in training mode; export the model for inference");
    }
    identity(node)
}

pub(super) fn cast(node: &Node) -> Result<Tensor> {
    let from = node.operand(0)?;
    let to = match node.optional(1) {
        Some(like) => like.element,
        None => Element::numbered(required(node.int("to")?, "to")?)?,
    };
    let keeps_values = match &from.content {
        Content::Constant(numbers) => numbers.iter().all(|&number| to.holds(number)),
        Content::Computed(_) => from.element == Element::Bool,
    };
    if from.element != to && !keeps_values {
        refuse!(
            "a cast from {} to {to} changes the arithmetic; export the model in one type, and \
             choose the arithmetic with --format",
            from.element
        );
    }
    Ok(Tensor { element: to, ..from.clone() })
}

pub(super) fn flatten(node: &Node) -> Result<Tensor> {
    let data = node.operand(0)?;
    let (axis, rank) = (node.int("axis")?.unwrap_or(1), data.shape.len());
    let (rows, columns) = data.shape.split_at(position(axis, rank + usize::from(axis >= 0))?);
    data.reshaped(vec![rows.iter().product(), columns.iter().product()])
}

pub(super) fn reshape(node: &Node) -> Result<Tensor> {
    let data = node.operand(0)?;
    let wanted = required(node.ints("shape", 1)?, "shape")?;
    let zero_copies = !node.flag("allowzero")?;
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

pub(super) fn squeeze(node: &Node) -> Result<Tensor> {
    let data = node.operand(0)?;
    let axes = node.ints("axes", 1)?.map(|axes| marked(&axes, data.shape.len())).transpose()?;
    let stays = |&axis: &usize| axes.as_ref().map_or(data.shape[axis] != 1, |axes| !axes[axis]);
    data.reshaped((0..data.shape.len()).filter(stays).map(|axis| data.shape[axis]).collect())
}

pub(super) fn unsqueeze(node: &Node) -> Result<Tensor> {
    let data = node.operand(0)?;
    let axes = required(node.ints("axes", 1)?, "axes")?;
    let mut old = data.shape.iter().copied();
    let is_new = marked(&axes, data.shape.len() + axes.len())?;
    data.reshaped(is_new.iter().filter_map(|&new| if new { Some(1) } else { old.next() }).collect())
}

/// Which of `rank` axes are listed.
fn marked(axes: &[i64], rank: usize) -> Result<Vec<bool>> {
    let mut marks = vec![false; rank];
    for &axis in axes {
        if std::mem::replace(&mut marks[position(axis, rank)?], true) {
            refuse!("axis {axis} is listed twice");
        }
    }
    Ok(marks)
}

pub(super) fn transpose(node: &Node) -> Result<Tensor> {
    let data = node.operand(0)?;
    let rank = data.shape.len();
    let order = node.ints("perm", 1)?.unwrap_or_else(|| (0..rank as i64).rev().collect());
    if marked(&order, rank)?.contains(&false) {
        refuse!("`perm` must list all {rank} axes");
    }
    let order = order.iter().map(|&axis| position(axis, rank)).collect::<Result<Vec<_>>>()?;
    permuted(data, &order)
}

pub(super) fn permuted(data: &Tensor, order: &[usize]) -> Result<Tensor> {
    let permute = |list: &[usize]| order.iter().map(|&axis| list[axis]).collect::<Vec<_>>();
    let shape = permute(&data.shape);
    if order.iter().filter(|&&axis| data.shape[axis] != 1).is_sorted() {
        return data.reshaped(shape);
    }
    let Content::Constant(numbers) = &data.content else {
        refuse!("reordering computed values is not supported; reorder the weights instead");
    };
    let offsets = tensor::offsets(&shape, &permute(&tensor::strides(&data.shape)));
    Ok(Tensor { shape, ..Tensor::list(data.element, offsets.iter().map(|&at| numbers[at])) })
}

pub(super) fn shape(node: &Node) -> Result<Tensor> {
    let shape = &node.operand(0)?.shape;
    let (start, end) = (node.int("start")?.unwrap_or(0), node.int("end")?.unwrap_or(i64::MAX));
    let lengths = &shape[clamped(start, end, shape.len())];
    Ok(Tensor::list(Element::Int64, lengths.iter().map(|&length| length as f64)))
}

pub(super) fn gather(node: &Node) -> Result<Tensor> {
    let (data, indices) = (node.operand(0)?, node.operand(1)?);
    let list = list(data)?;
    let picked = indices.integers()?.into_iter().map(|i| Ok(list[position(i, list.len())?]));
    Tensor::list(data.element, picked.collect::<Result<Vec<_>>>()?).reshaped(indices.shape.clone())
}

pub(super) fn concat(node: &Node) -> Result<Tensor> {
    let lists = node.operands.iter().flatten().map(list).collect::<Result<Vec<_>>>()?;
    Ok(Tensor::list(node.operand(0)?.element, lists.concat()))
}

pub(super) fn slice(node: &Node) -> Result<Tensor> {
    let data = node.operand(0)?;
    let list = list(data)?;
    let (starts, ends, steps) = (node.ints("starts", 1)?, node.ints("ends", 2)?, node.ints("", 4)?);
    let (Some(&[start]), Some(&[end]), None | Some([1])) =
        (starts.as_deref(), ends.as_deref(), steps.as_deref())
    else {
        refuse!("only one range with a step of 1 is supported");
    };
    Ok(Tensor::list(data.element, list[clamped(start, end, list.len())].iter().copied()))
}

fn list(data: &Tensor) -> Result<&[f64]> {
    match &data.content {
        Content::Constant(numbers) if data.shape.len() == 1 => Ok(numbers),
        _ => refuse!("this operator is supported only on lists of constants, such as shapes"),
    }
}

/// `start:end`, as Python reads it.
fn clamped(start: i64, end: i64, length: usize) -> Range<usize> {
    let clamp = |index| position(index, length).unwrap_or(if index < 0 { 0 } else { length });
    clamp(start)..clamp(end).max(clamp(start))
}
