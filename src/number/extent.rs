//! The range of a set of values.

use serde::{Deserialize, Serialize};

use super::Value;

/// A set of values in brief: the ends of those that are not NaN, and whether NaN is among them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Extent {
    pub min: Value,
    pub max: Value,
    pub nan: bool,
}

impl Extent {
    /// No value at all. With no value but NaN, `min` is ∞ and `max` is -∞, as here.
    pub fn empty() -> Self {
        Self { min: Value::INFINITY, max: -Value::INFINITY, nan: false }
    }

    /// Any value at all.
    pub fn anything() -> Self {
        Self { min: -Value::INFINITY, max: Value::INFINITY, nan: true }
    }

    #[inline]
    pub fn of(value: Value) -> Self {
        if value.is_nan() {
            Self { nan: true, ..Self::empty() }
        } else {
            Self::between(value, value)
        }
    }

    /// Compares floats as integers in the same order, a loop that compilers vectorize.
    #[inline(always)]
    pub fn of_singles<'a>(values: impl Iterator<Item = &'a f32>) -> Self {
        let flip = |bits: i32| bits ^ (bits >> 31 & i32::MAX);
        let key = |value: f32| flip(value.to_bits() as i32);
        let (mut min, mut max, mut nan) = (key(f32::INFINITY), key(f32::NEG_INFINITY), false);
        for &value in values {
            min = min.min(if value.is_nan() { i32::MAX } else { key(value) });
            max = max.max(if value.is_nan() { i32::MIN } else { key(value) });
            nan |= value.is_nan();
        }
        let [min, max] = [min, max].map(|key| f32::from_bits(flip(key) as u32).into());
        Self { min, max, nan }
    }

    #[inline]
    pub fn between(min: Value, max: Value) -> Self {
        Self { min, max, nan: false }
    }

    #[inline]
    pub fn join(self, other: Self) -> Self {
        Self {
            min: self.min.min(other.min),
            max: self.max.max(other.max),
            nan: self.nan || other.nan,
        }
    }

    #[inline]
    pub fn has_numbers(self) -> bool {
        self.min <= self.max
    }

    #[inline]
    pub fn is_finite(self) -> bool {
        !self.nan && self.min.is_finite() && self.max.is_finite()
    }

    #[inline]
    pub fn is_never_finite(self) -> bool {
        self.min == Value::INFINITY || self.max == -Value::INFINITY
    }

    /// The only member, if there is just one.
    #[inline]
    pub fn single(self) -> Option<Value> {
        if self.nan {
            (!self.has_numbers()).then_some(Value::NAN)
        } else {
            (self.min == self.max).then_some(self.min)
        }
    }
}
