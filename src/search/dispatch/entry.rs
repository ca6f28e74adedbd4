//! A tile on its way through an engine, and what is done with its answer.

use super::sampler::Repeat;
use super::sifting::judge_sifted;
use crate::engine::{Answer, Job, Outcome, Request, Tally, Wants};
use crate::error::Result;
use crate::judge::{Effort, Findings};
use crate::plan::Both;
use crate::search::check::{check_exponents, mismatch};
use crate::search::context::Context;
use crate::search::ledger::{Leaf, Ledger};

pub(super) struct Entry {
    pub leaf: Leaf,
    pub jobs: Both<Job>,
    pub repeat: Repeat,
    pub is_sifted: bool,
    /// Present once the second engine has repeated it.
    expected: Option<Expected>,
}

/// What the second engine and the host's judges make of a leaf.
struct Expected {
    /// There is none for a baseline that has another engine.
    tallies: Both<Tally>,
    /// Only if the device judges too.
    findings: Option<Findings>,
}

/// Whether there is a baseline that the engine of the network under test doesn't run.
pub(super) fn has_baseline_apart(context: &Context) -> bool {
    let own = context.engines().main.backend;
    context.checkers.baseline.iter().any(|checker| checker.engines.main.backend != own)
}

impl Entry {
    pub fn new(context: &Context, leaf: Leaf, repeat: Repeat) -> Self {
        let Leaf { task, reads, .. } = &leaf;
        let jobs =
            task.programs.as_ref().map(|own| context.plan.job(&own.program, &task.tile, reads));
        Self { leaf, jobs, repeat, is_sifted: false, expected: None }
    }

    pub fn request(&mut self, context: &Context, wants: Wants) -> Request {
        self.is_sifted = matches!(wants, Wants::Sifted(_));
        let Both { tested: job, baseline } = self.jobs_together(context).map(Job::clone);
        let mut originals = context.originals(&self.leaf.task);
        originals.truncate(1 + usize::from(baseline.is_some()));
        Request { job, baseline, originals, wants }
    }

    /// Whether the second engine could repeat it while the first one runs.
    pub fn awaits_repeat(&self) -> bool {
        self.expected.is_none() && self.repeat != Repeat::Never
    }

    pub fn run_on_second_engine(&mut self, context: &Context) -> Result<()> {
        let Context { plan, watch, .. } = context;
        let runs = context.checkers.as_ref().zip(self.jobs_together(context));
        let outcomes = runs.try_map(|(checker, job)| {
            let second = checker.engines.second.as_ref();
            second.expect("nothing is sampled without a second engine").run(job, watch)
        })?;
        let mut findings = self.is_sifted.then(|| context.records().findings());
        if let Some(found) = &mut findings {
            let views = plan.views(&self.leaf.task.tile, &self.leaf.reads, &outcomes);
            if !plan.judge(&views, found, &mut Effort::new(watch))? {
                findings = None;
            }
        }
        let tallies = outcomes.map(|outcome| outcome.tally);
        (self.expected, self.leaf.is_repeated) = (Some(Expected { tallies, findings }), true);
        Ok(())
    }

    /// Cross-checks the answer, and enters it as [`Ledger::enter`] does.
    pub fn enter(
        &mut self,
        context: &Context,
        ledger: &mut Ledger,
        answer: Answer,
    ) -> Result<bool> {
        let outcomes =
            self.check(context, Both { tested: answer.outcome, baseline: answer.baseline })?;
        let (leaf, evaluated) = (&self.leaf, self.jobs.tested.len() as u128);
        let Some(sifted) = answer.sifted else { return ledger.enter(leaf, evaluated, outcomes) };
        let mut findings = context.records().findings();
        if !judge_sifted(context, leaf, &sifted, &mut findings)? {
            context.keep(findings);
            return Ok(false);
        }
        let tracks = context.plan.baseline.as_ref().is_some_and(|baseline| baseline.judge.tracks);
        let counts =
            |found: &Findings| (found.violations, found.undecided, tracks.then_some(found.changed));
        let ours = counts(&findings);
        ledger.enter_judged(leaf, evaluated, outcomes, findings)?;
        match self.expected.as_ref().and_then(|expected| expected.findings.as_ref()) {
            Some(right) if counts(right) != ours || right.records.adds_to(&context.records()) => {
                let tile = &leaf.task.tile;
                Err(mismatch(format!("gpu and the host judge the points of {tile} differently")))
            }
            _ => Ok(true),
        }
    }

    /// Compares `outcomes` with the second engine's, and adds that of a baseline which runs apart.
    fn check(&mut self, context: &Context, mut outcomes: Both<Outcome>) -> Result<Both<Outcome>> {
        if self.expected.is_none() && self.repeat == Repeat::Always {
            self.run_on_second_engine(context)?;
        }
        let (runs, watch) = (context.checkers.as_ref().zip(self.jobs.as_ref()), &context.watch);
        if let Some(expected) = &self.expected {
            for ((checker, job), (ours, right)) in
                runs.zip(outcomes.as_ref().zip(expected.tallies.as_ref()))
            {
                checker.compare(job, ours, right)?;
            }
        }
        if let (None, Some((checker, job))) = (&outcomes.baseline, runs.baseline) {
            let outcome = checker.engines.main.run(job, watch)?.into();
            checker.repeat_some(job, &outcome, watch)?;
            outcomes.baseline = Some(outcome);
        }
        for (job, outcome) in self.jobs.as_ref().zip(outcomes.as_ref()) {
            check_exponents(&job.program.arithmetic, outcome.tally.non_finite)?;
        }
        Ok(outcomes)
    }

    fn jobs_together(&self, context: &Context) -> Both<&Job> {
        let baseline = self.jobs.baseline.as_ref().filter(|_| !has_baseline_apart(context));
        Both { tested: &self.jobs.tested, baseline }
    }
}
