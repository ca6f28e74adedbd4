//! ONNX's operators on stand-ins, for the reader of another kind of file.

use std::path::Path;

use super::budget::Budget;
use super::builder::{Builder, Origin};
use super::call::Call;
use super::element::Element;
use super::external::ExternalData;
use super::operators::{self, Meaning};
use super::storage::Storage;
use super::tensor::{self, Tensor};
use super::{fusing, import, proto};
use crate::error::{Result, refuse};
use crate::model::{Graph, Labels, MAX_WIDTH, Network, Operator, ValueId};
use crate::watch::Watch;

/// A graph of fp32 that is being built.
pub(crate) struct Draft {
    builder: Builder<'static>,
    inputs: usize,
}

/// The value of an attribute.
pub(crate) enum Setting {
    Int(i64),
    Ints(Vec<i64>),
    Float(f32),
    Text(&'static str),
}

impl Draft {
    /// For a file of so many `bytes`.
    pub fn new(bytes: usize, watch: &Watch) -> Self {
        let builder = Builder::new(
            Storage::new(ExternalData::new(Path::new(""), watch)),
            Budget::new(bytes, watch),
            false,
        );
        Self { builder, inputs: 0 }
    }

    /// Pays for so many numbers, which a small file may list many times over.
    pub fn spend(&mut self, numbers: usize) -> Result<()> {
        self.builder.budget.spend(numbers, 1)
    }

    /// The inputs come before anything else is added.
    pub fn input(&mut self, shape: &[i64]) -> Result<Tensor> {
        let shape = tensor::shape(shape)?;
        let size = tensor::count(&shape)?;
        self.inputs += size;
        if self.inputs > MAX_WIDTH {
            refuse!("it is too large; a network may have {MAX_WIDTH} inputs in all");
        }
        self.builder.new_values(Element::Fp32, size).reshaped(shape)
    }

    /// A constant whose elements are stored with the lowest byte first.
    pub fn constant(&mut self, element: Element, shape: &[i64], bytes: &[u8]) -> Result<Tensor> {
        self.spend(bytes.len() / 16)?;
        let (dims, data_type, raw_data) = (shape.to_vec(), element as i32, bytes.to_vec());
        let stored = proto::Tensor { dims, data_type, raw_data, ..proto::Tensor::default() };
        self.builder.storage.read(&stored, &mut self.builder.budget)
    }

    /// Names the file's operator that the next nodes come from.
    pub fn start(&mut self, name: String, operator: &str) {
        self.builder.origin = Origin { name, operator: operator.into(), stated_type: None };
    }

    /// The first result of an operator of ONNX's newest set.
    pub fn run(
        &mut self,
        operator: &str,
        operands: &[&Tensor],
        settings: &[(&str, Setting)],
    ) -> Result<Tensor> {
        self.spend(operands.iter().map(|operand| operand.len()).sum())?;
        let bare = proto::Node { op_type: operator.into(), ..proto::Node::default() };
        let node = &settings.iter().fold(bare, |node, (name, setting)| match setting {
            Setting::Int(value) => node.with_int(name, *value),
            Setting::Ints(values) => node.with_ints(name, values),
            Setting::Float(value) => node.with_float(name, *value),
            Setting::Text(text) => node.with_text(name, text),
        });
        let operands = operands.iter().map(|&operand| Some(operand.clone())).collect();
        let call = Call { node, operands, is_read: vec![true], opset: operators::NEWEST_OPSET };
        match operators::standard(operator).map(|definition| definition.meaning) {
            Some(Meaning::One(run)) => run(&mut self.builder, &call),
            _ => unreachable!("{operator} is no operator with one result"),
        }
    }

    /// Adds a node that works on each element, even of constants.
    pub fn apply(&mut self, operator: Operator, operands: &[&Tensor]) -> Result<Tensor> {
        let first = self.load(operands[0])?;
        self.builder.elementwise(operator, &[&[&first], &operands[1..]].concat(), false)
    }

    /// The tensor as values of the graph.
    pub fn load(&mut self, tensor: &Tensor) -> Result<Tensor> {
        self.builder.load(&tensor.retyped(Element::Fp32), false)
    }

    /// The network has no arithmetic yet.
    pub fn finish(self, mut outputs: Vec<ValueId>, mut labels: Labels) -> Result<Network> {
        let Builder { steps, mut budget, has_quantized_weights, .. } = self.builder;
        labels.has_quantized_weights = has_quantized_weights;
        let mut steps = fusing::fuse(self.inputs, steps, &mut outputs, &mut budget)?;
        steps.iter_mut().for_each(|step| step.node.own_type = None);
        let graph = Graph { inputs: self.inputs, outputs, ..Graph::default() };
        import::assemble(graph, steps, labels, budget.bytes)
    }
}
