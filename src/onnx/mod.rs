//! ONNX models.
//!
//! Importing runs a model on stand-ins. A [`tensor`] holds either constants, or the numbers of
//! values in the graph that is being built. The [`operators`] that only move values rearrange those
//! numbers, and the others ask the [`builder`] for nodes. A node that would read only constants is
//! worked out at once, by [`folding`]. Last, [`fusing`] gives layers their biases and activations.

mod axes;
mod batch;
mod budget;
mod builder;
mod call;
mod data_files;
mod draft;
mod element;
mod ends;
mod export;
mod external;
mod folding;
mod fusing;
mod import;
mod inlining;
mod moves;
mod operators;
mod order;
mod own;
mod proto;
mod storage;
mod tensor;
#[cfg(test)]
mod tests;
mod vetting;
mod walk;

pub(crate) use data_files::data_files;
pub(crate) use draft::{Draft, Setting};
pub(crate) use element::Element;
pub(crate) use export::export;
pub(crate) use import::import;
pub(crate) use tensor::Tensor;
