//! Choosing the engines of a run.

use std::sync::Arc;
use std::time::Instant;

use super::check::run_one;
use super::sampler::FULL_CHECK_SECONDS;
use super::{Settings, slow};
use crate::engine::cpu::{self, Cpu};
use crate::engine::gpu::{self, Gpu};
use crate::engine::reference::Reference;
use crate::engine::{Engine, Job, Points, Usage, Values};
use crate::error::{Result, refuse};
use crate::number::Value;
use crate::program::Program;
use crate::report::{Backend, Check, Run};

/// Any CPU checks this many points × parameters of a GPU's work in a few seconds.
const SURELY_CHECKED_WORK: f64 = 1e9;
/// Less work than this is over before a GPU is ready.
const GPU_WORTHY_WORK: f64 = 1e8;
/// About how much work is run to time the host.
const TIMED_WORK: u64 = 1 << 22;
/// Where the host repeats all of a GPU's work, a job has at most this many of the host's own.
const CHECKED_JOBS: u64 = 16;

#[derive(Clone)]
pub(crate) struct Engines {
    pub main: Chosen,
    /// Repeats the main engine's work.
    pub second: Option<Chosen>,
    /// Runs single rows through the original network.
    pub host: Chosen,
    pub check: Check,
    /// Present where the check is to fill the time that the host waits for a GPU: the work that one
    /// thread checks in a second.
    pub idle_check_rate: Option<f64>,
    pub threads: usize,
    is_check_by_default: bool,
    is_reference_by_choice: bool,
    /// Why `auto` did not take a GPU for work that is worth one.
    fallback: Option<String>,
    /// What the main engine had done before this run took it over.
    earlier_usage: Usage,
}

#[derive(Clone)]
pub(crate) struct Chosen {
    pub backend: Backend,
    pub engine: Arc<dyn Engine>,
}

impl Chosen {
    pub fn host(program: &Program) -> Self {
        Self::cpu(program, false)
    }

    fn cpu(program: &Program, prunes: bool) -> Self {
        if !cpu::can_run(program) {
            return Self::reference();
        }
        Self { backend: Backend::Cpu, engine: Arc::new(Cpu::new().skipping_repeats(prunes)) }
    }

    /// The work that one thread does in a second.
    fn rate(&self, program: &Program) -> Result<f64> {
        let rows = (TIMED_WORK / program.cost().max(program.inputs as u64)).clamp(16, 1 << 14);
        let (mut rng, loading) = (fastrand::Rng::with_seed(0), program.arithmetic.nearest());
        let inputs =
            (0..rows as usize * program.inputs).map(|_| loading.round(Value::from(rng.f64())));
        let points = Points::Rows(Values::new(loading.format, inputs));
        let job = Job { program: Arc::new(program.clone()), points };
        // The first run may have tables to make.
        let seconds = || {
            let started = Instant::now();
            run_one(self, &job).map(|_| started.elapsed().as_secs_f64())
        };
        Ok(job.work() as f64 / seconds()?.min(seconds()?).max(1e-6))
    }

    fn reference() -> Self {
        Self { backend: Backend::Reference, engine: Arc::new(Reference) }
    }
}

impl Engines {
    /// `work` is the run's points × parameters.
    pub fn open(program: &Program, work: f64, settings: &Settings) -> Result<Self> {
        let arithmetic = &program.arithmetic;
        let threads = settings.thread_count()?;
        let mut fallback = None;
        let main = match open_gpu(program, work, settings, &mut fallback)? {
            Some(gpu) => Chosen { backend: Backend::Gpu, engine: Arc::new(gpu) },
            None if settings.backend == Backend::Reference => Chosen::reference(),
            None => Chosen::cpu(program, !settings.every_point),
        };
        if settings.backend == Backend::Cpu && main.backend == Backend::Reference {
            settings.notice(&format!(
                "{arithmetic} is too wide for SIMD, so it runs on the reference engine"
            ));
        } else if main.backend != Backend::Gpu && settings.backend != Backend::Reference {
            slow::notice(program, work).inspect(|notice| settings.notice(notice));
        }
        let (check, idle_check_rate) = match settings.check {
            Some(check) => (check, None),
            None if main.backend != Backend::Gpu => (Check::Sample, None),
            None if work <= SURELY_CHECKED_WORK => (Check::Full, None),
            None => match Chosen::host(program).rate(program)? {
                rate if work <= FULL_CHECK_SECONDS * rate * threads as f64 => (Check::Full, None),
                rate => (Check::Sample, Some(rate)),
            },
        };
        let is_check_by_default = settings.check.is_none();
        let engines = Self::around(main, program, check, threads);
        Ok(Self { fallback, idle_check_rate, is_check_by_default, ..engines })
    }

