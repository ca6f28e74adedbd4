//! Judging outputs against those of a baseline: the same network in another arithmetic, or another
//! network.

mod doubt;
mod scan;

use std::ops::Range;

pub(super) use self::doubt::Doubt;
use super::classes::sure_leader;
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
    /// Present where a test of classes has a margin.
    pub doubt: Option<Doubt>,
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
        let threshold = claim.and_then(Claim::threshold);
        let test = match (claim, threshold) {
            (Some(Claim::MaxError(bound)), _) => {
                Test::Within(Interval::of_rational(&bound.to_rational()), bound.to_rational())
            }
            (_, Some(None)) => Test::SameLeader,
            // No output lies between a number and the next value of the widest format below it.
            (_, Some(Some(threshold))) => {
                Test::SameSide(Rounding::new(Format::WIDEST, Mode::Down).round_real(threshold))
            }
            _ => Test::Nothing,
        };
        let doubt = claim.and_then(Claim::margin).map(|own| Doubt::new(own, threshold.flatten()));
        Self { name, outputs, test, doubt, tracks: true }
    }

    /// What it takes to fail the test, or with none, to have a large error.
    pub fn unsafe_case(&self, width: usize) -> UnsafeCase {
        let doubt = self.doubt.as_ref();
        match self.test {
            Test::Nothing | Test::Within(..) => UnsafeCase::of_errors(
                self.outputs.clone().map(|k| [Signal::Output(k), Signal::Baseline(k)]),
            ),
            Test::SameLeader => {
                UnsafeCase::of_leaders(width, doubt.map_or(Interval::point(0.0), |own| own.rough))
            }
            Test::SameSide(threshold) => {
                let edges = doubt.and_then(|own| own.edges).unwrap_or([threshold; 2]);
                UnsafeCase::of_sides(self.outputs.start, threshold, edges)
            }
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
        let k = self.outputs.start;
        let passes = match (&self.test, &self.doubt) {
            (Test::Nothing, _) => true,
            (Test::Within(bound, _), _) if error.hi <= bound.lo => true,
            (Test::Within(bound, _), _) => (error.lo > bound.hi).then_some(false)?,
            (Test::SameLeader, Some(doubt)) => doubt.screen_leaders(ours, theirs)?,
            (Test::SameLeader, None) => keeps_leader()?,
            (Test::SameSide(threshold), Some(doubt)) => {
                doubt.screen_sides(*threshold, ours[k], theirs[k])?
            }
            (Test::SameSide(threshold), None) => {
                let is_above = |x: Extent| {
                    (x.min > *threshold || x.max <= *threshold).then_some(x.min > *threshold)
                };
                is_above(ours[k])? == is_above(theirs[k])?
            }
        };
        Some(if passes { Ruling::AllPass } else { Ruling::AllFail })
    }

    /// Whether the claim's margin lets the class change, where the baseline has these outputs.
    pub fn excuses(&self, width: usize, theirs: impl Fn(usize) -> Value) -> bool {
        self.doubt.as_ref().is_some_and(|own| own.excuses((self.outputs.start, width), theirs))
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
