//! A gradient attack on a claim. Each point picks one clause, and raises its lowest form.

use fastrand::Rng;

use super::ascent::Ascents;
use super::gradient::Steps;
use super::margin::Signals;
use crate::bounds::linear::Relaxation;
use crate::bounds::matrix::{Row, WIDTH};
use crate::error::Result;
use crate::judge::{Form, Signal};
use crate::number::enclosure::Interval;
use crate::plan::Both;
use crate::question::grid::Tile;
use crate::search::context::Context;

/// Attacks are short at first, and each later one is longer by as much, up to the second number.
const STEPS: [usize; 2] = [16, 96];

/// The best point that each ascent has reached, the best one last. They start from some of the
/// `leads`, and this is the attack with this `number`.
pub(super) fn attack(
    context: &Context,
    (tiles, leads): (&[Tile], &[Tile]),
    is_for_claim: bool,
    (number, rng): (usize, &mut Rng),
) -> Result<Vec<Tile>> {
    let (plan, watch) = (context.plan, &context.watch);
    let programs =
        context.checkers.as_ref().zip(Both { tested: &plan.named_orders()[0], ..plan.programs() });
    let steps =
        programs.try_map(|(checker, program)| Steps::new(checker, program, watch).ok_or(()));
    let Ok(mut steps) = steps else { return Ok(Vec::new()) };
    let mut ascents = Ascents::new(context, tiles, leads, rng);
    let mut best =
        Vec::from_iter(ascents.points.iter().map(|own| (f64::NEG_INFINITY, own.clone())));
    let (length, mut clauses) = (STEPS[1].min(STEPS[0] * (number + 1)), Vec::<Vec<Form>>::new());
    for step in 0..length {
        steps.as_mut().try_map(|own| own.run(&ascents.points, watch))?;
        let mut gradient: Vec<Row> = vec![[0.0; WIDTH]; plan.program.inputs];
        for (lane, point) in ascents.points.iter().enumerate() {
            let outputs = steps.as_ref().map(|own| {
                Vec::from_iter(own.outputs().iter().map(|&value| own.value(lane, value as usize)))
            });
            let signals =
                Signals::at(plan, point, outputs.as_ref().map(|own| &own[..]), is_for_claim);
            let margin = signals.margin();
            if margin > best[lane].0 {
                best[lane] = (margin, point.clone());
            }
            if step == 0 {
                clauses.push(signals.clause_to_aim_for(rng));
            }
            let values = clauses[lane].iter().map(|form| (form.value(|own| signals.of(own)), form));
            let Some((_, lowest)) = values.min_by(|a, b| a.0.total_cmp(&b.0)) else { continue };
            for &(signal, Interval { lo: weight, .. }) in &lowest.terms {
                let aim =
                    |own: &mut Steps, k: usize| own.aim_at(lane, own.outputs()[k] as usize, weight);
                match signal {
                    Signal::Output(k) => aim(&mut steps.tested, k),
                    Signal::Baseline(k) => steps.baseline.iter_mut().for_each(|own| aim(own, k)),
                    Signal::Input(k) => gradient[k][lane] += weight as f32,
                    Signal::Target => {
                        let slopes = gradient.iter_mut().zip(slopes_of_target(context, point));
                        slopes.for_each(|(row, slope)| row[lane] += (weight * slope) as f32);
                    }
                    Signal::Allowance => {}
                }
            }
        }
        if is_for_claim && best.iter().any(|own| own.0 > 0.0) {
            break;
        }
        for own in steps.as_mut() {
            let pairs = gradient.as_flattened_mut().iter_mut().zip(own.gradient().as_flattened());
            pairs.for_each(|(sum, slope)| *sum += slope);
        }
        ascents.advance(&plan.grid, &gradient, [step, length]);
    }
    best.sort_by(|a, b| a.0.total_cmp(&b.0));
    Ok(best.into_iter().map(|own| own.1).collect())
}

/// Those of a plane on a tiny box around `point`, or none.
fn slopes_of_target(Context { plan, watch, .. }: &Context, point: &Tile) -> Vec<f64> {
    let around =
        |x: f64| Interval { lo: x - x.abs().max(1e-3) * 1e-6, hi: x + x.abs().max(1e-3) * 1e-6 };
    let sides = point.sides.iter().map(|side| around(side.lo.to_f64()));
    let plane = || {
        let mut relaxation = Relaxation::new(sides, plan.grid.format, 0, watch)?;
        let node = relaxation.add_target(&plan.target.as_ref()?.target)?;
        relaxation.planes(&[node]).pop()
    };
    plane().map(|plane| plane.slopes).unwrap_or_default()
}
