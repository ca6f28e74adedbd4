//! Runs batches on one device, and on a fresh one after a failure.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Instant;

use super::context::largest_binding;
use super::devices::Card;
use super::kernel::Variant;
use super::lock;
use super::pace::Pace;
use super::round::{Budget, Entry, Round};
use super::session::{Buffers, Session};
use super::tape::{self, Tape};
use crate::engine::table::MAX_TABLE_BITS;
use crate::engine::{Job, Outcome, Tally, Values, Wanted};
use crate::error::{Error, Result};
use crate::number::{Arithmetic, Extent};
use crate::program::Program;

/// A variant is compiled once its programs have had this many batches' worth of work, which is
/// about as long as compiling takes.
const PAYING_BATCHES: u64 = 24;
/// A dispatch may always carry this much.
const LEAST_DISPATCH_WORK: u64 = 1 << 25;

pub(super) struct Worker {
    pub card: Arc<Card>,
    pub calls: AtomicUsize,
    pub pace: Mutex<Pace>,
    arithmetic: Arithmetic,
    session: Mutex<Arc<Session>>,
    /// The work that has asked for each variant, or `u64::MAX` once it is in use.
    demand: Mutex<HashMap<Variant, u64>>,
    #[cfg(test)]
    pub rig: super::tests::Rig,
}

/// What the rounds of a batch add up to.
struct Harvest {
    tallies: Vec<Tally>,
    outputs: Vec<Vec<f32>>,
}

impl Worker {
    pub fn new(card: Arc<Card>, arithmetic: Arithmetic) -> Result<Self> {
        let context = card.context().map_err(|error| error.at(&card.device.name))?;
        Ok(Self {
            session: Mutex::new(Arc::new(Session::new(context, arithmetic))),
            card,
            calls: AtomicUsize::new(0),
            pace: Mutex::new(Pace::new()),
            arithmetic,
            demand: Mutex::default(),
            #[cfg(test)]
            rig: super::tests::Rig::default(),
        })
    }

    pub fn run(&self, jobs: &[Job], wanted: Wanted) -> Result<Vec<Outcome>> {
        self.calls.fetch_add(1, Ordering::Relaxed);
        let mut work = HashMap::new();
        for job in jobs {
            work.entry(Arc::as_ptr(&job.program)).or_insert((&job.program, 0)).1 += job.work();
        }
        let lowered = work.into_iter().map(|(address, (program, work))| {
            let variant = self.choose(tape::best_variant(program), work);
            (address, (Tape::new(program, variant), variant))
        });
        let tapes: HashMap<_, _> = lowered.collect();
        let entries = jobs.iter().enumerate().map(|(index, job)| {
            let (tape, variant) = &tapes[&Arc::as_ptr(&job.program)];
            Entry { index, job, tape, variant: *variant }
        });
        let mut entries: Vec<_> = entries.collect();
        entries.sort_by_key(|entry| entry.variant);

        let attempt = || {
            let session = self.session()?;
            let outcomes = session
                .with_buffers(|buffers| self.attempt(&session, buffers, jobs, &entries, wanted));
            outcomes.map_err(|error| session.context.fail(error))
        };
        let outcomes = attempt().or_else(|_| attempt());
        self.calls.fetch_sub(1, Ordering::Relaxed);
        outcomes.map_err(|error| {
            let name = &self.card.device.name;
            Error::device(format!(
                "{name} failed twice: {error}; try another --device, or --backend cpu"
            ))
        })
    }

    pub fn specialise(&self, program: &Program) {
        lock(&self.demand).insert(tape::best_variant(program), u64::MAX);
    }

    fn choose(&self, best: Variant, work: u64) -> Variant {
        #[cfg(test)]
        if let Some(choose) = self.rig.choose {
            return choose(best);
        }
        let paying = PAYING_BATCHES * lock(&self.pace).batch().max(LEAST_DISPATCH_WORK / 4);
        let mut demand = lock(&self.demand);
        let asked = demand.entry(best).or_default();
        *asked = if asked.saturating_add(work) < paying { *asked + work } else { u64::MAX };
        if *asked == u64::MAX { best } else { Variant::GENERIC }
    }

