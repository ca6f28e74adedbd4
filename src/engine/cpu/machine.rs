//! Runs jobs: block by block, layer by layer, neuron by neuron.
//!
//! Vector code is `#[inline(always)]` throughout the engine, since only that carries the
//! instruction set chosen at run time into it.

use std::sync::Arc;

use fearless_simd::prelude::*;

use super::activation::Activator;
use super::carrier::{
    Carrier, MAX_POINTS, Row, Vector, flush, load, points, power_of_two, splat, store,
};
use super::fast::{Fast, Step};
use super::general::General;
use super::inputs::Inputs;
use super::rows::Rows;
use crate::engine::{Job, Node, Outcome, Program, Stage};

/// One bit for each point of a block.
type PointSet = u128;

/// What is worked out once for a stage.
struct Layer<'a, T> {
    stage: &'a Stage,
    activator: Activator,
    /// Each node's bias, or its constant.
    numbers: Vec<T>,
    /// Each term, for the fast kernel.
    steps: Vec<Step<T>>,
}

struct Machine<'a, S: Simd, T: Carrier> {
    simd: S,
    fast: Option<&'a Fast<T>>,
    general: &'a General,
    rows: Rows<S, T>,
    next: Rows<S, T>,
}

#[inline(always)]
pub(super) fn run<S: Simd, T: Carrier>(
    simd: S,
    fast: Option<&Fast<T>>,
    general: &General,
    jobs: &[Job],
) -> Vec<Outcome> {
    let finds_low = fast.is_some_and(Fast::reads_low);
    let (rows, next) = (Rows::new(simd, finds_low), Rows::new(simd, finds_low));
    let mut machine = Machine { simd, fast, general, rows, next };
    let mut outcomes = Vec::with_capacity(jobs.len());
    for alike in jobs.chunk_by(|a, b| Arc::ptr_eq(&a.program, &b.program)) {
        let layers = prepare(&alike[0].program, fast);
        for job in alike {
            outcomes.push(machine.run_job(job, &layers));
        }
    }
    outcomes
}

fn prepare<'a, T: Carrier>(program: &'a Program, fast: Option<&Fast<T>>) -> Vec<Layer<'a, T>> {
    let number = |(Node::Constant(value) | Node::Sum { bias: value, .. }): &Node| value.to_f64();
    let layer = |stage: &'a Stage| Layer {
        stage,
        activator: Activator::new(stage.activation, &program.arithmetic),
        numbers: stage.nodes.iter().map(number).map(T::of).collect(),
        steps: fast.map_or(Vec::new(), |fast| stage.terms.iter().map(|t| fast.step(t)).collect()),
    };
    program.stages.iter().map(layer).collect()
}

impl<S: Simd, T: Carrier> Machine<'_, S, T> {
    #[inline(always)]
    fn run_job(&mut self, job: &Job, layers: &[Layer<T>]) -> Outcome {
        let (format, length, width) =
            (job.program.arithmetic.format(), job.len(), job.program.outputs());
        let flushes = job.program.arithmetic.nearest().flush;
        let least_input = if flushes { power_of_two(format.emin()) } else { T::default() };
        let inputs = Inputs::new(job);
        let mut outputs = vec![T::default(); length * width];
        let mut lanes = [T::default(); MAX_POINTS];
        let mut non_finite = 0;
        for start in (0..length).step_by(points::<S, T>()) {
            let count = points::<S, T>().min(length - start);
            self.rows.clear();
            for input in 0..job.program.inputs {
                let (real, spare) = lanes[..points::<S, T>()].split_at_mut(count);
                inputs.fill(input, start, real);
                // Copies of a real point leave the block's bounds as they are.
                spare.fill(real[0]);
                let mut row = load(self.simd, &lanes);
                for vector in &mut row {
                    *vector = flush::<S, T>(*vector, least_input);
                }
                self.rows.push_finite(row);
            }
            let mut flagged = 0;
            for layer in layers {
                flagged |= self.run_layer(layer);
            }
            non_finite += u64::from((flagged << (MAX_POINTS - count)).count_ones());
            self.write(&mut outputs[start * width..][..count * width], width, &mut lanes);
        }
        Outcome::new(job, T::into_values(outputs, format), non_finite)
    }

    /// Returns the points at which a finished sum is infinite or NaN.
    #[inline(always)]
    fn run_layer(&mut self, layer: &Layer<T>) -> PointSet {
        let mut flagged = 0;
        self.next.clear();
        for (node, &number) in layer.stage.nodes.iter().zip(&layer.numbers) {
            let terms = match node {
                Node::Sum { terms, .. } => terms.start as usize..terms.end as usize,
                Node::Constant(value) if value.is_finite() => {
                    self.next.push_finite(splat(self.simd, number));
                    continue;
                }
                Node::Constant(_) => {
                    self.next.push_unbounded(splat(self.simd, number));
                    continue;
                }
            };
            if let Some(fast) = self.fast
                && let Some(sums) =
                    fast.sum(self.simd, &layer.steps[terms.clone()], number, &self.rows)
            {
                self.next.push_finite(layer.activator.apply::<S, T>(sums, true));
                continue;
            }
            let sums = self.general.sum(self.simd, &layer.stage.terms[terms], number, &self.rows);
            let (points, results) =
                (non_finite::<S, T>(&sums), layer.activator.apply::<S, T>(sums, false));
            if points == 0 {
                self.next.push_finite(results);
            } else {
                self.next.push_unbounded(results);
            }
            flagged |= points;
        }
        std::mem::swap(&mut self.rows, &mut self.next);
        flagged
    }

    /// Writes the last layer's rows as `width` outputs for each point.
    #[inline(always)]
    fn write(&self, outputs: &mut [T], width: usize, lanes: &mut [T]) {
        for k in 0..width {
            store::<S, T>(self.rows.row(self.rows.span(k as u32)), lanes);
            if width == 1 {
                outputs.copy_from_slice(&lanes[..outputs.len()]);
            } else {
                for (point, &lane) in outputs.chunks_exact_mut(width).zip(&*lanes) {
                    point[k] = lane;
                }
            }
        }
    }
}

#[inline(always)]
fn non_finite<S: Simd, T: Carrier>(row: &Row<S, T>) -> PointSet {
    let mut points = 0;
    for (i, vector) in row.iter().enumerate() {
        points |= PointSet::from((!vector.is_finite()).to_bitmask()) << (i * Vector::<S, T>::LEN);
    }
    points
}
