//! Quantized layers and nodes, as the instructions that all others use. docs/quantization.md
//! defines them. Here ⊗, ⊕ and ⊘ are those of fp32.

mod calculator;
mod coded;
mod fusion;
mod integers;
mod layer;
mod scales;
#[cfg(test)]
mod tests;

pub(super) use calculator::Calculator;
pub(super) use coded::Coded;
pub(super) use layer::MatrixLayer;
