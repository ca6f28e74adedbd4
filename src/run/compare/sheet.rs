//! A comparison as CSV, for a spreadsheet or a data frame.

use super::rows::{Comparison, Row};
use super::sort::Figure;
use crate::error::printable;
use crate::number::{Format, Value};

type Cell = fn(&Row) -> Option<String>;

/// Every study has every column, so that a script can rely on them.
const COLUMNS: [(&str, Cell); 19] = [
    ("arithmetic", |row| text(row.arithmetic)),
    ("family", |row| text(row.family().name())),
    ("activation_bits", |row| text(row.widths.in_bits()[0]?)),
    ("weight_bits", |row| text(row.widths.in_bits()[1]?)),
    ("accumulator_bits", |row| text(row.widths.in_bits()[2]?)),
    ("cost", |row| text(row.cost()?)),
    ("worst_error_lower", |row| number(row.error(Figure::Worst)?.lower)),
    ("worst_error_upper", |row| number(row.error(Figure::Worst)?.upper)),
    ("mean_error", |row| number(row.error(Figure::Mean)?.lower)),
    ("rms_error", |row| number(row.error(Figure::Rms)?.lower)),
    ("best_for_worst", |row| is_best(row, Figure::Worst)),
    ("best_for_mean", |row| is_best(row, Figure::Mean)),
    ("best_for_rms", |row| is_best(row, Figure::Rms)),
    ("overflowed", |row| text(row.overflowed()?)),
    ("zeroed_weights", |row| text(row.zeroed_weights()?)),
    ("changed", |row| text(row.report()?.changed?)),
    ("violations", |row| text(row.verdict().and(row.report()?.violations)?)),
    ("verdict", |row| text(format!("{:?}", row.verdict()?).to_lowercase())),
    ("no_result", |row| row.failure().map(inert)),
];

fn text(cell: impl ToString) -> Option<String> {
    Some(cell.to_string())
}

/// The shortest decimal that reads back as the same `f64`, or would with a wider exponent.
fn number(value: Value) -> Option<String> {
    Some(Format::unbounded(52).decimal(value))
}

fn is_best(row: &Row, figure: Figure) -> Option<String> {
    text(row.error(figure).map(|_| row.is_best(figure))?)
}

/// A message can quote a model's names, and a spreadsheet runs a cell that starts as a formula does.
fn inert(message: &str) -> String {
    let shown = printable(message);
    if shown.trim_start().starts_with(['=', '+', '-', '@']) { format!("'{shown}") } else { shown }
}

impl Comparison {
    /// A header, and a line for each of the [`sorted_rows`](Self::sorted_rows). A cell that doesn't
    /// apply is empty.
    pub fn to_csv(&self) -> String {
        let header = COLUMNS.map(|(title, _)| title.to_owned());
        let cells = |row| COLUMNS.map(|(_, cell)| cell(row).unwrap_or_default());
        let mut writer = csv::Writer::from_writer(Vec::new());
        for line in [header].into_iter().chain(self.sorted_rows().into_iter().map(cells)) {
            writer.write_record(line).expect("lines of one length go into memory");
        }
        let bytes = writer.into_inner().expect("memory takes them");
        String::from_utf8(bytes).expect("the cells are text")
    }
}

#[cfg(test)]
mod tests {
    use super::inert;

    #[test]
    fn no_message_starts_a_formula() {
        for formula in ["=1+1", "+1", "-1", "@SUM(A1)", " =1"] {
            assert_eq!(inert(formula), format!("'{formula}"));
        }
        assert_eq!(inert("\t=1\n=2"), r"\t=1\n=2");
        assert_eq!(inert("weight 0: `-1` overflows"), "weight 0: `-1` overflows");
    }
}
