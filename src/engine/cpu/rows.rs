//! Each slot's values on one block of points, with the bounds that choose the kernel for a term.

use super::carrier::{Carrier, PointSet, Row, non_finite, reduce, splat, surely_finite};
use super::simd::{Lanes, Mask, Simd};
use crate::error::Result;
use crate::watch::Pace;

/// Stands for the exponent of zero. Added to that of any finite value, it stays below any format.
const ZERO: i16 = -(1 << 12);
/// Stands for the exponent of what may be infinite or NaN. It outweighs [`ZERO`].
const UNBOUNDED: i16 = 1 << 14;
/// Two exponents add up to less than this only where one factor is zero and the other finite.
pub(super) const NOTHING: i32 = -2500;

/// ⌊log2 |`number`|⌋, for a finite number. Subnormal `f64`s all count as 2^-1023.
#[inline(always)]
pub(super) fn exponent(number: f64) -> i16 {
    let bits = number.abs().to_bits();
    if bits == 0 { ZERO } else { (bits >> 52) as i16 - 1023 }
}

/// Bounds on the exponents of a row's values, zeros aside.
#[derive(Clone, Copy)]
pub(super) struct Exponents {
    pub low: i16,
    pub high: i16,
}

impl Exponents {
    pub const OF_ZEROS: Self = Self { low: ZERO, high: ZERO };

    #[inline(always)]
    pub fn is_live(self) -> bool {
        self.high != ZERO
    }

    #[inline(always)]
    pub fn is_finite(self) -> bool {
        self.high != UNBOUNDED
    }
}

/// What the readers of a row gain from knowing about it. Each takes longer to find than the last.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Detail {
    Finiteness,
    /// Also whether it is all zeros.
    Liveness,
    /// Also its exponents, unless all are at least `ample`, which is then enough to know. Its
    /// bounds are then `ample` and the carrier's largest exponent. A larger `ample` asks for more.
    Exponents {
        ample: i16,
    },
}

impl Detail {
    pub const ALL: Self = Self::Exponents { ample: i16::MAX };
}

pub(super) struct Rows<S: Simd, T: Carrier> {
    bounds: Vec<Exponents>,
    /// A row of zeros, then a row for each slot. A slot of zeros is read from the first, so that
    /// dead neurons take no room in the cache.
    rows: Vec<Row<S, T>>,
    /// The points of the block at which some step was infinite or NaN.
    pub flagged: PointSet,
}

impl<S: Simd, T: Carrier> Rows<S, T> {
    #[inline(always)]
    pub fn new(simd: S, slots: usize, pace: &mut Pace) -> Result<Self> {
        let mut rows = Vec::with_capacity(slots + 1);
        // Touching a gigabyte for the first time can take a second.
        while rows.len() <= slots {
            let more = (slots + 1 - rows.len()).min(1 << 14);
            pace.spend(16 * more)?;
            rows.resize(rows.len() + more, splat(simd, T::ZERO));
        }
        Ok(Self { bounds: vec![Exponents::OF_ZEROS; slots], rows, flagged: 0 })
    }

    #[inline(always)]
    pub fn exponents(&self, slot: u32) -> Exponents {
        self.bounds[slot as usize]
    }

    #[inline(always)]
    pub fn of(&self, slot: u32) -> &Row<S, T> {
        &self.rows[if self.exponents(slot).is_live() { slot as usize + 1 } else { 0 }]
    }

    /// The row of each slot that is [live](Exponents::is_live).
    #[inline(always)]
    pub fn live(&self) -> &[Row<S, T>] {
        &self.rows[1..]
    }

    /// Stores any row, and flags the points at which it is not finite.
    #[inline(always)]
    pub fn set(&mut self, slot: u32, row: Row<S, T>, detail: Detail) {
        if surely_finite::<S, T>(row) {
            self.set_finite(slot, row, detail);
        } else {
            self.flagged |= non_finite::<S, T>(&row);
            self.store(slot, row, ZERO, UNBOUNDED);
        }
    }

    /// A row that is not finite after all must be [set](Self::set) again. Till then it can be read.
    #[inline(always)]
    pub fn set_finite(&mut self, slot: u32, row: Row<S, T>, detail: Detail) {
        let (zeros, most) = (row[0].zeros(), T::FORMAT.limit().exponent() as i16);
        // Nearly every live row shows it in its first vector.
        if detail != Detail::Finiteness
            && row[0].simd_eq(zeros).all()
            && reduce!(row, or).simd_eq(zeros).all()
        {
            self.bounds[slot as usize] = Exponents::OF_ZEROS;
        } else if let Detail::Exponents { ample } = detail {
            let mut sizes = row;
            for size in &mut sizes {
                *size = size.abs();
            }
            let least = reduce!(sizes, min);
            if (T::FORMAT.emin()..=most.into()).contains(&ample.into()) {
                let field = (ample + most) as u64;
                if least.filled(T::of_bits(field << T::FRACTION_BITS)).simd_le(least).all() {
                    return self.store(slot, row, ample, most);
                }
            }
            // `max` may pass over a NaN, whose row must still count as live.
            let high = exponent(reduce!(sizes, max).reduce_max().into()).max(ZERO + 1);
            let mut least = least.reduce_min();
            if least == T::ZERO {
                // Taking one from a magnitude's bits keeps the order, but sends zero to the top.
                for size in &mut sizes {
                    *size = size.sub_bits(size.filled(T::of_bits(1)));
                }
                least = T::of_bits(reduce!(sizes, min_bits).reduce_min_bits() + 1);
            }
            self.store(slot, row, exponent(least.into()), high);
        } else {
            self.store(slot, row, ZERO, most);
        }
    }

    /// Whether the rows of these slots are all finite.
    #[inline(always)]
    pub fn are_finite(&self, slots: &[u32]) -> bool {
        slots.iter().all(|&slot| self.exponents(slot).is_finite())
    }

    #[inline(always)]
    fn store(&mut self, slot: u32, row: Row<S, T>, low: i16, high: i16) {
        self.rows[slot as usize + 1] = row;
        self.bounds[slot as usize] = Exponents { low, high };
    }
}
