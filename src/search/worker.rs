//! One thread's share of a walk: take a tile, bound it, and do with it what the goal decides.

use std::sync::atomic::Ordering;

use super::batch::Batch;
use super::cells;
use super::frontier::{Frontier, lock};
use super::goal::{self, Decision};
use super::ledger::Ledger;
use super::pipeline::{Halt, Pipeline};
use super::region::Task;
use super::summary::Summary;
use super::walk::Shared;
use crate::error::Result;
use crate::question::grid::Tile;

/// A tile that is dumped is written point by point, however little of it has to be run.
const MAX_DUMPED_POINTS: u128 = 1 << 22;

pub(super) struct Worker<'a> {
    shared: &'a Shared<'a>,
    /// The tiles that this thread will do next, the last one first.
    stack: Vec<Task>,
    batch: Batch<'a>,
    /// The batches that are on a GPU.
    pipeline: Pipeline,
    ledger: Ledger<'a>,
}

impl<'a> Worker<'a> {
    pub fn new(shared: &'a Shared<'a>) -> Self {
        let (batch, ledger) = (Batch::new(shared), Ledger::new(shared));
        let pipeline = lock(&shared.pipelines).pop().unwrap_or_default();
        Self { shared, stack: Vec::new(), batch, pipeline, ledger }
    }

    /// Works until the frontier is empty or paused.
    pub fn work(mut self, frontier: &Frontier) -> Result<Summary> {
        /// However this thread ends, the others must not wait for it.
        struct Leaving<'f>(&'f Frontier);
        impl Drop for Leaving<'_> {
            fn drop(&mut self) {
                self.0.pause();
            }
        }
        let _leaving = Leaving(frontier);

        self.make_room(frontier)?;
        while !frontier.is_paused() && !self.shared.cancelled.load(Ordering::Relaxed) {
            let task = match self.stack.pop().or_else(|| frontier.try_take()) {
                Some(task) => task,
                None if !self.batch.is_empty() => {
                    self.run_batch(frontier)?;
                    continue;
                }
                None if !self.pipeline.is_empty() => {
                    self.land(frontier)?;
                    continue;
                }
                None => match frontier.take() {
                    Some(task) => task,
                    None => break,
                },
            };
            self.visit(task)?;
            if self.shared.goal.hunts() {
                self.shared.hunt.run_if_due(self.shared)?;
            }
            if self.batch.is_full() {
                self.run_batch(frontier)?;
            }
            if self.stack.len() > 1 && frontier.is_hungry() {
                frontier.give([self.stack.remove(0)]);
            }
        }
        self.run_batch(frontier)?;
        while !self.pipeline.is_empty() && !self.shared.leaves_running(frontier) {
            self.land(frontier)?;
        }
        lock(&self.shared.pipelines).push(self.pipeline);
        frontier.give(self.stack);
        self.ledger.close()
    }

    fn visit(&mut self, task: Task) -> Result<()> {
        let grid = &self.shared.plan.grid;
        let most_at_once = match (self.shared.prunes, self.shared.dump) {
            (false, _) => self.shared.job_points(&task).min(MAX_DUMPED_POINTS),
            (true, Some(_)) => MAX_DUMPED_POINTS,
            (true, None) => u128::MAX,
        };
        if grid.len(&task.tile) > most_at_once {
            self.push(goal::halves(grid, &task.tile, |_| true), task);
            return Ok(());
        }
        if !self.shared.prunes {
            let varying = task.tile.sides.iter().map(|side| side.lo != side.hi).collect();
            self.batch.add(task, varying, None, &mut self.pipeline.sampler);
            return Ok(());
        }

        let mut region = self.shared.goal.bound(self.shared, task);
        self.ledger.enter_bounded(&region)?;
        if region.bounds.iter().all(|bounds| bounds.constant().is_some()) {
            let unjudged = self.ledger.enter_constant(region)?;
            self.reopen(unjudged);
            return Ok(());
        }
        match self.shared.goal.next_step(self.shared, &mut region) {
            Decision::Settle(ruling) => self.ledger.enter_settled(&region, ruling)?,
            Decision::Run => self.batch.add(
                region.task,
                region.reads,
                Some(region.bounded),
                &mut self.pipeline.sampler,
            ),
            Decision::RunCells(lattice) => {
                self.stack.extend(cells::run(self.shared, &region, &lattice, &mut self.ledger)?)
            }
            Decision::Cut(halves) => self.push(halves, region.task),
            Decision::Retry => self.stack.push(region.task),
            Decision::Park => {}
        }
        Ok(())
    }

    /// Runs the batch, or on a GPU starts it and makes room for the next.
    fn run_batch(&mut self, frontier: &Frontier) -> Result<()> {
        let shared = self.shared;
        let Some(queue) = shared.engines().main.engine.queue() else {
            let unjudged = self.batch.run(&mut self.ledger)?;
            self.reopen(unjudged);
            return Ok(());
        };
        let launched = self.pipeline.launch(shared, queue, self.batch.take());
        launched.or_else(|halt| self.halt(halt))?;
        self.make_room(frontier)
    }

    fn make_room(&mut self, frontier: &Frontier) -> Result<()> {
        let shared = self.shared;
        while self.pipeline.is_full(shared) && !shared.leaves_running(frontier) {
            self.land(frontier)?;
        }
        Ok(())
    }

    /// Takes in a batch from the GPU.
    fn land(&mut self, frontier: &Frontier) -> Result<()> {
        let shared = self.shared;
        let Some(queue) = shared.engines().main.engine.queue() else { return Ok(()) };
        let gives_up = || shared.leaves_running(frontier);
        match self.pipeline.land((shared, queue), &mut self.ledger, gives_up) {
            Ok(unjudged) => self.reopen(unjudged),
            Err(halt) => self.halt(halt)?,
        }
        Ok(())
    }

    /// After a device has failed, a walk that can be resumed ends in good order, so that all that was
    /// finished can be saved.
    fn halt(&mut self, halt: Halt) -> Result<()> {
        match halt {
            Halt::Device(error, tasks) if self.shared.is_resumable => {
                self.stack.extend(tasks);
                lock(&self.shared.device_failure).get_or_insert(error);
                self.shared.cancelled.store(true, Ordering::Relaxed);
                Ok(())
            }
            Halt::Device(error, _) | Halt::Other(error) => Err(error),
        }
    }

    /// Takes back tiles whose outputs took too long to judge, in smaller parts.
    fn reopen(&mut self, unjudged: impl IntoIterator<Item = Task>) {
        for task in unjudged {
            if self.shared.cancelled.load(Ordering::Relaxed) {
                self.stack.push(task);
            } else {
                self.push(goal::to_judge(self.shared.plan, &task.tile), task);
            }
        }
    }

    /// Goes on with the halves of a task, or leaves it open for good if there are none.
    fn push(&mut self, halves: Option<[Tile; 2]>, task: Task) {
        match halves {
            Some([first, second]) => {
                self.stack.extend([task.part(second), Task { tile: first, ..task }])
            }
            None => {
                self.shared.goal.dismiss(task.ceiling);
                self.shared.abandon(task.tile)
            }
        }
    }
}
