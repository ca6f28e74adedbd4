//! The claim of a report.

use serde::{Deserialize, Serialize};

use crate::model::sha256;
use crate::number::Real;
use crate::question::Claim;

/// A claim, as a report records it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ClaimFacts {
    /// [`Claim::Eps`], with its exact bound.
    Eps(String),
    /// [`Claim::MaxError`], with its exact bound.
    MaxError(String),
    /// [`Claim::MaxUlp`], with its exact bound.
    MaxUlp(String),
    /// [`Claim::SameClass`], with its exact threshold if it has one.
    SameClass(Option<String>),
    /// [`Claim::SameClassWithMargin`], unless its margin is 0. A release that knows no margins can't
    /// read this, and so can't take it for the stronger claim.
    SameClassWithMargin {
        /// The exact threshold, if it has one.
        threshold: Option<String>,
        /// The exact margin.
        margin: String,
    },
    /// [`Claim::Robust`], with its exact threshold if it has one.
    Robust(Option<String>),
    /// [`Claim::Property`], with the SHA-256 of its text.
    Property(String),
    /// [`Claim::NoOverflow`].
    NoOverflow,
}

impl ClaimFacts {
    /// As [`Claim::threshold`].
    pub(crate) fn threshold(&self) -> Option<Option<&String>> {
        match self {
            Self::SameClass(own) | Self::Robust(own) => Some(own.as_ref()),
            Self::SameClassWithMargin { threshold, .. } => Some(threshold.as_ref()),
            _ => None,
        }
    }
}

impl From<&Claim> for ClaimFacts {
    fn from(claim: &Claim) -> Self {
        let threshold = claim.threshold().flatten().map(Real::readable);
        match claim {
            Claim::Eps(bound) => Self::Eps(bound.readable()),
            Claim::MaxError(bound) => Self::MaxError(bound.readable()),
            Claim::MaxUlp(bound) => Self::MaxUlp(bound.readable()),
            Claim::SameClass(_) | Claim::SameClassWithMargin { .. } => match claim.margin() {
                Some(margin) => Self::SameClassWithMargin { threshold, margin: margin.readable() },
                None => Self::SameClass(threshold),
            },
            Claim::Robust(_) => Self::Robust(threshold),
            Claim::Property(property) => Self::Property(sha256(&property.text)),
            Claim::NoOverflow => Self::NoOverflow,
        }
    }
}
