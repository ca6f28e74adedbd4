//! Wrapping around. A result is rounded as if the format went on, and then keeps its last bits.

use super::Rounding;
use crate::number::{Binary, Extent, Overflow, Rational, Value, power_of_two};

impl Rounding {
    #[inline(always)]
    pub fn wraps(&self) -> bool {
        self.overflow == Overflow::Wrap
    }

    /// The same rounding in the [unlimited](crate::Format::unlimited) format, beyond which a result is
    /// infinite.
    pub fn unlimited(self) -> Self {
        Self {
            format: self.format.unlimited(),
            overflow: Overflow::Infinity,
            is_strict: true,
            ..self
        }
    }

    /// The same, unless it wraps. Then a result that would wrap is NaN, so all others are in order.
    pub fn monotonic(self) -> Self {
        if self.wraps() { self.trapping() } else { self }
    }

    /// What a result of [`Self::unlimited`] wraps to. It is NaN unless that is finite.
    pub fn wrap(&self, value: Value) -> Value {
        if !value.is_finite() {
            return Value::NAN;
        }
        if value.exponent() <= self.format.emin() {
            return value;
        }
        let (place, spare) = (self.format.last_place(), 126 - self.format.fraction_bits());
        let steps = (value.significand() >> (127 - (value.exponent() - place))) as i128;
        let code = (if value.is_negative() { -steps } else { steps }) << spare >> spare;
        Value::from_parts(code < 0, code.unsigned_abs(), place)
    }

    /// Encloses all that the results of [`Self::unlimited`] within `x` wrap to.
    pub fn wrap_extent(&self, x: Extent) -> Extent {
        let whole = Extent::between(self.format.lowest(), self.format.limit());
        if !x.is_finite() {
            return Extent { nan: true, ..whole };
        }
        // Results stay in order unless they pass the end of the range. Ends that are less than one
        // turn apart have passed it only if they are out of order.
        let (min, max) = (self.wrap(x.min), self.wrap(x.max));
        let is_short = self.unlimited().add(x.max, -x.min) < -whole.min.scaled(1);
        if is_short && min <= max { Extent::between(min, max) } else { whole }
    }

    #[inline(never)]
    pub(super) fn wrap_result(&self, a: Value, operator: Binary, b: Value) -> Value {
        let exact = || match (operator, a.to_rational(), b.to_rational()) {
            (Binary::Add, a, b) => a + b,
            (Binary::Mul, a, b) => a * b,
            (_, a, b) => a / b,
        };
        if operator == Binary::Div && b.is_zero() {
            return Value::NAN;
        }
        self.wrapped(|unlimited| operator.apply(a, b, unlimited), exact, &[a, b])
    }

    /// An operation on `operands`, which gives its `rounded` result, or else its `exact` one.
    #[inline(never)]
    pub(super) fn wrapped(
        &self,
        rounded: impl FnOnce(&Self) -> Value,
        exact: impl FnOnce() -> Rational,
        operands: &[Value],
    ) -> Value {
        let value = rounded(&self.unlimited());
        if value.is_finite() || operands.iter().any(|operand| !operand.is_finite()) {
            self.wrap(value)
        } else {
            self.wrap_rational(&exact())
        }
    }

    /// Whole turns toward zero leave the sign and the last bits, and so the rounding, as they are.
    pub(super) fn wrap_rational(&self, number: &Rational) -> Value {
        let turn = power_of_two(i64::from(self.format.emin()) + 2);
        self.wrap(self.unlimited().round_rational(&((number / &turn).fract() * turn)))
    }
}

#[cfg(test)]
mod tests {
    use crate::number::{Arithmetic, Real, Value};

    #[test]
    fn one_step_below_the_lowest_value_overflows_in_every_mode() {
        let below = Value::from(-8.0625);
        for mode in ["even", "away", "zero", "up", "down", "odd"] {
            let arithmetic: Arithmetic = format!("fixed8i4+round={mode}").parse().unwrap();
            assert!(arithmetic.load(&Real::of(below)).is_err(), "{mode}");
            assert_eq!(arithmetic.load_input(&Real::of(below)).unwrap().value, 7.9375.into());
            assert!(arithmetic.trapping().result().round(below).is_nan(), "{mode}");
        }
    }
}
