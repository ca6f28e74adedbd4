//! The operations on two values that a network can apply.

use super::{Rounding, Value};

/// An operation on two values. Zero counts as +0.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Binary {
    Add,
    Sub,
    Mul,
    Div,
    /// a·b where a is negative, and otherwise a.
    PRelu,
    /// NaN if either value is.
    Min,
    Max,
    /// A comparison gives 1 or 0, and 0 if either value is NaN.
    Less,
    LessOrEqual,
    Equal,
}

impl Binary {
    pub const ALL: [Self; 10] = {
        use Binary::*;
        [Add, Sub, Mul, Div, PRelu, Min, Max, Less, LessOrEqual, Equal]
    };

    /// Whether its result may need rounding. The others choose an operand, or give 1 or 0.
    pub fn rounds(self) -> bool {
        matches!(self, Self::Add | Self::Sub | Self::Mul | Self::Div | Self::PRelu)
    }

    /// The exact result, rounded once. For `PRelu`, `a` is a value of the format already.
    #[inline(always)]
    pub fn apply(self, a: Value, b: Value, rounding: &Rounding) -> Value {
        let is_ordered = !a.is_nan() && !b.is_nan();
        let truth = |holds: bool| if holds && is_ordered { Value::ONE } else { Value::ZERO };
        match self {
            Self::Add => rounding.add(a, b),
            Self::Sub => rounding.add(a, -b),
            Self::Mul => rounding.mul(a, b),
            Self::Div => rounding.div(a, b),
            Self::PRelu if a.is_negative() => rounding.mul(a, b),
            Self::PRelu => a,
            Self::Min | Self::Max if !is_ordered => Value::NAN,
            Self::Min => a.min(b),
            Self::Max => a.max(b),
            Self::Less => truth(a < b),
            Self::LessOrEqual => truth(a <= b),
            Self::Equal => truth(a == b),
        }
    }

    /// Its name in network files, traces and messages.
    pub fn name(self) -> &'static str {
        match self {
            Self::Add => "add",
            Self::Sub => "sub",
            Self::Mul => "mul",
            Self::Div => "div",
            Self::PRelu => "prelu",
            Self::Min => "min",
            Self::Max => "max",
            Self::Less => "less",
            Self::LessOrEqual => "less_or_equal",
            Self::Equal => "equal",
        }
    }
}
