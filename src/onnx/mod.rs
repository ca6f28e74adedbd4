//! ONNX models.
//!
//! Importing runs the graph on stand-ins: a tensor is either a constant, or the values of the
//! newest layer in some shape. Operators that do arithmetic add layers, and the rest only
//! rearrange.

mod export;
mod import;
mod layers;
mod node;
mod proto;
mod shapes;
mod sparse;
mod storage;
mod tensor;
#[cfg(test)]
mod tests;

pub(crate) use export::export;
pub(crate) use import::import;

/// The key in a model's metadata that holds the network's own arithmetic.
const FORMAT_KEY: &str = "everyfloat.format";
