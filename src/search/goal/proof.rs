//! Deciding one claim: a tile is done as soon as its bounds meet the claim.

use std::time::Duration;

use super::{Decision, Goal, Turn, cut, neurons, overflow, planes};
use crate::bounds::linear::Tightening;
use crate::error::Result;
use crate::judge::Ruling;
use crate::number::enclosure::Interval;
use crate::plan::Plan;
use crate::search::branches::Start;
use crate::search::context::Context;
use crate::search::hunt::Hunting;
use crate::search::random;
use crate::search::region::{ByPlanes, Neurons, Region, Task};

/// Turns double in length from the first to the longest.
const FIRST_TURN: Duration = Duration::from_millis(50);
const LONGEST_TURN: Duration = Duration::from_secs(1);
/// Moving on to other tiles after a turn leaves more of them open, up to this many.
const MAX_SHUFFLED_TILES: usize = 2048;
/// Where rounding alone keeps planes from clearing any of a tile, up to this many jobs are left to
/// intervals and running. The floor sinks a little with each cut, so larger tiles keep their planes.
/// A proof of ACAS Xu in bf16 took 8 s with 128 and 6 s with 1,024, and over twice as long with 16.
const JOBS_UNDER_THE_FLOOR: u128 = 512;
/// Tightening every neuron takes about as long as a job, so it can't pay on the parts of this many.
const JOBS_NOT_WORTH_TIGHTENING: u128 = 2;

#[derive(Clone, Copy, Default)]
pub(crate) struct Proof {
    /// Whether the points at which a step is infinite or NaN are counted too. Only intervals and
    /// running can do that.
    pub counts_non_finite: bool,
    /// Leaves counterexamples to the walk alone. Tests set this, as the hunt would hide a wrong bound.
    pub is_unaided: bool,
    /// Has each open tile split for so many branches, whether or not that pays. Tests set this too.
    pub forced_branches: Option<u64>,
}

impl Goal for Proof {
    fn bound(&self, context: &Context, task: &Task) -> Result<Region> {
        if context.plan.overflows.is_some() {
            return overflow::bound(context, task);
        }
        if let Some(region) = neurons::advance(context, task)? {
            return Ok(region);
        }
        if self.counts_non_finite || task.tightening.is_none() {
            return task.bound(&context.watch);
        }
        let is_decided = |region: &Region| {
            context
                .plan
                .screen(&task.tile, region.outputs(), &context.records().findings())
                .is_some()
        };
        planes::bound(context, task, |target| context.plan.allowance(target), is_decided)
    }

    fn decide(&self, context: &Context, region: &mut Region) -> Result<Decision> {
        let (plan, tile) = (context.plan, &region.task.tile);
        if plan.overflows.is_some() {
            return overflow::decide(context, region);
        }
        if matches!(region.by_planes, ByPlanes::Clear) {
            return Ok(Decision::Settle(Ruling::AllPass));
        }
        if (region.bounds.tested.finiteness_known || !self.counts_non_finite)
            && let Some(ruling) = plan.screen(tile, region.outputs(), &context.records().findings())
        {
            return Ok(Decision::Settle(ruling));
        }
        if self.counts_non_finite {
            return Ok(cut::run_or_cut(context, region, |points| {
                cut::to_narrow(plan, region, points)
            }));
        }
        if matches!(region.by_planes, ByPlanes::Splitting(_)) {
            return Ok(Decision::Retry);
        }
        if matches!(region.task.neurons, Neurons::Whole)
            && let Some(budget) = self.forced_branches.or_else(|| neurons::budget(context, region))
        {
            region.task.neurons = Neurons::Due(Start::new(budget));
            return Ok(Decision::Retry);
        }
        let are_idle = are_planes_idle(context, region);
        let decision = planes::decide(context, region, &|| plan.allowance(Interval::UNKNOWN))?;
        region.task.tightening.take_if(|_| are_idle);
        Ok(decision)
    }

    fn hunting(&self, _: &Plan) -> Hunting {
        let is_ongoing = !self.is_unaided && !self.counts_non_finite;
        Hunting { first_generations: 0, is_ongoing, is_for_claim: true }
    }

    fn next_turn(&self, _: &Context, mut tasks: Vec<Task>, turns: u32) -> Turn {
        // One hard corner must not keep the search from an easy counterexample elsewhere.
        if turns > 0 && tasks.len() < MAX_SHUFFLED_TILES {
            random::seeded(turns).shuffle(&mut tasks);
        }
        // Branches take much memory, so a tile that has them is finished before another gets any.
        tasks.sort_by_key(|task| task.neurons.are_being_split());
        let length = LONGEST_TURN.min(FIRST_TURN * 2u32.saturating_pow(turns));
        Turn { tasks, length, waits_for_gpu: false }
    }
}

/// Whether planes have done their best on `region`, and would cost more than they save on its parts.
fn are_planes_idle(context: &Context, Region { task, reads, by_planes, .. }: &Region) -> bool {
    let ByPlanes::Open(part) = by_planes else { return false };
    let jobs = if part.is_under_floor { JOBS_UNDER_THE_FLOOR } else { JOBS_NOT_WORTH_TIGHTENING };
    // Where the order of sums is open, running settles nothing.
    task.tightening == Some(Tightening::All)
        && !context.plan.is_any_order()
        && task.points_to_run(&context.plan.grid, reads) <= jobs * context.job_points(task)
}
