//! `everyfloat sweep`.

use std::path::PathBuf;

use clap::Args;

use super::Exit;
use super::cluster::ClusterFlags;
use super::flags::{MeanFlag, NetworkFlags, QuestionFlags, RunFlags, given};
use super::output::OutputFlags;
use super::page::PageFlags;
use crate::{Result, Settings};

const EXAMPLES: &str = "\
Examples:
  everyfloat sweep net.onnx --format fp16 --domain -1:1 --against fp32 --max-error 0.01
  everyfloat sweep net.onnx --format bf16+acc=fp32 --target 'x*y' --max-error 0.01
  everyfloat sweep net.json --property safe.vnnlib --checkpoint run.checkpoint --json";

/// Run every input in a range: find the worst error, and count the violations of a claim
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Sweep {
    #[command(flatten)]
    pub network: NetworkFlags,

    #[command(flatten)]
    pub question: QuestionFlags,

    #[command(flatten)]
    pub averages: MeanFlag,

    #[command(flatten)]
    pub run: RunFlags,

    #[command(flatten)]
    pub cluster: ClusterFlags,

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
        let (settings, stop) = self.run.start()?;
        let mut settings = self.cluster.apply(settings);
        settings = given(settings, self.dump.as_ref(), Settings::dump);
        settings = given(settings, self.save_violations.as_ref(), Settings::save_violations);
        let network = self.network.load(&settings)?;
        let question = self.question.about(&network, &settings)?.mean(self.averages.mean);
        let roles = &mut question.file_roles(&settings)?;
        self.outputs.check(roles)?;
        self.page.check(roles)?;
        if self.page.html.is_none() {
            return self.cluster.deliver(&question.sweep(&settings)?, &self.outputs, &stop);
        }
        let sweep = question.sweep_for_html(&settings)?;
        let exit = self.cluster.deliver(&sweep.report, &self.outputs, &stop)?;
        self.page.write(|command| sweep.html(&settings, command)).map(|()| exit)
    }
}
