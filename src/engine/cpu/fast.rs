//! Running sums with ties to even, in a few instructions a term.
//!
//! These kernels have no code for overflow, or for infinities and NaN. Any of those leaves a sum
//! that is not finite (see [`Nearest`]), and the caller then hands the neuron to the general kernel.

use std::ops::Range;

use fearless_simd::prelude::*;

use super::carrier::{Carrier, Row, VECTORS, flush, odd_sum, splat};
use super::nearest::Nearest;
use super::rows::{View, exponent};
use crate::number::{Arithmetic, Mode, Summation, Value};
use crate::program::{Dot, Sum};

/// A layer, with its parameters scaled for a fast kernel.
pub(super) struct FastLayer<T> {
    fast: Fast<T>,
    chains: Vec<Chain<T>>,
    weights: Vec<Weight<T>>,
}

/// A neuron, with its scaled bias as the first addend or the last.
struct Chain<T> {
    first_weight: u32,
    first_source: u32,
    length: u32,
    /// Whether its sources lie side by side, in order.
    is_dense: bool,
    first: T,
    last: T,
}

/// A scaled weight w, with Cw and (C - 1)w. All are exact.
struct Weight<T> {
    scaled: T,
    spread: T,
    excess: T,
    exponent: i32,
}

impl<T: Carrier> FastLayer<T> {
    /// `sources` are the slots that `dot` reads.
    pub fn new(fast: Fast<T>, dot: &Dot, sources: &[u32]) -> Self {
        let (Nearest { scale, spread, .. }, zero) = (fast.nearest, T::default());
        let chain = |sum: &Sum| {
            let &Sum { first_weight, first_source, length, bias } = sum;
            let bias = T::of(bias.to_f64()) * scale;
            let (first, last) = if fast.bias_first { (bias, zero) } else { (zero, bias) };
            let is_dense = fast.is_bare()
                && length > 0
                && sources[sum.sources()].is_sorted_by(|a, b| a + 1 == *b);
            Chain { first_weight, first_source, length, is_dense, first, last }
        };
        let weight = |weight: &Value| {
            let weight = weight.to_f64();
            let scaled = T::of(weight) * scale;
            let (spread, exponent) = (scaled * spread, exponent(weight).into());
            Weight { scaled, spread, excess: spread - scaled, exponent }
        };
        let chains = dot.sums().iter().map(chain).collect();
        Self { fast, chains, weights: dot.weights.iter().map(weight).collect() }
    }

    /// Writes the finished sums of the neurons from `first` on. They are right in each row where
    /// they are all finite.
    #[inline(always)]
    pub fn sum<S: Simd>(
        &self,
        first: usize,
        sources: &[u32],
        rows: View<S, T>,
        finished: &mut [Row<S, T>],
    ) {
        self.fast.sum(
            &self.chains[first..][..finished.len()],
            &self.weights,
            sources,
            rows,
            finished,
        );
    }
}

/// The accumulator has P fraction bits, and the carrier M. The kernels are:
///
/// - where the accumulator is the carrier, its own operations, fused or not;
/// - for 2P + 3 ≤ M, [`Self::add_rounded`];
/// - for 3P + 5 ≤ M, [`Self::add_fused`].
#[derive(Clone, Copy)]
pub(super) struct Fast<T> {
    rounds: bool,
    fused: bool,
    flushes: bool,
    bias_first: bool,
    /// The accumulator's P and emin.
    fraction_bits: i32,
    emin: i32,
    nearest: Nearest<T>,
    /// The format, where it is not the accumulator's.
    narrowing: Option<Nearest<T>>,
}

impl<T: Carrier> Fast<T> {
    /// `None` where no kernel is exact for this arithmetic in this carrier.
    pub fn new(arithmetic: &Arithmetic) -> Option<Self> {
        let Summation::Chain { fused, bias_first } = arithmetic.summation() else { return None };
        let (format, rounding) = (arithmetic.format(), arithmetic.accumulator());
        let accumulator = rounding.format;
        let (p, m) = (accumulator.fraction_bits(), T::FORMAT.fraction_bits());
        let rounds = accumulator != T::FORMAT;
        let fits = !rounds || m >= if fused { 3 * p + 5 } else { 2 * p + 3 };
        let holds_biases = accumulator.contains(format) && accumulator.emin() <= format.emin();
        let can_narrow = accumulator == format || format.fraction_bits() + 2 <= m;
        (rounding.mode == Mode::Even && fits && holds_biases && can_narrow).then(|| Self {
            rounds,
            fused,
            flushes: rounding.flush,
            bias_first,
            fraction_bits: p as i32,
            emin: accumulator.emin(),
            nearest: Nearest::new(rounding),
            narrowing: (accumulator != format).then(|| Nearest::new(arithmetic.result())),
        })
    }

