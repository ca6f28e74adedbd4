//! Seeded networks that a runtime takes, for tests.

use fastrand::Rng;

use super::{Writer, coded_neuron, quantized_graph};
use crate::model::{
    Activation, Builtin, Code, Coding, Layer, Network, Neuron, Node, Operator, Reduction, ValueId,
    Vetting,
};
use crate::number::{Arithmetic, Binary, Format, Real, Runtime, Unary, Value};
use crate::program::Program;

/// Its parameters are modest, so that most results are finite.
const PARAMETERS: Format = Format::ieee(6, 3);

/// A network in `arithmetic`, which is a runtime.
pub(crate) fn for_runtime(
    rng: &mut Rng,
    arithmetic: Arithmetic,
    inputs: usize,
    outputs: usize,
) -> Network {
    loop {
        let mut network = match arithmetic.runtime().unwrap() {
            Runtime::Onnxruntime if rng.u8(..6) == 0 => {
                quantized_graph(rng, Format::FP32.into(), inputs, outputs)
            }
            Runtime::Onnxruntime => Writer::new(rng, inputs).with_floats().finish(outputs),
            _ => Writer::new(rng, inputs).with_codes().finish(outputs),
        };
        if !network.is_from_tflite() {
            network.labels.onnxruntime = Vetting::Passed(Vec::new());
        }
        if Program::lower(&network, Some(arithmetic)).is_ok() {
            return network.with_arithmetic(arithmetic);
        }
    }
}

/// The real values of some codes.
#[derive(Clone)]
struct Coded {
    values: Vec<ValueId>,
    coding: Coding,
}

