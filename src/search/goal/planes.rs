//! Choosing among intervals, planes and running the points, for goals that planes can settle.

use super::{Decision, cells, cut};
use crate::bounds::linear::Tightening;
use crate::error::Result;
use crate::judge::Effort;
use crate::number::enclosure::Interval;
use crate::plan::Both;
use crate::question::grid::Tile;
use crate::search::check::check_exponents;
use crate::search::context::Context;
use crate::search::linear::Linearized;
use crate::search::region::{ByPlanes, OpenPart, Region, Task};

/// Bounding a tile with planes takes about as long as running a full job over this number. Its two
/// parts would each take as long, and probably have parts too, so a few times that is simply run.
const RUN_JOBS: u128 = 8;
/// Once the floor is this share of the gaps, it is worth the time to bring it down.
const TIGHTEN_ALL_FROM: f64 = 0.05;
/// Below this share of the floor, gaps no longer say where to cut.
const SLIGHT_GAP: f64 = 0.05;
/// A tile that has shrunk to this share of its volume gains enough from that alone.
const RETRY_BELOW: f64 = 0.3;
/// On a program with more terms, planes take seconds.
const DEAR_PROGRAM: u64 = 1 << 22;

/// Bounds a tile with planes, and narrows it to the part that they leave open. `allowance` is the
/// error that passes, given the target's range. Where planes are dear, intervals come first, and may
/// `suffice`.
pub(super) fn bound(
    context: &Context,
    task: &Task,
    allowance: impl FnOnce(Interval) -> f64,
    suffice: impl FnOnce(&Region) -> bool,
) -> Result<Region> {
    let plan = context.plan;
    // A built network falls apart at its faces, where planes have nothing to add.
    if plan.baseline.is_none() && !plan.is_any_order() && cut::has_face(task) {
        return task.bound(&context.watch);
    }
    if task.cost() > DEAR_PROGRAM
        && let Some(region) = Some(task.bound(&context.watch)?).filter(suffice)
    {
        return Ok(region);
    }
    let (mut region, linearized) = Linearized::new(context, task)?;
    let Some(mut linearized) = linearized else { return Ok(region) };
    let allowance = allowance(linearized.target_range());
    region.by_planes = linearized.look(context, &region, allowance)?;
    if let ByPlanes::Open(part) = &region.by_planes {
        let open = part.points_of(&plan.grid, &region.task.tile);
        region.before_narrowing = Some(std::mem::replace(&mut region.task.tile, open))
            .filter(|before| *before != region.task.tile);
    }
    Ok(region)
}

/// Runs or cuts a region that is still open. `allowance` gives the error against a baseline up to
/// which a point needs no closer look.
pub(super) fn decide(
    context: &Context,
    region: &mut Region,
    allowance: &dyn Fn() -> f64,
) -> Result<Decision> {
    let (plan, task) = (context.plan, &region.task);
    let points = task.points_to_run(&plan.grid, &region.reads);
    let cheap = context.job_points(task) / RUN_JOBS;
    if plan.is_any_order() {
        // Running covers only the named orders, so it can find a violation, but settle nothing.
        let is_stuck = matches!(&region.by_planes, ByPlanes::Open(part) if part.is_under_floor);
        if points == 1 || (is_stuck && task.tightening == Some(Tightening::All)) {
            return give_up(context, region);
        }
    } else if matches!(region.by_planes, ByPlanes::Open(_)) && points <= cheap {
        return Ok(Decision::Run);
    }

    let halves = || match &region.by_planes {
        ByPlanes::Open(part) => along_planes(context, &task.tile, part),
        ByPlanes::Clear | ByPlanes::Unknown | ByPlanes::Splitting(_) => None,
    };
    let decision = match &region.by_planes {
        ByPlanes::Open(_) if kept_volume(region) < RETRY_BELOW => Some(Decision::Retry),
        _ => cells::decide(context, region, allowance, cheap, halves)?
            .or_else(|| halves().map(Decision::Cut)),
    };
    let decision = decision.unwrap_or_else(|| match plan.is_any_order() {
        true => Decision::cut_or_abandon(cut::to_narrow(plan, region, u128::MAX)),
        false => cut::run_or_cut(context, region, |points| cut::to_narrow(plan, region, points)),
    });
    if matches!(decision, Decision::Abandon) {
        return give_up(context, region);
    }
    if let ByPlanes::Open(OpenPart { floor, gap, .. }) = region.by_planes {
        let is_worth_it = floor >= TIGHTEN_ALL_FROM * gap;
        region.task.tightening =
            Some(if is_worth_it { Tightening::All } else { Tightening::Bending });
    }
    Ok(decision)
}

/// Under `+order=any`, a small region is first run in each named order, which may show a violation.
fn give_up(context: &Context, Region { task, reads, .. }: &Region) -> Result<Decision> {
    let Context { plan, watch, .. } = context;
    let is_small = task.points_to_run(&plan.grid, reads) <= context.job_points(task);
    for tested in plan.named_orders().iter().filter(|_| is_small && plan.is_any_order()) {
        let runs = context.checkers.as_ref().zip(Both { tested, ..plan.programs() });
        let outcomes = runs.try_map(|(checker, program)| {
            let outcome = checker.engines.host.run(&plan.job(program, &task.tile, reads), watch)?;
            check_exponents(&program.arithmetic, outcome.tally.non_finite).map(|()| outcome)
        })?;
        let mut findings = context.records().findings();
        plan.judge(
            &plan.views(&task.tile, reads, &outcomes),
            &mut findings,
            &mut Effort::new(watch),
        )?;
        context.keep(findings);
        // A stop may have cut the judging short, and then the region must come up again.
        watch.check()?;
    }
    Ok(Decision::Abandon)
}

/// Halves the input that is most to blame for the gaps. Where those are slight, it halves the one
/// that tilts the planes most, which parts what they can clear from what they can't.
fn along_planes(context: &Context, tile: &Tile, part: &OpenPart) -> Option<[Tile; 2]> {
    let scores = if part.gap > SLIGHT_GAP * part.floor {
        // The gap of a step or a comparison is blamed on no input.
        Some(&part.blame).filter(|blame| 4.0 * blame.iter().sum::<f64>() > part.gap)?
    } else {
        Some(&part.tilt).filter(|_| !part.is_under_floor)?
    };
    let can_be_cut = |&k: &usize| tile.sides[k].lo != tile.sides[k].hi && scores[k] > 0.0;
    let k =
        (0..scores.len()).filter(can_be_cut).max_by(|&a, &b| scores[a].total_cmp(&scores[b]))?;
    let mut halves = context.plan.grid.bisect(tile, k)?;
    // The half with the peak is the likelier to hold a violation.
    if part.peak[k] > halves[0].sides[k].hi.to_f64() {
        halves.reverse();
    }
    Some(halves)
}

/// The share of its volume that narrowing has left of a region.
fn kept_volume(region: &Region) -> f64 {
    let Some(before) = &region.before_narrowing else { return 1.0 };
    let sides =
        region.task.tile.sides.iter().zip(&before.sides).filter(|(kept, whole)| kept != whole);
    sides.map(|(kept, &whole)| kept.relative_width(whole) / whole.relative_width(whole)).product()
}
