//! How a tile falls into cells, and where to cut it so that cells stay whole.

use crate::plan::{AxisCells, Plan};
use crate::question::grid::Tile;
use crate::search::region::Region;

/// Along an input, the baseline's cells are told apart too while that makes at most this many
/// times as many. That costs no more than the corners of a single cell would.
const CHEAP_REFINEMENT: u128 = 2;

/// The cells of a tile, counted but not yet listed.
pub(crate) struct Layout<'a> {
    pub tile: &'a Tile,
    pub rows: Vec<AxisCells<'a>>,
}

impl<'a> Layout<'a> {
    /// The cells of the network under test, and the finer ones on which the baseline is constant
    /// too. `None` where the plan has no use for cells.
    pub fn coarse_and_flat(plan: &'a Plan, region: &'a Region) -> Option<[Self; 2]> {
        let (partitions, tile) = (plan.partitions.as_ref()?, &region.task.tile);
        let (mut coarse, mut flat) = (Vec::new(), Vec::new());
        for (k, (axis, &side)) in plan.grid.axes.iter().zip(&tile.sides).enumerate() {
            let programs = partitions.as_ref().zip(region.bounds.as_ref());
            let read = programs.map(|(own, bounds)| bounds.reads[k].then(|| &own[k]));
            let mut both: Vec<_> = read.into_iter().flatten().collect();
            both.dedup();
            let fine = || AxisCells::new(axis, side, both.clone(), true);
            let own = AxisCells::new(axis, side, Vec::from_iter(read.tested), false);
            let is_cheap = fine().count <= own.count.saturating_mul(CHEAP_REFINEMENT);
            coarse.push(if is_cheap { fine() } else { own });
            flat.push(fine());
        }
        Some([coarse, flat].map(|rows| Self { tile, rows }))
    }

    pub fn cells(&self) -> u128 {
        self.rows.iter().map(|row| row.count).fold(1, u128::saturating_mul)
    }

    /// The points that the baseline would run on.
    pub fn corners(&self) -> u128 {
        let corners = |row: &AxisCells| row.count.saturating_add((!row.is_flat).into());
        self.rows.iter().map(corners).fold(1, u128::saturating_mul)
    }

    pub fn is_flat(&self) -> bool {
        self.rows.iter().all(|row| row.is_flat)
    }

    /// Moves the cut between `halves` to the end of a cell. `None` if their input has only one.
    pub fn align(&self, halves: &[Tile; 2]) -> Option<[Tile; 2]> {
        let k = (0..self.rows.len()).find(|&k| halves[0].sides[k] != halves[1].sides[k])?;
        let is_reversed = halves[0].sides[k].lo > halves[1].sides[k].lo;
        let row = Some(&self.rows[k]).filter(|row| row.count > 1)?;
        let mut aligned =
            self.tile.split(k, row.cut_near(halves[usize::from(is_reversed)].sides[k])?);
        if is_reversed {
            aligned.reverse();
        }
        Some(aligned)
    }

    /// Halves the input that has the most cells.
    pub fn halves(&self) -> Option<[Tile; 2]> {
        let rows = self.rows.iter().enumerate().filter(|(_, row)| row.count < u128::MAX);
        let (k, row) =
            rows.rev().max_by_key(|(_, row)| row.count).filter(|_| self.cells() < u128::MAX)?;
        Some(self.tile.split(k, row.halve()?))
    }
}
