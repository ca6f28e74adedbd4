//! Rounds rows of `f64` to a format, in any mode, with overflow and flushing.

use fearless_simd::prelude::*;

use super::carrier::{Row, binade, flush, power_of_two};
use crate::number::{Mode, Overflow, Rounding};

pub(super) type Wide<S> = Row<S, f64>;

/// 2^512, far above any sum of products of narrow values. It stands in for the binade of infinity.
pub(super) const CEILING: f64 = f64::from_bits((1023 + 512) << 52);

/// 1 / `power`, for a power of two between 1 / [`CEILING`] and [`CEILING`].
#[inline(always)]
pub(super) fn reciprocal<S: Simd>(power: S::f64s) -> S::f64s {
    S::f64s::from_bits(S::u64s::splat(power.token(), 2046 << 52) - power.to_bits())
}

pub(super) struct Rounder {
    /// The smallest normal value.
    pub normal: f64,
    mode: Mode,
    flushes: bool,
    /// 2^-P.
    epsilon: f64,
    largest: f64,
    /// The magnitude that an infinity becomes.
    infinite: f64,
    /// What finite results above and below the format's range become.
    above: f64,
    below: f64,
}

impl Rounder {
    /// For a narrow format, or for fp64 with ties to even.
    pub fn new(rounding: Rounding) -> Self {
        let Rounding { format, mode, overflow, flush } = rounding;
        let largest = format.limit().to_f64();
        let infinite = match overflow {
            Overflow::Infinity => f64::INFINITY,
            Overflow::Nan => f64::NAN,
            Overflow::Saturate => largest,
        };
        let (above, below) = match mode {
            Mode::Even | Mode::Away => (infinite, -infinite),
            Mode::Zero | Mode::Odd => (largest, -largest),
            Mode::Up => (infinite, -largest),
            Mode::Down => (largest, -infinite),
        };
        let normal = power_of_two(format.emin());
        let epsilon = power_of_two(-(format.fraction_bits() as i32));
        Self { normal, mode, flushes: flush, epsilon, largest, infinite, above, below }
    }

    /// Whether the format is fp64, to which the hardware has already rounded.
    #[inline(always)]
    pub fn is_native(&self) -> bool {
        self.epsilon == f64::EPSILON
    }

    #[inline(never)]
    pub fn round<S: Simd>(&self, row: &mut Wide<S>) {
        row[0].token().vectorize(
            #[inline(always)]
            || {
                match self.mode {
                    _ if self.is_native() => {}
                    Mode::Even => self.snap::<S>(row, SimdFloat::round_ties_even),
                    Mode::Away => self.snap::<S>(row, SimdFloat::round),
                    Mode::Zero => self.snap::<S>(row, SimdFloat::trunc),
                    Mode::Up => self.snap::<S>(row, SimdFloat::ceil),
                    Mode::Down => self.snap::<S>(row, SimdFloat::floor),
                    Mode::Odd => self.snap::<S>(row, odd_integer::<S>),
                }
                self.limit::<S>(row);
                if self.flushes {
                    for x in row {
                        *x = flush::<S, f64>(*x, self.normal);
                    }
                }
            },
        );
    }

    /// Rounds to a whole number of last places. Scaling by a power of two is exact.
    #[inline(always)]
    fn snap<S: Simd>(&self, row: &mut Wide<S>, to_integer: impl Fn(S::f64s) -> S::f64s) {
        for x in row {
            let place = binade::<S, f64>(*x, self.normal).min(CEILING) * self.epsilon;
            *x = to_integer(*x * reciprocal::<S>(place)) * place;
        }
    }

    #[inline(always)]
    fn limit<S: Simd>(&self, row: &mut Wide<S>) {
        let simd = row[0].token();
        let mut outside = S::mask64s::splat(simd, false);
        for x in &*row {
            outside |= x.abs().simd_gt(self.largest);
        }
        if outside.any_true() {
            let [infinite, above, below] =
                [self.infinite, self.above, self.below].map(|number| S::f64s::splat(simd, number));
            for x in row {
                let limited = x.simd_gt(self.largest).select(above, *x);
                let limited = x.simd_lt(-self.largest).select(below, limited);
                *x = x.is_infinite().select(infinite.copysign(*x), limited);
            }
        }
    }
}

/// `x` if it is an integer, and otherwise the odd one of its neighbours.
#[inline(always)]
fn odd_integer<S: Simd>(x: S::f64s) -> S::f64s {
    (x * 0.5).floor() + (x * 0.5).ceil()
}
