//! A batch of points, each of which follows a gradient within its tile.

use fastrand::Rng;

use crate::bounds::matrix::{Row, WIDTH};
use crate::number::Value;
use crate::question::grid::{Grid, Side, Tile, affordable};
use crate::search::context::Context;
use crate::search::random;

/// The first stride and the last, in widths of the tile.
const STRIDES: [f64; 2] = [0.5, 0.004];
/// The share of the earlier gradients, and of their squares, that a step keeps.
const MEMORY: f32 = 0.7;
/// A batch has as many points as the host runs in so many milliseconds, if that is fewer.
const MILLISECONDS: u64 = 16;

pub(super) struct Ascents<'a> {
    pub points: Vec<Tile>,
    pub tiles: Vec<&'a Tile>,
    /// For each input of each point: where it is before it is rounded to the grid, and the means of
    /// its slopes and of their squares.
    courses: Vec<(f64, f32, f32)>,
}

impl<'a> Ascents<'a> {
    /// From some of the `leads`, and otherwise from random points of the `tiles`.
    pub fn new(context: &Context, tiles: &'a [Tile], leads: &[Tile], rng: &mut Rng) -> Self {
        let grid = &context.plan.grid;
        let count = (MILLISECONDS * context.points_at_once()).min(WIDTH as u64) as usize;
        let count = affordable(count, grid.axes.len()).max(1);
        let led = leads.iter().rev().take(count / 2).filter_map(|lead| {
            Some((lead.clone(), tiles.iter().find(|tile| tile.contains(lead))?))
        });
        let random = std::iter::repeat_with(|| {
            let tile = &tiles[rng.usize(..tiles.len())];
            (random::point_in(rng, grid, tile), tile)
        });
        let (points, tiles): (Vec<_>, _) = led.chain(random).take(count).unzip();
        let sides = points.iter().flat_map(|point| &point.sides);
        let courses = sides.map(|side| (side.lo.to_f64(), 0.0, 0.0)).collect();
        Self { points, tiles, courses }
    }

    /// Takes a step of so many `steps`. An input whose slope keeps its sign moves by a full stride,
    /// and one that swings across a ridge by less.
    pub fn advance(&mut self, grid: &Grid, gradient: &[Row], [step, steps]: [usize; 2]) {
        let stride =
            STRIDES[0] * (STRIDES[1] / STRIDES[0]).powf((step as f64 / steps as f64).powi(2));
        let each =
            self.points.iter_mut().zip(&self.tiles).zip(self.courses.chunks_mut(gradient.len()));
        for (lane, ((point, tile), courses)) in each.enumerate() {
            for (k, (at, mean, square)) in courses.iter_mut().enumerate() {
                let (slope, whole) = (gradient[k][lane], tile.sides[k]);
                let (lo, hi) = (whole.lo.to_f64(), whole.hi.to_f64());
                let keeps = if step == 0 { 0.0 } else { MEMORY };
                *mean = keeps * *mean + (1.0 - keeps) * slope;
                *square = keeps * *square + (1.0 - keeps) * slope * slope;
                let moved = *at + stride * (hi - lo) * f64::from(*mean / square.sqrt());
                if moved.is_finite() && moved.clamp(lo, hi) != *at {
                    *at = moved.clamp(lo, hi);
                    let value = grid.axes[k].floor(Value::from(*at).clamp(whole.lo, whole.hi));
                    point.sides[k] = Side { lo: value, hi: value };
                }
            }
        }
    }
}
