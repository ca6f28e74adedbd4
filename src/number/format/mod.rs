//! Formats, as data.

mod name;

use super::{Arithmetic, Mode, Real, Taper, Value};

/// A set of values. Parse one from a name such as `fp16`, `p3q4`, `fixed16i6` or `posit8`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Format {
    layout: Layout,
    /// With `emin`, it describes a float that has every value: see [`Self::envelope`].
    fraction_bits: u32,
    /// Zero for a float whose exponent is unbounded.
    exponent_bits: u32,
    emin: i32,
    largest: Value,
    overflow: Overflow,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Layout {
    Float,
    /// One binade, subnormals that are as far apart, and one more value below the least of those.
    Fixed,
    Tapered(Taper),
}

/// How the values of a format are spaced.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Family {
    /// As in IEEE 754, with one precision at every size.
    Float,
    /// Evenly.
    Fixed,
    /// With less precision the farther they are from 1, as posits and HiFloat8 are.
    Tapered,
}

/// What a result becomes when it is too large for its format.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Overflow {
    /// An infinity of its sign.
    Infinity,
    /// NaN.
    Nan,
    /// The largest value of its sign.
    Saturate,
    /// The value that has the same last bits, as in two's complement. An infinity becomes NaN.
    Wrap,
}

impl Format {
    /// IEEE 754 binary16.
    pub const FP16: Self = Self::ieee(10, 5);
    /// bfloat16.
    pub const BF16: Self = Self::ieee(7, 8);
    /// IEEE 754 binary32.
    pub const FP32: Self = Self::ieee(23, 8);
    /// IEEE 754 binary64.
    pub const FP64: Self = Self::ieee(52, 11);
    pub(crate) const FP128: Self = Self::ieee(112, 15);
    pub(crate) const TF32: Self = Self::ieee(10, 8);
    pub(crate) const E5M2: Self = Self::ieee(2, 5);
    pub(crate) const E4M3FN: Self = Self::finite(3, 4, -6, 0b1110, 8, Overflow::Nan);
    pub(crate) const E2M3FN: Self = Self::finite(3, 2, 0, 0b1111, 2, Overflow::Saturate);
    pub(crate) const E2M1FN: Self = Self::finite(1, 2, 0, 0b11, 2, Overflow::Saturate);
    /// The powers of two that scale a block, and zero.
    pub(crate) const E8M0: Self = Self::finite(0, 8, -127, 1, 127, Overflow::Saturate);
    /// The values of fp32 that C can cast to 32 bits. Any other is NaN.
    pub(crate) const CASTABLE: Self = Self::finite(23, 8, -126, (1 << 24) - 1, 30, Overflow::Nan);
    /// Holds every value of every format.
    pub(crate) const WIDEST: Self = Self::unbounded(112);
    /// Has exactly the integers among the values of `WIDEST`: its subnormals are 1 apart.
    pub(crate) const INTEGERS: Self =
        Self::finite(112, 15, 112, (2 << 112) - 1, Value::MAX_EXPONENT, Overflow::Infinity);

    const fn finite(p: u32, q: u32, emin: i32, top: u128, emax: i32, overflow: Overflow) -> Self {
        let largest = Value::from_parts(false, top, emax - p as i32);
        Self { layout: Layout::Float, fraction_bits: p, exponent_bits: q, emin, largest, overflow }
    }

    /// So many `bits` in two's complement, of which `before` lie before the point.
    const fn fixed(bits: u32, before: i32) -> Self {
        let (p, emin) = (bits - 2, before - 2);
        Self {
            layout: Layout::Fixed,
            ..Self::finite(p, 0, emin, (2 << p) - 1, emin, Overflow::Wrap)
        }
    }

    /// No finite result overflows a posit, so its `overflow` is only what an infinity becomes.
    const fn tapered(taper: Taper) -> Self {
        let (exponent_bits, overflow) = match taper {
            Taper::Posit { exponent_bits, .. } => (exponent_bits as u32, Overflow::Nan),
            Taper::HiFloat8 => (4, Overflow::Infinity),
        };
        let ([least, most], p) = (taper.exponents(), taper.fraction_bits(0));
        let p = if p < 0 { 0 } else { p };
        let envelope = Self::finite(p as u32, exponent_bits, least + p, 1 << p, most, overflow);
        Self { layout: Layout::Tapered(taper), ..envelope }
    }

    pub(crate) const fn ieee(p: u32, q: u32) -> Self {
        let emax = (1 << (q - 1)) - 1;
        Self::finite(p, q, 1 - emax, (2 << p) - 1, emax, Overflow::Infinity)
    }

    /// The integers up to ±(2^(`bits`-1) - 1): one binade, and subnormals that are as far apart.
    pub(crate) const fn integer(bits: u32) -> Self {
        let p = bits - 2;
        Self::finite(p, 1, p as i32, (2 << p) - 1, p as i32, Overflow::Saturate)
    }

