//! A function on a row of neighbouring values of fp32, without leaving `f32`.
//!
//! So near a point, the function changes by a small part of its value. The change then needs only
//! the precision of `f32`, and adding it to the value at that point is the final rounding.

use crate::engine::cpu::carrier::{Carrier, Row, VECTORS, reduce};
use crate::engine::cpu::simd::{Lanes, Mask, Simd};
use crate::engine::functions::Polynomial;

/// The argument and the result change by at most this share of their size. Doubling it doubles
/// the rows that are left in doubt, and halves how often a moving row needs a new parabola.
pub(super) const SHARE: f64 = 1.0 / (1 << 13) as f64;
/// Arguments and results stay within this and its reciprocal, so that underflow can't matter.
const LEAST: f64 = 1e-12;

/// For d = x - `centre` up to `reach`, the function lies between the two values of
/// `head` + (tail + d·(`slope` + d·`curve`)), with the part in brackets as `f32` gives it, fused or not.
#[derive(Clone, Copy, Debug)]
pub(super) struct Parabola {
    centre: f32,
    reach: f32,
    head: f32,
    tails: [f32; 2],
    slope: f32,
    curve: f32,
}

impl Parabola {
    /// The start of a polynomial's Taylor series at `centre`, which must lie in its window.
    #[inline(never)]
    pub fn new(polynomial: &Polynomial, centre: f32) -> Option<Self> {
        let Polynomial { window: [lo, hi], scale, offset, constants: [low, high], .. } =
            *polynomial;
        let (x, middle) = (f64::from(centre), low.midpoint(high));
        // Horner's rule with derivatives. On the magnitudes, at s = 1, it bounds each on the window.
        let (s, mut terms, mut bounds) = (scale * x + offset, [0.0; 3], [0.0; 4]);
        for &c in polynomial.higher.iter().rev().chain([&middle]) {
            terms = [terms[0] * s + c, terms[1] * s + terms[0], terms[2] * s + terms[1]];
            let [b0, b1, b2, b3] = bounds;
            bounds = [b0 + c.abs(), b1 + b0, b2 + b1, b3 + b2];
        }
        let (value, slope, curve) = (terms[0], terms[1] * scale, terms[2] * scale * scale);
        let is_moderate = |x: f64| (LEAST..1.0 / LEAST).contains(&x.abs());
        let to_the_edge = (x - f64::from(lo)).min(f64::from(hi) - x).min(1.0 / 64.0 / scale);
        let reach = (SHARE * x.abs().min((value / slope).abs())).min(to_the_edge);

        // The slope goes through at most 4 roundings to `f32`, its own included, and the curve 5.
        let of_singles = (4.0 * slope.abs() + 5.0 * curve.abs() * reach) * reach / 2f64.powi(24);
        // With s moving by at most 1/64, the 28 roundings above and that of s err by under
        // 2^-47·Σ|c|. So do the two of a tail. Underflow costs less than 2^-90.
        let of_the_rest = bounds[0] / 2f64.powi(45);
        let left_out = bounds[3] * (reach * scale).powi(3);
        // The spare hundredth covers the roundings of this bound itself.
        let error = 1.01 * ((high - low) / 2.0 + left_out + of_singles + of_the_rest);
        let head = value as f32;
        let tail = value - f64::from(head);
        (is_moderate(x) && is_moderate(value)).then_some(Self {
            centre,
            // A little less, or rounding might lengthen it.
            reach: (0.999 * reach) as f32,
            head,
            tails: [(tail - error) as f32, (tail + error) as f32],
            slope: slope as f32,
            curve: curve as f32,
        })
    }

