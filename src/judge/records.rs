//! What judging finds: counts, which add up, and records, which only ever improve.

use std::collections::BTreeSet;
use std::sync::{Arc, OnceLock};

use serde::{Deserialize, Serialize};

use super::Margin;
use crate::number::{Format, Mode, Value};
use crate::question::grid::{Grid, Place, Tile};

/// The worst value of a measure, and the first point at which it is reached.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Record {
    pub value: Value,
    pub place: Place,
}

/// The violation of a property with the largest margin, and the first in grid order among equals.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct DeepestRecord {
    pub margin: Margin,
    pub place: Place,
}

/// The points that stand out. Judging a point twice changes nothing here, so a tile's work may be
/// dropped and done again.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Records {
    /// The worst error, and the worst value of the claim's own measure where that is another. An
    /// index into this is called a slot.
    pub worst: [Option<Record>; 2],
    /// The first violating points in grid order.
    pub violations: BTreeSet<Place>,
    /// How many of those are kept.
    pub capacity: usize,
    /// Whether the deepest violation is looked for. A checkpoint from everyfloat 0.1 lacks this
    /// field, and rightly so turns the search off: its finished tiles were never ranked.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub ranks: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub deepest: Option<Arc<DeepestRecord>>,
}

/// The result of judging one tile.
#[derive(Clone, Debug)]
pub(crate) struct Findings {
    pub violations: u128,
    pub undecided: u128,
    /// Points whose largest output is not that of the baseline.
    pub changed: u128,
    pub records: Records,
    /// The last kept violation, once there is no room for more. Later ones are only counted.
    horizon: Option<Place>,
    /// The deepest margin, rounded down. It is worked out once, as each point is compared with it.
    rough_depth: OnceLock<f64>,
    improved: bool,
}

impl Records {
    /// The slot of the worst error.
    pub const ERROR: usize = 0;

    pub fn keeping(capacity: usize) -> Self {
        Self { capacity, ..Self::default() }
    }

    /// The same records, which also look for the deepest violation if `ranks`.
    pub fn ranking(self, ranks: bool) -> Self {
        Self { ranks, ..self }
    }

    /// Findings with no counts, which start from these records as the ones to beat.
    pub fn findings(&self) -> Findings {
        let (worst, deepest) = (self.worst.clone(), self.deepest.clone());
        let records = Self { worst, deepest, ..Self::keeping(self.capacity).ranking(self.ranks) };
        Findings {
            violations: 0,
            undecided: 0,
            changed: 0,
            records,
            horizon: self.horizon(),
            rough_depth: OnceLock::new(),
            improved: false,
        }
    }

    pub fn merge(&mut self, other: Self) {
        for (slot, record) in other.worst.into_iter().enumerate() {
            record.into_iter().for_each(|record| self.offer(slot, record));
        }
        other.violations.into_iter().for_each(|place| self.keep(place));
        other.deepest.into_iter().for_each(|record| self.offer_deepest(record));
    }

    /// Whether merging these into `other` would change it.
    pub fn adds_to(&self, other: &Self) -> bool {
        let beats = |(ours, theirs): (&Option<Record>, &Option<Record>)| {
            ours.as_ref()
                .is_some_and(|ours| theirs.as_ref().is_none_or(|theirs| ours.beats(theirs)))
        };
        let horizon = other.horizon();
        let is_missed = |place: &Place| {
            !other.violations.contains(place) && horizon.as_ref().is_none_or(|last| place < last)
        };
        self.worst.iter().zip(&other.worst).any(beats)
            || self.violations.iter().any(is_missed)
            || self.deepest.as_ref().is_some_and(|deepest| other.is_deepened_by(deepest))
    }

    fn is_deepened_by(&self, new: &DeepestRecord) -> bool {
        self.deepest
            .as_ref()
            .is_none_or(|old| (&new.margin, &old.place) > (&old.margin, &new.place))
    }

    fn offer_deepest(&mut self, new: Arc<DeepestRecord>) {
        if self.is_deepened_by(&new) {
            self.deepest = Some(new);
        }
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

    /// A value of the slot's measure, before rounding, up to which no point of `tile` is a new record.
    pub(super) fn bar(&self, slot: usize, tile: &Tile) -> f64 {
        let Some(best) = &self.records.worst[slot] else { return -1.0 };
        let value = best.value.to_f64_rounding(Mode::Down);
        // A tie wins in an earlier tile, so stay clear of all that rounds to the record.
        if tile.starts_before(&best.place) {
            (value * (1.0 - 2f64.powi(-28))).next_down()
        } else {
            // Half a last place of the record's 30 bits is more than this.
            (value * (1.0 + 2f64.powi(-32))).min(f64::MAX)
        }
    }

    pub(super) fn offer(&mut self, slot: usize, value: Value, point: &Tile) {
        self.records.offer(slot, Record { value, place: point.first() });
        self.improved = true;
    }

    /// A margin below which no point of `tile` is the deepest. `None` if that isn't looked for.
    pub(super) fn depth_to_reach(&self, tile: &Tile) -> Option<f64> {
        let Some(best) = &self.records.deepest else { return self.records.ranks.then_some(0.0) };
        let rounded_down = || best.margin.rounded(Format::FP64, Mode::Down).to_f64();
        let depth = *self.rough_depth.get_or_init(rounded_down);
        // A later tile loses a tie, so an upper bound on its margins must exceed the record.
        Some(if tile.starts_before(&best.place) { depth } else { depth.next_up() })
    }

    /// Whether a point of `tile` with a margin of at most `ceiling` could be the deepest.
    pub(super) fn may_deepen(&self, ceiling: &Margin, tile: &Tile) -> bool {
        self.records.deepest.as_ref().is_none_or(|best| {
            let order = ceiling.cmp(&best.margin);
            order.is_gt() || (order.is_eq() && tile.starts_before(&best.place))
        })
    }

    pub(super) fn offer_deepest(&mut self, margin: Margin, place: Place) {
        self.records.offer_deepest(Arc::new(DeepestRecord { margin, place }));
        (self.rough_depth, self.improved) = (OnceLock::new(), true);
    }

    /// Whether a violation in `tile` could come early enough to be kept.
    pub fn wants_violations(&self, tile: &Tile) -> bool {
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
