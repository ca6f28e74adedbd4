//! The lengths that a user gives to the axes that a model leaves open.

use std::collections::BTreeMap;

use super::{MAX_WIDTH, Network};
use crate::error::{Result, quote, refuse};

/// Each length, by the name of its axis.
pub(crate) type AxisLengths = BTreeMap<String, usize>;

pub(crate) fn axis_lengths(
    given: impl IntoIterator<Item = (impl Into<String>, usize)>,
) -> Result<AxisLengths> {
    let mut lengths = AxisLengths::new();
    for (name, length) in given {
        let name = name.into();
        let axis = quote(&name);
        if !(1..=MAX_WIDTH).contains(&length) {
            refuse!("--axis: the length of {axis} must be from 1 to {MAX_WIDTH}, not {length}");
        }
        if lengths.insert(name, length).is_some() {
            refuse!("--axis: {axis} is given two lengths; keep one");
        }
    }
    Ok(lengths)
}

impl Network {
    /// The lengths that its own file had a use for.
    pub(crate) fn open_axes(&self) -> AxisLengths {
        let mut lengths = self.labels.axis_lengths.clone();
        lengths.retain(|name, _| self.labels.axes_found.contains(name));
        lengths
    }

    /// Refuses a length that it was read with, if neither its file nor the baseline's has that axis.
    pub(crate) fn refuse_unknown_axes(&self, baseline: Option<&Self>) -> Result<()> {
        let is_unknown = |name: &&String| {
            !baseline.into_iter().chain([self]).any(|file| file.labels.axes_found.contains(name))
        };
        if let Some(name) = self.labels.axis_lengths.keys().find(is_unknown) {
            refuse!(
                "--axis: no input has an open axis {}; drop it, or correct its name",
                quote(name)
            );
        }
        Ok(())
    }
}
