//! Joining steps into loops, and giving the results of each loop a place in an array.

use std::collections::BTreeSet;
use std::ops::Range;

use super::step::{Procedure, Source, Step};
use super::tables::Type;

/// The loops of a procedure. Each runs some steps, and stores only the results of its last.
pub(super) struct Stages {
    /// Each has the sources of its results in the order in which its loop computes them.
    pub steps: Vec<Step>,
    /// The steps of each loop. The last loop writes the outputs.
    pub loops: Vec<Vec<usize>>,
    /// For each step, the turn of its loop that computes each result.
    turns: Vec<Vec<u32>>,
    /// For each step that is stored, where its results start.
    pub starts: Vec<usize>,
    /// The second has the integers of over 16 bits, if they can be kept apart from the codes.
    pub arrays: [Array; 2],
    keeps_sums_apart: bool,
}

pub(super) struct Array {
    pub name: &'static str,
    pub kind: Type,
    pub length: usize,
}

impl Stages {
    pub fn of(Procedure { steps }: Procedure) -> Self {
        let readers = readers(&steps);
        let turns = steps.iter().map(|step| (0..step.width as u32).collect()).collect();
        let (loops, starts) = (Vec::new(), vec![0; steps.len()]);
        let arrays = ["v", "sums"].map(|name| Array { name, kind: Type::Int8, length: 0 });
        let keeps_sums_apart = steps.iter().flat_map(Step::lists).all(|list| {
            let mut kinds = list.iter().filter_map(|source| Some(is_sum(&steps[source.step()?])));
            kinds.next().is_none_or(|first| kinds.all(|other| other == first))
        });
        let mut stages = Self { steps, loops, turns, starts, arrays, keeps_sums_apart };
        let last = stages.steps.len() - 1;
        for step in (0..=last).filter(|&step| step == last || !readers[step].is_empty()) {
            let before = stages.loops.last().map(|steps| steps[steps.len() - 1]);
            let before = before.filter(|&before| readers[before] == [step].into());
            // The outputs have an order of their own.
            let turns = before.and_then(|before| stages.turns_after(before, step));
            match turns.filter(|turns| step < last || turns.is_sorted()) {
                Some(turns) => stages.join(step, turns),
                None => stages.loops.push(vec![step]),
            }
        }
        stages.allocate(&readers);
        stages
    }

    /// Which of the arrays has the results of a step that is stored.
    pub fn array_of(&self, step: usize) -> usize {
        usize::from(self.keeps_sums_apart && is_sum(&self.steps[step]))
    }

    /// Where result `index` of a step that is stored lies in its array.
    pub fn place(&self, step: u32, index: u32) -> i64 {
        self.starts[step as usize] as i64 + i64::from(self.turns[step as usize][index as usize])
    }

    /// The turns of `step` in the loop that ends with `before`, if it reads each result of that
    /// for just one result of its own.
    fn turns_after(&self, before: usize, step: usize) -> Option<Vec<u32>> {
        let Step { operands, terms, width, .. } = &self.steps[step];
        let reads = |operand: &&Vec<Source>| operand.iter().any(|s| s.step() == Some(before));
        let mut reading = operands.iter().filter(reads);
        let first = reading.next().filter(|_| terms.is_none())?;
        (*width == self.steps[before].width && reading.all(|other| other == first)).then_some(())?;
        let mut is_taken = vec![false; *width];
        let turn = |source: &Source| match *source {
            Source::Result { step, index } if step as usize == before => {
                let turn = self.turns[before][index as usize];
                (!std::mem::replace(&mut is_taken[turn as usize], true)).then_some(turn)
            }
            _ => None,
        };
        first.iter().map(turn).collect()
    }

    fn join(&mut self, step: usize, turns: Vec<u32>) {
        for operand in &mut self.steps[step].operands {
            for (source, &turn) in operand.clone().into_iter().zip(&turns) {
                operand[turn as usize] = source;
            }
        }
        self.turns[step] = turns;
        self.loops.last_mut().expect("a step comes before it").push(step);
    }

    /// Each loop gets the first gap that is wide enough, among the results that are still needed.
    fn allocate(&mut self, readers: &[BTreeSet<usize>]) {
        let mut all_held: [Vec<(Range<usize>, usize)>; 2] = Default::default();
        for steps in &self.loops[..self.loops.len() - 1] {
            let stored = steps[steps.len() - 1];
            let array = self.array_of(stored);
            let held = &mut all_held[array];
            held.retain(|(_, step)| readers[*step].last() >= Some(&steps[0]));
            let (mut start, width) = (0, self.steps[stored].width);
            let mut gaps = held.iter();
            let place = gaps.position(|(taken, _)| {
                let fits = start + width <= taken.start;
                start = if fits { start } else { taken.end };
                fits
            });
            held.insert(place.unwrap_or(held.len()), (start..start + width, stored));
            self.starts[stored] = start;
            let Array { length, kind, .. } = &mut self.arrays[array];
            (*length, *kind) = ((start + width).max(*length), self.steps[stored].kind.max(*kind));
        }
    }
}

fn is_sum(step: &Step) -> bool {
    matches!(step.kind, Type::Int32 | Type::Int64)
}

/// For each step, those that read it and that the outputs depend on.
fn readers(steps: &[Step]) -> Vec<BTreeSet<usize>> {
    let mut readers = vec![BTreeSet::new(); steps.len()];
    for (reader, step) in steps.iter().enumerate().rev() {
        if reader + 1 == steps.len() || !readers[reader].is_empty() {
            step.reads().for_each(|read| _ = readers[read].insert(reader));
        }
    }
    readers
}
