//! Narrowing the operands of a layer, each end with lines and splits of its own.
//!
//! A narrower operand has a smaller gap, which narrows all later ones. So in a deep network a few
//! splits for each neuron do more than any number of them for the outputs.

use std::sync::Arc;

use super::{Batch, Problem, Schedule, Stages};
use crate::bounds::linear::{NodeId, Relaxation};
use crate::bounds::matrix::WIDTH;
use crate::error::Result;
use crate::number::enclosure::Interval;
use crate::sync::Crew;

/// For an end, and for each half of it, which starts from the lines of the whole.
const FIRST: Schedule = Schedule { steps: 20, rate: 0.3, decay: 0.9, goal: f32::NEG_INFINITY };
const LATER: Schedule = Schedule { steps: 8, rate: 0.35, decay: 0.85, ..FIRST };

/// How hard a relaxation works on the range of each operand that may bend.
#[derive(Clone)]
pub(crate) struct Thoroughness {
    pub crew: Arc<Crew>,
    /// The halves that it bounds for each end, on average.
    pub halves: usize,
}

/// The parts of a problem, which together have all of its points. The last has the highest bound.
#[derive(Default)]
struct Parts(Vec<(f64, Option<[Problem; 2]>)>);

impl Parts {
    fn add(&mut self, highest: f64, halves: Option<[Problem; 2]>) {
        self.0.insert(self.0.partition_point(|part| part.0 < highest), (highest, halves));
    }

    fn highest(&self) -> f64 {
        self.0.last().map_or(f64::INFINITY, |part| part.0)
    }

    /// Takes the highest part, if it can be split, and gives its halves, each with its bound.
    fn split_highest(&mut self) -> Option<[(Problem, f64); 2]> {
        let (highest, halves) = self.0.pop_if(|part| part.1.is_some())?;
        Some(halves?.map(|half| (half, highest)))
    }
}

impl Relaxation {
    /// In a thorough relaxation, narrows these usable nodes. Where only their `signs` matter, it is
    /// content with a range on one side of zero.
    pub fn tighten_thoroughly(&mut self, mut nodes: Vec<NodeId>, signs: bool) {
        let Some(Thoroughness { crew, halves }) = self.thoroughness.clone() else { return };
        nodes.sort_unstable();
        nodes.dedup();
        let stages = Stages::new(self, &nodes);
        if stages.bends.is_empty() {
            return;
        }
        // The threads get equal shares, of up to a batch each.
        let shares = nodes.len().div_ceil(WIDTH / 2).next_multiple_of(crew.threads);
        let length = nodes.len().div_ceil(shares).max(WIDTH / 8);
        let ranges = crew
            .map(nodes.chunks(length).collect(), |own| self.ranges(&stages, own, halves, signs));
        self.tuned += (nodes.len() * 2 * (1 + halves)) as u64;
        for (nodes, ranges) in nodes.chunks(length).zip(ranges) {
            // After a stop there are none, and adding the program fails.
            let ranges = ranges.into_iter().flatten();
            nodes.iter().zip(ranges).for_each(|(&node, range)| self.narrow(node, range));
        }
    }

    /// The range of each of these nodes, whose ends fit into one batch.
    fn ranges(
        &self,
        stages: &Stages,
        nodes: &[NodeId],
        halves: usize,
        signs: bool,
    ) -> Result<Vec<Interval>> {
        let (mut batch, pace) = (Batch::new(stages), &mut self.pace.clone());
        let mut problems = Vec::from_iter(nodes.iter().flat_map(|&node| Problem::of_ends(node)));
        let mut ends = Vec::from_iter(problems.iter().map(|_| Parts::default()));
        // For each problem, the end that it is a part of, and a bound that it is known to have.
        let mut owners = Vec::from_iter((0..ends.len()).map(|end| (end, f64::INFINITY)));
        let (mut turns, rounds) = ((0..ends.len()).cycle(), (halves * ends.len()).div_ceil(WIDTH));
        for round in 0..=rounds {
            batch.tune(&mut problems, if round == 0 { FIRST } else { LATER }, pace)?;
            let lanes = Vec::from_iter(0..problems.len());
            let bounds = batch.certify(self, &problems, &lanes);
            let mut splits =
                batch.split(&problems, if round < rounds { &lanes } else { &[] }).into_iter();
            for ((end, known), bound) in owners.drain(..).zip(bounds) {
                ends[end].add(bound.min(known), splits.next().flatten());
            }
            let has_sign = |pair: &[Parts]| signs && pair.iter().any(|end| end.highest() <= 0.0);
            let are_done = Vec::from_iter(ends.chunks(2).map(has_sign));
            problems.clear();
            let mut passed_over = 0;
            while round < rounds && problems.len() < WIDTH && passed_over < ends.len() {
                let end = turns.next().expect("there are ends");
                let halves = (!are_done[end / 2]).then(|| ends[end].split_highest()).flatten();
                passed_over = if halves.is_some() { 0 } else { passed_over + 1 };
                for (half, known) in halves.into_iter().flatten() {
                    problems.push(half);
                    owners.push((end, known));
                }
            }
            if problems.is_empty() {
                break;
            }
        }
        Ok(ends
            .chunks(2)
            .map(|end| Interval { lo: -end[1].highest(), hi: end[0].highest() })
            .collect())
    }
}
