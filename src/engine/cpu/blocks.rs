//! A tensor core's block sums.
//!
//! In units of a block's grain every term is cut to a whole number, and those add exactly: as 32-bit
//! integers beside `f32`, and as they are in `f64`. Only `f64` takes infinities and extreme values.

use super::carrier::{Carrier, Row, VECTORS, Vector, binade, power_of_two, splat};
use super::general::{Sources, Weight};
use super::live::LiveTerm;
use super::rounder::Rounder;
use super::simd::{Lanes, Mask, Simd};
use crate::number::{Block, Format};

pub(super) struct Blocks<T> {
    kept_bits: u32,
    /// 2^-k.
    grain: T,
    cut: Rounder<T>,
    /// The format's emin, and its smallest normal value.
    emin: i32,
    normal: T,
    /// A block's largest power of two is kept within these, so that its reciprocal is finite.
    /// Only zeros, infinities and NaN lie beyond them.
    floor: T,
    ceiling: T,
}

impl<T: Carrier> Blocks<T> {
    /// `f32` takes products from 2 to this power on. Every grain is then above 2^-100.
    pub const LEAST_PRODUCT: i32 = -70;

    pub fn new(block: Block, format: Format) -> Self {
        let reach = if T::PARTS == 1 { 512 } else { 100 };
        Self {
            kept_bits: block.kept_bits,
            grain: power_of_two(-(block.kept_bits as i32)),
            cut: Rounder::new(block.cut()),
            emin: format.emin(),
            normal: power_of_two(format.emin()),
            floor: power_of_two(-reach),
            ceiling: power_of_two(reach),
        }
    }

    /// Whether the grains of each block surely fit in an `i32`. The running sum has fewer than
    /// 2·2^k, and a product fewer than that times the significand of its weight.
    pub fn can_count(&self, weights: &[Weight<T>], closes: &[u8]) -> bool {
        let room = 2f64.powi(30 - self.kept_bits as i32);
        let mut total = 1.0;
        self.kept_bits <= 26
            && weights.iter().zip(closes).all(|(weight, &closes)| {
                let significand = weight.value.bits() & ((1 << T::FRACTION_BITS) - 1);
                let sum = total + 1.0 + significand as f64 / (1u64 << T::FRACTION_BITS) as f64;
                total = if closes == 1 { 1.0 } else { sum };
                sum <= room
            })
    }

    /// The sum of all blocks, without the bias.
    #[inline(always)]
    pub fn sum<S: Simd>(
        &self,
        simd: S,
        terms: &[LiveTerm],
        weights: &[Weight<T>],
        sources: impl Sources<S, T>,
    ) -> Row<S, T> {
        let mut sums = splat(simd, T::ZERO);
        let exponent_field = sums[0].filled(T::INFINITY);
        // Taking a power of two from these bits gives 2^k over that power.
        let inverting = 2 * T::of(1.0).bits() + (u64::from(self.kept_bits) << T::FRACTION_BITS);
        for terms in terms.split_inclusive(|term| term.closes == 1) {
            let mut largest = sums;
            for largest in &mut largest {
                *largest = power_below::<S, T>(*largest, self.cut.normal);
            }
            for term in terms {
                let weight = exponent_field.filled(weights[term.index as usize].value);
                let (weight, row) =
                    (power_below::<S, T>(weight, self.normal), sources.row(term.slot));
                if i32::from(term.exponents.low) >= self.emin {
                    for i in 0..VECTORS {
                        largest[i] = largest[i].max(row[i].and(exponent_field) * weight);
                    }
                } else {
                    // Where this is NaN, so is the product, and with it the sum.
                    for i in 0..VECTORS {
                        let power = power_below::<S, T>(row[i], self.normal);
                        largest[i] = largest[i].max(power * weight);
                    }
                }
            }
            let (mut per_grain, mut counts) = (largest, splat(simd, T::ZERO));
            for i in 0..VECTORS {
                let x = largest[i];
                let power = binade::<S, T>(x, self.floor).min(x.filled(self.ceiling));
                per_grain[i] = x.filled(T::of_bits(inverting)).sub_bits(power);
                counts[i] = T::count_whole::<S>(counts[i], sums[i] * per_grain[i]);
            }
            for term in terms {
                let (weight, row) = (weights[term.index as usize].value, sources.row(term.slot));
                for i in 0..VECTORS {
                    counts[i] = T::count_whole::<S>(counts[i], row[i] * weight * per_grain[i]);
                }
            }
            for i in 0..VECTORS {
                let power = per_grain[i].filled(T::of_bits(inverting)).sub_bits(per_grain[i]);
                sums[i] = T::counted::<S>(counts[i]) * (power * self.grain);
            }
            if T::PARTS == 1 {
                let mut cut = sums;
                self.cut.round::<S>(&mut cut);
                sums = cut;
            } else {
                self.cut.round_normal::<S>(&mut sums);
            }
        }
        sums
    }
}

/// The power of two that stands for a value's exponent. Subnormals count as `normal`, and zero as 0.
#[inline(always)]
fn power_below<S: Simd, T: Carrier>(x: Vector<S, T>, normal: T) -> Vector<S, T> {
    x.simd_eq(x.zeros()).select(x.zeros(), binade::<S, T>(x, normal))
}
