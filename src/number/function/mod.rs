//! The functions of one value that a network can apply.

use super::enclosure::{rounded_sigmoid, rounded_tanh};
use super::{Extent, Rounding, Value};

/// A function of one value. Its parameters are finite and exact.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Unary {
    /// The larger of x and 0. NaN stays NaN.
    Relu,
    /// 1 where x ≥ 0, and otherwise 0, NaN included.
    Step,
    Sigmoid,
    Tanh,
    Abs,
    Neg,
    Sign,
    Floor,
    Ceil,
    /// The nearest integer, with ties to even.
    Round,
    LeakyRelu {
        alpha: Value,
    },
    Elu {
        alpha: Value,
    },
    Selu {
        alpha: Value,
        gamma: Value,
    },
    Celu {
        alpha: Value,
    },
    Gelu,
    /// The form of GELU that is written with `tanh`.
    GeluTanh,
    /// x·sigmoid(alpha·x).
    Swish {
        alpha: Value,
    },
    Mish,
    HardSigmoid {
        alpha: Value,
        beta: Value,
    },
    HardSwish,
    Softplus,
    Softsign,
    Exp,
    Log,
    Sqrt,
    Reciprocal,
    Sin,
    Cos,
    Erf,
    Pow {
        exponent: Value,
    },
}

impl Unary {
    /// The exact function of `x`, a value of `nearest`'s format, rounded once.
    #[inline]
    pub fn rounded(self, x: Value, nearest: &Rounding) -> Value {
        match self {
            Self::Relu if x.is_negative() => Value::ZERO,
            Self::Relu => x,
            Self::Step if x.is_negative() || x.is_nan() => Value::ZERO,
            Self::Step => Value::ONE,
            Self::Tanh => rounded_tanh(x, nearest),
            Self::Sigmoid => rounded_sigmoid(x, nearest),
            _ => Value::NAN,
        }
    }

    /// Encloses [`Self::rounded`] of every value in `x`. One value gives exactly one value.
    #[inline]
    pub fn range(self, x: Extent, nearest: &Rounding) -> Extent {
        let at = |value| Extent::of(self.rounded(value, nearest));
        let ends = if x.has_numbers() { at(x.min).join(at(x.max)) } else { Extent::empty() };
        match (ends.nan, x.nan) {
            // A machine exponent ran out.
            (true, _) => Extent::anything(),
            (false, true) => ends.join(at(Value::NAN)),
            (false, false) => ends,
        }
    }

    /// Whether it never falls, or never rises, over all numbers.
    pub fn is_monotonic(self) -> bool {
        matches!(self, Self::Relu | Self::Step | Self::Tanh | Self::Sigmoid)
    }

    /// Its name in network files, traces and messages.
    pub fn name(self) -> &'static str {
        match self {
            Self::Relu => "relu",
            Self::Step => "step",
            Self::Tanh => "tanh",
            _ => "sigmoid",
        }
    }
}
