//! Seeded choices of what to sample.

use std::hash::{Hash, Hasher};

use crate::engine::digest::{GAMMA, mix};
use crate::number::{Format, Mode, Rounding, Value};
use crate::question::grid::{Axis, Grid, Side, Tile};

/// SplitMix64, seeded by a tile, so that a run samples the same tiles each time.
pub(crate) struct Dice(u64);

impl Dice {
    pub fn seeded(seed: impl Hash) -> Self {
        let mut dice = Self(0);
        seed.hash(&mut dice);
        dice
    }

    pub fn roll(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(GAMMA);
        mix(self.0)
    }

    pub fn below(&mut self, limit: u128) -> u128 {
        (u128::from(self.roll()) << 64 | u128::from(self.roll())) % limit
    }

    pub fn point_in(&mut self, grid: &Grid, tile: &Tile) -> Tile {
        let at: Vec<_> = grid
            .axes
            .iter()
            .zip(&tile.sides)
            .map(|(axis, &side)| self.value_on(axis, side))
            .collect();
        Tile::of_point(tile.part, &at)
    }

    /// A value of `side`: often an end, where bounds are tight, and else even by position or by width.
    fn value_on(&mut self, axis: &Axis, side: Side) -> Value {
        match (self.roll() % 8, axis.steps(side.lo, side.hi)) {
            (0, _) => side.lo,
            (1, _) => side.hi,
            (2 | 3, Some(steps)) => axis.advance(side.lo, self.below(steps.saturating_add(1))),
            _ => {
                let wide = Rounding::new(Format::WIDEST, Mode::Zero);
                let offset = wide.mul(wide.add(side.hi, -side.lo), self.fraction().into());
                axis.floor(wide.add(side.lo, offset).clamp(side.lo, side.hi))
            }
        }
    }

    pub fn fraction(&mut self) -> f64 {
        (self.roll() >> 11) as f64 / (1u64 << 53) as f64
    }
}

impl Hasher for Dice {
    fn write(&mut self, bytes: &[u8]) {
        for chunk in bytes.chunks(8) {
            self.0 = mix(self.0 ^ chunk.iter().fold(1, |word, &byte| word << 8 ^ u64::from(byte)));
        }
    }

    fn finish(&self) -> u64 {
        self.0
    }
}
