//! Writing a network as a model.

mod graph;
mod parameters;
mod quantized;
mod writer;

use prost::Message;

use super::element::Element;
use super::own;
use super::proto::{self, Dimension, Entry, Graph, Model, OperatorSet, ValueInfo};
use crate::error::Result;
use crate::model::{Network, Operator};
use crate::number::Unary;
use writer::Writer;

const INPUT: &str = "input";
const OUTPUT: &str = "output";

pub(crate) fn export(network: &Network) -> Result<Vec<u8>> {
    let labels = labels_that_count(network);
    let (network, element) = parameters::storable(network)?;
    let mut writer = Writer::new(element);
    let entry = |key: &str, value| Entry { key: key.into(), value };
    let mut metadata_props =
        Vec::from_iter(network.arithmetic.map(|own| entry(own::FORMAT_KEY, own.to_string())));
    metadata_props.extend(labels.map(|(key, value)| entry(key, value)));
    if network.is_chain() {
        let mut width = network.inputs();
        for (l, layer) in network.layers().iter().enumerate() {
            writer.prefix = format!("layer{l}");
            writer.sums(layer, width)?;
            writer.activation(layer.activation);
            width = layer.neurons.len();
        }
    } else {
        graph::write(&network, &mut writer)?;
        let input_type = network.graph.input_type.map(|format| format.to_string());
        metadata_props.push(entry(own::GRAPH_KEY, input_type.unwrap_or_default()));
    }
    let graph = Graph {
        name: "network".into(),
        input: vec![declare(INPUT, element, [None, Some(network.inputs() as i64)])],
        output: vec![declare(OUTPUT, element, [None, Some(network.outputs() as i64)])],
        ..writer.finish()
    };

    let (ir_version, opset) = versions(&network);
    let is_called = |name: &&str| graph.node.iter().any(|node| node.op_type == *name);
    let called = own::FUNCTIONS.into_iter().filter(is_called);
    let functions: Vec<_> = called.map(|name| own::function(name, opset)).collect();
    let operator_set = |domain: &str, version| OperatorSet { domain: domain.into(), version };
    let model = Model {
        ir_version,
        producer_name: env!("CARGO_PKG_NAME").into(),
        producer_version: env!("CARGO_PKG_VERSION").into(),
        graph: Some(graph),
        opset_import: Vec::from_iter(functions.first().map(|_| operator_set(own::DOMAIN, 1))),
        metadata_props,
        functions,
    };
    // Messages in a row merge. With a required field last, no truncation of the file is a model.
    let ending = Model { opset_import: vec![operator_set("", opset)], ..Model::default() };
    let mut bytes = model.encode_to_vec();
    bytes.extend(ending.encode_to_vec());
    Ok(bytes)
}

/// What decides which questions the network may be asked, and would be lost with its tensors.
fn labels_that_count(network: &Network) -> impl Iterator<Item = (&'static str, String)> {
    let outputs = || (own::OUTPUTS_KEY, serde_json::json!(network.labels.outputs).to_string());
    let quantized =
        network.labels.has_quantized_weights.then(|| (own::QUANTIZED_KEY, String::new()));
    (!network.gives_only_scores()).then(outputs).into_iter().chain(quantized)
}

/// The versions of the file format and of the operator set. Older ones suit more runtimes.
fn versions(network: &Network) -> (i64, i64) {
    let mut operators = network.graph.nodes.iter().map(|node| &node.operator);
    if network.is_chain() {
        (8, 17)
    } else if network.graph.codings().any(|coding| Element::of_code(coding.code).bits() == 2) {
        (13, 25)
    } else if network.graph.codings().any(|coding| Element::of_code(coding.code) == Element::E2m1fn)
        || operators.any(|operator| matches!(operator, Operator::Unary(Unary::Swish { .. })))
    {
        (12, 24)
    } else {
        (10, 21)
    }
}

/// An input or an output, in whose shape `None` stands for the size of the batch.
pub(super) fn declare(
    name: &str,
    element: Element,
    shape: impl IntoIterator<Item = Option<i64>>,
) -> ValueInfo {
    let axis = |length: Option<i64>| Dimension {
        dim_value: length,
        dim_param: if length.is_none() { "batch".into() } else { String::new() },
    };
    let dim = shape.into_iter().map(axis).collect();
    let tensor = proto::TensorType { elem_type: element as i32, shape: Some(proto::Shape { dim }) };
    ValueInfo { name: name.into(), kind: Some(proto::Type { tensor_type: Some(tensor) }) }
}
