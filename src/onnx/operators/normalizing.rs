//! Softmax, and the operators that centre and scale values.

use super::casts;
use super::elementwise::combine;
use super::matrices::dense_neurons;
use crate::error::{Result, refuse};
use crate::model::{Neuron, Operator, Reduction};
use crate::number::{Binary, Format, Mode, Rounding, Unary, Value};
use crate::onnx::builder::Builder;
use crate::onnx::call::Call;
use crate::onnx::element::Element;
use crate::onnx::proto::Attribute;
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
        let Some(given) = call.attribute(name, Attribute::FLOATS)? else { continue };
        let constants = Tensor::of_floats(Element::Fp32, given.floats.iter().map(|&n| n.into()));
        if constants.len() != 1 && data.shape.last() != Some(&constants.len()) {
            refuse!("`{name}` has {} numbers, for shape {:?}", constants.len(), data.shape);
        }
        data = combine(builder, operation, &data, &constants)?;
    }
    casts::to(builder, &data, Element::Fp32, false)
}
