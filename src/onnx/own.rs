//! What everyfloat adds to the models that it writes, so that they read back as they were.
//!
//! Its functions are defined in the model from standard operators, so any runtime can run them.
//! Other runtimes ignore its metadata.

use super::builder::{Bias, Builder, DraftNode};
use super::call::Call;
use super::operators::{Definition, one};
use super::proto::{Function, Node, OperatorSet, look_up};
use super::tensor::{Tensor, position};
use crate::error::{Result, refuse};
use crate::model::Neuron;

/// In a model's metadata: the network's own arithmetic.
pub(super) const FORMAT_KEY: &str = "everyfloat.format";
/// In a model's metadata: the model is a graph, and no chain. Its tensors have one type that holds
/// all of its constants, and says nothing of its nodes. The value is the type of the inputs where
/// the nodes' types are mixed, and is otherwise empty.
pub(super) const GRAPH_KEY: &str = "everyfloat.graph";
/// In a model's metadata: the tensors that its one output is made of, as JSON, where those are more
/// than a list of scores.
pub(super) const OUTPUTS_KEY: &str = "everyfloat.outputs";
/// In a model's metadata: its weights are those of a quantized model.
pub(super) const QUANTIZED_KEY: &str = "everyfloat.quantized_weights";
/// In the metadata of such a graph's node: its own type.
pub(super) const TYPE_KEY: &str = "everyfloat.type";
/// In the metadata of such a graph's node: no arithmetic replaces that type.
pub(super) const PINNED_KEY: &str = "everyfloat.pinned";
/// In the metadata of such a graph's node: its inner type.
pub(super) const INNER_TYPE_KEY: &str = "everyfloat.inner_type";
/// In the metadata of such a graph's `Cast`: the name of its [`CastKind`].
pub(super) const CAST_KEY: &str = "everyfloat.cast";
/// In the metadata of a `QuantizeLinear`: the layer before it always sums in integers.
pub(super) const FUSED_KEY: &str = "everyfloat.fused";

pub(super) const DOMAIN: &str = "everyfloat";
/// A layer whose neurons read only some values. A matrix can't stand for one: it may be vast, and
/// its zeros would be real terms.
pub(super) const SPARSE_LAYER: &str = "SparseLayer";
/// A row of constants for each point of a batch. They count as computed values, so that what reads
/// them is neither worked out on import nor made a layer.
pub(super) const CONSTANTS: &str = "Constants";
/// The same, for constants that load with saturation.
pub(super) const BOUNDS: &str = "Bounds";
/// Passes on the sums of the layer before it, and names the values that the layer's stride skips.
pub(super) const SKIPS: &str = "Skips";
pub(super) const FUNCTIONS: [&str; 4] = [SPARSE_LAYER, CONSTANTS, BOUNDS, SKIPS];

/// What a `Cast` stands for in a graph that everyfloat wrote.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum CastKind {
    /// No node. It only gives a tensor the type that other runtimes demand.
    Formality,
    /// A node that rounds to its own type.
    Rounding,
    /// The same, with saturation.
    Saturating,
}

impl CastKind {
    pub fn name(self) -> &'static str {
        match self {
            Self::Formality => "formality",
            Self::Rounding => "rounding",
            Self::Saturating => "saturating",
        }
    }

    pub fn stated_by(node: &Node) -> Option<Self> {
        let stated = look_up(&node.metadata_props, CAST_KEY)?;
        [Self::Formality, Self::Rounding, Self::Saturating].into_iter().find(|k| k.name() == stated)
    }
}

