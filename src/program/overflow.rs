//! Rewriting programs so that their overflows can be counted, hunted for and explained.

use super::{Instruction, Operation, Program, ValueId};
use crate::number::{Rounding, Value};

impl Program {
    /// Whether some step could overflow and still be finite.
    pub fn hides_overflow(&self) -> bool {
        let mut roundings = self.instructions.iter().flat_map(|step| step.operation.roundings());
        roundings.any(|rounding| rounding.hides_overflow())
    }

    /// This program's steps and outputs, and the steps of `other`, which loads its inputs alike.
    /// It is non-finite where either is.
    pub fn beside(&self, other: &Self) -> Self {
        let ours = |value| if value < self.first_result() { 0 } else { other.constants.len() };
        let own_values = self.values() - self.inputs;
        let theirs = |value| match value {
            _ if value < self.inputs => 0,
            _ if value < other.first_result() => self.constants.len(),
            _ => own_values,
        };
        let moved = |values: &[ValueId], by: &dyn Fn(usize) -> usize| {
            values.iter().map(|&value| value + by(value as usize) as ValueId).collect()
        };
        let steps = |program: &Self, by: &dyn Fn(usize) -> usize| {
            let step = |own: &Instruction| Instruction {
                operation: own.operation.clone(),
                sources: moved(&own.sources, by),
                node: own.node,
            };
            Vec::from_iter(program.instructions.iter().map(step))
        };
        let mut instructions = steps(self, &ours);
        instructions.extend(steps(other, &theirs));
        let constants = [&self.constants[..], &other.constants].concat();
        Self { constants, instructions, outputs: moved(&self.outputs, &ours), ..*self }
    }

    /// The same steps, with 0 as the only output. Shortening then keeps just the steps that may
    /// not be finite, and what those read.
    pub fn without_outputs(&self) -> Self {
        let (constants, outputs) = (vec![Value::ZERO], vec![self.inputs as ValueId]);
        Self { constants, instructions: Vec::new(), outputs, ..*self }.beside(self)
    }

    /// Each activation is an instruction of its own, and each value is the output with its number.
    /// The true outputs follow those. Only the reference engine can run it without a wider output format.
    pub fn showing_steps(&self) -> Self {
        let mut numbers = Vec::from_iter(0..self.first_result() as ValueId);
        let (mut instructions, mut next) = (Vec::new(), self.first_result() as ValueId);
        for own in &self.instructions {
            let sources = own.sources.iter().map(|&source| numbers[source as usize]).collect();
            let (mut operation, node, width) = (own.operation.clone(), own.node, own.width());
            let activation = match &mut operation {
                Operation::Dot(dot) => dot.activation.take().map(|function| Operation::Map {
                    function,
                    rounding: dot.arithmetic.result().to_nearest(),
                }),
                _ => None,
            };
            instructions.push(Instruction { operation, sources, node });
            if let Some(operation) = activation {
                let sources = (next..).take(width).collect();
                instructions.push(Instruction { operation, sources, node });
                next += width as ValueId;
            }
            numbers.extend((next..).take(width));
            next += width as ValueId;
        }
        let outputs = (0..next).chain(self.outputs.iter().map(|&own| numbers[own as usize]));
        let (constants, outputs) = (self.constants.clone(), outputs.collect());
        Self { constants, instructions, outputs, ..*self }
    }
}

impl Operation {
    /// The roundings in which it can overflow, that of its result last.
    pub fn roundings(&self) -> Vec<Rounding> {
        match self {
            Self::Dot(dot) => vec![dot.arithmetic.accumulator(), dot.arithmetic.result()],
            Self::Map { rounding, .. } | Self::Convert { rounding, .. } => vec![*rounding],
            Self::Zip(zip) if zip.operator.rounds() => vec![zip.rounding],
            Self::Zip(_) | Self::Select | Self::Snap { .. } | Self::Routine(_) => Vec::new(),
        }
    }
}
