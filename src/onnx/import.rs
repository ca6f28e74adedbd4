//! Walking a model's graph.

use std::collections::HashMap;
use std::path::Path;

use prost::Message;

use super::layers::{Chain, Input};
use super::node::Node;
use super::storage::Storage;
use super::tensor::{self, Content, Element, Tensor};
use super::{FORMAT_KEY, proto, shapes, sparse};
use crate::error::{Error, Result, quote, refuse};
use crate::model::{Activation, Network};
use crate::number::Format;

/// Reads a model, whose external data lies in `folder`.
pub(crate) fn import(bytes: &[u8], folder: &Path) -> Result<Network> {
    let model = proto::Model::decode(bytes).unwrap_or_default();
    let has_opset = model.opset_import.iter().any(|set| is_standard(&set.domain));
    let Some(graph) = model.graph.as_ref().filter(|_| has_opset) else {
        refuse!("neither a JSON network nor a whole ONNX model; was the file cut short?");
    };
    let mut walk = Walk {
        chain: Chain::new(Storage::new(folder, bytes.len())),
        stored: graph.initializer.iter().map(|tensor| (&*tensor.name, tensor)).collect(),
        known: HashMap::new(),
        has_sparse_layers: sparse::is_defined_in(&model.functions),
    };
    let (inputs, format) = walk.start(graph)?;
    let mut last_step = String::new();
    for (n, node) in graph.node.iter().enumerate() {
        let name = if node.name.is_empty() { n.to_string() } else { quote(&node.name) };
        let place = format!("node {name} ({})", quote(&node.op_type).trim_matches('`'));
        if walk.run(node).map_err(|e| e.at(&place))? {
            last_step = place;
        }
    }
    let output = only(graph.output.iter(), "outputs")?;
    let result = walk.look_up(&output.name).map_err(|e| e.at("the graph's output"))?;
    if !result.is_computed() {
        refuse!("the output does not depend on the input");
    }
    if !walk.chain.is_newest(&result) {
        refuse!("{last_step}: the output leaves it out, but a network must be one chain of layers");
    }
    if walk.chain.layers.is_empty() {
        walk.chain.copy(inputs)?;
    }
    let arithmetic = match proto::look_up(&model.metadata_props, FORMAT_KEY) {
        Some(recorded) => recorded.parse().map_err(|e: Error| e.at(FORMAT_KEY))?,
        None => format.into(),
    };
    Ok(Network::new(inputs, walk.chain.layers)?.with_arithmetic(arithmetic))
}

fn is_standard(domain: &str) -> bool {
    matches!(domain, "" | "ai.onnx")
}

fn only<'a>(
    values: impl Iterator<Item = &'a proto::ValueInfo>,
    what: &str,
) -> Result<&'a proto::ValueInfo> {
    match values.collect::<Vec<_>>()[..] {
        [value] => Ok(value),
        [] => refuse!("the graph has no {what}"),
        [first, second, ..] => refuse!(
            "the graph has several {what}, such as {} and {}; export it with one tensor for all",
            quote(&first.name),
            quote(&second.name)
        ),
    }
}

struct Walk<'a> {
    chain: Chain<'a>,
    stored: HashMap<&'a str, &'a proto::Tensor>,
    known: HashMap<&'a str, Tensor>,
    has_sparse_layers: bool,
}

impl<'a> Walk<'a> {
    /// Finds the input, and gives its size and format. Old exporters list the weights as inputs too.
    fn start(&mut self, graph: &'a proto::Graph) -> Result<(usize, Format)> {
        let free = graph.input.iter().filter(|input| !self.stored.contains_key(&*input.name));
        let input = only(free, "inputs")?;
        let (tensor, format, has_open_axis) =
            stand_in(input).map_err(|e| e.at(format_args!("input {}", quote(&input.name))))?;
        self.chain.input = Input { format: Some(format), has_open_axis };
        let size = tensor.len();
        self.known.insert(&input.name, tensor);
        Ok((size, format))
    }

    fn look_up(&mut self, name: &str) -> Result<Tensor> {
        if let Some(tensor) = self.known.get(name) {
            return Ok(tensor.clone());
        }
        let Some((name, stored)) = self.stored.get_key_value(name) else {
            refuse!(
                "{} is neither a stored tensor nor an earlier node's first result",
                quote(name)
            );
        };
        let tensor = self.chain.storage.read(stored);
        let tensor = tensor.map_err(|e| e.at(format_args!("tensor {}", quote(name))))?;
        self.known.insert(name, tensor.clone());
        Ok(tensor)
    }

    /// Says whether the node did arithmetic.
    fn run(&mut self, node: &'a proto::Node) -> Result<bool> {
        let (most_operands, attributes, run) = self.operator(node)?;
        let is_known = |name: &str| attributes.split(' ').any(|known| known == name);
        if let Some(other) = node.attribute.iter().find(|a| a.name.is_empty() || !is_known(&a.name))
        {
            refuse!("attribute {} is not supported", quote(&other.name));
        }
        if node.input.len() > most_operands {
            refuse!("it has {} operands, and takes at most {most_operands}", node.input.len());
        }
        let look_up = |name: &String| (!name.is_empty()).then(|| self.look_up(name)).transpose();
        let operands = node.input.iter().map(look_up).collect::<Result<Vec<_>>>()?;
        let constants = operands.iter().flatten().filter(|operand| !operand.is_computed());
        constants.map(Tensor::len).try_for_each(|size| self.chain.storage.spend(size))?;
        let reads_newest = operands.iter().flatten().find(|t| self.chain.is_newest(t)).cloned();
        let result = run(&mut self.chain, &Node { attributes: &node.attribute, operands })?;
        let Some(name) = node.output.first() else { refuse!("it has no result") };
        if self.stored.contains_key(&**name) || self.known.insert(name, result).is_some() {
            refuse!("the name of its result, {}, is already taken", quote(name));
        }
        Ok(reads_newest.is_some_and(|values| !self.chain.is_newest(&values)))
    }

