//! Putting a plan's question to whichever of its judges it has.

use super::{Both, Plan};
use crate::engine::Values;
use crate::error::Result;
use crate::judge::{Effort, Findings, Ruling, View};
use crate::number::{Extent, Value};
use crate::question::grid::Tile;

impl Plan {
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
