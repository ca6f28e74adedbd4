//! The steps of quantized layers: rounding that saturates, snapping, and exact sums.

use fearless_simd::prelude::*;

use super::carrier::{Carrier, Row, VECTORS, Vector, binade, power_of_two, splat};
use super::rounder::{Rounder, Wide};
use super::rows::View;
use crate::number::{Format, Mode, Overflow, Rounding, Value};
use crate::program::Terms;

/// Rounds to nearest even with saturation. Unlike [`Nearest`](super::nearest::Nearest), it is right
/// for every value, and a quantizer's values fill the top binade.
#[derive(Clone, Copy)]
pub(super) struct Saturating<T> {
    largest: T,
    normal: T,
    /// 1.5·2^(M-P), for a carrier of M fraction bits and a format of P.
    anchor: T,
}

impl<T: Carrier> Saturating<T> {
    /// `None` unless the format lies well within the carrier, so that no anchor overflows, and
    /// whatever is subnormal in the carrier rounds to zero.
    pub fn new(Rounding { format, mode, overflow, flush }: Rounding) -> Option<Self> {
        let (p, carrier) = (format.fraction_bits() as i32, T::FORMAT);
        let shift = carrier.fraction_bits() as i32 - p;
        let fits = shift >= 2
            && format.limit().exponent() + shift < carrier.limit().exponent()
            && format.emin() - p - 1 > carrier.emin();
        (fits && mode == Mode::Even && overflow == Overflow::Saturate && !flush).then(|| Self {
            largest: T::of(format.limit().to_f64()),
            normal: power_of_two(format.emin()),
            anchor: power_of_two::<T>(shift) * T::of(1.5),
        })
    }

    #[inline(always)]
    pub fn round<S: Simd>(self, x: Vector<S, T>) -> Vector<S, T> {
        // A comparison with NaN is false, so NaN stays.
        let largest = Vector::<S, T>::splat(x.token(), self.largest);
        let x = x.abs().simd_gt(largest).select(largest.copysign(x), x);
        let anchor = binade::<S, T>(x, self.normal) * self.anchor;
        (x + anchor) - anchor
    }
}

/// For [`Operation::Snap`](crate::program::Operation::Snap). Dividing and multiplying by a power of
/// two is exact in `f64`. In the carrier it is too, but for quotients that round to zero anyway.
pub(super) struct Snapper<T> {
    quick: Option<Saturating<T>>,
    general: Rounder,
}

impl<T: Carrier> Snapper<T> {
    pub fn new(element: Rounding) -> Self {
        Self { quick: Saturating::new(element), general: Rounder::new(element) }
    }

    #[inline(always)]
    pub fn apply<S: Simd>(&self, values: &Row<S, T>, scales: &Row<S, T>) -> Row<S, T> {
        let mut row = *values;
        if let Some(quick) = self.quick {
            for (x, &scale) in row.iter_mut().zip(scales) {
                *x = quick.round::<S>(*x / scale) * scale;
            }
            return row;
        }
        for part in 0..T::PARTS {
            let (mut wide, scales) = (T::widen::<S>(values, part), T::widen::<S>(scales, part));
            for i in 0..VECTORS {
                wide[i] /= scales[i];
            }
            self.general.round::<S>(&mut wide);
            for i in 0..VECTORS {
                wide[i] *= scales[i];
            }
            T::narrow::<S>(&wide, part, &mut row);
        }
        row
    }
}

/// For [`Summation::Exact`](crate::number::Summation::Exact): the sums of one `part` of a block,
/// rounded by `single`. Each product is exact in `f64`. With `are_short`, so is each sum.
///
/// Otherwise TwoSum gives each addition's error. If moving the sum by all of those leaves its
/// rounding as it is, that is the answer, and if not, which is rare, integers give it.
#[inline(always)]
pub(super) fn exact_sums<S: Simd, T: Carrier>(
    simd: S,
    terms: Terms,
    (rows, part): (View<S, T>, usize),
    single: &Rounder,
    are_short: bool,
) -> Wide<S> {
    let [mut sums, mut errors] = [splat::<S, f64>(simd, 0.0); 2];
    for term in terms.iter() {
        if rows.exponents(term.source).gives_zeros(term.weight.is_zero()) {
            continue;
        }
        let (inputs, weight) = (T::widen::<S>(rows.of(term.source), part), term.weight.to_f64());
        if are_short {
            for i in 0..VECTORS {
                sums[i] = inputs[i].mul_add(weight, sums[i]);
            }
            continue;
        }
        for i in 0..VECTORS {
            let (product, before) = (inputs[i] * weight, sums[i]);
            sums[i] += product;
            let share = sums[i] - before;
            errors[i] += ((before - (sums[i] - share)) + (product - share)).abs();
        }
    }
    let mut ends = [sums; 2];
    let mut is_inexact = S::mask64s::splat(simd, false);
    for i in 0..VECTORS {
        // The error is NaN where the sum is not finite, and such a sum is right as it is.
        let has_error = errors[i].simd_gt(0.0);
        // Twice the errors, and a last place of the sum, cover the roundings of this bound itself.
        let margin = errors[i] * 2.0 + sums[i].abs() * (2.0 * f64::EPSILON);
        ends[0][i] = has_error.select(sums[i] - margin, sums[i]);
        ends[1][i] = has_error.select(sums[i] + margin, sums[i]);
        is_inexact |= has_error;
    }
    let [mut low, mut high] = ends;
    single.round::<S>(&mut low);
    if is_inexact.any_true() {
        single.round::<S>(&mut high);
        settle::<S, T>(terms, (rows, part), &mut low, &high);
    }
    low
}

/// Works out exactly the sums whose two ends differ, and leaves them in `low`.
#[inline(never)]
fn settle<S: Simd, T: Carrier>(
    terms: Terms,
    (rows, part): (View<S, T>, usize),
    low: &mut Wide<S>,
    high: &Wide<S>,
) {
    let highs = high.iter().flat_map(SimdBase::as_slice);
    let first = part * highs.clone().count();
    let lanes = low.iter_mut().flat_map(SimdBase::as_mut_slice).zip(highs);
    for (point, (sum, _)) in (first..).zip(lanes).filter(|(_, (low, high))| **low < **high) {
        let input = |source| {
            let length = Vector::<S, T>::LEN;
            Value::from(rows.of(source)[point / length].as_slice()[point % length].into())
        };
        let factors = terms.iter().map(|term| (term.weight, input(term.source)));
        *sum = Rounding::new(Format::FP32, Mode::Even).sum_of_products(factors).to_f64();
    }
}
