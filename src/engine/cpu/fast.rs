//! Running sums with ties to even, in a few instructions a term.
//!
//! These kernels have no code for overflow, or for infinities and NaN. Any of those leaves a sum
//! that is not finite (see [`Nearest`]), and the caller then hands the neuron to the general kernel.

use std::ops::Range;

use super::carrier::{Carrier, Row, VECTORS, Vector, flush, splat};
use super::live::Live;
use super::nearest::Nearest;
use super::rows::exponent;
use super::simd::{Lanes, Simd};
use crate::number::{Arithmetic, Mode, Summation, Value};
use crate::program::{Dot, Sum};

/// A layer, with its parameters scaled for a fast kernel.
pub(super) struct FastLayer<T> {
    fast: Fast<T>,
    /// Each neuron's first addend and its last. One is its scaled bias, and the other zero.
    biases: Vec<(T, T)>,
    weights: Vec<Weight<T>>,
    /// The largest [`Weight::plain_from`].
    plain_from: i32,
}

/// A scaled weight w, with Cw and (C - 1)w. All are exact.
struct Weight<T> {
    scaled: T,
    spread: T,
    excess: T,
    exponent: i32,
    /// From this least exponent of a source on, [`Fast::add_plain`] takes the term.
    plain_from: i32,
}

impl<T: Carrier> Weight<T> {
    /// By [`Nearest::round_normal_by_products`], with C moved into the weight.
    #[inline(always)]
    fn round_normal_product<S: Simd>(&self, x: Vector<S, T>) -> Vector<S, T> {
        x.mul_sub(x.filled(self.spread), x * self.excess)
    }
}

impl<T: Carrier> FastLayer<T> {
    pub fn new(fast: Fast<T>, dot: &Dot) -> Self {
        let Nearest { scale, spread, .. } = fast.nearest;
        let biases = |sum: &Sum| {
            let bias = T::of(sum.bias.to_f64()) * scale;
            if fast.bias_first { (bias, T::ZERO) } else { (T::ZERO, bias) }
        };
        let weight = |weight: &Value| {
            let weight = weight.to_f64();
            let scaled = T::of(weight) * scale;
            let (spread, exponent) = (scaled * spread, i32::from(exponent(weight)));
            let plain_from = if weight == 0.0 { i32::MAX } else { fast.plain - exponent };
            Weight { scaled, spread, excess: spread - scaled, exponent, plain_from }
        };
        let biases = dot.sums().iter().map(biases).collect();
        let weights: Vec<_> = dot.weights.iter().map(weight).collect();
        let plain_from = weights.iter().map(|weight| weight.plain_from).max().unwrap_or(0);
        Self { fast, biases, weights, plain_from }
    }

    /// From this least exponent of a source on, the kernel needs to know no more about it.
    pub fn ample_exponent(&self) -> i16 {
        let is_enough = !(self.fast.rounds && self.fast.fused);
        i16::try_from(self.plain_from).ok().filter(|_| is_enough).unwrap_or(i16::MAX)
    }

    /// Whether the accumulator is narrower than the carrier.
    pub fn rounds(&self) -> bool {
        self.fast.rounds
    }

    pub fn is_fused(&self) -> bool {
        self.fast.fused
    }

