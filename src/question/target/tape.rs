//! An expression as a flat list of steps, with constants folded and equal parts shared.

use std::collections::HashMap;

use dashu_base::Abs;
use dashu_int::{IBig, UBig};

use crate::number::enclosure::{Function, Interval, Operator, exactly};
use crate::number::{Rational, power_of_two};

/// Longer constants, in bits, are left for evaluation, so that parsing is always quick.
const MAX_FOLDED_SIZE: usize = 1 << 12;

/// An operation. Its operands are the slots of earlier steps.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Node {
    Input(usize),
    /// An index into [`Tape::constants`].
    Constant(usize),
    Pi,
    Unary(Function, usize),
    Binary(Operator, usize, usize),
}

impl Node {
    pub fn operands(self) -> impl Iterator<Item = usize> {
        let operands = match self {
            Self::Unary(_, a) => [Some(a), None],
            Self::Binary(_, a, b) => [Some(a), Some(b)],
            _ => [None, None],
        };
        operands.into_iter().flatten()
    }
}

#[derive(Clone, Debug)]
pub(super) struct Step {
    pub node: Node,
    /// The enclosure, where it depends on no input.
    pub fixed: Option<Interval>,
    /// The last step that reads this one.
    last_use: usize,
}

/// The steps of an expression, of which the last is the result. The index of a step is its slot.
#[derive(Clone, Debug, Default)]
pub(super) struct Tape {
    pub steps: Vec<Step>,
    pub constants: Vec<Rational>,
}

impl Tape {
    /// Whether a step that depends on an input is read more than once.
    pub fn shares_a_variable_step(&self) -> bool {
        let is_variable = |slot: &usize| self.steps[*slot].fixed.is_none();
        let reads = self.steps.iter().flat_map(|step| step.node.operands()).filter(is_variable);
        reads.count() > (0..self.steps.len() - 1).filter(is_variable).count()
    }

    /// The slots that the step at `slot` is the last to read.
    pub fn last_read_by(&self, slot: usize) -> impl Iterator<Item = usize> {
        self.steps[slot].node.operands().filter(move |&a| self.steps[a].last_use == slot)
    }
}

/// Part of an expression. A constant gets a step only once it can be folded no further.
#[derive(Clone)]
pub(super) enum Subexpression {
    Constant(Rational),
    Euler,
    Slot(usize),
}

#[derive(Default)]
pub(super) struct TapeWriter {
    tape: Tape,
    slots: HashMap<Node, usize>,
    constants: HashMap<(IBig, UBig), usize>,
}

impl TapeWriter {
    pub fn leaf(&mut self, node: Node) -> Subexpression {
        Subexpression::Slot(self.push(node))
    }

    pub fn unary(&mut self, function: Function, a: Subexpression) -> Subexpression {
        match (function, a) {
            (Function::Neg, Subexpression::Constant(a)) => Subexpression::Constant(-a),
            (Function::Abs, Subexpression::Constant(a)) => Subexpression::Constant(a.abs()),
            (Function::Log, Subexpression::Euler) => Subexpression::Constant(Rational::ONE),
            (_, a) => {
                let a = self.slot(a);
                self.leaf(Node::Unary(function, a))
            }
        }
    }

    pub fn binary(
        &mut self,
        operator: Operator,
        a: Subexpression,
        b: Subexpression,
    ) -> Subexpression {
        if let (Subexpression::Constant(a), Subexpression::Constant(b)) = (&a, &b)
            && let Some(folded) = exactly(a, operator, b, MAX_FOLDED_SIZE)
        {
            return Subexpression::Constant(folded);
        }
        // These forms have tighter or quicker enclosures.
        match (operator, &a, &b) {
            (Operator::Mul, Subexpression::Slot(left), Subexpression::Slot(right))
                if left == right =>
            {
                self.binary(Operator::Pow, a, Subexpression::Constant(power_of_two(1)))
            }
            (Operator::Pow, Subexpression::Euler, _) => self.unary(Function::Exp, b),
            (Operator::Pow, _, Subexpression::Constant(half)) if *half == power_of_two(-1) => {
                self.unary(Function::Sqrt, a)
            }
            _ => {
                let (a, b) = (self.slot(a), self.slot(b));
                // One order for both lets x*y and y*x share a step.
                let commutes = matches!(operator, Operator::Add | Operator::Mul);
                let is_variable = |slot: usize| self.tape.steps[slot].fixed.is_none();
                let swaps = commutes && b < a && is_variable(a) && is_variable(b);
                let (a, b) = if swaps { (b, a) } else { (a, b) };
                self.leaf(Node::Binary(operator, a, b))
            }
        }
    }

    /// Every other step must be a part of `result`, which therefore comes last.
    pub fn finish(mut self, result: Subexpression) -> Tape {
        let slot = self.slot(result);
        debug_assert_eq!(slot + 1, self.tape.steps.len());
        self.tape
    }

    fn slot(&mut self, part: Subexpression) -> usize {
        let node = match part {
            Subexpression::Slot(slot) => return slot,
            Subexpression::Euler => {
                Node::Unary(Function::Exp, self.slot(Subexpression::Constant(Rational::ONE)))
            }
            Subexpression::Constant(constant) => {
                let index = self.constants.entry(constant.clone().into_parts());
                Node::Constant(*index.or_insert_with(|| {
                    self.tape.constants.push(constant);
                    self.tape.constants.len() - 1
                }))
            }
        };
        self.push(node)
    }

    fn push(&mut self, node: Node) -> usize {
        let Tape { steps, constants } = &mut self.tape;
        *self.slots.entry(node).or_insert_with(|| {
            let fixed = match node {
                Node::Input(_) => None,
                Node::Constant(index) => Some(Interval::of_rational(&constants[index])),
                Node::Pi => Some(Interval::PI),
                Node::Unary(function, a) => steps[a].fixed.map(|a| a.apply(function)),
                Node::Binary(operator, a, b) => {
                    steps[a].fixed.zip(steps[b].fixed).map(|(a, b)| a.combine(operator, b))
                }
            };
            let slot = steps.len();
            node.operands().for_each(|a| steps[a].last_use = slot);
            steps.push(Step { node, fixed, last_use: slot });
            slot
        })
    }
}
