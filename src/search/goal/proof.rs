//! Deciding one claim: a tile is done as soon as its bounds meet the claim.

use super::{Goal, Step, cut};
use crate::search::region::Region;
use crate::search::walk::Shared;

#[derive(Clone, Copy, Default)]
pub(crate) struct Proof {
    /// Whether the points at which a step is infinite or NaN are counted too.
    pub counts_non_finite: bool,
}

impl Goal for Proof {
    fn next_step(&self, shared: &Shared, region: &Region) -> Step {
        let (plan, tile) = (shared.plan, &region.task.tile);
        if (region.bounds.tested.finiteness_known || !self.counts_non_finite)
            && let Some(ruling) = plan.screen(tile, region.outputs(), &shared.records().findings())
        {
            return Step::Settle(ruling);
        }
        cut::run_or_cut(shared, region, |points| cut::to_narrow(plan, region, points))
    }

    fn ends_at_a_violation(&self) -> bool {
        true
    }
}
