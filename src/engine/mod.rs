//! Engines turn a program and some points into outputs.
//!
//! They share no arithmetic code, so that their agreement means something.

pub(crate) mod cpu;
pub(crate) mod digest;
pub(crate) mod functions;
pub(crate) mod gpu;
mod job;
mod queue;
pub(crate) mod reference;
pub(crate) mod sieve;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;

pub(crate) use job::{Job, Lane, Outcome, Points, Tally, Values};
pub(crate) use queue::{Answer, Pending, Queue, Request, Wants, doze, wait_until};
pub(crate) use sieve::{Sieve, Sifted};

use crate::error::Result;

/// Says, from a job's index and its tally, whether the caller wants its raw outputs.
pub(crate) type Wanted<'a> = &'a dyn Fn(usize, &Tally) -> bool;

/// How a GPU did its work.
#[derive(Clone, Debug, Default)]
pub(crate) struct Usage {
    /// The names of the kernels that ran.
    pub kernels: BTreeSet<&'static str>,
    pub bytes_read_back: u64,
    /// Points that the host ran instead, since a function came too near a tie.
    pub handed_back: u64,
}

impl Usage {
    fn add(&mut self, other: &Self) {
        self.kernels.extend(&other.kernels);
        self.bytes_read_back += other.bytes_read_back;
        self.handed_back += other.handed_back;
    }
}

/// Several threads may call an engine at once.
pub(crate) trait Engine: Send + Sync {
    /// Runs a batch, and returns an outcome for each job, in order. Each has its tally, and has
    /// its outputs at least where `wanted` says so. Work that was cut short is an error.
    fn run(&self, jobs: &[Job], wanted: Wanted) -> Result<Vec<Outcome>>;

    /// The means to run batches without waiting for them, if it has any.
    fn queue(&self) -> Option<&dyn Queue> {
        None
    }

    /// How much work a call to [`Self::run`] should carry, in points × the program's cost.
    /// Any amount gives the right result.
    fn batch_work(&self) -> u64 {
        0
    }

    /// The number of points in a job from which the engine runs at its full rate.
    fn job_points(&self) -> u64;

    /// What it has done so far, for reports.
    fn usage(&self) -> Usage {
        Usage::default()
    }

    /// The hardware, for reports.
    fn device(&self) -> String;
}
