//! Where a program could see the sign of a zero, which its values don't have.
//!
//! In IEEE 754, x/-0 is the opposite infinity of x/0, and so is an odd negative power of -0. No other
//! step tells the two zeros apart by more than the sign of another zero.

use std::collections::{HashMap, HashSet};

use super::{Instruction, Operation, Program, ValueId, Zip};
use crate::error::Result;
use crate::number::routine::{Mlas, Routine};
use crate::number::{Binary, Format, Mode, Rounding, Unary, Value};

/// At one point, every choice of signs is tried for up to this many zeros.
const MAX_TRIED_ZEROS: usize = 6;

/// What is known of a value's sign bit in IEEE 754. A later one says more.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum SignBit {
    Unknown,
    /// It is never -0.
    PlainZero,
    /// It is never -0, nor any other negative number.
    Clear,
}

/// Adds instructions whose results are 1 or 0, as values of fp32.
struct Flags {
    program: Program,
    next: ValueId,
    joined: HashMap<Vec<ValueId>, ValueId>,
}

impl Program {
    /// A program whose one output is 1 where some of `outputs` depend on a division by a zero that
    /// may be -0, and 0 elsewhere. `None` if they never do.
    pub fn flagging_zero_divisors(&self, outputs: &[usize]) -> Option<Self> {
        // Most programs have no such divisor, and are spared a copy.
        if !self.may_divide_by_negative_zero() {
            return None;
        }
        let doubtful_divisor = self.doubtful_divisors();
        let next = self.values() as ValueId;
        let mut flags = Flags { program: self.clone(), next, joined: HashMap::new() };
        let mut of_value = vec![None; self.first_result()];
        for step in &self.instructions {
            for index in 0..step.width() {
                let sources = step.sources_of(index);
                let flag = |k: usize| of_value[sources[k] as usize];
                let mut causes: Vec<_> = match step.operation {
                    Operation::Select => {
                        vec![flag(0), flags.chosen(sources[0], [flag(1), flag(2)])]
                    }
                    _ => (0..sources.len()).map(flag).collect(),
                };
                let divisor = doubtful_divisor(step, index);
                causes.push(divisor.map(|(divisor, format)| flags.is_zero(divisor, format)));
                of_value.push(flags.any(causes));
            }
        }
        let output =
            flags.any(outputs.iter().map(|&k| of_value[self.outputs[k] as usize]).collect())?;
        Some(Self { outputs: vec![output], output_format: Format::FP32, ..flags.program })
    }

    /// This program once for each choice of signs for the divisors that are zero at some point, which
    /// `run` gives a program's outputs at. `None` if there are too many to try.
    pub fn with_each_sign(
        &self,
        run: impl Fn(&Self) -> Result<Vec<Value>>,
    ) -> Result<Option<Vec<Self>>> {
        let doubtful_divisor = &self.doubtful_divisors();
        let quotients = self.numbered().flat_map(|(results, step)| {
            results
                .enumerate()
                .filter_map(move |(index, value)| Some((value, doubtful_divisor(step, index)?)))
        });
        let quotients = Vec::from_iter(quotients);
        let outputs = quotients.iter().map(|&(_, (divisor, _))| divisor).collect();
        let divisors = run(&Self { outputs, ..self.clone() })?;
        let by_zero = quotients.into_iter().zip(divisors).filter(|(_, divisor)| divisor.is_zero());
        let by_zero = Vec::from_iter(by_zero.map(|((value, (_, format)), _)| (value, format)));
        let choose = |signs: usize| {
            let flipped = by_zero.iter().enumerate().filter(|(k, _)| signs >> k & 1 == 1);
            self.negating(&Vec::from_iter(flipped.map(|(_, &quotient)| quotient)))
        };
        Ok((by_zero.len() <= MAX_TRIED_ZEROS)
            .then(|| (0..1 << by_zero.len()).map(choose).collect()))
    }

