//! Whole runs on the GPU: its reports are the CPU's, and its faults are noticed.

mod cells;
mod faults;
mod reports;
mod stand_in;

use std::sync::Arc;

use super::outside_run;
use crate::engine::gpu::tests::available;
use crate::engine::{Done, Engine, Job, Outcome, Pending, Request, Usage};
use crate::plan::Plan;
use crate::run::sweep::sweep_on;
use crate::watch::Watch;
use crate::{Backend, Check, Compile, Network, Question, Report, Result, Settings};

type Submit = dyn Fn(&dyn Engine, Vec<Request>) -> Result<Box<dyn Pending>> + Send + Sync;

/// A GPU with jobs and batches of a chosen size, whose batches go through `submit`.
struct Meddler {
    gpu: Arc<dyn Engine>,
    job_points: u64,
    batch_work: u64,
    submit: Arc<Submit>,
}

impl Engine for Meddler {
    fn run(&self, jobs: &[Job], watch: &Watch) -> Result<Vec<Outcome>> {
        self.gpu.run(jobs, watch)
    }

    fn submit(&self, requests: Vec<Request>, _: &Watch) -> Result<Box<dyn Pending>> {
        (self.submit)(&*self.gpu, requests)
    }

    fn devices(&self) -> usize {
        1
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
        let submit =
            Arc::new(|queue: &dyn Engine, requests| queue.submit(requests, &Watch::default()));
        Self { settings, job_points, batch_work: 1 << 24, idle_check_rate: None, submit }
    }

    fn sweep(&self, question: &Question) -> Result<Report> {
        let (plan, Self { settings, job_points, batch_work, .. }) =
            (Plan::of_sweep(question, &Watch::default())?, self);
        let open = |watch: &Watch| {
            let mut engines = plan.open_engines(settings, watch)?;
            let (gpu, submit) = (engines.main.engine, Arc::clone(&self.submit));
            engines.main.engine =
                Arc::new(Meddler { gpu, job_points: *job_points, batch_work: *batch_work, submit });
            if self.idle_check_rate.is_some() {
                (engines.check, engines.idle_check_rate) = (Check::Sample, self.idle_check_rate);
            }
            Ok(engines)
        };
        settings
            .watching(|watch| sweep_on(question, &plan, (settings, watch), None, || open(watch)))
    }
}

fn on_gpu() -> Settings {
    Settings::new().backend(Backend::Gpu).threads(1).compile(Compile::Never)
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
    let can_run =
        crate::engine::gpu::can_run(&Plan::of_sweep(question, &Watch::default()).ok()?.program)
            .is_ok();
    (can_run && available()).then(|| question.sweep(&on_gpu().check(Check::Off)).map(outside_run))
}
