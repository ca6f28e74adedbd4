//! Elementary functions of `f64` intervals.
//!
//! `pxfm` aims at half a unit in the last place. It is trusted to within two.

use super::directed::{sqrt_down, sqrt_up};
use super::erf::erf;
use super::{Function, Interval};
use crate::number::Value;

const INFINITY: f64 = f64::INFINITY;
/// Less than π, so that an interval this wide has at most one turn of a sine or cosine.
const SHORT_ARC: f64 = 3.0;

impl Interval {
    #[inline]
    pub fn apply(self, function: Function) -> Self {
        match function {
            _ if self.is_unknown() => Self::UNKNOWN,
            Function::Neg => -self,
            Function::Abs => self.abs(),
            Function::Sqrt if self.lo >= 0.0 => {
                Self { lo: sqrt_down(self.lo), hi: sqrt_up(self.hi) }
            }
            Function::Exp => self.map_rising(exp),
            Function::Exp2 => self.map_rising(exp2),
            Function::Expm1 => {
                self.map_rising(|x| zero_at_zero(pxfm::f_expm1, x)).clipped(-1.0, INFINITY)
            }
            Function::Log if self.lo > 0.0 => self.map_rising(log),
            Function::Log2 if self.lo > 0.0 => self.map_rising(log2),
            Function::Log1p if self.lo > -1.0 => {
                self.map_rising(|x| zero_at_zero(pxfm::f_log1p, x))
            }
            Function::Sqrt | Function::Log | Function::Log2 | Function::Log1p => Self::UNKNOWN,
            Function::Sin => self.wave(|x| zero_at_zero(pxfm::f_sin, x), pxfm::f_cos),
            Function::Cos => self.wave(|x| one_at_zero(pxfm::f_cos, x), |x| -pxfm::f_sin(x)),
            Function::Tan if self.may_hold_pole() => Self::UNKNOWN,
            Function::Tan => self.map_rising(|x| zero_at_zero(pxfm::f_tan, x)),
            Function::Atan => self.map_rising(|x| zero_at_zero(pxfm::f_atan, x)),
            Function::Sinh => self.map_rising(|x| zero_at_zero(pxfm::f_sinh, x)),
            Function::Cosh => {
                self.abs().map_rising(|x| one_at_zero(pxfm::f_cosh, x)).clipped(1.0, INFINITY)
            }
            Function::Tanh => self.map_rising(|x| zero_at_zero(pxfm::f_tanh, x)).clipped(-1.0, 1.0),
            Function::Erf => self.map_rising(erf),
            Function::Erfc => (-self).map_rising(|x| erfc(-x)),
            Function::Sigmoid => Self::ONE / (Self::ONE + (-self).map_rising(exp)),
        }
    }

    pub(super) fn pow(self, exponent: Self) -> Self {
        let whole = exponent.lo as i32;
        if exponent == Self::point(whole.into()) {
            return self.powi(whole.into());
        }
        if self.lo < 0.0 || (self.lo == 0.0 && exponent.lo < 0.0) {
            return Self::UNKNOWN;
        }
        // A power is monotonic in each argument alone, so its extremes are at corners.
        self.at_ends(|x| exponent.at_ends(|y| pow(x, y)))
    }

    #[inline]
    fn map_rising(self, f: impl Fn(f64) -> Self) -> Self {
        if self.lo == self.hi { f(self.lo) } else { Self { lo: f(self.lo).lo, hi: f(self.hi).hi } }
    }

    fn at_ends(self, f: impl Fn(f64) -> Self) -> Self {
        if self.lo == self.hi { f(self.lo) } else { f(self.lo).hull(f(self.hi)) }
    }

    /// A sine or cosine, which turns where its slope changes sign.
    fn wave(self, f: fn(f64) -> Self, slope: fn(f64) -> f64) -> Self {
        let Self { lo, hi } = self;
        let (width, middle) = (hi - lo, lo.midpoint(hi));
        let range = if width == 0.0 {
            f(lo)
        } else if width <= SHORT_ARC {
            let (ends, first, last) = (self.at_ends(f), slope(lo), slope(hi));
            Self {
                lo: if first < 0.0 && last > 0.0 { -1.0 } else { ends.lo },
                hi: if first > 0.0 && last < 0.0 { 1.0 } else { ends.hi },
            }
        } else if width <= 2.0 * SHORT_ARC && lo < middle && middle < hi {
            Self { lo, hi: middle }.wave(f, slope).hull(Self { lo: middle, hi }.wave(f, slope))
        } else {
            Self { lo: -1.0, hi: 1.0 }
        };
        range.clipped(-1.0, 1.0)
    }

    fn may_hold_pole(self) -> bool {
        let side = |x| pxfm::f_cos(x) > 0.0;
        self.lo != self.hi && (self.hi - self.lo > SHORT_ARC || side(self.lo) != side(self.hi))
    }
}

/// Widens a result of `pxfm` by two units in the last place each way, without crossing zero.
#[inline]
fn widened(y: f64) -> Interval {
    let bits = y.abs().to_bits();
    let size = Interval {
        lo: f64::from_bits(bits.saturating_sub(2)),
        hi: f64::from_bits((bits + 2).min(INFINITY.to_bits())),
    };
    match y {
        _ if y.is_nan() => Interval { lo: -INFINITY, hi: INFINITY },
        _ if y.is_sign_negative() => -size,
        _ => size,
    }
}

/// Encloses `f` at `x`, where f(0) is exactly 0.
#[inline]
fn zero_at_zero(f: impl Fn(f64) -> f64, x: f64) -> Interval {
    if x == 0.0 { Interval::point(0.0) } else { widened(f(x)) }
}

/// Encloses `f` at `x`, where f(0) is exactly 1.
#[inline]
fn one_at_zero(f: impl Fn(f64) -> f64, x: f64) -> Interval {
    if x == 0.0 { Interval::ONE } else { widened(f(x)) }
}

/// Widens `y`, a positive result of `pxfm`, without crossing 1. `side` has the sign of the true y -
/// 1.
#[inline]
fn beside_one(y: f64, side: f64) -> Interval {
    let (lo, hi) = match side {
        0.0 => return Interval::ONE,
        ..0.0 => (0.0, 1.0),
        _ => (1.0, INFINITY),
    };
    widened(y).clipped(lo, hi)
}

fn exp(x: f64) -> Interval {
    beside_one(pxfm::f_exp(x), x)
}

fn exp2(x: f64) -> Interval {
    match x as i32 {
        whole @ -1074..=1023 if f64::from(whole) == x => {
            Interval::point(Value::power_of_two(whole).to_f64())
        }
        _ => beside_one(pxfm::f_exp2(x), x),
    }
}

fn erfc(x: f64) -> Interval {
    beside_one(pxfm::f_erfc(x), -x).clipped(0.0, 2.0)
}

fn log(x: f64) -> Interval {
    if x == 1.0 { Interval::point(0.0) } else { widened(pxfm::f_log(x)) }
}

fn log2(x: f64) -> Interval {
    let value = Value::from(x);
    if value.significand().is_power_of_two() {
        Interval::point(value.exponent().into())
    } else {
        widened(pxfm::f_log2(x))
    }
}

fn pow(x: f64, y: f64) -> Interval {
    if x == 1.0 || y == 0.0 {
        Interval::ONE
    } else if x == 0.0 {
        Interval::point(0.0)
    } else {
        beside_one(pxfm::f_pow(x, y), if x > 1.0 { y } else { -y })
    }
}
