//! The test that every kernel has to pass before it runs anything else.
//!
//! Whether a compiler fuses or reorders depends on the code around an operation, so a test runs
//! ordinary jobs through the very pipeline that will be used, and takes each of its fast paths. The
//! points reach from the subnormals to overflow, so they also lie on both sides of each guard.

pub(super) mod jobs;

use std::sync::Arc;
use std::time::Duration;

use super::batch::Batch;
use super::compiler::Generated;
use super::kernel::Kernel;
use super::lock;
use super::order::Order;
use super::session::Session;
use super::shader::Shader;
use crate::engine::reference::Reference;
use crate::engine::{Answer, Engine, Job, Request, Sifted, Tally, Wants, wait_until};
use crate::error::{Error, Result};
use crate::watch::Watch;

/// A device that works answers within this time, so a stop waits for that long.
const ANSWER_TIME: Duration = Duration::from_millis(300);
/// About the work of a test on real points, which so fits one wave.
const PIECE_WORK: u64 = 1 << 22;

/// What is wrong with `kernel` on this device, if anything.
pub(super) fn flaw_of_kernel(session: &Session, kernel: Kernel) -> Result<Option<String>> {
    once(session, Shader::Evaluate(kernel), kernel, |only| {
        let jobs = jobs::of_kernel(kernel);
        let orders = jobs.iter().map(|job| on_tape(only, Request::of(job, false)));
        let (answers, _) = run(only, orders.collect::<Result<_>>()?, usize::MAX)?;
        match_reference(&jobs, answers.into_iter().map(|answer| answer.outcome.tally))
    })
}

/// The same for the sieve, whose points are loaded by `kernel`.
pub(super) fn flaw_of_sieve(session: &Session, kernel: Kernel) -> Result<Option<String>> {
    once(session, Shader::Sieve, kernel, |only| {
        let request = jobs::of_sieve();
        let points = request.job.len() as u64;
        let (answers, _) = run(only, vec![on_tape(only, request)?], usize::MAX)?;
        let right = Sifted { violations: points, ..Sifted::default() };
        require(answers[0].sifted == Some(right))
    })
}

/// Tests the `kernels` for an order that has its tapes. They must give the reference's bits all over
/// the range, and judge the first of its points as the tapes do. Returns false if they handed so many
/// points back that this shows nothing.
pub(super) fn of_generated(
    session: &Arc<Session>,
    order: &Order,
    kernels: &[Arc<Generated>],
) -> Result<bool> {
    let request = &order.request;
    let on = |kernels: &[Arc<Generated>], request| {
        let mut own = Order { tapes: order.tapes.clone(), ..Order::new(request) };
        own.run_on(kernels);
        vec![own]
    };
    let kept_enough = |handed_back: u64, points: usize| 4 * handed_back <= 3 * points as u64;
    let (jobs, mut is_telling) = (jobs::across_the_range(request, PIECE_WORK / 2), true);
    // One kernel runs both jobs, unless they are cells and their corners.
    for (kernel, jobs) in kernels.iter().zip(jobs.chunks(jobs.len() / kernels.len())) {
        let rows = Request { baseline: jobs.get(1).cloned(), ..Request::of(&jobs[0], false) };
        let (mut answers, count) =
            run(session, on(std::slice::from_ref(kernel), rows), usize::MAX)?;
        let Answer { outcome, baseline, .. } = answers.remove(0);
        match_reference(jobs, [outcome].into_iter().chain(baseline).map(|own| own.tally))?;
        is_telling &= kept_enough(count, jobs.iter().map(Job::len).sum());
    }
    if matches!(request.wants, Wants::Sifted(_)) {
        let piece = match request.corners() {
            Some(_) => request.job.len(),
            None => request.job.len().min((PIECE_WORK / request.cost()).max(1) as usize),
        };
        let (ours, our_count) = run(session, on(kernels, request.clone()), piece)?;
        let (theirs, their_count) = run(session, on(&[], request.clone()), piece)?;
        require(ours[0].outcome.tally == theirs[0].outcome.tally)?;
        // A generated kernel also hands back what lies outside its guards, and then has to list it.
        let both = ours[0].sifted.as_ref().zip(theirs[0].sifted.as_ref());
        require(both.is_some_and(|(ours, theirs)| match our_count == their_count {
            true => ours == theirs,
            false => ours.may_agree_with(theirs),
        }))?;
        is_telling &= kept_enough(our_count, piece);
    }
    Ok(is_telling)
}

/// Runs `test` to its end once on each context, with a session that has only `kernel`. A stop and a
/// lost device are no flaws of the shader, and so are errors.
fn once(
    session: &Session,
    shader: Shader,
    kernel: Kernel,
    test: impl FnOnce(&Arc<Session>) -> Result<()>,
) -> Result<Option<String>> {
    let verdict = Arc::clone(lock(&session.context.self_tests).entry(shader).or_default());
    let verdict = &mut *lock(&verdict);
    if verdict.is_none() {
        *verdict = Some(match test(&session.with_only(kernel)) {
            Err(error) if error.is_stop() => return Err(error),
            outcome => session.context.check().map(|()| outcome.err().map(|e| e.to_string()))?,
        });
    }
    Ok(verdict.clone().flatten())
}

fn on_tape(session: &Session, request: Request) -> Result<Order> {
    let mut order = Order::new(request);
    order.run_on_tape(session).map(|()| order)
}

/// The answers for up to `most` points of each order, and how many of those were handed back.
fn run(session: &Arc<Session>, orders: Vec<Order>, most: usize) -> Result<(Vec<Answer>, u64)> {
    let mut batch = Batch::for_a_test(Arc::clone(session), orders, most);
    batch.advance()?;
    wait_until(&session.watch.sparing(ANSWER_TIME), || batch.advance())?;
    let handed_back = batch.usage.handed_back;
    Ok((batch.into_answers(), handed_back))
}

fn match_reference(jobs: &[Job], ours: impl Iterator<Item = Tally>) -> Result<()> {
    let right = Reference.run(jobs, &Watch::default())?;
    require(ours.eq(right.into_iter().map(|outcome| outcome.tally)))
}

fn require(is_right: bool) -> Result<()> {
    if is_right { Ok(()) } else { Err(Error::device("it failed its self-test")) }
}
