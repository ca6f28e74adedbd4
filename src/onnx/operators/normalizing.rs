//! Softmax, and the operators that centre and scale values.

use super::casts;
use super::elementwise::{choose_by, combine, function, operation};
use super::matrices::dense_neurons;
use super::reducing::Total;
use crate::error::{Result, refuse};
use crate::model::{Neuron, Operator, Reduction};
use crate::number::{Binary, Format, Mode, Rounding, Unary, Value};
use crate::onnx::builder::Builder;
use crate::onnx::call::Call;
use crate::onnx::element::Element;
use crate::onnx::tensor::{self, Tensor, position};

const EPSILON: f32 = 1e-5;

pub(super) fn softmax(builder: &mut Builder, call: &Call, log: bool) -> Result<Tensor> {
    let data = call.operand(0)?;
    let is_old = call.opset < 13;
    let default = if is_old && data.rank() > 1 { 1 } else { -1 };
    let axis = position(call.int("axis")?.unwrap_or(default), data.rank())?;
    // Before operator set 13, it ran over that axis and all later ones together.
    let together = axis..if is_old { data.rank() } else { axis + 1 };
    let others = (0..data.rank()).filter(|axis| !together.contains(axis));
    let order: Vec<_> = others.chain(together.clone()).collect();
    let runs = builder.permuted(data, &order)?;
    let length = data.shape[together].iter().product();
    let results = builder.elementwise(Operator::Softmax { length, log }, &[&runs], false)?;
    builder.unpermuted(&results, &order)
}

pub(super) fn layer_norm(builder: &mut Builder, call: &Call) -> Result<Vec<Tensor>> {
    let (data, _) = (call.operand(0)?, call.operand(1)?);
    let axis = position(call.int("axis")?.unwrap_or(-1), data.rank())?;
    let (length, epsilon) = (data.shape[axis..].iter().product(), call.finite("epsilon", EPSILON)?);
    let operands = call.all_operands()?;
    if length == 0 || builder.common_shape(&operands)? != data.shape {
        refuse!("its scale or its bias does not fit an input of shape {:?}", data.shape);
    }
    let stash_type = call.element("stash_type")?.unwrap_or(Element::Fp32);
    let inner_type = builder.inner_type(call, stash_type, data.element)?;
    let operator = Operator::LayerNorm { length, epsilon: epsilon.into(), inner_type };
    let mut results = vec![builder.elementwise(operator, &operands, false)?];

    // Its other results, the mean and 1 ⊘ √(variance ⊕ epsilon), take nodes of their own.
    let is_read_from = |k: usize| call.is_read.iter().skip(k).any(|&is_read| is_read);
    if !is_read_from(1) {
        return Ok(results);
    }
    let data = &casts::to(builder, data, stash_type, false)?;
    let shape = [&data.shape[..axis], &vec![1; data.rank() - axis]].concat();
    let mean_of = |builder: &mut Builder, runs: &Tensor| {
        let reduction = Reduction::Mean;
        builder.apply(Operator::Reduce { reduction, length }, &[runs])?.reshaped(shape.clone())
    };
    results.push(mean_of(builder, data)?);
    if is_read_from(2) {
        let deviations = combine(builder, Binary::Sub, data, &results[1])?;
        let squares = combine(builder, Binary::Mul, &deviations, &deviations)?;
        let (variance, epsilon) =
            (mean_of(builder, &squares)?, Tensor::scalar(data.element, epsilon.into()));
        let raised =
            builder.elementwise(Operator::Binary(Binary::Add), &[&variance, &epsilon], false)?;
        let root = builder.elementwise(Operator::Unary(Unary::Sqrt), &[&raised], false)?;
        results.push(builder.elementwise(Operator::Unary(Unary::Reciprocal), &[&root], false)?);
    }
    Ok(results)
}

