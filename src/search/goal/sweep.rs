//! Accounting for every point: each output goes into the digest, so only constants are not run.

use super::{Goal, Step, cut};
use crate::search::region::{Region, Task};
use crate::search::walk::Shared;

pub(crate) struct Sweep;

impl Goal for Sweep {
    fn bound(&self, _: &Shared, task: Task) -> Region {
        task.bound()
    }

    fn next_step(&self, shared: &Shared, region: &mut Region) -> Step {
        // Halving by count parts the tiny values, which are often absorbed, from the rest.
        cut::run_or_cut(shared, region, |_| {
            cut::halves(&shared.plan.grid, &region.task.tile, |k| region.reads[k])
        })
    }

    fn ends_at_a_violation(&self) -> bool {
        false
    }

    fn hunts(&self) -> bool {
        false
    }
}
