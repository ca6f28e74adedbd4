//! One thread's queue of batches. The CPU answers each at once. While a GPU runs them, the thread
//! plans more, judges those that have come back, and has the second engine repeat some.
//!
//! Whatever fails, each tile that is not in the ledger is still in the pipeline.

use std::collections::VecDeque;
use std::time::Instant;

use super::batch::{BATCHES_PER_DEVICE, Waiting};
use super::entry::{Entry, has_baseline_apart};
use super::sampler::Sampler;
use crate::engine::{Answer, Pending, Request, Wants, doze};
use crate::error::Result;
use crate::plan::Both;
use crate::search::context::Context;
use crate::search::ledger::{Leaf, Ledger};
use crate::search::region::Task;

/// A list that overflows makes its job run twice. After a few in a row, this many jobs go without a
/// sieve for each one that overflows.
const UNSIFTED_PER_OVERFLOW: u32 = 8;
const PARDONED_OVERFLOWS: u32 = 4;

#[derive(Default)]
pub(crate) struct Pipeline {
    sampler: Sampler,
    waiting: Waiting,
    /// The oldest first.
    running: VecDeque<Running>,
    /// The entries that are being submitted, or whose answers are being entered.
    in_hand: VecDeque<Entry>,
    /// The tiles whose outputs took too long to judge.
    pub unjudged: Vec<Task>,
    /// How many lists have overflowed since one didn't, and how many jobs are to go without one.
    overflows: u32,
    unsifted: u32,
}

/// A batch that has been submitted.
struct Running {
    entries: VecDeque<Entry>,
    pending: Box<dyn Pending>,
}

impl Pipeline {
    /// One for each thread of a run.
    pub fn for_threads(threads: usize) -> impl Iterator<Item = Self> {
        let samplers = std::iter::repeat_n(Sampler::default(), threads);
        samplers.map(|sampler| Self { sampler, ..Self::default() })
    }

    pub fn is_running(&self) -> bool {
        !self.running.is_empty()
    }

    /// Whether a batch has to come back before the next is worth planning.
    pub fn is_full(&self, context: &Context) -> bool {
        let engines = context.engines();
        let depth = match engines.main.engine.devices() {
            0 => 1,
            devices => (BATCHES_PER_DEVICE * devices).div_ceil(engines.threads).max(2),
        };
        self.running.len() >= depth
    }

    /// The tiles that an engine is running.
    pub fn running_tasks(&self) -> impl Iterator<Item = &Task> {
        self.running.iter().flat_map(|batch| &batch.entries).map(|entry| &entry.leaf.task)
    }

    /// Adds a tile, of which only the inputs in `reads` are varied. If it was pruned, `bounding_cost` is
    /// what that cost.
    pub fn add(
        &mut self,
        context: &Context,
        task: Task,
        reads: Vec<bool>,
        bounding_cost: Option<u64>,
    ) {
        self.waiting.add(context, (task, reads), bounding_cost, &mut self.sampler);
    }

    pub fn has_waiting(&self) -> bool {
        !self.waiting.entries.is_empty()
    }

    pub fn has_a_full_batch(&self, context: &Context) -> bool {
        self.waiting.fills_a_batch(context)
    }

    /// Submits all that waits.
    pub fn submit(&mut self, context: &Context) -> Result<()> {
        let mut requests = Vec::new();
        for mut entry in std::mem::take(&mut self.waiting).entries {
            requests.push(entry.request(context, self.wants(context, &entry.leaf)));
            self.in_hand.push_back(entry);
        }
        self.submit_in_hand(context, requests)
    }