/// (x ⊘ √(mean(x ⊗ x) ⊕ epsilon)) ⊗ scale. All before the scale runs in the `stash_type`.
pub(super) fn rms_norm(builder: &mut Builder, call: &Call) -> Result<Tensor> {
    let (data, scale) = (call.operand(0)?, call.operand(1)?);
    let axis = position(call.int("axis")?.unwrap_or(-1), data.rank())?;
    let length = data.shape[axis..].iter().product();
    if length == 0 || builder.common_shape(&[data, scale])? != data.shape {
        refuse!("its scale does not fit an input of shape {:?}", data.shape);
    }
    let stash_type = call.element("stash_type")?.unwrap_or(Element::Fp32);
    let runs =
        casts::to(builder, data, stash_type, false)?.reshaped(vec![data.len() / length, length])?;
    let squares = operation(builder, Binary::Mul, &runs, &runs)?;
    let means =
        builder.apply(Operator::Reduce { reduction: Reduction::Mean, length }, &[&squares])?;
    let epsilon = Tensor::scalar(stash_type, call.finite("epsilon", EPSILON)?.into());
    let raised = operation(builder, Binary::Add, &means, &epsilon)?;
    let roots = function(builder, Unary::Sqrt, &raised)?.reshaped(vec![means.len(), 1])?;
    let normalized =
        operation(builder, Binary::Div, &runs, &roots)?.reshaped(data.shape.clone())?;
    let normalized = casts::to(builder, &normalized, scale.element, false)?;
    combine(builder, Binary::Mul, &normalized, scale)
}

/// `LpNormalization`, which gives zeros where the norm is 0.
pub(super) fn lp_norm(builder: &mut Builder, call: &Call) -> Result<Tensor> {
    let total = match call.int("p")?.unwrap_or(2) {
        1 => Total::L1,
        2 => Total::L2,
        other => refuse!("`p` is {other}, and must be 1 or 2"),
    };
    let data = call.operand(0)?;
    let axis = position(call.int("axis")?.unwrap_or(-1), data.rank())?;
    let order = Vec::from_iter((0..data.rank()).filter(|&other| other != axis).chain([axis]));
    let runs = builder.permuted(data, &order)?;
    let (quotients, norms) = divided_by_norms(builder, &runs, Some(total))?;
    let results = choose_by(builder, &norms, &quotients, &Tensor::scalar(data.element, 0.0))?;
    builder.unpermuted(&results, &order)
}

/// `Normalizer`. Its `MAX` is the largest value, and not the largest magnitude.
pub(super) fn normalizer(builder: &mut Builder, call: &Call) -> Result<Tensor> {
    let total =
        call.choice("norm", &[("MAX", None), ("L1", Some(Total::L1)), ("L2", Some(Total::L2))])?;
    let data = casts::to(builder, call.operand(0)?, Element::Fp32, false)?;
    if !(1..=2).contains(&data.rank()) {
        refuse!("its input has shape {:?}, and must be rows of features", data.shape);
    }
    Ok(divided_by_norms(builder, &data, total)?.0)
}

/// Each run along the last axis, divided by its `total` or else its largest value, unless that
/// norm is 0. The norms come second.
fn divided_by_norms(
    builder: &mut Builder,
    runs: &Tensor,
    total: Option<Total>,
) -> Result<(Tensor, Tensor)> {
    let (leading, length) = (&runs.shape[..runs.rank() - 1], runs.shape[runs.rank() - 1]);
    let norms = match total {
        _ if length == 0 => return Ok((runs.clone(), runs.clone())),
        Some(total) => total.of(builder, runs, length)?,
        None => builder.apply(Operator::Reduce { reduction: Reduction::Max, length }, &[runs])?,
    };
    let norms = norms.reshaped([leading, &[1]].concat())?;
    let divisors = choose_by(builder, &norms, &norms, &Tensor::scalar(runs.element, 1.0))?;
    Ok((operation(builder, Binary::Div, runs, &divisors)?, norms))
}

