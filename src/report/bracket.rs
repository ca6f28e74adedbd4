//! The bracket on the worst error, and its form in JSON.

use serde::{Deserialize, Serialize};

use crate::number::{Rational, Value};

/// What `worst` has shown of the largest error on a grid.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Bracket {
    /// The error at the worst point found, rounded down. It is infinite once a point with an
    /// infinite or NaN output is found.
    #[serde(with = "number_or_inf")]
    pub lower: f64,
    /// No error on the grid is above this. It is infinite where an output may be infinite or NaN.
    #[serde(with = "number_or_inf")]
    pub upper: f64,
    /// How far above `lower` it was asked to be at most, as a share of `lower`.
    #[serde(with = "number_or_inf")]
    pub gap: f64,
    /// Whether `upper` is within that gap, going by the exact values.
    pub closed: bool,
}

impl Bracket {
    /// What is known before any work.
    pub(crate) fn widest(gap: f64) -> Self {
        Self { lower: 0.0, upper: f64::INFINITY, gap, closed: false }
    }

    /// Whether the upper end is within the gap of an error that is at least `least`.
    pub(crate) fn is_closed_by(&self, least: Rational) -> bool {
        self.upper.is_finite() && exact(self.upper) <= (Rational::ONE + exact(self.gap)) * least
    }

    /// The bracket on two parts of a grid together.
    pub(super) fn join(self, other: Self) -> Self {
        let (lower, upper) = (self.lower.max(other.lower), self.upper.max(other.upper));
        let both = Self { lower, upper, ..self };
        // Where each part's upper end is within the gap of its own error, it is within that of the larger.
        let closed =
            (self.closed && other.closed) || lower.is_infinite() || both.is_closed_by(exact(lower));
        Self { closed, ..both }
    }

    /// The lower and the upper end, as text.
    pub(crate) fn ends(&self) -> [String; 2] {
        Self::shown([self.lower, self.upper])
    }

    /// Two ends as text. They are rounded outward, so that the text is a true bracket too.
    pub(crate) fn shown([lower, upper]: [f64; 2]) -> [String; 2] {
        [(lower, false), (upper, true)].map(|(end, is_up)| match end.is_finite() {
            true => Value::from(end).decimal_toward(is_up),
            false => "infinity".to_owned(),
        })
    }

    /// What it says of the worst error, to follow "the worst error is".
    pub(crate) fn in_words(&self) -> String {
        let [lower, upper] = self.ends();
        match self.closed {
            _ if self.lower.is_infinite() => "infinite, as an output is infinite or NaN".to_owned(),
            true => format!("from {lower} to {upper}"),
            false => format!("from {lower} to {upper} so far"),
        }
    }
}

fn exact(number: f64) -> Rational {
    Value::from(number).to_rational()
}

/// JSON has no infinity, so that is the string `"inf"`.
mod number_or_inf {
    use serde::de::Error;
    use serde::{Deserialize, Deserializer, Serializer};

    pub fn serialize<S: Serializer>(number: &f64, to: S) -> Result<S::Ok, S::Error> {
        if number.is_finite() { to.serialize_f64(*number) } else { to.serialize_str("inf") }
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<f64, D::Error> {
        let value = serde_json::Value::deserialize(from)?;
        let number = value.as_f64().or((value == "inf").then_some(f64::INFINITY));
        number.ok_or_else(|| D::Error::custom("expected a number or \"inf\""))
    }
}

#[cfg(test)]
mod tests {
    use super::Bracket;

    #[test]
    fn the_text_of_a_bracket_is_rounded_outward() {
        assert_eq!(Bracket::shown([2f64.powi(-12); 2]), ["0.00024414", "0.000244141"]);
        assert_eq!(Bracket::shown([0.0, 1.5]), ["0", "1.5"]);
        assert_eq!(Bracket::shown([0.3, f64::INFINITY]), ["0.299999", "infinity"]);
    }
}
