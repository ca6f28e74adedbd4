//! Rounded operations in integers: special cases, exact work with a sticky bit, then one rounding.

mod sparse;
mod wrapping;

use std::ops::{Add, BitAnd, BitOr, Shl, Shr, Sub};

use dashu_base::{BitTest, DivRem, Sign, UnsignedAbs};
use dashu_int::{IBig, UBig};

use super::{Binary, Format, Overflow, Rational, Real, Value, power_of_two};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Mode {
    /// To nearest, ties to even. For a posit it is the nearest code, and never zero.
    Even,
    /// To nearest, ties away from zero.
    Away,
    Zero,
    Up,
    Down,
    Odd,
}

/// All that decides how an exact result becomes a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Rounding {
    pub format: Format,
    pub mode: Mode,
    /// Applies where the mode doesn't round an overflow back to the largest value.
    pub overflow: Overflow,
    /// Whether `overflow` applies in every mode, as it does in fixed point.
    pub is_strict: bool,
    /// Whether a result that is subnormal after rounding becomes zero.
    pub flush: bool,
}

/// An unsigned integer that holds a significand at its top.
trait Word:
    Copy
    + Ord
    + From<bool>
    + Into<u128>
    + Add<Output = Self>
    + Sub<Output = Self>
    + BitAnd<Output = Self>
    + BitOr<Output = Self>
    + Shl<u32, Output = Self>
    + Shr<u32, Output = Self>
{
    const BITS: u32;
    fn significand_of(value: Value) -> Self;
    fn leading_zeros(self) -> u32;

    /// Shifts right, and sets the last bit if any set bit is lost.
    #[inline(always)]
    fn shift_sticky(self, distance: u32) -> Self {
        // At BITS - 1 only the top bit is left, in the sticky bit's place, as for any longer shift.
        let distance = distance.min(Self::BITS - 1);
        let kept = self >> distance;
        kept | Self::from(kept << distance != self)
    }
}

impl Word for u64 {
    const BITS: u32 = 64;
    fn significand_of(value: Value) -> Self {
        value.high
    }
    fn leading_zeros(self) -> u32 {
        self.leading_zeros()
    }
}

impl Word for u128 {
    const BITS: u32 = 128;
    fn significand_of(value: Value) -> Self {
        value.significand()
    }
    fn leading_zeros(self) -> u32 {
        self.leading_zeros()
    }
}

/// Up to this P, a `u64` leaves room for a carry, two guard bits and a sticky bit.
const SHORT_FRACTION_BITS: u32 = 55;

/// Whether these values have at most `SHORT_FRACTION_BITS` fraction bits.
#[inline(always)]
fn are_short(a: Value, b: Value) -> bool {
    a.low | b.low | (a.high | b.high) << (SHORT_FRACTION_BITS + 1) == 0
}

/// A copy that the compiler can't merge with `value`. A call passes values in memory, and would
/// otherwise keep them there on every other branch too.
#[inline(always)]
fn detached(value: Value) -> Value {
    Value { exponent: std::hint::black_box(value.exponent), ..value }
}

// `add` and `mul` are inlined whole, so that their values stay in registers.
impl Rounding {
    /// Plain fp32, in which scales are worked out.
    pub const SINGLE: Self = Self {
        format: Format::FP32,
        mode: Mode::Even,
        overflow: Overflow::Infinity,
        is_strict: false,
        flush: false,
    };

    /// With the format's own overflow, but for wrapping, which only an arithmetic does. So no larger
    /// number rounds to a smaller value.
    pub fn new(format: Format, mode: Mode) -> Self {
        let overflow = match format.overflow() {
            Some(Overflow::Wrap) => Overflow::Saturate,
            own => own.unwrap_or(Overflow::Nan),
        };
        Self { format, mode, overflow, ..Self::SINGLE }
    }

    /// How values are loaded and functions are rounded, where operations round as this does: to
    /// nearest in the format's own way. Fixed point has one mode for everything.
    pub fn to_nearest(self) -> Self {
        Self {
            mode: if self.format.is_fixed() { self.mode } else { self.format.usual_mode() },
            ..self
        }
    }

