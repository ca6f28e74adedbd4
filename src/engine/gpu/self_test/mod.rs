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
/// If a generated kernel hands back more than this share of its points, a test of it shows too little.
const MOST_HANDED_BACK: f64 = 0.75;

/// What is wrong with `kernel` on this device, if anything.
pub(super) fn flaw_of_kernel(session: &Session, kernel: Kernel) -> Result<Option<String>> {
    once(session, Shader::Evaluate(kernel), kernel, |only| {
        let jobs = jobs::of_kernel(kernel);
        let orders = jobs.iter().map(|job| Order::on_tape(only, Request::of(job, false)));
        let (answers, _) = run(only, orders.collect::<Result<_>>()?, usize::MAX)?;
        match_reference(&jobs, answers.into_iter().map(|answer| answer.outcome.tally))
    })
}

/// The same for the sieve, whose points are loaded by `kernel`.
pub(super) fn flaw_of_sieve(session: &Session, kernel: Kernel) -> Result<Option<String>> {
    once(session, Shader::Sieve, kernel, |only| {
        let request = jobs::of_sieve();
        let points = request.job.len() as u64;
        let (answers, _) = run(only, vec![Order::on_tape(only, request)?], usize::MAX)?;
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
    let (jobs, mut is_telling) = (jobs::across_the_range(request, PIECE_WORK / 2), true);
    // One kernel runs both jobs, unless they are cells and their corners.
    for (kernel, jobs) in kernels.iter().zip(jobs.chunks(jobs.len() / kernels.len())) {
        let rows = Request { baseline: jobs.get(1).cloned(), ..Request::of(&jobs[0], false) };
        let (mut answers, shares) =
            run(session, on(std::slice::from_ref(kernel), rows), usize::MAX)?;
        let Answer { outcome, baseline, .. } = answers.remove(0);
        match_reference(jobs, [outcome].into_iter().chain(baseline).map(|own| own.tally))?;
        is_telling &= shares.iter().all(|&share| share <= MOST_HANDED_BACK);
    }
    if matches!(request.wants, Wants::Sifted(_)) {
        let piece = match request.corners() {
            Some(_) => request.job.len(),
            None => request
                .job
                .len()
                .min((PIECE_WORK / request.cost()).max(jobs::FEWEST_POINTS) as usize),
        };
        let (ours, our_shares) = run(session, on(kernels, request.clone()), piece)?;
        let (theirs, their_shares) = run(session, on(&[], request.clone()), piece)?;
        require(ours[0].outcome.tally == theirs[0].outcome.tally)?;
        // A generated kernel also hands back what lies outside its guards, and then has to list it.
        let both = ours[0].sifted.as_ref().zip(theirs[0].sifted.as_ref());
        require(both.is_some_and(|(ours, theirs)| match our_shares == their_shares {
            true => ours == theirs,
            false => ours.may_agree_with(theirs),
        }))?;
        // A point is judged only if neither job hands it back.
        is_telling &= our_shares.iter().sum::<f64>() <= MOST_HANDED_BACK;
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

/// The answers for up to `most` points of each order, and the share of those that each job of the
/// first one handed back.
fn run(session: &Arc<Session>, orders: Vec<Order>, most: usize) -> Result<(Vec<Answer>, Vec<f64>)> {
    let mut batch = Batch::for_a_test(Arc::clone(session), orders, most);
    batch.advance()?;
    wait_until(&session.watch.sparing(ANSWER_TIME), || batch.advance())?;
    let Order { request, handed_back, .. } = &batch.orders[0];
    let share = |(job, &count): (&Job, &usize)| count as f64 / job.len().min(most) as f64;
    let shares = request.jobs().zip(handed_back).map(share).collect();
    Ok((batch.into_answers(), shares))
}

fn match_reference(jobs: &[Job], ours: impl Iterator<Item = Tally>) -> Result<()> {
    let right = Reference.run(jobs, &Watch::default())?;
    require(ours.eq(right.into_iter().map(|outcome| outcome.tally)))
}

fn require(is_right: bool) -> Result<()> {
    if is_right { Ok(()) } else { Err(Error::device("it failed its self-test")) }
}
