//! A program as the kernels read it: tasks on numbered slots, cut into phases.

mod neurons;
mod routines;
mod tables;
mod values;

use std::collections::HashSet;
use std::sync::Arc;

pub(super) use tables::Tables;

use super::kernel::Kernel;
use super::layout::{self, Bundle, CONSTANT, STATE_SLOTS, Task, bits, words};
use crate::number::{Arithmetic, Format, Rounding, Value};
use crate::program::{Instruction, Operation, Program, Slots, ValueId};

/// Beside a lane of 2^24 listed values, this much fits in the 128 MiB that every device can bind.
pub(super) const MAX_WORDS: usize = 15 << 20;
/// The turns of all loops in one phase. Mesa 22.3 silently ends an invocation's loops after 65,535.
pub(super) const PHASE_TURNS: usize = 56_000;
/// At most, the turns that a task takes for itself, and a bundle or a result beside those of its
/// operands. That driver spends a turn on leaving a loop, and one on each loop that it skips.
const TASK_TURNS: usize = 20;
const RESULT_TURNS: usize = 4;
/// A longer neuron or run of operands takes several tasks.
const TASK_LENGTH: usize = 2048;

#[derive(Default)]
pub(super) struct Tape {
    pub tasks: Vec<Task>,
    pub bundles: Vec<Bundle>,
    /// Operands, constants, sources, weights and biases.
    pub words: Vec<u32>,
    pub tables: Vec<Arc<[u32]>>,
    /// For each phase, its kernel and its first task.
    pub kernels: Vec<Kernel>,
    pub first_tasks: Vec<u32>,
    /// The place in `words` of the outputs' operands.
    pub output_names: u32,
    /// The slots that a point needs.
    pub slots: usize,
    /// What the kernels count for one point.
    pub work: usize,
    /// The greatest share of [`Program::cost`] that one phase has.
    pub phase_cost: u64,
    /// How many of a point's steps may hand it back to the host: quintics, exact sums, and tasks that
    /// wrap or trap.
    pub unsure: usize,
}

/// About the words of a program's tape, tables and lanes, if it and all that pruning makes of it
/// run their neurons one at a time.
pub(super) fn least_words(program: &Program) -> usize {
    let mut functions = HashSet::new();
    let mut table = |function, nearest: Rounding| {
        let is_new = values::needs_table(function) && functions.insert((function, nearest));
        if is_new { tables::kind_and_size(nearest.format).1 } else { 0 }
    };
    let of_instruction = |instruction: &Instruction| {
        let own = match &instruction.operation {
            Operation::Dot(dot) => {
                let terms = match dot.shares_weights() {
                    true => dot.weights.len() + instruction.sources.len(),
                    false => 2 * dot.term_count(),
                };
                let function = dot.activation.map_or(0, |f| table(f, dot.arithmetic.nearest()));
                terms + dot.sums().len() * (words::<Bundle>() + 2) + function
            }
            Operation::Map { function, rounding } => {
                2 * instruction.sources.len() + table(*function, *rounding)
            }
            Operation::Snap { .. } => 2 * instruction.sources.len(),
            Operation::Routine(routine) => routines::words(routine, instruction.sources.len()),
            _ => instruction.sources.len(),
        };
        own + 3 * words::<Task>()
    };
    program.instructions.iter().map(of_instruction).sum::<usize>()
        + program.inputs * (words::<layout::Lane>() + 1)
        + 2 * program.constants.len()
        + program.outputs()
}

/// Those of its layers in order, or the program's own if it has none.
pub(super) fn arithmetics(program: &Program) -> Vec<&Arithmetic> {
    let layers = program.instructions.iter().filter_map(|step| match &step.operation {
        Operation::Dot(dot) => Some(&dot.arithmetic),
        _ => None,
    });
    let layers = Vec::from_iter(layers);
    if layers.is_empty() { vec![&program.arithmetic] } else { layers }
}

/// Whether it has tasks for [`Kernel::Routines`].
pub(super) fn has_routines(program: &Program) -> bool {
    program.instructions.iter().any(|step| {
        matches!(&step.operation, Operation::Routine(own) if routines::needs_own_kernel(own))
    })
}

