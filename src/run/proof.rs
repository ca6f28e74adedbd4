//! A proof: branch and bound for one claim, beside a hunt for counterexamples.

use std::time::Duration;

use super::assignment::Assignment;
use super::dump::write_violations;
use super::zero_sign;
use crate::error::Result;
use crate::files::OutputFile;
use crate::judge::{Records, Verdict};
use crate::question::grid::affordable;
use crate::report::{Kind, Report, ShardFacts};
use crate::search::Settings;
use crate::search::engines::Engines;
use crate::search::goal::{Goal, Proof};
use crate::search::plan::Plan;
use crate::search::random;
use crate::search::walk::Walk;

const FIRST_TURN: Duration = Duration::from_millis(50);
const LONGEST_TURN: Duration = Duration::from_secs(1);
/// Moving on to other tiles after a turn leaves more of them open, up to this many.
const MAX_SHUFFLED_TILES: usize = 2048;

pub(super) fn prove(plan: &Plan, goal: Proof, settings: &Settings) -> Result<Report> {
    settings.refuse_dump("prove")?;
    plan.refuse_every_point(settings)?;
    let violations_file = settings.save_violations.as_ref().map(OutputFile::create).transpose()?;
    let mut assignment = Assignment::open(plan, Kind::Proof, settings)?;
    let engines = Engines::open(&plan.program, plan.work(), settings)?;
    plan.announce(settings);
    let mut report = decide(&mut assignment, goal, &engines)?;
    let is_decided = report.verdict != Some(Verdict::Undecided);
    if is_decided && !zero_sign::confirm(plan, &mut report, &assignment.what_is_left())? {
        report.verdict = Some(Verdict::Undecided);
    }
    if let Some(facts) = assignment.shard_facts() {
        report.seal_as(ShardFacts { verdict: report.verdict, ..facts }, false);
    }
    let found = Vec::from_iter(report.counterexample.iter().map(|point| &point.at[..]));
    violations_file.map(|file| write_violations(file, plan, &found, 0, settings)).transpose()?;
    Ok(report)
}

/// Works until the claim is decided on `assignment`, or the run is stopped.
pub(super) fn decide(
    assignment: &mut Assignment,
    goal: Proof,
    engines: &Engines,
) -> Result<Report> {
    let (plan, settings) = (assignment.plan(), assignment.settings());
    let mut walk = assignment.start(&goal, engines, Records::keeping(1))?;
    let (mut rng, mut length) = (random::seeded(0), FIRST_TURN);
    while !walk.is_over() {
        assignment.work_for(&mut walk, length)?;
        if walk.tasks.len() / 4 > affordable(usize::MAX, plan.program.inputs) && !walk.is_over() {
            settings
                .notice("giving up: with so many inputs, more open boxes would fill the memory");
            break;
        }
        length = LONGEST_TURN.min(length * 2);
        // One hard corner must not keep the search from an easy counterexample elsewhere.
        if walk.tasks.len() < MAX_SHUFFLED_TILES {
            rng.shuffle(&mut walk.tasks);
        }
    }
    // Under `+order=any`, tiles are left open without a point of them having been run.
    if plan.is_any_order() && goal.hunts() && !walk.stopped && !walk.open_tiles().is_empty() {
        walk.shared.hunt.follow_leads(&walk.shared)?;
    }
    report(&mut walk, goal, assignment)
}

fn report(walk: &mut Walk, goal: Proof, assignment: &Assignment) -> Result<Report> {
    let plan = walk.shared.plan;
    let counterexample = walk.counterexample()?;
    walk.stopped &= counterexample.is_none();
    let (mut run, open) = (walk.run(), walk.open_tiles());
    let verdict = match counterexample {
        Some(_) => Verdict::Violated,
        None if open.is_empty() && walk.summary.undecided == 0 => {
            assignment.check_coverage(walk).map(|()| Verdict::Holds)?
        }
        None => Verdict::Undecided,
    };
    if verdict == Verdict::Undecided {
        run.open_count = Some(open.count);
        run.open = open.largest.iter().map(ToString::to_string).collect();
        run.open_shares = open.largest.iter().map(|t| walk.shared.share_of(t).min(1.0)).collect();
    }
    run.share_of_grid = assignment.share_of_grid();
    let non_finite = (goal.counts_non_finite && open.is_empty()).then_some(walk.summary.non_finite);
    Ok(Report { verdict: Some(verdict), counterexample, non_finite, run, ..plan.blank.clone() })
}
