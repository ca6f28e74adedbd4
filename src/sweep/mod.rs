//! Accounting for every point of a grid: scheduling, pruning, cross-checks, proofs and checkpoints.

mod check;
mod checkpoint;
mod cut;
mod dice;
mod dump;
mod engines;
mod evaluation;
mod frontier;
mod listing;
mod plan;
mod proof;
mod question;
mod rows;
mod sample;
mod saturation;
mod settings;
mod summary;
mod survey;
#[cfg(test)]
mod tests;
mod walk;
mod watch;
mod worker;

pub use checkpoint::checkpoint_share;
pub(crate) use dice::Dice;
pub(crate) use engines::Engines;
pub use evaluation::Evaluation;
pub(crate) use frontier::lock;
pub(crate) use plan::{Goal, Plan};
pub use question::Question;
pub(crate) use rows::run_rows;
pub(crate) use saturation::count_saturated;
pub(crate) use settings::thread_pool;
pub use settings::{Observer, Progress, Settings};
pub(crate) use survey::{Cell, Survey};
pub(crate) use watch::watch;
