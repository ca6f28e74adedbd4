//! The cells of one input: the stretches of its values that a program can't tell apart.

use crate::number::{Binary, Format, Rounding, Summation, Value};
use crate::program::{Dot, Instruction, Operation, Program, ValueId};
use crate::question::grid::{Axis, Side};

/// All that a program does to one input, up to the last rounding before anything else sees it.
///
/// The program depends on the input only through the result, its *key*. Each step is monotonic
/// while its results are finite, so two values with one key give it to all that lie between them.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Partition(Vec<InputStep>);

#[derive(Clone, Copy, Debug, PartialEq)]
enum InputStep {
    Round(Rounding),
    /// The value is the first operand, and a constant is the second.
    With(Binary, Value, Rounding),
    /// The other way round.
    From(Value, Binary, Rounding),
    /// A neuron with one term, as in a normalization.
    Neuron {
        weight: Value,
        bias: Value,
        accumulator: Rounding,
        result: Rounding,
    },
}

/// What reads a value.
#[derive(Clone)]
enum Readers {
    None,
    /// One step alone, with the number of its result.
    One(Box<InputStep>, usize),
    Other,
}

impl Partition {
    /// One for each input of a program that has one order of summation.
    pub fn of_inputs(program: &Program) -> Vec<Self> {
        let readers = readers(program);
        let of_input = |mut value: usize| {
            let mut steps = vec![InputStep::Round(program.arithmetic.nearest())];
            while let Readers::One(step, result) = &readers[value] {
                steps.push(**step);
                value = *result;
            }
            let last = steps.iter().rposition(|step| step.format().is_some());
            steps.truncate(last.unwrap_or(0) + 1);
            Self(steps)
        };
        (0..program.inputs).map(of_input).collect()
    }

    /// At least the number of cells on `side`, and at most that of its values. Where a step may not
    /// be finite, each value counts as a cell.
    pub fn count(&self, axis: &Axis, side: Side) -> u128 {
        let (values, mut ends) = (axis.len(side), [side.lo, side.hi]);
        let mut count = values;
        for step in &self.0 {
            ends = ends.map(|end| step.apply(end));
            let [a, b] = ends;
            if !(a.is_finite() && b.is_finite()) {
                return values;
            }
            let steps = step.format().and_then(|format| format.steps(a.min(b), a.max(b)));
            count = steps.map_or(count, |steps| count.min(steps.saturating_add(1)));
        }
        // Too many values to count are too many to search for the ends of cells.
        if values == u128::MAX && count > 1 { values } else { count }
    }

    /// The cell that `side` starts with, which probably has about `guess` steps. The
    /// [count](Self::count) of some side that holds this one must be below that of its values.
    pub fn first_cell(&self, axis: &Axis, side: Side, guess: u128) -> Side {
        let key = self.key(side.lo);
        if self.key(side.hi) == key {
            return side;
        }
        let is_inside = |steps| self.key(axis.advance(side.lo, steps)) == key;
        // Strides double away from the guess until they pass the end, and halving then finds it.
        let (mut inside, mut outside) = (0, axis.len(side) - 1);
        let (mut next, mut stride) = (guess, 1u128);
        while outside - inside > 1 {
            let tried =
                if inside < next && next < outside { next } else { inside.midpoint(outside) };
            if is_inside(tried) {
                (inside, next) = (tried, tried.saturating_add(stride));
            } else {
                (outside, next) = (tried, tried.saturating_sub(stride));
            }
            stride = stride.saturating_mul(2);
        }
        Side { hi: axis.advance(side.lo, inside), ..side }
    }

    #[cfg(test)]
    pub fn has_several_steps(&self) -> bool {
        self.0.len() > 1
    }

    fn key(&self, input: Value) -> Value {
        self.0.iter().fold(input, |value, step| step.apply(value))
    }
}

impl InputStep {
    /// NaN where it would wrap.
    fn apply(&self, value: Value) -> Value {
        match *self {
            Self::Round(to) => to.monotonic().round(value),
            Self::With(operator, constant, to) => operator.apply(value, constant, &to.monotonic()),
            Self::From(constant, operator, to) => operator.apply(constant, value, &to.monotonic()),
            Self::Neuron { weight, bias, accumulator, result } => {
                let accumulator = accumulator.monotonic();
                result.monotonic().round(accumulator.add(accumulator.mul(weight, value), bias))
            }
        }
    }

    /// The step that gives result `index` of `instruction`, if it is one.
    fn of(program: &Program, instruction: &Instruction, index: usize) -> Option<Self> {
        use Binary::{Add, Div, Max, Min, Mul, Sub};
        let constant =
            |value: ValueId| program.constants.get((value as usize).checked_sub(program.inputs)?);
        match (&instruction.operation, instruction.sources_of(index)) {
            (Operation::Convert { rounding, .. }, _) => Some(Self::Round(*rounding)),
            (Operation::Zip(zip), &[a, b]) => match (constant(a), zip.operator, constant(b)) {
                (_, Add | Sub | Mul | Div | Min | Max, Some(&b)) => {
                    Some(Self::With(zip.operator, b, zip.rounding))
                }
                (Some(&a), Add | Sub | Mul | Min | Max, _) => {
                    Some(Self::From(a, zip.operator, zip.rounding))
                }
                _ => None,
            },
            (Operation::Dot(dot @ Dot { arithmetic, activation: None, .. }), [_])
                if matches!(arithmetic.summation(), Summation::Chain { fused: false, .. }) =>
            {
                let sum = &dot.sums()[index];
                let (weight, bias) = (dot.weights[sum.first_weight as usize], sum.bias);
                let (accumulator, result) = (arithmetic.accumulator(), arithmetic.result());
                Some(Self::Neuron { weight, bias, accumulator, result })
            }
            _ => None,
        }
    }

    /// The format that it rounds to, if that is all it does.
    fn format(&self) -> Option<Format> {
        if let Self::Round(rounding) = self { Some(rounding.format) } else { None }
    }
}

/// The readers of each value.
fn readers(program: &Program) -> Vec<Readers> {
    let mut readers = vec![Readers::None; program.values()];
    for (results, instruction) in program.numbered() {
        // A convolution has far more terms than sources, and none of its neurons is a step.
        if let Operation::Dot(dot) = &instruction.operation
            && dot.sums().iter().all(|sum| sum.length > 1)
        {
            instruction
                .sources
                .iter()
                .for_each(|&source| readers[source as usize] = Readers::Other);
            continue;
        }
        for (index, result) in results.enumerate() {
            let step = InputStep::of(program, instruction, index);
            for &source in instruction.sources_of(index) {
                let known = &mut readers[source as usize];
                *known = match (&*known, step) {
                    (Readers::None, Some(step)) => Readers::One(Box::new(step), result),
                    _ => Readers::Other,
                };
            }
        }
    }
    program.outputs.iter().for_each(|&output| readers[output as usize] = Readers::Other);
    readers
}
