//! Running sums with ties to even, in a few instructions a term.
//!
//! These kernels have no code for overflow, or for infinities and NaN. Any of those leaves a sum
//! that is not finite (see [`Grid`]), and the caller then hands the neuron to the general kernel.

use std::ops::Range;

use fearless_simd::prelude::*;

use super::carrier::{Carrier, Row, VECTORS, flush, odd_sum, splat};
use super::grid::Grid;
use super::rows::{View, exponent};
use crate::number::{Arithmetic, Mode, Summation};
use crate::program::{Node, Stage, Term};

/// A neuron, with its scaled bias as the first addend or the last.
pub(super) struct Chain<T> {
    steps: Range<u32>,
    /// Whether term k reads row k.
    is_dense: bool,
    first: T,
    last: T,
}

/// A term, with its scaled weight w, Cw and (C - 1)w. All are exact.
pub(super) struct Step<T> {
    weight: T,
    spread: T,
    excess: T,
    input: u32,
    exponent: i32,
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
    grid: Grid<T>,
    /// The format, where it is not the accumulator's.
    narrowing: Option<Grid<T>>,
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
            grid: Grid::new(accumulator),
            narrowing: (accumulator != format).then(|| Grid::new(format)),
        })
    }

    /// Whether tight spans let this kernel take shorter ways.
    pub fn reads_spans(&self) -> bool {
        self.rounds || self.flushes
    }

    /// A chain for each node, which for a constant is empty, and a step for each term.
    pub fn lower(&self, stage: &Stage) -> (Vec<Chain<T>>, Vec<Step<T>>) {
        let (Grid { scale, spread, .. }, zero) = (self.grid, T::default());
        let chain = |node: &Node| match node {
            Node::Constant(_) => Chain { steps: 0..0, is_dense: false, first: zero, last: zero },
            Node::Sum { terms, bias } => {
                let bias = T::of(bias.to_f64()) * scale;
                let (first, last) = if self.bias_first { (bias, zero) } else { (zero, bias) };
                let is_dense = (0..).zip(stage.terms_of(terms)).all(|(k, term)| term.input == k);
                Chain { steps: terms.clone(), is_dense, first, last }
            }
        };
        let step = |term: &Term| {
            let weight = term.weight.to_f64();
            let scaled = T::of(weight) * scale;
            let (spread, exponent) = (scaled * spread, exponent(weight).into());
            Step { weight: scaled, spread, excess: spread - scaled, input: term.input, exponent }
        };
        (stage.nodes.iter().map(chain).collect(), stage.terms.iter().map(step).collect())
    }

    /// Writes each chain's finished sums. They are right in each row where they are all finite.
    #[inline(always)]
    pub fn sum<S: Simd>(
        &self,
        chains: &[Chain<T>],
        steps: &[Step<T>],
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
        kernel(self, chains, steps, rows, finished);
        if let Some(grid) = self.narrowing {
            for sum in finished.as_flattened_mut() {
                let rounded = grid.round::<S>(*sum * grid.scale);
                *sum = if self.flushes { flush::<S, T>(rounded, grid.normal) } else { rounded }
                    * grid.unscale;
            }
        }
    }

    fn sum_with<S: Simd, const ROUNDS: bool, const FUSED: bool, const FLUSHES: bool>(
        &self,
        chains: &[Chain<T>],
        steps: &[Step<T>],
        rows: View<S, T>,
        finished: &mut [Row<S, T>],
    ) {
        let simd = finished[0][0].token();
        simd.vectorize(
            #[inline(always)]
            move || {
                let (this, grid, rows) = (*self, self.grid, rows);
                // Below this, products are under half of the smallest value, and change no sum.
                // Dead inputs and zero weights are such.
                let vanishing = this.emin - this.fraction_bits - 2;
                // From here on, all that can cancel a product is a multiple of the smallest
                // normal value, as the product is, so no sum is subnormal.
                let cancelling = this.emin + 2 * this.fraction_bits + 2;
                let all_live = rows.all_live().filter(|_| !(ROUNDS || FUSED || FLUSHES));
                for (chain, finished) in chains.iter().zip(finished) {
                    let last = chain.last;
                    let mut sums = splat(simd, chain.first);
                    let mut grain = this.grain_of(chain.first);
                    let mut steps = &steps[chain.steps.start as usize..chain.steps.end as usize];
                    // Native terms are so cheap that looking for ones to skip would show.
                    if let Some(all) =
                        all_live.filter(|all| chain.is_dense && all.len() == steps.len())
                    {
                        for (step, inputs) in std::mem::take(&mut steps).iter().zip(all) {
                            this.add_native::<S, false>(&mut sums, inputs, step, 0);
                        }
                    }
                    for step in steps {
                        // Products other than zero lie in [2^low, 2^(high + 2)).
                        let span = rows.span(step.input);
                        let high = step.exponent + i32::from(span.high);
                        if high < vanishing {
                            continue;
                        }
                        let (inputs, low) = (rows.row(span), step.exponent + i32::from(span.low));
                        match (ROUNDS, FUSED) {
                            (false, false) => {
                                this.add_native::<S, FLUSHES>(&mut sums, inputs, step, low)
                            }
                            (true, false) => {
                                this.add_rounded::<S, FLUSHES>(&mut sums, inputs, step, low)
                            }
                            (true, true) => {
                                this.add_fused::<S>(&mut sums, inputs, step, low..high, &mut grain)
                            }
                            (false, true) => {
                                for i in 0..VECTORS {
                                    sums[i] = inputs[i].mul_add_precise(step.weight, sums[i]);
                                }
                            }
                        }
                        if FLUSHES && low < cancelling {
                            for sum in &mut sums {
                                *sum = flush::<S, T>(*sum, grid.normal);
                            }
                        }
                    }
                    for i in 0..VECTORS {
                        let sum = sums[i] + last;
                        let sum = if ROUNDS { grid.round_normal::<S>(sum) } else { sum };
                        let sum = if FLUSHES { flush::<S, T>(sum, grid.normal) } else { sum };
                        finished[i] = if ROUNDS { sum * grid.unscale } else { sum };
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
        step: &Step<T>,
        low: i32,
    ) {
        if FLUSHES && low < self.emin {
            for i in 0..VECTORS {
                sums[i] += flush::<S, T>(inputs[i] * step.weight, self.grid.normal);
            }
        } else {
            for i in 0..VECTORS {
                sums[i] += inputs[i] * step.weight;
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
        step: &Step<T>,
        low: i32,
    ) {
        let grid = self.grid;
        if low >= self.emin {
            // No product is subnormal: `round_normal_by_products`, with C moved into the weight.
            for i in 0..VECTORS {
                let product = inputs[i].mul_sub(step.spread, inputs[i] * step.excess);
                sums[i] = grid.round_normal::<S>(sums[i] + product);
            }
        } else {
            for i in 0..VECTORS {
                let product = grid.round::<S>(inputs[i] * step.weight);
                let product = if FLUSHES { flush::<S, T>(product, grid.normal) } else { product };
                sums[i] = grid.round_normal_by_products::<S>(sums[i] + product);
            }
        }
    }

    /// An exponent g such that a scaled value of the accumulator is a multiple of 2^g.
    #[inline(always)]
    fn grain_of(&self, scaled: T) -> i32 {
        if scaled == T::default() {
            i32::MAX
        } else {
            i32::from(exponent((scaled * self.grid.unscale).into())) - self.fraction_bits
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
        step: &Step<T>,
        sizes: Range<i32>,
        grain: &mut i32,
    ) {
        let (grid, weight) = (self.grid, step.weight);
        let smallest = self.emin - self.fraction_bits;
        let product_grain = sizes.start - 2 * self.fraction_bits;
        if smallest.max(*grain) < sizes.end + 2 - T::FORMAT.fraction_bits() as i32 {
            for i in 0..VECTORS {
                sums[i] = grid.round::<S>(odd_sum::<S, T>(inputs[i] * weight, sums[i]));
            }
        } else if product_grain >= smallest {
            // Subnormal sums are exact.
            for i in 0..VECTORS {
                sums[i] = grid.round_normal::<S>(inputs[i].mul_add(weight, sums[i]));
            }
        } else {
            for i in 0..VECTORS {
                sums[i] = grid.round::<S>(inputs[i].mul_add(weight, sums[i]));
            }
        }
        *grain = product_grain.min(*grain);
    }
}
