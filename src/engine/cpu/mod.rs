//! The SIMD engine. It runs a block of points at a time, one point a lane, in hardware floats.

mod blocks;
mod carrier;
mod directed;
mod elementwise;
mod exact;
mod fast;
mod fixed;
mod function;
mod general;
mod inputs;
mod live;
mod machine;
mod nearest;
mod neurons;
mod posits;
mod prepare;
mod ranks;
mod repeats;
mod rounder;
mod routine;
mod rows;
mod simd;
mod sizes;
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
use crate::number::{Format, Mode, Overflow, Rounding, Summation, Unary};
use crate::program::{Dot, Operation, Program, Sum, Zip};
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

/// Whether the SIMD engine runs a program. It takes every format within fp32, and all posits and fixed
/// point. It also takes fp64 where the processor's own operations give the result, that is, with ties
/// to even.
pub(crate) fn can_run(program: &Program) -> bool {
    program.formats().all(|format| is_carried(format) || format == Format::FP64)
        && program.instructions.iter().all(|instruction| match &instruction.operation {
            Operation::Dot(dot) => can_sum(dot),
            Operation::Zip(Zip { operator, rounding, operands, .. }) => {
                !operator.rounds()
                    || !rounding.format.is_float()
                    || (is_carried(*operands) && is_carried(rounding.format))
                    || is_double(*rounding)
            }
            _ => true,
        })
}

/// Whether `f64` has two bits to spare for its values, and the range for their products.
fn is_carried(format: Format) -> bool {
    format.is_narrow() || (!format.is_float() && format.fraction_bits() <= 50)
}

fn is_double(rounding: Rounding) -> bool {
    rounding.format == Format::FP64 && rounding.mode == Mode::Even
}

fn can_sum(dot @ Dot { arithmetic, .. }: &Dot) -> bool {
    let (format, accumulator) = (arithmetic.format(), arithmetic.accumulator());
    let is_fused = match arithmetic.summation() {
        Summation::Exact => return is_carried(format),
        _ if is_double(accumulator) => return arithmetic.twins().is_none(),
        Summation::Chain { fused, .. } => fused,
        _ => false,
    };
    // However large a sum in fixed point gets, its last steps count, unless it saturates. A product of
    // narrow values is exact, and is wrapped before it is added.
    let keeps_last_steps = || {
        let is_small = |sum: &Sum| sum.bias.exponent() < accumulator.format.last_place() + 50;
        let is_wrapped_first = format.is_narrow() && !is_fused && accumulator.wraps();
        accumulator.overflow == Overflow::Saturate
            || (is_wrapped_first && dot.sums().iter().all(is_small))
            || fixed::has_room(dot)
    };
    is_carried(format)
        && is_carried(accumulator.format)
        && (format.is_narrow() || !is_fused)
        && (!accumulator.format.is_fixed() || keeps_last_steps())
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
                && arithmetic.summation() != Summation::Exact
                && Fast::<f64>::new(arithmetic).is_none()
                && posits::central_exponents::<f64>(arithmetic).is_none()
                && !fixed::takes(arithmetic)
        }
        _ => false,
    };
    if !can_run(program) {
        Some(
            "runs on the reference engine, hundreds of times slower than SIMD, which takes only \
             formats within fp32, fp64 with ties to even, and posits and fixed point whose sums \
             64-bit floats can follow",
        )
    } else if functions.any(is_smooth_in_fp64) {
        Some("works out functions one value at a time; fp32 is about ten times as fast")
    } else if !runs_in_f32(program, InstructionSet::chosen()) && operations.any(is_general_in_f64) {
        Some(
            "is several times slower than a plain or narrow format, since its sums need 64-bit floats and \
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
                // These widen their own sources.
                None if arithmetic.summation() == Summation::Exact || fixed::takes(arithmetic) => {
                    true
                }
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
