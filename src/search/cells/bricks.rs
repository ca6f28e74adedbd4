//! Judging cells on a device. It returns no outputs, but one ceiling for each *brick* of neighbours.

use std::ops::Range;

use super::ceilings::{ceilings, jobs};
use super::lattice::{Lattice, SLACK};
use crate::engine::sieve::{CellAxis, Cells};
use crate::engine::{Outcome, Request, Wants};
use crate::error::Result;
use crate::judge::SieveWriter;
use crate::plan::Both;
use crate::search::check::{check_exponents, mismatch};
use crate::search::context::Context;
use crate::search::random;
use crate::search::region::Task;

/// A brick has up to 2 to this power of cells, as long as that leaves so many bricks. Open ones come
/// back in smaller tiles.
const DOUBLINGS: usize = 8;
const FEWEST_BRICKS: usize = 16;
/// Below this many cells, the host looks at each. Tests have formats with few.
const FEWEST_CELLS: usize = if cfg!(test) { 4 } else { FEWEST_BRICKS << DOUBLINGS };
const MAX_CORNERS: usize = 256;

pub(super) struct Bricks {
    /// Its cells are the bricks.
    pub lattice: Lattice,
    /// For each of them, the highest of the [`ceilings`] of its cells, or a little more.
    pub ceilings: Vec<f64>,
    /// For each input, the logarithm of a brick's side.
    shifts: Vec<u32>,
    outcomes: Both<Outcome>,
}

impl Bricks {
    /// With how many cells a second engine ran again. `None` where the host has to judge.
    pub fn of(context: &Context, task: &Task, cells: &Lattice) -> Result<Option<(Self, usize)>> {
        let mut checkers = context.checkers.iter();
        if cells.len() < FEWEST_CELLS || checkers.any(|own| own.engines.main.engine.devices() == 0)
        {
            return Ok(None);
        }
        let Some(bricks) = Self::run(context, task, cells)? else { return Ok(None) };
        let rng = &mut random::seeded(&task.tile);
        let sample =
            context.checkers.tested.points_to_repeat(cells.len() as u128, task.cost(), rng);
        if sample == 0 {
            return Ok(Some((bricks, 0)));
        }
        let repeated =
            bricks.check(context, task, cells, &cells.random_places(sample as usize, rng))?;
        Ok(Some((bricks, repeated)))
    }

    /// The cells of one brick.
    pub fn cells_of(&self, brick: usize, cells: &Lattice) -> Lattice {
        let range = |(k, (length, shift)): (usize, (usize, &u32))| {
            let first = self.lattice.place_along(k)(brick) << shift;
            first..length.min(first + (1 << shift))
        };
        cells.within(&Vec::from_iter(cells.lengths().zip(&self.shifts).enumerate().map(range)))
    }

    fn run(context: &Context, task: &Task, cells: &Lattice) -> Result<Option<Self>> {
        let Context { plan, watch, .. } = context;
        let Some(baseline) = plan.baseline.as_ref().filter(|_| plan.property.is_none()) else {
            return Ok(None);
        };
        let shifts = shifts(cells);
        let lattice = cells.merged(&shifts);
        let sieve = layout(cells, &lattice, &shifts, plan.program.outputs()).and_then(|layout| {
            let (reads, findings) = (vec![false; cells.inputs()], context.records().findings());
            let outputs = (plan.program.output_format, plan.program.outputs());
            let writer = SieveWriter::new((&plan.grid, &task.tile, &reads), outputs, &findings);
            writer.for_cells(&baseline.judge, layout)
        });
        let Some(sieve) = sieve else { return Ok(None) };

        let Both { tested: job, baseline } = jobs(task, cells);
        let (originals, wants) = (context.originals(task), Wants::Sifted(sieve.into()));
        let request = Request { job, baseline, originals, wants };
        let answer =
            context.engines().main.engine.submit(vec![request], watch)?.wait(watch)?.remove(0);
        let Some(sifted) = answer.sifted else { return Ok(None) };
        let outcomes = Both { tested: answer.outcome, baseline: answer.baseline };
        for (own, outcome) in task.programs.as_ref().zip(outcomes.as_ref()) {
            check_exponents(&own.program.arithmetic, outcome.tally.non_finite)?;
        }
        let ceiling = |&score: &f32| match plan.bounds_error() {
            true => score.into(),
            false if score.is_sign_positive() => f64::INFINITY,
            false => 0.0,
        };
        Ok(Some(Self {
            lattice,
            ceilings: sifted.bricks.iter().map(ceiling).collect(),
            shifts,
            outcomes,
        }))
    }

