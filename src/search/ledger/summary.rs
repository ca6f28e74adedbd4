//! What is known of some tiles. Summaries merge in any order to the same result.

use serde::{Deserialize, Serialize};

use crate::judge::mean::ErrorSums;
use crate::number::Extent;
use crate::report::Run;

/// In a proof, counts stop at `u128::MAX`, and the digest and extents mean nothing.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Summary {
    pub points: u128,
    pub violations: u128,
    pub undecided: u128,
    pub changed: u128,
    pub non_finite: u128,
    pub digest: u64,
    pub extents: Vec<Extent>,
    #[serde(default, skip_serializing_if = "ErrorSums::is_zero")]
    pub error_sums: ErrorSums,
    pub run: Run,
}

impl Summary {
    pub fn new(outputs: usize) -> Self {
        let (points, violations, undecided, changed, non_finite, digest, run) = Default::default();
        Self {
            points,
            violations,
            undecided,
            changed,
            non_finite,
            digest,
            extents: vec![Extent::empty(); outputs],
            error_sums: ErrorSums::default(),
            run,
        }
    }

    pub fn merge(&mut self, other: &Self) {
        add(&mut self.points, other.points);
        add(&mut self.violations, other.violations);
        add(&mut self.undecided, other.undecided);
        add(&mut self.changed, other.changed);
        add(&mut self.non_finite, other.non_finite);
        self.cover(other.digest, &other.extents);
        self.error_sums.merge(&other.error_sums);
        self.run.absorb(&other.run);
    }

    pub fn cover(&mut self, digest: u64, extents: &[Extent]) {
        self.digest = self.digest.wrapping_add(digest);
        for (ours, &theirs) in self.extents.iter_mut().zip(extents) {
            *ours = ours.join(theirs);
        }
    }
}

/// A proof's grid can have more points than a count holds.
pub(super) fn add(count: &mut u128, more: u128) {
    *count = count.saturating_add(more);
}
