//! What is worked out once for a program: its slots, and a kernel for each instruction.

use super::carrier::Carrier;
use super::elementwise::{Converter, Snapper, Zipper};
use super::function::Function;
use super::neurons::{Neurons, reads_exponents};
use crate::program::{Instruction, Operation, Program, Slots};

pub(super) struct Prepared<'a, T> {
    pub program: &'a Program,
    pub slots: Slots,
    /// As [`Task::measures`], for the inputs.
    pub measures_inputs: bool,
    pub tasks: Vec<Task<'a, T>>,
}

/// An instruction, on slots.
pub(super) struct Task<'a, T> {
    pub kernel: Kernel<'a, T>,
    pub sources: Vec<u32>,
    pub first_slot: u32,
    /// Whether a layer reads its results, and gains from tight bounds on their exponents.
    pub measures: bool,
}

pub(super) enum Kernel<'a, T> {
    Neurons(Box<Neurons<'a, T>>),
    Function(Function),
    Convert(Converter<T>),
    Zip(Zipper<T>),
    Select,
    Snap(Snapper<T>),
}

impl<'a, T: Carrier> Prepared<'a, T> {
    pub fn new(program: &'a Program) -> Self {
        let slots = Slots::assign(program);
        let mut measured = vec![false; program.values()];
        for Instruction { operation, sources, .. } in &program.instructions {
            if let Operation::Dot(dot) = operation
                && reads_exponents::<T>(dot)
            {
                sources.iter().for_each(|&source| measured[source as usize] = true);
            }
        }
        let tasks = program.numbered().filter(|(results, _)| !results.is_empty());
        let tasks = tasks.map(|(results, instruction)| {
            let sources: Vec<_> =
                instruction.sources.iter().map(|&value| slots.of(value)).collect();
            Task {
                kernel: Kernel::new(&instruction.operation),
                sources,
                first_slot: slots.of(results.start as u32),
                measures: measured[results].contains(&true),
            }
        });
        let (tasks, measures_inputs) =
            (tasks.collect(), measured[..program.inputs].contains(&true));
        Self { program, slots, measures_inputs, tasks }
    }
}

impl<'a, T: Carrier> Kernel<'a, T> {
    fn new(operation: &'a Operation) -> Self {
        match operation {
            Operation::Dot(dot) => Self::Neurons(Box::new(Neurons::new(dot))),
            Operation::Map { function, rounding } => {
                Self::Function(Function::new::<T>(*function, *rounding))
            }
            Operation::Convert { rounding, .. } => Self::Convert(Converter::new(*rounding)),
            Operation::Zip(zip) => Self::Zip(Zipper::new(*zip)),
            Operation::Select => Self::Select,
            Operation::Snap { element } => Self::Snap(Snapper::new(*element)),
        }
    }
}
