//! `everyfloat eval`.

use std::io::{self, Write};
use std::path::PathBuf;

use clap::{ArgGroup, Args};
use serde::Serialize;

use super::flags::{NetworkFlags, RunFlags};
use super::{Exit, console};
use crate::error::{quote, refuse};
use crate::report::text::both_ways;
use crate::{Evaluation, Real, Result, Run, Table, Value};

const EXAMPLES: &str = "\
Examples:
  everyfloat eval net.onnx --format fp16 --at 0.5,-1 --at 0x1p-3,0
  everyfloat eval net.onnx --format e4m3fn --at 0.5,-1 --trace
  everyfloat eval net.json --inputs data.csv --columns speed,angle --json";

/// Give the outputs at chosen inputs
#[derive(Args)]
#[command(after_help = EXAMPLES, group(ArgGroup::new("points").required(true)))]
pub(super) struct Eval {
    #[command(flatten)]
    network: NetworkFlags,

    /// A point, with its inputs separated by commas; may be repeated
    #[arg(long, value_name = "X,Y,…", group = "points", allow_hyphen_values = true)]
    at: Vec<String>,

    /// A table of points, one in each row: CSV or .npy
    #[arg(long, value_name = "FILE", group = "points")]
    inputs: Option<PathBuf>,

    /// The table's columns that hold the inputs, by name or by number from 0
    #[arg(long, value_name = "LIST", value_delimiter = ',', conflicts_with = "at")]
    columns: Vec<String>,

    /// Print the outputs as JSON
    #[arg(long)]
    json: bool,

    #[command(flatten)]
    run: RunFlags,
}

impl Eval {
    pub fn run(self) -> Result<Exit> {
        let settings = self.run.start()?;
        let network = self.network.load()?;
        let table = match &self.inputs {
            Some(path) => Table::load_columns(path, &self.columns)?,
            None => typed_points(&self.at, network.inputs()).map_err(|e| e.at("--at"))?,
        };
        let evaluation = network.evaluate(None, &table, &settings)?;
        let write = if self.json { write_json } else { write_text };
        console::write(|out| write(out, &evaluation))?;
        Ok(Exit::Success)
    }
}

fn typed_points(points: &[String], inputs: usize) -> Result<Table> {
    let mut cells = Vec::new();
    for point in points {
        let row =
            point.split(',').map(|cell| cell.trim().parse()).collect::<Result<Vec<Real>>>()?;
        if row.len() != inputs {
            refuse!(
                "the number of inputs is {inputs}, but {} has {}; give one value for each",
                quote(point),
                row.len()
            );
        }
        cells.extend(row);
    }
    Table::from_rows(inputs, cells)
}

fn rows(evaluation: &Evaluation) -> impl Iterator<Item = Vec<Value>> {
    (0..evaluation.rows()).map(|row| evaluation.row(row))
}

fn write_json(out: &mut dyn Write, evaluation: &Evaluation) -> io::Result<()> {
    #[derive(Serialize)]
    struct Answer<'a> {
        outputs: Vec<Vec<Value>>,
        run: &'a Run,
    }
    let answer = Answer { outputs: rows(evaluation).collect(), run: evaluation.run() };
    serde_json::to_writer(&mut *out, &answer)?;
    writeln!(out)
}

fn write_text(out: &mut dyn Write, evaluation: &Evaluation) -> io::Result<()> {
    rows(evaluation).try_for_each(|row| {
        let shown: Vec<_> = row.iter().map(|&y| both_ways(evaluation.format(), y)).collect();
        writeln!(out, "{}", shown.join(", "))
    })
}
