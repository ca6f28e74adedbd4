//! Putting a plan's question to whichever of its judges it has.

use super::{Both, Plan};
use crate::engine::reference::Machine;
use crate::engine::{Sieve, Values, Whole};
use crate::error::Result;
use crate::judge::{Effort, Findings, Records, Ruling, SieveWriter, Test, UnsafeCase, View};
use crate::number::enclosure::Interval;
use crate::number::{Extent, Rational, Value};
use crate::question::grid::Tile;
use crate::report::Point;
use crate::watch::{Pace, Watch};

impl Plan {
    /// Whether there is anything to judge.
    pub fn has_judges(&self) -> bool {
        self.target.is_some() || self.baseline.is_some() || self.property.is_some()
    }

    /// The outputs that the question reads, which must be finite.
    pub fn watched(&self) -> impl Iterator<Item = usize> {
        let of_target = self.target.iter().map(|judge| judge.output);
        let of_baseline = self
            .baseline
            .iter()
            .flat_map(|baseline| baseline.judge.watched(self.program.outputs()));
        of_target
            .chain(of_baseline)
            .chain(self.property.iter().flat_map(|judge| judge.outputs.iter().copied()))
    }

    /// Whether the question is about the size of the error against a baseline.
    pub fn bounds_error(&self) -> bool {
        self.baseline.as_ref().is_some_and(|baseline| !baseline.judge.compares_classes())
    }

    /// The outputs whose differences from the baseline count.
    pub fn measured(&self) -> impl Iterator<Item = usize> {
        self.baseline.iter().flat_map(|baseline| baseline.judge.outputs.clone())
    }

    pub fn is_finite(&self, outputs: Both<&[Extent]>) -> bool {
        self.watched().all(|k| outputs.iter().all(|outputs| outputs[k].is_finite()))
    }

    /// What it takes to violate the claim in one of the grid's boxes.
    pub fn unsafe_case_in_box(&self, part: usize) -> &UnsafeCase {
        self.property.as_ref().map_or(&self.unsafe_case, |judge| judge.unsafe_case(part))
    }

    /// The same for each box that meets `tile`.
    pub fn unsafe_cases(&self, tile: &Tile) -> impl Iterator<Item = &UnsafeCase> {
        let parts =
            self.property.as_ref().map_or_else(|| vec![tile.part], |judge| judge.meeting(tile));
        parts.into_iter().map(|part| self.unsafe_case_in_box(part))
    }

    /// An error up to which the claim surely holds, where the target lies within `target`.
    pub fn allowance(&self, target: Interval) -> f64 {
        match (&self.target, self.baseline.as_ref().map(|baseline| &baseline.judge.test)) {
            (Some(judge), _) => judge.allowance(target),
            (_, Some(Test::Within(bound, _))) => bound.lo,
            _ => 0.0,
        }
    }

    /// An upper bound on the error in `tile`, from the extents of its outputs. It is infinite where
    /// an output may not be finite, or the target may be undefined.
    pub fn error_ceiling(&self, tile: &Tile, outputs: Both<&[Extent]>) -> f64 {
        let error = match (&self.target, self.baseline.as_ref().zip(outputs.baseline)) {
            _ if !self.is_finite(outputs) => Interval::UNKNOWN,
            _ if self.is_own_baseline() => Interval::point(0.0),
            (Some(judge), _) => {
                let Extent { min, max, .. } = outputs.tested[judge.output];
                Interval::between(min, max) - judge.enclose(tile)
            }
            (_, Some((baseline, theirs))) => baseline.judge.error_within(outputs.tested, theirs),
            (None, None) => Interval::UNKNOWN,
        };
        if error.is_unknown() { f64::INFINITY } else { error.abs().hi }
    }

    /// Encloses the error at a point whose outputs are finite. It is exact unless the target is irrational.
    pub fn exact_error(&self, point: &Point) -> Option<[Rational; 2]> {
        if let Some(judge) = &self.target {
            return judge
                .exact_error(&Tile::of_point(point.part, &point.at), point.output[judge.output]);
        }
        let pairs = self
            .baseline
            .as_ref()?
            .judge
            .outputs
            .clone()
            .map(|k| (point.output[k], point.baseline[k]));
        let error = pairs.map(|(a, b)| a.max(b).to_rational() - a.min(b).to_rational()).max()?;
        Some([error.clone(), error])
    }

