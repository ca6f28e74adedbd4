//! What a comparison has found, and its JSON.

use serde::Serialize;
use serde_json::json;

use super::family::RowFamily;
use super::sort::{Figure, Sort};
use super::widths::Widths;
use crate::judge::Verdict;
use crate::number::Arithmetic;
use crate::report::Report;

/// The result of [`Question::compare`](crate::Question::compare). It prints as a table.
#[derive(Clone, Debug)]
pub struct Comparison {
    pub(super) rows: Vec<Row>,
    /// What the rows have in common, with no findings.
    pub(crate) asked: Report,
    pub(super) stopped: bool,
    /// Whether the memory kept a row from being run.
    pub(super) lacked_memory: bool,
    /// The order that was asked for.
    pub(super) sort: Option<Sort>,
}

/// One arithmetic of a [`Comparison`].
#[derive(Clone, Debug)]
pub struct Row {
    pub(super) arithmetic: Arithmetic,
    pub(super) widths: Widths,
    pub(super) outcome: std::result::Result<Finished, String>,
    /// The errors for which it is one of the best trade-offs.
    pub(super) best_for: Vec<Figure>,
}

#[derive(Clone, Debug, Serialize)]
pub(super) struct Finished {
    #[serde(skip)]
    pub(super) report: Report,
    pub(super) cost: Option<u64>,
    pub(super) overflowed: u128,
    pub(super) zeroed_weights: u64,
    pub(super) saturated_parameters: u64,
}

impl Comparison {
    /// A row for each arithmetic, in the order given.
    pub fn rows(&self) -> &[Row] {
        &self.rows
    }

    /// The row that meets the claim with the fewest bits in an activation, then in a weight, then
    /// in the accumulator. Scales are counted. Of equals, the first that was given.
    pub fn narrowest(&self) -> Option<&Row> {
        let holding = self.rows.iter().filter(|row| row.verdict() == Some(Verdict::Holds));
        holding.min_by_key(|row| row.widths)
    }

    /// Whether some row meets the claim; `None` where nothing was claimed. It is
    /// [`Partial`](Verdict::Partial) if a signal or the time limit kept a row from finishing,
    /// and [`Undecided`](Verdict::Undecided) if a lack of memory did.
    pub fn verdict(&self) -> Option<Verdict> {
        if self.stopped {
            return Some(Verdict::Partial);
        }
        if self.lacked_memory {
            return Some(Verdict::Undecided);
        }
        let is_reached = |&verdict: &_| self.rows.iter().any(|row| row.verdict() == Some(verdict));
        let best = [Verdict::Holds, Verdict::Undecided].into_iter().find(is_reached);
        self.asked.claim.as_ref().map(|_| best.unwrap_or(Verdict::Violated))
    }

    pub(super) fn has_results(&self) -> bool {
        self.rows.iter().any(|row| row.outcome.is_ok())
    }

    /// `{"reports": […], "narrowest": …, "stopped": …, "run": …}`, with an entry of `reports` for each row.
    pub fn to_json(&self) -> String {
        let reports: Vec<_> =
            self.rows_by(self.sort.unwrap_or(Sort::Given)).into_iter().map(Row::to_json).collect();
        let narrowest = self.narrowest().map(Row::arithmetic);
        let (stopped, run) = (self.stopped, json!({"files": self.asked.run.files}));
        let all =
            json!({"reports": reports, "narrowest": narrowest, "stopped": stopped, "run": run});
        format!("{all:#}")
    }
}

impl Row {
    /// The arithmetic.
    pub fn arithmetic(&self) -> Arithmetic {
        self.arithmetic
    }

    /// The report of its sweep; `None` where there is a [`failure`](Self::failure).
    pub fn report(&self) -> Option<&Report> {
        Some(&self.finished()?.report)
    }

    /// Why it has no report.
    pub fn failure(&self) -> Option<&str> {
        self.outcome.as_ref().err().map(String::as_str)
    }

    /// The verdict of its report, if there is one.
    pub fn verdict(&self) -> Option<Verdict> {
        self.report()?.verdict
    }

    /// The bits that store the weights of all matrix layers, and their scales; `None` where the
    /// exponent is unbounded.
    pub fn cost(&self) -> Option<u64> {
        self.finished()?.cost
    }

    /// The points at which an input or an operation overflows, saturates or wraps.
    pub fn overflowed(&self) -> Option<u128> {
        Some(self.finished()?.overflowed)
    }

    /// The weights that are not zero, but round to it.
    pub fn zeroed_weights(&self) -> Option<u64> {
        Some(self.finished()?.zeroed_weights)
    }

    /// The weights and biases that saturate as they are loaded.
    pub fn saturated_parameters(&self) -> Option<u64> {
        Some(self.finished()?.saturated_parameters)
    }

    pub(crate) fn family(&self) -> RowFamily {
        RowFamily::of(&self.arithmetic)
    }

    pub(crate) fn is_best(&self, figure: Figure) -> bool {
        self.best_for.contains(&figure)
    }

    pub(super) fn finished(&self) -> Option<&Finished> {
        self.outcome.as_ref().ok()
    }

    fn to_json(&self) -> serde_json::Value {
        let (mut entry, facts) = match &self.outcome {
            Ok(finished) => (json!(finished.report), json!(finished)),
            Err(why) => {
                (json!({"arithmetic": self.arithmetic, "verdict": null}), json!({"error": why}))
            }
        };
        entry["bits"] = json!(self.widths);
        entry["family"] = json!(self.family().name());
        entry["best_for"] = json!(self.best_for);
        for (name, fact) in facts.as_object().into_iter().flatten() {
            entry[name] = fact.clone();
        }
        entry
    }
}
