//! Seeded networks for tests: chains, and graphs with every operator.

mod quantized;
mod runtimes;

use fastrand::Rng;
pub(crate) use quantized::{coded_neuron, coding, quantized_graph};
pub(crate) use runtimes::for_runtime;

use super::{
    Activation, Calibration, Constant, Graph, Labels, Layer, Network, Neuron, Node, Operator,
    Reduction, ValueId,
};
use crate::number::{Arithmetic, Binary, Format, Mode, Real, Rounding, Unary, Value};
use crate::program::Program;

/// Every modifier, alone and in company, mostly on tiny formats.
pub(crate) fn arithmetics() -> impl Iterator<Item = Arithmetic> {
    let names = "p2q3 p1q2 p3q4 p1q4 e5m2 e2m1fn e3m2fn e4m3fn e4m3fnuz p2q4+sat e4m3fn+sat p2q3+ftz
        p2q4+round=away p2q4+round=zero p2q3+round=up e4m3fn+round=down p2q4+round=odd+ftz
        p2q4+fma p2q3+fma+order=reverse e4m3fn+fma+round=up p2q4+fma+ftz+sat e5m2+acc=fp16
        e4m3fn+acc=fp32+sat p3q4+acc=p1q3 p3q4+acc=p2q4+order=bias-first e5m2+acc=e4m3fn+fma
        e2m3fn+acc=p3q3 p2q4+acc=p6q3+ftz+order=reverse p2q4+acc=e2m3fn p2q4+acc=p5 p3q4+weights=e2m1fn
        p2q4+order=bias-first p2q4+order=reverse p2q4+order=pairwise e4m3fn+order=pairwise+round=zero
        e4m3fn+unit=h100 e5m2+unit=h100+sat fp16+unit=v100 bf16+unit=a100 bf16 fp16+acc=fp32
        binary8p4se binary6p3sf binary6p3se+round=down binary10p3se+ftz e5m2+unit=ada";
    parsed(names).chain(quantizing_arithmetics()).chain(hardware_arithmetics())
}

/// Fixed point, tapered formats and exact sums, on tiny formats.
pub(crate) fn hardware_arithmetics() -> impl Iterator<Item = Arithmetic> {
    parsed(
        "fixed7i3 fixed6i4+sat+round=even fixed7i3+round=zero+fma fixed6i2+acc=fixed11i4+round=up
        p2q4+acc=fixed8i3+order=bias-first fixed6i3+acc=exact posit8 posit6e0+order=pairwise
        posit6e3+acc=exact hif8 e4m3fn+acc=exact",
    )
}

/// Each kind of quantizer, and `+bias`, mostly on tiny formats.
pub(crate) fn quantizing_arithmetics() -> impl Iterator<Item = Arithmetic> {
    parsed(
        "p4q4+quant=mxfp4 p3q4+quant=e2m1fn/mx-up+sat p5q4+quant=int4/mx p4q4+quant=nvfp4
        p4q4+quant=int4/row p3q4+quant=e2m3fn/tensor+acc=p5q5+round=zero p4q3+weights=int3/row+ftz
        e5m2+weights=e2m1fn+activations=mxfp6+order=pairwise p5q4+quant=e4m3fn/row+unit=h100
        p3q4+activations=e2m1fn+bias=after e4m3fn+acc=fp16+bias=after+order=reverse mxint8",
    )
}

/// Scaled quantizers on the formats in use, and at the ends of what is allowed.
pub(crate) fn scaled_arithmetics() -> impl Iterator<Item = Arithmetic> {
    parsed(
        "mxfp8 mxfp6+fma mxfp4+acc=bf16 mxint8 nvfp4 e4m3fn/mx-up int8/mx-up e4m3fn/row int8/tensor
        int2/row int2/mx int12/row int16/row int16/mx e5m2/tensor+round=up+sat bf16/row mxfp8+ftz
        fp32+quant=mxint8 fp32+quant=e5m2/mx-up fp32+quant=bf16/mx fp32+quant=nvfp4+fma
        fp32+quant=fp32/row fp32+quant=int8/row fp16+quant=mxint8 fp16+weights=int4/row
        fp16+weights=mxint8+activations=int8/row fp32+weights=int4/tensor+activations=mxint8
        fp16+activations=nvfp4+acc=fp16 bf16+weights=mxfp4+activations=e4m3fn e4m3fn+quant=mxfp4
        e4m3fn/row+unit=h100 fp32+quant=fp16/tensor+unit=a100 mxfp8+order=pairwise
        int4/row+order=reverse nvfp4+order=bias-first mxfp8+acc=fp64",
    )
}

