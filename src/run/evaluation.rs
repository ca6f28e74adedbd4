//! A network's outputs at given inputs.

use std::sync::Arc;

use rayon::prelude::*;

use crate::engine::Values;
use crate::error::{Result, refuse};
use crate::model::Network;
use crate::number::{Arithmetic, Format, Overflow, Real, Rounding, Value};
use crate::plan::Settings;
use crate::program::Program;
use crate::question::table::Table;
use crate::report::Run;
use crate::report::text::counted;
use crate::search::rows::run_rows;
use crate::sync::thread_pool;

/// A row of outputs for each row of inputs.
#[derive(Clone, Debug)]
pub struct Evaluation {
    outputs: Values,
    width: usize,
    format: Format,
    run: Run,
}

impl Network {
    /// Runs each row of `table`, in `arithmetic` or else in the network's own.
    ///
    /// ```
    /// use everyfloat::{Network, Settings, Table};
    ///
    /// let sum = r#"{"version": 1, "format": "fp16", "inputs": 2, "layers": [
    ///     {"activation": "none", "neurons": [{"weights": [1, 1]}]}]}"#;
    /// let table = Table::from_rows(2, vec!["2048".parse()?, "1".parse()?])?;
    /// let evaluation = Network::from_json(sum)?.evaluate(None, &table, &Settings::new())?;
    /// assert_eq!(evaluation.row(0)[0].to_f64(), 2048.0);
    /// # Ok::<(), everyfloat::Error>(())
    /// ```
    pub fn evaluate(
        &self,
        arithmetic: Option<Arithmetic>,
        table: &Table,
        settings: &Settings,
    ) -> Result<Evaluation> {
        let (chosen, arithmetic) = (arithmetic, self.loading_of_table(arithmetic, table)?);
        table.notices().iter().for_each(|notice| settings.notice(notice));
        let inputs = self.load_table(&arithmetic, table, settings).map_err(|e| table.blame(e))?;
        let inputs = Values::new(arithmetic.format(), inputs);
        let mut evaluation = self.evaluate_loaded(chosen, arithmetic, &inputs, settings)?;
        evaluation.run.files.extend(table.facts("inputs"));
        Ok(evaluation)
    }

    /// As [`evaluate`](Self::evaluate), for rows that lie one after another in `inputs`.
    pub fn evaluate_floats(
        &self,
        arithmetic: Option<Arithmetic>,
        inputs: &[f64],
        settings: &Settings,
    ) -> Result<Evaluation> {
        let numbers = inputs.iter().flat_map(|&number| Real::try_from(number));
        let (chosen, arithmetic) = (arithmetic, self.loading_of_numbers(arithmetic, numbers)?);
        let width = self.inputs();
        if !inputs.len().is_multiple_of(width) {
            refuse!("{} numbers don't make rows of {width} inputs", inputs.len());
        }
        let loading = Rounding { overflow: Overflow::Infinity, ..arithmetic.nearest() };
        let round = |number: &f64| loading.round((*number).into());
        let (mut loaded, overflowed) = thread_pool(settings.thread_count()?)?.install(|| {
            let loaded = match arithmetic.format().is_narrow() {
                true => {
                    Values::Narrow(inputs.par_iter().map(|number| round(number).to_f32()).collect())
                }
                false => Values::Wide(inputs.par_iter().map(round).collect()),
            };
            let indices = (0..inputs.len()).into_par_iter();
            let overflowed: Vec<_> =
                indices.filter(|&index| !loaded.get(index).is_finite()).collect();
            (loaded, overflowed)
        });
        for &index in &overflowed {
            let value = Real::try_from(inputs[index])
                .and_then(|number| arithmetic.load_input(&number))
                .map_err(|e| e.at(format_args!("row {}, input {}", index / width, index % width)))?
                .value;
            loaded.scatter(&Values::new(arithmetic.format(), [value]), &[index], 1);
        }
        notice_overflows(overflowed.len(), &arithmetic, settings);
        self.evaluate_loaded(chosen, arithmetic, &loaded, settings)
    }

