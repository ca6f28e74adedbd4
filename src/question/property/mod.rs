//! VNN-LIB properties: boxes of inputs, each with the outputs that would be unsafe in it.

mod cases;
mod syntax;
#[cfg(test)]
mod tests;
mod tokens;
mod variables;

use std::path::Path;
use std::str::FromStr;

use crate::error::{Error, Result};
use crate::files;
use crate::number::Real;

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
    /// The source.
    pub(crate) text: String,
    /// In file order. There is at least one; each has real points, and bounds of its own.
    pub(crate) cases: Vec<Case>,
}

/// A box of inputs, and what is unsafe in it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Case {
    /// One for each input.
    pub bounds: Vec<Bounds>,
    pub unsafe_when: Condition,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Bounds {
    pub lo: Option<Limit>,
    pub hi: Option<Limit>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Limit {
    pub at: Real,
    /// Whether `at` itself is left out.
    pub strict: bool,
}

/// A statement about the outputs.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Condition {
    /// True if empty.
    All(Vec<Condition>),
    /// False if empty.
    Any(Vec<Condition>),
    /// `left` ≤ `right`, or < if `strict`.
    Below { left: Operand, right: Operand, strict: bool },
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Operand {
    Output(usize),
    Constant(Real),
}

impl Property {
    /// Reads a VNN-LIB file.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        files::decode(&files::read(path)?).parse().map_err(|e: Error| e.at(path.display()))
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
        let syntax::Script { inputs, outputs, formula } = syntax::parse(text)?;
        let cases = cases::split(&formula, inputs)?;
        Ok(Self { inputs, outputs, text: text.to_owned(), cases })
    }
}

impl Condition {
    fn all(parts: Vec<Self>) -> Self {
        <[Self; 1]>::try_from(parts).map_or_else(Self::All, |[only]| only)
    }

    fn any(parts: Vec<Self>) -> Self {
        <[Self; 1]>::try_from(parts).map_or_else(Self::Any, |[only]| only)
    }

    fn size(&self) -> usize {
        match self {
            Self::All(parts) | Self::Any(parts) => 1 + parts.iter().map(Self::size).sum::<usize>(),
            Self::Below { .. } => 1,
        }
    }
}
