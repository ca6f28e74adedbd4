//! The cross-check: a second engine repeats jobs, and pruned points are replayed unpruned.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use fastrand::Rng;

use super::engines::{Chosen, Engines};
use super::random;
use crate::engine::{Job, Outcome, Points, Tally, Values};
use crate::error::{Error, ErrorKind, Result, refuse};
use crate::number::{Arithmetic, Extent, Value};
use crate::program::Program;
use crate::question::grid::affordable;
use crate::report::{Backend, Check};

/// This many tiles are always sampled first, so that short runs are checked too.
const FIRST_SAMPLES: u32 = 8;
/// Replayed points go to the engine in batches of this many.
const REPLAY_ROWS: usize = 128;

/// Decides what is checked. Samples are sized to cost a few percent of the time.
pub(crate) struct Checker<'a> {
    pub engines: Engines,
    pub original: &'a Arc<Program>,
    first_repeats: AtomicU32,
    first_replays: AtomicU32,
}

/// Points whose outputs came from a shortened program, waiting for the original one.
#[derive(Default)]
pub(crate) struct Replays {
    inputs: Vec<Value>,
    /// What each output was taken to be, or to lie within.
    outputs: Vec<Extent>,
    /// How many of them are surely non-finite, and how many may be.
    non_finite: [u64; 2],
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

    /// Whether to replay a point of a pruned tile, which took `bounded` terms to bound and `work` to run.
    pub fn should_replay(&self, bounded: u64, work: u64, rng: &mut Rng) -> bool {
        let rarity = match self.engines.check {
            Check::Off => return false,
            Check::Sample => 256.0,
            Check::Full => 16.0,
        };
        // Bounding a term takes about as long as running it on a fortieth of a full job.
        let effort = (bounded * self.engines.main.engine.job_points() / 40 + work) as f64;
        let slowness =
            (self.engines.main.engine.job_points() / self.engines.host.engine.job_points()).max(1);
        take_one(&self.first_replays)
            || rng.f64() * rarity * ((slowness * self.original.cost()) as f64) < effort
    }

    /// Compares an outcome with the second engine's tally. If they differ, the job runs again to find
    /// out where.
    pub fn compare(&self, job: &Job, outcome: &Outcome, right: &Tally) -> Result<()> {
        if outcome.tally == *right {
            return Ok(());
        }
        self.repeat(job, outcome)?;
        Err(mismatch("the second engine gives two results for one tile".to_owned()))
    }

    /// As [`Self::repeat`], for a sample of the points of a job whose outputs are known. Returns the
    /// size of the sample.
    pub fn repeat_some(&self, job: &Job, outcome: &Outcome) -> Result<usize> {
        let (program, rng) = (Arc::clone(&job.program), &mut random::seeded(outcome.tally.digest));
        let sample = self.points_to_repeat(job.len() as u128, program.cost(), rng) as usize;
        let (Some(second), Some(outputs), 1..) = (&self.engines.second, &outcome.outputs, sample)
        else {
            return Ok(0);
        };
        if sample == job.len() {
            return self.repeat(job, outcome).map(|()| sample);
        }
        let rows: Vec<_> = (0..sample).map(|_| rng.usize(..job.len())).collect();
        let mut inputs = vec![Value::ZERO; sample * program.inputs];
        rows.iter()
            .zip(inputs.chunks_mut(program.inputs))
            .for_each(|(&row, at)| job.point(row, at));
        let ours = outputs.gather(&rows, program.outputs());
        let points = Points::Rows(Values::new(program.arithmetic.format(), inputs));
        let some = Job { program, points };
        let theirs = run_one(second, &some)?;
        self.compare(&some, &Outcome::new(&some, ours, theirs.tally.non_finite), &theirs.tally)?;
        Ok(sample)
    }

    /// Runs `job` on the second engine, and compares.
    pub fn repeat(&self, job: &Job, outcome: &Outcome) -> Result<()> {
        let Some(second) = &self.engines.second else { return Ok(()) };
        let theirs = run_one(second, job)?;
        if theirs.tally == outcome.tally {
            return Ok(());
        }
        let main = &self.engines.main;
        let ours = outcome
            .outputs
            .clone()
            .map_or_else(|| run_one(main, job).map(|again| again.outputs), Ok)?;
        let (main, second) = (main.backend, second.backend);
        let difference =
            (0..ours.len()).find(|&i| ours.get(i) != theirs.outputs.get(i)).map(|index| {
                let [ours, theirs] =
                    [&ours, &theirs.outputs].map(|outputs| bits(job, outputs.get(index)));
                format!("{} is {ours} on {main}, but {theirs} on {second}", place(job, index))
            });
        let tallies = || {
            format!(
                "{main} and {second} sum up a tile as {:?} and {:?}",
                outcome.tally, theirs.tally
            )
        };
        Err(mismatch(difference.unwrap_or_else(tallies)))
    }

