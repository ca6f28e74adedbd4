//! Fixed point: its codes, and results that wrap from far away.

use fastrand::Rng;

use super::builder::Builder;
use super::{compare, has_compilers, points};
use crate::c::files;
use crate::model::random::{self, parsed};
use crate::model::{Activation, Constant, Layer, Network, Operator, Reduction};
use crate::number::{Arithmetic, Binary, Format, Unary, Value};

/// Each kind of step that has a form on codes, with all their results among the outputs.
fn fixed_point_network(rng: &mut Rng, arithmetic: Arithmetic) -> Network {
    let (format, (mut builder, x)) = (arithmetic.format(), Builder::new(6));
    let number =
        |rng: &mut Rng| crate::Real::of(format.round(&crate::Real::of(random::value(rng, format))));
    let layer = |rng: &mut Rng, activation| {
        let neuron = |_| {
            let weights = (0..6).map(|_| number(rng)).collect();
            crate::Neuron::dense(weights, Some(number(rng)))
        };
        Layer::new(activation, (0..6).map(neuron).collect())
    };
    let hidden = builder.layer(layer(rng, Activation::Relu), 1, &x);
    let y = builder.layer(layer(rng, Activation::None), 1, &hidden);
    let divisors = [format.lowest(), format.advance(Value::ZERO, 3), -format.smallest().unwrap()];
    let values = divisors.map(Constant::from).to_vec();
    let divisors = builder.push(Operator::Constants { values, saturate: false }, &[]).repeat(2);
    let mut outputs = [&hidden[..], &y].concat();
    let has_one = format.round(&1.into()) == Value::ONE;
    for operator in Binary::ALL {
        if has_one || !matches!(operator, Binary::Less | Binary::LessOrEqual | Binary::Equal) {
            let other = if operator == Binary::Div { &divisors } else { &y };
            outputs.extend(builder.push(Operator::Binary(operator), &[&x, other]));
        }
    }
    let leaky = Unary::LeakyRelu { alpha: (-1.3f32).into() };
    let tabulated = (format.bits() <= Some(12)).then_some(Unary::Tanh);
    let functions = [Unary::Neg, Unary::Abs, leaky].into_iter().chain(tabulated);
    for function in functions.chain(has_one.then_some(Unary::Step)) {
        outputs.extend(builder.push(Operator::Unary(function), &[&x]));
    }
    for reduction in [Reduction::Sum, Reduction::Mean, Reduction::Min] {
        outputs.extend(builder.push(Operator::Reduce { reduction, length: 3 }, &[&x]));
    }
    if has_one {
        outputs.extend(builder.push(Operator::Where, &[&hidden, &x, &y]));
    }
    builder.finish(outputs, arithmetic)
}

#[test]
fn fixed_point_gives_the_reference_bits_on_codes() {
    if !has_compilers() {
        return;
    }
    let names = "fixed16i6 fixed32i12+round=even fixed8i-2+round=zero+fma fixed5i7+round=odd+sat
        fixed12i4+round=away+acc=fixed20i14+order=bias-first fixed24i8+acc=exact+round=up
        fixed8i3+sat+acc=fixed6i4+order=pairwise";
    for arithmetic in parsed(names) {
        let (format, rng) = (arithmetic.format(), &mut Rng::with_seed(7));
        let mut all = points(rng, format, 6 * 300);
        all.extend(points(rng, Format::BF16, 6 * 50));
        let source = compare(&fixed_point_network(rng, arithmetic), &all);
        let (integers, _) = source.split_once("#ifndef NET_NO_FLOAT").expect("it has codes");
        let mut words = integers.split(|c: char| !c.is_alphanumeric());
        assert!(!words.any(|word| ["float", "double"].contains(&word)), "{arithmetic}");
    }
}

#[test]
fn fixed_point_that_needs_floats_has_no_codes_and_says_so() {
    // The exact sum of two products of 32 bits can reach 2^63.
    for (arithmetic, operator) in [
        ("fixed32i2+acc=exact", None),
        ("fixed16i6+acc=fp32", None),
        ("fixed8i4", Some(Unary::Log)),
        ("fixed17i4", Some(Unary::Tanh)),
    ] {
        let (mut builder, x) = Builder::new(2);
        let neuron = crate::Neuron::dense(vec![(-2).into(); 2], None);
        let y = builder.layer(Layer::new(Activation::None, vec![neuron]), 1, &x);
        let y = operator.map_or(y.clone(), |own| builder.push(Operator::Unary(own), &[&y]));
        let files = files(&builder.finish(y, arithmetic.parse().unwrap()), "net").unwrap();
        assert!(!files.header.contains("net_codes"), "{arithmetic}");
        assert!(files.notices[0].contains("there is no net_codes"), "{arithmetic}");
    }
}

/// Results on either side of 2^113 steps, and quotients whose last bits lie far below their first.
#[test]
fn huge_results_wrap_or_are_nan() {
    if !has_compilers() {
        return;
    }
    let [cube, power] = [3.0, -7.0].map(|exponent| Unary::Pow { exponent: exponent.into() });
    for arithmetic in parsed("fixed32i-30+round=even fixed16i40") {
        let (format, (mut builder, x)) = (arithmetic.format(), Builder::new(1));
        let leaky = Unary::LeakyRelu { alpha: Value::from(3.0).scaled(100) };
        let functions = [Unary::Reciprocal, Unary::Exp, cube, power, leaky];
        let outputs = functions.into_iter().flat_map(|f| builder.push(Operator::Unary(f), &[&x]));
        let mut outputs = Vec::from_iter(outputs);
        let values = vec![Constant::from(format.limit())];
        let largest = builder.push(Operator::Constants { values, saturate: false }, &[]);
        outputs.extend(builder.push(Operator::Binary(Binary::Div), &[&largest, &x]));
        let places = format.last_place()..=format.lowest().exponent();
        let all = places.flat_map(|at| [1.0, -1.0, 3.0, -7.0].map(|x| Value::from(x).scaled(at)));
        compare(&builder.finish(outputs, arithmetic), &Vec::from_iter(all));
    }
}
