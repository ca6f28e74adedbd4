//! The flags that `approximate` and `memorize` share, and what becomes of their network.

use std::path::PathBuf;

use clap::Args;
use clap::builder::{PossibleValuesParser, TypedValueParser};

use super::output::{OutputFlags, check_output};
use super::{Exit, console};
use crate::files::FileRoles;
use crate::run::network_file::FileKind;
use crate::{Activation, Arithmetic, Built, Format, Result};

/// The network to build, and where it goes.
#[derive(Args)]
#[command(next_help_heading = "Network")]
pub(super) struct BuildFlags {
    /// The format, without modifiers, as in bf16, p4q5 or p23
    #[arg(long, default_value = "fp16", value_parser = plain_format)]
    pub format: Format,

    /// The activation of every hidden layer
    #[arg(long, default_value = "relu", value_parser = PossibleValuesParser::new(["relu", "step"])
        .map(|name| if name == "step" { Activation::Step } else { Activation::Relu }))]
    pub activation: Activation,

    /// Refuse a network with more weights and biases than this
    #[arg(long, value_name = "N", default_value_t = Built::DEFAULT_MAX_PARAMETERS)]
    #[arg(allow_negative_numbers = true)]
    pub max_parameters: u64,

    /// Save the network once it is verified: as ONNX, JSON or C, by the ending .onnx, .json or .c
    #[arg(short = 'o', long, value_name = "FILE")]
    save: Option<PathBuf>,

    #[command(flatten)]
    outputs: OutputFlags,
}

impl BuildFlags {
    /// Finds out before the work whether its results can be written.
    pub fn check(&self, roles: &mut FileRoles) -> Result<()> {
        check_output(roles, "-o", self.save.as_deref())?;
        self.save.as_deref().map(FileKind::named).transpose()?;
        self.outputs.check(roles)
    }

    /// Saves a verified network, and delivers the report. Each is tried even if the other fails.
    pub(super) fn deliver(&self, built: &Built) -> Result<Exit> {
        let saved = match &self.save {
            Some(path) if built.is_verified() => built.network.save(path),
            Some(path) => {
                let path = path.display();
                console::say(format_args!("note: {path} is not written: it wasn't verified"));
                Ok(())
            }
            None => Ok(()),
        };
        let exit = self.outputs.deliver(&built.report)?;
        saved.map(|()| exit)
    }
}

fn plain_format(text: &str) -> Result<Format> {
    text.parse::<Arithmetic>()?.try_into()
}
