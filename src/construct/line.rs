//! Cells along one input. Taking the longest cell each time gives the fewest.

use super::boxes::Cell;
use super::cells::Fitter;
use crate::error::Result;
use crate::judge::Admissible;
use crate::question::grid::Tile;

/// A piece may narrow a cell's choice of constants only below this spread. That bounds what a loose
/// enclosure can cost: an eighth of ε at either end of a range of 2ε.
const TRUSTED_SPREAD: f64 = 1.0 / 8.0;

impl Fitter<'_> {
    /// Walks up `axis` in pieces, and ends a cell at the first one that it can't take in.
    pub fn line(&self, tile: Tile, axis: usize) -> Result<Vec<Cell>> {
        let (mut cells, mut pieces) = (Vec::new(), vec![tile]);
        let mut growing: Option<(Tile, Admissible)> = None;
        while let Some(piece) = pieces.pop() {
            let (side, own) = (piece.sides[axis], self.glance(&piece)?);
            let is_within =
                |spread| side.lo == side.hi || (!own.is_empty() && own.spread <= spread);
            if let Some((cell, serving)) = &mut growing {
                let both = serving.and(own);
                let is_free = (both.lo, both.hi) == (serving.lo, serving.hi);
                if is_free || (!both.is_empty() && is_within(TRUSTED_SPREAD)) {
                    (cell.sides[axis].hi, *serving) = (side.hi, both);
                    continue;
                }
            }
            if !is_within(Admissible::SHARP) {
                pieces.extend(self.halve_along(&piece, axis)?.into_iter().rev());
            } else if let Some((cell, serving)) = growing.replace((piece, own)) {
                cells.push(self.cell(cell, serving)?);
            }
        }
        cells.extend(growing.map(|(cell, serving)| self.cell(cell, serving)).transpose()?);
        Ok(cells)
    }
}
