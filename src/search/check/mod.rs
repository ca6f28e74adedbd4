//! The cross-check: a second engine repeats jobs, pruned points are replayed unpruned, and the
//! reference engine confirms each point that a report names.

mod checker;
mod confirm;
mod mismatch;
mod replay;

pub(crate) use checker::Checker;
pub(crate) use confirm::Confirmed;
pub(crate) use mismatch::{check_exponents, mismatch};
pub(crate) use replay::Replays;
