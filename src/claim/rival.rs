//! Judging outputs against those of the same network in another arithmetic.

use std::ops::Range;

use super::measure::reported;
use super::{Findings, View};
use crate::enclosure::Interval;
use crate::engine::Values;
use crate::error::{Result, refuse};
use crate::float::{Arithmetic, Rational, Real, Value};
use crate::grid::Tile;

#[derive(Clone, Debug)]
pub(crate) struct RivalJudge {
    arithmetic: Arithmetic,
    /// The outputs whose differences count. A point's error is the largest of them.
    outputs: Range<usize>,
    bound: Option<(Interval, Rational)>,
}

impl RivalJudge {
    pub fn new(arithmetic: Arithmetic, outputs: Range<usize>, bound: Option<&Real>) -> Self {
        let bound =
            bound.map(|bound| (Interval::of_rational(&bound.to_rational()), bound.to_rational()));
        Self { arithmetic, outputs, bound }
    }

    /// `rival` is laid out as the view's own values are, and no input is collapsed.
    pub fn judge(&self, view: &View, rival: &Values, findings: &mut Findings) -> Result<()> {
        let (grid, tile) = (view.grid, view.tile);
        let mut wants_violations = findings.wants_violations(tile);
        let mut bar = findings.bar(0, tile);
        for (index, start) in (0..rival.len()).step_by(view.width).enumerate() {
            let place = || grid.place(tile, index as u128);
            let pairs =
                || self.outputs.clone().map(|k| (view.values.get(start + k), rival.get(start + k)));
            if pairs().any(|(_, theirs)| !theirs.is_finite()) {
                let (at, against) = (grid.describe(&place().at), self.arithmetic);
                refuse!(
                    "there is nothing to compare with at {at}: {against} overflows; choose a wider --against"
                );
            }
            let changed = view.width > 1
                && leader(view.values, start, view.width) != leader(rival, start, view.width);
            findings.changed += u128::from(changed);
            let violated = if pairs().all(|(ours, _)| ours.is_finite()) {
                let rough = pairs()
                    .map(|(a, b)| rough_distance(a, b))
                    .fold([0.0; 2], |[a, b], [c, d]| [c.max(a), d.max(b)]);
                let exact = || {
                    pairs()
                        .map(|(a, b)| a.max(b).to_rational() - a.min(b).to_rational())
                        .max()
                        .unwrap_or_default()
                };
                if rough[1] > bar {
                    let ends = rough.map(|end| reported().round(end.into()));
                    let value = if ends[0] == ends[1] {
                        ends[0]
                    } else {
                        reported().round_rational(&exact())
                    };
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

fn rough_distance(a: Value, b: Value) -> [f64; 2] {
    let [low, high] = [a.min(b), a.max(b)].map(|value| Interval::between(value, value));
    [crate::enclosure::sub_down(high.lo, low.hi), crate::enclosure::sub_up(high.hi, low.lo)]
}

/// The first of the largest outputs; `None` if one is NaN.
fn leader(values: &Values, start: usize, width: usize) -> Option<usize> {
    let leader = (0..width).rev().max_by_key(|&k| values.get(start + k))?;
    (!values.get(start + leader).is_nan()).then_some(leader)
}
