//! What the suite for all engines leaves out, and the means to run that suite on each kernel.

mod faults;
mod functions;
mod generated;
mod kernels;
mod limits;
mod pairs;
mod selection;
mod self_tests;
mod shaders;

use std::io::Write;
use std::sync::{Arc, Mutex, OnceLock};

use super::batch::Batch;
use super::context::Context;
use super::devices::Card;
use super::generate::Written;
use super::kernel::Kernel;
use super::packet::{Budget, Packet};
use super::runner::Runner;
use super::session::{Kernels, Session};
use super::{Gpu, NativeArithmetic, Options, lock, probe_native};
use crate::engine::tests::draw::Draw;
use crate::engine::{Job, Request};
use crate::model::{Activation, Layer};
use crate::number::Arithmetic;
use crate::program::Program;
use crate::report::Compile;
use crate::watch::Watch;

type Fault = fn(&Context, &mut Packet);

/// Overrides what a session does.
#[derive(Default)]
pub(super) struct Rig {
    pub budget: OnceLock<Budget>,
    /// One for each of the next packets, from the last.
    faults: Mutex<Vec<Fault>>,
    /// Pieces of each generated kernel, each with what replaces it.
    rewrites: OnceLock<Vec<[&'static str; 2]>>,
}

impl Rig {
    pub fn tamper(&self, context: &Context, packet: &mut Packet) {
        if let Some(fault) = lock(&self.faults).pop() {
            fault(context, packet);
        }
    }

    pub fn rewrite(&self, mut written: Written) -> Written {
        for [right, wrong] in self.rewrites.get().into_iter().flatten() {
            written.source.text = written.source.text.replace(right, wrong);
        }
        written
    }
}

impl Session {
    pub fn with_rig(self, rig: &Arc<Rig>) -> Self {
        let mut session = self;
        session.rig = Arc::clone(rig);
        session
    }

    pub fn with_rewrites_of(self, rig: &Rig) -> Self {
        self.with_rig(&Arc::new(Rig { rewrites: rig.rewrites.clone(), ..Rig::default() }))
    }
}

/// Does the host's work on batches for a large GPU, and runs nothing.
pub(crate) struct Packer(Arc<Session>);

impl Packer {
    pub fn new(work: u64) -> Self {
        let session = session(&fastest());
        let budget = Budget { heap: 1 << 25, results: 1 << 25, memory: 1 << 28, work };
        session.rig.budget.set(budget).unwrap();
        Self(session)
    }

    pub fn pack(&self, requests: Vec<Request>) {
        let mut batch = Batch::new(Arc::clone(&self.0), requests);
        batch.choose_kernels().unwrap();
        while let Some(packet) = batch.next_packet() {
            std::hint::black_box(packet);
        }
    }
}

/// Tests of the tape must not depend on how long they take.
const ANY_DEVICE: Options =
    Options { device: None, allows_software: true, is_portable: false, compile: Compile::Never };

/// Whether there is an adapter. If not, says so past the harness's capture, or fails.
pub(crate) fn available() -> bool {
    let opened = Gpu::open(ANY_DEVICE, &Watch::default());
    let Err(error) = opened else { return true };
    let is_optional = std::env::var_os("EVERYFLOAT_REQUIRE_GPU").is_none();
    assert!(is_optional && error.kind() == crate::ErrorKind::Input, "{error}");
    let thread = std::thread::current();
    writeln!(std::io::stderr(), "SKIPPED {}: {error}", thread.name().unwrap_or("a test")).unwrap();
    false
}

/// Whether the device's own arithmetic has what `kernel` needs. The kernel's self-test must not be
/// asked, since a fault in the kernel would then excuse it from all other tests.
fn is_offered(kernel: Kernel) -> bool {
    static TYPES: OnceLock<Vec<NativeArithmetic>> = OnceLock::new();
    let mut types = TYPES.get_or_init(|| probe_native(&fastest()).unwrap()).iter();
    match kernel {
        Kernel::NativeHalf => types.any(|own| own.name == "f16" && own.rounding.ends_with("even")),
        Kernel::NativeFused => types.any(|own| own.name == "f32" && own.has_fma),
        Kernel::NativeGradual => session(&fastest()).context.offers(kernel),
        _ => true,
    }
}

fn fastest() -> Gpu {
    Gpu::open(ANY_DEVICE, &Watch::default()).unwrap()
}

fn portable() -> Gpu {
    Gpu::open(Options { is_portable: true, ..ANY_DEVICE }, &Watch::default()).unwrap()
}

/// An engine on a device that no other test uses.
fn private() -> Gpu {
    engine_on(Arc::new(Card::new(0, fastest().runners[0].card.adapter.clone())), Kernels::Fastest)
}

fn engine_on(card: Arc<Card>, kernels: Kernels) -> Gpu {
    Gpu { runners: vec![Runner::new(card, kernels, Compile::Never, &Watch::default()).unwrap()] }
}

/// An engine that waits for a generated kernel.
fn compiling(is_portable: bool) -> Gpu {
    let options = Options { is_portable, compile: Compile::Always, ..ANY_DEVICE };
    Gpu::open(options, &Watch::default()).unwrap()
}

fn session(gpu: &Gpu) -> Arc<Session> {
    Arc::clone(&lock(&gpu.runners[0].session))
}

fn is_narrow(arithmetic: &Arithmetic) -> bool {
    arithmetic.format().is_narrow() && arithmetic.accumulator_format().is_narrow()
}

/// The engine as a run opens it, if it has the arithmetic.
pub(crate) fn fastest_for(arithmetic: &Arithmetic) -> Option<Gpu> {
    is_narrow(arithmetic).then(fastest)
}

/// The same, without native kernels.
pub(crate) fn portable_for(arithmetic: &Arithmetic) -> Option<Gpu> {
    is_narrow(arithmetic).then(portable)
}

/// A ReLU network with every term, and these numbers of inputs and of neurons.
fn full_program(draw: &mut Draw, widths: &[usize], wildness: f32) -> Arc<Program> {
    let layer = |pair: &[usize]| {
        let neurons = (0..pair[1]).map(|_| draw.neuron(pair[0], 1.0, wildness));
        Layer::new(Activation::Relu, neurons.collect())
    };
    let mut layers: Vec<_> = widths.windows(2).map(layer).collect();
    let last = layers.pop().unwrap();
    layers.push(Layer::new(Activation::None, last.neurons().to_vec()));
    Arc::new(draw.lower(widths[0], layers))
}

fn full_job(draw: &mut Draw, widths: &[usize], points: usize, wildness: f32) -> Job {
    let program = full_program(draw, widths, wildness);
    draw.job(program, points, wildness)
}
