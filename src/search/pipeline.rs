//! One thread's batches on a GPU. While they run, the thread plans more, judges those that have come
//! back, and has the second engine repeat some.

use std::collections::VecDeque;
use std::time::Instant;

use super::Both;
use super::check::{check_exponents, mismatch, run_one};
use super::ledger::{Leaf, Ledger};
use super::region::Task;
use super::sampler::{Repeat, Sampler};
use super::walk::Shared;
use crate::engine::{Answer, Job, Outcome, Pending, Queue, Request, Tally, Wants, doze};
use crate::error::{Error, Result};
use crate::judge::{Effort, Findings, View};

/// All threads together keep at least this many batches on each device.
pub(super) const BATCHES_PER_DEVICE: usize = 3;
/// A list that overflows makes its job run twice. After a few in a row, this many jobs go without a
/// sieve for each one that overflows.
const UNSIFTED_PER_OVERFLOW: u32 = 8;
const PARDONED_OVERFLOWS: u32 = 4;

#[derive(Default)]
pub(super) struct Pipeline {
    pub sampler: Sampler,
    /// The oldest first.
    flights: VecDeque<Flight>,
    /// How many lists have overflowed since one didn't, and how many jobs are to go without one.
    overflows: u32,
    unsifted: u32,
}

struct Flight {
    entries: Vec<Entry>,
    pending: Box<dyn Pending>,
}

struct Entry {
    leaf: Leaf,
    jobs: Both<Job>,
    is_sifted: bool,
    /// Present once the second engine has repeated it.
    expected: Option<Expected>,
}

/// What the second engine and the host's judges make of a leaf.
struct Expected {
    /// There is none for a baseline that doesn't run on the device.
    tallies: Both<Tally>,
    /// Only if the device judges too.
    findings: Option<Findings>,
}

/// Why a pipeline can't go on.
pub(super) enum Halt {
    /// The device has failed, but the ledger is sound, and the pipeline holds all tiles that it lacks.
    Device(Error, Vec<Task>),
    Other(Error),
}

impl From<Error> for Halt {
    fn from(error: Error) -> Self {
        Self::Other(error)
    }
}

impl Pipeline {
    pub fn is_empty(&self) -> bool {
        self.flights.is_empty()
    }

    pub fn is_full(&self, shared: &Shared) -> bool {
        let devices = shared.engines().main.engine.queue().map_or(0, Queue::devices);
        let depth = (BATCHES_PER_DEVICE * devices).div_ceil(shared.engines().threads);
        self.flights.len() >= depth.max(2)
    }

    /// The tiles that are on the device.
    pub fn tasks(&self) -> impl Iterator<Item = &Task> {
        self.flights.iter().flat_map(|flight| &flight.entries).map(|entry| &entry.leaf.task)
    }

    pub fn launch(
        &mut self,
        shared: &Shared,
        queue: &dyn Queue,
        leaves: impl Iterator<Item = (Leaf, Both<Job>)>,
    ) -> std::result::Result<(), Halt> {
        let findings = shared.records().findings();
        let entry = |(leaf, jobs)| {
            let wants = self.wants(shared, &leaf, &findings);
            let is_sifted = matches!(wants, Wants::Sifted(_));
            (Entry { leaf, jobs, is_sifted, expected: None }, wants)
        };
        let entries = leaves.map(entry).collect();
        self.submit(shared, queue, entries)
    }

