//! `worst`: a proved bracket on the largest error, which narrows for as long as it runs.

use std::time::{Duration, Instant};

use super::proof;
use crate::error::{Result, refuse};
use crate::judge::{Records, Verdict};
use crate::number::enclosure::Interval;
use crate::number::{Format, Mode, Rational, Rounding, Value};
use crate::question::Question;
use crate::report::{Bracket, Report, Run, Worst};
use crate::search::goal::{Proof, WorstError};
use crate::search::walk::{Shared, Walk};
use crate::search::{Engines, Plan, Settings};

const DEFAULT_TIME_LIMIT: Duration = Duration::from_secs(60);
/// The upper end that is shown moves only between turns.
const TURN: Duration = Duration::from_millis(250);
/// The hunt runs this many generations first, so that the first tiles have a bar to meet.
const FIRST_GENERATIONS: usize = 8;

pub(super) fn worst(question: &Question, gap: f64, settings: &Settings) -> Result<Report> {
    let started = Instant::now();
    if !(0.0..f64::INFINITY).contains(&gap) {
        refuse!("--gap is a share of the worst error, such as 0.01, and can't be {gap}");
    }
    settings.refuse_sweep_files("worst")?;
    let limit = settings.time_limit.unwrap_or(DEFAULT_TIME_LIMIT);
    let settings = &settings.clone().time_limit(limit);
    let plan = &Plan::of_worst(question, settings)?;
    let engines = Engines::open(&plan.program, plan.work(), settings)?;
    plan.announce(settings);

    let (goal, tiles) = (WorstError::new(gap), &plan.grid.pieces);
    let shared =
        Shared::new(plan, &goal, &engines, tiles, Records::keeping(1), !settings.every_point);
    let mut walk = Walk::new(shared, settings, tiles.clone(), plan.blank.points.clone(), started)?;
    (0..FIRST_GENERATIONS).try_for_each(|_| walk.shared.hunt.run(&walk.shared))?;
    while !walk.is_over() && !settings.should_stop(started.elapsed()) {
        walk.work_for(TURN)?;
        walk.tasks = goal.next_turn(&walk.shared, std::mem::take(&mut walk.tasks));
    }

    let is_finished = walk.tasks.is_empty() && walk.open_tiles().count == 0;
    let upper =
        if walk.summary.undecided > 0 { f64::INFINITY } else { goal.upper(&walk.shared.records()) };
    let (counterexample, max_error) = (walk.counterexample()?, walk.worst(0)?);
    let bracket = Bracket { lower: 0.0, upper, gap, closed: false };
    let mut report = Report {
        counterexample,
        max_error,
        worst: Some(bracket),
        run: walk.run(),
        ..plan.blank.clone()
    };
    settle_ends(&mut report, plan)?;
    if is_finished && upper.is_finite() {
        close_exactly(
            &mut report,
            question,
            &settings.clone().time_limit(limit.saturating_sub(started.elapsed())),
        )?;
    }
    // The time limit is one of the ways to end, and leaves nothing to resume.
    let is_closed = report.worst.is_some_and(|bracket| bracket.closed);
    let stopped =
        !is_closed && settings.observer.as_ref().is_some_and(|observer| observer.should_stop());
    report.run = Run { stopped, seconds: started.elapsed().as_secs_f64(), ..report.run };
    Ok(report)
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
    let exact = |number: f64| Value::from(number).to_rational();
    bracket.lower = Interval::of_rational(&least).lo;
    bracket.closed = bracket.upper.is_finite()
        && exact(bracket.upper) <= (Rational::ONE + exact(bracket.gap)) * least;
    Ok(())
}

/// Records have only 30 bits, so a search that has finished can leave a gap smaller than that open.
/// This proves that no error is above the worst one's exact value, or finds one that is.
fn close_exactly(report: &mut Report, question: &Question, settings: &Settings) -> Result<()> {
    let started = Instant::now();
    while let Some(bracket) = report.worst.filter(|bracket| !bracket.closed) {
        let plan = Plan::new(question)?;
        let worst = report.max_error.as_ref().and_then(|worst| plan.exact_error(&worst.point));
        let Some([_, most]) = worst else { break };
        let left = settings.time_limit.unwrap_or_default().saturating_sub(started.elapsed());
        let upper = Interval::of_rational(&most).hi;
        let plan = plan.claiming_error_within(most).without_records();
        let proof = proof::prove(&plan, Proof::default(), &settings.clone().time_limit(left))?;
        report.run.absorb(&proof.run);
        match (proof.verdict, proof.counterexample) {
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
