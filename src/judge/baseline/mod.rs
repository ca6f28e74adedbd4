//! Judging outputs against those of a baseline: the same network in another arithmetic, or another
//! network.

mod scan;

use std::ops::Range;

use super::{Findings, Ruling, Signal, UnsafeCase};
use crate::number::enclosure::Interval;
use crate::number::{Extent, Format, Mode, Rational, Rounding, Value};
use crate::question::Claim;
use crate::question::grid::Tile;

#[derive(Clone, Debug)]
pub(crate) struct BaselineJudge {
    /// What messages call the baseline.
    name: String,
    /// The outputs whose differences count. A point's error is the largest of them.
    pub outputs: Range<usize>,
    pub test: Test,
    /// Whether it looks for the worst error, and counts the points whose largest output changes.
    pub tracks: bool,
}

/// What a point must pass.
#[derive(Clone, Debug)]
pub(crate) enum Test {
    Nothing,
    /// The error is at most this bound, given as an enclosure and exactly.
    Within(Interval, Rational),
    /// The first of the largest outputs is the same one.
    SameLeader,
    /// The output is above this value in both, or in neither.
    SameSide(Value),
}

impl BaselineJudge {
    pub fn new(name: String, outputs: Range<usize>, claim: Option<&Claim>) -> Self {
        let test = match claim {
            Some(Claim::MaxError(bound)) => {
                Test::Within(Interval::of_rational(&bound.to_rational()), bound.to_rational())
            }
            Some(Claim::SameClass(None)) => Test::SameLeader,
            // No output lies between a number and the next value of the widest format below it.
            Some(Claim::SameClass(Some(threshold))) => {
                Test::SameSide(Rounding::new(Format::WIDEST, Mode::Down).round_real(threshold))
            }
            _ => Test::Nothing,
        };
        Self { name, outputs, test, tracks: true }
    }

    /// What it takes to fail the test, or with none, to have a large error.
    pub fn unsafe_case(&self, width: usize) -> UnsafeCase {
        match self.test {
            Test::Nothing | Test::Within(..) => UnsafeCase::of_errors(
                self.outputs.clone().map(|k| [Signal::Output(k), Signal::Baseline(k)]),
            ),
            Test::SameLeader => UnsafeCase::of_leaders(width),
            Test::SameSide(threshold) => UnsafeCase::of_sides(self.outputs.start, threshold),
        }
    }

    pub fn compares_classes(&self) -> bool {
        matches!(self.test, Test::SameLeader | Test::SameSide(_))
    }

    /// The outputs, of `width` in all, that must be finite.
    pub fn watched(&self, width: usize) -> Range<usize> {
        if matches!(self.test, Test::SameLeader) { 0..width } else { self.outputs.clone() }
    }

    /// Rules on all of `tile` from the extents of both networks' outputs. `None` where a closer
    /// look is needed, for the test or for what is tracked.
    pub fn screen(
        &self,
        tile: &Tile,
        ours: &[Extent],
        theirs: &[Extent],
        findings: &Findings,
    ) -> Option<Ruling> {
        if !self.watched(ours.len()).all(|k| ours[k].is_finite() && theirs[k].is_finite()) {
            return None;
        }
        let error = self.error_within(ours, theirs);
        let keeps_leader = || sure_leader(ours).zip(sure_leader(theirs)).map(|(a, b)| a == b);
        let is_idle = || {
            error.hi <= findings.bar(0, tile) && (ours.len() == 1 || keeps_leader() == Some(true))
        };
        if self.tracks && !is_idle() {
            return None;
        }
        let passes = match &self.test {
            Test::Nothing => true,
            Test::Within(bound, _) if error.hi <= bound.lo => true,
            Test::Within(bound, _) => (error.lo > bound.hi).then_some(false)?,
            Test::SameLeader => keeps_leader()?,
            Test::SameSide(threshold) => {
                let is_above = |x: Extent| {
                    (x.min > *threshold || x.max <= *threshold).then_some(x.min > *threshold)
                };
                is_above(ours[self.outputs.start])? == is_above(theirs[self.outputs.start])?
            }
        };
        Some(if passes { Ruling::AllPass } else { Ruling::AllFail })
    }

    /// Encloses the error, for finite outputs within these extents.
    pub fn error_within(&self, ours: &[Extent], theirs: &[Extent]) -> Interval {
        self.outputs.clone().fold(Interval::point(0.0), |error, k| {
            let [a, b] = [ours[k], theirs[k]].map(|x| Interval::between(x.min, x.max));
            let Interval { lo, hi } = a - b;
            Interval { lo: error.lo.max(lo).max(-hi), hi: error.hi.max(hi).max(-lo) }
        })
    }
}

/// The output that is the first of the largest for all values within these extents, if one is.
fn sure_leader(outputs: &[Extent]) -> Option<usize> {
    let best = (0..outputs.len()).rev().max_by_key(|&k| outputs[k].min)?;
    let least = outputs[best].min;
    let is_beaten =
        |k: usize| k == best || outputs[k].max < least || (k > best && outputs[k].max == least);
    (0..outputs.len()).all(|k| !outputs[k].nan && is_beaten(k)).then_some(best)
}
