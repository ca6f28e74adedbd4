//! The part of SMT-LIB that VNN-LIB files use.

use super::cases::{Bound, Formula};
use super::tokens::Tokens;
use super::variables::{Side, Variables};
use super::{Condition, Limit, Operand};
use crate::error::{Result, quote, refuse};
use crate::number::Real;

const MAX_DEPTH: usize = 256;

pub(super) struct Script {
    pub inputs: usize,
    pub outputs: usize,
    /// All the assertions together.
    pub formula: Formula,
}

pub(super) fn parse(text: &str) -> Result<Script> {
    let mut parser = Parser { tokens: Tokens::new(text), variables: Variables::default() };
    let assertions = parser.commands().map_err(|e| parser.tokens.blame(e))?;
    if assertions.is_empty() {
        refuse!("nothing is asserted; describe the unsafe case with `(assert …)`");
    }
    let inputs = parser.variables.count(Side::Input)?;
    let outputs = parser.variables.count(Side::Output)?;
    Ok(Script { inputs, outputs, formula: Formula::join(true, assertions) })
}

enum Term {
    Input(usize),
    Other(Operand),
}

struct Parser<'a> {
    tokens: Tokens<'a>,
    variables: Variables<'a>,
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
                | "get-model" | "exit" => {
                    while !matches!(self.tokens.peek(), Some("(" | ")")) {
                        self.tokens.take()?;
                    }
                }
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
            "true" => return Ok(Formula::join(holds, Vec::new())),
            "false" => return Ok(Formula::join(!holds, Vec::new())),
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
            operator @ ("<=" | "<" | ">=" | ">" | "=") => self.comparison(operator, holds)?,
            other => refuse!(
                "unsupported operator {}; use and, or, not, <=, <, >=, > or =",
                quote(other)
            ),
        };
        self.tokens.expect(")")?;
        Ok(formula)
    }

    /// A chain such as `0 X_0 1`, in which each term is compared with the next.
    fn comparison(&mut self, operator: &str, holds: bool) -> Result<Formula> {
        let strict = !operator.ends_with('=');
        let ordered = |low: &Term, high: &Term| {
            if holds { below(low, high, strict) } else { below(high, low, !strict) }
        };
        let mut parts = Vec::new();
        let mut left = self.term()?;
        while parts.is_empty() || self.tokens.peek() != Some(")") {
            let right = self.term()?;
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

    fn term(&mut self) -> Result<Term> {
        let token = self.tokens.take()?;
        let constant = |number| Term::Other(Operand::Constant(number));
        match self.variables.find(token, &mut self.tokens)? {
            Some((Side::Input, input)) => Ok(Term::Input(input)),
            Some((Side::Output, output)) => Ok(Term::Other(Operand::Output(output))),
            None if token == "(" => self.negative_number().map(constant),
            None if token == ")" => refuse!("a comparison needs two sides"),
            None if token.starts_with(char::is_alphabetic) => {
                refuse!("{} is neither a number nor a declared variable", quote(token))
            }
            None => token.parse().map(constant),
        }
    }

    /// The rest of `(- 1.5)`.
    fn negative_number(&mut self) -> Result<Real> {
        let start = self.tokens;
        if self.tokens.take()? == "-"
            && let Ok(number) = self.tokens.take()?.parse::<Real>()
            && self.tokens.take()? == ")"
        {
            return Ok(-number);
        }
        self.tokens = start;
        refuse!("arithmetic is not supported; compare a variable with a number, or two outputs")
    }
}

fn below(low: &Term, high: &Term, strict: bool) -> Result<Formula> {
    let bound = |input: &usize, is_upper, at: &Real| {
        Formula::Input(Bound { input: *input, is_upper, limit: Limit { at: at.clone(), strict } })
    };
    Ok(match (low, high) {
        (Term::Input(input), Term::Other(Operand::Constant(at))) => bound(input, true, at),
        (Term::Other(Operand::Constant(at)), Term::Input(input)) => bound(input, false, at),
        (Term::Other(left), Term::Other(right)) => {
            Formula::Output(Condition::Below { left: left.clone(), right: right.clone(), strict })
        }
        _ => refuse!("an input can be compared only with a number, since inputs range over boxes"),
    })
}