    /// The engines for a baseline, which shares the GPU if that can run it.
    pub fn for_baseline(&self, program: &Program, prunes: bool) -> Self {
        let main = match self.main.backend {
            Backend::Gpu if gpu::can_run(program).is_ok() => self.main.clone(),
            _ if self.is_reference_by_choice => Chosen::reference(),
            _ => Chosen::cpu(program, prunes),
        };
        // What checks the CPU is far too slow to repeat everything unasked.
        let is_sampled = self.is_check_by_default && main.backend != Backend::Gpu;
        Self::around(
            main,
            program,
            if is_sampled { Check::Sample } else { self.check },
            self.threads,
        )
    }

    fn around(main: Chosen, program: &Program, check: Check, threads: usize) -> Self {
        let second = match main.backend {
            _ if check == Check::Off => None,
            Backend::Gpu => Some(Chosen::host(program)),
            Backend::Cpu => Some(Chosen::reference()),
            _ => None,
        };
        let is_reference = main.backend == Backend::Reference;
        let host = if is_reference { Chosen::reference() } else { Chosen::host(program) };
        let is_reference_by_choice = is_reference && cpu::can_run(program);
        Self {
            main,
            second,
            host,
            check,
            idle_check_rate: None,
            threads,
            is_check_by_default: false,
            is_reference_by_choice,
            fallback: None,
            earlier_usage: Usage::default(),
        }
    }

    /// The most points in a job, so that none takes long or returns much.
    pub fn job_points(&self, program: &Program) -> u128 {
        let mut full = self.main.engine.job_points();
        if self.check == Check::Full {
            full = full.min(CHECKED_JOBS * self.host.engine.job_points());
        }
        let by_work = (full << 16) / program.cost().max(1);
        let by_outputs = (1 << 22) / program.outputs() as u64;
        by_work.clamp(full / 64, full).min(by_outputs).max(1).into()
    }

    /// The same engines, for a further run with a report of its own.
    pub fn counting_afresh(&self) -> Self {
        Self { earlier_usage: self.main.engine.usage(), ..self.clone() }
    }

    pub fn blank_run(&self) -> Run {
        let usage = self.main.engine.usage();
        Run {
            kernels: usage.kernels.into_iter().map(str::to_owned).collect(),
            bytes_read_back: (usage.bytes_read_back - self.earlier_usage.bytes_read_back).into(),
            handed_back: (usage.handed_back - self.earlier_usage.handed_back).into(),
            fallback: self.fallback.clone(),
            program: env!("CARGO_PKG_VERSION").to_owned(),
            backend: self.main.backend.to_string(),
            device: self.main.engine.device(),
            threads: self.threads,
            check: Some(self.check),
            checked_by: self.second.as_ref().map(|second| second.backend),
            ..Run::default()
        }
    }
}

fn open_gpu(
    program: &Program,
    work: f64,
    settings: &Settings,
    fallback: &mut Option<String>,
) -> Result<Option<Gpu>> {
    let device = settings.device.as_deref();
    let open = |allows_software| {
        let options = gpu::Options { device, allows_software, is_portable: settings.no_native };
        gpu::can_run(program).and_then(|()| Gpu::open(options))
    };
    match (settings.backend, device) {
        (Backend::Gpu, _) | (Backend::Auto, Some(_)) => {
            let gpu = open(true)?;
            if gpu.is_software() {
                settings.notice(&format!(
                    "{} is a software adapter: right, but slower than --backend cpu",
                    gpu.device()
                ));
                gpu::hidden_gpu().inspect(|cause| settings.notice(cause));
            }
            Ok(Some(gpu))
        }
        (Backend::Auto, None) if work >= GPU_WORTHY_WORK => {
            let opened = open(false).inspect_err(|cause| {
                // A machine with no GPU at all needs no warning, so only the report says it.
                if gpu::is_present() {
                    settings.notice(&format!("running on the CPU, since {cause}"));
                }
                *fallback = Some(cause.to_string());
            });
            Ok(opened.ok())
        }
        (backend, Some(_)) => {
            refuse!("--device chooses a GPU, which --backend {backend} doesn't use; drop one")
        }
        (_, None) => Ok(None),
    }
}
