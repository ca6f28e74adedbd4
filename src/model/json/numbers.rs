//! Numbers and neurons, which both versions write alike.

use std::borrow::Cow;

use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::value::RawValue;

use crate::model::{Constant, Neuron, NeuronCodes};
use crate::number::{Format, Real, Value};

/// A JSON number or a string, read from its text and never by way of a float.
#[derive(Serialize)]
pub(super) struct Number(pub Real);

impl<'de> Deserialize<'de> for Number {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        text_of_number(from)?.parse().map(Self).map_err(D::Error::custom)
    }
}

/// The fp32 value nearest to a number.
#[derive(Serialize)]
pub(super) struct Scale(pub Value);

impl<'de> Deserialize<'de> for Scale {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        Number::deserialize(from).map(|number| Self(Format::FP32.round(&number.0)))
    }
}

impl Serialize for Constant {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Finite(number) => number.serialize(to),
            Self::NonFinite(value) => value.serialize(to),
        }
    }
}

impl<'de> Deserialize<'de> for Constant {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        let constant = match &*text_of_number(from)? {
            word @ ("inf" | "-inf" | "nan") => word.parse().map(Self::NonFinite),
            text => text.parse().map(Self::Finite),
        };
        constant.map_err(D::Error::custom)
    }
}

fn text_of_number<'de, D: Deserializer<'de>>(from: D) -> Result<Cow<'de, str>, D::Error> {
    let raw = <&RawValue>::deserialize(from)?.get();
    Ok(match raw.contains('\\') {
        true => serde_json::from_str::<String>(raw).map_or(raw.into(), Cow::Owned),
        false => raw.trim_matches('"').into(),
    })
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a neuron, with `weights`")]
pub(super) struct NeuronRecord<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    inputs: Option<Cow<'a, [usize]>>,
    #[serde(deserialize_with = "weights")]
    weights: Cow<'a, [Real]>,
    #[serde(default, deserialize_with = "bias", skip_serializing_if = "Option::is_none")]
    bias: Option<Real>,
    #[serde(skip_serializing_if = "Option::is_none")]
    codes: Option<CodesRecord<'a>>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields, expecting = "codes, with `weights` and `scale`")]
struct CodesRecord<'a> {
    weights: Cow<'a, [i32]>,
    scale: Scale,
    /// Its code and its scale.
    #[serde(skip_serializing_if = "Option::is_none")]
    bias: Option<(i32, Scale)>,
}

fn weights<'de, 'a, D: Deserializer<'de>>(from: D) -> Result<Cow<'a, [Real]>, D::Error> {
    Ok(Vec::<Number>::deserialize(from)?.into_iter().map(|weight| weight.0).collect())
}

/// Some programs write NaN as `null`, which must not pass for a bias that is left out.
fn bias<'de, D: Deserializer<'de>>(from: D) -> Result<Option<Real>, D::Error> {
    Number::deserialize(from).map(|bias| Some(bias.0))
}

impl<'a> From<&'a Neuron> for NeuronRecord<'a> {
    fn from(Neuron { inputs, weights, bias, codes }: &'a Neuron) -> Self {
        let codes = codes.as_deref().map(|NeuronCodes { weights, scale, bias }| CodesRecord {
            weights: weights.into(),
            scale: Scale(*scale),
            bias: bias.map(|(code, scale)| (code, Scale(scale))),
        });
        let inputs = inputs.as_deref().map(Cow::Borrowed);
        Self { inputs, weights: weights.into(), bias: bias.clone(), codes }
    }
}

impl From<NeuronRecord<'_>> for Neuron {
    fn from(NeuronRecord { inputs, weights, bias, codes }: NeuronRecord) -> Self {
        let codes = codes.map(|CodesRecord { weights, scale, bias }| {
            let bias = bias.map(|(code, scale)| (code, scale.0));
            Box::new(NeuronCodes { weights: weights.into_owned(), scale: scale.0, bias })
        });
        Self { inputs: inputs.map(Cow::into_owned), weights: weights.into_owned(), bias, codes }
    }
}
