//! What a search is for. A goal decides what becomes of each tile, and the walk does the rest.

mod cells;
pub(crate) mod cut;
mod neurons;
mod overflow;
mod planes;
pub(crate) mod proof;
pub(crate) mod sweep;
pub(crate) mod worst;

use std::time::Duration;

use super::cells::RanCells;
use super::context::Context;
use super::hunt::Hunting;
use super::region::{Region, Task};
use crate::error::Result;
use crate::judge::{Findings, Records, Ruling};
use crate::plan::Plan;
use crate::question::grid::Tile;

pub(crate) trait Goal: Sync {
    /// Bounds a tile, by whichever method should pay.
    fn bound(&self, context: &Context, task: &Task) -> Result<Region>;

    /// Decides on a region whose outputs are not constant.
    fn decide(&self, context: &Context, region: &mut Region) -> Result<Decision>;

    fn hunting(&self, plan: &Plan) -> Hunting;

    /// Whether each point must be counted. Otherwise the search ends at a violation, and may give up.
    fn counts_every_point(&self) -> bool {
        false
    }

    /// Given the tasks that `turns` turns have left, returns those of the next, the last one first.
    fn next_turn(&self, _context: &Context, tasks: Vec<Task>, _turns: u32) -> Turn {
        Turn { tasks, length: Duration::MAX, waits_for_gpu: false }
    }

    /// Hears that points whose errors may be as high as `ceiling` get no closer look.
    fn dismiss(&self, _ceiling: f64) {}

    /// Whether these findings, at a point that bounds have cleared, show the bounds to be wrong.
    fn is_contradicted_by(&self, findings: &Findings) -> bool {
        findings.violations > 0
    }

    /// The least and the most that the worst error is known to be, if that is what is sought.
    fn bracket(&self, _records: &Records) -> Option<[f64; 2]> {
        None
    }
}

/// A stretch of work, after which the threads stand still.
pub(crate) struct Turn {
    pub tasks: Vec<Task>,
    pub length: Duration,
    /// Whether it waits at its end for the tiles that a GPU is running.
    pub waits_for_gpu: bool,
}

/// What becomes of a region.
pub(crate) enum Decision {
    /// Its bounds decide the claim at all of its points.
    Settle(Ruling),
    /// Its points go to an engine.
    Run,
    /// One point of each of its cells has been run.
    RanCells(RanCells),
    /// Its parts are looked at in turn, the first one first.
    Cut([Tile; 2]),
    /// It is bounded again as it is, since it has shrunk, or is to be bounded in another way.
    Retry,
    /// The goal has taken it, to hand it back in a later turn.
    Park,
    /// It stays open for good.
    Abandon,
}

impl Decision {
    fn cut_or_abandon(halves: Option<[Tile; 2]>) -> Self {
        halves.map_or(Self::Abandon, Self::Cut)
    }
}
