//! Intervals of `f64`, and their arithmetic.

use std::ops::{Add, Div, Mul, Neg, Sub};

use super::Operator;
use super::directed::{add_down, add_up, div_down, div_up, mul_down, mul_up};
use crate::number::{Format, Mode, Rational, Rounding, Value};

/// The reals from `lo` to `hi`. An infinite end means that they are unbounded on that side.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Interval {
    pub lo: f64,
    pub hi: f64,
}

impl Interval {
    /// Stands for a result that may be undefined. Every operation on it gives it again.
    pub const UNKNOWN: Self = Self::point(f64::NAN);
    /// The `f64` nearest to π is below it.
    pub const PI: Self = Self { lo: std::f64::consts::PI, hi: std::f64::consts::PI.next_up() };
    pub const ONE: Self = Self::point(1.0);

    pub const fn point(x: f64) -> Self {
        Self { lo: x, hi: x }
    }

    /// Rounds the ends outward.
    #[inline]
    pub fn between(lo: Value, hi: Value) -> Self {
        Self { lo: lo.to_f64_rounding(Mode::Down), hi: hi.to_f64_rounding(Mode::Up) }
    }

    /// The narrowest interval that holds `number`.
    pub fn of_rational(number: &Rational) -> Self {
        let end = |mode| Rounding::new(Format::FP64, mode).round_rational(number).to_f64();
        Self { lo: end(Mode::Down), hi: end(Mode::Up) }
    }

    #[inline]
    pub fn is_unknown(self) -> bool {
        self.lo.is_nan() || self.hi.is_nan()
    }

    #[inline]
    pub fn combine(self, operator: Operator, other: Self) -> Self {
        if self.is_unknown() || other.is_unknown() {
            return Self::UNKNOWN;
        }
        match operator {
            Operator::Add => self + other,
            Operator::Sub => self - other,
            Operator::Mul => self * other,
            Operator::Div => self / other,
            Operator::Pow => self.pow(other),
            Operator::Min => Self { lo: self.lo.min(other.lo), hi: self.hi.min(other.hi) },
            Operator::Max => Self { lo: self.lo.max(other.lo), hi: self.hi.max(other.hi) },
        }
    }

    pub fn hull(self, other: Self) -> Self {
        Self { lo: self.lo.min(other.lo), hi: self.hi.max(other.hi) }
    }

    /// Narrows the interval to `lo` and `hi`, which are known bounds on the true value.
    pub(super) fn clipped(self, lo: f64, hi: f64) -> Self {
        Self { lo: self.lo.max(lo), hi: self.hi.min(hi) }
    }

    /// The interval must not be unknown.
    pub fn abs(self) -> Self {
        Self { lo: self.lo.max(-self.hi).max(0.0), hi: self.hi.max(-self.lo) }
    }

    pub fn powi(self, exponent: i64) -> Self {
        let base = if exponent < 0 { Self::ONE / self } else { self };
        let n = exponent.unsigned_abs();
        if base.is_unknown() {
            return base;
        }
        let Self { lo, hi } = if n.is_multiple_of(2) { base.abs() } else { base };
        Self {
            lo: if lo < 0.0 { -power(-lo, n, mul_up) } else { power(lo, n, mul_down) },
            hi: if hi < 0.0 { -power(-hi, n, mul_down) } else { power(hi, n, mul_up) },
        }
    }
}

/// Raises a base that is not negative, by squaring.
#[inline]
fn power(base: f64, exponent: u64, mul: impl Fn(f64, f64) -> f64) -> f64 {
    let Some(top) = exponent.checked_ilog2() else { return 1.0 };
    (0..top).rev().fold(base, |power, bit| {
        let square = mul(power, power);
        if exponent >> bit & 1 == 1 { mul(square, base) } else { square }
    })
}

impl Neg for Interval {
    type Output = Self;

    #[inline]
    fn neg(self) -> Self {
        Self { lo: -self.hi, hi: -self.lo }
    }
}

impl Add for Interval {
    type Output = Self;

    #[inline]
    fn add(self, other: Self) -> Self {
        Self { lo: add_down(self.lo, other.lo), hi: add_up(self.hi, other.hi) }
    }
}

impl Sub for Interval {
    type Output = Self;

    #[inline]
    fn sub(self, other: Self) -> Self {
        self + -other
    }
}

impl Mul for Interval {
    type Output = Self;

    #[inline]
    fn mul(self, other: Self) -> Self {
        if self.is_unknown() || other.is_unknown() {
            return Self::UNKNOWN;
        }
        let (a, b) = if other.hi <= 0.0 { (-self, -other) } else { (self, other) };
        if b.lo >= 0.0 {
            Self {
                lo: mul_down(a.lo, if a.lo < 0.0 { b.hi } else { b.lo }),
                hi: mul_up(a.hi, if a.hi > 0.0 { b.hi } else { b.lo }),
            }
        } else {
            Self {
                lo: mul_down(a.lo, b.hi).min(mul_down(a.hi, b.lo)),
                hi: mul_up(a.lo, b.lo).max(mul_up(a.hi, b.hi)),
            }
        }
    }
}

impl Div for Interval {
    type Output = Self;

    #[inline]
    fn div(self, other: Self) -> Self {
        let (a, b) = if other.hi < 0.0 { (-self, -other) } else { (self, other) };
        if a.is_unknown() || b.is_unknown() || b.lo <= 0.0 {
            return Self::UNKNOWN;
        }
        Self {
            lo: div_down(a.lo, if a.lo < 0.0 { b.lo } else { b.hi }),
            hi: div_up(a.hi, if a.hi > 0.0 { b.lo } else { b.hi }),
        }
    }
}
