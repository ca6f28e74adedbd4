//! When to split the neurons of a tile instead of cutting its inputs, and doing so.

use std::sync::{Arc, Mutex};

use crate::error::Result;
use crate::search::branches::{Advance, Work};
use crate::search::cells::Layout;
use crate::search::context::Context;
use crate::search::linear::Linearized;
use crate::search::region::{ByPlanes, Neurons, Region, Task};
use crate::sync::lock;

/// Halving each of n inputs takes 2^n tiles. Up to this many, that is quicker than splitting neurons.
const FEW_INPUTS: usize = 8;
/// With more, splitting may bound this many branches for each such tile before it gives way.
const BRANCHES_PER_TILE: f64 = 64.0;
/// A branch takes about as long as a hundred points do, so this leaves most of the time to running.
const POINTS_PER_BRANCH: u128 = 1024;
/// The ranges of the operands are tuned first, which a smaller budget would not repay.
const LEAST_BRANCHES: u128 = 1024;
/// A gap is half of a mean width, so no split gains more than this many times it.
const GAIN_PER_GAP: f64 = 4.0;

/// The branches that an open region may take, if splitting its neurons should pay.
pub(super) fn budget(context: &Context, region: &Region) -> Option<u64> {
    let (ByPlanes::Open(part), task) = (&region.by_planes, &region.task) else { return None };
    let has_many_inputs = region.reads.iter().filter(|&&is_read| is_read).count() > FEW_INPUTS;
    if !(has_many_inputs && part.highest < GAIN_PER_GAP * part.gap) {
        return None;
    }
    // Inputs that have equal shares count one each, and those with slight shares hardly count.
    let count = |shares: &[f64]| {
        shares.iter().sum::<f64>().powi(2) / shares.iter().map(|own| own * own).sum::<f64>()
    };
    let inputs = count(&part.blame).max(count(&part.tilt));
    let plan = context.plan;
    // Where the order of sums is open, running settles nothing.
    let points = match Layout::coarse_and_flat(plan, region) {
        _ if plan.is_any_order() => u128::MAX,
        Some([coarse, _]) => coarse.corners().min(task.points_to_run(&plan.grid, &region.reads)),
        None => task.points_to_run(&plan.grid, &region.reads),
    };
    let budget = (points / POINTS_PER_BRANCH).min((BRANCHES_PER_TILE * inputs.exp2()) as u128);
    (budget >= LEAST_BRANCHES).then(|| budget.try_into().unwrap_or(u64::MAX))
}

/// Works for a while on the branches of `task`, if it is being split or is about to be.
pub(super) fn advance(context: &Context, task: &Task) -> Result<Option<Region>> {
    let (branches, mut region) = match &task.neurons {
        Neurons::Whole | Neurons::Unsplittable => return Ok(None),
        Neurons::Split(branches) => (Arc::clone(branches), task.bound(&context.watch)?),
        // The walk takes the new branches before any work on them, which a stop could cut short.
        Neurons::Due(start) => {
            let (mut region, branches) = Linearized::branch(context, task, start)?;
            let split = |branches| Neurons::Split(Arc::new(Mutex::new(branches)));
            region.task.neurons = branches.map_or(Neurons::Unsplittable, split);
            region.by_planes = ByPlanes::Splitting(None);
            return Ok(Some(region));
        }
    };
    // Each thread may have a tile of its own that is being split.
    let (engines, mut work) = (context.engines(), Work::default());
    let share = engines.room.map_or(u64::MAX, |room| room.bytes / 4 / engines.threads as u64);
    let room = share.min(context.budget().programs);
    let advance = lock(&branches).advance(&context.crew, room, &mut work, &context.watch)?;
    (region.branches, region.by_planes) = (work.bounded, ByPlanes::Splitting(work.peak));
    match advance {
        Advance::Clear => region.by_planes = ByPlanes::Clear,
        Advance::Open => {}
        Advance::Again(start) => region.task.neurons = Neurons::Due(start),
        Advance::Stuck => region.task.neurons = Neurons::Unsplittable,
    }
    Ok(Some(region))
}
