//! Dealing a grid out to shards.

use std::fmt;
use std::str::FromStr;

use super::{Grid, Side, Tile, affordable};
use crate::error::{Error, Result, quote, refuse};
use crate::number::serde_as_text;

const MAX_SHARDS: u32 = 1 << 20;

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

    /// Cuts the grid into blocks, and takes one Nth of each, so that every shard gets its share of
    /// each costly region. The cuts depend only on the grid and the network's `parameters`.
    pub(crate) fn tiles(self, grid: &Grid, parameters: usize) -> Vec<Tile> {
        let blocks = affordable(usual_blocks(parameters), grid.axes.len());
        let total: u128 = grid.pieces.iter().map(|piece| grid.len(piece)).sum();
        let mut tiles = Vec::new();
        let mut state = 0u64;
        for piece in &grid.pieces {
            let blocks = (grid.len(piece) * blocks as u128).div_ceil(total) as u32;
            for block in (0..blocks).filter_map(|block| part(grid, piece.clone(), block, blocks)) {
                // Knuth's linear congruential generator picks the shard that gets a block's first part.
                // Shards of different releases must fit together, so it can't be replaced.
                state = state
                    .wrapping_mul(6_364_136_223_846_793_005)
                    .wrapping_add(1_442_695_040_888_963_407);
                let start = (state >> 33) as u32;
                tiles.extend(part(grid, block, (start + self.index) % self.count, self.count));
            }
        }
        tiles
    }
}

/// Each tile of a shard starts from the whole network, so a large network gets fewer of them.
fn usual_blocks(parameters: usize) -> usize {
    if parameters <= 20_000 { 2048 } else { 256 }
}

/// Part `index` of `tile`, when it is cut into `count` nearly equal parts. `None` for the parts that
/// are empty because it has too few points.
fn part(grid: &Grid, mut tile: Tile, mut index: u32, mut count: u32) -> Option<Tile> {
    while count > 1 {
        let Some(k) = grid.longest_axis(&tile, |_| true) else {
            return (index == 0).then_some(tile);
        };
        let (axis, side, lower) = (&grid.axes[k], tile.sides[k], count / 2);
        let length = (axis.len(side) * u128::from(lower) / u128::from(count)).max(1);
        if index < lower {
            tile.sides[k] = Side { hi: axis.advance(side.lo, length - 1), ..side };
            count = lower;
        } else {
            tile.sides[k] = Side { lo: axis.advance(side.lo, length), ..side };
            (index, count) = (index - lower, count - lower);
        }
    }
    Some(tile)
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
