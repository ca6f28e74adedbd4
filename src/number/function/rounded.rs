//! The exact function, rounded once.

use super::Unary;
use super::definition::{Definition, Limit, Rule, relu, step};
use super::shape::Shape;
use crate::number::enclosure::{BigInterval, Interval, MAX_ANGLE_BITS};
use crate::number::{Overflow, Rounding, Value};

/// The bits beyond the format's own that the first precise enclosure has.
const GUARD_BITS: usize = 32;

impl Unary {
    /// The exact function of `x`, a value of `nearest`'s format, rounded once.
    ///
    /// At ±∞ it is the limit. It is NaN where there is none, and outside the domain. A format with
    /// an unbounded exponent also gets NaN where the machine's exponent runs out, and for the sine
    /// and cosine of 2^65536 or more. One that wraps gets it for a result of 2^113 steps or more.
    /// `Step` takes a format that has 1.
    #[inline]
    pub fn rounded(self, x: Value, nearest: &Rounding) -> Value {
        match self {
            Self::Relu => relu(x),
            Self::Step => step(x),
            _ => self.rounded_by(&self.definition(), x, nearest),
        }
    }

    /// [`Self::rounded`], for a caller that has the definition at hand.
    pub(super) fn rounded_by(
        self,
        definition: &Definition<Interval>,
        x: Value,
        nearest: &Rounding,
    ) -> Value {
        let (formula, limits) = match &definition.rule {
            Rule::Exact(result) => return nearest.round(result(x)),
            Rule::Formula { formula, limits } => (formula, limits),
        };
        match definition.shape {
            _ if x.is_nan() => x,
            _ if !x.is_finite() => match limits[usize::from(!x.is_negative())] {
                Limit(a, b) if a.is_zero() || b.is_zero() => Value::ZERO,
                Limit(a, b) => nearest.mul(a, b),
            },
            _ if nearest.wraps() => {
                nearest.wrap(self.rounded_by(definition, x, &nearest.unlimited()))
            }
            Shape::FromZero(_) if x.is_negative() => Value::NAN,
            Shape::FromZero(at_zero) if x.is_zero() => nearest.round(at_zero),
            Shape::Pole if x.is_zero() => nearest.round(Value::INFINITY),
            Shape::Wave(_) if x.exponent() as isize >= MAX_ANGLE_BITS => Value::NAN,
            _ => {
                // Rounding is monotonic only if overflows of both signs don't become one NaN.
                let monotonic = Rounding { overflow: Overflow::Infinity, ..*nearest };
                let quick = formula(Interval::between(x, x));
                let result = monotonic.round(quick.lo.into());
                let is_settled = !quick.is_unknown() && result == monotonic.round(quick.hi.into());
                let result = if is_settled { result } else { self.precisely(x, &monotonic) };
                if result.is_finite() { result } else { nearest.round(result) }
            }
        }
    }

    /// Doubles the precision until the enclosure shows how the result rounds.
    ///
    /// This ends. The enclosures close in on the result, so only a tie could hold them up. A tie
    /// is a binary number, and each formula gives such a result exactly once it has enough bits.
    #[cold]
    fn precisely(self, x: Value, nearest: &Rounding) -> Value {
        let Rule::Formula { formula, .. } = self.definition().rule else {
            unreachable!("a rule is of the same kind for every enclosure");
        };
        // Few results of unlimited fixed point have nearly as many bits as it has room for.
        let own = nearest.format.fraction_bits() as usize;
        let mut bits = if nearest.format.is_fixed() { own.min(32) } else { own } + GUARD_BITS;
        loop {
            if let Some(result) = formula(BigInterval::of(x, bits)).rounded(nearest) {
                return result;
            }
            bits *= 2;
        }
    }
}
