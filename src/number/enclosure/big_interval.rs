//! Intervals at any precision, and their arithmetic.

use std::borrow::Borrow;
use std::ops::{Add, Div, Mul, Neg, Sub};

use dashu_int::IBig;

use super::dyadic::{Directed, Dyadic};
use crate::number::{Rounding, Value};

/// The reals from `lo` to `hi`. An operation rounds outward, to the larger `bits` of its operands.
///
/// Starting from points, arithmetic and the elementary functions give either a point, which is
/// exact, or an interval that has the true value strictly inside it.
#[derive(Clone, Debug)]
pub(crate) struct BigInterval {
    pub(super) lo: Dyadic,
    pub(super) hi: Dyadic,
    pub(super) bits: usize,
}

/// An exact integer. Its `bits` are zero, so the other operand sets the precision of a result.
pub(super) fn integer(n: impl Into<IBig>) -> BigInterval {
    BigInterval::point(Dyadic::new(n, 0), 0)
}

impl BigInterval {
    /// Exactly `x`, with later operations rounded to `bits`.
    pub fn of(x: Value, bits: usize) -> Self {
        Self::point(x.into(), bits)
    }

    /// How the true value rounds, if the interval is narrow enough to tell.
    pub fn rounded(&self, rounding: &Rounding) -> Option<Value> {
        if self.is_point() {
            return Some(self.lo.to_value(rounding));
        }
        // The true value is neither end, so an end that is a tie need not hold up the answer. This
        // settles results such as x/2 + x², for which the precision would have to reach x².
        let just_above = |end: &Dyadic| {
            let to = Directed { bits: self.bits + 256, up: true };
            // It must not pass zero, which some roundings tell from any other number.
            let place = if end.is_zero() { i64::MIN.into() } else { end.top() - to.bits };
            end.add(&Dyadic::new(1, place), to)
        };
        let lo = just_above(&self.lo).to_value(rounding);
        (lo == (-just_above(&-self.hi.clone())).to_value(rounding)).then_some(lo)
    }

    pub(super) fn point(x: Dyadic, bits: usize) -> Self {
        Self { lo: x.clone(), hi: x, bits }
    }

    pub(super) fn is_point(&self) -> bool {
        self.lo == self.hi
    }

    /// The same ends, with later operations rounded to `bits`.
    pub(super) fn with_bits(self, bits: usize) -> Self {
        Self { bits, ..self }
    }

    /// An n with every |x| < 2^n.
    pub(super) fn magnitude(&self) -> isize {
        self.lo.magnitude().max(self.hi.magnitude())
    }

    pub(super) fn holds_zero(&self) -> bool {
        !self.lo.is_positive() && !self.hi.is_negative()
    }

    /// Lowers the upper end to `hi`, a known bound on the true value.
    pub(super) fn at_most(self, hi: Dyadic) -> Self {
        Self { hi: self.hi.min(hi), ..self }
    }

    pub(super) fn at_least(self, lo: Dyadic) -> Self {
        Self { lo: self.lo.max(lo), ..self }
    }

    pub(super) fn hull(self, other: Self) -> Self {
        Self { lo: self.lo.min(other.lo), hi: self.hi.max(other.hi), bits: self.bits }
    }

    /// Encloses a rising function, given its enclosure at a point.
    pub(super) fn map_rising(&self, f: impl Fn(Self) -> Self) -> Self {
        let at = |end: &Dyadic| f(Self::point(end.clone(), self.bits));
        let low = at(&self.lo);
        if self.is_point() { low } else { Self { hi: at(&self.hi).hi, ..low } }
    }

    pub(super) fn abs(self) -> Self {
        let (lo, hi) = (self.lo.clone().max(-self.hi.clone()), self.hi.max(-self.lo));
        Self { lo: lo.max(Dyadic::ZERO), hi, bits: self.bits }
    }

    /// self·2^`scale`.
    pub(super) fn scaled(self, scale: impl Into<IBig>) -> Self {
        let (scale, (down, up)) = (scale.into(), outward(self.bits));
        let (lo, hi) = (self.lo.scaled(scale.clone()), self.hi.scaled(scale));
        Self { lo: lo.round(down), hi: hi.round(up), bits: self.bits }
    }

    /// The interval must not reach below zero.
    pub(super) fn sqrt(&self) -> Self {
        let (down, up) = outward(self.bits);
        Self { lo: self.lo.sqrt(down), hi: self.hi.sqrt(up), bits: self.bits }
    }

    fn sum(&self, other: &Self) -> Self {
        let bits = self.bits.max(other.bits);
        let (down, up) = outward(bits);
        Self { lo: self.lo.add(&other.lo, down), hi: self.hi.add(&other.hi, up), bits }
    }

    fn difference(&self, other: &Self) -> Self {
        self.sum(&-other.clone())
    }

    fn product(&self, other: &Self) -> Self {
        let (a, b, bits) = (self, other, self.bits.max(other.bits));
        let (down, up) = outward(bits);
        let (lo, hi) = if !b.lo.is_negative() {
            (
                a.lo.mul(if a.lo.is_negative() { &b.hi } else { &b.lo }, down),
                a.hi.mul(if a.hi.is_negative() { &b.lo } else { &b.hi }, up),
            )
        } else {
            let corners = [(&a.lo, &b.lo), (&a.lo, &b.hi), (&a.hi, &b.lo), (&a.hi, &b.hi)];
            let products = |to| corners.map(|(x, y)| x.mul(y, to));
            let ([p, q, r, s], [t, u, v, w]) = (products(down), products(up));
            (p.min(q).min(r.min(s)), t.max(u).max(v.max(w)))
        };
        Self { lo, hi, bits }
    }

    /// The divisor must not hold zero.
    fn quotient(&self, other: &Self) -> Self {
        if other.hi.is_negative() {
            return -self.quotient(&-other.clone());
        }
        let (a, b, bits) = (self, other, self.bits.max(other.bits));
        let (down, up) = outward(bits);
        Self {
            lo: a.lo.div(if a.lo.is_negative() { &b.lo } else { &b.hi }, down),
            hi: a.hi.div(if a.hi.is_negative() { &b.hi } else { &b.lo }, up),
            bits,
        }
    }
}

fn outward(bits: usize) -> (Directed, Directed) {
    (Directed { bits, up: false }, Directed { bits, up: true })
}

impl Neg for BigInterval {
    type Output = Self;

    fn neg(self) -> Self {
        Self { lo: -self.hi, hi: -self.lo, bits: self.bits }
    }
}

/// Implements an operator for intervals and for references to them.
macro_rules! operator {
    ($trait:ident, $name:ident, $method:ident) => {
        operator!($trait, $name, $method, BigInterval);
        operator!($trait, $name, $method, &BigInterval);
    };
    ($trait:ident, $name:ident, $method:ident, $left:ty) => {
        impl<T: Borrow<BigInterval>> $trait<T> for $left {
            type Output = BigInterval;

            fn $name(self, other: T) -> BigInterval {
                self.$method(other.borrow())
            }
        }
    };
}
operator!(Add, add, sum);
operator!(Sub, sub, difference);
operator!(Mul, mul, product);
operator!(Div, div, quotient);
