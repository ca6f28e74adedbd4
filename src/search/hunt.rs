//! Hunting for the points with the highest margin: counterexamples, or the worst errors.
//!
//! A few climbers each try steps of all sizes, and move to the best. They start from the best of the
//! *leads*, which are the points at which the planes of open tiles peak, and of random points. All
//! of it runs the original programs, so it sees their real roundings. Only speed depends on it.

use std::sync::Mutex;
use std::time::{Duration, Instant};

use fastrand::Rng;

use super::frontier::lock;
use super::linearized::Linearized;
use super::random;
use super::region::Task;
use super::walk::Shared;
use crate::error::Result;
use crate::judge::{Form, Signal};
use crate::number::Value;
use crate::number::enclosure::Interval;
use crate::question::grid::{Grid, Side, Tile, affordable};

/// The share of all threads' time that goes into the hunt.
const TIME_SHARE: f64 = 0.1;
const CLIMBERS: usize = 8;
/// A climber that has found nothing better for this many generations makes way for a new one.
const PATIENCE: u32 = 6;
/// The most points in a generation.
const MAX_POINTS: u64 = 512;
/// The most points of a generation that are judged exactly.
const JUDGED_POINTS: usize = 4;
/// Steps run from half of a ground's width down to about 2 to the minus this.
const STEP_BINADES: f64 = 14.0;
/// With more inputs than this, random steps rarely go uphill, and planes show the way.
const MANY_INPUTS: usize = 8;

pub(crate) struct Hunt {
    /// The tiles of this run. A shard must report no point of another's.
    grounds: Vec<Tile>,
    started: Instant,
    leads: Mutex<Vec<Tile>>,
    party: Mutex<Party>,
}

struct Party {
    rng: Rng,
    climbers: Vec<Climber>,
    /// The best point that no climber has started from yet.
    next_start: Option<Climber>,
    spent: Duration,
}

#[derive(Clone)]
struct Climber {
    point: Tile,
    /// The tile of the run that it stays in.
    ground: Tile,
    margin: f64,
    /// A way that probably leads uphill, in widths of its ground.
    heading: Vec<f64>,
    idle_generations: u32,
}

impl Hunt {
    pub fn new(grounds: &[Tile]) -> Self {
        let party = Party {
            rng: random::seeded(0),
            climbers: Vec::new(),
            next_start: None,
            spent: Duration::ZERO,
        };
        let (started, party) = (Instant::now(), Mutex::new(party));
        Self { grounds: grounds.to_vec(), started, leads: Mutex::default(), party }
    }

    /// Offers the point of `tile` that is at or just below `near`.
    pub fn suggest(&self, grid: &Grid, tile: &Tile, near: &[f64]) {
        let sides = grid.axes.iter().zip(&tile.sides).zip(near);
        let at: Vec<_> = sides
            .map(|((axis, side), &near)| axis.floor(Value::from(near).clamp(side.lo, side.hi)))
            .collect();
        let mut leads = lock(&self.leads);
        if leads.len() < affordable(MAX_POINTS as usize, at.len()) {
            leads.push(Tile::of_point(tile.part, &at));
        }
    }

    /// Runs a generation, unless the hunt has had its share of the time or another thread is at it.
    pub fn run_if_due(&self, shared: &Shared) -> Result<()> {
        let Ok(mut party) = self.party.try_lock() else { return Ok(()) };
        let due = self.started.elapsed().mul_f64(TIME_SHARE * shared.engines().threads as f64);
        if party.spent <= due { party.advance(shared, self) } else { Ok(()) }
    }

    /// Runs one generation. Only records are kept, since a walk counts each point in its turn.
    pub fn run(&self, shared: &Shared) -> Result<()> {
        if self.grounds.is_empty() { Ok(()) } else { lock(&self.party).advance(shared, self) }
    }

    /// Runs generations until no lead is left untried, and a few more for the climbers.
    pub fn follow_leads(&self, shared: &Shared) -> Result<()> {
        while !lock(&self.leads).is_empty() {
            self.run(shared)?;
        }
        (0..PATIENCE).try_for_each(|_| self.run(shared))
    }
}

