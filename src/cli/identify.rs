//! `everyfloat identify`.

use std::path::PathBuf;

use clap::Args;

use super::Exit;
use super::flags::{LayerFlags, List, RunFlags};
use super::output::OutputFlags;
use super::page::PageFlags;
use crate::files::{FileRoles, Source};
use crate::{Arithmetic, Recording, Result};

const EXAMPLES: &str = "\
Examples:
  everyfloat identify net.onnx --inputs x.csv --outputs y.csv
  everyfloat identify net.onnx --inputs log.csv --columns speed,angle --output-columns torque
  everyfloat identify net.onnx --inputs x.npy --outputs y.npy --formats fp16,fp16+fma --json

Print the numbers on the device with %a or %.9g, since %f loses bits.
It exits with 0 if some arithmetic gives every bit, and otherwise with 1.";

/// Find the arithmetic that gives the outputs which you recorded on a device
#[derive(Args)]
#[command(after_help = EXAMPLES)]
#[command(mut_arg("html", |flag| flag.help("Also write a self-contained page")))]
pub(super) struct Identify {
    /// The network that the device ran
    network: PathBuf,

    /// A table with the inputs of one run in each row: CSV or .npy
    #[arg(long, value_name = "TABLE")]
    inputs: PathBuf,

    /// A table with the device's outputs for each row [default: the columns after the inputs]
    #[arg(long = "outputs", value_name = "TABLE")]
    recorded: Option<PathBuf>,

    /// The columns that hold the outputs
    #[arg(long, value_name = "LIST", value_delimiter = ',')]
    output_columns: Vec<String>,

    /// The arithmetics to try [default: each runtime, and each that is likely for this network]
    #[arg(long, value_name = "LIST", value_parser = Arithmetic::list)]
    formats: Vec<List>,

    #[command(flatten)]
    layers: LayerFlags,
    #[command(flatten)]
    run: RunFlags,
    #[command(flatten)]
    outputs: OutputFlags,
    #[command(flatten)]
    page: PageFlags,
}

impl Identify {
    pub fn run(mut self) -> Result<Exit> {
        self.layers.calibration.shares_columns = true;
        let ((settings, _), formats) = (self.run.start()?, self.formats.concat());
        let network = self.layers.load(&self.network, &formats, &settings)?;
        network.refuse_unknown_axes(None)?;
        let tables = self.recorded.iter().chain([&self.inputs]);
        let tables = tables.map(|path| Source::new("the table", path));
        let roles = &mut FileRoles::reading(tables.chain(network.labels.sources.iter().cloned()));
        self.outputs.check(roles)?;
        self.page.check(roles)?;
        let (columns, output_columns) =
            (&self.layers.calibration.columns[..], &self.output_columns[..]);
        let (inputs, outputs) = match self.recorded.filter(|path| *path != self.inputs) {
            Some(path) => (
                Recording::load_columns(&self.inputs, columns)?,
                Some(Recording::load_columns(path, output_columns)?),
            ),
            None => (
                Recording::load_both(&self.inputs, network.inputs(), [columns, output_columns])?,
                None,
            ),
        };
        let found = network.identify(&inputs, outputs.as_ref(), &formats, &settings)?;
        self.outputs.write(&found, &found.to_json())?;
        self.page.write(|command| Ok(found.html(command)))?;
        Ok(if found.matches().is_empty() { Exit::Violated } else { Exit::Success })
    }
}
