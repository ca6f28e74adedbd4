//! Pairs with an infinity or NaN. No input or weight is one, so it enters as a constant.

use std::sync::Arc;

use super::{Path, Route};
use crate::engine::gpu::Gpu;
use crate::engine::gpu::runner::Runner;
use crate::engine::gpu::session::Kernels;
use crate::engine::gpu::tests::fastest;
use crate::engine::tests::assert_matches_reference;
use crate::engine::{Job, Lane, Points};
use crate::number::{Format, Value};
use crate::program::ValueId;

/// The values of a program: its input, which is 1, then these, and then the finite operands.
const INPUT: ValueId = 0;
const SPECIALS: [ValueId; 3] = [1, 2, 3];
/// The finite operands of a job.
const OTHERS: usize = 4096;

/// Runs each of the three with the other two, with itself, and with every `stride`th value of `operands`.
pub(super) fn check(route: Route, operands: Format, stride: usize) {
    let card = Arc::clone(&fastest().runners[0].card);
    let gpu = Gpu { runners: vec![Runner::new(card, Kernels::Only(route.kernel)).unwrap()] };
    let finite: Vec<_> = operands.values().step_by(stride).chain([Value::ZERO]).collect();
    for others in finite.chunks(OTHERS) {
        assert_matches_reference(&gpu, &[job(route, others)]);
    }
}

/// Both operands take both sides, except that only a finite one can be a neuron's weight.
fn job(route: Route, others: &[Value]) -> Job {
    let constants = [&[Value::INFINITY, -Value::INFINITY, Value::NAN], others].concat();
    let (one, zero, mut instructions) = (Value::ONE, Value::ZERO, Vec::new());
    for special in SPECIALS {
        let Path::Neurons(count) = route.path else {
            let all = 1..=constants.len() as ValueId;
            let pairs: Vec<_> = all.flat_map(|other| [special, other, other, special]).collect();
            instructions.extend(route.operators(&pairs));
            continue;
        };
        for some in others.chunks(count) {
            instructions.extend([
                route.layer([special], some.iter().map(|&b| ([b], zero))),
                route.layer([special, INPUT], some.iter().map(|&b| ([one, b], zero))),
                route.layer([INPUT, special], some.iter().map(|&b| ([b, one], zero))),
            ]);
        }
        let sum_with = |other| route.layer([special, other], vec![([one; 2], zero); count]);
        instructions.extend(SPECIALS.map(sum_with));
    }
    let points = Points::Product(vec![Lane::Pinned(one)]);
    Job { program: route.program(constants, instructions), points }
}
