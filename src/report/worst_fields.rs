//! The worst value of a measure, as JSON has it.

use serde::{Deserialize, Serialize};

use super::{Point, Worst};
use crate::number::{Format, Value};

/// A value of 30 bits as a JSON number, or as a string where it is outside the range of `f64`.
pub(super) fn plain_number(value: Value) -> serde_json::Value {
    let fits = value.is_finite() && Value::from(value.to_f64()) == value;
    if fits { value.to_f64().into() } else { Format::unbounded(29).decimal(value).into() }
}

/// A field that is a [`plain_number`].
pub(super) mod plain {
    use serde::de::Error;
    use serde::{Deserialize, Deserializer, Serialize, Serializer};

    use crate::number::{Format, Value};

    pub fn serialize<S: Serializer>(value: &Option<Value>, to: S) -> Result<S::Ok, S::Error> {
        value.map(super::plain_number).serialize(to)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<Option<Value>, D::Error> {
        let json = serde_json::Value::deserialize(from)?;
        let value = match json.as_str() {
            _ if json.is_null() => return Ok(None),
            None => json.as_f64().map(Value::from),
            Some("inf") => Some(Value::INFINITY),
            Some(text) => text.parse().ok().map(|number| Format::unbounded(29).round(&number)),
        };
        value.map(Some).ok_or_else(|| D::Error::custom("expected a number"))
    }
}

/// A [`Worst`] as JSON has it: a point, with its value as a plain number and exactly.
#[derive(Serialize, Deserialize)]
pub(super) struct WorstFields {
    value: serde_json::Value,
    exact: Value,
    at: Vec<Value>,
    output: Vec<Value>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    baseline: Vec<Value>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    arithmetic: Option<crate::number::Arithmetic>,
    #[serde(rename = "box", default, skip_serializing_if = "super::is_first")]
    part: usize,
}

impl From<Worst> for WorstFields {
    fn from(
        Worst { value: exact, point: Point { at, output, baseline, arithmetic, part, .. } }: Worst,
    ) -> Self {
        Self { value: plain_number(exact), exact, at, output, baseline, arithmetic, part }
    }
}

impl From<WorstFields> for Worst {
    fn from(
        WorstFields { exact, at, output, baseline, arithmetic, part, .. }: WorstFields,
    ) -> Self {
        Self { value: exact, point: Point { baseline, arithmetic, ..Point::new(part, at, output) } }
    }
}
