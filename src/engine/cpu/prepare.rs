//! What is worked out once for a program: its slots, and a kernel for each instruction.

use super::carrier::Carrier;
use super::elementwise::{Converter, Zipper};
use super::fast::{Fast, FastLayer};
use super::function::Function;
use super::general::General;
use super::quantized::Snapper;
use crate::number::Unary;
use crate::program::{Dot, Instruction, Operation, Program, Slots};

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
    /// Whether a fast kernel reads its results, and gains from tight bounds on their exponents.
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

pub(super) struct Neurons<'a, T> {
    pub dot: &'a Dot,
    pub fast: Option<FastLayer<T>>,
    pub general: General,
    pub activation: Option<Function>,
    pub is_relu: bool,
}

impl<'a, T: Carrier> Prepared<'a, T> {
    pub fn new(program: &'a Program) -> Self {
        let slots = Slots::assign(program);
        let mut measured = vec![false; program.values()];
        for Instruction { operation, sources, .. } in &program.instructions {
            if let Operation::Dot(dot) = operation
                && Fast::<T>::new(&dot.arithmetic).is_some_and(|fast| fast.reads_exponents())
            {
                sources.iter().for_each(|&source| measured[source as usize] = true);
            }
        }
        let tasks = program.numbered().filter(|(results, _)| !results.is_empty());
        let tasks = tasks.map(|(results, instruction)| {
            let sources: Vec<_> =
                instruction.sources.iter().map(|&value| slots.of(value)).collect();
            Task {
                kernel: Kernel::new(&instruction.operation, &sources),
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
    fn new(operation: &'a Operation, sources: &[u32]) -> Self {
        match operation {
            Operation::Dot(dot) => {
                let nearest = dot.arithmetic.result().to_nearest();
                Self::Neurons(Box::new(Neurons {
                    dot,
                    fast: Fast::new(&dot.arithmetic).map(|fast| FastLayer::new(fast, dot, sources)),
                    general: General::new(&dot.arithmetic),
                    activation: dot
                        .activation
                        .map(|function| Function::new::<T>(function, nearest)),
                    is_relu: dot.activation == Some(Unary::Relu),
                }))
            }
            Operation::Map { function, rounding } => {
                Self::Function(Function::new::<T>(*function, *rounding))
            }
            Operation::Convert { rounding, .. } => Self::Convert(Converter::new(*rounding)),
            Operation::Zip(zip) => Self::Zip(Zipper::new(*zip)),
            Operation::Select => Self::Select,
            Operation::Snap { element } => Self::Snap(Snapper::new(*element)),
        }
    }

    /// For any kernel but that of neurons.
    #[inline(always)]
    pub fn sources_per_result(&self) -> usize {
        match self {
            Self::Zip(zipper) => zipper.length(),
            Self::Select => 3,
            Self::Snap(_) => 2,
            Self::Neurons(_) | Self::Function(_) | Self::Convert(_) => 1,
        }
    }
}
