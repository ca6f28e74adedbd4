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
//! | Sweep a grid, prove a claim, bracket the worst error, compare arithmetics, or find one for each layer | [`Question`] |
//! | Find the arithmetic that gave the outputs of a device | [`Network::identify`], [`Recording`] |
//! | Build a network for a target or a table | [`Approximation`], [`Memorization`] |
//! | Choose engines, threads, shards and checkpoints | [`Settings`] |
//! | Read or merge results | [`Report`] |
//!
//! [`Arithmetic`], [`Domain`], [`Target`] and [`Real`] parse from the same text as the program's flags.
//!
//! The default feature `cli` builds that program. With `default-features = false`, the library does
//! without its crates.

#![warn(missing_docs, unnameable_types)]
// Some of the library's private helpers serve only the program.
#![cfg_attr(not(feature = "cli"), allow(dead_code, unused_imports))]

mod bounds;
mod c;
#[cfg(feature = "cli")]
mod cli;
mod construct;
#[cfg(test)]
mod corrupt;
mod engine;
mod error;
mod files;
mod html;
mod judge;
mod model;
mod number;
mod onnx;
mod plan;
mod plot;
mod program;
#[cfg(feature = "python")]
mod python;
mod question;
mod report;
mod run;
mod search;
mod sync;
mod tflite;
mod watch;

#[cfg(feature = "cli")]
pub use cli::run_command_line;
pub use construct::{Approximation, Built, Memorization};
pub use engine::gpu::{Device, NativeArithmetic, devices};
pub use error::{Error, ErrorKind, Result};
pub use files::FileFacts;
pub use html::PlottedSweep;
pub use judge::Verdict;
pub use model::{Activation, Calibration, Layer, Network, Neuron};
pub use number::{Arithmetic, Family, Format, Overflow, Real, Value};
pub use plan::Settings;
pub use question::grid::{Domain, Shard};
pub use question::property::Property;
pub use question::table::{Recording, Table};
pub use question::target::Target;
pub use question::{Claim, Question};
pub use report::{
    AroundFacts, Backend, Bracket, Check, ClaimFacts, Compile, Count, Covered, Deepest,
    NetworkFacts, OutputRange, OverflowFacts, Point, Report, RowVerdict, Run, ShardFacts, Worst,
};
pub use run::{
    Candidate, Comparison, Evaluation, Identification, Probe, Row, Sort, Trial, Tuning,
    checkpoint_share,
};
pub use watch::{Observer, Progress};
