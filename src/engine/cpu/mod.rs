//! The SIMD engine. It runs a block of points at a time, one point a lane, in hardware floats.
//!
//! Each neuron first tries a [fast](fast) kernel, which gives up if a value comes near overflow,
//! and otherwise takes the [general](general) one, which is always right.

mod carrier;
mod elementwise;
mod fast;
mod function;
mod general;
mod inputs;
mod machine;
mod nearest;
mod prepare;
mod quantized;
mod ranks;
mod repeats;
mod rounder;
mod rows;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use fearless_simd::{Level, dispatch};

use self::carrier::Carrier;
use self::fast::Fast;
use self::prepare::Prepared;
use super::{Engine, Job, Outcome, Values, Wanted};
use crate::error::Result;
use crate::number::{Format, Mode, Rounding, Summation};
use crate::program::{Dot, Operation, Program};

pub(crate) struct Cpu {
    level: Level,
    skips_repeats: bool,
}

/// A job's outputs, not yet tallied.
struct Raw {
    outputs: Values,
    non_finite: u64,
}

/// Whether the SIMD engine runs a program. It takes every format within fp32. It also takes fp64
/// where the processor's own operations give the result, that is, with ties to even.
pub(crate) fn can_run(program: &Program) -> bool {
    let is_exact = |operands: Format, rounding: Rounding| {
        (operands.is_narrow() && rounding.format.is_narrow())
            || (rounding.format == Format::FP64 && rounding.mode == Mode::Even)
    };
    program.formats().all(|format| format.is_narrow() || format == Format::FP64)
        && program.instructions.iter().all(|instruction| match &instruction.operation {
            Operation::Dot(dot) => is_exact(dot.arithmetic.format(), dot.arithmetic.accumulator()),
            Operation::Zip(zip) => !zip.operator.rounds() || is_exact(zip.operands, zip.rounding),
            _ => true,
        })
}

/// Whether `f32` holds every value, and has a fast kernel for every neuron. Otherwise `f64` does.
fn runs_in_f32(program: &Program) -> bool {
    program.formats().all(Format::is_narrow)
        && program.instructions.iter().all(|instruction| match &instruction.operation {
            Operation::Dot(Dot { arithmetic, .. }) => {
                arithmetic.summation() == Summation::Exact || Fast::<f32>::new(arithmetic).is_some()
            }
            _ => true,
        })
}

impl Cpu {
    /// An engine for the programs that it [can run](can_run).
    pub fn new() -> Self {
        Self::at_level(Level::new())
    }

    pub(super) fn at_level(level: Level) -> Self {
        Self { level, skips_repeats: false }
    }

    /// Lets a point take the outputs of a neighbour that has the same results in the first layer.
    pub fn skipping_repeats(self, skips_repeats: bool) -> Self {
        Self { skips_repeats, ..self }
    }

    fn run_raw(&self, jobs: &[Job]) -> Vec<Raw> {
        let run_alike = |jobs: &[Job]| match runs_in_f32(&jobs[0].program) {
            true => self.run_in::<f32>(jobs),
            false => self.run_in::<f64>(jobs),
        };
        jobs.chunk_by(|a, b| Arc::ptr_eq(&a.program, &b.program)).flat_map(run_alike).collect()
    }

    /// Runs jobs that share a program.
    fn run_in<T: Carrier>(&self, jobs: &[Job]) -> Vec<Raw> {
        let prepared = Prepared::<T>::new(&jobs[0].program);
        dispatch!(self.level, simd => machine::run(simd, &prepared, jobs))
    }
}

impl Engine for Cpu {
    fn run(&self, jobs: &[Job], _: Wanted) -> Result<Vec<Outcome>> {
        let run_all = |jobs: &[Job]| -> Vec<_> {
            let outcome = |(job, raw): (&Job, Raw)| Outcome::new(job, raw.outputs, raw.non_finite);
            jobs.iter().zip(self.run_raw(jobs)).map(outcome).collect()
        };
        let run_one = |job| {
            self.run_without_repeats(job)
                .map_or_else(|| run_all(std::slice::from_ref(job)), |outcome| vec![outcome])
        };
        Ok(if self.skips_repeats { jobs.iter().flat_map(run_one).collect() } else { run_all(jobs) })
    }

    fn job_points(&self) -> u64 {
        1 << 14
    }

    fn device(&self) -> String {
        let instructions = match self.level {
            #[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
            Level::Avx512(_) => "AVX-512",
            #[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
            Level::Avx2(_) => "AVX2",
            #[cfg(target_arch = "aarch64")]
            Level::Neon(_) => "NEON",
            _ => "128-bit vectors",
        };
        format!("{} with {instructions}", std::env::consts::ARCH)
    }
}
