//! From a network and an arithmetic to a program.

use std::collections::HashMap;
use std::sync::Arc;

use super::composite::Steps;
use super::{Dot, Instruction, Operation, Program, Sum, ValueId, Zip};
use crate::error::Result;
use crate::model::{Constant, Layer, Network, Neuron, Node, Operator, Reduction};
use crate::number::{Arithmetic, Binary, Format, Order, Rounding, Summation, Value};

/// What rounding the parameters lost.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Losses {
    pub saturated_parameters: u64,
    pub vanished_weights: u64,
}

impl Losses {
    pub fn notice(&self, arithmetic: &Arithmetic, network: &Network) -> Option<String> {
        let count = self.saturated_parameters;
        let format = match network.layer_arithmetics().is_empty() {
            true => arithmetic.to_string(),
            false => "their layer's format".to_owned(),
        };
        (count > 0).then(|| format!("parameters too large for {format} were saturated: {count}"))
    }
}

impl Program {
    /// Lowers `network` in the arithmetic `chosen`, or else in its own, or else in its own types.
    pub fn lower(network: &Network, chosen: Option<Arithmetic>) -> Result<(Self, Losses)> {
        let (graph, arithmetics) = (&network.graph, network.node_arithmetics(chosen)?);
        let mut lowering = Lowering::new(network.loading(chosen)?, graph.inputs);
        for (index, (node, own)) in graph.nodes.iter().zip(arithmetics).enumerate() {
            lowering.builder.node = index;
            lowering.lower(node, &graph.layers, own).map_err(|error| match node.operator {
                Operator::Layer { .. } if network.is_chain() => error,
                _ => error.at(network.place_of(index)),
            })?;
        }
        lowering.pass_inputs(&graph.outputs, network.arithmetic_or(chosen)?);
        Ok(lowering.finish(&graph.outputs))
    }
}

/// A program that is being written.
pub(super) struct Builder {
    program: Program,
    /// The node that is being lowered.
    node: usize,
    /// The number of the next result, were there no constants.
    next: ValueId,
}

/// Marks the number of a constant, until it is known how many there are.
const CONSTANT: ValueId = 1 << 31;

impl Builder {
    pub fn constant(&mut self, value: Value) -> ValueId {
        self.program.constants.push(value);
        CONSTANT | (self.program.constants.len() - 1) as ValueId
    }

    /// Adds an instruction, and returns its results.
    pub fn push(&mut self, operation: Operation, sources: Vec<ValueId>) -> Vec<ValueId> {
        let instruction = Instruction { operation, sources, node: self.node };
        let first = self.next;
        self.next += instruction.width() as ValueId;
        self.program.instructions.push(instruction);
        (first..self.next).collect()
    }

    /// Joins each run of `zip.length` sources. A run of one is its own result.
    pub fn zip(&mut self, zip: Zip, sources: Vec<ValueId>) -> Vec<ValueId> {
        if zip.length == 1 { sources } else { self.push(Operation::Zip(zip), sources) }
    }

    fn finish(mut self) -> Program {
        let (inputs, constants) = (self.program.inputs as u32, self.program.constants.len() as u32);
        let sources = self.program.instructions.iter_mut().flat_map(|step| &mut step.sources);
        for value in sources.chain(&mut self.program.outputs) {
            *value = match *value {
                CONSTANT.. => inputs + (*value - CONSTANT),
                input if input < inputs => input,
                result => result + constants,
            };
        }
        self.program
    }
}

/// The first value of each operand, then the second of each, and so on.
pub(super) fn interleave(operands: &[&[ValueId]]) -> Vec<ValueId> {
    (0..operands[0].len()).flat_map(|k| operands.iter().map(move |operand| operand[k])).collect()
}

struct Lowering {
    builder: Builder,
    losses: Losses,
    /// For each value of the graph so far, its number in the program, and its place in `kinds`.
    values: Vec<(ValueId, u32)>,
    /// The roundings that values came from.
    kinds: Vec<Rounding>,
}

impl Lowering {
    fn new(arithmetic: Arithmetic, inputs: usize) -> Self {
        let (constants, instructions, outputs) = Default::default();
        let output_format = arithmetic.format();
        let program =
            Program { arithmetic, inputs, constants, instructions, outputs, output_format };
        Self {
            builder: Builder { program, node: 0, next: inputs as ValueId },
            losses: Losses::default(),
            values: (0..inputs as ValueId).map(|input| (input, 0)).collect(),
            kinds: vec![arithmetic.result().to_nearest()],
        }
    }

    fn finish(mut self, outputs: &[ValueId]) -> (Program, Losses) {
        let outputs = outputs.iter().map(|&output| self.values[output as usize]);
        let formats = outputs.clone().map(|(_, kind)| self.kinds[kind as usize].format);
        let program = &mut self.builder.program;
        program.output_format = formats.reduce(Format::hull).unwrap_or(program.output_format);
        program.outputs = outputs.map(|(output, _)| output).collect();
        (self.builder.finish(), self.losses)
    }

