//! A comparison in words and columns, for the terminal and for the page.

use std::fmt;

use super::ranking::WorstError;
use super::rows::{Comparison, Finished, Row};
use super::sort::Figure;
use crate::judge::Verdict;
use crate::number::Value;
use crate::report::columns::table;
use crate::report::text::{points, rounded};
use crate::report::{ClaimFacts, Count};

/// The inputs of a point beyond this many are left to the JSON report.
const SHOWN_INPUTS: usize = 6;
const DEPENDS_ON_SIGN: &str = "depends on -0";

type Cell = fn(&Finished) -> Option<String>;

pub(crate) struct Column {
    pub title: &'static str,
    pub is_numeric: bool,
    /// The error that it shows, if any.
    pub figure: Option<Figure>,
    cell: Cell,
}

const COLUMNS: [Column; 10] = [
    Column::of_counts("cost", |row| count(row.cost.filter(|&bits| bits > 0)?.into())),
    Column::of_errors("worst error", Figure::Worst, worst_error),
    Column::of_text("at", worst_point),
    Column::of_errors("mean error", Figure::Mean, |row| average(row, row.report.mean_error)),
    Column::of_errors("RMS error", Figure::Rms, |row| average(row, row.report.rms_error)),
    Column::of_counts("overflows", |row| count(row.overflowed)),
    Column::of_counts("zeroed weights", |row| count(row.zeroed_weights.into())),
    Column::of_counts("argmax changes", |row| count(row.report.changed?)),
    Column::of_counts("violations", |row| count(row.report.verdict.and(row.report.violations)?)),
    Column::of_text("verdict", |row| Some(format!("{:?}", row.report.verdict?).to_lowercase())),
];

impl Column {
    const fn of_text(title: &'static str, cell: Cell) -> Self {
        Self { title, is_numeric: false, figure: None, cell }
    }

    const fn of_counts(title: &'static str, cell: Cell) -> Self {
        Self { is_numeric: true, ..Self::of_text(title, cell) }
    }

    const fn of_errors(title: &'static str, figure: Figure, cell: Cell) -> Self {
        Self { figure: Some(figure), ..Self::of_text(title, cell) }
    }
}

fn count(count: u128) -> Option<String> {
    Some(Count::from(count).to_string())
}

fn worst_error(row: &Finished) -> Option<String> {
    Some(match WorstError::of(&row.report)? {
        WorstError::Infinite => "infinite".to_owned(),
        WorstError::Unknown => DEPENDS_ON_SIGN.to_owned(),
        WorstError::AtLeast(error) | WorstError::OfFinite(error) => format!("≥ {}", rounded(error)),
        WorstError::AtMost(bracket) => format!("≤ {}", bracket.ends()[1]),
        WorstError::Between(bracket) => bracket.ends().join(" to "),
        WorstError::Exactly(error) => rounded(error),
    })
}

fn average(row: &Finished, error: Option<Value>) -> Option<String> {
    Some(match error? {
        _ if row.report.zero_divisor.is_some() => DEPENDS_ON_SIGN.to_owned(),
        error if error.is_finite() => rounded(error),
        _ => "infinite".to_owned(),
    })
}

fn worst_point(Finished { report, .. }: &Finished) -> Option<String> {
    // The largest finite error says nothing of where an infinite one is.
    if report.worst_point.is_none() && matches!(WorstError::of(report)?, WorstError::Infinite) {
        return None;
    }
    let at = &report.point_of_worst_error()?.at;
    let format = report.covered_format();
    let shown: Vec<_> = at.iter().take(SHOWN_INPUTS).map(|&x| format.decimal(x)).collect();
    Some(shown.join(",") + if at.len() > SHOWN_INPUTS { ",…" } else { "" })
}

impl Row {
    /// The bits of the format, then those of the weights and the accumulator unless all are equal.
    pub(crate) fn bits(&self) -> String {
        self.widths.to_string()
    }

    /// Its cell of `column`; `None` where that doesn't apply.
    pub(crate) fn cell(&self, column: &Column) -> Option<String> {
        (column.cell)(self.finished()?)
    }
}

