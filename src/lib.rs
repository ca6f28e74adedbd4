//! Runs a small neural network on every floating-point input of a box, with each multiply and add
//! rounded in a chosen format, and says rigorously whether an error bound holds.
//!
//! ```
//! use everyfloat::{Claim, Network, Question, Settings, Verdict};
//!
//! let network = Network::load("examples/wave.onnx")?;
//! let report = Question::new(&network)
//!     .arithmetic("fp32".parse()?)
//!     .target("sin(3*x)*y".parse()?)
//!     .claim(Claim::MaxError("0.05".parse()?))
//!     .prove(&Settings::new())?;
//! assert_eq!(report.verdict, Some(Verdict::Holds));
//! # Ok::<(), everyfloat::Error>(())
//! ```
//!
//! | To | Use |
//! |---|---|
//! | Load, make or run a network | [`Network`], [`Network::evaluate`] |
//! | Sweep a grid, prove a claim, or compare arithmetics | [`Question`] |
//! | Build a network for a target or a table | [`Approximation`], [`Memorization`] |
//! | Choose engines, threads, shards and checkpoints | [`Settings`] |
//! | Read or merge results | [`Report`] |
//!
//! [`Arithmetic`], [`Domain`], [`Target`] and [`Real`] parse from the same text as the program's flags.

#![warn(missing_docs, unnameable_types)]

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
