//! `everyfloat worst`.

use std::time::Duration;

use clap::Args;

use super::Exit;
use super::cluster::{CancelFlag, ClusterFlags};
use super::flags::{NetworkFlags, QuestionFlags, RunFlags};
use super::output::OutputFlags;
use super::page::PageFlags;
use crate::{Result, Settings};

const EXAMPLES: &str = "\
Examples:
  everyfloat worst net.onnx --format fp16 --domain 0:1 --against fp32
  everyfloat worst net.onnx --format fp32 --target 'sin(3*x)*y' --gap 0.001 --time-limit 600";

const LEAST_TIME_FOR_PLOTS: Duration = Duration::from_secs(10);

const TIME_LIMIT_HELP: &str = "Give the bracket that was reached after this long [default: 60]";

/// Bracket the largest error against a target or a baseline, on a grid too large to list
#[derive(Args)]
#[command(after_help = EXAMPLES, mut_arg("time_limit", |flag| flag.help(TIME_LIMIT_HELP)))]
#[command(mut_arg("eps", |flag| flag.hide(true)), mut_arg("max_ulp", |flag| flag.hide(true)))]
#[command(mut_arg("max_error", |flag| flag.hide(true)), mut_arg("same_class", |flag| flag.hide(true)))]
#[command(mut_arg("margin", |flag| flag.hide(true)))]
#[command(mut_arg("requeue", |flag| flag.help("Requeue this Slurm job once SIGUSR1 or SIGUSR2 stops the run")))]
#[command(mut_arg("property", |flag| flag.hide(true)), mut_arg("no_overflow", |flag| flag.hide(true)))]
pub(super) struct Worst {
    #[command(flatten)]
    pub network: NetworkFlags,
    #[command(flatten)]
    pub question: QuestionFlags,

    /// End once the upper end is within this share of the lower one
    #[arg(long, value_name = "SHARE", default_value_t = 0.01, allow_negative_numbers = true)]
    #[arg(help_heading = "Question")]
    pub gap: f64,

    #[command(flatten)]
    pub run: RunFlags,
    #[command(flatten)]
    cluster: ClusterFlags,
    #[command(flatten)]
    cancel: CancelFlag,
    #[command(flatten)]
    outputs: OutputFlags,
    #[command(flatten)]
    page: PageFlags,
}

impl Worst {
    pub fn run(self) -> Result<Exit> {
        let (settings, stop) = self.run.start()?;
        // The search may use up the time limit, so the plots get one of their own.
        let time_limit = settings.time_limit.map(|limit| limit.max(LEAST_TIME_FOR_PLOTS));
        let for_plots = Settings { time_limit, clock: None, ..settings.clone() };
        let settings = self.cluster.apply(settings);
        let network = self.network.load(&settings)?;
        let question = self.question.about(&network, &settings)?;
        let roles = &mut question.file_roles(&settings)?;
        self.outputs.check(roles)?;
        self.page.check(roles)?;
        let report = question.worst(self.gap, &settings)?;
        let exit = self.cluster.deliver(&report, &self.outputs, &stop)?;
        self.page
            .write(|command| question.html(&report, &for_plots.with_running_clock(), command))?;
        self.cancel.after(&report);
        Ok(exit)
    }
}
