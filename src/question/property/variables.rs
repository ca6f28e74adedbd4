//! The inputs and outputs that a property declares, and their types.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use super::Variable;
use super::tokens::Tokens;
use crate::error::{Result, quote, refuse};
use crate::model::MAX_WIDTH;
use crate::number::{Format, Mode, Overflow, Real, Rounding};

/// Version 1 of VNN-LIB declares scalars one by one, and version 2 a network with its tensors.
#[derive(Default)]
pub(super) struct Variables<'a> {
    scalars: BTreeSet<Variable>,
    tensors: BTreeMap<&'a str, Tensor<'a>>,
    /// The number of elements in all input tensors, and in all output tensors.
    elements: [usize; 2],
}

struct Tensor<'a> {
    /// Its first element. `None` for a hidden tensor, which may be declared but not read.
    first: Option<Variable>,
    shape: Vec<usize>,
    declared: Type<'a>,
    /// The type as the file spells it.
    type_name: &'a str,
}

/// An input or output tensor, in the words of the file.
#[derive(Clone, Debug)]
pub(crate) struct Declaration {
    pub name: String,
    pub is_input: bool,
    pub element_type: String,
    /// That type, if it is a floating-point one.
    pub format: Option<Format>,
    pub is_real: bool,
    pub shape: Vec<usize>,
}

/// The declared type of a variable. The property computes in it, whatever the network runs in.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Type<'a> {
    Real,
    Float(Format),
    /// A type with no rule for rounding, such as `int8`.
    Other(&'a str),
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

    /// Reads `N (declare-input X float32 [1, 5]) (declare-output Y float32 [1, 2])`. The elements
    /// of several inputs, or of several outputs, are numbered in the order of their declarations.
    pub fn declare_network(&mut self, tokens: &mut Tokens<'a>) -> Result<()> {
        if !self.tensors.is_empty() || !self.scalars.is_empty() {
            refuse!("inputs are already declared, and a property can speak of only one network");
        }
        tokens.take()?;
        while tokens.peek() == Some("(") {
            tokens.take()?;
            self.declare_tensor(tokens)?;
            tokens.expect(")")?;
        }
        if self.elements.contains(&0) {
            refuse!("a network needs a `declare-input` and a `declare-output`");
        }
        Ok(())
    }

    fn declare_tensor(&mut self, tokens: &mut Tokens<'a>) -> Result<()> {
        let [inputs, outputs] = &mut self.elements;
        let (first, total) = match tokens.take()? {
            "declare-input" => (Some(Variable::Input(*inputs)), inputs),
            "declare-output" => (Some(Variable::Output(*outputs)), outputs),
            "declare-hidden" => (None, &mut 0),
            other => {
                refuse!("expected `declare-input` or `declare-output`, but found {}", quote(other))
            }
        };
        let (name, type_name, shape) = (tokens.take()?, tokens.take()?, tokens.list()?);
        let size = shape.iter().fold(1, |size, &length| usize::saturating_mul(size, length));
        *total = total.saturating_add(size);
        if size == 0 || *total > MAX_WIDTH {
            refuse!("{} must have from 1 to {MAX_WIDTH} elements", quote(name));
        }
        let tensor = Tensor { first, shape, declared: Type::named(type_name), type_name };
        if self.tensors.insert(name, tensor).is_some() {
            refuse!("{} is declared twice; rename one of them", quote(name));
        }
        // A hidden tensor ends with its name in the ONNX file.
        if first.is_none() { tokens.skip_words() } else { Ok(()) }
    }

    /// The variable that starts with `name`, if there is one. Reads its index, if it has one.
    pub fn find(&self, name: &str, tokens: &mut Tokens) -> Result<Option<(Variable, Type<'a>)>> {
        let Some(Tensor { first, shape, declared, .. }) = self.tensors.get(name) else {
            return match scalar(name) {
                Some(variable) if !self.scalars.contains(&variable) => {
                    refuse!("{name} is not declared; put `(declare-const {name} Real)` before this")
                }
                variable => Ok(variable.map(|variable| (variable, Type::Real))),
            };
        };
        let is_indexed = tokens.peek().is_some_and(|token| token.starts_with('['));
        let index = if is_indexed { tokens.list()? } else { Vec::new() };
        let axes = || index.iter().zip(shape);
        if index.len() != shape.len() || axes().any(|(i, length)| i >= length) {
            refuse!("{} has shape {shape:?}, and no element {index:?}", quote(name));
        }
        let offset = axes().fold(0, |flat, (i, length)| flat * length + i);
        let variable = match first {
            Some(Variable::Input(first)) => Variable::Input(first + offset),
            Some(Variable::Output(first)) => Variable::Output(first + offset),
            None => refuse!(
                "{} is hidden, and only inputs and outputs can be compared; export it as an output",
                quote(name)
            ),
        };
        Ok(Some((variable, *declared)))
    }

    /// The input tensors and then the output tensors, in the order of their elements.
    pub fn declarations(&self) -> Vec<Declaration> {
        let mut tensors: Vec<_> = self.tensors.iter().filter(|(_, t)| t.first.is_some()).collect();
        tensors.sort_by_key(|(_, tensor)| tensor.first);
        let declaration = |(name, tensor): (&&str, &Tensor)| Declaration {
            name: name.to_string(),
            is_input: matches!(tensor.first, Some(Variable::Input(_))),
            element_type: tensor.type_name.to_owned(),
            format: tensor.declared.format(),
            is_real: tensor.declared == Type::Real,
            shape: tensor.shape.clone(),
        };
        tensors.into_iter().map(declaration).collect()
    }

    /// The number of inputs and of outputs. Scalars must run from number 0, without gaps.
    pub fn counts(&self) -> Result<[usize; 2]> {
        if !self.tensors.is_empty() {
            return Ok(self.elements);
        }
        let count = |numbered: fn(usize) -> Variable, letter: char| {
            let count = self.scalars.range(numbered(0)..=numbered(usize::MAX)).count();
            match (0..count.max(1)).find(|&i| !self.scalars.contains(&numbered(i))) {
                Some(i) => {
                    refuse!("{letter}_{i} is missing; add `(declare-const {letter}_{i} Real)`")
                }
                None => Ok(count),
            }
        };
        Ok([count(Variable::Input, 'X')?, count(Variable::Output, 'Y')?])
    }
}

