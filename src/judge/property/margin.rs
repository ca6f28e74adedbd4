//! The truth and the margin of a condition, over a set of points.

use std::cmp::Ordering;
use std::fmt;
use std::str::FromStr;

use crate::error::{Error, Result, quote, refuse};
use crate::number::enclosure::{Interval, sub_up};
use crate::number::{Extent, Format, Mode, Rational, Rounding, Value, serde_as_text};
use crate::question::grid::Side;
use crate::question::property::{Comparison, Condition, Operand, Term, Variable};

/// How far a point lies inside the unsafe region, exactly.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Margin {
    /// The inputs alone make the point safe, or an overflow in the property does.
    NegativeInfinity,
    Finite(Rational),
    /// The inputs alone make the point unsafe, or an output or a term is infinite or NaN.
    Infinity,
}

/// The range of each input and output over a set of points. The outputs that are read are finite.
#[derive(Clone, Copy)]
pub(super) struct Ranges<'a> {
    pub inputs: &'a [Side],
    pub outputs: &'a [Extent],
}

/// The corner of the ranges at which a linear form is least, or greatest.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Corner {
    Least,
    Greatest,
}

impl Ranges<'_> {
    /// Whether the comparison is true at all points, or at none. At one point it is never `None`.
    #[inline]
    pub fn truth(self, comparison: &Comparison) -> Option<bool> {
        let Some(sides) = comparison.simple else { return self.linear_truth(comparison) };
        let [low, high] = sides.map(|side| self.extent(side));
        let below = |a: Value, b: Value| a < b || (a == b && !comparison.strict);
        if below(low.max, high.min) {
            Some(true)
        } else {
            (!below(low.min, high.max)).then_some(false)
        }
    }

    /// False only if the margin of `condition` is below `bar` at every point. It works in `f64`,
    /// and so spares nearly all points the fractions of [`Self::ceiling`].
    pub fn may_reach(self, condition: &Condition, bar: f64) -> bool {
        let comparison = match condition {
            Condition::All(parts) => return parts.iter().all(|part| self.may_reach(part, bar)),
            Condition::Any(parts) => return parts.iter().any(|part| self.may_reach(part, bar)),
            Condition::Compare(comparison) => comparison,
        };
        match comparison.simple {
            Some(sides) => {
                // A simple comparison's constant is rounded, so its exact one is taken here.
                let [low, high] = sides.map(|side| match side {
                    Operand::Output(k) => Some(self.outputs[k]),
                    Operand::Constant(_) => None,
                });
                let constant = comparison.constant.rough.hi;
                let low = low.map_or(-constant, |low| low.min.to_f64_rounding(Mode::Down));
                let high = high.map_or(constant, |high| high.max.to_f64_rounding(Mode::Up));
                sub_up(high, low) >= bar
            }
            None if comparison.reads_outputs => {
                self.overflowing(comparison).is_some()
                    || self.rough(comparison, Corner::Greatest).hi >= bar
            }
            None => self.linear_truth(comparison) != Some(false),
        }
    }

    /// An upper bound on the margin of `condition`, which at one point is the margin itself.
    ///
    /// A comparison of inputs alone has no margin of its own. Like the bounds of a box, it only
    /// says whether the comparisons beside it apply.
    pub fn ceiling(self, condition: &Condition) -> Margin {
        let ceiling = |part| self.ceiling(part);
        match condition {
            Condition::All(parts) => parts.iter().map(ceiling).min().unwrap_or(Margin::Infinity),
            Condition::Any(parts) => {
                parts.iter().map(ceiling).max().unwrap_or(Margin::NegativeInfinity)
            }
            Condition::Compare(comparison) if comparison.reads_outputs => {
                match self.overflowing(comparison) {
                    Some(margin) => margin.unwrap_or(Margin::Infinity),
                    None => Margin::Finite(self.exact(comparison, Corner::Greatest)),
                }
            }
            Condition::Compare(comparison) => match self.linear_truth(comparison) {
                Some(false) => Margin::NegativeInfinity,
                _ => Margin::Infinity,
            },
        }
    }

    fn linear_truth(self, comparison: &Comparison) -> Option<bool> {
        if let Some(margin) = self.overflowing(comparison) {
            return margin.map(|margin| match margin {
                Margin::Finite(_) => !comparison.strict,
                infinite => infinite == Margin::Infinity,
            });
        }
        let holds_at = |corner| {
            truth_within(comparison, self.rough(comparison, corner)).unwrap_or_else(|| {
                match self.exact(comparison, corner).cmp(&Rational::ZERO) {
                    Ordering::Equal => !comparison.strict,
                    sign => sign.is_gt(),
                }
            })
        };
        if !holds_at(Corner::Greatest) {
            Some(false)
        } else {
            holds_at(Corner::Least).then_some(true)
        }
    }

    /// `None` if every term is finite. Otherwise the margin, if that is the same at all points.
    /// Two sides that are the same infinity are equal, and so have a margin of zero.
    fn overflowing(self, comparison: &Comparison) -> Option<Option<Margin>> {
        let mut signs = [false; 2];
        for (term, coefficient) in comparison.rounded_terms() {
            let extent = self.of_term(term);
            match extent.single() {
                _ if extent.is_finite() => {}
                None => return Some(None),
                Some(value) if value.is_nan() || coefficient.exact.is_zero() => {
                    let holds = comparison.holds_for_nan;
                    return Some(Some(if holds {
                        Margin::Infinity
                    } else {
                        Margin::NegativeInfinity
                    }));
                }
                Some(value) => {
                    signs[usize::from(value.is_negative() != (coefficient.rough.hi > 0.0))] = true;
                }
            }
        }
        Some(Some(match signs {
            [false, false] => return None,
            [true, false] => Margin::NegativeInfinity,
            [false, true] => Margin::Infinity,
            [true, true] => Margin::Finite(Rational::ZERO),
        }))
    }

    /// Encloses the value of the comparison's form at a corner.
    fn rough(self, comparison: &Comparison, corner: Corner) -> Interval {
        comparison.terms.iter().fold(comparison.constant.rough, |sum, (term, coefficient)| {
            let value = self.end(term, coefficient.rough, corner);
            sum + coefficient.rough * Interval::between(value, value)
        })
    }

    /// The value of the comparison's form at a corner.
    fn exact(self, comparison: &Comparison, corner: Corner) -> Rational {
        let constant = comparison.constant.exact.clone();
        comparison.terms.iter().fold(constant, |sum, (term, coefficient)| {
            sum + &coefficient.exact * self.end(term, coefficient.rough, corner).to_rational()
        })
    }

    /// The end of a term's range that lies at `corner`.
    fn end(self, term: &Term, coefficient: Interval, corner: Corner) -> Value {
        let Extent { min, max, .. } = self.of_term(term);
        // The narrowest enclosure of a number reaches above zero just where the number is positive.
        if (coefficient.hi > 0.0) == (corner == Corner::Greatest) { max } else { min }
    }

    #[inline]
    fn of_term(self, term: &Term) -> Extent {
        term.extent(&|variable| match variable {
            Variable::Input(k) => Extent::between(self.inputs[k].lo, self.inputs[k].hi),
            Variable::Output(k) => self.outputs[k],
        })
    }

    #[inline]
    fn extent(self, operand: Operand) -> Extent {
        match operand {
            Operand::Output(k) => self.outputs[k],
            Operand::Constant(value) => Extent::between(value, value),
        }
    }
}

