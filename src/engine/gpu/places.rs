//! Where the results of a job lie in what a packet brings back, and reading them.

use std::ops::Range;

use super::layout::{self, of_key};
use crate::engine::Tally;
use crate::error::{Error, Result};
use crate::number::Extent;

pub(super) struct Places {
    /// The points of the job that ran.
    pub points: Range<usize>,
    pub outputs: Range<usize>,
    pub tally: Range<usize>,
    pub handed_back: Range<usize>,
    /// What the shaders count for one point, unless that is part of another job's count.
    pub work: Option<u32>,
    /// The digest's factor for the lanes that have one value.
    pub factor: u64,
}

impl Places {
    /// Fails unless the shaders counted all the work that was due.
    pub fn check_work(&self, tallies: &[u32], ticket: u32) -> Result<()> {
        let due = self.work.map_or(0, |work| self.points.len() as u64 * u64::from(ticket + work));
        if self.sum(tallies, layout::TALLY_WORK) != due {
            return Err(Error::device("it did not finish its work"));
        }
        Ok(())
    }

    /// The points that were handed back, unless there were more than the list holds.
    pub fn handed_back<'a>(&self, tallies: &'a [u32]) -> Option<&'a [u32]> {
        let (&count, list) = tallies[self.handed_back.clone()].split_first()?;
        list.get(..count as usize)
    }

    /// The tally of the other points.
    pub fn tally(&self, tallies: &[u32]) -> Tally {
        let extent = |keys: &[u32]| {
            let key = |at: u32| keys[at as usize];
            let numbers = match (key(layout::EXTENT_MIN), key(layout::EXTENT_MAX)) {
                (_, 0) => Extent::empty(),
                (min, max) => Extent::between(of_key(!min).into(), of_key(max).into()),
            };
            Extent { nan: key(layout::EXTENT_NAN) != 0, ..numbers }
        };
        let extents = &tallies[self.tally.clone()][layout::TALLY_WORDS as usize..];
        Tally {
            non_finite: self.sum(tallies, layout::TALLY_NON_FINITE),
            digest: self.sum(tallies, layout::TALLY_DIGEST).wrapping_mul(self.factor),
            extents: extents.chunks(layout::EXTENT_WORDS as usize).map(extent).collect(),
        }
    }

    fn sum(&self, tallies: &[u32], word: u32) -> u64 {
        let low = self.tally.start + word as usize;
        u64::from(tallies[low]) | u64::from(tallies[low + 1]) << 32
    }
}

pub(super) fn tally_words(outputs: usize) -> usize {
    layout::TALLY_WORDS as usize + outputs * layout::EXTENT_WORDS as usize
}