    /// Waits for a batch, unless `gives_up` first, and enters it in `ledger`. Returns the tiles that
    /// took too long to judge.
    pub fn land(
        &mut self,
        (shared, queue): (&Shared, &dyn Queue),
        ledger: &mut Ledger,
        gives_up: impl Fn() -> bool,
    ) -> std::result::Result<Vec<Task>, Halt> {
        let Some(Flight { entries, pending }) = self.wait(shared, gives_up)? else {
            return Ok(Vec::new());
        };
        let (mut unjudged, mut again) = (Vec::new(), Vec::new());
        for (entry, answer) in entries.into_iter().zip(pending.into_answers()) {
            if self.has_overflowed(shared, &entry, &answer) {
                again.push((Entry { is_sifted: false, ..entry }, Wants::Outputs));
            } else {
                unjudged.extend(entry.enter(shared, ledger, answer)?);
            }
        }
        match self.submit(shared, queue, again) {
            Err(Halt::Device(error, tasks)) => Err(Halt::Device(error, [tasks, unjudged].concat())),
            submitted => submitted.map(|()| unjudged),
        }
    }

    fn wants(&mut self, shared: &Shared, leaf: &Leaf, findings: &Findings) -> Wants {
        let is_resting = self.unsifted > 0;
        self.unsifted -= u32::from(is_resting);
        match shared.plan {
            _ if shared.dump.is_some() || shared.canvas.is_some() => Wants::Outputs,
            _ if shared.has_baseline_on_host() => Wants::Outputs,
            plan if !plan.has_judges() => Wants::Nothing,
            _ if is_resting => Wants::Outputs,
            plan => plan.sieve(leaf, findings).map_or(Wants::Outputs, Wants::Sifted),
        }
    }

    /// Whether the host needs the outputs of a job that was to be sifted.
    fn has_overflowed(&mut self, shared: &Shared, entry: &Entry, answer: &Answer) -> bool {
        if !entry.is_sifted {
            return false;
        }
        let outcomes = Both { tested: &answer.outcome, baseline: answer.baseline.as_ref() };
        let extents = outcomes.map(|outcome| &outcome.tally.extents[..]);
        let has_overflowed = answer.sifted.is_none()
            && shared
                .plan
                .screen(&entry.leaf.task.tile, extents, &shared.records().findings())
                .is_none();
        self.overflows = if has_overflowed { self.overflows + 1 } else { 0 };
        if !has_overflowed {
            self.unsifted = 0;
        } else if self.overflows > PARDONED_OVERFLOWS {
            self.unsifted += UNSIFTED_PER_OVERFLOW;
        }
        has_overflowed
    }

    fn submit(
        &mut self,
        shared: &Shared,
        queue: &dyn Queue,
        entries: Vec<(Entry, Wants)>,
    ) -> std::result::Result<(), Halt> {
        if entries.is_empty() {
            return Ok(());
        }
        let with_request = |(entry, wants): (Entry, Wants)| {
            let Both { tested: job, baseline } = entry.jobs.clone();
            let baseline = baseline.filter(|_| !shared.has_baseline_on_host());
            (entry, Request { job, baseline, wants })
        };
        let (entries, requests): (Vec<_>, _) = entries.into_iter().map(with_request).unzip();
        match queue.submit(requests) {
            Ok(pending) => self.flights.push_back(Flight { entries, pending }),
            Err(error) => {
                let own = entries.into_iter().map(|entry| entry.leaf.task);
                return Err(Halt::Device(error, own.chain(self.abandon()).collect()));
            }
        }
        Ok(())
    }

    /// Forgets all batches, and returns their tiles.
    pub fn abandon(&mut self) -> Vec<Task> {
        let entries = self.flights.drain(..).flat_map(|flight| flight.entries);
        entries.map(|entry| entry.leaf.task).collect()
    }

    /// The first batch that is done. The time until then goes into the cross-check.
    fn wait(
        &mut self,
        shared: &Shared,
        gives_up: impl Fn() -> bool,
    ) -> std::result::Result<Option<Flight>, Halt> {
        let started = Instant::now();
        let done = loop {
            // Each one is polled, since none moves on otherwise.
            let polled = self.flights.iter_mut().map(|flight| flight.pending.poll());
            let done = match polled.collect::<Result<Vec<_>>>() {
                Ok(polled) => polled.into_iter().position(|is_done| is_done),
                Err(error) => return Err(Halt::Device(error, self.abandon())),
            };
            if done.is_some() || self.is_empty() || gives_up() {
                break done;
            }
            let entries = self.flights.iter_mut().flat_map(|flight| &mut flight.entries);
            let mut unchecked = entries.filter(|entry| entry.expected.is_none());
            match unchecked.find(|entry| entry.leaf.repeat != Repeat::Never) {
                Some(entry) => entry.expected = Some(entry.expect(shared)?),
                None => doze(started),
            }
        };
        self.sampler.earn(started.elapsed());
        Ok(done.and_then(|index| self.flights.remove(index)))
    }
}

