//! What a formula may do with its argument, so that one formula serves every kind of enclosure.

use std::ops::{Add, Div, Mul, Neg};

use super::big_interval::BigInterval;
use super::dyadic::Dyadic;
use super::power::binary_power;
use super::{Function, Interval, precise, series};
use crate::number::Value;

/// An enclosure of a real number, with operations that enclose their exact results.
///
/// A formula must keep each operation within its domain.
pub(crate) trait Enclosure:
    Clone + Neg<Output = Self> + Add<Output = Self> + Mul<Output = Self> + Div<Output = Self> + 'static
{
    /// A finite constant, with the precision of `self`.
    fn constant(&self, value: impl Into<Value>) -> Self;

    /// π, with the precision of `self`.
    fn pi(&self) -> Self;

    fn map(&self, function: Function) -> Self;

    /// The power of a number that is not negative.
    fn power(&self, exponent: Value) -> Self;

    /// max(0, min(`self`, `top`)).
    fn ramp(&self, top: f64) -> Self;

    /// Whether it reaches below zero. A formula's argument never reaches to both sides.
    fn is_negative(&self) -> bool;
}

impl Enclosure for Interval {
    #[inline]
    fn constant(&self, value: impl Into<Value>) -> Self {
        let value = value.into();
        Self::between(value, value)
    }

    fn pi(&self) -> Self {
        Self::PI
    }

    #[inline]
    fn map(&self, function: Function) -> Self {
        self.apply(function)
    }

    fn power(&self, exponent: Value) -> Self {
        self.combine(super::Operator::Pow, self.constant(exponent))
    }

    fn ramp(&self, top: f64) -> Self {
        // `clamp` keeps NaN, and so an unknown interval stays unknown.
        Self { lo: self.lo.clamp(0.0, top), hi: self.hi.clamp(0.0, top) }
    }

    fn is_negative(&self) -> bool {
        self.lo < 0.0
    }
}

impl Enclosure for BigInterval {
    fn constant(&self, value: impl Into<Value>) -> Self {
        Self::of(value.into(), self.bits)
    }

    fn pi(&self) -> Self {
        series::pi(self.bits)
    }

    fn map(&self, function: Function) -> Self {
        precise::apply(function, self.clone()).expect("the formula stays within the domain")
    }

    fn power(&self, exponent: Value) -> Self {
        binary_power(self.clone(), exponent)
    }

    fn ramp(&self, top: f64) -> Self {
        let clamp = |end: &Dyadic| end.clone().clamp(Dyadic::ZERO, Value::from(top).into());
        Self { lo: clamp(&self.lo), hi: clamp(&self.hi), bits: self.bits }
    }

    fn is_negative(&self) -> bool {
        self.lo.is_negative()
    }
}
