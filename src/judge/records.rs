//! What judging finds: counts, which add up, and records, which only ever improve.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::number::{Mode, Value};
use crate::question::grid::{Grid, Place, Tile};

/// The worst value of a measure, and the first point at which it is reached.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Record {
    pub value: Value,
    pub place: Place,
}

/// Seeing a point twice changes nothing here, so work may be dropped and done again.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Records {
    /// For the error, and for the claim's own measure where that is another.
    pub worst: [Option<Record>; 2],
    /// The first violating points in grid order.
    pub violations: BTreeSet<Place>,
    /// How many of those are kept.
    pub capacity: usize,
}

/// The result of judging one tile.
#[derive(Clone, Debug)]
pub(crate) struct Findings {
    pub violations: u128,
    pub undecided: u128,
    /// Points whose largest output is not that of the rival arithmetic.
    pub changed: u128,
    pub records: Records,
    /// Violations from here on come too late to be kept.
    horizon: Option<Place>,
    improved: bool,
}

impl Records {
    pub fn keeping(capacity: usize) -> Self {
        Self { capacity, ..Self::default() }
    }

    /// Blank findings, which know what a point has to beat.
    pub fn findings(&self) -> Findings {
        let records = Self { worst: self.worst.clone(), ..Self::keeping(self.capacity) };
        Findings {
            violations: 0,
            undecided: 0,
            changed: 0,
            records,
            horizon: self.horizon(),
            improved: false,
        }
    }

    pub fn merge(&mut self, other: Self) {
        for (slot, record) in other.worst.into_iter().enumerate() {
            record.into_iter().for_each(|record| self.offer(slot, record));
        }
        other.violations.into_iter().for_each(|place| self.keep(place));
    }

    fn offer(&mut self, slot: usize, record: Record) {
        if self.worst[slot].as_ref().is_none_or(|best| record.beats(best)) {
            self.worst[slot] = Some(record);
        }
    }

    fn keep(&mut self, violation: Place) {
        self.violations.insert(violation);
        if self.violations.len() > self.capacity {
            self.violations.pop_last();
        }
    }

    fn horizon(&self) -> Option<Place> {
        self.violations.last().filter(|_| self.violations.len() == self.capacity).cloned()
    }
}

impl Record {
    pub fn beats(&self, other: &Self) -> bool {
        (self.value, &other.place) > (other.value, &self.place)
    }
}

impl Findings {
    /// Whether the records hold anything that those they started from lack.
    pub fn improved(&self) -> bool {
        self.improved
    }

    /// Whether a point of `tile` with a value of at most `ceiling` could be a new record.
    pub(super) fn may_improve(&self, slot: usize, ceiling: Value, tile: &Tile) -> bool {
        let beatable = |best: &Record| {
            ceiling > best.value || (ceiling == best.value && tile.starts_before(&best.place))
        };
        self.records.worst[slot].as_ref().is_none_or(beatable)
    }

    /// An unrounded value up to which no point of `tile` is a new record.
    pub(super) fn bar(&self, slot: usize, tile: &Tile) -> f64 {
        let Some(best) = &self.records.worst[slot] else { return -1.0 };
        let value = best.value.to_f64_rounding(Mode::Down);
        // A tie wins in an earlier tile, so stay clear of all that rounds to the record.
        if tile.starts_before(&best.place) {
            (value * (1.0 - 2f64.powi(-28))).next_down()
        } else {
            value
        }
    }

    pub(super) fn offer(&mut self, slot: usize, value: Value, point: &Tile) {
        self.records.offer(slot, Record { value, place: point.first() });
        self.improved = true;
    }

    pub(super) fn wants_violations(&self, tile: &Tile) -> bool {
        self.horizon.as_ref().is_none_or(|horizon| tile.starts_before(horizon))
    }

    /// Counts every point of `tile` as a violation, and keeps the first ones.
    pub fn fail_all(&mut self, grid: &Grid, tile: &Tile) {
        let points = grid.len(tile);
        self.violations = self.violations.saturating_add(points);
        if self.wants_violations(tile) {
            let mut first =
                (0..points.min(self.records.capacity as u128)).map(|index| grid.place(tile, index));
            first.all(|place| self.keep_violation(place));
        }
    }

    /// Returns whether `place` came early enough to be kept.
    pub(super) fn keep_violation(&mut self, place: Place) -> bool {
        let early = self.horizon.as_ref().is_none_or(|horizon| place < *horizon);
        if early {
            self.records.keep(place);
            self.horizon = self.records.horizon().or(self.horizon.take());
            self.improved = true;
        }
        early
    }
}
