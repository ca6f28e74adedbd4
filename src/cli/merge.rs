//! `everyfloat merge`.

use std::path::PathBuf;

use clap::Args;

use super::output::OutputFlags;
use super::{Exit, console};
use crate::files::{FileRoles, Source};
use crate::{Report, Result};

const EXAMPLES: &str = "\
Examples:
  everyfloat sweep net.json --shard 0/2 --report 0.json
  everyfloat sweep net.json --shard 1/2 --report 1.json
  everyfloat merge 0.json 1.json";

const OLD_PROPERTY: &str = "note: everyfloat 0.1 ran all of these shards, and didn't count empty \
    boxes or round constants to their declared types; if the property declares any type but real, \
    run them again";

/// Join the JSON reports of the shards of `sweep`, `prove` or `worst`, and give the answer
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
        let sources = self.reports.iter().map(|path| Source::new("a shard's report", path));
        self.outputs.check(&mut FileRoles::reading(sources))?;
        let report = Report::merge(&self.reports)?;
        if report.has_old_property() {
            console::say(OLD_PROPERTY);
        }
        self.outputs.deliver(&report)
    }
}
