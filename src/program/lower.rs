//! From a network and an arithmetic to a program.

use std::collections::HashMap;

use super::builder::{ProgramWriter, interleave};
use super::composite::Steps;
use super::matrix::{Matrix, Shape};
use super::quantized::{Coded, MatrixLayer};
use super::runtimes::{onnxruntime, tflite};
use super::{Operation, Program, ValueId, Zip};
use crate::error::{Result, refuse};
use crate::model::{Constant, Layer, Network, Node, Operator, Reduction, Vetting};
use crate::number::{Arithmetic, Binary, Format, Real, Rounding, Runtime, Unary, Value};
use crate::watch::{Pace, Watch};

/// What rounding the parameters lost, and what else the user should know.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Losses {
    pub saturated_parameters: u64,
    pub vanished_weights: u64,
    /// The matrix layers that `+qdq=fused` left in floats.
    pub unfused_layers: u64,
}

impl Losses {
    pub fn notices(&self, arithmetic: &Arithmetic, network: &Network) -> Vec<String> {
        let count = self.saturated_parameters;
        let format = match network.layer_arithmetics().is_empty() {
            true => arithmetic.to_string(),
            false => "their layer's format".to_owned(),
        };
        let saturated = format!("parameters too large for {format} were saturated: {count}");
        let unfused = format!(
            "matrix layers that +qdq=fused leaves in floats: {}; it needs integers on both sides, \
             and one scale for each row",
            self.unfused_layers
        );
        let all = [(count, saturated), (self.unfused_layers, unfused)].into_iter();
        let caveats = match (&network.labels.onnxruntime, arithmetic.runtime()) {
            (Vetting::Passed(caveats), Some(_)) => &caveats[..],
            _ => &[],
        };
        let losses = all.filter(|&(count, _)| count > 0).map(|(_, notice)| notice);
        losses.chain(caveats.iter().cloned()).collect()
    }
}

impl Program {
    /// Lowers `network` in the arithmetic `chosen`, or else in its own, or else in its own types.
    pub fn lower(network: &Network, chosen: Option<Arithmetic>) -> Result<(Self, Losses)> {
        Self::lower_on(network, chosen, None, &Watch::default())
    }

    /// The same, for points that are values of `grid`, if they aren't those of the run's format.
    pub fn lower_on(
        network: &Network,
        chosen: Option<Arithmetic>,
        grid: Option<Format>,
        watch: &Watch,
    ) -> Result<(Self, Losses)> {
        Self::lower_loading(network, chosen, network.loading(chosen, grid)?, watch)
    }

    /// The same, but every step [traps](Arithmetic::trapping).
    pub fn lower_trapping(
        network: &Network,
        chosen: Option<Arithmetic>,
        grid: Option<Format>,
        watch: &Watch,
    ) -> Result<(Self, Losses)> {
        Self::lower_loading(network, chosen, network.loading(chosen, grid)?.trapping(), watch)
    }

    /// The same, for inputs that `loading` loads. If that traps, so does every node.
    pub fn lower_loading(
        network: &Network,
        chosen: Option<Arithmetic>,
        loading: Arithmetic,
        watch: &Watch,
    ) -> Result<(Self, Losses)> {
        watch.afford(bytes_to_lower(network), "rounding the network")?;
        let as_loading = |own: Arithmetic| if loading.traps() { own.trapping() } else { own };
        let (graph, mut arithmetics) = (&network.graph, network.node_arithmetics(chosen)?);
        arithmetics.iter_mut().for_each(|own| *own = as_loading(*own));
        let runtime = network.runtime(chosen)?;
        match runtime {
            Some(Runtime::Onnxruntime) => onnxruntime::check(network)?,
            Some(runtime) => {
                let program = tflite::lower(network, runtime, loading, &mut Pace::new(watch))?;
                return Ok((program, Losses::default()));
            }
            None => {}
        }
        let (coded, amax) = (Coded::new(network, &arithmetics)?, network.calibrated_amax());
        let mut lowering = Lowering::new(loading, graph.inputs, coded, Pace::new(watch));
        for (index, (node, own)) in graph.nodes.iter().zip(arithmetics).enumerate() {
            lowering.builder.node = index;
            let inner_type =
                node.operator.inner_type().filter(|_| network.runs_in_own_types(chosen));
            lowering.lower(node, &graph.layers, (own, inner_type), amax[index]).map_err(
                |error| match node.operator {
                    Operator::Layer { .. } if network.is_chain() => error,
                    _ => error.at(network.place_of(index)),
                },
            )?;
        }
        lowering.pass_inputs(&graph.outputs, as_loading(network.arithmetic_or(chosen)?));
        Ok(lowering.finish(&graph.outputs))
    }
}

