//! What an engine knows about one open device: its kernels, its pace, and the tapes written for it.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, Weak};

use super::context::{Context, largest_binding};
use super::kernel::Kernel;
use super::pace::Rates;
use super::packet::Budget;
use super::tape::{Tables, Tape};
use super::{lock, self_test};
use crate::engine::Job;
use crate::number::Arithmetic;
use crate::program::Program;
use crate::watch::Watch;

/// The most that a packet uploads, and the most that it reads back.
const PACKET_BYTES: u64 = 128 << 20;

/// The kernels that may run.
#[derive(Clone, Copy, Debug)]
pub(super) enum Kernels {
    Portable,
    /// A native kernel wherever there is one that passes its self-test.
    Fastest,
    /// This one for everything, which is how it is tested.
    Only(Kernel),
}

type WrittenTape = (Weak<Program>, Arc<Tape>);

pub(super) struct Session {
    pub context: Arc<Context>,
    pub kernels: Kernels,
    pub watch: Watch,
    pub rates: Mutex<Rates>,
    tables: Tables,
    /// By the address of the program, which the weak pointer keeps from being used again.
    tapes: Mutex<HashMap<usize, WrittenTape>>,
    #[cfg(test)]
    pub rig: Arc<super::tests::Rig>,
}

impl Session {
    pub fn new(context: Arc<Context>, kernels: Kernels, watch: &Watch) -> Self {
        let (rates, tables, tapes) = Default::default();
        Self {
            context,
            kernels,
            watch: watch.clone(),
            rates,
            tables,
            tapes,
            #[cfg(test)]
            rig: Arc::default(),
        }
    }

    pub fn kernel_for(&self, arithmetic: &Arithmetic) -> Kernel {
        let native = match self.kernels {
            Kernels::Only(kernel) => return kernel,
            Kernels::Portable => None,
            Kernels::Fastest => Kernel::native(arithmetic),
        };
        let trusted =
            native.filter(|&kernel| self_test::passes(&self.context, kernel, &self.watch));
        trusted.unwrap_or_else(|| Kernel::portable(arithmetic))
    }

    /// A tape for each job. One is kept for as long as its program lives.
    pub fn tapes<'a>(&self, jobs: impl IntoIterator<Item = &'a Job>) -> Vec<Arc<Tape>> {
        lock(&self.tapes).retain(|_, (program, _)| program.strong_count() > 0);
        let tape_of = |Job { program, .. }: &Job| {
            let address = Arc::as_ptr(program).addr();
            if let Some((_, tape)) = lock(&self.tapes).get(&address) {
                return Arc::clone(tape);
            }
            let tape = Arc::new(Tape::new(program, &|a| self.kernel_for(a), &self.tables));
            lock(&self.tapes).insert(address, (Arc::downgrade(program), Arc::clone(&tape)));
            tape
        };
        jobs.into_iter().map(tape_of).collect()
    }

    pub fn budget(&self, kernel: Kernel) -> Budget {
        #[cfg(test)]
        if let Some(&budget) = self.rig.budget.get() {
            return budget;
        }
        let words =
            |most_bytes: u64| (largest_binding(&self.context.device).min(most_bytes) / 4) as usize;
        Budget {
            heap: words(PACKET_BYTES),
            results: words(PACKET_BYTES),
            memory: words(self.context.memory_bytes),
            work: lock(&self.rates).submission_work(kernel),
        }
    }
}