    /// The same, but no overflow gives a finite value.
    pub fn trapping(self) -> Self {
        let overflow =
            if self.overflow == Overflow::Infinity { self.overflow } else { Overflow::Nan };
        Self { overflow, is_strict: true, ..self }
    }

    /// Whether some overflow gives a finite value.
    pub fn hides_overflow(&self) -> bool {
        let beyond = self.format.limit().scaled(2);
        !self.format.is_posit() && [beyond, -beyond].iter().any(|&x| self.round(x).is_finite())
    }

    /// Whether this leaves every result of `other` as it is.
    pub fn keeps(&self, other: &Self) -> bool {
        let subnormal_bits = if other.flush { 0 } else { other.format.fraction_bits() as i32 };
        self.format.contains(other.format)
            && (!self.flush || self.format.emin() <= other.format.emin() - subnormal_bits)
            && (self.overflow == Overflow::Infinity || other.overflow != Overflow::Infinity)
    }

    #[inline]
    pub fn round(&self, value: Value) -> Value {
        if self.wraps() {
            self.wrapped(|unlimited| unlimited.round(value), || value.to_rational(), &[value])
        } else if value.is_ordinary() {
            self.pack(value.negative, value.exponent, value.significand())
        } else {
            self.pass(value)
        }
    }

    pub fn round_real(&self, number: &Real) -> Value {
        match number.as_value() {
            Some(value) => self.round(value),
            None => self.round_rational(&number.to_rational()),
        }
    }

    pub fn round_rational(&self, number: &Rational) -> Value {
        if self.wraps() {
            return self.wrap_rational(number);
        }
        let (numerator, denominator) = (number.numerator().unsigned_abs(), number.denominator());
        // Scaled so, the quotient has 127 or 128 bits.
        let shift = 127 + denominator.bit_len() as i64 - numerator.bit_len() as i64;
        let (quotient, remainder) = match usize::try_from(shift) {
            Ok(left) => (numerator << left).div_rem(denominator),
            Err(_) => numerator.div_rem(denominator << shift.unsigned_abs() as usize),
        };
        let sticky = quotient | UBig::from(!remainder.is_zero());
        self.round_scaled(&(number.sign() * sticky), -shift)
    }

    /// Rounds `integer`·2^`scale`.
    pub fn round_scaled(&self, integer: &IBig, scale: i64) -> Value {
        if self.wraps() {
            return self.wrap_rational(&(power_of_two(scale) * integer));
        }
        let magnitude = integer.unsigned_abs();
        let Some(zeros) = magnitude.trailing_zeros() else { return Value::ZERO };
        let length = magnitude.bit_len();
        let excess = length.saturating_sub(128);
        let top = u128::try_from(magnitude >> excess).expect("128 bits are left");
        let significand = top << top.leading_zeros() | u128::from(zeros < excess);
        let far = 2 * i64::from(Value::MAX_EXPONENT);
        let exponent = (scale + length as i64 - 1).clamp(-far, far) as i32;
        self.pack(integer.sign() == Sign::Negative, exponent, significand)
    }

    #[inline(always)]
    pub fn add(&self, a: Value, b: Value) -> Value {
        if self.wraps() {
            detached(self.wrap_result(detached(a), Binary::Add, detached(b)))
        } else if !(a.is_finite() && b.is_finite()) {
            self.pass(special_sum(a, b))
        } else if are_short(a, b) && self.format.fraction_bits() <= SHORT_FRACTION_BITS {
            self.add_finite::<u64>(a, b)
        } else {
            self.add_finite::<u128>(a, b)
        }
    }

    #[inline(always)]
    pub fn mul(&self, a: Value, b: Value) -> Value {
        if self.wraps() {
            detached(self.wrap_result(detached(a), Binary::Mul, detached(b)))
        } else if !(a.is_ordinary() && b.is_ordinary()) {
            self.pass(special_product(a, b))
        } else if are_short(a, b) && self.format.fraction_bits() <= SHORT_FRACTION_BITS {
            let product = u128::from(a.high) * u128::from(b.high);
            let top = (product >> 64) as u64 | u64::from(product as u64 != 0);
            self.normalize(a.negative != b.negative, a.exponent + b.exponent + 1, top)
        } else {
            self.mul_long(a, b)
        }
    }

