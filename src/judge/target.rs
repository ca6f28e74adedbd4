//! Bounding the error from ranges of outputs and of target values, at rising precision.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use super::measure::{Ends, Scalar, reported};
use super::{Effort, Findings, Measure, Ruling};
use crate::error::{Error, Result, refuse};
use crate::number::enclosure::{Doubt, Interval, Precise};
use crate::number::{Extent, Format, Mode, Rational, Real, Value, floor_log2};
use crate::question::grid::{Grid, Side, Tile, Weights};
use crate::question::target::Target;

/// The precisions tried after `f64`. What is open at the last is undecided.
pub(super) const PRECISIONS: [usize; 3] = [128, 512, 4608];
/// An error this many binades below the output, or below the smallest value, is beyond the last
/// precision. It is reported as 0, unless the target can be worked out exactly.
const RESOLVED_BINADES: i32 = 4096;
/// Takes the place of the smallest value in a format with an unbounded exponent. Errors far below
/// it are still within the range of a precise enclosure.
const LEAST_RESOLVED_OUTPUT: Value = Value::power_of_two(-60_000);
/// Below this, no difference of two `f64` overflows.
const MAX_MODERATE: f64 = f64::MAX / 4.0;
/// This many enclosures beyond `f64` take seconds, and so are worth a word.
const MANY_PRECISE: u64 = 200_000;
/// In a mean, an error is enclosed to this share of itself. The middle then has five right digits.
pub(super) const MEAN_TOLERANCE: f64 = 1.0 / (1 << 18) as f64;

/// Judges one output against a target.
#[derive(Clone, Debug)]
pub(crate) struct TargetJudge {
    pub target: Target,
    pub output: usize,
    /// What each entry of [`Records::worst`](super::Records::worst) measures. Empty in a proof.
    pub tracked: Vec<Measure>,
    pub(super) format: Format,
    pub(super) bound: Option<Bound>,
    /// How many enclosures went beyond `f64`, and whether the user has heard of it.
    precise: Arc<(AtomicU64, AtomicBool)>,
}

/// The limit that the claim sets on a measure.
#[derive(Clone, Debug)]
pub(super) struct Bound {
    pub measure: Measure,
    pub rough: Interval,
    pub exact: Rational,
}

/// What is known of a set of points.
#[derive(Clone, Copy, Debug)]
pub(super) struct Assessment {
    /// Whether the target is surely defined at all of them.
    pub defined: bool,
    /// Whether they meet the claim. With no claim, all pass.
    pub ruling: Ruling,
    /// For each tracked measure, its range at 30 bits; `None` where no output is finite.
    pub ranges: Option<[Ends<Value>; 2]>,
}

impl TargetJudge {
    pub fn new(
        target: Target,
        output: usize,
        format: Format,
        bound: Option<(Measure, &Real)>,
    ) -> Self {
        let bound = bound.map(|(measure, bound)| {
            let exact = bound.to_rational();
            Bound { measure, rough: Interval::of_rational(&exact), exact }
        });
        Self { target, output, tracked: Vec::new(), format, bound, precise: Arc::default() }
    }

