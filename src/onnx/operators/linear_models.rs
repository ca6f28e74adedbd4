//! The linear models that skl2onnx writes. Each is one layer, in fp32.

use super::elementwise::function;
use super::{casts, matrices};
use crate::error::{Result, refuse};
use crate::model::Operator;
use crate::number::Unary;
use crate::onnx::builder::Builder;
use crate::onnx::call::{Call, required};
use crate::onnx::element::Element;
use crate::onnx::tensor::Tensor;

#[derive(Clone, Copy)]
enum Transform {
    None,
    Logistic,
    Softmax,
}

/// `LinearRegressor`.
pub(super) fn regressor(builder: &mut Builder, call: &Call) -> Result<Tensor> {
    call.choice("post_transform", &[("NONE", ())])?;
    let (results, targets) = (scores(builder, call)?, call.int("targets")?.unwrap_or(1));
    if results.shape[1] as i64 != targets {
        refuse!("`targets` is {targets}, but its coefficients are for {}", results.shape[1]);
    }
    Ok(results)
}

/// `LinearClassifier`. Nothing may read its first result, the label.
pub(super) fn classifier(builder: &mut Builder, call: &Call) -> Result<Vec<Tensor>> {
    use Transform::*;
    if call.gives(0) {
        refuse!("its label is not supported; export the model with its scores as an output");
    }
    let scores = scores(builder, call)?;
    let length = scores.shape[1];
    if length == 1 {
        refuse!(
            "runtimes disagree on the scores of a single row of coefficients; give a row for each class"
        );
    }
    let transforms = [("NONE", None), ("LOGISTIC", Logistic), ("SOFTMAX", Softmax)];
    let results = match call.choice("post_transform", &transforms)? {
        None => scores,
        Logistic => function(builder, Unary::Sigmoid, &scores)?,
        Softmax => {
            builder.elementwise(Operator::Softmax { length, log: false }, &[&scores], false)?
        }
    };
    Ok(vec![Tensor::of_integers(Element::Int64, []), results])
}

/// A row of sums for each row of features.
fn scores(builder: &mut Builder, call: &Call) -> Result<Tensor> {
    let data = casts::to(builder, call.operand(0)?, Element::Fp32, false)?;
    let list =
        |numbers: &[f32]| Tensor::of_floats(Element::Fp32, numbers.iter().map(|&n| n.into()));
    let weights = list(required(call.floats("coefficients")?, "coefficients")?);
    let (rows, features) = match data.shape[..] {
        [features] => (1, features),
        [rows, features] => (rows, features),
        _ => refuse!("its input has shape {:?}, and must be rows of features", data.shape),
    };
    if weights.len().checked_rem(features) != Some(0) {
        refuse!("it has {} coefficients, for {features} features", weights.len());
    }
    let width = weights.len() / features;
    let biases = call.floats("intercepts")?.filter(|numbers| !numbers.is_empty()).map(list);
    let neurons = matrices::dense_neurons(
        builder,
        &weights.reshaped(vec![width, features])?,
        biases.as_ref(),
    )?;
    builder.layer(neurons, (rows, 1), &data)?.reshaped(vec![rows, width])
}
