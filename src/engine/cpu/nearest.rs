//! Rounding to nearest even by the carrier's own additions.
//!
//! There is no code for overflow. Values are held scaled, so that the carrier itself overflows when
//! it rounds one in the format's top binade, or sooner in formats of f32's range. That leaves an
//! infinity or NaN, which no later step makes finite.

use super::carrier::{Carrier, Row, Vector, binade, flush, power_of_two};
use super::simd::{Lanes, Simd};
use crate::number::Rounding;

/// The format has P fraction bits and the carrier M.
#[derive(Clone, Copy)]
pub(super) struct Nearest<T> {
    pub scale: T,
    pub unscale: T,
    /// C = 2^(M-P).
    pub spread: T,
    /// The smallest normal value, scaled.
    pub normal: T,
    /// Whether the format is the carrier's own, which needs neither scaling nor rounding.
    pub is_carrier: bool,
    flushes: bool,
}

impl<T: Carrier> Nearest<T> {
    pub fn new(Rounding { format, flush, .. }: Rounding) -> Self {
        let (p, carrier) = (format.fraction_bits() as i32, T::FORMAT);
        let shift = carrier.fraction_bits() as i32 - p;
        // From this scale on, C·2^emax overflows.
        let trapping = carrier.limit().exponent() + 1 - shift - format.limit().exponent();
        // From this scale on, a quarter of the smallest value is normal in the carrier. So a
        // product is either exact, or too small to matter however the carrier rounds it.
        let lifting = carrier.emin() - (format.emin() - p - 2);
        let scale = if format == carrier { 0 } else { trapping.max(lifting) };
        Self {
            scale: power_of_two(scale),
            unscale: power_of_two(-scale),
            spread: power_of_two(shift),
            normal: power_of_two(format.emin() + scale),
            is_carrier: format == carrier,
            flushes: flush,
        }
    }

    /// Rounds and flushes any values that are not scaled, for P + 2 ≤ M.
    #[inline(always)]
    pub fn convert<S: Simd>(self, row: &mut Row<S, T>) {
        for x in &mut *row {
            *x = self.round::<S>(*x * self.scale) * self.unscale;
        }
        self.flush_unscaled::<S>(row);
    }

    /// [`Self::round_normal_by_products`] for a value that is not scaled, with the scale moved into
    /// the factors.
    #[inline(always)]
    pub fn convert_normal<S: Simd>(self, x: Vector<S, T>) -> Vector<S, T> {
        let excess = (self.spread - T::of(1.0)) * self.scale;
        x.mul_sub(x.filled(self.spread * self.scale), x * excess) * self.unscale
    }

    /// Under `+ftz`, flushes a row of values that are not scaled.
    #[inline(always)]
    pub fn flush_unscaled<S: Simd>(self, row: &mut Row<S, T>) {
        if self.flushes {
            for x in row {
                *x = flush::<S, T>(*x, self.normal * self.unscale);
            }
        }
    }

    /// Rounds to P + 1 bits, for 2P + 3 ≤ M. That is right wherever the result is normal or exact.
    ///
    /// The last place of Cx is the format's last place for x, so Cx - x rounds x to it. At a tie
    /// the last bit of Cx is clear, so the tie goes to even. Cx - x falls into the binade below
    /// only if x is within a quarter of a place of a power of two, and then still gives that power.
    #[inline(always)]
    pub fn round_normal<S: Simd>(self, x: Vector<S, T>) -> Vector<S, T> {
        let spread = x * self.spread;
        spread - (spread - x)
    }

    /// [`Self::round_normal`] with the work moved from the adder to the multiplier. Cx is exact, so
    /// it doesn't matter whether `mul_sub` is fused.
    #[inline(always)]
    pub fn round_normal_by_products<S: Simd>(self, x: Vector<S, T>) -> Vector<S, T> {
        x.mul_sub(x.filled(self.spread), x * (self.spread - T::of(1.0)))
    }

    /// Rounds to the format, subnormals included, for P + 2 ≤ M: x is added to an even number
    /// whose last place is the format's last place for x, and which keeps its binade. That number is
    /// an exact product, so it doesn't matter whether `mul_add` is fused.
    #[inline(always)]
    pub fn round<S: Simd>(self, x: Vector<S, T>) -> Vector<S, T> {
        let (binade, spread) = (binade::<S, T>(x, self.normal), self.spread * T::of(1.5));
        binade.mul_add(x.filled(-spread), binade.mul_add(x.filled(spread), x))
    }
}