/// A layer a ⊗ x ⊕ b, with a = scale ⊘ √(variance ⊕ epsilon) and b = bias ⊖ mean ⊗ a.
pub(super) fn batch_norm(builder: &mut Builder, call: &Call) -> Result<Tensor> {
    let gives_statistics = call.node.output.iter().skip(1).any(|name| !name.is_empty());
    if call.flag("training_mode")? || call.int("is_test")? == Some(0) || gives_statistics {
        refuse!("it is in training mode; export the model for inference");
    }
    let data = call.operand(0)?;
    // Without `spatial`, every element of an image has parameters of its own.
    let last = if call.int("spatial")? == Some(0) { data.rank() } else { data.rank().min(2) };
    let channels = data.shape.get(1..last).map_or(1, |axes| axes.iter().product());
    let list = |k| {
        let operand = call.operand(k)?;
        if operand.floats()?.len() != channels {
            refuse!("operand {k} has shape {:?}, for {channels} channels", operand.shape);
        }
        operand.reshaped(vec![channels])
    };
    let lists = [list(1)?, list(2)?, list(3)?, list(4)?];
    // The statistics may be wider than the scale, and must not be rounded to its type first.
    let widest = lists.iter().map(|list| list.element).max_by_key(|element| element.bits());
    let [scale, bias, mean, variance] =
        lists.map(|list| list.retyped(widest.unwrap_or(list.element)));

    // As an operand, epsilon would be rounded to the variance's type, and it is exact.
    let rounding = Rounding::new(variance.element.format().unwrap_or(Format::FP32), Mode::Even);
    let epsilon = Value::from(call.finite("epsilon", EPSILON)?);
    let raised = variance.floats()?.iter().map(|&v| rounding.add(v.into(), epsilon).to_f64());
    let raised = Tensor::of_floats(variance.element, raised);
    let root = builder.apply(Operator::Unary(Unary::Sqrt), &[&raised])?;
    let a = combine(builder, Binary::Div, &scale, &root)?;
    let shift = combine(builder, Binary::Mul, &mean, &a)?;
    let b = combine(builder, Binary::Sub, &bias, &shift)?;

    if data.len() == channels {
        let (a, b) = (a.parameters()?, b.parameters()?);
        let neuron = |n: usize| Neuron::sparse([(n, a[n].clone())], Some(b[n].clone()));
        let neurons = builder.neurons(channels, 1, neuron)?;
        return builder.layer(neurons, (1, 1), data)?.reshaped(data.shape.clone());
    }
    // Each channel is a group of one neuron, which all of its positions share.
    let neurons = dense_neurons(builder, &a.reshaped(vec![channels, 1])?, Some(&b))?;
    let (images, area) = (data.shape[0], tensor::count(&data.shape[last..])?);
    let by_position =
        builder.permuted(&data.reshaped(vec![images, channels, area])?, &[0, 2, 1])?;
    let results = builder.layer(neurons, (images * area, channels), &by_position)?;
    builder
        .permuted(&results.reshaped(by_position.shape)?, &[0, 2, 1])?
        .reshaped(data.shape.clone())
}

/// `Sub` and then `Mul`, with constants. The result is always fp32.
pub(super) fn scaler(builder: &mut Builder, call: &Call) -> Result<Tensor> {
    let mut data = call.operand(0)?.clone();
    for (name, operation) in [("offset", Binary::Sub), ("scale", Binary::Mul)] {
        let Some(given) = call.floats(name)? else { continue };
        let constants = Tensor::of_floats(Element::Fp32, given.iter().map(|&n| n.into()));
        if constants.len() != 1 && data.shape.last() != Some(&constants.len()) {
            refuse!("`{name}` has {} numbers, for shape {:?}", constants.len(), data.shape);
        }
        data = combine(builder, operation, &data, &constants)?;
    }
    casts::to(builder, &data, Element::Fp32, false)
}
