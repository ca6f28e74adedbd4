//! Models that run on floats, in every format.

use fastrand::Rng;

use super::builder::Builder;
use super::{compare, has_compilers, points};
use crate::model::random::{self, parsed};
use crate::model::{Activation, Layer, Network, Operator};
use crate::number::{Arithmetic, Binary, Format, Summation, Unary, Value};
use crate::program::Program;

fn is_writable(network: &Network) -> bool {
    network.arithmetics(None).unwrap().iter().all(|own| {
        own.accumulator_format().is_bounded() && !matches!(own.summation(), Summation::Blocks(_))
    })
}

/// Compares one in `every` of the networks of a seed.
fn compare_random_networks(seed: u64, every: usize) {
    let usual = parsed(
        "fp32 fp32+fma fp64 fp64+fma fp16 fp32+round=up+ftz fp64+round=odd+sat p30q8+fma bf16+acc=fp64 fp64+acc=fp32
        fixed16i6 fixed32i12+sat fixed20i4+acc=fixed32i20+fma posit32 posit16e1+acc=exact bf16+acc=exact
        fixed12i4+acc=posit16 fp32+acc=fixed24i8 hif8+round=odd+acc=exact fp16+quant=posit8 fp32+quant=fixed8i3",
    );
    let (rng, mut networks) = (&mut Rng::with_seed(seed), Vec::new());
    for arithmetic in random::arithmetics().chain(usual) {
        let kinds =
            [random::graph, random::chain, random::graph, random::layered, random::quantized_graph];
        let network = rng.choice(kinds).unwrap()(rng, arithmetic, 3, 3);
        networks.push(if rng.u8(..4) == 0 { random::calibrated(rng, network) } else { network });
    }
    networks.extend(random::scaled_arithmetics().map(|own| random::wide_chain(rng, own, 40)));
    networks.extend([Format::FP16, Format::FP32].map(|own| random::mixed_graph(rng, own, 3, 3)));
    networks.retain(|network| is_writable(network) && Program::lower(network, None).is_ok());
    assert!(networks.len() > 80);
    for network in networks.iter().step_by(every) {
        let format = network.arithmetic_or(None).unwrap().format();
        compare(network, &points(rng, format, 60 * network.inputs()));
    }
}

#[test]
fn random_networks_give_the_reference_bits() {
    if has_compilers() {
        compare_random_networks(0, 3);
    }
}

#[test]
#[ignore = "takes minutes"]
fn many_random_networks_give_the_reference_bits() {
    assert!(has_compilers());
    (1..6).for_each(|seed| compare_random_networks(seed, 1));
}

/// Each function, at ties where it has any, and at the ends of its range.
fn compare_functions(arithmetic: Arithmetic, count: usize) {
    use Unary::*;
    let number = Value::from;
    let powers = [3.0, -1.0, -2.0, 0.5, 1.5, 0.0, 0.3f32.into(), 1075.0, -1e30];
    let others = [
        Elu { alpha: number(1.0 + 2f64.powi(-11)) },
        Elu { alpha: number(1.5) },
        Selu { alpha: 1.673_263_2f32.into(), gamma: 1.050_701f32.into() },
        Celu { alpha: number(-0.75) },
        Swish { alpha: number(-0.1) },
        LeakyRelu { alpha: number(0.1) },
        HardSigmoid { alpha: 0.2f32.into(), beta: number(0.5) },
    ];
    let functions =
        Unary::ALL.into_iter().chain(others).chain(powers.map(|e| Pow { exponent: number(e) }));
    let (mut builder, x) = Builder::new(1);
    let outputs = functions.flat_map(|f| builder.push(Operator::Unary(f), &[&x])).collect();

    let (format, rng) = (arithmetic.format(), &mut Rng::with_seed(count as u64));
    let (smallest, largest) = (format.smallest().unwrap(), format.limit());
    let mut all = vec![smallest, format.advance(smallest, 2), largest, Value::INFINITY, Value::NAN];
    let edges = [0.0, 0.5, 1.0, 1.5, 2.0, 2.5, 3.0, 9.0, 14.0, 38.5, 103.5, 709.5, 745.0, 4096.0];
    all.extend(edges.map(number));
    // Its sigmoid is within 2^-72 of a tie of fp32, which no estimate in doubles can settle.
    all.push(number(1.5).scaled(-23));
    // The doubles that lie nearest to a multiple of π/2.
    all.extend([number(std::f64::consts::PI), number(6_381_956_970_095_103.0).scaled(797)]);
    all.extend((0..count).map(|_| number(rng.f64()).scaled(rng.i32(-3..6))));
    all.extend(points(rng, format, count));
    compare(
        &builder.finish(outputs, arithmetic),
        &Vec::from_iter(all.iter().flat_map(|&x| [x, -x])),
    );
}

#[test]
fn every_function_is_correctly_rounded() {
    if has_compilers() {
        parsed("fp32 fp64 fp16+ftz e4m3fn fixed12i8 posit12e3")
            .for_each(|arithmetic| compare_functions(arithmetic, 25));
    }
}

#[test]
#[ignore = "takes minutes"]
fn every_function_is_correctly_rounded_at_many_points() {
    assert!(has_compilers());
    let arithmetics = parsed(
        "fp32 fp64 fp16 bf16+sat p30q8 p2q8 p40q11+ftz binary10p3se e2m1fn hif8 posit16 posit32e3
        fixed32i16+round=up fixed16i6+round=zero+sat fixed10i7+round=even fixed24i12+round=odd",
    );
    arithmetics.for_each(|arithmetic| compare_functions(arithmetic, 2000));
}

#[test]
fn every_operation_rounds_in_every_mode() {
    if !has_compilers() {
        return;
    }
    let names =
        "fp32+fma fp64+fma fp16+round=away+fma e4m3fn+round=down+fma p23q8+round=odd+fma+ftz
        fp32+round=zero+fma fp64+round=up+fma p40q6+sat+fma posit32e3+fma posit6e3 posit5e0+sat
        hif8+round=even+fma fixed32i4+round=away+fma fixed12i8+round=zero fixed9i3+sat+round=up
        fp64+acc=fixed12i5+round=zero+fma fp64+acc=exact posit32+acc=exact";
    for arithmetic in parsed(names) {
        let (format, rng) = (arithmetic.format(), &mut Rng::with_seed(1));
        let (mut builder, x) = Builder::new(2);
        let apply = |operator| builder.push(Operator::Binary(operator), &[&x[..1], &x[1..]]);
        let mut outputs = Vec::from_iter(Binary::ALL.into_iter().flat_map(apply));
        let weight = |rng: &mut Rng| crate::Real::of(random::value(rng, format));
        let neuron = |_| crate::Neuron::dense(vec![weight(rng), weight(rng)], None);
        outputs.extend(builder.layer(
            Layer::new(Activation::None, (0..8).map(neuron).collect()),
            1,
            &x,
        ));
        // Few bits at nearby sizes make ties and cancel.
        let mut all = points(rng, format, 2000);
        let reach = format.fraction_bits() as i32 + 3;
        all.extend(
            (0..2000).map(|_| Value::from(f64::from(rng.i8(-7..=7))).scaled(rng.i32(-reach..3))),
        );
        let specials = [Value::INFINITY, -Value::INFINITY, Value::NAN, Value::ZERO, -Value::ONE];
        all.extend(specials.iter().flat_map(|&a| specials.map(|b| [a, b])).flatten());
        compare(&builder.finish(outputs, arithmetic), &all);
    }
}
