//! What is found in the smallest part of a plot.

use crate::number::{Extent, Value};

/// What a sweep would find in a part of the grid.
#[derive(Clone, Debug, Default)]
pub(crate) struct Spot {
    pub has_points: bool,
    pub violated: bool,
    pub undecided: bool,
    pub non_finite: bool,
    /// Empty where it has no points.
    pub extents: Vec<Extent>,
    /// As in [`Records::worst`](crate::judge::Records::worst).
    pub worst: [Option<Value>; 2],
}

impl Spot {
    pub fn join(mut self, other: &Self) -> Self {
        self.has_points |= other.has_points;
        self.violated |= other.violated;
        self.undecided |= other.undecided;
        self.non_finite |= other.non_finite;
        self.extents.resize(self.extents.len().max(other.extents.len()), Extent::empty());
        for (ours, &theirs) in self.extents.iter_mut().zip(&other.extents) {
            *ours = ours.join(theirs);
        }
        self.worst = [0, 1].map(|slot| self.worst[slot].max(other.worst[slot]));
        self
    }
}
