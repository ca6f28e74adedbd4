//! Comparing and changing programs that are already lowered.

use super::{Dot, Instruction, Operation, Program, ValueId};
use crate::number::Format;

impl Program {
    /// Whether both take the same steps, so that no input can make them differ.
    pub fn is_same_as(&self, other: &Self) -> bool {
        let head = |program: &Self| (program.arithmetic.nearest(), program.instructions.len());
        head(self) == head(other)
            && (&self.constants, &self.outputs) == (&other.constants, &other.outputs)
            && self
                .instructions
                .iter()
                .zip(&other.instructions)
                .all(|(a, b)| a.sources == b.sources && a.operation.is_same_as(&b.operation))
    }

    /// The same program for inputs of the format `wide`, which its first instruction rounds. Engines
    /// take only finite inputs, and this lets one overflow or wrap as any other step can.
    pub fn loading_from(&self, wide: Format) -> Self {
        let (inputs, first) = (self.inputs as ValueId, self.first_result() as ValueId);
        let moved = |&value: &ValueId| match value {
            _ if value < inputs => first + value,
            _ if value < first => value,
            _ => value + inputs,
        };
        let rounding = self.arithmetic.result().to_nearest();
        let operation = Operation::Convert { from: wide, rounding };
        let load = Instruction { operation, sources: (0..inputs).collect(), node: usize::MAX };
        let others = self.instructions.iter().map(|instruction| Instruction {
            sources: instruction.sources.iter().map(moved).collect(),
            ..instruction.clone()
        });
        Self {
            arithmetic: wide.into(),
            instructions: [load].into_iter().chain(others).collect(),
            outputs: self.outputs.iter().map(moved).collect(),
            ..self.clone()
        }
    }
}

impl Operation {
    fn is_same_as(&self, other: &Self) -> bool {
        use Operation::{Convert, Map, Routine, Select, Snap, Zip};
        match (self, other) {
            (Self::Dot(a), Self::Dot(b)) => {
                let rules = |Dot { arithmetic: own, activation, .. }: &Dot| {
                    (
                        own.accumulator(),
                        own.result(),
                        own.summation(),
                        own.is_any_order(),
                        *activation,
                    )
                };
                rules(a) == rules(b)
                    && (&a.weights, &a.closes, a.sums()) == (&b.weights, &b.closes, b.sums())
            }
            (Map { function: f, rounding: a }, Map { function: g, rounding: b }) => {
                (f, a) == (g, b)
            }
            (Convert { rounding: a, .. }, Convert { rounding: b, .. })
            | (Snap { element: a }, Snap { element: b }) => a == b,
            (Zip(a), Zip(b)) => {
                (a.operator, a.rounding, a.length, a.is_loose)
                    == (b.operator, b.rounding, b.length, b.is_loose)
            }
            (Routine(a), Routine(b)) => a == b,
            (Select, Select) => true,
            _ => false,
        }
    }
}
