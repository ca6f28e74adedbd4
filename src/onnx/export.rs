//! Writing a network as a model.

use prost::Message;

use super::proto::{self, Dimension, Entry, Graph, Model, Node, OperatorSet, ValueInfo};
use super::tensor::Element;
use super::{FORMAT_KEY, sparse};
use crate::error::{Result, quote, refuse};
use crate::model::{Activation, Layer, Network, Neuron};
use crate::number::{Arithmetic, Format, Real};

pub(crate) fn export(network: &Network) -> Result<Vec<u8>> {
    let rounded;
    let network = match network.arithmetic {
        Some(arithmetic) if misfit(network, Format::FP64).is_some() => {
            rounded = as_loaded(network, &arithmetic)?;
            &rounded
        }
        _ => network,
    };
    if let Some(parameter) = misfit(network, Format::FP64) {
        refuse!(
            "ONNX can't hold the parameter {} exactly; save as JSON, or give the network a format \
             to round to, fp64 or narrower",
            quote(&parameter.readable())
        );
    }
    let is_narrow = network.arithmetic.is_none_or(|arithmetic| arithmetic.format().is_narrow())
        && misfit(network, Format::FP32).is_none();
    let graph = graph(network, if is_narrow { Element::Fp32 } else { Element::Fp64 });
    let is_sparse = graph.node.iter().any(|node| node.domain == sparse::DOMAIN);
    let operator_set = |domain: &str, version| OperatorSet { domain: domain.into(), version };
    let format = network.arithmetic.map(|a| Entry { key: FORMAT_KEY.into(), value: a.to_string() });
    let model = Model {
        ir_version: 8,
        producer_name: env!("CARGO_PKG_NAME").into(),
        producer_version: env!("CARGO_PKG_VERSION").into(),
        graph: Some(graph),
        opset_import: is_sparse.then(|| operator_set(sparse::DOMAIN, 1)).into_iter().collect(),
        metadata_props: format.into_iter().collect(),
        functions: is_sparse.then(sparse::definition).into_iter().collect(),
    };
    // Messages in a row merge. With a required field last, no truncation of the file is a model.
    let ending = Model { opset_import: vec![operator_set("", 17)], ..Model::default() };
    let mut bytes = model.encode_to_vec();
    bytes.extend(ending.encode_to_vec());
    Ok(bytes)
}

/// The first parameter that is not a value of `format`.
fn misfit(network: &Network, format: Format) -> Option<&Real> {
    let neurons = network.graph.layers.iter().flat_map(|layer| &layer.neurons);
    let mut parameters = neurons.flat_map(|neuron| neuron.weights.iter().chain(&neuron.bias));
    parameters.find(|parameter| parameter.as_value() != Some(format.round(parameter)))
}

/// The network with its parameters as `arithmetic` loads them.
fn as_loaded(network: &Network, arithmetic: &Arithmetic) -> Result<Network> {
    let round = |neuron: &mut Neuron| -> Result<()> {
        for weight in &mut neuron.weights {
            // A weight is rounded twice as it loads, and the second result may overflow the first format.
            let first = arithmetic.weight_format().round(weight);
            let loaded = arithmetic.load_weight(weight)?.value;
            let loads_alike = |candidate: &Real| {
                arithmetic.load_weight(candidate).is_ok_and(|again| again.value == loaded)
            };
            if let Some(rounded) =
                [loaded, first].into_iter().flat_map(Real::try_from).find(loads_alike)
            {
                *weight = rounded;
            }
        }
        if let Some(bias) = &mut neuron.bias {
            *bias = Real::of(arithmetic.load(bias)?.value);
        }
        Ok(())
    };
    let mut network = network.clone();
    for (l, layer) in network.graph.layers.iter_mut().enumerate() {
        for (n, neuron) in layer.neurons.iter_mut().enumerate() {
            round(neuron).map_err(|e| e.at(format_args!("layer {l}, neuron {n}")))?;
        }
    }
    Ok(network)
}

