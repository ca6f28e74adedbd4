//! Error terms that others would hide in a whole network. Each is nearly all of one sum's error.

use super::{Errors, Factors, NeuronErrors};
use crate::model::random;
use crate::number::enclosure::Interval;
use crate::number::{Arithmetic, Summation, Value};
use crate::program::Term;

/// Whether the bound on a sum of one block of products, and a bias, holds `computed`.
fn covers(arithmetic: &Arithmetic, pairs: &[(Value, Value)], bias: Value, computed: Value) -> bool {
    let factors = |(k, &(weight, x)): (usize, &(Value, Value))| {
        let closes = u8::from(k + 1 == pairs.len());
        Factors::new(Term { weight, source: 0, closes }, Interval::between(x, x))
    };
    let terms: Vec<_> = pairs.iter().enumerate().map(factors).collect();
    let Interval { lo, hi } = NeuronErrors::new(arithmetic).sum(&terms, bias).range();
    (Value::from(lo)..=Value::from(hi)).contains(&computed)
}

fn covers_tensor_core(name: &str, pairs: &[(f64, f64)], bias: f64) -> bool {
    let arithmetic: Arithmetic = name.parse().unwrap();
    let Summation::Blocks(block) = arithmetic.summation() else { panic!("{name} has no blocks") };
    let pairs: Vec<_> = pairs.iter().map(|&(weight, x)| (weight.into(), x.into())).collect();
    let sum = block.sum(arithmetic.format(), pairs.iter().copied(), Value::ZERO);
    covers(&arithmetic, &pairs, bias.into(), arithmetic.accumulator().add(sum, bias.into()))
}

#[test]
fn a_tensor_core_cuts_the_total() {
    // Each term keeps its bits, but their total is 64 times as large, and keeps only 14.
    let pairs = [vec![(1.875, 1.875); 31], vec![(0.015625, 0.46875)]].concat();
    assert!(covers_tensor_core("e4m3fn+unit=h100", &pairs, 0.0));
}

#[test]
fn a_bias_is_rounded_in_after_a_tensor_core() {
    assert!(covers_tensor_core("fp16+unit=h100", &[(1.0, 1.0009765625)], 32768.0));
}

#[test]
fn an_exact_sum_is_rounded_once() {
    let pairs = [(Value::ONE, Value::ONE), (Value::ONE, Value::power_of_two(-25))];
    assert!(covers(&Arithmetic::exact_sums(), &pairs, Value::ZERO, Value::ONE));
}

#[test]
fn a_narrow_accumulator_rounds_a_lone_term_in_any_order() {
    let arithmetic = "p6q5+acc=p3q5+order=any".parse().unwrap();
    assert!(covers(&arithmetic, &[], Value::from(1.046875), Value::ONE));
}

#[test]
fn a_weight_may_be_too_small_for_f64() {
    let [weight, x, product] = [-1100, 300, -800].map(Value::power_of_two);
    assert!(covers(&"fp128".parse().unwrap(), &[(weight, x)], Value::ZERO, product));
}

#[test]
fn no_number_errs_by_more_than_a_larger_one_may() {
    let names = "posit4e3 posit5e2 posit7e3 posit8 posit8e0 posit9e1 hif8 hif8+round=up fixed6i3 fixed6i3+round=up
        fixed5i2+round=even";
    for rounding in random::parsed(names).map(|arithmetic| arithmetic.result()) {
        let (errors, format) = (Errors::new(rounding), rounding.format);
        let exponents = format.last_place() - 3..=format.limit().exponent();
        let sizes =
            exponents.flat_map(|at| (256..512).map(move |m| f64::from(m) * 2f64.powi(at - 8)));
        let [mut least, mut most] = [0f64; 2];
        for size in sizes.take_while(|&size| size <= format.limit().to_f64()) {
            for x in [size, -size] {
                let error = rounding.round(x.into()).to_f64() - x;
                (least, most) = (least.min(error), most.max(error));
            }
            let [middle, radius] = errors.centred(errors.up_to(size));
            assert!(middle - radius <= least && most <= middle + radius, "{size} in {format}");
        }
    }
}
