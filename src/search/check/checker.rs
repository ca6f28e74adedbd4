//! Choosing what is checked, and having a second engine repeat it.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use fastrand::Rng;

use super::mismatch::{bits, mismatch, place};
use crate::engine::{Job, Outcome, Points, Tally, Values, Whole};
use crate::error::Result;
use crate::number::Value;
use crate::plan::engines::{Chosen, Engines};
use crate::program::Program;
use crate::question::grid::Tile;
use crate::report::{Backend, Check};
use crate::search::random;
use crate::watch::Watch;

/// This many tiles are always sampled first, so that short runs are checked too.
const FIRST_SAMPLES: u32 = 8;

/// Decides what is checked. Samples are sized to cost a few percent of the time.
pub(crate) struct Checker<'a> {
    pub engines: Engines,
    pub original: &'a Arc<Program>,
    first_repeats: AtomicU32,
    first_replays: AtomicU32,
}

impl<'a> Checker<'a> {
    pub fn new(engines: Engines, original: &'a Arc<Program>) -> Self {
        Self {
            engines,
            original,
            first_repeats: FIRST_SAMPLES.into(),
            first_replays: FIRST_SAMPLES.into(),
        }
    }

    /// Runs a form of its program on the host, at the first point of each of these tiles.
    pub fn run_rows(
        &self,
        program: &Arc<Program>,
        points: &[Tile],
        watch: &Watch,
    ) -> Result<Whole> {
        let loading = program.arithmetic.nearest();
        let inputs =
            points.iter().flat_map(|point| &point.sides).map(|side| loading.round(side.lo));
        let points = Points::Rows(Values::new(loading.format, inputs));
        self.engines.host.run(&Job { program: Arc::clone(program), points }, watch)
    }

    /// How many of a job's `points` the second engine should repeat, at most.
    pub fn points_to_repeat(&self, points: u128, cost: u64, rng: &mut Rng) -> u128 {
        let Some(second) = &self.engines.second else { return 0 };
        if self.engines.check == Check::Full {
            return points;
        }
        // The work of one sample, and how many samples' worth of points go by for each one taken.
        let (sample_work, rarity) =
            if second.backend == Backend::Reference { (1 << 17, 8192.0) } else { (1 << 26, 128.0) };
        let sample = points.min((sample_work / u128::from(cost.max(1))).max(1));
        let chosen =
            take_one(&self.first_repeats) || rng.f64() * rarity * (sample as f64) < points as f64;
        if chosen { sample } else { 0 }
    }

    /// Whether to replay a point of a pruned tile, which took `bounding_cost` terms to bound and `work` to run.
    pub fn should_replay(&self, bounding_cost: u64, work: u64, rng: &mut Rng) -> bool {
        let rarity = match self.engines.check {
            Check::Off => return false,
            Check::Sample => 256.0,
            Check::Full => 16.0,
        };
        // Bounding a term takes about as long as running it on a fortieth of a full job.
        let effort = (bounding_cost * self.engines.main.engine.job_points() / 40 + work) as f64;
        let slowness =
            (self.engines.main.engine.job_points() / self.engines.host.engine.job_points()).max(1);
        take_one(&self.first_replays)
            || rng.f64() * rarity * ((slowness * self.original.cost()) as f64) < effort
    }

    /// As [`Self::repeat`], for a sample of the points of a job whose outputs are known. Returns the
    /// size of the sample.
    pub fn repeat_some(&self, job: &Job, outcome: &Outcome, watch: &Watch) -> Result<usize> {
        let (program, rng) = (Arc::clone(&job.program), &mut random::seeded(outcome.tally.digest));
        let sample = self.points_to_repeat(job.len() as u128, program.cost(), rng) as usize;
        let (Some(second), Some(outputs), 1..) = (&self.engines.second, &outcome.outputs, sample)
        else {
            return Ok(0);
        };
        if sample == job.len() {
            return self.repeat(job, outcome, watch).map(|()| sample);
        }
        let rows: Vec<_> = (0..sample).map(|_| rng.usize(..job.len())).collect();
        let mut inputs = vec![Value::ZERO; sample * program.inputs];
        rows.iter()
            .zip(inputs.chunks_mut(program.inputs))
            .for_each(|(&row, at)| job.point(row, at));
        let ours = outputs.gather(&rows, program.outputs());
        let points = Points::Rows(Values::new(program.arithmetic.format(), inputs));
        let some = Job { program, points };
        let theirs = second.run(&some, watch)?;
        self.compare(&some, &Outcome::new(&some, ours, theirs.tally.non_finite), &theirs.tally)?;
        Ok(sample)
    }

    /// Runs `job` on the second engine, and compares.
    pub fn repeat(&self, job: &Job, outcome: &Outcome, watch: &Watch) -> Result<()> {
        let Some(second) = &self.engines.second else { return Ok(()) };
        self.compare(job, outcome, &second.run(job, watch)?.tally)
    }

    /// Compares an outcome with the second engine's tally. If they differ, the job runs again to find
    /// out where, and no stop can hide that.
    pub fn compare(&self, job: &Job, outcome: &Outcome, right: &Tally) -> Result<()> {
        let Engines { main, second, .. } = &self.engines;
        let Some(second) = second.as_ref().filter(|_| outcome.tally != *right) else {
            return Ok(());
        };
        let run = |chosen: &Chosen| chosen.run(job, &Watch::default()).map(|again| again.outputs);
        let (ours, theirs) = (outcome.outputs.clone().map_or_else(|| run(main), Ok)?, run(second)?);
        let (main, second) = (main.backend, second.backend);
        let difference = (0..ours.len()).find(|&i| ours.get(i) != theirs.get(i)).map(|index| {
            let [ours, theirs] = [&ours, &theirs].map(|outputs| bits(job, outputs.get(index)));
            format!("{} is {ours} on {main}, but {theirs} on {second}", place(job, index))
        });
        let tallies =
            || format!("{main} and {second} sum up a tile as {:?} and {:?}", outcome.tally, right);
        Err(mismatch(difference.unwrap_or_else(tallies)))
    }
}

fn take_one(stock: &AtomicU32) -> bool {
    stock.fetch_update(Ordering::Relaxed, Ordering::Relaxed, |left| left.checked_sub(1)).is_ok()
}
