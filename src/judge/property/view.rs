//! Judging a tile whose outputs are all known: rule on blocks of it, and halve those left open.

use super::{Applicable, Margin, PropertyJudge};
use crate::judge::{Effort, Findings, Ruling, View};
use crate::number::Extent;
use crate::question::grid::{Side, Tile};

/// A block of at most this many points is looked at point by point.
const SCANNED_POINTS: u128 = 256;

/// A part of the tile that needs a closer look.
struct Block<'a> {
    tile: Tile,
    applicable: Vec<Applicable<'a>>,
    /// Present where all of its points are violations and are counted already. It is then searched
    /// only for the deepest one, and this bounds its margins.
    ceiling: Option<Margin>,
}

impl PropertyJudge {
    /// Returns false if the effort ran out first. The counts in `findings` are then void.
    pub fn judge(&self, view: &View, findings: &mut Findings, effort: &mut Effort) -> bool {
        let outputs = &mut vec![Extent::empty(); view.width];
        let whole = self.examine(view, view.tile.clone(), false, outputs, findings);
        let mut blocks = Vec::from_iter(whole);
        while let Some(block) = blocks.pop() {
            if block.ceiling.as_ref().is_some_and(|most| !findings.may_deepen(most, &block.tile)) {
                continue;
            }
            effort.spend(2);
            if effort.is_spent() && !view.tile.is_point() {
                return false;
            }
            match self.cut(view, &block) {
                Some(halves) => {
                    let counted = block.ceiling.is_some();
                    let [lower, upper] =
                        halves.map(|half| self.examine(view, half, counted, outputs, findings));
                    // The half that may be deeper goes first, and often rules the other one out.
                    let [below, above] = [&lower, &upper].map(|b| b.as_ref()?.ceiling.as_ref());
                    let order = if above > below { [lower, upper] } else { [upper, lower] };
                    blocks.extend(order.into_iter().flatten());
                }
                None if view.grid.len(&block.tile) > SCANNED_POINTS => return false,
                None => self.scan(view, &block, outputs, findings),
            }
        }
        true
    }

    /// Accounts for `tile` as far as the extents of its outputs allow. `None` if nothing is left.
    fn examine(
        &self,
        view: &View,
        mut tile: Tile,
        counted: bool,
        outputs: &mut [Extent],
        findings: &mut Findings,
    ) -> Option<Block<'_>> {
        self.outputs.iter().for_each(|&k| outputs[k] = view.extent(&tile, k));
        let applicable = self.applicable(view.grid, &tile);
        if !counted {
            match self.rule(&applicable, &tile, outputs) {
                Ruling::AllPass => return None,
                Ruling::AllFail => findings.fail_all(view.grid, &tile),
                Ruling::Open => return Some(Block { tile, applicable, ceiling: None }),
            }
        }
        let ceiling = self.deeper(&applicable, &tile, outputs, findings)?;
        if applicable.iter().all(|case| case.is_everywhere) {
            // Along an axis that can't change the margin, the first value wins the tie.
            for (k, side) in tile.sides.iter_mut().enumerate() {
                side.hi = if self.matters(view, k) { side.hi } else { side.lo };
            }
        }
        Some(Block { tile, applicable, ceiling: Some(ceiling) })
    }

    /// Whether moving along `axis` within a box can change the truth or the margin.
    fn matters(&self, view: &View, axis: usize) -> bool {
        view.varies(axis) || self.inputs.binary_search(&axis).is_ok()
    }

    /// Cuts along the face of a box that holds only some of the points, or else halves the block.
    fn cut(&self, view: &View, Block { tile, applicable, .. }: &Block) -> Option<[Tile; 2]> {
        let grid = view.grid;
        let has_faces = applicable.iter().any(|case| !case.is_everywhere);
        let at_face = has_faces.then(|| self.cut_at_box(grid, tile)).flatten();
        if at_face.is_some() || grid.len(tile) <= SCANNED_POINTS {
            return at_face;
        }
        grid.halve(tile, grid.longest_axis(tile, |k| self.matters(view, k))?)
    }

    /// Looks at each point of a block, which every box holds entirely or not at all.
    fn scan(&self, view: &View, block: &Block, outputs: &mut [Extent], findings: &mut Findings) {
        let (grid, Block { tile, applicable, ceiling }) = (view.grid, block);
        let mut wants_violations = findings.wants_violations(tile);
        // Finding a point's inputs is slow, so the block stands for the point where none is read.
        let mut point = tile.clone();
        for (index, offset) in (0..).zip(view.offsets(tile)) {
            self.outputs.iter().for_each(|&k| outputs[k] = Extent::of(view.values.get(offset + k)));
            if !self.inputs.is_empty() {
                let at = grid.place(tile, index).at.into_iter();
                point.sides.iter_mut().zip(at).for_each(|(side, x)| *side = Side { lo: x, hi: x });
            }
            if ceiling.is_none() {
                if self.rule(applicable, &point, outputs) != Ruling::AllFail {
                    continue;
                }
                findings.violations += 1;
                wants_violations =
                    wants_violations && findings.keep_violation(grid.place(tile, index));
            }
            if let Some(margin) = self.deeper(applicable, &point, outputs, findings) {
                findings.offer_deepest(margin, grid.place(tile, index));
            }
        }
    }
}
