//! A network that returns the last column of a table from the others, bit for bit.

use std::sync::Arc;

use super::boxes::Cell;
use super::{Built, Options};
use crate::engine::Values;
use crate::error::{Result, refuse};
use crate::judge::Verdict;
use crate::model::{Activation, Network};
use crate::number::{Arithmetic, Format, Value};
use crate::plan::Settings;
use crate::program::Program;
use crate::question::grid::{Axis, Grid, Side, Tile};
use crate::question::table::Table;
use crate::report::{OutputRange, Point, Report, Run};
use crate::search::rows::run_rows;
use crate::watch::Watch;

/// Builds a network that reproduces a table, and verifies it on every row.
///
/// ```
/// use everyfloat::{Memorization, Real, Settings, Table};
///
/// let xor = [0, 0, 0, 0, 1, 1, 1, 0, 1, 1, 1, 0].map(Real::from);
/// let built = Memorization::new(&Table::from_rows(3, xor.into())?).build(&Settings::new())?;
/// assert!(built.is_verified());
/// # Ok::<(), everyfloat::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Memorization<'a> {
    table: &'a Table,
    options: Options,
}

impl<'a> Memorization<'a> {
    /// Asks for a ReLU network in fp16 that returns the last column of `table` from the others.
    pub fn new(table: &'a Table) -> Self {
        Self { table, options: Options::DEFAULT }
    }

    /// Sets the format.
    #[must_use]
    pub fn format(self, format: Format) -> Self {
        Self { options: Options { format, ..self.options }, ..self }
    }

    /// Sets the activation: [`Activation::Relu`] or [`Activation::Step`].
    #[must_use]
    pub fn activation(self, activation: Activation) -> Self {
        Self { options: Options { activation, ..self.options }, ..self }
    }

    /// Sets the most parameters allowed, in place of [`Built::DEFAULT_MAX_PARAMETERS`].
    #[must_use]
    pub fn max_parameters(self, max_parameters: u64) -> Self {
        Self { options: Options { max_parameters, ..self.options }, ..self }
    }

    /// Rounds the table into the format, builds the network, and runs it on each distinct row.
    /// Being stopped is an error.
    pub fn build(&self, settings: &Settings) -> Result<Built> {
        let settings = &settings.with_running_clock();
        settings.refuse_sweep_files("memorize")?;
        self.table.notices().iter().for_each(|notice| settings.notice(notice));
        let cells = self.cells(settings).map_err(|e| self.table.blame(e))?;
        let inputs = self.table.columns() - 1;
        self.options.check(inputs, settings)?;
        settings.watching(|watch| {
            Options::afford(cells.len() as f64 * self.options.cell_parameters(inputs, 0), watch)?;
            let mut network = self.options.network(&self.grid(&cells, inputs), &cells)?;
            network.labels.sources.extend(self.table.source("the table", "table"));
            let report = self.verify(&network, &cells, (settings, watch))?;
            Ok(Built::new(network, report))
        })
    }

    /// A cell of one point for each distinct row, in grid order.
    fn cells(&self, settings: &Settings) -> Result<Vec<Cell>> {
        let (table, format) = (self.table, self.options.format);
        let values = self.load(settings)?;
        let (columns, last) = (table.columns(), table.columns() - 1);
        let (at, value) = (|i| &values[i * columns..][..last], |i| values[i * columns + last]);
        let mut order: Vec<_> = (0..table.rows()).collect();
        order.sort_by_key(|&i| at(i));
        let groups = || order.chunk_by(|&a, &b| at(a) == at(b));
        let conflict = |rows: &[usize]| {
            rows.iter().find(|&&i| value(i) != value(rows[0])).map(|&other| (rows[0], other))
        };
        if let Some((a, b)) = groups().filter_map(conflict).min() {
            let [first, second] = [a, b].map(|i| format.decimal(value(i)));
            let (likeness, fix) = if table.row(a)[..last] == table.row(b)[..last] {
                ("have the same inputs".to_owned(), "Remove one")
            } else {
                (
                    format!("round to the same inputs in {format}"),
                    "Remove one, or take a wider --format",
                )
            };
            let more = match groups().filter_map(conflict).count() - 1 {
                0 => String::new(),
                count => format!(" (and so at {count} more inputs)"),
            };
            refuse!(
                "{} and {} {likeness}, but ask for {first} and {second}{more}. {fix}",
                table.place(a),
                table.place(b)
            );
        }
        let cell = |i: usize| Cell { tile: Tile::of_point(0, at(i)), value: value(i) };
        Ok(groups().map(|rows| cell(rows[0])).collect())
    }

