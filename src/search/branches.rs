//! Cutting a tile at its neurons. A *branch* is the points that may meet one clause, and at which
//! some operands lie on given sides of their splits. The tile is clear once no branch is left.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use crate::bounds::linear::tuning::{Batch, Candidate, Problem, Schedule, Stages, knob};
use crate::bounds::linear::{Relaxation, Site};
use crate::bounds::matrix::WIDTH;
use crate::error::Result;
use crate::number::Value;
use crate::number::enclosure::Interval;
use crate::sync::Crew;
use crate::watch::{Pace, Watch};

/// How long it works before the walk gets its thread back.
const STRETCH: Duration = Duration::from_millis(100);
/// A branch with nothing left to split is tuned again this many times, each twice as long.
const LAST_TRIES: u32 = 5;

pub(crate) struct Branches {
    relaxation: Relaxation,
    stages: Stages,
    /// The last ones are taken first, so that few wait at a time.
    open: Vec<Branch>,
    /// How many more may be bounded before cutting the inputs would have been quicker.
    budget: u64,
    /// As [`Saved::programs`].
    programs: u64,
}

#[derive(Clone)]
struct Branch {
    /// The name of its clause.
    clause: usize,
    problem: Problem,
    tries: u32,
}

/// What a stretch of work has come to.
pub(crate) enum Advance {
    Clear,
    /// The point at which the bound of some open branch peaks.
    Open(Vec<f64>),
    /// No split will rule out this point's branch, or none in time.
    Stuck(Vec<f64>),
}

/// The open branches, as a checkpoint keeps them.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Saved {
    /// A hash of what gives the names of the clauses and the operands their meaning.
    programs: u64,
    pub budget: u64,
    open: Vec<(usize, Vec<(Site, [Value; 2])>)>,
}

/// What has become of a batch of branches.
#[derive(Default)]
struct Outcome {
    open: Vec<Branch>,
    peak: Option<Vec<f64>>,
    is_stuck: bool,
}

impl Branches {
    /// One branch for each of the named `clauses` of a thorough relaxation, or those that were `saved`.
    pub fn new(
        relaxation: Relaxation,
        clauses: Vec<(usize, Problem)>,
        (programs, saved): (u64, Option<&Saved>),
        budget: u64,
    ) -> Self {
        let forms = clauses.iter().flat_map(|(_, problem)| problem.nodes.iter().copied());
        let stages = Stages::new(&relaxation, &Vec::from_iter(forms));
        let clauses = match saved.filter(|saved| saved.programs == programs) {
            Some(saved) => saved.problems(&stages, clauses),
            None => clauses,
        };
        let open =
            clauses.into_iter().map(|(clause, problem)| Branch { clause, problem, tries: 0 });
        Self { open: open.collect(), relaxation, stages, budget, programs }
    }

    pub fn saved(&self) -> Saved {
        let sites = Vec::from_iter(self.stages.sites());
        let save = |Branch { clause, problem, .. }: &Branch| {
            let splits = problem.splits.iter().filter_map(|split| {
                Some((sites[split.bend]?, [split.part.lo.into(), split.part.hi.into()]))
            });
            (*clause, splits.collect())
        };
        Saved {
            programs: self.programs,
            budget: self.budget,
            open: self.open.iter().map(save).collect(),
        }
    }

    /// Works for a while, and counts the branches that it has `bounded`. A stop loses none.
    pub fn advance(&mut self, crew: &Crew, bounded: &mut u64, watch: &Watch) -> Result<Advance> {
        let Self { relaxation, stages, open, budget, .. } = self;
        let (began, mut batches, mut peak) = (Instant::now(), Vec::new(), Vec::new());
        while !open.is_empty() {
            watch.check()?;
            let first = open.len().saturating_sub(crew.threads * WIDTH);
            let (taken, least) = (&open[first..], (WIDTH / 8).max(1));
            let shares = taken.chunks(taken.len().div_ceil(crew.threads).max(least));
            batches.resize_with(batches.len().max(shares.len()), || Batch::new(stages));
            let outcomes = crew.map(shares.zip(&mut batches).collect(), |(branches, batch)| {
                bound_and_split(relaxation, batch, branches, &mut Pace::new(watch))
            });
            let outcomes = outcomes.into_iter().collect::<Result<Vec<_>>>()?;
            *bounded += taken.len() as u64;
            *budget = budget.saturating_sub(taken.len() as u64);
            open.truncate(first);
            let is_stuck = *budget == 0 || outcomes.iter().any(|outcome| outcome.is_stuck);
            for outcome in outcomes {
                open.extend(outcome.open);
                peak = outcome.peak.unwrap_or(peak);
            }
            if !open.is_empty() && is_stuck {
                return Ok(Advance::Stuck(peak));
            }
            if !open.is_empty() && began.elapsed() > STRETCH {
                if knob("V", 0.0) > 0.0 {
                    let share: f64 =
                        open.iter().map(|b| 0.5f64.powi(b.problem.splits.len() as i32)).sum();
                    eprintln!(
                        "bends {} open {} depth {} left {share:.4} total {}",
                        stages.sites().count(),
                        open.len(),
                        open.last().unwrap().problem.splits.len(),
                        u64::MAX - *budget
                    );
                }
                return Ok(Advance::Open(peak));
            }
        }
        Ok(Advance::Clear)
    }
}