impl Party {
    fn advance(&mut self, shared: &Shared, hunt: &Hunt) -> Result<()> {
        let (plan, grid, began) = (shared.plan, &shared.plan.grid, Instant::now());
        let orders = plan.named_orders();
        let size = (shared.points_at_once() / orders.len() as u64).clamp(2, MAX_POINTS);
        let size = affordable(size as usize, grid.axes.len()).max(2);
        let steps = size / 2 / CLIMBERS + 1;
        let mut points = Vec::with_capacity(size + CLIMBERS);
        for climber in &self.climbers {
            points.extend((0..steps).map(|_| climber.step(grid, &mut self.rng)));
        }
        let climbed = points.len();
        let mut leads = lock(&hunt.leads);
        let taken = leads.len().saturating_sub(size / 2);
        points.extend(leads.drain(taken..));
        drop(leads);
        let random_point = |_| {
            let ground = &hunt.grounds[self.rng.usize(..hunt.grounds.len())];
            random::point_in(&mut self.rng, grid, ground)
        };
        let random_points: Vec<_> =
            (0..size.saturating_sub(points.len()).max(size / 8).max(1)).map(random_point).collect();
        points.extend(random_points);

        // Where the order of sums is open, each point counts in the order that is worst for it.
        let outputs: Vec<_> =
            orders.iter().map(|order| shared.run_points(order, &points)).collect::<Result<_>>()?;
        let in_worst_order = |(row, point): (usize, &Tile)| {
            let each = outputs.iter().map(|outputs| outputs.row(row));
            let each = each.map(|outputs| (margin(shared, point, outputs).0, outputs));
            each.max_by(|a, b| a.0.total_cmp(&b.0))
        };
        let (margins, outputs): (Vec<_>, Vec<_>) =
            points.iter().enumerate().filter_map(in_worst_order).unzip();

        let mut ranked: Vec<_> = (0..points.len()).collect();
        ranked.sort_by(|&a, &b| margins[b].total_cmp(&margins[a]));
        let mut findings = shared.records().findings();
        for (rank, &row) in ranked.iter().enumerate().take(JUDGED_POINTS) {
            if rank == 0 || margins[row] >= 0.0 {
                plan.judge_point(&points[row], outputs[row], &mut findings)?;
            }
        }
        shared.keep(findings);

        for (climber, tried) in self.climbers.iter_mut().zip((0..climbed).step_by(steps)) {
            let best = (tried..tried + steps)
                .max_by(|&a, &b| margins[a].total_cmp(&margins[b]))
                .unwrap_or(tried);
            climber.idle_generations += 1;
            if margins[best] > climber.margin {
                climber.move_to(&points[best], margins[best]);
                if grid.axes.len() > MANY_INPUTS && best == ranked[0] {
                    let form = margin(shared, &points[best], outputs[best]).1;
                    form.into_iter().for_each(|form| climber.head_uphill(shared, form));
                }
            }
        }
        let newcomer = ranked.into_iter().find(|&row| row >= climbed);
        self.recruit(newcomer.and_then(|row| {
            let point = points.swap_remove(row);
            let ground = hunt.grounds.iter().find(|ground| ground.contains(&point))?;
            Some(Climber::new(point, ground.clone(), margins[row]))
        }));
        self.spent += began.elapsed();
        Ok(())
    }

    /// Replaces a climber that is stuck, or the lowest if `newcomer` is above them all.
    fn recruit(&mut self, newcomer: Option<Climber>) {
        let by_margin = |a: &Climber, b: &Climber| a.margin.total_cmp(&b.margin);
        self.climbers.retain(|climber| climber.idle_generations < PATIENCE);
        self.next_start = self.next_start.take().into_iter().chain(newcomer).max_by(by_margin);
        let Some(start) = &self.next_start else { return };
        if self.climbers.iter().all(|climber| climber.margin < start.margin) {
            self.climbers.sort_by(|a, b| by_margin(b, a));
            self.climbers.truncate(CLIMBERS - 1);
        }
        if self.climbers.len() < CLIMBERS {
            self.climbers.extend(self.next_start.take());
        }
    }
}

