//! Sums in any arithmetic, on any values.
//!
//! The carrier holds each product exactly, and each sum so closely that rounding it again is right.
//! `f64` does so for all narrow formats, and `f32` for short ones unless values are extreme. In wider
//! posits and fixed point a product is rounded to odd, which serves as well unless it is fused.

use std::collections::HashMap;

use super::blocks::Blocks;
use super::carrier::{Carrier, Row, VECTORS, splat};
use super::live::LiveTerm;
use super::rounder::Rounder;
use super::rows::{Exponents, NOTHING, exponent};
use super::simd::{Lanes, Simd, vectorized};
use super::sizes::two_to;
use crate::number::{Arithmetic, Mode, Summation};
use crate::program::{Dot, Sum};

/// A layer, prepared for the carrier `T`.
pub(super) struct General<T> {
    summation: Summation,
    accumulator: Rounder<T>,
    narrowing: Option<Rounder<T>>,
    blocks: Option<Blocks<T>>,
    /// Whether the carrier's own sum will do. It does where that is the accumulator, and to nearest
    /// on two values of the accumulator if 2P + 3 ≤ M, since rounding twice does no harm (Figueroa).
    adds_plainly: bool,
    has_precision: bool,
    has_long_products: bool,
    /// Whether the accumulator holds every bias, so that a subnormal sum with one is exact.
    holds_biases: bool,
    /// From this sum of two exponents on, a product is normal in the accumulator or, where it is
    /// fused, is a multiple of its smallest value.
    plain_products: i32,
    /// From this sum of two exponents on, the carrier holds a product exactly.
    exact_products: i32,
    /// Whether no values of the formats are too small or too large for the carrier.
    takes_all: bool,
    weights: Vec<Weight<T>>,
    neurons: Vec<Reach>,
}

#[derive(Clone, Copy)]
pub(super) struct Weight<T> {
    pub value: T,
    pub exponent: i32,
}

/// How small and how large a neuron's numbers can get.
#[derive(Clone, Copy)]
struct Reach {
    /// The least exponent of a weight other than zero.
    low: i32,
    /// With sources of at most x, no product or partial sum is above `gain`·x + `offset`.
    gain: f64,
    offset: f64,
    /// As [`Blocks::can_count`].
    can_count: bool,
}

/// The rows that a sum reads, in the carrier `T`.
pub(super) trait Sources<S: Simd, T: Carrier>: Copy {
    fn row(self, slot: u32) -> Row<S, T>;
}

impl<S: Simd, T: Carrier> Sources<S, T> for &[Row<S, T>] {
    #[inline(always)]
    fn row(self, slot: u32) -> Row<S, T> {
        self[slot as usize]
    }
}

/// As many of a block's points as fill a row of `f64`.
#[derive(Clone, Copy)]
pub(super) struct Part<'a, S: Simd, T: Carrier>(pub &'a [Row<S, T>], pub usize);

impl<S: Simd, T: Carrier> Sources<S, f64> for Part<'_, S, T> {
    #[inline(always)]
    fn row(self, slot: u32) -> Row<S, f64> {
        T::widen::<S>(&self.0[slot as usize], self.1)
    }
}

/// A neuron on one block.
#[derive(Clone, Copy)]
pub(super) struct Neuron<'a> {
    pub index: usize,
    pub sum: &'a Sum,
    pub terms: &'a [LiveTerm],
    /// As [`Live::ends_dead`](super::live::Live::ends_dead).
    pub ends_dead: bool,
    /// Of all its live sources.
    pub exponents: Exponents,
}

impl<T: Carrier> General<T> {
    /// Whether the carrier has the precision for an arithmetic that the engine takes.
    pub fn takes(arithmetic: &Arithmetic) -> bool {
        let (format, accumulator) = (arithmetic.format(), arithmetic.accumulator());
        let (p, m) = (arithmetic.operand_format().fraction_bits(), T::FRACTION_BITS);
        let is_native = accumulator.format == T::FORMAT && accumulator.mode == Mode::Even;
        match arithmetic.summation() {
            Summation::Blocks(_) => 2 * p < m,
            // A sum may have far more bits before it wraps.
            _ if accumulator.format.is_fixed() => T::PARTS == 1,
            _ if is_native => format == T::FORMAT || format.fraction_bits() + 2 <= m,
            _ => 2 * p < m && accumulator.format.fraction_bits() + 2 <= m,
        }
    }

