//! What is known of some tiles. Summaries merge in any order to the same result.

use serde::{Deserialize, Serialize};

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
            run,
        }
    }

    pub fn merge(&mut self, other: &Self) {
        self.count([
            other.points,
            other.violations,
            other.undecided,
            other.changed,
            other.non_finite,
        ]);
        self.cover(other.digest, &other.extents);
        self.run.absorb(&other.run);
    }

    /// Adds to the counts, in the order of the fields.
    pub fn count(&mut self, added: [u128; 5]) {
        let counts = [
            &mut self.points,
            &mut self.violations,
            &mut self.undecided,
            &mut self.changed,
            &mut self.non_finite,
        ];
        for (count, added) in counts.into_iter().zip(added) {
            *count = count.saturating_add(added);
        }
    }

    pub fn cover(&mut self, digest: u64, extents: &[Extent]) {
        self.digest = self.digest.wrapping_add(digest);
        for (ours, &theirs) in self.extents.iter_mut().zip(extents) {
            *ours = ours.join(theirs);
        }
    }
}
