//! Sums in any arithmetic, on any values, carried in `f64`.
//!
//! A product of narrow values is exact there. A sum is rounded to odd, which keeps all that a
//! second rounding needs. Neither comes near the ends of `f64`'s range.

use fearless_simd::prelude::*;

use super::carrier::{Carrier, Row, VECTORS, binade, odd_sum, power_of_two, splat};
use super::quantized::exact_sums;
use super::rounder::{CEILING, Rounder, Wide, reciprocal};
use super::rows::View;
use crate::number::{Arithmetic, Block, Format, Mode, Summation};
use crate::program::{Term, Terms};

pub(super) struct General {
    summation: Summation,
    accumulator: Rounder,
    result: Rounder,
    /// Whether `f64`'s own sum will do. It does where that is the accumulator, and for ties to even
    /// on two values of a narrow accumulator, since rounding twice then does no harm (Figueroa).
    adds_plainly: bool,
    narrows: bool,
    operands: Format,
}

impl General {
    pub fn new(arithmetic: &Arithmetic) -> Self {
        let (summation, accumulator) = (arithmetic.summation(), arithmetic.accumulator());
        let is_fused = matches!(summation, Summation::Chain { fused: true, .. });
        let holds_operands = !is_fused && accumulator.format.contains(arithmetic.format());
        Self {
            summation,
            accumulator: Rounder::new(accumulator),
            result: Rounder::new(arithmetic.result()),
            narrows: accumulator.format != arithmetic.format(),
            operands: arithmetic.operand_format(),
            adds_plainly: accumulator.format == Format::FP64
                || (accumulator.mode == Mode::Even && holds_operands),
        }
    }

    /// A neuron's finished sums.
    #[inline(always)]
    pub fn sum<S: Simd, T: Carrier>(
        &self,
        simd: S,
        terms: Terms,
        bias: f64,
        rows: View<S, T>,
        stack: &mut Vec<Wide<S>>,
    ) -> Row<S, T> {
        let mut row = splat(simd, T::default());
        for part in 0..T::PARTS {
            let neuron = Neuron { simd, terms, bias, rows, part };
            let mut sums = match self.summation {
                Summation::Chain { fused, bias_first } => self.chain(&neuron, fused, bias_first),
                Summation::Pairwise => self.pairwise(&neuron, stack),
                Summation::Blocks(block) => self.blocks(&neuron, block),
                Summation::Exact => {
                    // Two integers of 16 bits have a product below 2^30.
                    let are_short =
                        self.operands.is_fixed_point() && terms.weights.len() <= 1 << 23;
                    let mut sums =
                        exact_sums(simd, terms, (rows, part), &self.accumulator, are_short);
                    self.add::<S>(&mut sums, &splat(simd, bias));
                    sums
                }
            };
            if terms.is_empty() {
                self.accumulator.round::<S>(&mut sums);
            }
            if self.narrows {
                self.result.round::<S>(&mut sums);
            }
            T::narrow::<S>(&sums, part, &mut row);
        }
        row
    }

    #[inline(always)]
    fn chain<S: Simd, T: Carrier>(
        &self,
        neuron: &Neuron<S, T>,
        fused: bool,
        bias_first: bool,
    ) -> Wide<S> {
        let mut sums = splat(neuron.simd, if bias_first { neuron.bias } else { 0.0 });
        for term in neuron.terms.iter() {
            if neuron.is_zero(term) {
                continue;
            }
            if fused && self.accumulator.is_native() {
                for (sum, x) in sums.iter_mut().zip(&neuron.inputs(term)) {
                    *sum = x.mul_add_precise(term.weight.to_f64(), *sum);
                }
                self.accumulator.round::<S>(&mut sums);
                continue;
            }
            let mut products = neuron.products(term);
            if !fused {
                self.accumulator.round::<S>(&mut products);
            }
            self.add::<S>(&mut sums, &products);
        }
        if !bias_first {
            self.add::<S>(&mut sums, &splat(neuron.simd, neuron.bias));
        }
        sums
    }

