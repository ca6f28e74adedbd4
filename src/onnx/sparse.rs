//! Layers whose neurons read only some of the layer before.
//!
//! A matrix can't stand for one: it may be vast, and its zeros would be real terms. So the model
//! defines a function, from standard operators, that takes a list of terms.

use super::layers::Chain;
use super::node::Node;
use super::proto::{self, Attribute, Function, OperatorSet};
use super::tensor::{Tensor, position};
use crate::error::{Result, refuse};
use crate::model::Neuron;

pub(super) const DOMAIN: &str = "everyfloat";
pub(super) const OPERATOR: &str = "SparseLayer";

/// Term k is `weights[k]`·`x[inputs[k]]`, and belongs to neuron `neurons[k]`.
pub(super) fn definition() -> Function {
    let node = proto::Node::new;
    let add = Attribute { s: b"add".into(), kind: Attribute::STRING, ..Attribute::default() };
    Function {
        name: OPERATOR.into(),
        domain: DOMAIN.into(),
        input: ["x", "inputs", "neurons", "weights", "biases"].map(String::from).into(),
        output: vec!["y".into()],
        node: vec![
            node("Gather", &["x", "inputs"], "factors").with_int("axis", 1),
            node("Mul", &["factors", "weights"], "terms"),
            node("Shape", &["terms"], "terms_shape"),
            node("Expand", &["neurons", "terms_shape"], "owners"),
            node("Shape", &["x"], "batch").with_int("end", 1),
            node("Shape", &["biases"], "width"),
            node("Concat", &["batch", "width"], "y_shape").with_int("axis", 0),
            node("Sub", &["biases", "biases"], "zero_row"),
            node("Expand", &["zero_row", "y_shape"], "zeros"),
            node("ScatterElements", &["zeros", "owners", "terms"], "sums")
                .with_int("axis", 1)
                .with("reduction", add),
            node("Add", &["sums", "biases"], "y"),
        ],
        opset_import: vec![OperatorSet { domain: String::new(), version: 17 }],
    }
}

/// Whether a model's `functions` give the operator its usual meaning.
pub(super) fn is_defined_in(functions: &[Function]) -> bool {
    functions.iter().filter(|f| f.domain == DOMAIN && f.name == OPERATOR).eq([&definition()])
}

pub(super) fn import(chain: &mut Chain, node: &Node) -> Result<Tensor> {
    let values = node.operand(0)?;
    chain.check(values)?;
    let (inputs, owners) = (node.operand(1)?.integers()?, node.operand(2)?.integers()?);
    let (weights, biases) = (node.operand(3)?.parameters()?, node.operand(4)?.parameters()?);
    let are_lists = node.operands.iter().flatten().skip(1).all(|list| list.shape.len() == 1);
    let are_alike = inputs.len() == weights.len() && owners.len() == weights.len();
    if values.shape != [1, values.len()] || !are_lists || !are_alike {
        refuse!("the shapes of its operands do not match");
    }
    let count = weights.len();
    let mut terms = vec![Vec::new(); biases.len()];
    for ((input, owner), weight) in inputs.into_iter().zip(owners).zip(weights) {
        terms[position(owner, biases.len())?].push((position(input, values.len())?, weight));
    }
    chain.push(biases.len(), count, |n| {
        Neuron::sparse(std::mem::take(&mut terms[n]), Some(biases[n].clone()))
    })?;
    chain.advance(values.element, vec![1, biases.len()])
}
