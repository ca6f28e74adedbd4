//! Networks, as graphs of layers and other nodes, and their JSON files.

mod axes;
mod calibration;
mod coding;
mod growth;
mod hash;
pub(crate) mod json;
mod layer;
mod layer_arithmetics;
mod loading;
mod node;
#[cfg(test)]
pub(crate) mod random;
mod runtimes;
mod structure;
#[cfg(test)]
mod tests;

pub(crate) use axes::{AxisLengths, axis_lengths};
pub use calibration::Calibration;
pub(crate) use coding::{Code, Coding, NeuronCodes};
pub(crate) use hash::sha256;
pub use layer::{Activation, Layer, Neuron};
pub(crate) use layer_arithmetics::LayerArithmetics;
pub(crate) use node::{Constant, Node, Operator, Reduction, ValueId};
pub(crate) use runtimes::{Builtin, Vetting};
pub(crate) use structure::origin;

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::error::{Result, quote, refuse};
use crate::number::{Arithmetic, Format};

/// The most inputs, and the most results of a node.
pub(crate) const MAX_WIDTH: usize = 1 << 24;
/// The most values in a graph.
const MAX_VALUES: usize = 1 << 30;

/// A chain of layers, or any graph without cycles. Parameters stay exact until a run rounds them
/// into its format.
#[derive(Clone, Debug)]
pub struct Network {
    /// Copies share it, since runs make them just to change an arithmetic.
    pub(crate) graph: Arc<Graph>,
    pub(crate) arithmetic: Option<Arithmetic>,
    pub(crate) layer_arithmetics: LayerArithmetics,
    pub(crate) calibration: Option<Calibration>,
    pub(crate) labels: Labels,
}

/// All that decides what a network computes.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Graph {
    pub inputs: usize,
    /// Set only where the nodes have several types of 16 bits or more, or inner types, so that no
    /// one arithmetic is the network's own. It is then the default for nodes with no type.
    pub input_type: Option<Format>,
    /// The layer of each [`Operator::Layer`], in the order of the nodes.
    pub layers: Vec<Layer>,
    pub nodes: Vec<Node>,
    pub outputs: Vec<ValueId>,
}

impl Graph {
    /// The coding of each node that quantizes or dequantizes.
    pub fn codings(&self) -> impl Iterator<Item = &Coding> {
        self.nodes.iter().filter_map(|node| match &node.operator {
            Operator::Quantize { coding, .. } | Operator::Dequantize(coding) => Some(coding),
            _ => None,
        })
    }

    pub fn is_quantized(&self) -> bool {
        self.codings().next().is_some()
    }
}

/// What a model's file says beside its graph. No output depends on it.
#[derive(Clone, Debug, Default)]
pub(crate) struct Labels {
    /// A name for each node, or none at all. The nodes that one ONNX node became share its name.
    pub nodes: Vec<String>,
    /// For each node, or for none, the ONNX operators that it came from, as in `MatMul+Add+Relu`.
    pub operators: Vec<String>,
    /// The tensors that the inputs make up, in order. Empty where the file has no tensors.
    pub inputs: Vec<Port>,
    /// The same for the outputs.
    pub outputs: Vec<Port>,
    /// The format that a JSON file names, whichever arithmetic the network has been given since.
    pub format: Option<Format>,
    /// Whether the file stores some weights as codes or narrow floats, which are plain numbers here.
    pub has_quantized_weights: bool,
    /// The lengths that the file was read with, and those of their names that it had.
    pub axis_lengths: AxisLengths,
    pub axes_found: Vec<String>,
    pub onnxruntime: Vetting,
    /// What the user should know of how the file was read.
    pub notices: Vec<String>,
    /// The files that the network came from, which no output of a run may replace.
    pub sources: Vec<crate::files::Source>,
}

/// An input or an output of a model. Its elements are numbered with the last axis changing fastest.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Port {
    pub name: String,
    /// An axis that the model leaves open has the length that it was given, or 1 if it is the batch.
    pub shape: Vec<usize>,
    /// The type of its elements in the model, such as `fp32` or `bool`.
    pub element: String,
}

