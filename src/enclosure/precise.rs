//! Real numbers that stay exact for as long as they can, and become intervals when they can't.

use dashu_base::{Abs, BitTest, Sign, UnsignedAbs};
use dashu_int::{IBig, UBig};

use super::dyadic::{Dyadic, EXPONENT_BITS};
use super::span::{Span, whole};
use super::transcendental::{self as at_point, Arc};
use super::{Function, Operator, series};
use crate::float::{Rational, Value, power_of_two};

/// The longest exact result, in bits.
const MAX_SIZE: usize = 1 << 22;
/// Fractions hold the magnitudes within 2 to this power, either way.
const MAX_MAGNITUDE: isize = 1 << 21;
const GUARD_BITS: usize = 16;

/// The reals from `lo` to `hi`. `None` means that they are unbounded on that side.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Precise {
    pub lo: Option<Rational>,
    pub hi: Option<Rational>,
}

/// Why there is no enclosure.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Doubt {
    /// Surely undefined, at every point of the box, for this reason.
    Undefined(&'static str),
    /// It can't be told at this precision, or on this box.
    Open,
}

const DIVISION_BY_ZERO: Doubt = Doubt::Undefined("division by zero");
const NEGATIVE_POWER_OF_ZERO: Doubt = Doubt::Undefined("a negative power of zero");
const ROOT_OF_NEGATIVE: Doubt = Doubt::Undefined("a fractional power of a negative number");

/// What is known of a real number.
#[derive(Clone, Debug)]
pub(crate) enum Number {
    Exact(Rational),
    Within(Span),
}

impl Number {
    pub fn between(lo: Value, hi: Value) -> Self {
        Span { lo: lo.into(), hi: hi.into(), bits: 0 }.into()
    }

    pub fn pi(bits: usize) -> Self {
        series::pi(bits + GUARD_BITS).into()
    }

    /// Encloses the function, to about `bits` relative bits where the argument is exact.
    pub fn apply(&self, function: Function, bits: usize) -> Result<Self, Doubt> {
        let exact = match (function, self) {
            (Function::Neg, Self::Exact(x)) => Some(-x),
            (Function::Abs, Self::Exact(x)) => Some(x.clone().abs()),
            (Function::Sqrt, Self::Exact(x)) => exact_root(x, 2),
            _ => None,
        };
        match exact {
            Some(exact) => Ok(Self::Exact(exact)),
            None => apply(function, self.span(bits)).map(Self::from),
        }
    }

    pub fn combine(&self, operator: Operator, other: &Self, bits: usize) -> Result<Self, Doubt> {
        if let (Self::Exact(a), Self::Exact(b)) = (self, other)
            && let Some(exact) = exactly(a, operator, b, MAX_SIZE)
        {
            return Ok(Self::Exact(exact));
        }
        let (a, b) = (self.span(bits), other.span(bits));
        Ok(Self::from(match operator {
            Operator::Add => a + b,
            Operator::Sub => a - b,
            Operator::Mul => a * b,
            Operator::Div if !b.holds_zero() => a / b,
            Operator::Div => return Err(if b.is_point() { DIVISION_BY_ZERO } else { Doubt::Open }),
            Operator::Pow => pow(a, b)?,
            // The operand that surely wins stays as exact as it was.
            Operator::Min | Operator::Max if a.hi <= b.lo || b.hi <= a.lo => {
                let first = (a.hi <= b.lo) == (operator == Operator::Min);
                return Ok(if first { self } else { other }.clone());
            }
            Operator::Min => Span { lo: a.lo.min(b.lo), hi: a.hi.min(b.hi), ..a },
            Operator::Max => Span { lo: a.lo.max(b.lo), hi: a.hi.max(b.hi), ..a },
        }))
    }

