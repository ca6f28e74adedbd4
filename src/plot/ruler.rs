//! Laying the values of one input out along the pixels of a plot.

use crate::number::{Format, Mode, Rational, Rounding, Value};
use crate::question::grid::{Axis, Side};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Scale {
    /// Values lie where they do on the number line.
    Value,
    /// Each value of the grid is equally wide.
    Position,
}

/// One axis of a plot.
pub(crate) struct Ruler {
    pub input: usize,
    pub scale: Scale,
    /// The values of each pixel. Where values are sparser than pixels, the nearest one.
    pub pixels: Vec<Side>,
    pub axis: Axis,
    pub side: Side,
}

impl Ruler {
    /// Lays out `side`, which has several values, on up to `most` pixels. `None` on the scale by
    /// position where the values are too many to count.
    pub fn new(input: usize, axis: &Axis, side: Side, scale: Scale, most: usize) -> Option<Self> {
        let edges: Vec<_> = match (scale, axis.len(side)) {
            (Scale::Value, _) => (1..most).map(|i| between(side, i, most)).collect(),
            (Scale::Position, u128::MAX) => return None,
            (Scale::Position, values) => {
                let pixels = values.min(most as u128);
                let steps = |i| values / pixels * i + values % pixels * i / pixels;
                (1..pixels).map(|i| axis.advance(side.lo, steps(i))).collect()
            }
        };
        let parts = partition(axis, side, edges);
        let nearest = |i: usize| {
            let around = (0..parts.len()).flat_map(|away| [i.wrapping_sub(away), i + away]);
            around.filter_map(|j| *parts.get(j)?).next()
        };
        let pixels = (0..parts.len()).filter_map(nearest).collect();
        Some(Self { input, scale, pixels, axis: axis.clone(), side })
    }

    /// A value of the grid near the middle of a pixel.
    pub fn middle(&self, pixel: usize) -> Value {
        self.axis.floor(between(self.pixels[pixel], 1, 2))
    }

    /// Where a number within its range lies, from 0 to 1.
    pub fn place(&self, number: Value) -> f64 {
        let Side { lo, hi } = self.side;
        match self.scale {
            Scale::Value => {
                let above_lo = |value: Value| value.to_rational() - lo.to_rational();
                nearest().round_rational(&(above_lo(number) / above_lo(hi))).to_f64()
            }
            Scale::Position => {
                let up_to = self.axis.len(Side { lo, hi: self.axis.floor(number) });
                (up_to as f64 - 0.5) / self.axis.len(self.side) as f64
            }
        }
    }
}

/// Cuts `side` before each of the ascending `edges`. A part without values is `None`.
pub(crate) fn partition(axis: &Axis, mut side: Side, edges: Vec<Value>) -> Vec<Option<Side>> {
    let cut = |edge| axis.cut(side, edge, true).map(|[below, rest]| (below, side = rest).0);
    let mut parts: Vec<_> = edges.into_iter().map(cut).collect();
    parts.push(Some(side));
    parts
}

/// The number that lies `step`/`steps` of the way along `side`. It is worked out in fractions,
/// since the ends may be beyond the range of `f64`.
pub(crate) fn between(side: Side, step: usize, steps: usize) -> Value {
    let weighted = |end: Value, weight: usize| end.to_rational() * Rational::from(weight);
    let sum = weighted(side.lo, steps - step) + weighted(side.hi, step);
    nearest().round_rational(&(sum / Rational::from(steps)))
}

fn nearest() -> Rounding {
    Rounding::new(Format::WIDEST, Mode::Even)
}
