//! Real numbers that stay exact for as long as they can, and become intervals when they can't.

use dashu_base::{Abs, BitTest};

use super::big_interval::{BigInterval, integer};
use super::dyadic::Dyadic;
use super::exact::{at_multiple_of_pi, exact_root, exactly};
use super::power::pow;
use super::transcendental::{self as at_point, AngleRange};
use super::{Function, Operator, series};
use crate::number::{Rational, Value, power_of_two};

/// The longest exact result, in bits.
const MAX_SIZE: usize = 1 << 22;
/// Fractions hold the magnitudes within 2 to this power, either way.
pub(super) const MAX_MAGNITUDE: isize = 1 << 21;
const GUARD_BITS: usize = 24;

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
    /// This precision, or this box, doesn't show whether the function is defined.
    Open,
}

const DIVISION_BY_ZERO: Doubt = Doubt::Undefined("division by zero");

/// What is known of a real number.
#[derive(Clone, Debug)]
pub(crate) enum Number {
    Exact(Rational),
    /// A multiple of π, kept so that sin(πx) has its exact zeros and tan(πx) its poles.
    TimesPi(Rational),
    Within(BigInterval),
}

impl Number {
    pub fn between(lo: Value, hi: Value) -> Self {
        BigInterval { lo: lo.into(), hi: hi.into(), bits: 0 }.into()
    }

    /// Encloses the function, to about `bits` relative bits where the argument is exact.
    pub fn apply(&self, function: Function, bits: usize) -> Result<Self, Doubt> {
        let exact = match (function, self) {
            (Function::Neg, Self::Exact(x)) => Some(Self::Exact(-x)),
            (Function::Neg, Self::TimesPi(x)) => Some(Self::TimesPi(-x)),
            (Function::Abs, Self::Exact(x)) => Some(Self::Exact(x.clone().abs())),
            (Function::Sqrt, Self::Exact(x)) => exact_root(x, 2).map(Self::Exact),
            (_, Self::TimesPi(x)) => at_multiple_of_pi(function, x)?.map(Self::Exact),
            _ => None,
        };
        exact.map_or_else(|| apply(function, self.interval(bits)).map(Self::from), Ok)
    }

    pub fn combine(&self, operator: Operator, other: &Self, bits: usize) -> Result<Self, Doubt> {
        let result = |a, b| exactly(a, operator, b, MAX_SIZE);
        let exact = match (self, operator, other) {
            (Self::Exact(a), _, Self::Exact(b)) => result(a, b).map(Self::Exact),
            (Self::TimesPi(a), Operator::Mul | Operator::Div, Self::Exact(b))
            | (Self::Exact(a), Operator::Mul, Self::TimesPi(b))
            | (Self::TimesPi(a), Operator::Add | Operator::Sub, Self::TimesPi(b)) => {
                result(a, b).map(|x| if x.is_zero() { Self::Exact(x) } else { Self::TimesPi(x) })
            }
            (Self::Exact(zero), Operator::Add, kept @ Self::TimesPi(_))
            | (kept @ Self::TimesPi(_), Operator::Add | Operator::Sub, Self::Exact(zero))
                if zero.is_zero() =>
            {
                Some(kept.clone())
            }
            _ => None,
        };
        if let Some(exact) = exact {
            return Ok(exact);
        }
        let (a, b) = (self.interval(bits), other.interval(bits));
        Ok(Self::from(match operator {
            Operator::Add => a + b,
            Operator::Sub => a - b,
            Operator::Mul => a * b,
            Operator::Div if !b.holds_zero() => a / b,
            Operator::Div => return Err(if b.is_point() { DIVISION_BY_ZERO } else { Doubt::Open }),
            Operator::Pow => pow(a, b)?,
            // Where one operand is surely the result, returning it keeps an exact number exact.
            Operator::Min | Operator::Max if a.hi <= b.lo || b.hi <= a.lo => {
                let first = (a.hi <= b.lo) == (operator == Operator::Min);
                return Ok(if first { self } else { other }.clone());
            }
            Operator::Min => BigInterval { lo: a.lo.min(b.lo), hi: a.hi.min(b.hi), ..a },
            Operator::Max => BigInterval { lo: a.lo.max(b.lo), hi: a.hi.max(b.hi), ..a },
        }))
    }

