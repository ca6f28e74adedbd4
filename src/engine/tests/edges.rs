//! The places where a fast path ends, against the reference engine.

use std::sync::Arc;

use super::draw::{Draw, neuron};
use super::{Subject, assert_matches_reference};
use crate::engine::{Job, Lane, Points};
use crate::model::{Activation, Layer, Neuron};
use crate::number::Value;

/// The last arithmetic that each way of carrying values can take, and the first that it can't.
const ARITHMETICS: &str = "
    fp16 bf16 tf32 p10q7 p11q5 p1q2 p1q8 e4m3fn p23q7 p22q8 fp32 fp16+ftz tf32+ftz fp32+ftz fp64+ftz
    p6q8+fma bf16+fma fp16+fma p15q8+fma p16q8+fma p6q8+fma+ftz fp32+fma+ftz e5m2+fma+order=bias-first
    bf16+fma+order=bias-first p21q8+acc=fp32 p22q8+acc=fp32 p21q2+acc=fp32 e4m3fn+sat+acc=fp16
    fp32+round=up bf16+unit=a100 fp16+unit=h100 tf32+unit=h100 e5m2+unit=h100 fp16+round=zero
    bf16+round=down tf32+round=odd+fma p11q6+round=away p11q7+round=up+ftz p12q5+round=zero
    bf16+order=pairwise fp16+order=pairwise+sat fp16+acc=p3q4+round=odd e2m3fn p3q2";

/// A job on one layer, whose inputs each keep to one exponent, so that bounds on them are tight.
fn job(draw: &mut Draw, exponents: &[i32], length: usize, neurons: Vec<Neuron>) -> Job {
    let program = draw.lower(exponents.len(), vec![Layer::new(Activation::None, neurons)]);
    let lane = |&exponent: &i32| Lane::Listed {
        values: (0..length).map(|_| draw.value_at(exponent)).collect(),
        position: 0,
    };
    Job {
        program: Arc::new(program),
        points: Points::Product(exponents.iter().map(lane).collect()),
    }
}

fn for_each_arithmetic(subject: Subject, jobs: impl Fn(&mut Draw) -> Vec<Job>) {
    for mut draw in ARITHMETICS.split_whitespace().map(Draw::new) {
        if let Some(engine) = subject.open(&draw.arithmetic) {
            assert_matches_reference(&*engine, &jobs(&mut draw));
        }
    }
}

/// Products of every size from those that vanish to those too large to cancel to a subnormal, and
/// from well short of overflow to beyond it, with sums of their own size.
pub(super) fn products_at_the_ends_of_the_range(subject: Subject) {
    for_each_arithmetic(subject, |draw| {
        let (p, range) = (draw.format.fraction_bits() as i32, draw.exponents());
        let sizes =
            (range.start() - 6..range.start() + 3 * p + 5).chain(range.end() - 30..range.end() + 2);
        let job = |size: i32| {
            let input = size / 2 + draw.rng.i32(-1..=1);
            let neuron = |k: i32| {
                let terms = [0, 1].map(|index| (index, draw.value_at(size - input)));
                neuron(&terms, if k < 4 { draw.value_at(size + k) } else { Value::ZERO })
            };
            let neurons = (0..6).map(neuron).collect();
            job(draw, &[input, input], 7, neurons)
        };
        sizes.map(job).collect()
    });
}

/// Small products that the running sum cancels, but for their last places: sums that are subnormal.
pub(super) fn products_that_all_but_cancel(subject: Subject) {
    for_each_arithmetic(subject, |draw| {
        let (format, nearest) = (draw.format, draw.arithmetic.nearest());
        let top = (format.emin() + 2 * format.fraction_bits() as i32 + 4)
            .min(format.limit().exponent() - 3);
        let job = |size: i32| {
            let x = draw.value_at(size / 2);
            let neuron = |steps: u128| {
                let weight = draw.value_at(size - size / 2);
                let product = nearest.mul(weight, x);
                let opposite =
                    format.advance(product.abs(), steps % 2).with_sign(!product.is_negative());
                // The last term is of the sum's own size, so a sum that was not flushed shows.
                let last = Value::power_of_two(format.emin());
                neuron(&[(0, opposite), (1, weight), (2, last)], Value::ZERO)
            };
            let layer = Layer::new(Activation::None, (0..8).map(neuron).collect());
            let points = Points::Product([Value::ONE, x, Value::ONE].map(Lane::Pinned).into());
            Job { program: Arc::new(draw.lower(3, vec![layer])), points }
        };
        (format.emin() - 2..=top).map(job).collect()
    });
}

/// Products that are often ties, beside another operand at every distance below or above.
pub(super) fn ties_decided_from_far_below(subject: Subject) {
    for_each_arithmetic(subject, |draw| {
        let (p, top) = (draw.format.fraction_bits() as i32, *draw.exponents().end());
        let size = (top - 3).min(20) / 2;
        let job = |distance: i32| {
            // 1.5 times an odd significand has one bit too many, unless it changes binade.
            let tying = draw.arithmetic.nearest().round(Value::from(1.5).scaled(size));
            let (small, bias) =
                (draw.value_at(size - distance), draw.value_at(2 * size - distance));
            let neurons = vec![
                neuron(&[(0, small), (1, tying)], Value::ZERO),
                neuron(&[(0, tying), (1, small)], Value::ZERO),
                neuron(&[(0, tying)], bias),
                neuron(&[(0, draw.value_at(size)), (1, small)], bias),
            ];
            job(draw, &[size, size], 8, neurons)
        };
        (0..60 + p).map(job).collect()
    });
}

/// A zero weight or a dead input can be skipped, but not where the other factor is infinite.
pub(super) fn zeros_beside_infinities(subject: Subject) {
    for_each_arithmetic(subject, |draw| {
        let (largest, smallest) = (draw.format.limit(), draw.format.smallest().unwrap());
        let first =
            [largest, -largest, Value::ZERO].map(|weight| neuron(&[(0, weight)], Value::ZERO));
        let second = (0..3).flat_map(|input| {
            [Value::ZERO, smallest, largest].map(|weight| neuron(&[(input, weight)], Value::ONE))
        });
        let layers = vec![
            Layer::new(Activation::Relu, first.into()),
            Layer::new(Activation::None, second.collect()),
        ];
        let computed = draw.lower(1, layers);
        let programs = [None, Some(Value::INFINITY), Some(Value::NAN)].map(|special| {
            let mut program = computed.clone();
            if let Some(special) = special {
                // The constant takes the number of the first neuron, and so its place.
                program.constants.push(draw.arithmetic.nearest().round(special));
                let later = program.instructions[1].sources.iter_mut().chain(&mut program.outputs);
                later.filter(|value| **value > 1).for_each(|value| *value += 1);
            }
            Arc::new(program)
        });
        // One point in the middle of many overflows.
        let mut values = vec![Value::ZERO; 150];
        values[70] = largest;
        let points = Points::Product(vec![Lane::Listed { values, position: 0 }]);
        programs.map(|program| Job { program, points: points.clone() }).into()
    });
}