    /// The finished sums of neuron `index`. They are right if they are all finite.
    #[inline(always)]
    pub fn sum<S: Simd, const ROUNDS: bool, const FUSED: bool>(
        &self,
        simd: S,
        index: usize,
        sum: &Sum,
        live: &Live,
        rows: &[Row<S, T>],
    ) -> Row<S, T> {
        let (fast, nearest) = (&self.fast, self.fast.nearest);
        let (terms, least) = (live.terms(), i32::from(live.least));
        let (weights, (first, last)) = (&self.weights[sum.weights()], self.biases[index]);
        let mut sums = splat(simd, first);
        let mut grain = if ROUNDS && FUSED { fast.grain_of(first) } else { 0 };
        let mut terms = terms.iter();
        // A rounded product needs no adding to zero, and no second rounding.
        if let Some(term) =
            terms.as_slice().first().filter(|_| ROUNDS && !FUSED && !fast.bias_first)
        {
            let weight = &weights[term.index as usize];
            if i32::from(term.exponents.low) >= weight.plain_from {
                for (sum, &x) in sums.iter_mut().zip(&rows[term.slot as usize]) {
                    *sum = weight.round_normal_product::<S>(x);
                }
                terms.next();
            }
        }
        // Where every term is plain, none needs a test.
        if !(ROUNDS && FUSED) && least >= self.plain_from {
            for term in terms.by_ref() {
                let weight = &weights[term.index as usize];
                fast.add_plain::<S, ROUNDS, FUSED>(&mut sums, &rows[term.slot as usize], weight);
            }
        }
        'terms: loop {
            // Most terms are plain, and run fastest in a loop of their own.
            let (weight, term) = loop {
                let Some(term) = terms.next() else { break 'terms };
                let weight = &weights[term.index as usize];
                if (ROUNDS && FUSED) || i32::from(term.exponents.low) < weight.plain_from {
                    break (weight, term);
                }
                fast.add_plain::<S, ROUNDS, FUSED>(&mut sums, &rows[term.slot as usize], weight);
            };
            // Products other than zero lie in [2^low, 2^(high + 2)).
            let high = weight.exponent + i32::from(term.exponents.high);
            if high < fast.vanishing {
                continue;
            }
            let low = weight.exponent + i32::from(term.exponents.low);
            let inputs = &rows[term.slot as usize];
            match (ROUNDS, FUSED) {
                (false, false) => fast.add_native::<S>(&mut sums, inputs, weight),
                (true, false) => fast.add_rounded::<S>(&mut sums, inputs, weight, low..high),
                (true, true) => {
                    fast.add_fused::<S>(&mut sums, inputs, weight, low..high, &mut grain)
                }
                (false, true) => fast.add_plain::<S, false, true>(&mut sums, inputs, weight),
            }
            if low < fast.cancelling {
                for sum in &mut sums {
                    *sum = flush::<S, T>(*sum, nearest.normal);
                }
            }
        }
        for sum in &mut sums {
            *sum = *sum + sum.filled(last);
            if ROUNDS {
                *sum = nearest.round_normal_by_products::<S>(*sum) * nearest.unscale;
            }
        }
        nearest.flush_unscaled::<S>(&mut sums);
        if let Some(narrowing) = fast.narrowing {
            narrowing.convert::<S>(&mut sums);
        }
        sums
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
    /// Below this exponent, products are under half of the smallest value, and change no sum.
    vanishing: i32,
    /// Under `+ftz`, sums are flushed below this exponent. From it on, all that can cancel a product
    /// is a multiple of the smallest normal value, as the product is, so no sum is subnormal.
    cancelling: i32,
    /// From this exponent on, a product needs no care for subnormals, and its sum no flushing.
    plain: i32,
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
        let holds_biases = accumulator.is_float() && arithmetic.accumulator_holds_format();
        let can_narrow =
            accumulator == format || (format.is_float() && format.fraction_bits() + 2 <= m);
        let (p, emin) = (p as i32, accumulator.emin());
        (rounding.mode == Mode::Even && fits && holds_biases && can_narrow).then(|| Self {
            rounds,
            fused,
            flushes: rounding.flush,
            bias_first,
            fraction_bits: p,
            emin,
            vanishing: emin - p - 2,
            cancelling: if rounding.flush { emin + 2 * p + 2 } else { i32::MIN },
            plain: match (rounding.flush, rounds) {
                (true, _) => emin + 2 * p + 2,
                (false, true) => emin,
                (false, false) => i32::MIN / 2,
            },
            nearest: Nearest::new(rounding),
            narrowing: (accumulator != format).then(|| Nearest::new(arithmetic.result())),
        })
    }

