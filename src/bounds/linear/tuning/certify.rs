//! The bound that follows from the slopes and multipliers of a batch. Only this is trusted.

use super::{Batch, Problem};
use crate::bounds::linear::backward::{LANES, Lines, Objectives};
use crate::bounds::linear::outline::Outline;
use crate::bounds::linear::{LEAST_SIZE, Relaxation};
use crate::number::enclosure::Interval;
use crate::number::larger;

impl Batch<'_> {
    /// An upper bound for the problem in each of these `lanes`. The `problems` were tuned last.
    pub fn certify(
        &self,
        relaxation: &Relaxation,
        problems: &[Problem],
        lanes: &[usize],
    ) -> Vec<f64> {
        let (bends, mut highest) = (&self.stages.bends, Vec::with_capacity(lanes.len()));
        let mut coefficients = Vec::new();
        for group in lanes.chunks(LANES) {
            let mut parts = Vec::from_iter(bends.iter().map(|bend| [bend.outline.span(); LANES]));
            let mut objectives = Objectives::new(relaxation, &mut coefficients);
            for (lane, problem) in group.iter().map(|&own| &problems[own]).enumerate() {
                problem.terms().for_each(|(node, weight)| objectives.add(lane, node, weight, 0.0));
                // Within a split, x - lo is at least 0, and x - hi at most. So a positive multiple
                // of the first, or a negative one of the second, can only raise the objective. The
                // operand of a neuron is its rounded sum, whose own rule allows for its error.
                for split in &problem.splits {
                    let multiplier = f64::from(split.multiplier);
                    let end = if multiplier > 0.0 { split.part.lo } else { split.part.hi };
                    objectives.add(lane, bends[split.bend].outline.operand, multiplier, end);
                    parts[split.bend][lane] = split.part;
                }
            }
            let all = objectives.highest(|node, own| {
                let place = self.stages.place(node)?;
                let outline = &bends[place].outline;
                let mut lines = Lines { operand: outline.operand, ..Lines::default() };
                for (lane, &tuned_in) in group.iter().enumerate() {
                    let slope = f64::from(self.lines[place].slope[tuned_in]);
                    lines.slopes[lane] = slope;
                    [lines.offsets[lane], lines.sizes[lane]] =
                        outline.offset(parts[place][lane], slope, own[lane] > 0.0);
                }
                Some(lines)
            });
            highest.extend(&all[..group.len()]);
        }
        highest
    }
}

impl Outline {
    /// The offset of the nearest line of this `slope` above the outline, or below it, over `part`.
    /// Between two knots the distance from a line is linear, so it is largest at one of them.
    ///
    /// Also returns a size that is above the node, the offset and the slope times the operand. The
    /// offset is off by 2^-52 of that at most, which the backward pass allows for with its own errors.
    fn offset(&self, part: Interval, slope: f64, is_above: bool) -> [f64; 2] {
        let sign = if is_above { 1.0 } else { -1.0 };
        let (mut furthest, mut size) = (f64::NEG_INFINITY, 0.0);
        for knot in self.knots_over(part) {
            let (height, line) = (if is_above { knot.high } else { knot.low }, slope * knot.x);
            furthest = larger(furthest, sign * (height - line));
            size = larger(size, larger(-knot.low, knot.high) + line.abs());
        }
        [sign * furthest, 2.0 * size + LEAST_SIZE]
    }
}