    /// `a` / `b`. Zero counts as +0.
    pub fn div(&self, a: Value, b: Value) -> Value {
        let negative = a.negative != b.negative;
        if self.wraps() {
            self.wrap_result(a, Binary::Div, b)
        } else if !(a.is_ordinary() && b.is_ordinary()) {
            let reciprocal = match b {
                _ if b.is_zero() => Value::INFINITY,
                _ if b.is_finite() || b.is_nan() => b,
                _ => Value::ZERO,
            };
            self.pass(special_product(a, reciprocal))
        } else if are_short(a, b) && self.format.fraction_bits() <= SHORT_FRACTION_BITS {
            // The quotient has 63 or 64 bits.
            let (dividend, divisor) = (u128::from(a.high) << 63, u128::from(b.high));
            let quotient = (dividend / divisor) as u64 | u64::from(dividend % divisor != 0);
            self.normalize(negative, a.exponent - b.exponent, quotient)
        } else {
            let dividend = UBig::from(a.significand()) << 128;
            let (quotient, remainder) = dividend.div_rem(UBig::from(b.significand()));
            let sticky = quotient | UBig::from(!remainder.is_zero());
            let scale = i64::from(a.exponent - b.exponent) - 128;
            self.round_scaled(&(Sign::from(negative) * sticky), scale)
        }
    }

    /// `a`·`b` + `c`, rounded once.
    pub fn mul_add(&self, a: Value, b: Value, c: Value) -> Value {
        if self.wraps() {
            let exact = || a.to_rational() * b.to_rational() + c.to_rational();
            return self.wrapped(|unlimited| unlimited.mul_add(a, b, c), exact, &[a, b, c]);
        }
        if !(a.is_ordinary() && b.is_ordinary()) {
            return self.add(special_product(a, b), c);
        }
        let negative = a.negative != b.negative;
        if are_short(a, b) {
            // Two factors of 56 bits have a product that a `Value` holds exactly.
            let product = u128::from(a.high) * u128::from(b.high);
            return self
                .add(Value::from_parts(negative, product, a.exponent + b.exponent - 126), c);
        }
        if !c.is_ordinary() {
            return if c.is_zero() { self.mul_long(a, b) } else { self.pass(c) };
        }
        let product = Sign::from(negative) * (UBig::from(a.significand()) * b.significand());
        let addend = Sign::from(c.negative) * UBig::from(c.significand());
        let mut terms = [(a.exponent + b.exponent - 254, product), (c.exponent - 127, addend)];
        terms.sort_by_key(|term| term.0);
        let [(low_scale, low), (high_scale, high)] = terms;
        // From this far below, the smaller term is only a sticky bit, wherever it stands.
        let distance = (high_scale - low_scale).min(400);
        self.round_scaled(&((high << distance as usize) + low), (high_scale - distance).into())
    }

    /// Zero and NaN stay. An infinity that meets a format without one overflows.
    #[inline(always)]
    fn pass(&self, special: Value) -> Value {
        if special.exponent == Value::INFINITY.exponent {
            self.overflowed(special.negative)
        } else {
            special
        }
    }

    #[inline(always)]
    fn add_finite<W: Word>(&self, a: Value, b: Value) -> Value {
        let exponent = a.exponent.max(b.exponent);
        // One bit is left free for the carry. Bits are lost only from two places apart, where at
        // most one cancels, so the sticky bit stays below the rounding position.
        let align = |v: Value| W::significand_of(v).shift_sticky(exponent.abs_diff(v.exponent) + 1);
        let (x, y) = (align(a), align(b));
        let (large, small) = (x.max(y), x.min(y));
        let negative = std::hint::select_unpredictable(x > y, a.negative, b.negative);
        let sum =
            std::hint::select_unpredictable(a.negative == b.negative, large + small, large - small);
        if sum == W::from(false) {
            Value::ZERO
        } else {
            self.normalize(negative, exponent + 1, sum)
        }
    }

    #[inline(always)]
    fn mul_long(&self, a: Value, b: Value) -> Value {
        let wide = |x: u64, y: u64| u128::from(x) * u128::from(y);
        let lowest = wide(a.low, b.low);
        let first = wide(a.high, b.low) + (lowest >> 64);
        let second = wide(a.low, b.high) + u128::from(first as u64);
        let top = wide(a.high, b.high) + (first >> 64) + (second >> 64);
        let sticky = u128::from(second as u64 | lowest as u64 != 0);
        self.normalize(a.negative != b.negative, a.exponent + b.exponent + 1, top | sticky)
    }

