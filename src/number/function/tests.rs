use fastrand::Rng;

use super::Unary;
use super::definition::Rule;
use super::shape::Shape;
use crate::number::enclosure::{BigInterval, Interval};
use crate::number::{Arithmetic, Extent, Format, Real, Rounding, Value};

fn value(text: &str) -> Value {
    text.parse().unwrap()
}

fn nearest(arithmetic: &str) -> Rounding {
    arithmetic.parse::<Arithmetic>().unwrap().nearest()
}

/// Reads a name and its parameters, as in `selu 2 0.5`.
fn function(text: &str) -> Unary {
    let mut words = text.split(' ');
    Unary::named(words.next().unwrap(), |_| Ok(value(words.next().unwrap()))).unwrap()
}

impl Unary {
    /// Every function, with parameters that give each of its shapes.
    pub(crate) fn samples() -> Vec<Self> {
        let others = "leaky_relu 0x1.47ae14p-7, leaky_relu -0.5, leaky_relu 0, leaky_relu 3, \
            elu -1.5, elu 0, selu 0x1.ac5afap0 0x1.0cfabep0, selu -2 -0.75, selu 1 0, \
            celu 3, celu -0.75, celu 0, swish 0x1.b3b646p0, swish -0.25, swish 0, \
            hard_sigmoid 0x1.99999ap-3 0.5, hard_sigmoid -0.25 0.5, hard_sigmoid 0 0.75, \
            pow 0, pow 2, pow 3, pow -2, pow -3, pow 1.5, pow -0.5, pow 0x1.555556p-2";
        Self::ALL.into_iter().chain(others.split(", ").map(function)).collect()
    }
}

/// Checks lines of `function: arithmetic argument result`.
fn check_results(lines: &[&str]) {
    for line in lines {
        let (f, rest) = line.split_once(": ").unwrap();
        let [arithmetic, x, y] = rest.split(' ').collect::<Vec<_>>()[..] else { panic!("{line}") };
        assert_eq!(function(f).rounded(value(x), &nearest(arithmetic)), value(y), "{line}");
    }
}

#[test]
fn results_agree_with_mpmath_in_every_format_that_has_the_argument() {
    let names = "e2m1fn e4m3fn e4m3fn+sat fp16 fp16+ftz bf16 fp32 p49q9 fp64 fp128 p23 p112";
    let roundings: Vec<_> = names.split(' ').map(nearest).collect();
    let (mut f, mut checked) = (Unary::Relu, 0);
    for line in include_str!("../../../tests/fixtures/functions.txt").lines().skip(1) {
        let (first, second) = line.split_once(' ').unwrap();
        if first == "=" {
            f = function(second);
            continue;
        }
        let (x, y) = (value(first), second.parse::<Real>().unwrap());
        for rounding in roundings.iter().filter(|rounding| rounding.round(x) == x) {
            assert_eq!(f.rounded(x, rounding), rounding.round_real(&y), "{f} of {x}, {rounding:?}");
            checked += 1;
        }
    }
    assert!(checked > 3000);
}

#[test]
fn the_quick_enclosure_agrees_with_the_precise_one() {
    let mut rng = Rng::with_seed(1);
    for f in Unary::samples() {
        let Rule::Formula { formula, .. } = f.definition::<BigInterval>().rule else { continue };
        let is_signed = !matches!(f.definition::<Interval>().shape, Shape::FromZero(_));
        for rounding in ["bf16", "fp32", "p44q11"].map(nearest) {
            for _ in 0..40 {
                let exponent = if rng.bool() { rng.i32(-4..7) } else { rng.i32(-130..127) };
                let x = rounding.round(Value::from(1.0 + rng.f64()).scaled(exponent));
                let x = x.with_sign(is_signed && rng.bool());
                let precise = formula(BigInterval::of(x, 400)).rounded(&rounding);
                assert_eq!(Some(f.rounded(x, &rounding)), precise, "{f} of {x}, {rounding:?}");
            }
        }
    }
}