    fn span(&self, bits: usize) -> Span {
        let span = match self {
            Self::Within(span) => span.clone(),
            Self::Exact(x) => {
                // The fraction's own length again is enough to tell it from 1, or to reduce it as an
                // angle. A binary number stays exact.
                let length = x.numerator().bit_len();
                let binary = x.denominator().count_ones() == 1;
                let extra = if binary { length } else { length.min(1 << 16) };
                let numerator = whole(x.numerator().clone()).with_bits(bits + GUARD_BITS + extra);
                numerator / whole(x.denominator().clone())
            }
        };
        span.with_bits(bits + GUARD_BITS)
    }
}

impl From<Span> for Number {
    fn from(span: Span) -> Self {
        if span.is_point() && (span.lo.is_zero() || span.magnitude().abs() <= MAX_MAGNITUDE) {
            Self::Exact(span.lo.to_rational())
        } else {
            Self::Within(span)
        }
    }
}

impl From<Number> for Precise {
    fn from(number: Number) -> Self {
        match number {
            Number::Exact(x) => Self { lo: Some(x.clone()), hi: Some(x) },
            Number::Within(x) => Self { lo: below(&x.lo), hi: below(&-x.hi).map(|end| -end) },
        }
    }
}

/// A fraction of bounded length that is at most `x`, and equal to it unless `x` is extreme.
fn below(x: &Dyadic) -> Option<Rational> {
    let edge = MAX_MAGNITUDE as i64;
    match (x.magnitude(), x.is_negative()) {
        (..0, false) if x.magnitude() < -MAX_MAGNITUDE => Some(Rational::ZERO),
        (size, _) if size.abs() <= MAX_MAGNITUDE => Some(x.to_rational()),
        (..0, _) => Some(-power_of_two(-edge)),
        (_, false) => Some(power_of_two(edge)),
        (_, true) => None,
    }
}

/// The bits that a fraction takes.
pub(crate) fn size(x: &Rational) -> usize {
    x.numerator().bit_len() + x.denominator().bit_len()
}

/// The result, if it is defined, rational, and no longer than about `limit` bits.
pub(crate) fn exactly(a: &Rational, op: Operator, b: &Rational, limit: usize) -> Option<Rational> {
    match op {
        Operator::Min => Some(a.min(b).clone()),
        Operator::Max => Some(a.max(b).clone()),
        _ if size(a) + size(b) > limit => None,
        Operator::Add => Some(a + b),
        Operator::Sub => Some(a - b),
        Operator::Mul => Some(a * b),
        Operator::Div => (!b.is_zero()).then(|| a / b),
        Operator::Pow => {
            let (power, degree) = b.clone().canonicalize().into_parts();
            let (power, degree) = (isize::try_from(power).ok()?, u8::try_from(degree).ok()?);
            let base = if degree == 1 { a.clone() } else { exact_root(a, degree.into())? };
            let short = size(&base).saturating_mul(power.unsigned_abs()) <= limit;
            (short && (power >= 0 || !base.is_zero())).then(|| base.pow(power))
        }
    }
}

/// The root of a fraction that is not negative, if that is rational.
fn exact_root(x: &Rational, degree: usize) -> Option<Rational> {
    if x.sign() == Sign::Negative {
        return None;
    }
    let root = |integer: UBig| {
        let zeros = integer.trailing_zeros().unwrap_or(0);
        let odd = zeros.is_multiple_of(degree).then(|| integer >> zeros)?;
        let root = odd.nth_root(degree);
        (root.pow(degree) == odd).then(|| root << (zeros / degree))
    };
    let (numerator, denominator) = x.clone().canonicalize().into_parts();
    Some(Rational::from_parts(root(numerator.unsigned_abs())?.into(), root(denominator)?))
}

