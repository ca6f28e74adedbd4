//! The axes whose lengths a model's inputs leave open. Only the batch may go without a length, since
//! what holds for a batch of one holds for any.

use super::proto::Dimension;
use super::tensor;
use crate::error::{Result, excerpt, refuse};
use crate::model::Labels;

/// An axis with one of these in its name is no batch, even if it is the first.
const WORDS_FOR_TIME: [&str; 6] = ["time", "seq", "len", "step", "frame", "token"];

/// An open axis of an input.
#[derive(Clone)]
pub(super) struct OpenAxis {
    pub input: String,
    pub position: usize,
    /// The name that the model gives it, unless that is empty.
    name: Option<String>,
}

impl OpenAxis {
    /// The name that every axis has, as in `x:1`.
    pub fn place(&self) -> String {
        format!("{}:{}", self.input, self.position)
    }

    /// How the user gives it a length.
    pub fn flag(&self) -> String {
        let name = self.name.clone().unwrap_or_else(|| self.place());
        format!("--axis {}={}", excerpt(&name, 100), if name == "N" { "LENGTH" } else { "N" })
    }
}

/// The shape of `input`, and the axis in it that has length 1 for being taken as the batch: the
/// one that is called so, or else the first, unless that is called a time. `labels` has the given
/// lengths, and notes those used.
pub(super) fn shape(
    input: &str,
    declared: &[Dimension],
    labels: &mut Labels,
) -> Result<(Vec<usize>, Option<OpenAxis>)> {
    let is_called = |axis: &Dimension, word: &str| axis.dim_param.to_lowercase().contains(word);
    // PyTorch names an axis that has no name after its input, as in `frames_dynamic_axes_1`.
    let is_time = |axis: &Dimension| {
        !is_called(axis, "_dynamic_axes_")
            && WORDS_FOR_TIME.iter().any(|word| is_called(axis, word))
    };
    let first = declared.first().filter(|axis| !is_time(axis)).map(|_| 0);
    let batch_position = declared.iter().position(|axis| is_called(axis, "batch")).or(first);
    let (mut lengths, mut batch, mut missing) = (Vec::new(), None, Vec::new());
    for (position, Dimension { dim_value, dim_param }) in declared.iter().enumerate() {
        if let Some(length) = dim_value.filter(|&length| length > 0) {
            lengths.push(length);
            continue;
        }
        let name = (!dim_param.is_empty()).then(|| dim_param.clone());
        let axis = OpenAxis { input: input.into(), position, name };
        let names = [axis.place()].into_iter().chain(axis.name.clone());
        let given = Vec::from_iter(names.filter(|name| labels.axis_lengths.contains_key(name)));
        lengths.push(given.first().map_or(1, |name| labels.axis_lengths[name] as i64));
        match given.is_empty() {
            false => labels.axes_found.extend(given),
            true if Some(position) == batch_position => batch = Some(axis),
            true => missing.push(axis),
        }
    }
    let shape = tensor::shape(&lengths)?;
    if !missing.is_empty() {
        let flags = Vec::from_iter(missing.iter().map(OpenAxis::flag)).join(" ");
        refuse!(
            "only its batch may have no fixed length, and an axis that comes later or is named for time \
             is none; give the length that you use with {flags}, or export the model with a fixed shape"
        );
    }
    Ok((shape, batch))
}
