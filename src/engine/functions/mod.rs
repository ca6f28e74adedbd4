//! Functions of one value, prepared as data for the fast engines: tables for small formats,
//! polynomials, cubics and quintics for the other formats within fp32, and segments for fp64.

mod cubics;
mod fit;
mod polynomials;
mod segments;
mod table;
#[cfg(test)]
mod tests;

pub(crate) use cubics::{Cubic, Cubics};
pub(crate) use fit::{Quintic, fit_quintics};
pub(crate) use polynomials::{Polynomial, Polynomials};
pub(crate) use segments::Segments;
pub(crate) use table::{function_table, table_bits};
