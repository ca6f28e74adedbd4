//! A comparison in words and columns, for the terminal and for the page.

use std::fmt;

use super::{Comparison, Finished, Row};
use crate::judge::Verdict;
use crate::report::columns::table;
use crate::report::text::{points, rounded};
use crate::report::{Bracket, ClaimFacts, Count};

/// The inputs of a point beyond this many are left to the JSON report.
const SHOWN_INPUTS: usize = 6;

pub(crate) struct Column {
    pub title: &'static str,
    pub is_numeric: bool,
    cell: fn(&Finished) -> Option<String>,
}

const COLUMNS: [Column; 8] = [
    Column {
        title: "cost",
        is_numeric: true,
        cell: |row| count(row.cost.filter(|&bits| bits > 0)?.into()),
    },
    Column { title: "worst error", is_numeric: false, cell: worst_error },
    Column { title: "at", is_numeric: false, cell: worst_point },
    Column { title: "overflows", is_numeric: true, cell: |row| count(row.overflowed) },
    Column {
        title: "zeroed weights",
        is_numeric: true,
        cell: |row| count(row.zeroed_weights.into()),
    },
    Column { title: "argmax changes", is_numeric: true, cell: |row| count(row.report.changed?) },
    Column {
        title: "violations",
        is_numeric: true,
        cell: |row| count(row.report.verdict.and(row.report.violations)?),
    },
    Column {
        title: "verdict",
        is_numeric: false,
        cell: |row| Some(format!("{:?}", row.report.verdict?).to_lowercase()),
    },
];

fn count(count: u128) -> Option<String> {
    Some(Count::from(count).to_string())
}

/// What the column of worst errors can say of a row.
enum WorstError {
    Infinite,
    /// The sign of a zero leaves it without an upper end.
    Unknown,
    /// A bracket that is closed.
    AtMost(String),
    Between([String; 2]),
    /// Only the listed points were measured.
    AtLeast(String),
    /// Every point that the row covers was run.
    Exactly(String),
}

impl WorstError {
    fn of(Finished { report, .. }: &Finished) -> Option<Self> {
        let shown = |bracket: Bracket| Bracket::shown([bracket.lower, bracket.upper]);
        Some(match report.worst {
            Some(bracket) if bracket.lower.is_infinite() => Self::Infinite,
            _ if report.zero_divisor.is_some() => {
                report.max_error.as_ref().map(|_| Self::Unknown)?
            }
            Some(bracket) if !bracket.closed => Self::Between(shown(bracket)),
            Some(bracket) if report.covers.is_some() => Self::AtMost(shown(bracket)[1].clone()),
            _ if report.has_only_listed_errors() => {
                Self::AtLeast(rounded(report.max_error.as_ref()?.value))
            }
            _ => Self::Exactly(rounded(report.max_error.as_ref()?.value)),
        })
    }
}

fn worst_error(row: &Finished) -> Option<String> {
    Some(match WorstError::of(row)? {
        WorstError::Infinite => "infinite".to_owned(),
        WorstError::Unknown => "depends on -0".to_owned(),
        WorstError::AtLeast(error) => format!("≥ {error}"),
        WorstError::AtMost(upper) => format!("≤ {upper}"),
        WorstError::Between([lower, upper]) => format!("{lower} to {upper}"),
        WorstError::Exactly(error) => error,
    })
}

fn worst_point(Finished { report, .. }: &Finished) -> Option<String> {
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
        let errors = || self.rows.iter().filter_map(|row| WorstError::of(row.finished()?));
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
                "Overflows are points at which an input or an operation overflows or saturates.",
            ),
        ];
        notes.into_iter().filter_map(|(applies, note)| applies.then_some(note)).collect()
    }

    /// The answer, if there was a question.
    pub(crate) fn conclusion(&self) -> Option<String> {
        let claim = match &self.asked.claim {
            Some(ClaimFacts::MaxError(bound)) => format!("keeps the error within {bound}"),
            Some(ClaimFacts::SameClass(_)) => "keeps the baseline's class".to_owned(),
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
        let rows = self.rows.iter().map(|row| {
            let filled = columns.iter().filter(|_| row.failure().is_none());
            let cells = filled.map(|column| row.cell(column).unwrap_or_else(|| "-".to_owned()));
            [row.arithmetic.to_string(), row.bits()].into_iter().chain(cells)
        });
        writeln!(f, "{}", self.introduction())?;
        // The reason why a row has no result runs across the columns that the row leaves empty.
        let failures = [None].into_iter().chain(self.rows.iter().map(Row::failure));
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
