//! Claims, and judging outputs against them rigorously.

mod bound;
mod measure;
mod records;
mod rival;
mod safety;
mod search;
mod serving;
mod view;

use serde::{Deserialize, Serialize};

pub(crate) use bound::TargetJudge;
pub(crate) use measure::Measure;
pub(crate) use records::{Findings, Record, Records};
pub(crate) use rival::RivalJudge;
pub(crate) use safety::PropertyJudge;
pub(crate) use search::Effort;
pub(crate) use serving::Serving;
pub(crate) use view::View;

use crate::float::Real;
use crate::property::Property;

/// What is claimed at every point x of a grid, about the network f and the target f*.
///
/// An infinite or NaN value in an output that the claim reads violates it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Claim {
    /// |f(x) - f*(x)| ≤ |f*(x) - round(f*(x))| + ε. With ε = 0, f is a nearest float to f*.
    Eps(Real),
    /// |f(x) - f*(x)| ≤ E.
    MaxError(Real),
    /// |f(x) - f*(x)| is at most U units in the last place of f*(x).
    MaxUlp(Real),
    /// No point meets the property's unsafe case. The property also supplies the domain.
    Property(Property),
}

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
    /// Only part of the grid was swept: a shard, or a sweep that stopped early.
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
            Self::Property(_) => None,
        }
    }
}
