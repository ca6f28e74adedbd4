//! VNN-LIB properties: boxes of inputs, each with what would be unsafe in it.

mod cases;
mod condition;
mod expression;
mod shapes;
mod syntax;
mod term;
#[cfg(test)]
mod tests;
mod threshold;
mod tokens;
mod variables;

use std::fmt;
use std::path::Path;
use std::str::FromStr;

pub(crate) use condition::{Comparison, Condition, Operand, Variable};
pub(crate) use term::{Enclosure, Term};
pub(crate) use variables::Declaration;

use super::grid::check_input_count;
use crate::error::{Error, Result};
use crate::files::{self, Source};
use crate::number::{Rational, Real};

/// A VNN-LIB formula, which describes the unsafe case: a network has the property where no
/// input satisfies it.
///
/// ```
/// let property: everyfloat::Property = "
///     (declare-const X_0 Real) (declare-const Y_0 Real)
///     (assert (<= 0 X_0 1)) (assert (> Y_0 2.5))"
///     .parse()?;
/// assert_eq!((property.inputs(), property.outputs()), (1, 1));
/// # Ok::<(), everyfloat::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Property {
    pub(crate) inputs: usize,
    pub(crate) outputs: usize,
    /// Empty in version 1 of VNN-LIB, which declares scalars.
    pub(crate) tensors: Vec<Declaration>,
    /// The file as it was written, by whose hash a report names the property.
    pub(crate) text: String,
    /// In file order. Each has real points, and bounds of its own.
    pub(crate) cases: Vec<Case>,
    /// Whether rounding to a declared type changed some constant.
    pub(crate) rounds_constants: bool,
    /// Whether some operation is rounded to a declared type.
    pub(crate) rounds_operations: bool,
    /// The file that it was read from.
    pub(crate) source: Option<Source>,
}

/// A box of inputs, and what is unsafe in it.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Case {
    /// One for each input.
    pub bounds: Vec<Bounds>,
    pub unsafe_when: Condition,
}

/// The range of one input. `None` leaves that end open.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Bounds {
    pub lo: Option<Limit>,
    pub hi: Option<Limit>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Limit {
    pub at: Rational,
    /// Whether `at` itself is left out.
    pub strict: bool,
}

impl Property {
    /// Reads a VNN-LIB file.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let (bytes, facts) = files::read_as("property", path)?;
        let property = Self::from_str(&files::decode(&files::unpack(bytes, path)?));
        let source = Some(Source::read("the property", path, facts));
        Ok(Self { source, ..property.map_err(|e| e.at(path.display()))? })
    }

    /// The number of inputs that it declares.
    pub fn inputs(&self) -> usize {
        self.inputs
    }

    /// The number of outputs that it declares.
    pub fn outputs(&self) -> usize {
        self.outputs
    }
}

impl FromStr for Property {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let syntax::Script { inputs, outputs, tensors, formula, rounded } = syntax::parse(text)?;
        check_input_count(inputs)?;
        let cases = cases::split(&formula, inputs)?;
        Ok(Self {
            inputs,
            outputs,
            tensors,
            text: text.to_owned(),
            cases,
            rounds_constants: rounded.constants,
            rounds_operations: rounded.operations,
            source: None,
        })
    }
}

/// For messages: a decimal where there is one, and otherwise a fraction.
impl fmt::Display for Limit {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match Real::of_rational(&self.at) {
            Some(number) => f.write_str(&number.readable()),
            None => self.at.clone().canonicalize().fmt(f),
        }
    }
}
