//! The commands and formulas of VNN-LIB, which is a part of SMT-LIB.

use std::sync::Arc;

use dashu_base::Sign;

use super::cases::{Bound, Formula};
use super::expression::Expression;
use super::tokens::{MAX_DEPTH, Tokens};
use super::variables::{Declaration, Variables};
use super::{Comparison, Condition, Limit, Variable};
use crate::error::{Result, quote, refuse};

pub(super) struct Script {
    pub inputs: usize,
    pub outputs: usize,
    pub tensors: Vec<Declaration>,
    /// All the assertions together.
    pub formula: Formula,
    /// Whether rounding to a declared type changed some constant.
    pub rounds_constants: bool,
}

pub(super) fn parse(text: &str) -> Result<Script> {
    let (tokens, variables) = (Tokens::new(text), Variables::default());
    let mut parser = Parser { tokens, variables, rounds_constants: false };
    let assertions = parser.commands().map_err(|e| parser.tokens.blame(e))?;
    if assertions.is_empty() {
        refuse!("nothing is asserted; describe the unsafe case with `(assert …)`");
    }
    let [inputs, outputs] = parser.variables.counts()?;
    let formula = Formula::join(true, assertions);
    let tensors = parser.variables.declarations();
    Ok(Script { inputs, outputs, tensors, formula, rounds_constants: parser.rounds_constants })
}

struct Parser<'a> {
    tokens: Tokens<'a>,
    variables: Variables<'a>,
    rounds_constants: bool,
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
                true => self.below(low, high, strict),
                false => self.below(high, low, !strict),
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
    fn below(&mut self, low: &Expression, high: &Expression, strict: bool) -> Result<Formula> {
        let difference = high.minus(low)?;
        self.rounds_constants |= difference.is_rounded;
        let (terms, constant) = difference.into_parts();
        Ok(match &terms[..] {
            [] if constant.is_zero() => Formula::constant(!strict),
            [] => Formula::constant(constant.sign() == Sign::Positive),
            [(Variable::Input(input), coefficient)] => Formula::Bound(Bound {
                input: *input,
                is_upper: coefficient.sign() == Sign::Negative,
                limit: Limit { at: -constant / coefficient, strict },
            }),
            _ => {
                let comparison = Comparison::new(terms, constant, strict);
                Formula::Condition(Condition::Compare(Arc::new(comparison)))
            }
        })
    }
}
