//! What can be claimed about a network.

use super::property::Property;
use crate::number::Real;

/// What is claimed at every point x of a grid, about the network f and the target or baseline f*.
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
    /// The network and a baseline choose the same class. With no threshold, the class is the first
    /// of the largest outputs. With one, it is whether the output is above the threshold.
    SameClass(Option<Real>),
    /// As [`SameClass`](Self::SameClass), but finite outputs pass wherever the baseline is unsure.
    SameClassWithMargin {
        /// As that claim has it.
        threshold: Option<Real>,
        /// The baseline is unsure where its largest output leads its second by less than this. With
        /// a threshold, it is unsure where its output is less than this from the threshold.
        margin: Real,
    },
    /// Every point [around](crate::Question::around) a row has the class that the network gives the
    /// row itself. Classes are as for [`SameClass`](Self::SameClass). It takes no target or baseline.
    Robust(Option<Real>),
    /// No point meets the property's unsafe case. The property also supplies the domain.
    Property(Property),
    /// No step is infinite or NaN, and no wrapping or saturation changes a step's result. A neuron's
    /// step is its finished sum, and loading an input is a step too. It needs a domain, and takes no
    /// target or baseline. Unless a grid is named, it covers every real number of the domain.
    NoOverflow,
}

impl Claim {
    /// For a claim about classes, its threshold if it has one.
    pub(crate) fn threshold(&self) -> Option<Option<&Real>> {
        match self {
            Self::SameClass(threshold)
            | Self::SameClassWithMargin { threshold, .. }
            | Self::Robust(threshold) => Some(threshold.as_ref()),
            _ => None,
        }
    }

    /// One of 0 excuses no point, and so counts as none.
    pub(crate) fn margin(&self) -> Option<&Real> {
        match self {
            Self::SameClassWithMargin { margin, .. } if *margin != Real::ZERO => Some(margin),
            _ => None,
        }
    }
}
