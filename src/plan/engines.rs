//! Choosing the engines of a run.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::settings::Settings;
use crate::engine::cpu::{self, Cpu};
use crate::engine::gpu::{self, DRIVER_BYTES, Gpu};
use crate::engine::reference::Reference;
use crate::engine::{Engine, Job, Points, Usage, Values, Whole};
use crate::error::{Error, Result, refuse};
use crate::number::Value;
use crate::program::{Program, Slots};
use crate::report::{Backend, Check, Run};
use crate::watch::{Room, Watch};

/// The time that checking all of a GPU's work may take.
pub(crate) const FULL_CHECK_SECONDS: f64 = 3.0;
/// Less work than this is over in seconds on any engine.
const NOTICEABLE_WORK: f64 = 1e8;
/// Any CPU checks this many points × parameters of a GPU's work in a few seconds.
const SURELY_CHECKED_WORK: f64 = 1e9;
/// Less work than this is over before a GPU is ready.
const GPU_WORTHY_WORK: f64 = 1e8;
/// About how much work is run to time the host.
const TIMED_WORK: u64 = 1 << 22;
const TIMING_TIME: Duration = Duration::from_millis(300);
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
    /// The memory that is left once the threads have theirs, after [`Self::fitted`].
    pub room: Option<Room>,
    is_check_by_default: bool,
    is_reference_by_choice: bool,
    /// Why the CPU runs work that was meant for a GPU, or is worth one.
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

    /// Runs one job, and waits for it.
    pub fn run(&self, job: &Job, watch: &Watch) -> Result<Whole> {
        let outcome = self.engine.run(std::slice::from_ref(job), watch)?.pop();
        outcome.ok_or_else(|| Error::device("an engine skipped a job"))?.try_into()
    }

    /// The work that one thread does in a second.
    fn rate(&self, program: &Program, watch: &Watch) -> Result<f64> {
        let rows = (TIMED_WORK / program.cost().max(program.inputs as u64)).clamp(16, 1 << 14);
        let (mut rng, loading) = (fastrand::Rng::with_seed(0), program.arithmetic.nearest());
        let inputs =
            (0..rows as usize * program.inputs).map(|_| loading.round(Value::from(rng.f64())));
        let points = Points::Rows(Values::new(loading.format, inputs));
        let job = Job { program: Arc::new(program.clone()), points };
        // The first run may have tables to make.
        let seconds = || {
            let started = Instant::now();
            self.run(&job, watch).map(|_| started.elapsed().as_secs_f64())
        };
        Ok(job.work() as f64 / seconds()?.min(seconds()?).max(1e-6))
    }

    fn reference() -> Self {
        Self { backend: Backend::Reference, engine: Arc::new(Reference) }
    }
}

impl Engines {
    /// `work` is the run's points × parameters.
    pub fn open(program: &Program, work: f64, settings: &Settings, watch: &Watch) -> Result<Self> {
        let arithmetic = &program.arithmetic;
        let threads = settings.thread_count()?;
        let mut fallback = None;
        let mut gpu = open_gpu(program, work, settings, watch, &mut fallback)?;
        if let Some(flaw) = gpu.as_ref().and_then(|gpu| gpu.flaw_for(program)) {
            watch.notice(format!("running on the CPU, since {flaw}"));
            (gpu, fallback) = (None, Some(flaw));
        }
        let main = match gpu {
            Some(gpu) => Chosen { backend: Backend::Gpu, engine: Arc::new(gpu) },
            None if settings.backend == Backend::Reference => Chosen::reference(),
            None => Chosen::cpu(program, !settings.every_point),
        };
        if settings.backend == Backend::Cpu && main.backend == Backend::Reference {
            watch.notice(format!(
                "{arithmetic} is too wide for SIMD, so it runs on the reference engine"
            ));
        } else if main.backend != Backend::Gpu && settings.backend != Backend::Reference {
            slowness(program, work).into_iter().for_each(|notice| watch.notice(notice));
        }
        let (check, idle_check_rate) = match settings.check {
            Some(check) => (check, None),
            None if main.backend != Backend::Gpu => (Check::Sample, None),
            None if work <= SURELY_CHECKED_WORK => (Check::Full, None),
            None => match Chosen::host(program).rate(program, &watch.sparing(TIMING_TIME))? {
                rate if work <= FULL_CHECK_SECONDS * rate * threads as f64 => (Check::Full, None),
                rate => (Check::Sample, Some(rate)),
            },
        };
        let is_check_by_default = settings.check.is_none();
        let engines = Self::around(main, program, check, threads);
        Ok(Self { fallback, idle_check_rate, is_check_by_default, ..engines })
    }