impl Climber {
    fn new(point: Tile, ground: Tile, margin: f64) -> Self {
        Self { heading: vec![0.0; point.sides.len()], point, ground, margin, idle_generations: 0 }
    }

    /// A point of the same ground: a step of a random size, along the heading or along some inputs.
    fn step(&self, grid: &Grid, rng: &mut Rng) -> Tile {
        let size = 0.5 * (-STEP_BINADES * rng.f64().powi(2)).exp2();
        let follows_heading = rng.u8(..4) == 0 && self.heading.iter().any(|&part| part != 0.0);
        let (moving_share, always) = (rng.f64(), rng.usize(..self.heading.len()));
        let mut point = self.point.clone();
        for (k, (side, whole)) in point.sides.iter_mut().zip(&self.ground.sides).enumerate() {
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

    fn move_to(&mut self, point: &Tile, margin: f64) {
        let sides = self.point.sides.iter().zip(&point.sides).zip(&self.ground.sides);
        let moves =
            sides.map(|((old, new), whole)| (new.lo.to_f64() - old.lo.to_f64()) / width(*whole));
        let moves: Vec<_> = moves.map(|part| if part.is_finite() { part } else { 0.0 }).collect();
        let longest = moves.iter().fold(f64::MIN_POSITIVE, |longest, part| longest.max(part.abs()));
        self.heading = moves.into_iter().map(|part| part / longest).collect();
        (self.point, self.margin, self.idle_generations) = (point.clone(), margin, 0);
    }

    /// Heads for the corner at which `form` is highest, going by its plane on a small box.
    fn head_uphill(&mut self, shared: &Shared, form: &Form) {
        let (plan, mut tile) = (shared.plan, self.point.clone());
        let wholes = plan.grid.axes.iter().zip(&self.ground.sides);
        for (side, (axis, whole)) in tile.sides.iter_mut().zip(wholes) {
            let at = |share: f64| {
                let near = Value::from(side.lo.to_f64() + share * width(*whole));
                axis.floor(near.clamp(whole.lo, whole.hi))
            };
            *side = Side { lo: at(-1e-3).min(side.lo), hi: at(1e-3).max(side.hi) };
        }
        if let (_, Some(mut linearized)) = Linearized::new(plan, Task::whole(plan, tile))
            && let Some(node) = linearized.add_form(form, 0.0)
        {
            let slopes = linearized.relaxation.planes(&[node]).swap_remove(0).slopes;
            self.heading = slopes
                .into_iter()
                .map(|slope| if slope == 0.0 { 0.0 } else { slope.signum() })
                .collect();
        }
    }
}

fn width(side: Side) -> f64 {
    side.hi.to_f64() - side.lo.to_f64()
}

/// How near a point is to violating the claim, roughly, and the form that limits that. It is
/// infinite where only an exact look can tell: at a value that isn't finite in `f64`.
fn margin<'a>(
    shared: &Shared<'a>,
    point: &Tile,
    outputs: super::Both<&[Value]>,
) -> (f64, Option<&'a Form>) {
    let plan = shared.plan;
    let target = plan.target.as_ref().map_or(Interval::UNKNOWN, |judge| judge.enclose(point));
    let allowance = shared.goal.hunted_allowance(plan, target);
    let signal = |signal| match signal {
        Signal::Input(k) => point.sides[k].lo.to_f64(),
        Signal::Output(k) => outputs.tested[k].to_f64(),
        Signal::Baseline(k) => outputs.baseline.map_or(f64::NAN, |theirs| theirs[k].to_f64()),
        Signal::Target => target.lo,
        Signal::Allowance => allowance,
    };
    let (margin, form) = plan.unsafe_case_in_box(point.part).margin(signal);
    let is_finite = plan.watched().all(|k| outputs.iter().all(|outputs| outputs[k].is_finite()));
    (if is_finite && !margin.is_nan() { margin } else { f64::INFINITY }, form)
}
