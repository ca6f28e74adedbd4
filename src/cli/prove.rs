//! `everyfloat prove`.

use std::path::PathBuf;

use clap::Args;

use super::Exit;
use super::around::AroundFlags;
use super::cluster::{CancelFlag, ClusterFlags};
use super::flags::{NetworkFlags, QuestionFlags, RunFlags, given};
use super::output::OutputFlags;
use super::page::PageFlags;
use crate::run::vnncomp::ResultFile;
use crate::{Result, Settings};

const EXAMPLES: &str = "\
Examples:
  everyfloat prove net.onnx --format fp32 --property safe.vnnlib --time-limit 600
  everyfloat prove net.onnx --format fixed16i6 --domain -1:1 --no-overflow
  everyfloat prove net.onnx --format fp16 --around images.csv --radius 0.01 --domain 0:1 --robust
  everyfloat prove net.json --format fp64 --domain -1:1 --target 'x*y' --max-error 0.01";

/// Decide one claim, or find a counterexample, on a grid too large to list
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Prove {
    #[command(flatten)]
    pub network: NetworkFlags,

    #[command(flatten)]
    pub question: QuestionFlags,

    #[command(flatten)]
    pub rows: AroundFlags,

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

    /// Write the counterexample, or that of each row that fails, in a form that `eval --inputs` reads
    #[arg(long, value_name = "FILE.csv")]
    save_violations: Option<PathBuf>,

    /// Write the result file of VNN-COMP: unsat, sat with its point, unknown, timeout or error
    #[arg(long, value_name = "FILE", requires = "property")]
    #[arg(conflicts_with_all = ["shard", "eps", "max_error", "max_ulp", "same_class", "robust"])]
    vnncomp: Option<PathBuf>,
}

impl Prove {
    pub fn run(mut self) -> Result<Exit> {
        self.network.layers.calibration.shares_columns = self.rows.around.is_some();
        let (settings, stop) = self.run.start()?;
        let mut result = self.vnncomp.as_deref().map(ResultFile::begin).transpose()?;
        let settings = self.cluster.apply(settings);
        let settings = given(settings, self.save_violations, Settings::save_violations);
        let loaded = self.network.read(&settings)?;
        let model = result.is_some().then(|| loaded.clone());
        let network = self.network.apply(loaded, &settings)?;
        let question = self.question.about(&network, &settings)?;
        let question = self.rows.apply(question, &self.network.layers.calibration.columns)?;
        let roles = &mut question.file_roles(&settings)?;
        self.outputs.check(roles)?;
        self.page.check(roles)?;
        result.iter_mut().try_for_each(|file| file.check(roles))?;
        let outcome = question.prove(&settings);
        let report = if let Some(file) = &mut result { file.hear(outcome) } else { outcome }?;
        if let (Some(file), Some(property), Some(model)) = (result, question.property(), model) {
            file.finish(&report, property, &model, &settings)?;
        }
        let exit = self.cluster.deliver(&report, &self.outputs, &stop)?;
        self.page.write(|command| question.html(&report, &settings, command))?;
        self.cancel.after(&report);
        Ok(exit)
    }
}
