//! Rounding to a posit. Each lane works out from its exponent how many fraction bits it loses.

use crate::engine::cpu::carrier::{Carrier, Vector, power_of_two};
use crate::engine::cpu::simd::{Lanes, Mask, Simd};
use crate::number::Taper;

#[derive(Clone, Copy)]
pub(in crate::engine::cpu) struct Posit<T> {
    exponent_bits: u32,
    smallest: T,
    largest: T,
    /// M - P, as bits: how many of the carrier's are dropped from a value near 1.
    dropped: T,
    /// 1.5·2^(M-P).
    spread: T,
    /// Added to the carrier's bits, it makes the exponent field count from a regime whose code is even.
    offset: T,
}

impl<T: Carrier> Posit<T> {
    pub fn new(taper: Taper) -> Self {
        let Taper::Posit { bits, exponent_bits } = taper else { unreachable!("it takes posits") };
        let ([least, most], m) = (taper.exponents(), T::FRACTION_BITS as i32);
        let dropped = m - taper.fraction_bits(0);
        let offset = ((i32::from(bits) - 1) << exponent_bits) - T::FORMAT.limit().exponent();
        Self {
            exponent_bits: exponent_bits.into(),
            smallest: power_of_two(least),
            largest: power_of_two(most),
            dropped: T::of_bits(dropped as u64),
            spread: T::of(1.5) * power_of_two(dropped),
            offset: T::of_bits((i64::from(offset) << m) as u64),
        }
    }

    /// A posit's last bits are those of the exponent field and the fraction, so rounding those as one
    /// integer gives the nearest code, also where some of the exponent is dropped.
    #[inline(always)]
    pub fn round<S: Simd>(&self, x: Vector<S, T>) -> Vector<S, T> {
        let one = x.filled(T::of_bits(1));
        let size = x.abs().max(x.filled(self.smallest)).min(x.filled(self.largest));
        // The largest value has no bit that ends its regime, and loses no more than its neighbour.
        let binade = size.and(x.filled(T::INFINITY)).min(x.filled(self.largest * T::of(0.5)));
        let lost = self.lost::<S>(binade).shift_right(T::FRACTION_BITS);
        let place = one.shift_left_by(lost.add_bits(x.filled(self.dropped)));
        let (code, half) = (size.add_bits(x.filled(self.offset)), place.shift_right(1));
        let raised = code.add_bits(code.is_disjoint(place).select(half.sub_bits(one), half));
        let rounded = raised.and(x.zeros().sub_bits(place)).sub_bits(x.filled(self.offset));
        x.simd_eq(x.zeros()).select(x, rounded.or(x.sign_onto(T::ZERO)))
    }

    /// The same in half the steps, for an `x` that is a value, or whose binade has a fraction bit. It is
    /// added to an even number whose last place is the posit's last place for it.
    #[inline(always)]
    pub fn round_central<S: Simd>(&self, x: Vector<S, T>) -> Vector<S, T> {
        let (binade, spread) = (x.and(x.filled(T::INFINITY)), x.filled(self.spread));
        let coarser = binade.add_bits(self.lost::<S>(binade).and(x.filled(T::INFINITY)));
        coarser.mul_add(-spread, coarser.mul_add(spread, x))
    }

    /// In the exponent field, the fraction bits that a power of two has fewer than 1 has. A negative
    /// exponent e has as many as -1 - e.
    #[inline(always)]
    fn lost<S: Simd>(&self, binade: Vector<S, T>) -> Vector<S, T> {
        let one = binade.filled(T::of(1.0));
        let mirrored = one.add_bits(binade.filled(T::of(0.5))).sub_bits(binade);
        binade.max(mirrored).sub_bits(one).shift_right(self.exponent_bits)
    }
}
