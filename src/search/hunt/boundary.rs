//! Closing in on a boundary, such as one between two classes, by bisection.
//!
//! A network and its baseline differ in class only in the sliver between their two boundaries. No
//! ascent lands there, but one that crosses it has a point on each side.

use super::margin::Signals;
use crate::error::Result;
use crate::judge::Form;
use crate::question::grid::Tile;
use crate::search::context::Context;
use crate::search::random;

/// Enough to bring two points as near together as values of fp32 can be.
const HALVINGS: usize = 26;

/// Two points of one tile: `form` is below zero at the first, and not at the second.
pub(super) struct Crossing<'a> {
    pub form: &'a Form,
    pub tile: &'a Tile,
    pub ends: [Tile; 2],
}

/// The point with the highest margin that it has met on the way, and that margin.
pub(super) fn close_in(
    context: &Context,
    mut crossings: Vec<Crossing>,
) -> Result<Option<(f64, Tile)>> {
    let (plan, mut best) = (context.plan, None::<(f64, Tile)>);
    for _ in 0..HALVINGS {
        let middle = |Crossing { tile, ends: [a, b], .. }: &Crossing| {
            let pairs = a.sides.iter().zip(&b.sides);
            let near = Vec::from_iter(pairs.map(|(a, b)| a.lo.to_f64().midpoint(b.lo.to_f64())));
            random::point_near(&plan.grid, tile, &near)
        };
        let middles = Vec::from_iter(crossings.iter().map(middle));
        let outputs = context.run_points(&plan.named_orders()[0], &middles, &context.watch)?;
        for ((crossing, middle), outputs) in crossings.iter_mut().zip(middles).zip(outputs.rows()) {
            let signals = Signals::at(plan, &middle, outputs, true);
            let (margin, value) = (signals.margin(), crossing.form.value(|own| signals.of(own)));
            if best.as_ref().is_none_or(|best| margin > best.0) {
                best = Some((margin, middle.clone()));
            }
            crossing.ends[usize::from(value >= 0.0)] = middle;
        }
        if best.as_ref().is_none_or(|best| best.0 > 0.0) {
            break;
        }
    }
    Ok(best)
}
