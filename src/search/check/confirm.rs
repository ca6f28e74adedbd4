//! Confirming each point that a report names, on the reference engine and the original network.

use super::mismatch::mismatch;
use crate::engine::reference::Machine;
use crate::error::Result;
use crate::judge::{Findings, Record, Records};
use crate::plan::{Both, Plan};
use crate::question::grid::{Place, Tile};
use crate::report::{Deepest, Point, Worst};
use crate::watch::{Pace, Watch};

/// The records of a run, with their outputs.
#[derive(Default)]
pub(crate) struct Confirmed {
    /// The first violation.
    pub counterexample: Option<Point>,
    pub deepest: Option<Deepest>,
    pub worst_error: Option<Worst>,
    /// The worst value of the claim's own measure, where that is another.
    pub worst_of_claim: Option<Worst>,
    /// The number of points that were run.
    pub points: u128,
}

impl Confirmed {
    pub fn of(records: &Records, plan: &Plan, watch: &Watch) -> Result<Self> {
        let mut points = 0;
        let mut confirm = |place: &Place, otherwise, agrees: &dyn Fn(&Findings) -> bool| {
            points += 1;
            find_agreeing(plan, place, agrees, watch)?.ok_or_else(|| {
                let at = plan.grid.describe(&place.at);
                mismatch(format!("the reference engine finds {otherwise} at {at}"))
            })
        };
        let mut all = Self::default();
        if let Some(place) = records.violations.first() {
            all.counterexample =
                Some(confirm(place, "no violation", &|found| found.violations > 0)?);
        }
        for (slot, worst) in [&mut all.worst_error, &mut all.worst_of_claim].into_iter().enumerate()
        {
            let Some(Record { value, place }) = &records.worst[slot] else { continue };
            let is_same = |found: &Findings| {
                found.records.worst[slot].as_ref().is_some_and(|record| record.value == *value)
            };
            *worst =
                Some(Worst { value: *value, point: confirm(place, "another error", &is_same)? });
        }
        if let Some(record) = &records.deepest {
            let is_same = |found: &Findings| {
                found.records.deepest.as_ref().is_some_and(|own| own.margin == record.margin)
            };
            let point = confirm(&record.place, "another margin", &is_same)?;
            all.deepest = Some(Deepest::new(record.margin.clone(), point));
        }
        Ok(Self { points, ..all })
    }
}

/// Runs and judges `place` in each named order, until what is found there `agrees`.
fn find_agreeing(
    plan: &Plan,
    Place { part, at }: &Place,
    agrees: &dyn Fn(&Findings) -> bool,
    watch: &Watch,
) -> Result<Option<Point>> {
    let (tile, pace) = (Tile::of_point(*part, at), &mut Pace::new(watch));
    if let Some(overflows) = &plan.overflows {
        let at = overflows.fed_as(at);
        for (order, twins) in overflows.named_orders().iter().enumerate() {
            if let Some(first) = overflows.first_at(twins, &at, pace)? {
                let output = Machine::new(&twins.real).outputs_at(&at, pace)?;
                let (arithmetic, overflow) = (plan.name_of_order(order), Some(Box::new(first)));
                return Ok(Some(Point { arithmetic, overflow, ..Point::new(*part, at, output) }));
            }
        }
        return Ok(None);
    }
    for (order, tested) in plan.named_orders().iter().enumerate() {
        let outputs = Both { tested, ..plan.programs() }
            .try_map(|program| Machine::new(program).outputs_at(at, pace))?;
        let mut findings = Records::keeping(1).ranking(true).findings();
        plan.judge_point(&tile, outputs.as_ref().map(Vec::as_slice), &mut findings)?;
        if agrees(&findings) {
            let (output, baseline) = (outputs.tested, outputs.baseline.unwrap_or_default());
            let arithmetic = plan.name_of_order(order);
            return Ok(Some(Point {
                baseline,
                arithmetic,
                ..Point::new(*part, at.clone(), output)
            }));
        }
    }
    Ok(None)
}