    /// The rounded results. `None` if a value is out of reach, or a rounding in doubt. `T` is `f32`.
    #[inline(always)]
    pub fn apply<S: Simd, T: Carrier>(&self, row: &Row<S, T>) -> Option<Row<S, T>> {
        let Self { centre, reach, head, tails: [low, high], slope, curve } = *self;
        let (zeros, mut results) = (row[0].zeros(), *row);
        let (centre, head) = (zeros.filled(T::of(centre.into())), zeros.filled(T::of(head.into())));
        let (low, high) = (zeros.filled(T::of(low.into())), zeros.filled(T::of(high.into())));
        let (slope, curve) = (zeros.filled(T::of(slope.into())), zeros.filled(T::of(curve.into())));
        let (mut distances, mut gaps) = (results, zeros);
        for i in 0..VECTORS {
            // Within reach this is exact (Sterbenz).
            let d = row[i] - centre;
            let rate = d.mul_add(curve, slope);
            results[i] = head + d.mul_add(rate, low);
            // The gap is NaN where either end is not finite.
            (distances[i], gaps) = (d.abs(), gaps.or(head + d.mul_add(rate, high) - results[i]));
        }
        let is_near = reduce!(distances, max).simd_le(zeros.filled(T::of(reach.into())));
        (!(!is_near | !gaps.simd_eq(zeros)).any()).then_some(results)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::engine::cpu::carrier::splat;
    use crate::engine::cpu::simd::{InstructionSet, dispatch, vectorized};
    use crate::engine::functions::Polynomials;
    use crate::number::{Format, Mode, Rounding, Unary};

    /// Parabolas of every function that has polynomials, with the last values within reach.
    fn samples() -> Vec<(Unary, Parabola, [f32; 2])> {
        let (mut rng, mut all) = (fastrand::Rng::with_seed(1), Vec::new());
        for function in Unary::samples().into_iter().flat_map(|function| [function; 24]) {
            let centre = (rng.f32() - 0.5) * 2f32.powi(rng.i32(-8..6));
            let polynomial = Polynomials::of(function).covering(centre.into(), centre.into());
            if let Some(parabola) = polynomial.and_then(|found| Parabola::new(found, centre)) {
                let last = |sign: f32, inward: fn(f32) -> f32| {
                    let x = centre + sign * parabola.reach;
                    if (x - centre).abs() > parabola.reach { inward(x) } else { x }
                };
                all.push((
                    function,
                    parabola,
                    [last(-1.0, f32::next_up), last(1.0, f32::next_down)],
                ));
            }
        }
        assert!(all.len() > 300, "{}", all.len());
        all
    }

    #[test]
    fn the_function_lies_between_the_ends_as_far_as_they_reach() {
        let double = Rounding::new(Format::FP64, Mode::Even);
        for (function, parabola, [first, last]) in samples() {
            let Parabola { centre, head, tails, slope, curve, .. } = parabola;
            for k in 0..=16 {
                let x = first + (last - first) * k as f32 / 16.0;
                let (d, truth) = (x - centre, function.rounded(x.into(), &double).to_f64());
                let fused = tails.map(|tail| d.mul_add(d.mul_add(curve, slope), tail));
                for [low, high] in [fused, tails.map(|tail| d * (d * curve + slope) + tail)] {
                    let change = truth - f64::from(head);
                    assert!((low.into()..=high.into()).contains(&change), "{function} of {x:e}");
                }
            }
        }
    }

    #[test]
    fn one_value_out_of_reach_is_enough_to_decline_a_row() {
        #[inline(always)]
        fn takes<S: Simd>(simd: S, parabola: &Parabola, x: f32) -> bool {
            let mut row = splat::<S, f32>(simd, parabola.centre);
            row[VECTORS - 1] = row[0].filled(x);
            parabola.apply::<S, f32>(&row).is_some()
        }
        let (all, mut taken) = (samples(), 0);
        for (_, parabola, [first, last]) in &all {
            let takes = |x| dispatch!(InstructionSet::chosen(), simd => takes(simd, parabola, x));
            assert!(
                ![first.next_down(), last.next_up(), f32::INFINITY, f32::NAN]
                    .into_iter()
                    .any(takes)
            );
            taken += usize::from(takes(*first) && takes(*last));
        }
        assert!(taken > all.len() * 3 / 4, "{taken} of {}", all.len());
    }
}
