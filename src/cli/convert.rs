//! `everyfloat convert`.

use std::path::PathBuf;

use clap::Args;

use super::flags::NetworkFlags;
use super::{Exit, console};
use crate::run::network_file::{FileKind, c_names};
use crate::{Result, Settings};

const EXAMPLES: &str = "\
Examples:
  everyfloat convert net.onnx net.json
  everyfloat convert net.json net.onnx --format fp16
  everyfloat convert net.onnx net.c --format fp32+fma";

/// Convert between the JSON network file and ONNX, or write C
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Convert {
    #[command(flatten)]
    network: NetworkFlags,

    /// The file to write: its name ends in .onnx, .json or .c
    out: PathBuf,
}

impl Convert {
    pub fn run(self) -> Result<Exit> {
        let network = self.network.load_alone(&Settings::new())?;
        for notice in network.save_with_notices(&self.out)? {
            console::say(format_args!("note: {notice}"));
        }
        let mut written = self.out.display().to_string();
        if FileKind::named(&self.out)? == FileKind::C {
            let (header, name) = c_names(&self.out);
            written += &format!(" and {}, with the function {name}", header.display());
        }
        console::say(format_args!("wrote {written}"));
        Ok(Exit::Success)
    }
}
