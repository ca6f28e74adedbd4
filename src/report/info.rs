//! What a network consists of, as text and as JSON.

use std::collections::BTreeSet;
use std::fmt::{self, Display, Formatter};
use std::ops::Range;

use serde::Serialize;

use super::columns::table;
use super::text::counted;
use super::{Count, NetworkFacts};
use crate::error::excerpt;
use crate::model::{Network, Node, Operator, Port};
use crate::number::{Arithmetic, Format};
use crate::watch::Watch;

/// The most characters that the text shows of a name.
const LONGEST_NAME: usize = 48;
/// The most sources that the text shows for a node.
const MOST_SOURCES: usize = 6;

#[derive(Serialize)]
pub(crate) struct Info {
    /// The network's own arithmetic.
    format: Option<Arithmetic>,
    is_chain: bool,
    inputs: Vec<PortInfo>,
    outputs: Vec<PortInfo>,
    nodes: Vec<NodeInfo>,
    matrix_layers: usize,
    /// The totals and the hash, as a report has them.
    network: NetworkFacts,
    notices: Vec<String>,
}

#[derive(Serialize)]
struct PortInfo {
    name: Option<String>,
    shape: Vec<usize>,
    #[serde(rename = "type")]
    element: Option<String>,
    /// The number of its first element among the inputs, or among the outputs.
    first: usize,
    size: usize,
}

#[derive(Serialize)]
struct NodeInfo {
    name: Option<String>,
    operator: String,
    onnx: Option<String>,
    #[serde(rename = "type")]
    own_type: Option<Format>,
    reads: Sources,
    size: usize,
    parameters: usize,
    matrix_layer: Option<usize>,
}

/// The input tensors and the nodes that a node reads, each by its number.
#[derive(Serialize)]
struct Sources {
    inputs: Vec<usize>,
    nodes: Vec<usize>,
}

impl Info {
    pub fn of(network: &Network) -> Self {
        let (graph, labels) = (&network.graph, &network.labels);
        let inputs = PortInfo::of_each(network.input_ports());
        let sources: Vec<_> = network.sources().collect();
        let matrix_layers: Vec<_> = network.matrix_layers().collect();
        let usual_type = network.arithmetic().map(|own| own.format()).or(graph.input_type);
        let nodes = graph.nodes.iter().enumerate().map(|(n, node)| NodeInfo {
            name: labels.nodes.get(n).cloned().and_then(unless_empty),
            operator: describe(&node.operator, network),
            onnx: labels.operators.get(n).cloned().and_then(unless_empty),
            own_type: network.kept_type(node, None).or(usual_type),
            reads: Sources::of(node, &sources, inputs.len()),
            size: node.width(&graph.layers),
            parameters: node.parameters(&graph.layers),
            matrix_layer: matrix_layers.binary_search(&n).ok(),
        });
        Self {
            format: network.arithmetic(),
            is_chain: network.is_chain(),
            nodes: nodes.collect(),
            inputs,
            outputs: PortInfo::of_each(network.output_ports()),
            matrix_layers: matrix_layers.len(),
            network: NetworkFacts::of(network, &Watch::default()).expect("nothing can stop it"),
            notices: network.notices().to_vec(),
        }
    }

    pub fn to_json(&self) -> String {
        serde_json::to_string_pretty(self).expect("every key is a string")
    }

    fn node_table(&self) -> String {
        let count = |n: usize| Count::from(n as u128).to_string();
        let rows = self.nodes.iter().enumerate().map(|(n, node)| {
            [
                n.to_string(),
                shown(&node.name),
                node.operator.clone(),
                shown(&node.onnx),
                shown(&node.own_type),
                node.reads.text(self.inputs.len()),
                count(node.size),
                count(node.parameters),
                shown(&node.matrix_layer),
            ]
        });
        let titles = [
            "node",
            "name",
            "operator",
            "source",
            "type",
            "reads",
            "size",
            "parameters",
            "matrix layer",
        ];
        table(&titles, &[0, 6, 7, 8], rows)
    }
}

