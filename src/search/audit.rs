//! Checking the bounds themselves: sample points that they cleared are run, and judged exactly.

use super::check::mismatch;
use super::walk::Shared;
use crate::error::Result;
use crate::question::grid::{Tile, affordable};
use crate::report::Check;
use crate::search::random;

/// Under `--check full`, this many points are drawn from each tile that bounds cleared.
const POINTS_OF_A_TILE: usize = 4;
/// Points go to the engine in batches of this many.
const BATCH_POINTS: usize = 128;

/// Points that bounds have cleared, waiting to be run.
#[derive(Default)]
pub(super) struct Audit {
    points: Vec<Tile>,
}

impl Audit {
    /// Samples the points of `tile` that lie outside `open`. Bounding it cost `bounded`. Returns
    /// how many points were run now.
    pub fn sample(
        &mut self,
        shared: &Shared,
        tile: &Tile,
        open: &[&Tile],
        bounded: u64,
    ) -> Result<u128> {
        let count = match shared.engines().check {
            Check::Full => POINTS_OF_A_TILE,
            _ => usize::from(shared.point_to_replay(tile, bounded, 1).is_some()),
        };
        if count > 0 {
            let mut rng = random::seeded(tile);
            let points = (0..count).map(|_| random::point_in(&mut rng, &shared.plan.grid, tile));
            self.points
                .extend(points.filter(|point| !open.iter().any(|open| open.contains(point))));
        }
        if self.points.len() >= affordable(BATCH_POINTS, tile.sides.len()) {
            self.finish(shared)
        } else {
            Ok(0)
        }
    }

    /// Runs all that waits, in every order that the bounds cover, and returns how many points that was.
    pub fn finish(&mut self, shared: &Shared) -> Result<u128> {
        let (plan, points) = (shared.plan, std::mem::take(&mut self.points));
        for program in plan.named_orders().iter().filter(|_| !points.is_empty()) {
            for (point, outputs) in points.iter().zip(shared.run_points(program, &points)?.rows()) {
                let mut findings = shared.records().findings();
                plan.judge_point(point, outputs, &mut findings)?;
                if shared.goal.is_contradicted_by(&findings) {
                    let at = plan.grid.describe(&point.first().at);
                    return Err(mismatch(format!(
                        "bounds cleared the point {at}, but it doesn't meet them"
                    )));
                }
                shared.keep(findings);
            }
        }
        Ok(points.len() as u128)
    }
}
