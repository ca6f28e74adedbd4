//! How to run: engines, resources, files, and who is watching.

use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use crate::error::{Result, refuse};
use crate::question::grid::Shard;
use crate::report::{Backend, Check, Compile};
use crate::watch::{Observer, Watch};

const MAX_THREADS: usize = 4096;

/// How work is done. Only a [`shard`](Self::shard) and an early stop change the result.
#[derive(Clone, Default)]
pub struct Settings {
    pub(crate) backend: Backend,
    pub(crate) device: Option<String>,
    pub(crate) check: Option<Check>,
    pub(crate) every_point: bool,
    pub(crate) no_native: bool,
    pub(crate) compile: Compile,
    pub(crate) threads: Option<usize>,
    pub(crate) time_limit: Option<Duration>,
    /// Where several runs share the time limit, when it began.
    pub(crate) clock: Option<Instant>,
    pub(crate) memory: Option<u64>,
    pub(crate) shard: Option<Shard>,
    pub(crate) checkpoint: Option<PathBuf>,
    pub(crate) checkpoint_interval: Option<Duration>,
    pub(crate) dump: Option<PathBuf>,
    pub(crate) save_violations: Option<PathBuf>,
    pub(crate) observer: Option<Arc<dyn Observer>>,
}

impl Settings {
    /// The most violating points that [`save_violations`](Self::save_violations) writes.
    /// With more than 4,194 inputs, it writes only as many as have 2^22 inputs together.
    pub const SAVED_VIOLATIONS: usize = 1000;

    /// The defaults: the best engine, all cores, pruning, and the cross-check.
    pub fn new() -> Self {
        Self::default()
    }

    /// Chooses the engine.
    #[must_use]
    pub fn backend(self, backend: Backend) -> Self {
        Self { backend, ..self }
    }

    /// Chooses GPUs, by a comma-separated list of indices, PCI ids or parts of names.
    #[must_use]
    pub fn device(self, device: impl Into<String>) -> Self {
        Self { device: Some(device.into()), ..self }
    }

    /// Sets how much is cross-checked. The default on a GPU is all, if that takes the CPU a few
    /// seconds, and otherwise as much as the CPU has time for. Elsewhere it is a sample.
    #[must_use]
    pub fn check(self, check: Check) -> Self {
        Self { check: Some(check), ..self }
    }

    /// Runs each point through the whole network, with no pruning.
    #[must_use]
    pub fn every_point(self, every_point: bool) -> Self {
        Self { every_point, ..self }
    }

    /// Keeps a GPU from the kernels that rely on its own rounding. The results are the same.
    #[must_use]
    pub fn no_native(self, no_native: bool) -> Self {
        Self { no_native, ..self }
    }

    /// Sets when a GPU gets a kernel that is generated for the network. The results are the same.
    #[must_use]
    pub fn compile(self, compile: Compile) -> Self {
        Self { compile, ..self }
    }

    /// Sets the number of threads. The default is the cores of the machine or of the Slurm job.
    #[must_use]
    pub fn threads(self, threads: usize) -> Self {
        Self { threads: Some(threads), ..self }
    }

    /// Stops early after this long. The report then says [`stopped`](crate::Run::stopped).
    #[must_use]
    pub fn time_limit(self, limit: Duration) -> Self {
        Self { time_limit: Some(limit), ..self }
    }

    /// Sets the bytes of memory that the process may take. The default is the limit of its job or
    /// its container, or else what the machine has free.
    #[must_use]
    pub fn memory(self, bytes: u64) -> Self {
        Self { memory: Some(bytes), ..self }
    }

    /// Covers only one part of the grid. [`Report::merge`](crate::Report::merge) joins the parts.
    #[must_use]
    pub fn shard(self, shard: Shard) -> Self {
        Self { shard: Some(shard), ..self }
    }

    /// Saves the progress of `sweep`, `prove` or `worst` in this file, and resumes from it if it exists.
    #[must_use]
    pub fn checkpoint(self, path: impl Into<PathBuf>) -> Self {
        Self { checkpoint: Some(path.into()), ..self }
    }

