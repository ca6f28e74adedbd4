//! The three runs that answer one question in one arithmetic.

use super::idle_margin::warn_of_an_idle_margin;
use super::proof::prove;
use super::rows::prove_rows;
use super::sweep::sweep;
use super::worst::worst;
use crate::error::Result;
use crate::files::FileRoles;
use crate::plan::rows::RowPlans;
use crate::plan::{Plan, Settings};
use crate::question::Question;
use crate::report::Report;
use crate::search::goal::proof::Proof;
use crate::watch::Watch;

impl Question<'_> {
    /// Finds the faults that [`sweep`](Self::sweep) would refuse at its start, and runs nothing.
    pub fn validate(&self) -> Result<()> {
        Plan::of_sweep(self, &Watch::default())?.comparing_two().map(drop)
    }

    /// The files that a run reads and writes. Refuses an output that would replace one of the others.
    pub(crate) fn file_roles(&self, settings: &Settings) -> Result<FileRoles> {
        let mut roles = FileRoles::reading(self.sources());
        roles.write("--checkpoint", settings.checkpoint.as_ref())?;
        roles.write("--dump", settings.dump.as_ref())?;
        roles.write("--save-violations", settings.save_violations.as_ref())?;
        Ok(roles)
    }

    /// Accounts for every point of a grid of up to 2^64: counts, extremes, worst errors, digest.
    ///
    /// With a baseline and no [`grid`](Self::grid), those are about the points of the network's own
    /// format. The verdict and the bracket [`worst`](Report::worst) cover every input that could be fed.
    pub fn sweep(&self, settings: &Settings) -> Result<Report> {
        self.file_roles(settings)?;
        settings.watching(|watch| {
            let plan = Plan::of_sweep(self, watch)?.comparing_two()?;
            warn_of_an_idle_margin(&plan, watch)?;
            sweep(self, &plan, (settings, watch), None)
        })
    }

    /// Decides the claim on a grid of any size, or finds a counterexample.
    ///
    /// [Around](Self::around) the rows of a table, it does so for each. They share the time limit.
    pub fn prove(&self, settings: &Settings) -> Result<Report> {
        self.file_roles(settings)?;
        settings.watching(|watch| match &self.around {
            Some(around) => prove_rows(&RowPlans::new(self, around, watch)?, (settings, watch)),
            None => {
                let plan = Plan::of_proof(self, watch)?.comparing_two()?;
                warn_of_an_idle_margin(&plan, watch)?;
                prove(&plan, Proof::default(), (settings, watch))
            }
        })
    }

    /// Brackets the largest error against the target or the baseline, on a grid of any size.
    ///
    /// It ends once the upper end is at most 1 + `gap` times the lower one, or at the time limit,
    /// which is 60 s unless `settings` has another. The report's [`worst`](Report::worst) is the bracket.
    ///
    /// From a [`checkpoint`](Settings::checkpoint), a run that was stopped goes on with the time that
    /// it had left. One that had reached its time limit gets all of it again.
    pub fn worst(&self, gap: f64, settings: &Settings) -> Result<Report> {
        self.file_roles(settings)?;
        settings.watching_untimed(|watch| worst(self, gap, (settings, watch)))
    }

    /// Sweeps if the grid `can_be_swept`. Otherwise it proves the claim, and counts the non-finite points.
    pub(crate) fn verify(
        &self,
        can_be_swept: bool,
        (settings, watch): (&Settings, &Watch),
    ) -> Result<Report> {
        if can_be_swept {
            return sweep(self, &Plan::of_sweep(self, watch)?, (settings, watch), None);
        }
        let goal = Proof { counts_non_finite: true, ..Proof::default() };
        prove(&Plan::of_proof(self, watch)?, goal, (settings, watch))
    }
}
