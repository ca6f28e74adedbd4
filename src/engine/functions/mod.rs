//! Functions of one value, prepared as data for the fast engines: tables for small formats, and
//! piecewise cubics for the other formats within fp32.

mod cubics;
mod fit;
mod table;
#[cfg(test)]
mod tests;

pub(crate) use cubics::{Cubic, Cubics};
pub(crate) use table::{MAX_TABLE_BITS, function_table};
