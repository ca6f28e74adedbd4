//! Runs a small neural network on every floating-point input of a box.

mod claim;
mod cli;
mod compare;
mod construct;
#[cfg(test)]
mod damage;
mod enclosure;
mod engine;
mod error;
mod files;
mod float;
mod grid;
mod html;
mod network;
mod probe;
mod property;
mod prune;
#[cfg(feature = "python")]
mod python;
mod report;
mod sweep;
mod table;
mod target;

pub use claim::{Claim, Verdict};
pub use cli::run_command_line;
pub use compare::{Comparison, Row};
pub use construct::{Approximation, Built, Memorization};
pub use engine::gpu::{Device, NativeArithmetic, devices};
pub use error::{Error, ErrorKind, Result};
pub use files::OutputFile;
pub use float::{Arithmetic, Format, Overflow, Real, Value};
pub use grid::{Domain, Shard};
pub use network::{Activation, Layer, Network, Neuron};
pub use probe::{Probe, Trial};
pub use property::Property;
pub use report::{
    Backend, Check, ClaimFacts, Count, NetworkFacts, OutputRange, Point, Report, Run, ShardFacts,
    Worst,
};
pub use sweep::{Evaluation, Observer, Progress, Question, Settings, checkpoint_share};
pub use table::Table;
pub use target::Target;
