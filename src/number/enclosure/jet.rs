//! Enclosures of a function's first Taylor coefficients, by automatic differentiation of intervals.

use std::array::from_fn;
use std::ops::{Add, Div, Mul, Neg};

use super::{Enclosure, Function, Interval};
use crate::number::Value;

/// Derivatives up to this one are written out. Later ones follow by recurrence, and are looser.
const WRITTEN_OUT: usize = 4;
const ZERO: Interval = Interval::point(0.0);

/// Term k holds f⁽ᵏ⁾(x)/k! for every x in the interval that the jet was started from.
/// A term is unknown where that derivative may not exist. But across a kink, term 1 holds the slopes
/// on both of its sides, and so that of every chord.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Jet<const TERMS: usize = 5>(pub [Interval; TERMS]);

impl<const TERMS: usize> Jet<TERMS> {
    /// The argument itself, anywhere in `x`. Derivatives are taken for steps of `unit` in it.
    pub fn variable(x: Interval, unit: f64) -> Self {
        Self(from_fn(|k| *[x, Interval::point(unit)].get(k).unwrap_or(&ZERO)))
    }

    fn fixed(value: Interval) -> Self {
        Self(from_fn(|k| if k == 0 { value } else { ZERO }))
    }

    /// g(`self`), from g's value and its higher Taylor coefficients at the value of `self`.
    fn compose(&self, value: Interval, higher: impl FnOnce() -> [Interval; TERMS]) -> Self {
        if self.0[1..].iter().all(|&term| term == ZERO) {
            return Self::fixed(value);
        }
        let higher = higher();
        // The usual argument is linear, and then each term is one coefficient times a power.
        if self.0[2..].iter().all(|&term| term == ZERO)
            && !higher[..TERMS - 1].iter().any(|term| term.is_unknown())
        {
            let mut power = Interval::ONE;
            return Self(from_fn(|k| {
                let Some(before) = k.checked_sub(1) else { return value };
                power = power * self.0[1];
                higher[before] * power
            }));
        }
        let mut change = *self;
        change.0[0] = ZERO;
        let horner = |sum: Self, term| (sum + Self::fixed(term)) * change;
        let mut result = higher.into_iter().take(TERMS - 1).rfold(Self::fixed(ZERO), horner);
        result.0[0] = value;
        result
    }
}

/// The coefficients from the first on, of a function whose derivative is a multiple of
/// x^(`exponent` - 1) and has the value `first`.
fn binomial<const TERMS: usize>(
    first: Interval,
    x: Interval,
    exponent: Interval,
) -> [Interval; TERMS] {
    let mut next = first;
    from_fn(|index| {
        let (term, k) = (next, Interval::point(index as f64 + 1.0));
        next = term * (exponent - k) / ((k + Interval::ONE) * x);
        term
    })
}

/// The Taylor coefficients of `function` at `x` from the first on, given its value `y` there.
fn higher_terms<const TERMS: usize>(
    function: Function,
    x: Interval,
    y: Interval,
) -> [Interval; TERMS] {
    use Function::*;
    let n = Interval::point;
    // The slope s(x)·s(-x) of the sigmoid s stays precise in both tails, as s·(1 - s) would not.
    let bell = |x: Interval| x.apply(Sigmoid) * (-x).apply(Sigmoid);
    let derivatives = match function {
        Sqrt => return binomial(n(0.5) / y, x, n(0.5)),
        Log => return binomial(n(1.0) / x, x, ZERO),
        Log1p => return binomial(n(1.0) / (x + n(1.0)), x + n(1.0), ZERO),
        Exp => [y; 4],
        Expm1 => [x.apply(Exp); 4],
        Sin | Cos => {
            let slope = if function == Sin { x.apply(Cos) } else { -x.apply(Sin) };
            [slope, -y, -slope, y]
        }
        Sigmoid => {
            let (slope, odd) = (bell(x), n(1.0) - n(2.0) * y);
            [n(1.0), odd, n(1.0) - n(6.0) * slope, odd * (n(1.0) - n(12.0) * slope)]
                .map(|factor| factor * slope)
        }
        Tanh => {
            let slope = n(4.0) * bell(n(2.0) * x);
            [n(1.0), n(-2.0) * y, n(4.0) - n(6.0) * slope, y * (n(24.0) * slope - n(8.0))]
                .map(|factor| factor * slope)
        }
        Erf | Erfc => {
            let (square, sign) = (x.powi(2), if function == Erf { 1.0 } else { -1.0 });
            let slope = n(2.0 * sign) / Interval::PI.apply(Sqrt) * (-square).apply(Exp);
            [n(1.0), n(-2.0) * x, n(4.0) * square - n(2.0), x * (n(12.0) - n(8.0) * square)]
                .map(|factor| factor * slope)
        }
        Exp2 => from_fn(|k| y * n(2.0).apply(Log).powi(k as i64 + 1)),
        Log2 => return binomial(n(1.0) / (x * n(2.0).apply(Log)), x, ZERO),
        Sinh | Cosh => {
            let slope = x.apply(if function == Sinh { Cosh } else { Sinh });
            [slope, y, slope, y]
        }
        Tan => {
            let slope = n(1.0) + y.powi(2);
            [n(1.0), n(2.0) * y, n(6.0) * slope - n(4.0), y * (n(24.0) * slope - n(8.0))]
                .map(|factor| factor * slope)
        }
        Atan => {
            let (square, slope) = (x.powi(2), n(1.0) / (n(1.0) + x.powi(2)));
            let factors =
                [n(1.0), n(-2.0) * x, n(6.0) * square - n(2.0), n(24.0) * x * (n(1.0) - square)];
            from_fn(|k| factors[k] * slope.powi(k as i64 + 1))
        }
        // These are linear on each side of zero, and are written out that way.
        Neg | Abs => [Interval::UNKNOWN; 4],
    };
    let mut terms = [ZERO; TERMS];
    for k in 0..TERMS - 1 {
        terms[k] = match k {
            ..WRITTEN_OUT => derivatives[k] / n([1.0, 2.0, 6.0, 24.0][k]),
            _ => next_term(function, x, y, &terms[..k]),
        };
    }
    terms
}

