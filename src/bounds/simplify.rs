//! Leaving out of a program what the facts show to have no effect.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use super::facts::{Facts, Live};
use crate::error::Result;
use crate::number::Value;
use crate::program::{Dot, Instruction, Operation, Program, Sum, ValueId};
use crate::watch::Pace;

/// What becomes of a value.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Fate {
    Dropped,
    /// Something reads it. If it is a result, it is not yet known whether it has to be worked out.
    Read,
    Constant,
    Computed,
}

/// A shorter program, and what became of the values of the longer one.
pub(super) struct Simplified {
    pub program: Program,
    fates: Vec<Fate>,
}

impl Simplified {
    /// Whether the shorter program still reads this input.
    pub fn reads(&self, input: usize) -> bool {
        self.fates[input] == Fate::Read
    }

    /// Of an entry for each result of the longer program, those of the results that are left.
    pub fn keep<T: Copy>(&self, entries: &[T]) -> impl Iterator<Item = T> {
        let fates = &self.fates[self.fates.len() - entries.len()..];
        entries
            .iter()
            .zip(fates)
            .filter(|(_, fate)| **fate == Fate::Computed)
            .map(|(entry, _)| *entry)
    }
}

/// Where the whole box has `overflowed`, steps are not kept just to find the non-finite points.
pub(super) fn simplify(
    program: &Program,
    facts: &Facts,
    overflowed: bool,
    pace: &mut Pace,
) -> Result<Simplified> {
    let fates = decide_fates(program, facts, overflowed, pace)?;

    // The inputs keep their numbers, and the constants come before all results.
    let mut numbers: Vec<_> = (0..fates.len() as ValueId).collect();
    let mut constants = Vec::new();
    let others = || (program.inputs..fates.len()).map(|value| (value, fates[value]));
    for (value, _) in others().filter(|(_, fate)| matches!(fate, Fate::Read | Fate::Constant)) {
        numbers[value] = (program.inputs + constants.len()) as ValueId;
        constants.extend(facts.range(value as ValueId).single());
    }
    let computed = others().filter(|&(_, fate)| fate == Fate::Computed);
    for ((value, _), number) in computed.zip(program.inputs + constants.len()..) {
        numbers[value] = number as ValueId;
    }

    let mut instructions = Vec::with_capacity(program.instructions.len());
    for (results, instruction, neurons) in with_neurons(program, facts) {
        pace.spend(instruction.cost() as usize)?;
        let kept = fates[results].iter().enumerate().filter(|(_, fate)| **fate == Fate::Computed);
        let kept = kept.map(|(index, _)| index);
        let (operation, mut sources) = match &instruction.operation {
            Operation::Dot(dot) if dot.shares_weights() => {
                keep_whole_neurons(dot, &instruction.sources, kept)
            }
            Operation::Dot(dot) => {
                let kept = kept.map(|index| (&dot.sums()[index], &neurons[index]));
                keep_live_terms(dot, &instruction.sources, kept, facts)
            }
            other => (
                other.clone(),
                kept.flat_map(|index| instruction.sources_of(index)).copied().collect(),
            ),
        };
        sources.iter_mut().for_each(|source| *source = numbers[*source as usize]);
        let shorter = Instruction { operation, sources, node: instruction.node };
        instructions.extend((shorter.width() > 0).then_some(shorter));
    }

    let outputs = program.outputs.iter().map(|&output| numbers[output as usize]).collect();
    Ok(Simplified { program: Program { constants, instructions, outputs, ..*program }, fates })
}

