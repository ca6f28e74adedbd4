//! The class that outputs stand for, and what it takes to leave it.

use crate::number::{Extent, Rational, Real, Value};
use crate::question::Claim;
use crate::question::property::Condition;

#[derive(Clone, Debug)]
pub(crate) enum Classes {
    /// The first of the largest of so many outputs.
    Leader(usize),
    /// 1 where this output is above the threshold, and otherwise 0.
    Side(usize, Real),
}

impl Classes {
    /// `None` for a claim that is about no classes. `output` is the one that was chosen, of `width`.
    pub fn of(claim: &Claim, output: Option<usize>, width: usize) -> Option<Self> {
        Some(match claim.threshold()? {
            None => Self::Leader(width),
            Some(threshold) => Self::Side(output.unwrap_or(0), threshold.clone()),
        })
    }

    /// `None` where an output that counts is infinite or NaN.
    pub fn class_of(&self, outputs: &[Value]) -> Option<usize> {
        match self {
            Self::Leader(_) => (outputs.iter().all(|output| output.is_finite()))
                .then(|| leader(outputs.len(), |k| outputs[k])),
            Self::Side(k, threshold) => {
                Some((Real::try_from(outputs[*k]).ok()? > *threshold).into())
            }
        }
    }

    /// Met by just the finite outputs that have another class than `class`. It reads all that count.
    pub fn leaving(&self, class: usize) -> Condition {
        match *self {
            // An earlier output takes the lead by a tie, and a later one must be larger.
            Self::Leader(width) => {
                let leads =
                    |k| Condition::of_outputs([k, class].map(Some), Rational::ZERO, k > class);
                Condition::Any((0..width).filter(|&k| k != class).map(leads).collect())
            }
            Self::Side(k, ref threshold) if class == 0 => {
                Condition::of_outputs([Some(k), None], -threshold.to_rational(), true)
            }
            Self::Side(k, ref threshold) => {
                Condition::of_outputs([None, Some(k)], threshold.to_rational(), false)
            }
        }
    }
}

/// The first of the largest of `width` outputs, none of which is NaN.
#[inline]
pub(crate) fn leader<T: PartialOrd>(width: usize, output: impl Fn(usize) -> T) -> usize {
    (1..width).fold(0, |best, k| if output(k) > output(best) { k } else { best })
}

/// The output that is the first of the largest for all values within these extents, if one is.
pub(super) fn sure_leader(outputs: &[Extent]) -> Option<usize> {
    let best = (0..outputs.len()).rev().max_by_key(|&k| outputs[k].min)?;
    let least = outputs[best].min;
    let is_beaten =
        |k: usize| k == best || outputs[k].max < least || (k > best && outputs[k].max == least);
    (0..outputs.len()).all(|k| !outputs[k].nan && is_beaten(k)).then_some(best)
}