    fn lower(&mut self, node: &Node, layers: &[Layer], arithmetic: Arithmetic) -> Result<()> {
        let arithmetic = match node.operator {
            Operator::Constants { saturate: true, .. } | Operator::Cast { saturate: true } => {
                arithmetic.saturating()
            }
            _ => arithmetic,
        };
        let (rounding, nearest) = (arithmetic.result(), arithmetic.result().to_nearest());
        let operands: Vec<_> = node.operands.iter().map(|ids| self.read(ids, nearest)).collect();
        let operands: Vec<_> = operands.iter().map(Vec::as_slice).collect();
        let zip = |operator, length| Zip {
            operator,
            rounding,
            operands: rounding.format,
            length,
            is_loose: false,
        };
        let builder = &mut self.builder;
        let results = match node.operator {
            Operator::Constants { ref values, saturate } => {
                self.constants(values, saturate, &arithmetic)?
            }
            Operator::Layer { index, vectors, groups } => {
                if arithmetic.is_scaled() || arithmetic.quantizers()[1].is_some() {
                    crate::error::refuse!("quantizers can't be run yet");
                }
                let shape = Shape { vectors, groups };
                let layer = dot(&layers[index], shape, operands[0], arithmetic, &mut self.losses);
                let (dot, sources) =
                    layer.map_err(|(n, e)| e.at(format_args!("layer {index}, neuron {n}")))?;
                builder.push(Operation::Dot(dot), sources)
            }
            Operator::Unary(function) => {
                builder.push(Operation::Map { function, rounding: nearest }, operands[0].to_vec())
            }
            Operator::Binary(operator) => builder.zip(zip(operator, 2), interleave(&operands)),
            Operator::Where => builder.push(Operation::Select, interleave(&operands)),
            Operator::Cast { .. } => operands[0].to_vec(),
            Operator::Reduce { reduction, length } => match reduction {
                Reduction::Min => builder.zip(zip(Binary::Min, length), operands[0].to_vec()),
                Reduction::Max => builder.zip(zip(Binary::Max, length), operands[0].to_vec()),
                Reduction::Sum => Steps::new(builder, &arithmetic, length).sum(operands[0]),
                Reduction::Mean => Steps::new(builder, &arithmetic, length).mean(operands[0]),
            },
            Operator::Products { length } => {
                Steps::new(builder, &arithmetic, length).products(operands[0], operands[1])
            }
            Operator::Softmax { length, log } => {
                Steps::new(builder, &arithmetic, length).softmax(operands[0], log)
            }
            Operator::LayerNorm { length, epsilon } => {
                Steps::new(builder, &arithmetic, length).layer_norm(&operands, epsilon)
            }
        };
        let kind = self.kind_of(nearest);
        self.values.extend(results.into_iter().map(|result| (result, kind)));
        Ok(())
    }

    /// Rounds the inputs that are outputs too, which may have been loaded in a wider format.
    fn pass_inputs(&mut self, outputs: &[ValueId], arithmetic: Arithmetic) {
        let (inputs, nearest) = (self.builder.program.inputs, arithmetic.result().to_nearest());
        let passed: Vec<_> = outputs.iter().copied().filter(|&id| (id as usize) < inputs).collect();
        let kind = self.kind_of(nearest);
        for (&input, rounded) in passed.iter().zip(self.read(&passed, nearest)) {
            self.values[input as usize] = (rounded, kind);
        }
    }

    fn kind_of(&mut self, nearest: Rounding) -> u32 {
        let known = self.kinds.iter().position(|kind| *kind == nearest);
        known.unwrap_or_else(|| {
            self.kinds.push(nearest);
            self.kinds.len() - 1
        }) as u32
    }

    /// The program's numbers for values of the graph, each rounded by `nearest` if that can change it.
    fn read(&mut self, values: &[ValueId], nearest: Rounding) -> Vec<ValueId> {
        let is_kept: Vec<_> = self.kinds.iter().map(|kind| nearest.keeps(kind)).collect();
        let (mut sources, mut from) = (Vec::new(), None);
        let mut converted = HashMap::new();
        let mut read = |&value: &ValueId| match self.values[value as usize] {
            (value, kind) if is_kept[kind as usize] => value,
            (value, kind) => *converted.entry(value).or_insert_with(|| {
                let format = self.kinds[kind as usize].format;
                from = Some(from.map_or(format, |from| format.hull(from)));
                sources.push(value);
                self.builder.next + sources.len() as ValueId - 1
            }),
        };
        let read = values.iter().map(&mut read).collect();
        if let Some(from) = from {
            self.builder.push(Operation::Convert { from, rounding: nearest }, sources);
        }
        read
    }

