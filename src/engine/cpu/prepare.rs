//! What is worked out once for a program: its slots, and a kernel for each instruction.

use std::ops::Range;

use super::carrier::Carrier;
use super::elementwise::{Converter, Snapper, Zipper};
use super::function::Function;
use super::neurons::Neurons;
use super::rows::Detail;
use crate::error::Result;
use crate::number::routine::Routine;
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
    Routine(&'a Routine),
}

impl<'a, T: Carrier> Prepared<'a, T> {
    pub fn new(program: &'a Program, pace: &mut Pace) -> Result<Self> {
        let slots = Slots::assign(program);
        let mut details = vec![Detail::Finiteness; program.values()];
        let mut tasks = Vec::with_capacity(program.instructions.len());
        let steps = || program.numbered().filter(|(results, _)| !results.is_empty());
        for (results, instruction @ Instruction { operation, sources, .. }) in steps() {
            pace.spend(instruction.cost() as usize)?;
            let kernel = Kernel::new(operation, results.len());
            if let Kernel::Neurons(neurons) = &kernel {
                let wanted = neurons.wanted_detail();
                for &source in sources {
                    details[source as usize] = wanted.max(details[source as usize]);
                }
            }
            tasks.push(Task {
                kernel,
                sources: sources.iter().map(|&value| slots.of(value)).collect(),
                first_slot: slots.of(results.start as u32),
                detail: Detail::Finiteness,
            });
        }
        let most = |values: Range<usize>| {
            details[values].iter().copied().fold(Detail::Finiteness, Detail::max)
        };
        for (task, (results, _)) in tasks.iter_mut().zip(steps()) {
            task.detail = most(results);
        }
        Ok(Self { program, slots, input_detail: most(0..program.inputs), tasks })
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
            Operation::Routine(routine) => Self::Routine(routine),
        }
    }
}
