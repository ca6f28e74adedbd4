//! `worst`: a proved bracket on the largest error, which narrows for as long as it runs.

use std::time::{Duration, Instant};

use super::checkpoint::Narrowing;
use super::portion::{Portion, Search, unless_given_up};
use super::{proof, zero_sign};
use crate::error::{Result, refuse};
use crate::judge::{Records, Verdict};
use crate::number::enclosure::Interval;
use crate::number::{Format, Mode, Rational, Rounding, power_of_two};
use crate::plan::{Engines, Plan, Settings};
use crate::question::Question;
use crate::report::{Bracket, Kind, Report, ShardFacts, Worst};
use crate::search::goal::proof::Proof;
use crate::search::goal::worst::WorstError;
use crate::search::walk::Walk;
use crate::watch::Watch;

const DEFAULT_TIME_LIMIT: Duration = Duration::from_secs(60);
/// About how long the reference engine takes for a term.
const TIME_OF_A_TERM: f64 = 2e-8;

/// The time limit is one of the ways to end, and leaves nothing to resume. So `watch` has none.
pub(super) fn worst(
    question: &Question,
    gap: f64,
    (settings, watch): (&Settings, &Watch),
) -> Result<Report> {
    settings.refuse_dump("worst")?;
    if settings.save_violations.is_some() {
        refuse!(
            "--save-violations is for a claim, which `worst` doesn't take; its report has the worst point"
        );
    }
    let limit = settings.time_limit.unwrap_or(DEFAULT_TIME_LIMIT);
    let timed = &watch.limited_to(settings.time_left_of(DEFAULT_TIME_LIMIT));
    let plan = &Plan::of_worst(question, gap, timed)?.comparing_two()?;
    plan.refuse_every_point(settings)?;
    let portion = Portion::open(plan, Kind::Worst, (settings, timed))?;
    let (engines, facts) = (plan.open_engines(settings, timed)?, portion.shard_facts());
    // A run that had used up its time, and is started again, is asked for more.
    let earlier = portion.narrowing().filter(|saved| saved.spent < saved.limit);
    let to_confirm = Duration::from_secs_f64(TIME_OF_A_TERM * plan.cost() as f64).min(limit / 2);
    let spent = earlier.map(|saved| saved.spent).unwrap_or_default()
        + (limit - timed.time_left().min(limit))
        + to_confirm;
    let mut report = narrow(
        question,
        portion,
        &engines,
        (WorstError::new(gap), Records::keeping(1)),
        [spent, limit],
    )?;
    let was_stopped = std::mem::take(&mut report.run.stopped) && watch.is_stopped();
    // This gets a time limit of its own, since the search may have taken all of the first.
    zero_sign::confirm(plan, &mut report, (settings, &watch.limited_to(limit)))?;
    report.run.stopped = was_stopped;
    if let Some(facts) = facts {
        let verdict = report.counterexample.as_ref().map(|_| Verdict::Violated);
        report.seal_as(ShardFacts { verdict, ..facts });
    }
    Ok(report)
}

/// Narrows the bracket on `portion`, starting from `records`, until it is closed, it is stopped,
/// or the time that is `spent` reaches the `limit`.
pub(super) fn narrow(
    question: &Question,
    mut portion: Portion,
    engines: &Engines,
    (goal, records): (WorstError, Records),
    [spent, limit]: [Duration; 2],
) -> Result<Report> {
    let (started, plan, time) = (Instant::now(), portion.plan, limit.saturating_sub(spent));
    portion.narrowing().inspect(|saved| goal.restore(plan, &saved.ceilings));
    let narrowing = &|walk: &Walk| {
        let ceilings = walk.with_unfinished(|tasks| goal.ceilings(tasks));
        Some(Narrowing { ceilings, spent: spent + started.elapsed(), limit })
    };
    let search = Search { records, time: Some(time), narrowing, ..Search::new(&goal, engines) };
    let mut walk = portion.search(search)?;

    let mut report = report(&mut walk, &goal, &portion)?;
    let watch = &portion.watch;
    if walk.open_tiles().is_empty() && report.worst.is_some_and(|bracket| bracket.upper.is_finite())
    {
        let settings = &Settings { checkpoint: None, ..portion.settings.clone() };
        let rest = watch.limited_to(time.saturating_sub(started.elapsed()));
        let rest = &rest.doing("closing the bracket");
        let closed = close_exactly(&mut report, question, (settings, rest));
        unless_given_up(closed, &mut report.run, watch)?;
    }
    report.run.stopped = watch.is_stopped() && !report.worst.is_some_and(|bracket| bracket.closed);
    report.run.seconds = portion.run(&walk).seconds;
    Ok(report)
}

fn report(walk: &mut Walk, goal: &WorstError, portion: &Portion) -> Result<Report> {
    let (plan, found) = (portion.plan, walk.confirm(&portion.watch)?);
    let records = walk.context.records();
    // An output that isn't finite leaves no upper end, even if a stop kept it from being confirmed.
    let is_bounded = walk.summary.undecided == 0 && records.violations.is_empty();
    let upper = if is_bounded { goal.upper(&records) } else { f64::INFINITY };
    let mut report = Report {
        counterexample: found.counterexample,
        max_error: found.worst_error,
        worst: Some(Bracket { upper, ..Bracket::widest(goal.gap) }),
        run: portion.run(walk),
        ..plan.asked.clone()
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
fn close_exactly(
    report: &mut Report,
    question: &Question,
    (settings, watch): (&Settings, &Watch),
) -> Result<()> {
    while let Some(bracket) = report.worst.filter(|bracket| !bracket.closed) {
        let plan = Plan::new(question, watch)?;
        let worst = report.max_error.as_ref().and_then(|worst| plan.exact_error(&worst.point));
        let Some([least, most]) = worst else { break };
        // Irrational errors that tie can't be told apart, so those count as equal within 2^-256.
        let most = if least == most { most } else { most + least * power_of_two(-256) };
        let upper = Interval::of_rational(&most).hi;
        let plan = plan.claiming_error_within(most).without_records();
        let proof = proof::prove(&plan, Proof::default(), (settings, watch))?;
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
