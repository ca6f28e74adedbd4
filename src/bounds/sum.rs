//! Bounding one neuron's sum, and finding the terms that can't change it.

use super::error::{Factors, NeuronErrors, moderate};
use super::interval::{Lifted, block_sum, exact_product};
use super::quick::{Ends, Quick};
use crate::number::{Arithmetic, Extent, Format, Summation, Value};
use crate::program::{Term, Terms};

pub(super) struct Bounder {
    operands: Format,
    summation: Summation,
    accumulator: Lifted,
    /// Where it is enough to [wrap once](Arithmetic::wraps_once), `accumulator` has no limit, and this
    /// wraps the finished sum. So one that wraps and comes back stays narrow.
    wrapping: Option<Lifted>,
    narrowing: Option<Lifted>,
    twins: Option<Box<[Self; 2]>>,
    /// Whether adding zero leaves every partial sum alone. That needs an accumulator that
    /// holds every value of the format.
    may_drop: bool,
    pub(super) quick: Option<Quick>,
    /// Under `+order=any`, the errors of all orders, and the accumulator's format.
    any_order: Option<(NeuronErrors, Format)>,
}

impl Bounder {
    pub fn new(arithmetic: &Arithmetic) -> Self {
        let (may_drop, wraps_once) =
            (arithmetic.accumulator_holds_format(), arithmetic.wraps_once());
        let sums = if wraps_once { arithmetic.with_unlimited_sums() } else { *arithmetic };
        Self {
            operands: arithmetic.operand_format(),
            summation: arithmetic.summation(),
            accumulator: Lifted::new(sums.accumulator()),
            wrapping: wraps_once.then(|| Lifted::new(arithmetic.accumulator())),
            narrowing: (arithmetic.format() != arithmetic.accumulator_format())
                .then(|| Lifted::new(arithmetic.result())),
            twins: arithmetic.twins().map(|twins| Box::new(twins.each_ref().map(Self::new))),
            may_drop,
            quick: Quick::new(&sums).filter(|_| may_drop),
            any_order: sums
                .is_any_order()
                .then(|| (NeuronErrors::new(&sums), sums.accumulator_format())),
        }
    }

    /// Whether [`Self::sum`] reads its `ends`.
    pub fn is_quick(&self) -> bool {
        self.quick.is_some() || self.twins.iter().any(|twins| twins.iter().any(Self::is_quick))
    }

    /// Appends the places of the terms that matter to `kept`. Returns the finished sums, and the
    /// bias, which is zero if it doesn't matter. `ends` repeats `ranges` if there is a quick way.
    pub fn sum(
        &self,
        terms: Terms,
        bias: Value,
        ranges: &[Extent],
        ends: &[Ends],
        kept: &mut Vec<u32>,
    ) -> (Extent, Value) {
        let start = kept.len();
        let own = self.own_sum(terms, bias, ranges, ends, kept);
        let Some(twins) = self.twins.as_deref().filter(|_| !own.0.is_finite()) else { return own };
        let [a, b] = twins.each_ref().map(|twin| twin.own_sum(terms, bias, ranges, ends, kept).0);
        kept.truncate(start);
        kept.extend(0..terms.weights.len() as u32);
        (agreed(a, b), bias)
    }

