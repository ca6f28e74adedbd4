//! The functions that are one operation of the processor.

use super::is_plain;
use crate::engine::cpu::carrier::{Carrier, Row, VECTORS};
use crate::engine::cpu::simd::{Lanes, Mask, Simd};
use crate::number::{Rounding, Unary, Value};

/// Each of these is exact, or is an operation that IEEE 754 rounds correctly.
///
/// For a narrow format, the result in `f64` may be rounded again. A product of two narrow values is
/// exact there. A root or a quotient rounds twice as it would once, since 53 ≥ 2·24 + 2 (Figueroa).
#[derive(Clone, Copy)]
pub(super) enum Direct {
    Relu,
    Step,
    Abs,
    Neg,
    Sign,
    Floor,
    Ceil,
    Round,
    LeakyRelu(f32),
    Square,
    Sqrt,
    Reciprocal,
}

impl Direct {
    pub fn of(function: Unary) -> Option<Self> {
        Some(match function {
            Unary::Relu => Self::Relu,
            Unary::Step => Self::Step,
            Unary::Abs => Self::Abs,
            Unary::Neg => Self::Neg,
            Unary::Sign => Self::Sign,
            Unary::Floor => Self::Floor,
            Unary::Ceil => Self::Ceil,
            Unary::Round => Self::Round,
            // With a slope of zero the limit at -∞ is 0, where a product would be NaN.
            Unary::LeakyRelu { alpha } if alpha.is_zero() => Self::Relu,
            Unary::LeakyRelu { alpha } if Value::from(alpha.to_f32()) == alpha => {
                Self::LeakyRelu(alpha.to_f32())
            }
            Unary::Pow { exponent } if exponent == Value::power_of_two(1) => Self::Square,
            Unary::Sqrt => Self::Sqrt,
            Unary::Reciprocal => Self::Reciprocal,
            _ => return None,
        })
    }

    pub fn is_exact(self) -> bool {
        !matches!(self, Self::LeakyRelu(_) | Self::Square | Self::Sqrt | Self::Reciprocal)
    }

    /// Whether the result in the carrier `T` is already the one that `nearest` gives.
    pub fn needs_no_rounding<T: Carrier>(self, nearest: Rounding) -> bool {
        match self {
            Self::Relu | Self::Step => true,
            Self::Abs | Self::Neg | Self::Sign => is_plain(nearest),
            // The integers beside a value are values too, unless they are above the largest.
            Self::Floor | Self::Ceil | Self::Round => {
                is_plain(nearest) && nearest.format.limit().is_integer()
            }
            Self::LeakyRelu(_) | Self::Square | Self::Sqrt | Self::Reciprocal => {
                is_plain(nearest) && nearest.format == T::FORMAT
            }
        }
    }

    #[inline(always)]
    pub fn apply<S: Simd, T: Carrier>(self, row: &Row<S, T>) -> Row<S, T> {
        let (zero, one) = (row[0].zeros(), row[0].filled(T::of(1.0)));
        // Selecting in place would compile to masked stores, which are slow on AMD's processors.
        let mut results = [zero; VECTORS];
        // A loop for each function, so that none has a branch in it.
        macro_rules! each {
            (|$x:ident| $result:expr) => {
                for (&$x, result) in row.iter().zip(&mut results) {
                    *result = $result;
                }
            };
        }
        // Every comparison with NaN is false.
        match self {
            Self::Relu => each!(|x| x.simd_lt(zero).select(zero, x)),
            Self::Step => each!(|x| zero.simd_le(x).select(one, zero)),
            Self::Abs => each!(|x| x.abs()),
            Self::Neg => each!(|x| -x),
            Self::Sign => each!(|x| zero.simd_lt(x.abs()).select(x.sign_onto(T::of(1.0)), x)),
            Self::Floor => each!(|x| x.floor()),
            Self::Ceil => each!(|x| x.ceil()),
            Self::Round => each!(|x| x.round_ties_even()),
            Self::LeakyRelu(alpha) => each!(|x| x.simd_lt(zero).select(x * T::of(alpha.into()), x)),
            Self::Square => each!(|x| x * x),
            Self::Sqrt => each!(|x| x.sqrt()),
            // Adding zero turns -0 into +0.
            Self::Reciprocal => each!(|x| one / (x + zero)),
        }
        results
    }
}
