//! Whole runs on the GPU: its reports are the CPU's, and its faults are noticed.

mod faults;
mod reports;
mod stand_in;

use std::sync::Arc;

use super::outside_run;
use crate::engine::gpu::tests::available;
use crate::engine::{Answer, Engine, Job, Outcome, Pending, Queue, Request, Usage, Wanted};
use crate::run::sweep::sweep_on;
use crate::search::{Engines, Plan};
use crate::{Backend, Check, Network, Question, Report, Result, Settings};

type Submit = dyn Fn(&dyn Queue, Vec<Request>) -> Result<Box<dyn Pending>> + Send + Sync;

/// A GPU with jobs and batches of a chosen size, whose batches go through `submit`.
struct Meddler {
    gpu: Arc<dyn Engine>,
    job_points: u64,
    batch_work: u64,
    submit: Arc<Submit>,
}

impl Engine for Meddler {
    fn run(&self, jobs: &[Job], wanted: Wanted) -> Result<Vec<Outcome>> {
        self.gpu.run(jobs, wanted)
    }

    fn queue(&self) -> Option<&dyn Queue> {
        Some(self)
    }

    fn batch_work(&self) -> u64 {
        self.batch_work
    }

    fn job_points(&self) -> u64 {
        self.job_points
    }

    fn usage(&self) -> Usage {
        self.gpu.usage()
    }

    fn device(&self) -> String {
        self.gpu.device()
    }
}

impl Queue for Meddler {
    fn submit(&self, requests: Vec<Request>) -> Result<Box<dyn Pending>> {
        (self.submit)(self.gpu.queue().unwrap(), requests)
    }

    fn devices(&self) -> usize {
        1
    }
}

/// A batch that is done.
struct Done(Vec<Answer>);

impl Pending for Done {
    fn poll(&mut self) -> Result<bool> {
        Ok(true)
    }

    fn into_answers(self: Box<Self>) -> Vec<Answer> {
        self.0
    }
}

/// How a sweep is run through a [`Meddler`].
#[derive(Clone)]
struct Setup {
    settings: Settings,
    job_points: u64,
    batch_work: u64,
    /// Makes the default check take the run for a long one.
    idle_check_rate: Option<f64>,
    submit: Arc<Submit>,
}

impl Setup {
    fn new(settings: Settings, job_points: u64) -> Self {
        let submit = Arc::new(|queue: &dyn Queue, requests| queue.submit(requests));
        Self { settings, job_points, batch_work: 1 << 24, idle_check_rate: None, submit }
    }

    fn sweep(&self, question: &Question) -> Result<Report> {
        let (plan, Self { settings, job_points, batch_work, .. }) =
            (Plan::of_sweep(question)?, self);
        sweep_on(question, &plan, settings, None, || {
            let mut engines = Engines::open(&plan.program, plan.work(), settings)?;
            let (gpu, submit) = (engines.main.engine, Arc::clone(&self.submit));
            engines.main.engine =
                Arc::new(Meddler { gpu, job_points: *job_points, batch_work: *batch_work, submit });
            if self.idle_check_rate.is_some() {
                (engines.check, engines.idle_check_rate) = (Check::Sample, self.idle_check_rate);
            }
            Ok(engines)
        })
    }
}

fn on_gpu() -> Settings {
    Settings::new().backend(Backend::Gpu).threads(1)
}

fn on_cpu(question: &Question) -> Result<Report> {
    let settings = Settings::new().backend(Backend::Cpu).threads(1).check(Check::Off);
    question.sweep(&settings).map(outside_run)
}

/// It approximates sin(3x)·y on the unit square.
fn wave() -> Network {
    Network::load("examples/wave.onnx").unwrap()
}

/// The report of a sweep on the GPU with no help from the cross-check, if a GPU can run it.
pub(super) fn sweep_if_possible(question: &Question) -> Option<Result<Report>> {
    let can_run = crate::engine::gpu::can_run(&Plan::of_sweep(question).ok()?.program).is_ok();
    (can_run && available()).then(|| question.sweep(&on_gpu().check(Check::Off)).map(outside_run))
}
