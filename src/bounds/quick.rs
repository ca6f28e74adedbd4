//! Bounding a running sum in `f64`, several times faster than in integers.
//!
//! This is exact for unfused sums with ties to even, in formats within fp32, as long as nothing
//! overflows: a product has at most 48 bits, and a sum rounded to 53 bits and then to at most 24
//! is rounded as if once. It drops the same terms as the general code, which takes over otherwise.

use super::error::binade;
use crate::number::{Arithmetic, Extent, Mode, Summation, Value, larger, smaller};
use crate::program::Terms;

/// The least and the greatest value. Both are NaN unless all values are finite.
pub(super) type Ends = [f64; 2];

pub(super) fn ends(extent: Extent) -> Ends {
    if extent.is_finite() { [extent.min.to_f64(), extent.max.to_f64()] } else { [f64::NAN; 2] }
}

#[derive(Clone, Copy)]
pub(super) struct Quick {
    bias_first: bool,
    smallest_normal: f64,
    largest: f64,
    /// 1.5·2^(52-P).
    anchor: f64,
    /// 2^(-P-1).
    half_gap: f64,
}

impl Quick {
    /// The accumulator must hold every value of the format.
    pub fn new(arithmetic: &Arithmetic) -> Option<Self> {
        let Summation::Chain { fused: false, bias_first } = arithmetic.summation() else {
            return None;
        };
        let rounding = arithmetic.accumulator();
        let (format, p) = (rounding.format, rounding.format.fraction_bits() as i32);
        (format.is_float() && format.is_narrow() && rounding.mode == Mode::Even && !rounding.flush)
            .then(|| Self {
                bias_first,
                smallest_normal: 2f64.powi(format.emin()),
                largest: format.limit().to_f64(),
                anchor: 1.5 * 2f64.powi(52 - p),
                half_gap: 2f64.powi(-p - 1),
            })
    }

    /// As `Bounder::chain`. `None` where some value is not finite; `kept` then has nothing of use.
    pub fn chain(
        &self,
        terms: Terms,
        mut bias: Value,
        inputs: &[Ends],
        kept: &mut Vec<u32>,
    ) -> Option<(Extent, Value)> {
        let start = kept.len();
        let mut sum = [if self.bias_first { bias.to_f64() } else { 0.0 }; 2];
        for (place, (weight, &source)) in (0..).zip(terms.weights.iter().zip(terms.sources)) {
            let (weight, input) = (weight.to_f64(), inputs[source as usize]);
            let [a, b] = input.map(|end| self.round(weight * end));
            let product = [smaller(a, b), larger(a, b)];
            let next = self.add(sum, product)?;
            if self.absorbs(sum, product, next) {
                continue;
            }
            if self.absorbs(product, sum, next) {
                kept.truncate(start);
                bias = if self.bias_first { Value::ZERO } else { bias };
            }
            kept.push(place);
            sum = next;
        }
        let [min, max] = if self.bias_first { sum } else { self.add(sum, [bias.to_f64(); 2])? };
        Some((Extent::between(min.into(), max.into()), bias))
    }

    /// Adds x to an even number whose last place is the format's last place for x.
    #[inline(always)]
    fn round(&self, x: f64) -> f64 {
        let anchor = larger(binade(x), self.smallest_normal) * self.anchor;
        (x + anchor) - anchor
    }

    /// `None` where the addend or the result is out of range.
    #[inline(always)]
    fn add(&self, sum: Ends, addend: Ends) -> Option<Ends> {
        let next = [self.round(sum[0] + addend[0]), self.round(sum[1] + addend[1])];
        (greatest(addend) <= self.largest && greatest(next) <= self.largest).then_some(next)
    }

    /// As `Lifted::absorbs`.
    #[inline(always)]
    fn absorbs(&self, large: Ends, small: Ends, sum: Ends) -> bool {
        // Just below the least magnitude, so that a power of two counts in the binade below it.
        let least = larger(larger(large[0], -large[1]), 0.0) * (1.0 - f64::EPSILON);
        let is_fixed = (large[0] == large[1]) & (sum[0] == large[0]) & (sum[1] == large[1]);
        is_fixed | (greatest(small) == 0.0) | (greatest(small) < binade(least) * self.half_gap)
    }
}

#[inline(always)]
fn greatest([min, max]: Ends) -> f64 {
    larger(-min, max)
}
