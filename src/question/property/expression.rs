//! The sides of a comparison: reading them, rounding their constants, and multiplying them out.

use std::collections::BTreeMap;

use dashu_base::BitTest;
use dashu_ratio::RBig;

use super::Variable;
use super::tokens::{MAX_DEPTH, Tokens};
use super::variables::{Type, Variables};
use crate::error::{Result, quote, refuse};
use crate::number::{Rational, Real};

/// The most bits of a coefficient. Any one constant fits, but a product of many may not.
const MAX_COEFFICIENT_BITS: usize = 1 << 21;

/// An arithmetic expression, as it was written.
pub(super) struct Expression<'a> {
    node: Node<'a>,
    /// The types of the variables in it, each once.
    types: Vec<Type<'a>>,
}

enum Node<'a> {
    Constant(Real),
    Variable(Variable),
    /// `+`, `-`, `*` or `/`, with at least one operand.
    Operation(&'a str, Vec<Expression<'a>>),
}

/// Σ coefficient·variable + constant, in lowest terms.
#[derive(Default)]
pub(super) struct LinearForm {
    terms: BTreeMap<Variable, RBig>,
    constant: RBig,
    /// Whether rounding to a declared type changed one of its constants.
    pub is_rounded: bool,
}

impl<'a> Expression<'a> {
    pub fn read(tokens: &mut Tokens<'a>, variables: &Variables<'a>, depth: usize) -> Result<Self> {
        let token = tokens.take()?;
        if let Some((variable, declared)) = variables.find(token, tokens)? {
            return Ok(Self { node: Node::Variable(variable), types: vec![declared] });
        }
        match token {
            "(" if depth < MAX_DEPTH => Self::read_operation(tokens, variables, depth),
            "(" => refuse!("expressions are nested more than {MAX_DEPTH} deep; flatten them"),
            ")" => refuse!("an operand is missing; a comparison needs two sides"),
            _ if token.starts_with(char::is_alphabetic) => {
                refuse!("{} is neither a number nor a declared variable", quote(token))
            }
            _ => Ok(Self { node: Node::Constant(token.parse()?), types: Vec::new() }),
        }
    }

    /// Reads what follows the opening bracket of `(+ Y_0 1)`.
    fn read_operation(
        tokens: &mut Tokens<'a>,
        variables: &Variables<'a>,
        depth: usize,
    ) -> Result<Self> {
        let operator = tokens.take()?;
        if !matches!(operator, "+" | "-" | "*" | "/") {
            refuse!("unsupported operator {} in a comparison; use +, -, * or /", quote(operator));
        }
        let mut operands = Vec::new();
        let least = if operator == "/" { 2 } else { 1 };
        while operands.len() < least || tokens.peek() != Some(")") {
            operands.push(Self::read(tokens, variables, depth + 1)?);
        }
        tokens.expect(")")?;
        Ok(Self { types: types_in(&operands), node: Node::Operation(operator, operands) })
    }

    /// `self` - `other`, exactly, once each constant is rounded to the type that it meets.
    pub fn minus(&self, other: &Self) -> Result<LinearForm> {
        let types = types_in([self, other]);
        self.multiply_out(&types)?.plus(other.multiply_out(&types)?.negated())
    }

    /// A constant meets the variables of the smallest expression around it that has any. Where
    /// this expression has none, their types are those in `around`.
    fn multiply_out(&self, around: &[Type]) -> Result<LinearForm> {
        let types = if self.types.is_empty() { around } else { &self.types };
        match &self.node {
            Node::Constant(written) => {
                let rounded = round_to_types(written, types)?;
                let (constant, is_rounded) = (rounded.to_rational(), rounded != *written);
                Ok(LinearForm {
                    constant: constant.canonicalize(),
                    is_rounded,
                    ..LinearForm::default()
                })
            }
            &Node::Variable(variable) => {
                Ok(LinearForm { terms: [(variable, RBig::ONE)].into(), ..LinearForm::default() })
            }
            Node::Operation(operator, operands) => {
                let first = operands[0].multiply_out(types)?;
                if *operator == "-" && operands.len() == 1 {
                    return Ok(first.negated());
                }
                operands[1..].iter().try_fold(first, |left, right| {
                    let right = right.multiply_out(types)?;
                    match *operator {
                        "+" => left.plus(right),
                        "-" => left.plus(right.negated()),
                        "*" => left.times(right),
                        _ => left.times(right.reciprocal()?),
                    }
                })
            }
        }
    }
}

fn types_in<'a: 'b, 'b>(parts: impl IntoIterator<Item = &'b Expression<'a>>) -> Vec<Type<'a>> {
    let mut types = Vec::new();
    for &declared in parts.into_iter().flat_map(|part| &part.types) {
        if !types.contains(&declared) {
            types.push(declared);
        }
    }
    types
}

/// A constant may meet several types, provided that they all round it alike.
fn round_to_types(constant: &Real, types: &[Type]) -> Result<Real> {
    let Some((first, others)) = types.split_first() else { return Ok(constant.clone()) };
    let rounded = first.round(constant)?;
    for other in others {
        if other.round(constant)? != rounded {
            refuse!(
                "{} meets both {first} and {other}, which round it differently; \
                 add it to a variable of one type, as in `(<= Y[0] (+ X[0] 0.1))`",
                quote(&constant.readable())
            );
        }
    }
    Ok(rounded)
}

impl LinearForm {
    /// The terms, less the inputs that cancel, and the constant.
    pub fn into_parts(self) -> (Vec<(Variable, Rational)>, Rational) {
        let terms = self.terms.into_iter().filter(|(variable, coefficient)| {
            matches!(variable, Variable::Output(_)) || !coefficient.is_zero()
        });
        (terms.map(|(variable, c)| (variable, c.relax())).collect(), self.constant.relax())
    }

    fn negated(self) -> Self {
        let terms = self.terms.into_iter().map(|(variable, c)| (variable, -c)).collect();
        Self { terms, constant: -self.constant, ..self }
    }

    fn plus(mut self, other: Self) -> Result<Self> {
        for (variable, coefficient) in other.terms {
            let sum = self.terms.entry(variable).or_default();
            *sum = within_limit(&*sum + coefficient)?;
        }
        self.constant = within_limit(self.constant + other.constant)?;
        self.is_rounded |= other.is_rounded;
        Ok(self)
    }

    fn times(self, other: Self) -> Result<Self> {
        let (mut form, factor) = if other.terms.is_empty() { (self, other) } else { (other, self) };
        if !factor.terms.is_empty() {
            refuse!("this comparison is not linear; multiply a variable only by a number");
        }
        for coefficient in form.terms.values_mut().chain([&mut form.constant]) {
            *coefficient = within_limit(&*coefficient * &factor.constant)?;
        }
        form.is_rounded |= factor.is_rounded;
        Ok(form)
    }

    fn reciprocal(self) -> Result<Self> {
        if !self.terms.is_empty() || self.constant.is_zero() {
            refuse!("a comparison can divide only by a number other than zero");
        }
        Ok(Self { constant: RBig::ONE / self.constant, ..self })
    }
}

fn within_limit(number: RBig) -> Result<RBig> {
    if number.numerator().bit_len().max(number.denominator().bit_len()) > MAX_COEFFICIENT_BITS {
        refuse!("a coefficient has more than {MAX_COEFFICIENT_BITS} bits; use shorter numbers");
    }
    Ok(number)
}