    /// [Integers](Self::integer), scaled so that their one binade runs from 1 to 2.
    pub(crate) fn below_two(self) -> Self {
        Self { emin: 0, largest: self.largest.scaled(-self.emin), ..self }
    }

    /// Whether it is [integers](Self::integer).
    pub(crate) fn is_integers(self) -> bool {
        self.exponent_bits == 1 && self == Self::integer(self.fraction_bits + 2)
    }

    /// IEEE P3109's signed format with `p` fraction bits and `q` exponent bits. Its only NaN has the
    /// code of -0, so the top binade holds numbers, but for an infinity at its end if it has one.
    const fn p3109(p: u32, q: u32, overflow: Overflow) -> Self {
        let (bias, has_infinity) = (1 << (q - 1), matches!(overflow, Overflow::Infinity));
        Self::finite(p, q, 1 - bias, (2 << p) - 1 - has_infinity as u128, bias - 1, overflow)
    }

    pub(crate) fn is_p3109(self) -> bool {
        let Self { fraction_bits: p, exponent_bits: q, overflow, .. } = self;
        p > 0
            && q > 0
            && p + q < 16
            && overflow != Overflow::Nan
            && self == Self::p3109(p, q, overflow)
    }

    /// The values of fp32 that have at most `p` fraction bits, its subnormals included.
    pub(crate) const fn singles_with(p: u32) -> Self {
        Self::finite(p, 8, p as i32 - 149, (2 << p) - 1, 127, Overflow::Infinity)
    }

    /// The same exponents, with `more` fraction bits, if a value can have so many.
    pub(crate) fn refined(self, more: u32) -> Option<Self> {
        let (p, emax) = (self.fraction_bits + more, self.largest.exponent());
        (p <= Self::WIDEST.fraction_bits).then(|| {
            Self::finite(p, self.exponent_bits, self.emin, (2 << p) - 1, emax, self.overflow)
        })
    }

    /// The float with the fewest bits that has every value of this format. Whatever holds for all
    /// values of a float with the same `fraction_bits` and `emin` so holds for those of any format.
    pub(crate) fn envelope(self) -> Self {
        match self.layout {
            Layout::Float => self,
            _ => Self { layout: Layout::Float, exponent_bits: 1, largest: -self.lowest(), ..self },
        }
    }

    /// Fixed point, with `more` bits before the point. A result that passes those too is NaN.
    pub(crate) fn widened(self, more: u32) -> Self {
        let more = more.min(Self::WIDEST.fraction_bits - self.fraction_bits);
        let wide = Self::fixed(self.fraction_bits + 2 + more, self.emin + 2 + more as i32);
        Self { overflow: Overflow::Nan, ..wide }
    }

    /// The same values, and as many more beyond the range as a [`Value`] can follow. A tapered format
    /// has no such values, and stays as it is.
    pub(crate) fn unlimited(self) -> Self {
        let Self { fraction_bits: p, exponent_bits: q, emin, .. } = self;
        match self.layout {
            Layout::Float => {
                Self::finite(p, q, emin, (2 << p) - 1, Value::MAX_EXPONENT, Overflow::Nan)
            }
            Layout::Fixed => self.widened(u32::MAX),
            Layout::Tapered(_) => self,
        }
    }

    /// The exponent of the smallest positive value, or of the machine's limit.
    #[inline]
    pub(crate) fn last_place(self) -> i32 {
        self.emin - self.fraction_bits as i32
    }

    /// The exponent of the last place of a value with this `exponent`. It never falls as that rises.
    pub(crate) fn last_place_at(self, exponent: i64) -> i64 {
        match self.layout {
            Layout::Float => exponent.max(self.emin.into()) - i64::from(self.fraction_bits),
            Layout::Fixed => self.last_place().into(),
            Layout::Tapered(taper) => {
                let [least, most] = taper.exponents();
                let exponent = exponent.clamp(least.into(), most.into());
                exponent - i64::from(taper.fraction_bits(exponent as i32).max(0))
            }
        }
    }

    /// No real result is NaN here, so NaN can stand for running out of machine exponent.
    pub(crate) const fn unbounded(p: u32) -> Self {
        Self::finite(p, 0, -Value::MAX_EXPONENT, (2 << p) - 1, Value::MAX_EXPONENT, Overflow::Nan)
    }

    /// How its values are spaced.
    #[inline]
    pub fn family(self) -> Family {
        match self.layout {
            Layout::Float => Family::Float,
            Layout::Fixed => Family::Fixed,
            Layout::Tapered(_) => Family::Tapered,
        }
    }

    #[inline]
    pub(crate) fn is_float(self) -> bool {
        self.layout == Layout::Float
    }

    #[inline]
    pub(crate) fn is_fixed(self) -> bool {
        self.layout == Layout::Fixed
    }

