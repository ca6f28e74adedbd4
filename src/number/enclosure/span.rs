//! Intervals at any precision, and their arithmetic.

use std::borrow::Borrow;
use std::ops::{Add, Div, Mul, Neg, Sub};

use dashu_int::IBig;

use super::dyadic::{Cut, Dyadic};

/// The reals from `lo` to `hi`. An operation rounds outward, to the larger `bits` of its operands.
#[derive(Clone, Debug)]
pub(crate) struct Span {
    pub(super) lo: Dyadic,
    pub(super) hi: Dyadic,
    pub(super) bits: usize,
}

/// An integer, which takes the precision of what it meets.
pub(super) fn whole(integer: impl Into<IBig>) -> Span {
    Span::point(Dyadic::new(integer, 0), 0)
}

impl Span {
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

    /// Cuts off what the true value is known not to reach.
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
    pub(super) fn rising(&self, f: impl Fn(Self) -> Self) -> Self {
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
        let (scale, (down, up)) = (scale.into(), cuts(self.bits));
        let (lo, hi) = (self.lo.scaled(scale.clone()), self.hi.scaled(scale));
        Self { lo: lo.round(down), hi: hi.round(up), bits: self.bits }
    }

    /// For numbers that are not negative.
    pub(super) fn sqrt(&self) -> Self {
        let (down, up) = cuts(self.bits);
        Self { lo: self.lo.sqrt(down), hi: self.hi.sqrt(up), bits: self.bits }
    }

    fn sum(&self, other: &Self) -> Self {
        let bits = self.bits.max(other.bits);
        let (down, up) = cuts(bits);
        Self { lo: self.lo.add(&other.lo, down), hi: self.hi.add(&other.hi, up), bits }
    }

    fn difference(&self, other: &Self) -> Self {
        self.sum(&-other.clone())
    }

    fn product(&self, other: &Self) -> Self {
        let (a, b, bits) = (self, other, self.bits.max(other.bits));
        let (down, up) = cuts(bits);
        let (lo, hi) = if !b.lo.is_negative() {
            (
                a.lo.mul(if a.lo.is_negative() { &b.hi } else { &b.lo }, down),
                a.hi.mul(if a.hi.is_negative() { &b.lo } else { &b.hi }, up),
            )
        } else {
            let corners = [(&a.lo, &b.lo), (&a.lo, &b.hi), (&a.hi, &b.lo), (&a.hi, &b.hi)];
            let products = |cut| corners.map(|(x, y)| x.mul(y, cut));
            let ([p, q, r, s], [t, u, v, w]) = (products(down), products(up));
            (p.min(q).min(r.min(s)), t.max(u).max(v.max(w)))
        };
        Self { lo, hi, bits }
    }

    /// For a divisor that doesn't hold zero.
    fn quotient(&self, other: &Self) -> Self {
        if other.hi.is_negative() {
            return -self.quotient(&-other.clone());
        }
        let (a, b, bits) = (self, other, self.bits.max(other.bits));
        let (down, up) = cuts(bits);
        Self {
            lo: a.lo.div(if a.lo.is_negative() { &b.lo } else { &b.hi }, down),
            hi: a.hi.div(if a.hi.is_negative() { &b.hi } else { &b.lo }, up),
            bits,
        }
    }
}

fn cuts(bits: usize) -> (Cut, Cut) {
    (Cut { bits, up: false }, Cut { bits, up: true })
}

impl Neg for Span {
    type Output = Self;

    fn neg(self) -> Self {
        Self { lo: -self.hi, hi: -self.lo, bits: self.bits }
    }
}

/// Implements an operator for spans and for references to them.
macro_rules! operator {
    ($trait:ident, $name:ident, $method:ident) => {
        operator!($trait, $name, $method, Span);
        operator!($trait, $name, $method, &Span);
    };
    ($trait:ident, $name:ident, $method:ident, $left:ty) => {
        impl<T: Borrow<Span>> $trait<T> for $left {
            type Output = Span;

            fn $name(self, other: T) -> Span {
                self.$method(other.borrow())
            }
        }
    };
}
operator!(Add, add, sum);
operator!(Sub, sub, difference);
operator!(Mul, mul, product);
operator!(Div, div, quotient);
