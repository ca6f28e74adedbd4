//! How many bits an arithmetic takes for each number, with its share of the scales.

use std::fmt;

use serde::{Serialize, Serializer};

use crate::model::Network;
use crate::number::{Arithmetic, Format, Summation};

/// Narrower ones come first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub(super) struct Widths {
    /// Of an activation as it is multiplied. With no quantizer, that is the format.
    format: Width,
    weights: Width,
    accumulator: Width,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Width {
    /// In hundredths of a bit.
    Bounded(u64),
    /// An accumulator that holds every sum.
    Exact,
    /// With so many fraction bits.
    Unbounded(u32),
}

impl Widths {
    /// The share of a weight's scales depends on the rows of `network`.
    pub fn of(network: &Network, arithmetic: &Arithmetic) -> Self {
        let total = |own: &Arithmetic| -> Option<u64> {
            network.matrix_layers().map(|node| network.stored_bits(node, own)).sum()
        };
        let count = total(&Format::FP32.into()).map(|bits| bits / 32).filter(|&count| count > 0);
        let per_weight =
            total(arithmetic).zip(count).map(|(bits, count)| bits as f64 / count as f64);
        let width = |bits: Option<f64>, format: Format| match bits.or(format.bits().map(f64::from))
        {
            Some(bits) => Width::Bounded((bits * 100.0).round() as u64),
            None => Width::Unbounded(format.fraction_bits()),
        };
        Self {
            format: width(arithmetic.activation_bits(), arithmetic.format()),
            weights: width(per_weight, arithmetic.weight_format()),
            accumulator: match arithmetic.summation() {
                Summation::Exact => Width::Exact,
                _ => width(None, arithmetic.matrix_accumulator()),
            },
        }
    }

    /// Those of an activation, a weight and the accumulator. `None` where there is no bound.
    pub fn in_bits(&self) -> [Option<f64>; 3] {
        [self.format, self.weights, self.accumulator].map(|width| {
            if let Width::Bounded(hundredths) = width {
                Some(hundredths as f64 / 100.0)
            } else {
                None
            }
        })
    }
}

/// One number where all three are equal.
impl fmt::Display for Widths {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let all = [self.format, self.weights, self.accumulator].map(|width| match width {
            Width::Bounded(hundredths) => (hundredths as f64 / 100.0).to_string(),
            Width::Exact => "exact".to_owned(),
            Width::Unbounded(_) => "∞".to_owned(),
        });
        if all.iter().all(|each| *each == all[0]) { f.pad(&all[0]) } else { f.pad(&all.join("/")) }
    }
}

/// A whole number of bits is an integer.
impl Serialize for Width {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        match *self {
            Self::Bounded(hundredths) if hundredths % 100 == 0 => {
                to.serialize_u64(hundredths / 100)
            }
            Self::Bounded(hundredths) => to.serialize_f64(hundredths as f64 / 100.0),
            Self::Exact | Self::Unbounded(_) => to.serialize_none(),
        }
    }
}
