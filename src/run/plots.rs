//! The runs that fill in the plots of a page.

use std::time::Duration;

use super::sweep::sweep;
use crate::error::{Result, refuse};
use crate::plan::{Plan, Settings};
use crate::plot::canvas::Canvas;
use crate::plot::slice::{Slice, blank_canvas};
use crate::question::Question;
use crate::report::Report;

impl Question<'_> {
    /// Sweeps, and paints a canvas on the way if the plots show the whole grid.
    pub(crate) fn sweep_on_canvas(&self, settings: &Settings) -> Result<(Report, Option<Canvas>)> {
        self.file_roles(settings)?;
        settings.watching(|watch| {
            let plan = Plan::of_sweep(self, watch)?.comparing_two()?;
            let canvas = blank_canvas(&plan);
            Ok((sweep(self, &plan, (settings, watch), canvas.as_ref())?, canvas))
        })
    }

    /// What the plots of `report` show. The time of its run counts toward the limit.
    pub(crate) fn slice(
        &self,
        report: &Report,
        settings: &Settings,
        canvas: Option<&Canvas>,
    ) -> Result<Slice> {
        if report.shard.is_some() || report.run.stopped {
            refuse!("only a part of the grid was covered");
        }
        let spent = Duration::try_from_secs_f64(report.run.seconds).unwrap_or_default();
        let left = settings.time_limit.unwrap_or(Duration::MAX).saturating_sub(spent);
        // A shared clock has that time on it already.
        let left = if settings.clock.is_some() { Duration::MAX } else { left };
        settings
            .watching(|watch| Slice::new(self, report, (settings, &watch.limited_to(left)), canvas))
    }
}
