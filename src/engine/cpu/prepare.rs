//! What is worked out once for a program: its slots, and a kernel for each instruction.

use std::ops::Range;

use super::carrier::Carrier;
use super::elementwise::{Converter, Snapper, Zipper};
use super::function::Function;
use super::neurons::{Neurons, wanted_detail};
use super::rows::Detail;
use crate::error::Result;
use crate::program::{Instruction, Operation, Program, Slots};
use crate::watch::Pace;

pub(super) struct Prepared<'a, T> {
    pub program: &'a Program,
    pub slots: Slots,
    pub input_detail: Detail,
    pub tasks: Vec<Task<'a, T>>,
}

/// An instruction, on slots.
pub(super) struct Task<'a, T> {
    pub kernel: Kernel<'a, T>,
    pub sources: Vec<u32>,
    pub first_slot: u32,
    /// What is to be found out about its results.
    pub detail: Detail,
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
    pub fn new(program: &'a Program, pace: &mut Pace) -> Result<Self> {
        let slots = Slots::assign(program);
        let mut details = vec![Detail::Finiteness; program.values()];
        for Instruction { operation, sources, .. } in &program.instructions {
            let Operation::Dot(dot) = operation else { continue };
            let wanted = wanted_detail::<T>(dot);
            for &source in sources {
                details[source as usize] = wanted.max(details[source as usize]);
            }
        }
        let most = |values: Range<usize>| {
            details[values].iter().copied().fold(Detail::Finiteness, Detail::max)
        };
        let tasks = program.numbered().filter(|(results, _)| !results.is_empty());
        let tasks = tasks.map(|(results, instruction)| {
            pace.spend(instruction.cost() as usize)?;
            let sources: Vec<_> =
                instruction.sources.iter().map(|&value| slots.of(value)).collect();
            Ok(Task {
                kernel: Kernel::new(&instruction.operation, results.len()),
                sources,
                first_slot: slots.of(results.start as u32),
                detail: most(results),
            })
        });
        let (tasks, input_detail) = (tasks.collect::<Result<_>>()?, most(0..program.inputs));
        Ok(Self { program, slots, input_detail, tasks })
    }
}

impl<'a, T: Carrier> Kernel<'a, T> {
    fn new(operation: &'a Operation, width: usize) -> Self {
        match operation {
            Operation::Dot(dot) => Self::Neurons(Box::new(Neurons::new(dot))),
            Operation::Map { function, rounding } => {
                Self::Function(Function::new::<T>(*function, *rounding, width))
            }
            Operation::Convert { rounding, .. } => Self::Convert(Converter::new(*rounding)),
            Operation::Zip(zip) => Self::Zip(Zipper::new(*zip)),
            Operation::Select => Self::Select,
            Operation::Snap { element } => Self::Snap(Snapper::new(*element)),
        }
    }
}
