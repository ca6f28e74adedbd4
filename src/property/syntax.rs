//! The part of SMT-LIB that VNN-LIB files use.

use std::collections::BTreeSet;

use super::cases::{Bound, Formula};
use super::{Condition, Limit, Operand};
use crate::error::{Error, Result, quote, refuse};
use crate::float::Real;

const MAX_DEPTH: usize = 256;

pub(super) struct Script {
    pub inputs: usize,
    pub outputs: usize,
    /// All the assertions together.
    pub formula: Formula,
}

pub(super) fn parse(text: &str) -> Result<Script> {
    let mut parser = Parser { rest: text, blamed: text, declared: BTreeSet::new() };
    let assertions = parser.commands().map_err(|e| {
        let before = &text[..text.len() - parser.blamed.len()];
        let column = before.chars().rev().take_while(|&c| c != '\n').count() + 1;
        e.at(format_args!("line {}, column {column}", before.matches('\n').count() + 1))
    })?;
    let (inputs, outputs) = (parser.count('X')?, parser.count('Y')?);
    if assertions.is_empty() {
        refuse!("nothing is asserted; describe the unsafe case with `(assert …)`");
    }
    Ok(Script { inputs, outputs, formula: Formula::join(true, assertions) })
}

enum Term {
    Input(usize),
    Other(Operand),
}

struct Parser<'a> {
    rest: &'a str,
    /// The text from the place that an error would point to.
    blamed: &'a str,
    declared: BTreeSet<(char, usize)>,
}

impl<'a> Parser<'a> {
    fn commands(&mut self) -> Result<Vec<Formula>> {
        let mut assertions = Vec::new();
        while self.peek().is_some() {
            self.expect("(")?;
            match self.next()? {
                "assert" => assertions.push(self.formula(true, 0)?),
                "declare-const" => self.declare(&[])?,
                "declare-fun" => self.declare(&["(", ")"])?,
                "set-logic" | "set-info" | "set-option" | "check-sat" | "get-model" | "exit" => {
                    while !matches!(self.peek(), Some("(" | ")")) {
                        self.next()?;
                    }
                }
                "vnnlib-version" | "declare-network" => refuse!(
                    "this is VNN-LIB 2; write version 1, which declares X_0, X_1, … and Y_0, Y_1, …"
                ),
                other => refuse!(
                    "unknown command {}; a property has `declare-const` and `assert`",
                    quote(other)
                ),
            }
            self.expect(")")?;
        }
        Ok(assertions)
    }

    fn declare(&mut self, before_sort: &[&str]) -> Result<()> {
        let name = self.next()?;
        let Some(variable) = variable(name) else {
            refuse!("{} is neither an input X_0, X_1, … nor an output Y_0, Y_1, …", quote(name));
        };
        if !self.declared.insert(variable) {
            refuse!("{name} is declared twice; remove one declaration");
        }
        before_sort.iter().chain(&["Real"]).try_for_each(|token| self.expect(token))
    }

    /// How many inputs or outputs are declared, which must be all from number 0 on.
    fn count(&self, letter: char) -> Result<usize> {
        let count = self.declared.range((letter, 0)..=(letter, usize::MAX)).count();
        match (0..count.max(1)).find(|&i| !self.declared.contains(&(letter, i))) {
            Some(i) => refuse!("{letter}_{i} is missing; add `(declare-const {letter}_{i} Real)`"),
            None => Ok(count),
        }
    }

    /// The next formula if `holds`, and otherwise its negation.
    fn formula(&mut self, holds: bool, depth: usize) -> Result<Formula> {
        match self.next()? {
            "(" if depth < MAX_DEPTH => {}
            "(" => refuse!("formulas are nested more than {MAX_DEPTH} deep; flatten them"),
            "true" => return Ok(Formula::join(holds, Vec::new())),
            "false" => return Ok(Formula::join(!holds, Vec::new())),
            other => refuse!("expected a formula such as `(<= X_0 1)`, but found {}", quote(other)),
        }
        let formula = match self.next()? {
            "not" => self.formula(!holds, depth + 1)?,
            operator @ ("and" | "or") => {
                let mut parts = vec![self.formula(holds, depth + 1)?];
                while self.peek() != Some(")") {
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
        self.expect(")")?;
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
        while parts.is_empty() || self.peek() != Some(")") {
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
        let token = self.next()?;
        let constant = |number| Term::Other(Operand::Constant(number));
        match variable(token) {
            Some(variable) if !self.declared.contains(&variable) => {
                refuse!("{token} is not declared; put `(declare-const {token} Real)` before this")
            }
            Some(('X', input)) => Ok(Term::Input(input)),
            Some((_, output)) => Ok(Term::Other(Operand::Output(output))),
            None if token == "(" => self.negative_number().map(constant),
            None if token == ")" => refuse!("a comparison needs two sides"),
            None => token.parse().map(constant),
        }
    }

    /// The rest of `(- 1.5)`.
    fn negative_number(&mut self) -> Result<Real> {
        let start = self.blamed;
        if self.next()? == "-"
            && let Ok(number) = self.next()?.parse::<Real>()
            && self.next()? == ")"
        {
            return Ok(-number);
        }
        self.blamed = start;
        refuse!("arithmetic is not supported; compare a variable with a number, or two outputs")
    }

    fn expect(&mut self, wanted: &str) -> Result<()> {
        match self.next()? {
            token if token == wanted => Ok(()),
            token => refuse!("expected `{wanted}`, but found {}", quote(token)),
        }
    }

    fn next(&mut self) -> Result<&'a str> {
        let cut_short = || Error::input("the file ends inside a formula; is a `)` missing?");
        let token = self.peek().ok_or_else(cut_short)?;
        (self.blamed, self.rest) = (self.rest, &self.rest[token.len()..]);
        Ok(token)
    }

    /// Skips white space and comments, and shows the bracket or word after them.
    fn peek(&mut self) -> Option<&'a str> {
        self.rest = self.rest.trim_start();
        while self.rest.starts_with(';') {
            self.rest = self.rest.trim_start_matches(|c| c != '\n' && c != '\r').trim_start();
        }
        let ends_word = |c: char| c.is_whitespace() || matches!(c, '(' | ')' | ';');
        self.rest.get(..self.rest.find(ends_word).unwrap_or(self.rest.len()).max(1))
    }
}

/// The letter and the number of a name such as `X_3`.
fn variable(name: &str) -> Option<(char, usize)> {
    let letter = name.chars().next().filter(|letter| matches!(letter, 'X' | 'Y'))?;
    let digits = name[1..].strip_prefix('_')?;
    Some((letter, digits.parse().ok().filter(|index: &usize| index.to_string() == digits)?))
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
