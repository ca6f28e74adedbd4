//! Where an engine keeps each value. A place is used again once nothing reads what was in it.

use std::collections::BTreeSet;

use super::{Program, ValueId};

/// A slot for each value of a program.
///
/// The inputs and constants have the slots of their own numbers, and the constants keep theirs, so
/// they need writing only once. An instruction's results lie side by side, apart from its sources.
#[derive(Clone, Debug)]
pub(crate) struct Slots {
    of_value: Vec<u32>,
    count: u32,
}

impl Slots {
    pub fn assign(program: &Program) -> Self {
        let mut slots = Self { of_value: Vec::with_capacity(program.values()), count: 0 };
        slots.append(program.first_result());

        // The first slot and the width of what each instruction is the last to read.
        let mut expiring = vec![Vec::new(); program.instructions.len() + 1];
        let last_readers = last_readers(program);
        expiring[last_readers[0]].push((program.inputs as u32, 0));
        // The width and the first slot of each free stretch.
        let mut free = BTreeSet::new();
        for (index, instruction) in program.instructions.iter().enumerate() {
            let width = instruction.width() as u32;
            let first = match free.range((width, 0)..).next().copied() {
                Some(stretch @ (room, first)) => {
                    free.remove(&stretch);
                    free.extend((room > width).then_some((room - width, first + width)));
                    slots.of_value.extend(first..first + width);
                    first
                }
                None => slots.append(width as usize),
            };
            expiring[last_readers[index + 1]].push((width, first));
            free.extend(expiring[index].drain(..));
        }
        slots
    }

    #[inline]
    pub fn of(&self, value: ValueId) -> u32 {
        self.of_value[value as usize]
    }

    /// The number of slots in use.
    pub fn count(&self) -> usize {
        self.count as usize
    }

    /// Gives new slots to the next `width` values, and returns the first.
    fn append(&mut self, width: usize) -> u32 {
        let first = self.count;
        self.count += width as u32;
        self.of_value.extend(first..self.count);
        first
    }
}

/// For the inputs, and then for each instruction, the last instruction that reads one of its
/// values. The outputs are read by one past the last.
fn last_readers(program: &Program) -> Vec<usize> {
    let end = program.instructions.len();
    let mut by_value = vec![0; program.values()];
    for (index, instruction) in (0u32..).zip(&program.instructions) {
        instruction.sources.iter().for_each(|&source| by_value[source as usize] = index);
    }
    program.outputs.iter().for_each(|&output| by_value[output as usize] = end as u32);

    let last = |readers: &[u32]| readers.iter().copied().max().unwrap_or(0) as usize;
    let of_results = program.numbered().enumerate();
    let of_results = of_results.map(|(index, (results, _))| last(&by_value[results]).max(index));
    [last(&by_value[..program.inputs])].into_iter().chain(of_results).collect()
}