    /// Waits for a batch, unless it `gives_up` first, and enters it in `ledger`.
    pub fn receive(
        &mut self,
        context: &Context,
        ledger: &mut Ledger,
        gives_up: impl Fn() -> bool,
    ) -> Result<()> {
        let Some(Running { entries, pending }) = self.wait(context, gives_up)? else {
            return Ok(());
        };
        self.in_hand = entries;
        // Each answer is that of the first entry in hand. Those that must run again go to the back.
        let mut again = Vec::new();
        for answer in pending.into_answers() {
            if self.has_overflowed(context, &answer) {
                again.push(self.in_hand[0].request(context, Wants::Outputs));
                self.in_hand.rotate_left(1);
            } else {
                let is_entered = self.in_hand[0].enter(context, ledger, answer)?;
                let entry = self.in_hand.pop_front().filter(|_| !is_entered);
                self.unjudged.extend(entry.map(|entry| entry.leaf.task));
            }
        }
        assert_eq!(self.in_hand.len(), again.len(), "each request has an answer");
        self.submit_in_hand(context, again)
    }

    /// Forgets all batches, and returns every tile that it holds.
    pub fn take_back(&mut self) -> Vec<Task> {
        let running = self.running.drain(..).flat_map(|batch| batch.entries);
        let entries =
            running.chain(self.in_hand.drain(..)).chain(std::mem::take(&mut self.waiting).entries);
        entries.map(|entry| entry.leaf.task).chain(self.unjudged.drain(..)).collect()
    }

    fn submit_in_hand(&mut self, context: &Context, requests: Vec<Request>) -> Result<()> {
        if !requests.is_empty() {
            let pending = context.engines().main.engine.submit(requests, &context.watch)?;
            self.running.push_back(Running { entries: std::mem::take(&mut self.in_hand), pending });
        }
        Ok(())
    }

    /// A device keeps the outputs to itself wherever the host can do without them.
    fn wants(&mut self, context: &Context, leaf: &Leaf) -> Wants {
        let (plan, is_resting) = (context.plan, self.unsifted > 0);
        self.unsifted -= u32::from(is_resting);
        let is_on_host = context.engines().main.engine.devices() == 0;
        if is_on_host || context.needs_outputs() || has_baseline_apart(context) || is_resting {
            Wants::Outputs
        } else if plan.has_judges() {
            let sieve = plan.sieve(&leaf.task.tile, &leaf.reads, &context.records().findings());
            sieve.map_or(Wants::Outputs, |sieve| Wants::Sifted(sieve.into()))
        } else {
            Wants::Nothing
        }
    }

    /// Whether the host needs the outputs of the first entry in hand, which was to be sifted.
    fn has_overflowed(&mut self, context: &Context, answer: &Answer) -> bool {
        let entry = &self.in_hand[0];
        if !entry.is_sifted {
            return false;
        }
        let outcomes = Both { tested: &answer.outcome, baseline: answer.baseline.as_ref() };
        let extents = outcomes.map(|outcome| &outcome.tally.extents[..]);
        let screen =
            || context.plan.screen(&entry.leaf.task.tile, extents, &context.records().findings());
        let has_overflowed = answer.sifted.is_none() && screen().is_none();
        self.overflows = if has_overflowed { self.overflows + 1 } else { 0 };
        if !has_overflowed {
            self.unsifted = 0;
        } else if self.overflows > PARDONED_OVERFLOWS {
            self.unsifted += UNSIFTED_PER_OVERFLOW;
        }
        has_overflowed
    }

    /// The first batch that is done. The time until then goes into the cross-check.
    fn wait(&mut self, context: &Context, gives_up: impl Fn() -> bool) -> Result<Option<Running>> {
        let started = Instant::now();
        let done = loop {
            // Each one is polled, since none moves on otherwise.
            let polled = self.running.iter_mut().map(|batch| batch.pending.poll());
            let done = polled.collect::<Result<Vec<_>>>()?.into_iter().position(|is_done| is_done);
            if done.is_some() || !self.is_running() || gives_up() {
                break done;
            }
            context.watch.check()?;
            let mut entries = self.running.iter_mut().flat_map(|batch| &mut batch.entries);
            match entries.find(|entry| entry.awaits_repeat()) {
                Some(entry) => entry.run_on_second_engine(context)?,
                None => doze(started),
            }
        };
        self.sampler.earn(started.elapsed());
        Ok(done.and_then(|index| self.running.remove(index)))
    }
}
