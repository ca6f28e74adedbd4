//! The tasks for the routines of runtimes.

use std::sync::Arc;

use super::values::in_place;
use super::{Writer, task};
use crate::engine::gpu::kernel::Kernel;
use crate::engine::gpu::layout::{self, FLAG_COUNTS, FLAG_FAST, Task};
use crate::number::routine::{Channel, Mlas, Multiplier, Routine, Singles};
use crate::number::{Binary, Format, Rounding};
use crate::program::Zip;

/// A function is worked out for this many values at a time, which bounds the slots that it takes.
const GROUP: usize = 16;
/// No function has more steps.
const MOST_STEPS: usize = 48;

/// One operation of a function, on the results of earlier ones. The first result is the argument.
#[derive(Clone, Copy)]
enum Step {
    Join(Binary),
    MulAdd,
    Select,
    PowerOfTwo,
}

#[derive(Clone, Copy, PartialEq)]
enum Number {
    Constant(f32),
    Result(usize),
}

#[derive(Default)]
struct Steps(Vec<(Step, Vec<Number>)>);

/// Whether its tasks need [`Kernel::Routines`].
pub(super) fn needs_own_kernel(routine: &Routine) -> bool {
    !matches!(routine, Routine::Function(_) | Routine::MulAdd)
}

/// The most words that its tasks and its table take, for so many `sources`.
pub(super) fn words(routine: &Routine, sources: usize) -> usize {
    match routine {
        Routine::Function(_) => {
            MOST_STEPS * (3 * sources + sources.div_ceil(GROUP) * (layout::words::<Task>() + 2))
        }
        _ => sources + table_of(routine).len(),
    }
}

impl Writer<'_> {
    pub(super) fn routine(&mut self, routine: &Routine, operands: &[u32], slot: u32) {
        let kind = match routine {
            Routine::Function(function) => return self.function(*function, operands, slot),
            Routine::MulAdd => return self.mul_add(operands, slot, FLAG_COUNTS),
            Routine::WideMean { .. } => layout::TASK_MEAN,
            Routine::Rescale { .. } => layout::TASK_RESCALE,
            Routine::Add { .. } => layout::TASK_SCALED_SUM,
            Routine::Table { .. } => layout::TASK_ENTRY,
            Routine::Share { .. } => layout::TASK_SHARE,
        };
        if self.kernel() != Kernel::Routines {
            self.start_phase(Kernel::Routines);
        }
        let (data, length) = (self.tape.tables.len() as u32, routine.run_length() as u32);
        self.tape.tables.push(table_of(routine));
        let plain = task(kind, slot, Rounding::SINGLE);
        self.results(Task { data, length, flags: FLAG_COUNTS, ..plain }, operands);
    }

    /// The device's own `fma` may serve where the phase's kernel has shown it to be fused.
    fn mul_add(&mut self, operands: &[u32], slot: u32, flags: u32) {
        let flags = flags | if self.kernel() == Kernel::NativeFused { FLAG_FAST } else { 0 };
        let plain = task(layout::TASK_MUL_ADD, slot, Rounding::SINGLE);
        self.results(Task { flags, length: 3, ..plain }, operands);
    }

    /// A task for each step. Results wait in rows of spare slots, and only the last ones count.
    fn function(&mut self, function: Mlas, arguments: &[u32], slot: u32) {
        let mut steps = Steps::default();
        function.apply(&mut steps, Number::Result(0));
        for (slot, arguments) in (slot..).step_by(GROUP).zip(arguments.chunks(GROUP)) {
            let (count, mut results) = (arguments.len(), vec![arguments.to_vec()]);
            for (k, (step, reads)) in steps.0.iter().enumerate() {
                let column = |number: &Number| match *number {
                    Number::Constant(number) => vec![self.constant(number.into()); count],
                    Number::Result(earlier) => results[earlier].clone(),
                };
                let columns = Vec::from_iter(reads.iter().map(column));
                let operands = (0..count).flat_map(|n| columns.iter().map(move |column| column[n]));
                let (own, flags) = match k + 1 == steps.0.len() {
                    true => (slot, FLAG_COUNTS),
                    false => (self.spare_row(count, &steps.0[k + 1..], &results), 0),
                };
                self.step(*step, &Vec::from_iter(operands), own, flags);
                results.push(in_place(own, count));
            }
        }
    }

    /// The first row of `count` spare slots that holds none of the `results` that `later` steps read.
    fn spare_row(
        &mut self,
        count: usize,
        later: &[(Step, Vec<Number>)],
        results: &[Vec<u32>],
    ) -> u32 {
        let is_read = |k: usize| later.iter().any(|(_, reads)| reads.contains(&Number::Result(k)));
        let is_free = |row: &u32| !(0..results.len()).any(|k| results[k][0] == *row && is_read(k));
        let row =
            (self.free_slot..).step_by(count).find(is_free).expect("there is always a next row");
        self.tape.slots = self.tape.slots.max(row as usize + count);
        row
    }

    fn step(&mut self, step: Step, operands: &[u32], slot: u32, flags: u32) {
        let rounding = Rounding::SINGLE;
        match step {
            Step::MulAdd => self.mul_add(operands, slot, flags),
            Step::Select => self.select(operands, slot, flags),
            Step::PowerOfTwo => self.results(task(layout::TASK_POWER, slot, rounding), operands),
            Step::Join(operator) => {
                let zip =
                    Zip { operator, rounding, operands: Format::FP32, length: 2, is_loose: false };
                self.zip_flagged(&zip, operands, slot, flags);
            }
        }
    }
}

