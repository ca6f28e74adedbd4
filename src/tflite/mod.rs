//! The models of TensorFlow Lite and LiteRT.
//!
//! [`schema`] finds the fields of a file. [`import`] walks its operators, and [`operators`] says each
//! in terms of ONNX's, so that both kinds of file end in the same graph. An operator on codes becomes
//! that on real numbers, between a dequantizing and a quantizing node.

mod import;
mod moving;
mod operators;
mod schema;
#[cfg(test)]
pub(crate) mod tests;

pub(crate) use import::import;

/// Whether a file says that it is one.
pub(crate) fn is_model(bytes: &[u8]) -> bool {
    bytes.get(4..8) == Some(b"TFL3")
}