    /// Whether tight bounds on the exponents of its sources let this kernel take shorter ways.
    pub fn reads_exponents(&self) -> bool {
        self.rounds || self.flushes
    }

    /// Whether a term is nothing but the carrier's own product and sum.
    fn is_bare(&self) -> bool {
        !(self.rounds || self.fused || self.flushes)
    }

    #[inline(always)]
    fn sum<S: Simd>(
        &self,
        chains: &[Chain<T>],
        weights: &[Weight<T>],
        sources: &[u32],
        rows: View<S, T>,
        finished: &mut [Row<S, T>],
    ) {
        // A function for each case, or the running sums would not stay in registers.
        let kernel = match (self.rounds, self.fused, self.flushes) {
            (false, false, false) => Self::sum_with::<S, false, false, false>,
            (false, false, true) => Self::sum_with::<S, false, false, true>,
            (false, true, false) => Self::sum_with::<S, false, true, false>,
            (false, true, true) => Self::sum_with::<S, false, true, true>,
            (true, false, false) => Self::sum_with::<S, true, false, false>,
            (true, false, true) => Self::sum_with::<S, true, false, true>,
            (true, true, false) => Self::sum_with::<S, true, true, false>,
            (true, true, true) => Self::sum_with::<S, true, true, true>,
        };
        kernel(self, chains, weights, sources, rows, finished);
        if let Some(narrowing) = self.narrowing {
            for sum in finished.as_flattened_mut() {
                *sum = narrowing.convert::<S>(*sum);
            }
        }
    }

    fn sum_with<S: Simd, const ROUNDS: bool, const FUSED: bool, const FLUSHES: bool>(
        &self,
        chains: &[Chain<T>],
        weights: &[Weight<T>],
        sources: &[u32],
        rows: View<S, T>,
        finished: &mut [Row<S, T>],
    ) {
        let simd = finished[0][0].token();
        simd.vectorize(
            #[inline(always)]
            move || {
                let (this, nearest, rows) = (*self, self.nearest, rows);
                // Below this, products are under half of the smallest value, and change no sum.
                // Dead inputs and zero weights are such.
                let vanishing = this.emin - this.fraction_bits - 2;
                // From here on, all that can cancel a product is a multiple of the smallest
                // normal value, as the product is, so no sum is subnormal.
                let cancelling = this.emin + 2 * this.fraction_bits + 2;
                // The last dense stretch of sources, and its rows if none of them is all zeros.
                let mut dense = (u32::MAX, None);
                for (chain, finished) in chains.iter().zip(finished) {
                    let last = chain.last;
                    let mut sums = splat(simd, chain.first);
                    let mut grain = this.grain_of(chain.first);
                    let length = chain.length as usize;
                    let mut weights = &weights[chain.first_weight as usize..][..length];
                    let sources = &sources[chain.first_source as usize..][..length];
                    // Bare terms are so cheap that looking for ones to skip would show.
                    if !(ROUNDS || FUSED || FLUSHES) && chain.is_dense {
                        if dense.0 != chain.first_source {
                            dense = (chain.first_source, rows.all_live(sources[0], length));
                        }
                        if let Some(all) = dense.1 {
                            for (weight, inputs) in std::mem::take(&mut weights).iter().zip(all) {
                                this.add_native::<S, false>(&mut sums, inputs, weight, 0);
                            }
                        }
                    }
                    for (weight, &source) in weights.iter().zip(sources) {
                        // Products other than zero lie in [2^low, 2^(high + 2)).
                        let bounds = rows.exponents(source);
                        let high = weight.exponent + i32::from(bounds.high);
                        if high < vanishing {
                            continue;
                        }
                        let (inputs, low) =
                            (rows.row(bounds), weight.exponent + i32::from(bounds.low));
                        match (ROUNDS, FUSED) {
                            (false, false) => {
                                this.add_native::<S, FLUSHES>(&mut sums, inputs, weight, low)
                            }
                            (true, false) => {
                                this.add_rounded::<S, FLUSHES>(&mut sums, inputs, weight, low)
                            }
                            (true, true) => this.add_fused::<S>(
                                &mut sums,
                                inputs,
                                weight,
                                low..high,
                                &mut grain,
                            ),
                            (false, true) => {
                                for i in 0..VECTORS {
                                    sums[i] = inputs[i].mul_add_precise(weight.scaled, sums[i]);
                                }
                            }
                        }
                        if FLUSHES && low < cancelling {
                            for sum in &mut sums {
                                *sum = flush::<S, T>(*sum, nearest.normal);
                            }
                        }
                    }
                    for i in 0..VECTORS {
                        let sum = sums[i] + last;
                        let sum = if ROUNDS { nearest.round_normal::<S>(sum) } else { sum };
                        let sum = if FLUSHES { flush::<S, T>(sum, nearest.normal) } else { sum };
                        finished[i] = if ROUNDS { sum * nearest.unscale } else { sum };
                    }
                }
            },
        );
    }

