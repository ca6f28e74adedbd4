//! A model of integers from a `.tflite` file, as one of TensorFlow Lite's runtimes computes it.
//!
//! The graph has each operator in floats, between a dequantizing and a quantizing node. A runtime
//! goes from codes to codes, so an operator is written only once its quantizing node is reached.
//! Codes are held less their zero points.

mod micro;
mod xnnpack;

use std::collections::BTreeMap;

use super::join;
use crate::error::{Result, refuse};
use crate::model::{Builtin, Coding, Constant, Layer, Network, Node, Operator, Reduction};
use crate::number::Binary::{self, Max, Min, Mul};
use crate::number::{Arithmetic, Format, Mode, Rounding, Runtime, Unary, Value};
use crate::program::builder::ProgramWriter;
use crate::program::matrix::Shape;
use crate::program::quantized::Calculator;
use crate::program::{Program, ValueId};
use crate::watch::Pace;

/// How a tensor is coded, in 8 bits.
#[derive(Clone, Copy, PartialEq)]
struct Scale {
    step: f32,
    zero_point: i32,
    /// The least code, less the zero point.
    least: i32,
}

/// Codes with one scale.
struct Codes {
    values: Vec<ValueId>,
    scale: Scale,
}

/// What a value of the graph is to the program.
#[derive(Clone, Copy)]
enum Held {
    /// An input or a constant.
    Real(ValueId),
    Code(ValueId, Scale),
    /// The real number that this code stands for.
    Dequantized(ValueId, Scale),
    /// A result of a node that is yet to be written, kept within these limits.
    Awaited {
        node: usize,
        place: usize,
        limits: [f32; 2],
    },
}

const UNLIMITED: [f32; 2] = [f32::NEG_INFINITY, f32::INFINITY];

/// An operator, with the codes that it reads.
enum Kernel<'a> {
    Quantize(Vec<ValueId>),
    Requantize(Codes),
    Layer(Codes, Rows<'a>),
    /// `Add`, `Sub` or `Mul`.
    Pair(Codes, Binary, Codes),
    Reduce(Codes, Reduction, usize),
    /// `Tanh` or `Sigmoid`.
    Function(Codes, Unary),
    Softmax {
        codes: Codes,
        length: usize,
        beta: f32,
    },
}

struct Rows<'a> {
    shape: Shape,
    /// For each neuron: its weights, their scale, and its bias.
    neurons: Vec<(&'a [i32], f32, i32)>,
}

/// What a kernel gives, and what is left to do once that is cut to the codes' range.
enum Results {
    Integers(Vec<ValueId>),
    /// They are then rounded to integers in this mode.
    Floats(Vec<ValueId>, Mode),
    /// They are within the range already.
    Codes(Vec<ValueId>),
}

struct Lowering<'a> {
    network: &'a Network,
    runtime: Runtime,
    writer: ProgramWriter,
    values: Vec<Held>,
}

pub(in crate::program) fn lower(
    network: &Network,
    runtime: Runtime,
    loading: Arithmetic,
    pace: &mut Pace,
) -> Result<Program> {
    if !network.is_from_tflite() {
        refuse!(
            "{runtime} is known only for .tflite files of int8. The bits of floats depend on its \
             compiler and processor, and may be those of fp32 or fp32+fma"
        );
    }
    let values = (0..network.inputs() as ValueId).map(Held::Real).collect();
    let writer = ProgramWriter::new(loading, network.inputs());
    let mut lowering = Lowering { network, runtime, writer, values };
    for (n, node) in network.graph.nodes.iter().enumerate() {
        pace.spend(node.operands.iter().map(Vec::len).sum())?;
        let results = lowering.node(n, node).map_err(|e| e.at(network.place_of(n)))?;
        lowering.values.extend(results);
    }
    lowering.writer.node = network.graph.nodes.len() - 1;
    let outputs = lowering.reals(&network.graph.outputs)?;
    Ok(lowering.writer.finish(outputs, Format::FP32))
}

