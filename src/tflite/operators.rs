//! What each operator of TensorFlow Lite means, in terms of ONNX's.

use super::import::Call;
use super::moving;
use super::schema::Stored;
use crate::error::{Result, refuse};
use crate::model::{Builtin, Operator};
use crate::number::Binary;
use crate::onnx::Setting::{self, Float, Int, Ints, Text};
use crate::onnx::{Element, Tensor};

/// Images have their channels last here, and first in ONNX.
const CHANNELS_FIRST: [i64; 4] = [0, 3, 1, 2];
const CHANNELS_LAST: [i64; 4] = [0, 2, 3, 1];

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind {
    /// `QUANTIZE` and `DEQUANTIZE`, which leave real numbers as they are.
    Convert,
    Reshape,
    /// It moves the values of some operands, by the indices in the others.
    Move,
    /// It has weights, and perhaps biases.
    Layer,
    /// These have the name of ONNX's operator.
    Pool(&'static str),
    Reduce(&'static str),
    Pair(&'static str),
    Function(&'static str),
    /// An activation that may also be fused, with its number as that.
    Limit(i8),
}

pub(super) fn kind_of(operator: &str) -> Option<Kind> {
    use Kind::*;
    Some(match operator {
        "QUANTIZE" | "DEQUANTIZE" => Convert,
        "RESHAPE" | "SQUEEZE" | "EXPAND_DIMS" => Reshape,
        "CONCATENATION" | "PACK" | "UNPACK" | "SPLIT" | "SPLIT_V" | "SLICE" | "STRIDED_SLICE"
        | "PAD" | "PADV2" | "TRANSPOSE" | "GATHER" => Move,
        "FULLY_CONNECTED" | "CONV_2D" | "DEPTHWISE_CONV_2D" => Layer,
        "AVERAGE_POOL_2D" => Pool("AveragePool"),
        "MAX_POOL_2D" => Pool("MaxPool"),
        "MEAN" => Reduce("ReduceMean"),
        "SUM" => Reduce("ReduceSum"),
        "REDUCE_MAX" => Reduce("ReduceMax"),
        "REDUCE_MIN" => Reduce("ReduceMin"),
        "ADD" => Pair("Add"),
        "SUB" | "SQUARED_DIFFERENCE" => Pair("Sub"),
        "MUL" => Pair("Mul"),
        "DIV" => Pair("Div"),
        "MAXIMUM" => Pair("Max"),
        "MINIMUM" => Pair("Min"),
        "PRELU" => Pair("PRelu"),
        "RELU" => Limit(1),
        "RELU_N1_TO_1" => Limit(2),
        "RELU6" => Limit(3),
        "TANH" => Function("Tanh"),
        "LOGISTIC" => Function("Sigmoid"),
        "SOFTMAX" => Function("Softmax"),
        "LOG_SOFTMAX" => Function("LogSoftmax"),
        "LEAKY_RELU" => Function("LeakyRelu"),
        "ELU" => Function("Elu"),
        "GELU" => Function("Gelu"),
        "HARD_SWISH" => Function("HardSwish"),
        "ABS" => Function("Abs"),
        "NEG" => Function("Neg"),
        "EXP" => Function("Exp"),
        "LOG" => Function("Log"),
        "SQRT" | "RSQRT" => Function("Sqrt"),
        "SQUARE" => Function("Identity"),
        "SIN" => Function("Sin"),
        "COS" => Function("Cos"),
        _ => return None,
    })
}

/// Which of a runtime's kernels runs `operator` on codes, if that is known.
pub(super) fn builtin(operator: &str, inputs: &[Option<Stored>]) -> Option<Builtin> {
    let is_float = inputs.first()?.as_ref()?.element.is_float();
    match operator {
        "QUANTIZE" if !is_float => Some(Builtin::Requantize),
        _ => Builtin::ALL.into_iter().find(|builtin| builtin.name() == operator),
    }
}

impl Kind {
    pub fn only_moves(self) -> bool {
        matches!(self, Self::Reshape | Self::Move)
    }

    /// Whether operand `k` holds the values that it works on, and not weights or indices.
    pub fn takes_data_as(self, k: usize, stored: &Stored) -> bool {
        match self {
            Self::Move => !matches!(stored.element, Element::Int32 | Element::Int64),
            Self::Pair(_) => true,
            _ => k == 0,
        }
    }
}

pub(super) fn run(call: &mut Call, kind: Kind) -> Result<Vec<Tensor>> {
    let data = &call.operand(0)?;
    // Each kind of options has the fused activation in another place.
    let (result, activation) = match kind {
        Kind::Move => return moving::run(call),
        Kind::Convert => (data.clone(), None),
        Kind::Reshape => (moving::reshape(call, data, 0)?, None),
        Kind::Layer if call.name == "FULLY_CONNECTED" => (dense(call, data)?, Some(0)),
        Kind::Layer if call.name == "CONV_2D" => (convolution(call, data, false)?, Some(3)),
        Kind::Layer => (convolution(call, data, true)?, Some(4)),
        Kind::Pool(operator) => {
            let kernel = ("kernel_shape", Ints(vec![call.int(4, 0)?, call.int(3, 0)?]));
            (on_images(call, operator, &[data], vec![kernel])?, Some(5))
        }
        Kind::Reduce(operator) => (reduce(call, operator, data)?, None),
        Kind::Pair(operator) => {
            let can_fuse = matches!(operator, "Add" | "Sub" | "Mul" | "Div");
            let other = call.operand(1)?;
            (call.draft.run(operator, &[data, &other], &[])?, can_fuse.then_some(0))
        }
        Kind::Function(operator) => (function(call, operator, data)?, None),
        Kind::Limit(number) => (limit(call, data.clone(), number)?, None),
    };
    // These take a second step.
    let result = match call.name {
        "SQUARE" | "SQUARED_DIFFERENCE" => call.draft.run("Mul", &[&result, &result], &[])?,
        "RSQRT" => call.draft.run("Reciprocal", &[&result], &[])?,
        _ => result,
    };
    let number = activation.map_or(Ok(0), |place| call.options.get(place, 0))?;
    Ok(vec![limit(call, result, number)?])
}

/// Applies the activation with this number.
fn limit(call: &mut Call, data: Tensor, number: i8) -> Result<Tensor> {
    let ends = match number {
        0 => return Ok(data),
        1 => return call.draft.run("Relu", &[&data], &[]),
        2 => [-1.0, 1.0],
        3 => [0.0, 6.0],
        _ => refuse!("its fused activation is none of RELU, RELU6 and RELU_N1_TO_1"),
    };
    let [least, most] = ends.map(|end| Tensor::scalar(Element::Fp32, end));
    call.draft.run("Clip", &[&data, &least, &most], &[])
}

fn dense(call: &mut Call, data: &Tensor) -> Result<Tensor> {
    let weights = call.operand(1)?;
    let (&[_, length @ 1..=usize::MAX], 0) = (&weights.shape[..], call.options.get(1, 0i8)?) else {
        refuse!("its weights are no plain matrix");
    };
    let rows = data.reshaped(vec![data.len() / length, length])?;
    let bias = call.operand(2).ok();
    let operands = Vec::from_iter([&rows, &weights].into_iter().chain(&bias));
    let sums = call.draft.run("Gemm", &operands, &[("transB", Int(1))])?;
    moving::reshape(call, &sums, 0)
}

/// The weights of a depthwise one have the output channels last, and no input channels.
fn convolution(call: &mut Call, data: &Tensor, is_depthwise: bool) -> Result<Tensor> {
    let order = if is_depthwise { [3, 0, 1, 2] } else { CHANNELS_FIRST };
    let weights = transposed(call, &call.operand(1)?, order)?;
    let groups = data.shape.last().and_then(|channels| channels.checked_div(weights.shape[1]));
    let first = 4 + usize::from(is_depthwise);
    let dilations = Ints(vec![call.int(first + 1, 1)?, call.int(first, 1)?]);
    let settings = vec![("dilations", dilations), ("group", Int(groups.unwrap_or(0) as i64))];
    let bias = call.operand(2).ok();
    on_images(call, "Conv", &Vec::from_iter([data, &weights].into_iter().chain(&bias)), settings)
}

/// The options of each operator with windows start with the padding and the strides.
fn on_images(
    call: &mut Call,
    operator: &str,
    operands: &[&Tensor],
    mut settings: Vec<(&str, Setting)>,
) -> Result<Tensor> {
    let padding = if call.options.get(0, 0i8)? == 0 { "SAME_UPPER" } else { "VALID" };
    settings.extend([
        ("auto_pad", Text(padding)),
        ("strides", Ints(vec![call.int(2, 0)?, call.int(1, 0)?])),
    ]);
    let images = transposed(call, operands[0], CHANNELS_FIRST)?;
    let results = call.draft.run(operator, &[&[&images], &operands[1..]].concat(), &settings)?;
    transposed(call, &results, CHANNELS_LAST)
}

fn transposed(call: &mut Call, data: &Tensor, order: [i64; 4]) -> Result<Tensor> {
    call.draft.run("Transpose", &[data], &[("perm", Ints(order.into()))])
}

fn reduce(call: &mut Call, operator: &str, data: &Tensor) -> Result<Tensor> {
    // An axis may be listed twice.
    let from_start = |axis: i64| if axis < 0 { axis + data.rank() as i64 } else { axis };
    let axes = std::collections::BTreeSet::from_iter(call.integers(1)?.into_iter().map(from_start));
    if axes.is_empty() {
        refuse!("it has no axes to reduce");
    }
    let keeps_axes = Int(call.options.get(0, false)?.into());
    call.draft.run(
        operator,
        &[data],
        &[("axes", Ints(Vec::from_iter(axes))), ("keepdims", keeps_axes)],
    )
}

fn function(call: &mut Call, operator: &str, data: &Tensor) -> Result<Tensor> {
    let (mut data, mut settings) = (data.clone(), Vec::new());
    match operator {
        "LeakyRelu" => settings.push(("alpha", Float(call.options.get(0, 0.0)?))),
        "Gelu" if call.options.get(0, false)? => settings.push(("approximate", Text("tanh"))),
        "Softmax"
            if let beta = call.options.get(0, 0f32)?
                && beta != 1.0 =>
        {
            let beta = Tensor::scalar(Element::Fp32, beta.into());
            data = call.draft.apply(Operator::Binary(Binary::Mul), &[&data, &beta])?;
        }
        _ => {}
    }
    call.draft.run(operator, &[&data], &settings)
}
