//! Evaluates a function's cubics in `f64`, and keeps each result whose rounding is beyond doubt.
//!
//! Evaluating and rounding are separate passes over a row. As one loop, they make so long a chain
//! of operations that the processor can't overlap the vectors.

use std::sync::Arc;

use fearless_simd::prelude::*;
use fearless_simd::{f32x8, f64x2, f64x4, u32x8};

use super::{Reference, is_plain};
use crate::engine::cpu::carrier::MAX_POINTS;
use crate::engine::cpu::nearest::Nearest;
use crate::engine::functions::{Cubic, Cubics};
use crate::number::Format;

const FRACTION_BITS: u32 = 23;

pub(super) struct Approximation {
    cubics: Arc<Cubics>,
    /// `None` for plain fp32, to which narrowing rounds by itself.
    nearest: Option<Nearest<f64>>,
    reference: Reference,
}

impl Approximation {
    /// The format must be narrow.
    pub fn new(reference: Reference) -> Self {
        let Reference { function, nearest } = reference;
        let is_single = is_plain(nearest) && nearest.format == Format::FP32;
        let nearest = (!is_single).then(|| Nearest::new(nearest));
        Self { cubics: Cubics::of(function), nearest, reference }
    }

    #[inline(always)]
    pub fn apply<S: Simd>(&self, simd: S, row: &[S::f32s], results: &mut [S::f32s]) {
        let (lanes, count) = (S::f32s::LEN, row.len() * S::f32s::LEN);
        let (xs, ys) = (&mut [0.0; MAX_POINTS][..count], &mut [0.0; MAX_POINTS][..count]);
        for (vector, xs) in row.iter().zip(xs.chunks_exact_mut(lanes)) {
            vector.store_slice(xs);
        }
        self.evaluate(simd, xs.as_chunks().0, ys.as_chunks_mut().0);
        let is_any_open = match self.nearest {
            None => round(
                simd,
                ys,
                results,
                #[inline(always)]
                |end| end,
            ),
            // This gives NaN near overflow, and so leaves that to the reference.
            Some(nearest) => round(
                simd,
                ys,
                results,
                #[inline(always)]
                |end| nearest.convert::<S>(end),
            ),
        };
        if is_any_open {
            let pairs = xs.iter().zip(results.iter_mut().flat_map(SimdBase::as_mut_slice));
            self.reference.apply(pairs.filter(|(_, result)| result.is_nan()));
        }
    }

    /// The cubics' values. Neighbouring points mostly share a binade, and on fine grids even a
    /// segment, which saves finding and loading a cubic for each of them.
    #[inline(always)]
    fn evaluate<S: Simd>(&self, simd: S, xs: &[[f32; 8]], ys: &mut [[f64; 8]]) {
        let (first, spread) = (xs[0][0], differing_bits(simd, xs));
        let shared = self.binade(first, spread).filter(|binade| binade.is_one_segment(spread));
        if let Some(binade) = shared {
            let cubic = broadcast(simd, binade.cubic(first));
            for (xs, ys) in xs.iter().zip(ys) {
                binade.evaluate([cubic; 2], xs, ys);
            }
            return;
        }
        for (xs, ys) in xs.iter().zip(ys) {
            if let Some(binade) = self.binade(xs[0], differing_bits(simd, std::slice::from_ref(xs)))
            {
                binade.evaluate(
                    [binade.gather(simd, &xs[..4]), binade.gather(simd, &xs[4..])],
                    xs,
                    ys,
                );
            } else {
                for (&x, y) in xs.iter().zip(ys) {
                    *y = self.cubics.evaluate(x);
                }
            }
        }
    }

    /// The binade of `first`, if it also holds the values that differ from it in the bits `spread`.
    #[inline(always)]
    fn binade<S: Simd>(&self, first: f32, spread: u32x8<S>) -> Option<Binade<'_>> {
        if (spread >> FRACTION_BITS).simd_eq(0).any_false() {
            return None;
        }
        let segments = self.cubics.binade((first.to_bits() >> FRACTION_BITS) as usize);
        let last = segments.len().checked_sub(1)?;
        Some(Binade { segments, last, depth: segments.len().trailing_zeros() })
    }
}

/// The bits in which some of `xs` differ from the first.
#[inline(always)]
fn differing_bits<S: Simd>(simd: S, xs: &[[f32; 8]]) -> u32x8<S> {
    let mut spread = u32x8::splat(simd, 0);
    for chunk in xs {
        spread |= f32x8::load_array_ref(simd, chunk).to_bits() ^ xs[0][0].to_bits();
    }
    spread
}