impl<'a> Lowering<'a> {
    fn node(&mut self, n: usize, node: &Node) -> Result<Vec<Held>> {
        let awaited = |limits| move |place| Held::Awaited { node: n, place, limits };
        let places = 0..node.width(self.network.layers());
        match &node.operator {
            Operator::Constants { values, .. } => {
                let load = |constant: &Constant| match constant {
                    Constant::Finite(number) => Format::FP32.round(number),
                    Constant::NonFinite(value) => *value,
                };
                Ok(self
                    .writer
                    .numbers(values.iter().map(load))
                    .into_iter()
                    .map(Held::Real)
                    .collect())
            }
            Operator::Quantize { coding, builtin: Some(builtin), .. } => {
                self.quantize(n, &node.operands[0], Scale::of(coding)?, *builtin)
            }
            Operator::Quantize { .. } => self.unknown(n),
            Operator::Dequantize(coding) => {
                let scale = Scale::of(coding)?;
                node.operands[0].iter().map(|&id| self.dequantize(id, scale)).collect()
            }
            Operator::Layer { index, .. } => {
                match self.network.layers()[*index].activation.function() {
                    None => Ok(places.map(awaited(UNLIMITED)).collect()),
                    Some(Unary::Relu) => Ok(places.map(awaited([0.0, f32::INFINITY])).collect()),
                    Some(_) => self.unknown(n),
                }
            }
            _ if let Some([least, most]) = self.limits_of(node) => {
                let limited = |(place, &id): (usize, &ValueId)| match self.values[id as usize] {
                    Held::Awaited { node, place, limits } => {
                        let limits = limits.map(|limit| limit.clamp(least, most));
                        Held::Awaited { node, place, limits }
                    }
                    _ => awaited([least, most])(place),
                };
                Ok(node.operands[0].iter().enumerate().map(limited).collect())
            }
            _ => Ok(places.map(awaited(UNLIMITED)).collect()),
        }
    }

    /// The limits that `node` keeps its operand within, if that is all it does.
    fn limits_of(&self, node: &Node) -> Option<[f32; 2]> {
        match node.operator {
            Operator::Unary(Unary::Relu) => Some([0.0, f32::INFINITY]),
            Operator::Binary(Max) => Some([self.one_constant(&node.operands[1])?, f32::INFINITY]),
            Operator::Binary(Min) => {
                Some([f32::NEG_INFINITY, self.one_constant(&node.operands[1])?])
            }
            _ => None,
        }
    }

    /// The finite constant that all of `values` are, if there is one.
    fn one_constant(&self, values: &[ValueId]) -> Option<f32> {
        let known = |&id: &ValueId| match self.values[id as usize] {
            Held::Real(value) => self.writer.known(value).filter(|value| value.is_finite()),
            _ => None,
        };
        let first = known(&values[0])?;
        values.iter().all(|id| known(id) == Some(first)).then(|| first.to_f32())
    }

    fn dequantize(&mut self, id: ValueId, scale: Scale) -> Result<Held> {
        let centred = self.one_constant(&[id]).map(|code| code - scale.zero_point as f32);
        match (self.values[id as usize], centred) {
            (Held::Code(value, own), _) if own == scale => Ok(Held::Dequantized(value, scale)),
            (_, Some(code)) if scale.codes().any(|own| own as f32 == code) => {
                Ok(Held::Dequantized(self.writer.constant(code.into()), scale))
            }
            _ => refuse!("it dequantizes something other than codes of its own scale"),
        }
    }

    /// Writes the operators whose results `operand` holds. Pooling has a node for each size of window.
    fn quantize(
        &mut self,
        n: usize,
        operand: &[ValueId],
        to: Scale,
        builtin: Builtin,
    ) -> Result<Vec<Held>> {
        let mut by_node = BTreeMap::<usize, Vec<(usize, usize, [f32; 2])>>::new();
        for (k, &id) in operand.iter().enumerate() {
            let (node, place, limits) = match self.values[id as usize] {
                Held::Awaited { node, place, limits } => (node, place, limits),
                _ => (n, k, UNLIMITED),
            };
            by_node.entry(node).or_default().push((k, place, limits));
        }
        let mut codes = vec![Held::Real(0); operand.len()];
        for (node, members) in by_node {
            self.writer.node = node;
            let (kernel, limits) = (self.kernel(node, builtin)?, members[0].2);
            if members.iter().any(|member| member.2 != limits) {
                return self.unknown(node);
            }
            // XNNPACK makes no input's codes, and leaves this pooling to LiteRT's own kernel.
            let is_delegated = self.runtime == Runtime::Litert
                && !matches!(builtin, Builtin::Input | Builtin::AveragePool2d);
            let is_tie = |&limit: &f32| micro::code_of(limit, to) != xnnpack::code_of(limit, to);
            if is_delegated && builtin == Builtin::Relu6 && limits.iter().any(is_tie) {
                refuse!(
                    "RELU6 in litert: 6 is a tie of its codes, which XNNPACK rounds either way"
                );
            }
            let (results, code_of): (_, fn(_, _) -> _) = match is_delegated {
                true => (xnnpack::write(&mut self.writer, kernel, builtin, to), xnnpack::code_of),
                false => (micro::write(&mut self.writer, kernel, builtin, to), micro::code_of),
            };
            let results = results
                .map_err(|e| e.at(format_args!("{} in {}", builtin.name(), self.runtime)))?;
            self.writer.node = n;
            let results = self.finish(results, limits.map(|limit| code_of(limit, to)), to);
            members.into_iter().for_each(|(k, place, _)| codes[k] = Held::Code(results[place], to));
        }
        Ok(codes)
    }

