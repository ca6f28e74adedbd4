//! Arithmetic on the parts of an expression, which stay on the host for as long as they can.

use super::curve::Bend;
use super::{SieveWriter, span};
use crate::engine::Sieve;
use crate::engine::sieve::{SieveStep, StepId};
use crate::number::enclosure::{Function, Interval, Operator};
use crate::question::grid::Axis;
use crate::question::target::{Piece, Target};

/// An input is tabulated if it has at most this many values, or this many points for each value.
const SHORT_AXIS: usize = 1024;
const POINTS_PER_VALUE: usize = 128;

#[derive(Clone)]
pub(super) enum Part {
    Constant(Interval),
    /// An enclosure for each value of one input.
    Along(usize, Vec<Interval>),
    /// A step, and an enclosure of all its values. That is unknown if it reads an output.
    SieveStep(StepId, Interval),
}

impl Part {
    fn range(&self) -> Interval {
        match self {
            Self::Constant(range) | Self::SieveStep(_, range) => *range,
            Self::Along(_, values) if values.iter().any(|x| x.is_unknown()) => Interval::UNKNOWN,
            Self::Along(_, values) => values.iter().copied().fold(values[0], Interval::hull),
        }
    }

    /// `None` for a step.
    fn map(&self, f: impl Fn(Interval) -> Interval) -> Option<Self> {
        match self {
            Self::Constant(x) => Some(Self::Constant(f(*x))),
            Self::Along(axis, values) => {
                Some(Self::Along(*axis, values.iter().copied().map(f).collect()))
            }
            Self::SieveStep(..) => None,
        }
    }

    /// `None` unless the two depend on at most one input together.
    fn zip(&self, other: &Self, f: impl Fn(Interval, Interval) -> Interval) -> Option<Self> {
        match (self, other) {
            (Self::Constant(a), _) => other.map(|b| f(*a, b)),
            (_, Self::Constant(b)) => self.map(|a| f(a, *b)),
            (Self::Along(axis, a), Self::Along(same, b)) if axis == same => {
                Some(Self::Along(*axis, a.iter().zip(b).map(|(&a, &b)| f(a, b)).collect()))
            }
            _ => None,
        }
    }
}

impl SieveWriter<'_> {
    pub(super) fn target(&mut self, target: &Target) -> Option<StepId> {
        let mut parts: Vec<Part> = Vec::new();
        let last = target.fold(|piece: Piece<usize>| {
            let part = match piece {
                Piece::Input(k) => self.input(k)?,
                Piece::Constant(value) => Part::Constant(value),
                Piece::Unary(function, x) => self.apply(function, &parts[x])?,
                Piece::Binary(operator, a, b) => self.combine(&parts[a], operator, &parts[b])?,
            };
            parts.push(part);
            Some(parts.len() - 1)
        })?;
        self.step_of(&parts[last])
    }

    pub(super) fn input(&mut self, k: usize) -> Option<Part> {
        let (axis, side) = (&self.grid.axes[k], self.tile.sides[k]);
        let range = Interval::between(side.lo, side.hi);
        if !self.reads[k] || side.lo == side.hi {
            return Some(Part::Constant(range));
        }
        let length = axis.len(side) as usize;
        let is_long = length > SHORT_AXIS.max(self.points / POINTS_PER_VALUE);
        if is_long && matches!(axis, Axis::Every(format) if *format == self.sieve.inputs) {
            return Some(Part::SieveStep(self.push(SieveStep::Input(k, side.lo))?, range));
        }
        let values = || axis.values(side).map(|x| Interval::between(x, x)).collect();
        (length <= Sieve::MAX_SPANS).then(|| Part::Along(k, values()))
    }

    pub(super) fn output(&mut self, k: usize) -> Option<Part> {
        Some(Part::SieveStep(self.push(SieveStep::Output(k))?, Interval::UNKNOWN))
    }

    pub(super) fn step_of(&mut self, part: &Part) -> Option<StepId> {
        match part {
            Part::Constant(value) if value.is_unknown() => None,
            Part::Constant(value) => self.push(SieveStep::Constant(span(*value))),
            Part::Along(k, values) => {
                self.push(SieveStep::Table(*k, values.iter().copied().map(span).collect()))
            }
            Part::SieveStep(step, _) => Some(*step),
        }
    }

    pub(super) fn combine(&mut self, a: &Part, operator: Operator, b: &Part) -> Option<Part> {
        if let Some(part) = a.zip(b, |a, b| a.combine(operator, b)) {
            return Some(part);
        }
        let step = match (operator, b) {
            (Operator::Add, _) => SieveStep::Add,
            (Operator::Sub, _) => SieveStep::Sub,
            (Operator::Mul, _) => SieveStep::Mul,
            (Operator::Min, _) => SieveStep::Min,
            (Operator::Max, _) => SieveStep::Max,
            (Operator::Div, _) => {
                let reciprocal = self.bend(Bend::Power(-1.0), b)?;
                return self.combine(a, Operator::Mul, &reciprocal);
            }
            (Operator::Pow, Part::Constant(n)) if *n == Interval::point(2.0) => {
                let magnitude = self.apply(Function::Abs, a)?;
                return self.combine(&magnitude, Operator::Mul, &magnitude);
            }
            (Operator::Pow, Part::Constant(n)) if n.lo == n.hi => {
                return self.bend(Bend::Power(n.lo), a);
            }
            // A base that isn't positive is then in doubt.
            (Operator::Pow, _) => {
                let logarithm = self.apply(Function::Log, a)?;
                let exponent = self.combine(&logarithm, Operator::Mul, b)?;
                return self.apply(Function::Exp, &exponent);
            }
        };
        let step = step(self.step_of(a)?, self.step_of(b)?);
        Some(Part::SieveStep(self.push(step)?, a.range().combine(operator, b.range())))
    }

    fn apply(&mut self, function: Function, x: &Part) -> Option<Part> {
        let (step, range) = match (function, x) {
            (Function::Neg, &Part::SieveStep(x, range)) => (SieveStep::Neg(x), range),
            (Function::Abs, &Part::SieveStep(x, range)) => (SieveStep::Abs(x), range),
            _ => return self.bend(Bend::Function(function), x),
        };
        Some(Part::SieveStep(self.push(step)?, range.apply(function)))
    }

    fn bend(&mut self, bend: Bend, x: &Part) -> Option<Part> {
        let &Part::SieveStep(x, range) = x else { return x.map(|x| bend.enclose(x)) };
        Some(Part::SieveStep(self.curve(bend, x, range)?, bend.enclose(range)))
    }
}
