//! Functions of one value, prepared as data for the fast engines.

mod cubics;
mod fit;
#[cfg(test)]
mod tests;

pub(crate) use cubics::{Cubic, Cubics};