    /// The table's numbers in the format, row by row.
    fn load(&self, settings: &Settings) -> Result<Vec<Value>> {
        let (table, arithmetic) = (self.table, Arithmetic::from(self.options.format));
        if table.columns() < 2 || table.rows() == 0 {
            refuse!("there is nothing to memorize: give rows of one or more inputs, then a value");
        }
        let (mut values, mut rounded, mut saturated) = (Vec::new(), 0, 0);
        for i in 0..table.rows() {
            for number in table.row(i) {
                let loaded = arithmetic.load(number).map_err(|e| e.at(table.place(i)))?;
                rounded += usize::from(number.as_value() != Some(loaded.value));
                saturated += usize::from(loaded.overflowed);
                values.push(loaded.value);
            }
        }
        if rounded > 0 {
            let all = values.len();
            settings.notice(&format!("values rounded to {arithmetic}: {rounded} of {all}"));
        }
        if saturated > 0 {
            settings
                .notice(&format!("values too large for {arithmetic} were saturated: {saturated}"));
        }
        Ok(values)
    }

    /// A grid whose axes hold just the values of their columns. The box around a row then reaches
    /// to the next value in the column, so that neighbours share a face and its neurons.
    fn grid(&self, cells: &[Cell], inputs: usize) -> Grid {
        let axis = |k: usize| {
            let mut values: Vec<_> = cells.iter().map(|cell| cell.tile.sides[k].lo).collect();
            values.sort_unstable();
            values.dedup();
            let side = Side { lo: values[0], hi: values[values.len() - 1] };
            (Axis::Listed(values.into()), side)
        };
        let (axes, sides) = (0..inputs).map(axis).unzip();
        let boxes = vec![Tile { part: 0, sides }];
        Grid { format: self.options.format, axes, pieces: boxes.clone(), boxes }
    }

    fn verify(
        &self,
        network: &Network,
        cells: &[Cell],
        (settings, watch): (&Settings, &Watch),
    ) -> Result<Report> {
        let format = self.options.format;
        let program = Arc::new(Program::lower_on(network, Some(format.into()), None, watch)?.0);
        let inputs = cells.iter().flat_map(|cell| &cell.tile.sides).map(|side| side.lo);
        let ran = run_rows(&program, &Values::new(format, inputs), settings, watch)?;
        let wrong = || (0..cells.len()).filter(|&i| ran.outputs.get(i) != cells[i].value);
        let point = |i: usize| Point::new(0, cells[i].tile.first().at, vec![ran.outputs.get(i)]);
        let counterexample = wrong().next().map(point);
        Ok(Report {
            points: Some((cells.len() as u128).into()),
            verdict: Some(if counterexample.is_some() {
                Verdict::Violated
            } else {
                Verdict::Holds
            }),
            violations: Some(wrong().count() as u128),
            undecided: Some(0),
            counterexample,
            non_finite: Some(ran.non_finite),
            outputs: vec![OutputRange::of(ran.outputs.extent(0, 1, cells.len()))],
            run: Run { files: network.files(), ..ran.run },
            ..Report::new(network, format.into(), "the rows of the table".to_owned(), watch)?
        })
    }
}
