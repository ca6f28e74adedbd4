//! Quantized models, and the runtimes' routines.

use fastrand::Rng;

use super::builder::Builder;
use super::{compare, has_compilers, points};
use crate::c::files;
use crate::model::{
    Activation, Builtin, Code, Coding, Layer, Network, NeuronCodes, Operator, Reduction, random,
};
use crate::number::{Binary, Format, Unary, Value};

/// Neurons with so many weights of so many bits, which read codes of the coding `before`.
fn coded_layer(rng: &mut Rng, neurons: usize, weights: (usize, u32), before: &Coding) -> Layer {
    let neuron = |_| random::coded_neuron(rng, weights, Some(before.scale(0)));
    Layer::new(Activation::None, (0..neurons).map(neuron).collect())
}

/// A padded convolution, a function, pooling and a dense layer, each between codes.
fn network_of_integers(
    rng: &mut Rng,
    (code, bits): (&str, u32),
    side: usize,
    arithmetic: &str,
) -> Network {
    let code: Code = code.parse().unwrap();
    let [least, most] = code.range().unwrap();
    let coding = |rng: &mut Rng, reach: f32| {
        // A power of two makes ties.
        let scale =
            reach / (most - least + 1) as f32 * if rng.bool() { 1.0 } else { 0.5 + rng.f32() };
        Coding::new(code, vec![scale.into()], vec![rng.i32(least / 2 + most / 4..=most / 2)])
    };
    let [first, second, third, last] = [4.0, 16.0, 2.0, 64.0].map(|reach| coding(rng, reach));
    let (mut builder, x) = Builder::new(2 * side * side);
    let x = builder.requantized(&first, &x);
    let x = builder.patches(&x, side);
    let x = builder.layer(coded_layer(rng, 4, (18, bits), &first), side * side, &x);
    let mut x = builder.requantized(&second, &x);
    if most < 1 << 8 {
        x = builder.push(Operator::Unary(Unary::Tanh), &[&x]);
        x = builder.requantized(&third, &x);
        x = builder.push(Operator::Reduce { reduction: Reduction::Max, length: 4 }, &[&x]);
        x = builder.requantized(&third, &x);
    }
    let before = if most < 1 << 8 { &third } else { &second };
    let x = builder.layer(coded_layer(rng, 3, (x.len(), bits), before), 1, &x);
    let outputs = builder.requantized(&last, &x);
    builder.finish(outputs, arithmetic.parse().unwrap())
}

#[test]
fn models_of_integers_give_the_reference_bits() {
    if !has_compilers() {
        return;
    }
    // The sums of the last three pass 2^24, so the program has them in pieces or as exact sums.
    let rng = &mut Rng::with_seed(2);
    for (kind, side) in [
        (("int8", 8), 4),
        (("uint8", 8), 3),
        (("int4", 4), 5),
        (("int8", 10), 24),
        (("int8", 16), 4),
        (("int16", 8), 4),
    ] {
        let network = network_of_integers(rng, kind, side, "fp32+qdq=fused");
        let source = compare(&network, &points(rng, Format::FP16, 20 * network.inputs()));
        assert!(source.contains("net_codes("), "{kind:?}");
    }
    let network = network_of_integers(rng, ("int8", 8), 5, "fp32");
    assert!(!compare(&network, &points(rng, Format::FP16, 500)).contains("net_codes"));
}

/// Products that fp32 rounds onto a tie of the codes, from sums that it may have rounded already.
#[test]
fn a_rescaled_sum_rounds_as_often_as_in_fp32() {
    if !has_compilers() {
        return;
    }
    let (rng, (mut builder, x)) = (&mut Rng::with_seed(6), Builder::new(1));
    let coding = Coding::new("int8".parse().unwrap(), vec![Value::ONE], vec![0]);
    let neuron = |_| {
        let bias = rng.i32(200..400) << rng.choice([0, 16, 17, 18, 22]).unwrap();
        let scale =
            Value::from(((f64::from(rng.i8(..)) + 0.5) / f64::from(bias + rng.i32(-9..9))) as f32);
        let mut neuron = random::coded_neuron(rng, (1, 8), Some(Value::ONE));
        *neuron.codes.as_deref_mut().unwrap() =
            NeuronCodes { weights: vec![1], scale, bias: Some((bias, scale)) };
        neuron
    };
    let x = builder.requantized(&coding, &x);
    let sums = builder.layer(Layer::new(Activation::None, (0..200).map(neuron).collect()), 1, &x);
    let outputs = builder.requantized(&coding, &sums);
    let network = builder.finish(outputs, "fp32+qdq=fused".parse().unwrap());
    let all = Vec::from_iter((-64..64).map(|code| Value::from(f64::from(code))));
    assert!(compare(&network, &all).contains("ef_to_24_bits(sum)"));
}

