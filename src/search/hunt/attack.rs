//! A gradient attack on a claim. Each point picks one clause, and raises its lowest form.

use fastrand::Rng;

use super::ascent::Ascents;
use super::boundary::{self, Crossing};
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

/// The steps of the first attack. Each later one is longer by as many, up to the second number.
const STEPS: [usize; 2] = [16, 96];

/// What one ascent is after, and what it has met.
struct Pursuit {
    clause: Vec<Form>,
    /// The highest margin, and its point.
    best: (f64, Tile),
    /// The latest points at which the first of several forms was below zero, and was not.
    sides: [Option<Tile>; 2],
}

/// The best point that each ascent has reached, the best one last. They start from some of the
/// `leads`, and there were so many `earlier` attacks.
pub(super) fn attack(
    context: &Context,
    (tiles, leads): (&[Tile], &[Tile]),
    is_for_claim: bool,
    (earlier, rng): (usize, &mut Rng),
) -> Result<Vec<Tile>> {
    let (plan, watch) = (context.plan, &context.watch);
    let programs = Both { tested: &plan.named_orders()[0], ..plan.programs() };
    let each = context.checkers.as_ref().zip(programs);
    let Ok(mut steps) = each.try_map(|(checker, own)| Steps::new(checker, own, watch).ok_or(()))
    else {
        return Ok(Vec::new());
    };
    let (mut ascents, mut pursuits) =
        (Ascents::new(context, tiles, leads, rng), Vec::<Pursuit>::new());
    let has_won = |all: &[Pursuit]| is_for_claim && all.iter().any(|own| own.best.0 > 0.0);
    let length = STEPS[1].min(STEPS[0] * (earlier + 1));
    for step in 0..length {
        steps.as_mut().try_map(|own| own.run(&ascents.points, watch))?;
        let mut gradient = vec![[0.0; WIDTH]; plan.program.inputs];
        for (lane, point) in ascents.points.iter().enumerate() {
            let outputs = steps.as_ref().map(|own| own.outputs(lane));
            let signals =
                Signals::at(plan, point, outputs.as_ref().map(Vec::as_slice), is_for_claim);
            if step == 0 {
                let (clause, best) =
                    (signals.clause_to_aim_for(rng), (f64::NEG_INFINITY, point.clone()));
                pursuits.push(Pursuit { clause, best, sides: [None, None] });
            }
            if let Some(lowest) = pursuits[lane].meet(point, &signals) {
                aim(context, lowest, (lane, point), &mut steps, &mut gradient);
            }
        }
        if has_won(&pursuits) {
            break;
        }
        for own in steps.as_mut() {
            let pairs = gradient.as_flattened_mut().iter_mut().zip(own.gradient().as_flattened());
            pairs.for_each(|(sum, slope)| *sum += slope);
        }
        ascents.advance(&plan.grid, &gradient, [step, length]);
    }
    let crossings = pursuits.iter().zip(&ascents.tiles).filter_map(|(pursuit, tile)| {
        let [below, above] = pursuit.sides.clone();
        Some(Crossing { ends: [below?, above?], form: &pursuit.clause[0], tile })
    });
    let crossings = Vec::from_iter(crossings.filter(|_| !has_won(&pursuits)));
    let mut best = Vec::from_iter(boundary::close_in(context, crossings)?);
    best.extend(pursuits.into_iter().map(|pursuit| pursuit.best));
    best.sort_by(|a, b| a.0.total_cmp(&b.0));
    Ok(best.into_iter().map(|own| own.1).collect())
}

impl Pursuit {
    /// Takes note of a point, and gives the form that is lowest there.
    fn meet(&mut self, point: &Tile, signals: &Signals) -> Option<&Form> {
        let (margin, value) = (signals.margin(), |form: &Form| form.value(|own| signals.of(own)));
        if margin > self.best.0 {
            self.best = (margin, point.clone());
        }
        if let [first, _, ..] = &self.clause[..] {
            self.sides[usize::from(value(first) >= 0.0)] = Some(point.clone());
        }
        self.clause.iter().min_by(|a, b| value(a).total_cmp(&value(b)))
    }
}

/// Has the point in one lane aim to raise `form`. What no program computes goes straight to `gradient`.
fn aim(
    context: &Context,
    form: &Form,
    (lane, point): (usize, &Tile),
    steps: &mut Both<Steps>,
    gradient: &mut [Row],
) {
    for &(signal, Interval { lo: weight, .. }) in &form.terms {
        match signal {
            Signal::Output(k) => steps.tested.aim_at_output(lane, k, weight),
            Signal::Baseline(k) => {
                steps.baseline.iter_mut().for_each(|own| own.aim_at_output(lane, k, weight))
            }
            Signal::Input(k) => gradient[k][lane] += weight as f32,
            Signal::Target => {
                let slopes = gradient.iter_mut().zip(slopes_of_target(context, point));
                slopes.for_each(|(row, slope)| row[lane] += (weight * slope) as f32);
            }
            Signal::Allowance => {}
        }
    }
}

/// Those of a plane on a tiny box around `point`, or none.
fn slopes_of_target(Context { plan, watch, .. }: &Context, point: &Tile) -> Vec<f64> {
    let around = |x: f64| {
        let reach = x.abs().max(1e-3) * 1e-6;
        Interval { lo: x - reach, hi: x + reach }
    };
    let sides = point.sides.iter().map(|side| around(side.lo.to_f64()));
    let plane = || {
        let mut relaxation = Relaxation::new(sides, plan.grid.format, 0, watch)?;
        let node = relaxation.add_target(&plan.target.as_ref()?.target)?;
        relaxation.planes(&[node]).pop()
    };
    plane().map(|plane| plane.slopes).unwrap_or_default()
}