impl Comparison {
    /// The columns that follow the arithmetic and its bits: those in which some row has a cell.
    pub(crate) fn columns(&self) -> Vec<&'static Column> {
        let is_used = |column: &&Column| self.rows.iter().any(|row| row.cell(column).is_some());
        COLUMNS.iter().filter(is_used).collect()
    }

    /// What all rows were run on, and measured against.
    pub(crate) fn introduction(&self) -> String {
        let asked = &self.asked;
        let points = points(asked.points.as_ref());
        let (grid, conditions) = (asked.grid, asked.conditions());
        let covered = self.rows.iter().filter_map(|row| row.report()?.covers.as_ref());
        let Some(covers) =
            asked.covers.as_ref().filter(|_| asked.target.is_none() || covered.clone().count() > 0)
        else {
            return format!("Each row runs the same {points} of {grid}.{conditions}");
        };
        let scope = match (&asked.claim, &asked.target) {
            (Some(ClaimFacts::Property(_)), _) => {
                return format!(
                    "Each verdict covers all that the property's points round to, and the counts are of those in {grid}.{conditions}"
                );
            }
            (_, Some(_)) => {
                return format!(
                    "Each row runs the same {points} of {grid}, and its verdict covers the values of its own format too.{conditions}"
                );
            }
            _ if covered.clone().all(|own| own.grid == covers.grid) => "",
            _ => ", or every one of its own format if that is wider",
        };
        format!(
            "Each row covers every {} input{scope}, and its counts are of the same {points} of {grid}.{conditions}",
            covers.grid
        )
    }

    /// What the less obvious columns mean.
    pub(crate) fn notes(&self) -> Vec<&'static str> {
        let errors = || self.rows.iter().filter_map(|row| WorstError::of(row.report()?));
        let notes = [
            (
                self.rows.iter().any(|row| row.bits().contains('/')),
                "Bits are those of an activation/a weight/the accumulator, with their share of any scales.",
            ),
            (
                self.rows.iter().any(|row| row.cost() > Some(0)),
                "Cost is the bits that store all weights and their scales.",
            ),
            (
                errors().any(|error| matches!(error, WorstError::AtMost(_))),
                "An error after ≤ is proved, and the point beside it comes within 1% of that.",
            ),
            (
                errors().any(|error| matches!(error, WorstError::AtLeast(_))),
                "An error after ≥ is the largest at the counted points; `worst` covers those between them.",
            ),
            (
                errors().any(|error| matches!(error, WorstError::OfFinite(_))),
                "An error after ≥ in a row that overflows leaves out any infinite or NaN outputs.",
            ),
            (
                self.asked.mean && self.has_results(),
                "Mean and RMS errors weigh each counted point by the part of the box that is nearest to it.",
            ),
            (
                self.favours_listed_format(),
                "They flatter a format that holds those points, so none is marked as best by them. To rank by them, give ranges as lo:hi:N.",
            ),
            (
                self.rows
                    .iter()
                    .filter_map(Row::report)
                    .any(|report| report.counterexample.is_some() && report.violations == Some(0)),
                "A row with no violations is violated between the counted points; `sweep` shows where.",
            ),
            (
                errors().any(|error| matches!(error, WorstError::Between(_))),
                "Where a range is shown, the worst error lies in it; `worst` can narrow it.",
            ),
            (
                self.rows.iter().any(|row| row.overflowed() > Some(0)),
                "Overflows are points at which an input or an operation overflows, saturates or wraps.",
            ),
        ];
        notes.into_iter().filter_map(|(applies, note)| applies.then_some(note)).collect()
    }

    /// The answer, if there was a question.
    pub(crate) fn conclusion(&self) -> Option<String> {
        let claim = match &self.asked.claim {
            Some(ClaimFacts::MaxError(bound)) => format!("keeps the error within {bound}"),
            Some(ClaimFacts::SameClass(_)) => "keeps the baseline's class".to_owned(),
            Some(ClaimFacts::SameClassWithMargin { margin, .. }) => {
                format!("keeps the baseline's class beyond a margin of {margin}")
            }
            _ => "meets the property".to_owned(),
        };
        let narrowest = self.narrowest().map(Row::arithmetic);
        let unfinished = (self.stopped.then_some("Stopped"))
            .or(self.lacked_memory.then_some("Ran out of memory"));
        Some(match (self.verdict()?, narrowest) {
            (_, None) if let Some(cause) = unfinished => {
                format!("{cause} before all rows were done.")
            }
            (_, Some(narrowest)) if let Some(cause) = unfinished => format!(
                "{cause} before all rows were done. So far, the narrowest that {claim} is {narrowest}."
            ),
            (_, Some(narrowest)) => {
                format!("The narrowest arithmetic that {claim} is {narrowest}.")
            }
            (Verdict::Undecided, None) => format!("It is undecided whether any of these {claim}."),
            (_, None) => format!("None of these arithmetics {claim}."),
        })
    }
}

impl fmt::Display for Comparison {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let columns = self.columns();
        let own = [("arithmetic", false), ("bits", true)];
        let all = own.into_iter().chain(columns.iter().map(|c| (c.title, c.is_numeric)));
        let (titles, is_numeric): (Vec<_>, Vec<_>) = all.unzip();
        let numeric: Vec<_> = (0..titles.len()).filter(|&k| is_numeric[k]).collect();
        let sorted = self.sorted_rows();
        let rows = sorted.iter().map(|row| {
            let filled = columns.iter().filter(|_| row.failure().is_none());
            let cells = filled.map(|column| row.cell(column).unwrap_or_else(|| "-".to_owned()));
            [row.arithmetic.to_string(), row.bits()].into_iter().chain(cells)
        });
        writeln!(f, "{}", self.introduction())?;
        // The reason why a row has no result runs across the columns that the row leaves empty.
        let failures = [None].into_iter().chain(sorted.iter().map(|row| row.failure()));
        for (line, failure) in table(&titles, &numeric, rows).lines().zip(failures) {
            write!(f, "\n{line}")?;
            failure.iter().try_for_each(|why| write!(f, "  no result: {why}"))?;
        }
        let notes = self.notes();
        if !notes.is_empty() {
            write!(f, "\n\n{}", notes.join("\n"))?;
        }
        let ending = [self.asked.run.files_in_words(), self.conclusion()];
        ending.into_iter().flatten().try_for_each(|paragraph| write!(f, "\n\n{paragraph}"))
    }
}
