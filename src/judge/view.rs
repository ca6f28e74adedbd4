//! The outputs of a tile. They are stored only once along an input that they don't depend on.

use std::borrow::Cow;

use crate::engine::Values;
use crate::number::Extent;
use crate::question::grid::{Grid, Side, Tile};

/// The outputs at every point of a tile.
pub(crate) struct View<'a> {
    pub grid: &'a Grid,
    pub tile: &'a Tile,
    pub values: &'a Values,
    /// The number of outputs at a point.
    pub width: usize,
    /// How far one step along each axis moves in `values`: 0 where the outputs don't depend on it.
    strides: Vec<usize>,
}

impl<'a> View<'a> {
    /// `values` has a row of `width` outputs for each combination of the inputs in `reads`.
    pub fn new(
        grid: &'a Grid,
        tile: &'a Tile,
        reads: &[bool],
        values: &'a Values,
        width: usize,
    ) -> Self {
        let mut strides = vec![0; reads.len()];
        let mut stride = width;
        for k in (0..reads.len()).rev().filter(|&k| reads[k]) {
            strides[k] = stride;
            stride *= grid.axes[k].len(tile.sides[k]) as usize;
        }
        Self { grid, tile, values, width, strides }
    }

    /// The values of `part`, which lies in the tile, laid out for [`Self::on`].
    pub fn values_on(&self, part: &Tile) -> Cow<'a, Values> {
        if part == self.tile {
            return Cow::Borrowed(self.values);
        }
        let mut rows = self.offsets_along(part, |k| self.varies(k));
        if self.width > 1 {
            rows.iter_mut().for_each(|row| *row /= self.width);
        }
        Cow::Owned(self.values.gather(&rows, self.width))
    }

    /// The view of a part of the tile, given its own `values`.
    pub fn on(&self, part: &'a Tile, values: &'a Values) -> Self {
        let reads: Vec<_> = (0..self.strides.len()).map(|k| self.varies(k)).collect();
        Self::new(self.grid, part, &reads, values, self.width)
    }

    pub fn varies(&self, axis: usize) -> bool {
        self.strides[axis] != 0
    }

    /// The points that row `row` of the values stands for.
    pub fn points_of(&self, row: usize) -> Tile {
        let mut points = self.tile.clone();
        for (k, side) in points.sides.iter_mut().enumerate().filter(|&(k, _)| self.varies(k)) {
            let axis = &self.grid.axes[k];
            let value = axis
                .advance(side.lo, (row * self.width / self.strides[k]) as u128 % axis.len(*side));
            *side = Side { lo: value, hi: value };
        }
        points
    }

    /// Where the outputs of each point of `block` start, in grid order.
    pub fn offsets(&self, block: &Tile) -> Vec<usize> {
        self.offsets_along(block, |_| true)
    }

    /// The extent of one output over `block`, a part of the tile.
    pub fn extent(&self, block: &Tile, output: usize) -> Extent {
        let Some(row) = (0..self.strides.len()).rfind(|&k| self.varies(k)) else {
            return Extent::of(self.values.get(output));
        };
        let length = self.grid.axes[row].len(block.sides[row]) as usize;
        let rows = self.offsets_along(block, |k| k < row && self.varies(k));
        let extents = rows
            .into_iter()
            .map(|start| self.values.extent(start + output, self.strides[row], length));
        extents.fold(Extent::empty(), Extent::join)
    }

    /// Steps along the axes in `walked`, and stays at the start of the others.
    fn offsets_along(&self, block: &Tile, walked: impl Fn(usize) -> bool) -> Vec<usize> {
        let axes = || self.grid.axes.iter().enumerate();
        let skipped = |k: usize| Side { lo: self.tile.sides[k].lo, hi: block.sides[k].lo };
        let starts = axes()
            .filter(|&(k, _)| self.varies(k))
            .map(|(k, axis)| (axis.len(skipped(k)) - 1) as usize * self.strides[k]);
        let mut offsets = vec![starts.sum::<usize>()];
        for (k, axis) in
            axes().filter(|&(k, _)| walked(k) && block.sides[k].lo != block.sides[k].hi)
        {
            let (length, stride) = (axis.len(block.sides[k]) as usize, self.strides[k]);
            let mut longer = Vec::with_capacity(offsets.len() * length);
            for start in offsets {
                longer.extend((0..length).map(|i| start + i * stride));
            }
            offsets = longer;
        }
        offsets
    }
}