impl Saved {
    /// The branches of those `clauses` that were still open. A split of an operand that no longer
    /// bends is left out, which only adds points to its branch.
    fn problems(&self, stages: &Stages, clauses: Vec<(usize, Problem)>) -> Vec<(usize, Problem)> {
        let clauses = HashMap::<_, _>::from_iter(clauses);
        let bends: HashMap<_, _> =
            stages.sites().zip(0..).filter_map(|(site, bend)| Some((site?, bend))).collect();
        let restore = |(clause, splits): &(usize, Vec<(Site, [Value; 2])>)| {
            let mut problem = clauses.get(clause)?.clone();
            for (site, [lo, hi]) in splits {
                if let Some(&bend) = bends.get(site) {
                    problem = problem.within(bend, Interval::between(*lo, *hi));
                }
            }
            Some((*clause, problem))
        };
        self.open.iter().filter_map(restore).collect()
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
    // A branch starts from its parent's lines, and so needs fewer steps than one that has none.
    let patience = |branch: &Branch| branch.tries + if branch.problem.is_tuned() { 0 } else { 2 };
    let length = 1 << branches.iter().map(patience).max().unwrap_or(0);
    let decay = knob("SD", 0.9).powf(1.0 / length as f32);
    let steps = knob("SS", 15.0) as usize * length;
    batch.tune(
        &mut problems,
        Schedule { steps, rate: knob("SR", 0.15), decay, goal: 0.0 },
        pace,
    )?;

    let (hopeful, mut left): (Vec<_>, Vec<_>) =
        problems.iter().enumerate().partition(|&(lane, _)| batch.estimate(lane) < 0.0);
    let bounds = batch.certify(relaxation, &hopeful);
    left.extend(hopeful.into_iter().zip(bounds).filter(|own| own.1 >= 0.0).map(|own| own.0));
    left.sort_by(|a, b| batch.estimate(a.0).total_cmp(&batch.estimate(b.0)));
    if knob("V", 0.0) > 1.0 || (knob("V", 0.0) > 0.0 && !branches[0].problem.is_tuned()) {
        eprintln!("{:?}", Vec::from_iter(left.iter().map(|l| batch.estimate(l.0))));
    }
    let peak = left.last().map(|&(lane, _)| batch.peak(lane, relaxation.inputs()));

    let count = knob("K", 3.0) as usize;
    let choices = left.iter().map(|&(lane, problem)| batch.candidates(lane, problem, count));
    let choices = Vec::from_iter(choices);
    let trials = left.iter().zip(&choices).flat_map(|(&(_, problem), candidates)| {
        let halves = |&Candidate { bend, parts }| parts.map(|part| problem.within(bend, part));
        candidates.iter().flat_map(halves)
    });
    let (mut trials, mut estimates) = (Vec::from_iter(trials), Vec::new());
    let schedule =
        Schedule { steps: knob("TS", 0.0) as usize, rate: knob("TR", 0.15), decay: 0.9, goal: 0.0 };
    for group in trials.chunks_mut(WIDTH) {
        batch.tune(group, schedule, pace)?;
        estimates.extend((0..group.len()).map(|lane| batch.estimate(lane)));
    }

    let mut outcome = Outcome { peak, ..Outcome::default() };
    let mut trials = trials.chunks(2).zip(estimates.chunks(2));
    let (mode, slack) = (knob("M", 0.0), knob("SL", 0.0));
    for ((lane, problem), candidates) in left.into_iter().zip(choices) {
        let Branch { clause, tries, .. } = branches[lane];
        let score = |e: &[f32]| {
            let (a, b) = (e[0].max(e[1]), e[0].min(e[1]));
            if mode == 0.0 { a + slack * b } else { b + slack * a }
        };
        let best =
            trials.by_ref().take(candidates.len()).min_by(|a, b| score(a.1).total_cmp(&score(b.1)));
        let branch = |problem: &Problem, tries| Branch { clause, problem: problem.clone(), tries };
        match best {
            Some((halves, _)) => outcome.open.extend(halves.iter().map(|half| branch(half, 0))),
            None => outcome.open.push(branch(problem, tries + 1)),
        }
        outcome.is_stuck |= best.is_none() && tries == LAST_TRIES;
    }
    Ok(outcome)
}
