//! Evaluates a function's cubics in `f64`, and keeps each result whose rounding is beyond doubt.

use std::sync::Arc;

use fearless_simd::prelude::*;
use fearless_simd::{f32x8, f64x2, f64x4, u32x8};

use super::{Reference, is_plain};
use crate::engine::cpu::carrier::{MAX_POINTS, VECTORS, load, points};
use crate::engine::cpu::rounder::Rounder;
use crate::engine::functions::{Cubic, Cubics};
use crate::number::Format;

const FRACTION_BITS: u32 = 23;

pub(super) struct Approximation {
    cubics: Arc<Cubics>,
    /// `None` for plain fp32, to which narrowing rounds by itself.
    rounder: Option<Rounder>,
    reference: Reference,
}

impl Approximation {
    /// The format must be narrow.
    pub fn new(reference: Reference) -> Self {
        let nearest = reference.nearest;
        let is_single = is_plain(nearest) && nearest.format == Format::FP32;
        let rounder = (!is_single).then(|| Rounder::new(nearest));
        Self { cubics: Cubics::of(reference.function), rounder, reference }
    }

    /// Replaces each value with its result. Their number is a multiple of that in a row of `f64`.
    #[inline(always)]
    pub fn apply<S: Simd>(&self, simd: S, values: &mut [f32]) {
        let mut estimates = [0.0; MAX_POINTS];
        for (xs, ys) in values.as_chunks().0.iter().zip(estimates.as_chunks_mut().0) {
            self.estimate(simd, xs, ys);
        }
        let count = points::<S, f64>();
        for (values, estimates) in values.chunks_exact_mut(count).zip(estimates.chunks_exact(count))
        {
            self.settle(simd, values, estimates);
        }
    }

    /// The cubics' values at eight points. Neighbouring points mostly share a binade, and on fine
    /// grids even a segment, which saves finding and loading a cubic for each.
    #[inline(always)]
    fn estimate<S: Simd>(&self, simd: S, xs: &[f32; 8], ys: &mut [f64; 8]) {
        let (bits, first) = (f32x8::load_array_ref(simd, xs).to_bits(), xs[0].to_bits());
        let differences = bits ^ first;
        if !agree_above(differences, FRACTION_BITS) {
            return self.estimate_each(xs, ys);
        }
        let segments = self.cubics.binade((first >> FRACTION_BITS) as usize);
        let Some(last) = segments.len().checked_sub(1) else { return };
        let depth = segments.len().trailing_zeros();
        let cubic = |x: f32| &segments[(x.to_bits() >> (FRACTION_BITS - depth)) as usize & last].0;
        // The bits below those that name the segment are the fraction of 1 + t.
        let fraction = (bits << depth) & ((1 << FRACTION_BITS) - 1);
        let (t_low, t_high) = (f32x8::from_bits(fraction | 1f32.to_bits()) - 1.0).widen();

        let (low, high) = if agree_above(differences, FRACTION_BITS - depth) {
            let &[c0, c1, c2, c3] = cubic(xs[0]);
            let shared = [
                f64x4::splat(simd, c0),
                f64x4::splat(simd, c1),
                f64x4::splat(simd, c2),
                f64x4::splat(simd, c3),
            ];
            (shared, shared)
        } else {
            (
                transpose(simd, [cubic(xs[0]), cubic(xs[1]), cubic(xs[2]), cubic(xs[3])]),
                transpose(simd, [cubic(xs[4]), cubic(xs[5]), cubic(xs[6]), cubic(xs[7])]),
            )
        };
        horner(low, t_low).store_slice(&mut ys[..4]);
        horner(high, t_high).store_slice(&mut ys[4..]);
    }

    #[inline(always)]
    fn estimate_each(&self, xs: &[f32; 8], ys: &mut [f64; 8]) {
        for (&x, y) in xs.iter().zip(ys) {
            *y = self.cubics.evaluate(x);
        }
    }

    /// Rounds a row of estimates into `values`, which has their arguments. Rounding is monotonic,
    /// so where both ends of the error interval round alike, the true result does too.
    #[inline(always)]
    fn settle<S: Simd>(&self, simd: S, values: &mut [f32], estimates: &[f64]) {
        let mut below = load::<S, f64>(simd, estimates);
        let mut above = below;
        for (below, above) in below.iter_mut().zip(&mut above) {
            let (y, size) = (*below, below.abs().max(Cubic::ERROR_FLOOR));
            *below = size.mul_add(-Cubic::RELATIVE_ERROR, y);
            *above = size.mul_add(Cubic::RELATIVE_ERROR, y);
        }
        if let Some(rounder) = &self.rounder {
            // Copies keep the rows in registers where there is no rounder.
            let mut rows = [below, above];
            rounder.round::<S>(&mut rows[0]);
            rounder.round::<S>(&mut rows[1]);
            [below, above] = rows;
        }
        // One bit for each point that is left open. A missing cubic gives NaN, which equals nothing.
        let (mut open, lanes) = (0u64, S::f32s::LEN);
        for i in 0..VECTORS / 2 {
            let result: S::f32s = below[2 * i].narrow(below[2 * i + 1]);
            let is_open = result.simd_ne(above[2 * i].narrow(above[2 * i + 1]));
            let values = &mut values[i * lanes..][..lanes];
            is_open.select(S::f32s::from_slice(simd, values), result).store_slice(values);
            open |= is_open.to_bitmask() << (i * lanes);
        }
        if open != 0 {
            let points = values.iter_mut().enumerate();
            self.reference.apply(points.filter_map(|(i, x)| (open >> i & 1 == 1).then_some(x)));
        }
    }
}

/// Whether no lane of `differences` has a bit set from `bit` up.
#[inline(always)]
fn agree_above<S: Simd>(differences: u32x8<S>, bit: u32) -> bool {
    (differences >> bit).simd_eq(0).all_true()
}

/// Turns four cubics into a vector for each coefficient.
#[inline(always)]
fn transpose<S: Simd>(simd: S, [a, b, c, d]: [&[f64; 4]; 4]) -> [f64x4<S>; 4] {
    let (c0, c1) = pair(simd, &a[..2], &b[..2]).deinterleave(pair(simd, &c[..2], &d[..2]));
    let (c2, c3) = pair(simd, &a[2..], &b[2..]).deinterleave(pair(simd, &c[2..], &d[2..]));
    [c0, c1, c2, c3]
}

#[inline(always)]
fn pair<S: Simd>(simd: S, low: &[f64], high: &[f64]) -> f64x4<S> {
    f64x2::from_slice(simd, low).combine(f64x2::from_slice(simd, high))
}

#[inline(always)]
fn horner<S: Simd>([c0, c1, c2, c3]: [f64x4<S>; 4], t: f64x4<S>) -> f64x4<S> {
    c3.mul_add(t, c2).mul_add(t, c1).mul_add(t, c0)
}