pub(crate) fn parsed(names: &str) -> impl Iterator<Item = Arithmetic> {
    names.split_whitespace().map(|name| name.parse().unwrap())
}

/// Values in stretches of about one size, as in a block. Most sizes are near 1, and the others are
/// anywhere up to 2^`highest`.
pub(crate) fn tensor(rng: &mut Rng, format: Format, count: usize, highest: i32) -> Vec<Value> {
    let range = format.last_place()..=format.limit().exponent().min(highest);
    let (is_wild, mut top, mut values) = (rng.u8(..3) == 0, 0, Vec::new());
    for place in 0..count {
        if is_wild && (place % 32 == 0 || rng.u8(..50) == 0) {
            let anywhere = rng.i32(range.clone());
            top = rng.choice([*range.start() + 8, *range.end(), anywhere, anywhere]).unwrap();
        }
        // Few bits make ties, and a value just below a power of two saturates or rounds up.
        let numbers =
            [0.0, 2.0 - 1e-9, f64::from(rng.u8(..64)) / 32.0, rng.f64() * 2.0, rng.f64() / 99.0];
        let value = Value::from(rng.choice(numbers).unwrap()).scaled(top).with_sign(rng.bool());
        values.push(Rounding::new(format, Mode::Zero).round(value));
    }
    values
}

/// Two layers, with a hidden one of more than a block.
pub(crate) fn wide_chain(rng: &mut Rng, arithmetic: Arithmetic, inputs: usize) -> Network {
    let hidden = rng.usize(33..=70);
    let first = rng.choice([Activation::Relu, Activation::None]).unwrap();
    let layers = [(inputs, hidden, first), (hidden, 2, Activation::None)].map(
        |(width, count, activation)| {
            let highest = rng.choice([0, 0, 0, 100]).unwrap();
            let neuron = |_| {
                let numbers = tensor(rng, arithmetic.format(), width + 1, highest).into_iter();
                let mut weights = Vec::from_iter(numbers.map(Real::of));
                let bias = weights.pop();
                Neuron::dense(weights, bias)
            };
            Layer::new(activation, (0..count).map(neuron).collect())
        },
    );
    Network::new(inputs, layers.into()).unwrap().with_arithmetic(arithmetic)
}

/// The same network with a calibration, which is often too small, and may be 0.
pub(crate) fn calibrated(rng: &mut Rng, network: Network) -> Network {
    let amax = |_| Value::from(rng.choice([0.0, 0.3, 1.0, 1.7, 40.0f32]).unwrap());
    let amax = network.matrix_layers().map(amax).collect();
    network.with_calibration(Some(Calibration { rows: 1, sha256: String::new(), amax })).unwrap()
}

/// Zero, an end of the range, or a value from anywhere in it; but most often one near 1.
pub(crate) fn value(rng: &mut Rng, format: Format) -> Value {
    let largest = format.largest().unwrap();
    let magnitude = match rng.u8(..12) {
        0 => Value::ZERO,
        1 => [largest, format.smallest().unwrap(), Value::ONE, Value::ONE][rng.usize(..4)],
        2..=4 => {
            format.advance(Value::ZERO, rng.u128(..=format.steps(Value::ZERO, largest).unwrap()))
        }
        _ => format.round(&(rng.f64() * 2.0).try_into().unwrap()).min(largest),
    };
    if magnitude == largest { format.end(rng.bool()) } else { magnitude.with_sign(rng.bool()) }
}

/// Up to three sparse layers, whose parameters are values of the arithmetic's format.
pub(crate) fn chain(
    rng: &mut Rng,
    arithmetic: Arithmetic,
    inputs: usize,
    outputs: usize,
) -> Network {
    let (mut width, depth) = (inputs, rng.usize(1..=3));
    let layers = (1..=depth).map(|layer| {
        let neurons = if layer == depth { outputs } else { rng.usize(1..=6) };
        let neuron = |_| {
            let reads: Vec<_> = (0..width).filter(|_| rng.u8(..5) > 0).collect();
            let mut number = || Real::of(value(rng, arithmetic.format()));
            let terms: Vec<_> = reads.into_iter().map(|input| (input, number())).collect();
            Neuron::sparse(terms, Some(number()))
        };
        let neurons: Vec<_> = (0..neurons).map(neuron).collect();
        width = neurons.len();
        Layer::new(activation(rng), neurons)
    });
    Network::new(inputs, layers.collect()).unwrap().with_arithmetic(arithmetic)
}

