//! The search for the cheapest assignment that holds.
//!
//! An assignment meets three tests, each far dearer than the one before: the witnesses, a hunt, and
//! a proof. Only a proof accepts it. A greedy descent finds a good answer early, and then every
//! assignment that is cheaper is tried in turn, which takes no memory.

use std::collections::HashMap;

use rayon::prelude::*;
use serde::Serialize;
use tempfile::TempDir;

use super::space::{Assignment, Space};
use super::witnesses::{Hearing, Witnesses, hunt, if_it_loads};
use crate::error::{Result, unless_stopped};
use crate::judge::Verdict;
use crate::model::{Network, sha256};
use crate::plan::{Plan, Settings};
use crate::question::grid::Place;
use crate::report::text::counted;
use crate::report::{Point, Report, Run};
use crate::run::cost::Cost;
use crate::run::proof::prove;
use crate::search::goal::proof::Proof;
use crate::sync::thread_pool;
use crate::watch::Watch;

/// Each thread hears assignments of this many parameters together, between two looks at the clock.
const PARAMETERS_AT_ONCE: usize = 1 << 16;

pub(super) struct Tuner<'a> {
    space: &'a Space<'a>,
    witnesses: Witnesses,
    settings: &'a Settings,
    watch: &'a Watch,
    pool: rayon::ThreadPool,
    /// A copy of the question's network, which takes each assignment in turn.
    network: Network,
    /// The assignments that have passed the witnesses at some time.
    known: HashMap<Assignment, Standing>,
    /// Proofs that ran out of their time resume from here, if the folder could be made.
    checkpoints: Option<TempDir>,
    /// The cheapest that is proved, with a proof for each claim.
    pub best: Option<(Assignment, Vec<Report>)>,
    pub tally: Counts,
}

#[derive(Clone, Copy, PartialEq)]
enum Standing {
    Refuted,
    /// The hunt found nothing.
    Plausible,
    /// Its proof ran out of time.
    Unfinished,
    /// No more time would decide it.
    Undecided,
    Proved,
}

/// How often each test was the last one. An assignment that is met again counts again.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub(super) struct Counts {
    pub refuted_at_once: u64,
    pub refuted_by_search: u64,
    pub proved: u64,
    pub undecided: u64,
}

impl<'a> Tuner<'a> {
    pub fn new(
        space: &'a Space<'a>,
        witnesses: Witnesses,
        (settings, watch): (&'a Settings, &'a Watch),
    ) -> Result<Self> {
        Ok(Self {
            space,
            witnesses,
            settings,
            watch,
            pool: thread_pool(settings.thread_count()?)?,
            network: space.network().clone(),
            known: HashMap::new(),
            checkpoints: TempDir::with_prefix("everyfloat-").ok(),
            best: None,
            tally: Counts::default(),
        })
    }

    /// Returns whether every assignment was refuted that is cheaper than the best.
    pub fn run(&mut self) -> Result<bool> {
        let has_tried_all = unless_stopped(self.try_all())?.unwrap_or(false);
        let open = self.open(&[Standing::Unfinished, Standing::Undecided]).len();
        self.tally.undecided = open as u64;
        Ok(has_tried_all && open == 0)
    }

    /// Returns whether it came to the end.
    fn try_all(&mut self) -> Result<bool> {
        if self.space.is_empty() {
            return Ok(true);
        }
        for start in self.space.safest() {
            if self.is_plausible(&start)? && self.prove(&start, 1.0 / 2.0)? != Standing::Refuted {
                while self.improve_on(&start)? == Standing::Refuted {}
                break;
            }
        }
        let has_tried_all = self.try_all_cheaper()?;
        self.finish_proofs().map(|()| has_tried_all)
    }

