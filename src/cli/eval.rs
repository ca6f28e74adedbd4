//! `everyfloat eval`.

use std::io::{self, BufWriter, Write};
use std::path::PathBuf;

use clap::{ArgGroup, Args};
use serde::Serialize;

use super::flags::{NetworkFlags, RunFlags};
use super::trace::Trace;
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

    /// Show each rounding, and mark the inexact ones; with --json, on stderr
    #[arg(long)]
    trace: bool,

    /// Print the outputs as JSON
    #[arg(long)]
    json: bool,

    #[command(flatten)]
    run: RunFlags,
}

impl Eval {
    pub fn run(mut self) -> Result<Exit> {
        self.network.layers.calibration.shares_columns = self.inputs.is_some();
        let (settings, stop) = self.run.start()?;
        let network = self.network.load_alone(&settings)?;
        let table = match &self.inputs {
            Some(path) => Table::load_columns(path, &self.network.layers.calibration.columns)?,
            None => typed_points(&self.at, network.inputs()).map_err(|e| e.at("--at"))?,
        };
        let evaluation = network.evaluate(None, &table, &settings)?;
        // A trace is worked out as it is printed. Finished rows are printed whole, however slowly.
        if self.trace {
            stop.enforce_from_now();
        }
        let trace = self.trace.then(|| Trace::new(&network, &table)).transpose()?;
        let trace_row = |out: &mut dyn Write, row| trace.iter().try_for_each(|t| t.write(out, row));
        if self.json {
            // There is nowhere to report a failure to write to stderr.
            let mut aside = BufWriter::new(io::stderr());
            let _ = (0..table.rows()).try_for_each(|row| trace_row(&mut aside, row));
            drop(aside);
            console::write(|out| write_json(out, &evaluation))?;
        } else {
            console::write(|out| {
                (0..table.rows()).try_for_each(|row| {
                    trace_row(out, row)?;
                    write_row(out, &evaluation, row)
                })
            })?;
        }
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

fn write_json(out: &mut dyn Write, evaluation: &Evaluation) -> io::Result<()> {
    #[derive(Serialize)]
    struct Answer<'a> {
        outputs: Vec<Vec<Value>>,
        run: &'a Run,
    }
    let outputs = (0..evaluation.rows()).map(|row| evaluation.row(row)).collect();
    serde_json::to_writer(&mut *out, &Answer { outputs, run: evaluation.run() })?;
    writeln!(out)
}

fn write_row(out: &mut dyn Write, evaluation: &Evaluation, row: usize) -> io::Result<()> {
    let outputs = evaluation.row(row).into_iter().map(|y| both_ways(evaluation.format(), y));
    writeln!(out, "{}", outputs.collect::<Vec<_>>().join(", "))
}
