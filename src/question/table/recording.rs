//! Tables that a device wrote, whose numbers may have been rounded as they were printed.

use std::path::Path;

use super::{Cell, Table, numbered};
use crate::error::{Result, quote, refuse};
use crate::number::{Format, Real, Value};

/// A float64 that was computed hardly ever has a decimal this short.
const MOST_PARSED_DIGITS: usize = 12;

/// A table that was recorded on a device, for [`Network::identify`](crate::Network::identify).
///
/// It is read as a [`Table`] is, but it may hold infinities and NaN, and it keeps the number of
/// digits that each decimal was printed with.
#[derive(Clone, Debug)]
pub struct Recording(pub(crate) Table<Recorded>);

#[derive(Clone, Debug)]
pub(crate) enum Recorded {
    Exact(Value),
    Decimal(Decimal),
}

/// A number that stands for all which round to it in its last place.
#[derive(Clone, Debug)]
pub(crate) struct Decimal {
    pub number: Real,
    /// The power of ten of its last digit.
    pub place: i32,
    /// The significant digits, down to that place.
    pub digits: i32,
    /// Whether it ends in a zero that a printer which drops zeros would not have written.
    pub is_padded: bool,
}

impl Recording {
    /// As [`Table::load`].
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        Self::load_columns(path, &[])
    }

    /// As [`Table::load_columns`].
    pub fn load_columns(path: impl AsRef<Path>, chosen: &[String]) -> Result<Self> {
        Table::read(path.as_ref(), chosen).and_then(Self::new)
    }

    /// A table of `numbers`, listed row by row.
    pub fn from_floats(columns: usize, numbers: &[f64]) -> Result<Self> {
        let cells = numbers.iter().map(|&number| Recorded::Exact(number.into()));
        Table::of_cells(columns, cells.collect()).and_then(Self::new)
    }

    /// A table of numbers as they were printed, listed row by row.
    pub fn from_texts(columns: usize, texts: &[impl AsRef<str>]) -> Result<Self> {
        let cell = |(index, text): (usize, &_)| {
            Recorded::of_text(AsRef::as_ref(text))
                .map_err(|e| e.at(format_args!("element {index}")))
        };
        let cells = texts.iter().enumerate().map(cell).collect::<Result<_>>()?;
        Table::of_cells(columns, cells).and_then(Self::new)
    }

    /// One file with the `inputs` of a network in its `columns`, and the outputs in `output_columns`.
    pub(crate) fn load_both(
        path: &Path,
        inputs: usize,
        [columns, output_columns]: [&[String]; 2],
    ) -> Result<Self> {
        let more = |choice: &String| numbered(choice).map_or(0, |own| own.end() - own.start());
        let count = columns.iter().map(more).fold(columns.len(), usize::saturating_add);
        if !output_columns.is_empty() && count != inputs {
            refuse!(
                "the number of inputs is {inputs}, but --columns names {count}; where one table has the outputs too, name a column for each input"
            );
        }
        Self::load_columns(path, &[columns, output_columns].concat())
    }

    /// Floats that all have short decimals, but aren't all values of fp32, were parsed from text, as
    /// `numpy.loadtxt` does. They stand for that text, which is all that the device said.
    fn new(mut table: Table<Recorded>) -> Result<Self> {
        let printed = |cell: &Recorded| {
            let Recorded::Exact(value) = *cell else { return None };
            let text = format!("{:e}", value.to_f64());
            let digits = text.split('e').next()?.bytes().filter(u8::is_ascii_digit).count();
            let is_short = digits <= MOST_PARSED_DIGITS && Value::from(value.to_f64()) == value;
            is_short.then(|| if value.is_zero() { "0".to_owned() } else { text })
        };
        let is_double = |cell: &Recorded| match *cell {
            Recorded::Exact(value) => {
                value.is_finite()
                    && !value.is_integer()
                    && Format::FP32.round(&Real::of(value)) != value
            }
            Recorded::Decimal(_) => false,
        };
        if table.cells.iter().any(is_double)
            && let Some(texts) = table.cells.iter().map(printed).collect::<Option<Vec<_>>>()
        {
            table.cells =
                texts.iter().map(|text| Recorded::of_text(text)).collect::<Result<_>>()?;
        }
        Ok(Self(table))
    }
}

impl Table<Recorded> {
    /// A table of other `cells`, whose rows come from the same places as these.
    pub(crate) fn with_cells(&self, columns: usize, cells: Vec<Real>) -> Table {
        let (lines, file) = (self.lines.clone(), self.file.clone());
        Table { columns, cells, names: Vec::new(), lines, notices: Vec::new(), file }
    }
}

impl Cell for Recorded {
    const FLAG: &str = "--columns or --output-columns";

    fn of_text(text: &str) -> Result<Self> {
        let text = text.trim();
        let unsigned = text.trim_start_matches(['+', '-', '\u{2212}']).to_ascii_lowercase();
        // Some C libraries add a payload, as in `-nan(ind)`.
        match unsigned.split('(').next().unwrap_or_default() {
            "nan" => return Ok(Self::Exact(Value::NAN)),
            "inf" | "infinity" => {
                let is_negative = text.starts_with(['-', '\u{2212}']);
                return Ok(Self::Exact(Value::INFINITY.with_sign(is_negative)));
            }
            _ => {}
        }
        let number: Real = text.parse()?;
        if unsigned.starts_with("0x") {
            let Some(value) = number.as_value() else {
                refuse!("{} is not a value of any format", quote(text));
            };
            return Ok(Self::Exact(value));
        }
        let (mantissa, exponent) = unsigned.split_once('e').unwrap_or((&unsigned, ""));
        // With an exponent, no other number prints as zero.
        if number == Real::ZERO && !exponent.is_empty() {
            return Ok(Self::Exact(Value::ZERO));
        }
        let fraction = mantissa.split_once('.').map_or("", |(_, fraction)| fraction);
        let exponent: i32 = exponent.replace('\u{2212}', "-").parse().unwrap_or(0);
        Ok(Self::Decimal(Decimal {
            number,
            place: exponent - fraction.len() as i32,
            digits: mantissa.replace('.', "").trim_start_matches('0').len() as i32,
            // Python writes `1.0` where C writes `1`.
            is_padded: fraction.len() > 1 && fraction.ends_with('0'),
        }))
    }

    fn of_value(value: Value) -> Result<Self> {
        Ok(Self::Exact(value))
    }
}
