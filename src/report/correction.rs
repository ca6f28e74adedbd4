//! The fixes that changed results, by which older work is kept apart from corrected work.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::{NetworkFacts, Report};
use crate::number::Arithmetic;
use crate::question::grid::Shard;
use crate::question::property::Property;

/// A fix since everyfloat 0.1 that changes the results of some runs.
///
/// A report lists only the fixes that affect it. The files of all other runs therefore stay as they
/// were, and can be exchanged with 0.1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Correction {
    /// A bias that comes first is rounded to the accumulator.
    FirstBias,
    /// The constants of VNN-LIB 2 are rounded to their declared types.
    TypedConstants,
    /// A grid with very many inputs is cut into fewer blocks, so each shard has other points.
    FewerBlocks,
}

impl Correction {
    pub fn affecting(
        network: &NetworkFacts,
        arithmetic: &Arithmetic,
        property: Option<&Property>,
    ) -> Vec<Self> {
        let all = [
            (Self::FirstBias, arithmetic.rounds_first_bias()),
            (Self::TypedConstants, property.is_some_and(|property| property.rounds_constants)),
            (Self::FewerBlocks, Shard::has_fewer_blocks(network.inputs, network.parameters)),
        ];
        all.into_iter().filter_map(|(correction, affects)| affects.then_some(correction)).collect()
    }
}

/// Who did the work that lacks this correction.
impl fmt::Display for Correction {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Self::FirstBias => "everyfloat 0.1, which didn't round a first bias to the accumulator",
            Self::TypedConstants => {
                "everyfloat 0.1, which didn't round a property's constants to their declared types"
            }
            Self::FewerBlocks => "everyfloat 0.1, which cut a grid of so many inputs differently",
        })
    }
}

impl Report {
    /// A fix that this work needs and lacks. No report holds its property, so the need for typed
    /// constants shows only in `current`, which may be any report of the same run.
    pub(crate) fn missed_correction(&self, current: &Self) -> Option<Correction> {
        let by_property = current.corrections.iter().filter(|&&correction| {
            correction == Correction::TypedConstants && current.claim == self.claim
        });
        let mut needed = Correction::affecting(&self.network, &self.arithmetic, None);
        needed.extend(by_property);
        needed.into_iter().find(|correction| !self.corrections.contains(correction))
    }

    /// Whether everyfloat 0.1 read the property of this run, whose constants it may have misread.
    #[cfg(feature = "cli")]
    pub(crate) fn has_old_property(&self) -> bool {
        matches!(self.claim, Some(super::ClaimFacts::Property(_))) && self.empty_boxes.is_none()
    }
}
