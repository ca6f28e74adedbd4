//! What a search is for. A goal decides what becomes of each tile, and the search does the rest.

mod cut;
mod planes;
mod proof;
mod sweep;
mod worst;

pub(crate) use cut::{halves, to_judge};
pub(crate) use proof::Proof;
pub(crate) use sweep::Sweep;
pub(crate) use worst::{Ceilings, WorstError};

use super::Plan;
use super::cells::Lattice;
use super::region::{Region, Task};
use super::walk::Shared;
use crate::judge::{Findings, Ruling};
use crate::number::enclosure::Interval;
use crate::question::grid::Tile;

pub(crate) trait Goal: Sync {
    /// Bounds a tile, by whichever method should pay.
    fn bound(&self, shared: &Shared, task: Task) -> Region;

    /// Decides on a region whose outputs are not constant.
    fn next_step(&self, shared: &Shared, region: &mut Region) -> Decision;

    /// The error against a baseline up to which a point needs no closer look.
    fn allowance(&self, shared: &Shared) -> f64 {
        shared.plan.allowance(Interval::UNKNOWN)
    }

    /// Hears that points whose errors may be as high as `ceiling` get no closer look.
    fn dismiss(&self, _ceiling: f64) {}

    /// Whether the search is over once one violation is known.
    fn ends_at_a_violation(&self) -> bool;

    /// Whether the workers spend some of their time on the [hunt](super::hunt).
    fn hunts(&self) -> bool;

    /// The error from which the hunt counts margins, where the target lies within `target`.
    fn hunted_allowance(&self, _plan: &Plan, _target: Interval) -> f64 {
        0.0
    }

    /// Whether these findings, at a point that bounds have cleared, show the bounds to be wrong.
    fn is_contradicted_by(&self, findings: &Findings) -> bool {
        findings.violations > 0
    }

    /// The least and the most that the worst error is known to be, if that is what is sought.
    fn bracket(&self, _shared: &Shared) -> Option<[f64; 2]> {
        None
    }
}

pub(crate) enum Decision {
    /// Its bounds decide the claim at all of its points.
    Settle(Ruling),
    /// Its points go to an engine.
    Run,
    /// One point of each of its cells goes to an engine.
    RunCells(Lattice),
    /// Its parts are looked at in turn, the first one first. With none, it stays open for good.
    Cut(Option<[Tile; 2]>),
    /// It has shrunk so much that it is bounded again as it is.
    Retry,
    /// The goal has taken it, to hand it back in a later turn.
    Park,
}
