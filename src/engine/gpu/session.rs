//! What an engine knows about one open device: its kernels, its pace, and the tapes written for it.

use std::collections::{BTreeSet, HashMap};
use std::fmt::Display;
use std::sync::{Arc, Mutex, Weak};

use super::compiler::Compiler;
use super::context::{Context, largest_binding};
use super::kernel::Kernel;
use super::pace::{Rates, Route};
use super::packet::Budget;
use super::tape::{self, Tables, Tape};
use super::{lock, self_test};
use crate::error::{Error, Result};
use crate::number::Arithmetic;
use crate::program::Program;
use crate::report::Compile;
use crate::watch::Watch;

/// The most that a packet uploads, and the most that it reads back.
const PACKET_BYTES: u64 = 128 << 20;

/// The kernels that may run, once they have passed their self-test.
#[derive(Clone, Copy, Debug)]
pub(super) enum Kernels {
    Portable,
    Fastest,
    /// This one for everything, untested, which is how it is tested.
    Only(Kernel),
}

type WrittenTape = (Weak<Program>, Arc<Tape>);

pub(super) struct Session {
    pub context: Arc<Context>,
    pub kernels: Kernels,
    pub compiler: Compiler,
    pub watch: Watch,
    pub rates: Mutex<Rates>,
    /// The kernels that were to run and could not, each with the reason.
    pub flaws: Mutex<BTreeSet<String>>,
    tables: Tables,
    /// By the address of the program, which the weak pointer keeps from being used again.
    tapes: Mutex<HashMap<usize, WrittenTape>>,
    #[cfg(test)]
    pub rig: Arc<super::tests::Rig>,
}

impl Session {
    pub fn new(context: Arc<Context>, kernels: Kernels, compile: Compile, watch: &Watch) -> Self {
        let (rates, flaws, tables, tapes) = Default::default();
        Self {
            context,
            kernels,
            compiler: Compiler::new(compile),
            watch: watch.clone(),
            rates,
            flaws,
            tables,
            tapes,
            #[cfg(test)]
            rig: Arc::default(),
        }
    }

    /// A session for the self-test of `kernel`.
    pub fn with_only(&self, kernel: Kernel) -> Arc<Self> {
        let context = Arc::clone(&self.context);
        Arc::new(Self::new(context, Kernels::Only(kernel), Compile::Never, &self.watch))
    }

    /// A session for a thread that may outlive the run.
    pub fn apart(&self) -> Arc<Self> {
        let context = Arc::clone(&self.context);
        let session = Self::new(context, self.kernels, Compile::Never, &Watch::default());
        #[cfg(test)]
        let session = session.with_rewrites_of(&self.rig);
        Arc::new(session)
    }

    /// The fastest kernel that passes its self-test.
    pub fn kernel_for(&self, arithmetic: &Arithmetic) -> Result<Kernel> {
        let mut candidates = match self.kernels {
            Kernels::Only(kernel) => return Ok(kernel),
            Kernels::Portable | Kernels::Fastest => Kernel::candidates(arithmetic),
        };
        candidates.retain(|&kernel| {
            self.context.offers(kernel)
                && (matches!(self.kernels, Kernels::Fastest) || !kernel.is_native())
        });
        let mut flaws = Vec::new();
        for kernel in candidates {
            let Some(flaw) = self_test::flaw_of_kernel(self, kernel)? else { return Ok(kernel) };
            self.set_aside(kernel.name(), &flaw);
            flaws.push(format!("{}: {flaw}", kernel.name()));
        }
        Err(Error::device(format!("no kernel for {arithmetic} works ({})", flaws.join("; "))))
    }

    /// The kernel for each arithmetic in which `program` sums.
    pub fn kernels_for(&self, program: &Program) -> Result<HashMap<Arithmetic, Kernel>> {
        let mut kernels = HashMap::new();
        for arithmetic in tape::arithmetics(program) {
            if !kernels.contains_key(arithmetic) {
                kernels.insert(*arithmetic, self.kernel_for(arithmetic)?);
            }
        }
        if tape::has_routines(program)
            && !matches!(self.kernels, Kernels::Only(Kernel::Routines))
            && let Some(flaw) = self_test::flaw_of_kernel(self, Kernel::Routines)?
        {
            self.set_aside(Kernel::Routines.name(), &flaw);
            return Err(Error::device(format!("the kernel for routines does not work ({flaw})")));
        }
        Ok(kernels)
    }

    pub fn set_aside(&self, kernel: &str, flaw: &dyn Display) {
        lock(&self.flaws).insert(format!("{kernel}: {flaw}"));
    }

    /// A tape is kept for as long as its program lives.
    pub fn tape(&self, program: &Arc<Program>) -> Result<Arc<Tape>> {
        let address = Arc::as_ptr(program).addr();
        if let Some((_, tape)) = lock(&self.tapes).get(&address) {
            return Ok(Arc::clone(tape));
        }
        let kernels = self.kernels_for(program)?;
        let tape = Arc::new(Tape::new(program, &|arithmetic| kernels[arithmetic], &self.tables));
        lock(&self.tapes).insert(address, (Arc::downgrade(program), Arc::clone(&tape)));
        Ok(tape)
    }

    pub fn forget_dropped_programs(&self) {
        lock(&self.tapes).retain(|_, (program, _)| program.strong_count() > 0);
        self.compiler.forget_dropped_programs();
    }

    pub fn budget(&self, route: Route) -> Budget {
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
            work: lock(&self.rates).submission_work(route),
        }
    }
}
