//! How large a neuron's numbers are, and how fine, which shows where a kernel is exact.

use super::rows::Exponents;
use crate::number::{Format, Value};
use crate::program::{Dot, Sum};

/// Stands for the exponents of no number at all.
const NONE: i32 = 1 << 20;

#[derive(Clone, Copy)]
pub(super) struct Sizes {
    /// The sum of the weights' magnitudes, rounded up.
    gain: f64,
    pub bias: f64,
    /// The least exponent of a weight other than zero.
    pub low: i32,
    /// Every weight is a multiple of 2 to the first of these, and the bias of 2 to the second.
    grains: [i32; 2],
}

impl Sizes {
    pub fn of(dot: &Dot, sum: &Sum) -> Self {
        let weights = dot.weights[sum.weights()].iter().filter(|weight| !weight.is_zero());
        let grain = |value: &Value| if value.is_ordinary() { value.odd_parts().1 } else { NONE };
        Self {
            // The spare thousandth covers the roundings of this sum, and of those that use it.
            gain: 1.001 * weights.clone().map(|weight| weight.to_f64().abs()).sum::<f64>(),
            bias: sum.bias.to_f64(),
            low: weights.clone().map(|weight| weight.exponent()).min().unwrap_or(NONE),
            grains: [weights.map(grain).min().unwrap_or(NONE), grain(&sum.bias)],
        }
    }

    /// No exact sum of some of its terms is above this, for sources of at most `size`.
    #[inline(always)]
    pub fn total(&self, size: f64) -> f64 {
        self.gain * size + self.bias.abs()
    }

    /// Whether `f64` holds each such sum, for finite sources of `format` that have these `exponents`.
    #[inline(always)]
    pub fn are_short(&self, format: Format, exponents: Exponents) -> bool {
        let (grain, top) = (format.last_place_at(exponents.low.into()), format.lowest().exponent());
        let grain = (i64::from(self.grains[0]) + grain).min(self.grains[1].into());
        let size = two_to(i64::from(top.min(exponents.high.into())) + 1);
        self.total(size) < two_to(grain + 53)
    }
}

/// The nearest normal value, or infinity.
#[inline(always)]
pub(super) fn two_to(exponent: i64) -> f64 {
    f64::from_bits(((exponent + 1023).clamp(1, 2047) as u64) << 52)
}
