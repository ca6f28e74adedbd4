//! The first line of a report: the verdict, and what it is about.

use super::text::{percent, points};
use super::{Bracket, Count, Report, ShardFacts};
use crate::judge::Verdict;
use crate::number::{Arithmetic, Format};

/// What a verdict or a bracket under `+order=any` is about.
pub(crate) const ANY_ORDER: &str =
    "in any order of summation, but not with layers folded together or with another accumulator";

impl Report {
    pub(super) fn headline(&self) -> String {
        let line = match &self.shard {
            _ if self.around.is_some() => self.headline_of_rows(),
            Some(shard) => self.headline_of_shard(shard),
            None if self.covers.is_some() && !self.is_listing_unfinished() => {
                self.headline_beyond()
            }
            None => self.headline_of_grid(),
        };
        match self.counterexample {
            _ if !self.is_any_order() => line,
            None => format!("{line}, {ANY_ORDER}"),
            Some(_) if self.row_counts()[0] > 0 => {
                format!("{line}; a row that holds does so {ANY_ORDER}")
            }
            Some(_) => line,
        }
    }

    pub(crate) fn is_any_order(&self) -> bool {
        self.layers.values().chain([&self.arithmetic]).any(Arithmetic::is_any_order)
    }

    /// The format of the inputs that the verdict is about.
    pub(crate) fn covered_format(&self) -> Format {
        self.covers.as_ref().map_or(self.grid, |covers| covers.grid)
    }

    /// Whether this is a sweep that stopped before it had listed all of its points.
    pub(super) fn is_listing_unfinished(&self) -> bool {
        self.digest.is_some() && self.run.stopped && self.run.share_done < 1.0
    }

    /// For a run whose verdict is about its grid.
    fn headline_of_grid(&self) -> String {
        let (all, done) = (points(self.points.as_ref()), percent(self.run.share_done));
        let is_sweep = self.digest.is_some();
        let line = match (self.verdict, self.worst) {
            (None, Some(bracket)) => {
                return format!("WORST ERROR is {}, on a grid of {all}", self.in_words(bracket));
            }
            (Some(Verdict::Violated), _) if self.run.stopped => {
                format!("VIOLATED: there is a counterexample, though only {done} of {all} are done")
            }
            _ if self.run.stopped => {
                format!(
                    "STOPPED, no verdict: {done} of {all} {}",
                    if is_sweep { "done" } else { "settled" }
                )
            }
            (Some(Verdict::Undecided), None) if self.zero_divisor.is_some() => {
                format!("UNDECIDED: it depends on the sign of a zero, at some of {all}")
            }
            (Some(Verdict::Holds), _) => format!("HOLDS at every point, on a grid of {all}"),
            (Some(Verdict::Violated), _) => match self.violations {
                Some(count) => format!("VIOLATED at {} of {all}", Count::from(count)),
                None => format!("VIOLATED: there is a counterexample among {all}"),
            },
            (Some(Verdict::Undecided | Verdict::Partial), _) => match self.undecided {
                Some(count @ 1..) => format!("UNDECIDED at {} of {all}", Count::from(count)),
                Some(0) => format!("UNDECIDED: no counterexample among {all}"),
                None => format!("UNDECIDED: no counterexample, and {done} of {all} settled"),
            },
            (None, None) => format!("SWEPT {all}, with no claim"),
        };
        self.with_bracket(line)
    }

    /// For a sweep that has listed its points, and covers more.
    fn headline_beyond(&self) -> String {
        let format = self.covered_format();
        self.with_bracket(match (self.verdict, self.worst) {
            (None, Some(bracket)) => {
                let inputs = match bracket.upper.is_finite() {
                    true => format!("over every {format} input"),
                    false => format!("among all {format} inputs"),
                };
                return format!("WORST ERROR is {}, {inputs}", self.in_words(bracket));
            }
            (None, None) => format!("SWEPT {}, with no claim", points(self.points.as_ref())),
            (Some(Verdict::Holds), _) => format!("HOLDS for every {format} input"),
            (Some(Verdict::Violated), _) => format!("VIOLATED for some {format} inputs"),
            (Some(Verdict::Undecided), _) => format!("UNDECIDED for some {format} inputs"),
            (Some(Verdict::Partial), _) => {
                format!("STOPPED before all {format} inputs were covered")
            }
        })
    }

    fn in_words(&self, bracket: Bracket) -> String {
        match self.zero_divisor {
            Some(_) if bracket.lower.is_finite() => {
                format!("at least {}, and depends on the sign of a zero", bracket.ends()[0])
            }
            _ => bracket.in_words(),
        }
    }

    fn with_bracket(&self, line: String) -> String {
        match self.worst {
            Some(bracket) => format!("{line}: the worst error is {}", self.in_words(bracket)),
            None => line,
        }
    }

    fn headline_of_shard(&self, shard: &ShardFacts) -> String {
        let (all, done) = (points(self.points.as_ref()), percent(self.run.share_done));
        let name = format!("{}/{}", shard.index, shard.count);
        if let Some(bracket) = self.worst.filter(|_| !shard.kind.is_sweep()) {
            let [lower, upper] = bracket.ends();
            let stopped = if self.run.stopped { "STOPPED in " } else { "" };
            return format!(
                "{stopped}SHARD {name}: an error of {lower} was found, and this part has none above \
                 {upper}; `everyfloat merge` gives the bracket"
            );
        }
        let found = match shard.verdict {
            _ if self.run.stopped && self.counterexample.is_some() => {
                return format!(
                    "VIOLATED: there is a counterexample, though shard {name} is not done"
                );
            }
            _ if self.run.stopped => {
                return format!("STOPPED, no verdict: {done} of shard {name} is done");
            }
            _ if self.counterexample.is_some() => {
                "there is a counterexample in this part".to_owned()
            }
            _ if shard.kind.is_sweep() => Count::from(shard.points).to_string(),
            Some(Verdict::Holds) => "the claim holds on this part".to_owned(),
            Some(_) => format!("{done} is settled of this part"),
            None => "a part".to_owned(),
        };
        format!("SHARD {name}, no verdict: {found} of {all}; `everyfloat merge` gives the verdict")
    }
}
