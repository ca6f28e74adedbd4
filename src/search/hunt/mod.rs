//! Hunting for the points with the highest margin: counterexamples, or the worst errors.
//!
//! A few climbers each try steps of all sizes, and move to the best. They start from the best of the
//! *leads*, which are the points at which the planes of open tiles peak, and of random points. With
//! many inputs, an [attack] along gradients improves the leads first. All of it runs the original
//! programs, so it sees their real roundings. Only speed depends on it.

mod ascent;
mod attack;
mod boundary;
mod climber;
mod gradient;
mod margin;
mod overflow;

use std::sync::Mutex;
use std::time::{Duration, Instant};

use fastrand::Rng;

use self::climber::Climber;
use self::margin::Signals;
use super::context::Context;
use super::random;
use super::region::{ByPlanes, Region};
use crate::error::Result;
use crate::question::grid::{Grid, Tile, affordable};
use crate::sync::lock;

/// The share of all threads' time that goes into the hunt.
const TIME_SHARE: f64 = 0.1;
const CLIMBERS: usize = 8;
/// A climber that has found nothing better for this many generations makes way for a new one.
const PATIENCE: u32 = 6;
/// The most points in a generation.
const MAX_POINTS: u64 = 512;
/// The most points of a generation that are judged exactly.
const JUDGED_POINTS: usize = 4;
/// With more inputs than this, random steps rarely go uphill, and gradients show the way.
const MANY_INPUTS: usize = 8;
/// The attacks then get this share of the hunt's time.
const SHARE_OF_ATTACKS: f64 = 0.8;

/// What a goal wants of the hunt.
#[derive(Clone, Copy, Default)]
pub(crate) struct Hunting {
    /// The generations that run before the first tile is looked at.
    pub first_generations: usize,
    /// Whether it goes on beside the walk.
    pub is_ongoing: bool,
    /// Whether margins count from the error that the claim allows, and not from 0.
    pub is_for_claim: bool,
}

pub(crate) struct Hunt {
    pub wanted: Hunting,
    /// The tiles of this run. A shard must report no point of another's.
    tiles: Vec<Tile>,
    started: Instant,
    leads: Mutex<Vec<Tile>>,
    population: Mutex<Population>,
}

struct Population {
    rng: Rng,
    climbers: Vec<Climber>,
    /// The best point that no climber has started from yet.
    next_start: Option<Climber>,
    spent: Duration,
    attacks: usize,
    spent_on_attacks: Duration,
}

impl Hunt {
    pub fn new(tiles: &[Tile], wanted: Hunting) -> Self {
        let population = Population {
            rng: random::seeded(0),
            climbers: Vec::new(),
            next_start: None,
            spent: Duration::ZERO,
            attacks: 0,
            spent_on_attacks: Duration::ZERO,
        };
        let (started, population) = (Instant::now(), Mutex::new(population));
        Self { wanted, tiles: tiles.to_vec(), started, leads: Mutex::default(), population }
    }

    /// Takes leads from what planes have left open of `region`.
    pub fn take_leads(&self, grid: &Grid, Region { task, by_planes, .. }: &Region) {
        match by_planes {
            _ if !self.wanted.is_ongoing => {}
            ByPlanes::Open(part) => {
                self.suggest(grid, &task.tile, &part.peak);
                self.suggest(grid, &task.tile, &part.middle());
            }
            ByPlanes::Splitting(Some(peak)) => self.suggest(grid, &task.tile, peak),
            ByPlanes::Splitting(None) | ByPlanes::Clear | ByPlanes::Unknown => {}
        }
    }

    /// Offers the point of `tile` that is at or just below `near`.
    fn suggest(&self, grid: &Grid, tile: &Tile, near: &[f64]) {
        let (point, mut leads) = (random::point_near(grid, tile, near), lock(&self.leads));
        if leads.len() < affordable(MAX_POINTS as usize, near.len()) {
            leads.push(point);
        }
    }

    /// Runs a generation, unless the hunt has had its share of the time or another thread is at it.
    pub fn run_if_due(&self, context: &Context) -> Result<()> {
        let population = self.wanted.is_ongoing.then(|| self.population.try_lock());
        let Some(Ok(mut population)) = population else { return Ok(()) };
        let due = self.started.elapsed().mul_f64(TIME_SHARE * context.engines().threads as f64);
        if population.spent <= due { population.advance(context, self) } else { Ok(()) }
    }