impl Tape {
    /// `choose` gives the kernel for an arithmetic.
    pub fn new(program: &Program, choose: &dyn Fn(&Arithmetic) -> Kernel, tables: &Tables) -> Self {
        Self::with_phases_of(PHASE_TURNS, program, choose, tables)
    }

    /// The same, with so many `turns` in a phase.
    pub fn with_phases_of(
        turns: usize,
        program: &Program,
        choose: &dyn Fn(&Arithmetic) -> Kernel,
        tables: &Tables,
    ) -> Self {
        let mut writer = Writer::new(program, tables, turns);
        writer.start_phase(choose(arithmetics(program)[0]));
        writer.load(program);
        for (results, instruction) in program.numbered().filter(|(results, _)| !results.is_empty())
        {
            let (slot, sources) = (writer.names[results.start], &instruction.sources[..]);
            match &instruction.operation {
                Operation::Dot(dot) => writer.dot(dot, sources, slot, choose(&dot.arithmetic)),
                Operation::Map { function, rounding } => {
                    writer.map(*function, *rounding, &writer.operands(sources), slot);
                }
                Operation::Convert { rounding, .. } => {
                    writer.convert(*rounding, &writer.operands(sources), slot, layout::FLAG_COUNTS);
                }
                Operation::Zip(zip) => writer.zip(zip, &writer.operands(sources), slot),
                Operation::Snap { element } => {
                    writer.snap(*element, &writer.operands(sources), slot)
                }
                Operation::Select => {
                    writer.select(&writer.operands(sources), slot, layout::FLAG_COUNTS)
                }
                Operation::Routine(own) => writer.routine(own, &writer.operands(sources), slot),
            }
        }
        writer.tape.output_names = writer.place(&writer.operands(&program.outputs));
        writer.tape
    }

    /// Each task, with the kernel of its phase.
    pub fn tasks_with_kernels(&self) -> impl Iterator<Item = (Kernel, &Task)> {
        let phase = |index| self.first_tasks.partition_point(|&first| first <= index) - 1;
        (0..).zip(&self.tasks).map(move |(index, task)| (self.kernels[phase(index)], task))
    }

    /// Where the results of `task` go, in order.
    pub fn result_slots(&self, task: &Task) -> Vec<u32> {
        if task.kind != layout::TASK_DOT {
            return (task.slot..task.slot + task.count).collect();
        }
        let bundles = &self.bundles[task.first as usize..][..task.count as usize];
        bundles.iter().flat_map(|bundle| bundle.slot..bundle.slot + bundle.count).collect()
    }

    /// The words that it takes on the heap, without its tables.
    pub fn heap_words(&self) -> usize {
        (size_of_val(&*self.tasks) + size_of_val(&*self.bundles)) / 4
            + self.words.len()
            + self.kernels.len()
            + self.tables.len()
    }
}

/// A tape that is being written.
struct Writer<'a> {
    tape: Tape,
    tables: &'a Tables,
    /// The operand for each value of the program.
    names: Vec<u32>,
    /// The slot after those of all values.
    free_slot: u32,
    /// The words that bundles may still take beyond [`least_words`].
    spare_words: usize,
    /// The turns that a phase may hold, and what the last one holds so far.
    phase_turns: usize,
    turns: usize,
    cost: u64,
}

impl<'a> Writer<'a> {
    /// The constants come first in the tape's words. Only those that neurons read get a slot too,
    /// which keeps the test for a constant out of the inner loops.
    fn new(program: &Program, tables: &'a Tables, phase_turns: usize) -> Self {
        let constants = program.inputs..program.first_result();
        let mut needs_slot = vec![false; constants.len()];
        let dots = program.instructions.iter().filter(|i| matches!(i.operation, Operation::Dot(_)));
        for source in dots.flat_map(|dot| &dot.sources).map(|&source| source as usize) {
            if constants.contains(&source) {
                needs_slot[source - program.inputs] = true;
            }
        }
        let mut next = STATE_SLOTS + program.inputs as u32;
        let mut names = Vec::from_iter(STATE_SLOTS..next);
        for (place, needs_slot) in (0..).zip(needs_slot) {
            names.push(if needs_slot { next } else { CONSTANT + place });
            next += u32::from(needs_slot);
        }
        let slots = Slots::assign(program);
        let moved = |slot: u32| match slot as usize {
            slot if slot < program.inputs => STATE_SLOTS + slot as u32,
            slot => next + (slot - constants.end) as u32,
        };
        names.extend((constants.end..program.values()).map(|value| moved(slots.of(value as u32))));
        let free_slot = moved(slots.count() as u32);

        let words = program.constants.iter().copied().map(bits).collect();
        let tape = Tape { words, slots: free_slot as usize, ..Tape::default() };
        let spare_words = MAX_WORDS.saturating_sub(least_words(program));
        Self { tape, tables, names, free_slot, spare_words, phase_turns, turns: 0, cost: 0 }
    }

