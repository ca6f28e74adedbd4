//! Powers at any precision.

use dashu_base::{BitTest, Sign, UnsignedAbs};
use dashu_int::IBig;

use super::dyadic::Dyadic;
use super::precise::{Doubt, MAX_MAGNITUDE};
use super::span::{Span, whole};
use super::transcendental::{exp2, log2};

const NEGATIVE_POWER_OF_ZERO: Doubt = Doubt::Undefined("a negative power of zero");
const ROOT_OF_NEGATIVE: Doubt = Doubt::Undefined("a fractional power of a negative number");

pub(super) fn pow(base: Span, exponent: Span) -> Result<Span, Doubt> {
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
    // The logarithm's whole part uses up bits. These suffice for every power that a fraction holds.
    let logarithm = base.with_bits(bits + MAX_MAGNITUDE.ilog2() as usize).rising(log2) * exponent;
    logarithm.rising(exp2)
}
