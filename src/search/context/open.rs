//! The tiles that a proof leaves open, summed up in bounded memory.

use serde::{Deserialize, Serialize};

use crate::question::grid::{Grid, Tile};
use crate::report::Run;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct OpenTiles {
    pub count: usize,
    /// Their share of the run's tiles. It can round to 0, so only the count shows that none is open.
    pub share: f64,
    /// The largest of them, in descending order.
    pub largest: Vec<Tile>,
}

impl OpenTiles {
    pub fn is_empty(&self) -> bool {
        self.count == 0
    }

    pub fn add(&mut self, grid: &Grid, tile: Tile, share: f64) {
        self.count = self.count.saturating_add(1);
        self.share = (self.share + share).min(1.0);
        let size = grid.log_size(&tile);
        let rank = self.largest.partition_point(|kept| grid.log_size(kept) >= size);
        self.largest.insert(rank, tile);
        self.largest.truncate(Run::LISTED_BOXES);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::question::grid::{Selection, Side};

    #[test]
    fn all_are_counted_and_only_the_largest_are_kept() {
        let selection = Selection::new("fp16".parse().unwrap(), None, false);
        let grid = Grid::of_domain(&"1:2".parse().unwrap(), 1, selection).unwrap();
        let (whole, mut open) = (&grid.boxes[0], OpenTiles::default());
        let lo = whole.sides[0].lo;
        for step in 0..1000 {
            let hi = grid.axes[0].advance(lo, step * 7 % 1000);
            open.add(&grid, whole.with_side(0, Side { lo, hi }), 1.0 / 2048.0);
        }
        assert_eq!((open.count, open.share), (1000, 1000.0 / 2048.0));
        let sizes: Vec<_> = open.largest.iter().map(|tile| grid.len(tile)).collect();
        assert_eq!(sizes, [1000, 999, 998, 997, 996, 995, 994, 993]);
    }
}