impl Entry {
    fn expect(&self, shared: &Shared) -> Result<Expected> {
        let (plan, Leaf { task, reads, .. }) = (shared.plan, &self.leaf);
        let mut jobs = self.jobs.as_ref();
        jobs.baseline.take_if(|_| shared.has_baseline_on_host());
        let runs = shared.checkers.as_ref().zip(jobs);
        let whole = runs.try_map(|(checker, job)| run_one(&checker.engines.host, job))?;
        let mut findings = self.is_sifted.then(|| shared.records().findings());
        if let Some(found) = &mut findings {
            let width = plan.program.outputs();
            let views =
                whole.as_ref().map(|w| View::new(&plan.grid, &task.tile, reads, &w.outputs, width));
            if !plan.judge(&views, found, &mut Effort::new(&shared.cancelled))? {
                findings = None;
            }
        }
        Ok(Expected { tallies: whole.map(|whole| whole.tally), findings })
    }

    /// Cross-checks the answer, and enters it as [`Ledger::enter`] does.
    fn enter(
        mut self,
        shared: &Shared,
        ledger: &mut Ledger,
        answer: Answer,
    ) -> Result<Option<Task>> {
        if self.expected.is_none() && self.leaf.repeat == Repeat::Always {
            self.expected = Some(self.expect(shared)?);
        }
        let Self { mut leaf, jobs, expected, .. } = self;
        leaf.repeat = if expected.is_some() { Repeat::Always } else { Repeat::Never };
        let mut outcomes = Both { tested: answer.outcome, baseline: answer.baseline };
        if let Some(Expected { tallies, .. }) = &expected {
            let runs = shared.checkers.as_ref().zip(jobs.as_ref());
            let mut compared = runs.zip(outcomes.as_ref().zip(tallies.as_ref())).into_iter();
            compared.try_for_each(|((checker, job), (ours, right))| {
                checker.compare(job, ours, right)
            })?;
        }
        if let (None, Some(checker), Some(job)) =
            (&outcomes.baseline, &shared.checkers.baseline, &jobs.baseline)
        {
            let outcome: Outcome = run_one(&checker.engines.main, job)?.into();
            check_exponents(&job.program.arithmetic, outcome.tally.non_finite)?;
            checker.repeat_some(job, &outcome)?;
            outcomes.baseline = Some(outcome);
        }

        let evaluated = jobs.tested.len() as u128;
        let Some(sifted) = answer.sifted else { return ledger.enter(leaf, evaluated, outcomes) };
        let mut findings = shared.records().findings();
        if !shared.judge_sifted(&leaf, &sifted, &mut findings)? {
            shared.keep(findings);
            return Ok(Some(leaf.task));
        }
        let counts = |found: &Findings| {
            let tracks =
                shared.plan.baseline.as_ref().is_some_and(|baseline| baseline.judge.tracks);
            (found.violations, found.undecided, tracks.then_some(found.changed))
        };
        let (tile, ours) = (leaf.task.tile.clone(), counts(&findings));
        ledger.enter_judged(leaf, evaluated, outcomes, findings)?;
        match expected.and_then(|expected| expected.findings) {
            Some(right) if counts(&right) != ours || right.records.adds_to(&shared.records()) => {
                Err(mismatch(format!("gpu and the host judge the points of {tile} differently")))
            }
            _ => Ok(None),
        }
    }
}
