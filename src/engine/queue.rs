//! Batches that may run while their caller does something else.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::{Job, Outcome, Sieve, Sifted};
use crate::error::Result;
use crate::program::Program;
use crate::watch::Watch;

/// A batch that has been submitted. It may stand still unless it is polled.
pub(crate) trait Pending: Send {
    /// Does what can be done without waiting, and returns whether the batch is done.
    fn poll(&mut self) -> Result<bool>;

    /// An answer for each request of a batch that is done, in order.
    fn into_answers(self: Box<Self>) -> Vec<Answer>;
}

/// A batch that is done.
pub(crate) struct Done(pub Vec<Answer>);

#[derive(Clone, Debug)]
pub(crate) struct Request {
    pub job: Job,
    /// Another job with as many outputs, on the same points or on their [corners](Self::corners).
    pub baseline: Option<Job>,
    /// For each job, a program with the very same outcome that other requests have too: the whole one,
    /// if its own was shortened. A device may compile these. It is empty where there are none.
    pub originals: Vec<Arc<Program>>,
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
        Self { job: job.clone(), baseline: None, originals: vec![Arc::clone(&job.program)], wants }
    }

    /// Its job, and then its baseline.
    pub fn jobs(&self) -> impl Iterator<Item = &Job> {
        std::iter::once(&self.job).chain(&self.baseline)
    }

    /// The baseline's job, if the other's points are [cells](super::sieve::Cells).
    pub fn corners(&self) -> Option<&Job> {
        self.sieve()?.cells.as_ref().and(self.baseline.as_ref())
    }

    /// The same request, for its [originals](Self::originals).
    pub fn unshortened(&self) -> Self {
        let mut whole = self.clone();
        let jobs = std::iter::once(&mut whole.job).chain(&mut whole.baseline);
        jobs.zip(&self.originals).for_each(|(job, original)| job.program = Arc::clone(original));
        whole
    }

    pub fn sieve(&self) -> Option<&Sieve> {
        match &self.wants {
            Wants::Sifted(sieve) => Some(sieve),
            Wants::Nothing | Wants::Outputs => None,
        }
    }

    /// The work of one point.
    pub fn cost(&self) -> u64 {
        self.jobs().map(|job| job.program.cost()).sum::<u64>() + self.sieve().map_or(0, Sieve::cost)
    }
}

impl Done {
    /// Answers `requests` with whatever can `run` jobs. Neighbours that share a program stay so.
    pub fn by(
        run: impl Fn(&[Job]) -> Result<Vec<Outcome>>,
        requests: Vec<Request>,
    ) -> Result<Self> {
        let paired = Vec::from_iter(requests.iter().map(|request| request.baseline.is_some()));
        let (jobs, baselines): (Vec<_>, Vec<_>) =
            requests.into_iter().map(|request| (request.job, request.baseline)).unzip();
        let mut baselines = run(&Vec::from_iter(baselines.into_iter().flatten()))?.into_iter();
        let answer = |(outcome, is_paired): (Outcome, bool)| {
            let baseline = if is_paired { baselines.next() } else { None };
            Answer { outcome, baseline, sifted: None }
        };
        Ok(Self(run(&jobs)?.into_iter().zip(paired).map(answer).collect()))
    }
}

impl Pending for Done {
    fn poll(&mut self) -> Result<bool> {
        Ok(true)
    }

    fn into_answers(self: Box<Self>) -> Vec<Answer> {
        self.0
    }
}

impl dyn Pending {
    pub fn wait(mut self: Box<Self>, watch: &Watch) -> Result<Vec<Answer>> {
        wait_until(watch, || self.poll())?;
        Ok(self.into_answers())
    }
}

pub(crate) fn wait_until(watch: &Watch, mut poll: impl FnMut() -> Result<bool>) -> Result<()> {
    let started = Instant::now();
    while !poll()? {
        watch.check()?;
        doze(started);
    }
    Ok(())
}

/// Sleeps between two polls, for a small share of the time since the wait `started`.
pub(crate) fn doze(started: Instant) {
    let (least, most) = (Duration::from_micros(50), Duration::from_millis(2));
    std::thread::sleep((started.elapsed() / 16).clamp(least, most));
}