    /// For the neurons of `dot`, in its own `arithmetic` or in a twin of that.
    pub fn new(dot: &Dot, arithmetic: &Arithmetic) -> Self {
        let summation = arithmetic.summation();
        let (format, rounding) = (arithmetic.format(), arithmetic.accumulator());
        let (accumulator, sums) = (Rounder::new(rounding), rounding.format);
        let operands = arithmetic.operand_format();
        let [p, sum_p, m] = [operands, sums, T::FORMAT].map(|format| format.fraction_bits() as i32);
        let is_fused = matches!(summation, Summation::Chain { fused: true, .. });
        // Under `+ftz`, adding zero flushes a bias that is subnormal in the accumulator.
        let holds_biases = arithmetic.accumulator_holds_format();
        let is_nearest = sums.is_float() && matches!(rounding.mode, Mode::Even | Mode::Away);
        let blocks = match summation {
            Summation::Blocks(block) => Some(Blocks::new(block, operands)),
            _ => None,
        };
        let exact_products = match blocks {
            Some(_) => Blocks::<T>::LEAST_PRODUCT,
            None => T::FORMAT.emin() - m + 2 * p,
        };
        let top = (2 * format.limit().exponent() + 2).max(sums.limit().exponent() + 1);
        let is_in_range =
            2 * operands.last_place() >= exact_products && top < T::FORMAT.limit().exponent();
        let weight = |value: f64| Weight { value: T::of(value), exponent: exponent(value).into() };
        let weights: Vec<_> = dot.weights.iter().map(|value| weight(value.to_f64())).collect();
        // The patches of a convolution share their weights and biases.
        let mut known = HashMap::new();
        let reach = |sum: &Sum| {
            let own = &weights[sum.weights()];
            let can_count =
                blocks.as_ref().is_none_or(|all| all.can_count(own, &dot.closes[sum.sources()]));
            let new = || Reach::new(arithmetic, own, sum.bias.to_f64());
            let reach = match dot.shares_weights() {
                true => *known.entry((sum.weights(), sum.bias)).or_insert_with(new),
                false => new(),
            };
            Reach { can_count, ..reach }
        };
        Self {
            summation,
            accumulator,
            narrowing: (sums != format).then(|| Rounder::new(arithmetic.result())),
            adds_plainly: accumulator.is_native
                || (is_nearest && holds_biases && !is_fused && 2 * sum_p + 3 <= m),
            has_precision: Self::takes(arithmetic),
            has_long_products: !accumulator.is_native && 2 * p >= m,
            holds_biases,
            plain_products: sums.emin() + if is_fused { 2 * p - sum_p } else { 0 },
            exact_products,
            takes_all: T::PARTS == 1
                || (blocks.is_none() && (accumulator.is_native || is_in_range)),
            neurons: dot.sums().iter().map(reach).collect(),
            blocks,
            weights,
        }
    }

    /// Whether the carrier has the precision, and the range for this neuron on this block.
    #[inline(always)]
    pub fn suits(&self, neuron: Neuron) -> bool {
        /// Leaves room above every sum, for its last place and for the grains of a block.
        const MAX_SUM: f64 = 1e30;
        let reach = &self.neurons[neuron.index];
        let has_range = || {
            reach.low + i32::from(neuron.exponents.low) >= self.exact_products
                && reach.bound(neuron.exponents) < MAX_SUM
                && reach.can_count
        };
        self.has_precision && (self.takes_all || has_range())
    }

