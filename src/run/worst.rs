//! `worst`: a proved bracket on the largest error, which narrows for as long as it runs.

use std::time::{Duration, Instant};

use super::assignment::Assignment;
use super::checkpoint::Narrowing;
use super::{proof, zero_sign};
use crate::error::{Result, refuse};
use crate::judge::{Records, Verdict};
use crate::number::enclosure::Interval;
use crate::number::{Format, Mode, Rational, Rounding, power_of_two};
use crate::question::Question;
use crate::report::{Bracket, Kind, Report, Run, ShardFacts, Worst};
use crate::search::goal::{Proof, WorstError};
use crate::search::walk::Walk;
use crate::search::{Engines, Plan, Settings};

const DEFAULT_TIME_LIMIT: Duration = Duration::from_secs(60);
/// The upper end that is shown moves only between turns.
const TURN: Duration = Duration::from_millis(250);
/// The hunt runs this many generations first, so that the first tiles have a bar to meet.
const FIRST_GENERATIONS: usize = 8;

pub(super) fn worst(question: &Question, gap: f64, settings: &Settings) -> Result<Report> {
    settings.refuse_dump("worst")?;
    if settings.save_violations.is_some() {
        refuse!(
            "--save-violations is for a claim, which `worst` doesn't take; its report has the worst point"
        );
    }
    let plan = &Plan::of_worst(question, gap)?.comparing_two()?;
    plan.refuse_every_point(settings)?;
    let assignment = Assignment::open(plan, Kind::Worst, settings)?;
    let engines = Engines::open(&plan.program, plan.work(), settings)?;
    plan.announce(settings);
    let facts = assignment.shard_facts();
    let mut report = narrow(question, assignment, Records::keeping(1), &engines, (gap, None))?;
    // This gets a time limit of its own, since the search may have taken all of the first.
    let settings = &settings.clone().time_limit(settings.time_limit.unwrap_or(DEFAULT_TIME_LIMIT));
    let was_stopped = std::mem::take(&mut report.run.stopped);
    zero_sign::confirm(plan, &mut report, settings)?;
    report.run.stopped = was_stopped;
    if let Some(facts) = facts {
        let verdict = report.counterexample.as_ref().map(|_| Verdict::Violated);
        report.seal_as(ShardFacts { verdict, ..facts }, false);
    }
    Ok(report)
}

/// Narrows the bracket on `assignment`, starting from `records`, until it is closed or time is up.
///
/// With a `budget`, that is all the time it gets, however often it is resumed, and the time limit of
/// its settings stops it early.
pub(super) fn narrow(
    question: &Question,
    mut assignment: Assignment,
    records: Records,
    engines: &Engines,
    (gap, budget): (f64, Option<Duration>),
) -> Result<Report> {
    let (started, plan, settings) = (Instant::now(), assignment.plan(), assignment.settings());
    let saved = assignment.take_narrowing();
    let limit = budget.or(settings.time_limit).unwrap_or(DEFAULT_TIME_LIMIT);
    // A run that had used up its time, and is started again, is asked for more.
    let goes_on = |saved: &&Narrowing| budget.is_some() || saved.spent < saved.limit;
    let spent = saved.as_ref().filter(goes_on).map(|saved| saved.spent).unwrap_or_default();
    let allowed = limit.saturating_sub(spent);
    let left = settings.time_limit.map_or(allowed, |limit| limit.min(allowed));
    let settings = &settings.clone().time_limit(left);
    let mut assignment = assignment.limited_by(settings);

    let mut goal = WorstError::new(gap);
    // After a sweep the cells are few enough to run, and they show the worst points by themselves.
    goal.hunts = budget.is_none() || !plan.has_cells();
    let ceilings = saved.map(|saved| goal.restore(plan, saved.ceilings));
    let mut walk = assignment.walk(&goal, engines, records)?;
    if let Some(ceilings) = ceilings {
        walk.tasks.iter_mut().zip(ceilings).for_each(|(task, ceiling)| task.ceiling = ceiling);
    }
    let save = |assignment: &mut Assignment, walk: &Walk| {
        let spent = spent + started.elapsed();
        assignment
            .save(walk, || Some(Narrowing { ceilings: goal.ceilings(&walk.tasks), spent, limit }))
    };
    save(&mut assignment, &walk)?;
    (0..FIRST_GENERATIONS).try_for_each(|_| walk.shared.hunt.run(&walk.shared))?;
    loop {
        walk.tasks = goal.next_turn(&walk.shared, std::mem::take(&mut walk.tasks));
        let is_over = walk.is_over() || settings.should_stop(started.elapsed());
        if is_over || assignment.time_to_save().is_zero() {
            save(&mut assignment, &walk)?;
        }
        if is_over {
            break;
        }
        walk.work_for(TURN)?;
    }

    let mut report = report(&mut walk, &goal, gap)?;
    let is_finished = walk.open_tiles().is_empty();
    if is_finished && report.worst.is_some_and(|bracket| bracket.upper.is_finite()) {
        let rest = settings.clone().time_limit(left.saturating_sub(started.elapsed()));
        close_exactly(&mut report, question, &Settings { checkpoint: None, ..rest })?;
    }
    // The time limit is one of the ways to end, and leaves nothing to resume.
    let is_closed = report.worst.is_some_and(|bracket| bracket.closed);
    let is_cut_short = left < allowed && started.elapsed() >= left;
    let is_told = settings.observer.as_ref().is_some_and(|observer| observer.should_stop());
    let stopped = !is_closed && (is_cut_short || is_told);
    let seconds = walk.summary.run.seconds + started.elapsed().as_secs_f64();
    report.run = Run { stopped, seconds, ..report.run };
    Ok(report)
}

