//! The cells of a tile, listed, and what the outputs at their corners say of each.

use std::ops::Range;

use fastrand::Rng;

use super::layout::Layout;
use crate::engine::Values;
use crate::error::Result;
use crate::number::enclosure::{Interval, sub_up};
use crate::number::{Extent, Mode, Value, larger, smaller};
use crate::question::grid::{Side, Tile};
use crate::search::context::Context;
use crate::search::region::Task;

/// A sum in `f64` is off by at most 2^-53 of itself, so this share of it covers several.
pub(super) const SLACK: f64 = 1.0 / (1u64 << 50) as f64;

/// About this many cells are looked at together.
const SLAB_CELLS: usize = 4096;

/// Cells are numbered with the last input changing fastest.
#[derive(Clone)]
pub(crate) struct Lattice {
    part: usize,
    /// For each input, its cells.
    cells: Vec<Vec<Side>>,
    /// For each input, the values that the baseline runs on. Cell i lies within values i and i + 1,
    /// or where the baseline is constant along it too, value i stands for all of it.
    pub(super) corners: Vec<Vec<Value>>,
    /// For each output that the question reads, how far the baseline strays from the corners.
    pub(super) strays: Vec<(usize, f64)>,
}

/// The lower and the upper end of one output, for each point or each cell.
pub(super) struct Ends {
    pub lo: Vec<f64>,
    pub hi: Vec<f64>,
}

impl Lattice {
    pub fn new(context: &Context, task: &Task, layout: &Layout) -> Result<Self> {
        let Context { plan, watch, .. } = context;
        let cells: Vec<_> = layout.rows.iter().map(|row| row.list()).collect();
        let (mut corners, mut widths) = (Vec::new(), Vec::new());
        for (row, cells) in layout.rows.iter().zip(&cells) {
            let first = (!row.is_flat).then_some(cells[0].lo);
            let ends = Vec::from_iter(first.into_iter().chain(cells.iter().map(|cell| cell.hi)));
            let width = |pair: &[Value]| {
                let Interval { lo, hi } = Interval::between(pair[0], pair[1]);
                sub_up(hi, lo)
            };
            widths.push(if row.is_flat {
                0.0
            } else {
                ends.windows(2).map(width).fold(0.0, f64::max)
            });
            corners.push(ends);
        }
        let mut outputs = Vec::from_iter(plan.watched());
        outputs.sort_unstable();
        outputs.dedup();
        let strays = match task.programs.baseline.as_ref().filter(|_| !layout.is_flat()) {
            Some(baseline) => {
                let sides = task.tile.sides.iter().map(|side| Extent::between(side.lo, side.hi));
                baseline.strays(
                    (&Vec::from_iter(sides), plan.grid.format),
                    &widths,
                    &outputs,
                    watch,
                )?
            }
            None => vec![0.0; outputs.len()],
        };
        let strays = outputs.into_iter().zip(strays).collect();
        Ok(Self { part: layout.tile.part, cells, corners, strays })
    }

    pub fn largest_stray(&self) -> f64 {
        self.strays.iter().map(|&(_, stray)| stray).fold(0.0, f64::max)
    }

    pub(super) fn len(&self) -> usize {
        self.cells.iter().map(Vec::len).product()
    }

    /// The number of cells along each input.
    pub(super) fn lengths(&self) -> impl Iterator<Item = usize> {
        self.cells.iter().map(Vec::len)
    }

    /// Its cells at these places along each input.
    pub(super) fn within(&self, places: &[Range<usize>]) -> Self {
        let (mut cells, mut corners) = (Vec::new(), Vec::new());
        for (k, &Range { start, end }) in places.iter().enumerate() {
            cells.push(self.cells[k][start..end].to_vec());
            corners.push(self.corners[k][start..end + usize::from(self.has_corners(k))].to_vec());
        }
        Self { part: self.part, cells, corners, strays: self.strays.clone() }
    }

    /// The places of a box of at `most` so many of its cells.
    pub(super) fn random_places(&self, most: usize, rng: &mut Rng) -> Vec<Range<usize>> {
        let mut places = Vec::from_iter(self.lengths().map(|length| 0..length));
        while places.iter().map(Range::len).product::<usize>() > most {
            let longest = places.iter_mut().max_by_key(|own| own.len()).expect("there is an input");
            let middle = longest.start.midpoint(longest.end);
            *longest = if rng.bool() { longest.start..middle } else { middle..longest.end };
        }
        places
    }

    /// With 2^`shifts[k]` cells made into one along input k. It has no corners to run.
    pub(super) fn merged(&self, shifts: &[u32]) -> Self {
        let merge = |(cells, shift): (&Vec<Side>, &u32)| {
            let hull = |run: &[Side]| Side { lo: run[0].lo, hi: run[run.len() - 1].hi };
            cells.chunks(1 << shift).map(hull).collect()
        };
        let cells = self.cells.iter().zip(shifts).map(merge).collect();
        Self { part: self.part, cells, corners: Vec::new(), strays: Vec::new() }
    }

    /// The same, if the baseline strayed only this `share` as far.
    pub(super) fn straying(&self, share: f64) -> Self {
        let strays = self.strays.iter().map(|&(k, stray)| (k, stray * share)).collect();
        Self { strays, ..self.clone() }
    }

    /// For each input, a value of each of its cells.
    pub(super) fn members(&self) -> Vec<Vec<Value>> {
        self.cells.iter().map(|cells| cells.iter().map(|cell| cell.lo).collect()).collect()
    }