    /// A neuron's finished sums. `stack` is room for partial sums.
    #[inline(never)]
    pub fn sum<S: Simd>(
        &self,
        simd: S,
        neuron: Neuron,
        sources: impl Sources<S, T>,
        stack: &mut Vec<Row<S, T>>,
    ) -> Row<S, T> {
        vectorized!(simd, {
            let (weights, bias) = (&self.weights[neuron.sum.weights()], neuron.sum.bias.to_f64());
            let bound = self.neurons[neuron.index].bound(neuron.exponents);
            let is_safe = bound <= self.accumulator.largest.into() || !self.accumulator.limits();
            let (is_fused, starts_with_bias) = match self.summation {
                Summation::Chain { fused, bias_first } => {
                    (fused, bias_first && !weights.is_empty())
                }
                _ => (false, false),
            };
            let (first, last) = if starts_with_bias { (bias, 0.0) } else { (0.0, bias) };
            stack.clear();
            if let Some(blocks) = &self.blocks {
                stack.push(blocks.sum(simd, neuron.terms, weights, sources));
            } else {
                let is_chain = self.summation != Summation::Pairwise;
                if is_chain {
                    stack.push(splat(simd, T::of(first)));
                }
                for term in neuron.terms {
                    let weight = weights[term.index as usize];
                    if is_chain && weight.exponent + i32::from(term.exponents.high) < NOTHING {
                        continue;
                    }
                    let is_small =
                        weight.exponent + i32::from(term.exponents.low) < self.plain_products;
                    let mut top = sources.row(term.slot);
                    if is_fused && self.accumulator.is_native {
                        let sums = &mut stack[0];
                        for (x, &sum) in top.iter_mut().zip(&*sums) {
                            *x = x.mul_add_precise(x.filled(weight.value), sum);
                        }
                        self.round::<S>(&mut top, false, is_safe);
                        *sums = top;
                        continue;
                    }
                    if T::PARTS == 1 && self.has_long_products {
                        for x in &mut top {
                            *x = x.mul_to_odd(x.filled(weight.value));
                        }
                    } else {
                        for x in &mut top {
                            *x = *x * weight.value;
                        }
                    }
                    if !is_fused {
                        self.round::<S>(&mut top, is_small, is_safe);
                    }
                    for _ in 0..term.closes {
                        self.add::<S>(&mut top, stack, is_fused && is_small, is_safe);
                    }
                    stack.push(top);
                }
            }
            let mut top = splat(simd, T::of(last));
            // Adding a bias to zero rounds it.
            if stack.is_empty() || (neuron.ends_dead && !self.holds_biases) {
                stack.push(splat(simd, T::ZERO));
            }
            while !stack.is_empty() {
                self.add::<S>(&mut top, stack, !self.holds_biases, is_safe);
            }
            match &self.narrowing {
                Some(narrowing) => narrowing.rounded::<S>(top),
                None => top,
            }
        })
    }

    /// Takes the last partial sum off the stack, and adds it to `top`.
    #[inline(always)]
    fn add<S: Simd>(
        &self,
        top: &mut Row<S, T>,
        stack: &mut Vec<Row<S, T>>,
        is_small: bool,
        is_safe: bool,
    ) {
        let left = stack.last().expect("a sum has two terms");
        if self.adds_plainly {
            for i in 0..VECTORS {
                top[i] = left[i] + top[i];
            }
        } else if self.accumulator.truncates {
            for i in 0..VECTORS {
                top[i] = left[i].add_toward_zero(top[i]);
            }
        } else {
            for i in 0..VECTORS {
                top[i] = left[i].add_to_odd(top[i]);
            }
        }
        stack.truncate(stack.len() - 1);
        self.round::<S>(top, is_small, is_safe);
    }

    /// A value `is_small` if it may be subnormal and inexact, and `is_safe` if it can't overflow.
    #[inline(always)]
    fn round<S: Simd>(&self, row: &mut Row<S, T>, is_small: bool, is_safe: bool) {
        if !self.accumulator.is_float() {
            *row = self.accumulator.rounded::<S>(*row);
            return;
        }
        if is_small {
            self.accumulator.round_small::<S>(row);
        } else {
            self.accumulator.round_normal::<S>(row);
        }
        if !is_safe {
            self.accumulator.limit::<S>(row);
        }
        self.accumulator.flush::<S>(row);
    }
}

impl Reach {
    fn new<T: Carrier>(arithmetic: &Arithmetic, weights: &[Weight<T>], bias: f64) -> Self {
        let (accumulator, terms) = (arithmetic.accumulator(), weights.len() as f64);
        // Each rounding on a term's way adds at most a last place, or the smallest value.
        let roundings = match arithmetic.summation() {
            _ if accumulator.mode == Mode::Zero => 0.0,
            Summation::Pairwise => 2.0 * (terms + 1.0).log2() + 3.0,
            _ => terms + 2.0,
        };
        let place = 0.5f64.powi(accumulator.format.fraction_bits() as i32);
        // The spare hundredth covers the roundings of this bound itself.
        let growth = 1.01 * (1.0 + place).powf(roundings);
        let smallest = accumulator.format.smallest().map_or(0.0, |smallest| smallest.to_f64());
        let exponents = weights.iter().map(|weight| weight.exponent);
        Self {
            low: exponents.filter(|&exponent| exponent > NOTHING).min().unwrap_or(0),
            gain: growth * weights.iter().map(|weight| weight.value.into().abs()).sum::<f64>(),
            offset: growth * (bias.abs() + (2.0 * terms + 1.0) * smallest),
            can_count: true,
        }
    }

    /// It is infinite or NaN where a source may not be finite.
    #[inline(always)]
    fn bound(&self, sources: Exponents) -> f64 {
        self.gain * two_to(i64::from(sources.high) + 1) + self.offset
    }
}
