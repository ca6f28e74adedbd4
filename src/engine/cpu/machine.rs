//! Runs jobs: block by block, instruction by instruction, result by result.
//!
//! Vector code is `#[inline(always)]` throughout the engine, since only that carries the
//! instruction set chosen at run time into it.

use fearless_simd::prelude::*;

use super::Raw;
use super::carrier::{
    Carrier, MAX_POINTS, Row, Vector, flush, load, points, power_of_two, splat, store,
    surely_finite,
};
use super::elementwise::select;
use super::function::rectify;
use super::inputs::Inputs;
use super::prepare::{Kernel, Neurons, Prepared, Task};
use super::rows::Rows;
use crate::engine::Job;

/// One bit for each point of a block.
type PointSet = u128;

/// The number of neurons that the fast kernel sums in one call.
const GROUP: usize = 16;

struct Machine<S: Simd, T: Carrier> {
    simd: S,
    rows: Rows<S, T>,
    /// The fast kernel's sums for a group of neurons.
    sums: [Row<S, T>; GROUP],
    /// Room for the general kernel's partial sums.
    stack: Vec<Row<S, f64>>,
    /// The points of the block at which some step was infinite or NaN.
    flagged: PointSet,
}

/// Runs jobs that all have the program that was `prepared`.
#[inline(always)]
pub(super) fn run<S: Simd, T: Carrier>(simd: S, prepared: &Prepared<T>, jobs: &[Job]) -> Vec<Raw> {
    let mut machine = Machine {
        simd,
        rows: Rows::new(simd, prepared.slots.count()),
        sums: [splat(simd, T::default()); GROUP],
        stack: Vec::new(),
        flagged: 0,
    };
    let program = prepared.program;
    for (slot, constant) in (program.inputs as u32..).zip(&program.constants) {
        machine.keep(slot, splat(simd, T::of(constant.to_f64())), true);
    }
    let mut outcomes = Vec::with_capacity(jobs.len());
    for job in jobs {
        outcomes.push(machine.run_job(job, prepared));
    }
    outcomes
}

impl<S: Simd, T: Carrier> Machine<S, T> {
    #[inline(always)]
    fn run_job(&mut self, job: &Job, prepared: &Prepared<T>) -> Raw {
        let (program, length, width) = (&job.program, job.len(), job.program.outputs());
        let loading = program.arithmetic.nearest();
        let least_input =
            if loading.flush { power_of_two(loading.format.emin()) } else { T::default() };
        let inputs = Inputs::new(job);
        let mut outputs = vec![T::default(); length * width];
        let mut lanes = [T::default(); MAX_POINTS];
        let mut non_finite = 0;
        for start in (0..length).step_by(points::<S, T>()) {
            let count = points::<S, T>().min(length - start);
            for input in 0..program.inputs {
                let (real, spare) = lanes[..points::<S, T>()].split_at_mut(count);
                inputs.fill(input, start, real);
                // Spare lanes repeat a real point, so that they don't widen the block's bounds.
                spare.fill(real[0]);
                let mut row = load(self.simd, &lanes);
                for vector in &mut row {
                    *vector = flush::<S, T>(*vector, least_input);
                }
                self.rows.set_finite(input as u32, row, prepared.measures_inputs);
            }
            self.flagged = 0;
            for task in &prepared.tasks {
                match &task.kernel {
                    Kernel::Neurons(neurons) => self.run_neurons(task, neurons),
                    _ => self.run_elementwise(task),
                }
            }
            non_finite += u64::from((self.flagged << (MAX_POINTS - count)).count_ones());
            self.write(prepared, &mut outputs[start * width..][..count * width], &mut lanes);
        }
        Raw { outputs: T::into_values(outputs, program.output_format), non_finite }
    }

