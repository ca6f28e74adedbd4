//! `everyfloat tune`.

use clap::Args;

use super::Exit;
use super::flags::{List, NetworkFlags, QuestionFlags, RunFlags};
use super::output::OutputFlags;
use super::page::PageFlags;
use crate::{Arithmetic, Result};

const EXAMPLES: &str = "\
Examples:
  everyfloat tune net.onnx --candidates mxfp4,mxfp8,fp16 --domain -1:1 --max-error 0.05
  everyfloat tune net.onnx --candidates int4..8/row --layer 0=fp16 --domain 0:1 --same-class
  everyfloat tune net.onnx --candidates fixed16i2..10 --domain -1:1 --no-overflow
  everyfloat tune net.onnx --candidates p2..10q5+acc=fp32 --property safe.vnnlib --time-limit 600

It exits with 0 once an assignment is proved, 1 if all are refuted, and 75 if it stops with neither.";

const FORMAT_HELP: &str =
    "The arithmetic of all but the matrix layers [default: the network's own, or else fp32]";
const LAYER_HELP: &str =
    "Keep matrix layer K, a number from 0 or a node's name, in this arithmetic";
const NO_OVERFLOW_HELP: &str =
    "No step overflows, with the fewest integer bits; this one may go with another claim";
const TIME_LIMIT_HELP: &str = "Give the cheapest that was proved after this long [default: 60]";

/// Find the cheapest arithmetic for each layer with which a claim holds at every point
#[derive(Args)]
#[command(after_help = EXAMPLES, mut_arg("time_limit", |flag| flag.help(TIME_LIMIT_HELP)))]
#[command(mut_arg("eps", |flag| flag.hide(true)), mut_arg("max_ulp", |flag| flag.hide(true)))]
#[command(mut_arg("format", |flag| flag.help(FORMAT_HELP)), mut_arg("layer", |flag| flag.help(LAYER_HELP)))]
#[command(mut_arg("grid", |flag| flag.help("Take the points from this format [default: fp16]")))]
#[command(mut_arg("no_overflow", |flag| flag.help(NO_OVERFLOW_HELP)))]
#[command(mut_arg("against", |flag| flag.help(super::compare::AGAINST_HELP)))]
pub(super) struct Tune {
    /// What each layer may run in, as in mxfp4,mxfp8,fp16; a range is a family, as in p2..10q3..8
    #[arg(long, value_name = "LIST", value_parser = Arithmetic::list, required = true)]
    candidates: Vec<List>,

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
}

impl Tune {
    pub fn run(self) -> Result<Exit> {
        let (settings, _) = self.run.start()?;
        let network = self.network.load_for_tuning(&self.candidates.concat(), &settings)?;
        let question = self.question.about(&network, &settings)?;
        let roles = &mut question.file_roles(&settings)?;
        self.outputs.check(roles)?;
        self.page.check(roles)?;
        let tuning = question.tune(&self.candidates.concat(), &settings)?;
        self.outputs.write(&tuning, &tuning.to_json())?;
        self.page.write(|command| Ok(tuning.html(command)))?;
        Ok(tuning.verdict().into())
    }
}
