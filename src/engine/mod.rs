//! Engines turn a program and some points into outputs.
//!
//! Each has kernels of its own for sums and products, so that their agreement means something.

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

pub(crate) use job::{Job, Lane, Outcome, Points, Tally, Values, Whole};
pub(crate) use queue::{Answer, Done, Pending, Request, Wants, doze, wait_until};
pub(crate) use sieve::{Sieve, Sifted};

use crate::error::Result;
use crate::program::Program;
use crate::watch::Watch;

/// How a GPU did its work.
#[derive(Clone, Debug, Default)]
pub(crate) struct Usage {
    /// The names of the kernels that ran.
    pub kernels: BTreeSet<&'static str>,
    /// Those that were to run and could not, each with the reason.
    pub set_aside: BTreeSet<String>,
    pub bytes_read_back: u64,
    /// Points that the host ran instead, since they came too near a tie or left a guard.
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
    /// Runs a batch, and returns an outcome for each job, in order, with its outputs. Work that was
    /// stopped or cut short is an error.
    fn run(&self, jobs: &[Job], watch: &Watch) -> Result<Vec<Outcome>>;

    /// Starts a batch. An engine on the host does it at once, and returns all outputs.
    fn submit(&self, requests: Vec<Request>, watch: &Watch) -> Result<Box<dyn Pending>> {
        Ok(Box::new(Done::by(|jobs| self.run(jobs, watch), requests)?))
    }

    /// Why its results for `program` could not be trusted, if a test of its own shows that.
    fn flaw_for(&self, _: &Program) -> Option<String> {
        None
    }

    /// The devices on which batches run while their caller does something else.
    fn devices(&self) -> usize {
        0
    }

    /// How much work a batch should carry, in points × the program's cost.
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