    pub(super) fn inputs(&self) -> usize {
        self.cells.len()
    }

    /// The place of a cell along input `k`.
    pub(super) fn place_along(&self, k: usize) -> impl Fn(usize) -> usize + use<> {
        let stride: usize = self.cells[k + 1..].iter().map(Vec::len).product();
        let length = self.cells[k].len();
        move |cell| cell / stride % length
    }

    /// The smallest tile that holds all of these cells, of which there is at least one.
    pub(super) fn hull(&self, members: &[usize]) -> Tile {
        let side = |(k, cells): (usize, &Vec<Side>)| {
            let place = self.place_along(k);
            let places = members.iter().map(|&cell| place(cell));
            let (first, last) = places.fold((usize::MAX, 0), |(a, b), at| (a.min(at), b.max(at)));
            Side { lo: cells[first].lo, hi: cells[last].hi }
        };
        Tile { part: self.part, sides: self.cells.iter().enumerate().map(side).collect() }
    }

    /// Up to `most` of a cell's own corners, on which the baseline may differ.
    pub(super) fn corners_of(&self, cell: usize, most: usize) -> Vec<Tile> {
        let whole = self.hull(&[cell]);
        let mut corners = vec![Tile::of_point(self.part, &whole.first().at)];
        for k in (0..self.inputs()).filter(|&k| self.has_corners(k)) {
            let end = Side { lo: whole.sides[k].hi, ..whole.sides[k] };
            let others = corners.iter().take(most - corners.len());
            corners.extend(Vec::from_iter(others.map(|corner| corner.with_side(k, end))));
        }
        corners
    }

    /// Goes through the cells in order, a slab at a time, so that their ends stay in the cache. `visit`
    /// gets a slab's cells, and for each output that the question reads, its number and its ends on them in
    /// the network under test and in the baseline. Those gave `ours` on the members, and `theirs` on the corners.
    pub(super) fn for_each_slab(
        &self,
        [ours, theirs]: [&Values; 2],
        width: usize,
        mut visit: impl FnMut(Range<usize>, &[(usize, [Ends; 2])]),
    ) {
        let layers = self.cells[0].len();
        let (cells, corners) = (self.len() / layers, theirs.len() / width / self.corners[0].len());
        let thickness = (SLAB_CELLS / cells).max(1);
        for first in (0..layers).step_by(thickness) {
            let end = layers.min(first + thickness);
            let corner_layers = end - first + usize::from(self.has_corners(0));
            let ends = |&(k, stray): &(usize, f64)| {
                let Ends { lo, hi } = Ends::of(
                    theirs,
                    (k, width),
                    first * corners..(first + corner_layers) * corners,
                );
                let mut lo = self.over_corners(lo, corner_layers, smaller);
                let mut hi = self.over_corners(hi, corner_layers, larger);
                if stray > 0.0 {
                    let reach = |end: f64| stray + (stray + end.abs()) * SLACK;
                    lo.iter_mut().for_each(|end| *end -= reach(*end));
                    hi.iter_mut().for_each(|end| *end += reach(*end));
                }
                (k, [Ends::of(ours, (k, width), first * cells..end * cells), Ends { lo, hi }])
            };
            visit(first * cells..end * cells, &Vec::from_iter(self.strays.iter().map(ends)));
        }
    }

    pub(super) fn has_corners(&self, k: usize) -> bool {
        self.corners[k].len() > self.cells[k].len()
    }

    /// From a number for each corner to the one that `pick` prefers for each cell, an input at a time.
    /// The numbers are those of so many `layers` of corners along the first input.
    fn over_corners(
        &self,
        mut numbers: Vec<f64>,
        layers: usize,
        pick: impl Fn(f64, f64) -> f64,
    ) -> Vec<f64> {
        let mut slab = numbers.len();
        for k in 0..self.inputs() {
            let stride = slab / if k == 0 { layers } else { self.corners[k].len() };
            if self.has_corners(k) {
                let mut picked = Vec::with_capacity(numbers.len());
                for slab in numbers.chunks(slab) {
                    picked.extend(slab.iter().zip(&slab[stride..]).map(|(&a, &b)| pick(a, b)));
                }
                numbers = picked;
            }
            slab = stride;
        }
        numbers
    }
}

impl Ends {
    /// Output `k` of these `rows`, which have `width` outputs each. One that isn't finite may be anything.
    fn of(values: &Values, (k, width): (usize, usize), rows: Range<usize>) -> Self {
        let places = || rows.start * width + k..rows.end * width;
        let ends = |mode: Mode, unknown: f64| -> Vec<f64> {
            let known = |end: f64| if end.is_finite() { end } else { unknown };
            match values {
                // Without a stride, compilers vectorize this.
                Values::Narrow(all) if width == 1 => {
                    all[places()].iter().map(|&y| known(y.into())).collect()
                }
                Values::Narrow(all) => {
                    all[places()].iter().step_by(width).map(|&y| known(y.into())).collect()
                }
                Values::Wide(all) => all[places()]
                    .iter()
                    .step_by(width)
                    .map(|y| known(y.to_f64_rounding(mode)))
                    .collect(),
            }
        };
        Self { lo: ends(Mode::Down, f64::NEG_INFINITY), hi: ends(Mode::Up, f64::INFINITY) }
    }
}