    /// Queues a point of the grid. Returns how many were replayed now.
    pub fn replay(
        &self,
        queue: &mut Replays,
        inputs: impl Iterator<Item = Value>,
        outputs: impl Iterator<Item = Extent>,
        non_finite: Option<bool>,
    ) -> Result<u128> {
        let loading = self.original.arithmetic.nearest();
        queue.inputs.extend(inputs.map(|input| loading.round(input)));
        queue.outputs.extend(outputs);
        queue.non_finite[0] += u64::from(non_finite == Some(true));
        queue.non_finite[1] += u64::from(non_finite != Some(false));
        let width = self.original.inputs;
        if queue.inputs.len() >= affordable(REPLAY_ROWS, width) * width {
            self.finish_replays(queue)
        } else {
            Ok(0)
        }
    }

    /// Replays all that is queued, and returns how many points that was.
    pub fn finish_replays(&self, queue: &mut Replays) -> Result<u128> {
        let Replays { inputs, outputs, non_finite: [least, most] } = std::mem::take(queue);
        if inputs.is_empty() {
            return Ok(0);
        }
        let format = self.original.arithmetic.format();
        let job = Job {
            program: Arc::clone(self.original),
            points: Points::Rows(Values::new(format, inputs)),
        };
        let replayed = run_one(&self.engines.host, &job)?;
        let original = |index| Extent::of(replayed.outputs.get(index));
        if let Some(index) =
            (0..outputs.len()).find(|&i| outputs[i].join(original(i)) != outputs[i])
        {
            let Extent { min, max, .. } = outputs[index];
            let pruned = outputs[index]
                .single()
                .map_or(format!("from {min} to {max}"), |value| bits(&job, value));
            let (place, original) = (place(&job, index), bits(&job, replayed.outputs.get(index)));
            return Err(mismatch(format!(
                "{place} is {pruned} after pruning, but {original} without"
            )));
        }
        if !(least..=most).contains(&replayed.tally.non_finite) {
            return Err(mismatch(
                "the pruned network and the original are non-finite at different points".to_owned(),
            ));
        }
        Ok(job.len() as u128)
    }
}

/// An outcome that surely has its outputs.
pub(crate) struct Whole {
    pub tally: Tally,
    pub outputs: Values,
}

impl TryFrom<Outcome> for Whole {
    type Error = Error;

    fn try_from(Outcome { tally, outputs }: Outcome) -> Result<Self> {
        Ok(Self {
            tally,
            outputs: outputs.ok_or_else(|| Error::device("an engine returned no outputs"))?,
        })
    }
}

impl From<Whole> for Outcome {
    fn from(Whole { tally, outputs }: Whole) -> Self {
        Self { tally, outputs: Some(outputs) }
    }
}

pub(crate) fn run_one(chosen: &Chosen, job: &Job) -> Result<Whole> {
    let outcome = chosen.engine.run(std::slice::from_ref(job), &|_, _| true)?.pop();
    outcome.ok_or_else(|| Error::device("an engine skipped a job"))?.try_into()
}

/// An unbounded format has no infinities, so a non-finite point has no result.
pub(crate) fn check_exponents(arithmetic: &Arithmetic, non_finite: u64) -> Result<()> {
    if non_finite > 0 && !arithmetic.format().is_bounded() {
        refuse!(
            "a step has no result in {arithmetic}: it divides by zero, is undefined, or has an exponent \
             beyond ±{}; use a format with infinities and NaN, such as pPqQ",
            Value::MAX_EXPONENT
        );
    }
    Ok(())
}

pub(crate) fn mismatch(what: String) -> Error {
    Error::new(
        ErrorKind::Mismatch,
        format!(
            "mismatch: {what}. No result can be trusted; please report this, with the output of `everyfloat probe`"
        ),
    )
}

fn take_one(stock: &AtomicU32) -> bool {
    stock.fetch_update(Ordering::Relaxed, Ordering::Relaxed, |left| left.checked_sub(1)).is_ok()
}

/// Names the output at `index` among those of `job`.
fn place(job: &Job, index: usize) -> String {
    let width = job.program.outputs();
    let mut point = vec![Value::ZERO; job.program.inputs];
    job.point(index / width, &mut point);
    let at: Vec<_> = point.iter().map(Value::to_string).collect();
    format!("at the input {}, output {}", at.join(","), index % width)
}

fn bits(job: &Job, value: Value) -> String {
    let pattern = job.program.output_format.bit_pattern(value);
    pattern.map_or(value.to_string(), |bits| format!("{value} (bits {bits:#x})"))
}
