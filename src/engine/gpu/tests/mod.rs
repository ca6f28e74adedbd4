//! What the suite for all engines leaves out, and the means to run that suite on each kernel.

mod faults;
mod kernels;
mod limits;
mod selection;

use std::io::Write;
use std::sync::{Arc, Mutex};

use super::context::Context;
use super::kernel::Variant;
use super::round::{Budget, Round};
use super::{Gpu, lock, supports};
use crate::engine::Job;
use crate::engine::tests::draw::Draw;
use crate::model::{Activation, Layer};
use crate::number::Arithmetic;
use crate::program::Program;

type Fault = fn(&Context, &mut Round);

/// Overrides a worker's choices.
#[derive(Default)]
pub(super) struct Rig {
    /// From the best variant for a program, the one to use.
    pub choose: Option<fn(Variant) -> Variant>,
    pub budget: Option<Budget>,
    /// One for each of the next rounds, from the last.
    faults: Mutex<Vec<Fault>>,
}

impl Rig {
    pub fn tamper(&self, context: &Context, round: &mut Round) {
        if let Some(fault) = lock(&self.faults).pop() {
            fault(context, round);
        }
    }
}

/// Whether there is an adapter. If not, says so past the harness's capture, or fails.
pub(crate) fn available() -> bool {
    let opened = Gpu::open(&"fp16".parse().unwrap(), None, true);
    let Err(error) = opened else { return true };
    let is_optional = std::env::var_os("EVERYFLOAT_REQUIRE_GPU").is_none();
    assert!(is_optional && error.kind() == crate::ErrorKind::Input, "{error}");
    let thread = std::thread::current();
    writeln!(std::io::stderr(), "SKIPPED {}: {error}", thread.name().unwrap_or("a test")).unwrap();
    false
}

fn open(arithmetic: &Arithmetic, choose: fn(Variant) -> Variant) -> Option<Gpu> {
    let mut gpu = supports(arithmetic).then(|| Gpu::open(arithmetic, None, true).unwrap())?;
    gpu.workers.iter_mut().for_each(|worker| worker.rig.choose = Some(choose));
    Some(gpu)
}

/// The general kernel, with formats as data.
pub(crate) fn general(arithmetic: &Arithmetic) -> Option<Gpu> {
    open(arithmetic, |_| Variant::GENERIC)
}

/// The widest dense kernel where it suits, with formats as data.
pub(crate) fn dense(arithmetic: &Arithmetic) -> Option<Gpu> {
    open(arithmetic, |best| Variant { dense: best.dense.and(Some(64)), specialised: false })
}

/// The kernels that a long run ends up with. Each arithmetic takes seconds to compile.
pub(crate) fn specialised(arithmetic: &Arithmetic) -> Option<Gpu> {
    open(arithmetic, |best| best)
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
