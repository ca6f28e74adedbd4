//! Seeded quantized models, for tests.

use fastrand::Rng;

use super::Writer;
use crate::model::{
    Activation, Code, Coding, Layer, Network, Neuron, NeuronCodes, Node, Operator, Reduction,
};
use crate::number::{Arithmetic, Real, Rounding, Value};

/// A layer between codes, as a quantizer writes it, amid nodes of any kind. About half of those
/// that can sum in integers do.
pub(crate) fn quantized_graph(
    rng: &mut Rng,
    arithmetic: Arithmetic,
    inputs: usize,
    outputs: usize,
) -> Network {
    let [vectors, groups] = [(); 2].map(|()| rng.choice([1, 1, 1, 2]).unwrap());
    let (width, rows) = (rng.choice([1, 2, 3, 5, 20]).unwrap(), groups * rng.usize(1..=3));
    let (size, pooled) = (vectors * groups * width, rng.choice([1, 1, 2]).unwrap());
    let (before, after) = (coding(rng, 1), coding(rng, vectors * rows));
    let can_fuse = before.code.range().and(after.code.range()).is_some();
    let is_fused = can_fuse && rng.bool();
    let bits = rng.choice([4, 8, 8, 16]).unwrap();
    let unit = rng.bool().then(|| before.scale(0));
    let neurons = (0..rows).map(|_| coded_neuron(rng, (width, bits), unit)).collect();

    let mut writer = Writer::new(rng, inputs);
    if writer.rng.bool() {
        writer.add_any(arithmetic.format(), None);
    }
    let mut newest = writer.operand(size * pooled);
    let index = writer.graph.layers.len();
    writer.graph.layers.push(Layer::new(Activation::None, neurons));
    let mut quantize = |coding: &Coding, is_fused| {
        let saturate = coding.code.range().is_some() || writer.rng.bool();
        Operator::Quantize {
            coding: coding.clone(),
            saturate,
            is_fused,
            inner_type: None,
            builtin: None,
        }
    };
    let operators = [
        Some(quantize(&before, false)),
        (pooled > 1).then_some(Operator::Reduce { reduction: Reduction::Max, length: pooled }),
        Some(Operator::Dequantize(before)),
        Some(Operator::Layer { index, vectors, groups }),
        Some(quantize(&after, is_fused)),
        Some(Operator::Dequantize(after)),
    ];
    for operator in operators.into_iter().flatten() {
        let first = writer.values;
        writer.push(Node { operator, operands: vec![newest], own_type: None, is_pinned: false });
        newest = (first..writer.values).collect();
    }
    // Nothing else may read the sums.
    writer.first_readable = newest[0];
    if writer.rng.bool() {
        writer.add_any(arithmetic.format(), None);
    }
    writer.finish(outputs).with_arithmetic(arithmetic)
}

/// Codes that reach about as far as most values do, with one scale or with `size` of them.
pub(crate) fn coding(rng: &mut Rng, size: usize) -> Coding {
    let names = [
        "int8", "uint8", "int8", "uint8", "int4", "uint2", "int16", "uint16", "e4m3fn", "e5m2",
        "e2m1fn",
    ];
    let code: Code = rng.choice(names).unwrap().parse().unwrap();
    let ([least, most], count) = (code.range().unwrap_or([0; 2]), rng.choice([1, size]).unwrap());
    let step = 4.0 / code.format().limit().to_f32();
    // A power of two makes ties.
    let scale = |_| {
        Value::from(if rng.bool() { step * (0.5 + rng.f32()) } else { step.log2().ceil().exp2() })
    };
    let scales = (0..count).map(scale).collect();
    let zero_point = |_| [least, (least + most + 1) / 2, rng.i32(least..=most)][rng.usize(..3)];
    Coding::new(code, scales, (0..count).map(zero_point).collect())
}

/// A neuron of `width` weights of so many `bits`, whose parameters are below 2. It has a bias if it
/// is given the scale of its inputs.
pub(crate) fn coded_neuron(
    rng: &mut Rng,
    (width, bits): (usize, u32),
    input_scale: Option<Value>,
) -> Neuron {
    let (single, most) = (Rounding::SINGLE, (1 << (bits - 1)) - 1);
    let scale = Value::from((0.5 + rng.f32()) / most as f32);
    let weights = Vec::from_iter((0..width).map(|_| rng.i32(-most..=most)));
    let unit = input_scale.map(|input_scale| single.mul(input_scale, scale));
    let bias = unit.map(|unit| (((rng.f64() * 2.0 - 1.0) / unit.to_f64()) as i32, unit));
    let value = |(code, scale): (i32, Value)| Real::of(single.mul(f64::from(code).into(), scale));
    let neuron =
        Neuron::dense(weights.iter().map(|&code| value((code, scale))).collect(), bias.map(value));
    Neuron { codes: Some(Box::new(NeuronCodes { weights, scale, bias })), ..neuron }
}
