//! Bounding one neuron's sum, and finding the terms that can't change it.

use super::interval::{Lifted, block_sum, exact_product};
use super::quick::{Ends, Quick, ends};
use crate::number::{Arithmetic, Extent, Format, Rounding, Summation, Value};
use crate::program::Term;

pub(super) struct Bounder {
    pub nearest: Rounding,
    format: Format,
    summation: Summation,
    accumulator: Lifted,
    narrowing: Option<Lifted>,
    /// Whether adding zero leaves every partial sum alone. A narrow accumulator would round a bias.
    may_drop: bool,
    pub(super) quick: Option<Quick>,
}

/// The extents of a stage's inputs.
pub(super) struct Inputs<'a> {
    extents: &'a [Extent],
    /// The same in `f64`, where there is a quick way.
    ends: Vec<Ends>,
}

impl Bounder {
    pub fn new(arithmetic: &Arithmetic) -> Self {
        let (format, wide) = (arithmetic.format(), arithmetic.accumulator_format());
        let may_drop = wide.contains(format) && wide.emin() <= format.emin();
        Self {
            nearest: arithmetic.nearest(),
            format,
            summation: arithmetic.summation(),
            accumulator: Lifted::new(arithmetic.accumulator()),
            narrowing: (format != wide).then(|| Lifted::new(arithmetic.result())),
            may_drop,
            quick: Quick::new(arithmetic).filter(|_| may_drop),
        }
    }

    pub fn inputs<'a>(&self, extents: &'a [Extent]) -> Inputs<'a> {
        let converted = if self.quick.is_some() { extents } else { &[] };
        Inputs { extents, ends: converted.iter().copied().map(ends).collect() }
    }

    /// Appends the terms that matter to `kept`. Returns the finished sums, and the bias to keep.
    pub fn sum(
        &self,
        terms: &[Term],
        bias: Value,
        inputs: &Inputs,
        kept: &mut Vec<Term>,
    ) -> (Extent, Value) {
        let zero = Extent::of(Value::ZERO);
        let input = |term: &Term| inputs.extents[term.input as usize];
        let (sum, bias) = match self.summation {
            _ if terms.is_empty() => (self.accumulator.add(zero, Extent::of(bias)), bias),
            Summation::Chain { fused, bias_first } => {
                let start = kept.len();
                let quick = self
                    .quick
                    .as_ref()
                    .and_then(|quick| quick.chain(terms, bias, &inputs.ends, kept));
                quick.unwrap_or_else(|| {
                    kept.truncate(start);
                    self.chain(terms, bias, inputs.extents, kept, fused, bias_first)
                })
            }
            // In a tree or a block a term's place matters, so all stay.
            Summation::Pairwise => {
                kept.extend_from_slice(terms);
                let add = |right, left| self.accumulator.add(left, right);
                let mut stack = Vec::new();
                for term in terms {
                    let product = self.accumulator.mul(term.weight, input(term));
                    let sum =
                        stack.drain(stack.len() - term.closes as usize..).rev().fold(product, add);
                    stack.push(sum);
                }
                (stack.into_iter().rev().fold(Extent::of(bias), add), bias)
            }
            Summation::Blocks(block) => {
                kept.extend_from_slice(terms);
                let sum =
                    terms.split_inclusive(|term| term.closes == 1).fold(zero, |sum, terms| {
                        block_sum(
                            block,
                            self.format,
                            terms.iter().map(|term| (term.weight, input(term))),
                            sum,
                        )
                    });
                (self.accumulator.add(sum, Extent::of(bias)), bias)
            }
        };
        (self.narrowing.map_or(sum, |narrowing| narrowing.round(sum)), bias)
    }

    fn chain(
        &self,
        terms: &[Term],
        mut bias: Value,
        inputs: &[Extent],
        kept: &mut Vec<Term>,
        fused: bool,
        bias_first: bool,
    ) -> (Extent, Value) {
        let (rounding, start) = (&self.accumulator, kept.len());
        let mut sum = Extent::of(if bias_first { bias } else { Value::ZERO });
        for term in terms {
            let input = inputs[term.input as usize];
            if self.may_drop && input.min.is_zero() && input.max.is_zero() && !input.nan {
                continue;
            }
            let (product, next) = if fused {
                (exact_product(term.weight, input), rounding.mul_add(term.weight, input, sum))
            } else {
                let product = rounding.mul(term.weight, input);
                (product, rounding.add(sum, product))
            };
            if self.may_drop && rounding.absorbs(sum, product, next) {
                continue;
            }
            // An unrounded product may be a tie, which the smallest sum would break.
            if self.may_drop && !fused && rounding.absorbs(product, sum, next) {
                kept.truncate(start);
                bias = if bias_first { Value::ZERO } else { bias };
            }
            kept.push(*term);
            sum = next;
        }
        (if bias_first { sum } else { rounding.add(sum, Extent::of(bias)) }, bias)
    }
}
