//! The verdicts around the rows of a table, as data and in words.

use serde::{Deserialize, Serialize};

use super::columns::table;
use super::text::{QUOTED, counted, list};
use super::{ClaimFacts, Count, Point, Report};
use crate::error::excerpt;
use crate::judge::Verdict;
use crate::number::Value;
use crate::question::grid::Shard;

/// The most inputs of a point that a line shows. Of more, it could show only the first few.
const SHOWN_INPUTS: usize = 4;

/// The boxes that [`Question::around`](crate::Question::around) asked about.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct AroundFacts {
    /// The number of rows in the table.
    pub rows: usize,
    /// A hash of its exact numbers.
    pub sha256: String,
    /// The exact radius of all inputs, or of each.
    pub radius: Vec<String>,
    /// What clipped the boxes.
    pub domain: Option<String>,
}

/// What became of the claim on the box around one row.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct RowVerdict {
    /// Its number in the table, from 0.
    pub row: usize,
    /// Its line, from 1, where the table was text.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub line: Option<usize>,
    /// With a claim about classes, the one that the network gives the row itself. With a threshold,
    /// it is 1 above that and otherwise 0. Outputs that aren't finite have none, and nor has a row
    /// that a stopped run didn't come to.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub class: Option<usize>,
    /// Whether a margin excuses the row itself, since the baseline is unsure of its class there. The
    /// claim may then say nothing about its box.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub excused: bool,
    /// Never [`Partial`](Verdict::Partial).
    pub verdict: Verdict,
    /// A violating point of its box. Under [`Claim::Robust`](crate::Claim::Robust), a row that has no
    /// class is its own, if it lies in its box.
    pub counterexample: Option<Point>,
    /// The class that the network gives the counterexample.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub counterexample_class: Option<usize>,
    /// The class that the baseline gives the counterexample.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub baseline_class: Option<usize>,
    /// As [`Report::zero_divisor`].
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub zero_divisor: Option<Vec<Value>>,
    /// Whether it is undecided since the run was stopped, so that more time may decide it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub stopped: bool,
    /// The time that all its tries took.
    pub seconds: f64,
}

impl RowVerdict {
    fn holds_with_excuse(&self) -> bool {
        self.excused && self.verdict == Verdict::Holds
    }

    pub(crate) fn untried(row: usize, line: Option<usize>) -> Self {
        Self {
            row,
            line,
            class: None,
            excused: false,
            verdict: Verdict::Undecided,
            counterexample: None,
            counterexample_class: None,
            baseline_class: None,
            zero_divisor: None,
            stopped: true,
            seconds: 0.0,
        }
    }
}

impl Report {
    /// Sets the verdict on the whole from those of the rows.
    pub(crate) fn conclude_rows(&mut self) {
        let [_, failing, open] = self.row_counts();
        self.verdict = Some(match (failing, open) {
            (1.., _) => Verdict::Violated,
            (0, 1..) => Verdict::Undecided,
            (0, 0) => Verdict::Holds,
        });
        self.counterexample = self.rows.iter().find_map(|row| row.counterexample.clone());
        self.run.stopped = self.rows.iter().any(|row| row.stopped);
        self.run.share_done = 1.0 - open as f64 / self.rows.len().max(1) as f64;
    }

    /// How many rows hold, fail and stay open.
    pub(crate) fn row_counts(&self) -> [usize; 3] {
        [Verdict::Holds, Verdict::Violated, Verdict::Undecided]
            .map(|verdict| self.rows.iter().filter(|row| row.verdict == verdict).count())
    }

    /// The same, as in `2 hold, 1 fails and 0 stay open`.
    pub(crate) fn row_counts_in_words(&self) -> String {
        let [holding, failing, open] = self.row_counts();
        let [holding, failing, open] =
            [(holding, "hold"), (failing, "fail"), (open, "stay")].map(|(count, verb)| {
                format!(
                    "{} {verb}{}",
                    Count::from(count as u128),
                    if count == 1 { "s" } else { "" }
                )
            });
        let all = counted(self.rows.len() as u128, "row");
        let excused = match self.rows.iter().filter(|row| row.holds_with_excuse()).count() {
            0 => String::new(),
            count => format!(
                ", but the baseline is unsure of {} of the rows that hold",
                Count::from(count as u128)
            ),
        };
        format!("of {all}, {holding}, {failing} and {open} open{excused}")
    }

