//! Runs jobs: block by block, layer by layer, neuron by neuron.
//!
//! Vector code is `#[inline(always)]` throughout the engine, since only that carries the
//! instruction set chosen at run time into it.

use std::sync::Arc;

use fearless_simd::prelude::*;

use super::Raw;
use super::activation::{Activator, rectify};
use super::carrier::{
    Carrier, MAX_POINTS, Row, Vector, flush, load, points, power_of_two, reduce, splat, store,
};
use super::fast::{Chain, Fast, Step};
use super::general::General;
use super::inputs::Inputs;
use super::rows::Rows;
use crate::engine::Job;
use crate::model::Activation;
use crate::program::{Node, Program, Stage};

/// One bit for each point of a block.
type PointSet = u128;

/// The number of neurons that the fast kernel sums in one call.
const GROUP: usize = 16;

/// What is worked out once for a stage.
struct Layer<'a, T> {
    stage: &'a Stage,
    /// Whether every node is the ReLU of a sum.
    is_plain_relu: bool,
    activator: Activator,
    /// Its nodes and terms, for the fast kernel.
    chains: Vec<Chain<T>>,
    steps: Vec<Step<T>>,
}

struct Machine<'a, S: Simd, T: Carrier> {
    simd: S,
    fast: Option<&'a Fast<T>>,
    general: &'a General,
    rows: Rows<S, T>,
    next: Rows<S, T>,
    /// The fast kernel's sums. Without one they stay NaN, which calls for the general kernel.
    sums: [Row<S, T>; GROUP],
    /// Room for the general kernel's partial sums.
    stack: Vec<Row<S, f64>>,
}

#[inline(always)]
pub(super) fn run<S: Simd, T: Carrier>(
    simd: S,
    fast: Option<&Fast<T>>,
    general: &General,
    jobs: &[Job],
) -> Vec<Raw> {
    let measures = fast.is_some_and(Fast::reads_spans);
    let (rows, next) = (Rows::new(simd, measures), Rows::new(simd, measures));
    let sums = [splat(simd, T::of(f64::NAN)); GROUP];
    let mut machine = Machine { simd, fast, general, rows, next, sums, stack: Vec::new() };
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
    let layer = |stage: &'a Stage| {
        let (chains, steps) = fast.map(|fast| fast.lower(stage)).unwrap_or_default();
        Layer {
            stage,
            is_plain_relu: stage.activation == Activation::Relu
                && stage.nodes.iter().all(|node| matches!(node, Node::Sum { .. })),
            activator: Activator::new(stage.activation, &program.arithmetic),
            chains,
            steps,
        }
    };
    program.stages.iter().map(layer).collect()
}

impl<S: Simd, T: Carrier> Machine<'_, S, T> {
    #[inline(always)]
    fn run_job(&mut self, job: &Job, layers: &[Layer<T>]) -> Raw {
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
            self.rows.reserve(job.program.inputs);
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
        Raw { outputs: T::into_values(outputs, format), non_finite }
    }

    /// Returns the points at which a finished sum is infinite or NaN.
    #[inline(always)]
    fn run_layer(&mut self, layer: &Layer<T>) -> PointSet {
        let mut flagged = 0;
        self.next.clear();
        for (group, nodes) in layer.stage.nodes.chunks(GROUP).enumerate() {
            if let Some(fast) = self.fast {
                let chains = &layer.chains[group * GROUP..][..nodes.len()];
                fast.sum(chains, &layer.steps, self.rows.view(), &mut self.sums[..nodes.len()]);
            }
            self.next.reserve(nodes.len());
            // The usual case takes one test for the whole group.
            let sums = &self.sums[..nodes.len()];
            if layer.is_plain_relu && surely_finite::<S, T>(total::<S, T>(sums)) {
                for &row in sums {
                    self.next.push_finite(rectify::<S, T>(row));
                }
                continue;
            }
            for (k, node) in nodes.iter().enumerate() {
                let sums = self.sums[k];
                match node {
                    Node::Sum { .. } if surely_finite::<S, T>(sums) => {
                        self.next.push_finite(layer.activator.apply::<S, T>(sums, true));
                    }
                    _ => flagged |= self.run_node(layer, node),
                }
            }
        }
        std::mem::swap(&mut self.rows, &mut self.next);
        flagged
    }

    /// Runs a node without the fast kernel, and returns the points at which its sum is not finite.
    #[inline(never)]
    fn run_node(&mut self, layer: &Layer<T>, node: &Node) -> PointSet {
        self.simd.vectorize(
            #[inline(always)]
            || {
                let (results, flagged) = match node {
                    Node::Constant(value) => (splat(self.simd, T::of(value.to_f64())), 0),
                    Node::Sum { terms, bias } => {
                        let terms = layer.stage.terms_of(terms);
                        let sums = self.general.sum(
                            self.simd,
                            terms,
                            bias.to_f64(),
                            self.rows.view(),
                            &mut self.stack,
                        );
                        (layer.activator.apply::<S, T>(sums, false), non_finite::<S, T>(&sums))
                    }
                };
                if surely_finite::<S, T>(results) {
                    self.next.push_finite(results);
                } else {
                    self.next.push_unbounded(results);
                }
                flagged
            },
        )
    }

    /// Writes the last layer's rows as `width` outputs for each point.
    #[inline(always)]
    fn write(&self, outputs: &mut [T], width: usize, lanes: &mut [T]) {
        let rows = self.rows.view();
        for k in 0..width {
            store::<S, T>(rows.row(rows.span(k as u32)), lanes);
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
fn total<S: Simd, T: Carrier>(rows: &[Row<S, T>]) -> Row<S, T> {
    let mut total = rows[0];
    for row in &rows[1..] {
        for (sum, &vector) in total.iter_mut().zip(row) {
            *sum += vector;
        }
    }
    total
}

/// False if any value is infinite or NaN, and also if some are near the carrier's largest.
#[inline(always)]
fn surely_finite<S: Simd, T: Carrier>(row: Row<S, T>) -> bool {
    reduce(
        row,
        #[inline(always)]
        |a, b| a + b,
    )
    .is_finite()
    .all_true()
}

#[inline(always)]
fn non_finite<S: Simd, T: Carrier>(row: &Row<S, T>) -> PointSet {
    let mut points = 0;
    for (i, vector) in row.iter().enumerate() {
        points |= PointSet::from((!vector.is_finite()).to_bitmask()) << (i * Vector::<S, T>::LEN);
    }
    points
}