    /// Runs one generation. Only records are kept, since a walk counts each point in its turn.
    pub fn run(&self, context: &Context) -> Result<()> {
        if self.tiles.is_empty() { Ok(()) } else { lock(&self.population).advance(context, self) }
    }

    /// Runs generations until no lead is left untried, and a few more for the climbers.
    pub fn follow_leads(&self, context: &Context) -> Result<()> {
        while !lock(&self.leads).is_empty() {
            lock(&self.population).climb(context, self)?;
        }
        (0..PATIENCE).try_for_each(|_| self.run(context))
    }
}

impl Population {
    fn advance(&mut self, context: &Context, hunt: &Hunt) -> Result<()> {
        let began = Instant::now();
        match &context.plan.overflows {
            Some(_) if self.spent.is_zero() => overflow::try_corners(context, &hunt.tiles)?,
            Some(overflows) => overflow::ascend(context, overflows, &hunt.tiles, &mut self.rng)?,
            None => {
                self.attack_if_due(context, hunt)?;
                self.climb(context, hunt)?;
            }
        }
        self.spent += began.elapsed().max(Duration::from_nanos(1));
        Ok(())
    }

    fn attack_if_due(&mut self, context: &Context, hunt: &Hunt) -> Result<()> {
        let is_due = self.spent_on_attacks <= self.spent.mul_f64(SHARE_OF_ATTACKS);
        if is_due && context.plan.grid.axes.len() > MANY_INPUTS {
            let (began, leads) = (Instant::now(), lock(&hunt.leads).clone());
            let (starts, turn) = ((&hunt.tiles[..], &leads[..]), (self.attacks, &mut self.rng));
            let found = attack::attack(context, starts, hunt.wanted.is_for_claim, turn)?;
            lock(&hunt.leads).extend(found.into_iter().rev().take(JUDGED_POINTS).rev());
            self.attacks += 1;
            self.spent_on_attacks += began.elapsed();
        }
        Ok(())
    }

    /// Runs and judges the climbers' steps, the latest leads and some random points.
    fn climb(&mut self, context: &Context, hunt: &Hunt) -> Result<()> {
        let (plan, grid) = (context.plan, &context.plan.grid);
        let orders = plan.named_orders();
        let size = (context.points_at_once() / orders.len() as u64).clamp(2, MAX_POINTS);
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
            let tile = &hunt.tiles[self.rng.usize(..hunt.tiles.len())];
            random::point_in(&mut self.rng, grid, tile)
        };
        let random_points: Vec<_> =
            (0..size.saturating_sub(points.len()).max(size / 8).max(1)).map(random_point).collect();
        points.extend(random_points);

        // Where the order of sums is open, each point counts in the order that is worst for it.
        let outputs: Vec<_> = orders
            .iter()
            .map(|order| context.run_points(order, &points, &context.watch))
            .collect::<Result<_>>()?;
        let in_worst_order = |(row, point): (usize, &Tile)| {
            let each = outputs.iter().map(|outputs| outputs.row(row));
            let signals = |outputs| Signals::at(plan, point, outputs, hunt.wanted.is_for_claim);
            let each = each.map(|outputs| (signals(outputs).margin(), outputs));
            each.max_by(|a, b| a.0.total_cmp(&b.0))
        };
        let (margins, outputs): (Vec<_>, Vec<_>) =
            points.iter().enumerate().filter_map(in_worst_order).unzip();

        let mut ranked: Vec<_> = (0..points.len()).collect();
        ranked.sort_by(|&a, &b| margins[b].total_cmp(&margins[a]));
        let mut findings = context.records().findings();
        for (rank, &row) in ranked.iter().enumerate().take(JUDGED_POINTS) {
            if rank == 0 || margins[row] >= 0.0 {
                plan.judge_point(&points[row], outputs[row], &mut findings)?;
            }
        }
        context.keep(findings);

        for (climber, tried) in self.climbers.iter_mut().zip((0..climbed).step_by(steps)) {
            let best = (tried..tried + steps)
                .max_by(|&a, &b| margins[a].total_cmp(&margins[b]))
                .unwrap_or(tried);
            climber.idle_generations += 1;
            if margins[best] > climber.margin {
                climber.move_to(&points[best], margins[best]);
            }
        }
        let newcomer = ranked.into_iter().find(|&row| row >= climbed);
        self.recruit(newcomer.and_then(|row| {
            let point = points.swap_remove(row);
            let tile = hunt.tiles.iter().find(|tile| tile.contains(&point))?;
            Some(Climber::new(point, tile.clone(), margins[row]))
        }));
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