    /// Rules on all of `tile` from the extents of its outputs. `None` where they leave the claim
    /// open, or where the tile may hold a new record.
    pub fn screen(
        &self,
        tile: &Tile,
        outputs: Both<&[Extent]>,
        findings: &Findings,
    ) -> Option<Ruling> {
        let by_error = match (&self.target, &self.baseline) {
            (Some(judge), _) => judge.screen(tile, outputs.tested[judge.output], findings)?,
            // A comparison or a tuning may have the baseline itself among its choices.
            (_, Some(own))
                if own.is_the_network && !own.judge.tracks && self.is_finite(outputs) =>
            {
                Ruling::AllPass
            }
            (_, Some(baseline)) => {
                baseline.judge.screen(tile, outputs.tested, outputs.baseline?, findings)?
            }
            (None, None) => Ruling::AllPass,
        };
        match &self.property {
            Some(judge) => judge.screen(&self.grid, tile, outputs.tested, findings),
            None => (by_error != Ruling::Open).then_some(by_error),
        }
    }

    /// For a device that runs the [job](Self::job) of `tile`. `None` where the question is too much
    /// for it.
    pub fn sieve(&self, tile: &Tile, reads: &[bool], findings: &Findings) -> Option<Sieve> {
        let outputs = (self.program.output_format, self.program.outputs());
        let mut writer = SieveWriter::new((&self.grid, tile, reads), outputs, findings);
        self.target.iter().try_for_each(|judge| writer.ask_target(judge))?;
        self.baseline.iter().try_for_each(|baseline| writer.ask_baseline(&baseline.judge))?;
        self.property.iter().try_for_each(|judge| writer.ask_property(judge))?;
        writer.finish()
    }

    /// The outputs of the [jobs](Self::job) of `tile`, for the judges.
    pub fn views<'a>(
        &'a self,
        tile: &'a Tile,
        reads: &[bool],
        outcomes: &'a Both<Whole>,
    ) -> Both<View<'a>> {
        let width = self.program.outputs();
        outcomes.as_ref().map(|own| View::new(&self.grid, tile, reads, &own.outputs, width))
    }

    /// Judges every point of a tile. Returns false if the effort ran out first, and the counts in
    /// `findings` are then void.
    pub fn judge(
        &self,
        views: &Both<View>,
        findings: &mut Findings,
        effort: &mut Effort,
    ) -> Result<bool> {
        let view = &views.tested;
        if let (Some(baseline), Some(theirs)) = (&self.baseline, &views.baseline) {
            baseline.judge.judge(view, theirs.values, findings)?;
        }
        let by_target =
            self.target.as_ref().map_or(Ok(true), |judge| judge.judge(view, findings, effort))?;
        Ok(by_target
            && self.property.as_ref().is_none_or(|judge| judge.judge(view, findings, effort)))
    }

    /// Whether the claim has a margin, and the baseline is unsure of its class `at` a point.
    pub fn is_excused_at(&self, at: &[Value], watch: &Watch) -> Result<bool> {
        let Some(baseline) = self.baseline.as_ref().filter(|own| own.judge.doubt.is_some()) else {
            return Ok(false);
        };
        let theirs = Machine::new(&baseline.program).outputs_at(at, &mut Pace::new(watch))?;
        let is_finite = self.watched().all(|k| theirs[k].is_finite());
        Ok(is_finite && baseline.judge.excuses(theirs.len(), |k| theirs[k]))
    }

    /// Whether a point that a report names violates the claim.
    pub fn is_violated_at(&self, point: &Point) -> Result<bool> {
        let outputs = Both { tested: &point.output[..], baseline: Some(&point.baseline[..]) };
        let mut findings = Records::keeping(1).findings();
        self.judge_point(&Tile::of_point(point.part, &point.at), outputs, &mut findings)?;
        Ok(findings.violations > 0)
    }

    /// Judges one point, whose outputs are known.
    pub fn judge_point(
        &self,
        point: &Tile,
        outputs: Both<&[Value]>,
        findings: &mut Findings,
    ) -> Result<()> {
        let ours = outputs.tested;
        if let (Some(baseline), Some(theirs)) = (&self.baseline, outputs.baseline) {
            let [ours, theirs] = [ours, theirs].map(|outputs| Values::Wide(outputs.to_vec()));
            let view =
                View::new(&self.grid, point, &vec![false; point.sides.len()], &ours, ours.len());
            baseline.judge.judge(&view, &theirs, findings)?;
        }
        if let Some(judge) = &self.target {
            judge.judge_point(&self.grid, point, ours[judge.output], findings, false)?;
        }
        self.property.iter().for_each(|judge| judge.judge_point(&self.grid, point, ours, findings));
        Ok(())
    }
}
