//! Dealing a grid out to shards.
//!
//! The cuts depend on nothing but the grid, the network's size and the number of shards. Shards of different releases
//! must fit together, so the rules here can't change.

#[cfg(test)]
mod tests;

use std::fmt;
use std::str::FromStr;

use super::{Axis, Grid, Side, Tile, affordable};
use crate::error::{Error, Result, quote, refuse};
use crate::number::{Format, Mode, Rounding, serde_as_text};

const MAX_SHARDS: u32 = 1 << 20;
/// A shard by width has about this many tiles. More of them even out the shards' work, and each
/// costs at least one bound.
const TILES_PER_SHARD: u64 = 64;
/// With more inputs that vary, a few cuts make a tile no easier, so each shard gets only one tile.
const MAX_SPREAD_INPUTS: usize = 16;

/// Part I (from 0) of N, written `I/N`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shard {
    index: u32,
    count: u32,
}

impl Shard {
    /// Part `index` (from 0) of `count`.
    pub fn new(index: u32, count: u32) -> Result<Self> {
        if index >= count || count > MAX_SHARDS {
            refuse!("there is no shard {index}/{count}: I/N needs 0 ≤ I < N ≤ {MAX_SHARDS}");
        }
        Ok(Self { index, count })
    }

    /// Which part this is, from 0.
    pub fn index(self) -> u32 {
        self.index
    }

    /// The number of parts.
    pub fn count(self) -> u32 {
        self.count
    }

    /// Ascending indices as Slurm's `--array` takes them, as in `1,3-5`.
    pub fn array(indices: &[u32]) -> String {
        let runs = indices.chunk_by(|a, b| b.wrapping_sub(*a) == 1).map(|run| match run {
            [first, .., last] => format!("{first}-{last}"),
            _ => run[0].to_string(),
        });
        runs.collect::<Vec<_>>().join(",")
    }

    /// Whether the grid of such a network is cut into fewer blocks than everyfloat 0.1 cut it into.
    pub(crate) fn has_fewer_blocks(inputs: usize, parameters: usize) -> bool {
        affordable(usual_blocks(parameters), inputs) < usual_blocks(parameters)
    }

    /// Cuts the grid into blocks, and takes one Nth of the points of each, so that every shard gets
    /// its share of each costly region. `parameters` is the network's.
    pub(crate) fn tiles_by_count(self, grid: &Grid, parameters: usize) -> Vec<Tile> {
        let blocks = affordable(usual_blocks(parameters), grid.axes.len());
        let total: u128 = grid.pieces.iter().map(|piece| grid.len(piece)).sum();
        let part = |tile, index: u32, count: u32| {
            part(tile, index.into(), count.into(), |tile, _, share| cut_by_count(grid, tile, share))
        };
        let blocks = grid.pieces.iter().flat_map(|piece| {
            let blocks = (grid.len(piece) * blocks as u128).div_ceil(total) as u32;
            (0..blocks).filter_map(move |block| part(piece.clone(), block, blocks))
        });
        blocks.zip(self.turns()).filter_map(|(block, own)| part(block, own, self.count)).collect()
    }

    /// Cuts each piece of the grid into cells of equal volume, and takes one cell of every N that
    /// follow each other. The work of bounds goes by width, and the grid may be infinite.
    ///
    /// The shards cover the grid, since the cells do, and each cell goes to just one of them.
    pub(crate) fn tiles_by_width(self, grid: &Grid) -> Vec<Tile> {
        let varying = |piece: &Tile| piece.sides.iter().filter(|side| side.lo != side.hi).count();
        let spreads = grid.pieces.iter().all(|piece| varying(piece) <= MAX_SPREAD_INPUTS);
        let (shards, pieces) = (u64::from(self.count), grid.pieces.len() as u64);
        let cells = (shards * if spreads { TILES_PER_SHARD } else { 1 }).div_ceil(pieces);
        let own_cells = (0..).zip(self.turns()).map(|(round, own)| round * shards + u64::from(own));
        let tile_of = |cell: u64| {
            let piece = grid.pieces[(cell / cells) as usize].clone();
            part(piece, cell % cells, cells, |tile, cuts, share| {
                cut_by_width(grid, tile, cuts, share)
            })
        };
        own_cells.take_while(|&cell| cell < cells * pieces).filter_map(tile_of).collect()
    }

