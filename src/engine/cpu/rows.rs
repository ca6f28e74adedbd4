//! A layer's results on one block of points, with the bounds that choose the next layer's kernels.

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
pub(super) struct Span {
    pub low: i16,
    pub high: i16,
    slot: u32,
}

impl Span {
    /// Whether a weight times the row is exactly zero at every point.
    #[inline(always)]
    pub fn gives_zeros(&self, weight_is_zero: bool) -> bool {
        self.high == ZERO || (weight_is_zero && self.high != UNBOUNDED)
    }
}

/// [`Rows`], for reading. A copy of it stays in registers.
#[derive(Clone, Copy)]
pub(super) struct View<'a, S: Simd, T: Carrier> {
    spans: &'a [Span],
    slots: &'a [Row<S, T>],
}

impl<'a, S: Simd, T: Carrier> View<'a, S, T> {
    #[inline(always)]
    pub fn span(self, index: u32) -> &'a Span {
        &self.spans[index as usize]
    }

    /// Every row, in order, if none is all zeros.
    #[inline(always)]
    pub fn all_live(self) -> Option<&'a [Row<S, T>]> {
        self.slots.get(1..).filter(|live| live.len() == self.spans.len())
    }

    #[inline(always)]
    pub fn row(self, span: &Span) -> &'a Row<S, T> {
        &self.slots[span.slot as usize]
    }
}

pub(super) struct Rows<S: Simd, T: Carrier> {
    spans: Vec<Span>,
    /// Rows of zeros all share the first slot, so dead neurons take no room in the cache.
    slots: Vec<Row<S, T>>,
    /// Whether spans are tight. Otherwise they only tell zero, finite and unbounded rows apart.
    measures: bool,
}

impl<S: Simd, T: Carrier> Rows<S, T> {
    #[inline(always)]
    pub fn new(simd: S, measures: bool) -> Self {
        Self { spans: Vec::new(), slots: vec![splat(simd, T::default())], measures }
    }

    #[inline(always)]
    pub fn clear(&mut self) {
        self.spans.clear();
        self.slots.truncate(1);
    }

    #[inline(always)]
    pub fn view(&self) -> View<'_, S, T> {
        View { spans: &self.spans, slots: &self.slots }
    }

    /// Adds a row that may hold infinities or NaN.
    #[inline(always)]
    pub fn push_unbounded(&mut self, row: Row<S, T>) {
        self.push(row, ZERO, UNBOUNDED);
    }

    #[inline(always)]
    pub fn push_finite(&mut self, row: Row<S, T>) {
        let any_bits = reduce(
            row,
            #[inline(always)]
            |a, b| Vector::<S, T>::from_bits(a.to_bits() | b.to_bits()),
        );
        if any_bits.simd_eq(T::default()).all_true() {
            self.spans.push(Span { low: ZERO, high: ZERO, slot: 0 });
        } else if self.measures {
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
            self.push(row, exponent(least.into()), exponent(largest.into()));
        } else {
            self.push(row, ZERO, T::FORMAT.limit().exponent() as i16);
        }
    }

    #[inline(always)]
    fn push(&mut self, row: Row<S, T>, low: i16, high: i16) {
        let slot = self.slots.len() as u32;
        self.slots.push(row);
        self.spans.push(Span { low, high, slot });
    }
}