    /// Rounds a word other than zero, whose top bit, set or not, has the weight 2^`exponent`.
    #[inline(always)]
    fn normalize<W: Word>(&self, negative: bool, exponent: i32, word: W) -> Value {
        let shift = word.leading_zeros();
        self.pack(negative, exponent - shift as i32, word << shift)
    }

    /// The one rounding routine. `significand` has its top bit set, and ends in a sticky bit.
    #[inline(always)]
    fn pack<W: Word>(&self, negative: bool, mut exponent: i32, mut significand: W) -> Value {
        let (zero, one) = (W::from(false), W::from(true));
        let (emin, mut precision) = (self.format.emin(), self.format.fraction_bits() + 1);
        if let Some(taper) = self.format.taper() {
            match taper.fraction_bits(exponent) {
                bits @ 1.. => precision = bits as u32 + 1,
                _ => {
                    let significand = significand.into() << (128 - W::BITS);
                    return detached(self.pack_sparse(taper, negative, exponent, significand));
                }
            }
        } else if exponent < emin {
            if !self.format.is_bounded() {
                return Value::NAN;
            }
            significand = significand.shift_sticky((emin - exponent) as u32);
            exponent = emin;
        } else if exponent > emin && self.format.is_fixed() {
            // The lowest value starts this binade, and what lies beyond it has the same steps.
            precision += 1;
        }
        let (kept, rest) = (significand >> (W::BITS - precision), significand << precision);
        let half = one << (W::BITS - 1);
        let increment = match self.mode {
            Mode::Even => rest | (kept & one) > half,
            Mode::Away => rest >= half,
            Mode::Zero => false,
            Mode::Up => rest != zero && !negative,
            Mode::Down => rest != zero && negative,
            Mode::Odd => rest != zero && kept & one == zero,
        };
        let rounded = kept + W::from(increment);
        if rounded == zero {
            return Value::ZERO;
        }
        let shift = rounded.leading_zeros();
        let exponent = exponent + (W::BITS - precision) as i32 - shift as i32;
        let significand = (rounded << shift).into() << (128 - W::BITS);
        let value =
            Value { high: (significand >> 64) as u64, low: significand as u64, exponent, negative };
        let largest = self.format.limit();
        if exponent >= largest.exponent && value.abs() > self.format.end(negative).abs() {
            self.too_large(negative)
        } else if exponent < emin && self.flush {
            Value::ZERO
        } else {
            value
        }
    }

    #[inline(always)]
    fn too_large(&self, negative: bool) -> Value {
        let toward_zero = match self.mode {
            Mode::Even | Mode::Away => false,
            Mode::Zero | Mode::Odd => true,
            Mode::Up => negative,
            Mode::Down => !negative,
        };
        if toward_zero && !self.is_strict && self.format.is_bounded() {
            self.format.end(negative)
        } else {
            self.overflowed(negative)
        }
    }

    #[inline(always)]
    fn overflowed(&self, negative: bool) -> Value {
        match self.overflow {
            Overflow::Infinity => Value::INFINITY.with_sign(negative),
            Overflow::Nan | Overflow::Wrap => Value::NAN,
            Overflow::Saturate => self.format.end(negative),
        }
    }
}

/// The exact sum where a term is infinite or NaN.
#[inline(always)]
fn special_sum(a: Value, b: Value) -> Value {
    match (a.is_finite(), b.is_finite()) {
        (true, _) => b,
        (_, true) => a,
        _ if a == b => a,
        _ => Value::NAN,
    }
}

/// The exact product where a factor is zero, infinite or NaN.
#[inline(always)]
pub(super) fn special_product(a: Value, b: Value) -> Value {
    if a.is_finite() && b.is_finite() {
        Value::ZERO
    } else if a.is_nan() || b.is_nan() || a.is_zero() || b.is_zero() {
        Value::NAN
    } else {
        Value::INFINITY.with_sign(a.negative != b.negative)
    }
}