    #[inline(always)]
    fn run_neurons(&mut self, task: &Task<T>, neurons: &Neurons<T>) {
        let count = neurons.dot.sums().len();
        let Some(fast) = &neurons.fast else {
            return (0..count).for_each(|index| self.run_neuron(task, neurons, index, None));
        };
        for first in (0..count).step_by(GROUP) {
            let sums = &mut self.sums[..GROUP.min(count - first)];
            fast.sum(first, &task.sources, self.rows.view(), sums);
            // The usual case takes one test for the whole group.
            let slots = task.first_slot + first as u32..;
            if neurons.is_relu && surely_finite::<S, T>(total::<S, T>(sums)) {
                for (slot, &row) in slots.zip(&*sums) {
                    self.rows.set_finite(slot, rectify::<S, T>(row), task.measures);
                }
                continue;
            }
            for (k, slot) in (0..sums.len()).zip(slots) {
                let is_finite = surely_finite::<S, T>(self.sums[k]);
                if is_finite && neurons.activation.is_none() {
                    self.rows.set_finite(slot, self.sums[k], task.measures);
                } else {
                    self.run_neuron(task, neurons, first + k, is_finite.then_some(k));
                }
            }
        }
    }

    /// Finishes one neuron, from its `place` among the fast kernel's sums if those are right, and
    /// otherwise with the general kernel.
    #[inline(never)]
    fn run_neuron(
        &mut self,
        task: &Task<T>,
        neurons: &Neurons<T>,
        index: usize,
        place: Option<usize>,
    ) {
        self.simd.vectorize(
            #[inline(always)]
            || {
                let mut row = match place {
                    Some(place) => self.sums[place],
                    None => {
                        let sum = &neurons.dot.sums()[index];
                        let (terms, bias) =
                            (neurons.dot.terms(sum, &task.sources), sum.bias.to_f64());
                        let rows = self.rows.view();
                        let sums =
                            neurons.general.sum(self.simd, terms, bias, rows, &mut self.stack);
                        self.flagged |= non_finite::<S, T>(&sums);
                        sums
                    }
                };
                if let Some(activation) = &neurons.activation {
                    row = activation.apply::<S, T>(&row);
                }
                self.keep(task.first_slot + index as u32, row, task.measures);
            },
        );
    }

    #[inline(never)]
    fn run_elementwise(&mut self, task: &Task<T>) {
        self.simd.vectorize(
            #[inline(always)]
            || {
                let runs = task.sources.chunks_exact(task.kernel.sources_per_result());
                for (slot, sources) in (task.first_slot..).zip(runs) {
                    let rows = self.rows.view();
                    let row = match &task.kernel {
                        Kernel::Function(function) => function.apply::<S, T>(rows.of(sources[0])),
                        Kernel::Convert(converter) => converter.apply::<S>(rows.of(sources[0])),
                        Kernel::Zip(zipper) => zipper.apply::<S>(sources, rows),
                        Kernel::Snap(snapper) => {
                            snapper.apply::<S>(rows.of(sources[0]), rows.of(sources[1]))
                        }
                        Kernel::Select => select::<S, T>(sources, rows),
                        Kernel::Neurons(_) => unreachable!("neurons run in groups"),
                    };
                    self.keep(slot, row, task.measures);
                }
            },
        );
    }

    /// Stores a row, and flags the points at which it is not finite.
    #[inline(always)]
    fn keep(&mut self, slot: u32, row: Row<S, T>, measures: bool) {
        if surely_finite::<S, T>(row) {
            self.rows.set_finite(slot, row, measures);
        } else {
            self.flagged |= non_finite::<S, T>(&row);
            self.rows.set_unbounded(slot, row);
        }
    }

    /// Writes the block's outputs, a point after another.
    #[inline(always)]
    fn write(&self, prepared: &Prepared<T>, outputs: &mut [T], lanes: &mut [T]) {
        let width = prepared.program.outputs();
        for (k, &output) in prepared.program.outputs.iter().enumerate() {
            store::<S, T>(self.rows.view().of(prepared.slots.of(output)), lanes);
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

#[inline(always)]
fn non_finite<S: Simd, T: Carrier>(row: &Row<S, T>) -> PointSet {
    let mut points = 0;
    for (i, vector) in row.iter().enumerate() {
        points |= PointSet::from((!vector.is_finite()).to_bitmask()) << (i * Vector::<S, T>::LEN);
    }
    points
}
