//! Taking back a finding that rests on the sign of a zero, which a runtime has and we don't.

use std::time::Duration;

use super::portion::{Portion, unless_given_up};
use super::verdict::decide;
use crate::error::Result;
use crate::judge::Verdict;
use crate::plan::{Engines, Plan, Settings};
use crate::report::{Bracket, Kind, Point, Report};
use crate::search::goal::proof::Proof;
use crate::watch::Watch;

/// How long a stop waits for the points of a report to be tried with each sign.
pub(super) const TIME_FOR_POINTS: Duration = Duration::from_millis(300);

/// Returns whether the verdict of `report`, on the grid of `plan`, stands for either sign of each zero.
/// Takes from it any counterexample, and any end of its bracket, that doesn't.
pub(super) fn confirm(
    plan: &Plan,
    report: &mut Report,
    (settings, watch): (&Settings, &Watch),
) -> Result<bool> {
    let proofs = plan.on_zero_divisors();
    if proofs.is_empty() {
        return Ok(true);
    }
    let is_infinite = |point: &Point| plan.watched().any(|k| !point.output[k].is_finite());
    let (mut sure, spared) = (Vec::new(), || watch.sparing(TIME_FOR_POINTS));
    for point in named_points(report) {
        sure.extend(
            plan.fails_for_any_sign(point.part, &point.at, &spared())?.then(|| point.clone()),
        );
    }
    let doubtful = report.counterexample.take_if(|point| !sure.contains(point));
    if doubtful.is_some() {
        report.counterexample = sure.first().cloned();
    }
    // Only a claim that holds, or a bracket that no sure infinity decides, is about every point.
    let has_open_bracket = report.worst.is_some() && !sure.iter().any(is_infinite);
    let is_clear = match doubtful {
        Some(point) => {
            report.zero_divisor =
                (report.counterexample.is_none() || has_open_bracket).then_some(point.at);
            false
        }
        None if !has_open_bracket
            && (report.counterexample.is_some() || report.worst.is_some()) =>
        {
            true
        }
        None => {
            let is_clear = has_no_zero_divisor(&proofs, report, (settings, watch));
            unless_given_up(is_clear, &mut report.run, watch)?.unwrap_or(false)
        }
    };
    let mut is_reached = false;
    if let Some(Point { at, .. }) = report.point_of_worst_error() {
        let flags = proofs.iter().map(|own| own.is_flagged(at, &spared()));
        is_reached = !flags.collect::<Result<Vec<_>>>()?.contains(&true);
    }
    if let Some(bracket) = report.worst.as_mut().filter(|_| has_open_bracket && !is_clear) {
        let lower = if is_reached && bracket.lower.is_finite() { bracket.lower } else { 0.0 };
        *bracket = Bracket { lower, ..Bracket::widest(bracket.gap) };
    }
    Ok(is_clear || report.counterexample.is_some())
}

/// The counterexample first.
fn named_points(report: &Report) -> impl Iterator<Item = &Point> {
    let records = [&report.max_error, &report.max_excess, &report.max_ulp_error];
    (report.counterexample.iter())
        .chain(report.deepest().map(|deepest| &deepest.point))
        .chain(&report.worst_point)
        .chain(records.into_iter().flatten().map(|worst| &worst.point))
}

/// Runs the `proofs` that no doubtful divisor is zero, and notes in `report` where one is.
fn has_no_zero_divisor(
    proofs: &[Plan],
    report: &mut Report,
    (settings, watch): (&Settings, &Watch),
) -> Result<bool> {
    let settings = &Settings { checkpoint: None, every_point: false, ..settings.without_gpu() };
    for plan in proofs {
        if report.run.stopped {
            return Ok(false);
        }
        let watch = &watch.doing("looking for a divisor that is zero");
        let mut portion = Portion::open(plan, Kind::Proof, (settings, watch))?;
        let engines = Engines::open(&plan.program, 0.0, settings, watch)?
            .fitted(plan.bytes_of_a_thread(true), watch)?;
        let found = decide(&mut portion, Proof::default(), &engines)?;
        report.zero_divisor = found.counterexample.map(|point| point.at);
        report.run.stopped = found.run.stopped;
        report.run.lacked_memory |= found.run.lacked_memory;
        if found.verdict != Some(Verdict::Holds) {
            return Ok(false);
        }
    }
    Ok(true)
}
