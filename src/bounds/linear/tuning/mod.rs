//! Tuning the lines of a relaxation to many objectives at once, with some operands split.
//!
//! A [`Batch`] seeks slopes and multipliers by gradient descent, with matrix products in `f32`.
//! Nothing rests on that: any slopes and multipliers are sound, and a bound counts only once
//! [`certify`] has worked it out again from them.

mod batch;
mod certify;
mod choosing;
mod hull;
mod lines;
mod problem;
mod ranges;
mod stages;
#[cfg(test)]
mod tests;

pub(crate) use batch::{Batch, Schedule};
pub(crate) use problem::Problem;
pub(crate) use ranges::Thoroughness;
pub(crate) use stages::Stages;
