//! `everyfloat compare`.

use std::path::PathBuf;

use clap::Args;

use super::Exit;
use super::flags::{LayerFlags, List, QuestionFlags, RunFlags};
use super::output::OutputFlags;
use super::page::PageFlags;
use crate::{Arithmetic, Result};

const EXAMPLES: &str = "\
Examples:
  everyfloat compare net.onnx --formats e4m3fn,bf16,fp16 --target 'x*y' --max-error 0.05
  everyfloat compare net.onnx --formats e4m3fn+acc=fp32,fp16+unit=h100 --domain -1:1:256
  everyfloat compare net.onnx --formats bf16,fp16 --property safe.vnnlib";

pub(super) const AGAINST_HELP: &str = "With no --target, measure against the same network in this arithmetic, \
    or against another network [default: fp32]";

/// Run the same inputs in several arithmetics, and name the narrowest that meets a claim
#[derive(Args)]
#[command(after_help = EXAMPLES)]
#[command(mut_arg("eps", |flag| flag.hide(true)), mut_arg("max_ulp", |flag| flag.hide(true)))]
#[command(mut_arg("grid", |flag| flag.help("Take every row's points from this format [default: fp16]")))]
#[command(mut_arg("against", |flag| flag.help(AGAINST_HELP)))]
pub(super) struct Compare {
    /// The network: an ONNX model, a .tflite file or a JSON network file
    network: PathBuf,

    /// The arithmetic of each row, as in mxfp8,bf16,fp16; a range is a family, as in p2..10q3..8
    #[arg(long, value_name = "LIST", value_parser = Arithmetic::list, required = true)]
    formats: Vec<List>,

    #[command(flatten)]
    layers: LayerFlags,

    #[command(flatten)]
    question: QuestionFlags,

    #[command(flatten)]
    run: RunFlags,

    #[command(flatten)]
    outputs: OutputFlags,

    #[command(flatten)]
    page: PageFlags,
}

impl Compare {
    pub fn run(self) -> Result<Exit> {
        let (settings, _) = self.run.start()?;
        let network = self.layers.load(&self.network, &self.formats.concat(), &settings)?;
        let question = self.question.about(&network, &settings)?;
        let roles = &mut question.file_roles(&settings)?;
        self.outputs.check(roles)?;
        self.page.check(roles)?;
        let comparison = question.compare(&self.formats.concat(), None, &settings)?;
        self.outputs.write(&comparison, &comparison.to_json())?;
        self.page.write(|command| Ok(comparison.html(command)))?;
        Ok(comparison.verdict().map_or(Exit::Success, Exit::from))
    }
}
