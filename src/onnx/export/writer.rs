//! Writing a model's nodes and tensors, and layers as nodes.

use super::{INPUT, OUTPUT};
use crate::error::Result;
use crate::model::{Activation, Layer, Neuron};
use crate::number::{Format, Real};
use crate::onnx::element::Element;
use crate::onnx::own;
use crate::onnx::proto::{self, Entry, Graph, Node};

/// Each node that it writes reads the result of the one before, as its first operand.
pub(super) struct Writer {
    graph: Graph,
    /// The type of all floating-point tensors.
    pub element: Element,
    /// The name of the last node's result.
    pub newest: String,
    /// What the names of the next nodes and tensors start with.
    pub prefix: String,
    /// The type that the next nodes state as their own.
    pub own_type: Option<Format>,
    pub is_pinned: bool,
}

impl Writer {
    pub fn new(element: Element) -> Self {
        let (graph, prefix, own_type, is_pinned) = Default::default();
        Self { graph, element, newest: INPUT.into(), prefix, own_type, is_pinned }
    }

    /// The graph, whose output is the result of its last node.
    pub fn finish(mut self) -> Graph {
        if let Some(last) = self.graph.node.last_mut() {
            last.output = vec![OUTPUT.into()];
        }
        self.graph
    }

    /// A node that reads the newest result and then `others`. Its result is named after `part`.
    pub fn node(&self, operator: &str, others: &[String], part: &str) -> Node {
        let operands = Vec::from_iter([&self.newest].into_iter().chain(others).map(String::as_str));
        let mut node = Node::new(operator, &operands, &self.name(part));
        if own::FUNCTIONS.contains(&operator) {
            node.domain = own::DOMAIN.into();
        }
        let entry = |format: Format| Entry { key: own::TYPE_KEY.into(), value: format.to_string() };
        node.metadata_props.extend(self.own_type.map(entry));
        let mark = || Entry { key: own::PINNED_KEY.into(), value: String::new() };
        node.metadata_props.extend(self.is_pinned.then(mark));
        node
    }

    pub fn push(&mut self, node: Node) {
        self.newest.clone_from(&node.output[0]);
        self.graph.node.push(node);
    }

    /// Writes a [node](Self::node) that has no attributes.
    pub fn then(&mut self, operator: &str, others: &[String], part: &str) {
        self.push(self.node(operator, others, part));
    }

    /// Lets `write` go on from the tensor `start`, and gives the name of its last result. The newest
    /// tensor stays as it was.
    pub fn aside(&mut self, start: String, write: impl FnOnce(&mut Self)) -> String {
        let newest = std::mem::replace(&mut self.newest, start);
        write(self);
        std::mem::replace(&mut self.newest, newest)
    }

    /// The sums of a layer, for each row of `inputs` values.
    pub fn sums(&mut self, layer: &Layer, inputs: usize) -> Result<()> {
        let (neurons, width) = (&layer.neurons, layer.neurons.len());
        let weights = || neurons.iter().flat_map(|neuron| &neuron.weights);
        let is_dense = layer.is_dense(inputs);
        let one = Real::from(1);
        let only_shifts = |(n, neuron): (usize, &Neuron)| neuron.terms().eq([(n, &one)]);
        let mut node = if is_dense {
            let weights = (self.coded_weights(layer)?)
                .unwrap_or_else(|| self.parameters("weights", &[width, inputs], weights()));
            self.node("Gemm", &[weights], "sums").with_int("transB", 1)
        } else if width == inputs && neurons.iter().enumerate().all(only_shifts) {
            self.node("Add", &[], "sums")
        } else {
            let terms = || {
                let numbered = neurons.iter().enumerate();
                numbered.flat_map(|(n, neuron)| neuron.terms().map(move |(input, _)| (input, n)))
            };
            let lists = [
                self.indices("inputs", terms().map(|(input, _)| input)),
                self.indices("neurons", terms().map(|(_, n)| n)),
                self.parameters("weights", &[weights().count()], weights()),
            ];
            self.node(own::SPARSE_LAYER, &lists, "sums")
        };
        if neurons.iter().any(|neuron| neuron.bias.is_some()) || !is_dense {
            node.input.push(self.biases(layer, &[width])?);
        }
        self.push(node);
        Ok(())
    }