/// About the most that lowering takes: a value for each parameter, and the tables of its neurons.
fn bytes_to_lower(network: &Network) -> u64 {
    let operands = network.graph.nodes.iter().flat_map(|node| &node.operands).map(Vec::len);
    (28 * network.parameters() + 64 * network.neurons() + 12 * operands.sum::<usize>()) as u64
}

/// A truth is 1 or 0, and no step rounds it.
fn check_truths(operator: &Operator, layers: &[Layer], format: Format) -> Result<()> {
    let is_truth = |function| matches!(function, Unary::Step | Unary::Sign);
    let needs_one = match *operator {
        Operator::Layer { index, .. } => layers[index].activation.function().is_some_and(is_truth),
        Operator::Unary(function) => is_truth(function),
        Operator::Binary(Binary::Less | Binary::LessOrEqual | Binary::Equal) => true,
        Operator::Where => true,
        _ => false,
    };
    if needs_one && format.round(&Real::from(1)) != Value::ONE {
        refuse!(
            "a comparison gives 1, which is no value of {format}; take fixedWiI with I from 2 to W"
        );
    }
    Ok(())
}

struct Lowering {
    builder: ProgramWriter,
    coded: Coded,
    pace: Pace,
    losses: Losses,
    /// For each value of the graph so far, its number in the program, and its place in `kinds`.
    values: Vec<(ValueId, u32)>,
    /// The roundings that values came from.
    kinds: Vec<Rounding>,
}

impl Lowering {
    fn new(arithmetic: Arithmetic, inputs: usize, coded: Coded, pace: Pace) -> Self {
        Self {
            builder: ProgramWriter::new(arithmetic, inputs),
            coded,
            pace,
            losses: Losses::default(),
            values: (0..inputs as ValueId).map(|input| (input, 0)).collect(),
            kinds: vec![arithmetic.result().to_nearest()],
        }
    }

    fn finish(self, outputs: &[ValueId]) -> (Program, Losses) {
        let outputs = outputs.iter().map(|&output| self.values[output as usize]);
        let formats = outputs.clone().map(|(_, kind)| self.kinds[kind as usize].format);
        // Integer codes are reported as numbers of fp32.
        let formats = formats.map(|own| if own.is_integers() { Format::FP32 } else { own });
        let format = formats.reduce(Format::hull).unwrap_or(self.kinds[0].format);
        (self.builder.finish(outputs.map(|(output, _)| output).collect(), format), self.losses)
    }

