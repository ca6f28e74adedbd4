//! Choosing among intervals, planes and running the points, for goals that planes can settle.

use super::{Decision, cut};
use crate::bounds::linear::Tightening;
use crate::number::enclosure::Interval;
use crate::question::grid::Tile;
use crate::search::cells;
use crate::search::linearized::Linearized;
use crate::search::outlook::{ByPlanes, OpenPart};
use crate::search::region::{Region, Task};
use crate::search::walk::Shared;

/// Bounding a tile with planes takes about as long as running a full job over this number. Its two
/// parts would each take as long, and probably have parts too, so a few times that is simply run.
const RUN_JOBS: u128 = 8;
/// Once the floor is this share of the gaps, it is worth the time to bring it down.
const TIGHTEN_ALL_FROM: f64 = 0.05;
/// Below this share of the floor, gaps no longer say where to cut.
const SLIGHT_GAP: f64 = 0.05;
/// A tile that has shrunk to this share of its volume gains enough from that alone.
const RETRY_BELOW: f64 = 0.3;

/// Bounds a tile with planes, and narrows it to the part that they leave open. `allowance` is the
/// error that passes, given the target's range.
pub(super) fn bound(
    shared: &Shared,
    task: Task,
    allowance: impl FnOnce(Interval) -> f64,
) -> Region {
    let plan = shared.plan;
    // A built network falls apart at its faces, where planes have nothing to add.
    if plan.baseline.is_none() && !plan.is_any_order() && cut::has_face(&task) {
        return task.bound();
    }
    let (mut region, linearized) = Linearized::new(plan, task);
    let Some(mut linearized) = linearized else { return region };
    let allowance = allowance(linearized.target_range());
    region.by_planes = linearized.look(plan, &region, allowance);
    if let ByPlanes::Open(part) = &region.by_planes {
        let open = part.points_of(&plan.grid, &region.task.tile);
        region.before_narrowing = Some(std::mem::replace(&mut region.task.tile, open))
            .filter(|before| *before != region.task.tile);
        if shared.goal.hunts() {
            shared.hunt.suggest(&plan.grid, &region.task.tile, &part.peak);
            shared.hunt.suggest(&plan.grid, &region.task.tile, &part.middle());
        }
    }
    region
}

/// Runs or cuts a region that is still open.
pub(super) fn next_step(shared: &Shared, region: &mut Region) -> Decision {
    let (plan, task) = (shared.plan, &region.task);
    let points = task.points_to_run(&plan.grid, &region.reads);
    let cheap = shared.job_points(task) / RUN_JOBS;
    if plan.is_any_order() {
        // Running covers only the named orders, so it can find a violation, but settle nothing.
        let is_stuck = matches!(&region.by_planes, ByPlanes::Open(part) if part.is_under_floor);
        if points == 1 || (is_stuck && task.tightening == Tightening::All) {
            return Decision::Cut(None);
        }
    } else if matches!(region.by_planes, ByPlanes::Open(_)) && points <= cheap {
        return Decision::Run;
    }

    let halves = || match &region.by_planes {
        ByPlanes::Open(part) => along_planes(shared, &task.tile, part),
        ByPlanes::Clear | ByPlanes::Unknown => None,
    };
    let step = match &region.by_planes {
        ByPlanes::Open(_) if kept_volume(region) < RETRY_BELOW => Some(Decision::Retry),
        _ => cells::next_step(shared, region, cheap, halves)
            .or_else(|| halves().map(|halves| Decision::Cut(Some(halves)))),
    };
    let step = step.unwrap_or_else(|| match plan.is_any_order() {
        true => Decision::Cut(cut::to_narrow(plan, region, u128::MAX)),
        false => cut::run_or_cut(shared, region, |points| cut::to_narrow(plan, region, points)),
    });
    if let ByPlanes::Open(OpenPart { floor, gap, .. }) = region.by_planes {
        region.task.tightening =
            if floor >= TIGHTEN_ALL_FROM * gap { Tightening::All } else { Tightening::Bending };
    }
    step
}

/// Halves the input that is most to blame for the gaps. Where those are slight, it halves the one
/// that tilts the planes most, which parts what they can clear from what they can't.
fn along_planes(shared: &Shared, tile: &Tile, part: &OpenPart) -> Option<[Tile; 2]> {
    let scores = if part.gap > SLIGHT_GAP * part.floor {
        // The gap of a step or a comparison is blamed on no input.
        Some(&part.blame).filter(|blame| 4.0 * blame.iter().sum::<f64>() > part.gap)?
    } else {
        Some(&part.tilt).filter(|_| !part.is_under_floor)?
    };
    let can_be_cut = |&k: &usize| tile.sides[k].lo != tile.sides[k].hi && scores[k] > 0.0;
    let k =
        (0..scores.len()).filter(can_be_cut).max_by(|&a, &b| scores[a].total_cmp(&scores[b]))?;
    let mut halves = shared.plan.grid.bisect(tile, k)?;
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
