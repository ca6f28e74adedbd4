//! A point that moves uphill.

use fastrand::Rng;

use crate::number::Value;
use crate::question::grid::{Grid, Side, Tile};

/// Steps run from half of a tile's width down to about 2 to the minus this.
const STEP_BINADES: f64 = 14.0;

#[derive(Clone)]
pub(super) struct Climber {
    point: Tile,
    /// The tile of the run that it stays in.
    tile: Tile,
    pub margin: f64,
    /// A way that probably leads uphill, in widths of its tile.
    heading: Vec<f64>,
    pub idle_generations: u32,
}

impl Climber {
    pub fn new(point: Tile, tile: Tile, margin: f64) -> Self {
        Self { heading: vec![0.0; point.sides.len()], point, tile, margin, idle_generations: 0 }
    }

    /// A point of the same tile: a step of a random size, along the heading or along some inputs.
    pub fn step(&self, grid: &Grid, rng: &mut Rng) -> Tile {
        let size = 0.5 * (-STEP_BINADES * rng.f64().powi(2)).exp2();
        let follows_heading = rng.u8(..4) == 0 && self.heading.iter().any(|&part| part != 0.0);
        let (moving_share, always) = (rng.f64(), rng.usize(..self.heading.len()));
        let mut point = self.point.clone();
        for (k, (side, whole)) in point.sides.iter_mut().zip(&self.tile.sides).enumerate() {
            let part = match follows_heading {
                true => self.heading[k],
                false if k == always || rng.f64() < moving_share => 2.0 * rng.f64() - 1.0,
                false => continue,
            };
            let moved = side.lo.to_f64() + size * part * width(*whole);
            if moved.is_finite() {
                let value = grid.axes[k].floor(Value::from(moved).clamp(whole.lo, whole.hi));
                *side = Side { lo: value, hi: value };
            }
        }
        point
    }

    pub fn move_to(&mut self, point: &Tile, margin: f64) {
        let sides = self.point.sides.iter().zip(&point.sides).zip(&self.tile.sides);
        let moves =
            sides.map(|((old, new), whole)| (new.lo.to_f64() - old.lo.to_f64()) / width(*whole));
        let moves: Vec<_> = moves.map(|part| if part.is_finite() { part } else { 0.0 }).collect();
        let longest = moves.iter().fold(f64::MIN_POSITIVE, |longest, part| longest.max(part.abs()));
        self.heading = moves.into_iter().map(|part| part / longest).collect();
        (self.point, self.margin, self.idle_generations) = (point.clone(), margin, 0);
    }
}

fn width(side: Side) -> f64 {
    side.hi.to_f64() - side.lo.to_f64()
}