    pub(crate) fn loading_of_table(
        &self,
        chosen: Option<Arithmetic>,
        table: &Table,
    ) -> Result<Arithmetic> {
        self.loading_of_numbers(chosen, table.cells())
    }

    /// The rows of `table`, one after another, as the network holds them.
    pub(crate) fn load_table(
        &self,
        arithmetic: &Arithmetic,
        table: &Table,
        settings: &Settings,
    ) -> Result<Vec<Value>> {
        if table.rows() > 0 && table.columns() != self.inputs() {
            refuse!(
                "{}: {}, but the number of inputs is {}; give one value for each, or choose them with --columns",
                table.place(0),
                counted(table.columns() as u128, "value"),
                self.inputs()
            );
        }
        let (mut inputs, mut overflowed) = (Vec::with_capacity(table.rows() * self.inputs()), 0);
        for row in 0..table.rows() {
            for (k, number) in table.row(row).iter().enumerate() {
                let loaded = arithmetic
                    .load_input(number)
                    .map_err(|e| e.at(format_args!("{}, input {k}", table.place(row))))?;
                overflowed += usize::from(loaded.overflowed);
                inputs.push(loaded.value);
            }
        }
        notice_overflows(overflowed, arithmetic, settings);
        Ok(inputs)
    }

    fn evaluate_loaded(
        &self,
        chosen: Option<Arithmetic>,
        loading: Arithmetic,
        inputs: &Values,
        settings: &Settings,
    ) -> Result<Evaluation> {
        settings.refuse_sweep_files("eval")?;
        settings.watching(|watch| {
            let (program, losses) = Program::lower_loading(self, chosen, loading, watch)?;
            self.arithmetics(chosen)?.iter().try_for_each(Arithmetic::refuse_any_order)?;
            let (arithmetic, format) = (self.arithmetic_or(chosen)?, program.output_format);
            losses.notices(&arithmetic, self).into_iter().for_each(|notice| watch.notice(notice));
            let rows = run_rows(&Arc::new(program), inputs, settings, watch)?;
            let run = Run { files: self.files(), ..rows.run };
            Ok(Evaluation { outputs: rows.outputs, width: self.outputs(), format, run })
        })
    }
}

fn notice_overflows(count: usize, arithmetic: &Arithmetic, settings: &Settings) {
    if count > 0 {
        let fate = if arithmetic.nearest().wraps() { "wrapped around" } else { "saturated" };
        settings.notice(&format!("inputs too large for {arithmetic} were {fate}: {count}"));
    }
}

impl Evaluation {
    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.outputs.len() / self.width
    }

    /// The outputs of one row. Panics if there is no such row.
    pub fn row(&self, row: usize) -> Vec<Value> {
        (row * self.width..(row + 1) * self.width).map(|index| self.outputs.get(index)).collect()
    }

    /// All outputs, a row after another. An error where `f64` would lose a bit of one.
    pub fn to_f64(&self) -> Result<Vec<f64>> {
        let exact = |&value: &Value| match value.to_f64() {
            number if Value::from(number) == value => Ok(number),
            _ => refuse!("the output {value} of {} is not a float64", self.format),
        };
        // There is one NaN, and one zero: adding zero turns -0 into +0.
        let widen = |&value: &f32| if value.is_nan() { f64::NAN } else { f64::from(value) + 0.0 };
        match &self.outputs {
            Values::Narrow(values) => Ok(values.iter().map(widen).collect()),
            Values::Wide(values) => values.iter().map(exact).collect(),
        }
    }

    /// The format of the outputs.
    pub fn format(&self) -> Format {
        self.format
    }

    /// How the work was done.
    pub fn run(&self) -> &Run {
        &self.run
    }
}
