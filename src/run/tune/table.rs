//! A tuning in words and columns, for the terminal and for the page.

use std::fmt;

use super::Tuning;
use super::sensitivity::Measurement;
use crate::error::excerpt;
use crate::judge::Verdict;
use crate::report::columns::table;
use crate::report::text::{QUOTED, counted, duration, in_words, points, rounded};
use crate::report::{ANY_ORDER, ClaimFacts, Count, Report};

/// With more candidates than this, and than there are layers, each gets a row instead of a column.
const MOST_COLUMNS: usize = 6;
const LONGEST_NAME: usize = 32;

impl Tuning {
    /// What was asked.
    pub(crate) fn introduction(&self) -> String {
        // What a property's points round to depends on the first layer.
        let (asked, proved) = (&self.asked, self.report().unwrap_or(&self.asked));
        let claim = asked.claim.as_ref().map(ToString::to_string).unwrap_or_default();
        let (claim, points) = (excerpt(&claim, QUOTED), points(proved.points.as_ref()));
        let also = match self.forbids_overflow && !self.is_only_of_overflow() {
            true => ", and no step overflows",
            false => "",
        };
        format!("The claim, on {points} of {}: {claim}{also}.{}", proved.grid, asked.conditions())
    }

    fn is_only_of_overflow(&self) -> bool {
        self.asked.claim == Some(ClaimFacts::NoOverflow)
    }

    /// What the table of sensitivities shows, and the table.
    pub(crate) fn sensitivities(&self) -> [String; 2] {
        let found = if self.sensitivity.is_exact { "" } else { " found" };
        let rest = in_words(self.asked.arithmetic, self.asked.own_types);
        let subject = match self.is_only_of_overflow() {
            true => "What a short search finds".to_owned(),
            false => format!("The worst error{found}"),
        };
        let caption = format!("{subject} with one layer in a candidate, and the rest in {rest}");
        let text = |cell: &Measurement| match *cell {
            Measurement::Unmeasured => "-".to_owned(),
            Measurement::Unloadable | Measurement::Overflows => "overflows".to_owned(),
            Measurement::Fits => "fits".to_owned(),
            Measurement::Error(f64::INFINITY) => "inf".to_owned(),
            Measurement::Error(error) => rounded(error.into()),
        };
        let candidates = self.candidates.iter().map(ToString::to_string);
        let layers = self.sensitivity.cells.iter().enumerate().map(|(k, cells)| {
            Vec::from_iter([format!("layer {k}")].into_iter().chain(cells.iter().map(text)))
        });
        let mut rows = vec![Vec::from_iter([String::new()].into_iter().chain(candidates))];
        rows.extend(layers);
        if self.candidates.len() > MOST_COLUMNS.max(self.names.len()) {
            let column = |k: usize| rows.iter().map(|row| row[k].clone()).collect();
            rows = (0..rows[0].len()).map(column).collect();
        }
        let titles: Vec<_> = rows[0].iter().map(String::as_str).collect();
        [caption, table(&titles, &Vec::from_iter(1..titles.len()), rows[1..].to_vec())]
    }

    /// The table of the answer, if there is one.
    pub(crate) fn assignment(&self) -> Option<String> {
        let answer = self.answer.as_ref()?;
        let integer_bits = self.integer_bits();
        let row = |(k, name): (usize, &String)| {
            let name = if name.is_empty() { "-".to_owned() } else { excerpt(name, LONGEST_NAME) };
            let cost = Count::from(u128::from(answer.costs[k].weights));
            let own = integer_bits.as_ref().map(|all| all[k].map_or("-".into(), |n| n.to_string()));
            let usual = [k.to_string(), name, answer.layers[k].to_string(), cost.to_string()];
            Vec::from_iter(usual.into_iter().chain(own))
        };
        let titles = ["layer", "name", "arithmetic", "cost", "integer bits"];
        let titles = &titles[..4 + usize::from(integer_bits.is_some())];
        Some(table(titles, &[0, 3, 4], self.names.iter().enumerate().map(row)))
    }

    pub(crate) fn conclusion(&self) -> String {
        let cost = counted(self.cost().unwrap_or_default().into(), "bit");
        let is_any_order = self.report().is_some_and(Report::is_any_order);
        let orders = if is_any_order { format!(", {ANY_ORDER}") } else { String::new() };
        let range = match self.forbids_overflow && self.integer_bits().is_some() {
            true => ", with the fewest integer bits",
            false => "",
        };
        match self.verdict() {
            Verdict::Holds if self.is_exhaustive => {
                format!(
                    "HOLDS at every point{orders}, with {cost} of weights. This is the cheapest assignment{range}."
                )
            }
            Verdict::Holds => format!(
                "HOLDS at every point{orders}, with {cost} of weights. This is the cheapest found: {}.",
                if self.stopped {
                    "the search was stopped early"
                } else {
                    "a cheaper one is undecided"
                }
            ),
            Verdict::Violated => "VIOLATED by every assignment of these candidates.".to_owned(),
            Verdict::Partial => "STOPPED before any assignment was proved.".to_owned(),
            Verdict::Undecided => {
                "UNDECIDED: no assignment is proved, and not all are refuted.".to_owned()
            }
        }
    }

    /// How the search went.
    pub(crate) fn effort(&self) -> String {
        let tally = self.tally;
        let [at_once, by_search, proved, undecided] =
            [tally.refuted_at_once, tally.refuted_by_search, tally.proved, tally.undecided]
                .map(|count| Count::from(u128::from(count)));
        let open =
            if tally.undecided > 0 { format!(", {undecided} left open") } else { String::new() };
        format!(
            "Tries: {at_once} refuted by known points, {by_search} by new ones, {proved} proved{open}, in {}.",
            duration(self.seconds)
        )
    }
}

impl fmt::Display for Tuning {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let [caption, sensitivities] = self.sensitivities();
        let parts = [
            Some(self.introduction()),
            self.asked.run.files_in_words(),
            Some(format!("{caption}:")),
            Some(sensitivities),
            self.assignment(),
            Some(format!("{}\n{}", self.conclusion(), self.effort())),
            self.flags().map(|flags| format!("To run it: {flags}")),
        ];
        f.write_str(&Vec::from_iter(parts.into_iter().flatten()).join("\n\n"))
    }
}