    pub(super) fn headline_of_rows(&self) -> String {
        let counts = self.row_counts_in_words();
        let Some(shard) = &self.shard else {
            let word = match self.verdict {
                Some(Verdict::Holds) => "HOLDS",
                Some(Verdict::Violated) => "VIOLATED",
                _ if self.run.stopped => "STOPPED, no verdict",
                _ => "UNDECIDED",
            };
            return format!("{word}: {counts}");
        };
        let start = match (self.run.stopped, &self.counterexample) {
            (true, Some(_)) => "VIOLATED in shard",
            (true, None) => "STOPPED in shard",
            (false, _) => "SHARD",
        };
        format!(
            "{start} {}/{}: {counts}; `everyfloat merge` joins all rows",
            shard.index, shard.count
        )
    }

    /// Labelled lines that name the rows of each verdict.
    pub(super) fn rows_by_verdict(&self) -> impl Iterator<Item = (&'static str, String)> {
        type Filter = fn(&RowVerdict) -> bool;
        let labels: [(_, Filter); 4] = [
            ("holding", |row| row.verdict == Verdict::Holds),
            ("excused", RowVerdict::holds_with_excuse),
            ("failing", |row| row.verdict == Verdict::Violated),
            ("open", |row| row.verdict == Verdict::Undecided),
        ];
        labels.into_iter().filter_map(|(label, is_listed)| {
            let rows = self.rows.iter().filter(|row| is_listed(row));
            let rows = Vec::from_iter(rows.map(|row| row.row as u32));
            let numbers = Shard::array(&rows);
            // Half of a number would name another row.
            let shown = match numbers.get(..QUOTED).and_then(|start| start.rsplit_once(',')) {
                Some((whole, _)) => format!("{whole}, and more in --json"),
                None => numbers,
            };
            // A bare number would read as a count.
            let noun = if rows.len() == 1 { "row" } else { "rows" };
            (!rows.is_empty()).then(|| (label, format!("{noun} {shown}")))
        })
    }

    /// A table of the `most` first rows that don't hold, the failing ones ahead. Empty if all hold.
    pub(crate) fn table_of_rows(&self, most: usize) -> String {
        let mut rows = Vec::from_iter(self.rows.iter().filter(|row| row.verdict != Verdict::Holds));
        rows.sort_by_key(|row| row.verdict != Verdict::Violated);
        let more = rows.len().saturating_sub(most);
        rows.truncate(most);
        let numbers = |row: &RowVerdict| [Some(row.row), row.line, row.class];
        let used =
            Vec::from_iter((0..3).filter(|&k| rows.iter().any(|row| numbers(row)[k].is_some())));
        if used.is_empty() {
            return String::new();
        }
        let titles = used.iter().map(|&k| ["row", "line", "class"][k]).chain(["verdict", "why"]);
        let cells = |&row: &&RowVerdict| {
            let number = |&k: &usize| numbers(row)[k].map_or("-".to_owned(), |own| own.to_string());
            let verdict = format!("{:?}", row.verdict).to_lowercase();
            Vec::from_iter(used.iter().map(number).chain([verdict, self.reason(row)]))
        };
        let numeric = Vec::from_iter(0..used.len());
        let lines = table(&Vec::from_iter(titles), &numeric, rows.iter().map(cells));
        match more {
            0 => lines,
            _ => format!("{lines}\nand {} more, in --json", Count::from(more as u128)),
        }
    }

    /// Why a row doesn't hold.
    fn reason(&self, row: &RowVerdict) -> String {
        let has_no_class = row.class.is_none() && matches!(self.claim, Some(ClaimFacts::Robust(_)));
        let Some(point) = &row.counterexample else {
            return match row.zero_divisor {
                Some(_) => "it depends on the sign of a zero",
                None if !row.stopped && has_no_class => {
                    "the row itself gives an infinity or NaN, but is no point of its box"
                }
                None if !row.stopped => "some of its box stays open, whatever the time",
                None if row.seconds == 0.0 => "stopped before its turn",
                None => "stopped before it was decided",
            }
            .to_owned();
        };
        let found = match (row.counterexample_class, row.baseline_class, &point.overflow) {
            (Some(ours), Some(theirs), _) => {
                format!("class {ours} where the baseline has {theirs}")
            }
            (Some(class), None, _) => format!("becomes class {class}"),
            (_, _, Some(first)) => excerpt(&first.to_string(), QUOTED),
            _ if has_no_class => return "the row itself gives an infinity or NaN".to_owned(),
            _ if self.claim.as_ref().is_some_and(|claim| claim.threshold().is_some()) => {
                "gives an infinity or NaN".to_owned()
            }
            _ => format!("gives {}", self.outputs_in_words(point)),
        };
        let at = (point.at.len() <= SHOWN_INPUTS).then(|| list(self.grid, &point.at));
        let order = point.arithmetic.map(|named| format!(" in {named}"));
        found + &at.map(|at| format!(", at {at}")).unwrap_or_default() + &order.unwrap_or_default()
    }
}