#[test]
fn limits_are_what_large_arguments_approach() {
    // No sample has a limit that is a tie here, and each is close to its limit from 2^1000 on.
    let fp32 = nearest("fp32");
    for f in
        Unary::samples().into_iter().filter(|f| !matches!(f, Unary::Sin | Unary::Cos | Unary::Log))
    {
        for x in [value("0x1p1000"), value("-0x1p1000")] {
            let limit = f.rounded(Value::INFINITY.with_sign(x.is_negative()), &fp32);
            assert_eq!(limit, fp32.round(f.rounded(x, &nearest("fp64"))), "{f} at {x}");
        }
        assert_eq!(f.rounded(Value::NAN, &fp32).is_nan(), f != Unary::Step, "{f}");
    }
}

#[test]
fn domains_poles_and_overflows() {
    check_results(&[
        "sin: fp32 inf nan",
        "cos: fp32 -inf nan",
        "log: fp32 inf inf",
        "log: fp32 -inf nan",
        "log: fp32 0 -inf",
        "log: fp16+sat 0 -65504",
        "log: e4m3fn 0 nan",
        "log: fp16 -1 nan",
        "sqrt: fp16 -0x1p-24 nan",
        "reciprocal: fp16 0 inf",
        "reciprocal: e2m1fn 0 6",
        "reciprocal: fp16 -0x1p-24 -inf",
        "pow -3: fp16 0 inf",
        "pow -0.5: fp16 0 inf",
        "pow 0.5: fp64 0 0",
        "pow 2: fp128 0 0",
        "pow 0: fp128 0 1",
        "pow 0.5: fp16 -4 nan",
        "ceil: p3q2 3.25 inf",
        "floor: e2m3fn -7.5 -7.5",
        "floor: fp128 -0x1p-16494 -1",
        "ceil: fp128 0x1.0000000000000000000000000001p111 0x1.0000000000000000000000000002p111",
        "ceil: fp16 -0.5 0",
        "round: fp16 0.5 0",
        "round: fp16 1.5 2",
        "round: fp16 -2.5 -2",
        "sign: fp16 -0x1p-24 -1",
        "sign: fp16 0 0",
        "exp: e4m3fn 7 nan",
        "sigmoid: p1q2+ftz 0 0",
    ]);
}

#[test]
fn exact_ties_go_to_even() {
    check_results(&[
        "pow 1.5: fp32 0x1p-100 0",
        "pow 1.25: fp32 0x1p-120 0",
        "pow -1.5: fp32 0x1p100 0",
        "pow 1.5: p3 9 28",
        "pow 1.25: p6 81 244",
        "pow 2: fp64 0x7ffffff 0x3ffffff0000000",
        "hard_swish: p2q4 1.5 1",
        "hard_sigmoid 0.25 0.5: fp64 0x1p-52 0.5",
        "swish 0: fp128 0x3p-16494 0x2p-16494",
        "leaky_relu 0.5: fp128 -0x1p-16494 0",
        "elu 1.125: e5m2 -inf -1",
        "elu 1.375: e5m2 -inf -1.5",
    ]);
}

#[test]
fn tiny_tails_break_ties() {
    check_results(&[
        "gelu: fp128 0x1p-16494 0x1p-16494",
        "gelu: fp128 -0x3p-16494 -0x1p-16494",
        "gelu_tanh: fp128 0x1p-16494 0x1p-16494",
        "gelu_tanh: fp64 -0x3p-1074 -0x1p-1074",
        "swish 1: fp128 0x1p-16494 0x1p-16494",
        "swish -1: fp128 0x3p-16494 0x1p-16494",
        "hard_swish: fp128 0x1p-16494 0x1p-16494",
        "hard_sigmoid 1 0.5625: p2 0x1p-200000000 0.625",
        "elu 1.375: e5m2 -57344 -1.25",
        "elu 1.375: p2 -0x1p200000000 -1.25",
        "elu 1.375: p2 -0x1p-200000000 -0x1.4p-200000000",
        "selu 5.5 0.25: p2 -0x1p100 -1.25",
        "celu 1.375: p2 -0x1p100 -1.25",
        "tanh: fp128 0x3p-16495 0x1p-16494",
    ]);
}