    pub(crate) fn is_posit(self) -> bool {
        matches!(self.taper(), Some(Taper::Posit { .. }))
    }

    #[inline]
    pub(crate) fn taper(self) -> Option<Taper> {
        if let Layout::Tapered(taper) = self.layout { Some(taper) } else { None }
    }

    /// P, the most bits that follow the leading one of a value. The precision is one more.
    pub fn fraction_bits(self) -> u32 {
        self.fraction_bits
    }

    /// Q, the most exponent bits that a value has; `None` where the exponent is unbounded.
    pub fn exponent_bits(self) -> Option<u32> {
        self.is_bounded().then_some(self.exponent_bits)
    }

    /// The width of a stored value; `None` where the exponent is unbounded.
    pub fn bits(self) -> Option<u32> {
        Some(match self.layout {
            Layout::Float => 1 + self.exponent_bits()? + self.fraction_bits,
            Layout::Fixed => 2 + self.fraction_bits,
            Layout::Tapered(Taper::Posit { bits, .. }) => bits.into(),
            Layout::Tapered(Taper::HiFloat8) => 8,
        })
    }

    /// For fixed point, the bits before the point, the sign included.
    pub fn integer_bits(self) -> Option<i32> {
        self.is_fixed().then_some(self.emin + 2)
    }

    /// The largest finite value; `None` where the exponent is unbounded.
    pub fn largest(self) -> Option<Value> {
        self.is_bounded().then_some(self.largest)
    }

    /// The smallest normal value; `None` unless it is a float with a bounded exponent.
    pub fn smallest_normal(self) -> Option<Value> {
        (self.is_float() && self.is_bounded()).then(|| Value::power_of_two(self.emin))
    }

    /// The smallest positive value; `None` where the exponent is unbounded.
    pub fn smallest(self) -> Option<Value> {
        self.is_bounded().then(|| Value::power_of_two(self.last_place()))
    }

    /// What overflow gives; `None` where the exponent is unbounded. In a posit only an infinity
    /// overflows.
    pub fn overflow(self) -> Option<Overflow> {
        self.is_bounded().then_some(self.overflow)
    }

    /// `number`, in the format's own rounding and with its own overflow. For a float that is the
    /// nearest value, with ties to even.
    pub fn round(self, number: &Real) -> Value {
        Arithmetic::from(self).nearest().round_real(number)
    }

    /// How it rounds where no `+round` is given.
    pub(crate) fn usual_mode(self) -> Mode {
        match self.layout {
            Layout::Fixed => Mode::Down,
            Layout::Tapered(Taper::HiFloat8) => Mode::Away,
            _ => Mode::Even,
        }
    }

    #[inline]
    pub(crate) fn is_bounded(self) -> bool {
        self.exponent_bits != 0 || !self.is_float()
    }

    /// The exponent of the smallest normal value, or of the machine's limit.
    pub(crate) fn emin(self) -> i32 {
        self.emin
    }

    /// The largest finite value, or the machine's limit.
    pub(crate) fn limit(self) -> Value {
        self.largest
    }

    /// The least finite value. In fixed point it lies one step below the opposite of the largest.
    #[inline]
    pub(crate) fn lowest(self) -> Value {
        if self.is_fixed() { -Value::power_of_two(self.emin + 1) } else { -self.largest }
    }

    /// The end of the range that has this sign.
    #[inline]
    pub(crate) fn end(self, negative: bool) -> Value {
        if negative { self.lowest() } else { self.largest }
    }

    /// Whether every value is an `f32`, as the fast engines need. They round by an `f32`'s exponent
    /// field, so they can't take P3109's formats of 8 exponent bits, whose lowest normal values are
    /// subnormal there.
    pub(crate) fn is_narrow(self) -> bool {
        Self::FP32.contains(self) && !(self.emin < Self::FP32.emin && self.is_p3109())
    }

    /// A format that contains both: one of them if possible, and otherwise a common wide one.
    pub(crate) fn hull(self, other: Self) -> Self {
        let mut candidates = [self, other, Self::FP32, Self::FP64].into_iter();
        candidates.find(|wide| wide.contains(self) && wide.contains(other)).unwrap_or(Self::WIDEST)
    }

    /// Whether every finite value of `other` is one of this format.
    pub(crate) fn contains(self, other: Self) -> bool {
        let has_precision = || match self.layout {
            Layout::Float => self.fraction_bits >= other.fraction_bits,
            Layout::Fixed => true,
            Layout::Tapered(taper) => (other.last_place()..=other.largest.exponent()).all(|at| {
                let of_even = || (i64::from(at) - other.last_place_at(at.into())) as i32;
                taper.fraction_bits(at)
                    >= other.taper().map_or_else(of_even, |t| t.fraction_bits(at))
            }),
        };
        self == other
            || (self.largest >= other.largest
                && self.lowest() <= other.lowest()
                && self.last_place() <= other.last_place()
                && has_precision())
    }
}
