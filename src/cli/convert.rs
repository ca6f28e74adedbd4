//! `everyfloat convert`.

use std::path::PathBuf;

use clap::Args;

use super::flags::NetworkFlags;
use super::{Exit, console};
use crate::{Result, Settings};

const EXAMPLES: &str = "\
Examples:
  everyfloat convert net.onnx net.json
  everyfloat convert net.json net.onnx --format fp16";

/// Convert between the JSON network file and ONNX
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Convert {
    #[command(flatten)]
    network: NetworkFlags,

    /// The file to write: its name ends in .onnx or .json
    out: PathBuf,
}

impl Convert {
    pub fn run(self) -> Result<Exit> {
        let network = self.network.load_alone(&Settings::new())?;
        network.save(&self.out)?;
        console::say(format_args!("wrote {}", self.out.display()));
        Ok(Exit::Success)
    }
}