    fn finish(&mut self, results: Results, limits: [i32; 2], to: Scale) -> Vec<ValueId> {
        let (values, mode) = match results {
            Results::Codes(values) if limits == to.ends() => return values,
            Results::Codes(values) | Results::Integers(values) => (values, None),
            Results::Floats(values, mode) => (values, Some(mode)),
        };
        // The limits are integers, so it doesn't matter that they are applied before the rounding.
        let [least, most] = limits.map(|limit| Value::from(f64::from(limit)));
        let raised = self.writer.with_constant(&values, Max, least);
        let limited = self.writer.with_constant(&raised, Min, most);
        match mode {
            Some(mode) => self.writer.convert(&limited, Rounding::new(Format::integer(9), mode)),
            None => limited,
        }
    }

    fn kernel(&mut self, n: usize, builtin: Builtin) -> Result<Kernel<'a>> {
        let node = &self.network.graph.nodes[n];
        let first = &node.operands[0];
        Ok(match node.operator {
            Operator::Quantize { .. } if matches!(builtin, Builtin::Input | Builtin::Quantize) => {
                Kernel::Quantize(self.reals(first)?)
            }
            Operator::Quantize { .. } => Kernel::Requantize(self.codes(first, n)?),
            _ if self.limits_of(node).is_some() => Kernel::Requantize(self.codes(first, n)?),
            Operator::Layer { index, vectors, groups } => {
                match Rows::of(&self.network.layers()[index], Shape { vectors, groups }) {
                    Some(rows) => Kernel::Layer(self.codes(first, n)?, rows),
                    None => return self.unknown(n),
                }
            }
            Operator::Binary(operator @ (Binary::Add | Binary::Sub | Mul)) => {
                Kernel::Pair(self.codes(first, n)?, operator, self.codes(&node.operands[1], n)?)
            }
            Operator::Reduce {
                reduction: reduction @ (Reduction::Mean | Reduction::Max),
                length,
            } => Kernel::Reduce(self.codes(first, n)?, reduction, length),
            Operator::Unary(function @ (Unary::Tanh | Unary::Sigmoid)) => {
                Kernel::Function(self.codes(first, n)?, function)
            }
            Operator::Softmax { length, log: false } => {
                let (scores, beta) = self.without_factor(first).unwrap_or((first.clone(), 1.0));
                Kernel::Softmax { codes: self.codes(&scores, n)?, length, beta }
            }
            _ => return self.unknown(n),
        })
    }

    /// Where `values` are some others times one constant, those others and the constant.
    fn without_factor(&self, values: &[ValueId]) -> Option<(Vec<ValueId>, f32)> {
        let Held::Awaited { node: n, .. } = self.values[values[0] as usize] else { return None };
        let node = Some(&self.network.graph.nodes[n])
            .filter(|own| own.operator == Operator::Binary(Mul))?;
        let other = |&id: &ValueId| match self.values[id as usize] {
            Held::Awaited { node: own, place, limits: UNLIMITED } if own == n => {
                Some(node.operands[0][place])
            }
            _ => None,
        };
        Some((
            values.iter().map(other).collect::<Option<_>>()?,
            self.one_constant(&node.operands[1])?,
        ))
    }

    /// The codes that node `n` reads as `values`. Padding is zero in any scale.
    fn codes(&mut self, values: &[ValueId], n: usize) -> Result<Codes> {
        let (zero, mut scale) = (self.writer.constant(Value::ZERO), None);
        let code = |&id: &ValueId| match self.values[id as usize] {
            Held::Dequantized(value, own) => (*scale.get_or_insert(own) == own).then_some(value),
            Held::Real(value) => (value == zero).then_some(value),
            Held::Code(..) | Held::Awaited { .. } => None,
        };
        match (values.iter().map(code).collect(), scale) {
            (Some(values), Some(scale)) => Ok(Codes { values, scale }),
            _ => self.unknown(n),
        }
    }

    /// `values` as numbers of fp32.
    fn reals(&mut self, values: &[ValueId]) -> Result<Vec<ValueId>> {
        let (mut reals, mut places, mut codes, mut steps) = (vec![], vec![], vec![], vec![]);
        for (k, &id) in values.iter().enumerate() {
            match self.values[id as usize] {
                Held::Real(value) => reals.push(value),
                Held::Dequantized(value, scale) => {
                    reals.push(value);
                    places.push(k);
                    codes.push(value);
                    steps.push(self.writer.constant(scale.step.into()));
                }
                Held::Awaited { node, .. } => return self.unknown(node),
                Held::Code(..) => refuse!("a code is read as a real number"),
            }
        }
        let products = self.writer.pairs(&codes, Mul, &steps);
        places.into_iter().zip(products).for_each(|(k, product)| reals[k] = product);
        Ok(reals)
    }

    fn unknown<T>(&self, n: usize) -> Result<T> {
        let name = self.network.labels.operators.get(n).filter(|name| !name.is_empty());
        let name = name.map_or(self.network.graph.nodes[n].operator.name(), String::as_str);
        refuse!(
            "the bits of {} are not known for this {}; docs/runtimes.md lists the operators on int8 \
             for which they are",
            self.runtime,
            crate::error::excerpt(name, 100)
        )
    }
}

