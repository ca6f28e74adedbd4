//! The main loop: take a tile, bound it, and settle it, cut it or run it, as the goal decides.

use std::time::Duration;

use super::frontier::Frontier;
use super::stack::Stack;
use crate::error::{ErrorKind, Result, unless_stopped};
use crate::question::grid::Tile;
use crate::search::context::Context;
use crate::search::dispatch::Pipeline;
use crate::search::goal::{Decision, Goal, cut};
use crate::search::hunt::Hunt;
use crate::search::ledger::{Ledger, Summary};
use crate::search::region::{Region, Task};

/// How long a stop waits for the samples of finished tiles to be checked.
const TIME_FOR_SAMPLES: Duration = Duration::from_millis(200);

/// One thread's part in a turn.
pub(super) struct Worker<'a> {
    pub context: &'a Context<'a>,
    pub goal: &'a dyn Goal,
    pub hunt: &'a Hunt,
    pub frontier: &'a Frontier,
    /// Whether the turn waits for the batches on a GPU, which otherwise run on until the next.
    pub waits_for_gpu: bool,
    pub stack: Stack<'a>,
    pub pipeline: &'a mut Pipeline,
    pub ledger: Ledger<'a>,
}

impl Worker<'_> {
    fn work_through_tiles(&mut self) -> Result<()> {
        while let Some(task) = self.next_task()? {
            if self.context.plan.grid.len(&task.tile) > self.most_points(&task) {
                self.cut(cut::halves(&self.context.plan.grid, &task.tile, |_| true), task);
            } else if !self.context.prunes {
                let varying = task.tile.sides.iter().map(|side| side.lo != side.hi).collect();
                self.pipeline.add(self.context, task, varying, None);
            } else {
                // Only deciding can be stopped, and then the task is still whole.
                let (region, decision) =
                    self.decide(&task).inspect_err(|_| self.stack.push(task))?;
                self.carry_out(region, decision)?;
            }
            self.do_chores()?;
        }
        self.pipeline.submit(self.context)?;
        self.receive_while(Pipeline::is_running)
    }

    /// Bounds a task, and asks the goal what to do with it. `None` where its outputs are constant.
    fn decide(&self, task: &Task) -> Result<(Region, Option<Decision>)> {
        let mut region = self.goal.bound(self.context, task)?;
        self.hunt.take_leads(&self.context.plan.grid, &region);
        let varies = region.bounds.iter().any(|bounds| bounds.constant().is_none());
        let decision = varies.then(|| self.goal.decide(self.context, &mut region)).transpose()?;
        Ok((region, decision))
    }

    fn carry_out(&mut self, region: Region, decision: Option<Decision>) -> Result<()> {
        self.ledger.enter_bounded(&region)?;
        match decision {
            None => self.pipeline.unjudged.extend(self.ledger.enter_constant(region)?),
            Some(Decision::Settle(ruling)) => self.ledger.enter_settled(&region, ruling),
            Some(Decision::Run) => self.pipeline.add(
                self.context,
                region.task,
                region.reads,
                Some(region.bounding_cost),
            ),
            Some(Decision::RanCells(cells)) => {
                self.ledger.enter_cells(&region, &cells);
                self.stack.extend(cells.open);
            }
            Some(Decision::Cut(halves)) => self.cut(Some(halves), region.task),
            Some(Decision::Abandon) => self.cut(None, region.task),
            Some(Decision::Retry) => self.stack.push(region.task),
            Some(Decision::Park) => {}
        }
        Ok(())
    }

    /// Works until the frontier is empty or paused. After a stop or the failure of a device, each tile
    /// is either in the summary or back on the frontier.
    pub fn work(mut self) -> (Summary, Result<()>) {
        /// However this thread ends, the others must not wait for it.
        struct Leaving<'f>(&'f Frontier);
        impl Drop for Leaving<'_> {
            fn drop(&mut self) {
                self.0.pause();
            }
        }
        let _leaving = Leaving(self.frontier);

        let mut outcome = unless_stopped(self.work_through_tiles());
        if outcome.as_ref().err().is_none_or(|error| error.kind() == ErrorKind::Device) {
            outcome = unless_stopped(self.check_samples()).and(outcome);
        }
        if outcome.is_err() {
            self.context.watch.cancel();
        }
        if self.context.watch.is_stopped() {
            self.stack.extend(self.pipeline.take_back());
        }
        self.frontier.give(self.stack.into_tasks());
        (self.ledger.close(), outcome.map(drop))
    }

    /// `None` once the turn is over. It finishes its own batches before it waits for other threads.
    fn next_task(&mut self) -> Result<Option<Task>> {
        loop {
            let context = self.context;
            self.receive_while(|pipeline| pipeline.is_full(context))?;
            if !self.goal.counts_every_point() && !context.records().violations.is_empty() {
                context.watch.cancel();
            }
            context.watch.check()?;
            if self.frontier.is_paused() {
                return Ok(None);
            }
            match self.stack.pop().or_else(|| self.frontier.try_take()) {
                None if self.pipeline.has_waiting() => self.pipeline.submit(context)?,
                None if self.pipeline.is_running() => self.receive()?,
                None => return Ok(self.frontier.take()),
                task => return Ok(task),
            }
        }
    }

    /// What falls due between two tiles.
    fn do_chores(&mut self) -> Result<()> {
        let context = self.context;
        self.reopen_unjudged()?;
        self.hunt.run_if_due(context)?;
        if self.frontier.is_hungry() {
            self.frontier.give(self.stack.pop_oldest());
        }
        if self.pipeline.has_a_full_batch(context) {
            self.pipeline.submit(context)?;
        }
        if self.ledger.has_many_samples() {
            self.check_samples()?;
        }
        if self.stack.is_overfull() {
            self.frontier.pause();
        }
        let slow = context.plan.target.as_ref().and_then(|judge| judge.slow_notice());
        slow.inspect(|&notice| context.watch.notice(notice));
        Ok(())
    }

    /// A tile with more points is cut before anything else is done with it.
    fn most_points(&self, task: &Task) -> u128 {
        let of_job = if self.context.prunes { u128::MAX } else { self.context.job_points(task) };
        self.context.most_points().min(of_job)
    }

    /// Goes on with the halves of a task, or leaves it open for good if there are none.
    fn cut(&mut self, halves: Option<[Tile; 2]>, task: Task) {
        match halves {
            Some([first, second]) => self.stack.extend([second, first].map(|own| task.part(own))),
            None => {
                self.goal.dismiss(task.ceiling);
                self.context.abandon(task.tile)
            }
        }
    }

    /// Whether it is time to end the turn, and leave a GPU to run its batches until the next.
    fn leaves_running(&self) -> bool {
        !self.waits_for_gpu
            && self.context.engines().main.engine.devices() > 0
            && self.frontier.is_paused()
    }

    fn receive_while(&mut self, is_due: impl Fn(&Pipeline) -> bool) -> Result<()> {
        while is_due(self.pipeline) && !self.leaves_running() {
            self.receive()?;
        }
        Ok(())
    }

    fn receive(&mut self) -> Result<()> {
        let gives_up = || !self.waits_for_gpu && self.frontier.is_paused();
        self.pipeline.receive(self.context, &mut self.ledger, gives_up)?;
        self.reopen_unjudged()
    }

    /// Takes back the tiles whose outputs took too long to judge, in smaller parts. After a stop,
    /// that says nothing about their size.
    fn reopen_unjudged(&mut self) -> Result<()> {
        while !self.pipeline.unjudged.is_empty() {
            self.context.watch.check()?;
            let task = self.pipeline.unjudged.remove(0);
            self.cut(cut::to_judge(self.context.plan, &task.tile), task);
        }
        Ok(())
    }

    fn check_samples(&mut self) -> Result<()> {
        let watch = &self.context.watch.sparing(TIME_FOR_SAMPLES);
        self.ledger.check_samples(&|findings| self.goal.is_contradicted_by(findings), watch)
    }
}
