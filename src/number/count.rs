//! Counts that JSON holds in full, though no machine type does.

use std::fmt;

use dashu_int::UBig;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// Python's `json` refuses a longer integer.
const MAX_DIGITS: usize = 4300;

/// A number of points, of any size.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Count(pub(crate) UBig);

impl Count {
    /// The count, if it fits.
    pub fn to_u128(&self) -> Option<u128> {
        (&self.0).try_into().ok()
    }

    /// The base-2 logarithm, rounded down, or 0 for a count of 0.
    pub(crate) fn log2(&self) -> usize {
        dashu_base::BitTest::bit_len(&self.0).saturating_sub(1)
    }

    pub(crate) fn to_number(&self) -> serde_json::Number {
        self.0.to_string().parse().expect("decimal digits are a JSON number")
    }

    /// The nearest `f64`.
    pub fn to_f64(&self) -> f64 {
        self.0.to_f64().value()
    }
}

impl From<u128> for Count {
    fn from(count: u128) -> Self {
        Self(count.into())
    }
}

/// Digits in groups of three, as in `235,960,321`.
impl fmt::Display for Count {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let digits = self.0.to_string();
        let groups: Vec<_> =
            digits.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy).collect();
        f.pad(&groups.join(","))
    }
}

/// A JSON number, or beyond 4,300 digits a string in hexadecimal, as in `"0x1f"`.
impl Serialize for Count {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        match self.to_number() {
            number if number.as_str().len() <= MAX_DIGITS => number.serialize(to),
            _ => format!("{:#x}", self.0).serialize(to),
        }
    }
}

impl<'de> Deserialize<'de> for Count {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        let digits = match serde_json::Value::deserialize(from)? {
            serde_json::Value::String(text) => text,
            number => number.to_string(),
        };
        let (count, _) =
            UBig::from_str_with_radix_prefix(&digits).map_err(serde::de::Error::custom)?;
        Ok(Self(count))
    }
}
