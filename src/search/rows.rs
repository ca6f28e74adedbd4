//! Running a network on given rows, cross-checked, and pruned where it was built from faces.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Instant;

use rayon::prelude::*;

use super::check::{Checker, Replays, check_exponents};
use super::random;
use crate::bounds::{Shortened, median_face};
use crate::engine::{Job, Points, Request, Values, Whole};
use crate::error::Result;
use crate::number::{Extent, Value};
use crate::plan::engines::bytes_to_run;
use crate::plan::{Engines, Settings};
use crate::program::Program;
use crate::report::Run;
use crate::sync::thread_pool;
use crate::watch::Watch;

/// Smaller programs are not worth shortening.
const MIN_PRUNED_COST: u64 = 2048;

pub(crate) struct RowOutputs {
    /// A row of outputs for each row of inputs.
    pub outputs: Values,
    pub non_finite: u128,
    pub run: Run,
}

/// Rows that share a program.
struct Group<'a> {
    rows: &'a [usize],
    network: Shortened,
    /// What bounding them cost, if they were pruned.
    bounding_cost: Option<u64>,
    /// Whether the second engine repeats them.
    repeated: bool,
}

struct Runner<'a> {
    inputs: &'a Values,
    width: usize,
    checker: Checker<'a>,
    prunes: bool,
    watch: &'a Watch,
    /// The rows that have been run.
    done: AtomicU64,
}

/// Runs `program` on loaded `inputs`, a row after another. Being stopped is an error.
pub(crate) fn run_rows(
    program: &Arc<Program>,
    inputs: &Values,
    settings: &Settings,
    watch: &Watch,
) -> Result<RowOutputs> {
    let (started, rows) = (Instant::now(), inputs.len() / program.inputs);
    let engines = Engines::open(program, rows as f64 * program.cost() as f64, settings, watch)?;
    let engines = engines.fitted(bytes_to_run(program), watch)?;
    let checker = Checker::new(engines.clone(), program);
    // Without a face anywhere, no time goes into looking at the rows.
    let anywhere = vec![Extent::between(-Value::INFINITY, Value::INFINITY); program.inputs];
    let runner = Runner {
        inputs,
        width: program.inputs,
        checker,
        prunes: !settings.every_point && median_face(program, &anywhere).is_some(),
        watch,
        done: 0.into(),
    };
    watch.begin_quietly(Some((rows as u128).into()));
    let mut outputs = thread_pool(engines.threads)?.install(|| runner.run(program, rows))?;
    outputs.run = Run { seconds: started.elapsed().as_secs_f64(), share_done: 1.0, ..outputs.run };
    Ok(outputs)
}

