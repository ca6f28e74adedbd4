//! Version 1 of the file: a list of layers.

use serde::{Deserialize, Serialize};

use super::Version;
use super::numbers::NeuronRecord;
use crate::error::Result;
use crate::model::{Activation, Calibration, Layer, LayerArithmetics, Network};
use crate::number::Arithmetic;

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a network")]
pub(super) struct ChainRecord<'a> {
    version: Version,
    #[serde(skip_serializing_if = "Option::is_none")]
    format: Option<Arithmetic>,
    #[serde(default, skip_serializing_if = "LayerArithmetics::is_empty")]
    layer_formats: LayerArithmetics,
    #[serde(skip_serializing_if = "Option::is_none")]
    calibration: Option<Calibration>,
    inputs: usize,
    layers: Vec<LayerRecord<'a>>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a layer, with `activation` and `neurons`")]
struct LayerRecord<'a> {
    activation: Activation,
    neurons: Vec<NeuronRecord<'a>>,
}

impl<'a> ChainRecord<'a> {
    pub fn of(chain: &'a Network) -> Self {
        let record = |layer: &'a Layer| LayerRecord {
            activation: layer.activation,
            neurons: layer.neurons.iter().map(Into::into).collect(),
        };
        Self {
            version: Version::Chain,
            format: chain.arithmetic,
            layer_formats: chain.layer_arithmetics.clone(),
            calibration: chain.calibration.clone(),
            inputs: chain.inputs(),
            layers: chain.layers().iter().map(record).collect(),
        }
    }

    pub fn into_network(self) -> Result<Network> {
        let layer = |LayerRecord { activation, neurons }| {
            Layer::new(activation, neurons.into_iter().map(Into::into).collect())
        };
        let network = Network::new(self.inputs, self.layers.into_iter().map(layer).collect())?;
        Network { arithmetic: self.format, ..network }
            .with_calibration(self.calibration)?
            .with_layers(self.layer_formats)
    }
}
