//! Counting the points at which something saturates, which leaves no trace in the outputs.

use super::proof;
use crate::error::Result;
use crate::number::{Arithmetic, Real, Value};
use crate::plan::{Plan, Settings};
use crate::question::Question;
use crate::question::grid::{Axis, Side, Tile};
use crate::search::goal::proof::Proof;
use crate::watch::Watch;

/// The points at which an input saturates as it is loaded, or an operation overflows. `None` if
/// the count was stopped.
pub(crate) fn count_saturated(
    question: &Question,
    (settings, watch): (&Settings, &Watch),
) -> Result<Option<u128>> {
    let trapping = question.network.arithmetic_or(question.arithmetic)?.trapping();
    let network = &question.network.changing_layers(Arithmetic::trapping);
    let mut plan =
        Plan::of_sweep(&Question { network, ..question.clone().arithmetic(trapping) }, watch)?;
    let loading = plan.program.arithmetic;
    let grid = &mut plan.grid;
    let all: u128 = grid.pieces.iter().map(|piece| grid.len(piece)).sum();
    let loadable = |piece: &Tile| {
        let sides = grid.axes.iter().zip(&piece.sides);
        let sides = sides.map(|(axis, &side)| unsaturated(axis, side, &loading));
        Some(Tile { part: piece.part, sides: sides.collect::<Option<_>>()? })
    };
    grid.pieces = grid.pieces.iter().filter_map(loadable).collect();
    let loaded: u128 = grid.pieces.iter().map(|piece| grid.len(piece)).sum();
    if loaded == 0 {
        return Ok(Some(all));
    }
    // With nothing to judge, a proof settles each region in which bounds show the sums to be finite.
    (plan.target, plan.property, plan.baseline) = (None, None, None);
    plan.asked.points = Some(loaded.into());
    Ok(proof::prove(
        &plan,
        Proof { counts_non_finite: true, ..Proof::default() },
        (settings, watch),
    )?
    .non_finite
    .map(|trapped| all - loaded + trapped))
}

/// The part of a finite side that loads without saturating, if there is any.
fn unsaturated(axis: &Axis, side: Side, arithmetic: &Arithmetic) -> Option<Side> {
    let fits = |value| arithmetic.load(&Real::of(value)).is_ok_and(|loaded| !loaded.overflowed);
    if fits(side.lo) && fits(side.hi) {
        return Some(side);
    }
    let count_while = |holds: &dyn Fn(Value) -> bool| {
        let (mut least, mut most) = (0, axis.len(side));
        while least < most {
            let middle = least.midpoint(most);
            if holds(axis.advance(side.lo, middle)) { least = middle + 1 } else { most = middle }
        }
        least
    };
    let start = count_while(&|value| value.is_negative() && !fits(value));
    let end = count_while(&|value| value.is_negative() || fits(value));
    let at = |steps| axis.advance(side.lo, steps);
    (start < end).then(|| Side { lo: at(start), hi: at(end - 1) })
}
