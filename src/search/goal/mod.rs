//! What a search is for. A goal decides what becomes of each tile, and the search does the rest.

mod cut;
mod proof;
mod sweep;

pub(crate) use cut::{halves, to_judge};
pub(crate) use proof::Proof;
pub(crate) use sweep::Sweep;

use super::region::Region;
use super::walk::Shared;
use crate::judge::Ruling;
use crate::question::grid::Tile;

pub(crate) trait Goal: Sync {
    /// Decides on a region whose outputs are not constant.
    fn next_step(&self, shared: &Shared, region: &Region) -> Step;

    /// Whether the search is over once one violation is known.
    fn ends_at_a_violation(&self) -> bool;
}

pub(crate) enum Step {
    /// Its bounds decide the claim at all of its points.
    Settle(Ruling),
    /// Its points go to an engine.
    Run,
    /// Its parts are looked at in turn. With none, it stays open for good.
    Cut(Option<[Tile; 2]>),
}
