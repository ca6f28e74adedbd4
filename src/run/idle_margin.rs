//! A claim that its margin excuses everywhere holds, and says nothing.

use crate::error::Result;
use crate::plan::Plan;
use crate::search::random;
use crate::watch::Watch;

/// The random points at which a margin is tried.
const SAMPLES: usize = 16;

pub(super) fn warn_of_an_idle_margin(plan: &Plan, watch: &Watch) -> Result<()> {
    let rng = &mut random::seeded(0);
    for tile in plan.grid.pieces.iter().cycle().take(SAMPLES) {
        if !plan.is_excused_at(&random::point_in(rng, &plan.grid, tile).first().at, watch)? {
            return Ok(());
        }
    }
    watch.notice(format!(
        "the margin excuses each of {SAMPLES} random points, so the claim may say nothing; --margin is in \
         the units of the outputs"
    ));
    Ok(())
}
