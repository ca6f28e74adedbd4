//! Judging outputs against those of the same network in another arithmetic.

use std::ops::Range;

use super::measure::reported;
use super::{Findings, View};
use crate::engine::Values;
use crate::error::{Result, refuse};
use crate::number::enclosure::{Interval, sub_down, sub_up};
use crate::number::{Arithmetic, Rational, Real, Value};
use crate::question::grid::Tile;

#[derive(Clone, Debug)]
pub(crate) struct BaselineJudge {
    arithmetic: Arithmetic,
    /// The outputs whose differences count. A point's error is the largest of them.
    outputs: Range<usize>,
    bound: Option<(Interval, Rational)>,
}

impl BaselineJudge {
    pub fn new(arithmetic: Arithmetic, outputs: Range<usize>, bound: Option<&Real>) -> Self {
        let bound =
            bound.map(|bound| (Interval::of_rational(&bound.to_rational()), bound.to_rational()));
        Self { arithmetic, outputs, bound }
    }

    /// `rival` is laid out as the view's own values are, and no input is collapsed.
    pub fn judge(&self, view: &View, rival: &Values, findings: &mut Findings) -> Result<()> {
        match (view.values, rival) {
            (Values::Narrow(ours), Values::Narrow(theirs)) => {
                self.scan(view, ours, theirs, findings)
            }
            (Values::Narrow(ours), Values::Wide(theirs)) => self.scan(view, ours, theirs, findings),
            (Values::Wide(ours), Values::Narrow(theirs)) => self.scan(view, ours, theirs, findings),
            (Values::Wide(ours), Values::Wide(theirs)) => self.scan(view, ours, theirs, findings),
        }
    }

    fn scan<A: Output, B: Output>(
        &self,
        view: &View,
        ours: &[A],
        theirs: &[B],
        findings: &mut Findings,
    ) -> Result<()> {
        let (grid, tile) = (view.grid, view.tile);
        let mut wants_violations = findings.wants_violations(tile);
        let mut bar = findings.bar(0, tile);
        let rows = ours.chunks_exact(view.width).zip(theirs.chunks_exact(view.width));
        for (index, (ours, theirs)) in rows.enumerate() {
            let place = || grid.place(tile, index as u128);
            let pairs = || self.outputs.clone().map(|k| (ours[k], theirs[k]));
            if pairs().any(|(_, theirs)| !theirs.is_finite()) {
                let (at, against) = (grid.describe(&place().at), self.arithmetic);
                refuse!(
                    "there is nothing to compare with at {at}: {against} overflows; choose a wider --against"
                );
            }
            findings.changed += u128::from(view.width > 1 && leader(ours) != leader(theirs));
            let violated = if pairs().all(|(ours, _)| ours.is_finite()) {
                let distances = pairs().map(|(a, b)| rough_distance(a.interval(), b.interval()));
                let rough = distances.fold([0.0; 2], |[a, b], [c, d]| [c.max(a), d.max(b)]);
                let exact = || {
                    let values = pairs().map(|(a, b)| -> (Value, Value) { (a.into(), b.into()) });
                    let distances =
                        values.map(|(a, b)| a.max(b).to_rational() - a.min(b).to_rational());
                    distances.max().unwrap_or_default()
                };
                if rough[1] > bar {
                    let [least, most] = rough.map(|end| reported().round(end.into()));
                    let value =
                        if least == most { least } else { reported().round_rational(&exact()) };
                    let point = Tile::of_point(tile.part, &place().at);
                    findings.offer(0, value, &point);
                    bar = findings.bar(0, &point);
                }
                let exceeds = |(near, bound): &(Interval, Rational)| {
                    rough[0] > near.hi || (rough[1] > near.lo && exact() > *bound)
                };
                self.bound.as_ref().is_some_and(exceeds)
            } else {
                self.bound.is_some()
            };
            if violated {
                findings.violations += 1;
                wants_violations = wants_violations && findings.keep_violation(place());
            }
        }
        Ok(())
    }
}

/// An element of [`Values`]. Every point is looked at, so narrow ones stay in hardware floats.
trait Output: Copy + PartialOrd + Into<Value> {
    fn is_finite(self) -> bool;
    fn is_nan(self) -> bool;
    fn interval(self) -> Interval;
}

impl Output for f32 {
    fn is_finite(self) -> bool {
        self.is_finite()
    }
    fn is_nan(self) -> bool {
        self.is_nan()
    }
    fn interval(self) -> Interval {
        Interval::point(self.into())
    }
}

impl Output for Value {
    fn is_finite(self) -> bool {
        self.is_finite()
    }
    fn is_nan(self) -> bool {
        self.is_nan()
    }
    fn interval(self) -> Interval {
        Interval::between(self, self)
    }
}

/// The lower bound may be negative.
#[inline]
fn rough_distance(a: Interval, b: Interval) -> [f64; 2] {
    let (low, high) = if (a.lo, a.hi) <= (b.lo, b.hi) { (a, b) } else { (b, a) };
    [sub_down(high.lo, low.hi), sub_up(high.hi, low.lo)]
}

/// The first of the largest outputs; `None` if one is NaN.
fn leader<T: Output>(outputs: &[T]) -> Option<usize> {
    let step = |best: usize, k: usize| {
        (!outputs[k].is_nan()).then_some(if outputs[k] > outputs[best] { k } else { best })
    };
    (0..outputs.len()).try_fold(0, step)
}
