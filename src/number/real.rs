//! Numbers exactly as they were written.

use std::cmp::Ordering;
use std::fmt;
use std::ops::Neg;
use std::str::FromStr;

use dashu_base::{BitTest, Sign, UnsignedAbs};
use dashu_int::{IBig, UBig};

use super::{Value, decimal, serde_as_text};
use crate::error::{Error, Result, quote, refuse};

/// An exact fraction. Only common powers of two are cancelled, which suits binary numbers.
pub(crate) type Rational = dashu_ratio::Relaxed;

pub(crate) fn power_of_two(exponent: i64) -> Rational {
    let power = UBig::ONE << exponent.unsigned_abs() as usize;
    if exponent < 0 { Rational::from_parts(IBig::ONE, power) } else { power.into() }
}

/// ⌊log2 |number|⌋, or `None` for zero.
pub(crate) fn floor_log2(number: &Rational) -> Option<i64> {
    let (numerator, denominator) = (number.numerator().unsigned_abs(), number.denominator());
    let guess = numerator.bit_len() as i64 - denominator.bit_len() as i64;
    let reaches_guess = match usize::try_from(guess) {
        _ if numerator.is_zero() => return None,
        Ok(shift) => numerator >= denominator << shift,
        Err(_) => numerator << guess.unsigned_abs() as usize >= *denominator,
    };
    Some(if reaches_guess { guess } else { guess - 1 })
}

/// A finite real number, held exactly: `0.1` is one tenth.
///
/// Parse one from decimal or hexadecimal text, or convert a finite float.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Real(Repr);

#[derive(Clone, Debug, PartialEq, Eq)]
enum Repr {
    Short(Value),
    /// In lowest terms, with a denominator of twos and fives, and not a `Value`.
    Long(Box<Rational>),
}

const MAX_DIGITS: usize = 100_000;
const MAX_DECIMAL_EXPONENT: i64 = 100_000;
const MAX_BINARY_EXPONENT: i64 = 1_000_000;

impl Real {
    /// Zero.
    pub const ZERO: Self = Self(Repr::Short(Value::ZERO));

    /// The same number as a [`Value`], if it is binary and has at most 113 bits.
    pub fn as_value(&self) -> Option<Value> {
        match self.0 {
            Repr::Short(value) => Some(value),
            Repr::Long(_) => None,
        }
    }

    /// Wraps a value that is known to be finite.
    pub(crate) fn of(value: Value) -> Self {
        debug_assert!(value.is_finite());
        Self(Repr::Short(value))
    }

    pub(crate) fn to_rational(&self) -> Rational {
        match &self.0 {
            Repr::Short(value) => value.to_rational(),
            Repr::Long(rational) => (**rational).clone(),
        }
    }

    /// `None` where no decimal is exact, as for a third.
    pub(crate) fn of_rational(number: &Rational) -> Option<Self> {
        let (numerator, mut rest) = number.clone().canonicalize().into_parts();
        let [twos, fives] = [2u8, 5].map(|prime| rest.remove(&prime.into()).unwrap_or(0) as i64);
        let (sign, integer) = numerator.into_parts();
        rest.is_one().then(|| Self::from_factors(sign, integer, -twos, -fives))
    }

    /// The number in decimal where that is short, for messages and reports. Exact, like `Display`.
    pub(crate) fn readable(&self) -> String {
        let moderate = |value: Value| value.is_zero() || value.exponent().abs() < 400;
        match self.as_value() {
            Some(value) if moderate(value) => {
                let (decimal, hexadecimal) =
                    (decimal::exact(&value.to_rational()), value.to_string());
                if decimal.len() <= hexadecimal.len().max(12) { decimal } else { hexadecimal }
            }
            _ => self.to_string(),
        }
    }

