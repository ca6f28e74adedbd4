//! Checking the bounds themselves: sample points that they cleared are run, and judged exactly.

use crate::error::Result;
use crate::judge::Findings;
use crate::question::grid::{Tile, affordable};
use crate::report::Check;
use crate::search::check::mismatch;
use crate::search::context::Context;
use crate::search::random;
use crate::watch::Watch;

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
    /// Samples the points of `tile` that lie outside `open`. Bounding it cost `bounding_cost`.
    pub fn sample(&mut self, context: &Context, tile: &Tile, open: &[&Tile], bounding_cost: u64) {
        let count = match context.engines().check {
            Check::Full => POINTS_OF_A_TILE,
            _ => usize::from(context.point_to_replay(tile, bounding_cost, 1).is_some()),
        };
        if count > 0 {
            let mut rng = random::seeded(tile);
            let points = (0..count).map(|_| random::point_in(&mut rng, &context.plan.grid, tile));
            self.points
                .extend(points.filter(|point| !open.iter().any(|open| open.contains(point))));
        }
    }

    /// Whether a batch of points is waiting, of `width` inputs each.
    pub fn is_full(&self, width: usize) -> bool {
        self.points.len() >= affordable(BATCH_POINTS, width)
    }

    /// Runs all that waits, in every order that the bounds cover, and returns how many points that
    /// was. After a stop, they still wait.
    pub fn run(
        &mut self,
        context: &Context,
        contradicts: &dyn Fn(&Findings) -> bool,
        watch: &Watch,
    ) -> Result<u128> {
        let (plan, points) = (context.plan, &self.points);
        for program in plan.named_orders().iter().filter(|_| !points.is_empty()) {
            for (point, outputs) in
                points.iter().zip(context.run_points(program, points, watch)?.rows())
            {
                let mut findings = context.records().findings();
                plan.judge_point(point, outputs, &mut findings)?;
                if contradicts(&findings) {
                    let at = plan.grid.describe(&point.first().at);
                    return Err(mismatch(format!(
                        "bounds cleared the point {at}, but it doesn't meet them"
                    )));
                }
                context.keep(findings);
            }
        }
        Ok(std::mem::take(&mut self.points).len() as u128)
    }
}
