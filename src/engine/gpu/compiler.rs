//! Decides which programs get a generated kernel, and compiles it beside the run.

use std::collections::HashMap;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, Weak};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use super::generate::{Blueprint, Written};
use super::kernel::GENERATED;
use super::order::Order;
use super::session::Session;
use super::sieve::Shape;
use super::{DRIVER_BYTES, background, lock, self_test};
use crate::engine::{Request, wait_until};
use crate::error::{Error, Result};
use crate::program::Program;
use crate::report::Compile;

/// Compiling starts once the tape has run the same programs for this long, and on this many batches.
const WARM_UP: Duration = Duration::from_millis(300);
const WARM_UP_BATCHES: u64 = 8;
/// An adapter in software shares its cores with the compiler. So it waits for that, once it is asked
/// for this much work, which is about a second of its tape.
const SOFTWARE_WARM_UP: u64 = 1 << 26;
/// A tile's own programs stay on the tape if they are this many times shorter than the whole ones.
const SHORTER_ON_TAPE: u64 = 3;

/// A kernel that has been written for some programs, and compiled.
pub(super) struct Generated {
    /// No other has the same.
    pub id: usize,
    pub written: Written,
    pub pipeline: wgpu::ComputePipeline,
    /// The work of one point.
    pub cost: u64,
}

pub(super) struct Compiler {
    pub policy: Compile,
    /// By the addresses of the programs, and the shape of the sieve.
    candidates: Mutex<HashMap<(Vec<usize>, Option<Shape>), Candidate>>,
}

struct Candidate {
    /// They keep the addresses from being used again.
    programs: Vec<Weak<Program>>,
    stage: Arc<Mutex<Stage>>,
}

enum Stage {
    Counting {
        since: Instant,
        work: u64,
    },
    Compiling(JoinHandle<Result<Option<Kernels>>>),
    /// Without kernels if they were too large, or failed.
    Done(Kernels),
}

/// One for a request, and one more for the corners of its cells.
type Kernels = Vec<Arc<Generated>>;

impl Compiler {
    pub fn new(policy: Compile) -> Self {
        Self { policy, candidates: Mutex::default() }
    }

    pub fn forget_dropped_programs(&self) {
        let is_alive = |program: &Weak<Program>| program.strong_count() > 0;
        lock(&self.candidates).retain(|_, candidate| candidate.programs.iter().all(is_alive));
    }

    /// The generated kernels for `request`. There are none while it is to run on the tape.
    pub fn kernels_for(&self, session: &Session, request: &Request) -> Result<Kernels> {
        let own_cost: u64 = request.jobs().map(|job| job.program.cost()).sum();
        let whole_cost: u64 = request.whole_programs().iter().map(|whole| whole.cost()).sum();
        let is_far_shorter = own_cost * SHORTER_ON_TAPE < whole_cost;
        if self.policy == Compile::Never || (self.policy == Compile::Auto && is_far_shorter) {
            return Ok(Vec::new());
        }
        let (shared, is_software) = (self.stage_of(request), session.context.is_software);
        let stage = &mut *lock(&shared);
        if let Stage::Counting { since, work } = stage {
            *work = work.saturating_add(request.job.len() as u64 * request.cost());
            let is_warm = if is_software {
                *work >= SOFTWARE_WARM_UP
            } else {
                let batch = lock(&session.rates).batch_work();
                since.elapsed() >= WARM_UP && *work >= WARM_UP_BATCHES * batch
            };
            if is_warm || self.policy == Compile::Always {
                *stage = start(session, request.unshortened(), Arc::downgrade(&shared))?;
            }
        }
        if let Stage::Compiling(thread) = stage {
            if is_software || self.policy == Compile::Always {
                wait_until(&session.watch, || Ok(thread.is_finished()))?;
            }
            if thread.is_finished() {
                finish(session, stage);
            }
        }
        Ok(if let Stage::Done(kernels) = stage { kernels.clone() } else { Vec::new() })
    }

    fn stage_of(&self, request: &Request) -> Arc<Mutex<Stage>> {
        let programs = || request.whole_programs().into_iter();
        let addresses = programs().map(|program| Arc::as_ptr(program).addr()).collect();
        let candidate = || Candidate {
            programs: programs().map(Arc::downgrade).collect(),
            stage: Arc::new(Mutex::new(Stage::Counting { since: Instant::now(), work: 0 })),
        };
        let mut candidates = lock(&self.candidates);
        Arc::clone(
            &candidates.entry((addresses, Shape::of(request))).or_insert_with(candidate).stage,
        )
    }
}

/// If `stage` is gone by the time that its turn comes, nothing is compiled.
fn start(session: &Session, request: Request, stage: Weak<Mutex<Stage>>) -> Result<Stage> {
    // A driver that runs out of memory takes the process with it.
    if session.watch.room(DRIVER_BYTES).bytes < DRIVER_BYTES {
        return Ok(Stage::Done(Vec::new()));
    }
    let mut order = Order::new(request);
    order.run_on_tape(session)?;
    let apart = session.apart();
    let thread = background::spawn(move || match stage.strong_count() {
        0 => Ok(None),
        _ => compile(&apart, &order),
    });
    Ok(thread.map_or(Stage::Done(Vec::new()), Stage::Compiling))
}

fn finish(session: &Session, stage: &mut Stage) {
    if let Stage::Compiling(thread) = std::mem::replace(stage, Stage::Done(Vec::new())) {
        match thread.join().unwrap_or_else(|_| Err(Error::device("it could not be written"))) {
            Ok(kernels) => *stage = Stage::Done(kernels.unwrap_or_default()),
            Err(flaw) => session.set_aside(GENERATED, &flaw),
        }
    }
}

/// Kernels for an order that has its tapes, which have passed their self-test. `None` if they would
/// be too large.
fn compile(session: &Arc<Session>, order: &Order) -> Result<Option<Kernels>> {
    static IDS: AtomicUsize = AtomicUsize::new(0);
    let mut kernels = Vec::new();
    for (blueprint, cost) in blueprints(order) {
        let Some(written) = blueprint.write(session.context.dialect) else { return Ok(None) };
        #[cfg(test)]
        let written = session.rig.rewrite(written);
        let pipeline = session.context.compile_kernel(&written.source)?;
        let id = IDS.fetch_add(1, Ordering::Relaxed);
        kernels.push(Arc::new(Generated { id, written, pipeline, cost }));
    }
    self_test::of_generated(session, order, &kernels)?;
    Ok(Some(kernels))
}

/// Each with the work of one point.
pub(super) fn blueprints(Order { request, tapes, .. }: &Order) -> Vec<(Blueprint, u64)> {
    let (inputs, outputs) = (request.job.program.inputs, request.job.program.outputs());
    let blueprint =
        |tapes: &[_], sieve| Blueprint { tapes: tapes.to_vec(), inputs, outputs, sieve };
    match request.corners() {
        None => vec![(blueprint(tapes, Shape::of(request)), request.cost())],
        Some(corners) => {
            let cost = corners.program.cost();
            let cells = (blueprint(&tapes[..1], Shape::of(request)), request.cost() - cost);
            vec![cells, (blueprint(&tapes[1..], None), cost)]
        }
    }
}
