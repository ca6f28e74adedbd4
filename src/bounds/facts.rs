//! Running a program on intervals.

use std::ops::Range;

use super::interval::Lifted;
use super::pair;
use super::quick::{Ends, ends};
use super::sum::Bounder;
use crate::number::{Extent, Value};
use crate::program::{Dot, Instruction, Operation, Program, ValueId, Zip};

/// What is true of each value of a program at every point of a box.
pub(crate) struct Facts {
    /// For each value, all that it can be.
    ranges: Vec<Extent>,
    /// For each value, whether the step that makes it may count a point as non-finite.
    pub doubtful: Vec<bool>,
    /// Whether some step is infinite or NaN at every point.
    pub overflowed: bool,
    /// For each neuron of the program in turn, what can change its sum.
    pub(super) neurons: Vec<Live>,
    /// Places among a neuron's terms.
    pub(super) live_terms: Vec<u32>,
}

/// What can change a neuron's sum.
pub(super) struct Live {
    /// A stretch of [`Facts::live_terms`]. It is left empty where weights are shared, since the
    /// list could be far larger than the program.
    pub terms: Range<u32>,
    pub keeps_bias: bool,
}

impl Facts {
    /// `inputs` are the extents of the inputs, as they are loaded.
    pub fn new(program: &Program, inputs: &[Extent]) -> Self {
        let mut facts = Self {
            ranges: Vec::with_capacity(program.values()),
            doubtful: Vec::with_capacity(program.values()),
            overflowed: false,
            neurons: Vec::with_capacity(program.values()),
            live_terms: Vec::new(),
        };
        facts.ranges.extend_from_slice(inputs);
        facts.ranges.extend(program.constants.iter().map(|&constant| Extent::of(constant)));
        facts.doubtful.resize(facts.ranges.len(), false);

        let mut ends = Vec::new();
        for Instruction { operation, sources, .. } in &program.instructions {
            match operation {
                Operation::Dot(dot) => facts.bound_neurons(dot, sources, &mut ends),
                Operation::Map { function, rounding } => {
                    facts.bound_each(sources, 1, |facts, x| {
                        function.range(facts.range(x[0]), rounding)
                    })
                }
                Operation::Convert { rounding, .. } => {
                    let rounding = Lifted::new(*rounding);
                    facts.bound_each(sources, 1, |facts, x| rounding.round(facts.range(x[0])))
                }
                Operation::Zip(zip) => {
                    facts.bound_each(sources, zip.length, |facts, run| facts.join(zip, run))
                }
                Operation::Select => facts.bound_each(sources, 3, |facts, run| {
                    pair::select([0, 1, 2].map(|k| facts.range(run[k])))
                }),
            }
        }
        facts
    }

    #[inline]
    pub fn range(&self, value: ValueId) -> Extent {
        self.ranges[value as usize]
    }

    /// `quick_ends` holds the ranges so far in `f64`, as far as a neuron has needed them.
    fn bound_neurons(&mut self, dot: &Dot, sources: &[ValueId], quick_ends: &mut Vec<Ends>) {
        let (bounder, nearest) =
            (Bounder::new(&dot.arithmetic), dot.arithmetic.result().to_nearest());
        if bounder.quick.is_some() {
            quick_ends.extend(self.ranges[quick_ends.len()..].iter().copied().map(ends));
        }
        self.live_terms.reserve(dot.weights.len());
        for neuron in dot.sums() {
            let (terms, first) = (dot.terms(neuron, sources), self.live_terms.len());
            let (sum, bias) =
                bounder.sum(terms, neuron.bias, &self.ranges, quick_ends, &mut self.live_terms);
            if dot.shares_weights() {
                self.live_terms.truncate(first);
            }
            let terms = first as u32..self.live_terms.len() as u32;
            self.neurons.push(Live { terms, keeps_bias: bias != Value::ZERO });

            let result = dot.activation.map_or(sum, |function| function.range(sum, &nearest));
            self.overflowed |= sum.is_never_finite();
            self.push(result, !sum.is_finite());
        }
    }

    fn bound_each(
        &mut self,
        sources: &[ValueId],
        length: usize,
        bound: impl Fn(&Self, &[ValueId]) -> Extent,
    ) {
        for run in sources.chunks_exact(length) {
            self.push(bound(self, run), false);
        }
    }

    fn join(&self, zip: &Zip, run: &[ValueId]) -> Extent {
        let rounding = Lifted::new(zip.rounding);
        match *run {
            [a, b] if a == b => pair::with_itself(self.range(a), zip.operator, &rounding),
            _ => run[1..].iter().fold(self.range(run[0]), |left, &right| {
                pair::combine(left, zip.operator, self.range(right), &rounding)
            }),
        }
    }

    #[inline]
    fn push(&mut self, result: Extent, is_doubtful_within: bool) {
        self.overflowed |= result.is_never_finite();
        self.doubtful.push(is_doubtful_within || !result.is_finite());
        self.ranges.push(result);
    }
}
