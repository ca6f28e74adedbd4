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
    /// The slots that hold a row. The rest are spare.
    used: usize,
    /// Whether spans are tight. Otherwise they only tell zero, finite and unbounded rows apart.
    measures: bool,
}

impl<S: Simd, T: Carrier> Rows<S, T> {
    #[inline(always)]
    pub fn new(simd: S, measures: bool) -> Self {
        Self { spans: Vec::new(), slots: vec![splat(simd, T::default())], used: 1, measures }
    }

    #[inline(always)]
    pub fn clear(&mut self) {
        self.spans.clear();
        self.used = 1;
    }

    /// Makes room for `more` rows. Growing while a row is in registers would spill it.
    #[inline(always)]
    pub fn reserve(&mut self, more: usize) {
        if self.slots.len() < self.used + more {
            self.slots.resize(self.used + more, self.slots[0]);
        }
    }

    #[inline(always)]
    pub fn view(&self) -> View<'_, S, T> {
        View { spans: &self.spans, slots: &self.slots[..self.used] }
    }

    /// Adds a row that may hold infinities or NaN.
    #[inline(always)]
    pub fn push_unbounded(&mut self, row: Row<S, T>) {
        self.slots[self.used] = row;
        self.keep(ZERO, UNBOUNDED);
    }

    #[inline(always)]
    pub fn push_finite(&mut self, row: Row<S, T>) {
        self.slots[self.used] = row;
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
            self.keep(exponent(least.into()), exponent(largest.into()));
        } else {
            self.keep(ZERO, T::FORMAT.limit().exponent() as i16);
        }
    }

    /// Keeps the row that was just written to the first spare slot.
    #[inline(always)]
    fn keep(&mut self, low: i16, high: i16) {
        self.spans.push(Span { low, high, slot: self.used as u32 });
        self.used += 1;
    }
}
