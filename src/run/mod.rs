//! The public entry points, and the files that a run reads and writes.

mod assignment;
mod calibration;
pub(crate) mod checkpoint;
pub(crate) mod client;
pub(crate) mod compare;
mod cost;
mod dump;
mod evaluation;
pub(crate) mod network_file;
mod probe;
mod proof;
mod saturation;
mod sweep;
#[cfg(test)]
mod tests;
mod tune;
mod unlisted;
pub(crate) mod vnncomp;
mod worst;
mod zero_sign;

pub use checkpoint::checkpoint_share;
pub use compare::{Comparison, Row};
pub use evaluation::Evaluation;
pub use probe::{Probe, Trial};
pub(crate) use sweep::sweep;
pub use tune::Tuning;

use crate::error::Result;
use crate::files::FileRoles;
use crate::question::Question;
use crate::report::Report;
use crate::search::goal::Proof;
use crate::search::{Plan, Settings};

impl Question<'_> {
    /// Finds the faults that [`sweep`](Self::sweep) would refuse at its start, and runs nothing.
    pub fn validate(&self) -> Result<()> {
        Plan::of_sweep(self)?.comparing_two().map(drop)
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
        sweep(self, &Plan::of_sweep(self)?.comparing_two()?, settings, None)
    }

    /// Decides the claim on a grid of any size, or finds a counterexample.
    pub fn prove(&self, settings: &Settings) -> Result<Report> {
        self.file_roles(settings)?;
        proof::prove(&Plan::of_proof(self)?.comparing_two()?, Proof::default(), settings)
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
        worst::worst(self, gap, settings)
    }

    /// Proves as [`prove`](Self::prove) does, and also counts the non-finite points.
    pub(crate) fn prove_counting_non_finite(&self, settings: &Settings) -> Result<Report> {
        proof::prove(
            &Plan::of_proof(self)?,
            Proof { counts_non_finite: true, ..Proof::default() },
            settings,
        )
    }
}
