//! `everyfloat merge`.

use std::path::PathBuf;

use clap::Args;

use super::Exit;
use super::output::OutputFlags;
use crate::{Report, Result};

const EXAMPLES: &str = "\
Examples:
  everyfloat sweep net.json --shard 0/2 --report 0.json
  everyfloat sweep net.json --shard 1/2 --report 1.json
  everyfloat merge 0.json 1.json";

/// Join the JSON reports of a sweep's shards, and give the verdict
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Merge {
    /// The report of each shard, in any order
    #[arg(value_name = "REPORT", required = true)]
    reports: Vec<PathBuf>,

    #[command(flatten)]
    outputs: OutputFlags,
}

impl Merge {
    pub fn run(self) -> Result<Exit> {
        self.outputs.check()?;
        self.outputs.deliver(&Report::merge(&self.reports)?)
    }
}
