//! Running a program on intervals.

use std::ops::Range;

use super::error::Partial;
use super::interval::Lifted;
use super::quick::{Ends, ends};
use super::sum::Bounder;
use super::{pair, quantized, routine};
use crate::error::Result;
use crate::number::enclosure::Interval;
use crate::number::{Extent, Format, Mode, Rounding, Value};
use crate::program::{Dot, Instruction, Operation, Program, Term, ValueId, Zip};
use crate::watch::Pace;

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
    live_terms: Vec<u32>,
}

/// What can change a neuron's sum.
pub(super) struct Live {
    /// A stretch of [`Facts::live_terms`]. It is left empty where weights are shared, since the
    /// list could be far larger than the program.
    pub terms: Range<u32>,
    pub keeps_bias: bool,
}

/// Follows the intervals through a program, and may narrow them by what else it knows.
pub(super) trait Refiner {
    /// Called before an instruction is bounded.
    fn prepare(&mut self, _instruction: &Instruction, _facts: &mut Facts) {}

    /// Called while the `results` of a layer still hold its sums, before the activation.
    fn refine_sums(
        &mut self,
        _dot: &Dot,
        _sources: &[ValueId],
        _facts: &mut Facts,
        _results: Range<usize>,
    ) {
    }

    /// Called after an instruction is bounded.
    fn refine_results(
        &mut self,
        _operation: &Operation,
        _facts: &mut Facts,
        _results: Range<usize>,
    ) {
    }
}

/// Intervals alone.
impl Refiner for () {}

impl Facts {
    /// `inputs` are the extents of the inputs, as they are loaded.
    pub(super) fn new(
        program: &Program,
        inputs: &[Extent],
        refiner: &mut impl Refiner,
        pace: &mut Pace,
    ) -> Result<Self> {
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
        for (results, instruction @ Instruction { operation, sources, .. }) in program.numbered() {
            pace.spend(sources.len())?;
            refiner.prepare(instruction, &mut facts);
            match operation {
                Operation::Dot(dot) => {
                    facts.bound_sums(dot, sources, &mut ends, pace)?;
                    refiner.refine_sums(dot, sources, &mut facts, results.clone());
                    facts.activate(dot, results.clone());
                }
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
                Operation::Snap { element } => facts.bound_each(sources, 2, |facts, pair| {
                    quantized::snap(element, facts.range(pair[0]), facts.range(pair[1]))
                }),
                Operation::Routine(own) => {
                    facts.bound_each(sources, own.run_length(), |facts, run| {
                        routine::range(own, &facts.ranges_of(run), run.get(1) == run.first())
                    })
                }
                Operation::Select => facts.bound_each(sources, 3, |facts, run| {
                    pair::select([0, 1, 2].map(|k| facts.range(run[k])))
                }),
            }
            refiner.refine_results(operation, &mut facts, results);
        }
        Ok(facts)
    }

    #[inline]
    pub fn range(&self, value: ValueId) -> Extent {
        self.ranges[value as usize]
    }

    pub(super) fn ranges_of(&self, values: &[ValueId]) -> Vec<Extent> {
        values.iter().map(|&value| self.range(value)).collect()
    }

    /// Notes that a finite `value` of `format` lies within `range` too.
    pub(super) fn narrow(&mut self, value: ValueId, range: Interval, format: Format) {
        let own = &mut self.ranges[value as usize];
        let inward = |end: f64, mode| Rounding::new(format, mode).round(end.into());
        if own.is_finite() {
            let (lo, hi) = (Value::from(range.lo), Value::from(range.hi));
            own.min = if own.min < lo && lo <= own.max {
                inward(range.lo, Mode::Up).min(own.max)
            } else {
                own.min
            };
            own.max = if own.min <= hi && hi < own.max {
                inward(range.hi, Mode::Down).max(own.min)
            } else {
                own.max
            };
        }
    }