    pub fn into_precise(self, bits: usize) -> Precise {
        if let Self::Exact(x) = self {
            return Precise { lo: Some(x.clone()), hi: Some(x) };
        }
        let BigInterval { lo, hi, .. } = self.interval(bits);
        // An end too large or small for a fraction is replaced by a bound at 2^±edge. Long
        // fractions are slow to compare, so that edge starts near and moves out with `bits`.
        let edge = (512 * bits as i64).clamp(1 << 16, MAX_MAGNITUDE as i64);
        Precise { lo: below(&lo, edge), hi: below(&-hi, edge).map(|end| -end) }
    }

    fn interval(&self, bits: usize) -> BigInterval {
        let bits = bits + GUARD_BITS;
        let fraction = |x: &Rational| {
            // As many extra bits as the numerator has are enough to tell the fraction from 1, or to
            // reduce it as an angle. They also keep a binary fraction exact.
            let length = x.numerator().bit_len();
            let binary = x.denominator().count_ones() == 1;
            let extra = if binary { length } else { length.min(1 << 16) };
            let numerator = integer(x.numerator().clone()).with_bits(bits + extra);
            (numerator / integer(x.denominator().clone())).with_bits(bits)
        };
        match self {
            Self::Exact(x) => fraction(x),
            Self::TimesPi(x) => fraction(x) * series::pi(bits),
            Self::Within(interval) => interval.clone().with_bits(bits),
        }
    }
}

impl From<BigInterval> for Number {
    fn from(x: BigInterval) -> Self {
        if x.is_point() && (x.lo.is_zero() || x.magnitude().abs() <= MAX_MAGNITUDE) {
            Self::Exact(x.lo.to_rational())
        } else {
            Self::Within(x)
        }
    }
}

/// `x` as a fraction or, where it is too large or small for one, a lower bound within 2^±`edge`.
fn below(x: &Dyadic, edge: i64) -> Option<Rational> {
    match (x.magnitude(), x.is_negative()) {
        (size, _) if size.abs() <= MAX_MAGNITUDE => Some(x.to_rational()),
        (..0, false) => Some(Rational::ZERO),
        (..0, true) => Some(-power_of_two(-edge)),
        (_, false) => Some(power_of_two(edge)),
        (_, true) => None,
    }
}

pub(super) fn apply(function: Function, x: BigInterval) -> Result<BigInterval, Doubt> {
    let require = |defined: fn(&Dyadic) -> bool, otherwise| match (defined(&x.lo), defined(&x.hi)) {
        (true, _) => Ok(&x),
        (false, true) => Err(Doubt::Open),
        (false, false) => Err(Doubt::Undefined(otherwise)),
    };
    let positive = || require(Dyadic::is_positive, "log of a number that is not positive");
    let wave = |phase| {
        AngleRange::new(&x).map_or_else(|| integer(-1).hull(integer(1)), |arc| arc.sin(phase))
    };
    Ok(match function {
        Function::Neg => -x,
        Function::Abs => x.abs(),
        Function::Sqrt => require(|x| !x.is_negative(), "square root of a negative number")?.sqrt(),
        Function::Exp => x.map_rising(at_point::exp),
        Function::Exp2 => x.map_rising(at_point::exp2),
        Function::Expm1 => x.map_rising(at_point::expm1),
        Function::Log => positive()?.map_rising(at_point::log),
        Function::Log2 => positive()?.map_rising(at_point::log2),
        Function::Log1p => {
            require(|x| *x > -Dyadic::ONE, "log1p of a number that is not above -1")?
                .map_rising(at_point::log1p)
        }
        Function::Sin => wave(0),
        Function::Cos => wave(1),
        Function::Tan => AngleRange::new(&x).and_then(|arc| arc.tan()).ok_or(Doubt::Open)?,
        Function::Atan => x.map_rising(at_point::atan),
        Function::Sinh => x.map_rising(at_point::sinh),
        Function::Cosh => x.abs().map_rising(at_point::cosh),
        Function::Tanh => x.map_rising(at_point::tanh),
        Function::Erf => x.map_rising(at_point::erf),
        Function::Erfc => (-x).map_rising(|x| at_point::erfc(-x)),
        Function::Sigmoid => x.map_rising(at_point::sigmoid),
    })
}
