//! The flags by which a long run is split, resumed and requeued.

use std::path::PathBuf;
use std::time::Duration;

use clap::Args;

use super::flags::{given, seconds};
use super::output::OutputFlags;
use super::stop::Stop;
use super::submit::slurm;
use super::{Exit, console};
use crate::{Report, Result, Settings, Shard};

#[derive(Args)]
#[command(next_help_heading = "Long runs")]
pub(super) struct ClusterFlags {
    /// Cover only part I (from 0) of N; `everyfloat merge` joins the reports
    #[arg(long, value_name = "I/N", allow_hyphen_values = true, conflicts_with = "html")]
    shard: Option<Shard>,

    /// Save progress in this file, and resume from it if it exists
    #[arg(long, value_name = "FILE")]
    checkpoint: Option<PathBuf>,

    /// The time between saves of the checkpoint
    #[arg(long, value_name = "SECONDS", value_parser = seconds, requires = "checkpoint", hide = true)]
    checkpoint_interval: Option<Duration>,

    /// Requeue this Slurm job once SIGUSR1, SIGUSR2 or --time-limit stops the run
    #[arg(long, value_name = "JOB", requires = "checkpoint")]
    requeue: Option<String>,
}

impl ClusterFlags {
    pub fn apply(&self, mut settings: Settings) -> Settings {
        settings = given(settings, self.shard, Settings::shard);
        settings = given(settings, self.checkpoint.as_ref(), Settings::checkpoint);
        given(settings, self.checkpoint_interval, Settings::checkpoint_interval)
    }

    /// Delivers `report`. If the run stopped early, says how it resumes, and requeues its job.
    pub fn deliver(&self, report: &Report, outputs: &OutputFlags, stop: &Stop) -> Result<Exit> {
        let answer = outputs.deliver(report)?;
        // Even after a violation, a run with a checkpoint is meant to go on to its counts.
        let exit =
            if report.run.stopped && self.checkpoint.is_some() { Exit::Stopped } else { answer };
        if exit == Exit::Stopped {
            console::say(match self.checkpoint {
                Some(_) => "stopped early; the same command resumes from the checkpoint",
                None => "stopped early; with --checkpoint FILE, a run can be resumed",
            });
            self.requeue
                .iter()
                .filter(|_| !stop.is_cancelled())
                .for_each(|job| slurm::requeue(job));
        }
        Ok(exit)
    }
}

/// `--cancel`, for the runs that one counterexample decides.
#[derive(Args)]
#[command(next_help_heading = "Long runs")]
pub(super) struct CancelFlag {
    /// Cancel this Slurm job, such as the array of all shards, once a counterexample is reported
    #[arg(long, value_name = "JOB")]
    cancel: Option<String>,
}

impl CancelFlag {
    /// The job may be this one, so call it once all files are written.
    pub fn after(&self, report: &Report) {
        if let Some(job) = self.cancel.as_ref().filter(|_| report.counterexample.is_some()) {
            console::say(format_args!("there is a counterexample, so job {job} is cancelled"));
            slurm::cancel(job);
        }
    }
}
