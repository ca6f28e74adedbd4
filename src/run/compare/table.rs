//! A comparison in words and columns, for the terminal and for the page.

use std::fmt;

use super::{Comparison, Finished, Row};
use crate::error::excerpt;
use crate::judge::Verdict;
use crate::report::text::{QUOTED, points, rounded};
use crate::report::{ClaimFacts, Count};

/// The inputs of a point beyond this many are left to the JSON report.
const SHOWN_INPUTS: usize = 6;

pub(crate) struct Column {
    pub title: &'static str,
    pub is_numeric: bool,
    cell: fn(&Finished) -> Option<String>,
}

const COLUMNS: [Column; 7] = [
    Column {
        title: "worst error",
        is_numeric: true,
        cell: |row| Some(rounded(row.report.max_error.as_ref()?.value)),
    },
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

fn worst_point(Finished { report, .. }: &Finished) -> Option<String> {
    let at = &report.max_error.as_ref()?.point.at;
    let shown: Vec<_> = at.iter().take(SHOWN_INPUTS).map(|&x| report.grid.decimal(x)).collect();
    Some(shown.join(",") + if at.len() > SHOWN_INPUTS { ",…" } else { "" })
}

impl Row {
    /// The bits of the format, then those of the weights and the accumulator unless all are equal.
    pub(crate) fn bits(&self) -> String {
        let bits =
            self.formats().map(|f| f.bits().map_or("∞".to_owned(), |bits| bits.to_string()));
        if bits.iter().all(|each| *each == bits[0]) { bits[0].clone() } else { bits.join("/") }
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
        let against = asked.against.map(|against| format!("the same network in {against}"));
        let against = asked.target.as_ref().map(|target| excerpt(target, QUOTED)).or(against);
        let against = against.map(|against| format!(" Errors are against {against}."));
        let (grid, against) = (asked.grid, against.unwrap_or_default());
        format!("Each row runs the same {points} of {grid}.{against}")
    }

    /// What the less obvious columns mean.
    pub(crate) fn notes(&self) -> Vec<&'static str> {
        let notes = [
            (
                self.rows.iter().any(|row| row.bits().contains('/')),
                "Bits are those of the format/weights/accumulator.",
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
            _ => "meets the property".to_owned(),
        };
        let narrowest = self.narrowest().map(Row::arithmetic);
        Some(match (self.verdict()?, narrowest) {
            (Verdict::Partial, None) => "Stopped before all rows were done.".to_owned(),
            (Verdict::Partial, Some(narrowest)) => format!(
                "Stopped before all rows were done. So far, the narrowest that {claim} is {narrowest}."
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
        let titles = ["arithmetic", "bits"].into_iter().chain(columns.iter().map(|c| c.title));
        let mut lines = vec![(titles.map(str::to_owned).collect::<Vec<_>>(), None)];
        for row in &self.rows {
            let mut cells = vec![row.arithmetic.to_string(), row.bits()];
            if row.failure().is_none() {
                cells.extend(columns.iter().map(|c| row.cell(c).unwrap_or_else(|| "-".to_owned())));
            }
            lines.push((cells, row.failure()));
        }
        writeln!(f, "{}", self.introduction())?;
        for (cells, failure) in &lines {
            let padded = cells.iter().enumerate().map(|(k, cell)| {
                let others = lines.iter().filter_map(|(cells, _)| cells.get(k));
                let width = others.map(|cell| cell.chars().count()).max().unwrap_or(0);
                let is_numeric = k == 1 || (k > 1 && columns[k - 2].is_numeric);
                if is_numeric { format!("{cell:>width$}") } else { format!("{cell:width$}") }
            });
            let failure = failure.map(|why| format!("no result: {why}"));
            write!(f, "\n{}", padded.chain(failure).collect::<Vec<_>>().join("  ").trim_end())?;
        }
        let notes = self.notes();
        if !notes.is_empty() {
            write!(f, "\n\n{}", notes.join("\n"))?;
        }
        self.conclusion().map_or(Ok(()), |conclusion| write!(f, "\n\n{conclusion}"))
    }
}
