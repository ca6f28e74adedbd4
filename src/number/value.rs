//! A value of any format.

use std::cmp::Ordering;
use std::fmt;
use std::ops::Neg;
use std::str::FromStr;

use super::{Format, Mode, Rational, Real, Rounding, power_of_two, serde_as_text};
use crate::error::{Error, Result, quote, refuse};

/// A value of some format: a binary number of up to 113 bits, an infinity, or NaN.
///
/// There is one zero and one NaN, so equality is equality of bits. NaN sorts last.
/// It prints, exactly, in hexadecimal.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Value {
    // The significand, with its leading one in the top bit of `high`.
    pub(super) high: u64,
    pub(super) low: u64,
    pub(super) exponent: i32,
    pub(super) negative: bool,
}

impl Value {
    /// Zero, which has no sign.
    pub const ZERO: Self = Self::special(i32::MIN);
    /// One.
    pub const ONE: Self = Self::power_of_two(0);
    /// Positive infinity.
    pub const INFINITY: Self = Self::special(i32::MAX - 1);
    /// Not a number.
    pub const NAN: Self = Self::special(i32::MAX);

    pub(crate) const MAX_BITS: u32 = 113;
    /// The machine exponent of unbounded formats. Sums of two stay far inside an `i32`.
    pub(crate) const MAX_EXPONENT: i32 = 1 << 28;

    const fn special(exponent: i32) -> Self {
        Self { high: 0, low: 0, exponent, negative: false }
    }

    pub(crate) const fn power_of_two(exponent: i32) -> Self {
        Self { high: 1 << 63, low: 0, exponent, negative: false }
    }

    /// ±`integer`·2^`scale`, where `integer` has at most [`Self::MAX_BITS`] significant bits.
    #[inline]
    pub(crate) const fn from_parts(negative: bool, integer: u128, scale: i32) -> Self {
        if integer == 0 {
            return Self::ZERO;
        }
        let shift = integer.leading_zeros();
        let significand = integer << shift;
        debug_assert!(significand.trailing_zeros() >= 128 - Self::MAX_BITS);
        let (high, low) = ((significand >> 64) as u64, significand as u64);
        Self { high, low, exponent: scale + 127 - shift as i32, negative }
    }

    /// The significand, with its leading one in bit 127. Zero for zero, infinities and NaN.
    #[inline]
    pub(crate) fn significand(self) -> u128 {
        u128::from(self.high) << 64 | u128::from(self.low)
    }

    /// ⌊log2 |self|⌋. Zero gives less, and infinities and NaN more, than any other value.
    #[inline]
    pub(crate) fn exponent(self) -> i32 {
        self.exponent
    }

    /// The odd integer m and the scale s with |self| = m·2^s, for a finite value other than zero.
    pub(crate) fn odd_parts(self) -> (u128, i32) {
        let zeros = self.significand().trailing_zeros();
        (self.significand() >> zeros, self.exponent - 127 + zeros as i32)
    }

    /// Whether this is zero.
    #[inline]
    pub fn is_zero(self) -> bool {
        self.exponent == Self::ZERO.exponent
    }

    /// Whether this is NaN.
    #[inline]
    pub fn is_nan(self) -> bool {
        self.exponent == Self::NAN.exponent
    }

    /// Whether this is neither an infinity nor NaN.
    #[inline]
    pub fn is_finite(self) -> bool {
        self.exponent < Self::INFINITY.exponent
    }

    /// Whether this is below zero.
    #[inline]
    pub fn is_negative(self) -> bool {
        self.negative
    }

    /// Finite and not zero.
    #[inline]
    pub(crate) fn is_ordinary(self) -> bool {
        self.high != 0
    }

    /// Whether this is finite and has no fractional part.
    pub(crate) fn is_integer(self) -> bool {
        self.is_zero() || (self.is_finite() && self.odd_parts().1 >= 0)
    }

    /// Whether this is an odd integer.
    pub(crate) fn is_odd(self) -> bool {
        self.is_integer() && !self.scaled(-1).is_integer()
    }

    /// The magnitude.
    #[inline]
    #[must_use]
    pub fn abs(self) -> Self {
        Self { negative: false, ..self }
    }

    #[inline]
    pub(crate) fn with_sign(self, negative: bool) -> Self {
        Self { negative: negative && !self.is_zero() && !self.is_nan(), ..self }
    }

    /// self·2^`scale`, exactly.
    pub(crate) fn scaled(self, scale: i32) -> Self {
        if self.is_ordinary() { Self { exponent: self.exponent + scale, ..self } } else { self }
    }

