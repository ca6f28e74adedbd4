//! Cutting a grid into cells, on each of which one constant is admissible: within ε of the target.
//!
//! Tiles are halved along the input that moves the target most. A side is always halved at the same
//! place, so the cells share few faces.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use rayon::prelude::*;

use super::boxes::Cell;
use super::{Built, Options};
use crate::error::{Result, refuse};
use crate::judge::{Admissible, Measure, TargetJudge};
use crate::number::{Mode, Real, Rounding, Value};
use crate::question::grid::{Grid, Side, Tile};
use crate::question::target::Target;
use crate::watch::Watch;

/// The most cuts that are spent on tightening the target's enclosure on one tile.
const REFINEMENTS: usize = 24;
/// Above this [spread](Admissible::spread), those cuts can't make a constant admissible.
const MAX_REFINED_SPREAD: f64 = 64.0;

/// Finds the cells of one network.
pub(super) struct Fitter<'a> {
    pub options: Options,
    pub grid: &'a Grid,
    /// Whether ε is 0.
    pub is_exact: bool,
    judge: TargetJudge,
    watch: &'a Watch,
    /// The inputs that the target uses. No other is ever cut.
    used: Vec<usize>,
    cells_made: AtomicUsize,
}

impl<'a> Fitter<'a> {
    pub fn new(
        options: Options,
        grid: &'a Grid,
        target: &Target,
        eps: &Real,
        watch: &'a Watch,
    ) -> Self {
        let judge =
            TargetJudge::new(target.clone(), 0, options.format, Some((Measure::Excess, eps)));
        let used = (0..target.inputs()).filter(|&k| target.uses(k)).collect();
        let is_exact = *eps == Real::ZERO;
        Self { options, grid, is_exact, judge, watch, used, cells_made: 0.into() }
    }

    /// The cells of the whole grid, in grid order.
    pub fn cells(&self) -> Result<Vec<Cell>> {
        let (mut cells, mut open) = (Vec::new(), self.grid.boxes.clone());
        while !open.is_empty() {
            // The newest tiles are the smallest. Taking them first keeps the list short.
            let batch = open.split_off(open.len().saturating_sub(1024));
            let steps: Vec<_> = batch.into_par_iter().map(|tile| self.step(tile)).collect();
            for step in steps {
                let (done, halves) = step?;
                cells.extend(done);
                open.extend(halves.into_iter().flatten());
            }
        }
        cells.par_sort_unstable_by(|a, b| {
            a.tile.sides.iter().map(|side| side.lo).cmp(b.tile.sides.iter().map(|side| side.lo))
        });
        Ok(cells)
    }

    /// Covers a tile with cells, or else halves it.
    fn step(&self, tile: Tile) -> Result<(Vec<Cell>, Option<[Tile; 2]>)> {
        let admissible = self.admissible(&tile)?;
        Ok(match self.varying(&tile)[..] {
            _ if !admissible.is_empty() => (vec![self.cell(tile, admissible)?], None),
            [axis] => (self.cells_along(tile, axis)?, None),
            _ => (Vec::new(), Some(self.halve(&tile)?)),
        })
    }

    /// Gives a tile an admissible value: zero, which costs no neuron, or else the middle one.
    pub fn cell(&self, tile: Tile, Admissible { lo, hi, .. }: Admissible) -> Result<Cell> {
        let (made, inputs) = (self.cells_made.fetch_add(1, Relaxed), tile.sides.len());
        let parameters = made as f64 * self.cell_parameters();
        // A cell takes memory for every input, even for those that cost no parameter.
        if (made * inputs / 2) as u64
            > self.options.max_parameters.max(Built::DEFAULT_MAX_PARAMETERS)
        {
            refuse!(
                "over {made} cells of {inputs} inputs each would take too much memory. \
                 Leave out inputs that the target ignores, or raise the limit with --max-parameters"
            );
        }
        if self.is_far_over_limit(parameters) {
            return Err(self.options.too_large(format_args!("more than {parameters}")));
        }
        let nearest = Rounding::new(self.options.format, Mode::Even);
        let middle = nearest.add(lo.scaled(-1), hi.scaled(-1));
        let value = if (lo..=hi).contains(&Value::ZERO) { Value::ZERO } else { middle };
        Ok(Cell { tile, value })
    }

    /// Roughly the parameters that a cell adds.
    pub fn cell_parameters(&self) -> f64 {
        let inputs = self.varying(&self.grid.boxes[0]).len();
        self.options.cell_parameters(inputs, usize::from(inputs == 1))
    }

    /// Whether a rough count of parameters is so far over the limit that an exact one isn't needed.
    pub fn is_far_over_limit(&self, parameters: f64) -> bool {
        parameters > 1.25 * self.options.max_parameters as f64 + 50_000.0
    }

    /// The inputs along which the target can change within `tile`.
    pub fn varying(&self, tile: &Tile) -> Vec<usize> {
        self.used.iter().copied().filter(|&k| tile.sides[k].lo != tile.sides[k].hi).collect()
    }

