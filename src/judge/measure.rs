//! How far outputs are from target values. The same code runs in `f64`, rounding outward, and in
//! exact fractions.

use crate::number::enclosure::{Interval, sub_down, sub_up};
use crate::number::{Format, Mode, Overflow, Rational, Rounding, Value, floor_log2, power_of_two};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Measure {
    /// |f - f*|.
    Error,
    /// The error less the distance from f* to the nearest finite value.
    Excess,
    /// The error in units of the last place of f*.
    Ulps,
}

/// Worst errors are reported, and compared, at 30 significant bits.
pub(super) fn reported() -> Rounding {
    Rounding { overflow: Overflow::Infinity, ..Rounding::new(Format::unbounded(29), Mode::Even) }
}

/// A finite number whose operations round in the direction asked for, if at all.
pub(super) trait Scalar: Clone + PartialOrd {
    fn zero() -> Self;
    fn minus(&self, other: &Self, up: bool) -> Self;
    fn scaled(&self, exponent: i64, up: bool) -> Self;
    fn floor_log2(&self) -> Option<i64>;
    fn rounded(&self, rounding: &Rounding) -> Value;
    fn exactly(value: Value) -> Option<Self>;
}

impl Scalar for f64 {
    fn zero() -> Self {
        0.0
    }
    fn minus(&self, other: &Self, up: bool) -> Self {
        if up { sub_up(*self, *other) } else { sub_down(*self, *other) }
    }
    fn scaled(&self, exponent: i64, up: bool) -> Self {
        Value::from(*self).scaled(exponent as i32).to_f64_rounding(if up {
            Mode::Up
        } else {
            Mode::Down
        })
    }
    fn floor_log2(&self) -> Option<i64> {
        (*self != 0.0).then(|| Value::from(*self).exponent().into())
    }
    fn rounded(&self, rounding: &Rounding) -> Value {
        rounding.round((*self).into())
    }
    fn exactly(value: Value) -> Option<Self> {
        Some(value.to_f64()).filter(|&number| number.is_finite() && Value::from(number) == value)
    }
}

impl Scalar for Rational {
    fn zero() -> Self {
        Self::ZERO
    }
    fn minus(&self, other: &Self, _: bool) -> Self {
        self - other
    }
    fn scaled(&self, exponent: i64, _: bool) -> Self {
        self * power_of_two(exponent)
    }
    fn floor_log2(&self) -> Option<i64> {
        floor_log2(self)
    }
    fn rounded(&self, rounding: &Rounding) -> Value {
        rounding.round_rational(self)
    }
    fn exactly(value: Value) -> Option<Self> {
        value.is_finite().then(|| value.to_rational())
    }
}

/// The least and the greatest member of a range.
pub(super) type Ends<S> = [S; 2];

impl Measure {
    /// Bounds the measure over all outputs in `f` and target values in `t`. `None` is infinity.
    pub(super) fn range<S: Scalar>(
        self,
        format: Format,
        f: &Ends<S>,
        t: &Ends<S>,
    ) -> Ends<Option<S>> {
        let gap = larger(larger(f[0].minus(&t[1], false), t[0].minus(&f[1], false)), S::zero());
        let error = larger(f[1].minus(&t[0], true), t[1].minus(&f[0], true));
        match self {
            Self::Error => [Some(gap), Some(error)],
            // The excess never falls as f and f* move apart, so the ends bound it.
            Self::Excess => {
                let least = match () {
                    () if t[1] < f[0] => excess(format, &f[0], &t[1], false),
                    () if f[1] < t[0] => excess(format, &f[1], &t[0], false),
                    () => None,
                };
                let ends =
                    excess(format, &f[1], &t[0], true).zip(excess(format, &f[0], &t[1], true));
                [
                    Some(least.unwrap_or_else(S::zero)),
                    Some(ends.map_or(error, |(a, b)| larger(a, b))),
                ]
            }
            Self::Ulps => {
                let [finest, coarsest] = ulp_exponents(format, t);
                let in_ulps = |error: S, ulp: Option<i64>, up| match ulp {
                    Some(exponent) => Some(error.scaled(-exponent, up)),
                    None => (error == S::zero()).then_some(error),
                };
                [in_ulps(gap, coarsest, false), in_ulps(error, finest, true)]
            }
        }
    }

    /// An error up to which the measure is surely at most `limit`, for target values in `t`.
    pub(super) fn error_within(self, format: Format, t: Interval, limit: f64) -> f64 {
        match self {
            Self::Error | Self::Excess => limit,
            Self::Ulps if !(t.lo.is_finite() && t.hi.is_finite()) => -1.0,
            Self::Ulps => {
                ulp_exponents(format, &[t.lo, t.hi])[0].map_or(-1.0, |ulp| limit.scaled(ulp, false))
            }
        }
    }

    /// An error above which the measure is surely above `limit`, for target values in `t`.
    pub(super) fn error_beyond(self, format: Format, t: Interval, limit: f64) -> f64 {
        if self == Self::Error {
            return limit;
        }
        let largest = format.limit().to_f64_rounding(Mode::Down);
        // Near the ends of a tapered format, values are more than a last place apart.
        let is_spaced = self == Self::Ulps || format.taper().is_none();
        let in_range = is_spaced && -largest <= t.lo && t.hi <= largest;
        match in_range.then(|| ulp_exponents(format, &[t.lo, t.hi])[1]).flatten() {
            Some(ulp) if self == Self::Ulps => limit.scaled(ulp, true),
            Some(ulp) => sub_up(limit, -1.0.scaled(ulp - 1, true)),
            None => f64::INFINITY,
        }
    }
}

fn larger<S: Scalar>(a: S, b: S) -> S {
    if a < b { b } else { a }
}

fn distance<S: Scalar>(a: &S, b: &S, up: bool) -> S {
    if a < b { b.minus(a, up) } else { a.minus(b, up) }
}

/// |f - t| - |t - round(t)|, and at least 0. `None` where `S` can't hold round(t).
fn excess<S: Scalar>(format: Format, f: &S, t: &S, up: bool) -> Option<S> {
    // Ties don't change the distance, and only in this mode does a posit take the nearest value.
    let nearest = Rounding { overflow: Overflow::Saturate, ..Rounding::new(format, Mode::Away) };
    let r = &S::exactly(t.rounded(&nearest))?;
    // With round(t) between f and t, t cancels out. Leaving it out of the sum keeps ties exact.
    if (f <= r && r <= t) || (t <= r && r <= f) {
        return Some(distance(f, r, up));
    }
    Some(larger(distance(f, t, up).minus(&distance(t, r, !up), up), S::zero()))
}

/// The exponents of the finest and the coarsest ulp in `t`. `None` at zero in an unbounded format.
pub(super) fn ulp_exponents<S: Scalar>(format: Format, t: &Ends<S>) -> Ends<Option<i64>> {
    let (a, b) = (t[0].floor_log2(), t[1].floor_log2());
    let holds_zero = t[0] <= S::zero() && S::zero() <= t[1];
    let of_zero = format.is_bounded().then(|| i64::from(format.last_place()));
    let exponents = [if holds_zero { None } else { a.min(b) }, a.max(b)];
    exponents.map(|exponent| Some(format.last_place_at(exponent.or(of_zero)?)))
}
