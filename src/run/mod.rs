//! The public entry points, and the files that a run reads and writes.

mod calibration;
pub(crate) mod checkpoint;
pub(crate) mod client;
pub(crate) mod compare;
mod cost;
mod dump;
mod entry;
mod evaluation;
mod identify;
mod idle_margin;
pub(crate) mod network_file;
mod overflow_count;
mod plots;
mod portion;
mod probe;
mod proof;
mod rows;
mod save_timer;
mod sweep;
#[cfg(test)]
mod tests;
mod tune;
mod unlisted;
mod verdict;
pub(crate) mod vnncomp;
mod worst;
mod zero_sign;

pub use checkpoint::checkpoint_share;
pub use compare::{Comparison, Row, Sort};
pub use evaluation::Evaluation;
pub use identify::{Candidate, Identification};
pub use probe::{Probe, Trial};
pub use tune::Tuning;
