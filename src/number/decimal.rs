//! Writing numbers in decimal.

use dashu_base::{BitTest, Sign, UnsignedAbs};
use dashu_int::{IBig, UBig};

use super::{Format, Rational, Rounding, Value};

/// Beyond this exponent, a decimal takes too long to work out.
const MAX_EXPONENT: i32 = 1 << 20;

impl Format {
    /// The shortest decimal that reads back as `value` in this format. Whole numbers of up to
    /// seven digits are written in full, and so is fixed point, which may read in any mode.
    pub fn decimal(self, value: Value) -> String {
        if value.is_zero() {
            return "0".to_owned();
        }
        if !value.is_finite() || value.exponent().abs() > MAX_EXPONENT {
            return value.to_string();
        }
        let number = value.to_rational();
        if self.is_fixed() {
            return exact(&number);
        }
        let magnitude =
            (f64::from(value.exponent() + 1) * std::f64::consts::LOG10_2).floor() as i64;
        let coarsest = if value.abs() < Value::from(1e7) { magnitude.min(0) } else { magnitude };
        let nearest = Rounding::new(self, self.usual_mode());
        for scale in (magnitude - 40..=coarsest).rev() {
            let unit = power_of_ten(scale);
            let closest = (&number / &unit).round();
            // Beyond a power of two the gap is twice as wide, so the farther choice may be the one.
            let outer = &closest + closest.signum();
            let reads_back = |digits: &IBig| nearest.round_rational(&(&unit * digits)) == value;
            if let Some(digits) = [closest, outer].into_iter().find(reads_back) {
                return lay_out(&digits, scale);
            }
        }
        exact(&number)
    }
}

impl Value {
    /// The nearest decimal of six or seven digits that is at least this value, or at most.
    pub(crate) fn decimal_toward(self, is_up: bool) -> String {
        if !self.is_ordinary() || self.exponent().abs() > MAX_EXPONENT {
            return if self.is_zero() { "0".to_owned() } else { self.to_string() };
        }
        let scale = (f64::from(self.exponent()) * std::f64::consts::LOG10_2).floor() as i64 - 5;
        let units = self.to_rational() / power_of_ten(scale);
        lay_out(&if is_up { units.ceil() } else { units.floor() }, scale)
    }

    /// Every decimal digit, so that a reader gets this very value in any format that holds it.
    pub(crate) fn in_full(self) -> String {
        let is_long = self.is_ordinary() && self.exponent().abs() > MAX_EXPONENT;
        if self.is_finite() && !is_long { exact(&self.to_rational()) } else { self.to_string() }
    }
}

/// Every digit of a number whose denominator has only twos and fives.
pub(super) fn exact(number: &Rational) -> String {
    let twos = number.denominator().trailing_zeros().unwrap_or(0);
    let fives_at_most = (number.denominator().bit_len() - twos) / 2;
    let places = twos.max(fives_at_most) as i64;
    lay_out(&(number * power_of_ten(places)).trunc(), -places)
}

fn power_of_ten(exponent: i64) -> Rational {
    let power = UBig::from(10u8).pow(exponent.unsigned_abs() as usize);
    if exponent < 0 { Rational::from_parts(IBig::ONE, power) } else { power.into() }
}

/// `integer`·10^`scale`, with an exponent only where that is easier to read.
fn lay_out(integer: &IBig, scale: i64) -> String {
    let sign = if integer.sign() == Sign::Negative { "-" } else { "" };
    let all = integer.unsigned_abs().to_string();
    let digits = all.trim_end_matches('0');
    let whole = all.len() as i64 + scale;
    let length = digits.len() as i64;
    match whole {
        _ if digits.is_empty() => "0".to_owned(),
        -4..=0 => format!("{sign}0.{}{digits}", "0".repeat(-whole as usize)),
        1..=9 if whole >= length => {
            format!("{sign}{digits}{}", "0".repeat((whole - length) as usize))
        }
        1..=9 => format!("{sign}{}.{}", &digits[..whole as usize], &digits[whole as usize..]),
        _ if length == 1 => format!("{sign}{digits}e{}", whole - 1),
        _ => format!("{sign}{}.{}e{}", &digits[..1], &digits[1..], whole - 1),
    }
}