impl Writer<'_> {
    /// Returns the node's values.
    fn apply(&mut self, operator: Operator, operands: Vec<Vec<ValueId>>) -> Vec<ValueId> {
        let first = self.values;
        self.push(Node { operator, operands, own_type: None, is_pinned: false });
        (first..self.values).collect()
    }

    fn apply_layer(&mut self, layer: Layer, operand: Vec<ValueId>) -> Vec<ValueId> {
        let index = self.graph.layers.len();
        self.graph.layers.push(layer);
        self.apply(Operator::Layer { index, vectors: 1, groups: 1 }, vec![operand])
    }

    /// Mostly the nodes for which onnxruntime has steps of its own, at each length where those change.
    fn with_floats(mut self) -> Self {
        use Unary::{Erf, Gelu, GeluTanh, Sigmoid, Tanh};
        for _ in 0..self.rng.usize(1..=4) {
            let length = self.rng.choice([2, 3, 7, 8, 9, 13, 16]).unwrap();
            let (operator, operands, size) = match self.rng.u8(..12) {
                0..=3 => {
                    let function = self.rng.choice([Tanh, Sigmoid, Erf, Gelu, GeluTanh]);
                    (Operator::Unary(function.unwrap()), 1, 2)
                }
                4 => (Operator::Softmax { length, log: false }, 1, length),
                5 => {
                    let (epsilon, inner_type) = (Value::from(0.01f32), None);
                    let operator = Operator::LayerNorm { length, epsilon, inner_type };
                    (operator, self.rng.usize(2..=3), length)
                }
                6..=8 => {
                    let width = self.rng.choice([2, 2, 3, 3, 5, 5, 257]).unwrap();
                    let mut number = || Real::of(super::value(self.rng, PARAMETERS));
                    let neuron =
                        |_| Neuron::dense((0..width).map(|_| number()).collect(), Some(number()));
                    let neurons = (0..2).map(neuron).collect();
                    let (activation, operand) = (super::activation(self.rng), self.operand(width));
                    self.apply_layer(Layer::new(activation, neurons), operand);
                    continue;
                }
                _ => {
                    self.add_any(PARAMETERS, None);
                    continue;
                }
            };
            let operands = (0..operands).map(|_| self.operand(size)).collect();
            self.apply(operator, operands);
        }
        self
    }

    /// A few operators of TensorFlow Lite, as its reader writes them.
    fn with_codes(mut self) -> Self {
        let (coding, first) =
            (self.any_coding(), self.rng.choice([Builtin::Input, Builtin::Quantize]));
        let mut tensors = vec![self.code((0..self.values).collect(), coding, first.unwrap())];
        for _ in 0..self.rng.usize(1..=4) {
            let other = self.rng.choice(&tensors).unwrap().clone();
            let (real, coding, builtin) = self.builtin(&tensors[tensors.len() - 1], &other);
            tensors.push(self.code(real, coding, builtin));
        }
        self.first_readable = tensors[tensors.len() - 1].values[0];
        self
    }

    /// An operator's real results, and a coding that it allows.
    fn builtin(&mut self, x: &Coded, other: &Coded) -> (Vec<ValueId>, Coding, Builtin) {
        use Builtin::*;
        let builtin = match self.rng.u8(..3) {
            0 => FullyConnected,
            _ => self.rng.choice(Builtin::ALL).unwrap(),
        };
        let (length, mut coding) =
            (self.rng.choice([2, 3, 3, 4, 5, 40]).unwrap(), self.any_coding());
        let mut some = |of: &Coded, count: usize| {
            Vec::from_iter((0..count).map(|_| *self.rng.choice(&of.values).unwrap()))
        };
        let (run, runs, others) = (some(x, length), some(x, 2 * length), some(other, length));
        let reduce = |reduction| (Operator::Reduce { reduction, length }, vec![runs]);
        let pair = |operator| (Operator::Binary(operator), vec![run.clone(), others]);
        let map = |function| (Operator::Unary(function), vec![run.clone()]);
        let (operator, operands) = match builtin {
            Input | Quantize | Requantize => return (run, coding, Requantize),
            FullyConnected | Conv2d | DepthwiseConv2d => {
                // The sums of so long a row are not exact in fp32.
                let width = if self.rng.u8(..30) == 0 { 2500 } else { length };
                let neuron = |_| coded_neuron(self.rng, (width, 8), Some(x.coding.scale(0)));
                let neurons = (0..3).map(neuron).collect();
                let activation = self.rng.choice([Activation::None, Activation::Relu]).unwrap();
                let row = run.into_iter().cycle().take(width).collect();
                return (self.apply_layer(Layer::new(activation, neurons), row), coding, builtin);
            }
            AveragePool2d | Mean => reduce(Reduction::Mean),
            MaxPool2d | ReduceMax => reduce(Reduction::Max),
            Add => pair(Binary::Add),
            Sub => pair(Binary::Sub),
            Mul => pair(Binary::Mul),
            Relu | Relu6 => map(Unary::Relu),
            Tanh => map(Unary::Tanh),
            Logistic => map(Unary::Sigmoid),
            Softmax => (Operator::Softmax { length, log: false }, vec![run.clone()]),
        };
        match builtin {
            AveragePool2d | MaxPool2d | ReduceMax | Relu6 => coding = x.coding.clone(),
            Tanh => coding = int8(1.0 / 128.0, 0),
            Logistic | Softmax => coding = int8(1.0 / 256.0, -128),
            _ => {}
        }
        (self.apply(operator, operands), coding, builtin)
    }

    /// A power of two makes ties.
    fn any_coding(&mut self) -> Coding {
        let step = if self.rng.bool() { 1.0 / 32.0 } else { (0.5 + self.rng.f32()) / 40.0 };
        int8(step, [-128, 0, 0, self.rng.i32(-128..128)][self.rng.usize(..4)])
    }

    fn code(&mut self, real: Vec<ValueId>, coding: Coding, builtin: Builtin) -> Coded {
        let quantize = Operator::quantize(coding.clone(), Some(builtin));
        let codes = self.apply(quantize, vec![real]);
        Coded { values: self.apply(Operator::Dequantize(coding.clone()), vec![codes]), coding }
    }
}

fn int8(step: f32, zero_point: i32) -> Coding {
    Coding::new(Code::Integer { bits: 8, is_signed: true }, vec![step.into()], vec![zero_point])
}