impl Runner<'_> {
    fn run(&self, program: &Arc<Program>, rows: usize) -> Result<RowOutputs> {
        let engines = &self.checker.engines;
        let mut order: Vec<_> = (0..rows).collect();
        let groups = self.group(&mut order, Shortened::whole(program), None)?;
        let mut work = 0;
        let batches = groups.split_inclusive(|group| {
            work += group.rows.len() as u64 * group.network.program.cost();
            work >= engines.main.engine.batch_work() && std::mem::take(&mut work) > 0
        });
        let results: Vec<_> = batches
            .collect::<Vec<_>>()
            .into_par_iter()
            .map(|batch| self.run_batch(batch))
            .collect::<Result<_>>()?;

        let (format, width) = (program.output_format, program.outputs());
        let mut all = RowOutputs {
            outputs: Values::zeros(format, rows * width),
            non_finite: 0,
            run: engines.blank_run(),
        };
        let mut replays = Replays::default();
        for (group, (outputs, non_finite)) in groups.iter().zip(results.into_iter().flatten()) {
            all.outputs.scatter(&outputs, group.rows, width);
            let (points, cost) = (group.rows.len(), group.network.program.cost());
            all.non_finite +=
                if group.network.overflowed { points as u128 } else { non_finite.into() };
            all.run.evaluated += points as u128;
            all.run.work += points as u128 * u128::from(cost);
            all.run.cross_checked += if group.repeated { points as u128 } else { 0 };
            let mut rng = random::seeded(group.rows[0]);
            if group.bounding_cost.is_some_and(|bounding_cost| {
                self.checker.should_replay(bounding_cost, points as u64 * cost, &mut rng)
            }) {
                let row = group.rows[rng.usize(..points)];
                let outputs = (row * width..(row + 1) * width)
                    .map(|index| Extent::of(all.outputs.get(index)));
                let inputs = (0..self.width).map(|k| self.input(row, k));
                let non_finite = (group.network.overflowed || non_finite == 0)
                    .then_some(group.network.overflowed);
                replays.add(inputs, outputs, non_finite);
            }
            if replays.is_full(self.width) {
                all.run.replayed += replays.run(&self.checker, self.watch)?;
            }
        }
        all.run.replayed += replays.run(&self.checker, self.watch)?;
        Ok(all)
    }

    /// Parts rows at the faces of their program, for as long as there are many of both.
    fn group<'r>(
        &self,
        rows: &'r mut [usize],
        network: Shortened,
        bounding_cost: Option<u64>,
    ) -> Result<Vec<Group<'r>>> {
        self.watch.check()?;
        let (full, cost) = (self.checker.engines.main.engine.job_points(), network.program.cost());
        // Bounding a program costs as much as running it on a fortieth of a full job.
        let pays = self.prunes && cost >= MIN_PRUNED_COST && rows.len() as u64 > full / 16;
        let Some(face) = pays.then(|| median_face(&network.program, &self.hull(rows))).flatten()
        else {
            return Ok(self.chunks(rows, &network, bounding_cost));
        };
        let (lower, upper): (Vec<_>, Vec<_>) =
            rows.iter().partition(|&&row| face.is_above(self.input(row, face.input)));
        let (first, second) = rows.split_at_mut(lower.len());
        first.copy_from_slice(&lower);
        second.copy_from_slice(&upper);
        let go_on = |rows: &'r mut [usize]| {
            let shorter = network.within(&self.hull(rows), self.watch)?.0;
            let is_stuck = shorter.program.cost() * 32 > cost * 31;
            if is_stuck {
                Ok(self.chunks(rows, &shorter, Some(cost)))
            } else {
                self.group(rows, shorter, Some(cost))
            }
        };
        let (lower, upper) = rayon::join(|| go_on(first), || go_on(second));
        Ok(lower?.into_iter().chain(upper?).collect())
    }

    fn chunks<'r>(
        &self,
        rows: &'r [usize],
        network: &Shortened,
        bounding_cost: Option<u64>,
    ) -> Vec<Group<'r>> {
        let most = self.checker.engines.job_points(&network.program) as usize;
        let mut groups = Vec::new();
        for rows in rows.chunks(most) {
            let sample = self.checker.points_to_repeat(
                rows.len() as u128,
                network.program.cost(),
                &mut random::seeded(rows[0]),
            );
            let (sample, rest) = rows.split_at(sample as usize);
            for (rows, repeated) in
                [(sample, true), (rest, false)].into_iter().filter(|(rows, _)| !rows.is_empty())
            {
                groups.push(Group { rows, network: network.clone(), bounding_cost, repeated });
            }
        }
        groups
    }

    /// The outputs of each group, and its number of non-finite rows.
    fn run_batch(&self, groups: &[Group]) -> Result<Vec<(Values, u64)>> {
        self.watch.check()?;
        let job = |group: &Group| Job {
            program: Arc::clone(&group.network.program),
            points: Points::Rows(self.inputs.gather(group.rows, self.width)),
        };
        let jobs: Vec<_> = groups.iter().map(job).collect();
        let request = |(group, job): (&Group, &Job)| {
            let original = (!group.network.overflowed).then_some(self.checker.original);
            Request { originals: original.into_iter().cloned().collect(), ..Request::of(job, true) }
        };
        let requests = groups.iter().zip(&jobs).map(request).collect();
        let pending = self.checker.engines.main.engine.submit(requests, self.watch)?;
        let outcomes = pending.wait(self.watch)?.into_iter().map(|answer| answer.outcome);
        let mut results = Vec::new();
        for ((group, job), outcome) in groups.iter().zip(&jobs).zip(outcomes) {
            if group.repeated {
                self.checker.repeat(job, &outcome, self.watch)?;
            }
            check_exponents(&job.program.arithmetic, outcome.tally.non_finite)?;
            let Whole { tally, outputs } = outcome.try_into()?;
            results.push((outputs, tally.non_finite));
            let done = self.done.fetch_add(job.len() as u64, Relaxed) as usize + job.len();
            self.watch.advance_to((done * self.width) as f64 / self.inputs.len() as f64);
        }
        Ok(results)
    }

    fn input(&self, row: usize, k: usize) -> Value {
        self.inputs.get(row * self.width + k)
    }

    fn hull(&self, rows: &[usize]) -> Vec<Extent> {
        let side = |k| {
            rows.iter()
                .fold(Extent::empty(), |side, &row| side.join(Extent::of(self.input(row, k))))
        };
        (0..self.width).map(side).collect()
    }
}
