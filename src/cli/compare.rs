//! `everyfloat compare`.

use std::path::PathBuf;

use clap::Args;
use clap::builder::{PossibleValuesParser, TypedValueParser};

use super::Exit;
use super::flags::{LayerFlags, List, MeanFlag, QuestionFlags, RunFlags, given};
use super::output::{OutputFlags, check_output, save_if_named};
use super::page::PageFlags;
use crate::{Arithmetic, Comparison, Result, Sort};

const EXAMPLES: &str = "\
Examples:
  everyfloat compare net.onnx --formats e4m3fn,bf16,fp16 --target 'x*y' --max-error 0.05
  everyfloat compare net.onnx --formats e4m3fn+acc=fp32,fp16+unit=h100 --domain -1:1:256
  everyfloat compare net.onnx --formats bf16,fp16 --property safe.vnnlib
  everyfloat compare net.onnx --formats p2..10q5,mxfp8 --domain -1:1 --mean --csv a.csv --svg a.svg";

pub(super) const AGAINST_HELP: &str = "With no --target, measure against the same network in this arithmetic, \
    or against another network [default: fp32]";

/// Run the same inputs in several arithmetics, and name the narrowest that meets a claim
#[derive(Args)]
#[command(after_help = EXAMPLES)]
#[command(mut_arg("eps", |flag| flag.hide(true)), mut_arg("max_ulp", |flag| flag.hide(true)))]
#[command(mut_arg("no_overflow", |flag| flag.hide(true)))]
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
    averages: MeanFlag,

    #[command(flatten)]
    run: RunFlags,

    #[command(flatten)]
    outputs: OutputFlags,

    #[command(flatten)]
    page: PageFlags,

    /// The order of the rows; `mean` and `rms` imply --mean [default: bits; in JSON, given]
    #[arg(long, value_name = "BY")]
    #[arg(value_parser = PossibleValuesParser::new(Sort::NAMED.map(|(name, _)| name))
        .try_map(|name| name.parse::<Sort>()))]
    sort: Option<Sort>,

    /// Also write the rows as CSV
    #[arg(long, value_name = "FILE")]
    csv: Option<PathBuf>,

    /// Also write the plot of error against bits as SVG; --sort mean or rms plots that error
    #[arg(long, value_name = "FILE")]
    svg: Option<PathBuf>,
}

impl Compare {
    pub fn run(self) -> Result<Exit> {
        let (settings, _) = self.run.start()?;
        let network = self.layers.load(&self.network, &self.formats.concat(), &settings)?;
        let mean = self.averages.mean || self.sort.is_some_and(Sort::needs_mean);
        let question = self.question.about(&network, &settings)?.mean(mean);
        let roles = &mut question.file_roles(&settings)?;
        self.outputs.check(roles)?;
        self.page.check(roles)?;
        check_output(roles, "--csv", self.csv.as_deref())?;
        check_output(roles, "--svg", self.svg.as_deref())?;
        let comparison = question.compare(&self.formats.concat(), None, &settings)?;
        let comparison = given(comparison, self.sort, Comparison::sort);
        // Each is tried even if another fails, since the rows may have taken hours.
        let written = [
            self.outputs.write(&comparison, &comparison.to_json()),
            save_if_named(self.csv.as_deref(), || comparison.to_csv()),
            save_if_named(self.svg.as_deref(), || comparison.svg()),
            self.page.write(|command| Ok(comparison.html(command))),
        ];
        written.into_iter().collect::<Result<()>>()?;
        Ok(comparison.verdict().map_or(Exit::Success, Exit::from))
    }
}