/// The words that `shaders/routines.wgsl` reads.
fn table_of(routine: &Routine) -> Arc<[u32]> {
    let of_multiplier = |own: &Multiplier| [own.left, own.fraction as u32, own.right];
    let of_entries = |first: i32, entries: &[i32]| {
        [first, entries.len() as i32 - 1].iter().chain(entries).map(|&word| word as u32).collect()
    };
    match routine {
        Routine::Rescale { channels, .. } => {
            let of_channel = |Channel { bias, multiplier }: &Channel| {
                of_multiplier(multiplier).into_iter().chain([*bias as u32])
            };
            channels.iter().flat_map(of_channel).collect()
        }
        Routine::Add { multipliers, sign } => {
            multipliers.iter().flat_map(of_multiplier).chain([*sign as u32]).collect()
        }
        Routine::Table { first, entries } => of_entries(*first, entries),
        Routine::Share { powers, .. } => of_entries(0, powers),
        Routine::Function(_) | Routine::MulAdd | Routine::WideMean { .. } => Arc::new([]),
    }
}

impl Steps {
    fn push(&mut self, step: Step, reads: &[Number]) -> Number {
        self.0.push((step, reads.to_vec()));
        Number::Result(self.0.len())
    }
}

impl Singles for Steps {
    type Number = Number;

    fn constant(&mut self, number: f32) -> Number {
        Number::Constant(number)
    }

    fn join(&mut self, a: Number, operator: Binary, b: Number) -> Number {
        self.push(Step::Join(operator), &[a, b])
    }

    fn mul_add(&mut self, a: Number, b: Number, c: Number) -> Number {
        self.push(Step::MulAdd, &[a, b, c])
    }

    fn if_less(&mut self, [a, b]: [Number; 2], yes: Number, no: Number) -> Number {
        let is_less = self.join(a, Binary::Less, b);
        self.push(Step::Select, &[is_less, yes, no])
    }

    fn power_of_two(&mut self, exponent: Number) -> Number {
        // The sum's last bits are the exponent's field.
        let field = self.join(exponent, Binary::Add, Number::Constant(8_388_608.0 + 127.0));
        self.push(Step::PowerOfTwo, &[field])
    }
}
