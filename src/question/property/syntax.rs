//! The commands and formulas of VNN-LIB, which is a part of SMT-LIB.

use std::sync::Arc;

use dashu_base::Sign;

use super::cases::Formula;
use super::expression::{Expression, Rounded};
use super::threshold::as_bound;
use super::tokens::{MAX_DEPTH, Tokens};
use super::variables::{Declaration, Variables};
use super::{Comparison, Condition};
use crate::error::{Result, quote, refuse};

pub(super) struct Script {
    pub inputs: usize,
    pub outputs: usize,
    pub tensors: Vec<Declaration>,
    /// All the assertions together.
    pub formula: Formula,
    pub rounded: Rounded,
}

pub(super) fn parse(text: &str) -> Result<Script> {
    let (tokens, variables) = (Tokens::new(text), Variables::default());
    let mut parser = Parser { tokens, variables, rounded: Rounded::default() };
    let assertions = parser.commands().map_err(|e| parser.tokens.blame(e))?;
    if assertions.is_empty() {
        refuse!("nothing is asserted; describe the unsafe case with `(assert …)`");
    }
    let [inputs, outputs] = parser.variables.counts()?;
    let formula = Formula::join(true, assertions);
    let tensors = parser.variables.declarations();
    Ok(Script { inputs, outputs, tensors, formula, rounded: parser.rounded })
}

struct Parser<'a> {
    tokens: Tokens<'a>,
    variables: Variables<'a>,
    rounded: Rounded,
}

impl Parser<'_> {
    fn commands(&mut self) -> Result<Vec<Formula>> {
        let mut assertions = Vec::new();
        while self.tokens.peek().is_some() {
            self.tokens.expect("(")?;
            match self.tokens.take()? {
                "assert" => assertions.push(self.formula(true, 0)?),
                "declare-const" => self.variables.declare_scalar(&mut self.tokens, &["Real"])?,
                "declare-fun" => {
                    self.variables.declare_scalar(&mut self.tokens, &["(", ")", "Real"])?;
                }
                "declare-network" => self.variables.declare_network(&mut self.tokens)?,
                "vnnlib-version" | "set-logic" | "set-info" | "set-option" | "check-sat"
                | "get-model" | "exit" => self.tokens.skip_words()?,
                other => refuse!(
                    "unknown command {}; a property has `declare-const` and `assert`",
                    quote(other)
                ),
            }
            self.tokens.expect(")")?;
        }
        Ok(assertions)
    }

    /// The next formula if `holds`, and otherwise its negation.
    fn formula(&mut self, holds: bool, depth: usize) -> Result<Formula> {
        match self.tokens.take()? {
            "(" if depth < MAX_DEPTH => {}
            "(" => refuse!("formulas are nested more than {MAX_DEPTH} deep; flatten them"),
            "true" => return Ok(Formula::constant(holds)),
            "false" => return Ok(Formula::constant(!holds)),
            other => refuse!("expected a formula such as `(<= X_0 1)`, but found {}", quote(other)),
        }
        let formula = match self.tokens.take()? {
            "not" => self.formula(!holds, depth + 1)?,
            operator @ ("and" | "or") => {
                let mut parts = vec![self.formula(holds, depth + 1)?];
                while self.tokens.peek() != Some(")") {
                    parts.push(self.formula(holds, depth + 1)?);
                }
                Formula::join((operator == "and") == holds, parts)
            }
            operator @ ("<=" | "<" | ">=" | ">" | "=" | "==") => self.chain(operator, holds)?,
            "!=" => self.chain("!=", !holds)?,
            other => refuse!(
                "unsupported operator {}; use and, or, not, <=, <, >=, >, == or !=",
                quote(other)
            ),
        };
        self.tokens.expect(")")?;
        Ok(formula)
    }

    /// A chain such as `0 X_0 1`, in which each side is compared with the next. An equation is
    /// two inequalities, and `!=` is read as an equation of two sides that the caller negates.
    fn chain(&mut self, operator: &str, holds: bool) -> Result<Formula> {
        let strict = !operator.ends_with('=');
        let mut parts = Vec::new();
        let mut left = Expression::read(&mut self.tokens, &self.variables, 0)?;
        while parts.is_empty() || (operator != "!=" && self.tokens.peek() != Some(")")) {
            let right = Expression::read(&mut self.tokens, &self.variables, 0)?;
            let mut ordered = |low, high| match holds {
                true => self.below([low, high], strict, false),
                false => self.below([high, low], !strict, true),
            };
            if !operator.starts_with('>') {
                parts.push(ordered(&left, &right)?);
            }
            if !operator.starts_with('<') {
                parts.push(ordered(&right, &left)?);
            }
            left = right;
        }
        Ok(if parts.len() == 1 { parts.remove(0) } else { Formula::join(holds, parts) })
    }

    /// `low` ≤ `high`, or < if `strict`. A comparison that reads just one input bounds the box.
    fn below(
        &mut self,
        [low, high]: [&Expression; 2],
        strict: bool,
        is_negation: bool,
    ) -> Result<Formula> {
        let (terms, constant) = high.minus(low, &mut self.rounded)?.into_parts();
        if terms.is_empty() {
            let is_above = constant.sign() == Sign::Positive;
            return Ok(Formula::constant(if constant.is_zero() { !strict } else { is_above }));
        }
        let comparison =
            Comparison { holds_for_nan: is_negation, ..Comparison::new(terms, constant, strict) };
        let bound = as_bound(&comparison, low.format().or(high.format()));
        Ok(bound.unwrap_or_else(|| Formula::Condition(Condition::Compare(Arc::new(comparison)))))
    }
}