    #[inline]
    pub(super) fn magnitude(self) -> (i32, u64, u64) {
        (self.exponent, self.high, self.low)
    }

    /// The nearest `f64`.
    #[inline]
    pub fn to_f64(self) -> f64 {
        self.to_f64_rounding(Mode::Even)
    }

    #[inline]
    pub(crate) fn to_f64_rounding(self, mode: Mode) -> f64 {
        if self.low == 0 && self.high << 53 == 0 && (-1022..=1023).contains(&self.exponent) {
            let magnitude = (((self.exponent + 1022) as u64) << 52) + (self.high >> 11);
            f64::from_bits(u64::from(self.negative) << 63 | magnitude)
        } else {
            self.unusual_to_f64(mode)
        }
    }

    /// For a value that is not a normal `f64`.
    fn unusual_to_f64(self, mode: Mode) -> f64 {
        if self.is_zero() {
            return 0.0;
        }
        let value = Rounding::new(Format::FP64, mode).round(self);
        let magnitude = match value.exponent {
            _ if value.is_nan() => return f64::NAN,
            _ if value.is_zero() => 0,
            1024.. => f64::INFINITY.to_bits(),
            -1022.. => return value.to_f64(),
            exponent => value.high >> (11 - 1022 - exponent),
        };
        f64::from_bits(u64::from(value.negative) << 63 | magnitude)
    }

    /// The same value as an `f32`, for values of [narrow](Format::is_narrow) formats.
    #[inline]
    pub(crate) fn to_f32(self) -> f32 {
        self.to_f64() as f32
    }

    /// The exact value of a finite number.
    pub(crate) fn to_rational(self) -> Rational {
        debug_assert!(self.is_finite());
        if !self.is_ordinary() {
            return Rational::ZERO;
        }
        let (odd, scale) = self.odd_parts();
        let magnitude = Rational::from(odd) * power_of_two(scale.into());
        if self.negative { -magnitude } else { magnitude }
    }
}

impl From<f64> for Value {
    #[inline]
    fn from(number: f64) -> Self {
        let bits = number.to_bits();
        let (negative, fraction) = (bits >> 63 == 1, bits << 12 >> 12);
        match (bits >> 52 & 0x7ff) as i32 {
            0 => Self::from_parts(negative, fraction.into(), -1074),
            0x7ff if fraction == 0 => Self::INFINITY.with_sign(negative),
            0x7ff => Self::NAN,
            field => {
                Self { high: 1 << 63 | fraction << 11, low: 0, exponent: field - 1023, negative }
            }
        }
    }
}

impl From<f32> for Value {
    #[inline]
    fn from(number: f32) -> Self {
        f64::from(number).into()
    }
}

impl Neg for Value {
    type Output = Self;

    #[inline]
    fn neg(self) -> Self {
        self.with_sign(!self.negative)
    }
}

impl Ord for Value {
    #[inline]
    fn cmp(&self, other: &Self) -> Ordering {
        match (self.negative, other.negative) {
            (false, false) => self.magnitude().cmp(&other.magnitude()),
            (true, true) => other.magnitude().cmp(&self.magnitude()),
            (negative, _) => {
                if negative {
                    Ordering::Less
                } else {
                    Ordering::Greater
                }
            }
        }
    }
}

impl PartialOrd for Value {
    #[inline]
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let sign = if self.negative { "-" } else { "" };
        let text = if self.is_nan() {
            "nan".to_owned()
        } else if !self.is_finite() {
            format!("{sign}inf")
        } else if self.is_zero() {
            "0x0p+0".to_owned()
        } else {
            let digits = format!("1.{:032x}", self.significand() << 1);
            let digits = digits.trim_end_matches('0').trim_end_matches('.');
            format!("{sign}0x{digits}p{:+}", self.exponent)
        };
        f.pad(&text)
    }
}

impl fmt::Debug for Value {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// Reads what `Display` writes. To round a number into a format, parse a [`Real`].
impl FromStr for Value {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match text {
            "nan" => Ok(Self::NAN),
            "inf" => Ok(Self::INFINITY),
            "-inf" => Ok(-Self::INFINITY),
            _ => match Real::parse(text, Self::MAX_EXPONENT.into())?.as_value() {
                Some(value) => Ok(value),
                None => refuse!("{} is not a value of any format", quote(text)),
            },
        }
    }
}

serde_as_text!(Value);
