//! Rigorous enclosures of real functions: quick ones in `f64`, and precise ones in big integers.

mod directed;
mod dyadic;
mod elementary;
mod erf;
mod exact;
mod interval;
mod power;
mod precise;
mod rounded;
mod series;
mod span;
#[cfg(test)]
mod tests;
mod transcendental;

pub(crate) use directed::{sub_down, sub_up};
pub(crate) use exact::{exactly, size};
pub(crate) use interval::Interval;
pub(crate) use precise::{Doubt, Number, Precise};
pub(crate) use rounded::{rounded_sigmoid, rounded_tanh};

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
