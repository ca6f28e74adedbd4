//! The one power series routine, and the constants that it gives.

use std::sync::OnceLock;

use dashu_base::{BitTest, Sign};
use dashu_int::{IBig, UBig};

use super::big_interval::{BigInterval, integer};
use super::dyadic::Dyadic;

/// Encloses t(0) + t(1) + …, where t(0) = 1, t(k) = t(k-1)·`z`·a/b, and (a, b) = `ratio(k)`.
///
/// It needs a ≤ b, terms whose size rises (if at all) and then falls, and that they at least halve
/// at each step once they are below 2^-32.
pub(super) fn series(z: &BigInterval, ratio: impl Fn(u64) -> (u64, u64)) -> BigInterval {
    if z.lo.is_zero() && z.hi.is_zero() {
        return integer(1).with_bits(z.bits);
    }
    // Fixed point: a unit is 2^-places.
    let places = z.bits + 32;
    let fixed = z.lo.floor(places);
    let width = z.hi.ceil(places) - &fixed;
    let (sign, factor) = fixed.into_parts();
    // A short argument makes for short multiplications.
    let zeros = factor.trailing_zeros().unwrap_or(0).min(places);
    let factor = factor >> zeros;

    let mut term = UBig::ONE << places;
    let mut sums = [term.clone(), UBig::ZERO];
    let (mut k, mut peak) = (0, term.bit_len());
    while !term.is_zero() {
        k += 1;
        let (a, b) = ratio(k);
        term *= &factor;
        term >>= places - zeros;
        if a != 1 {
            term *= a;
        }
        term /= b;
        peak = peak.max(term.bit_len());
        sums[usize::from(sign == Sign::Negative && k % 2 == 1)] += &term;
    }
    // Each step errs by two truncations and the width of z. Later steps magnify that by at most
    // the largest term. So each of the k terms is off by at most k such errors, and the tail,
    // which is less than the last term, by as many again. The factor 2 covers second-order effects.
    let error = ((width + 2u8) * (2 * k * (k + 1))) << (peak - places);
    let [added, taken] = sums.map(IBig::from);
    let sum = added - taken;
    let end = |units: IBig| Dyadic::new(units, -(places as isize));
    BigInterval { lo: end(&sum - &error), hi: end(sum + error), bits: z.bits }
}

/// atanh(1/n) where `sign` is 1, and atan(1/n) where it is -1.
fn inverse_arc(sign: i8, n: u64, bits: usize) -> BigInterval {
    series(&integer(sign).with_bits(bits), |k| (2 * k - 1, (2 * k + 1) * n * n)) / integer(n)
}

/// A constant, kept at each precision that is a power of two.
struct Constant {
    compute: fn(usize) -> BigInterval,
    kept: [OnceLock<BigInterval>; usize::BITS as usize],
}

impl Constant {
    const fn new(compute: fn(usize) -> BigInterval) -> Self {
        Self { compute, kept: [const { OnceLock::new() }; usize::BITS as usize] }
    }

    fn at(&self, bits: usize) -> BigInterval {
        let enough = (bits + 8).next_power_of_two();
        let kept = self.kept[enough.ilog2() as usize].get_or_init(|| (self.compute)(enough));
        // Scaling also rounds to the new length.
        kept.clone().with_bits(bits).scaled(0)
    }
}

pub(super) fn pi(bits: usize) -> BigInterval {
    // Machin's formula.
    static PI: Constant = Constant::new(|bits| {
        inverse_arc(-1, 5, bits).scaled(4) - inverse_arc(-1, 239, bits).scaled(2)
    });
    PI.at(bits)
}

pub(super) fn ln2(bits: usize) -> BigInterval {
    static LN2: Constant = Constant::new(|bits| inverse_arc(1, 3, bits).scaled(1));
    LN2.at(bits)
}
