//! The sides of a comparison: reading them, and multiplying out what their types leave exact.

use std::collections::BTreeMap;

use dashu_base::BitTest;
use dashu_ratio::RBig;

use super::term::Step;
use super::tokens::{MAX_DEPTH, Tokens};
use super::variables::{Type, Variables};
use super::{Term, Variable};
use crate::error::{Result, quote, refuse};
use crate::number::{Binary, Format, Mode, Overflow, Rational, Real, Rounding, Value};

/// The most bits of a coefficient. Any one constant fits, but a product of many may not.
const MAX_COEFFICIENT_BITS: usize = 1 << 21;

const NOT_LINEAR: &str = "this comparison is not linear; multiply a variable only by a number";
const BAD_DIVISOR: &str = "a comparison can divide only by a number other than zero";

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

/// Σ coefficient·term + constant, in lowest terms.
#[derive(Default)]
pub(super) struct LinearForm {
    variables: BTreeMap<Variable, RBig>,
    /// The terms that are more than a variable.
    terms: Vec<(Term, RBig)>,
    constant: RBig,
}

/// What the declared types of a property do.
#[derive(Clone, Copy, Default)]
pub(super) struct Rounded {
    /// They change some constant.
    pub constants: bool,
    /// They round some operation.
    pub operations: bool,
}

/// The result of an expression of one floating-point type.
enum Typed {
    Constant(Value),
    Term(Term),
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

    /// The type of all of its variables, if they have one and that rounds.
    pub fn format(&self) -> Option<Format> {
        format_of(&self.types)
    }

    /// `self` - `other`, exactly, once each is worked out as its types say.
    pub fn minus(&self, other: &Self, rounded: &mut Rounded) -> Result<LinearForm> {
        let types = types_in([self, other]);
        self.multiply_out(&types, rounded)?.plus(other.multiply_out(&types, rounded)?.negated())
    }

