//! A tile on its way through the search.

mod open_part;

use std::sync::{Arc, Mutex};

pub(crate) use open_part::{ByPlanes, OpenPart};

use super::branches::{Branches, Start};
use crate::bounds::linear::Tightening;
use crate::bounds::{Bounds, Shortened};
use crate::error::Result;
use crate::number::Extent;
use crate::plan::{Both, Plan};
use crate::question::grid::{Grid, Tile};
use crate::sync::lock;
use crate::watch::Watch;

/// A tile that is still to be done.
#[derive(Clone)]
pub(crate) struct Task {
    pub tile: Tile,
    /// Programs that give the originals' outputs at every point of the tile.
    pub programs: Both<Shortened>,
    /// The neurons that planes should tighten. `None` once planes have proved useless against the
    /// claim here.
    pub tightening: Option<Tightening>,
    /// No error in it is above this. Only `worst` brings it down.
    pub ceiling: f64,
    pub neurons: Neurons,
}

/// Whether a proof cuts a tile at its neurons.
#[derive(Clone)]
pub(crate) enum Neurons {
    /// Not so far.
    Whole,
    /// From now on.
    Due(Start),
    Split(Arc<Mutex<Branches>>),
    /// It was tried on this tile or a larger one, and did not clear it.
    Unsplittable,
}

impl Neurons {
    /// Undoes [`Task::saved_branches`].
    pub fn resumed(start: Start) -> Self {
        if start.is_spent() { Self::Unsplittable } else { Self::Due(start) }
    }

    pub fn are_being_split(&self) -> bool {
        matches!(self, Self::Due(_) | Self::Split(_))
    }
}

/// A tile that has been bounded, with its programs shortened as far as the bounds allow.
pub(crate) struct Region {
    pub task: Task,
    pub bounds: Both<Bounds>,
    /// The inputs that some output depends on. The others are collapsed: one value stands for all.
    pub reads: Vec<bool>,
    /// The cost of the programs before they were shortened.
    pub bounding_cost: u64,
    pub by_planes: ByPlanes,
    /// The branches that were bounded this time.
    pub branches: u64,
    /// The tile as it was, if planes have since cleared all of it but the task's tile.
    pub before_narrowing: Option<Tile>,
}

impl Task {
    pub fn whole(plan: &Plan, tile: Tile) -> Self {
        Self::new(tile, plan.programs().map(Shortened::whole))
    }

    pub fn new(tile: Tile, programs: Both<Shortened>) -> Self {
        let (tightening, neurons) = (Some(Tightening::Bending), Neurons::Whole);
        Self { tile, programs, tightening, ceiling: f64::INFINITY, neurons }
    }

    /// The same programs, on a part of the tile.
    pub fn part(&self, tile: Tile) -> Self {
        // Branches are of one tile.
        let is_unsplittable = matches!(self.neurons, Neurons::Unsplittable);
        let neurons = if is_unsplittable { Neurons::Unsplittable } else { Neurons::Whole };
        Self { tile, programs: self.programs.clone(), neurons, ..*self }
    }

    /// What splitting its neurons would go on from, if that has begun. A spent budget says that it
    /// was given up, so a resumed run doesn't try again.
    pub fn saved_branches(&self) -> Option<Start> {
        match &self.neurons {
            Neurons::Split(branches) => Some(lock(branches).saved()),
            Neurons::Due(start) => Some(start.clone()),
            Neurons::Unsplittable => Some(Start::new(0)),
            Neurons::Whole => None,
        }
    }

    /// The work of running one point.
    pub fn cost(&self) -> u64 {
        self.programs.iter().map(|shortened| shortened.program.cost()).sum()
    }

    /// The number of points that stand for all, where only the inputs in `reads` matter.
    pub fn points_to_run(&self, grid: &Grid, reads: &[bool]) -> u128 {
        let lengths = grid.lengths(&self.tile).zip(reads).filter(|(_, read)| **read);
        lengths.fold(1, |points, (length, _)| points.saturating_mul(length))
    }

    /// The memory that its tile takes.
    pub fn bytes_of_tile(&self) -> u64 {
        (size_of::<Self>() + size_of_val(&self.tile.sides[..])) as u64
    }

    /// The memory that its programs take, unless they are the plan's own.
    pub fn bytes_of_programs(&self, plan: &Plan) -> u64 {
        let is_whole = Arc::ptr_eq(&self.programs.tested.program, &plan.program);
        if is_whole { 0 } else { self.programs.iter().map(Shortened::bytes).sum() }
    }

    /// Goes back to the plan's own programs, which only costs time.
    pub fn drop_programs(&mut self, plan: &Plan) {
        self.programs = plan.programs().map(Shortened::whole);
    }

    /// Runs the programs on intervals.
    pub fn bound(&self, watch: &Watch) -> Result<Region> {
        let within = |own: &Shortened| own.within(&loaded(own, &self.tile), watch);
        Ok(Region::new(self, self.programs.as_ref().try_map(within)?))
    }
}

impl Region {
    /// `results` are what bounding the programs of `task` gave.
    pub fn new(task: &Task, results: Both<(Shortened, Bounds)>) -> Self {
        let ((programs, bounds), bounding_cost) = (results.unzip(), task.cost());
        let is_read = |k: usize| bounds.iter().any(|bounds| bounds.reads[k]);
        let reads = (0..task.tile.sides.len()).map(is_read).collect();
        Self {
            task: Task {
                tile: task.tile.clone(),
                programs,
                neurons: task.neurons.clone(),
                ..*task
            },
            bounds,
            reads,
            bounding_cost,
            by_planes: ByPlanes::Unknown,
            branches: 0,
            before_narrowing: None,
        }
    }

    /// The extent of each output.
    pub fn outputs(&self) -> Both<&[Extent]> {
        self.bounds.as_ref().map(|bounds| &bounds.outputs[..])
    }
}

/// The extent of each input over `tile`, as the program loads it.
pub(crate) fn loaded(shortened: &Shortened, tile: &Tile) -> Vec<Extent> {
    let loading = shortened.program.arithmetic.nearest();
    let sides = tile.sides.iter();
    sides.map(|side| Extent::between(loading.round(side.lo), loading.round(side.hi))).collect()
}
