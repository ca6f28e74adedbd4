//! A property's tensors: the types of their elements, and whether they are those of a network.

use std::iter::{repeat, repeat_n};

use super::{Declaration, Property};
use crate::error::{Result, quote, refuse};
use crate::model::{Network, Port};
use crate::number::Format;

impl Property {
    /// For each input, its declared type if that is a floating-point one.
    pub(crate) fn input_types(&self) -> impl Iterator<Item = Option<Format>> {
        let tensors = self.tensors.iter().filter(|tensor| tensor.is_input);
        let types =
            tensors.flat_map(|tensor| repeat_n(tensor.format, tensor.shape.iter().product()));
        types.chain(repeat(None)).take(self.inputs)
    }

    /// Whether the type of each input holds every value of `format`.
    pub(crate) fn can_be_fed(&self, format: Format) -> bool {
        self.input_types().flatten().all(|declared| declared.contains(format))
    }

    /// Refuses an input whose type, such as `int8`, has values that no grid is made of.
    pub(crate) fn check_input_types(&self) -> Result<()> {
        let is_other = |own: &&Declaration| own.is_input && own.format.is_none() && !own.is_real;
        if let Some(Declaration { name, element_type, .. }) = self.tensors.iter().find(is_other) {
            refuse!(
                "the property declares the input {} as {}, but a network takes floats; declare it \
                 `real` or as the model's type, or name the inputs' format with --grid",
                quote(name),
                quote(element_type)
            );
        }
        Ok(())
    }

    /// Refuses tensors whose indices would name other elements than they do in `network`. The last
    /// outputs may be left out. A file that has no tensors, on either side, has only counts to match.
    pub(crate) fn check_shapes(&self, network: &Network) -> Result<()> {
        let (inputs, outputs): (Vec<_>, _) = self.tensors.iter().partition(|t| t.is_input);
        check("input", &inputs, &network.labels.inputs)?;
        check("output", &outputs, &network.labels.outputs)
    }
}

fn check(role: &str, declared: &[&Declaration], ports: &[Port]) -> Result<()> {
    // An axis of length 1, such as the batch, moves no element.
    let long_axes = |shape: &[usize]| Vec::from_iter(shape.iter().copied().filter(|&n| n != 1));
    for (Declaration { name, shape, .. }, port) in declared.iter().zip(ports) {
        if long_axes(shape) != long_axes(&port.shape) {
            refuse!(
                "the property declares {} with shape {shape:?}, but the network's {role} {} has \
                 shape {:?}; declare the shapes that `everyfloat info` lists, in that order",
                quote(name),
                quote(&port.name),
                port.shape
            );
        }
    }
    Ok(())
}
