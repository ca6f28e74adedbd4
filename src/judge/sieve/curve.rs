//! A function of a value that only the device knows, as a piecewise quadratic with interval terms.
//!
//! WGSL's own `sin` and `exp` promise too little to judge by.

use super::{SieveWriter, at_least, span};
use crate::engine::sieve::{Curve, Segment, SieveStep, StepId};
use crate::number::enclosure::{Enclosure, Function, Interval, Jet, Operator};

/// A segment costs the host about as much as this many points take to run.
const POINTS_PER_SEGMENT: usize = 8192;
const LEAST_SEGMENTS: usize = 64;
const MOST_SEGMENTS: usize = 256;

#[derive(Clone, Copy)]
pub(super) enum Bend {
    Function(Function),
    Power(f64),
}

impl Bend {
    pub fn enclose(self, x: Interval) -> Interval {
        match self {
            Self::Function(function) => x.apply(function),
            Self::Power(exponent) => x.combine(Operator::Pow, Interval::point(exponent)),
        }
    }

    /// The Taylor coefficient of this order, anywhere in `x`.
    fn coefficient(self, order: usize, x: Interval) -> Interval {
        let x = Jet::<3>::variable(x, 1.0);
        match self {
            Self::Function(function) => x.map(function).0[order],
            Self::Power(exponent) => x.power(exponent.into()).0[order],
        }
    }

    /// By Taylor's theorem, the last term is the second coefficient somewhere in `x`.
    fn terms(self, x: Interval) -> [Interval; 4] {
        let (whole, zero) = (self.enclose(x), Interval::point(0.0));
        let centre = Interval::point(f64::from(x.lo.midpoint(x.hi) as f32));
        let terms = [
            centre,
            self.enclose(centre),
            self.coefficient(1, centre),
            self.coefficient(2, x.hull(centre)),
        ];
        let is_usable = |term: &Interval| span(*term).iter().all(|end| end.is_finite());
        if !whole.is_unknown() && terms.iter().all(is_usable) {
            terms
        } else {
            [zero, whole, zero, zero]
        }
    }
}

impl SieveWriter<'_> {
    /// The steps that apply `bend` to `x`, whose exact value is always within `range`.
    pub(super) fn curve(&mut self, bend: Bend, x: StepId, range: Interval) -> Option<StepId> {
        let [origin, end] =
            Some(span(range)).filter(|ends| ends.iter().all(|end| end.is_finite()))?;
        let count = (self.points / POINTS_PER_SEGMENT).clamp(LEAST_SEGMENTS, MOST_SEGMENTS);
        let pitch = (f64::from(end) - f64::from(origin)) / count as f64;
        // Segments overlap, since the device knows `x` only to within some last places.
        let overlap = pitch / 16.0 + f64::from(origin.abs().max(end.abs())) * 2f64.powi(-20);
        let segment = |k: usize| {
            let start = f64::from(origin) + k as f64 * pitch;
            let [lo, hi] = [start - overlap, start + pitch + overlap].map(at_least);
            let within = |end: f32| f64::from(end).clamp(range.lo, range.hi);
            let held = Interval { lo: within(lo), hi: within(hi) };
            // Beyond the range there is nothing, so the outer segments reach all the way.
            let lo = if held.lo == range.lo { f32::NEG_INFINITY } else { lo };
            let hi = if held.hi == range.hi { f32::INFINITY } else { hi };
            Segment { reach: [lo, hi], terms: bend.terms(held).map(span) }
        };
        let density = (1.0 / pitch).min(f32::MAX.into()) as f32;
        let curve = Curve { origin, density, segments: (0..count).map(segment).collect() };

        let located = self.push(SieveStep::Locate(x, curve))?;
        let centre = self.push(SieveStep::Term(located, 0))?;
        let offset = self.push(SieveStep::Sub(x, centre))?;
        let mut sum = self.push(SieveStep::Term(located, 3))?;
        for term in [2, 1] {
            let product = self.push(SieveStep::Mul(sum, offset))?;
            let term = self.push(SieveStep::Term(located, term))?;
            sum = self.push(SieveStep::Add(product, term))?;
        }
        Some(sum)
    }
}
