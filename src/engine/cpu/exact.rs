//! [Exact sums](crate::number::Summation::Exact), which quantized layers of integers have.
//!
//! Each product is exact in `f64`, and so is each sum of short integers. Otherwise TwoSum gives each
//! addition's error. If moving the sum by all of those leaves its rounding as it is, that is the
//! answer, and if not, which is rare, integers give it.

use super::carrier::{Carrier, MAX_POINTS, Row, VECTORS, load, points, splat, store};
use super::live::LiveTerm;
use super::rounder::Rounder;
use super::simd::{Lanes, Mask, Simd, vectorized};
use crate::number::Value;
use crate::program::{Dot, Sum};

/// Widened rows take twice the room of the rows themselves, so a longer sum widens as it goes.
pub(super) const MAX_WIDENED_TERMS: usize = 1 << 12;

pub(super) struct Exact<'a> {
    dot: &'a Dot,
    weights: Vec<f64>,
    single: Rounder<f64>,
    /// `f64` holds every sum of up to this many terms.
    short_terms: usize,
}

impl<'a> Exact<'a> {
    pub fn new(dot: &'a Dot) -> Self {
        let weights = dot.weights.iter().map(|weight| weight.to_f64()).collect();
        // An integer is below 2^(P + 1), and `f64` holds all whole numbers up to 2^53.
        let operands = dot.arithmetic.operand_format();
        let most = (1u64 << 53).unbounded_shr(2 * operands.fraction_bits() + 2);
        let short_terms = if operands.is_fixed_point() { most.min(1 << 31) as usize } else { 0 };
        Self { dot, weights, single: Rounder::new(dot.arithmetic.accumulator()), short_terms }
    }

    /// A neuron's finished sums. `widened` is empty, or as the last call with these `terms` left it.
    #[inline(always)]
    pub fn sum<S: Simd, T: Carrier>(
        &self,
        simd: S,
        sum: &Sum,
        terms: &[LiveTerm],
        rows: &[Row<S, T>],
        widened: &mut Vec<Row<S, f64>>,
    ) -> Row<S, T> {
        if T::PARTS == 1 || terms.len() > self.short_terms.min(MAX_WIDENED_TERMS) {
            return self.any_sum::<S, T>(simd, sum, terms, rows);
        }
        if widened.is_empty() {
            for part in 0..T::PARTS {
                for term in terms {
                    widened.push(T::widen::<S>(&rows[term.slot as usize], part));
                }
            }
        }
        let (weights, bias) = (&self.weights[sum.weights()], T::of(sum.bias.to_f64()));
        let mut row = splat(simd, T::ZERO);
        for part in 0..T::PARTS {
            let mut sums = splat::<S, f64>(simd, 0.0);
            for (term, inputs) in terms.iter().zip(&widened[part * terms.len()..]) {
                let weight = inputs[0].filled(weights[term.index as usize]);
                for i in 0..VECTORS {
                    sums[i] = inputs[i].mul_add(weight, sums[i]);
                }
            }
            // Exact sums are in plain fp32. So narrowing rounds one, and `f32` itself then adds the bias.
            T::narrow::<S>(&sums, part, &mut row);
        }
        for x in &mut row {
            *x = *x + x.filled(bias);
        }
        row
    }

    #[inline(never)]
    fn any_sum<S: Simd, T: Carrier>(
        &self,
        simd: S,
        sum: &Sum,
        terms: &[LiveTerm],
        rows: &[Row<S, T>],
    ) -> Row<S, T> {
        vectorized!(simd, {
            let (weights, mut row) = (&self.weights[sum.weights()], splat(simd, T::ZERO));
            for part in 0..T::PARTS {
                let [mut sums, mut errors] = [splat::<S, f64>(simd, 0.0); 2];
                for term in terms {
                    let inputs = T::widen::<S>(&rows[term.slot as usize], part);
                    let weight = inputs[0].filled(weights[term.index as usize]);
                    if terms.len() <= self.short_terms {
                        for i in 0..VECTORS {
                            sums[i] = inputs[i].mul_add(weight, sums[i]);
                        }
                        continue;
                    }
                    for i in 0..VECTORS {
                        let (product, before) = (inputs[i] * weight, sums[i]);
                        sums[i] = before + product;
                        let share = sums[i] - before;
                        let error = (before - (sums[i] - share)) + (product - share);
                        errors[i] = errors[i] + error.abs();
                    }
                }
                let [mut low, mut high] = ends::<S>(sums, errors);
                self.single.round::<S>(&mut low);
                self.single.round::<S>(&mut high);
                let mut is_open = low[0].simd_lt(high[0]);
                for i in 1..VECTORS {
                    is_open = is_open | low[i].simd_lt(high[i]);
                }
                if is_open.any() {
                    low = self.settle::<S, T>(sum, terms, (rows, part), [low, high]);
                }
                // Rounding a sum of two values of fp32 first to `f64` does no harm (Figueroa).
                for x in &mut low {
                    *x = *x + x.filled(sum.bias.to_f64());
                }
                self.single.round::<S>(&mut low);
                T::narrow::<S>(&low, part, &mut row);
            }
            row
        })
    }

    /// Works out exactly the sums whose two rounded ends differ.
    #[inline(never)]
    fn settle<S: Simd, T: Carrier>(
        &self,
        sum: &Sum,
        terms: &[LiveTerm],
        (rows, part): (&[Row<S, T>], usize),
        [low, high]: [Row<S, f64>; 2],
    ) -> Row<S, f64> {
        let [mut lows, mut highs] = [[0.0; MAX_POINTS]; 2];
        store::<S, f64>(&low, &mut lows);
        store::<S, f64>(&high, &mut highs);
        let (weights, count) = (&self.dot.weights[sum.weights()], points::<S, f64>());
        let single = self.dot.arithmetic.accumulator();
        for (point, (low, high)) in (part * count..).zip(lows[..count].iter_mut().zip(highs)) {
            let factors = |term: &LiveTerm| {
                let mut inputs = [T::ZERO; MAX_POINTS];
                store::<S, T>(&rows[term.slot as usize], &mut inputs);
                (weights[term.index as usize], Value::from(inputs[point].into()))
            };
            if *low < high {
                *low = single.sum_of_products(terms.iter().map(factors)).to_f64();
            }
        }
        load::<S, f64>(low[0].token(), &lows)
    }
}

/// Bounds on the true sums, from the sums of the magnitudes of their additions' `errors`.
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
