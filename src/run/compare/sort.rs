//! The orders that rows can be put in, and the errors that those go by.

use std::str::FromStr;

use serde::Serialize;

use crate::error::{Error, Result, quote, refuse};

/// An order for the rows of a [`Comparison`](crate::Comparison). The least comes first, and rows that lack the figure last.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Sort {
    /// By the bits of an activation, then of a weight, then of the accumulator; then by worst error.
    #[default]
    Bits,
    /// By [`cost`](crate::Row::cost), then by worst error.
    Cost,
    /// By worst error, then by bits.
    Worst,
    /// By mean error, then by bits.
    Mean,
    /// By RMS error, then by bits.
    Rms,
    /// As the arithmetics were given.
    Given,
}

impl Sort {
    pub(crate) const NAMED: [(&str, Self); 6] = [
        ("bits", Self::Bits),
        ("cost", Self::Cost),
        ("worst", Self::Worst),
        ("mean", Self::Mean),
        ("rms", Self::Rms),
        ("given", Self::Given),
    ];

    /// The error that it goes by, first or among equals.
    pub(crate) fn figure(self) -> Figure {
        match self {
            Self::Mean => Figure::Mean,
            Self::Rms => Figure::Rms,
            Self::Bits | Self::Cost | Self::Worst | Self::Given => Figure::Worst,
        }
    }

    pub(crate) fn needs_mean(self) -> bool {
        self.figure() != Figure::Worst
    }
}

impl FromStr for Sort {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match Self::NAMED.iter().find(|(name, _)| *name == text) {
            Some(&(_, sort)) => Ok(sort),
            None => {
                let names = Self::NAMED.map(|(name, _)| name).join(", ");
                refuse!("{} is no order of rows; take one of {names}", quote(text))
            }
        }
    }
}

/// One of the errors that a row reports.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Figure {
    Worst,
    Mean,
    Rms,
}

impl Figure {
    pub const ALL: [Self; 3] = [Self::Worst, Self::Mean, Self::Rms];
}
