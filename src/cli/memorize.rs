//! `everyfloat memorize`.

use std::path::PathBuf;

use clap::Args;

use super::Exit;
use super::build::BuildFlags;
use super::flags::RunFlags;
use crate::files::FileRoles;
use crate::{Memorization, Result, Table};

const EXAMPLES: &str = "\
Examples:
  everyfloat memorize data.csv --format fp32 -o net.json
  everyfloat memorize log.csv --columns speed,angle,torque --activation step";

/// Build a network that returns a table's last column from the others, and verify it
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Memorize {
    /// The table: CSV or .npy
    data: PathBuf,

    /// The columns to use, by name or by number from 0: the inputs, then the value [default: all]
    #[arg(long, value_name = "LIST", value_delimiter = ',')]
    columns: Vec<String>,

    #[command(flatten)]
    build: BuildFlags,

    #[command(flatten)]
    run: RunFlags,
}

impl Memorize {
    pub fn run(self) -> Result<Exit> {
        let (settings, _) = self.run.start()?;
        let table = Table::load_columns(&self.data, &self.columns)?;
        self.build.check(&mut FileRoles::reading(table.source("the table", "table")))?;
        let built = Memorization::new(&table)
            .format(self.build.format)
            .activation(self.build.activation)
            .max_parameters(self.build.max_parameters)
            .build(&settings)?;
        self.build.deliver(&built)
    }
}
