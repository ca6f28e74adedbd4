//! The JSON network file.

use std::fmt;

use serde::de::Error as _;
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

use super::{Activation, Layer, Network, Neuron};
use crate::error::{Error, Result};
use crate::number::{Arithmetic, Real};

const VERSION: u64 = 1;

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a network")]
struct NetworkRecord {
    #[serde(rename = "version", deserialize_with = "known_version")]
    _version: (),
    format: Option<Arithmetic>,
    inputs: usize,
    layers: Vec<LayerRecord>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a layer, with `activation` and `neurons`")]
struct LayerRecord {
    activation: Activation,
    neurons: Vec<NeuronRecord>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a neuron, with `weights`")]
struct NeuronRecord {
    inputs: Option<Vec<usize>>,
    weights: Vec<Number>,
    #[serde(default, deserialize_with = "never_null")]
    bias: Option<Number>,
}

/// A JSON number or a string, read from its text and never by way of a float.
struct Number(Real);

impl<'de> Deserialize<'de> for Number {
    fn deserialize<D: Deserializer<'de>>(from: D) -> std::result::Result<Self, D::Error> {
        let raw = <&RawValue>::deserialize(from)?.get();
        let number = if raw.contains('\\') {
            serde_json::from_str::<String>(raw).as_deref().unwrap_or(raw).parse()
        } else {
            raw.trim_matches('"').parse()
        };
        number.map(Self).map_err(D::Error::custom)
    }
}

/// Some programs write NaN as `null`, which must not pass for a bias that is left out.
fn never_null<'de, D: Deserializer<'de>>(from: D) -> std::result::Result<Option<Number>, D::Error> {
    Number::deserialize(from).map(Some)
}

fn known_version<'de, D: Deserializer<'de>>(from: D) -> std::result::Result<(), D::Error> {
    match u64::deserialize(from)? {
        VERSION => Ok(()),
        other => Err(D::Error::custom(format_args!(
            "the file has version {other}, and this everyfloat reads only version {VERSION}"
        ))),
    }
}

pub(crate) fn parse(text: &str) -> Result<Network> {
    let record: NetworkRecord = serde_json::from_str(text).map_err(|e| {
        let (line, column, message) = (e.line(), e.column(), e.to_string());
        let cause = message.trim_end_matches(&format!(" at line {line} column {column}"));
        let cause = cause
            .replace("expected usize", "expected a whole number")
            .replace("expected u64", "expected a whole number")
            .replace("expected value", "expected a JSON value, such as a finite number");
        Error::input(format!("line {line}, column {column}: {cause}"))
    })?;
    let neuron = |NeuronRecord { inputs, weights, bias }| Neuron {
        inputs,
        weights: weights.into_iter().map(|weight| weight.0).collect(),
        bias: bias.map(|bias| bias.0),
    };
    let layer = |LayerRecord { activation, neurons }| {
        Layer::new(activation, neurons.into_iter().map(neuron).collect())
    };
    let network = Network::new(record.inputs, record.layers.into_iter().map(layer).collect())?;
    Ok(Network { arithmetic: record.format, ..network })
}

/// Displays a network as its file. No number or name holds a character that JSON escapes.
pub(crate) struct Text<'a>(pub &'a Network);

impl fmt::Display for Text<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{{\"version\": {VERSION}, ")?;
        if let Some(arithmetic) = self.0.arithmetic {
            write!(f, "\"format\": \"{arithmetic}\", ")?;
        }
        write!(f, "\"inputs\": {}, \"layers\": [\n  ", self.0.inputs())?;
        list(f, self.0.layers(), ",\n  ", |f, layer| {
            let activation = serde_json::json!(layer.activation);
            write!(f, "{{\"activation\": {activation}, \"neurons\": [\n    ")?;
            list(f, &layer.neurons, ",\n    ", write_neuron)?;
            f.write_str("]}")
        })?;
        f.write_str("]}\n")
    }
}

fn write_neuron(f: &mut fmt::Formatter, neuron: &Neuron) -> fmt::Result {
    f.write_str("{")?;
    if let Some(inputs) = &neuron.inputs {
        f.write_str("\"inputs\": [")?;
        list(f, inputs, ", ", |f, input| write!(f, "{input}"))?;
        f.write_str("], ")?;
    }
    f.write_str("\"weights\": [")?;
    list(f, &neuron.weights, ", ", |f, weight| write!(f, "\"{weight}\""))?;
    match &neuron.bias {
        Some(bias) => write!(f, "], \"bias\": \"{bias}\"}}"),
        None => f.write_str("]}"),
    }
}

fn list<T>(
    f: &mut fmt::Formatter,
    items: &[T],
    separator: &str,
    write: impl Fn(&mut fmt::Formatter, &T) -> fmt::Result,
) -> fmt::Result {
    items.iter().enumerate().try_for_each(|(i, item)| {
        f.write_str(if i == 0 { "" } else { separator })?;
        write(f, item)
    })
}