    /// Descends from `start` for as long as a cheaper neighbour is plausible, and proves where that
    /// ends. If that takes too long, it tries halfway back, where there is more room.
    fn improve_on(&mut self, start: &Assignment) -> Result<Standing> {
        let (space, mut trail) = (self.space, vec![start.clone()]);
        'descent: while let Some(last) = trail.last().cloned() {
            for neighbour in
                space.cheaper_neighbours(&last).take_while(|_| !self.watch.is_stopped())
            {
                if self.is_plausible(&neighbour)? {
                    trail.push(neighbour);
                    continue 'descent;
                }
            }
            break;
        }
        let mut steps = trail.len() - 1;
        while steps > 0 && self.is_cheaper(&trail[steps]) {
            match self.prove(&trail[steps], 1.0 / 3.0)? {
                Standing::Unfinished | Standing::Undecided => steps /= 2,
                decided => return Ok(decided),
            }
        }
        Ok(Standing::Undecided)
    }

    /// Returns whether it came to the end.
    fn try_all_cheaper(&mut self) -> Result<bool> {
        let space = self.space;
        let each = (PARAMETERS_AT_ONCE / self.network.parameters().max(1)).clamp(1, 256);
        let mut copies = vec![self.network.clone(); self.pool.current_num_threads()];
        let mut next = Some(vec![0; space.layers.len()]);
        loop {
            let mut batch = Vec::new();
            while batch.len() < each * copies.len()
                && let Some(assignment) =
                    next.take().and_then(|from| space.first_below(from, self.bound()))
            {
                next = space.next(assignment.clone());
                batch.push(assignment);
            }
            let Some(first) = batch.first() else { return Ok(true) };
            self.watch.advance_to(space.share_before(first));
            self.show("trying all that are cheaper");
            if self.watch.is_stopped() {
                return Ok(false);
            }
            let mut passed = self.hear_all(batch, &mut copies)?;
            passed.sort_by_key(|assignment| space.cost(assignment));
            for assignment in passed {
                if self.watch.is_stopped() && self.is_cheaper(&assignment) {
                    return Ok(false);
                }
                if self.is_cheaper(&assignment) && self.is_plausible(&assignment)? {
                    self.prove(&assignment, 1.0 / 2.0)?;
                }
            }
        }
    }

    /// Those of `batch` that pass the witnesses. Each thread works on one of the `copies`.
    fn hear_all(
        &mut self,
        batch: Vec<Assignment>,
        copies: &mut [Network],
    ) -> Result<Vec<Assignment>> {
        let (space, witnesses) = (self.space, &self.witnesses);
        let hear = |(part, network): (&[Assignment], &mut Network)| {
            let hear_one = |assignment: &Assignment| {
                space.assign(network, assignment);
                witnesses.hear(space, network)
            };
            Vec::from_iter(part.iter().map(hear_one))
        };
        let parts = batch.par_chunks(batch.len().div_ceil(copies.len())).zip(copies);
        let hearings: Vec<_> =
            self.pool.install(|| parts.flat_map_iter(hear).collect::<Result<_>>())?;
        if let Some(&Hearing::RefutedBy(index)) = hearings.last() {
            self.witnesses.promote(index);
        }
        let mut passed = Vec::new();
        for (assignment, hearing) in batch.into_iter().zip(hearings) {
            match hearing {
                Hearing::Passed => passed.push(assignment),
                _ => self.reject(&assignment),
            }
        }
        Ok(passed)
    }

    /// Shares the time that is left among the proofs that ran out of theirs.
    fn finish_proofs(&mut self) -> Result<()> {
        loop {
            let unfinished = self.open(&[Standing::Unfinished]);
            if unfinished.is_empty() || self.watch.is_stopped() {
                return Ok(());
            }
            for (done, assignment) in unfinished.iter().enumerate() {
                if self.is_cheaper(assignment) && self.is_plausible(assignment)? {
                    self.prove(assignment, 1.0 / (unfinished.len() - done) as f64)?;
                }
            }
        }
    }

    /// Whether neither the witnesses nor a hunt refute it.
    fn is_plausible(&mut self, assignment: &Assignment) -> Result<bool> {
        self.show("looking for counterexamples");
        let standing = self.known.get(assignment).copied();
        if standing == Some(Standing::Refuted) {
            return Ok(false);
        }
        self.space.assign(&mut self.network, assignment);
        match self.witnesses.hear(self.space, &self.network)? {
            Hearing::Passed if standing.is_some() => return Ok(true),
            Hearing::Passed => {}
            refusal => {
                if let Hearing::RefutedBy(index) = refusal {
                    self.witnesses.promote(index);
                }
                self.reject(assignment);
                return Ok(false);
            }
        }
        let mut is_refuted = false;
        for claim in 0..self.space.claims.len() {
            is_refuted = is_refuted || self.is_refuted_by_hunt(claim)?;
        }
        self.tally.refuted_by_search += u64::from(is_refuted);
        let standing = if is_refuted { Standing::Refuted } else { Standing::Plausible };
        self.known.insert(assignment.clone(), standing);
        Ok(!is_refuted)
    }

    /// Whether a hunt finds a point at which the present assignment violates one claim.
    fn is_refuted_by_hunt(&mut self, claim: usize) -> Result<bool> {
        let question = self.space.about(claim, &self.network);
        let Some(plan) = if_it_loads(Plan::of_proof(&question, self.watch))? else {
            return Ok(true);
        };
        let found = hunt(&plan, &Proof::default(), self.watch)?.violations.pop_first();
        // What the hunt finds counts once the reference engine agrees.
        Ok(found.map(|place| self.witnesses.add(claim, place)).transpose()?.is_some()
            && self.witnesses.hear(self.space, &self.network)? != Hearing::Passed)
    }

    /// Takes note that the witnesses refute it.
    fn reject(&mut self, assignment: &Assignment) {
        self.tally.refuted_at_once += 1;
        self.known
            .get_mut(assignment)
            .into_iter()
            .for_each(|standing| *standing = Standing::Refuted);
    }

    /// Works on the proof of a plausible assignment, for this share of the time that is left.
    fn prove(&mut self, assignment: &Assignment, time_share: f64) -> Result<Standing> {
        if let Some(&standing @ (Standing::Undecided | Standing::Proved)) =
            self.known.get(assignment)
        {
            return Ok(standing);
        }
        let cost = self.space.cost(assignment);
        self.show(&format!("proving one of {}", counted(cost.weights.into(), "bit")));
        self.space.assign(&mut self.network, assignment);
        let (watch, mut proofs) = (&self.watch.limited_to_share(time_share).aside(), Vec::new());
        let mut standing = Standing::Proved;
        for claim in 0..self.space.claims.len() {
            let report = self.prove_claim(claim, assignment, watch)?;
            standing = match (report.verdict, report.counterexample.clone()) {
                (_, Some(Point { part, at, .. })) => {
                    self.witnesses.add(claim, Place { part, at })?;
                    self.tally.refuted_by_search += 1;
                    Standing::Refuted
                }
                (Some(Verdict::Holds), None) => standing,
                _ if report.run.stopped => Standing::Unfinished,
                _ => Standing::Undecided,
            };
            if matches!(standing, Standing::Refuted | Standing::Unfinished) {
                break;
            }
            proofs.push(report);
        }
        if standing == Standing::Proved {
            self.tally.proved += 1;
            self.best = Some((assignment.clone(), proofs));
        }
        self.known.insert(assignment.clone(), standing);
        Ok(standing)
    }

    /// Goes on from where the last such proof ended. The network has the `assignment`.
    fn prove_claim(&self, claim: usize, assignment: &Assignment, watch: &Watch) -> Result<Report> {
        let plan = Plan::of_proof(&self.space.about(claim, &self.network), self.watch)?;
        let name = sha256(format!("{claim} {assignment:?}"));
        let checkpoint = self.checkpoints.as_ref().map(|folder| folder.path().join(name));
        let settings = Settings { checkpoint, ..self.settings.clone() };
        match prove(&plan, Proof::default(), (&settings, watch)) {
            Err(error) if error.is_stop() => {
                Ok(Report { run: Run { stopped: true, ..Run::default() }, ..plan.asked })
            }
            other => other,
        }
    }

    /// The assignments with one of these standings that are cheaper than the best, the cheapest first.
    fn open(&self, standings: &[Standing]) -> Vec<Assignment> {
        let open = self
            .known
            .iter()
            .filter(|(known, standing)| standings.contains(standing) && self.is_cheaper(known));
        let mut open: Vec<_> = open.map(|(assignment, _)| assignment.clone()).collect();
        open.sort_by_key(|assignment| (self.space.cost(assignment), assignment.clone()));
        open
    }

    fn bound(&self) -> Option<Cost> {
        self.best.as_ref().map(|(best, _)| self.space.cost(best))
    }

    fn is_cheaper(&self, assignment: &Assignment) -> bool {
        self.bound().is_none_or(|bound| self.space.cost(assignment) < bound)
    }

    fn show(&self, doing: &str) {
        let best =
            self.bound().map(|best| format!("{} proved", counted(best.weights.into(), "bit")));
        let refuted = self.tally.refuted_at_once + self.tally.refuted_by_search;
        let (best, refuted) =
            (best.as_deref().unwrap_or("none proved yet"), counted(refuted.into(), "refutation"));
        self.watch.show(|shown| shown.status = Some(format!("{best}, {refuted}; {doing}")));
    }
}
