//! Cutting a tile at its neurons. A *branch* is the points that may meet one clause, and at which
//! some operands lie on given sides of their splits. The tile is clear once no branch is left.

mod saved;
#[cfg(test)]
mod tests;

use std::time::{Duration, Instant};

pub(crate) use saved::Start;

use self::saved::Open;
use crate::bounds::linear::Relaxation;
use crate::bounds::linear::tuning::{Batch, Problem, Schedule, Stages};
use crate::bounds::matrix::WIDTH;
use crate::error::Result;
use crate::sync::Crew;
use crate::watch::{Pace, Watch};

/// How long it works before the walk gets its thread back.
const SPELL: Duration = Duration::from_millis(100);
/// For a branch that starts from its parent's lines. One that has none takes so many times as long.
const SCHEDULE: Schedule = Schedule { steps: 10, rate: 0.3, decay: 0.9, goal: 0.0 };
const FROM_SCRATCH: usize = 4;
/// A branch with nothing left to split is tuned again, twice as long each time, up to this stretch.
const LONGEST: usize = 64;

pub(crate) struct Branches {
    relaxation: Relaxation,
    stages: Stages,
    /// The last ones are taken first, so that few wait at a time.
    open: Vec<Branch>,
    /// With what is left of its budget.
    start: Start,
    /// How many more may be bounded before it starts again, from narrower ranges.
    patience: u64,
    /// As in [`Open`].
    names: u64,
    clauses: Vec<usize>,
}

#[derive(Clone)]
struct Branch {
    /// The name of its clause.
    clause: usize,
    problem: Problem,
    /// How many times as long as usual it is tuned.
    stretch: usize,
}

/// What a spell of work has come to.
pub(crate) enum Advance {
    Clear,
    Open,
    /// A more thorough relaxation should be quicker.
    Again(Start),
    /// No split will rule out some branch, or none within the budget or the memory.
    Stuck,
}

/// What has become of a batch of branches.
#[derive(Default)]
struct Outcome {
    open: Vec<Branch>,
    peak: Option<Vec<f64>>,
}

/// What a spell of work leaves for the walk.
#[derive(Default)]
pub(crate) struct Work {
    pub bounded: u64,
    /// The point at which the bound of some open branch peaks.
    pub peak: Option<Vec<f64>>,
}

impl Branches {
    /// The branches that `start` has of the named `clauses`, in a relaxation as thorough as it asks
    /// for. `names` is a hash of all that gives the names of clauses and operands their meaning.
    pub fn new(
        relaxation: Relaxation,
        clauses: Vec<(usize, Problem)>,
        start: &Start,
        names: u64,
    ) -> Self {
        let forms = clauses.iter().flat_map(|(_, problem)| problem.nodes.iter().copied());
        let stages = Stages::new(&relaxation, &Vec::from_iter(forms));
        let own = Vec::from_iter(clauses.iter().map(|clause| clause.0));
        let problems = match start.open.as_ref().filter(|open| open.names == names) {
            Some(open) => open.problems(&stages, clauses),
            None => clauses,
        };
        let branch = |(clause, problem)| Branch { clause, problem, stretch: FROM_SCRATCH };
        Self {
            open: problems.into_iter().map(branch).collect(),
            start: Start {
                budget: start.budget.saturating_sub(relaxation.tuned()),
                open: None,
                ..*start
            },
            patience: start.patience(relaxation.tuned()),
            relaxation,
            stages,
            names,
            clauses: own,
        }
    }

    /// What a later run starts from.
    pub fn saved(&self) -> Start {
        self.saved_to(usize::MAX)
    }

    fn saved_to(&self, depth: usize) -> Start {
        let open = self.open.iter().map(|branch| (branch.clause, &branch.problem));
        let branches = saved::branches(open, &self.stages, depth);
        let open = Open { names: self.names, clauses: self.clauses.clone(), branches };
        Start { open: Some(open), ..self.start }
    }

