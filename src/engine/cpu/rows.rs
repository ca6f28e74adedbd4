//! A layer's results on one block of points, with the bounds that choose the next layer's kernels.

use fearless_simd::prelude::*;

use super::carrier::{Carrier, Row, Vector, splat};

/// Stands for the exponent of zero. Added to that of any finite value, it stays below any format.
const ZERO: i32 = -(1 << 20);
/// Stands for the exponent of what may be infinite or NaN. It outweighs [`ZERO`].
const UNBOUNDED: i32 = 1 << 24;

/// ⌊log2 |`number`|⌋, for a finite number. Subnormal `f64`s all count as 2^-1023.
#[inline(always)]
pub(super) fn exponent(number: f64) -> i32 {
    if number == 0.0 { ZERO } else { (number.to_bits() >> 52 & 0x7ff) as i32 - 1023 }
}

/// Bounds on the exponents of a row's values, zeros aside.
#[derive(Clone, Copy)]
pub(super) struct Span {
    pub low: i32,
    pub high: i32,
    slot: u32,
}

impl Span {
    /// Whether a weight times the row is exactly zero at every point.
    #[inline(always)]
    pub fn gives_zeros(self, weight_is_zero: bool) -> bool {
        self.high == ZERO || (weight_is_zero && self.high != UNBOUNDED)
    }
}

pub(super) struct Rows<S: Simd, T: Carrier> {
    spans: Vec<Span>,
    /// Rows of zeros all share the first slot, so dead neurons take no room in the cache.
    slots: Vec<Row<S, T>>,
    /// Whether any kernel reads [`Span::low`], which costs more than the rest.
    finds_low: bool,
}

impl<S: Simd, T: Carrier> Rows<S, T> {
    #[inline(always)]
    pub fn new(simd: S, finds_low: bool) -> Self {
        Self { spans: Vec::new(), slots: vec![splat(simd, T::default())], finds_low }
    }

    #[inline(always)]
    pub fn clear(&mut self) {
        self.spans.clear();
        self.slots.truncate(1);
    }

    #[inline(always)]
    pub fn span(&self, index: u32) -> Span {
        self.spans[index as usize]
    }

    #[inline(always)]
    pub fn row(&self, span: Span) -> &Row<S, T> {
        &self.slots[span.slot as usize]
    }

    /// Adds a row that may hold infinities or NaN.
    #[inline(always)]
    pub fn push_unbounded(&mut self, row: Row<S, T>) {
        self.push(row, ZERO, UNBOUNDED);
    }

    #[inline(always)]
    pub fn push_finite(&mut self, row: Row<S, T>) {
        let mut largest = row[0].abs();
        for vector in &row[1..] {
            largest = largest.max(vector.abs());
        }
        if largest.simd_eq(T::default()).all_true() {
            return self.spans.push(Span { low: ZERO, high: ZERO, slot: 0 });
        }
        let mut low = ZERO;
        if self.finds_low {
            let infinity = Vector::<S, T>::splat(largest.token(), T::INFINITY);
            let mut least = infinity;
            for vector in &row {
                least = least.min(vector.simd_eq(T::default()).select(infinity, vector.abs()));
            }
            low = exponent(least.reduce_min().into());
        }
        self.push(row, low, exponent(largest.reduce_max().into()));
    }

    #[inline(always)]
    fn push(&mut self, row: Row<S, T>, low: i32, high: i32) {
        let slot = self.slots.len() as u32;
        self.slots.push(row);
        self.spans.push(Span { low, high, slot });
    }
}
