//! The axes whose lengths a model's inputs leave open. Only the batch may go without a length, since
//! what holds for a batch of one holds for any.

use super::proto::Dimension;
use super::tensor;
use crate::error::{Result, excerpt, refuse};
use crate::model::{AxisLengths, Labels, Network};
use crate::number::Format;
use crate::program::Program;

/// An open axis of an input.
#[derive(Clone)]
pub(super) struct OpenAxis {
    input: String,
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
        format!("--axis {}=N", excerpt(&self.name.clone().unwrap_or_else(|| self.place()), 100))
    }
}

/// The shape of `input`, and the axis in it that has length 1 for being taken as the batch: the
/// one that is called so, or else the first. `labels` has the given lengths, and notes those used.
pub(super) fn shape(
    input: &str,
    declared: &[Dimension],
    labels: &mut Labels,
) -> Result<(Vec<usize>, Option<OpenAxis>)> {
    let is_called_batch = |axis: &Dimension| axis.dim_param.to_lowercase().contains("batch");
    let batch_position = declared.iter().position(is_called_batch).unwrap_or(0);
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
            true if position == batch_position => batch = Some(axis),
            true => missing.push(axis),
        }
    }
    let shape = tensor::shape(&lengths)?;
    if !missing.is_empty() {
        let flags = Vec::from_iter(missing.iter().map(OpenAxis::flag)).join(" ");
        refuse!(
            "only its batch may have no fixed length; give the length that you use with {flags}, or \
             export the model with a fixed shape"
        );
    }
    Ok((shape, batch))
}

/// The lengths that give each of the `batches` two entries.
pub(super) fn in_pairs(given: &AxisLengths, batches: &[OpenAxis]) -> AxisLengths {
    given.clone().into_iter().chain(batches.iter().map(|axis| (axis.place(), 2))).collect()
}

/// Refuses a model, which was read [in pairs](in_pairs), if an output depends on both entries, as a
/// sum over time does. Such an axis is no batch.
pub(super) fn refuse_mixing(paired: &Network, batches: &[OpenAxis]) -> Result<()> {
    // A model that has no program is refused by each run, with the cause.
    let Ok((program, _)) = Program::lower(paired, Some(Format::FP64.into())) else { return Ok(()) };
    // For each value, a bit for each entry that it depends on.
    let mut entries = Vec::<u8>::new();
    for port in &paired.labels.inputs {
        let batch = batches.iter().find(|axis| axis.input == port.name);
        let stride = batch.map(|axis| tensor::strides(&port.shape)[axis.position]);
        entries.extend((0..port.size()).map(|k| stride.map_or(0, |stride| 1 << (k / stride % 2))));
    }
    entries.resize(program.first_result(), 0);
    for instruction in &program.instructions {
        for result in 0..instruction.width() {
            let sources = instruction.sources_of(result).iter();
            entries.push(sources.fold(0, |bits, &source| bits | entries[source as usize]));
        }
    }
    if program.outputs.iter().any(|&output| entries[output as usize] == 0b11) {
        let mut flags = Vec::from_iter(batches.iter().map(OpenAxis::flag));
        flags.dedup();
        refuse!(
            "the model combines values along an open axis, so that is no batch; give the length that \
             you use with {}, or export the model with a fixed shape",
            flags.join(" or ")
        );
    }
    Ok(())
}
