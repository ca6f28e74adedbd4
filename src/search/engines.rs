//! Choosing the engines of a run.

use std::sync::Arc;

use super::{Settings, slow};
use crate::engine::Engine;
use crate::engine::cpu::{self, Cpu};
use crate::engine::gpu::{self, Gpu};
use crate::engine::reference::Reference;
use crate::error::{Result, refuse};
use crate::program::Program;
use crate::report::{Backend, Check, Run};

/// Up to this many points × parameters, the CPU checks all that a GPU does.
const FULL_CHECK_WORK: f64 = 1e13;
/// Less work than this is over before a GPU is ready.
const GPU_WORTHY_WORK: f64 = 1e8;
/// Threads block while their batch runs, so this many keep a GPU's queue full.
const THREADS_PER_GPU: usize = 3;

#[derive(Clone)]
pub(crate) struct Engines {
    pub main: Chosen,
    /// Repeats the main engine's work.
    pub second: Option<Chosen>,
    /// Runs single rows through the original network.
    pub host: Chosen,
    pub check: Check,
    pub threads: usize,
    is_reference_by_choice: bool,
    /// Why `auto` did not take a GPU for work that is worth one.
    fallback: Option<String>,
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

    fn reference() -> Self {
        Self { backend: Backend::Reference, engine: Arc::new(Reference) }
    }
}

impl Engines {
    /// `work` is the run's points × parameters.
    pub fn open(program: &Program, work: f64, settings: &Settings) -> Result<Self> {
        let arithmetic = &program.arithmetic;
        let mut threads = settings.thread_count()?;
        let mut fallback = None;
        let main = match open_gpu(program, work, settings, &mut fallback)? {
            Some(gpu) => {
                threads = threads.max(THREADS_PER_GPU * gpu.device_count());
                Chosen { backend: Backend::Gpu, engine: Arc::new(gpu) }
            }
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
        let checks_all = main.backend == Backend::Gpu && work <= FULL_CHECK_WORK;
        let check = settings.check.unwrap_or(if checks_all { Check::Full } else { Check::Sample });
        Ok(Self { fallback, ..Self::around(main, program, check, threads) })
    }

    /// The engines for a baseline, which shares the GPU if that can run it.
    pub fn for_baseline(&self, program: &Program, prunes: bool) -> Self {
        let main = match self.main.backend {
            Backend::Gpu if gpu::can_run(program).is_ok() => self.main.clone(),
            _ if self.is_reference_by_choice => Chosen::reference(),
            _ => Chosen::cpu(program, prunes),
        };
        Self::around(main, program, self.check, self.threads)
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
        Self { main, second, host, check, threads, is_reference_by_choice, fallback: None }
    }

    /// The most points in a job, so that none takes long or returns much.
    pub fn job_points(&self, program: &Program) -> u128 {
        let full = self.main.engine.job_points();
        let by_work = (full << 16) / program.cost().max(1);
        let by_outputs = (1 << 22) / program.outputs() as u64;
        by_work.clamp(full / 64, full).min(by_outputs).max(1).into()
    }

    pub fn blank_run(&self) -> Run {
        let usage = self.main.engine.usage();
        Run {
            kernels: usage.kernels.into_iter().map(str::to_owned).collect(),
            bytes_read_back: usage.bytes_read_back.into(),
            handed_back: usage.handed_back.into(),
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