    pub(super) fn parse(text: &str, max_binary_exponent: i64) -> Result<Self> {
        let malformed = || {
            Error::input(format!(
                "{} is not a number; write one like 0.25, -1e-3 or 0x1.8p-3",
                quote(text)
            ))
        };
        let (sign, unsigned) = split_sign(text.trim());
        let hexadecimal = unsigned.strip_prefix("0x").or_else(|| unsigned.strip_prefix("0X"));
        let (body, radix, marks, max_exponent) = match hexadecimal {
            Some(body) => (body, 16, ['p', 'P'], max_binary_exponent),
            None => (unsigned, 10, ['e', 'E'], MAX_DECIMAL_EXPONENT),
        };
        let (mantissa, exponent) = body.split_once(marks).unwrap_or((body, "0"));
        let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
        let digits = [whole, fraction].concat();
        let (exponent_sign, exponent) = split_sign(exponent);
        let is_numeral =
            |text: &str, radix| !text.is_empty() && text.chars().all(|c| c.is_digit(radix));
        if !is_numeral(&digits, radix) || !is_numeral(exponent, 10) {
            return Err(malformed());
        }
        if digits.len() > MAX_DIGITS {
            refuse!("{} has more than {MAX_DIGITS} digits; shorten it", quote(text));
        }
        let Some(exponent) = exponent.parse::<i64>().ok().filter(|&e| e <= max_exponent) else {
            refuse!(
                "the exponent of {} is out of range; keep it within ±{max_exponent}",
                quote(text)
            );
        };
        let exponent = if exponent_sign == Sign::Negative { -exponent } else { exponent };
        let integer = UBig::from_str_radix(&digits, radix).map_err(|_| malformed())?;
        let places = fraction.len() as i64;
        Ok(if radix == 16 {
            Self::from_factors(sign, integer, exponent - 4 * places, 0)
        } else {
            Self::from_factors(sign, integer, exponent - places, exponent - places)
        })
    }

    /// ±`integer`·2^`twos`·5^`fives`.
    fn from_factors(sign: Sign, integer: UBig, twos: i64, fives: i64) -> Self {
        let Some(zeros) = integer.trailing_zeros() else { return Self::ZERO };
        let (mut odd, twos, mut fives) = (integer >> zeros, twos + zeros as i64, fives);
        if fives < 0 && &odd % 5u8 == 0 {
            fives += odd.remove(&UBig::from(5u8)).unwrap_or(0) as i64;
        }
        let power = UBig::from(5u8).pow(fives.unsigned_abs() as usize);
        let (odd, denominator) = if fives < 0 { (odd, power) } else { (odd * power, UBig::ONE) };
        match u128::try_from(&odd) {
            Ok(short) if denominator.is_one() && short >> Value::MAX_BITS == 0 => {
                Self::of(Value::from_parts(sign == Sign::Negative, short, twos as i32))
            }
            _ => Self(Repr::Long(Box::new(
                Rational::from_parts(sign * odd, denominator) * power_of_two(twos),
            ))),
        }
    }
}

fn split_sign(text: &str) -> (Sign, &str) {
    // Word processors and some spreadsheets write a true minus sign.
    match text.strip_prefix(['-', '\u{2212}']) {
        Some(rest) => (Sign::Negative, rest),
        None => (Sign::Positive, text.strip_prefix('+').unwrap_or(text)),
    }
}

impl FromStr for Real {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        Self::parse(text, MAX_BINARY_EXPONENT)
    }
}

/// Exact: hexadecimal for values of a format, and decimal for the rest.
impl fmt::Display for Real {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match &self.0 {
            Repr::Short(value) => value.fmt(f),
            Repr::Long(rational) => f.pad(&decimal::exact(rational)),
        }
    }
}

impl TryFrom<Value> for Real {
    type Error = Error;

    fn try_from(value: Value) -> Result<Self> {
        if !value.is_finite() {
            refuse!("{value} is not a finite number");
        }
        Ok(Self::of(value))
    }
}

impl TryFrom<f64> for Real {
    type Error = Error;

    fn try_from(number: f64) -> Result<Self> {
        Value::from(number).try_into()
    }
}

impl From<i64> for Real {
    fn from(integer: i64) -> Self {
        Self::of(Value::from_parts(integer < 0, integer.unsigned_abs().into(), 0))
    }
}

impl Neg for Real {
    type Output = Self;

    fn neg(self) -> Self {
        Self(match self.0 {
            Repr::Short(value) => Repr::Short(-value),
            Repr::Long(rational) => Repr::Long(Box::new(-*rational)),
        })
    }
}

impl Ord for Real {
    fn cmp(&self, other: &Self) -> Ordering {
        match (self.as_value(), other.as_value()) {
            (Some(a), Some(b)) => a.cmp(&b),
            _ => self.to_rational().cmp(&other.to_rational()),
        }
    }
}

impl PartialOrd for Real {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

serde_as_text!(Real);