    /// Says, just once, that judging has become slow.
    pub fn slow_notice(&self) -> Option<&'static str> {
        let (count, is_told) = &*self.precise;
        (count.load(Relaxed) >= MANY_PRECISE && !is_told.swap(true, Relaxed)).then_some(
            "this is slow, since 64-bit floats can't settle the error at many points, and each \
             takes big numbers instead. That happens where the target's terms cancel, where the \
             error is tiny or ties with the bound, and beyond 1e308",
        )
    }

    /// Also looks for the worst error, and the worst value of the bound's own measure.
    pub fn tracking(self) -> Self {
        let own = self
            .bound
            .as_ref()
            .map(|bound| bound.measure)
            .filter(|&measure| measure != Measure::Error);
        Self { tracked: [Measure::Error].into_iter().chain(own).collect(), ..self }
    }

    pub fn enclose(&self, tile: &Tile) -> Interval {
        let inputs: Vec<_> =
            tile.sides.iter().map(|side| Interval::between(side.lo, side.hi)).collect();
        self.target.enclose(&inputs)
    }

    /// Rules on all of `tile`, given only the extent of the output. `None` where a closer look is
    /// needed, for the bound, for the target's definition, or because `findings` could improve.
    pub fn screen(&self, tile: &Tile, outputs: Extent, findings: &Findings) -> Option<Ruling> {
        let assessment = self.assess_block(tile, outputs, self.enclose(tile), findings, false).0;
        self.settles(&assessment, tile, findings, false).then_some(assessment.ruling)
    }

    /// Whether `tile` needs no closer look: the target is defined, the ruling is known or was
    /// `counted` already, and no point can be a new record.
    pub(super) fn settles(
        &self,
        assessment: &Assessment,
        tile: &Tile,
        findings: &Findings,
        counted: bool,
    ) -> bool {
        let may_improve = |ranges: [Ends<Value>; 2]| {
            (0..self.tracked.len()).any(|slot| findings.may_improve(slot, ranges[slot][1], tile))
        };
        assessment.defined
            && (counted || assessment.ruling != Ruling::Open)
            && !assessment.ranges.is_some_and(may_improve)
    }

    /// Assesses a block in `f64`, and again in fractions where the precision or the range of `f64`
    /// is all that leaves it open. Also returns the effort that this took.
    pub(super) fn assess_block(
        &self,
        tile: &Tile,
        outputs: Extent,
        t: Interval,
        findings: &Findings,
        counted: bool,
    ) -> (Assessment, u64) {
        let rough = self.assess_roughly(outputs, t);
        if self.settles(&rough, tile, findings, counted) || !outputs.is_finite() {
            return (rough, 1);
        }
        let f = Interval::between(outputs.min, outputs.max);
        let scale = f.lo.abs().max(f.hi.abs()).max(t.lo.abs()).max(t.hi.abs());
        let lacks_precision =
            (f.hi - f.lo) + (t.hi - t.lo) <= scale * 2f64.powi(-44) + f64::MIN_POSITIVE;
        if !(lacks_precision || scale >= MAX_MODERATE || (strains_f64(tile) && t.is_unknown())) {
            return (rough, 1);
        }
        let (mut assessment, mut effort) = (rough, 1);
        for bits in PRECISIONS {
            effort += effort_at(bits);
            let Ok(t) = self.enclose_precisely(tile, bits) else { break };
            let lacks_precision = is_limited_by(bits, &t) && outputs.single().is_some();
            assessment = self.assess_precisely(outputs, t).unwrap_or(assessment);
            if !lacks_precision || self.settles(&assessment, tile, findings, counted) {
                break;
            }
        }
        (assessment, effort)
    }

    /// Replaces the bound with one on the error.
    pub fn bound_error(&mut self, exact: Rational) {
        self.bound =
            Some(Bound { measure: Measure::Error, rough: Interval::of_rational(&exact), exact });
    }

    /// An error up to which the bound surely holds, for target values within `t`.
    pub fn allowance(&self, t: Interval) -> f64 {
        self.bound
            .as_ref()
            .map_or(0.0, |bound| bound.measure.error_within(self.format, t, bound.rough.lo))
    }

    /// Encloses the error at a point with a finite output, as tightly as any verdict would.
    pub fn exact_error(&self, point: &Tile, output: Value) -> Option<Ends<Rational>> {
        let Precise { lo, hi } =
            self.enclose_precisely(point, PRECISIONS[PRECISIONS.len() - 1]).ok()?;
        let (output, lo, hi) = (output.to_rational(), lo?, hi?);
        let least = (&lo - &output).max(&output - &hi).max(Rational::ZERO);
        Some([least, (&hi - &output).max(&output - &lo)])
    }

    /// The error at a point with a finite output, to within [`MEAN_TOLERANCE`].
    pub(super) fn error_for_mean(
        &self,
        grid: &Grid,
        point: &Tile,
        output: Value,
        effort: &mut Effort,
    ) -> Result<Value> {
        for bits in PRECISIONS {
            effort.spend(effort_at(bits));
            let Ok(Precise { lo: Some(lo), hi: Some(hi) }) = self.enclose_precisely(point, bits)
            else {
                continue;
            };
            let f = [output; 2].map(Value::to_rational);
            let range = Measure::Error.range(self.format, &f, &[lo, hi]).map(|end| {
                end.map_or(Value::INFINITY, |end| Weights::rounding().round_rational(&end))
            });
            let [least, most] = self.without_unresolved([range; 2], Extent::of(output))[0];
            let rounding = Weights::rounding();
            if rounding.add(most, -least) <= rounding.mul(least, MEAN_TOLERANCE.into()) {
                return Ok(rounding.add(least, most).scaled(-1));
            }
        }
        refuse!(
            "no precision gives the error at {}, so there is no mean; drop --mean, or choose a \
             --domain that leaves such points out",
            grid.describe(&point.first().at)
        )
    }

    /// Judges a single point to the end, and returns the effort that took. Violations and undecided
    /// points are counted unless `counted`.
    pub fn judge_point(
        &self,
        grid: &Grid,
        point: &Tile,
        output: Value,
        findings: &mut Findings,
        counted: bool,
    ) -> Result<u64> {
        let outputs = Extent::of(output);
        let mut assessment = self.assess_roughly(outputs, self.enclose(point));
        let is_final = |assessment: &Assessment| {
            let is_sharp = |ranges: [Ends<Value>; 2]| {
                (0..self.tracked.len()).all(|slot| {
                    ranges[slot][0] == ranges[slot][1]
                        || !findings.may_improve(slot, ranges[slot][1], point)
                })
            };
            assessment.defined
                && (counted || assessment.ruling != Ruling::Open)
                && assessment.ranges.is_none_or(is_sharp)
        };
        let (mut effort, mut too_large) = (1, false);
        for bits in PRECISIONS {
            if is_final(&assessment) {
                break;
            }
            effort += effort_at(bits);
            match self.enclose_precisely(point, bits) {
                Ok(t) => {
                    let precise = self.assess_precisely(outputs, t);
                    too_large = precise.is_none();
                    assessment = precise.unwrap_or(assessment);
                }
                Err(Doubt::Open) => {}
                Err(Doubt::Undefined(why)) => return Err(undefined_at(grid, point, why)),
            }
        }
        if too_large {
            return Err(too_large_at(grid, point));
        }
        match assessment.ruling {
            _ if counted => {}
            Ruling::AllPass if assessment.defined => {}
            Ruling::AllFail => findings.fail_all(grid, point),
            _ => findings.undecided += 1,
        }
        for (slot, [least, _]) in
            assessment.ranges.into_iter().flatten().take(self.tracked.len()).enumerate()
        {
            if assessment.defined && findings.may_improve(slot, least, point) {
                findings.offer(slot, least, point);
            }
        }
        Ok(effort)
    }

    pub(super) fn enclose_precisely(
        &self,
        tile: &Tile,
        bits: usize,
    ) -> std::result::Result<Precise, Doubt> {
        let sides: Vec<_> = tile.sides.iter().map(|side| (side.lo, side.hi)).collect();
        self.precise.0.fetch_add(1, Relaxed);
        self.target.enclose_precisely(&sides, bits)
    }

    /// The magnitude at which the target may be cut off. All target values beyond the format's
    /// largest give the same excess, so this applies where nothing else is measured.
    fn ceiling(&self) -> Option<Value> {
        let is_excess = self.bound.as_ref().is_some_and(|bound| bound.measure == Measure::Excess);
        (is_excess && self.tracked.is_empty() && self.format.is_bounded())
            .then(|| -self.format.lowest())
    }

    pub(super) fn rough_ends(&self, t: Interval) -> Ends<f64> {
        let most = self.ceiling().map_or(f64::INFINITY, |most| most.to_f64_rounding(Mode::Up));
        [t.lo, t.hi].map(|end| end.clamp(-most, most))
    }

    /// `None` where an end is too large to hold.
    pub(super) fn precise_ends(&self, Precise { lo, hi }: Precise) -> Option<Ends<Rational>> {
        let Some(ceiling) = self.ceiling() else { return Some([lo?, hi?]) };
        let [least, most] = [-ceiling, ceiling].map(Value::to_rational);
        let ends = [lo.unwrap_or_else(|| least.clone()), hi.unwrap_or_else(|| most.clone())];
        Some(ends.map(|end| end.clamp(least.clone(), most.clone())))
    }

    fn assess_roughly(&self, outputs: Extent, t: Interval) -> Assessment {
        let f = Interval::between(outputs.min.min(outputs.max), outputs.max);
        let ends = self.rough_ends(t);
        let is_moderate = [f.lo, f.hi].iter().chain(&ends).all(|end| end.abs() < MAX_MODERATE);
        if !(outputs.is_finite() && is_moderate) {
            return self.assess_without_numbers(outputs, !t.is_unknown());
        }
        self.assess(&[f.lo, f.hi], &ends, |bound| [&bound.rough.lo, &bound.rough.hi])
    }

    /// `None` where the target is too large to hold.
    fn assess_precisely(&self, outputs: Extent, t: Precise) -> Option<Assessment> {
        if !outputs.is_finite() {
            return Some(self.assess_without_numbers(outputs, true));
        }
        let f = [outputs.min, outputs.max].map(Value::to_rational);
        let assessment = self.assess(&f, &self.precise_ends(t)?, |bound| [&bound.exact; 2]);
        Some(Assessment {
            ranges: assessment.ranges.map(|ranges| self.without_unresolved(ranges, outputs)),
            ..assessment
        })
    }

    /// Counts an error as zero where it is too small for the last precision. Every precision does
    /// so alike, so that whole blocks of such errors settle, and the worst error doesn't depend on
    /// how the grid was cut.
    fn without_unresolved(&self, ranges: [Ends<Value>; 2], outputs: Extent) -> [Ends<Value>; 2] {
        let side = Side { lo: outputs.min, hi: outputs.max };
        let smallest = self.format.smallest().unwrap_or(LEAST_RESOLVED_OUTPUT);
        let floor = |output: Value| output.max(smallest).scaled(-RESOLVED_BINADES);
        match ranges[0] {
            _ if self.target.is_rational() => ranges,
            [_, most] if most < floor(side.smallest_magnitude()) => [[Value::ZERO; 2]; 2],
            [least, _] if least < floor(side.largest_magnitude()) => {
                ranges.map(|[_, most]| [Value::ZERO, most])
            }
            _ => ranges,
        }
    }

    /// What can be said where an output is not finite, or the numbers are too large for `f64`.
    fn assess_without_numbers(&self, outputs: Extent, defined: bool) -> Assessment {
        let ruling = match self.bound {
            None => Ruling::AllPass,
            Some(_) if outputs.is_never_finite() => Ruling::AllFail,
            Some(_) => Ruling::Open,
        };
        let ranges = (!outputs.is_never_finite()).then_some([[Value::ZERO, Value::INFINITY]; 2]);
        Assessment { defined, ruling, ranges }
    }

    fn assess<S: Scalar>(
        &self,
        f: &Ends<S>,
        t: &Ends<S>,
        limits: impl Fn(&Bound) -> Ends<&S>,
    ) -> Assessment {
        let mut ranges = [[Value::ZERO; 2]; 2];
        let mut ruling = Ruling::AllPass;
        let mut measures =
            self.tracked.iter().copied().chain(self.bound.as_ref().map(|bound| bound.measure));
        for (slot, measure) in measures.by_ref().take(self.tracked.len().max(1)).enumerate() {
            let range = measure.range(self.format, f, t);
            if let Some(bound) = self.bound.as_ref().filter(|bound| bound.measure == measure) {
                let [low, high] = limits(bound);
                ruling = match &range {
                    [_, Some(most)] if most <= low => Ruling::AllPass,
                    [least, _] if least.as_ref().is_none_or(|least| least > high) => {
                        Ruling::AllFail
                    }
                    _ => Ruling::Open,
                };
            }
            ranges[slot] =
                range.map(|end| end.map_or(Value::INFINITY, |end| end.rounded(&reported())));
        }
        Assessment { defined: true, ruling, ranges: Some(ranges) }
    }
}

