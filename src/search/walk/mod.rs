//! Working through tiles on all threads, in turns between which the threads stand still.
//! `worker` has the main loop.

mod frontier;
mod stack;
mod worker;

use std::sync::{Barrier, Mutex};
use std::time::{Duration, Instant};

use self::frontier::Frontier;
use self::stack::Stack;
use self::worker::Worker;
use super::check::Confirmed;
use super::context::{Context, OpenTiles};
use super::dispatch::Pipeline;
use super::goal::{Goal, Turn};
use super::hunt::Hunt;
use super::ledger::{Ledger, Summary};
use super::region::Task;
use crate::error::{ErrorKind, Result, unless_stopped};
use crate::question::grid::Tile;
use crate::report::Run;
use crate::sync::{lock, thread_pool};
use crate::watch::Watch;

/// How long a stop waits for the reference engine to confirm the points of a report.
const TIME_TO_CONFIRM: Duration = Duration::from_millis(600);
/// Each turn gets something done, however often the run is saved or stopped.
pub(crate) const SHORTEST_TURN: Duration = Duration::from_millis(50);

pub(crate) struct Walk<'a> {
    pub context: Context<'a>,
    pub summary: Summary,
    /// Whether a stop has left something undone.
    pub stopped: bool,
    /// Whether it gave up, since the open tiles would fill the memory.
    lacked_memory: bool,
    goal: &'a dyn Goal,
    hunt: Hunt,
    /// The next turn, with all tasks that no engine is running.
    turn: Turn,
    turns: u32,
    /// One for each thread.
    pipelines: Vec<Mutex<Pipeline>>,
    /// `None` for one thread that is already part of a pool.
    pool: Option<rayon::ThreadPool>,
}

impl<'a> Walk<'a> {
    /// Starts on `tasks`, which are what is left of `tiles`.
    pub fn new(
        context: Context<'a>,
        goal: &'a dyn Goal,
        tiles: &[Tile],
        tasks: Vec<Task>,
    ) -> Result<Self> {
        let threads = context.engines().threads;
        let needs_pool = threads > 1 || rayon::current_thread_index().is_none();
        Ok(Self {
            summary: Summary::new(context.plan.program.outputs()),
            stopped: false,
            lacked_memory: false,
            goal,
            hunt: Hunt::new(tiles, goal.hunting(context.plan)),
            turn: Turn { tasks, length: Duration::MAX, waits_for_gpu: true },
            turns: 0,
            pipelines: Pipeline::for_threads(threads).map(Mutex::new).collect(),
            pool: needs_pool.then(|| thread_pool(threads)).transpose()?,
            context,
        })
    }

    /// Runs the generations of the hunt that come before the first tile.
    pub fn hunt_first(&self) -> Result<()> {
        let mut generations = 0..self.hunt.wanted.first_generations;
        unless_stopped(generations.try_for_each(|_| self.hunt.run(&self.context))).map(drop)
    }

    /// Has the hunt try all that the tiles have suggested, if it was at work.
    pub fn hunt_last(&mut self) -> Result<()> {
        if self.hunt.wanted.is_ongoing {
            let outcome = self.hunt.follow_leads(&self.context);
            self.stopped |= outcome.is_err() && !self.context.watch.is_cancelled();
            unless_stopped(outcome)?;
        }
        Ok(())
    }

    /// Asks the goal for the next turn. Returns whether there is one.
    pub fn plan_turn(&mut self) -> bool {
        let (context, goal) = (&self.context, self.goal);
        self.turn = goal.next_turn(context, std::mem::take(&mut self.turn.tasks), self.turns);
        context.watch.show(|progress| progress.bracket = goal.bracket(&context.records()));
        let is_overfull = self.fit_into_budget() && self.turns > 0;

        let (context, may_end) = (&self.context, !goal.counts_every_point());
        let is_refuted = may_end && !context.records().violations.is_empty();
        let has_work = !is_refuted && self.with_unfinished(|tasks| !tasks.is_empty());
        self.stopped = has_work && context.watch.is_stopped();
        self.lacked_memory = has_work && is_overfull && may_end;
        if let Some(room) = context.engines().room.filter(|_| self.lacked_memory) {
            let advice = room.advice();
            context
                .watch
                .notice(format!("giving up, with too many open boxes for {room}; {advice}"));
        }
        has_work && !self.stopped && !self.lacked_memory
    }

