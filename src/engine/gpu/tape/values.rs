//! The tasks for every operation but neurons.

use std::sync::Arc;

use super::{TASK_LENGTH, Writer, reading, tables, task};
use crate::engine::gpu::layout::{self, FLAG_COUNTS, FLAG_FAST, ROOT_BITS, Task};
use crate::number::{Binary, Format, Mode, Rounding, Unary, Value};
use crate::program::Zip;

/// How the shaders get the rounded value of a function without a table.
enum Direct {
    /// By a task of this kind.
    Task(u32),
    /// By rounding to an integer in this mode.
    Integer(Mode),
    /// By one operation on two values, each a constant or else the argument.
    Binary(Option<Value>, Binary, Option<Value>),
}

fn direct(function: Unary) -> Option<Direct> {
    let is_single = |alpha: Value| Rounding::SINGLE.round(alpha) == alpha;
    Some(match function {
        Unary::Relu => Direct::Task(layout::TASK_RELU),
        Unary::Step => Direct::Task(layout::TASK_STEP),
        Unary::Abs => Direct::Task(layout::TASK_ABS),
        Unary::Neg => Direct::Task(layout::TASK_NEG),
        Unary::Sign => Direct::Task(layout::TASK_SIGN),
        Unary::Sqrt => Direct::Task(layout::TASK_SQRT),
        Unary::Floor => Direct::Integer(Mode::Down),
        Unary::Ceil => Direct::Integer(Mode::Up),
        Unary::Round => Direct::Integer(Mode::Even),
        Unary::Reciprocal => Direct::Binary(Some(Value::ONE), Binary::Div, None),
        // A slope of zero has a limit at -∞, where the product is NaN.
        Unary::LeakyRelu { alpha } if !alpha.is_zero() && is_single(alpha) => {
            Direct::Binary(None, Binary::PRelu, Some(alpha))
        }
        Unary::Pow { exponent } if exponent == Value::power_of_two(1) => {
            Direct::Binary(None, Binary::Mul, None)
        }
        _ => return None,
    })
}

pub(super) fn needs_table(function: Unary) -> bool {
    direct(function).is_none()
}

/// The operands of `count` results that lie side by side.
pub(super) fn in_place(slot: u32, count: usize) -> Vec<u32> {
    (slot..).take(count).collect()
}

