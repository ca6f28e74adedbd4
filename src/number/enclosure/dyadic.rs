//! Binary numbers of any length and nearly any size, with operations rounded down or up.

use std::cmp::Ordering;
use std::ops::Neg;

use dashu_base::{BitTest, DivRemEuclid, Sign, SquareRootRem, UnsignedAbs};
use dashu_int::IBig;

use crate::number::{Rational, Rounding, Value, power_of_two};

/// Results keep their exponent within this many bits, which holds exp(x) for every fp128 x.
pub(super) const EXPONENT_BITS: usize = 16_400;

/// `odd`·2^`exponent`, or zero, whose fields are both zero.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Dyadic {
    odd: IBig,
    exponent: IBig,
}

/// A directed rounding: to `bits` significant bits, and up or down.
#[derive(Clone, Copy)]
pub(super) struct Directed {
    pub bits: usize,
    pub up: bool,
}

impl Dyadic {
    pub const ZERO: Self = Self { odd: IBig::ZERO, exponent: IBig::ZERO };
    pub const ONE: Self = Self { odd: IBig::ONE, exponent: IBig::ZERO };

    pub fn new(integer: impl Into<IBig>, exponent: impl Into<IBig>) -> Self {
        let integer = integer.into();
        match integer.trailing_zeros() {
            None => Self::ZERO,
            Some(zeros) => Self { odd: integer >> zeros, exponent: exponent.into() + zeros },
        }
    }

    /// Infinity is a power of two so far out of range that no sum, product, quotient or root brings
    /// it back. So those operations need no special case for it.
    pub fn infinity() -> Self {
        Self::new(1, IBig::ONE << (EXPONENT_BITS + 8))
    }

    pub fn is_infinite(&self) -> bool {
        self.exponent.bit_len() > EXPONENT_BITS + 4
    }

    pub fn is_zero(&self) -> bool {
        self.odd.is_zero()
    }

    pub fn is_negative(&self) -> bool {
        self.odd.sign() == Sign::Negative
    }

    pub fn is_positive(&self) -> bool {
        !self.is_zero() && !self.is_negative()
    }

    /// The least n with |self| < 2^n, for a number other than zero.
    pub fn top(&self) -> IBig {
        &self.exponent + self.odd.bit_len()
    }

    /// [`Self::top`], saturated at ±[`SATURATED`]. Zero gives -[`SATURATED`].
    pub fn magnitude(&self) -> isize {
        if self.is_zero() { -SATURATED } else { saturated(&self.top()) }
    }

    /// self·2^`scale`, exactly.
    pub fn scaled(self, scale: impl Into<IBig>) -> Self {
        Self::new(self.odd, self.exponent + scale.into())
    }

    /// ⌊self·2^`places`⌋, which the caller knows to be of moderate size.
    pub fn floor(&self, places: usize) -> IBig {
        match saturated(&self.exponent) + places as isize {
            left @ 0.. => &self.odd << left as usize,
            right => &self.odd >> right.unsigned_abs().min(self.odd.bit_len()),
        }
    }

    pub fn ceil(&self, places: usize) -> IBig {
        -(-self.clone()).floor(places)
    }

    /// The exact value, which the caller knows to be of moderate size.
    pub fn to_rational(&self) -> Rational {
        Rational::from(self.odd.clone()) * power_of_two(saturated(&self.exponent) as i64)
    }

    pub fn to_value(&self, rounding: &Rounding) -> Value {
        rounding.round_scaled(&self.odd, saturated(&self.exponent) as i64)
    }

    pub fn round(self, to: Directed) -> Self {
        let short = match self.odd.bit_len().saturating_sub(to.bits) {
            0 => self,
            // An odd number always loses a set bit, and a shift rounds down.
            excess => Self::new((self.odd >> excess) + u8::from(to.up), self.exponent + excess),
        };
        if short.exponent.bit_len() > EXPONENT_BITS { short.into_range(to.up) } else { short }
    }

    /// Rounds a number whose exponent has more than [`EXPONENT_BITS`] bits.
    #[cold]
    fn into_range(self, up: bool) -> Self {
        let edge = IBig::ONE << (EXPONENT_BITS - 1);
        let size = match (self.exponent.sign(), up != self.is_negative()) {
            (Sign::Positive, true) => Self::infinity(),
            (Sign::Positive, false) => Self::new(1, edge),
            (Sign::Negative, true) => Self::new(1, -edge),
            (Sign::Negative, false) => Self::ZERO,
        };
        if self.is_negative() { -size } else { size }
    }

    pub fn add(&self, other: &Self, to: Directed) -> Self {
        if self.is_zero() || other.is_zero() {
            return if self.is_zero() { other } else { self }.clone().round(to);
        }
        let (high, low) =
            if self.exponent > other.exponent { (self, other) } else { (other, self) };
        let gap = saturated(&(&high.exponent - &low.exponent)) as usize;
        // Beyond this gap only the sign of the smaller term affects the rounded sum.
        let gap = gap.min(low.odd.bit_len() + to.bits + 2);
        Self::new((&high.odd << gap) + &low.odd, &high.exponent - gap).round(to)
    }

    pub fn mul(&self, other: &Self, to: Directed) -> Self {
        Self::new(&self.odd * &other.odd, &self.exponent + &other.exponent).round(to)
    }

    /// The divisor must be above zero.
    pub fn div(&self, other: &Self, to: Directed) -> Self {
        let shift = (to.bits + other.odd.bit_len()).saturating_sub(self.odd.bit_len());
        let (floor, rest) = (&self.odd << shift).div_rem_euclid(&other.odd);
        let quotient = floor + u8::from(to.up && !rest.is_zero());
        Self::new(quotient, &self.exponent - &other.exponent - shift).round(to)
    }

    /// The number must not be negative.
    pub fn sqrt(&self, to: Directed) -> Self {
        let shift = (2 * to.bits).saturating_sub(self.odd.bit_len());
        let shift = shift + usize::from((&self.exponent - shift).bit(0));
        let (floor, rest) = ((&self.odd).unsigned_abs() << shift).sqrt_rem();
        let root = floor + u8::from(to.up && !rest.is_zero());
        Self::new(root, (&self.exponent - shift) >> 1).round(to)
    }
}

/// Far beyond the length of any number in memory, yet safe to add to itself.
const SATURATED: isize = isize::MAX / 4;

fn saturated(integer: &IBig) -> isize {
    let far = if integer.sign() == Sign::Negative { -SATURATED } else { SATURATED };
    isize::try_from(integer).map_or(far, |small| small.clamp(-SATURATED, SATURATED))
}

impl From<Value> for Dyadic {
    fn from(value: Value) -> Self {
        let size = match value {
            _ if value.is_zero() => Self::ZERO,
            _ if value.is_finite() => Self::new(value.significand(), value.exponent() - 127),
            _ => Self::infinity(),
        };
        if value.is_negative() { -size } else { size }
    }
}

impl Neg for Dyadic {
    type Output = Self;

    fn neg(self) -> Self {
        Self { odd: -self.odd, ..self }
    }
}

impl Ord for Dyadic {
    fn cmp(&self, other: &Self) -> Ordering {
        let by_sign = self.odd.signum().cmp(&other.odd.signum());
        let by_top = || {
            let order = self.top().cmp(&other.top());
            if self.is_negative() { order.reverse() } else { order }
        };
        let by_bits =
            || (&self.odd << other.odd.bit_len()).cmp(&(&other.odd << self.odd.bit_len()));
        by_sign.then_with(by_top).then_with(by_bits)
    }
}

impl PartialOrd for Dyadic {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}