    /// A constant meets the variables of the smallest expression around it that has any. Where
    /// this expression has none, their types are those in `around`.
    ///
    /// The standard has no operation on mixed types. Here that is exact, as one on reals is.
    fn multiply_out(&self, around: &[Type], rounded: &mut Rounded) -> Result<LinearForm> {
        let types = if self.types.is_empty() { around } else { &self.types };
        match (&self.node, format_of(types)) {
            (Node::Constant(written), _) => {
                Ok(LinearForm::constant(round_to_types(written, types, rounded)?.to_rational()))
            }
            (&Node::Variable(variable), _) => Ok(LinearForm {
                variables: [(variable, RBig::ONE)].into(),
                ..LinearForm::default()
            }),
            (Node::Operation(operator, operands), _) if operands.len() == 1 => {
                let form = operands[0].multiply_out(types, rounded)?;
                Ok(if *operator == "-" { form.negated() } else { form })
            }
            (Node::Operation(..), Some(format)) => Ok(match self.compute_in(format, rounded)? {
                Typed::Constant(value) => LinearForm::constant(value.to_rational()),
                Typed::Term(term) => {
                    LinearForm { terms: vec![(term, RBig::ONE)], ..LinearForm::default() }
                }
            }),
            (Node::Operation(operator, operands), None) => {
                let first = operands[0].multiply_out(types, rounded)?;
                operands[1..].iter().try_fold(first, |left, right| {
                    let right = right.multiply_out(types, rounded)?;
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

    /// Operands are taken from the left, but the standard defines `(- a b c)` as a - (b + c).
    fn compute_in(&self, format: Format, rounded: &mut Rounded) -> Result<Typed> {
        let (operator, operands) = match &self.node {
            Node::Constant(written) => {
                let constant = round_to_types(written, &[Type::Float(format)], rounded)?;
                return Ok(Typed::Constant(format.round(&constant)));
            }
            &Node::Variable(variable) => return Ok(Typed::Term(variable.into())),
            Node::Operation(operator, operands) => (*operator, operands),
        };
        rounded.operations |= operands.len() > 1;
        let mut fold = |operator, operands: &[Self]| {
            let first = operands[0].compute_in(format, rounded)?;
            operands[1..].iter().try_fold(first, |left, right| {
                left.combine(operator, right.compute_in(format, rounded)?, format)
            })
        };
        match (operator, operands.split_at(1)) {
            ("-", (only, [])) => Ok(fold(Binary::Add, only)?.negated()),
            ("-", (first, rest)) => {
                let (first, rest) = (fold(Binary::Add, first)?, fold(Binary::Add, rest)?);
                first.combine(Binary::Add, rest.negated(), format)
            }
            ("+", _) => fold(Binary::Add, operands),
            ("*", _) => fold(Binary::Mul, operands),
            _ => fold(Binary::Div, operands),
        }
    }
}

impl Typed {
    fn negated(self) -> Self {
        match self {
            Self::Constant(value) => Self::Constant(-value),
            Self::Term(term) => Self::Term(term.then(Step::Negate)),
        }
    }

    /// `operator` is `Add`, `Mul` or `Div`.
    fn combine(self, operator: Binary, other: Self, format: Format) -> Result<Self> {
        let is_divisor = matches!(other, Self::Constant(value) if !value.is_zero());
        Ok(match (self, other) {
            _ if operator == Binary::Div && !is_divisor => refuse!("{BAD_DIVISOR}"),
            (Self::Constant(a), Self::Constant(b)) => {
                let nearest =
                    Rounding { overflow: Overflow::Nan, ..Rounding::new(format, Mode::Even) };
                match operator.apply(a, b, &nearest) {
                    value if value.is_finite() => Self::Constant(value),
                    _ => {
                        refuse!("these constants overflow their type {format}; declare a wider one")
                    }
                }
            }
            (Self::Term(term), Self::Constant(c)) | (Self::Constant(c), Self::Term(term)) => {
                Self::Term(term.then(Step::With(operator, c, format)))
            }
            (Self::Term(a), Self::Term(b)) if operator == Binary::Add => {
                Self::Term(a.then(Step::Add(b, format)))
            }
            (Self::Term(_), Self::Term(_)) => refuse!("{NOT_LINEAR}"),
        })
    }
}

fn format_of(types: &[Type]) -> Option<Format> {
    if let [only] = types { only.format() } else { None }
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
fn round_to_types(constant: &Real, types: &[Type], changes: &mut Rounded) -> Result<Real> {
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
    changes.constants |= rounded != *constant;
    Ok(rounded)
}

impl LinearForm {
    fn constant(number: Rational) -> Self {
        Self { constant: number.canonicalize(), ..Self::default() }
    }

    /// The terms, less the inputs that cancel, and the constant.
    pub fn into_parts(self) -> (Vec<(Term, Rational)>, Rational) {
        let variables = self.variables.into_iter().filter(|(variable, coefficient)| {
            matches!(variable, Variable::Output(_)) || !coefficient.is_zero()
        });
        let terms = variables.map(|(variable, c)| (variable.into(), c)).chain(self.terms);
        (terms.map(|(term, c)| (term, c.relax())).collect(), self.constant.relax())
    }

    fn is_constant(&self) -> bool {
        self.variables.is_empty() && self.terms.is_empty()
    }

    fn numbers(&mut self) -> impl Iterator<Item = &mut RBig> {
        let of_terms = self.terms.iter_mut().map(|(_, coefficient)| coefficient);
        self.variables.values_mut().chain(of_terms).chain([&mut self.constant])
    }

    fn negated(mut self) -> Self {
        self.numbers().for_each(|number| *number = -&*number);
        self
    }

    fn plus(mut self, other: Self) -> Result<Self> {
        for (variable, coefficient) in other.variables {
            let sum = self.variables.entry(variable).or_default();
            *sum = within_limit(&*sum + coefficient)?;
        }
        self.terms.extend(other.terms);
        self.constant = within_limit(self.constant + other.constant)?;
        Ok(self)
    }

    fn times(self, other: Self) -> Result<Self> {
        let (mut form, factor) = if other.is_constant() { (self, other) } else { (other, self) };
        if !factor.is_constant() {
            refuse!("{NOT_LINEAR}");
        }
        for number in form.numbers() {
            *number = within_limit(&*number * &factor.constant)?;
        }
        Ok(form)
    }

    fn reciprocal(self) -> Result<Self> {
        if !self.is_constant() || self.constant.is_zero() {
            refuse!("{BAD_DIVISOR}");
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