/// The Taylor coefficient after `terms`, which start from the first, by a differential equation.
fn next_term(function: Function, x: Interval, y: Interval, terms: &[Interval]) -> Interval {
    use Function::*;
    let (n, count) = (Interval::point, terms.len());
    let (k, last, before) = (count as f64 + 1.0, terms[count - 1], terms[count - 2]);
    // What the coefficient of y² has beside 2·y·`last`.
    let square = || convolution(terms, terms, 0, count - 2);
    match function {
        Exp | Expm1 => last / n(k),
        Sin | Cos => -before / n(k * (k - 1.0)),
        // y' = 1 - y², and y' = y - y².
        Tanh => -(n(2.0) * y * last + square()) / n(k),
        Sigmoid => ((n(1.0) - n(2.0) * y) * last - square()) / n(k),
        // y'' = -2x·y'.
        Erf | Erfc => n(-2.0) * (x * n(k - 1.0) * last + n(k - 2.0) * before) / n(k * (k - 1.0)),
        _ => Interval::UNKNOWN,
    }
}

impl<const TERMS: usize> Enclosure for Jet<TERMS> {
    fn constant(&self, value: impl Into<Value>) -> Self {
        Self::fixed(ZERO.constant(value))
    }

    fn pi(&self) -> Self {
        Self::fixed(Interval::PI)
    }

    fn map(&self, function: Function) -> Self {
        let (x, y) = (self.0[0], self.0[0].apply(function));
        self.compose(y, || higher_terms(function, x, y))
    }

    fn power(&self, exponent: Value) -> Self {
        let (x, y) = (self.0[0], self.0[0].power(exponent));
        let exponent = x.constant(exponent);
        self.compose(y, || binomial(exponent * y / x, x, exponent))
    }

    fn ramp(&self, top: f64) -> Self {
        let (x, y) = (self.0[0], self.0[0].ramp(top));
        match y {
            _ if y.lo == y.hi && x != y => Self::fixed(y),
            _ if x == y => *self,
            // The ramp's own slope is 0 or 1.
            _ => Self(from_fn(|k| match k {
                0 => y,
                1 if !x.is_unknown() => self.0[1] * Interval { lo: 0.0, hi: 1.0 },
                _ => Interval::UNKNOWN,
            })),
        }
    }

    fn is_negative(&self) -> bool {
        self.0[0].is_negative()
    }
}

impl<const TERMS: usize> Neg for Jet<TERMS> {
    type Output = Self;

    fn neg(self) -> Self {
        Self(self.0.map(Neg::neg))
    }
}

impl<const TERMS: usize> Add for Jet<TERMS> {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self(from_fn(|k| self.0[k] + other.0[k]))
    }
}

/// Σ a[j]·b[k - j], from j = `first` to k. Most jets have zeros, which are skipped to save time.
fn convolution(a: &[Interval], b: &[Interval], first: usize, k: usize) -> Interval {
    let pairs = (first..=k).map(|j| (a[j], b[k - j]));
    let is_zero = |a: Interval, b: Interval| a == ZERO && !b.is_unknown();
    pairs.filter(|&(a, b)| !is_zero(a, b) && !is_zero(b, a)).fold(ZERO, |sum, (a, b)| sum + a * b)
}

impl<const TERMS: usize> Mul for Jet<TERMS> {
    type Output = Self;

    fn mul(self, other: Self) -> Self {
        Self(from_fn(|k| convolution(&self.0, &other.0, 0, k)))
    }
}

impl<const TERMS: usize> Div for Jet<TERMS> {
    type Output = Self;

    /// Solves quotient·`other` = `self`, a term at a time.
    fn div(self, other: Self) -> Self {
        let mut quotient = [ZERO; TERMS];
        for k in 0..TERMS {
            quotient[k] = (self.0[k] - convolution(&other.0, &quotient, 1, k)) / other.0[0];
        }
        Self(quotient)
    }
}
