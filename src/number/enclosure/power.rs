//! Powers at any precision.

use dashu_base::{BitTest, Sign, UnsignedAbs};
use dashu_int::IBig;

use super::big_interval::{BigInterval, integer};
use super::dyadic::Dyadic;
use super::precise::{Doubt, MAX_MAGNITUDE};
use super::transcendental::{exp2, log2};
use crate::number::Value;

const NEGATIVE_POWER_OF_ZERO: Doubt = Doubt::Undefined("a negative power of zero");
const ROOT_OF_NEGATIVE: Doubt = Doubt::Undefined("a fractional power of a negative number");

pub(super) fn pow(base: BigInterval, exponent: BigInterval) -> Result<BigInterval, Doubt> {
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

/// `base`^`exponent`, for a base that is not negative, and above zero unless the exponent is.
/// With enough bits, a result that is a binary number is exact.
pub(super) fn binary_power(mut base: BigInterval, mut exponent: Value) -> BigInterval {
    // With an exponent of m/2^k, the power is rational only if the base is a 2^k-th power.
    while !exponent.is_integer() && base.lo != Dyadic::ONE && base.sqrt().is_point() {
        if base.lo.is_zero() {
            return base;
        }
        (base, exponent) = (base.sqrt(), exponent.scaled(1));
    }
    pow(base, BigInterval::of(exponent, 0)).expect("the power is defined")
}

/// The base holds zero only if `n` is not negative.
fn integer_power(base: BigInterval, n: &IBig) -> BigInterval {
    let Ok(count) = u32::try_from(n.unsigned_abs()) else {
        let power = |x| real_power(x, &integer(n.clone()));
        let signed = |x: BigInterval| if x.lo.is_negative() { -power(-x) } else { power(x) };
        let at = |end: &Dyadic| signed(BigInterval::point(end.clone(), base.bits));
        return if n.bit(0) { at(&base.lo).hull(at(&base.hi)) } else { power(base.abs()) };
    };
    let length = count.bit_len();
    let base = BigInterval { bits: base.bits + length, ..base };
    let base = if n.sign() == Sign::Negative { integer(1) / base } else { base };
    let base = if count.is_multiple_of(2) { base.abs() } else { base };
    base.map_rising(|x| {
        (0..length).rev().fold(integer(1).with_bits(x.bits), |power, bit| {
            let square = &power * &power;
            if count.bit(bit) { square * &x } else { square }
        })
    })
}

/// The base is not negative, and holds zero only if the exponent is not negative.
fn real_power(base: BigInterval, exponent: &BigInterval) -> BigInterval {
    let bits = base.bits;
    if base.lo.is_zero() {
        let top = match base.hi {
            hi if !hi.is_zero() => real_power(BigInterval::point(hi, bits), exponent),
            _ => integer(u8::from(exponent.lo.is_zero())),
        };
        return top.hull(integer(0));
    }
    // The logarithm's integer part takes up bits. The extra ones cover any power that fits a
    // fraction.
    let logarithm =
        base.with_bits(bits + MAX_MAGNITUDE.ilog2() as usize).map_rising(log2) * exponent;
    logarithm.map_rising(exp2)
}
