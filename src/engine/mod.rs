//! Engines turn a program and some points into outputs.
//!
//! They share no arithmetic code, so that their agreement means something.

pub(crate) mod cpu;
pub(crate) mod digest;
pub(crate) mod functions;
pub(crate) mod gpu;
mod job;
pub(crate) mod reference;
pub(crate) mod table;
#[cfg(test)]
mod tests;

pub(crate) use job::{Job, Lane, Outcome, Points, Tally, Values};

use crate::error::Result;
use crate::program::Program;

/// Says, from a job's index and its tally, whether the caller wants its raw outputs.
pub(crate) type Wanted<'a> = &'a dyn Fn(usize, &Tally) -> bool;

/// An engine that is ready for one arithmetic. Several threads may call it at once.
pub(crate) trait Engine: Send + Sync {
    /// Runs a batch, and returns an outcome for each job, in order. Each has its tally, and has
    /// its outputs at least where `wanted` says so. Work that was cut short is an error.
    fn run(&self, jobs: &[Job], wanted: Wanted) -> Result<Vec<Outcome>>;

    /// How much work a call to [`Self::run`] should carry, in points × [`Program::cost`].
    /// Any amount gives the right result.
    fn batch_work(&self) -> u64 {
        0
    }

    /// The number of points in a job from which the engine runs at its full rate.
    fn job_points(&self) -> u64;

    /// From now on, runs `program` as it would in a long sweep, whatever that takes to compile.
    fn specialise(&self, _program: &Program) {}

    /// The hardware, for reports.
    fn device(&self) -> String;
}
