//! Tests of importing and exporting, and a short way to write models for them.

mod axes;
mod chains;
mod composite;
mod ends;
mod exports;
mod functions;
mod graphs;
mod inner_types;
mod integers;
mod operators;
mod quantized;
mod refusals;
mod storage;
mod vetting;

use std::path::Path;

use prost::Message;

use super::element::Element;
use super::export;
use super::export::declare;
use super::proto::{Attribute, Graph, Model, Node, OperatorSet, Tensor};
use crate::engine::reference::Machine;
use crate::error::Result;
use crate::model::{AxisLengths, Layer, Network, Neuron};
use crate::number::{Arithmetic, Value};
use crate::program::Program;
use crate::watch::Watch;

const EXAMPLE: &[u8] = include_bytes!("../../../examples/wave.onnx");

/// How PyTorch flattens a batch of any size.
const VIEW: [&str; 6] = [
    "s = Shape x",
    "n = Gather s zero axis=0",
    "u = Unsqueeze n axes=0,",
    "c = Concat u rest axis=0",
    "r = Reshape x c",
    "y = Gemm r Wt b transB=1",
];

/// A node, written as `result,… = Operator operand … attribute=value …`. An operand `_` is left out.
fn node(text: &str) -> Node {
    let words: Vec<_> = text.split(' ').collect();
    let (settings, operands): (Vec<&str>, Vec<_>) =
        words[3..].iter().partition(|w| w.contains('='));
    let operands: Vec<_> = operands.iter().map(|name| name.trim_matches('_')).collect();
    let results: Vec<_> = words[0].split(',').collect();
    let (domain, operator) = words[2].rsplit_once('.').unwrap_or(("", words[2]));
    let node = Node {
        output: results.iter().map(|&name| name.into()).collect(),
        domain: domain.into(),
        ..Node::new(operator, &operands, results[0])
    };
    settings.iter().flat_map(|setting| setting.split_once('=')).fold(node, |node, (name, value)| {
        let (empty, items) = (Attribute::default(), value.split(','));
        match (value.contains(','), value.contains('.'), value.parse()) {
            (true, true, _) => {
                let floats = items.flat_map(str::parse).collect();
                node.with(name, Attribute { floats, kind: Attribute::FLOATS, ..empty })
            }
            (true, false, _) if value.starts_with(char::is_uppercase) => {
                let strings = value.split_terminator(',').map(Vec::from).collect();
                node.with(name, Attribute { strings, kind: Attribute::STRINGS, ..empty })
            }
            (true, false, _) => {
                let ints = items.flat_map(str::parse).collect();
                node.with(name, Attribute { ints, kind: Attribute::INTS, ..empty })
            }
            (false, true, _) => node.with_float(name, value.parse().unwrap()),
            (false, false, Ok(int)) => node.with_int(name, int),
            (false, false, Err(_)) if value.starts_with('@') => {
                node.with(name, Attribute { ref_attr_name: value[1..].into(), ..empty })
            }
            (false, false, Err(_)) => node.with_text(name, value),
        }
    })
}

/// The tensor for an operand that spells out a list, as `[1,2]` and `[0.5,1]` do.
fn literal(name: &str) -> Option<Tensor> {
    let items = name.strip_prefix('[')?.strip_suffix(']')?.split_terminator(',');
    let dims = [items.clone().count() as i64];
    Some(match items.clone().map(str::parse).collect::<std::result::Result<Vec<_>, _>>() {
        Ok(integers) => ints(name, &dims, &integers),
        Err(_) => floats(name, &dims, &Vec::from_iter(items.map(|item| item.parse().unwrap()))),
    })
}

/// A model whose input is `x`, and whose outputs are the results of its last [`node`]. A length of
/// 0 in the input's shape is left open.
fn model(input_shape: &[i64], nodes: &[&str], stored: &[Tensor]) -> Model {
    let node: Vec<_> = nodes.iter().map(|text| node(text)).collect();
    let literals = node.iter().flat_map(|node| &node.input).filter_map(|name| literal(name));
    let graph = Graph {
        input: vec![declare("x", Element::Fp32, input_shape.iter().map(|&n| (n > 0).then_some(n)))],
        output: node[node.len() - 1].output.iter().map(|y| declare(y, Element::Fp32, [])).collect(),
        initializer: stored.iter().cloned().chain(literals).collect(),
        node,
        ..Graph::default()
    };
    let opset_import = vec![OperatorSet { domain: String::new(), version: 17 }];
    Model { ir_version: 8, graph: Some(graph), opset_import, ..Model::default() }
}