/// One of the [`FUNCTIONS`], for a model of this operator set.
pub(super) fn function(name: &str, opset: i64) -> Function {
    let node = Node::new;
    let shape_of_y = |row| {
        [
            node("Shape", &["x"], "batch").with_int("end", 1),
            node("Shape", &[row], "width"),
            node("Concat", &["batch", "width"], "y_shape").with_int("axis", 0),
        ]
    };
    let (input, node): (&[&str], _) = if name == SPARSE_LAYER {
        // Term k is `weights[k]`·`x[inputs[k]]`, and belongs to neuron `neurons[k]`.
        let terms = [
            node("Gather", &["x", "inputs"], "factors").with_int("axis", 1),
            node("Mul", &["factors", "weights"], "terms"),
            node("Shape", &["terms"], "terms_shape"),
            node("Expand", &["neurons", "terms_shape"], "owners"),
        ];
        let sums = [
            node("Sub", &["biases", "biases"], "zero_row"),
            node("Expand", &["zero_row", "y_shape"], "zeros"),
            node("ScatterElements", &["zeros", "owners", "terms"], "sums")
                .with_int("axis", 1)
                .with_text("reduction", "add"),
            node("Add", &["sums", "biases"], "y"),
        ];
        let nodes = [&terms[..], &shape_of_y("biases"), &sums].concat();
        (&["x", "inputs", "neurons", "weights", "biases"], nodes)
    } else if name == SKIPS {
        (&["x", "skipped"], vec![node("Identity", &["x"], "y")])
    } else {
        let rows = [node("Expand", &["row", "y_shape"], "y")];
        (&["x", "row"], [&shape_of_y("row")[..], &rows].concat())
    };
    Function {
        name: name.into(),
        domain: DOMAIN.into(),
        input: input.iter().map(|&name| name.into()).collect(),
        output: vec!["y".into()],
        node,
        opset_import: vec![OperatorSet { domain: String::new(), version: opset }],
        ..Function::default()
    }
}

/// Those of the [`FUNCTIONS`] to which a model's `functions` give their usual meaning.
pub(super) fn defined_in(functions: &[Function]) -> Vec<&'static str> {
    let is_defined = |name: &&str| {
        let found: Vec<_> =
            functions.iter().filter(|f| f.domain == DOMAIN && f.name == *name).collect();
        let opset = found.first().and_then(|found| found.opset_import.first());
        opset.is_some_and(|opset| found == [&function(name, opset.version)])
    };
    FUNCTIONS.into_iter().filter(is_defined).collect()
}

pub(super) fn definition(name: &str) -> Option<Definition> {
    Some(match name {
        SPARSE_LAYER => one(5, "", sparse_layer),
        CONSTANTS => one(2, "", |builder, call| constants(builder, call, false)),
        BOUNDS => one(2, "", |builder, call| constants(builder, call, true)),
        SKIPS => one(2, "", skips),
        _ => return None,
    })
}

fn sparse_layer(builder: &mut Builder, call: &Call) -> Result<Tensor> {
    let values = call.operand(0)?;
    let (inputs, owners) = (call.operand(1)?.integers()?, call.operand(2)?.integers()?);
    let (weights, biases) = (call.operand(3)?.parameters()?, call.operand(4)?.parameters()?);
    let are_lists = call.operands.iter().flatten().skip(1).all(|list| list.rank() == 1);
    let are_alike = inputs.len() == weights.len() && owners.len() == weights.len();
    if values.shape != [1, values.len()] || !are_lists || !are_alike {
        refuse!("the shapes of its operands do not match");
    }
    let terms_each = weights.len().div_ceil(biases.len().max(1));
    let mut terms = vec![Vec::new(); biases.len()];
    for ((&input, &owner), weight) in inputs.iter().zip(owners).zip(weights) {
        terms[position(owner, biases.len())?].push((position(input, values.len())?, weight));
    }
    let neurons = builder.neurons(biases.len(), terms_each, |n| {
        Neuron::sparse(std::mem::take(&mut terms[n]), Some(biases[n].clone()))
    })?;
    builder.layer(neurons, (1, 1), values)?.reshaped(vec![1, biases.len()])
}

fn constants(builder: &mut Builder, call: &Call, saturate: bool) -> Result<Tensor> {
    let (batch, row) = (call.operand(0)?, call.operand(1)?);
    if batch.shape.first() != Some(&1) || row.rank() != 1 {
        refuse!("the shapes of its operands do not match");
    }
    builder.load(row, saturate)?.reshaped(vec![1, row.len()])
}

fn skips(builder: &mut Builder, call: &Call) -> Result<Tensor> {
    let layer = match &mut builder.steps[..] {
        // A product's biases are a step of their own until the graph is finished.
        [.., product, DraftNode { bias: Bias::Offered(_), node, .. }]
            if product.bias == Bias::Awaited(node.operands[0][..].into()) =>
        {
            Some(product)
        }
        steps => steps.last_mut().filter(|step| step.layer.is_some()),
    };
    let (Some(layer), Some(skipped)) = (layer, call.operand(1)?.values()) else {
        refuse!("it must follow a layer, and name computed values");
    };
    layer.node.operands.push(skipped.to_vec());
    call.operand(0).cloned()
}
