//! Writes a kernel for the programs at hand, with their values in registers and their formats and
//! weights as constants.
//!
//! It goes through their tapes, and for each task calls the WGSL functions that the interpreter
//! would. So both have the same fast paths under the same guards. `shaders/generated.wgsl` is the
//! frame around what is written here.

mod code;
mod judging;
mod neurons;
mod sums;
mod values;

use std::sync::Arc;

use super::dialect::Dialect;
use super::kernel::Kernel;
use super::layout::{
    self, CONSTANT, FLAG_COUNTS, FLAG_HAS_TWINS, FLAG_PARTIAL, FLAG_RELU, MAGNITUDE, Task,
};
use super::shader::Source;
use super::sieve::Shape;
use super::tape::{PHASE_TURNS, Tape};
use code::{Code, Operand};

/// Beyond these, a kernel spills its registers, or takes too long to compile.
const MAX_SLOTS: usize = 200;
const MAX_OUTPUTS: usize = 16;
const MAX_INSTRUCTIONS: usize = 32_768;
/// An invocation runs up to this many points, which share the cost of its tally.
const MAX_ROUNDS: usize = 16;
/// In `memory`, it keeps only its three highest scores.
pub(super) const INVOCATION_WORDS: usize = 3;

pub(super) struct Written {
    pub source: Source,
    /// For each program, what the kernel still reads: tables, and the constants of its loops.
    pub tapes: Vec<Arc<Tape>>,
    /// Those whose arithmetic it has.
    pub kernels: Vec<Kernel>,
    /// The most points that one invocation may run.
    pub rounds: usize,
}

/// What a kernel is written for.
#[derive(Clone)]
pub(super) struct Blueprint {
    /// Of the network under test, and of a baseline on the same points.
    pub tapes: Vec<Arc<Tape>>,
    pub inputs: usize,
    pub outputs: usize,
    pub sieve: Option<Shape>,
}

impl Blueprint {
    /// `None` if the kernel would be too large.
    pub fn write(&self, dialect: Dialect) -> Option<Written> {
        if self.outputs > MAX_OUTPUTS || self.tapes.iter().any(|tape| tape.slots > MAX_SLOTS) {
            return None;
        }
        let (mut code, mut tapes) = (Code::default(), Vec::new());
        for (tape, name) in self.tapes.iter().zip(judging::NETWORKS) {
            let turns_before = code.turns;
            let outputs = Network::new(&mut code, tape).write(self.outputs)?;
            judging::finish_network(&mut code, name, &outputs);
            tapes.push(Arc::new(Tape {
                words: std::mem::take(&mut code.words),
                tables: tape.tables.clone(),
                work: code.turns - turns_before,
                unsure: tape.unsure,
                ..Tape::default()
            }));
        }
        judging::write(&mut code, self);

        // A turn of a loop may cost the driver two more, for loops within it that it leaves or skips.
        let sieve_turns = self.sieve.as_ref().map_or(0, |sieve| sieve.turns);
        let turns = 3 * (code.turns + sieve_turns + self.inputs + self.outputs + 8);
        let rounds = (PHASE_TURNS / turns).min(MAX_ROUNDS);
        let mut kernels = Vec::from_iter(self.tapes.iter().flat_map(|t| &t.kernels).copied());
        kernels.sort_unstable();
        kernels.dedup();
        (rounds > 0 && code.size <= MAX_INSTRUCTIONS).then(|| {
            let source = Source::generated(&kernels, dialect, &code.into_text());
            Written { source, tapes, kernels, rounds }
        })
    }
}

/// What a slot holds.
#[derive(Clone)]
struct Held {
    bits: Operand,
    half: Option<Half>,
    /// A bound on its magnitude, at any point that is not handed back.
    largest: u32,
}

/// A value that was made in f16, as one lane of a pair.
#[derive(Clone)]
struct Half {
    lane: Operand,
    /// Those of both lanes.
    magnitudes: Operand,
}

impl Held {
    fn anything(bits: Operand) -> Self {
        let largest = if let Operand::Constant(bits) = bits { bits & MAGNITUDE } else { MAGNITUDE };
        Self { bits, half: None, largest }
    }
}

/// Writes the statements for one tape.
struct Network<'a> {
    code: &'a mut Code,
    tape: &'a Tape,
    slots: Vec<Held>,
}

impl<'a> Network<'a> {
    fn new(code: &'a mut Code, tape: &'a Tape) -> Self {
        Self { code, tape, slots: vec![Held::anything(Operand::Constant(0)); tape.slots] }
    }

    /// Returns the outputs, unless the code has become too large.
    fn write(mut self, outputs: usize) -> Option<Vec<Operand>> {
        for (kernel, task) in self.tape.tasks_with_kernels() {
            if task.flags & FLAG_PARTIAL != 0 || self.code.size > MAX_INSTRUCTIONS {
                return None;
            }
            let results = match task.kind {
                layout::TASK_DOT => self.neurons(task, kernel),
                _ => self.values(task),
            };
            for (slot, result) in self.tape.result_slots(task).into_iter().zip(results) {
                self.slots[slot as usize] = result;
            }
        }
        Some(self.operands(self.tape.output_names, outputs))
    }

    fn words(&self, first: u32, count: usize) -> &'a [u32] {
        &self.tape.words[first as usize..][..count]
    }

    /// The values that the tape names from `first` on.
    fn operands(&self, first: u32, count: usize) -> Vec<Operand> {
        let operand = |&name: &u32| match name.checked_sub(CONSTANT) {
            Some(place) => Operand::Constant(self.tape.words[place as usize]),
            None => self.slots[name as usize].bits.clone(),
        };
        self.words(first, count).iter().map(operand).collect()
    }

    /// Does what the flags of `task` ask for, with a result that may be anything but -0.
    fn finish(&mut self, task: &Task, mut result: Operand) -> Held {
        if task.flags & FLAG_HAS_TWINS != 0 {
            self.code.line(format_args!("hand_back_unless(is_finite({result}));"));
        }
        for (flag, function) in [(FLAG_COUNTS, "counted"), (FLAG_RELU, "relu")] {
            if task.flags & flag != 0 {
                result = self.code.bind(format_args!("{function}({result})"));
                self.code.size += 2;
            }
        }
        Held::anything(result)
    }

    /// Hands the point back unless each of `values` is zero or has a magnitude between the bounds.
    fn require(&mut self, values: &[Operand], above: Option<u32>, below: Option<u32>) {
        if values.is_empty() || above.or(below).is_none() {
            return;
        }
        let mut range = Operand::Named("NO_MAGNITUDES".to_owned());
        for value in values {
            range = self.code.bind(format_args!("with_magnitude({range}, {value})"));
        }
        self.code.size += 3 * values.len();
        for (bound, test) in [(above, "x >="), (below, "y <")] {
            if let Some(bound) = bound {
                self.code.line(format_args!("hand_back_unless({range}.{test} {bound:#x}u);"));
            }
        }
    }
}
