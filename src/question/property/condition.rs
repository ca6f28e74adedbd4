//! What is unsafe within a box: a tree of comparisons, each an exact linear form of terms.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::{Enclosure, Term};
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
/// The form is Σ coefficient·term + constant. It is the difference of the two sides as they
/// were written, never rescaled, and its value at a point is the comparison's *margin*.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Comparison {
    /// An output that cancels, as in `Y_0 - Y_0`, stays with a coefficient of zero, because the
    /// property still reads it.
    pub terms: Vec<(Term, Coefficient)>,
    pub constant: Coefficient,
    pub strict: bool,
    /// Whether it holds where a term is NaN, as the negation of a comparison does.
    pub holds_for_nan: bool,
    pub reads_outputs: bool,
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
    /// The outputs in `plus`, less those in `minus`, and the `constant` add up to at least zero, or
    /// to more if `strict`.
    pub fn of_outputs([plus, minus]: [Option<usize>; 2], constant: Rational, strict: bool) -> Self {
        let terms = [(plus, Rational::ONE), (minus, Rational::NEG_ONE)].into_iter();
        let terms = terms.filter_map(|(k, sign)| Some((Variable::Output(k?).into(), sign)));
        Self::Compare(Arc::new(Comparison::new(terms.collect(), constant, strict)))
    }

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

    /// For each variable that is computed with, a magnitude below which all those must stay for
    /// the [enclosures](Comparison::enclosure) to hold.
    pub fn safe_magnitudes(&self) -> BTreeMap<Variable, f64> {
        let mut limits = BTreeMap::new();
        self.for_each(&mut |comparison| {
            for term in comparison.rounded_terms().map(|(term, _)| term) {
                let safe = term.safe_magnitude();
                term.for_each_variable(&mut |variable| {
                    let limit = limits.entry(variable).or_insert(safe);
                    *limit = safe.min(*limit);
                });
            }
        });
        limits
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
    pub(super) fn new(terms: Vec<(Term, Rational)>, constant: Rational, strict: bool) -> Self {
        let simple = simple_sides(&terms, &constant, strict);
        let mut reads_outputs = false;
        for (term, _) in &terms {
            term.for_each_variable(&mut |v| reads_outputs |= matches!(v, Variable::Output(_)));
        }
        let terms =
            terms.into_iter().map(|(term, exact)| (term, Coefficient::new(exact))).collect();
        let constant = Coefficient::new(constant);
        Self { terms, constant, strict, holds_for_nan: false, reads_outputs, simple }
    }

    pub fn for_each_variable(&self, mut visit: impl FnMut(Variable)) {
        self.terms.iter().for_each(|(term, _)| term.for_each_variable(&mut visit));
    }

    /// The terms that are more than a variable.
    pub fn rounded_terms(&self) -> impl Iterator<Item = &(Term, Coefficient)> {
        self.terms.iter().filter(|(term, _)| term.plain().is_none())
    }

    /// The margin in the variables, wherever no term overflows.
    pub fn enclosure(&self) -> Enclosure {
        let mut sum = Enclosure { terms: Vec::new(), constant: self.constant.rough };
        self.terms.iter().for_each(|(term, coefficient)| term.enclose(coefficient.rough, &mut sum));
        sum
    }
}

impl Coefficient {
    fn new(exact: Rational) -> Self {
        Self { rough: Interval::of_rational(&exact), exact }
    }
}

fn simple_sides(
    terms: &[(Term, Rational)],
    constant: &Rational,
    strict: bool,
) -> Option<[Operand; 2]> {
    let output_times = |coefficient: Rational| {
        terms.iter().find_map(|(term, own)| match term.plain() {
            Some(Variable::Output(k)) if *own == coefficient => Some(Operand::Output(k)),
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
