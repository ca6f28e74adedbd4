//! Deciding one claim: a tile is done as soon as its bounds meet the claim.

use super::{Decision, Goal, cut, planes};
use crate::judge::Ruling;
use crate::number::enclosure::Interval;
use crate::search::Plan;
use crate::search::outlook::ByPlanes;
use crate::search::region::{Region, Task};
use crate::search::walk::Shared;

#[derive(Clone, Copy, Default)]
pub(crate) struct Proof {
    /// Whether the points at which a step is infinite or NaN are counted too. Only intervals and
    /// running can do that.
    pub counts_non_finite: bool,
    /// Leaves counterexamples to the walk alone. Tests set this, as the hunt would hide a wrong bound.
    pub is_unaided: bool,
}

impl Goal for Proof {
    fn bound(&self, shared: &Shared, task: Task) -> Region {
        if self.counts_non_finite {
            return task.bound();
        }
        planes::bound(shared, task, |target| shared.plan.allowance(target))
    }

    fn next_step(&self, shared: &Shared, region: &mut Region) -> Decision {
        let (plan, tile) = (shared.plan, &region.task.tile);
        if matches!(region.by_planes, ByPlanes::Clear) {
            return Decision::Settle(Ruling::AllPass);
        }
        if (region.bounds.tested.finiteness_known || !self.counts_non_finite)
            && let Some(ruling) = plan.screen(tile, region.outputs(), &shared.records().findings())
        {
            return Decision::Settle(ruling);
        }
        if self.counts_non_finite {
            return cut::run_or_cut(shared, region, |points| cut::to_narrow(plan, region, points));
        }
        planes::next_step(shared, region)
    }

    fn ends_at_a_violation(&self) -> bool {
        true
    }

    fn hunts(&self) -> bool {
        !self.is_unaided && !self.counts_non_finite
    }

    fn hunted_allowance(&self, plan: &Plan, target: Interval) -> f64 {
        plan.allowance(target)
    }
}