/// Works back from the outputs. Inputs and constants end as dropped or read.
fn decide_fates(
    program: &Program,
    facts: &Facts,
    overflowed: bool,
    pace: &mut Pace,
) -> Result<Vec<Fate>> {
    let mut fates = vec![Fate::Dropped; facts.doubtful.len()];
    program.outputs.iter().for_each(|&output| fates[output as usize] = Fate::Read);
    for (results, instruction, neurons) in
        Vec::from_iter(with_neurons(program, facts)).into_iter().rev()
    {
        for (index, value) in results.enumerate() {
            // A step that may be non-finite has to run even if nothing reads it, to be counted.
            let must_run = facts.doubtful[value] && !overflowed;
            if !must_run && fates[value] == Fate::Dropped {
                continue;
            }
            if !must_run && facts.range(value as ValueId).single().is_some() {
                fates[value] = Fate::Constant;
                continue;
            }
            fates[value] = Fate::Computed;
            let sources = instruction.sources_of(index);
            pace.spend(sources.len())?;
            let mut read = |source: ValueId| fates[source as usize] = Fate::Read;
            match &instruction.operation {
                Operation::Dot(dot) if !dot.shares_weights() => {
                    facts.places(&neurons[index]).for_each(|place| read(sources[place]))
                }
                _ => sources.iter().copied().for_each(read),
            }
        }
    }
    Ok(fates)
}

/// Each instruction, with its results and with the facts about its neurons, if it has any.
fn with_neurons<'a>(
    program: &'a Program,
    facts: &'a Facts,
) -> impl Iterator<Item = (Range<usize>, &'a Instruction, &'a [Live])> {
    program.numbered().scan(&facts.neurons[..], |rest, (results, instruction)| {
        let is_dot = matches!(instruction.operation, Operation::Dot(_));
        let neurons = rest.split_off(..if is_dot { results.len() } else { 0 })?;
        Some((results, instruction, neurons))
    })
}

/// The `kept` neurons, each with its own copy of the weights that still matter.
fn keep_live_terms<'a>(
    old: &Dot,
    old_sources: &[ValueId],
    kept: impl Iterator<Item = (&'a Sum, &'a Live)> + Clone,
    facts: &Facts,
) -> (Operation, Vec<ValueId>) {
    let mut dot = Dot::new(old.arithmetic, old.activation);
    let room = kept.clone().map(|(_, live)| live.terms.len()).sum();
    let (mut weights, mut sources) = (Vec::with_capacity(room), Vec::with_capacity(room));
    dot.closes.reserve(room);
    let mut previous = 0..0;
    for (sum, live) in kept {
        let (terms, first_weight, first) =
            (old.terms(sum, old_sources), weights.len(), sources.len());
        weights.extend(facts.places(live).map(|place| terms.weights[place]));
        sources.extend(facts.places(live).map(|place| terms.sources[place]));
        dot.closes.extend(facts.places(live).map(|place| terms.closes[place]));
        // Most terms go because their source is dead, so neighbours can often still share a list.
        if sources[previous.clone()] == sources[first..]
            && dot.closes[previous.clone()] == dot.closes[first..]
        {
            sources.truncate(first);
            dot.closes.truncate(first);
        } else {
            previous = first..sources.len();
        }
        dot.push(Sum {
            first_weight: first_weight as u32,
            first_source: previous.start as u32,
            length: previous.len() as u32,
            bias: if live.keeps_bias { sum.bias } else { Value::ZERO },
        });
    }
    dot.weights = Arc::new(weights);
    (Operation::Dot(dot), sources)
}

/// The `kept` neurons with all of their terms, sharing weights and sources as before.
fn keep_whole_neurons(
    old: &Dot,
    old_sources: &[ValueId],
    kept: impl Iterator<Item = usize>,
) -> (Operation, Vec<ValueId>) {
    let mut dot = Dot::new(old.arithmetic, old.activation);
    dot.weights = Arc::clone(&old.weights);
    let (mut sources, mut moved) = (Vec::new(), HashMap::new());
    for sum in kept.map(|index| old.sums()[index]) {
        let first_source = *moved.entry(sum.sources()).or_insert_with(|| {
            sources.extend_from_slice(&old_sources[sum.sources()]);
            dot.closes.extend_from_slice(&old.closes[sum.sources()]);
            sources.len() as u32 - sum.length
        });
        dot.push(Sum { first_source, ..sum });
    }
    (Operation::Dot(dot), sources)
}