    /// The session, on a fresh device if the last one failed.
    fn session(&self) -> Result<Arc<Session>> {
        let mut session = lock(&self.session);
        if session.context.check().is_err() {
            *session = Arc::new(Session::new(self.card.context()?, self.arithmetic));
        }
        Ok(Arc::clone(&session))
    }

    fn budget(&self, session: &Session) -> Budget {
        #[cfg(test)]
        if let Some(budget) = self.rig.budget {
            return budget;
        }
        let words = |most_bytes: u64| {
            (largest_binding(&session.context.device).min(most_bytes) / 4) as usize
        };
        Budget {
            heap: words(128 << 20) - (2 << MAX_TABLE_BITS),
            results: words(128 << 20),
            scratch: words(self.card.scratch_bytes()),
            work: (2 * lock(&self.pace).batch()).max(LEAST_DISPATCH_WORK),
        }
    }

    fn attempt(
        &self,
        session: &Session,
        buffers: &mut Buffers,
        jobs: &[Job],
        entries: &[Entry],
        wanted: Wanted,
    ) -> Result<Vec<Outcome>> {
        // Outputs stay on the device until their round is over. A job that takes several rounds
        // has no tally by then, so if its outputs turn out to be wanted, it runs again.
        let mut harvest = Harvest::new(jobs);
        let mut again = vec![false; jobs.len()];
        self.run_rounds(session, buffers, entries, &mut harvest, &mut |job, points, tally| {
            let is_wanted = points.end == jobs[job].len() && wanted(job, tally);
            again[job] = is_wanted && points.start > 0;
            is_wanted && points.start == 0
        })?;
        for entry in entries.iter().filter(|entry| again[entry.index]) {
            let tally =
                std::mem::replace(&mut harvest.tallies[entry.index], empty_tally(entry.job));
            self.run_rounds(session, buffers, &[*entry], &mut harvest, &mut |_, _, _| true)?;
            if harvest.tallies[entry.index] != tally {
                return Err(Error::device("it gave two results for one job"));
            }
        }
        let outcomes = harvest.tallies.into_iter().zip(harvest.outputs).map(|(tally, outputs)| {
            Outcome { tally, outputs: (!outputs.is_empty()).then_some(Values::Narrow(outputs)) }
        });
        Ok(outcomes.collect())
    }

    /// `keep` says, from a job's index, a range of its points and its tally so far, whether to read
    /// the outputs of those points.
    fn run_rounds(
        &self,
        session: &Session,
        buffers: &mut Buffers,
        entries: &[Entry],
        harvest: &mut Harvest,
        keep: &mut dyn FnMut(usize, &Range<usize>, &Tally) -> bool,
    ) -> Result<()> {
        let (mut next, mut done) = (0, 0);
        while next < entries.len() {
            let (mut round, budget) = (Round::default(), self.budget(session));
            while let Some(&entry) = entries.get(next) {
                let (left, room) = (entry.job.len() - done, round.room(entry, &budget));
                // A job is split only if it doesn't fit in a round of its own.
                if room < left && !round.shares.is_empty() {
                    break;
                }
                let end = done + room.clamp(1, left);
                round.push(entry, done..end, &budget);
                if end < entry.job.len() {
                    done = end;
                    break;
                }
                (next, done) = (next + 1, 0);
            }
            round.close();
            #[cfg(test)]
            self.rig.tamper(&session.context, &mut round);
            let submitted = session.run(&round, &budget, buffers, &mut harvest.tallies)?;
            lock(&self.pace).record(round.work, submitted, Instant::now());

            round
                .shares
                .retain(|share| keep(share.job, &share.points, &harvest.tallies[share.job]));
            let ranges: Vec<_> = round.shares.iter().map(|share| share.outputs.clone()).collect();
            session.download(&ranges, buffers, |number, values| {
                harvest.outputs[round.shares[number].job].extend_from_slice(values);
            })?;
        }
        Ok(())
    }
}

impl Harvest {
    fn new(jobs: &[Job]) -> Self {
        Self {
            tallies: jobs.iter().map(empty_tally).collect(),
            outputs: vec![Vec::new(); jobs.len()],
        }
    }
}

fn empty_tally(job: &Job) -> Tally {
    Tally { non_finite: 0, digest: 0, extents: vec![Extent::empty(); job.program.outputs()] }
}