    /// Takes products that are normal or zero, or any where the carrier's own operations will do.
    #[inline(always)]
    fn add_plain<S: Simd, const ROUNDS: bool, const FUSED: bool>(
        &self,
        sums: &mut Row<S, T>,
        inputs: &Row<S, T>,
        weight: &Weight<T>,
    ) {
        if ROUNDS {
            // As `add_rounded`, by `round_normal_product` and `round_normal`. Each step is taken on
            // four vectors before the next, which suits processors with short queues.
            for half in [0..VECTORS / 2, VECTORS / 2..VECTORS] {
                let mut steps = *inputs;
                for i in half.clone() {
                    steps[i] = inputs[i] * weight.excess;
                }
                for i in half.clone() {
                    steps[i] = inputs[i].mul_sub(inputs[i].filled(weight.spread), steps[i]);
                }
                for i in half {
                    sums[i] = sums[i] + steps[i];
                }
            }
            for half in [0..VECTORS / 2, VECTORS / 2..VECTORS] {
                let mut spreads = *sums;
                for i in half.clone() {
                    spreads[i] = sums[i] * self.nearest.spread;
                }
                for i in half.clone() {
                    sums[i] = spreads[i] - sums[i];
                }
                for i in half {
                    sums[i] = spreads[i] - sums[i];
                }
            }
            return;
        }
        for (sum, &x) in sums.iter_mut().zip(inputs) {
            *sum = if FUSED {
                x.mul_add_precise(x.filled(weight.scaled), *sum)
            } else {
                *sum + x * weight.scaled
            };
        }
    }

    #[inline(always)]
    fn add_native<S: Simd>(&self, sums: &mut Row<S, T>, inputs: &Row<S, T>, weight: &Weight<T>) {
        let least = if self.flushes { self.nearest.normal } else { T::ZERO };
        for (sum, &x) in sums.iter_mut().zip(inputs) {
            *sum = *sum + flush::<S, T>(x * weight.scaled, least);
        }
    }

    /// A product is exact in the carrier. A sum is not, but at this precision rounding it twice
    /// does no harm (Figueroa), and where it is subnormal it is exact.
    #[inline(always)]
    fn add_rounded<S: Simd>(
        &self,
        sums: &mut Row<S, T>,
        inputs: &Row<S, T>,
        weight: &Weight<T>,
        sizes: Range<i32>,
    ) {
        let nearest = self.nearest;
        if !self.flushes && sizes.end < self.emin {
            // Below 2^(emin + 1) all values have one last place, so `Nearest::round` needs no binade.
            let anchor = sums[0].filled(nearest.normal * nearest.spread * T::of(1.5));
            for (sum, &x) in sums.iter_mut().zip(inputs) {
                let product = x.mul_add(x.filled(weight.scaled), anchor) - anchor;
                *sum = nearest.round_normal::<S>(*sum + product);
            }
        } else if !self.flushes {
            for (sum, &x) in sums.iter_mut().zip(inputs) {
                *sum = nearest.round_normal::<S>(*sum + nearest.round::<S>(x * weight.scaled));
            }
        } else if sizes.start >= self.emin {
            self.add_plain::<S, true, false>(sums, inputs, weight);
        } else {
            for (sum, &x) in sums.iter_mut().zip(inputs) {
                let product = flush::<S, T>(nearest.round::<S>(x * weight.scaled), nearest.normal);
                *sum = nearest.round_normal::<S>(*sum + product);
            }
        }
    }

    /// An exponent g such that a scaled value of the accumulator is a multiple of 2^g.
    #[inline(always)]
    fn grain_of(&self, scaled: T) -> i32 {
        if scaled == T::ZERO {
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
        let (nearest, weight) = (self.nearest, inputs[0].filled(weight.scaled));
        let smallest = self.emin - self.fraction_bits;
        let product_grain = sizes.start - 2 * self.fraction_bits;
        if smallest.max(*grain) < sizes.end + 2 - T::FORMAT.fraction_bits() as i32 {
            for i in 0..VECTORS {
                sums[i] = nearest.round::<S>(sums[i].add_to_odd(inputs[i] * weight));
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