    /// The sums of a layer of several groups, for a tensor of shape [vectors, groups, 1, inputs].
    pub fn grouped_sums(&mut self, layer: &Layer, groups: usize, inputs: usize) -> Result<()> {
        let width = layer.neurons.len() / groups;
        let weights = layer.neurons.chunks(width).flat_map(|group| {
            (0..inputs).flat_map(move |k| group.iter().map(move |neuron| &neuron.weights[k]))
        });
        let weights = match self.coded_weights(layer)? {
            Some(rows) => self.aside(rows, |writer| {
                writer.reshape(&[groups, width, inputs].map(|n| n as i64), "weights.groups");
                writer.push(
                    writer.node("Transpose", &[], "weights.columns").with_ints("perm", &[0, 2, 1]),
                );
            }),
            None => self.parameters("weights", &[groups, inputs, width], weights),
        };
        self.then("MatMul", &[weights], "products");
        // Even biases of 0 are written, or the layer would take a later `Add` for its own.
        let biases = self.biases(layer, &[groups, 1, width])?;
        self.then("Add", &[biases], "sums");
        Ok(())
    }

    pub fn activation(&mut self, activation: Activation) {
        match activation {
            Activation::None => {}
            Activation::Relu => self.then("Relu", &[], "values"),
            Activation::Tanh => self.then("Tanh", &[], "values"),
            Activation::Sigmoid => self.then("Sigmoid", &[], "values"),
            Activation::Step => {
                let zero = self.floats("zero", self.element, &[], [0.0]);
                self.then("GreaterOrEqual", &[zero], "fires");
                self.push(self.node("Cast", &[], "values").with_int("to", self.element as i64));
            }
        }
    }

    /// A length of -1 takes in the batch.
    pub fn reshape(&mut self, shape: &[i64], part: &str) {
        let shape = self.integers(&format!("{part}.shape"), shape);
        self.then("Reshape", &[shape], part);
    }

    fn biases(&mut self, layer: &Layer, shape: &[usize]) -> Result<String> {
        if let Some(list) = self.coded_biases(layer)? {
            let shape = Vec::from_iter(shape.iter().map(|&length| length as i64));
            return Ok(match shape.len() {
                1 => list,
                _ => self.aside(list, |writer| writer.reshape(&shape, "biases.groups")),
            });
        }
        let zero = Real::ZERO;
        let biases = layer.neurons.iter().map(|neuron| neuron.bias().unwrap_or(&zero));
        Ok(self.parameters("biases", shape, biases))
    }

    fn parameters<'a>(
        &mut self,
        part: &str,
        shape: &[usize],
        numbers: impl Iterator<Item = &'a Real>,
    ) -> String {
        self.floats(part, self.element, shape, numbers.map(|n| Format::FP64.round(n).to_f64()))
    }

    /// Stores numbers that `element`, fp32 or fp64, holds exactly, and gives back their name.
    pub fn floats(
        &mut self,
        part: &str,
        element: Element,
        shape: &[usize],
        numbers: impl IntoIterator<Item = f64>,
    ) -> String {
        let numbers = numbers.into_iter();
        let bytes = match element {
            Element::Fp32 => numbers.flat_map(|number| (number as f32).to_le_bytes()).collect(),
            _ => numbers.flat_map(f64::to_le_bytes).collect(),
        };
        self.store(part, element, shape, bytes)
    }

    pub fn indices(&mut self, part: &str, indices: impl Iterator<Item = usize>) -> String {
        let bytes: Vec<u8> = indices.flat_map(|index| (index as i32).to_le_bytes()).collect();
        self.store(part, Element::Int32, &[bytes.len() / 4], bytes)
    }

    pub fn integers(&mut self, part: &str, integers: &[i64]) -> String {
        let bytes = integers.iter().flat_map(|integer| integer.to_le_bytes()).collect();
        self.store(part, Element::Int64, &[integers.len()], bytes)
    }

    pub fn store(
        &mut self,
        part: &str,
        element: Element,
        shape: &[usize],
        bytes: Vec<u8>,
    ) -> String {
        self.graph.initializer.push(proto::Tensor {
            name: self.name(part),
            dims: shape.iter().map(|&length| length as i64).collect(),
            data_type: element as i32,
            raw_data: bytes,
            ..proto::Tensor::default()
        });
        self.name(part)
    }

    fn name(&self, part: &str) -> String {
        format!("{}.{part}", self.prefix)
    }
}
