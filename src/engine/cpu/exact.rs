//! [Exact sums](crate::number::Summation::Exact).
//!
//! Mostly a neuron's terms are so alike in size that `f64` holds each sum. Otherwise TwoSum gives each
//! addition's error. If moving the sum by all of those leaves its rounding as it is, that is the
//! answer, and if not, which is rare, integers give it.

use super::carrier::{Carrier, MAX_POINTS, Row, VECTORS, load, points, splat, store};
use super::general::Neuron;
use super::live::LiveTerm;
use super::rounder::Rounder;
use super::rows::Exponents;
use super::simd::{Lanes, Mask, Simd, two_sum, vectorized};
use super::sizes::Sizes;
use crate::number::{Format, Rounding, Value};
use crate::program::Dot;

pub(super) struct Exact<'a> {
    dot: &'a Dot,
    operands: Format,
    weights: Vec<f64>,
    neurons: Vec<Sizes>,
    result: Rounder<f64>,
    /// Whether it is plain fp32, which narrowing to `f32` rounds to by itself.
    is_single: bool,
}

impl<'a> Exact<'a> {
    pub fn new(dot: &'a Dot) -> Self {
        Self {
            dot,
            operands: dot.arithmetic.operand_format(),
            weights: dot.weights.iter().map(|weight| weight.to_f64()).collect(),
            neurons: dot.sums().iter().map(|sum| Sizes::of(dot, sum)).collect(),
            result: Rounder::new(dot.arithmetic.result()),
            is_single: dot.arithmetic.result() == Rounding::SINGLE,
        }
    }

    /// Whether the exponents of the sources can show anything that their format doesn't.
    pub fn wants_exponents(&self) -> bool {
        let any = Exponents { low: i16::MIN, high: i16::MAX };
        !self.neurons.iter().all(|sizes| sizes.are_short(self.operands, any))
    }

    /// A neuron's finished sums, from the `widened` rows of its live sources, if `f64` holds each sum.
    /// Infinities and NaN take their own course.
    #[inline(always)]
    pub fn short_sum<S: Simd, T: Carrier>(
        &self,
        simd: S,
        Neuron { index, sum, terms, exponents, .. }: Neuron,
        widened: &[Row<S, f64>],
    ) -> Option<Row<S, T>> {
        let sizes =
            Some(&self.neurons[index]).filter(|own| own.are_short(self.operands, exponents))?;
        let (weights, mut row) = (&self.weights[sum.weights()], splat(simd, T::ZERO));
        for part in 0..T::PARTS {
            let mut sums = splat::<S, f64>(simd, sizes.bias);
            for (term, inputs) in terms.iter().zip(&widened[part * terms.len()..]) {
                let weight = inputs[0].filled(weights[term.index as usize]);
                for i in 0..VECTORS {
                    sums[i] = inputs[i].mul_add(weight, sums[i]);
                }
            }
            if !(self.is_single && T::PARTS == 2) {
                sums = self.result.rounded::<S>(sums);
            }
            T::narrow::<S>(&sums, part, &mut row);
        }
        Some(row)
    }

    #[inline(never)]
    pub fn any_sum<S: Simd, T: Carrier>(
        &self,
        simd: S,
        neuron: Neuron,
        rows: &[Row<S, T>],
    ) -> Row<S, T> {
        vectorized!(simd, {
            let (weights, mut row) = (&self.weights[neuron.sum.weights()], splat(simd, T::ZERO));
            let are_products_exact = self.operands.is_narrow();
            for part in 0..T::PARTS {
                let mut sums = splat::<S, f64>(simd, self.neurons[neuron.index].bias);
                let mut errors = splat::<S, f64>(simd, 0.0);
                for term in neuron.terms {
                    let inputs = T::widen::<S>(&rows[term.slot as usize], part);
                    let weight = inputs[0].filled(weights[term.index as usize]);
                    for i in 0..VECTORS {
                        let product = inputs[i] * weight;
                        let (sum, error) = two_sum::<S, f64, _>(sums[i], product);
                        (sums[i], errors[i]) = (sum, errors[i] + error.abs());
                        if !are_products_exact {
                            errors[i] =
                                errors[i] + inputs[i].mul_add_precise(weight, -product).abs();
                        }
                    }
                }
                T::narrow::<S>(
                    &self.rounded::<S, T>(neuron, (rows, part), [sums, errors]),
                    part,
                    &mut row,
                );
            }
            row
        })
    }

    /// How the true sums round, which lie within about `errors` of `sums`.
    #[inline(always)]
    fn rounded<S: Simd, T: Carrier>(
        &self,
        neuron: Neuron,
        source: (&[Row<S, T>], usize),
        [sums, errors]: [Row<S, f64>; 2],
    ) -> Row<S, f64> {
        let [low, high] = ends::<S>(sums, errors);
        let (results, others) = (self.result.rounded::<S>(low), self.result.rounded::<S>(high));
        // Ends that are this far apart may wrap to the same value.
        let width = low[0].filled(self.dot.arithmetic.format().limit().to_f64());
        let mut open = 0;
        for i in 0..VECTORS {
            let differs = !results[i].simd_eq(others[i]) | width.simd_lt(high[i] - low[i]);
            open |= (differs.bits() & low[i].simd_lt(high[i]).bits())
                << (i * points::<S, f64>() / VECTORS);
        }
        if open == 0 { results } else { self.settle::<S, T>(neuron, source, results, open) }
    }

    /// Works out exactly the sums at the points that are `open`.
    #[inline(never)]
    fn settle<S: Simd, T: Carrier>(
        &self,
        Neuron { sum, terms, .. }: Neuron,
        (rows, part): (&[Row<S, T>], usize),
        results: Row<S, f64>,
        open: u64,
    ) -> Row<S, f64> {
        let mut lanes = [0.0; MAX_POINTS];
        store::<S, f64>(&results, &mut lanes);
        let (weights, count) = (&self.dot.weights[sum.weights()], points::<S, f64>());
        for point in (0..count).filter(|point| open >> point & 1 == 1) {
            let factors = |term: &LiveTerm| {
                let mut inputs = [T::ZERO; MAX_POINTS];
                store::<S, T>(&rows[term.slot as usize], &mut inputs);
                (weights[term.index as usize], Value::from(inputs[part * count + point].into()))
            };
            let factors = terms.iter().map(factors).chain([(sum.bias, Value::ONE)]);
            lanes[point] = self.dot.arithmetic.result().sum_of_products(factors).to_f64();
        }
        load::<S, f64>(results[0].token(), &lanes)
    }
}

/// Bounds on the true sums, from the sums of the magnitudes of their operations' `errors`.
#[inline(always)]
fn ends<S: Simd>(sums: Row<S, f64>, errors: Row<S, f64>) -> [Row<S, f64>; 2] {
    let mut ends = [sums; 2];
    for i in 0..VECTORS {
        // The error is NaN where the sum is not finite, and such a sum is right as it is.
        let has_error = errors[i].zeros().simd_lt(errors[i]);
        // Twice the errors, and a last place of the sum, cover the roundings of this bound itself.
        let margin = errors[i] * 2.0 + sums[i].abs() * (2.0 * f64::EPSILON);
        ends[0][i] = has_error.select(sums[i] - margin, sums[i]);
        ends[1][i] = has_error.select(sums[i] + margin, sums[i]);
    }
    ends
}