    /// The same program, with the opposite of each of these results, whose formats are given.
    fn negating(&self, results: &[(usize, Format)]) -> Self {
        let mut numbers = Vec::from_iter(0..self.first_result() as ValueId);
        let (mut instructions, mut next) = (Vec::new(), self.first_result() as ValueId);
        for (own, step) in self.numbered() {
            let sources = step.sources.iter().map(|&source| numbers[source as usize]).collect();
            instructions.push(Instruction { sources, ..step.clone() });
            numbers.extend(next..next + own.len() as ValueId);
            next += own.len() as ValueId;
            for &(value, format) in results.iter().filter(|(value, _)| own.contains(value)) {
                let rounding = Rounding::new(format, Mode::Even);
                let operation = Operation::Map { function: Unary::Neg, rounding };
                instructions.push(Instruction {
                    operation,
                    sources: vec![numbers[value]],
                    node: step.node,
                });
                (numbers[value], next) = (next, next + 1);
            }
        }
        let outputs = self.outputs.iter().map(|&output| numbers[output as usize]).collect();
        Self { instructions, outputs, ..self.clone() }
    }

    pub fn may_divide_by_negative_zero(&self) -> bool {
        let doubtful_divisor = self.doubtful_divisors();
        let mut steps = self.instructions.iter();
        steps.any(|step| (0..step.width()).any(|index| doubtful_divisor(step, index).is_some()))
    }

    /// Gives the [divisor](Instruction::divisor) of a result, if that may be -0.
    fn doubtful_divisors(&self) -> impl Fn(&Instruction, usize) -> Option<(ValueId, Format)> {
        // A layer divides only to quantize, by scales that it works out from magnitudes.
        let is_dot = |step: &&Instruction| matches!(step.operation, Operation::Dot(_));
        let layers: HashSet<_> =
            self.instructions.iter().filter(is_dot).map(|step| step.node).collect();
        let signs = self.signs();
        move |step, index| {
            step.divisor(index).filter(|&(divisor, _)| {
                signs[divisor as usize] == SignBit::Unknown && !layers.contains(&step.node)
            })
        }
    }

    fn signs(&self) -> Vec<SignBit> {
        let of_constant = |&value: &Value| match value {
            // A constant loses its sign as it is read, or rounded.
            _ if value.is_zero() => SignBit::Unknown,
            _ if value.is_negative() => SignBit::PlainZero,
            _ => SignBit::Clear,
        };
        let mut signs = vec![SignBit::Unknown; self.inputs];
        signs.extend(self.constants.iter().map(of_constant));
        for step in &self.instructions {
            for index in 0..step.width() {
                let sources = step.sources_of(index);
                let each = || sources.iter().map(|&source| signs[source as usize]);
                let least = || each().min().unwrap_or(SignBit::Unknown);
                let if_clear =
                    || if least() == SignBit::Clear { SignBit::Clear } else { SignBit::Unknown };
                let sign = match &step.operation {
                    Operation::Dot(dot) => {
                        dot.activation.map_or(SignBit::Unknown, |f| sign_of(f, SignBit::Unknown))
                    }
                    Operation::Map { function, .. } => sign_of(*function, least()),
                    Operation::Convert { .. } | Operation::Snap { .. } => if_clear(),
                    Operation::Routine(Routine::Function(Mlas::Exp | Mlas::Sigmoid)) => {
                        SignBit::Clear
                    }
                    Operation::Routine(_) => SignBit::Unknown,
                    Operation::Select => each().skip(1).min().unwrap_or(SignBit::Unknown),
                    Operation::Zip(zip) => match zip.operator {
                        Binary::Less | Binary::LessOrEqual | Binary::Equal => SignBit::Clear,
                        Binary::Min | Binary::Max => least(),
                        Binary::Mul if sources[0] == sources[1] => SignBit::Clear,
                        Binary::Add if least() == SignBit::Clear => SignBit::Clear,
                        // Such a sum is zero only where it is exact, and -0 only from -0 + -0.
                        Binary::Add
                            if zip.has_exact_zeros() && each().max() > Some(SignBit::Unknown) =>
                        {
                            SignBit::PlainZero
                        }
                        Binary::Sub
                            if zip.has_exact_zeros() && self.subtracts_plainly(sources, &signs) =>
                        {
                            SignBit::PlainZero
                        }
                        Binary::Sub => SignBit::Unknown,
                        Binary::Add | Binary::Mul | Binary::Div | Binary::PRelu => if_clear(),
                    },
                };
                signs.push(sign);
            }
        }
        signs
    }

