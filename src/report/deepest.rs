//! The deepest violation of a property, and its form in JSON.

use serde::{Deserialize, Deserializer, Serialize};

use super::Point;
use super::worst_fields::plain_number;
use crate::judge::Margin;
use crate::number::{Format, Mode, Value};

/// The violating point that lies deepest inside a property's unsafe region, and so the one most
/// likely to violate it in another runtime too. Among equals, it is the first in grid order.
///
/// A comparison's margin is the difference of its sides, positive where it is true. `and` takes
/// the least margin of its parts, and `or` the greatest. Comparisons of inputs alone have none.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(into = "DeepestFields", from = "DeepestFields")]
#[non_exhaustive]
pub struct Deepest {
    /// The margin, rounded to nearest at 30 significant bits. It is infinite where an output that
    /// the property reads is infinite or NaN, or where the inputs alone make the point unsafe.
    pub margin: Value,
    /// Where it is reached.
    pub point: Point,
    /// Points are ranked by this, since rounding would tie them.
    pub(crate) exact: Margin,
}

impl Deepest {
    pub(crate) fn new(exact: Margin, point: Point) -> Self {
        Self { margin: exact.rounded(Format::unbounded(29), Mode::Even), point, exact }
    }
}

#[derive(Serialize, Deserialize)]
struct DeepestFields {
    margin: serde_json::Value,
    exact: Margin,
    at: Vec<Value>,
    output: Vec<Value>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    baseline: Vec<Value>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    arithmetic: Option<crate::number::Arithmetic>,
    #[serde(rename = "box", default, skip_serializing_if = "super::is_first")]
    part: usize,
}

impl From<Deepest> for DeepestFields {
    fn from(
        Deepest { margin, point: Point { at, output, baseline, arithmetic, part, .. }, exact }: Deepest,
    ) -> Self {
        Self { margin: plain_number(margin), exact, at, output, baseline, arithmetic, part }
    }
}

impl From<DeepestFields> for Deepest {
    fn from(
        DeepestFields { exact, at, output, baseline, arithmetic, part, .. }: DeepestFields,
    ) -> Self {
        Self::new(exact, Point { baseline, arithmetic, ..Point::new(part, at, output) })
    }
}

/// Reads a field that is present, so that `null` stays apart from a field that is absent.
pub(super) fn present<'de, D: Deserializer<'de>>(
    from: D,
) -> Result<Option<Option<Deepest>>, D::Error> {
    Deserialize::deserialize(from).map(Some)
}
