//! A network as engines run it: a list of typed instructions, with every parameter rounded.
//!
//! Values are numbered as in a graph: the inputs, then the constants, then the results of each
//! instruction in turn. Every value is defined once, by an instruction that says how it is rounded.

mod builder;
mod composite;
mod dot;
mod lower;
mod matrix;
mod overflow;
mod quantized;
mod rewrite;
mod runtimes;
mod slots;
mod zero_sign;

use std::ops::Range;

pub(crate) use dot::{Dot, Sum, Term, Terms};
pub(crate) use lower::Losses;
pub(crate) use matrix::closes_of;
pub(crate) use slots::Slots;

pub(crate) use crate::model::ValueId;
use crate::number::routine::Routine;
use crate::number::{Arithmetic, Binary, Format, Rounding, Unary, Value};

/// What an engine runs: a whole network, or one shortened for a tile.
#[derive(Clone, Debug)]
pub(crate) struct Program {
    /// The arithmetic that the inputs are loaded in. Each instruction has its own roundings.
    pub arithmetic: Arithmetic,
    pub inputs: usize,
    /// They may be infinite or NaN, which alone does not make a point count as non-finite.
    pub constants: Vec<Value>,
    pub instructions: Vec<Instruction>,
    /// Any values, in any order, and at least one.
    pub outputs: Vec<ValueId>,
    /// A format that holds every output.
    pub output_format: Format,
}

/// One operation on many values, so that an engine chooses a kernel once for a whole layer.
///
/// A point counts as non-finite if any result is infinite or NaN, or any neuron's finished sum.
#[derive(Clone, Debug)]
pub(crate) struct Instruction {
    pub operation: Operation,
    /// The values that it reads. None is among its own results.
    pub sources: Vec<ValueId>,
    /// The node of the network that it came from.
    pub node: usize,
}

#[derive(Clone, Debug)]
#[expect(
    clippy::large_enum_variant,
    reason = "a program has few instructions, and many are layers"
)]
pub(crate) enum Operation {
    /// Neurons.
    Dot(Dot),
    /// A function of each source, rounded to nearest. The sources are values of the same format.
    Map {
        function: Unary,
        rounding: Rounding,
    },
    /// Each source, rounded.
    Convert {
        from: Format,
        rounding: Rounding,
    },
    Zip(Zip),
    /// For each three sources: the second if the first is not zero, and otherwise the third.
    Select,
    /// For each value of fp32 and its scale: [their quotient rounded, times the scale](Rounding::snap).
    /// `element` saturates. The scale is NaN, or a power of two with which the quotient is not beyond
    /// the element's top binade, and the result is a value of fp32.
    Snap {
        element: Rounding,
    },
    /// A runtime's own step, on each run of sources.
    Routine(Routine),
}

/// Joins each run of sources into one result, from first to last: (a ⊕ b) ⊕ c, and so on.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Zip {
    pub operator: Binary,
    /// Used only where the operator [rounds](Binary::rounds).
    pub rounding: Rounding,
    /// A format that holds every source, and every value of `rounding`.
    pub operands: Format,
    /// The sources in a run: at least 2, and just 2 unless the operator is `Add`, `Min` or `Max`.
    pub length: usize,
    /// Under `+order=any`: a sum may be taken in any order, and a product may be left unrounded.
    /// Engines take no notice of this.
    pub is_loose: bool,
}

impl Zip {
    /// Whether member `k` of a run is taken away, where the others are added.
    pub fn subtracts(&self, k: usize) -> bool {
        k == 1 && self.operator == Binary::Sub
    }
}

impl Program {
    /// The number of the first value that an instruction defines.
    pub fn first_result(&self) -> usize {
        self.inputs + self.constants.len()
    }

    /// The number of values.
    pub fn values(&self) -> usize {
        self.first_result() + self.instructions.iter().map(Instruction::width).sum::<usize>()
    }

    /// Each instruction, with the numbers of its results.
    pub fn numbered(&self) -> impl Iterator<Item = (Range<usize>, &Instruction)> {
        self.instructions.iter().scan(self.first_result(), |next, instruction| {
            let first = std::mem::replace(next, *next + instruction.width());
            Some((first..*next, instruction))
        })
    }

