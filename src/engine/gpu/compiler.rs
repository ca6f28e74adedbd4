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

pub(super) const UNTESTED: &str = "it handed back too many points to be tested";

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
    candidates: Mutex<HashMap<Key, Candidate>>,
}

/// The addresses of the programs, and the shape of the sieve.
type Key = (Vec<usize>, Option<Shape>);

struct Candidate {
    /// They keep the addresses from being used again.
    programs: Vec<Weak<Program>>,
    stage: Arc<Mutex<Stage>>,
}

enum Stage {
    Counting(Count),
    Compiling(JoinHandle<Result<Stage>>),
    /// Without kernels if they were too large, or failed.
    Done(Kernels),
}

/// What the tape has been asked for since some time.
#[derive(Clone)]
struct Count {
    since: Instant,
    work: u64,
    requests: u64,
    /// Kernels whose tests have shown nothing so far. Later points may do better, but each test
    /// waits for twice as many requests as the last.
    untested: Kernels,
    tests: u32,
}

impl Stage {
    fn counting(untested: Kernels, tests: u32) -> Self {
        Self::Counting(Count { since: Instant::now(), work: 0, requests: 0, untested, tests })
    }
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
        let whole_cost: u64 = request.originals.iter().map(|whole| whole.cost()).sum();
        let is_worth_it = match self.policy {
            Compile::Auto => own_cost * SHORTER_ON_TAPE >= whole_cost,
            policy => policy == Compile::Always,
        };
        if !is_worth_it || request.originals.len() != request.jobs().count() {
            return Ok(Vec::new());
        }
        let shared = self.stage_of(request);
        if self.is_due(session, &shared, request) {
            start(session, request, &shared)?;
        }
        let stage = &mut *lock(&shared);
        if let Stage::Compiling(thread) = stage {
            if session.context.dialect.is_software || self.policy == Compile::Always {
                wait_until(&session.watch, || Ok(thread.is_finished()))?;
            }
            if thread.is_finished() {
                finish(session, stage);
            }
        }
        Ok(if let Stage::Done(kernels) = stage { kernels.clone() } else { Vec::new() })
    }

    fn stage_of(&self, request: &Request) -> Arc<Mutex<Stage>> {
        let programs = &request.originals;
        let addresses = programs.iter().map(|program| Arc::as_ptr(program).addr()).collect();
        let candidate = || Candidate {
            programs: programs.iter().map(Arc::downgrade).collect(),
            stage: Arc::new(Mutex::new(Stage::counting(Vec::new(), 0))),
        };
        let (key, mut candidates) = ((addresses, Shape::of(request)), lock(&self.candidates));
        Arc::clone(&candidates.entry(key).or_insert_with(candidate).stage)
    }

    /// Counts the work of `request`, and returns whether it is time to compile.
    fn is_due(&self, session: &Session, stage: &Mutex<Stage>, request: &Request) -> bool {
        let Stage::Counting(Count { since, work, requests, tests, .. }) = &mut *lock(stage) else {
            return false;
        };
        *requests += 1;
        *work = work.saturating_add(request.job.len() as u64 * request.cost());
        match self.policy {
            _ if requests.ilog2() + 1 < *tests => false,
            Compile::Always => true,
            _ if session.context.dialect.is_software => *work >= SOFTWARE_WARM_UP,
            _ => {
                let batch = lock(&session.rates).batch_work();
                since.elapsed() >= WARM_UP && *work >= WARM_UP_BATCHES * batch
            }
        }
    }
}

fn start(session: &Session, request: &Request, shared: &Arc<Mutex<Stage>>) -> Result<()> {
    // Writing a tape may run other work of the thread pool, so no lock is held meanwhile.
    let order = Order::on_tape(session, request.unshortened())?;
    let stage = &mut *lock(shared);
    let Stage::Counting(count) = stage else { return Ok(()) };
    let (count, apart, asker) = (count.clone(), session.apart(), Arc::downgrade(shared));
    // By the time that its turn comes, the run may be over.
    let work = move || match asker.strong_count() {
        0 => Ok(Stage::Done(Vec::new())),
        _ => compile_and_test(&apart, &order, count),
    };
    // A driver that runs out of memory takes the process with it.
    let has_room = session.watch.room(DRIVER_BYTES).bytes >= DRIVER_BYTES;
    let thread = has_room.then(|| background::spawn(work)).flatten();
    *stage = thread.map_or(Stage::Done(Vec::new()), Stage::Compiling);
    Ok(())
}

fn finish(session: &Session, stage: &mut Stage) {
    if let Stage::Compiling(thread) = std::mem::replace(stage, Stage::Done(Vec::new())) {
        match thread.join().unwrap_or_else(|_| Err(Error::device("it could not be written"))) {
            Ok(next) => *stage = next,
            Err(flaw) => session.set_aside(GENERATED, &flaw),
        }
        let (untested, mut flaws) = (format!("{GENERATED}: {UNTESTED}"), lock(&session.flaws));
        if matches!(stage, Stage::Counting(_)) {
            flaws.insert(untested);
        } else {
            flaws.remove(&untested);
        }
    }
}

fn compile_and_test(session: &Arc<Session>, order: &Order, count: Count) -> Result<Stage> {
    let Count { untested, tests, .. } = count;
    let kernels = if untested.is_empty() { compile(session, order)? } else { untested };
    let is_settled = kernels.is_empty() || self_test::of_generated(session, order, &kernels)?;
    Ok(if is_settled { Stage::Done(kernels) } else { Stage::counting(kernels, tests + 1) })
}

/// Kernels for an order that has its tapes. There are none if they would be too large.
pub(super) fn compile(session: &Session, order: &Order) -> Result<Kernels> {
    static IDS: AtomicUsize = AtomicUsize::new(0);
    let mut kernels = Vec::new();
    for (blueprint, cost) in blueprints(order) {
        let Some(written) = blueprint.write(session.context.dialect) else { return Ok(Vec::new()) };
        #[cfg(test)]
        let written = session.rig.rewrite(written);
        let pipeline = session.context.compile_kernel(&written.source)?;
        let id = IDS.fetch_add(1, Ordering::Relaxed);
        kernels.push(Arc::new(Generated { id, written, pipeline, cost }));
    }
    Ok(kernels)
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