fn apply(function: Function, x: Span) -> Result<Span, Doubt> {
    let require = |defined: fn(&Dyadic) -> bool, otherwise| match (defined(&x.lo), defined(&x.hi)) {
        (true, _) => Ok(&x),
        (false, true) => Err(Doubt::Open),
        (false, false) => Err(Doubt::Undefined(otherwise)),
    };
    let positive = || require(Dyadic::is_positive, "log of a number that is not positive");
    let wave = |phase| Arc::new(&x).map_or_else(|| whole(-1).hull(whole(1)), |arc| arc.sin(phase));
    Ok(match function {
        Function::Neg => -x,
        Function::Abs => x.abs(),
        Function::Sqrt => require(|x| !x.is_negative(), "square root of a negative number")?.sqrt(),
        Function::Exp => x.rising(at_point::exp),
        Function::Exp2 => x.rising(at_point::exp2),
        Function::Expm1 => x.rising(at_point::expm1),
        Function::Log => positive()?.rising(at_point::log),
        Function::Log2 => positive()?.rising(at_point::log2),
        Function::Log1p => {
            require(|x| *x > -Dyadic::ONE, "log1p of a number that is not above -1")?
                .rising(at_point::log1p)
        }
        Function::Sin => wave(0),
        Function::Cos => wave(1),
        Function::Tan => Arc::new(&x).and_then(|arc| arc.tan()).ok_or(Doubt::Open)?,
        Function::Atan => x.rising(at_point::atan),
        Function::Sinh => x.rising(at_point::sinh),
        Function::Cosh => x.abs().rising(at_point::cosh),
        Function::Tanh => x.rising(at_point::tanh),
        Function::Erf => x.rising(at_point::erf),
        Function::Sigmoid => x.rising(at_point::sigmoid),
    })
}

fn pow(base: Span, exponent: Span) -> Result<Span, Doubt> {
    // The first and last integers in the exponent, unless they are too long to write down.
    let integers = (exponent.magnitude() <= MAX_MAGNITUDE)
        .then(|| (exponent.lo.ceil(0), exponent.hi.floor(0)));
    if base.holds_zero() && exponent.lo.is_negative() {
        let sure = base.is_point() && exponent.hi.is_negative();
        return Err(if sure { NEGATIVE_POWER_OF_ZERO } else { Doubt::Open });
    }
    match integers {
        Some((n, last)) if n == last && exponent.is_point() => Ok(integer_power(base, &n)),
        _ if !base.lo.is_negative() => Ok(real_power(base, &exponent)),
        Some((first, last)) if first > last && base.hi.is_negative() => Err(ROOT_OF_NEGATIVE),
        _ => Err(Doubt::Open),
    }
}

/// The base holds zero only if `n` is not negative.
fn integer_power(base: Span, n: &IBig) -> Span {
    let Ok(count) = u32::try_from(n.unsigned_abs()) else {
        let power = |x| real_power(x, &whole(n.clone()));
        let signed = |x: Span| if x.lo.is_negative() { -power(-x) } else { power(x) };
        let at = |end: &Dyadic| signed(Span::point(end.clone(), base.bits));
        return if n.bit(0) { at(&base.lo).hull(at(&base.hi)) } else { power(base.abs()) };
    };
    let length = count.bit_len();
    let base = Span { bits: base.bits + length, ..base };
    let base = if n.sign() == Sign::Negative { whole(1) / base } else { base };
    let base = if count.is_multiple_of(2) { base.abs() } else { base };
    base.rising(|x| {
        (0..length).rev().fold(whole(1).with_bits(x.bits), |power, bit| {
            let square = &power * &power;
            if count.bit(bit) { square * &x } else { square }
        })
    })
}

/// The base is not negative, and holds zero only if the exponent is not negative.
fn real_power(base: Span, exponent: &Span) -> Span {
    let bits = base.bits;
    if base.lo.is_zero() {
        let top = match base.hi {
            hi if !hi.is_zero() => real_power(Span::point(hi, bits), exponent),
            _ => whole(u8::from(exponent.lo.is_zero())),
        };
        return top.hull(whole(0));
    }
    let logarithm = |bits| base.clone().with_bits(bits).rising(at_point::log2) * exponent;
    // The whole part of the logarithm uses up bits.
    let logarithm = match logarithm(bits) {
        rough if rough.magnitude() <= 8 => rough,
        rough => logarithm(bits + EXPONENT_BITS.min(rough.magnitude() as usize)),
    };
    logarithm.with_bits(bits).rising(at_point::exp2)
}
