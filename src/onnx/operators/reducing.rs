//! Reductions along axes, and pooling.

use std::collections::BTreeMap;

use super::casts;
use super::elementwise::{self, function, operation};
use super::windows::{Tap, Windows};
use crate::error::{Error, Result, refuse};
use crate::model::{Operator, Reduction};
use crate::number::{Binary, Unary};
use crate::onnx::builder::Builder;
use crate::onnx::call::{Call, required};
use crate::onnx::element::Element;
use crate::onnx::tensor::{self, Tensor};

/// A reduction that is a sum with steps before or after it.
#[derive(Clone, Copy)]
pub(super) enum Total {
    L1,
    L2,
    SumSquare,
    LogSum,
    LogSumExp,
}

pub(super) fn reduce(builder: &mut Builder, call: &Call, reduction: Reduction) -> Result<Tensor> {
    let Some((runs, length, shape)) = runs(builder, call)? else { return call.operand(0).cloned() };
    if length == 0 {
        let of_nothing = match reduction {
            Reduction::Sum => 0.0,
            Reduction::Mean => f64::NAN,
            Reduction::Min => f64::INFINITY,
            Reduction::Max => f64::NEG_INFINITY,
        };
        return filled(builder, of_nothing, runs.element, &shape);
    }
    builder.apply(Operator::Reduce { reduction, length }, &[&runs])?.reshaped(shape)
}

fn filled(builder: &mut Builder, number: f64, element: Element, shape: &[usize]) -> Result<Tensor> {
    let result = match element {
        Element::Bool => Tensor::scalar(Element::Bool, (number > 0.0).into()),
        other => casts::to(builder, &Tensor::scalar(Element::Fp64, number), other, false)?,
    };
    builder.broadcast_to(&result, shape)
}

/// With no axes to reduce, each value still takes the other steps.
pub(super) fn total(builder: &mut Builder, call: &Call, total: Total) -> Result<Tensor> {
    let data = call.operand(0)?;
    let (runs, length, shape) =
        runs(builder, call)?.unwrap_or_else(|| (data.clone(), 1, data.shape.clone()));
    if length == 0 {
        let is_log = matches!(total, Total::LogSum | Total::LogSumExp);
        return filled(builder, if is_log { f64::NEG_INFINITY } else { 0.0 }, runs.element, &shape);
    }
    total.of(builder, &runs, length)?.reshaped(shape)
}

impl Total {
    /// A list with the result for each run of `length` values, which is not 0.
    pub fn of(self, b: &mut Builder, runs: &Tensor, length: usize) -> Result<Tensor> {
        let reduce = |reduction| Operator::Reduce { reduction, length };
        match self {
            Self::L1 => {
                let magnitudes = function(b, Unary::Abs, runs)?;
                b.apply(reduce(Reduction::Sum), &[&magnitudes])
            }
            Self::L2 => {
                let squares = Self::SumSquare.of(b, runs, length)?;
                function(b, Unary::Sqrt, &squares)
            }
            Self::SumSquare => b.apply(Operator::Products { length }, &[runs, runs]),
            Self::LogSum => {
                let sums = b.apply(reduce(Reduction::Sum), &[runs])?;
                function(b, Unary::Log, &sums)
            }
            Self::LogSumExp => {
                // The shift keeps exp from overflowing. It must be finite, since ∞ ⊖ ∞ is NaN.
                let largest = b.apply(reduce(Reduction::Max), &[runs])?;
                let shift = elementwise::finite(b, &largest)?.reshaped(vec![largest.len(), 1])?;
                let shifted =
                    operation(b, Binary::Sub, &runs.reshaped(vec![shift.len(), length])?, &shift)?;
                let powers = function(b, Unary::Exp, &shifted)?;
                let logarithms = Self::LogSum.of(b, &powers, length)?;
                operation(b, Binary::Add, &logarithms, &shift.reshaped(vec![shift.len()])?)
            }
        }
    }
}

