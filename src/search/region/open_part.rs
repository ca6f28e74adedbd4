//! What planes say of a claim on a tile: where it may still fail, and which cut would help most.

use crate::number::enclosure::Interval;
use crate::question::grid::{Grid, Tile};

/// The part of a tile in which planes can't rule out a violation.
pub(crate) struct OpenPart {
    /// Encloses that part.
    pub open: Vec<Interval>,
    /// An upper bound on the margin of any point.
    pub highest: f64,
    /// Where the margin may be highest.
    pub peak: Vec<f64>,
    /// What the bounds give away for rounding, and for gaps.
    pub floor: f64,
    pub gap: f64,
    /// For each input, how much of the gap is due to it, and how much it moves the planes.
    pub blame: Vec<f64>,
    pub tilt: Vec<f64>,
    /// Whether, without any gap, the planes would still rule out nothing in the open part.
    pub is_under_floor: bool,
}

/// What planes have shown of a tile.
pub(crate) enum ByPlanes {
    /// Nothing: they weren't used, or an output may not be finite.
    Unknown,
    /// No point violates the claim.
    Clear,
    Open(OpenPart),
    /// Its neurons are being split. The bound of some open branch peaks at this point.
    Splitting(Option<Vec<f64>>),
}

impl OpenPart {
    /// The points of `tile` that are still open, or a few more.
    pub fn points_of(&self, grid: &Grid, tile: &Tile) -> Tile {
        let mut open = tile.clone();
        for ((side, axis), range) in open.sides.iter_mut().zip(&grid.axes).zip(&self.open) {
            *side = axis.cut(*side, range.lo.into(), true).map_or(*side, |[_, upper]| upper);
            *side = axis.cut(*side, range.hi.into(), false).map_or(*side, |[lower, _]| lower);
        }
        open
    }

    /// The middle of the open part.
    pub fn middle(&self) -> Vec<f64> {
        self.open.iter().map(|side| side.lo.midpoint(side.hi)).collect()
    }

    pub fn join(self, other: Self) -> Self {
        let (mut first, second) =
            if self.highest >= other.highest { (self, other) } else { (other, self) };
        first.open.iter_mut().zip(second.open).for_each(|(side, other)| *side = side.hull(other));
        for (sums, more) in [(&mut first.blame, second.blame), (&mut first.tilt, second.tilt)] {
            sums.iter_mut().zip(more).for_each(|(sum, more)| *sum += more);
        }
        Self {
            floor: first.floor + second.floor,
            gap: first.gap + second.gap,
            is_under_floor: first.is_under_floor || second.is_under_floor,
            ..first
        }
    }
}
