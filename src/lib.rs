//! Runs a small neural network on every floating-point input of a box.

#[cfg(test)]
mod damage;
mod enclosure;
mod engine;
mod error;
mod files;
mod float;
mod network;
mod target;
mod property;
mod table;

pub use engine::gpu::{Device, NativeArithmetic, devices};
pub use error::{Error, ErrorKind, Result};
pub use files::OutputFile;
pub use float::{Arithmetic, Format, Overflow, Real, Value};
pub use network::{Activation, Layer, Network, Neuron};
pub use property::Property;
pub use table::Table;
pub use target::Target;