    /// Notes that a neuron's sum overflows nowhere, and so is a value of `format` within `range`.
    pub(super) fn clear_of_overflow(&mut self, value: ValueId, range: Interval, format: Format) {
        let (own, all) = (self.range(value), Partial::exact(range).extent(format));
        self.ranges[value as usize] = Extent::between(own.min.max(all.min), own.max.min(all.max));
        self.doubtful[value as usize] = false;
    }

    /// Visits the terms that can change neuron `index` of the layer that was bounded last, and
    /// returns its bias, or zero if that can't.
    #[inline]
    pub(super) fn live_terms(
        &self,
        dot: &Dot,
        sources: &[ValueId],
        index: usize,
        mut visit: impl FnMut(Term),
    ) -> Value {
        let (sum, live) =
            (&dot.sums()[index], &self.neurons[self.neurons.len() - dot.sums().len() + index]);
        let terms = dot.terms(sum, sources);
        if dot.shares_weights() {
            terms.iter().for_each(visit);
            return sum.bias;
        }
        for place in self.places(live) {
            visit(Term {
                weight: terms.weights[place],
                source: terms.sources[place],
                closes: terms.closes[place],
            });
        }
        if live.keeps_bias { sum.bias } else { Value::ZERO }
    }

    /// The places, among a neuron's terms, of those that can change its sum.
    #[inline]
    pub(super) fn places(&self, live: &Live) -> impl Iterator<Item = usize> {
        let places = &self.live_terms[live.terms.start as usize..live.terms.end as usize];
        places.iter().map(|&place| place as usize)
    }

    /// `quick_ends` holds the ranges so far in `f64`, as far as a neuron has needed them.
    fn bound_sums(
        &mut self,
        dot: &Dot,
        sources: &[ValueId],
        quick_ends: &mut Vec<Ends>,
        pace: &mut Pace,
    ) -> Result<()> {
        let bounder = Bounder::new(&dot.arithmetic);
        if bounder.is_quick() {
            quick_ends.extend(self.ranges[quick_ends.len()..].iter().copied().map(ends));
        }
        self.live_terms.reserve(dot.weights.len());
        for neuron in dot.sums() {
            pace.spend(neuron.length as usize)?;
            let (terms, first) = (dot.terms(neuron, sources), self.live_terms.len());
            let (sum, bias) =
                bounder.sum(terms, neuron.bias, &self.ranges, quick_ends, &mut self.live_terms);
            if dot.shares_weights() {
                self.live_terms.truncate(first);
            }
            let terms = first as u32..self.live_terms.len() as u32;
            self.neurons.push(Live { terms, keeps_bias: bias != Value::ZERO });
            self.push(sum);
        }
        Ok(())
    }

    /// Replaces the sums of a layer with their activations.
    fn activate(&mut self, dot: &Dot, results: Range<usize>) {
        let (Some(function), nearest) = (dot.activation, dot.arithmetic.result().to_nearest())
        else {
            return;
        };
        for (range, doubtful) in
            self.ranges[results.clone()].iter_mut().zip(&mut self.doubtful[results])
        {
            *range = function.range(*range, &nearest);
            *doubtful |= !range.is_finite();
        }
    }

    fn bound_each(
        &mut self,
        sources: &[ValueId],
        length: usize,
        bound: impl Fn(&Self, &[ValueId]) -> Extent,
    ) {
        for run in sources.chunks_exact(length) {
            self.push(bound(self, run));
        }
    }

    fn join(&self, zip: &Zip, run: &[ValueId]) -> Extent {
        let rounding = Lifted::new(zip.rounding);
        match *run {
            _ if zip.is_loose => pair::loosely(zip, run.iter().map(|&value| self.range(value))),
            [a, b] if a == b => pair::with_itself(self.range(a), zip.operator, &rounding),
            _ => run[1..].iter().fold(self.range(run[0]), |left, &right| {
                pair::combine(left, zip.operator, self.range(right), &rounding)
            }),
        }
    }

    #[inline]
    fn push(&mut self, result: Extent) {
        self.overflowed |= result.is_never_finite();
        self.doubtful.push(!result.is_finite());
        self.ranges.push(result);
    }
}