    #[inline(always)]
    fn pairwise<S: Simd, T: Carrier>(
        &self,
        neuron: &Neuron<S, T>,
        stack: &mut Vec<Wide<S>>,
    ) -> Wide<S> {
        for term in neuron.terms.iter() {
            if neuron.is_zero(term) {
                stack.push(splat(neuron.simd, 0.0));
            } else {
                stack.push(neuron.products(term));
                self.accumulator.round::<S>(stack.last_mut().expect("it was just pushed"));
            }
            self.close::<S>(stack, term.closes.into());
        }
        stack.push(splat(neuron.simd, neuron.bias));
        let waiting = stack.len() - 1;
        self.close::<S>(stack, waiting);
        stack.pop().expect("one sum is left")
    }

    /// Adds the top two partial sums, `count` times.
    #[inline(always)]
    fn close<S: Simd>(&self, stack: &mut Vec<Wide<S>>, count: usize) {
        for _ in 0..count {
            let [.., left, right] = &mut stack[..] else { unreachable!("a sum has two terms") };
            self.add::<S>(left, right);
            stack.truncate(stack.len() - 1);
        }
    }

    /// In units of a block's grain every term is a small integer, so their sum is exact.
    #[inline(always)]
    fn blocks<S: Simd, T: Carrier>(&self, neuron: &Neuron<S, T>, block: Block) -> Wide<S> {
        let (cut, normal) = (Rounder::new(block.cut()), power_of_two::<f64>(self.operands.emin()));
        let kept: f64 = power_of_two(block.kept_bits as i32);
        let zero = S::f64s::splat(neuron.simd, 0.0);
        let mut sums = [zero; VECTORS];
        for terms in neuron.terms.blocks() {
            let live = terms.iter().filter(|&term| !neuron.is_zero(term));
            let mut largest = sums;
            for sum in &mut largest {
                *sum = sum
                    .simd_eq(zero)
                    .select(zero + 1.0 / CEILING, binade::<S, f64>(*sum, cut.normal));
            }
            for term in live.clone() {
                let weight = binade::<S, f64>(zero + term.weight.to_f64(), normal);
                // A zero weight comes here only beside an infinity or NaN, and has no exponent.
                let weight = if term.weight.is_zero() { zero } else { weight };
                for (largest, &x) in largest.iter_mut().zip(&neuron.inputs(term)) {
                    let product = binade::<S, f64>(x, normal) * weight;
                    *largest = largest.max(x.simd_eq(zero).select(zero, product));
                }
            }
            let mut per_grain = largest;
            for i in 0..VECTORS {
                largest[i] = binade::<S, f64>(largest[i].min(CEILING), 0.0);
                per_grain[i] = reciprocal::<S>(largest[i]) * kept;
                sums[i] = (sums[i] * per_grain[i]).trunc();
            }
            for term in live {
                let products = neuron.products(term);
                for i in 0..VECTORS {
                    sums[i] += (products[i] * per_grain[i]).trunc();
                }
            }
            for i in 0..VECTORS {
                sums[i] *= largest[i] * (1.0 / kept);
            }
            cut.round::<S>(&mut sums);
        }
        self.add::<S>(&mut sums, &splat(neuron.simd, neuron.bias));
        sums
    }

    #[inline(always)]
    fn add<S: Simd>(&self, sums: &mut Wide<S>, addends: &Wide<S>) {
        if self.adds_plainly {
            for i in 0..VECTORS {
                sums[i] += addends[i];
            }
        } else {
            for i in 0..VECTORS {
                sums[i] = odd_sum::<S, f64>(sums[i], addends[i]);
            }
        }
        self.accumulator.round::<S>(sums);
    }
}

/// A neuron, on as many of a block's points as fill a row of `f64`.
struct Neuron<'a, S: Simd, T: Carrier> {
    simd: S,
    /// Their sources are slots.
    terms: Terms<'a>,
    bias: f64,
    rows: View<'a, S, T>,
    part: usize,
}

impl<S: Simd, T: Carrier> Neuron<'_, S, T> {
    #[inline(always)]
    fn is_zero(&self, term: Term) -> bool {
        self.rows.exponents(term.source).gives_zeros(term.weight.is_zero())
    }

    #[inline(always)]
    fn inputs(&self, term: Term) -> Wide<S> {
        T::widen::<S>(self.rows.of(term.source), self.part)
    }

    #[inline(always)]
    fn products(&self, term: Term) -> Wide<S> {
        let (mut row, weight) = (self.inputs(term), term.weight.to_f64());
        for x in &mut row {
            *x *= weight;
        }
        row
    }
}