    /// The same engines, on no more threads than the memory holds, if each takes so many `bytes`.
    pub fn fitted(self, bytes: u64, watch: &Watch) -> Result<Self> {
        // The tiles that wait could use as much again.
        let rooms = watch.rooms(2 * bytes * self.threads as u64);
        let mut room = rooms[0];
        room.afford(bytes, "running the network")?;
        // A thread counts for more under `ulimit -v`, which may so hold fewer than a tighter limit.
        let limiting = rooms.into_iter().min_by_key(|own| own.threads(bytes)).unwrap_or(room);
        let threads = limiting.threads(bytes).clamp(1, self.threads);
        if threads < self.threads {
            watch.notice(format!("only {threads} of {} threads fit into {limiting}", self.threads));
        }
        room.bytes -= threads as u64 * bytes;
        Ok(Self { threads, room: Some(room), ..self })
    }

    /// How many of so many `runs` go side by side, and the engines of each, which share the threads
    /// and the memory. One run alone fills the queue of a GPU.
    pub fn shared_among(&self, runs: usize) -> (usize, Self) {
        let lanes = if self.main.backend == Backend::Gpu { 1 } else { runs.clamp(1, self.threads) };
        let mut room = self.room;
        room.iter_mut().for_each(|room| room.bytes /= lanes as u64);
        (lanes, Self { threads: self.threads / lanes, room, ..self.clone() })
    }

    /// The engines for a baseline, which shares the GPU if that can run it.
    pub fn for_baseline(&self, program: &Program, prunes: bool) -> Self {
        let suits_gpu =
            || gpu::can_run(program).is_ok() && self.main.engine.flaw_for(program).is_none();
        let main = match self.main.backend {
            Backend::Gpu if suits_gpu() => self.main.clone(),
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
            room: None,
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

    /// Why the CPU runs work that was meant for a GPU, or is worth one.
    pub fn fallback(&self) -> Option<&str> {
        self.fallback.as_deref()
    }

    pub fn blank_run(&self) -> Run {
        let usage = self.main.engine.usage();
        Run {
            kernels: usage.kernels.into_iter().map(str::to_owned).collect(),
            set_aside: usage.set_aside.into_iter().collect(),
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

/// About the memory that one thread takes to run `program`: the CPU's copy of its weights, and a
/// block of points in each slot.
pub(crate) fn bytes_to_run(program: &Program) -> u64 {
    program.bytes() / 2 + (520 * Slots::assign(program).count() + 32 * program.values()) as u64
}

/// Why `program` is slow on the CPU, if that shows in a run of this many points × parameters.
pub(crate) fn slowness(program: &Program, work: f64) -> Option<String> {
    let reason = cpu::slowness(program).filter(|_| work >= NOTICEABLE_WORK)?;
    Some(format!("{} {reason}", program.arithmetic))
}

fn open_gpu(
    program: &Program,
    work: f64,
    settings: &Settings,
    watch: &Watch,
    fallback: &mut Option<String>,
) -> Result<Option<Gpu>> {
    let device = settings.device.as_deref();
    let open = |allows_software| {
        let (is_portable, compile) = (settings.no_native, settings.compile);
        let options = gpu::Options { device, allows_software, is_portable, compile };
        gpu::can_run(program).and_then(|()| Gpu::open(options, watch))
    };
    match (settings.backend, device) {
        (Backend::Gpu, _) | (Backend::Auto, Some(_)) => {
            let gpu = open(true)?;
            if gpu.is_software() {
                watch.notice(format!(
                    "{} is a software adapter: right, but slower than --backend cpu",
                    gpu.device()
                ));
                gpu::hidden_gpu().inspect(|&cause| watch.notice(cause));
            }
            Ok(Some(gpu))
        }
        (Backend::Auto, None) if work >= GPU_WORTHY_WORK => {
            let room = watch.room(DRIVER_BYTES);
            let is_cramped = room.bytes < DRIVER_BYTES;
            let cause = match (!is_cramped).then(|| open(false)) {
                Some(Ok(gpu)) => return Ok(Some(gpu)),
                Some(Err(error)) => error.to_string(),
                None => format!("{room} leaves too little to look for a GPU"),
            };
            // A machine with no GPU at all needs no warning, so only the report says it.
            if is_cramped || gpu::is_present() {
                watch.notice(format!("running on the CPU, since {cause}"));
            }
            *fallback = Some(cause);
            Ok(None)
        }
        (backend, Some(_)) => {
            refuse!("--device chooses a GPU, which --backend {backend} doesn't use; drop one")
        }
        (_, None) => Ok(None),
    }
}