impl Writer<'_> {
    /// Adds `task`, with a result for each run of `task.length` operands.
    pub(super) fn results(&mut self, task: Task, operands: &[u32]) {
        if operands.is_empty() {
            return;
        }
        let length = task.length as usize;
        let (loop_turns, cost) = match task.kind {
            layout::TASK_SQRT => (ROOT_BITS as usize, 4),
            layout::TASK_TABLE | layout::TASK_QUINTIC => (0, 4),
            layout::TASK_MEAN => (length, length),
            layout::TASK_ADD.. => (length - 1, length),
            _ => (0, length),
        };
        let first = self.place(operands);
        self.start_task(Task { first, ..task });
        for _ in 0..operands.len() / length {
            self.extend_task(loop_turns, cost);
            self.tape.work += loop_turns;
        }
    }

    pub(super) fn map(&mut self, function: Unary, nearest: Rounding, operands: &[u32], slot: u32) {
        match direct(function) {
            Some(Direct::Task(kind)) => {
                self.results(Task { flags: FLAG_COUNTS, ..task(kind, slot, nearest) }, operands);
                // The lowest value of fixed point has no opposite.
                if nearest.format.is_fixed() && matches!(function, Unary::Abs | Unary::Neg) {
                    self.convert(nearest, &in_place(slot, operands.len()), slot, FLAG_COUNTS);
                }
            }
            Some(Direct::Integer(mode)) => {
                // In fp32 with an emin of 23, the values are the integers.
                let mut to_integer =
                    task(layout::TASK_CONVERT, slot, Rounding::new(Format::FP32, mode));
                to_integer.rounding.emin = 23 + 127;
                self.results(to_integer, operands);
                self.convert(nearest, &in_place(slot, operands.len()), slot, FLAG_COUNTS);
            }
            Some(Direct::Binary(left, operator, right)) => {
                let pair = [left, right].map(|side| side.map(|value| self.constant(value)));
                let pairs = operands.iter().flat_map(|&x| pair.map(|side| side.unwrap_or(x)));
                let operands = if right.is_some() { Format::FP32 } else { nearest.format };
                let zip = Zip { operator, rounding: nearest, operands, length: 2, is_loose: false };
                self.zip(&zip, &Vec::from_iter(pairs), slot);
            }
            None => {
                let (kind, _) = tables::kind_and_size(nearest.format);
                let data = self.table(function, nearest);
                self.results(
                    Task { data, flags: FLAG_COUNTS, ..task(kind, slot, nearest) },
                    operands,
                );
                self.tape.unsure += if kind == layout::TASK_QUINTIC { operands.len() } else { 0 };
            }
        }
    }

    /// The number of a table in the tape's list.
    fn table(&mut self, function: Unary, nearest: Rounding) -> u32 {
        let (table, tables) = (self.tables.get(function, nearest), &mut self.tape.tables);
        let known = tables.iter().position(|known| Arc::ptr_eq(known, &table));
        known.unwrap_or_else(|| {
            tables.push(table);
            tables.len() - 1
        }) as u32
    }

    pub(super) fn convert(&mut self, rounding: Rounding, operands: &[u32], slot: u32, flags: u32) {
        let is_fast = rounding.format.is_float() && rounding.mode == Mode::Even;
        let flags = flags | if is_fast { FLAG_FAST } else { 0 };
        self.results(Task { flags, ..task(layout::TASK_CONVERT, slot, rounding) }, operands);
    }

    pub(super) fn select(&mut self, operands: &[u32], slot: u32, flags: u32) {
        let kind = layout::TASK_SELECT;
        self.results(Task { kind, flags, slot, length: 3, ..Task::default() }, operands);
    }

    /// Divides to the element, and multiplies again in place.
    pub(super) fn snap(&mut self, element: Rounding, pairs: &[u32], slot: u32) {
        let (operator, operands) = (Binary::Div, Format::FP32);
        let divide = Zip { operator, rounding: element, operands, length: 2, is_loose: false };
        self.zip(&divide, pairs, slot);
        let rounding = Rounding::SINGLE;
        let factors = (slot..).zip(pairs.chunks(2)).flat_map(|(slot, pair)| [slot, pair[1]]);
        self.zip(
            &Zip { operator: Binary::Mul, rounding, ..divide },
            &Vec::from_iter(factors),
            slot,
        );
    }

    pub(super) fn zip(&mut self, zip: &Zip, operands: &[u32], slot: u32) {
        self.zip_flagged(zip, operands, slot, FLAG_COUNTS);
    }

    /// With these flags on each finished result.
    pub(super) fn zip_flagged(&mut self, zip: &Zip, operands: &[u32], slot: u32, last_flags: u32) {
        let Rounding { format, mode, .. } = zip.rounding;
        // These are the conditions of `Kernel::Carrier` and `Kernel::Native`.
        let is_native = format == Format::FP32 && self.kernel().has_native_f32();
        let is_fast = mode == Mode::Even
            && format.is_float()
            && zip.operands == format
            && (format.fraction_bits() <= 10 || is_native);
        let flags = if is_fast { FLAG_FAST } else { 0 };
        let partial = Task {
            flags,
            ..reading(zip.operands, task(kind_of(zip.operator), slot, zip.rounding))
        };
        let whole = Task { flags: flags | last_flags, length: zip.length as u32, ..partial };
        if zip.length <= TASK_LENGTH {
            return self.results(whole, operands);
        }
        for (slot, run) in (slot..).zip(operands.chunks(zip.length)) {
            // Each stretch starts from what the last one left in the result's slot.
            let (mut start, mut rest) = (run[0], &run[1..]);
            while let Some(stretch) =
                rest.split_off(..TASK_LENGTH.min(rest.len())).filter(|s| !s.is_empty())
            {
                let task = if rest.is_empty() { whole } else { partial };
                let length = stretch.len() as u32 + 1;
                self.results(Task { slot, length, ..task }, &[&[start], stretch].concat());
                start = slot;
            }
        }
    }
}

fn kind_of(operator: Binary) -> u32 {
    match operator {
        Binary::Add => layout::TASK_ADD,
        Binary::Sub => layout::TASK_SUB,
        Binary::Mul => layout::TASK_MUL,
        Binary::Div => layout::TASK_DIV,
        Binary::PRelu => layout::TASK_PRELU,
        Binary::Min => layout::TASK_MIN,
        Binary::Max => layout::TASK_MAX,
        Binary::Less => layout::TASK_LESS,
        Binary::LessOrEqual => layout::TASK_LESS_OR_EQUAL,
        Binary::Equal => layout::TASK_EQUAL,
    }
}
