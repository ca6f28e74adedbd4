//! Taking back a finding that rests on the sign of a zero, which a runtime has and we don't.

use super::assignment::Assignment;
use super::proof;
use crate::error::Result;
use crate::judge::Verdict;
use crate::report::{Bracket, Kind, Point, Report};
use crate::search::goal::Proof;
use crate::search::{Engines, Plan, Settings};

/// Returns whether the verdict of `report`, on the grid of `plan`, stands for either sign of each zero.
/// Takes from it any counterexample, and any end of its bracket, that doesn't.
pub(super) fn confirm(plan: &Plan, report: &mut Report, settings: &Settings) -> Result<bool> {
    let proofs = plan.on_zero_divisors();
    if proofs.is_empty() {
        return Ok(true);
    }
    let is_infinite = |point: &Point| plan.watched().any(|k| !point.output[k].is_finite());
    let sure = Vec::from_iter(
        named_points(report)
            .filter(|point| plan.fails_for_any_sign(point.part, &point.at))
            .cloned(),
    );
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
        None => has_no_zero_divisor(&proofs, report, settings)?,
    };
    let worst = report.point_of_worst_error();
    let is_reached = worst.is_some_and(|point| !proofs.iter().any(|own| own.is_flagged(&point.at)));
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
fn has_no_zero_divisor(proofs: &[Plan], report: &mut Report, settings: &Settings) -> Result<bool> {
    let settings = &Settings { checkpoint: None, every_point: false, ..settings.without_gpu() };
    for plan in proofs {
        if report.run.stopped {
            return Ok(false);
        }
        let (mut assignment, engines) = (
            Assignment::open(plan, Kind::Proof, settings)?,
            Engines::open(&plan.program, 0.0, settings)?,
        );
        let found = proof::decide(&mut assignment, Proof::default(), &engines)?;
        report.zero_divisor = found.counterexample.map(|point| point.at);
        report.run.stopped = found.run.stopped;
        if found.verdict != Some(Verdict::Holds) {
            return Ok(false);
        }
    }
    Ok(true)
}
