//! A line, give or take a gap, for a function that has derivatives.

use super::outline::{Knot, Outline};
use super::{NO_CAUSE, NodeId, Relaxation, Site, is_moderate};
use crate::number::Unary;
use crate::number::enclosure::{Interval, Jet};

/// An outline has this many pieces, each of which sags by 1/256 of what the whole does.
const PIECES: u32 = 16;

/// A continuous function, given by enclosures of its Taylor coefficients on any interval that
/// doesn't cross zero. They are unknown where the function or a derivative may not exist.
pub(super) struct Curve<F>(pub F);

impl Curve<()> {
    pub fn of(function: Unary) -> Curve<impl Fn(Interval) -> Jet> {
        Curve(move |x| function.jet(x, 1.0).unwrap_or(Jet([Interval::UNKNOWN; 5])))
    }
}

impl<F: Fn(Interval) -> Jet> Curve<F> {
    /// Encloses the function's slopes on `x`.
    pub fn slopes(&self, x: Interval) -> Interval {
        self.first_terms(x)[1]
    }

    /// Encloses the function's values, its slopes and half of its curvature on each side of zero.
    pub fn first_terms(&self, x: Interval) -> [Interval; 3] {
        let terms = pieces(x).map(|piece| match self.0(piece).0 {
            [value, slope, half_curvature, ..] if is_moderate(value) => {
                [value, slope, half_curvature]
            }
            _ => [Interval::UNKNOWN; 3],
        });
        let join = |a: [_; 3], b: [_; 3]| std::array::from_fn(|k| hull(a[k], b[k]));
        terms.reduce(join).unwrap_or([Interval::UNKNOWN; 3])
    }

    fn at(&self, x: f64) -> Interval {
        self.0(Interval::point(x)).0[0]
    }

    /// The slope of the chord over `x`, and enclosures there of f(x) - slope·x and of f(x).
    fn chord(&self, x: Interval) -> [Interval; 3] {
        let ends = [x.lo, x.hi].map(|end| self.at(end));
        let slope = Interval::point(if x.lo == x.hi {
            0.0
        } else {
            (ends[1].lo - ends[0].lo) / (x.hi - x.lo)
        });
        let enclosures = pieces(x).map(|piece| {
            let [values, slopes, half_curvature, ..] = self.0(piece).0;
            let rest = |at: f64| {
                let value = if at == x.lo {
                    ends[0]
                } else if at == x.hi {
                    ends[1]
                } else {
                    self.at(at)
                };
                value - slope * Interval::point(at)
            };
            let (first, width) =
                (rest(piece.lo), Interval::point(piece.hi) - Interval::point(piece.lo));
            // A function departs from its chord by f″/2 times (x - lo)(x - hi), which is from -w²/4 to 0.
            let sag = Interval { lo: (width * width * Interval::point(-0.25)).lo, hi: 0.0 };
            let by_curvature = hull(first, rest(piece.hi)) + half_curvature * sag;
            let by_slope = first + (slopes - slope) * Interval { lo: 0.0, hi: width.hi };
            let by_values = values - slope * piece;
            let rest = [by_curvature, by_slope]
                .into_iter()
                .filter(|rest| is_moderate(*rest) && is_moderate(values));
            let meet =
                |a: Interval, b: Interval| Interval { lo: a.lo.max(b.lo), hi: a.hi.min(b.hi) };
            [rest.fold(by_values, meet), values]
        });
        let [rest, values] = enclosures
            .reduce(|[a, b], [c, d]| [hull(a, c), hull(b, d)])
            .unwrap_or([Interval::UNKNOWN; 2]);
        [slope, rest, values]
    }

    /// Each piece of `x` lies in a band around its chord. A knot spans the bands on both of its
    /// sides, and so the blend of two knots spans the band between them.
    fn knots(&self, x: Interval) -> Option<Vec<Knot>> {
        let at = |k: u32| x.lo + (x.hi - x.lo) * f64::from(k) / f64::from(PIECES);
        let mut places = Vec::from_iter((0..PIECES).map(at).filter(|&at| at < x.hi).chain([x.hi]));
        places.dedup();
        let empty = |x| Knot { x, low: f64::INFINITY, high: f64::NEG_INFINITY };
        let mut knots = Vec::from_iter(places.into_iter().map(empty));
        for last in 1..knots.len() {
            let [slope, rest, _] =
                self.chord(Interval { lo: knots[last - 1].x, hi: knots[last].x });
            for knot in &mut knots[last - 1..=last] {
                let band =
                    Some(slope * Interval::point(knot.x) + rest).filter(|y| is_moderate(*y))?;
                (knot.low, knot.high) = (knot.low.min(band.lo), knot.high.max(band.hi));
            }
        }
        Some(knots).filter(|knots| knots.len() > 1)
    }
}

impl Relaxation {
    /// The function of a usable node. Where a line is no closer than a constant, it has only a range.
    pub(super) fn curve(
        &mut self,
        curve: &Curve<impl Fn(Interval) -> Jet>,
        x: NodeId,
        site: Option<Site>,
    ) -> NodeId {
        let [slope, rest, values] = curve.chord(self.range(x));
        let result = match rest.hi - rest.lo < values.hi - values.lo {
            true => self.affine(&[(x, slope)], rest),
            false => self.free(values),
        };
        self.narrow(result, values);
        let knots = self.is_thorough().then(|| curve.knots(self.range(x))).flatten();
        self.outlines.extend(knots.map(|knots| Outline { node: result, operand: x, knots, site }));
        self.caused_by(result, [x, NO_CAUSE])
    }
}

/// `x`, cut at zero, where many functions change their formula.
fn pieces(x: Interval) -> impl Iterator<Item = Interval> {
    let crosses = x.lo < 0.0 && 0.0 < x.hi;
    let first = if crosses { Interval { hi: 0.0, ..x } } else { x };
    [first].into_iter().chain(crosses.then_some(Interval { lo: 0.0, ..x }))
}

/// Unknown if either is.
fn hull(a: Interval, b: Interval) -> Interval {
    if a.is_unknown() || b.is_unknown() { Interval::UNKNOWN } else { a.hull(b) }
}
