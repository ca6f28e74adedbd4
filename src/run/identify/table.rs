//! An identification in words and columns, for the terminal and for the page.

use std::fmt;

use super::outcome::{Identification, Score};
use crate::error::{excerpt, printable, quote};
use crate::number::Value;
use crate::report::columns::table;
use crate::report::text::{QUOTED, counted, percent, rounded};

/// The most candidates that are shown beyond those that fit.
const NEAREST: usize = 5;
/// The most names in a sentence.
const NAMED: usize = 4;
/// With fewer outputs than this between a match and the next, an arithmetic that is as near as that
/// one, but was not tried, could well have matched too.
const CLEAR_LEAD: usize = 5;

impl Identification {
    pub(crate) fn headline(&self) -> String {
        let (matches, rows) = (self.matches(), counted(self.rows as u128, "row"));
        let fitting = [&matches[..], &self.fits()].concat();
        let ending = |names: &[&str]| if names.len() == 1 { "s" } else { "" };
        match (&matches[..], &fitting[..]) {
            ([], []) => format!(
                "NO MATCH on {rows}{}: the nearest is {}",
                if self.has_rounded_inputs { ", with the inputs as written" } else { "" },
                self.candidates[0].names[0]
            ),
            ([], all) => format!(
                "TOO FEW DIGITS to tell the bits: {} agree{} with every digit of {rows}",
                in_a_list(all),
                ending(all)
            ),
            (all, _) => {
                format!("MATCH: {} give{} every bit of {rows}", in_a_list(all), ending(all))
            }
        }
    }

    /// What must be read with the headline.
    pub(crate) fn caveats(&self) -> Vec<String> {
        let (fitting, is_matched) = (self.fitting().count(), !self.matches().is_empty());
        let next = self.candidates.get(1).filter(|_| fitting == 1 && is_matched);
        let close = next.and_then(|next| Some((&next.names[0], next.different()?)));
        let caveats = [
            (fitting > 1 && self.has_one_reading).then(|| format!(
                "The rows are too few to tell {fitting} candidates apart. If they differ at all, \
                 more rows will show it."
            )),
            close.filter(|&(_, lead)| lead < CLEAR_LEAD).map(|(name, lead)| format!(
                "The rows are too few to be sure: {name} differs in only {}. Record more.",
                counted(lead as u128, "output")
            )),
            (is_matched && self.variety < CLEAR_LEAD).then(|| format!(
                "The outputs take only {}, which other arithmetics may give too. Record rows from all \
                 over the range, with %a or %.9g.",
                counted(self.variety as u128, "value")
            )),
            (fitting > 0 && !is_matched).then(|| {
                "Print the outputs with %a or %.9g, or save them as .npy.".to_owned()
            }),
            (fitting == 0 && self.has_rounded_inputs).then(|| {
                "The inputs have too few digits to name one value of fp32 each. If they were rounded \
                 as they were printed, this rules out no arithmetic: print them with %a or %.9g."
                    .to_owned()
            }),
            (fitting == 0 && self.may_be_codes).then(|| {
                "The outputs are all whole numbers. If they are codes, record \
                 (code - zero point) * scale instead."
                    .to_owned()
            }),
        ];
        // Columns go by their order, whatever their names.
        let columns =
            [("inputs", "--columns"), ("outputs", "--output-columns")].iter().zip(&self.columns);
        let is_choice = self.columns.iter().map(Vec::len).sum::<usize>() > 1;
        let columns = columns
            .filter(|(_, names)| fitting == 0 && is_choice && !names.is_empty())
            .map(|((what, flag), names)| {
                let names: Vec<_> = names.iter().map(|name| quote(name)).collect();
                let names = in_a_list(&Vec::from_iter(names.iter().map(String::as_str)));
                format!("The {what} were taken from {names}; {flag} chooses others.")
            });
        caveats.into_iter().flatten().chain(columns).collect()
    }

    /// The table of the candidates that come nearest.
    pub(crate) fn nearest(&self) -> String {
        let all = self.candidates.iter().filter_map(|own| Some((own, own.outcome.as_ref().ok()?)));
        let shown: Vec<_> = all.clone().take(self.fitting().count() + NEAREST).collect();
        let has_unclear = shown.iter().any(|(_, score)| score.unclear > 0);
        let share = |count: usize| match count == self.outputs {
            true => "100%".to_owned(),
            false => percent(count as f64 / self.outputs as f64),
        };
        let rows = shown.iter().map(|&(own, Score { equal, unclear, largest, first, .. })| {
            let cells = [
                Some(excerpt(&own.names.join(" = "), QUOTED)),
                Some(share(*equal)),
                has_unclear.then(|| share(equal + unclear)),
                Some(if first.is_some() { rounded_gap(*largest) } else { "-".to_owned() }),
                Some(first.as_ref().map_or("-".to_owned(), |(_, place)| place.clone())),
            ];
            cells.into_iter().flatten()
        });
        let mut titles = vec!["arithmetic", "equal", "largest difference", "first differs"];
        if has_unclear {
            titles.insert(2, "within the digits");
        }
        let table = table(&titles, &Vec::from_iter(1..titles.len() - 1), rows);
        match all.count() - shown.len() {
            0 => table,
            more => format!("{table}\nand {more} more, in --json"),
        }
    }

    /// A line for each candidate that can't run, with the reason.
    pub(crate) fn refusals(&self) -> Vec<String> {
        let mut groups: Vec<(&str, Vec<&str>)> = Vec::new();
        for candidate in &self.candidates {
            let (Some(why), names) = (candidate.failure(), &candidate.names) else { continue };
            let names = names.iter().map(String::as_str);
            match groups.iter_mut().find(|(own, _)| *own == why) {
                Some((_, group)) => group.extend(names),
                None => groups.push((why, names.collect())),
            }
        }
        groups
            .iter()
            .map(|(why, names)| format!("{}: {}", in_a_list(names), printable(why)))
            .collect()
    }
}

fn rounded_gap(gap: Value) -> String {
    if gap.is_finite() { rounded(gap) } else { "infinite".to_owned() }
}

/// `a`, `a and b`, or `a, b, c, d and 3 more`.
fn in_a_list(names: &[&str]) -> String {
    match names {
        _ if names.len() > NAMED + 1 => {
            format!("{} and {} more", names[..NAMED].join(", "), names.len() - NAMED)
        }
        [first @ .., last] if !first.is_empty() => format!("{} and {last}", first.join(", ")),
        _ => names.concat(),
    }
}

impl fmt::Display for Identification {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let refusals: String = self.refusals().iter().map(|line| format!("\n  {line}")).collect();
        let paragraphs = [
            Some([vec![self.headline()], self.caveats()].concat().join("\n")),
            Some(self.nearest()),
            (!refusals.is_empty()).then(|| format!("Not run:{refusals}")),
            self.run.files_in_words(),
        ];
        f.write_str(&Vec::from_iter(paragraphs.into_iter().flatten()).join("\n\n"))
    }
}
