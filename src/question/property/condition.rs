//! What is unsafe within a box: a tree of comparisons, each an exact linear form.

use std::sync::Arc;

use crate::number::enclosure::Interval;
use crate::number::{Format, Mode, Rational, Rounding, Value};

/// A statement about a grid point and the network's outputs there. It has no negations.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Condition {
    /// True if empty.
    All(Vec<Condition>),
    /// False if empty.
    Any(Vec<Condition>),
    /// Boxes share the comparisons that the file asserts for all of them.
    Compare(Arc<Comparison>),
}

/// The statement that a linear form is at least zero, or above zero if `strict`.
///
/// The form is Σ coefficient·variable + constant. It is the difference of the two sides as they
/// were written, never rescaled, and its value at a point is the comparison's *margin*.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Comparison {
    /// Inputs come first, and each variable comes once. An output that cancels, as in `Y_0 - Y_0`,
    /// stays with a coefficient of zero, because the property still reads it.
    pub terms: Vec<(Variable, Coefficient)>,
    pub constant: Coefficient,
    pub strict: bool,
    /// `[low, high]`, where the statement is just low ≤ high, which needs no arithmetic.
    pub simple: Option<[Operand; 2]>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Variable {
    /// The grid's value, which under `--grid` the network has yet to round.
    Input(usize),
    Output(usize),
}

/// An exact number, and the narrowest interval of `f64` that holds it.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Coefficient {
    pub exact: Rational,
    pub rough: Interval,
}

/// A side of a simple comparison.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Operand {
    Output(usize),
    /// A value that compares with every output as the exact constant does.
    Constant(Value),
}

impl Condition {
    pub(super) fn all(parts: Vec<Self>) -> Self {
        <[Self; 1]>::try_from(parts).map_or_else(Self::All, |[only]| only)
    }

    pub(super) fn any(parts: Vec<Self>) -> Self {
        <[Self; 1]>::try_from(parts).map_or_else(Self::Any, |[only]| only)
    }

    /// The number of nodes in the tree.
    pub(super) fn size(&self) -> usize {
        match self {
            Self::All(parts) | Self::Any(parts) => 1 + parts.iter().map(Self::size).sum::<usize>(),
            Self::Compare(_) => 1,
        }
    }

    /// Visits the comparisons in file order.
    pub fn for_each<'a>(&'a self, visit: &mut impl FnMut(&'a Arc<Comparison>)) {
        match self {
            Self::All(parts) | Self::Any(parts) => parts.iter().for_each(|p| p.for_each(visit)),
            Self::Compare(comparison) => visit(comparison),
        }
    }

    /// Whether it is true, given the truth of each comparison; `None` stands for unknown.
    pub fn truth(&self, of: &mut impl FnMut(&Comparison) -> Option<bool>) -> Option<bool> {
        let (parts, decisive) = match self {
            Self::All(parts) => (parts, false),
            Self::Any(parts) => (parts, true),
            Self::Compare(comparison) => return of(comparison),
        };
        let mut truth = Some(!decisive);
        for part in parts {
            match part.truth(of) {
                Some(value) if value == decisive => return Some(decisive),
                Some(_) => {}
                None => truth = None,
            }
        }
        truth
    }
}

impl Comparison {
    /// `terms` are in the order of their variables.
    pub(super) fn new(terms: Vec<(Variable, Rational)>, constant: Rational, strict: bool) -> Self {
        let simple = simple_sides(&terms, &constant, strict);
        let terms = terms.into_iter().map(|(variable, exact)| (variable, Coefficient::new(exact)));
        Self { terms: terms.collect(), constant: Coefficient::new(constant), strict, simple }
    }

    pub fn reads_outputs(&self) -> bool {
        matches!(self.terms.last(), Some((Variable::Output(_), _)))
    }
}

impl Coefficient {
    fn new(exact: Rational) -> Self {
        Self { rough: Interval::of_rational(&exact), exact }
    }
}

fn simple_sides(
    terms: &[(Variable, Rational)],
    constant: &Rational,
    strict: bool,
) -> Option<[Operand; 2]> {
    let output_times = |coefficient: Rational| {
        terms.iter().find_map(|(variable, own)| match *variable {
            Variable::Output(k) if *own == coefficient => Some(Operand::Output(k)),
            _ => None,
        })
    };
    // No output lies strictly between a constant and its neighbours in the widest format, so one
    // of those neighbours compares with every output as the constant does.
    let neighbour = |number: &Rational, up: bool| {
        let rounding = Rounding::new(Format::WIDEST, if up { Mode::Up } else { Mode::Down });
        Operand::Constant(rounding.round_rational(number))
    };
    match (terms.len(), output_times(Rational::NEG_ONE), output_times(Rational::ONE)) {
        (1, Some(low), _) => Some([low, neighbour(constant, strict)]),
        (1, _, Some(high)) => Some([neighbour(&-constant, !strict), high]),
        (2, Some(low), Some(high)) if constant.is_zero() => Some([low, high]),
        _ => None,
    }
}
