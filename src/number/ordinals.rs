//! A format's finite values in ascending order: counting them, and stepping along them.

use dashu_int::UBig;

use super::{Format, Value};

impl Format {
    /// Every finite value, ascending. Empty where the exponent is unbounded.
    pub fn values(self) -> impl Iterator<Item = Value> {
        let first = self.is_bounded().then(|| self.lowest());
        std::iter::successors(first, move |&v| (v < self.limit()).then(|| self.advance(v, 1)))
    }

    /// How `value` is stored; `None` for NaN, and where the exponent is unbounded.
    pub fn bit_pattern(self, value: Value) -> Option<u128> {
        let (p, q) = (self.fraction_bits(), self.exponent_bits().filter(|_| !value.is_nan())?);
        if let Some(taper) = self.taper() {
            return Some(taper.bit_pattern(value).into());
        }
        if self.is_fixed() {
            let steps = self.steps(self.lowest(), self.round_into(value))?;
            return Some(steps ^ 2 << p);
        }
        let (binade, fraction) = match value.is_finite() {
            true => self.fields(self.round_into(value)),
            false => ((1 << q) - 1, if self.is_p3109() { (1 << p) - 1 } else { 0 }),
        };
        Some(u128::from(value.is_negative()) << (p + q) | binade << p | fraction)
    }

    fn round_into(self, value: Value) -> Value {
        super::Rounding::new(self, super::Mode::Zero).round(value)
    }

    /// The number of steps from zero to a magnitude, cut in two after its last P bits. In IEEE 754
    /// those are its exponent and fraction fields.
    #[inline]
    fn fields(self, value: Value) -> (u128, u128) {
        let p = self.fraction_bits();
        if let Some(taper) = self.taper() {
            let rank = u128::from(taper.rank(value));
            return (rank >> p, rank & ((1 << p) - 1));
        }
        let above = i64::from(value.exponent()) - i64::from(self.emin());
        match above {
            _ if value.is_zero() => (0, 0),
            0.. => (above as u128 + 1, (value.significand() << 1).unbounded_shr(128 - p)),
            _ => (0, value.significand() >> (127 - p + above.unsigned_abs() as u32)),
        }
    }

    #[inline]
    fn value_of(self, negative: bool, binade: u128, fraction: u128) -> Value {
        let p = self.fraction_bits();
        if let Some(taper) = self.taper() {
            return taper.magnitude((binade << p | fraction) as u64).with_sign(negative);
        }
        let leading = u128::from(binade > 0) << p;
        Value::from_parts(
            negative,
            leading | fraction,
            self.emin() + binade.max(1) as i32 - 1 - p as i32,
        )
    }

    /// The number of steps from `lo` up to `hi`; `None` where that is infinite or 2^128 or more.
    #[inline]
    pub(crate) fn steps(self, lo: Value, hi: Value) -> Option<u128> {
        if lo == hi {
            return Some(0);
        }
        if self.is_endless(lo, hi) {
            return None;
        }
        let between = |small: Value, large: Value| {
            let (from, to) = (self.fields(small), self.fields(large));
            let (binade, borrow) = (1 << self.fraction_bits(), u128::from(to.1 < from.1));
            Some((to.0 - from.0 - borrow).checked_mul(binade)? + (borrow * binade + to.1 - from.1))
        };
        match (lo.is_negative(), hi.is_negative()) {
            (false, _) => between(lo, hi),
            (true, true) => between(hi, lo),
            (true, false) => between(Value::ZERO, lo)?.checked_add(between(Value::ZERO, hi)?),
        }
    }

    /// The number of values from `lo` to `hi`, both included; `None` where that is infinite.
    pub(crate) fn count(self, lo: Value, hi: Value) -> Option<UBig> {
        if lo != hi && self.is_endless(lo, hi) {
            return None;
        }
        let rank = |value: Value| {
            let (binade, fraction) = self.fields(value);
            dashu_base::Sign::from(value.is_negative())
                * ((UBig::from(binade) << self.fraction_bits() as usize) + fraction)
        };
        UBig::try_from(rank(hi) - rank(lo) + 1u8).ok()
    }

    /// An unbounded format has infinitely many values beside zero.
    #[inline]
    pub(crate) fn is_endless(self, lo: Value, hi: Value) -> bool {
        !self.is_bounded() && lo <= Value::ZERO && Value::ZERO <= hi
    }

    /// The value `steps` places above `value`, which must exist.
    #[inline]
    pub(crate) fn advance(self, value: Value, steps: u128) -> Value {
        let p = self.fraction_bits();
        let (binade, fraction) = self.fields(value);
        let (binades, rest) = (steps >> p, steps & ((1 << p) - 1));
        if !value.is_negative() {
            let carry = (fraction + rest) >> p;
            self.value_of(false, binade + binades + carry, fraction + rest - (carry << p))
        } else if (binades, rest) <= (binade, fraction) {
            let borrow = u128::from(rest > fraction);
            self.value_of(true, binade - binades - borrow, fraction + (borrow << p) - rest)
        } else {
            self.advance(Value::ZERO, steps - (binade << p | fraction))
        }
    }

    /// The value just below `value`, which must exist.
    pub(crate) fn previous(self, value: Value) -> Value {
        -self.advance(-value, 1)
    }
}