fn graph_of(model: &mut Model) -> &mut Graph {
    model.graph.as_mut().unwrap()
}

/// The network of a [`model`] that has the usual [`constants`].
fn network(input_shape: &[i64], nodes: &[&str]) -> Network {
    load(&model(input_shape, nodes, &constants())).unwrap_or_else(|e| panic!("{nodes:?}: {e}"))
}

/// The outputs at a point, and whether every step was finite.
fn run(
    network: &Network,
    chosen: Option<Arithmetic>,
    point: &[Value],
) -> Result<(Vec<Value>, bool)> {
    let (program, _) = Program::lower(network, chosen)?;
    let mut machine = Machine::new(&program);
    let is_finite = machine.run_untraced(point);
    Ok((machine.outputs().collect(), is_finite))
}

/// The outputs at a point. An empty `arithmetic` stands for the network's own.
fn outputs(network: &Network, arithmetic: &str, point: &[f64]) -> Vec<f64> {
    let chosen = (!arithmetic.is_empty()).then(|| arithmetic.parse().unwrap());
    let point: Vec<_> = point.iter().map(|&x| x.into()).collect();
    run(network, chosen, &point).unwrap().0.into_iter().map(Value::to_f64).collect()
}

/// The outputs, which both kinds of file must keep.
fn kept_outputs(network: &Network, arithmetic: &str, point: &[f64]) -> Vec<f64> {
    let (onnx, json) = (export(network).unwrap(), network.to_json());
    assert_eq!(&Network::from_json(&json).unwrap(), network);
    let found = outputs(network, arithmetic, point);
    assert_eq!(outputs(&import(&onnx, Path::new(".")).unwrap(), arithmetic, point), found);
    found
}

fn assert_refused(outcome: Result<Network>, words: &str) {
    let message = outcome.expect_err(words).to_string();
    assert!(message.contains(words), "{message}");
}

fn empty(name: &str, element: Element, dims: &[i64]) -> Tensor {
    Tensor { name: name.into(), dims: dims.into(), data_type: element as i32, ..Tensor::default() }
}

fn floats(name: &str, dims: &[i64], numbers: &[f32]) -> Tensor {
    Tensor { float_data: numbers.into(), ..empty(name, Element::Fp32, dims) }
}

fn ints(name: &str, dims: &[i64], numbers: &[i64]) -> Tensor {
    Tensor { int64_data: numbers.into(), ..empty(name, Element::Int64, dims) }
}

fn stored(name: &str, element: Element, dims: &[i64], numbers: &[i32]) -> Tensor {
    Tensor { int32_data: numbers.into(), ..empty(name, element, dims) }
}

fn constants() -> Vec<Tensor> {
    vec![
        floats("W", &[2, 3], &[1., 2., 3., 4., 5., 6.]),
        floats("Wt", &[3, 2], &[1., 4., 2., 5., 3., 6.]),
        floats("b", &[3], &[7., 8., 9.]),
        floats("column", &[3, 1], &[7., 8., 9.]),
        floats("pair", &[2], &[7., 8.]),
        floats("half", &[], &[0.5]),
        floats("nan", &[1], &[f32::NAN]),
        floats("short", &[2], &[1.]),
        ints("zero", &[], &[0]),
        ints("one", &[1], &[1]),
        ints("rest", &[1], &[-1]),
        ints("same", &[2], &[0, -1]),
    ]
}

fn import(bytes: &[u8], folder: &Path) -> Result<Network> {
    super::import(bytes, folder, &AxisLengths::new(), &Watch::default())
}

fn load(model: &Model) -> Result<Network> {
    import(&model.encode_to_vec(), Path::new("."))
}

/// The layers, as in `Relu(1x0 2x1 +3, 4x1) None(5x0)`.
fn shown(network: &Network) -> String {
    let neuron = |neuron: &Neuron| {
        let terms = neuron.terms().map(|(input, weight)| format!("{}x{input}", weight.readable()));
        let bias = neuron.bias().map(|bias| format!("+{}", bias.readable()));
        terms.chain(bias).collect::<Vec<_>>().join(" ")
    };
    let layer = |layer: &Layer| {
        let neurons: Vec<_> = layer.neurons.iter().map(neuron).collect();
        format!("{:?}({})", layer.activation, neurons.join(", "))
    };
    network.graph.layers.iter().map(layer).collect::<Vec<_>>().join(" ")
}