/// Whether the comparison is true for every margin in `margins`, or for none.
#[inline]
fn truth_within(comparison: &Comparison, margins: Interval) -> Option<bool> {
    let holds = |margin: f64| margin > 0.0 || (margin == 0.0 && !comparison.strict);
    let (at_lo, at_hi) = (holds(margins.lo), holds(margins.hi));
    (at_lo == at_hi && !margins.is_unknown()).then_some(at_lo)
}

impl Margin {
    pub fn rounded(&self, format: Format, mode: Mode) -> Value {
        match self {
            Self::NegativeInfinity => -Value::INFINITY,
            Self::Finite(margin) => Rounding::new(format, mode).round_rational(margin),
            Self::Infinity => Value::INFINITY,
        }
    }
}

/// A fraction in lowest terms, a whole number, or an infinity.
impl fmt::Display for Margin {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::NegativeInfinity => f.write_str("-inf"),
            Self::Finite(margin) => margin.clone().canonicalize().fmt(f),
            Self::Infinity => f.write_str("inf"),
        }
    }
}

impl FromStr for Margin {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let (numerator, denominator) = text.split_once('/').unwrap_or((text, "1"));
        match (text, numerator.parse(), denominator.parse::<dashu_int::UBig>()) {
            ("inf", ..) => Ok(Self::Infinity),
            ("-inf", ..) => Ok(Self::NegativeInfinity),
            (_, Ok(numerator), Ok(denominator)) if !denominator.is_zero() => {
                Ok(Self::Finite(Rational::from_parts(numerator, denominator)))
            }
            _ => refuse!("{} is not a margin", quote(text)),
        }
    }
}

serde_as_text!(Margin);