    /// Whether a - b is never -0 - 0.
    fn subtracts_plainly(&self, sources: &[ValueId], signs: &[SignBit]) -> bool {
        let [a, b] = [sources[0], sources[1]].map(|source| source as usize);
        let is_constant = (self.inputs..self.first_result()).contains(&b);
        signs[a] > SignBit::Unknown || (is_constant && signs[b] > SignBit::Unknown)
    }
}

fn sign_of(function: Unary, operand: SignBit) -> SignBit {
    use Unary::*;
    match function {
        Exp | Abs | Sigmoid | Softplus | Step => SignBit::Clear,
        Pow { exponent } if exponent.scaled(-1).is_integer() => SignBit::Clear,
        Relu | Sqrt if operand > SignBit::Unknown => SignBit::Clear,
        Pow { .. } | Reciprocal if operand == SignBit::Clear => SignBit::Clear,
        _ => SignBit::Unknown,
    }
}

impl Zip {
    /// Whether no sum underflows to zero, and x - x is +0.
    fn has_exact_zeros(&self) -> bool {
        let Rounding { format, mode, flush, .. } = self.rounding;
        self.operands == format && !flush && mode != Mode::Down && !self.is_loose
    }
}

impl Instruction {
    /// The value whose zero would give its sign to result `index`, and a format that holds it. In a
    /// format without a largest value, a division by zero is an error anyway, and only floats have a -0.
    fn divisor(&self, index: usize) -> Option<(ValueId, Format)> {
        let (place, format) = match self.operation {
            Operation::Zip(Zip { operator: Binary::Div, operands, .. }) => (1, operands),
            Operation::Map { function, rounding } if function.divides_oddly() => {
                (0, rounding.format)
            }
            _ => return None,
        };
        (format.is_float() && format.is_bounded()).then(|| (self.sources_of(index)[place], format))
    }
}

impl Flags {
    /// The step of -|value|.
    fn is_zero(&mut self, value: ValueId, format: Format) -> ValueId {
        let rounding = Rounding::new(format, Mode::Even);
        let apply = |x, function| self.push(Operation::Map { function, rounding }, vec![x]);
        let flag = [Unary::Abs, Unary::Neg, Unary::Step].into_iter().fold(value, apply);
        self.push(Operation::Convert { from: format, rounding: Rounding::SINGLE }, vec![flag])
    }

    /// The flag of the branch that `condition` takes. `None` stands for a flag that is never set.
    fn chosen(&mut self, condition: ValueId, branches: [Option<ValueId>; 2]) -> Option<ValueId> {
        let some = branches[0].or(branches[1])?;
        let unset = self.zip(Binary::Sub, vec![some, some]);
        let [yes, no] = branches.map(|flag| flag.unwrap_or(unset));
        Some(self.push(Operation::Select, vec![condition, yes, no]))
    }

    fn any(&mut self, flags: Vec<Option<ValueId>>) -> Option<ValueId> {
        let mut flags: Vec<_> = flags.into_iter().flatten().collect();
        flags.sort_unstable();
        flags.dedup();
        if flags.len() > 1 && !self.joined.contains_key(&flags) {
            let joined = self.zip(Binary::Max, flags.clone());
            self.joined.insert(flags.clone(), joined);
        }
        self.joined.get(&flags).or(flags.first()).copied()
    }

    fn zip(&mut self, operator: Binary, sources: Vec<ValueId>) -> ValueId {
        let (operands, length) = (Format::FP32, sources.len());
        let zip = Zip { operator, rounding: Rounding::SINGLE, operands, length, is_loose: false };
        self.push(Operation::Zip(zip), sources)
    }

    fn push(&mut self, operation: Operation, sources: Vec<ValueId>) -> ValueId {
        self.program.instructions.push(Instruction { operation, sources, node: usize::MAX });
        self.next += 1;
        self.next - 1
    }
}
