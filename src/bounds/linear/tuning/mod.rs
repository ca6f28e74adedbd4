//! Tuning the lines of a relaxation to many objectives at once, with some operands split.
//!
//! A [`Batch`] seeks slopes and multipliers by gradient descent, with matrix products in `f32`.
//! Nothing rests on that: any slopes and multipliers are sound, and a bound counts only once the
//! [backward pass](super::backward) has worked it out again from them.

mod batch;
mod certify;
mod hull;
mod stages;

use std::sync::Arc;

pub(crate) use batch::{Batch, Candidate, Schedule};
pub(crate) use stages::Stages;

use super::{Mix, NodeId, Relaxation};
use crate::bounds::matrix::WIDTH;
use crate::number::enclosure::Interval;

pub(crate) fn knob(name: &str, default: f32) -> f32 {
    std::env::var(name).map_or(default, |text| text.parse().unwrap())
}

/// An objective to bound from above, on the points at which some operands lie in given parts.
#[derive(Clone)]
pub(crate) struct Problem {
    /// The objective is `sign` times the mix of these usable nodes.
    pub nodes: Arc<[NodeId]>,
    pub mix: Mix,
    sign: f64,
    pub splits: Vec<Split>,
    /// For each bend, where its line touches it, from 0 to 1. `None` for the usual lines.
    positions: Option<Arc<[f32]>>,
}

/// The operand of a bend lies within `part`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Split {
    /// A place among the bends of the [`Stages`].
    pub bend: usize,
    pub part: Interval,
    /// The objective gains this many times the operand's distance from an end of `part`: from the
    /// lower one if it is positive.
    multiplier: f32,
}

impl Problem {
    pub fn new(nodes: &[NodeId], mix: Mix) -> Self {
        Self { nodes: nodes.into(), mix, sign: 1.0, splits: Vec::new(), positions: None }
    }

    pub fn is_tuned(&self) -> bool {
        self.positions.is_some()
    }

    /// The same, on the points at which the operand of `bend` lies in `part` of what it had.
    pub fn within(&self, bend: usize, part: Interval) -> Self {
        let mut narrower = self.clone();
        match narrower.splits.iter_mut().find(|split| split.bend == bend) {
            Some(split) => split.part = part,
            None => narrower.splits.push(Split { bend, part, multiplier: 0.0 }),
        }
        narrower
    }

    /// Each node, with its weight in the objective.
    fn terms(&self) -> impl Iterator<Item = (NodeId, f64)> {
        self.nodes.iter().zip(self.mix.weights()).map(|(&node, weight)| (node, self.sign * weight))
    }
}

impl Relaxation {
    /// In a thorough relaxation, narrows these usable nodes with lines tuned to each of their ends.
    pub fn tighten_thoroughly(&mut self, nodes: impl IntoIterator<Item = NodeId>) {
        let Some(crew) = self.crew.clone() else { return };
        let mut nodes = Vec::from_iter(nodes);
        nodes.sort_unstable();
        nodes.dedup();
        let stages = Stages::new(self, &nodes);
        if !stages.has_bends() {
            return;
        }
        let schedule = Schedule {
            steps: knob("RS", 20.0) as usize,
            rate: knob("RR", 0.3),
            decay: knob("RD", 0.9),
            goal: f32::NEG_INFINITY,
        };
        let (relaxation, pace) = (&*self, &self.pace);
        let ranges = crew.map(nodes.chunks(WIDTH / 2).collect(), |nodes| {
            let ends = |&node: &NodeId| {
                [1.0, -1.0].map(|sign| Problem { sign, ..Problem::new(&[node], Mix::of_one()) })
            };
            let mut problems = Vec::from_iter(nodes.iter().flat_map(ends));
            let mut batch = Batch::new(&stages);
            batch.tune(&mut problems, schedule, &mut pace.clone()).ok()?;
            let highest = batch.certify(relaxation, &Vec::from_iter(problems.iter().enumerate()));
            Some(Vec::from_iter(highest.chunks(2).map(|end| Interval { lo: -end[1], hi: end[0] })))
        });
        for (nodes, ranges) in nodes.chunks(WIDTH / 2).zip(ranges) {
            let ranges = ranges.into_iter().flatten();
            nodes.iter().zip(ranges).for_each(|(&node, range)| self.narrow(node, range));
        }
    }
}
