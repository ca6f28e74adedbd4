//! Steps in fp32, which are either written into a program or worked out at once. So one definition
//! of a quantizer serves both for activations and for weights.

use std::collections::HashMap;

use crate::number::{Binary, Format, Rounding, Value};
use crate::program::builder::{ProgramWriter, interleave};
use crate::program::{Operation, ValueId, Zip};

pub(in crate::program) trait Calculator {
    type Number: Copy + Ord;

    fn number(&mut self, value: Value) -> Self::Number;

    /// The result for each run of sources, of any operation but `Dot`.
    fn run(&mut self, operation: Operation, sources: &[Self::Number]) -> Vec<Self::Number>;

    fn numbers(&mut self, values: impl IntoIterator<Item = Value>) -> Vec<Self::Number> {
        values.into_iter().map(|value| self.number(value)).collect()
    }

    /// Rounds values of fp32.
    fn convert(&mut self, x: &[Self::Number], rounding: Rounding) -> Vec<Self::Number> {
        self.run(Operation::Convert { from: Format::FP32, rounding }, x)
    }

    /// An operation on pairs of values of fp32, with any rounding.
    fn pairs_to(
        &mut self,
        rounding: Rounding,
        (a, operator, b): (&[Self::Number], Binary, &[Self::Number]),
    ) -> Vec<Self::Number> {
        let operands = Format::FP32.hull(rounding.format);
        let zip = Zip { operator, rounding, operands, length: 2, is_loose: false };
        self.run(Operation::Zip(zip), &interleave(&[a, b]))
    }

    fn pairs(
        &mut self,
        a: &[Self::Number],
        operator: Binary,
        b: &[Self::Number],
    ) -> Vec<Self::Number> {
        self.pairs_to(Rounding::SINGLE, (a, operator, b))
    }

    fn with_constant(
        &mut self,
        a: &[Self::Number],
        operator: Binary,
        b: Value,
    ) -> Vec<Self::Number> {
        let b = vec![self.number(b); a.len()];
        self.pairs(a, operator, &b)
    }
}

/// Works on values that are known.
pub(super) struct AtOnce;

impl Calculator for AtOnce {
    type Number = Value;

    fn number(&mut self, value: Value) -> Value {
        value
    }

    fn run(&mut self, operation: Operation, sources: &[Value]) -> Vec<Value> {
        let result = |run: &[Value]| match &operation {
            Operation::Dot(_) => unreachable!("neurons are never worked out at once"),
            Operation::Map { function, rounding } => function.rounded(run[0], rounding),
            Operation::Convert { rounding, .. } => rounding.round(run[0]),
            Operation::Zip(zip) => {
                run[1..].iter().fold(run[0], |a, &b| zip.operator.apply(a, b, &zip.rounding))
            }
            Operation::Select => run[if run[0].is_zero() { 2 } else { 1 }],
            Operation::Snap { element } => element.snap(run[0], run[1]),
            Operation::Routine(routine) => routine.apply(run),
        };
        sources.chunks(operation.run_length()).map(result).collect()
    }
}

/// Writes each distinct step once, since the patches of a convolution overlap. Steps on constants
/// are worked out, unless they have to count a point as non-finite.
impl Calculator for ProgramWriter {
    type Number = ValueId;

    fn number(&mut self, value: Value) -> ValueId {
        self.constant(value)
    }

    fn run(&mut self, operation: Operation, sources: &[ValueId]) -> Vec<ValueId> {
        let known: Option<Vec<_>> = sources.iter().map(|&source| self.known(source)).collect();
        let results = known.map(|known| AtOnce.run(operation.clone(), &known));
        if let Some(results) = results.filter(|all| all.iter().all(|result| result.is_finite())) {
            return self.numbers(results);
        }
        let (mut seen, mut distinct) = (HashMap::new(), Vec::new());
        let mut place_of = |run| {
            let next = seen.len();
            *seen.entry(run).or_insert_with(|| {
                distinct.extend_from_slice(run);
                next
            })
        };
        let places: Vec<_> = sources.chunks(operation.run_length()).map(&mut place_of).collect();
        let results = self.push(operation, distinct);
        places.into_iter().map(|place| results[place]).collect()
    }
}
