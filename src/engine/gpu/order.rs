//! A request on its way through a device: its tapes, and the results that have come back so far.

use std::sync::Arc;

use super::kernel::Kernel;
use super::tape::Tape;
use crate::engine::{Answer, Job, Outcome, Request, Sifted, Tally, Values, Wants};
use crate::number::Extent;

pub(super) struct Order {
    pub request: Request,
    /// One for each of its [jobs](Self::jobs).
    pub tapes: Vec<Arc<Tape>>,
    pub tallies: Vec<Tally>,
    pub outputs: Vec<Option<Vec<f32>>>,
    pub sifted: Option<Sifted>,
}

impl Order {
    /// It has no tapes yet.
    pub fn new(request: Request) -> Self {
        let (points, width) = (request.job.len(), request.job.program.outputs());
        let jobs = 1 + usize::from(request.baseline.is_some());
        let blank = Tally { non_finite: 0, digest: 0, extents: vec![Extent::empty(); width] };
        let outputs = || matches!(request.wants, Wants::Outputs).then(|| vec![0.0; points * width]);
        Self {
            tapes: Vec::new(),
            tallies: vec![blank; jobs],
            outputs: (0..jobs).map(|_| outputs()).collect(),
            sifted: request.sieve().map(|_| Sifted::default()),
            request,
        }
    }

    /// The request's job, and then its baseline.
    pub fn jobs(&self) -> impl Iterator<Item = &Job> {
        std::iter::once(&self.request.job).chain(&self.request.baseline)
    }

    /// The kernel that its time is put down to: of those that it uses, the one that can fall furthest
    /// behind its usual rate.
    pub fn main_kernel(&self) -> Kernel {
        let slowest = |a: &Kernel, b: &Kernel| a.worst_slowdown().total_cmp(&b.worst_slowdown());
        let kernels = self.tapes.iter().flat_map(|tape| &tape.kernels);
        kernels.copied().max_by(slowest).expect("a tape has a phase")
    }

    pub fn add_tally(&mut self, job: usize, more: &Tally) {
        let total = &mut self.tallies[job];
        total.non_finite += more.non_finite;
        total.digest = total.digest.wrapping_add(more.digest);
        for (extent, more) in total.extents.iter_mut().zip(&more.extents) {
            *extent = extent.join(*more);
        }
    }

    /// Once a list has overflowed, the other points' results are of no use.
    pub fn add_sifted(&mut self, more: Option<Sifted>) {
        self.sifted = self.sifted.take().zip(more).map(|(mut total, more)| {
            total.violations += more.violations;
            total.changed += more.changed;
            total.listed.extend(more.listed);
            total
        });
    }

    pub fn into_answer(self) -> Answer {
        let outcome = |(tally, outputs): (_, Option<_>)| Outcome {
            tally,
            outputs: outputs.map(Values::Narrow),
        };
        let mut outcomes = self.tallies.into_iter().zip(self.outputs).map(outcome);
        let outcome = outcomes.next().expect("a request has a job");
        Answer { outcome, baseline: outcomes.next(), sifted: self.sifted }
    }
}
