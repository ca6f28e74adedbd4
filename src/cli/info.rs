//! `everyfloat info`.

use std::path::PathBuf;

use clap::Args;

use super::flags::AxisFlags;
use super::{Exit, console};
use crate::report::info::Info;
use crate::{Result, Settings};

const EXAMPLES: &str = "\
Examples:
  everyfloat info net.onnx
  everyfloat info net.json --json";

/// Show a network's inputs, outputs and nodes, or the operators that are not supported
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct InfoCommand {
    /// The network: an ONNX model, a .tflite file or a JSON network file
    network: PathBuf,

    #[command(flatten)]
    axes: AxisFlags,

    /// Print the same as JSON
    #[arg(long)]
    json: bool,
}

impl InfoCommand {
    pub fn run(self) -> Result<Exit> {
        let info = Info::of(&self.axes.load_alone(&self.network, &Settings::new())?);
        if self.json { console::print(info.to_json()) } else { console::print(info) }?;
        Ok(Exit::Success)
    }
}
