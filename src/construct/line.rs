//! Cells along one input. Taking the longest cell each time gives the fewest.

use super::boxes::Cell;
use super::cells::Fitter;
use crate::error::Result;
use crate::judge::Admissible;
use crate::question::grid::Tile;

/// A piece may narrow a cell's admissible constants only if its spread is below this. A loose
/// enclosure then wastes at most an eighth of ε, at either end of the 2ε that a cell can span.
const TRUSTED_SPREAD: f64 = 1.0 / 8.0;

impl Fitter<'_> {
    /// Walks up `axis` in pieces. A cell grows until no constant is admissible on both it and the
    /// next piece.
    pub fn cells_along(&self, tile: Tile, axis: usize) -> Result<Vec<Cell>> {
        let (mut cells, mut pieces) = (Vec::new(), vec![tile]);
        let mut growing: Option<(Tile, Admissible)> = None;
        while let Some(piece) = pieces.pop() {
            let (side, own) = (piece.sides[axis], self.admissible_roughly(&piece)?);
            let is_within =
                |spread| side.lo == side.hi || (!own.is_empty() && own.spread <= spread);
            if let Some((cell, admissible)) = &mut growing {
                let both = admissible.intersect(own);
                let narrows_nothing = (both.lo, both.hi) == (admissible.lo, admissible.hi);
                if narrows_nothing || (!both.is_empty() && is_within(TRUSTED_SPREAD)) {
                    (cell.sides[axis].hi, *admissible) = (side.hi, both);
                    continue;
                }
            }
            if !is_within(Admissible::SHARP) {
                pieces.extend(self.halve_along(&piece, axis)?.into_iter().rev());
            } else if let Some((cell, admissible)) = growing.replace((piece, own)) {
                cells.push(self.cell(cell, admissible)?);
            }
        }
        cells.extend(growing.map(|(cell, admissible)| self.cell(cell, admissible)).transpose()?);
        Ok(cells)
    }
}