impl Display for Info {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let totals = [
            (self.nodes.len(), "node"),
            (self.matrix_layers, "matrix layer"),
            (self.network.neurons, "neuron"),
            (self.network.parameters, "parameter"),
        ];
        let totals = totals.map(|(count, noun)| counted(count as u128, noun)).join(", ");
        let format = match self.format {
            Some(format) => format!("in {format}"),
            None if self.nodes.iter().any(|node| node.own_type.is_none()) => {
                "with no format of its own".to_owned()
            }
            None => "with each node in its own type".to_owned(),
        };
        let kind = if self.is_chain { "chain" } else { "graph" };
        write!(f, "A {kind} of {totals}, {format}")?;
        write!(f, "\n\n{}", PortInfo::table("input", &self.inputs))?;
        write!(f, "\n\n{}", PortInfo::table("output", &self.outputs))?;
        write!(f, "\n\n{}", self.node_table())
    }
}

impl PortInfo {
    fn of_each(ports: Vec<Port>) -> Vec<Self> {
        let mut next = 0;
        let info = |port: Port| {
            let (first, size) = (next, port.size());
            next += size;
            let (name, element) = (unless_empty(port.name), unless_empty(port.element));
            Self { name, shape: port.shape, element, first, size }
        };
        ports.into_iter().map(info).collect()
    }

    fn table(kind: &str, ports: &[Self]) -> String {
        let rows = ports.iter().enumerate().map(|(n, port)| {
            let numbers = match port.size {
                0 => "none".to_owned(),
                1 => port.first.to_string(),
                size => format!("{} to {}", port.first, port.first + size - 1),
            };
            let shape = format!("{:?}", port.shape);
            [n.to_string(), shown(&port.name), shape, shown(&port.element), numbers]
        });
        table(&[kind, "name", "shape", "type", "elements"], &[0], rows)
    }
}

impl Sources {
    /// `sources` has the values of each of the `inputs`, and then of each node.
    fn of(node: &Node, sources: &[Range<usize>], inputs: usize) -> Self {
        let source = |&id: &u32| sources.partition_point(|values| values.end <= id as usize);
        let read: BTreeSet<_> = node.operands.iter().flatten().map(source).collect();
        Self {
            inputs: read.range(..inputs).copied().collect(),
            nodes: read.range(inputs..).map(|source| source - inputs).collect(),
        }
    }

    fn text(&self, all_inputs: usize) -> String {
        let input = |n| if all_inputs == 1 { "input".to_owned() } else { format!("input{n}") };
        let all = self.inputs.iter().map(input).chain(self.nodes.iter().map(usize::to_string));
        let mut listed: Vec<_> = all.take(MOST_SOURCES + 1).collect();
        if let Some(extra) = listed.get_mut(MOST_SOURCES) {
            *extra = "…".to_owned();
        }
        if listed.is_empty() { "-".to_owned() } else { listed.join(", ") }
    }
}

/// The operator, with a function's attributes or a layer's activation.
fn describe(operator: &Operator, network: &Network) -> String {
    let name = match *operator {
        Operator::Unary(function) => function.to_string(),
        Operator::Layer { index, .. } => match network.layers()[index].activation.function() {
            Some(function) => format!("layer+{function}"),
            None => "layer".to_owned(),
        },
        Operator::Quantize { ref coding, .. } => format!("quantize to {}", coding.code),
        Operator::Dequantize(ref coding) => format!("dequantize {}", coding.code),
        _ => operator.name().to_owned(),
    };
    match operator.inner_type().filter(|_| network.runs_in_own_types(None)) {
        Some(inner_type) => format!("{name} via {inner_type}"),
        None => name,
    }
}

fn unless_empty(text: String) -> Option<String> {
    (!text.is_empty()).then_some(text)
}

fn shown(cell: &Option<impl Display>) -> String {
    cell.as_ref().map_or("-".to_owned(), |cell| excerpt(&cell.to_string(), LONGEST_NAME))
}
