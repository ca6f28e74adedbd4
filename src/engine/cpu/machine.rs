//! Runs jobs: block by block, instruction by instruction, result by result.

use super::Raw;
use super::carrier::{Carrier, MAX_POINTS, flush, load, points, power_of_two, splat, store};
use super::inputs::Inputs;
use super::neurons::Scratch;
use super::prepare::{Kernel, Prepared};
use super::rows::{Detail, Rows};
use super::simd::Simd;
use super::{elementwise, routine};
use crate::engine::Job;
use crate::error::Result;
use crate::watch::Pace;

struct Machine<S: Simd, T: Carrier> {
    simd: S,
    rows: Rows<S, T>,
    scratch: Scratch<S, T>,
}

/// Runs jobs that all have the program that was `prepared`.
#[inline(always)]
pub(super) fn run<S: Simd, T: Carrier>(
    simd: S,
    prepared: &Prepared<T>,
    jobs: &[Job],
    pace: &mut Pace,
) -> Result<Vec<Raw>> {
    let rows = Rows::new(simd, prepared.slots.count(), pace)?;
    let mut machine = Machine { simd, rows, scratch: Scratch::new() };
    let program = prepared.program;
    for (slot, constant) in (program.inputs as u32..).zip(&program.constants) {
        machine.rows.set(slot, splat(simd, T::of(constant.to_f64())), Detail::ALL);
    }
    let mut outcomes = Vec::with_capacity(jobs.len());
    for job in jobs {
        outcomes.push(machine.run_job(job, prepared, pace)?);
    }
    Ok(outcomes)
}

impl<S: Simd, T: Carrier> Machine<S, T> {
    #[inline(always)]
    fn run_job(&mut self, job: &Job, prepared: &Prepared<T>, pace: &mut Pace) -> Result<Raw> {
        let (program, length, width) = (&job.program, job.len(), job.program.outputs());
        let loading = program.arithmetic.nearest();
        let least_input = if loading.flush { power_of_two(loading.format.emin()) } else { T::ZERO };
        let inputs = Inputs::new(job);
        let mut outputs = vec![T::ZERO; length * width];
        let mut lanes = [T::ZERO; MAX_POINTS];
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
                self.rows.set_finite(input as u32, row, prepared.input_detail);
            }
            self.rows.flagged = 0;
            for task in &prepared.tasks {
                pace.spend(task.sources.len())?;
                let (simd, rows) = (self.simd, &mut self.rows);
                match &task.kernel {
                    Kernel::Neurons(neurons) => {
                        neurons.run(simd, task, rows, &mut self.scratch, pace)?
                    }
                    Kernel::Function(function) => {
                        function.run(simd, rows, &task.sources, task.first_slot, task.detail)
                    }
                    Kernel::Convert(converter) => converter.run(simd, task, rows),
                    Kernel::Zip(zipper) => zipper.run(simd, task, rows),
                    Kernel::Snap(snapper) => snapper.run(simd, task, rows),
                    Kernel::Routine(own) => routine::run(own, simd, task, rows),
                    Kernel::Select => elementwise::select(simd, task, rows),
                }
            }
            non_finite += u64::from((self.rows.flagged << (MAX_POINTS - count)).count_ones());
            self.write(prepared, &mut outputs[start * width..][..count * width], &mut lanes);
        }
        Ok(Raw { outputs: T::into_values(outputs, program.output_format), non_finite })
    }

    /// Writes the block's outputs, a point after another.
    #[inline(always)]
    fn write(&self, prepared: &Prepared<T>, outputs: &mut [T], lanes: &mut [T]) {
        let width = prepared.program.outputs();
        for (k, &output) in prepared.program.outputs.iter().enumerate() {
            store::<S, T>(self.rows.of(prepared.slots.of(output)), lanes);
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