impl Scale {
    fn of(coding: &Coding) -> Result<Self> {
        match (&coding.scales[..], &coding.zero_points[..], coding.code.range()) {
            (&[step], &[zero_point], Some([least, most]))
                if most - least == 255 && step.to_f32() >= f32::MIN_POSITIVE =>
            {
                Ok(Self { step: step.to_f32(), zero_point, least: least - zero_point })
            }
            _ => refuse!("TensorFlow Lite needs codes of 8 bits, with one positive scale"),
        }
    }

    /// The least and the greatest code, less the zero point.
    fn ends(self) -> [i32; 2] {
        [self.least, self.least + 255]
    }

    fn codes(self) -> std::ops::RangeInclusive<i32> {
        self.least..=self.least + 255
    }

    /// The greatest magnitude among those.
    fn reach(self) -> u32 {
        self.least.unsigned_abs().max((self.least + 255).unsigned_abs())
    }

    /// For an operator that only picks codes, or averages them.
    fn require_same(self, other: Self) -> Result<()> {
        if self != other {
            refuse!("its input and its output must have the same scale and zero point");
        }
        Ok(())
    }
}

impl Codes {
    /// The greatest of each run, which is the same in every runtime.
    fn maxima(&self, w: &mut ProgramWriter, length: usize, to: Scale) -> Result<Results> {
        self.scale.require_same(to)?;
        Ok(Results::Codes(join(w, Max, length, &self.values)))
    }
}

impl<'a> Rows<'a> {
    fn of(layer: &'a Layer, shape: Shape) -> Option<Self> {
        let neurons = layer.neurons.iter().map(|neuron| {
            let codes = neuron.codes.as_deref()?;
            let bias = codes.bias.map(|(code, _)| code).or(neuron.bias.is_none().then_some(0))?;
            let fits = codes.weights.iter().all(|&weight| i8::try_from(weight).is_ok());
            fits.then(|| (&codes.weights[..], codes.scale.to_f32(), bias))
        });
        Some(Self { shape, neurons: neurons.collect::<Option<_>>()? })
    }

    /// The greatest magnitude that the sum of each neuron can have, on codes of `scale`.
    fn reaches(&self, scale: Scale) -> impl Iterator<Item = u64> {
        self.neurons.iter().map(move |&(weights, _, bias)| {
            reach_of(weights, scale) + u64::from(bias.unsigned_abs())
        })
    }

    /// The neuron of each of `count` results.
    fn channels(&self, count: usize) -> impl Iterator<Item = usize> + use<> {
        (0..self.neurons.len()).cycle().take(count)
    }
}

fn reach_of(weights: &[i32], scale: Scale) -> u64 {
    weights.iter().map(|weight| u64::from(weight.unsigned_abs() * scale.reach())).sum()
}

fn overflows<T>() -> Result<T> {
    refuse!("with these scales and weights, its 32-bit integers can overflow")
}
