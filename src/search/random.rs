//! Seeded choices of what to sample.

use std::hash::{DefaultHasher, Hash, Hasher};

use fastrand::Rng;

use crate::number::{Format, Mode, Rounding, Value};
use crate::question::grid::{Axis, Grid, Side, Tile};

/// A generator that depends only on `seed`, so that a run samples the same tiles each time.
pub(crate) fn seeded(seed: impl Hash) -> Rng {
    let mut hasher = DefaultHasher::new();
    seed.hash(&mut hasher);
    Rng::with_seed(hasher.finish())
}

pub(crate) fn point_in(rng: &mut Rng, grid: &Grid, tile: &Tile) -> Tile {
    let sides = grid.axes.iter().zip(&tile.sides);
    let at: Vec<_> = sides.map(|(axis, &side)| value_on(rng, axis, side)).collect();
    Tile::of_point(tile.part, &at)
}

/// The point of `tile` that is at or just below `near`, which may be anywhere or NaN.
pub(crate) fn point_near(grid: &Grid, tile: &Tile, near: &[f64]) -> Tile {
    let on_side = |((axis, side), near): ((&Axis, &Side), &f64)| match near.is_nan() {
        true => side.lo,
        false => axis.floor(Value::from(*near).clamp(side.lo, side.hi)),
    };
    Tile::of_point(
        tile.part,
        &Vec::from_iter(grid.axes.iter().zip(&tile.sides).zip(near).map(on_side)),
    )
}

/// A value of `side`. It is often an end, since bounds are tightest there. Otherwise it is drawn
/// evenly from the side's values, or evenly from its width.
fn value_on(rng: &mut Rng, axis: &Axis, side: Side) -> Value {
    match (rng.u8(..8), axis.steps(side.lo, side.hi)) {
        (0, _) => side.lo,
        (1, _) => side.hi,
        (2 | 3, Some(steps)) => axis.advance(side.lo, rng.u128(..=steps)),
        _ => {
            let wide = Rounding::new(Format::WIDEST, Mode::Zero);
            let offset = wide.mul(wide.add(side.hi, -side.lo), rng.f64().into());
            axis.floor(wide.add(side.lo, offset).clamp(side.lo, side.hi))
        }
    }
}
