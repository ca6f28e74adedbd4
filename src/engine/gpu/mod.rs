//! The GPU engine: WGSL kernels on wgpu, for every format within fp32. See `docs/gpu.md`.
//!
//! A program becomes a [`tape`], and in a long run also a [generated](generate) kernel. A [`batch`]
//! of jobs is cut into [`packet`]s that fit the device's
//! buffers, and each takes a [`flight`] through the device.

mod allocation;
mod background;
mod batch;
mod compiler;
mod context;
mod devices;
mod dialect;
mod flight;
mod generate;
mod guard;
mod heap;
mod kernel;
mod layout;
mod order;
mod pace;
mod packet;
mod places;
mod probe;
mod runner;
mod select;
mod self_test;
mod session;
mod settle;
mod shader;
mod sieve;
mod tape;
#[cfg(test)]
pub(crate) mod tests;
mod wave;

use std::sync::Arc;
use std::sync::atomic::Ordering;

pub use devices::{Device, devices};
pub use probe::NativeArithmetic;
pub(crate) use probe::probe_native;

use super::{Engine, Job, Outcome, Pending, Request, Usage, cpu};
use crate::error::{Result, refuse};
use crate::program::Program;
use crate::report::Compile;
use crate::sync::lock;
use crate::watch::Watch;
use allocation::Allocation;
use runner::Runner;
use select::select;
use session::Kernels;

/// About what a driver and its compiler take, in memory or in mere addresses.
pub(crate) const DRIVER_BYTES: u64 = 400_000_000;

/// Says why the GPU engine can't run a program, if it can't.
pub(crate) fn can_run(program: &Program) -> Result<()> {
    if let Some(format) = program.formats().find(|format| !format.is_narrow()) {
        refuse!(
            "the GPU can't run {format}: it takes formats and accumulators within fp32, which is up \
             to 23 fraction bits and 8 exponent bits, or 7 in P3109's, fixed point of up to 25 bits, \
             and up to posit28; use --backend cpu"
        );
    }
    // That runs the points that a device hands back.
    if !cpu::can_run(program) {
        refuse!(
            "the GPU can't follow these sums in fixed point, which may pass 2^50 steps; use --backend cpu"
        );
    }
    if tape::least_words(program) > tape::MAX_WORDS {
        refuse!(
            "the network is too large for the GPU, which takes about 7 million weights or 1.5 million \
             neurons; use --backend cpu"
        );
    }
    Ok(())
}

/// Where there are signs of a GPU, but no adapter for it: the cause, and the fix.
pub(crate) fn hidden_gpu() -> Option<&'static str> {
    let has_hardware = devices().iter().any(|device| !device.software);
    if has_hardware { None } else { Allocation::of_process().hidden_gpu() }
}

/// Whether the machine seems to have a GPU, usable or not.
pub(crate) fn is_present() -> bool {
    devices().iter().any(|device| !device.software) || hidden_gpu().is_some()
}

/// Which devices to open, and how to use them.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Options<'a> {
    /// Indices, parts of names or PCI ids, with commas between them. Without it, every GPU that the
    /// job was given is taken.
    pub device: Option<&'a str>,
    pub allows_software: bool,
    /// Whether native kernels are turned off.
    pub is_portable: bool,
    pub compile: Compile,
}

/// One or more devices.
pub(crate) struct Gpu {
    /// Never empty.
    runners: Vec<Arc<Runner>>,
}

impl Gpu {
    /// A self-test that the device doesn't answer ends once `watch` is stopped.
    pub fn open(options: Options, watch: &Watch) -> Result<Self> {
        let chosen =
            select(&devices(), options.device, Allocation::of_process, options.allows_software)?;
        let kernels = if options.is_portable { Kernels::Portable } else { Kernels::Fastest };
        let cards = chosen.into_iter().map(|index| Arc::clone(&devices::cards()[index]));
        Ok(Self {
            runners: cards
                .map(|card| Runner::new(card, kernels, options.compile, watch))
                .collect::<Result<_>>()?,
        })
    }

    pub fn is_software(&self) -> bool {
        self.runners.iter().all(|runner| runner.card.device.software)
    }
}

impl Engine for Gpu {
    fn run(&self, jobs: &[Job], watch: &Watch) -> Result<Vec<Outcome>> {
        // These jobs may each have a program of their own, which would not pay for compiling it.
        let request = |job| Request { originals: Vec::new(), ..Request::of(job, true) };
        let requests = jobs.iter().map(request).collect();
        let answers = self.submit(requests, watch)?.wait(watch)?;
        Ok(answers.into_iter().map(|answer| answer.outcome).collect())
    }

    /// The batch goes to the device that has the fewest.
    fn submit(&self, requests: Vec<Request>, _: &Watch) -> Result<Box<dyn Pending>> {
        requests.iter().flat_map(Request::jobs).try_for_each(|job| can_run(&job.program))?;
        let idlest = self.runners.iter().min_by_key(|runner| runner.load.load(Ordering::Relaxed));
        idlest.expect("there is a runner").submit(requests)
    }

    fn flaw_for(&self, program: &Program) -> Option<String> {
        let flaw = |runner: &Arc<Runner>| {
            let tested = runner.sound_session().and_then(|session| session.kernels_for(program));
            let error = tested.err().filter(|error| !error.is_stop())?;
            Some(error.at(&runner.card.device.name).to_string())
        };
        self.runners.iter().find_map(flaw)
    }

    fn devices(&self) -> usize {
        self.runners.len()
    }

    fn batch_work(&self) -> u64 {
        // The fastest device sets the size. A slower one splits its batches into short submissions.
        let work = |runner: &Arc<Runner>| lock(&lock(&runner.session).rates).batch_work();
        self.runners.iter().map(work).max().unwrap_or(0)
    }

    fn job_points(&self) -> u64 {
        // A job costs the host some tens of microseconds, which has to be small beside its own time.
        let points = |runner: &Arc<Runner>| match runner.card.device.kind {
            "software" => 1 << 16,
            "discrete" => 1 << 22,
            _ => 1 << 19,
        };
        self.runners.iter().map(points).max().unwrap_or(1)
    }

    fn usage(&self) -> Usage {
        let mut usage = Usage::default();
        for runner in &self.runners {
            usage.add(&lock(&runner.usage));
            usage.set_aside.extend(lock(&lock(&runner.session).flaws).clone());
        }
        usage
    }

    fn device(&self) -> String {
        let names: Vec<_> = self.runners.iter().map(|runner| &*runner.card.device.name).collect();
        let counted = names.chunk_by(|a, b| a == b).map(|same| match same {
            [name] => (*name).to_owned(),
            _ => format!("{} × {}", same.len(), same[0]),
        });
        counted.collect::<Vec<_>>().join(", ")
    }
}
