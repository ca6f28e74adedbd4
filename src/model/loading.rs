//! The arithmetic that loads a network's inputs.
//!
//! Each node rounds the inputs straight to its own format. So where the nodes that read them
//! differ, the inputs are held in a format from which each gets what it would from the original.

use std::borrow::Borrow;
use std::collections::HashSet;

use super::{Network, ValueId};
use crate::error::{Result, refuse};
use crate::number::{Arithmetic, Format, Real, Rounding};

impl Network {
    /// For points that are values of `grid`, or else of the run's format.
    pub(crate) fn loading(
        &self,
        chosen: Option<Arithmetic>,
        grid: Option<Format>,
    ) -> Result<Arithmetic> {
        let usual = self.arithmetic_or(chosen)?;
        let readers = self.input_readers(usual);
        if are_alike(&readers) {
            return Ok(readers.first().copied().unwrap_or(usual));
        }
        let points = match grid.unwrap_or(usual.format()) {
            bounded if bounded.is_bounded() => bounded,
            // An unbounded format can't hold a reader's overflow, and fp64's range is enough.
            unbounded => Format::ieee(unbounded.fraction_bits(), 11),
        };
        let formats = readers.iter().map(Arithmetic::format).chain([points]);
        Ok(formats.fold(Format::FP32, Format::hull).into())
    }

    /// For these exact `inputs`, which no format need hold.
    pub(crate) fn loading_of_numbers(
        &self,
        chosen: Option<Arithmetic>,
        inputs: impl IntoIterator<Item: Borrow<Real>>,
    ) -> Result<Arithmetic> {
        let (usual, loading) = (self.arithmetic_or(chosen)?, self.loading(chosen, None)?);
        if are_alike(&self.input_readers(usual)) {
            return Ok(loading);
        }
        let all = self.node_arithmetics(chosen)?.into_iter().chain([usual]);
        let roundings: HashSet<Rounding> = all.map(|arithmetic| arithmetic.nearest()).collect();
        let mut rounds_twice = false;
        for number in inputs {
            let number = number.borrow();
            // Whoever loads it reports the overflow, with its place.
            let Ok(held) = loading.load_input(number) else { return Ok(loading) };
            rounds_twice |=
                roundings.iter().any(|to| to.round(held.value) != to.round_real(number));
        }
        // The fast engines may not take the finer format, so it is used only where it is needed.
        match Arithmetic::guarding(loading.format()) {
            _ if !rounds_twice => Ok(loading),
            Some(finer) => Ok(finer),
            None => refuse!(
                "an input is too near a tie for {loading} to hold it for all the formats that read \
                 it; write it with fewer digits"
            ),
        }
    }

    /// A format that holds the types that its file gives its inputs, if it gives them any.
    pub(crate) fn declared_type(&self) -> Option<Format> {
        let types = self.labels.inputs.iter().filter_map(|port| port.element.parse().ok());
        types.chain(self.graph.input_type).reduce(Format::hull)
    }

    /// The same, or else the format that its file was made for.
    pub(crate) fn fed_type(&self) -> Option<Format> {
        self.declared_type().or(self.labels.format)
    }

    /// The arithmetics that read the inputs. Empty if no layer has one of its own.
    pub(crate) fn input_readers(&self, usual: Arithmetic) -> Vec<Arithmetic> {
        let own = self.nodes_with_own_arithmetic();
        if own.is_empty() {
            return Vec::new();
        }
        let has_input =
            |values: &Vec<ValueId>| values.iter().any(|&v| (v as usize) < self.inputs());
        let nodes = self.graph.nodes.iter().enumerate();
        (nodes.filter(|(_, node)| node.operands.iter().any(has_input)))
            .map(|(n, _)| own.get(&n).copied().unwrap_or(usual))
            .chain(has_input(&self.graph.outputs).then_some(usual))
            .collect()
    }
}

fn are_alike(readers: &[Arithmetic]) -> bool {
    readers.iter().all(|reader| reader.nearest() == readers[0].nearest())
}
