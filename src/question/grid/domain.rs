//! Boxes with exact real bounds, as users write them.

use std::fmt;
use std::str::FromStr;

use crate::error::{Error, Result, quote, refuse};
use crate::number::{Format, Real};

const MAX_STEPS: u32 = 1 << 20;

/// A box of inputs: `lo:hi` for all of them, or a comma-separated entry for each.
///
/// One number pins an input, `lo:hi:N` takes N evenly spaced points, and `all` is every finite
/// value. The default is `0:1`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Domain(Vec<Entry>);

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Entry {
    All,
    Range { lo: Real, hi: Real },
    Steps { lo: Real, hi: Real, count: u32 },
}

impl Domain {
    /// Each lower end must be at most its upper one.
    pub(crate) fn of_ranges(ranges: impl Iterator<Item = [Real; 2]>) -> Self {
        Self(ranges.map(|[lo, hi]| Entry::Range { lo, hi }).collect())
    }

    /// The range to which it clips each input, with `None` for `all`.
    pub(crate) fn ranges(&self, inputs: usize) -> Result<Vec<Option<[Real; 2]>>> {
        let range = |entry| match entry {
            Entry::All => Ok(None),
            Entry::Range { lo, hi } => Ok(Some([lo, hi])),
            Entry::Steps { .. } => {
                refuse!("with --around, --domain only clips the boxes; write lo:hi for lo:hi:N")
            }
        };
        self.for_inputs(inputs)?.0.into_iter().map(range).collect()
    }

    /// The number of inputs, where each has its own entry.
    pub(crate) fn listed_inputs(&self) -> Option<usize> {
        (self.0.len() > 1).then_some(self.0.len())
    }

    /// The same box, with an entry for each input.
    pub(crate) fn for_inputs(&self, inputs: usize) -> Result<Self> {
        super::check_input_count(inputs)?;
        match &self.0[..] {
            [entry] => Ok(Self(vec![entry.clone(); inputs])),
            entries if entries.len() == inputs => Ok(self.clone()),
            entries => refuse!(
                "the domain has {} entries, but the number of inputs is {inputs}; \
                 give one entry for each input, or one for all",
                entries.len()
            ),
        }
    }

    /// The same box, with the range of `format` for each `all`.
    pub(crate) fn with_all_of(&self, format: Format) -> Self {
        let [lo, hi] = [true, false].map(|end| Real::of(format.end(end)));
        let whole = Entry::Range { lo, hi };
        Self(
            self.0
                .iter()
                .map(|own| if *own == Entry::All { &whole } else { own }.clone())
                .collect(),
        )
    }

    /// The bounds of each entry but `all`.
    pub(crate) fn ends(&self) -> impl Iterator<Item = [&Real; 2]> + Clone {
        self.0.iter().filter_map(|entry| match entry {
            Entry::All => None,
            Entry::Range { lo, hi } | Entry::Steps { lo, hi, .. } => Some([lo, hi]),
        })
    }

    pub(super) fn entries(&self) -> &[Entry] {
        &self.0
    }
}

impl Default for Domain {
    fn default() -> Self {
        Self(vec![Entry::Range { lo: Real::ZERO, hi: Real::from(1) }])
    }
}

impl FromStr for Domain {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let entry = |entry: &str| {
            parse_entry(entry).map_err(|e| e.at(format_args!("domain entry {}", quote(entry))))
        };
        text.split(',').map(entry).collect::<Result<_>>().map(Self)
    }
}

fn parse_entry(text: &str) -> Result<Entry> {
    let ends = |lo: &str, hi: &str| {
        let (lo, hi) = (lo.parse::<Real>()?, hi.parse::<Real>()?);
        if lo > hi {
            refuse!("the range is empty; write the lower bound first");
        }
        Ok((lo, hi))
    };
    match text.split(':').collect::<Vec<_>>()[..] {
        [all] if all.trim().eq_ignore_ascii_case("all") => Ok(Entry::All),
        [pin] => match pin.parse::<Real>() {
            Ok(pin) => Ok(Entry::Range { lo: pin.clone(), hi: pin }),
            Err(error) => refuse!("{error}. A range is written lo:hi, as in -1:1"),
        },
        [lo, hi] => ends(lo, hi).map(|(lo, hi)| Entry::Range { lo, hi }),
        [lo, hi, count] => {
            let (lo, hi) = ends(lo, hi)?;
            let least = if lo == hi { 1 } else { 2 };
            match count.trim().parse() {
                Ok(count) if (least..=MAX_STEPS).contains(&count) => {
                    Ok(Entry::Steps { lo, hi, count })
                }
                _ => refuse!("N in lo:hi:N must be a whole number from {least} to {MAX_STEPS}"),
            }
        }
        _ => refuse!("write lo:hi, lo:hi:N, one number, or `all`"),
    }
}

impl fmt::Display for Domain {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let entries = self.0.iter().map(|entry| match entry {
            Entry::All => "all".to_owned(),
            Entry::Range { lo, hi } if lo == hi => lo.readable(),
            Entry::Range { lo, hi } => format!("{}:{}", lo.readable(), hi.readable()),
            Entry::Steps { lo, hi, count } => {
                format!("{}:{}:{count}", lo.readable(), hi.readable())
            }
        });
        f.pad(&entries.collect::<Vec<_>>().join(","))
    }
}