#[test]
fn every_function_ends_at_the_extremes_of_the_widest_formats() {
    check_results(&[
        "tanh: p112 0x1p-268435455 0x1p-268435455",
        "sigmoid: p112 0x1p268435456 1",
        "sigmoid: p112 -0x1p28 nan",
        "sigmoid: fp128 -0x1p16383 0",
        "gelu: fp128 -0x1p16383 0",
        "gelu: p112 0x1p268435456 0x1p268435456",
        "softplus: p112 0x1p268435456 0x1p268435456",
        "sin: p23 0x1p65536 nan",
        "pow 0x1p-1000000: p112 0x1p268435456 1",
        "pow 0x1p1000000: fp128 -1 1",
        "pow 0x1p1000000: fp128 -0.75 0",
    ]);
    assert_eq!(Unary::Sigmoid.rounded(value("-0x1p27"), &nearest("p112")).exponent(), -193_635_251);
    for (arithmetic, exponent) in [("fp128", 16_380), ("p112", 268_435_450)] {
        let rounding = nearest(arithmetic);
        for f in Unary::samples() {
            for x in [3.0, -3.0].map(Value::from) {
                for x in [x.scaled(exponent), x.scaled(-exponent)] {
                    let result = f.rounded(x, &rounding);
                    assert_eq!(rounding.round(result), result, "{f} of {x}");
                }
            }
        }
    }
}

/// Every value that `rounding` can give, in order, but NaN.
fn values(rounding: &Rounding) -> Vec<Value> {
    let all =
        [-Value::INFINITY].into_iter().chain(rounding.format.values()).chain([Value::INFINITY]);
    all.filter(|&x| rounding.round(x) == x).collect()
}

#[test]
fn ranges_match_brute_force_on_every_interval_of_tiny_formats() {
    for (arithmetic, stride) in [("e2m1fn", 1), ("p2q3", 1), ("p3q2+sat+ftz", 1), ("e4m3fn", 11)] {
        let rounding = nearest(arithmetic);
        let xs = values(&rounding);
        for f in Unary::samples() {
            let results: Vec<_> = xs.iter().map(|&x| f.rounded(x, &rounding)).collect();
            let shape = f.definition::<Interval>().shape;
            for first in (0..xs.len()).step_by(stride) {
                let mut truth = Extent::empty();
                for last in first..xs.len() {
                    truth = truth.join(Extent::of(results[last]));
                    let x = Extent::between(xs[first], xs[last]);
                    let range = f.range(x, &rounding);
                    assert_eq!(range.join(truth), range, "{f} on {x:?} in {arithmetic}");
                    // No value need be at a turn, just short of an overflow, or just below a pole.
                    let may_be_wider = match shape {
                        _ if first == last => false,
                        Shape::Wave(_) => range.min == -Value::ONE || range.max == Value::ONE,
                        Shape::Turns(turn) if turn.extreme_in(x).is_some() => true,
                        Shape::Pole if rounding.flush => {
                            x.min.is_negative() && x.max >= Value::ZERO
                        }
                        _ => truth.nan && arithmetic == "e4m3fn",
                    };
                    assert!(may_be_wider || range == truth, "{f} on {x:?} in {arithmetic}");
                }
            }
            let of_nan = Extent::of(f.rounded(Value::NAN, &rounding));
            assert_eq!(f.range(Extent::of(Value::NAN), &rounding), of_nan);
            let finite = xs.iter().zip(&results).filter(|(x, _)| x.is_finite()).map(|(_, y)| y);
            let is_monotonic = finite.clone().is_sorted() || finite.clone().rev().is_sorted();
            assert!(
                !f.is_monotonic() || is_monotonic && finite.clone().all(|y| !y.is_nan()),
                "{f}"
            );
        }
    }
}