impl Network {
    /// A chain of layers. Checks that each fits the one before it.
    pub fn new(inputs: usize, layers: Vec<Layer>) -> Result<Self> {
        if !(1..=MAX_WIDTH).contains(&inputs) {
            refuse!("a network needs from 1 to {MAX_WIDTH} inputs, not {inputs}");
        }
        if layers.is_empty() {
            refuse!("a network needs at least one layer");
        }
        let mut graph =
            Graph { inputs, outputs: (0..inputs as ValueId).collect(), ..Graph::default() };
        let mut next = inputs;
        for (index, layer) in layers.iter().enumerate() {
            let count = layer.neurons.len();
            if !(1..=MAX_WIDTH).contains(&count) {
                refuse!("layer {index}: a layer needs from 1 to {MAX_WIDTH} neurons, not {count}");
            }
            for (n, neuron) in layer.neurons.iter().enumerate() {
                let place = format_args!("layer {index}, neuron {n}");
                neuron.check(graph.outputs.len()).map_err(|e| e.at(place))?;
            }
            let results = (next..next + count).map(|id| id as ValueId).collect();
            graph.nodes.push(Node {
                operator: Operator::Layer { index, vectors: 1, groups: 1 },
                operands: vec![std::mem::replace(&mut graph.outputs, results)],
                own_type: None,
                is_pinned: false,
            });
            next += count;
        }
        Ok(Self::unchecked(Graph { layers, ..graph }, Labels::default()))
    }

    fn unchecked(mut graph: Graph, labels: Labels) -> Self {
        // Without quantized values to multiply them with, the codes of weights decide nothing.
        if !graph.is_quantized() {
            let neurons = graph.layers.iter_mut().flat_map(|layer| &mut layer.neurons);
            neurons.for_each(|neuron| neuron.codes = None);
        }
        let (arithmetic, layer_arithmetics, calibration) = Default::default();
        Self { graph: Arc::new(graph), arithmetic, layer_arithmetics, calibration, labels }
    }

    /// Any graph. Checks that each node fits its operands.
    pub(crate) fn of_graph(graph: Graph, labels: Labels) -> Result<Self> {
        let network = Self::unchecked(graph, labels);
        let Graph { inputs, layers, nodes, outputs, .. } = &*network.graph;
        if !(1..=MAX_WIDTH).contains(inputs) {
            refuse!("a network needs from 1 to {MAX_WIDTH} inputs, not {inputs}");
        }
        let mut known = *inputs;
        for (n, node) in nodes.iter().enumerate() {
            node.check(layers, known).map_err(|e| e.at(network.place_of(n)))?;
            let width = node.width(layers);
            known = known.saturating_add(width);
            if !(1..=MAX_WIDTH).contains(&width) || known > MAX_VALUES {
                refuse!(
                    "{}: it has {width} results; a node may have from 1 to {MAX_WIDTH}, and a \
                     network {MAX_VALUES} in all",
                    network.place_of(n)
                );
            }
        }
        if !(1..=MAX_WIDTH).contains(&outputs.len()) {
            refuse!("a network needs from 1 to {MAX_WIDTH} outputs, not {}", outputs.len());
        }
        if let Some(output) = outputs.iter().find(|&&output| output as usize >= known) {
            refuse!("value {output} is an output, but the network has only {known} values");
        }
        Ok(network)
    }

    /// Sets the arithmetic that runs use unless they name another.
    #[must_use]
    pub fn with_arithmetic(self, arithmetic: Arithmetic) -> Self {
        Self { arithmetic: Some(arithmetic), ..self }
    }

    /// The network's own arithmetic, if it has one. A model of mixed types has none, and runs
    /// each node in its own type unless a run names an arithmetic.
    pub fn arithmetic(&self) -> Option<Arithmetic> {
        self.arithmetic
    }

    /// The number of inputs.
    pub fn inputs(&self) -> usize {
        self.graph.inputs
    }