/// `ReduceProd`, which multiplies from first to last.
pub(super) fn product(builder: &mut Builder, call: &Call) -> Result<Tensor> {
    let Some((runs, length, shape)) = runs(builder, call)? else { return call.operand(0).cloned() };
    if runs.element.is_float() {
        if runs.len() == 0 {
            return filled(builder, 1.0, runs.element, &shape);
        }
        let factors = |k: usize| runs.picked(&Vec::from_iter((k..runs.len()).step_by(length)));
        let multiply = |so_far: Tensor, k| operation(builder, Binary::Mul, &so_far, &factors(k));
        return (1..length).try_fold(factors(0), multiply)?.reshaped(shape);
    }
    let (integers, count) = (runs.integers()?, tensor::count(&shape)?);
    builder.budget.spend(count, 1)?;
    let multiply = |k: usize| {
        let product =
            integers[k * length..][..length].iter().try_fold(1i64, |p, &n| p.checked_mul(n));
        product.ok_or_else(|| Error::input("its product overflows"))
    };
    let products = (0..count).map(multiply).collect::<Result<Vec<_>>>()?;
    Tensor::of_integers(runs.element, products).reshaped(shape)
}

/// The operand with the reduced axes last, their size together, and the shape of the result.
/// `None` if nothing is to be done.
fn runs(builder: &mut Builder, call: &Call) -> Result<Option<(Tensor, usize, Vec<usize>)>> {
    let data = call.operand(0)?;
    let mut reduced = match call.ints_or_operand("axes", 1)?.unwrap_or_default() {
        [] if call.flag("noop_with_empty_axes")? => return Ok(None),
        [] => (0..data.rank()).collect(),
        axes => tensor::distinct_axes(axes, data.rank())?,
    };
    reduced.sort_unstable();
    let others = (0..data.rank()).filter(|axis| !reduced.contains(axis));
    let runs = builder.permuted(data, &Vec::from_iter(others.chain(reduced.iter().copied())))?;
    let keeps_axes = call.int("keepdims")? != Some(0);
    let length_after = |axis| match reduced.contains(&axis) {
        true => keeps_axes.then_some(1),
        false => Some(data.shape[axis]),
    };
    let length = reduced.iter().map(|&axis| data.shape[axis]).product();
    Ok(Some((runs, length, (0..data.rank()).filter_map(length_after).collect())))
}

pub(super) fn global_pool(
    builder: &mut Builder,
    call: &Call,
    reduction: Reduction,
) -> Result<Tensor> {
    let data = images(call)?;
    let (channels, image) = data.shape.split_at(2);
    let results =
        builder.apply(Operator::Reduce { reduction, length: image.iter().product() }, &[data])?;
    results.reshaped([channels, &vec![1; image.len()]].concat())
}

/// `MaxPool` and `AveragePool`, as one node for each size of window. Padding is left out of a
/// window, unless `count_include_pad` makes zeros of it.
pub(super) fn pool(builder: &mut Builder, call: &Call, reduction: Reduction) -> Result<Tensor> {
    let data = images(call)?;
    let (channels, image) = data.shape.split_at(2);
    let kernel = tensor::shape(required(call.ints("kernel_shape")?, "kernel_shape")?)?;
    let windows = Windows::sliding(call, image, &kernel, builder)?;
    let shape = [channels, &windows.shape].concat();
    builder.budget.spend(tensor::count(&shape)?, windows.size + 1)?;
    let (area, counts_padding) = (image.iter().product::<usize>(), call.flag("count_include_pad")?);

    // For each size of window, the places of its results and the offsets of its operands.
    let mut by_size = BTreeMap::<usize, (Vec<usize>, Vec<usize>)>::new();
    let all = (0..data.len() / area).flat_map(|channel| windows.iter().map(move |w| (channel, w)));
    for (place, (channel, window)) in all.enumerate() {
        let taken = window.iter().filter_map(|tap| match tap {
            Tap::Image(offset) => Some(channel * area + offset),
            Tap::Padding => counts_padding.then_some(data.len()),
            Tap::Beyond => None,
        });
        let (places, offsets) = by_size.entry(taken.clone().count()).or_default();
        places.push(place);
        offsets.extend(taken);
    }
    let zero = Tensor::scalar(data.element, 0.0);
    let mut parts = Vec::new();
    for (length, (places, offsets)) in by_size {
        if length == 0 {
            refuse!("one of its windows holds nothing but padding");
        }
        let runs = builder.picked_or(data, offsets, &zero)?;
        parts.push((places, builder.apply(Operator::Reduce { reduction, length }, &[&runs])?));
    }
    builder.merged(&parts)?.reshaped(shape)
}

pub(super) fn images<'a>(call: &'a Call) -> Result<&'a Tensor> {
    let data = call.operand(0)?;
    if data.rank() < 3 || data.len() == 0 {
        refuse!("shape {:?} is not that of images: a batch, channels, and more axes", data.shape);
    }
    Ok(data)
}
