//! The inputs and outputs that a property declares.

use std::collections::BTreeSet;

use super::tokens::Tokens;
use crate::error::{Result, quote, refuse};
use crate::model::MAX_WIDTH;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Side {
    Input,
    Output,
}

/// Version 1 of VNN-LIB declares scalars one by one, and version 2 a network with its tensors.
#[derive(Default)]
pub(super) struct Variables<'a> {
    scalars: BTreeSet<(Side, usize)>,
    tensors: Vec<Tensor<'a>>,
}

struct Tensor<'a> {
    side: Side,
    name: &'a str,
    shape: Vec<usize>,
}

impl<'a> Variables<'a> {
    /// Reads a name such as `X_0`, and then the tokens of its `sort`.
    pub fn declare_scalar(&mut self, tokens: &mut Tokens, sort: &[&str]) -> Result<()> {
        let name = tokens.take()?;
        let Some(variable) = scalar(name).filter(|_| self.tensors.is_empty()) else {
            refuse!(
                "can't declare {}: declare X_0, X_1, … and Y_0, Y_1, …, or one network",
                quote(name)
            );
        };
        if !self.scalars.insert(variable) {
            refuse!("{name} is declared twice; remove one declaration");
        }
        sort.iter().try_for_each(|token| tokens.expect(token))
    }

    /// Reads `N (declare-input X float32 [1, 5]) (declare-output Y float32 [1, 2])`.
    pub fn declare_network(&mut self, tokens: &mut Tokens<'a>) -> Result<()> {
        if !self.tensors.is_empty() || !self.scalars.is_empty() {
            refuse!("inputs are already declared, and a property can speak of only one network");
        }
        tokens.take()?;
        for (side, keyword) in [(Side::Input, "declare-input"), (Side::Output, "declare-output")] {
            tokens.expect("(")?;
            if tokens.take()? != keyword {
                refuse!("a network needs one `declare-input`, then one `declare-output`");
            }
            // The type is passed over, since the run chooses the arithmetic.
            let (name, _, shape) = (tokens.take()?, tokens.take()?, tokens.list()?);
            if !(1..=MAX_WIDTH).contains(&shape.iter().fold(1, |n, &m| usize::saturating_mul(n, m)))
            {
                refuse!("{} must have from 1 to {MAX_WIDTH} elements", quote(name));
            }
            if self.tensors.iter().any(|tensor| tensor.name == name) {
                refuse!("{} is declared twice; rename the output", quote(name));
            }
            self.tensors.push(Tensor { side, name, shape });
            tokens.expect(")")?;
        }
        Ok(())
    }

    /// The variable that starts with `name`, if there is one. Reads its index, if it has one.
    pub fn find(&self, name: &str, tokens: &mut Tokens) -> Result<Option<(Side, usize)>> {
        if let Some(Tensor { side, shape, .. }) = self.tensors.iter().find(|t| t.name == name) {
            let is_indexed = tokens.peek().is_some_and(|token| token.starts_with('['));
            let index = if is_indexed { tokens.list()? } else { Vec::new() };
            let axes = || index.iter().zip(shape);
            if index.len() != shape.len() || axes().any(|(i, length)| i >= length) {
                refuse!("{} has shape {shape:?}, and no element {index:?}", quote(name));
            }
            return Ok(Some((*side, axes().fold(0, |flat, (i, length)| flat * length + i))));
        }
        match scalar(name) {
            Some(variable) if !self.scalars.contains(&variable) => {
                refuse!("{name} is not declared; put `(declare-const {name} Real)` before this")
            }
            variable => Ok(variable),
        }
    }

    /// How many there are. Scalars must run from number 0, without gaps.
    pub fn count(&self, side: Side) -> Result<usize> {
        if let Some(tensor) = self.tensors.iter().find(|tensor| tensor.side == side) {
            return Ok(tensor.shape.iter().product());
        }
        let count = self.scalars.range((side, 0)..=(side, usize::MAX)).count();
        let letter = if side == Side::Input { 'X' } else { 'Y' };
        match (0..count.max(1)).find(|&i| !self.scalars.contains(&(side, i))) {
            Some(i) => refuse!("{letter}_{i} is missing; add `(declare-const {letter}_{i} Real)`"),
            None => Ok(count),
        }
    }
}

fn scalar(name: &str) -> Option<(Side, usize)> {
    let (side, digits) = match name.split_once('_')? {
        ("X", digits) => (Side::Input, digits),
        ("Y", digits) => (Side::Output, digits),
        _ => return None,
    };
    Some((side, digits.parse().ok().filter(|index: &usize| index.to_string() == digits)?))
}
