//! `everyfloat sweep`.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use clap::Args;

use super::flags::{NetworkFlags, QuestionFlags, RunFlags, given, seconds};
use super::output::OutputFlags;
use super::page::PageFlags;
use super::stop::Stop;
use super::submit::slurm;
use super::{Exit, console};
use crate::{Result, Settings, Shard};

const EXAMPLES: &str = "\
Examples:
  everyfloat sweep net.onnx --format fp16 --domain -1:1 --against fp32 --max-error 0.01
  everyfloat sweep net.onnx --format bf16+acc=fp32 --target 'x*y' --max-error 0.01
  everyfloat sweep net.json --property safe.vnnlib --checkpoint run.checkpoint --json";

/// Account for every grid point: exact counts, extremes, worst error and digest
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Sweep {
    #[command(flatten)]
    pub network: NetworkFlags,

    #[command(flatten)]
    pub question: QuestionFlags,

    #[command(flatten)]
    pub run: RunFlags,

    /// Sweep only part I (from 0) of N; `everyfloat merge` joins the reports
    #[arg(long, value_name = "I/N", allow_hyphen_values = true, help_heading = "Long runs")]
    #[arg(conflicts_with = "html")]
    pub shard: Option<Shard>,

    /// Save progress in this file, and resume from it if it exists
    #[arg(long, value_name = "FILE", help_heading = "Long runs")]
    pub checkpoint: Option<PathBuf>,

    /// The time between saves of the checkpoint
    #[arg(long, value_name = "SECONDS", value_parser = seconds, requires = "checkpoint", hide = true)]
    pub checkpoint_interval: Option<Duration>,

    /// Requeue this Slurm job once SIGUSR1, SIGUSR2 or --time-limit stops the sweep
    #[arg(long, value_name = "JOB", requires = "checkpoint", help_heading = "Long runs")]
    pub requeue: Option<String>,

    #[command(flatten)]
    pub outputs: OutputFlags,

    #[command(flatten)]
    pub page: PageFlags,

    /// Write every output as float64, with shape (points, outputs), in grid order
    #[arg(long, value_name = "FILE.npy")]
    pub dump: Option<PathBuf>,

    /// Write the first 1,000 violating points, in a form that `eval --inputs` reads
    #[arg(long, value_name = "FILE.csv")]
    pub save_violations: Option<PathBuf>,
}

impl Sweep {
    pub fn run(self) -> Result<Exit> {
        let stop = Stop::listen(self.run.time_limit)?;
        let mut settings = self.run.watched_by(Arc::clone(&stop));
        settings = given(settings, self.shard, Settings::shard);
        settings = given(settings, self.checkpoint.as_ref(), Settings::checkpoint);
        settings = given(settings, self.checkpoint_interval, Settings::checkpoint_interval);
        settings = given(settings, self.dump.as_ref(), Settings::dump);
        settings = given(settings, self.save_violations.as_ref(), Settings::save_violations);
        let network = self.network.load()?;
        let question = self.question.about(&network)?;
        let roles = &mut question.file_roles(&settings)?;
        self.outputs.check(roles)?;
        self.page.check(roles)?;
        let report = question.sweep(&settings)?;
        if report.run.stopped {
            console::say(match self.checkpoint {
                Some(_) => "stopped early; the same command resumes from the checkpoint",
                None => "stopped early; with --checkpoint FILE, a sweep can be resumed",
            });
        }
        let exit = self.outputs.deliver(&report)?;
        if report.run.stopped && !stop.is_cancelled() {
            self.requeue.iter().for_each(|job| slurm::requeue(job));
        }
        self.page.write(|command| question.html(&report, &settings, command)).map(|()| exit)
    }
}
