//! Boxes of grid points.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::number::Value;

/// The one unit of work, for threads, batches, pruning, checkpoints and shards alike.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Tile {
    /// Which of the grid's boxes it lies in.
    pub part: usize,
    pub sides: Vec<Side>,
}

/// The values of an axis from `lo` to `hi`, both of which are on it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Side {
    pub lo: Value,
    pub hi: Value,
}

/// A grid point. These compare in grid order.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Place {
    pub part: usize,
    pub at: Vec<Value>,
}

impl Tile {
    pub fn of_point(part: usize, at: &[Value]) -> Self {
        Self { part, sides: at.iter().map(|&value| Side { lo: value, hi: value }).collect() }
    }

    pub fn first(&self) -> Place {
        Place { part: self.part, at: self.sides.iter().map(|side| side.lo).collect() }
    }

    /// Whether its first point comes before `place` in grid order.
    pub fn starts_before(&self, place: &Place) -> bool {
        let by_values = || self.sides.iter().map(|side| side.lo).cmp(place.at.iter().copied());
        self.part.cmp(&place.part).then_with(by_values).is_lt()
    }

    pub fn is_point(&self) -> bool {
        self.sides.iter().all(|side| side.lo == side.hi)
    }

    pub fn with_side(&self, axis: usize, side: Side) -> Self {
        let mut tile = self.clone();
        tile.sides[axis] = side;
        tile
    }

    pub fn split(&self, axis: usize, parts: [Side; 2]) -> [Self; 2] {
        parts.map(|side| self.with_side(axis, side))
    }

    pub fn meets(&self, other: &Self) -> bool {
        self.sides.iter().zip(&other.sides).all(|(a, b)| a.lo <= b.hi && b.lo <= a.hi)
    }

    /// Its points that `other` holds too, if there are any.
    pub fn within(&self, other: &Self) -> Option<Self> {
        let shared = |(a, b): (&Side, &Side)| Side { lo: a.lo.max(b.lo), hi: a.hi.min(b.hi) };
        let sides = self.sides.iter().zip(&other.sides).map(shared);
        self.meets(other).then(|| Self { part: self.part, sides: sides.collect() })
    }

    /// The smallest tile that holds both.
    pub fn join(mut self, other: &Self) -> Self {
        for (a, b) in self.sides.iter_mut().zip(&other.sides) {
            *a = Side { lo: a.lo.min(b.lo), hi: a.hi.max(b.hi) };
        }
        self
    }

    pub fn contains(&self, other: &Self) -> bool {
        self.sides.iter().zip(&other.sides).all(|(a, b)| a.lo <= b.lo && b.hi <= a.hi)
    }
}

/// As a domain that selects it.
impl fmt::Display for Tile {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let entry =
            |Side { lo, hi }: &Side| if lo == hi { lo.to_string() } else { format!("{lo}:{hi}") };
        f.pad(&self.sides.iter().map(entry).collect::<Vec<_>>().join(","))
    }
}

impl Side {
    pub fn largest_magnitude(self) -> Value {
        self.lo.abs().max(self.hi.abs())
    }

    pub fn smallest_magnitude(self) -> Value {
        self.lo.max(-self.hi).max(Value::ZERO)
    }

    /// `hi - lo`, roughly, in units of the largest magnitude of `whole`, so that it fits an `f64`.
    pub fn relative_width(self, whole: Self) -> f64 {
        let scale = whole.largest_magnitude().exponent().max(-Value::MAX_EXPONENT);
        self.hi.scaled(-scale).to_f64() - self.lo.scaled(-scale).to_f64()
    }
}
