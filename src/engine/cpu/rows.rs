//! Each slot's values on one block of points, with the bounds that choose the kernel for a term.

use fearless_simd::prelude::*;

use super::carrier::{Carrier, Row, VECTORS, Vector, reduce, splat};

/// Stands for the exponent of zero. Added to that of any finite value, it stays below any format.
const ZERO: i16 = -(1 << 12);
/// Stands for the exponent of what may be infinite or NaN. It outweighs [`ZERO`].
const UNBOUNDED: i16 = 1 << 14;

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
    /// Where the row is stored.
    place: u32,
}

impl Exponents {
    /// Whether a weight times the row is exactly zero at every point.
    #[inline(always)]
    pub fn gives_zeros(&self, weight_is_zero: bool) -> bool {
        self.high == ZERO || (weight_is_zero && self.high != UNBOUNDED)
    }
}

/// [`Rows`], for reading. A copy of it stays in registers.
#[derive(Clone, Copy)]
pub(super) struct View<'a, S: Simd, T: Carrier> {
    bounds: &'a [Exponents],
    rows: &'a [Row<S, T>],
}

impl<'a, S: Simd, T: Carrier> View<'a, S, T> {
    #[inline(always)]
    pub fn exponents(self, slot: u32) -> &'a Exponents {
        &self.bounds[slot as usize]
    }

    /// The row that has these bounds.
    #[inline(always)]
    pub fn row(self, bounds: &Exponents) -> &'a Row<S, T> {
        &self.rows[bounds.place as usize]
    }

    #[inline(always)]
    pub fn of(self, slot: u32) -> &'a Row<S, T> {
        self.row(self.exponents(slot))
    }

    /// The rows of `count` slots from `first` on, if none is all zeros.
    #[inline(always)]
    pub fn all_live(self, first: u32, count: usize) -> Option<&'a [Row<S, T>]> {
        let is_live = self.bounds[first as usize..][..count].iter().all(|bounds| bounds.place != 0);
        is_live.then(|| &self.rows[first as usize + 1..][..count])
    }
}

pub(super) struct Rows<S: Simd, T: Carrier> {
    bounds: Vec<Exponents>,
    /// A row of zeros, then a row for each slot. A slot of zeros points to the first, so that dead
    /// neurons take no room in the cache.
    rows: Vec<Row<S, T>>,
}

const ZEROS: Exponents = Exponents { low: ZERO, high: ZERO, place: 0 };

impl<S: Simd, T: Carrier> Rows<S, T> {
    #[inline(always)]
    pub fn new(simd: S, slots: usize) -> Self {
        Self { bounds: vec![ZEROS; slots], rows: vec![splat(simd, T::default()); slots + 1] }
    }

    #[inline(always)]
    pub fn view(&self) -> View<'_, S, T> {
        View { bounds: &self.bounds, rows: &self.rows }
    }

    /// Stores a row that may hold infinities or NaN.
    #[inline(always)]
    pub fn set_unbounded(&mut self, slot: u32, row: Row<S, T>) {
        self.set(slot, row, ZERO, UNBOUNDED);
    }

    /// Unless it `measures`, the bounds tell only whether the row is all zeros.
    #[inline(always)]
    pub fn set_finite(&mut self, slot: u32, row: Row<S, T>, measures: bool) {
        let any_bits = reduce(
            row,
            #[inline(always)]
            |a, b| Vector::<S, T>::from_bits(a.to_bits() | b.to_bits()),
        );
        if any_bits.simd_eq(T::default()).all_true() {
            self.bounds[slot as usize] = ZEROS;
        } else if measures {
            let infinity = Vector::<S, T>::splat(any_bits.token(), T::INFINITY);
            let (mut sizes, mut non_zero) = (row, row);
            for i in 0..VECTORS {
                sizes[i] = row[i].abs();
                non_zero[i] = row[i].simd_eq(T::default()).select(infinity, sizes[i]);
            }
            let least = reduce(
                non_zero,
                #[inline(always)]
                |a, b| a.min(b),
            )
            .reduce_min();
            let largest = reduce(
                sizes,
                #[inline(always)]
                |a, b| a.max(b),
            )
            .reduce_max();
            self.set(slot, row, exponent(least.into()), exponent(largest.into()));
        } else {
            self.set(slot, row, ZERO, T::FORMAT.limit().exponent() as i16);
        }
    }

    #[inline(always)]
    fn set(&mut self, slot: u32, row: Row<S, T>, low: i16, high: i16) {
        self.rows[slot as usize + 1] = row;
        self.bounds[slot as usize] = Exponents { low, high, place: slot + 1 };
    }
}
