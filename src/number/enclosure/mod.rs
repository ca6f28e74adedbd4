//! Rigorous enclosures of real functions: quick ones in `f64`, and precise ones in big integers.

mod big_interval;
mod directed;
mod dyadic;
mod elementary;
mod erf;
mod exact;
mod formula;
mod interval;
mod jet;
mod power;
mod precise;
mod series;
#[cfg(test)]
mod tests;
mod transcendental;

pub(super) use big_interval::BigInterval;
pub(crate) use directed::{add_up, mul_up, sub_down, sub_up};
pub(crate) use exact::{exactly, size};
pub(crate) use formula::Enclosure;
pub(crate) use interval::Interval;
pub(crate) use jet::Jet;
pub(crate) use precise::{Doubt, Number, Precise};
pub(super) use transcendental::MAX_ANGLE_BITS;

/// A real function of one argument.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Function {
    Neg,
    Abs,
    Sqrt,
    Exp,
    Exp2,
    Expm1,
    Log,
    Log2,
    Log1p,
    Sin,
    Cos,
    Tan,
    Atan,
    Sinh,
    Cosh,
    Tanh,
    Erf,
    /// 1 - erf x, which keeps its relative precision where it is tiny.
    Erfc,
    Sigmoid,
}

/// A real function of two arguments.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Operator {
    Add,
    Sub,
    Mul,
    Div,
    /// A negative base needs an integer exponent, and 0^0 is 1.
    Pow,
    Min,
    Max,
}