    /// `calibrated` is the amax of a matrix layer's activations, where that is fixed.
    fn lower(
        &mut self,
        node: &Node,
        layers: &[Layer],
        (arithmetic, inner_type): (Arithmetic, Option<Format>),
        calibrated: Option<Value>,
    ) -> Result<()> {
        self.pace.spend(node.operands.iter().map(Vec::len).sum())?;
        let kept_codes = self.codes_through(node);
        let arithmetic = match node.operator {
            _ if kept_codes.is_some() => Format::FP32.into(),
            Operator::Cast { saturate: true } => arithmetic.saturating(),
            _ => arithmetic,
        };
        check_truths(&node.operator, layers, arithmetic.format())?;
        let (rounding, nearest) = (arithmetic.result(), arithmetic.result().to_nearest());
        let reading = match &node.operator {
            _ if self.coded.reads_as_is(self.builder.node) => None,
            Operator::Dequantize(coding) => Some(coding.nearest()),
            _ => Some(nearest),
        };
        let read = |ids: &Vec<ValueId>| match reading {
            Some(nearest) => self.read(ids, nearest),
            None => ids.iter().map(|&id| self.values[id as usize].0).collect(),
        };
        let operands: Vec<_> = node.operands.iter().map(read).collect();
        let mut kind = kept_codes.unwrap_or(nearest);
        let operands: Vec<_> = operands.iter().map(Vec::as_slice).collect();
        let zip = |operator, length| Zip {
            operator,
            rounding,
            operands: rounding.format,
            length,
            is_loose: false,
        };
        let (builder, is_onnxruntime) = (&mut self.builder, arithmetic.runtime().is_some());
        let results = match node.operator {
            Operator::Constants { ref values, saturate } => {
                self.constants(values, saturate, &arithmetic)?
            }
            Operator::Layer { vectors, groups, .. } if self.coded.is_fused(builder.node) => {
                self.coded.sums(builder, Shape { vectors, groups })
            }
            Operator::Layer { index, vectors, groups } => {
                let (layer, shape) = (&layers[index], Shape { vectors, groups });
                let is_matrix_layer = node.is_matrix_layer(layers);
                let loading = arithmetic.for_weights(is_matrix_layer);
                let matrix = Matrix::load(
                    (index, layer),
                    shape,
                    &loading,
                    &mut self.losses,
                    &mut self.pace,
                )?;
                let activation = layer.activation.function();
                if is_onnxruntime {
                    let has_codes = layer.neurons.iter().any(|neuron| neuron.codes.is_some());
                    if has_codes || (is_matrix_layer && self.coded.is_quantized) {
                        refuse!(
                            "onnxruntime's bits are not known for a layer of a quantized model \
                             that doesn't sum in integers; it must lie right between its codes, with at \
                             most a Relu before codes that start at zero"
                        );
                    }
                    onnxruntime::layer(builder, matrix, operands[0], activation)?
                } else if is_matrix_layer {
                    self.losses.unfused_layers += u64::from(arithmetic.fuses_qdq());
                    let skipped = operands.get(1).copied().unwrap_or_default();
                    let layer = MatrixLayer { matrix, arithmetic, activation, calibrated, skipped };
                    layer.lower(builder, operands[0], &mut self.losses)?
                } else {
                    builder.dot(matrix, operands[0], arithmetic.outside_matrix_layers(), activation)
                }
            }
            ref other if is_onnxruntime && !onnxruntime::is_ordinary(other) => {
                onnxruntime::node(builder, other, &operands)?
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
            Operator::LayerNorm { length, epsilon, .. } => {
                let inner = inner_type.map(Arithmetic::from);
                Steps::new(builder, &arithmetic, length).layer_norm(&operands, epsilon, inner)
            }
            Operator::Quantize { ref coding, saturate, .. } => {
                kind = coding.nearest();
                self.coded.quantize(builder, (operands[0], nearest), (coding, saturate), inner_type)
            }
            Operator::Dequantize(ref coding) => {
                self.coded.dequantize(builder, operands[0], coding, nearest)
            }
        };
        let kind = self.kind_of(kind);
        self.values.extend(results.into_iter().map(|result| (result, kind)));
        Ok(())
    }

    /// Where `node` only takes extremes of integer codes, the rounding that holds those. Its results
    /// are codes too, which the format must not round.
    fn codes_through(&self, node: &Node) -> Option<Rounding> {
        if !node.operator.takes_extremes() || node.own_type.is_some() {
            return None;
        }
        let kind = |&id: &ValueId| self.kinds[self.values[id as usize].1 as usize];
        let mut kinds = node.operands.iter().flatten().map(kind);
        let first = kinds.next().filter(|first| first.format.is_integers())?;
        kinds.all(|other| other == first).then_some(first)
    }

    /// Rounds the inputs that are outputs too, which may have been loaded in a wider format.
    fn pass_inputs(&mut self, outputs: &[ValueId], arithmetic: Arithmetic) {
        let (inputs, nearest) = (self.builder.inputs(), arithmetic.result().to_nearest());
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
                self.builder.next() + sources.len() as ValueId - 1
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
        let loading = if are_bounds { arithmetic.saturating() } else { *arithmetic };
        let load = |(k, constant): (usize, &Constant)| {
            let value = match constant {
                // An infinite bound stays so wherever the values that it bounds can be infinite.
                Constant::NonFinite(value) => match arithmetic.nearest().round(*value) {
                    kept if kept == *value => kept,
                    _ => loading.nearest().round(*value),
                },
                Constant::Finite(number) => {
                    let loaded =
                        loading.load(number).map_err(|e| e.at(format_args!("constant {k}")))?;
                    // A bound beyond the largest value means the same as the largest value.
                    self.losses.saturated_parameters += u64::from(loaded.overflowed && !are_bounds);
                    loaded.value
                }
            };
            Ok(self.builder.constant(value))
        };
        values.iter().enumerate().map(load).collect()
    }
}