#[test]
fn a_convolution_needs_no_table_of_its_terms() {
    let network = network_of_integers(&mut Rng::with_seed(3), ("int8", 8), 40, "fp32+qdq=fused");
    let source = files(&network, "net").unwrap().source;
    let tables = source
        .lines()
        .filter(|line| line.starts_with("static const int") && line.contains("ef_node"));
    let length = |line: &str| line.split(['[', ']']).nth(1).unwrap().parse::<usize>().unwrap();
    let others: usize = tables.filter(|line| !line.contains("weights")).map(length).sum();
    assert!((256..600).contains(&others), "{others}");
}

/// Every kernel of `runtime`, each with its results among the outputs.
fn tflite_network(rng: &mut Rng, runtime: &str, side: usize) -> Network {
    use Builtin::*;
    let int8 =
        |scale: f32, zero| Coding::new("int8".parse().unwrap(), vec![scale.into()], vec![zero]);
    let coding =
        |rng: &mut Rng, reach: f32| int8(reach / 256.0 * (0.5 + rng.f32()), rng.i32(-50..50));
    let [first, second, third] = [4.0, 16.0, 20.0 * side as f32].map(|reach| coding(rng, reach));
    let (mut builder, x) = Builder::new(2 * side * side);
    let x = builder.requantized_by(Some(Quantize), &first, &x);
    let patches = builder.patches(&x, side);
    let y = builder.layer(coded_layer(rng, 2, (18, 8), &first), side * side, &patches);
    let y = builder.requantized_by(Some(Conv2d), &second, &y);
    let sums = builder.layer(coded_layer(rng, 3, (y.len(), 8), &second), 1, &y);
    let mut outputs = builder.requantized_by(Some(FullyConnected), &third, &sums);
    let reduce = |reduction| Operator::Reduce { reduction, length: 6 };
    let kernels = [
        (Add, Operator::Binary(Binary::Add), coding(rng, 16.0)),
        (Sub, Operator::Binary(Binary::Sub), coding(rng, 8.0)),
        (Tanh, Operator::Unary(Unary::Tanh), int8(1.0 / 128.0, 0)),
        (MaxPool2d, reduce(Reduction::Max), second.clone()),
        (AveragePool2d, reduce(Reduction::Mean), second.clone()),
        (Mul, Operator::Binary(Binary::Mul), coding(rng, 16.0)),
        (Mean, reduce(Reduction::Mean), coding(rng, 8.0)),
        (Softmax, Operator::Softmax { length: 3, log: false }, int8(1.0 / 256.0, -128)),
        (Softmax, Operator::Softmax { length: 48, log: false }, int8(1.0 / 256.0, -128)),
    ];
    for (builtin, operator, coding) in
        kernels.into_iter().take(if runtime == "litert" { 5 } else { 9 })
    {
        let count = if matches!(operator, Operator::Binary(_)) { 2 } else { 1 };
        let results = builder.push(operator, &[&y[..48], &x[..48]][..count]);
        outputs.extend(builder.requantized_by(Some(builtin), &coding, &results));
    }
    builder.finish(outputs, runtime.parse().unwrap())
}

#[test]
fn the_kernels_of_tensorflow_lite_give_the_reference_bits() {
    if !has_compilers() {
        return;
    }
    let rng = &mut Rng::with_seed(4);
    for (runtime, side) in [("tflite-micro", 5), ("tflite-micro", 25), ("litert", 25)] {
        let mut network = tflite_network(rng, runtime, side);
        let all = points(rng, Format::FP16, 500 / side * network.inputs());
        assert!(compare(&network, &all).contains("net_codes("), "{runtime}");
        if side == 5 {
            // With an output that has no code, the kernels run on floats.
            std::sync::Arc::make_mut(&mut network.graph).outputs.push(0);
            assert!(!compare(&network, &all).contains("net_codes("));
        }
    }
}

#[test]
fn the_routines_of_onnxruntime_give_the_reference_bits() {
    if !has_compilers() {
        return;
    }
    let (rng, (mut builder, x)) = (&mut Rng::with_seed(5), Builder::new(270));
    let functions = [Unary::Tanh, Unary::Sigmoid, Unary::Erf, Unary::Gelu, Unary::GeluTanh];
    let mut outputs =
        Vec::from_iter(functions.into_iter().flat_map(|f| builder.push(Operator::Unary(f), &[&x])));
    outputs.extend(builder.push(Operator::Softmax { length: 5, log: false }, &[&x]));
    let norm = Operator::LayerNorm { length: 18, epsilon: 1e-5f32.into(), inner_type: None };
    outputs.extend(builder.push(norm, &[&x, &x, &x]));
    let neuron = |_| random::coded_neuron(rng, (270, 8), Some(Value::ONE));
    outputs.extend(builder.layer(
        Layer::new(Activation::None, (0..3).map(neuron).collect()),
        1,
        &x,
    ));
    let mut network = builder.finish(outputs, "onnxruntime".parse().unwrap());
    network.labels.onnxruntime = crate::model::Vetting::Passed(Vec::new());
    let all =
        [Format::FP32, Format::ieee(23, 4)].map(|format| points(rng, format, 10 * 270)).concat();
    compare(&network, &all);
}