/// Dense layers of these `widths`, the inputs first. On the unit cube about half of the neurons bend.
pub(crate) fn dense(
    rng: &mut Rng,
    arithmetic: Arithmetic,
    widths: &[usize],
    activation: Activation,
) -> Network {
    let layers = widths.windows(2).enumerate().map(|(layer, pair)| {
        let reach = 3.0 / (pair[0] as f64).sqrt();
        let mut number = || {
            let weight = (reach * (2.0 * rng.f64() - 1.0)).try_into().unwrap();
            Real::of(arithmetic.format().round(&weight))
        };
        let neuron =
            |_| Neuron::dense(Vec::from_iter((0..pair[0]).map(|_| number())), Some(number()));
        let own = if layer + 2 == widths.len() { Activation::None } else { activation };
        Layer::new(own, (0..pair[1]).map(neuron).collect())
    });
    Network::new(widths[0], layers.collect()).unwrap().with_arithmetic(arithmetic)
}

/// A few nodes of any kind, which read any earlier values.
pub(crate) fn graph(
    rng: &mut Rng,
    arithmetic: Arithmetic,
    inputs: usize,
    outputs: usize,
) -> Network {
    let mut writer = Writer::new(rng, inputs);
    for _ in 0..writer.rng.usize(1..=6) {
        writer.add_any(arithmetic.format(), None);
    }
    writer.finish(outputs).with_arithmetic(arithmetic)
}

/// A chain or a graph in which most matrix layers have an arithmetic of their own.
pub(crate) fn layered(
    rng: &mut Rng,
    arithmetic: Arithmetic,
    inputs: usize,
    outputs: usize,
) -> Network {
    let choices: Vec<_> =
        arithmetics().filter(|own| own.accumulator_format().is_bounded()).collect();
    loop {
        let mut network = [chain, graph][rng.usize(..2)](rng, arithmetic, inputs, outputs);
        for k in 0..network.matrix_layers().count() {
            let own = rng.choice(&choices).filter(|_| rng.u8(..4) > 0);
            network.layer_arithmetics.extend(own.map(|&own| (k, own)));
        }
        // The ends of the format's range must load, as they are among the inputs.
        let largest = Real::of(arithmetic.format().limit());
        let loads = network.loading(None, None).is_ok_and(|loading| loading.load(&largest).is_ok());
        if loads && !network.layer_arithmetics.is_empty() && Program::lower(&network, None).is_ok()
        {
            return network;
        }
    }
}

/// A graph whose nodes have types of their own, with inputs in `input_type`.
pub(crate) fn mixed_graph(
    rng: &mut Rng,
    input_type: Format,
    inputs: usize,
    outputs: usize,
) -> Network {
    let mut writer = Writer::new(rng, inputs);
    writer.graph.input_type = Some(input_type);
    for _ in 0..writer.rng.usize(2..=6) {
        let own_type = writer.rng.choice([Format::FP16, Format::BF16, Format::FP32]);
        // These parameters load in every one of the types.
        writer.add_any(Format::ieee(7, 4), own_type);
    }
    writer.finish(outputs)
}

/// Every function, with parameters of both signs.
pub(crate) fn function(rng: &mut Rng) -> Unary {
    use Unary::*;
    let [alpha, beta] =
        [(); 2].map(|()| Value::from(rng.choice([0.2f32, 1.5, 0.5, -0.75]).unwrap()));
    let exponent = Value::from(rng.choice([2.0, 3.0, -1.0, -2.0, 0.5, 1.5, 0.0]).unwrap());
    let with_parameters = [
        LeakyRelu { alpha },
        Elu { alpha },
        Selu { alpha, gamma: beta },
        Celu { alpha },
        Swish { alpha },
        HardSigmoid { alpha, beta },
        Pow { exponent },
    ];
    let plain = [
        Relu, Step, Sigmoid, Tanh, Abs, Neg, Sign, Floor, Ceil, Round, Gelu, GeluTanh, Mish,
        HardSwish, Softplus, Softsign, Exp, Log, Sqrt, Reciprocal, Sin, Cos, Erf,
    ];
    rng.choice([&with_parameters[..], &plain].concat()).unwrap()
}

fn inner_type(rng: &mut Rng) -> Option<Format> {
    rng.choice([Format::FP16, Format::BF16, Format::FP32]).filter(|_| rng.u8(..4) > 0)
}

