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
    /// No point meets the property's unsafe case. The property also supplies the domain.
    Property(Property),
    /// No step is infinite or NaN, and no wrapping or saturation changes a step's result. A neuron's
    /// step is its finished sum, and loading an input is a step too. It needs a domain, and takes no
    /// target or baseline. Unless a grid is named, it covers every real number of the domain.
    NoOverflow,
}
