//! The recorded rows, checked against the network, and how near a list of outputs comes to them.

use super::digits::{Printed, Reading};
use super::outcome::Score;
use crate::error::{Error, Result, refuse};
use crate::files::FileFacts;
use crate::model::{Network, Operator, origin};
use crate::number::{Format, Mode, Real, Rounding, Value};
use crate::question::table::{Recorded, Recording, Table};
use crate::report::text::counted;
use crate::watch::Watch;

pub(super) struct Rows<'a> {
    pub inputs: Table,
    pub outputs: Printed<'a>,
    /// Whether some input has too few digits to name one value of fp32.
    pub has_rounded_inputs: bool,
    /// The names of the columns of inputs, and of outputs.
    pub names: [Vec<String>; 2],
    /// For each output that stands for an integer code, the distance between two codes.
    steps: Vec<Option<Value>>,
}

impl<'a> Rows<'a> {
    pub fn new(
        network: &Network,
        Recording(inputs): &'a Recording,
        outputs: Option<&'a Recording>,
        watch: &Watch,
    ) -> Result<Self> {
        let (width, apart) = (network.inputs(), outputs.map(|outputs| &outputs.0));
        let notices = [inputs].into_iter().chain(apart).flat_map(Table::notices);
        notices.for_each(|notice| watch.notice(notice));
        check_shapes(network, inputs, apart)?;
        let first = if apart.is_some() { 0 } else { width };
        let outputs = Printed::new(apart.unwrap_or(inputs), first..first + network.outputs());
        let inputs = Printed::new(inputs, 0..width);
        let names = [&inputs, &outputs].map(|columns| columns.names().to_vec());
        let (inputs, has_rounded_inputs) = as_fed(&inputs, watch)?;
        Ok(Self { inputs, outputs, has_rounded_inputs, names, steps: steps(network) })
    }

    pub fn files(&self) -> Vec<FileFacts> {
        self.inputs.facts("inputs").into_iter().chain(self.outputs.table.facts("outputs")).collect()
    }

    /// Whether every output is whole where the network gives the real values of codes.
    pub fn may_be_codes(&self) -> bool {
        let is_whole = |index| number(self.outputs.cell(index)).is_integer();
        self.steps.iter().all(Option::is_some) && (0..self.outputs.len()).all(is_whole)
    }

    /// Compares `outputs` with the `readings` of the recorded ones in their format.
    pub fn score(&self, outputs: &[Value], readings: &[Reading]) -> Score {
        let (mut score, width) = (Score::new(), self.outputs.width());
        let double = Rounding::new(Format::FP64, Mode::Up);
        for (index, (&output, reading)) in outputs.iter().zip(readings).enumerate() {
            // Digits that are too few for fp32 can still leave room for only one code.
            let names_code = || {
                let both = reading.range.zip(self.steps[index % width]);
                both.is_some_and(|([lo, hi], step)| double.add(hi, -lo) < step.scaled(-1))
            };
            match reading.allows(output) {
                _ if reading.named == Some(output) => score.equal += 1,
                true if names_code() => score.equal += 1,
                true => score.unclear += 1,
                false => {
                    let recorded =
                        reading.named.unwrap_or_else(|| number(self.outputs.cell(index)));
                    let gap = double.add(output.max(recorded), -output.min(recorded));
                    score.different += 1;
                    score.largest =
                        score.largest.max(if gap.is_nan() { Value::INFINITY } else { gap });
                    let row = index / width;
                    score.first.get_or_insert_with(|| (row, self.outputs.table.place(row)));
                }
            }
        }
        score
    }
}

fn number(cell: &Recorded) -> Value {
    match cell {
        Recorded::Exact(value) => *value,
        Recorded::Decimal(decimal) => Format::WIDEST.round(&decimal.number),
    }
}

fn check_shapes(
    network: &Network,
    inputs: &Table<Recorded>,
    outputs: Option<&Table<Recorded>>,
) -> Result<()> {
    let [takes, gives] = [(network.inputs(), "input"), (network.outputs(), "output")]
        .map(|(count, noun)| counted(count as u128, noun));
    let check = |table: &Table<Recorded>, width: usize, wanted: &str, fix: &str| {
        let fault = match counted(table.columns() as u128, "column") {
            _ if table.rows() == 0 => "the table has no rows; record some".to_owned(),
            _ if table.columns() == width => return Ok(()),
            columns => format!("the table has {columns}, but the network has {wanted}; {fix}"),
        };
        Err(table.blame(Error::input(fault)))
    };
    let Some(outputs) = outputs else {
        let fix = "give the outputs with --outputs, or choose with --columns and --output-columns";
        let width = network.inputs() + network.outputs();
        return check(inputs, width, &format!("{takes} and {gives}"), fix);
    };
    check(inputs, network.inputs(), &takes, "give one for each, or choose with --columns")?;
    check(
        outputs,
        network.outputs(),
        &gives,
        "give one for each, or choose with --output-columns",
    )?;
    if inputs.rows() != outputs.rows() {
        let [fed, recorded] = [inputs, outputs].map(|table| counted(table.rows() as u128, "row"));
        refuse!(
            "there are {fed} of inputs, but {recorded} of outputs; give one row of each for every run"
        );
    }
    Ok(())
}

/// The inputs as the device had them, and whether their digits leave that in doubt.
///
/// Where all were printed from fp32, they are those values. Rounding the decimals instead would go
/// wrong at a tie of a narrower format, and everywhere in a wider one.
fn as_fed(printed: &Printed, watch: &Watch) -> Result<(Table, bool)> {
    let (table, width, singles) =
        (printed.table, printed.width(), printed.read(Format::FP32, watch)?);
    let are_singles = singles.iter().all(|reading| reading.named.is_some());
    let is_in_doubt = singles.iter().any(|own| own.named.is_none() && own.range.is_some())
        && !printed.reads_back_in(Format::FP64);
    let input = |(index, reading): (usize, &Reading)| {
        let number = match (printed.cell(index), reading.named.filter(|_| are_singles)) {
            (&Recorded::Exact(value), _) | (_, Some(value)) => Real::try_from(value),
            (Recorded::Decimal(decimal), None) => Ok(decimal.number.clone()),
        };
        let place = || format!("{}, input {}", table.place(index / width), index % width);
        number.map_err(|e| table.blame(e.at(place())))
    };
    let cells = singles.iter().enumerate().map(input).collect::<Result<_>>()?;
    Ok((table.with_cells(width, cells), is_in_doubt))
}

fn steps(network: &Network) -> Vec<Option<Value>> {
    let results = network.node_results();
    let step = |&output: &_| {
        let (node, place) = origin(&results, output)?;
        match &network.graph.nodes[node].operator {
            Operator::Dequantize(coding) if coding.code.range().is_some() => {
                Some(coding.scale(place).abs())
            }
            _ => None,
        }
    };
    network.graph.outputs.iter().map(step).collect()
}
