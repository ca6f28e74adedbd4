//! Running sums of posits that stay near 1, where each has a fraction bit. There a posit rounds as a
//! float of its binade's precision does.

use std::ops::RangeInclusive;

use super::carrier::{Carrier, Row, VECTORS, splat};
use super::general::Neuron;
use super::rounder::{Posit, Rounder};
use super::simd::{Lanes, Simd};
use super::sizes::{Sizes, two_to};
use crate::number::{Arithmetic, Summation};
use crate::program::Dot;

/// Within 2 to this power and its reciprocal, products and their roundings are far from the ends of `f32`.
const MAX_EXPONENT: i32 = 80;
/// A rounded product is at most 5/4 of the exact one, and rounding a sum adds at most the term itself.
const GROWTH: f64 = 2.5;

pub(super) struct Posits<T> {
    posit: Posit<T>,
    central: RangeInclusive<i32>,
    weights: Vec<T>,
    neurons: Vec<Sizes>,
    bias_first: bool,
    narrowing: Option<Rounder<T>>,
}

/// The exponents that the kernel takes in this arithmetic and carrier, if any.
///
/// A product has to be exact. A sum need not be, as long as the carrier doesn't round it onto a
/// boundary. That lies half a last place from any value, so both terms would be above a quarter of that
/// place. If the last place of such a number is one that the carrier has, their sum is exact.
pub(super) fn central_exponents<T: Carrier>(
    arithmetic: &Arithmetic,
) -> Option<RangeInclusive<i32>> {
    let (sums, m) = (arithmetic.accumulator_format(), T::FRACTION_BITS);
    let taper = sums.taper().filter(|_| sums.is_posit())?;
    let top = (0..MAX_EXPONENT).take_while(|&exponent| taper.fraction_bits(exponent) > 0).last()?;
    let adds_plainly = |exponent: i32| {
        sums.last_place_at(sums.last_place_at(exponent.into()) - 2)
            >= i64::from(exponent - m as i32)
    };
    let is_taken = matches!(arithmetic.summation(), Summation::Chain { fused: false, .. })
        && arithmetic.accumulator_holds_format()
        && 2 * arithmetic.format().fraction_bits() < m
        && sums.fraction_bits() + 4 <= m
        && (!top..=top).all(adds_plainly);
    is_taken.then_some(!top..=top)
}

impl<T: Carrier> Posits<T> {
    pub fn new(dot @ Dot { arithmetic, .. }: &Dot) -> Option<Self> {
        let (central, sums) =
            (central_exponents::<T>(arithmetic)?, arithmetic.accumulator_format());
        Some(Self {
            posit: Posit::new(sums.taper()?),
            central,
            weights: dot.weights.iter().map(|weight| T::of(weight.to_f64())).collect(),
            neurons: dot.sums().iter().map(|sum| Sizes::of(dot, sum)).collect(),
            bias_first: matches!(arithmetic.summation(), Summation::Chain { bias_first: true, .. }),
            narrowing: (arithmetic.format() != sums).then(|| Rounder::new(arithmetic.result())),
        })
    }

    /// A neuron's finished sums, unless a term may be too small or a sum too large. A sum may cancel to
    /// less than any term, but last places never grow toward zero, so it is then a value as it is.
    #[inline(always)]
    pub fn sum<S: Simd>(
        &self,
        simd: S,
        Neuron { index, sum, terms, exponents, .. }: Neuron,
        rows: &[Row<S, T>],
    ) -> Option<Row<S, T>> {
        let (sizes, least) = (&self.neurons[index], *self.central.start());
        let total = GROWTH * sizes.total(two_to(i64::from(exponents.high) + 1));
        let is_central = sizes.low + i32::from(exponents.low) >= least
            && (sum.bias.is_zero() || sum.bias.exponent() >= least)
            && total < two_to(i64::from(*self.central.end()) + 1);
        is_central.then_some(())?;

        let (posit, weights, bias) = (self.posit, &self.weights[sum.weights()], T::of(sizes.bias));
        let (first, last) = if self.bias_first { (bias, T::ZERO) } else { (T::ZERO, bias) };
        let mut sums = splat(simd, first);
        for term in terms {
            let (weight, inputs) = (weights[term.index as usize], &rows[term.slot as usize]);
            for i in 0..VECTORS {
                sums[i] = posit
                    .round_central::<S>(sums[i] + posit.round_central::<S>(inputs[i] * weight));
            }
        }
        for sum in &mut sums {
            *sum = posit.round_central::<S>(*sum + sum.filled(last));
        }
        Some(match &self.narrowing {
            Some(narrowing) => narrowing.rounded::<S>(sums),
            None => sums,
        })
    }
}
