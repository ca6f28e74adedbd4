//! Admissible constants: those that meet an `Eps` claim at every point of a tile.

use super::TargetJudge;
use super::measure::{Ends, Scalar, reported, ulp_exponents};
use super::target::{PRECISIONS, strains_f64, too_large_at, undefined_at};
use crate::error::{Result, refuse};
use crate::number::enclosure::{Doubt, Precise};
use crate::number::{Format, Mode, Overflow, Rounding, Value};
use crate::question::grid::{Grid, Tile};

/// The values from `lo` to `hi` are surely admissible on a tile. There are none if `lo > hi`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Admissible {
    pub lo: Value,
    pub hi: Value,
    /// The width of the target's enclosure, in units of ε, or of half an ulp if that is more.
    pub spread: f64,
}

impl Admissible {
    /// Below this spread, a tighter enclosure would gain next to nothing.
    pub const SHARP: f64 = 1.0 / 64.0;
    const UNKNOWN: Self = Self { lo: Value::INFINITY, hi: Value::ZERO, spread: f64::INFINITY };

    pub fn is_empty(self) -> bool {
        self.lo > self.hi
    }

    /// The constants that are admissible on both tiles.
    pub fn intersect(self, other: Self) -> Self {
        let spread = self.spread.max(other.spread);
        Self { lo: self.lo.max(other.lo), hi: self.hi.min(other.hi), spread }
    }

    fn is_final(self) -> bool {
        !self.is_empty() && self.spread <= Self::SHARP
    }

    /// The constants for target values in `t`. `None` where `S` can't hold what those round to.
    fn new<S: Scalar>(format: Format, t: &Ends<S>, eps: &S) -> Option<Self> {
        let negated = S::zero().minus(&t[1], false);
        let (lo, hi) = (-highest(format, &negated, eps)?, highest(format, &t[0], eps)?);
        let half_ulp = ulp_exponents(format, t)[1].map(|ulp| Value::power_of_two(ulp as i32 - 1));
        let unit = eps.rounded(&reported()).max(half_ulp.unwrap_or(Value::ZERO));
        let width = t[1].minus(&t[0], true).rounded(&reported());
        let scale = if unit.is_zero() { 0 } else { -unit.exponent() };
        let ratio = width.scaled(scale).to_f64() / unit.scaled(scale).to_f64();
        Some(Self { lo, hi, spread: if width.is_zero() { 0.0 } else { ratio } })
    }
}

/// The greatest value up to t + |t - round(t)| + ε. It never falls as t rises.
fn highest<S: Scalar>(format: Format, t: &S, eps: &S) -> Option<Value> {
    let saturating =
        |mode| Rounding { overflow: Overflow::Saturate, ..Rounding::new(format, mode) };
    let r = S::exactly(t.rounded(&saturating(Mode::Even)))?;
    let reach = if *t <= r { r } else { t.minus(&r.minus(t, true), false) };
    Some(reach.minus(&S::zero().minus(eps, true), false).rounded(&saturating(Mode::Down)))
}

impl TargetJudge {
    /// The constants that one enclosure shows to be admissible on `tile`. A point always has one.
    pub fn admissible(&self, grid: &Grid, tile: &Tile) -> Result<Admissible> {
        let t = self.enclose(tile);
        let ends = self.rough_ends(t);
        let eps = self.bound.as_ref().map_or(0.0, |bound| bound.rough.lo);
        let is_finite = ends.iter().all(|end| end.is_finite());
        let rough = is_finite.then(|| Admissible::new(self.format, &ends, &eps)).flatten();
        let rough = rough.unwrap_or(Admissible::UNKNOWN);
        if rough.is_final() {
            return Ok(rough);
        }
        if tile.is_point() {
            return self.admissible_at_point(grid, tile);
        }
        let scale = ends[0].abs().max(ends[1].abs());
        let lacks_precision = !t.is_unknown()
            && rough.spread > Admissible::SHARP
            && ends[1] - ends[0] <= scale * 2f64.powi(-44) + f64::MIN_POSITIVE;
        let precise = (lacks_precision || strains_f64(tile))
            .then(|| self.enclose_precisely(tile, PRECISIONS[0] + 64).ok())
            .flatten();
        Ok(precise.and_then(|t| self.admissible_precisely(t)).unwrap_or(rough))
    }

    fn admissible_at_point(&self, grid: &Grid, point: &Tile) -> Result<Admissible> {
        let mut best = None;
        for bits in PRECISIONS {
            match self.enclose_precisely(point, bits) {
                Ok(t) => match self.admissible_precisely(t) {
                    Some(admissible) if admissible.is_final() => return Ok(admissible),
                    None => return Err(too_large_at(grid, point)),
                    admissible => best = admissible,
                },
                Err(Doubt::Open) => {}
                Err(Doubt::Undefined(why)) => return Err(undefined_at(grid, point, why)),
            }
        }
        let Some(Admissible { lo, hi, spread }) = best else {
            refuse!(
                "can't tell whether the target is defined at {}. \
                 Simplify it, or choose a --domain that leaves such points out",
                grid.describe(&point.first().at)
            );
        };
        // A tie that no precision resolves. Either side will do, and the verdict will say so.
        Ok(Admissible { lo: lo.min(hi), hi, spread })
    }

    fn admissible_precisely(&self, t: Precise) -> Option<Admissible> {
        Admissible::new(self.format, &self.precise_ends(t)?, &self.bound.as_ref()?.exact)
    }
}