fn graph(network: &Network, element: Element) -> Graph {
    let mut writer = Writer { graph: Graph::default(), element, newest: "input".into() };
    let mut width = network.graph.inputs;
    for (l, layer) in network.graph.layers.iter().enumerate() {
        writer.sums(layer, width, &format!("layer{l}"));
        writer.activation(layer.activation, &format!("layer{l}"));
        width = layer.neurons.len();
    }
    let mut graph = writer.graph;
    if let Some(last) = graph.node.last_mut() {
        last.output = vec!["output".into()];
    }
    Graph {
        name: "network".into(),
        input: vec![declare("input", element, [None, Some(network.graph.inputs as i64)])],
        output: vec![declare("output", element, [None, Some(width as i64)])],
        ..graph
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

struct Writer {
    graph: Graph,
    element: Element,
    /// The name of the last node's result.
    newest: String,
}

impl Writer {
    fn sums(&mut self, layer: &Layer, inputs: usize, prefix: &str) {
        let neurons = &layer.neurons;
        let (width, name) = (neurons.len(), |part| format!("{prefix}.{part}"));
        let weights = || neurons.iter().flat_map(|neuron| &neuron.weights);
        let is_dense = neurons.iter().all(|neuron| neuron.weights.len() == inputs);
        let has_biases = neurons.iter().any(|neuron| neuron.bias.is_some());
        let one = Real::from(1);
        let only_shifts = |(n, neuron): (usize, &Neuron)| neuron.terms().eq([(n, &one)]);
        let mut operands = vec![self.newest.clone()];
        let node = if is_dense {
            operands.push(self.floats(name("weights"), &[width, inputs], weights()));
            Node::new("Gemm", &[], &name("sums")).with_int("transB", 1)
        } else if width == inputs && neurons.iter().enumerate().all(only_shifts) {
            Node::new("Add", &[], &name("sums"))
        } else {
            let terms = || {
                let numbered = neurons.iter().enumerate();
                numbered.flat_map(|(n, neuron)| neuron.terms().map(move |(input, _)| (input, n)))
            };
            operands.push(self.indices(name("inputs"), terms().map(|(input, _)| input)));
            operands.push(self.indices(name("neurons"), terms().map(|(_, n)| n)));
            operands.push(self.floats(name("weights"), &[weights().count()], weights()));
            Node {
                domain: sparse::DOMAIN.into(),
                ..Node::new(sparse::OPERATOR, &[], &name("sums"))
            }
        };
        if has_biases || !is_dense {
            let zero = Real::ZERO;
            let biases = neurons.iter().map(|neuron| neuron.bias().unwrap_or(&zero));
            operands.push(self.floats(name("biases"), &[width], biases));
        }
        self.push(Node { input: operands, ..node });
    }

    fn activation(&mut self, activation: Activation, prefix: &str) {
        let (sums, values) = (self.newest.clone(), format!("{prefix}.values"));
        let node = match activation {
            Activation::None => return,
            Activation::Relu => Node::new("Relu", &[&sums], &values),
            Activation::Tanh => Node::new("Tanh", &[&sums], &values),
            Activation::Sigmoid => Node::new("Sigmoid", &[&sums], &values),
            Activation::Step => {
                let zero = self.floats(format!("{prefix}.zero"), &[], [&Real::ZERO].into_iter());
                self.push(Node::new("GreaterOrEqual", &[&sums, &zero], &format!("{prefix}.fires")));
                Node::new("Cast", &[&self.newest], &values).with_int("to", self.element as i64)
            }
        };
        self.push(node);
    }

    fn push(&mut self, node: Node) {
        self.newest.clone_from(&node.output[0]);
        self.graph.node.push(node);
    }

    /// Stores numbers that the element type holds exactly, and gives back their name.
    fn floats<'a>(
        &mut self,
        name: String,
        shape: &[usize],
        numbers: impl Iterator<Item = &'a Real>,
    ) -> String {
        let numbers = numbers.map(|number| Format::FP64.round(number).to_f64());
        let bytes = match self.element {
            Element::Fp32 => numbers.flat_map(|number| (number as f32).to_le_bytes()).collect(),
            _ => numbers.flat_map(f64::to_le_bytes).collect(),
        };
        self.store(name, self.element, shape, bytes)
    }

    fn indices(&mut self, name: String, indices: impl Iterator<Item = usize>) -> String {
        let bytes: Vec<u8> = indices.flat_map(|index| (index as i32).to_le_bytes()).collect();
        self.store(name, Element::Int32, &[bytes.len() / 4], bytes)
    }

    fn store(&mut self, name: String, element: Element, shape: &[usize], bytes: Vec<u8>) -> String {
        self.graph.initializer.push(proto::Tensor {
            name: name.clone(),
            dims: shape.iter().map(|&length| length as i64).collect(),
            data_type: element as i32,
            raw_data: bytes,
            ..proto::Tensor::default()
        });
        name
    }
}
