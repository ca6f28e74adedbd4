//! Judging a whole tile against a target: enclose it per block, and refine only where it matters.

use super::target::Assessment;
use super::{Findings, Ruling, TargetJudge, View};
use crate::engine::Values;
use crate::error::Result;
use crate::number::enclosure::Interval;
use crate::number::{Extent, larger};
use crate::question::grid::{Grid, Tile};
use crate::watch::Watch;

/// A block whose outputs vary is looked at point by point once the lengths of its sides add up to
/// at most this, and it has at most `SCANNED_POINTS`.
const SCANNED_VALUES: u128 = 96;
const SCANNED_POINTS: u128 = 2048;

/// Limits the time spent on one tile, so that any sweep can be shared out, paused and stopped.
pub(crate) struct Effort<'a> {
    /// The work that is left, counted in enclosures of the target in `f64`.
    left: u64,
    watch: &'a Watch,
}

impl<'a> Effort<'a> {
    pub fn new(watch: &'a Watch) -> Self {
        Self { left: 1 << 20, watch }
    }

    pub(super) fn spend(&mut self, amount: u64) {
        self.left = self.left.saturating_sub(amount);
    }

    pub(super) fn is_spent(&self) -> bool {
        self.left == 0 || self.watch.is_stopped()
    }
}

/// A part of the tile, with the ranges of the output and of the target on it.
struct Block {
    tile: Tile,
    outputs: Extent,
    target: Interval,
    assessment: Assessment,
    /// Its violations are counted already, and it is only searched for records.
    counted: bool,
}

impl TargetJudge {
    /// Returns false if the effort ran out first. The counts in `findings` are then void.
    pub fn judge(&self, view: &View, findings: &mut Findings, effort: &mut Effort) -> Result<bool> {
        let mut blocks = vec![self.block(view, view.tile.clone(), false, findings, effort)];
        while let Some(mut block) = blocks.pop() {
            if effort.is_spent() {
                return Ok(false);
            }
            if block.assessment.defined && !block.counted && block.assessment.ruling != Ruling::Open
            {
                if block.assessment.ruling == Ruling::AllFail {
                    findings.fail_all(view.grid, &block.tile);
                }
                block.counted = true;
            }
            if self.settles(&block.assessment, &block.tile, findings, block.counted) {
                continue;
            }
            let values = view
                .grid
                .lengths(&block.tile)
                .filter(|&length| length > 1)
                .fold(0, u128::saturating_add);
            let most = if block.outputs.single().is_some() { 4 } else { SCANNED_VALUES };
            if values <= most && view.grid.len(&block.tile) <= SCANNED_POINTS {
                if !self.scan(view, &block, findings, effort)? {
                    return Ok(false);
                }
                continue;
            }
            let Some(halves) = self.cut_block(view, &block) else { return Ok(false) };
            let [lower, upper] =
                halves.map(|half| self.block(view, half, block.counted, findings, effort));
            // The half whose error may be larger goes first, since a record found there often rules
            // out the other half. Where the block can't beat the worst error, the claim's own
            // measure decides instead. On a tie the lower half goes first.
            let is_open = |ranges: [_; 2]| findings.may_improve(0, ranges[1], &block.tile);
            let slot =
                usize::from(!block.assessment.ranges.is_some_and(|ranges| is_open(ranges[0])));
            let promise = |block: &Block| block.assessment.ranges.map(|ranges| ranges[slot][1]);
            blocks.extend(if promise(&upper) > promise(&lower) {
                [lower, upper]
            } else {
                [upper, lower]
            });
        }
        Ok(true)
    }

    /// For each axis of `tile`, roughly how much it alone moves the target.
    pub fn influences(&self, tile: &Tile) -> Vec<f64> {
        let whole: Vec<_> =
            tile.sides.iter().map(|side| Interval::between(side.lo, side.hi)).collect();
        // Off centre, since the centre of a symmetric box hides the factors of a product.
        let inner = |side: &Interval| {
            (0.375 * side.lo + 0.625 * side.hi).max(side.lo).min(side.hi).clamp(f64::MIN, f64::MAX)
        };
        let mut inputs: Vec<_> =
            whole.iter().map(inner).map(|at| Interval { lo: at, hi: at }).collect();
        let influence = |k: usize| {
            if !self.target.uses(k) || tile.sides[k].lo == tile.sides[k].hi {
                return 0.0;
            }
            let pinned = std::mem::replace(&mut inputs[k], whole[k]);
            let range = self.target.enclose(&inputs);
            inputs[k] = pinned;
            if range.is_unknown() { f64::INFINITY } else { range.hi - range.lo }
        };
        (0..whole.len()).map(influence).collect()
    }

    /// The axis to cut so that the target's enclosure narrows, if one stands out.
    pub fn most_influential(&self, tile: &Tile) -> Option<usize> {
        most_influential(&self.influences(tile), self.enclose(tile))
    }

    fn block(
        &self,
        view: &View,
        tile: Tile,
        counted: bool,
        findings: &Findings,
        effort: &mut Effort,
    ) -> Block {
        let (outputs, target) = (view.extent(&tile, self.output), self.enclose(&tile));
        let (assessment, spent) = self.assess_block(&tile, outputs, target, findings, counted);
        effort.spend(spent + 3);
        Block { tile, outputs, target, assessment, counted }
    }

