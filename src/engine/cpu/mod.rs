//! The SIMD engine. It runs a block of points at a time, one point a lane, in hardware floats.

mod blocks;
mod carrier;
mod directed;
mod elementwise;
mod exact;
mod fast;
mod function;
mod general;
mod inputs;
mod live;
mod machine;
mod nearest;
mod neurons;
mod prepare;
mod ranks;
mod repeats;
mod rounder;
mod routine;
mod rows;
mod simd;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use self::carrier::Carrier;
use self::fast::Fast;
use self::general::General;
use self::prepare::Prepared;
pub(crate) use self::simd::InstructionSet;
use self::simd::{dispatch, vectorized};
use super::{Engine, Job, Outcome, Values};
use crate::error::Result;
use crate::number::{Format, Mode, Rounding, Unary};
use crate::program::{Dot, Operation, Program};
use crate::watch::{Pace, Watch};

pub(crate) struct Cpu {
    instructions: InstructionSet,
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

/// Why a program is many times slower than its neighbours, as the end of a sentence about it.
pub(crate) fn slowness(program: &Program) -> Option<&'static str> {
    let is_smooth_in_fp64 = |(function, format): (Unary, Format)| {
        !format.is_narrow() && !function::is_one_operation(function)
    };
    let mut operations = program.instructions.iter().map(|instruction| &instruction.operation);
    let mut functions = operations.clone().filter_map(|operation| match operation {
        Operation::Dot(dot) => Some((dot.activation?, dot.arithmetic.format())),
        Operation::Map { function, rounding } => Some((*function, rounding.format)),
        _ => None,
    });
    let is_general_in_f64 = |operation: &Operation| match operation {
        Operation::Dot(Dot { arithmetic, .. }) => {
            arithmetic.accumulator_format() != Format::FP64
                && Fast::<f64>::new(arithmetic).is_none()
        }
        _ => false,
    };
    if !can_run(program) {
        Some(
            "runs on the reference engine, hundreds of times slower than SIMD, which takes only \
             formats within fp32, and fp64 with ties to even",
        )
    } else if functions.any(is_smooth_in_fp64) {
        Some("works out functions one value at a time; fp32 is about ten times as fast")
    } else if !runs_in_f32(program, InstructionSet::chosen()) && operations.any(is_general_in_f64) {
        Some(
            "is several times slower than its plain format, since its sums need 64-bit floats and \
             a rounding step of their own",
        )
    } else {
        None
    }
}

/// Whether `f32` holds every value, and runs every neuron as fast as `f64` would. Otherwise `f64` does.
fn runs_in_f32(program: &Program, instructions: InstructionSet) -> bool {
    program.formats().all(Format::is_narrow)
        && program.instructions.iter().all(|instruction| match &instruction.operation {
            Operation::Dot(Dot { arithmetic, .. }) => match Fast::<f64>::new(arithmetic) {
                Some(_) => Fast::<f32>::new(arithmetic).is_some(),
                None if directed::takes(arithmetic) => instructions.directs_rounding(),
                None => General::<f32>::takes(arithmetic),
            },
            _ => true,
        })
}

impl Cpu {
    /// An engine for the programs that it [can run](can_run).
    pub fn new() -> Self {
        Self::with(InstructionSet::chosen())
    }

    pub(super) fn with(instructions: InstructionSet) -> Self {
        Self { instructions, skips_repeats: false }
    }

    /// Lets a point take the outputs of a neighbour that has the same results in the first layer.
    pub fn skipping_repeats(self, skips_repeats: bool) -> Self {
        Self { skips_repeats, ..self }
    }

    fn run_raw(&self, jobs: &[Job], pace: &mut Pace) -> Result<Vec<Raw>> {
        let mut all = Vec::with_capacity(jobs.len());
        for alike in jobs.chunk_by(|a, b| Arc::ptr_eq(&a.program, &b.program)) {
            all.extend(match runs_in_f32(&alike[0].program, self.instructions) {
                true => self.run_in::<f32>(alike, pace)?,
                false => self.run_in::<f64>(alike, pace)?,
            });
        }
        Ok(all)
    }

    /// Runs jobs that share a program.
    fn run_in<T: Carrier>(&self, jobs: &[Job], pace: &mut Pace) -> Result<Vec<Raw>> {
        let prepared = Prepared::<T>::new(&jobs[0].program, pace)?;
        dispatch!(self.instructions, simd => machine::run(simd, &prepared, jobs, pace))
    }

    fn run_all(&self, jobs: &[Job], pace: &mut Pace) -> Result<Vec<Outcome>> {
        let outcome = |(job, raw): (&Job, Raw)| Outcome::new(job, raw.outputs, raw.non_finite);
        Ok(jobs.iter().zip(self.run_raw(jobs, pace)?).map(outcome).collect())
    }
}

impl Engine for Cpu {
    fn run(&self, jobs: &[Job], watch: &Watch) -> Result<Vec<Outcome>> {
        let pace = &mut Pace::new(watch);
        if !self.skips_repeats {
            return self.run_all(jobs, pace);
        }
        let run_one = |job| match self.run_without_repeats(job, pace) {
            Some(outcome) => Ok(outcome),
            None => Ok(self.run_all(std::slice::from_ref(job), pace)?.remove(0)),
        };
        jobs.iter().map(run_one).collect()
    }

    fn job_points(&self) -> u64 {
        1 << 14
    }

    fn device(&self) -> String {
        format!("{} with {}", std::env::consts::ARCH, self.instructions.name())
    }
}