    /// The most operands that the node's operator takes, its attributes, and its meaning.
    fn operator(&self, node: &proto::Node) -> Result<(usize, &'static str, Operator)> {
        if node.domain == sparse::DOMAIN
            && node.op_type == sparse::OPERATOR
            && self.has_sparse_layers
        {
            return Ok((5, "", sparse::import));
        }
        if !is_standard(&node.domain) {
            refuse!("operators of the domain {} are not supported", quote(&node.domain));
        }
        Ok(match &*node.op_type {
            "Gemm" => (3, "alpha beta transA transB broadcast", |chain, node| chain.gemm(node)),
            "MatMul" => (2, "", |chain, node| chain.matmul(node)),
            "Add" => (2, "axis broadcast", |chain, node| chain.elementwise("Add", node)),
            "Sub" => (2, "axis broadcast", |chain, node| chain.elementwise("Sub", node)),
            "Mul" => (2, "axis broadcast", |chain, node| chain.elementwise("Mul", node)),
            "Relu" => (1, "", |chain, node| chain.activate(Activation::Relu, node)),
            "Tanh" => (1, "", |chain, node| chain.activate(Activation::Tanh, node)),
            "Sigmoid" => (1, "", |chain, node| chain.activate(Activation::Sigmoid, node)),
            "GreaterOrEqual" => (2, "", |chain, node| chain.step(node)),
            "Constant" => (0, "value value_float value_floats value_int value_ints", constant),
            "Identity" => (1, "", |_, node| shapes::identity(node)),
            "Dropout" => (3, "ratio seed is_test", |_, node| shapes::dropout(node)),
            "Cast" => (1, "to saturate round_mode", |_, node| shapes::cast(node)),
            "CastLike" => (2, "saturate round_mode", |_, node| shapes::cast(node)),
            "Flatten" => (1, "axis", |_, node| shapes::flatten(node)),
            "Reshape" => (2, "shape allowzero", |_, node| shapes::reshape(node)),
            "Squeeze" => (2, "axes", |_, node| shapes::squeeze(node)),
            "Unsqueeze" => (2, "axes", |_, node| shapes::unsqueeze(node)),
            "Transpose" => (1, "perm", |_, node| shapes::transpose(node)),
            "Shape" => (1, "start end", |_, node| shapes::shape(node)),
            "Gather" => (2, "axis", |_, node| shapes::gather(node)),
            "Concat" => (usize::MAX, "axis", |_, node| shapes::concat(node)),
            "Slice" => (5, "starts ends axes", |_, node| shapes::slice(node)),
            "Softmax" | "LogSoftmax" | "ArgMax" => {
                refuse!(
                    "unsupported operator; export the model without it, so that it ends in scores"
                )
            }
            _ => refuse!(
                "unsupported operator; a network is a chain of Gemm, MatMul, Add, Sub, Mul, Relu, \
                 Tanh and Sigmoid"
            ),
        })
    }
}

type Operator = fn(&mut Chain, &Node) -> Result<Tensor>;

/// The input as a tensor, with a batch of one where an axis is left open, and whether one is.
fn stand_in(input: &proto::ValueInfo) -> Result<(Tensor, Format, bool)> {
    let tensor_type = input.kind.as_ref().and_then(|kind| kind.tensor_type.as_ref());
    let Some(proto::TensorType { elem_type, shape: Some(shape) }) = tensor_type else {
        refuse!("it has no shape; export the model with one");
    };
    let element = Element::numbered((*elem_type).into())?;
    let Some(format) = element.format() else {
        refuse!("it is {element}; export the model with a floating-point input");
    };
    let lengths = || shape.dim.iter().map(|axis| axis.dim_value.filter(|&length| length > 0));
    if lengths().filter(Option::is_none).count() > 1 {
        refuse!("several of its axes have no fixed length; only the batch may be left open");
    }
    let shape = lengths().map(|n| tensor::length(n.unwrap_or(1))).collect::<Result<Vec<_>>>()?;
    tensor::count(&shape)?;
    Ok((
        Tensor { element, shape, content: Content::Computed(0) },
        format,
        lengths().any(|length| length.is_none()),
    ))
}

fn constant(chain: &mut Chain, node: &Node) -> Result<Tensor> {
    let [value] = node.attributes else { refuse!("it needs exactly one value") };
    match (&*value.name, &value.t) {
        ("value_float", _) => Tensor::list(Element::Fp32, [value.f().into()]).reshaped(Vec::new()),
        ("value_int", _) => Tensor::list(Element::Int64, [value.i() as f64]).reshaped(Vec::new()),
        ("value_floats", _) => {
            Ok(Tensor::list(Element::Fp32, value.floats.iter().map(|&n| n.into())))
        }
        ("value_ints", _) => Ok(Tensor::list(Element::Int64, value.ints.iter().map(|&n| n as f64))),
        (_, Some(stored)) => chain.storage.read(stored),
        (_, None) => refuse!("its value is not a tensor"),
    }
}
