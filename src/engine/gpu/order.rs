//! A request on its way through a device: what runs it, and the results that have come back so far.

use std::sync::Arc;

use super::compiler::Generated;
use super::kernel::Kernel;
use super::pace::Route;
use super::session::Session;
use super::tape::{self, Tape};
use super::{kernel, self_test};
use crate::engine::{Answer, Outcome, Request, Sifted, Tally, Values, Wants};
use crate::error::Result;
use crate::number::Extent;

pub(super) struct Order {
    pub request: Request,
    /// One for each of its jobs, once it is known what runs them.
    pub tapes: Vec<Arc<Tape>>,
    /// Empty on the tape. Otherwise one that runs both of its jobs, or one for each.
    pub generated: Vec<Arc<Generated>>,
    pub tallies: Vec<Tally>,
    pub outputs: Vec<Option<Vec<f32>>>,
    pub handed_back: Vec<usize>,
    pub sifted: Option<Sifted>,
}

impl Order {
    pub fn new(request: Request) -> Self {
        let (points, width) = (request.job.len(), request.job.program.outputs());
        let jobs = request.jobs().count();
        let blank = Tally { non_finite: 0, digest: 0, extents: vec![Extent::empty(); width] };
        let outputs = || matches!(request.wants, Wants::Outputs).then(|| vec![0.0; points * width]);
        Self {
            tapes: Vec::new(),
            generated: Vec::new(),
            tallies: vec![blank; jobs],
            outputs: (0..jobs).map(|_| outputs()).collect(),
            handed_back: vec![0; jobs],
            sifted: request.sieve().map(|_| Sifted::default()),
            request,
        }
    }

    pub fn on_tape(session: &Session, request: Request) -> Result<Self> {
        let mut order = Self::new(request);
        order.run_on_tape(session).map(|()| order)
    }

    /// Takes the generated kernels that are ready, and otherwise the tape.
    pub fn choose_kernels(&mut self, session: &Session) -> Result<()> {
        if self.request.sieve().is_some() {
            let kernel = session.kernel_for(tape::arithmetics(&self.request.job.program)[0])?;
            if let Some(flaw) = self_test::flaw_of_sieve(session, kernel)? {
                // With nothing sifted, the host asks for the outputs.
                session.set_aside(kernel::SIEVE, &flaw);
                if self.request.corners().is_some() {
                    (self.request.baseline, self.request.originals) = (None, Vec::new());
                }
                (self.request.wants, self.sifted) = (Wants::Nothing, None);
            }
        }
        let kernels = session.compiler.kernels_for(session, &self.request)?;
        self.run_on(&kernels);
        if kernels.is_empty() { self.run_on_tape(session) } else { Ok(()) }
    }

    pub fn run_on(&mut self, kernels: &[Arc<Generated>]) {
        self.generated = kernels.to_vec();
        if !kernels.is_empty() {
            self.tapes = kernels.iter().flat_map(|kernel| kernel.written.tapes.clone()).collect();
        }
    }

    pub fn run_on_tape(&mut self, session: &Session) -> Result<()> {
        let tapes = self.request.jobs().map(|job| session.tape(&job.program));
        (self.tapes, self.generated) = (tapes.collect::<Result<_>>()?, Vec::new());
        Ok(())
    }

    /// What its time is put down to. On the tape, that is the kernel which can fall furthest behind
    /// its usual rate.
    pub fn route(&self) -> Route {
        if let Some(kernel) = self.generated.first() {
            return Route::Generated(kernel.id);
        }
        let slowest = |a: &Kernel, b: &Kernel| a.worst_slowdown().total_cmp(&b.worst_slowdown());
        let kernels = self.tapes.iter().flat_map(|tape| &tape.kernels);
        Route::Tape(kernels.copied().max_by(slowest).expect("a tape has a phase"))
    }

    /// Whether one generated kernel runs its job and any baseline. Cells and their corners take two.
    pub fn has_one_kernel_for_both(&self) -> bool {
        self.generated.len() == 1
    }

    /// The work of one point.
    pub fn cost(&self) -> u64 {
        let costs = self.generated.iter().map(|kernel| kernel.cost);
        costs.reduce(u64::saturating_add).unwrap_or_else(|| self.request.cost())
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
            total.bricks.extend(more.bricks);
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
