//! How near a point is to violating the claim, roughly.

use fastrand::Rng;

use crate::judge::{Form, Signal};
use crate::number::Value;
use crate::number::enclosure::Interval;
use crate::plan::{Both, Plan};
use crate::question::grid::Tile;

/// The numbers that belong to one point.
pub(super) struct Signals<'a> {
    plan: &'a Plan,
    point: &'a Tile,
    outputs: Both<&'a [Value]>,
    target: f64,
    allowance: f64,
}

impl<'a> Signals<'a> {
    /// Errors count from what the claim allows if this `is_for_claim`, and otherwise from 0.
    pub fn at(
        plan: &'a Plan,
        point: &'a Tile,
        outputs: Both<&'a [Value]>,
        is_for_claim: bool,
    ) -> Self {
        let target = plan.target.as_ref().map_or(Interval::UNKNOWN, |judge| judge.enclose(point));
        let allowance = if is_for_claim { plan.allowance(target) } else { 0.0 };
        Self { plan, point, outputs, target: target.lo, allowance }
    }

    pub fn of(&self, signal: Signal) -> f64 {
        match signal {
            Signal::Input(k) => self.point.sides[k].lo.to_f64(),
            Signal::Output(k) => self.outputs.tested[k].to_f64(),
            Signal::Baseline(k) => self.outputs.baseline.map_or(f64::NAN, |own| own[k].to_f64()),
            Signal::Target => self.target,
            Signal::Allowance => self.allowance,
        }
    }

    /// It is infinite where only an exact look can tell: at a value that isn't finite in `f64`.
    pub fn margin(&self) -> f64 {
        let Self { plan, point, outputs, .. } = self;
        let margin = plan.unsafe_case_in_box(point.part).margin(|signal| self.of(signal));
        let is_finite = plan.watched().all(|k| outputs.iter().all(|own| own[k].is_finite()));
        if is_finite && !margin.is_nan() { margin } else { f64::INFINITY }
    }

    /// The forms of a random clause. Most often it is one that the point nearly meets.
    pub fn clause_to_aim_for(&self, rng: &mut Rng) -> Vec<Form> {
        let case = self.plan.unsafe_case_in_box(self.point.part);
        case.clause_by_nearness(rng.f64().powi(2), |signal| self.of(signal))
    }
}
