//! The sizes that activations were seen to have, which fix their scales.

use serde::{Deserialize, Serialize};

use super::Network;
use crate::error::{Result, refuse};
use crate::number::{Rounding, Value};

/// What [`Network::calibrated`] found, and from which table.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Calibration {
    /// The number of the table's rows.
    pub rows: usize,
    /// The hash of those rows, as fp32 holds them.
    pub sha256: String,
    /// For each matrix layer, the largest magnitude among the values that it read.
    pub amax: Vec<Value>,
}

impl Network {
    /// The network's [calibration](Self::calibrated), if it has one.
    pub fn calibration(&self) -> Option<&Calibration> {
        self.calibration.as_ref()
    }

    /// With the calibration that a file gives it, if that fits.
    pub(crate) fn with_calibration(self, calibration: Option<Calibration>) -> Result<Self> {
        if let Some(Calibration { amax, .. }) = &calibration {
            let (layers, single) = (self.matrix_layers().count(), Rounding::SINGLE);
            if amax.len() != layers || amax.iter().any(|&amax| single.round(amax.abs()) != amax) {
                refuse!("`amax` needs a magnitude in fp32 for each of the {layers} matrix layers");
            }
        }
        Ok(Self { calibration, ..self })
    }

    /// For each node, the amax that calibration has fixed for it.
    pub(crate) fn calibrated_amax(&self) -> Vec<Option<Value>> {
        let mut of_node = vec![None; self.graph.nodes.len()];
        if let Some(Calibration { amax, .. }) = &self.calibration {
            self.matrix_layers().zip(amax).for_each(|(node, &amax)| of_node[node] = Some(amax));
        }
        of_node
    }
}
