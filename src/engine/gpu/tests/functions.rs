//! Functions of one value in formats that are too wide for a table.

use std::sync::Arc;

use super::{available, fastest};
use crate::engine::tests::assert_matches_reference;
use crate::engine::tests::draw::Draw;
use crate::engine::{Engine, Job, Lane, Points};
use crate::number::{Unary, Value};
use crate::program::{Instruction, Operation, Program};

/// A job that applies `function` to the values of `lane`, and to the values that are not finite.
fn job(draw: &Draw, function: Unary, lane: Lane) -> Job {
    let (arithmetic, rounding) = (draw.arithmetic, draw.arithmetic.nearest());
    let constants = [Value::INFINITY, -Value::INFINITY, Value::NAN].map(|x| rounding.round(x));
    let sources = if lane.len() == 1 { vec![0, 1, 2, 3] } else { vec![0] };
    let outputs = (4..).take(sources.len()).collect();
    let operation = Operation::Map { function, rounding };
    let (constants, instructions) =
        (constants.into(), vec![Instruction { operation, sources, node: 0 }]);
    let program = Program {
        arithmetic,
        inputs: 1,
        constants,
        instructions,
        outputs,
        output_format: draw.format,
    };
    Job { program: Arc::new(program), points: Points::Product(vec![lane]) }
}

#[test]
fn functions_match_the_reference_all_over_the_range() {
    use Unary::*;
    if !available() {
        return;
    }
    let [zero, slope, fine, two, three] = [0.0, f64::from(0.01f32), 0.1, 2.0, 3.0].map(Value::from);
    let direct = [Relu, Step, Abs, Neg, Sign, Floor, Ceil, Round, Sqrt, Reciprocal];
    let with_parameters = [zero, slope, fine].map(|alpha| LeakyRelu { alpha });
    let powers = [two, three].map(|exponent| Pow { exponent });
    let functions =
        [&direct[..], &with_parameters, &powers, &[Tanh, Gelu, Exp, Log, Sin, HardSwish]];
    for mut draw in ["fp32", "fp32+ftz+sat", "p17q5", "p22q2"].map(Draw::new) {
        let mut values: Vec<_> = (0..1500).map(|_| draw.value(0.5)).collect();
        values.extend((-2..26).flat_map(|e| [e; 8]).map(|exponent| draw.value_at(exponent)));
        let lanes = [Lane::Listed { values, position: 5 }, Lane::Pinned(Value::ZERO)];
        let jobs = |function| lanes.clone().map(|lane| job(&draw, function, lane));
        assert_matches_reference(
            &fastest(),
            &Vec::from_iter(functions.concat().into_iter().flat_map(jobs)),
        );
    }
}

#[test]
fn few_points_are_handed_back() {
    if !available() {
        return;
    }
    let (gpu, draw, length) = (fastest(), Draw::new("fp32"), 100_000);
    let lane = |first: f32| Lane::Consecutive { first: first.into(), length, position: 3 };
    assert_matches_reference(&gpu, &[-1.3, 0.7].map(|first| job(&draw, Unary::Gelu, lane(first))));
    assert!(gpu.usage().handed_back <= 2, "{:?}", gpu.usage());
}

/// The logarithm of a negative number has no quintic, so the list overflows.
#[test]
fn more_points_are_handed_back_than_the_list_holds() {
    if !available() {
        return;
    }
    let (gpu, mut draw) = (fastest(), Draw::new("fp32"));
    let values: Vec<_> = (0..3000).map(|_| draw.value(0.0)).collect();
    let negative = values.iter().filter(|value| value.is_negative()).count() as u64;
    let job = job(&draw, Unary::Log, Lane::Listed { values, position: 0 });
    assert_matches_reference(&gpu, &[job.clone(), job]);
    assert!(gpu.usage().handed_back >= 2 * negative && negative > 1000);
}