    /// Fills the slots of the inputs, and of the constants that have one.
    fn load(&mut self, program: &Program) {
        let inputs = task(layout::TASK_INPUT, STATE_SLOTS, program.arithmetic.nearest());
        self.start_task(inputs);
        (0..program.inputs).for_each(|_| self.extend_task(0, 0));

        let constants = (0..).zip(&self.names[program.inputs..program.first_result()]);
        let with_slots = constants.filter(|&(_, &name)| name < CONSTANT);
        let operands: Vec<_> = with_slots.map(|(place, _)| CONSTANT + place).collect();
        let slot = STATE_SLOTS + program.inputs as u32;
        self.results(Task { kind: layout::TASK_COPY, slot, ..inputs }, &operands);
    }

    fn operands(&self, values: &[ValueId]) -> Vec<u32> {
        values.iter().map(|&value| self.names[value as usize]).collect()
    }

    /// An operand for a constant that the program does not have.
    fn constant(&mut self, value: Value) -> u32 {
        CONSTANT + self.place(&[bits(value)])
    }

    fn place(&mut self, words: &[u32]) -> u32 {
        self.tape.words.extend_from_slice(words);
        (self.tape.words.len() - words.len()) as u32
    }

    /// The same, for words that are read four at a time.
    fn place_quads(&mut self, words: &[u32]) -> u32 {
        self.tape.words.resize(self.tape.words.len().next_multiple_of(4), 0);
        self.place(words)
    }

    fn kernel(&self) -> Kernel {
        *self.tape.kernels.last().expect("a phase was started")
    }

    fn start_phase(&mut self, kernel: Kernel) {
        self.tape.kernels.push(kernel);
        self.tape.first_tasks.push(self.tape.tasks.len() as u32);
        (self.turns, self.cost) = (0, 0);
    }

    fn start_task(&mut self, task: Task) {
        self.tape.tasks.push(Task { count: 0, ..task });
        let wraps =
            [task.rounding, task.narrowing].iter().any(|to| to.family == layout::FAMILY_WRAPPING);
        self.tape.unsure += usize::from(wraps || task.flags & layout::FLAG_HAS_TWINS != 0);
        self.turns += TASK_TURNS;
    }

    /// Adds the next result or bundle to the last task, which goes on in a new phase if this one is
    /// full. Its own loops take at most `turns`.
    fn extend_task(&mut self, turns: usize, cost: usize) {
        let turns = turns + RESULT_TURNS;
        if self.turns + turns > self.phase_turns {
            let task = *self.tape.tasks.last().expect("a task was started");
            let stride = if task.kind == layout::TASK_DOT { 1 } else { task.length };
            self.start_phase(self.kernel());
            let (first, slot) = (task.first + task.count * stride, task.slot + task.count);
            self.start_task(Task { first, slot, ..task });
        }
        self.tape.tasks.last_mut().expect("a task was started").count += 1;
        self.tape.work += 1;
        self.turns += turns;
        self.cost += cost as u64;
        self.tape.phase_cost = self.tape.phase_cost.max(self.cost);
    }
}

/// A task with one operand for each result, which is a value of the format that it rounds to.
fn task(kind: u32, slot: u32, rounding: Rounding) -> Task {
    let task = Task { kind, slot, length: 1, rounding: rounding.into(), ..Task::default() };
    reading(rounding.format, task)
}

/// `task`, with operands that are values of `format`.
fn reading(format: Format, task: Task) -> Task {
    Task { source_bits: format.fraction_bits(), source_emin: (format.emin() + 127) as u32, ..task }
}