/// The cost of one enclosure with `bits` of precision, counted in enclosures in `f64`.
fn effort_at(bits: usize) -> u64 {
    (64 + bits * bits / 1024) as u64
}

/// Whether `t` is so narrow that more bits would probably narrow it further.
fn is_limited_by(bits: usize, t: &Precise) -> bool {
    let Precise { lo: Some(lo), hi: Some(hi) } = t else { return false };
    floor_log2(&(hi - lo)).is_some_and(|width| Some(width + bits as i64 - 32) < floor_log2(hi))
}

/// Whether an end of `tile` is near or beyond the range of `f64`.
pub(super) fn strains_f64(tile: &Tile) -> bool {
    let is_extreme = |value: Value| value.is_ordinary() && value.exponent().abs() > 1000;
    tile.sides.iter().any(|side| is_extreme(side.lo) || is_extreme(side.hi))
}

pub(super) fn undefined_at(grid: &Grid, point: &Tile, why: &str) -> Error {
    Error::input(format!(
        "the target is undefined at {}: {why}. Choose a --domain that leaves such points out",
        grid.describe(&point.first().at)
    ))
}

pub(super) fn too_large_at(grid: &Grid, point: &Tile) -> Error {
    Error::input(format!(
        "the target is too large to work out at {}; narrow the --domain",
        grid.describe(&point.first().at)
    ))
}
