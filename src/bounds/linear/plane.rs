//! A plane over a box.

use crate::number::enclosure::Interval;

/// An upper bound on a node at every point of the box: Σ slope·input + constant.
#[derive(Clone, Debug)]
pub(crate) struct Plane {
    pub slopes: Vec<f64>,
    pub constant: f64,
    /// An upper bound on the node over the whole box.
    pub highest: f64,
}

impl Plane {
    /// Its highest value over a box, rounded up.
    pub fn top(&self, sides: &[Interval]) -> f64 {
        // Each term and each partial sum is off by at most 2^-53 of the sum of all magnitudes.
        let (mut top, mut size) = (self.constant, self.constant.abs());
        for (slope, at) in self.slopes.iter().zip(self.corner(sides, true)) {
            (top, size) = (top + slope * at, size + (slope * at).abs());
        }
        let top = top + size * (sides.len() + 2) as f64 * f64::EPSILON + f64::MIN_POSITIVE;
        if top.is_nan() { f64::INFINITY } else { top }
    }

    /// Its lowest value over a box, roughly.
    pub fn bottom(&self, sides: &[Interval]) -> f64 {
        let terms = self.slopes.iter().zip(self.corner(sides, false));
        self.constant + terms.map(|(slope, at)| slope * at).sum::<f64>()
    }

    /// The corner of a box at which it is highest, or lowest.
    pub fn corner(&self, sides: &[Interval], highest: bool) -> impl Iterator<Item = f64> {
        let ends = self.slopes.iter().zip(sides);
        ends.map(move |(&slope, side)| if (slope > 0.0) == highest { side.hi } else { side.lo })
    }
}
