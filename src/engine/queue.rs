//! An engine that works on batches while its caller does something else.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::{Job, Outcome, Sieve, Sifted};
use crate::error::Result;

pub(crate) trait Queue: Sync {
    /// Starts a batch, and does not wait for it.
    fn submit(&self, requests: Vec<Request>) -> Result<Box<dyn Pending>>;

    /// How many batches it runs at once.
    fn devices(&self) -> usize;
}

/// A batch that has been submitted. It may stand still unless it is polled.
pub(crate) trait Pending: Send {
    /// Does what can be done without waiting, and returns whether the batch is done.
    fn poll(&mut self) -> Result<bool>;

    /// An answer for each request of a batch that is done, in order.
    fn into_answers(self: Box<Self>) -> Vec<Answer>;
}

#[derive(Clone, Debug)]
pub(crate) struct Request {
    pub job: Job,
    /// Another job on the same points, with as many outputs.
    pub baseline: Option<Job>,
    pub wants: Wants,
}

/// What is wanted beside the tallies.
#[derive(Clone, Debug)]
pub(crate) enum Wants {
    Nothing,
    Outputs,
    Sifted(Arc<Sieve>),
}

#[derive(Clone, Debug)]
pub(crate) struct Answer {
    pub outcome: Outcome,
    pub baseline: Option<Outcome>,
    /// `None` without a sieve, or where it held back more points than there was room for.
    pub sifted: Option<Sifted>,
}

impl Request {
    pub fn of(job: &Job, wants_outputs: bool) -> Self {
        let wants = if wants_outputs { Wants::Outputs } else { Wants::Nothing };
        Self { job: job.clone(), baseline: None, wants }
    }

    pub fn sieve(&self) -> Option<&Sieve> {
        match &self.wants {
            Wants::Sifted(sieve) => Some(sieve),
            Wants::Nothing | Wants::Outputs => None,
        }
    }

    /// The work of one point.
    pub fn cost(&self) -> u64 {
        let jobs = std::iter::once(&self.job).chain(&self.baseline);
        jobs.map(|job| job.program.cost()).sum::<u64>() + self.sieve().map_or(0, Sieve::cost)
    }
}

impl dyn Pending {
    pub fn wait(mut self: Box<Self>) -> Result<Vec<Answer>> {
        wait_until(|| self.poll())?;
        Ok(self.into_answers())
    }
}

pub(crate) fn wait_until(mut poll: impl FnMut() -> Result<bool>) -> Result<()> {
    let started = Instant::now();
    while !poll()? {
        doze(started);
    }
    Ok(())
}

/// Sleeps between two polls, for a small share of the time since the wait `started`.
pub(crate) fn doze(started: Instant) {
    let (least, most) = (Duration::from_micros(50), Duration::from_millis(2));
    std::thread::sleep((started.elapsed() / 16).clamp(least, most));
}
