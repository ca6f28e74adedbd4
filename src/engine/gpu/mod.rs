//! The GPU engine: WGSL kernels on wgpu, for every format within fp32. See `docs/gpu.md`.

mod carrier;
mod chain;
mod context;
mod devices;
mod kernel;
mod layout;
mod pace;
mod probe;
mod round;
mod select;
mod session;
mod tape;
#[cfg(test)]
pub(crate) mod tests;
mod worker;

use std::sync::atomic::Ordering;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

pub use devices::{Device, devices};
pub use probe::NativeArithmetic;
pub(crate) use probe::probe_native;

use super::table::MAX_TABLE_BITS;
use super::{Engine, Job, Outcome, Wanted};
use crate::error::{Result, refuse};
use crate::model::Activation;
use crate::number::Arithmetic;
use crate::program::Program;
use select::{Allocation, select};
use worker::Worker;

/// Beside a lane of 2^24 listed values and the activation tables, this much fits in the 128 MiB
/// that every device can bind.
const MAX_PROGRAM_WORDS: usize = 14 << 20;

/// Whether the GPU engine has this arithmetic.
pub(crate) fn supports(arithmetic: &Arithmetic) -> bool {
    arithmetic.format().is_narrow() && arithmetic.accumulator_format().is_narrow()
}

fn require_support(arithmetic: &Arithmetic) -> Result<()> {
    if !supports(arithmetic) {
        refuse!(
            "the GPU can't run {arithmetic}: it takes formats and accumulators of up to 23 fraction \
             bits and 8 exponent bits; use --backend cpu"
        );
    }
    Ok(())
}

/// Says why the GPU engine can't run a program, if it can't.
pub(crate) fn can_run(program: &Program) -> Result<()> {
    require_support(&program.arithmetic)?;
    let format = program.arithmetic.format();
    let Some(program) = &chain::Program::of(program) else {
        refuse!("the GPU runs only chains; use --backend cpu")
    };
    let mut activations = program.stages.iter().map(|stage| stage.activation);
    if activations.any(|activation| matches!(activation, Activation::Tanh | Activation::Sigmoid))
        && format.bits() > Some(MAX_TABLE_BITS)
    {
        refuse!(
            "the GPU has tanh and sigmoid for formats of up to {MAX_TABLE_BITS} bits, and {format} is \
             wider; use --backend cpu"
        );
    }
    if tape::words(program) > MAX_PROGRAM_WORDS {
        refuse!(
            "the network is too large for the GPU, which takes about 7 million terms or 1.5 million \
             neurons; use --backend cpu"
        );
    }
    Ok(())
}

/// One or more devices, ready for one arithmetic.
pub(crate) struct Gpu {
    /// Never empty.
    workers: Vec<Worker>,
}

impl Gpu {
    /// `device` lists indices, parts of names or PCI ids, with commas between them. Without it,
    /// every GPU that the job was given is taken.
    pub fn open(
        arithmetic: &Arithmetic,
        device: Option<&str>,
        allow_software: bool,
    ) -> Result<Self> {
        require_support(arithmetic)?;
        let chosen = select(&devices(), device, Allocation::of_process, allow_software)?;
        let cards = chosen.into_iter().map(|index| Arc::clone(&devices::cards()[index]));
        Ok(Self {
            workers: cards.map(|card| Worker::new(card, *arithmetic)).collect::<Result<_>>()?,
        })
    }

    pub fn is_software(&self) -> bool {
        self.workers.iter().all(|worker| worker.card.device.software)
    }

    pub fn device_count(&self) -> usize {
        self.workers.len()
    }
}

impl Engine for Gpu {
    fn run(&self, jobs: &[Job], wanted: Wanted) -> Result<Vec<Outcome>> {
        jobs.iter().try_for_each(|job| can_run(&job.program))?;
        let idlest = self.workers.iter().min_by_key(|worker| worker.calls.load(Ordering::Relaxed));
        idlest.expect("there is a worker").run(jobs, wanted)
    }

    fn batch_work(&self) -> u64 {
        // The fastest device sets the size. A slower one splits its batches into short dispatches.
        self.workers.iter().map(|worker| lock(&worker.pace).batch()).max().unwrap_or(0)
    }

    fn job_points(&self) -> u64 {
        if self.is_software() { 1 << 14 } else { 1 << 16 }
    }

    fn specialise(&self, program: &Program) {
        self.workers.iter().for_each(|worker| worker.specialise(program));
    }

    fn device(&self) -> String {
        let names: Vec<_> = self.workers.iter().map(|worker| &*worker.card.device.name).collect();
        let counted = names.chunk_by(|a, b| a == b).map(|same| match same {
            [name] => (*name).to_owned(),
            _ => format!("{} × {}", same.len(), same[0]),
        });
        counted.collect::<Vec<_>>().join(", ")
    }
}

/// What these locks guard stays sound if another thread panics.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
