//! Judging outputs rigorously: against a target, a property or a baseline.

mod admissible;
mod baseline;
mod blocks;
mod classes;
mod leaders;
pub(crate) mod mean;
mod measure;
mod property;
mod records;
mod sieve;
mod target;
mod unsafe_case;
mod view;

use serde::{Deserialize, Serialize};

pub(crate) use admissible::Admissible;
pub(crate) use baseline::{BaselineJudge, Test};
pub(crate) use blocks::Effort;
pub(crate) use classes::{Classes, leader};
pub(crate) use leaders::{Chooser, Leaders};
pub(crate) use measure::Measure;
pub(crate) use property::{Margin, PropertyJudge};
pub(crate) use records::{Findings, Record, Records};
pub(crate) use sieve::SieveWriter;
pub(crate) use target::TargetJudge;
pub(crate) use unsafe_case::{Form, Signal, UnsafeCase};
pub(crate) use view::View;

use crate::number::Real;
use crate::question::Claim;

/// The answer to a [`Claim`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Verdict {
    /// It holds at every point.
    Holds,
    /// It fails at some point.
    Violated,
    /// It fails at no point that was decided, but some were not.
    Undecided,
    /// Only part of the grid was covered: a shard, or a sweep that stopped early.
    Partial,
}

/// What a claim comes to on a set of points.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Ruling {
    AllPass,
    AllFail,
    Open,
}

impl Claim {
    pub(crate) fn bound(&self) -> Option<(Measure, &Real)> {
        match self {
            Self::Eps(bound) => Some((Measure::Excess, bound)),
            Self::MaxError(bound) => Some((Measure::Error, bound)),
            Self::MaxUlp(bound) => Some((Measure::Ulps, bound)),
            Self::SameClass(_) | Self::SameClassWithMargin { .. } | Self::Robust(_) => None,
            Self::Property(_) | Self::NoOverflow => None,
        }
    }
}