#[test]
fn a_dip_is_bounded_closely_and_the_ends_beside_it_are_exact() {
    let (fp128, fp64) = (nearest("fp128"), Format::FP64);
    for f in ["gelu", "gelu_tanh", "mish", "hard_swish", "swish 1", "swish 0.75"].map(function) {
        // A ternary search finds the lowest `f64`, by values that are far more precise.
        let at = |x: Value| f.rounded(x, &fp128);
        let (mut lo, mut hi) = (value("-2"), value("-0.5"));
        while let Some(third @ 1..) = fp64.steps(lo, hi).map(|steps| steps / 3) {
            let (left, right) = (fp64.advance(lo, third), fp64.advance(lo, 2 * third));
            if at(left) < at(right) { hi = right } else { lo = left }
        }
        let bound = f.range(Extent::between(lo, hi), &fp128).min;
        let slack = fp128.add(at(lo), -bound);
        assert!(Value::power_of_two(-120) <= slack || bound == value("-0.375"), "{f}");
        assert!(slack < Value::power_of_two(-52), "{f}");
        let (before, after) = (-fp64.advance(-lo, 8), fp64.advance(hi, 8));
        assert_eq!(f.range(Extent::between(value("-2"), before), &fp128).min, at(before), "{f}");
        assert_eq!(f.range(Extent::between(after, Value::ZERO), &fp128).min, at(after), "{f}");
    }
}

#[test]
fn only_functions_that_cannot_overflow_to_nan_are_monotonic() {
    let monotonic = ["relu", "step", "tanh", "sigmoid", "neg", "floor", "elu 1", "leaky_relu 0.5"];
    assert!(monotonic.into_iter().all(|f| function(f).is_monotonic()));
    assert!(
        !["exp", "pow 3", "sqrt", "gelu", "elu -1"].into_iter().any(|f| function(f).is_monotonic())
    );
}

#[test]
fn names_and_parameters_give_the_function_back() {
    for f in Unary::samples() {
        let parameters = f.parameters();
        let find = |key: &str| Ok(parameters.iter().find(|(name, _)| *name == key).unwrap().1);
        assert_eq!(Unary::named(f.name(), find).unwrap(), f);
    }
    assert_eq!(function("selu 2 -0.5").to_string(), "selu(alpha=2, gamma=-0.5)");
    assert_eq!(Unary::GeluTanh.to_string(), "gelu_tanh");
    let message = |name| Unary::named(name, |_| Ok(Value::NAN)).unwrap_err().to_string();
    assert!(message("gleu").contains("`gleu`; the functions are relu, step"));
    assert!(message("elu").contains("the alpha of elu is nan"));
}

/// Where a function comes as near to a value as it likes, only its side decides a truncation.
#[test]
fn truncated_results_lie_on_either_side_of_the_true_one() {
    let [down, up, fine] = ["fixed7i7+sat", "fixed7i7+sat+round=up", "fp128"].map(nearest);
    for function in Unary::samples() {
        for x in down.format.values() {
            let [below, above, near] = [down, up, fine].map(|to| function.rounded(x, &to));
            if near.abs() < down.format.limit() {
                let is_whole = near.is_integer();
                assert!(below <= near && near <= above, "{function} of {x}");
                assert!(is_whole || below == down.round(near) && above == up.round(near));
            }
        }
    }
    for (name, x, results) in [
        ("cos", 0.0, [1.0, 1.0]),
        ("tanh", 63.0, [0.0, 1.0]),
        ("gelu", 63.0, [62.0, 63.0]),
        ("gelu", -64.0, [-1.0, 0.0]),
        ("softplus", 62.0, [62.0, 63.0]),
        ("elu 1", -64.0, [-1.0, 0.0]),
        ("pow 1.5", 9.0, [27.0, 27.0]),
    ] {
        assert_eq!(
            [down, up].map(|to| function(name).rounded(x.into(), &to).to_f64()),
            results,
            "{name}"
        );
    }
}

#[test]
fn no_result_underflows_in_a_posit_and_a_large_one_wraps_in_fixed_point() {
    let posit = nearest("posit32e3");
    let (largest, smallest) = (posit.format.limit(), posit.format.smallest().unwrap());
    let tails = ["exp", "sigmoid", "gelu", "gelu_tanh"]
        .map(|name| function(name).rounded(-largest, &posit));
    assert_eq!(tails, [smallest, smallest, -smallest, -smallest]);
    assert_eq!(Unary::Exp.rounded(largest, &posit), largest);
    // e^20 is 485,165,195.4, which is 139.4 more than a multiple of 256.
    let wrapped = [20.0, 100.0].map(|x| Unary::Exp.rounded(x.into(), &nearest("fixed8i8")));
    assert_eq!(wrapped, [Value::from(139.0 - 256.0), Value::NAN]);
}
