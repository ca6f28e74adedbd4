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
    fn operands(self) -> impl Iterator<Item = usize> {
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

/// The last step is the result.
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

    /// The slots that nothing reads after this one.
    pub fn spent(&self, slot: usize) -> impl Iterator<Item = usize> {
        self.steps[slot].node.operands().filter(move |&a| self.steps[a].last_use == slot)
    }
}

/// Part of an expression. A constant gets a step only once it can be folded no further.
#[derive(Clone)]
pub(super) enum Term {
    Constant(Rational),
    Euler,
    Slot(usize),
}

#[derive(Default)]
pub(super) struct Builder {
    tape: Tape,
    slots: HashMap<Node, usize>,
    constants: HashMap<(IBig, UBig), usize>,
}

impl Builder {
    pub fn leaf(&mut self, node: Node) -> Term {
        Term::Slot(self.push(node))
    }

    pub fn unary(&mut self, function: Function, a: Term) -> Term {
        match (function, a) {
            (Function::Neg, Term::Constant(a)) => Term::Constant(-a),
            (Function::Abs, Term::Constant(a)) => Term::Constant(a.abs()),
            (Function::Log, Term::Euler) => Term::Constant(Rational::ONE),
            (_, a) => {
                let a = self.slot(a);
                self.leaf(Node::Unary(function, a))
            }
        }
    }

    pub fn binary(&mut self, operator: Operator, a: Term, b: Term) -> Term {
        if let (Term::Constant(a), Term::Constant(b)) = (&a, &b)
            && let Some(folded) = exactly(a, operator, b, MAX_FOLDED_SIZE)
        {
            return Term::Constant(folded);
        }
        // These forms have tighter or quicker enclosures.
        match (operator, &a, &b) {
            (Operator::Mul, Term::Slot(left), Term::Slot(right)) if left == right => {
                self.binary(Operator::Pow, a, Term::Constant(power_of_two(1)))
            }
            (Operator::Pow, Term::Euler, _) => self.unary(Function::Exp, b),
            (Operator::Pow, _, Term::Constant(half)) if *half == power_of_two(-1) => {
                self.unary(Function::Sqrt, a)
            }
            _ => {
                let (a, b) = (self.slot(a), self.slot(b));
                self.leaf(Node::Binary(operator, a, b))
            }
        }
    }

    /// Every other step is a part of `result`, which therefore comes last.
    pub fn finish(mut self, result: Term) -> Tape {
        self.slot(result);
        self.tape
    }

    fn slot(&mut self, term: Term) -> usize {
        let node = match term {
            Term::Slot(slot) => return slot,
            Term::Euler => Node::Unary(Function::Exp, self.slot(Term::Constant(Rational::ONE))),
            Term::Constant(constant) => {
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