    #[inline(always)]
    fn add_native<S: Simd, const FLUSHES: bool>(
        &self,
        sums: &mut Row<S, T>,
        inputs: &Row<S, T>,
        weight: &Weight<T>,
        low: i32,
    ) {
        if FLUSHES && low < self.emin {
            for i in 0..VECTORS {
                sums[i] += flush::<S, T>(inputs[i] * weight.scaled, self.nearest.normal);
            }
        } else {
            for i in 0..VECTORS {
                sums[i] += inputs[i] * weight.scaled;
            }
        }
    }

    /// A product is exact in the carrier. A sum is not, but at this precision rounding it twice
    /// does no harm (Figueroa), and where it is subnormal it is exact.
    #[inline(always)]
    fn add_rounded<S: Simd, const FLUSHES: bool>(
        &self,
        sums: &mut Row<S, T>,
        inputs: &Row<S, T>,
        weight: &Weight<T>,
        low: i32,
    ) {
        let nearest = self.nearest;
        if low >= self.emin {
            // No product is subnormal: `round_normal_by_products`, with C moved into the weight.
            for i in 0..VECTORS {
                let product = inputs[i].mul_sub(weight.spread, inputs[i] * weight.excess);
                sums[i] = nearest.round_normal::<S>(sums[i] + product);
            }
        } else {
            for i in 0..VECTORS {
                let product = nearest.round::<S>(inputs[i] * weight.scaled);
                let product =
                    if FLUSHES { flush::<S, T>(product, nearest.normal) } else { product };
                sums[i] = nearest.round_normal_by_products::<S>(sums[i] + product);
            }
        }
    }

    /// An exponent g such that a scaled value of the accumulator is a multiple of 2^g.
    #[inline(always)]
    fn grain_of(&self, scaled: T) -> i32 {
        if scaled == T::default() {
            i32::MAX
        } else {
            i32::from(exponent((scaled * self.nearest.unscale).into())) - self.fraction_bits
        }
    }

    /// The product is exact, but its sum in the carrier may not be, if one operand is tiny beside
    /// the other. At this precision a tiny product can't carry the running sum near a tie. But a
    /// tiny running sum can decide one, so where its `grain` allows that, the sum rounds to odd.
    #[inline(always)]
    fn add_fused<S: Simd>(
        &self,
        sums: &mut Row<S, T>,
        inputs: &Row<S, T>,
        weight: &Weight<T>,
        sizes: Range<i32>,
        grain: &mut i32,
    ) {
        let (nearest, weight) = (self.nearest, weight.scaled);
        let smallest = self.emin - self.fraction_bits;
        let product_grain = sizes.start - 2 * self.fraction_bits;
        if smallest.max(*grain) < sizes.end + 2 - T::FORMAT.fraction_bits() as i32 {
            for i in 0..VECTORS {
                sums[i] = nearest.round::<S>(odd_sum::<S, T>(inputs[i] * weight, sums[i]));
            }
        } else if product_grain >= smallest {
            // Subnormal sums are exact.
            for i in 0..VECTORS {
                sums[i] = nearest.round_normal::<S>(inputs[i].mul_add(weight, sums[i]));
            }
        } else {
            for i in 0..VECTORS {
                sums[i] = nearest.round::<S>(inputs[i].mul_add(weight, sums[i]));
            }
        }
        *grain = product_grain.min(*grain);
    }
}
