//! Target functions: expressions on the reals, and their enclosures.

mod cancel;
mod grid;
mod parser;
mod tape;
#[cfg(test)]
mod tests;
mod token;

use std::fmt;
use std::str::FromStr;

use crate::error::{Error, Result};
use crate::number::enclosure::{Doubt, Function, Interval, Number, Operator, Precise};
use crate::number::{Rational, Value};
use tape::{Node, Tape};

/// A function on the reals that a network is meant to compute, such as `sin(3*x)*y`.
///
/// Parse one from text. Its literals are exact: `0.1` is one tenth.
#[derive(Clone, Debug)]
pub struct Target {
    text: String,
    tape: Tape,
}

/// A part of a target, with what its operands came to.
pub(crate) enum Piece<T> {
    Input(usize),
    /// Anything that depends on no input. It is unknown if that may be undefined.
    Constant(Interval),
    Unary(Function, T),
    Binary(Operator, T, T),
}

impl Target {
    /// The number of inputs, up to the last one that is used. Zero for a constant.
    pub fn inputs(&self) -> usize {
        self.used().max().map_or(0, |last| last + 1)
    }

    /// Whether the expression names this input, counting from 0.
    pub fn uses(&self, input: usize) -> bool {
        self.used().any(|used| used == input)
    }

    /// Whether some input is used twice, as in x·(1 - x). Only then can an enclosure be too wide.
    pub(crate) fn repeats_inputs(&self) -> bool {
        self.tape.shares_a_variable_step()
    }

    /// Whether its value at a point is a fraction that is worked out exactly.
    pub(crate) fn is_rational(&self) -> bool {
        let is_whole = |slot: usize| {
            self.tape.steps[slot].fixed.is_some_and(|n| n.lo == n.hi && n.lo.fract() == 0.0)
        };
        self.tape.steps.iter().all(|step| match step.node {
            Node::Pi => false,
            Node::Unary(function, _) => matches!(function, Function::Neg | Function::Abs),
            Node::Binary(Operator::Pow, _, exponent) => is_whole(exponent),
            _ => true,
        })
    }

    fn used(&self) -> impl Iterator<Item = usize> {
        self.tape.steps.iter().filter_map(|step| match step.node {
            Node::Input(input) => Some(input),
            _ => None,
        })
    }

    /// Works through the pieces, operands first, and gives up as soon as `visit` does.
    pub(crate) fn fold<T: Copy>(&self, mut visit: impl FnMut(Piece<T>) -> Option<T>) -> Option<T> {
        let mut results: Vec<T> = Vec::with_capacity(self.tape.steps.len());
        for step in &self.tape.steps {
            results.push(visit(match (step.fixed, step.node) {
                (None, Node::Input(input)) => Piece::Input(input),
                (None, Node::Unary(function, a)) => Piece::Unary(function, results[a]),
                (None, Node::Binary(operator, a, b)) => {
                    Piece::Binary(operator, results[a], results[b])
                }
                (fixed, _) => Piece::Constant(fixed.unwrap_or(Interval::UNKNOWN)),
            })?);
        }
        results.pop()
    }

    /// Encloses the values on a box. The result is unknown if one of them may be undefined.
    pub(crate) fn enclose(&self, inputs: &[Interval]) -> Interval {
        match self.tape.steps.len() {
            ..=8 => self.enclose_in(&mut [Interval::UNKNOWN; 8], inputs),
            9..=64 => self.enclose_in(&mut [Interval::UNKNOWN; 64], inputs),
            length => self.enclose_in(&mut vec![Interval::UNKNOWN; length], inputs),
        }
    }

    fn enclose_in(&self, slots: &mut [Interval], inputs: &[Interval]) -> Interval {
        for (slot, step) in self.tape.steps.iter().enumerate() {
            slots[slot] = match (step.fixed, step.node) {
                (None, Node::Input(input)) => inputs[input],
                (None, Node::Unary(function, a)) => slots[a].apply(function),
                (None, Node::Binary(operator, a, b)) => slots[a].combine(operator, slots[b]),
                (fixed, _) => fixed.unwrap_or(Interval::UNKNOWN),
            };
        }
        slots[self.tape.steps.len() - 1]
    }

    /// Encloses the values on a box, with each function good to about `bits` relative bits.
    /// Rational expressions are exact at a point.
    pub(crate) fn enclose_precisely(
        &self,
        sides: &[(Value, Value)],
        bits: usize,
    ) -> std::result::Result<Precise, Doubt> {
        // A step that may be undefined doesn't end the loop, since a later one may surely be.
        let mut slots: Vec<Option<Number>> = Vec::with_capacity(self.tape.steps.len());
        for (slot, step) in self.tape.steps.iter().enumerate() {
            let operand = |a: usize| slots[a].as_ref().ok_or(Doubt::Open);
            let result = match step.node {
                Node::Input(input) => Ok(Number::between(sides[input].0, sides[input].1)),
                Node::Constant(index) => Ok(Number::Exact(self.tape.constants[index].clone())),
                Node::Pi => Ok(Number::TimesPi(Rational::ONE)),
                Node::Unary(function, a) => operand(a).and_then(|a| a.apply(function, bits)),
                Node::Binary(operator, a, b) => {
                    operand(a).and_then(|a| a.combine(operator, operand(b)?, bits))
                }
            };
            if let Err(undefined @ Doubt::Undefined(_)) = result {
                return Err(undefined);
            }
            slots.push(result.ok());
            self.tape.last_read_by(slot).for_each(|operand| slots[operand] = None);
        }
        slots.pop().flatten().map(|result| result.into_precise(bits)).ok_or(Doubt::Open)
    }
}

impl FromStr for Target {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        Ok(Self { tape: cancel::without_cancellation(parser::parse(text)?), text: text.to_owned() })
    }
}

/// The text as it was written.
impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(&self.text)
    }
}
