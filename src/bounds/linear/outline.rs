//! A step that isn't linear, as the space between two polylines.
//!
//! A line of any slope lies above the step once it is above the knots of the upper polyline, and
//! over a part of the operand's range, only the knots of that part count. So one rule serves every
//! function, every slope and every split.

use serde::{Deserialize, Serialize};

use super::{NodeId, Relaxation};
use crate::number::enclosure::Interval;

/// Names the operand of a step, in a way that depends only on the whole programs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Site {
    pub(super) is_baseline: bool,
    /// The result that the step is for, and which step it is where that takes several.
    pub(super) value: u32,
    pub(super) step: u32,
}

/// Where its operand is `x`, a node is from `low` to `high`. Between two knots, so is their blend.
#[derive(Clone, Copy, Debug)]
pub(super) struct Knot {
    pub x: f64,
    pub low: f64,
    pub high: f64,
}

#[derive(Clone)]
pub(super) struct Outline {
    pub node: NodeId,
    pub operand: NodeId,
    /// In rising order. They span the operand's range.
    pub knots: Vec<Knot>,
    /// Present where the operand may be split.
    pub site: Option<Site>,
}

impl Site {
    /// The same step, for a later result.
    pub(super) fn after(self, results: usize) -> Self {
        Self { value: self.value + results as u32, ..self }
    }
}

impl Outline {
    pub fn span(&self) -> Interval {
        Interval { lo: self.knots[0].x, hi: self.knots[self.knots.len() - 1].x }
    }

    /// The fewest knots that span all of `part` that the operand can reach.
    pub fn knots_over(&self, part: Interval) -> &[Knot] {
        let first = self.knots.partition_point(|knot| knot.x <= part.lo).saturating_sub(1);
        let last = self.knots.partition_point(|knot| knot.x < part.hi).min(self.knots.len() - 1);
        &self.knots[first..=last.max(first)]
    }
}

impl Relaxation {
    /// Notes that `node` lies between two functions of `operand` that bend only at zero.
    pub(super) fn outline_kink(
        &mut self,
        [node, operand]: [NodeId; 2],
        [low, high]: [fn(f64) -> f64; 2],
        site: Option<Site>,
    ) {
        if self.is_thorough() {
            let Interval { lo, hi } = self.range(operand);
            let mut knots = vec![lo, 0f64.max(lo).min(hi), hi];
            knots.dedup();
            let knots = knots.into_iter().map(|x| Knot { x, low: low(x), high: high(x) }).collect();
            self.outlines.push(Outline { node, operand, knots, site });
        }
    }

    /// A quantity that is both of these nodes. Plain planes go through the first, and tuned
    /// ones through any blend: the difference of the two is zero, and so is each multiple of it.
    pub(super) fn either(&mut self, first: NodeId, second: NodeId) -> NodeId {
        if !self.is_thorough() {
            return first;
        }
        let (operand, node) = (self.combine(second, -1.0, first), self.free(Interval::point(0.0)));
        if self.is_usable(operand) {
            let knots = vec![Knot { x: 0.0, low: 0.0, high: 0.0 }];
            self.outlines.push(Outline { node, operand, knots, site: None });
        }
        let result = self.combine(first, 1.0, node);
        self.narrow(result, self.range(first));
        result
    }
}
