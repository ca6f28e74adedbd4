//! Collecting tiles into batches, running them, and having a second engine repeat some.

use super::check::check_exponents;
use super::ledger::{Leaf, Ledger};
use super::pipeline::BATCHES_PER_DEVICE;
use super::random;
use super::region::Task;
use super::sampler::{Repeat, Sampler};
use super::walk::Shared;
use super::{Both, goal};
use crate::engine::Job;
use crate::error::Result;
use crate::question::grid::affordable;

const MAX_JOBS: usize = 4096;
/// The host may have to hold all outputs of a batch at once.
const MAX_OUTPUTS: usize = 1 << 26;

/// Tiles that wait for the engine.
pub(super) struct Batch<'a> {
    shared: &'a Shared<'a>,
    leaves: Vec<Leaf>,
    /// A job for each leaf.
    jobs: Both<Vec<Job>>,
    work: u64,
    outputs: usize,
}

impl<'a> Batch<'a> {
    pub fn new(shared: &'a Shared<'a>) -> Self {
        Self {
            shared,
            leaves: Vec::new(),
            jobs: shared.plan.programs().map(|_| Vec::new()),
            work: 0,
            outputs: 0,
        }
    }

    pub fn is_empty(&self) -> bool {
        self.leaves.is_empty()
    }

    pub fn is_full(&self) -> bool {
        let engines = self.shared.engines();
        let (engine, most_jobs) =
            (&engines.main.engine, affordable(MAX_JOBS, self.shared.plan.program.inputs));
        // Each thread has batches on the way. Together they should not take long to come back.
        let crowd =
            engine.queue().map_or(1, |q| engines.threads / (BATCHES_PER_DEVICE * q.devices()));
        !self.is_empty()
            && (self.work >= engine.batch_work() / crowd.max(1) as u64
                || self.outputs >= MAX_OUTPUTS
                || self.leaves.len() >= most_jobs)
    }

    /// Adds a tile, of which only the inputs in `reads` are varied. If it was pruned, `bounded` is
    /// what that cost.
    pub fn add(
        &mut self,
        mut task: Task,
        reads: Vec<bool>,
        bounded: Option<u64>,
        sampler: &mut Sampler,
    ) {
        let (grid, mut rng) = (&self.shared.plan.grid, random::seeded(&task.tile));
        let (cost, points) = (task.cost(), task.points_to_run(grid, &reads));
        let work = points as u64 * cost;
        let mut replayed =
            bounded.and_then(|bounded| self.shared.point_to_replay(&task.tile, bounded, work));
        // The second engine may be far slower, so a sample is a small job cut out of the tile.
        let (sample, repeat) = sampler.choose(self.shared, &task, points, &mut rng);
        while sample > 0 && task.points_to_run(grid, &reads) > sample {
            let Some(mut halves) = goal::halves(grid, &task.tile, |k| reads[k]) else { break };
            rng.shuffle(&mut halves);
            let [kept, other] = halves;
            let replayed = replayed.take_if(|point| other.contains(point));
            self.push(Leaf {
                task: task.part(other),
                reads: reads.clone(),
                repeat: Repeat::Never,
                replayed,
            });
            task.tile = kept;
        }
        self.push(Leaf { task, reads, repeat, replayed });
    }

    /// Hands over all that waits.
    pub fn take(&mut self) -> impl Iterator<Item = (Leaf, Both<Job>)> + use<> {
        let Self { leaves, jobs, .. } = std::mem::replace(self, Self::new(self.shared));
        let mut jobs = jobs.map(Vec::into_iter);
        leaves.into_iter().map(move |leaf| {
            (leaf, jobs.as_mut().map(|all| all.next().expect("each leaf has a job")))
        })
    }

    /// Runs all that waits on the host, and enters it in `ledger`. Returns the tiles that took too long
    /// to judge.
    pub fn run(&mut self, ledger: &mut Ledger) -> Result<Vec<Task>> {
        if self.is_empty() {
            return Ok(Vec::new());
        }
        let Self { shared, leaves, jobs, .. } = std::mem::replace(self, Self::new(self.shared));
        let mut outcomes =
            shared.checkers.as_ref().zip(jobs.as_ref()).try_map(|(checker, jobs)| {
                let outcomes = checker.engines.main.engine.run(jobs, &|_, _| true)?;
                for ((leaf, job), outcome) in leaves.iter().zip(jobs).zip(&outcomes) {
                    if leaf.repeat == Repeat::Always {
                        checker.repeat(job, outcome)?;
                    }
                    check_exponents(&job.program.arithmetic, outcome.tally.non_finite)?;
                }
                Result::Ok(outcomes.into_iter())
            })?;

        let mut unjudged = Vec::new();
        for (leaf, job) in leaves.into_iter().zip(&jobs.tested) {
            let outcomes =
                outcomes.as_mut().map(|all| all.next().expect("each job has an outcome"));
            unjudged.extend(ledger.enter(leaf, job.len() as u128, outcomes)?);
        }
        Ok(unjudged)
    }

    fn push(&mut self, leaf: Leaf) {
        for (jobs, shortened) in self.jobs.as_mut().zip(leaf.task.programs.as_ref()) {
            let job = self.shared.plan.job(&shortened.program, &leaf.task.tile, &leaf.reads);
            self.work += job.work();
            self.outputs += job.len() * job.program.outputs();
            jobs.push(job);
        }
        self.leaves.push(leaf);
    }
}
