//! Runs on the host the points that the device handed back.
//!
//! Outside a function's domain that is every point, so they take the SIMD engine.

use std::sync::Arc;

use crate::engine::cpu::Cpu;
use crate::engine::{Engine, Job, Outcome, Points, Tally, Values, digest};
use crate::number::Value;
use crate::watch::Watch;

/// The tally of these `points` of `job`. Their outputs go to their places among the job's `outputs`.
pub(super) fn settle(job: &Job, points: &[u32], outputs: Option<&mut [f32]>) -> Tally {
    let (program, width) = (Arc::clone(&job.program), job.program.outputs());
    let points = || points.iter().map(|&point| point as usize).enumerate();
    let mut inputs = vec![Value::ZERO; points().len() * program.inputs];
    for ((_, point), row) in points().zip(inputs.chunks_mut(program.inputs)) {
        job.point(point, row);
    }
    let rows = Points::Rows(Values::new(program.arithmetic.format(), inputs));
    let outcome = Cpu::new().run(&[Job { program, points: rows }], &Watch::default());
    let Some(Outcome { tally, outputs: Some(results) }) =
        outcome.ok().and_then(|mut all| all.pop())
    else {
        unreachable!("the SIMD engine runs every program within fp32, and gives its outputs");
    };
    if let Some(outputs) = outputs {
        for (row, point) in points() {
            for (k, output) in outputs[point * width..][..width].iter_mut().enumerate() {
                *output = results.get(row * width + k).to_f32();
            }
        }
    }
    let term =
        |(row, point)| digest::hash(&results, row * width, width).wrapping_mul(factor(job, point));
    Tally { digest: points().map(term).fold(0, u64::wrapping_add), ..tally }
}

/// The digest's factor for the point at `index` of `job`.
fn factor(job: &Job, mut index: usize) -> u64 {
    let along = |axis: usize, position: u64| digest::factor(digest::axis_seed(axis), position, 1);
    let Points::Product(lanes) = &job.points else { return along(0, index as u64) };
    let mut factor = 1u64;
    for (axis, lane) in lanes.iter().enumerate().rev() {
        if let Some(first) = lane.position() {
            factor =
                factor.wrapping_mul(along(axis, first.wrapping_add((index % lane.len()) as u64)));
        }
        index /= lane.len();
    }
    factor
}
