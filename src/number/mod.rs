//! Formats as data, their values, exact numbers, rounding, and enclosures of real functions.

mod arithmetic;
mod binary;
mod block;
mod count;
mod decimal;
pub(crate) mod enclosure;
mod exact;
mod extent;
mod family;
mod format;
pub(crate) mod function;
#[cfg(test)]
mod hardware_tests;
mod min_max;
mod ordinals;
mod quantizer;
mod real;
mod rounding;
pub(crate) mod routine;
mod taper;
#[cfg(test)]
mod tests;
mod value;

pub use arithmetic::Arithmetic;
pub(crate) use arithmetic::{Order, Runtime, Summation};
pub(crate) use binary::Binary;
pub(crate) use block::Block;
pub use count::Count;
pub(crate) use extent::Extent;
pub use format::{Family, Format, Overflow};
pub(crate) use function::Unary;
pub(crate) use min_max::{larger, smaller};
pub(crate) use quantizer::{Quantizer, Scaling};
pub use real::Real;
pub(crate) use real::{Rational, floor_log2, power_of_two};
pub(crate) use rounding::{Mode, Rounding};
pub(crate) use taper::Taper;
pub use value::Value;

/// Implements serde for a type through its `Display` and `FromStr`.
macro_rules! serde_as_text {
    ($type:ty) => {
        impl serde::Serialize for $type {
            fn serialize<S: serde::Serializer>(
                &self,
                to: S,
            ) -> std::result::Result<S::Ok, S::Error> {
                to.collect_str(self)
            }
        }

        impl<'de> serde::Deserialize<'de> for $type {
            fn deserialize<D: serde::Deserializer<'de>>(
                from: D,
            ) -> std::result::Result<Self, D::Error> {
                String::deserialize(from)?.parse().map_err(serde::de::Error::custom)
            }
        }
    };
}
pub(crate) use serde_as_text;
