//! Running sums in fixed point, as whole numbers of steps in `f64`.
//!
//! The weights are scaled so that a product counts the accumulator's steps. Sums of those are exact.
//! They are wrapped only once they are finished, which gives what wrapping each would.

use super::carrier::{Carrier, Row, VECTORS, reduce, splat};
use super::general::Neuron;
use super::rounder::Rounder;
use super::simd::{Lanes, Mask, Simd};
use super::sizes::{Sizes, two_to};
use crate::number::{Arithmetic, Mode, Overflow, Summation};
use crate::program::Dot;

/// Between 2^52 and 2^53 the last place is 1, so adding to this rounds to a whole number.
const ANCHOR: f64 = (3u64 << 51) as f64;

pub(super) struct Fixed {
    weights: Vec<f64>,
    step: f64,
    /// Added to a product, it makes the nearest whole number the right one. For truncation that is just
    /// over -1/2: by half of what any two products differ by, so that there are no ties.
    offset: f64,
    /// Whether a tie can occur, which the sum's own rounding would break by the sum's last bit.
    has_ties: bool,
    /// The accumulator's range, in steps.
    range: [f64; 2],
    overflow: Overflow,
    bias_first: bool,
    wrapping: Rounder<f64>,
    narrowing: Option<Rounder<f64>>,
}

/// Whether the kernel takes an arithmetic. `f64` has to hold each product with its offset.
pub(super) fn takes(arithmetic: &Arithmetic) -> bool {
    let (format, accumulator) = (arithmetic.format(), arithmetic.accumulator());
    let finer = accumulator.format.last_place() - 2 * format.last_place();
    format.is_fixed()
        && accumulator.format.is_fixed()
        && format.fraction_bits() <= 23
        && finer <= 48
        && accumulator.format.last_place() <= format.last_place()
        && matches!(accumulator.mode, Mode::Down | Mode::Up | Mode::Even)
        && matches!(arithmetic.summation(), Summation::Chain { fused: false, .. })
        && (arithmetic.wraps_once() || accumulator.overflow == Overflow::Saturate)
}

/// Whether no sum of a layer with a fixed accumulator comes near 2^53 steps, whatever its sources.
pub(super) fn has_room(dot: &Dot) -> bool {
    let most = two_to(i64::from(dot.arithmetic.accumulator_format().last_place()) + 50);
    let size = -dot.arithmetic.format().lowest().to_f64();
    dot.sums().iter().all(|sum| Sizes::of(dot, sum).total(size) < most)
}

impl Fixed {
    pub fn new(dot: &Dot) -> Option<Self> {
        let arithmetic = Some(&dot.arithmetic).filter(|own| takes(own) && has_room(dot))?;
        let (format, accumulator) = (arithmetic.format(), arithmetic.accumulator());
        let place = accumulator.format.last_place();
        // Products are multiples of this many steps.
        let grain = two_to((2 * format.last_place() - place).into()).min(1.0);
        Some(Self {
            weights: dot.weights.iter().map(|weight| weight.scaled(-place).to_f64()).collect(),
            step: two_to(place.into()),
            offset: match accumulator.mode {
                Mode::Down => (grain - 1.0) / 2.0,
                Mode::Up => (1.0 - grain) / 2.0,
                _ => 0.0,
            },
            has_ties: accumulator.mode == Mode::Even && grain < 1.0,
            range: [true, false].map(|end| accumulator.format.end(end).scaled(-place).to_f64()),
            overflow: accumulator.overflow,
            bias_first: matches!(arithmetic.summation(), Summation::Chain { bias_first: true, .. }),
            wrapping: Rounder::new(accumulator),
            narrowing: (format != accumulator.format).then(|| Rounder::new(arithmetic.result())),
        })
    }

    /// A neuron's finished sums, from the `widened` rows of its live sources. `None` if a source is not
    /// finite, or a sum traps.
    #[inline(always)]
    pub fn sum<S: Simd, T: Carrier>(
        &self,
        simd: S,
        Neuron { sum, terms, exponents, .. }: Neuron,
        widened: &[Row<S, f64>],
    ) -> Option<Row<S, T>> {
        exponents.is_finite().then_some(())?;
        let (weights, bias) = (&self.weights[sum.weights()], sum.bias.to_f64() / self.step);
        let mut row = splat(simd, T::ZERO);
        for part in 0..T::PARTS {
            let terms = terms
                .iter()
                .map(|term| weights[term.index as usize])
                .zip(&widened[part * terms.len()..]);
            let (mut sums, is_inside) = match self.overflow {
                Overflow::Saturate => (self.saturating(simd, terms, bias), true),
                _ => {
                    let sums = self.unlimited(simd, terms, bias);
                    let [least, most] =
                        [sums[0].filled(self.range[0]), sums[0].filled(self.range[1])];
                    let is_outside =
                        reduce!(sums, min).simd_lt(least) | most.simd_lt(reduce!(sums, max));
                    (sums, !is_outside.any())
                }
            };
            for x in &mut sums {
                *x = *x * self.step;
            }
            if !is_inside {
                (self.overflow == Overflow::Wrap).then_some(())?;
                sums = self.wrapping.rounded::<S>(sums);
            }
            if let Some(narrowing) = &self.narrowing {
                sums = narrowing.rounded::<S>(sums);
            }
            T::narrow::<S>(&sums, part, &mut row);
        }
        Some(row)
    }

    /// A product and its offset are exact, so it doesn't matter whether `mul_add` is fused.
    #[inline(always)]
    fn unlimited<'a, S: Simd>(
        &self,
        simd: S,
        terms: impl Iterator<Item = (f64, &'a Row<S, f64>)>,
        bias: f64,
    ) -> Row<S, f64> {
        let mut sums = splat::<S, f64>(simd, ANCHOR + bias);
        let (offset, anchor) = (sums[0].filled(self.offset), sums[0].filled(ANCHOR));
        if self.has_ties {
            for (weight, inputs) in terms {
                for i in 0..VECTORS {
                    sums[i] = sums[i] + (inputs[i] * weight).round_ties_even();
                }
            }
        } else {
            for (weight, inputs) in terms {
                for i in 0..VECTORS {
                    sums[i] = sums[i] + inputs[i].mul_add(offset.filled(weight), offset);
                }
            }
        }
        for sum in &mut sums {
            *sum = *sum - anchor;
        }
        sums
    }

    #[inline(always)]
    fn saturating<'a, S: Simd>(
        &self,
        simd: S,
        terms: impl Iterator<Item = (f64, &'a Row<S, f64>)>,
        bias: f64,
    ) -> Row<S, f64> {
        let (first, last) = if self.bias_first { (bias, 0.0) } else { (0.0, bias) };
        let mut sums = splat::<S, f64>(simd, first);
        let offset = sums[0].filled(self.offset);
        let [least, most] = [offset.filled(self.range[0]), offset.filled(self.range[1])];
        for (weight, inputs) in terms {
            for i in 0..VECTORS {
                let product = inputs[i].mul_add(offset.filled(weight), offset).round_ties_even();
                sums[i] = (sums[i] + product.max(least).min(most)).max(least).min(most);
            }
        }
        for sum in &mut sums {
            *sum = (*sum + sum.filled(last)).max(least).min(most);
        }
        sums
    }
}