    /// Drops the programs that the frontier has no room for. Returns whether it is still too large.
    /// It has half of the budget, and the stacks of the threads have the other.
    fn fit_into_budget(&mut self) -> bool {
        let mut waiting = Stack::new(self.context.plan, self.context.budget().split(2));
        waiting.extend(std::mem::take(&mut self.turn.tasks));
        let is_overfull = waiting.is_overfull();
        self.turn.tasks = waiting.into_tasks();
        is_overfull
    }

    /// Works until all is done, the run is stopped, the turn is over, or `most` has passed.
    pub fn take_turn(&mut self, most: Duration) -> Result<()> {
        let (context, threads) = (&self.context, self.pipelines.len());
        let ends = Instant::now().checked_add(self.turn.length.min(most).max(SHORTEST_TURN));
        let frontier = Frontier::new(std::mem::take(&mut self.turn.tasks), threads, ends);
        // A thread that waits in a parallel loop must find no worker to start on top of its own.
        let all_started = Barrier::new(threads);
        let budget = context.budget().split(2 * threads as u64);
        let work = |thread: usize| {
            all_started.wait();
            let worker = Worker {
                context,
                goal: self.goal,
                hunt: &self.hunt,
                frontier: &frontier,
                waits_for_gpu: self.turn.waits_for_gpu,
                stack: Stack::new(context.plan, budget),
                pipeline: &mut lock(&self.pipelines[thread]),
                ledger: Ledger::new(context),
            };
            worker.work()
        };
        let results = match &self.pool {
            Some(pool) => pool.broadcast(|thread| work(thread.index())),
            None => vec![work(0)],
        };
        (self.turn.tasks, self.turns) = (frontier.into_tasks(), self.turns.saturating_add(1));
        let (summaries, mut outcomes): (Vec<_>, Vec<_>) = results.into_iter().unzip();
        summaries.iter().for_each(|summary| self.summary.merge(summary));
        // A device's failure leaves the summary sound, and so must not hide one that doesn't.
        outcomes.sort_by_key(|outcome| matches!(outcome, Err(e) if e.kind() == ErrorKind::Device));
        outcomes.into_iter().collect()
    }

    /// The points that a report names. `watch` is that of the whole run. If it stops the reference
    /// engine, there are none, and the walk counts as stopped.
    pub fn confirm(&mut self, watch: &Watch) -> Result<Confirmed> {
        let (records, watch) = (self.context.records().clone(), &watch.sparing(TIME_TO_CONFIRM));
        let confirmed = unless_stopped(Confirmed::of(&records, self.context.plan, watch))?;
        self.stopped |= confirmed.is_none();
        let confirmed = confirmed.unwrap_or_default();
        self.summary.run.replayed += confirmed.points;
        Ok(confirmed)
    }

    /// Shows `look` the tasks that are still to be done, with those that a GPU is running.
    pub fn with_unfinished<T>(&self, look: impl FnOnce(&[&Task]) -> T) -> T {
        let pipelines = Vec::from_iter(self.pipelines.iter().map(lock));
        let running = pipelines.iter().flat_map(|pipeline| pipeline.running_tasks());
        look(&Vec::from_iter(self.turn.tasks.iter().chain(running)))
    }

    /// The tiles that were abandoned, and those that are still to be done.
    pub fn open_tiles(&self) -> OpenTiles {
        let (context, mut open) = (&self.context, lock(&self.context.abandoned).clone());
        self.with_unfinished(|tasks| {
            for Task { tile, .. } in tasks {
                open.add(&context.plan.grid, tile.clone(), context.share_of(tile));
            }
        });
        open
    }

    pub fn share_done(&self) -> f64 {
        let share_of = |task: &&Task| self.context.share_of(&task.tile);
        let left: f64 = self.with_unfinished(|tasks| tasks.iter().map(share_of).sum());
        (1.0 - left - lock(&self.context.abandoned).share).max(0.0)
    }

    /// The work so far, which has taken this `time`, with that of the runs that this one resumes.
    pub fn run(&self, time: Duration) -> Run {
        let mut run = self.context.engines().blank_run();
        run.absorb(&self.context.plan.asked.run);
        run.absorb(&self.summary.run);
        let seconds = run.seconds + time.as_secs_f64();
        let Self { stopped, lacked_memory, .. } = *self;
        Run { seconds, stopped, lacked_memory, share_done: self.share_done(), ..run }
    }
}