    /// The number of outputs.
    pub fn outputs(&self) -> usize {
        self.graph.outputs.len()
    }

    /// The layers, from the input on. Unless [it is a chain](Self::is_chain), the network has
    /// other nodes too, and a layer need not read the one before it.
    pub fn layers(&self) -> &[Layer] {
        &self.graph.layers
    }

    /// Whether the network is nothing but its [`layers`](Self::layers), each of which reads the
    /// one before it, as [`new`](Self::new) makes it.
    pub fn is_chain(&self) -> bool {
        let Graph { inputs, input_type, layers, nodes, outputs } = &*self.graph;
        let mut newest = 0..*inputs as ValueId;
        for node in nodes {
            let is_layer = matches!(node.operator, Operator::Layer { vectors: 1, groups: 1, .. });
            if !is_layer
                || node.own_type.is_some()
                || node.operands.len() > 1
                || !newest.clone().eq(node.operands[0].iter().copied())
            {
                return false;
            }
            newest = newest.end..newest.end + node.width(layers) as ValueId;
        }
        input_type.is_none() && !nodes.is_empty() && newest.eq(outputs.iter().copied())
    }

    /// The number of neurons in all layers. A convolution has one for each of its results.
    pub fn neurons(&self) -> usize {
        let nodes = self.graph.nodes.iter();
        let layers = nodes.filter(|node| matches!(node.operator, Operator::Layer { .. }));
        layers.map(|node| node.width(self.layers())).sum()
    }

    /// The number of weights, biases and other constants.
    pub fn parameters(&self) -> usize {
        self.graph.nodes.iter().map(|node| node.parameters(self.layers())).sum()
    }

    /// What the user should know of how the network's file was read, such as outputs left out.
    pub fn notices(&self) -> &[String] {
        &self.labels.notices
    }

    /// The arithmetic of a run: `chosen`, or else the network's own, or else that of its inputs' type.
    pub(crate) fn arithmetic_or(&self, chosen: Option<Arithmetic>) -> Result<Arithmetic> {
        match chosen.or(self.arithmetic).or(self.graph.input_type.map(Arithmetic::from)) {
            Some(arithmetic) => Ok(arithmetic),
            None if self.is_from_tflite() => refuse!(
                "the runtimes of an int8 .tflite file give different results; choose --format \
                 tflite-micro for a microcontroller, or --format litert for a desktop or a phone"
            ),
            None => refuse!("the network names no format; choose one, as in --format fp16"),
        }
    }

    /// Whether, with this choice of arithmetic, each node runs in its own type.
    pub(crate) fn runs_in_own_types(&self, chosen: Option<Arithmetic>) -> bool {
        chosen.or(self.arithmetic).is_none()
    }

    /// The type of `node`, unless this choice of arithmetic replaces it.
    pub(crate) fn kept_type(&self, node: &Node, chosen: Option<Arithmetic>) -> Option<Format> {
        let keeps_any = node.is_pinned || self.runs_in_own_types(chosen);
        node.own_type.filter(|own| keeps_any || own.bits() < Some(16))
    }

    /// The files that it was read from, as a report names them.
    pub(crate) fn files(&self) -> Vec<crate::files::FileFacts> {
        self.labels.sources.iter().filter_map(|source| source.facts.clone()).collect()
    }

    /// How messages refer to a node.
    pub(crate) fn place_of(&self, node: usize) -> String {
        match self.labels.nodes.get(node).filter(|name| !name.is_empty()) {
            Some(name) => format!("node {}", quote(name)),
            None => format!("node {node}"),
        }
    }
}

/// Networks are equal where they compute the same in the same way, whatever their nodes' names.
impl PartialEq for Network {
    fn eq(&self, other: &Self) -> bool {
        (&self.graph, self.arithmetic) == (&other.graph, other.arithmetic)
            && self.layer_arithmetics == other.layer_arithmetics
            && self.calibration == other.calibration
    }
}

impl Eq for Network {}
