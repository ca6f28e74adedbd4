//! An objective to bound from above, on the points at which some operands lie in given parts.

use std::sync::Arc;

use crate::bounds::linear::{Mix, NodeId};
use crate::number::enclosure::Interval;

#[derive(Clone)]
pub(crate) struct Problem {
    /// The objective is `sign` times the mix of these usable nodes.
    pub nodes: Arc<[NodeId]>,
    pub(super) mix: Mix,
    sign: f64,
    pub splits: Vec<Split>,
    /// For each bend, where its line touches it, from 0 to 1. `None` for the usual lines.
    pub(super) positions: Option<Arc<[f32]>>,
}

/// The operand of a bend lies within `part`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Split {
    /// A place among the bends of the [`Stages`](super::Stages).
    pub bend: usize,
    pub part: Interval,
    /// The objective gains this many times the operand's distance from an end of `part`: from the
    /// lower one if it is positive.
    pub(super) multiplier: f32,
}

impl Problem {
    pub fn new(nodes: &[NodeId], mix: Mix) -> Self {
        Self { nodes: nodes.into(), mix, sign: 1.0, splits: Vec::new(), positions: None }
    }

    /// For a node, and for its negative.
    pub(super) fn of_ends(node: NodeId) -> [Self; 2] {
        [1.0, -1.0].map(|sign| Self { sign, ..Self::new(&[node], Mix::of_one()) })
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

    /// About the memory that it holds.
    pub fn bytes(&self) -> usize {
        size_of_val(&self.splits[..]) + self.positions.as_deref().map_or(0, size_of_val)
    }

    /// Each node, with its weight in the objective.
    pub(super) fn terms(&self) -> impl Iterator<Item = (NodeId, f64)> {
        self.nodes.iter().zip(self.mix.weights()).map(|(&node, weight)| (node, self.sign * weight))
    }
}
