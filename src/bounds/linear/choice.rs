//! Relaxing a choice between two values that a comparison makes, as `Where` and masks do.

use super::program::EVERYWHERE;
use super::{NO_CAUSE, NodeId, Relaxation, is_moderate};
use crate::number::enclosure::Interval;

/// `yes` only where `guard` is at least zero, and `no` only where it is at most zero.
#[derive(Clone, Copy)]
pub(super) struct Choice {
    pub guard: NodeId,
    pub yes: NodeId,
    pub no: NodeId,
}

impl Relaxation {
    /// The chosen value, given the ReLU of the guard g. All of these nodes are usable.
    ///
    /// With any k, yes - no = k·g + r, so the result is no + k·relu(g), plus r where it is `yes`.
    /// Where the two sides meet as g passes zero, some k leaves little for r. The kink is then a
    /// ReLU, which can be split, and can follow its twin in a baseline.
    pub(super) fn choose(&mut self, Choice { guard, yes, no }: Choice, positive: NodeId) -> NodeId {
        match self.range(guard) {
            range if range.lo > 0.0 => return yes,
            range if range.hi < 0.0 => return no,
            _ => {}
        }
        let jump = self.combine(yes, -1.0, no);
        let factor = Interval::point(self.ratio(jump, guard));
        let rest = self.affine(&[(jump, Interval::ONE), (guard, -factor)], Interval::point(0.0));
        self.tighten([rest]);
        let (either, left) = (self.range(yes).hull(self.range(no)), self.range(rest));
        let left = left.hull(Interval::point(0.0));
        if !(is_moderate(self.range(rest)) && left.hi - left.lo < either.hi - either.lo) {
            return self.free(EVERYWHERE);
        }
        let result = self.affine(&[(no, Interval::ONE), (positive, factor)], left);
        self.caused_by(result, [guard, NO_CAUSE])
    }

    /// The multiple of `unit` that is nearest to `node` over the box, going by their planes.
    fn ratio(&mut self, node: NodeId, unit: NodeId) -> f64 {
        if !self.is_usable(node) {
            return 0.0;
        }
        let zero = Interval::point(0.0);
        let [below, under] = [node, unit].map(|own| self.affine(&[(own, -Interval::ONE)], zero));
        let planes = self.planes(&[node, below, unit, under]);
        let (mut product, mut square) = (0.0, 0.0);
        for (k, input) in self.nodes[..self.inputs].iter().enumerate() {
            let rise = |of: usize| {
                (planes[of].slopes[k] - planes[of + 1].slopes[k])
                    * (input.range.hi - input.range.lo)
            };
            (product, square) = (product + rise(0) * rise(2), square + rise(2) * rise(2));
        }
        Some(product / square).filter(|ratio| ratio.is_finite()).unwrap_or(0.0)
    }
}
