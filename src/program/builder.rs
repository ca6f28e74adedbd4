//! Writing a program, an instruction at a time.

use std::collections::HashMap;

use super::{Instruction, Operation, Program, ValueId, Zip};
use crate::number::{Arithmetic, Binary, Format, Rounding, Unary, Value};

/// A program that is being written.
pub(super) struct ProgramWriter {
    program: Program,
    /// The node that is being lowered.
    pub node: usize,
    constants: HashMap<Value, ValueId>,
    /// For each input and result so far, whether it is known never to be negative.
    rectified: Vec<bool>,
}

/// Marks the number of a constant, until it is known how many there are.
const CONSTANT: ValueId = 1 << 31;

impl ProgramWriter {
    pub fn new(arithmetic: Arithmetic, inputs: usize) -> Self {
        let (constants, instructions, outputs) = Default::default();
        let (arithmetic, output_format) = (arithmetic.without_runtime(), arithmetic.format());
        let program =
            Program { arithmetic, inputs, constants, instructions, outputs, output_format };
        Self { program, node: 0, constants: HashMap::new(), rectified: vec![false; inputs] }
    }

    pub fn inputs(&self) -> usize {
        self.program.inputs
    }

    /// The number of the next result, were there no constants.
    pub fn next(&self) -> ValueId {
        self.rectified.len() as ValueId
    }

    pub fn constant(&mut self, value: Value) -> ValueId {
        *self.constants.entry(value).or_insert_with(|| {
            self.program.constants.push(value);
            CONSTANT | (self.program.constants.len() - 1) as ValueId
        })
    }

    /// What `value` is, if it is a constant.
    pub fn known(&self, value: ValueId) -> Option<Value> {
        value.checked_sub(CONSTANT).map(|place| self.program.constants[place as usize])
    }

    /// Whether none of `values` can be negative, as after ReLU.
    pub fn are_rectified(&self, values: &[ValueId]) -> bool {
        values.iter().all(|&value| match self.known(value) {
            Some(constant) => !constant.is_negative(),
            None => self.rectified[value as usize],
        })
    }

    /// Adds an instruction, and returns its results.
    pub fn push(&mut self, operation: Operation, sources: Vec<ValueId>) -> Vec<ValueId> {
        let is_rectified = match &operation {
            Operation::Dot(dot) => dot.activation == Some(Unary::Relu),
            Operation::Map { function, .. } => *function == Unary::Relu,
            // What wraps may come out negative.
            Operation::Convert { rounding, .. } if rounding.wraps() => false,
            Operation::Convert { .. } | Operation::Zip(Zip { operator: Binary::Max, .. }) => {
                self.are_rectified(&sources)
            }
            _ => false,
        };
        let (instruction, first) =
            (Instruction { operation, sources, node: self.node }, self.next());
        self.rectified.resize(first as usize + instruction.width(), is_rectified);
        self.program.instructions.push(instruction);
        (first..self.next()).collect()
    }

    /// Results of the rounding `from`, rounded by `to` if that can change them.
    pub fn rounded(&mut self, values: &[ValueId], from: Rounding, to: Rounding) -> Vec<ValueId> {
        if to.keeps(&from) {
            return values.to_vec();
        }
        self.push(Operation::Convert { from: from.format, rounding: to }, values.to_vec())
    }

    /// Joins each run of `zip.length` sources. A run of one is its own result.
    pub fn zip(&mut self, zip: Zip, sources: Vec<ValueId>) -> Vec<ValueId> {
        if zip.length == 1 { sources } else { self.push(Operation::Zip(zip), sources) }
    }

    /// `output_format` holds all of the `outputs`.
    pub fn finish(self, outputs: Vec<ValueId>, output_format: Format) -> Program {
        let mut program = Program { outputs, output_format, ..self.program };
        let (inputs, constants) = (program.inputs as u32, program.constants.len() as u32);
        let sources = program.instructions.iter_mut().flat_map(|step| &mut step.sources);
        for value in sources.chain(&mut program.outputs) {
            *value = match *value {
                CONSTANT.. => inputs + (*value - CONSTANT),
                input if input < inputs => input,
                result => result + constants,
            };
        }
        program
    }
}

/// The first value of each operand, then the second of each, and so on.
pub(super) fn interleave<T: Copy>(operands: &[&[T]]) -> Vec<T> {
    (0..operands[0].len()).flat_map(|k| operands.iter().map(move |operand| operand[k])).collect()
}