    /// Has the second engine run those of `all` cells at these `places`, and returns their number. No
    /// cell may have a higher ceiling than its brick.
    fn check(
        &self,
        context: &Context,
        task: &Task,
        all: &Lattice,
        places: &[Range<usize>],
    ) -> Result<usize> {
        // Tallies can only be compared whole, so for those the device runs a part once more.
        let cells = &all.within(places);
        let again = if cells.len() < all.len() { Self::run(context, task, cells)? } else { None };
        let tallied = again.as_ref().or((cells.len() == all.len()).then_some(self));
        let runs = context.checkers.as_ref().zip(jobs(task, cells));
        let rights = runs.as_ref().try_map(|(checker, job)| {
            checker
                .engines
                .second
                .as_ref()
                .unwrap_or(&checker.engines.host)
                .run(job, &context.watch)
        })?;
        if let Some(own) = tallied {
            for ((checker, job), (ours, right)) in
                runs.as_ref().zip(own.outcomes.as_ref().zip(rights.as_ref()))
            {
                checker.compare(job, ours, &right.tally)?;
            }
        }
        let outputs = rights.map(|right| right.outputs);
        // The host pads its sums where the device rounds them outward. So only with shorter strays,
        // and less that padding, are its ceilings surely the lower ones.
        let ours = ceilings(context, &cells.straying(1023.0 / 1024.0), outputs.as_ref());
        let along = |(k, own): (usize, &Range<usize>)| (own.start, cells.place_along(k));
        let places = Vec::from_iter(places.iter().enumerate().map(along));
        let brick_of = |cell| {
            let sides = places.iter().zip(&self.shifts).zip(self.lattice.lengths());
            sides.fold(0, |brick, (((first, place), shift), length)| {
                brick * length + ((first + place(cell)) >> shift)
            })
        };
        let is_low =
            |&cell: &usize| self.ceilings[brick_of(cell)] < ours[cell] * (1.0 - 4.0 * SLACK);
        (0..ours.len()).find(is_low).map_or(Ok(cells.len()), |cell| {
            let tile = cells.hull(&[cell]);
            Err(mismatch(format!("gpu and the host judge the cell {tile} differently")))
        })
    }
}

/// Doubles the side along which there are the most bricks, again and again.
fn shifts(cells: &Lattice) -> Vec<u32> {
    let (lengths, mut shifts) = (Vec::from_iter(cells.lengths()), vec![0; cells.inputs()]);
    for _ in 0..DOUBLINGS.min((cells.len() / FEWEST_BRICKS).max(1).ilog2() as usize) {
        let bricks_along = |k: &usize| lengths[*k].div_ceil(1 << shifts[*k]);
        let widest = (0..lengths.len()).max_by_key(bricks_along).expect("there is an input");
        shifts[widest] += 1;
    }
    shifts
}

/// `None` if a cell has too many corners.
fn layout(cells: &Lattice, bricks: &Lattice, shifts: &[u32], outputs: usize) -> Option<Cells> {
    let (mut axes, mut corners, mut corner_pitch, mut brick_pitch) = (Vec::new(), vec![0], 1, 1);
    let sides = Vec::from_iter(cells.lengths().zip(bricks.lengths()));
    for (k, (length, bricks_along)) in sides.into_iter().enumerate().rev() {
        if length > 1 {
            axes.push(CellAxis {
                input: k as u32,
                corner_pitch,
                brick_shift: shifts[k],
                brick_pitch,
            });
        }
        if cells.has_corners(k) {
            (corners.len() < MAX_CORNERS).then_some(())?;
            corners.extend(Vec::from_iter(corners.iter().map(|first| first + corner_pitch)));
        }
        corner_pitch *= cells.corners[k].len() as u32;
        brick_pitch *= bricks_along as u32;
    }
    let mut strays = vec![0.0; outputs];
    cells.strays.iter().for_each(|&(k, stray)| strays[k] = stray);
    Some(Cells { axes, corners, strays, bricks: bricks.len() })
}