    /// The constants that one enclosure of the target shows to be admissible on `tile`.
    pub fn admissible_roughly(&self, tile: &Tile) -> Result<Admissible> {
        self.watch.check()?;
        if self.used.iter().all(|&k| tile.sides[k].lo == tile.sides[k].hi) {
            return self.at_corner(tile, |_, side| side.lo);
        }
        let admissible = self.judge.admissible(self.grid, tile)?;
        if admissible.spread == f64::INFINITY {
            // A target is usually undefined at a corner or at zero, if anywhere. Trying those
            // points now gives the error at once, and not after the tile is cut down to them.
            self.at_ends(tile)?;
            self.judge.admissible(self.grid, &self.origin(tile))?;
        }
        Ok(admissible)
    }

    /// The constants that are admissible on `tile`. Where an input occurs twice, as in x·(1 - x),
    /// one enclosure is too wide, so the pieces that set the two ends of the range are cut further.
    pub fn admissible(&self, tile: &Tile) -> Result<Admissible> {
        let whole = self.admissible_roughly(tile)?;
        let is_worthwhile = whole.is_empty() && whole.spread <= MAX_REFINED_SPREAD;
        if !(is_worthwhile && self.judge.target.repeats_inputs()) {
            return Ok(whole);
        }
        let (mut pieces, mut sampled) = (vec![(tile.clone(), whole)], self.at_ends(tile)?);
        for turn in 0..REFINEMENTS {
            let demand = |&n: &usize| if turn % 2 == 0 { pieces[n].1.lo } else { -pieces[n].1.hi };
            let worst = (0..pieces.len()).max_by_key(demand).unwrap_or(0);
            sampled = sampled.intersect(self.at_ends(&pieces[worst].0)?);
            if sampled.is_empty() {
                break;
            }
            let Ok(halves) = self.halve(&pieces[worst].0) else { continue };
            pieces.swap_remove(worst);
            for half in halves {
                pieces.push((half.clone(), self.admissible_roughly(&half)?));
            }
            let all = pieces.iter().fold(sampled, |all, (_, piece)| all.intersect(*piece));
            if !all.is_empty() {
                return Ok(all);
            }
        }
        Ok(whole)
    }

    /// Makes sure that some cell holds the origin. On an infinite grid, even the smallest tile
    /// around it may have no admissible constant.
    pub fn check_origin(&self) -> Result<()> {
        let mut tile = self.grid.boxes[0].clone();
        let origin = self.origin(&tile);
        while self.admissible(&tile)?.is_empty() {
            let [lower, upper] = self.halve(&tile)?;
            tile = if lower.contains(&origin) { lower } else { upper };
        }
        Ok(())
    }

    /// The point of `tile` that is at zero, or next to it.
    fn origin(&self, tile: &Tile) -> Tile {
        let sides = self.grid.axes.iter().zip(&tile.sides);
        let at = sides.map(|(axis, side)| axis.floor(Value::ZERO.clamp(side.lo, side.hi)));
        Tile::of_point(tile.part, &at.collect::<Vec<_>>())
    }

    /// The constants that are admissible at both the lowest and the highest corner of `tile`.
    fn at_ends(&self, tile: &Tile) -> Result<Admissible> {
        Ok(self
            .at_corner(tile, |_, side| side.lo)?
            .intersect(self.at_corner(tile, |_, side| side.hi)?))
    }

    pub fn at_corner(
        &self,
        tile: &Tile,
        pick: impl Fn(usize, Side) -> Value,
    ) -> Result<Admissible> {
        let at: Vec<_> = tile.sides.iter().enumerate().map(|(k, &side)| pick(k, side)).collect();
        self.judge.admissible(self.grid, &Tile::of_point(tile.part, &at))
    }

    /// Halves along the input that moves the target most, or else the one that was cut least.
    pub fn halve(&self, tile: &Tile) -> Result<[Tile; 2]> {
        let varying = self.varying(tile);
        let breadth = |&k: &usize| {
            let (side, whole) = (tile.sides[k], self.grid.boxes[0].sides[k]);
            let share = side.relative_width(whole) / whole.relative_width(whole);
            (Value::from(share.max(0.0)), self.grid.axes[k].len(side))
        };
        let influential = (varying.len() > 1).then(|| self.judge.most_influential(tile)).flatten();
        let axis = influential.or_else(|| varying.into_iter().max_by_key(breadth));
        self.halve_along(tile, axis.unwrap_or(0))
    }

    /// Halves `tile` along input `k`. With an unbounded exponent, zero has no neighbour to cut at,
    /// so a side that holds zero loses its far end instead.
    pub fn halve_along(&self, tile: &Tile, k: usize) -> Result<[Tile; 2]> {
        let (axis, side) = (&self.grid.axes[k], tile.sides[k]);
        let far = match axis.count(side) {
            Some(_) => side,
            None if side.hi >= -side.lo => Side { lo: Value::ZERO, ..side },
            None => Side { hi: Value::ZERO, ..side },
        };
        let Some([lower, upper]) = axis.halve_width(far, self.grid.boxes[0].sides[k]) else {
            refuse!(
                "no constant is close enough to the target around x{k} = 0, even on the box {tile}: it jumps \
                 or is too steep there, or can't be bounded. {} has infinitely many values beside 0; \
                 leave 0 out of the --domain, or take a format with a bounded exponent",
                self.options.format
            );
        };
        Ok(tile.split(k, [Side { lo: side.lo, ..lower }, Side { hi: side.hi, ..upper }]))
    }
}