fn activation(rng: &mut Rng) -> Activation {
    use Activation::{None, Relu, Sigmoid, Step, Tanh};
    [None, None, None, Relu, Relu, Relu, Relu, Step, Step, Tanh, Sigmoid][rng.usize(..11)]
}

struct Writer<'a> {
    rng: &'a mut Rng,
    graph: Graph,
    values: ValueId,
    /// No new node reads a value before this one.
    first_readable: ValueId,
}

impl<'a> Writer<'a> {
    fn new(rng: &'a mut Rng, inputs: usize) -> Self {
        Self {
            rng,
            graph: Graph { inputs, ..Graph::default() },
            values: inputs as ValueId,
            first_readable: 0,
        }
    }

    fn finish(mut self, outputs: usize) -> Network {
        self.graph.outputs = self.operand(outputs);
        self.graph.outputs[0] = self.values - 1;
        Network::of_graph(self.graph, Labels::default()).unwrap()
    }

    /// Any values, but most often recent ones, so that the graph has depth.
    fn operand(&mut self, size: usize) -> Vec<ValueId> {
        let all = self.values - self.first_readable;
        let reach = |rng: &mut Rng| if rng.u8(..4) == 0 { all } else { all.min(5) };
        (0..size)
            .map(|_| {
                let reach = reach(self.rng);
                self.values - 1 - self.rng.u32(..reach)
            })
            .collect()
    }

    /// Adds a node, whose parameters are values of `format`.
    fn add_any(&mut self, format: Format, mut own_type: Option<Format>) {
        use Binary::*;
        use Reduction::{Mean, Sum};
        let rng = &mut *self.rng;
        let (runs, length) = (rng.usize(1..=2), rng.usize(1..=5));
        let (operator, operands) = match rng.u8(..20) {
            0..=4 => return self.add_layer(format, own_type),
            5..=7 => (Operator::Unary(function(rng)), 1),
            8..=10 => (Operator::Binary(rng.choice([Add, Sub, Mul, Div, PRelu]).unwrap()), 2),
            11 => (Operator::Binary(rng.choice([Min, Max, Less, LessOrEqual, Equal]).unwrap()), 2),
            12 => (Operator::Where, 3),
            13 => {
                own_type = rng.choice([Format::E4M3FN, Format::E5M2]);
                (Operator::Cast { saturate: rng.bool() }, 1)
            }
            14 => {
                let reduction = rng.choice([Sum, Mean, Reduction::Min, Reduction::Max]).unwrap();
                (Operator::Reduce { reduction, length }, 1)
            }
            15 => (Operator::Products { length }, 2),
            16 => (Operator::Softmax { length, log: rng.bool() }, 1),
            17 => {
                let epsilon = rng.choice([1e-5f32, 0.25]).unwrap().into();
                let inner_type = own_type.and_then(|_| inner_type(rng));
                (Operator::LayerNorm { length, epsilon, inner_type }, rng.usize(2..=3))
            }
            _ => {
                let constant = |_| match rng.u8(..12) {
                    0 => Constant::NonFinite(
                        rng.choice([Value::INFINITY, -Value::INFINITY, Value::NAN]).unwrap(),
                    ),
                    _ => value(rng, format).into(),
                };
                (
                    Operator::Constants {
                        values: (0..runs).map(constant).collect(),
                        saturate: rng.bool(),
                    },
                    0,
                )
            }
        };
        let operands = (0..operands).map(|_| self.operand(runs * length)).collect();
        self.push(Node { operator, operands, own_type, is_pinned: false });
    }

    fn add_layer(&mut self, format: Format, own_type: Option<Format>) {
        let rng = &mut *self.rng;
        let [vectors, groups] = [(); 2].map(|()| rng.choice([1, 1, 1, 2]).unwrap());
        let (width, neurons) = (rng.usize(1..=6), groups * rng.usize(1..=3));
        let mut number = || Real::of(value(rng, format));
        let neuron = |_| Neuron::dense((0..width).map(|_| number()).collect(), Some(number()));
        let neurons = (0..neurons).map(neuron).collect();
        let operator = Operator::Layer { index: self.graph.layers.len(), vectors, groups };
        self.graph.layers.push(Layer::new(activation(rng), neurons));
        let operands = vec![self.operand(vectors * groups * width)];
        self.push(Node { operator, operands, own_type, is_pinned: false });
    }

    fn push(&mut self, node: Node) {
        self.values += node.width(&self.graph.layers) as ValueId;
        self.graph.nodes.push(node);
    }
}
