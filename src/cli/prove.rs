//! `everyfloat prove`.

use std::path::PathBuf;

use clap::Args;

use super::Exit;
use super::flags::{NetworkFlags, QuestionFlags, RunFlags, given};
use super::output::OutputFlags;
use super::page::PageFlags;
use crate::{Result, Settings};

const EXAMPLES: &str = "\
Examples:
  everyfloat prove net.onnx --format fp32 --property safe.vnnlib --time-limit 600
  everyfloat prove net.json --format fp64 --domain -1:1 --target 'x*y' --max-error 0.01";

/// Decide one claim, or find a counterexample, on a grid too large to list
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Prove {
    #[command(flatten)]
    network: NetworkFlags,

    #[command(flatten)]
    question: QuestionFlags,

    #[command(flatten)]
    run: RunFlags,

    #[command(flatten)]
    outputs: OutputFlags,

    #[command(flatten)]
    page: PageFlags,

    /// Write the counterexample, in a form that `eval --inputs` reads
    #[arg(long, value_name = "FILE.csv")]
    save_violations: Option<PathBuf>,
}

impl Prove {
    pub fn run(self) -> Result<Exit> {
        let settings = given(self.run.start()?, self.save_violations, Settings::save_violations);
        let network = self.network.load()?;
        let question = self.question.about(&network)?;
        let roles = &mut question.file_roles(&settings)?;
        self.outputs.check(roles)?;
        self.page.check(roles)?;
        let report = question.prove(&settings)?;
        let exit = self.outputs.deliver(&report)?;
        self.page.write(|command| question.html(&report, &settings, command)).map(|()| exit)
    }
}