    /// The same, with no regard to twins.
    fn own_sum(
        &self,
        terms: Terms,
        bias: Value,
        ranges: &[Extent],
        ends: &[Ends],
        kept: &mut Vec<u32>,
    ) -> (Extent, Value) {
        let zero = Extent::of(Value::ZERO);
        let input = |term: Term| ranges[term.source as usize];
        let (sum, bias) = match self.summation {
            _ if terms.is_empty() => (self.accumulator.add(zero, Extent::of(bias)), bias),
            _ if self.any_order.is_some() => (self.in_any_order(terms, bias, ranges, kept), bias),
            Summation::Chain { fused, bias_first } => {
                let start = kept.len();
                let quick =
                    self.quick.as_ref().and_then(|quick| quick.chain(terms, bias, ends, kept));
                quick.unwrap_or_else(|| {
                    kept.truncate(start);
                    self.chain(terms, bias, ranges, kept, fused, bias_first)
                })
            }
            // In a tree or a block a term's place matters, so all stay.
            Summation::Pairwise => {
                kept.extend(0..terms.weights.len() as u32);
                let add = |right, left| self.accumulator.add(left, right);
                let mut stack = Vec::new();
                for term in terms.iter() {
                    let product = self.accumulator.mul(term.weight, input(term));
                    let sum = stack
                        .drain(stack.len() - usize::from(term.closes)..)
                        .rev()
                        .fold(product, add);
                    stack.push(sum);
                }
                (stack.into_iter().rev().fold(Extent::of(bias), add), bias)
            }
            Summation::Exact => {
                let is_live = |(_, term): &(u32, Term)| input(*term) != zero;
                kept.extend((0..).zip(terms.iter()).filter(is_live).map(|(place, _)| place));
                let factors = terms.iter().map(|term| (term.weight, input(term)));
                (
                    self.accumulator
                        .sum_of_products(factors.chain([(bias, Extent::of(Value::ONE))])),
                    bias,
                )
            }
            Summation::Blocks(block) => {
                kept.extend(0..terms.weights.len() as u32);
                let sum = terms.blocks().fold(zero, |sum, terms| {
                    block_sum(
                        block,
                        self.operands,
                        terms.iter().map(|term| (term.weight, input(term))),
                        sum,
                    )
                });
                (self.accumulator.add(sum, Extent::of(bias)), bias)
            }
        };
        let sum = self.wrapping.map_or(sum, |wrapping| match sum.is_finite() {
            true => wrapping.round(sum),
            // A sum that passed the unlimited accumulator too may wrap to anything.
            false => wrapping.round(Extent::anything()),
        });
        (self.narrowing.map_or(sum, |narrowing| narrowing.round(sum)), bias)
    }

    /// The ends of the terms don't give the ends of the sum where the order is open, so it is bounded
    /// by the exact sum and the errors. Only terms that are zero can go.
    fn in_any_order(
        &self,
        terms: Terms,
        bias: Value,
        ranges: &[Extent],
        kept: &mut Vec<u32>,
    ) -> Extent {
        let is_dead = |term: &Term| {
            self.may_drop && ranges[term.source as usize].single() == Some(Value::ZERO)
        };
        let live = (0..).zip(terms.iter()).filter(|(_, term)| !is_dead(term));
        kept.extend(live.clone().map(|(place, _)| place));
        let ranged =
            live.map(|(_, term)| Some(Factors::new(term, moderate(ranges[term.source as usize])?)));
        match (&self.any_order, ranged.collect::<Option<Vec<_>>>()) {
            (Some((errors, format)), Some(terms)) => errors.sum(&terms, bias).extent(*format),
            _ => Extent::anything(),
        }
    }

    fn chain(
        &self,
        terms: Terms,
        mut bias: Value,
        inputs: &[Extent],
        kept: &mut Vec<u32>,
        fused: bool,
        bias_first: bool,
    ) -> (Extent, Value) {
        let (rounding, start) = (&self.accumulator, kept.len());
        let mut sum = Extent::of(if bias_first { bias } else { Value::ZERO });
        for (place, term) in (0..).zip(terms.iter()) {
            let input = inputs[term.source as usize];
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
            kept.push(place);
            sum = next;
        }
        (if bias_first { sum } else { rounding.add(sum, Extent::of(bias)) }, bias)
    }
}

/// The finite values that members of `a` and `b` agree on, and NaN unless they surely agree.
fn agreed(a: Extent, b: Extent) -> Extent {
    let both = Extent {
        min: a.min.max(b.min),
        max: a.max.min(b.max),
        nan: a != b || a.single().is_none(),
    };
    if both.has_numbers() && !both.is_never_finite() { both } else { Extent::of(Value::NAN) }
}
