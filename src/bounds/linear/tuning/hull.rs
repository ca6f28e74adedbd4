//! The lines that are worth trying on one side of an outline: those that touch its convex hull.

use crate::bounds::linear::outline::Knot;

/// The hull of some knots, from above or from below.
#[derive(Clone, Copy, Debug)]
pub(super) struct Hull {
    /// A line at the position p, from 0 to 1, has the slope `first` + p·`turn`.
    pub first: f32,
    pub turn: f32,
    /// The position of the line that is nearest in the middle.
    pub usual: f32,
    /// The furthest that the hull is from a knot, and that knot. A split there closes the gap.
    pub gap: f32,
    pub widest: f64,
}

impl Hull {
    /// From below, and from above.
    #[inline]
    pub fn both(knots: &[Knot]) -> [Self; 2] {
        // Each half of a ReLU comes here.
        if let [from, to] = knots {
            let edge = |rise: f64| (rise / (to.x - from.x)) as f32;
            let slopes = [to.low - from.low, to.high - from.high].map(edge);
            return slopes.map(|first| Self {
                first,
                turn: 0.0,
                usual: f32::NAN,
                gap: 0.0,
                widest: to.x,
            });
        }
        [Self::new(knots, -1.0, |knot| -knot.low), Self::new(knots, 1.0, |knot| knot.high)]
    }

    /// Below, everything is upside down, and `sign` is -1.
    fn new(knots: &[Knot], sign: f64, height: fn(&Knot) -> f64) -> Self {
        let (start, end) = (&knots[0], &knots[knots.len() - 1]);
        let mut hull = Self { first: 0.0, turn: 1.0, usual: 0.0, gap: 0.0, widest: start.x };
        let (mut rest, mut ends, mut usual) = (knots, None, 0.0);
        while let [from, later @ ..] = rest {
            let slopes = later.iter().map(|to| (height(to) - height(from)) / (to.x - from.x));
            let steepest = slopes.enumerate().max_by(|a, b| a.1.total_cmp(&b.1));
            let Some((skipped, slope)) = steepest else { break };
            for knot in &later[..skipped] {
                let gap = (height(from) + slope * (knot.x - from.x) - height(knot)) as f32;
                if gap > hull.gap {
                    (hull.gap, hull.widest) = (gap, knot.x);
                }
            }
            ends.get_or_insert([slope; 2])[1] = slope;
            usual = if from.x < start.x.midpoint(end.x) { slope } else { usual };
            rest = &later[skipped..];
        }
        // Through a single knot, any slope will do.
        let Some([first, last]) = ends else { return hull };
        let usual =
            if first == last { f32::NAN } else { ((usual - first) / (last - first)) as f32 };
        Self { first: (sign * first) as f32, turn: (sign * (last - first)) as f32, usual, ..hull }
    }
}
