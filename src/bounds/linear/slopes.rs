//! Tuning the line under each ReLU, so that each objective's plane comes out lower.
//!
//! Every slope from 0 to 1 is sound. Each step moves a slope toward the one that is exact at the
//! point where the last plane peaked, which is a step down the gradient of that plane's top.

use fearless_simd::{Level, dispatch};

use super::backward::{LANES, Lanes};
use super::{Node, NodeId, Relaxation, Rule};
use crate::number::enclosure::Interval;

/// The steps by which the slopes are tuned to the range of a node.
const STEPS_FOR_A_RANGE: [f64; 4] = [0.5, 0.35, 0.25, 0.18];
/// A slope takes a full step once the ReLU's operand is this share of its width away from zero.
const FULL_STEP_FROM: f64 = 0.25;

/// A ReLU that bends within the box.
pub(super) struct Relu {
    pub node: NodeId,
    pub operand: NodeId,
    /// The slope of the line under it, for the objective in each lane.
    pub slopes: Lanes,
}

/// The value of each node where the plane of each lane peaks.
pub(crate) struct Peaks(Vec<Lanes>);

impl Peaks {
    pub fn value(&self, node: NodeId, lane: usize) -> f64 {
        self.0[node as usize][lane]
    }
}

/// The flatter of the two sides of ReLU over a range: the one under the longer part.
pub(super) fn usual_slopes(Interval { lo, hi }: Interval) -> Lanes {
    [if hi > -lo { 1.0 } else { 0.0 }; LANES]
}

impl Relaxation {
    pub fn has_slopes_to_tune(&self) -> bool {
        !self.relus.is_empty()
    }

    /// Narrows those of the `nodes` that may have either sign, with slopes tuned to each of their ends.
    pub(super) fn tighten_bending(&mut self, nodes: &[NodeId]) {
        if !self.has_slopes_to_tune() {
            return;
        }
        let may_bend = |&node: &NodeId| {
            self.is_usable(node) && self.range(node).lo < 0.0 && 0.0 < self.range(node).hi
        };
        let nodes: Vec<_> = nodes.iter().copied().filter(may_bend).collect();
        let whole: Vec<_> = self.nodes[..self.inputs].iter().map(|input| input.range).collect();
        for batch in nodes.chunks(LANES / 2) {
            if self.is_stopped_before(2 * STEPS_FOR_A_RANGE.len() + 1) {
                return;
            }
            self.narrow_by_planes(batch);
            for step in STEPS_FOR_A_RANGE {
                self.tune_slopes(&self.peaks(&whole), step);
                self.narrow_by_planes(batch);
            }
            self.reset_slopes();
        }
    }

    pub fn reset_slopes(&mut self) {
        for relu in &mut self.relus {
            relu.slopes = usual_slopes(self.nodes[relu.operand as usize].range);
        }
    }

    /// Moves each slope by up to `step`, for the objectives of the last pass.
    pub fn tune_slopes(&mut self, Peaks(values): &Peaks, step: f64) {
        for relu in self.relus.iter_mut().filter(|relu| (relu.node as usize) < values.len()) {
            let Interval { lo, hi } = self.nodes[relu.operand as usize].range;
            let (operands, full) = (values[relu.operand as usize], FULL_STEP_FROM * (hi - lo));
            for (lane, slope) in relu.slopes.iter_mut().enumerate() {
                let tuned = *slope + step * (operands[lane] / full).clamp(-1.0, 1.0);
                if self.coefficients[relu.node as usize][lane] < 0.0 && !tuned.is_nan() {
                    *slope = tuned.clamp(0.0, 1.0);
                }
            }
        }
    }

    /// Where the planes of the last pass peak, within `part` of the box.
    pub fn peaks(&self, part: &[Interval]) -> Peaks {
        let mut values = Vec::with_capacity(self.coefficients.len());
        values.extend(part.iter().zip(&self.coefficients).map(|(side, own)| {
            own.map(|coefficient| if coefficient > 0.0 { side.hi } else { side.lo })
        }));
        dispatch!(Level::new(), _ => {
            for (node, own) in self.nodes.iter().zip(&self.coefficients).skip(self.inputs) {
                values.push(self.at_peaks(node, own, &values));
            }
        });
        Peaks(values)
    }

    /// A node is as high as its rule allows where its coefficient is positive, and otherwise as low.
    #[inline(always)]
    fn at_peaks(&self, node: &Node, own: &Lanes, values: &[Lanes]) -> Lanes {
        let by_sign = |low: Lanes, high: Lanes| -> Lanes {
            std::array::from_fn(|lane| if own[lane] > 0.0 { high[lane] } else { low[lane] })
        };
        match &node.rule {
            Rule::Free => by_sign([node.range.lo; LANES], [node.range.hi; LANES]),
            Rule::Affine { terms, constant } => {
                let radius = node.error + node.gap;
                let mut sums = by_sign([constant - radius; LANES], [constant + radius; LANES]);
                for &(source, weight) in &self.terms[terms.start as usize..terms.end as usize] {
                    let source = values[source as usize];
                    sums = std::array::from_fn(|lane| sums[lane] + weight * source[lane]);
                }
                sums
            }
            Rule::Band { source, lower, upper, tuned } => {
                let (x, slopes) = (values[*source as usize], lower.slopes(*tuned, &self.relus));
                let low = std::array::from_fn(|lane| slopes[lane] * x[lane] + lower.offset);
                by_sign(low, x.map(|x| upper.slope * x + upper.offset))
            }
        }
    }
}