    /// Cuts so as to narrow whichever is wider: the range of the output, or that of the target.
    fn cut_block(&self, view: &View, block: &Block) -> Option<[Tile; 2]> {
        let (grid, tile) = (view.grid, &block.tile);
        let varying = grid
            .longest_axis(tile, |k| view.varies(k))
            .filter(|_| block.outputs.single().is_none());
        let Some(collapsed) = grid.longest_axis(tile, |k| !view.varies(k) || varying.is_none())
        else {
            return grid.halve(tile, varying?);
        };
        let spread = block.outputs.max.to_f64() - block.outputs.min.to_f64();
        if let Some(k) =
            varying.filter(|_| block.outputs.nan || spread >= block.target.hi - block.target.lo)
        {
            return grid.halve(tile, k);
        }
        let fallback =
            grid.longest_axis(tile, |k| self.target.uses(k)).or(varying).unwrap_or(collapsed);
        grid.halve_width(
            tile,
            most_influential(&self.influences(tile), block.target).unwrap_or(fallback),
        )
    }

    /// Looks at every point of a block. For nearly all, it is enough to compare a rough error with
    /// the claim's bound and with the records. Returns false if the effort ran out first.
    fn scan(
        &self,
        view: &View,
        block: &Block,
        findings: &mut Findings,
        effort: &mut Effort,
    ) -> Result<bool> {
        let (grid, tile) = (view.grid, &block.tile);
        let axes = grid.axes.iter().zip(&tile.sides);
        let axes: Vec<Vec<_>> = axes
            .map(|(axis, &side)| axis.values(side).map(|v| Interval::between(v, v)).collect())
            .collect();
        let mut targets = Vec::new();
        self.target.enclose_grid(&axes, &mut targets);
        let (passes, fails) = match self.bound.as_ref().filter(|_| !block.counted) {
            Some(bound) => (
                bound.measure.error_within(self.format, block.target, bound.rough.lo),
                bound.measure.error_beyond(self.format, block.target, bound.rough.hi),
            ),
            None => (f64::INFINITY, f64::INFINITY),
        };
        let mut below_records = self.error_below_records(block, findings);
        let mut wants_violations = findings.wants_violations(tile);
        let offsets = view.offsets(tile);
        effort.spend(offsets.len() as u64 / 16 + 4);
        for (index, (offset, t)) in offsets.into_iter().zip(targets).enumerate() {
            let [least, most] = error_range(view.values, offset + self.output, t);
            if most <= below_records && most <= passes {
                continue;
            }
            if most <= below_records && least > fails {
                findings.violations += 1;
                wants_violations =
                    wants_violations && findings.keep_violation(grid.place(tile, index as u128));
                continue;
            }
            if effort.is_spent() && !view.tile.is_point() {
                return Ok(false);
            }
            let output = view.values.get(offset + self.output);
            let point = point_of(grid, tile, index);
            effort.spend(self.judge_point(grid, &point, output, findings, block.counted)?);
            below_records = self.error_below_records(block, findings);
        }
        Ok(true)
    }

    /// An error up to which no point of `block` is a new record.
    fn error_below_records(&self, block: &Block, findings: &Findings) -> f64 {
        let slots = self.tracked.iter().enumerate();
        let errors = slots.map(|(slot, measure)| match findings.bar(slot, &block.tile) {
            bar @ 0.0.. => measure.error_within(self.format, block.target, bar),
            _ => -1.0,
        });
        errors.fold(f64::MAX, f64::min)
    }
}

/// The axis that moves the target most. `None` where even that axis accounts for only a sliver of
/// the target's enclosure, which is then wide for some other reason.
fn most_influential(influences: &[f64], target: Interval) -> Option<usize> {
    let (k, &most) = influences.iter().enumerate().max_by(|a, b| a.1.total_cmp(b.1))?;
    let noise = target.lo.abs().max(target.hi.abs()) * 2f64.powi(-44);
    let explains = most > noise && most * 1024.0 >= target.hi - target.lo;
    (explains
        || (most == f64::INFINITY && influences.iter().filter(|i| i.is_infinite()).count() == 1))
        .then_some(k)
}

fn point_of(grid: &Grid, tile: &Tile, index: usize) -> Tile {
    Tile::of_point(tile.part, &grid.place(tile, index as u128).at)
}

/// Bounds |output - t|. The upper bound is NaN or ∞ unless the output is finite and `t` is known.
#[inline(always)]
fn error_range(values: &Values, index: usize, t: Interval) -> [f64; 2] {
    // A difference is off by at most 2^-53 of itself, and is exact where it is subnormal.
    const SLACK: f64 = 1.0 / (1u64 << 50) as f64;
    let f = match values {
        Values::Narrow(values) => Interval { lo: values[index].into(), hi: values[index].into() },
        Values::Wide(values) if values[index].is_finite() => {
            Interval::between(values[index], values[index])
        }
        Values::Wide(_) => return [0.0, f64::INFINITY],
    };
    [
        larger(f.lo - t.hi, t.lo - f.hi) * (1.0 - SLACK),
        larger(f.hi - t.lo, t.hi - f.lo) * (1.0 + SLACK),
    ]
}