    /// Sets the time between saves of the [`checkpoint`](Self::checkpoint). The default is 3 s.
    #[must_use]
    pub fn checkpoint_interval(self, interval: Duration) -> Self {
        Self { checkpoint_interval: Some(interval), ..self }
    }

    /// Writes every output of a sweep to this `.npy` file, as float64, in grid order.
    #[must_use]
    pub fn dump(self, path: impl Into<PathBuf>) -> Self {
        Self { dump: Some(path.into()), ..self }
    }

    /// Writes the first violating points in grid order to this CSV file.
    #[must_use]
    pub fn save_violations(self, path: impl Into<PathBuf>) -> Self {
        Self { save_violations: Some(path.into()), ..self }
    }

    /// Sends progress and notices to `observer`, and lets it stop the run.
    #[must_use]
    pub fn observer(self, observer: Arc<dyn Observer>) -> Self {
        Self { observer: Some(observer), ..self }
    }

    /// The same settings for a side search, which a GPU may not be able to run.
    pub(crate) fn without_gpu(&self) -> Self {
        let backend = if self.backend == Backend::Reference { self.backend } else { Backend::Cpu };
        Self { backend, device: None, ..self.clone() }
    }

    /// Does `work` with a handle that has the observer, the time limit and the limit of memory.
    pub(crate) fn watching<T: Send>(
        &self,
        work: impl FnOnce(&Watch) -> Result<T> + Send,
    ) -> Result<T> {
        self.watching_untimed(|watch| work(&watch.limited_to(self.time_left_of(Duration::MAX))))
    }

    /// The same, for work to which the time limit is no early stop, but one of its ways to end.
    pub(crate) fn watching_untimed<T: Send>(
        &self,
        work: impl FnOnce(&Watch) -> Result<T> + Send,
    ) -> Result<T> {
        Watch::run(self.observer.as_deref(), self.memory, work)
    }

    /// The same settings, for several runs that share the time limit from now on, if they don't yet.
    pub(crate) fn with_running_clock(&self) -> Self {
        Self { clock: self.clock.or_else(|| Some(Instant::now())), ..self.clone() }
    }

    /// For a notice outside of any run.
    pub(crate) fn notice(&self, message: &str) {
        self.observer.iter().for_each(|observer| observer.notice(message));
    }

    /// What is left of the time limit, which is `default` unless one was set.
    pub(crate) fn time_left_of(&self, default: Duration) -> Duration {
        let used = self.clock.map(|clock| clock.elapsed()).unwrap_or_default();
        self.time_limit.unwrap_or(default).saturating_sub(used)
    }

    pub(crate) fn thread_count(&self) -> Result<usize> {
        // A node can have more cores than the job was given.
        let allotted = |name| std::env::var(name).ok()?.parse().ok().filter(|&count| count > 0);
        let machine = || std::thread::available_parallelism().map_or(1, usize::from);
        match self
            .threads
            .or_else(|| allotted("SLURM_CPUS_PER_TASK"))
            .or_else(|| allotted("SLURM_CPUS_ON_NODE"))
        {
            None => Ok(machine()),
            Some(threads @ 1..=MAX_THREADS) => Ok(threads),
            Some(threads) => refuse!("--threads must be from 1 to {MAX_THREADS}, not {threads}"),
        }
    }

    /// Refuses the settings that only make sense for a single sweep or proof.
    pub(crate) fn refuse_sweep_files(&self, command: &str) -> Result<()> {
        let flags = [(self.shard.is_some(), "shard"), (self.checkpoint.is_some(), "checkpoint")];
        match flags.into_iter().find(|(given, _)| *given) {
            Some((_, flag)) => {
                refuse!("--{flag} is for `sweep`, `prove` and `worst`, not for `{command}`")
            }
            None => self.refuse_dump(command),
        }
    }

    pub(crate) fn refuse_dump(&self, command: &str) -> Result<()> {
        if self.dump.is_some() {
            refuse!("--dump is for `sweep`, not for `{command}`");
        }
        Ok(())
    }
}

impl fmt::Debug for Settings {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let mut fields = f.debug_struct("Settings");
        fields
            .field("backend", &self.backend)
            .field("check", &self.check)
            .field("shard", &self.shard);
        fields.finish_non_exhaustive()
    }
}
