//! Confirming each point that a report names, on the reference engine and the original network.

use super::Both;
use super::check::mismatch;
use super::walk::Walk;
use crate::engine::reference::Machine;
use crate::error::Result;
use crate::judge::{Findings, Record, Records};
use crate::question::grid::{Place, Tile};
use crate::report::{Deepest, Point, Worst};

impl Walk<'_> {
    /// The first violation.
    pub fn counterexample(&mut self) -> Result<Option<Point>> {
        let first = self.shared.records().violations.first().cloned();
        first
            .map(|place| self.confirm(place, "no violation", |found| found.violations > 0))
            .transpose()
    }

    /// The point at which a measure of error is worst.
    pub fn worst(&mut self, slot: usize) -> Result<Option<Worst>> {
        let Some(Record { value, place }) = self.shared.records().worst[slot].clone() else {
            return Ok(None);
        };
        let is_same = |found: &Findings| {
            found.records.worst[slot].as_ref().is_some_and(|record| record.value == value)
        };
        Ok(Some(Worst { value, point: self.confirm(place, "another error", is_same)? }))
    }

    /// The deepest violation.
    pub fn deepest(&mut self) -> Result<Option<Deepest>> {
        let Some(record) = self.shared.records().deepest.clone() else { return Ok(None) };
        let is_same = |found: &Findings| {
            found.records.deepest.as_ref().is_some_and(|deepest| deepest.margin == record.margin)
        };
        let point = self.confirm(record.place.clone(), "another margin", is_same)?;
        Ok(Some(Deepest::new(record.margin.clone(), point)))
    }

    /// Runs and judges `place` in each named order, until what is found there `agrees`.
    fn confirm(
        &mut self,
        Place { part, at }: Place,
        otherwise: &str,
        agrees: impl Fn(&Findings) -> bool,
    ) -> Result<Point> {
        let (plan, tile) = (self.shared.plan, Tile::of_point(part, &at));
        self.summary.run.replayed += 1;
        for (order, tested) in plan.named_orders().iter().enumerate() {
            let outputs = Both { tested, ..plan.programs() }
                .map(|program| Machine::new(program).outputs_at(&at));
            let mut findings = Records::keeping(1).ranking(true).findings();
            plan.judge_point(&tile, outputs.as_ref().map(Vec::as_slice), &mut findings)?;
            if agrees(&findings) {
                let (output, baseline) = (outputs.tested, outputs.baseline.unwrap_or_default());
                let arithmetic = plan.name_of_order(order);
                return Ok(Point { at, output, baseline, arithmetic, part });
            }
        }
        Err(mismatch(format!(
            "the reference engine finds {otherwise} at {}",
            plan.grid.describe(&at)
        )))
    }
}