    /// The number of outputs.
    pub fn outputs(&self) -> usize {
        self.outputs.len()
    }

    /// The work of one point, in terms of neurons or their equal. It is never zero.
    pub fn cost(&self) -> u64 {
        self.instructions.iter().map(Instruction::cost).sum::<u64>().max(1)
    }

    /// The memory that it holds, with any weights that it shares with another program.
    pub fn bytes(&self) -> u64 {
        let of_instruction = |Instruction { operation, sources, .. }: &Instruction| {
            let of_neurons = match operation {
                Operation::Dot(dot) => {
                    size_of_val(&dot.weights[..]) + size_of_val(dot.sums()) + dot.closes.capacity()
                }
                _ => 0,
            };
            size_of::<Instruction>() + size_of::<ValueId>() * sources.capacity() + of_neurons
        };
        let instructions: usize = self.instructions.iter().map(of_instruction).sum();
        (instructions + size_of_val(&self.constants[..])) as u64
    }

    /// Every format that a value or a partial sum is held in, with repeats.
    pub fn formats(&self) -> impl Iterator<Item = Format> {
        let own = self.instructions.iter().filter_map(|instruction| match &instruction.operation {
            Operation::Dot(Dot { arithmetic, .. }) => {
                Some([arithmetic.format(), arithmetic.accumulator_format()])
            }
            Operation::Map { rounding, .. } => Some([rounding.format; 2]),
            Operation::Convert { from, rounding } => Some([*from, rounding.format]),
            Operation::Zip(zip) => Some([zip.operands, zip.rounding.format]),
            Operation::Select => None,
            Operation::Snap { element } => Some([Format::FP32, element.format]),
            Operation::Routine(_) => Some([Format::FP32; 2]),
        });
        own.chain([[self.arithmetic.format(), self.output_format]]).flatten()
    }
}

impl Operation {
    /// The number of sources that each result has. Neurons have their own.
    pub fn run_length(&self) -> usize {
        match self {
            Self::Dot(_) => unreachable!("neurons differ in length"),
            Self::Map { .. } | Self::Convert { .. } => 1,
            Self::Snap { .. } => 2,
            Self::Select => 3,
            Self::Zip(zip) => zip.length,
            Self::Routine(routine) => routine.run_length(),
        }
    }
}

impl Instruction {
    /// The number of its results.
    pub fn width(&self) -> usize {
        match &self.operation {
            Operation::Dot(dot) => dot.sums().len(),
            other => self.sources.len() / other.run_length(),
        }
    }

    /// The values that result `index` reads.
    pub fn sources_of(&self, index: usize) -> &[ValueId] {
        match &self.operation {
            Operation::Dot(dot) => &self.sources[dot.sums()[index].sources()],
            other => &self.sources[index * other.run_length()..][..other.run_length()],
        }
    }

    pub fn cost(&self) -> u64 {
        match &self.operation {
            Operation::Dot(dot) => (dot.term_count() + dot.sums().len()) as u64,
            Operation::Map { function, rounding } => {
                self.sources.len() as u64 * function_cost(*function, rounding.format)
            }
            Operation::Routine(Routine::Function(_) | Routine::Share { .. }) => {
                16 * self.width() as u64
            }
            _ => self.sources.len() as u64,
        }
    }
}

/// Applying a function to a value takes about as long as this many terms of a neuron, on a CPU.
fn function_cost(function: Unary, format: Format) -> u64 {
    use Unary::*;
    match function {
        Relu | Step | Abs | Neg | Sign | Floor | Ceil | Round | LeakyRelu { .. } => 4,
        _ if format.bits().is_some_and(|bits| bits <= 16) => 8,
        _ if format.is_narrow() => 16,
        _ => 160,
    }
}

/// The first member of each run of `length`, then the second of each, and so on.
pub(crate) fn columns<T: Copy>(runs: &[T], length: usize) -> Vec<Vec<T>> {
    (0..length).map(|k| runs[k..].iter().step_by(length).copied().collect()).collect()
}