    /// Which of N parts this shard takes, each time that N are dealt. No two shards take the same.
    fn turns(self) -> impl Iterator<Item = u32> {
        // Knuth's linear congruential generator picks the part that shard 0 takes.
        let mut state = 0u64;
        std::iter::repeat_with(move || {
            state = state
                .wrapping_mul(6_364_136_223_846_793_005)
                .wrapping_add(1_442_695_040_888_963_407);
            ((state >> 33) as u32 + self.index) % self.count
        })
    }
}

/// Each tile of a shard starts from the whole network, so a large network gets fewer of them.
fn usual_blocks(parameters: usize) -> usize {
    if parameters <= 20_000 { 2048 } else { 256 }
}

/// The numerator and the denominator of the share of a tile that goes below a cut.
type Share = (u64, u64);

/// Part `index` of `tile`, when it is cut into `count` nearly equal parts. `None` for the parts that
/// are empty because it has too few points. `cut` is told how many cuts came before.
fn part(
    mut tile: Tile,
    mut index: u64,
    mut count: u64,
    cut: impl Fn(&Tile, usize, Share) -> Option<(usize, [Side; 2])>,
) -> Option<Tile> {
    let mut cuts = 0;
    while count > 1 {
        let lower = count / 2;
        let Some((k, [below, above])) = cut(&tile, cuts, (lower, count)) else {
            return (index == 0).then_some(tile);
        };
        (tile.sides[k], index, count) = if index < lower {
            (below, index, lower)
        } else {
            (above, index - lower, count - lower)
        };
        cuts += 1;
    }
    Some(tile)
}

/// Cuts the side that has the most values.
fn cut_by_count(grid: &Grid, tile: &Tile, (lower, all): Share) -> Option<(usize, [Side; 2])> {
    let k = grid.longest_axis(tile, |_| true)?;
    let (axis, side) = (&grid.axes[k], tile.sides[k]);
    let length = (axis.len(side) * u128::from(lower) / u128::from(all)).max(1);
    let [hi, lo] = [length - 1, length].map(|steps| axis.advance(side.lo, steps));
    Some((k, [Side { hi, ..side }, Side { lo, ..side }]))
}

/// Cuts each side that varies in its turn, so that the units of the inputs don't matter.
fn cut_by_width(grid: &Grid, tile: &Tile, cuts: usize, share: Share) -> Option<(usize, [Side; 2])> {
    let varying: Vec<_> = (0..).zip(&tile.sides).filter(|(_, side)| side.lo != side.hi).collect();
    let (k, &side) = varying[cuts.checked_rem(varying.len())?];
    Some((k, cut_side(&grid.axes[k], side, share)?))
}

fn cut_side(axis: &Axis, side: Side, (lower, all): Share) -> Option<[Side; 2]> {
    // Rounding down keeps the cut below the upper end, and software rounds alike on all machines.
    let down = Rounding::new(Format::WIDEST, Mode::Down);
    let offset = down.mul(down.add(side.hi, -side.lo), (lower as f64 / all as f64).into());
    axis.cut(side, down.add(side.lo, offset), false)
}

impl FromStr for Shard {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match text
            .split_once('/')
            .map(|(index, count)| (index.trim().parse(), count.trim().parse()))
        {
            Some((Ok(index), Ok(count))) => Self::new(index, count),
            _ => refuse!("{} is not a shard; write I/N, as in 0/16", quote(text)),
        }
    }
}

impl fmt::Display for Shard {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}/{}", self.index, self.count)
    }
}

serde_as_text!(Shard);
