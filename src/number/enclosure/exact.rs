//! Exact results of operations on fractions, where those results are fractions too.

use dashu_base::{BitTest, Sign, UnsignedAbs};
use dashu_int::UBig;

use super::{Doubt, Function, Operator};
use crate::number::Rational;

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
pub(super) fn exact_root(x: &Rational, degree: usize) -> Option<Rational> {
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

/// The function at π·`x`, if it is a sine, cosine or tangent that is rational there.
/// By Niven's theorem, that happens only at multiples of π/12.
pub(super) fn at_multiple_of_pi(
    function: Function,
    x: &Rational,
) -> Result<Option<Rational>, Doubt> {
    let (twelfths, rest) = (x * Rational::from(12)).split_at_point();
    if !rest.is_zero() {
        return Ok(None);
    }
    let twelfths = ((twelfths % 24i8) + 24) % 24;
    let sine = |twelfths: i8| {
        let halves = match twelfths % 12 {
            0 => 0,
            2 | 10 => 1,
            6 => 2,
            _ => return None,
        };
        Some(if twelfths < 12 { halves } else { -halves })
    };
    let halves = match (function, twelfths % 12) {
        (Function::Sin, _) => sine(twelfths),
        (Function::Cos, _) => sine((twelfths + 6) % 24),
        (Function::Tan, 0) => Some(0),
        (Function::Tan, 3) => Some(2),
        (Function::Tan, 6) => return Err(Doubt::Undefined("tan of an odd multiple of pi/2")),
        (Function::Tan, 9) => Some(-2),
        _ => None,
    };
    Ok(halves.map(|halves| Rational::from(halves) / Rational::from(2)))
}