    fn constants(
        &mut self,
        values: &[Constant],
        are_bounds: bool,
        arithmetic: &Arithmetic,
    ) -> Result<Vec<ValueId>> {
        let load = |(k, constant): (usize, &Constant)| {
            let value = match constant {
                Constant::NonFinite(value) => arithmetic.nearest().round(*value),
                Constant::Finite(number) => {
                    let loaded =
                        arithmetic.load(number).map_err(|e| e.at(format_args!("constant {k}")))?;
                    // A bound beyond the largest value means the same as the largest value.
                    self.losses.saturated_parameters += u64::from(loaded.saturated && !are_bounds);
                    loaded.value
                }
            };
            Ok(self.builder.constant(value))
        };
        values.iter().enumerate().map(load).collect()
    }
}

/// As in [`Operator::Layer`].
#[derive(Clone, Copy)]
struct Shape {
    vectors: usize,
    groups: usize,
}

/// The instruction for a layer, and its sources. An error comes with the neuron that caused it.
fn dot(
    layer: &Layer,
    Shape { vectors, groups }: Shape,
    operand: &[ValueId],
    arithmetic: Arithmetic,
    losses: &mut Losses,
) -> std::result::Result<(Dot, Vec<ValueId>), (usize, crate::Error)> {
    let mut weights = Vec::new();
    let mut sums = Vec::with_capacity(layer.neurons.len());
    for (n, neuron) in layer.neurons.iter().enumerate() {
        sums.push(load_neuron(neuron, &arithmetic, &mut weights, losses).map_err(|e| (n, e))?);
    }
    let mut dot = Dot::new(arithmetic, layer.activation.function());
    dot.weights = Arc::new(weights);

    let mut sources = Vec::new();
    let (width, neurons) = (operand.len() / (vectors * groups), sums.len() / groups);
    for part in 0..vectors * groups {
        let values = &operand[part * width..][..width];
        let mut list = |places: &[usize], closes: &mut Vec<u8>| {
            let first = sources.len();
            sources.extend(places.iter().map(|&place| values[place]));
            if arithmetic.order() == Order::Reverse {
                sources[first..].reverse();
            }
            closes.extend((0..places.len()).map(|k| closes_of(places, k, arithmetic.summation())));
            first as u32
        };
        let mut whole = None;
        let group = layer.neurons.iter().zip(&sums).skip(part % groups * neurons).take(neurons);
        for (neuron, &sum) in group {
            let first_source = match &neuron.inputs {
                Some(places) if places.len() < width => list(places, &mut dot.closes),
                _ => *whole.get_or_insert_with(|| list(&Vec::from_iter(0..width), &mut dot.closes)),
            };
            dot.push(Sum { first_source, ..sum });
        }
    }
    Ok((dot, sources))
}

/// Rounds a neuron's parameters, and appends its weights in the order in which they are taken.
fn load_neuron(
    neuron: &Neuron,
    arithmetic: &Arithmetic,
    weights: &mut Vec<Value>,
    losses: &mut Losses,
) -> Result<Sum> {
    let first = weights.len();
    for (k, weight) in neuron.weights.iter().enumerate() {
        let loaded =
            arithmetic.load_weight(weight).map_err(|e| e.at(format_args!("weight {k}")))?;
        losses.saturated_parameters += u64::from(loaded.saturated);
        losses.vanished_weights +=
            u64::from(loaded.value.is_zero() && weight.as_value() != Some(Value::ZERO));
        weights.push(loaded.value);
    }
    if arithmetic.order() == Order::Reverse {
        weights[first..].reverse();
    }

    let loaded = neuron.bias().map(|bias| arithmetic.load(bias)).transpose();
    let loaded = loaded.map_err(|e| e.at("bias"))?;
    losses.saturated_parameters += u64::from(loaded.is_some_and(|bias| bias.saturated));
    let mut bias = loaded.map_or(Value::ZERO, |bias| bias.value);
    if arithmetic.rounds_first_bias() {
        bias = arithmetic.accumulator().round(bias);
    }
    let length = neuron.weights.len() as u32;
    Ok(Sum { first_weight: first as u32, first_source: 0, length, bias })
}

/// [`Term::closes`](super::Term::closes) for term `k` of a neuron that reads these `places`.
fn closes_of(places: &[usize], k: usize, summation: Summation) -> u8 {
    match summation {
        Summation::Chain { .. } => 0,
        Summation::Pairwise => k.trailing_ones() as u8,
        Summation::Blocks(block) => {
            let block_of = |place: &usize| place / block.length as usize;
            u8::from(places.get(k + 1).map(block_of) != Some(block_of(&places[k])))
        }
    }
}
