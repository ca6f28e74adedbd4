//! Relaxing the roundings of quantizers, which saturate as a matter of course.

use super::nonlinear::{Bend, Pairing, Step};
use super::{NodeId, Relaxation, Site, magnitude};
use crate::bounds::error::{Errors, Partial};
use crate::number::enclosure::Interval;
use crate::number::{Extent, Overflow, Rounding, Value};

impl Relaxation {
    /// Each operand, cut to the range of a rounding that saturates, which leaves that only its
    /// usual error. Cutting at L is x - relu(x - L), and the same at the lower end. The results are
    /// those from `first` on.
    pub(super) fn saturate(
        &mut self,
        operands: &[NodeId],
        rounding: Rounding,
        first: Site,
    ) -> Vec<NodeId> {
        let (mut cut, format) = (operands.to_vec(), rounding.format);
        if rounding.overflow != Overflow::Saturate
            || Value::from(format.limit().to_f64()) != format.limit()
        {
            return cut;
        }
        for (step, sign) in (0..).zip([1.0, -1.0]) {
            let largest = format.end(sign < 0.0).abs().to_f64();
            let passes = |&k: &usize| {
                self.is_usable(cut[k]) && (self.range(cut[k]) * Interval::point(sign)).hi > largest
            };
            let (mut places, mut excesses) =
                (Vec::from_iter((0..cut.len()).filter(passes)), Vec::new());
            places.retain(|&k| {
                let excess =
                    self.affine(&[(cut[k], Interval::point(sign))], Interval::point(-largest));
                let (bend, site) = (Bend::Relu(excess), Some(Site { step, ..first.after(k) }));
                let step = Step { bend, pairing: Pairing::None, site };
                excesses.extend(self.is_usable(excess).then_some(step));
                self.is_usable(excess)
            });
            for (k, excess) in places.into_iter().zip(self.bend_all(&excesses)) {
                let Interval { lo, hi } = self.range(cut[k]);
                let at = |x: f64| if sign > 0.0 { x.min(largest) } else { x.max(-largest) };
                cut[k] = self.combine(cut[k], -sign, excess);
                self.narrow(cut[k], Interval { lo: at(lo), hi: at(hi) });
            }
        }
        cut
    }

    /// For [`Operation::Snap`](crate::program::Operation::Snap). However the `scale` jumps, the
    /// result is the `value`, give or take a rounding at the largest scale, or what saturation takes.
    pub(super) fn snap(&mut self, value: NodeId, scale: Extent, element: Rounding) -> NodeId {
        if !(self.is_usable(value) && scale.is_finite() && scale.min > Value::ZERO) {
            return self.free(Interval { lo: f64::NEG_INFINITY, hi: f64::INFINITY });
        }
        let (size, max) = (magnitude(self.range(value)), element.format.limit());
        let [least, most] = [scale.min, scale.max].map(|end| 2f64.powi(end.exponent()));
        let rounding = Errors::new(element).up_to((size / most).min(max.to_f64())) * most;
        // No value is beyond the element's top binade at its own scale.
        let top_share = 1.0 - max.scaled(-max.exponent() - 1).to_f64();
        let saturation = (size - max.to_f64() * least).min(size * top_share);
        let error = rounding.max(saturation).next_up();
        let range = Partial { error, ..Partial::exact(self.range(value)) }.range();
        self.rounded([(value, 1.0)].into_iter(), 0.0, error, range)
    }
}