fn report(walk: &mut Walk, goal: &WorstError, gap: f64) -> Result<Report> {
    let plan = walk.shared.plan;
    let upper =
        if walk.summary.undecided > 0 { f64::INFINITY } else { goal.upper(&walk.shared.records()) };
    let mut report = Report {
        counterexample: walk.counterexample()?,
        max_error: walk.worst(0)?,
        worst: Some(Bracket { upper, ..Bracket::widest(gap) }),
        run: walk.run(),
        ..plan.blank.clone()
    };
    settle_ends(&mut report, plan).map(|()| report)
}

/// Sets the lower end from the report's worst point, and decides whether the bracket is closed.
fn settle_ends(report: &mut Report, plan: &Plan) -> Result<()> {
    let least = report.max_error.as_ref().and_then(|worst| plan.exact_error(&worst.point));
    let least = least.map_or(Rational::ZERO, |[least, _]| least);
    let Some(bracket) = &mut report.worst else { return Ok(()) };
    if let Some(point) = &report.counterexample {
        if plan.watched().all(|k| point.output[k].is_finite()) {
            refuse!(
                "the error is too large to work out at {}; narrow the --domain",
                plan.grid.describe(&point.at)
            );
        }
        *bracket = Bracket { lower: f64::INFINITY, upper: f64::INFINITY, closed: true, ..*bracket };
        return Ok(());
    }
    bracket.lower = Interval::of_rational(&least).lo;
    bracket.closed = bracket.is_closed_by(least);
    Ok(())
}

/// Records have only 30 bits, so a search that has finished can leave a gap smaller than that open.
/// This proves that no error is above the worst one's exact value, or finds one that is.
fn close_exactly(report: &mut Report, question: &Question, settings: &Settings) -> Result<()> {
    let started = Instant::now();
    while let Some(bracket) = report.worst.filter(|bracket| !bracket.closed) {
        let plan = Plan::new(question)?;
        let worst = report.max_error.as_ref().and_then(|worst| plan.exact_error(&worst.point));
        let Some([least, most]) = worst else { break };
        // Irrational errors that tie can't be told apart, so those count as equal within 2^-256.
        let most = if least == most { most } else { most + least * power_of_two(-256) };
        let left = settings.time_limit.unwrap_or_default().saturating_sub(started.elapsed());
        let upper = Interval::of_rational(&most).hi;
        let plan = plan.claiming_error_within(most).without_records();
        let proof = proof::prove(&plan, Proof::default(), &settings.clone().time_limit(left))?;
        report.run.absorb(&proof.run);
        match (proof.shard.map_or(proof.verdict, |part| part.verdict), proof.counterexample) {
            (Some(Verdict::Holds), _) => {
                report.worst = Some(Bracket { upper, closed: true, ..bracket })
            }
            (_, Some(point)) => {
                let Some([least, _]) = plan.exact_error(&point) else { break };
                let value = Rounding::new(Format::unbounded(29), Mode::Even).round_rational(&least);
                report.max_error = Some(Worst { value, point });
                settle_ends(report, &plan)?;
            }
            _ => break,
        }
    }
    Ok(())
}