/// The segments of a binade. There are 2^`depth` of them.
struct Binade<'a> {
    segments: &'a [Cubic],
    last: usize,
    depth: u32,
}

/// The coefficients of four cubics: a vector for each power of t.
type Coefficients<S> = [f64x4<S>; 4];

impl Binade<'_> {
    #[inline(always)]
    fn is_one_segment<S: Simd>(&self, spread: u32x8<S>) -> bool {
        (spread >> (FRACTION_BITS - self.depth)).simd_eq(0).all_true()
    }

    #[inline(always)]
    fn cubic(&self, x: f32) -> &[f64; 4] {
        &self.segments[(x.to_bits() >> (FRACTION_BITS - self.depth)) as usize & self.last].0
    }

    /// The cubics for four values. Loading them by halves takes the fewest shuffles.
    #[inline(always)]
    fn gather<S: Simd>(&self, simd: S, xs: &[f32]) -> Coefficients<S> {
        let [a, b, c, d] =
            [self.cubic(xs[0]), self.cubic(xs[1]), self.cubic(xs[2]), self.cubic(xs[3])];
        let (c0, c1) = join(simd, &a[..2], &b[..2]).deinterleave(join(simd, &c[..2], &d[..2]));
        let (c2, c3) = join(simd, &a[2..], &b[2..]).deinterleave(join(simd, &c[2..], &d[2..]));
        [c0, c1, c2, c3]
    }

    #[inline(always)]
    fn evaluate<S: Simd>(
        &self,
        [low, high]: [Coefficients<S>; 2],
        xs: &[f32; 8],
        ys: &mut [f64; 8],
    ) {
        // The bits below those that name the segment are the fraction of 1 + t.
        let bits = f32x8::load_array_ref(low[0].token(), xs).to_bits();
        let fraction = (bits << self.depth) & ((1 << FRACTION_BITS) - 1);
        let (t_low, t_high) = (f32x8::from_bits(fraction | 1f32.to_bits()) - 1.0).widen();
        horner(low, t_low).store_slice(&mut ys[..4]);
        horner(high, t_high).store_slice(&mut ys[4..]);
    }
}

#[inline(always)]
fn broadcast<S: Simd>(simd: S, &[c0, c1, c2, c3]: &[f64; 4]) -> Coefficients<S> {
    [c0.simd_into(simd), c1.simd_into(simd), c2.simd_into(simd), c3.simd_into(simd)]
}

#[inline(always)]
fn join<S: Simd>(simd: S, low: &[f64], high: &[f64]) -> f64x4<S> {
    f64x2::from_slice(simd, low).combine(f64x2::from_slice(simd, high))
}

#[inline(always)]
fn horner<S: Simd>([c0, c1, c2, c3]: Coefficients<S>, t: f64x4<S>) -> f64x4<S> {
    c3.mul_add(t, c2).mul_add(t, c1).mul_add(t, c0)
}

/// Rounds the cubics' values `ys` by `to_format` and then to `f32`. Rounding is monotonic, so where
/// both ends of the error interval round alike, the true result does too. The other results are
/// left open, as NaN. Returns whether there are any.
#[inline(always)]
fn round<S: Simd>(
    simd: S,
    ys: &[f64],
    results: &mut [S::f32s],
    to_format: impl Fn(S::f64s) -> S::f64s,
) -> bool {
    let mut any_open = S::mask32s::splat(simd, false);
    for (ys, result) in ys.chunks_exact(S::f32s::LEN).zip(results) {
        let (low, high) = ys.split_at(S::f64s::LEN);
        let (low, high) = (error_interval(simd, low), error_interval(simd, high));
        let below: S::f32s = to_format(low.0).narrow(to_format(high.0));
        let is_open = below.simd_ne(to_format(low.1).narrow(to_format(high.1)));
        // A mask that is true has every bit set, and those bits are a NaN.
        *result = S::f32s::from_bits(below.to_bits() | is_open.to_vector().cast_unsigned());
        any_open |= is_open;
    }
    any_open.any_true()
}

/// y ± [`Cubic::margin`].
#[inline(always)]
fn error_interval<S: Simd>(simd: S, ys: &[f64]) -> (S::f64s, S::f64s) {
    let y = S::f64s::from_slice(simd, ys);
    let size = y.abs().max(Cubic::ERROR_FLOOR);
    (size.mul_add(-Cubic::RELATIVE_ERROR, y), size.mul_add(Cubic::RELATIVE_ERROR, y))
}