    /// Works for a while, with `room` bytes for the open branches. A stop loses none.
    pub fn advance(
        &mut self,
        crew: &Crew,
        room: u64,
        work: &mut Work,
        watch: &Watch,
    ) -> Result<Advance> {
        let (began, mut batches) = (Instant::now(), Vec::new());
        let mut may_go_on = true;
        while may_go_on && !self.open.is_empty() {
            watch.check()?;
            let first = self.open.len().saturating_sub(crew.threads * WIDTH);
            let taken = &self.open[first..];
            let shares = taken.chunks(taken.len().div_ceil(crew.threads).max(WIDTH / 8));
            batches.resize_with(batches.len().max(shares.len()), || Batch::new(&self.stages));
            let outcomes = crew.map(shares.zip(&mut batches).collect(), |(branches, batch)| {
                bound_and_split(&self.relaxation, batch, branches, &mut Pace::new(watch))
            });
            let outcomes = outcomes.into_iter().collect::<Result<Vec<_>>>()?;
            let count = self.open.drain(first..).len() as u64;
            for outcome in outcomes {
                self.open.extend(outcome.open);
                work.peak = outcome.peak.or(work.peak.take());
            }
            work.bounded += count;
            self.start.budget = self.start.budget.saturating_sub(count);
            self.patience = self.patience.saturating_sub(count);
            if self.open[first..].iter().any(|branch| branch.stretch > LONGEST) {
                return Ok(Advance::Stuck);
            }
            may_go_on = self.start.budget.min(self.patience) > 0 && began.elapsed() < SPELL;
        }
        let bytes: usize = self.open.iter().map(|branch| branch.problem.bytes()).sum();
        Ok(match self.open.len() {
            0 => Advance::Clear,
            _ if self.start.is_spent() => Advance::Stuck,
            // Splits that were chosen for wider ranges are of little use, but a clause stays ruled out.
            _ if self.patience == 0 => Advance::Again(self.saved_to(0).more_thorough()),
            _ if bytes as u64 > room => Advance::Stuck,
            _ => Advance::Open,
        })
    }
}

/// Tunes the bounds of some `branches`, and splits each one that they don't rule out.
fn bound_and_split(
    relaxation: &Relaxation,
    batch: &mut Batch,
    branches: &[Branch],
    pace: &mut Pace,
) -> Result<Outcome> {
    let mut problems = Vec::from_iter(branches.iter().map(|branch| branch.problem.clone()));
    let stretch = branches.iter().map(|branch| branch.stretch).max().unwrap_or(1);
    // Where nothing is left to split, only multipliers that cancel closely can rule a branch out.
    // So each try that is twice as long ends on steps that are eight times as fine.
    let finer = (stretch / FROM_SCRATCH).max(1).pow(3) as f32;
    batch.tune(&mut problems, SCHEDULE.stretched(stretch, finer), pace)?;

    // Where each form of a clause is at least zero, so is their mix. A bound below zero leaves no such point.
    let (hopeful, mut left): (Vec<_>, Vec<_>) =
        (0..problems.len()).partition(|&lane| batch.estimate(lane) < 0.0);
    let mut bounds = batch.certify(relaxation, &problems, &hopeful).into_iter();
    left.extend(hopeful.into_iter().filter(|_| !bounds.next().is_some_and(|bound| bound < 0.0)));

    // The highest goes on first, as the likeliest to hold a violation.
    left.sort_by(|&a, &b| batch.estimate(a).total_cmp(&batch.estimate(b)));
    let peak = left.last().map(|&lane| batch.peak(lane, relaxation.inputs()));
    let mut open = Vec::with_capacity(2 * left.len());
    for (&lane, halves) in left.iter().zip(batch.split(&problems, &left)) {
        let Branch { clause, stretch, .. } = branches[lane];
        match halves {
            Some(halves) => {
                open.extend(halves.map(|problem| Branch { clause, problem, stretch: 1 }))
            }
            None => {
                open.push(Branch { clause, problem: problems[lane].clone(), stretch: 2 * stretch })
            }
        }
    }
    Ok(Outcome { open, peak })
}