fn scalar(name: &str) -> Option<Variable> {
    let (letter, digits) = name.split_once('_')?;
    let index = digits.parse().ok().filter(|index: &usize| index.to_string() == digits)?;
    match letter {
        "X" => Some(Variable::Input(index)),
        "Y" => Some(Variable::Output(index)),
        _ => None,
    }
}

impl<'a> Type<'a> {
    /// Takes the names of our floats, and ONNX's spellings such as `float` and `float8e5m2`.
    fn named(name: &'a str) -> Self {
        let lowercase = name.to_ascii_lowercase();
        let format = match &*lowercase {
            "real" => return Self::Real,
            "float" => "fp32",
            "float4e2m1" => "e2m1fn",
            other => other.strip_prefix("float8").filter(|r| r.starts_with('e')).unwrap_or(other),
        };
        let float = format.parse().ok().filter(|format: &Format| format.is_float());
        float.map_or(Self::Other(name), Self::Float)
    }

    pub fn format(self) -> Option<Format> {
        if let Self::Float(format) = self { Some(format) } else { None }
    }

    pub fn round(self, constant: &Real) -> Result<Real> {
        let shown = || quote(&constant.readable());
        match self {
            Self::Float(format) => {
                let nearest = Rounding::new(format, Mode::Even);
                let value = Rounding { overflow: Overflow::Nan, ..nearest }.round_real(constant);
                if !value.is_finite() {
                    refuse!("{} overflows its type {self}; declare a wider one", shown());
                }
                Ok(Real::of(value))
            }
            Self::Other(_) if !constant.to_rational().fract().is_zero() => refuse!(
                "{} can't be rounded to the type {self}; write a whole number, \
                 or declare a type such as float32 or real",
                shown()
            ),
            Self::Real | Self::Other(_) => Ok(constant.clone()),
        }
    }
}

impl fmt::Display for Type<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Real => f.write_str("real"),
            Self::Float(format) => format.fmt(f),
            Self::Other(name) => f.write_str(&quote(name)),
        }
    }
}
