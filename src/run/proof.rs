//! A proof: branch and bound for one claim, with a look for counterexamples between turns.

use std::time::{Duration, Instant};

use super::dump::write_violations;
use crate::error::Result;
use crate::files::OutputFile;
use crate::judge::{Records, Verdict};
use crate::question::grid::{Tile, affordable};
use crate::report::Report;
use crate::search::Settings;
use crate::search::check::mismatch;
use crate::search::engines::Engines;
use crate::search::goal::Proof;
use crate::search::plan::Plan;
use crate::search::random;
use crate::search::walk::{Shared, Walk};

const FIRST_TURN: Duration = Duration::from_millis(50);
const LONGEST_TURN: Duration = Duration::from_secs(1);
/// Moving on to other tiles after a turn leaves more of them open, up to this many.
const MAX_SHUFFLED_TILES: usize = 2048;

pub(super) fn prove(plan: &Plan, goal: Proof, settings: &Settings) -> Result<Report> {
    let started = Instant::now();
    settings.refuse_sweep_files("prove")?;
    let points = plan.blank.points.clone();
    plan.refuse_every_point(settings)?;
    let violations_file = settings.save_violations.as_ref().map(OutputFile::create).transpose()?;
    let engines = Engines::open(&plan.program, plan.work(), settings)?;
    plan.announce(settings);
    let tiles = &plan.grid.pieces;
    let shared =
        Shared::new(plan, &goal, &engines, tiles, Records::keeping(1), !settings.every_point);
    let mut walk = Walk::new(
        shared,
        settings,
        tiles.iter().rev().cloned().collect(),
        points.clone(),
        started,
    )?;
    let (mut rng, mut length) = (random::seeded(0), FIRST_TURN);
    while !walk.is_over() {
        walk.work_for(length)?;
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
    let report = report(&mut walk, goal)?;
    let countable = points.and_then(|points| points.to_u128());
    if report.verdict == Some(Verdict::Holds)
        && countable.is_some_and(|points| points != walk.summary.points)
    {
        return Err(mismatch(format!(
            "the proof covers {} points, which is not the grid",
            walk.summary.points
        )));
    }
    violations_file
        .map(|file| write_violations(file, plan, &walk.shared.records(), 0, settings))
        .transpose()?;
    Ok(report)
}

fn report(walk: &mut Walk, goal: Proof) -> Result<Report> {
    let plan = walk.shared.plan;
    let counterexample = walk.counterexample()?;
    walk.stopped &= counterexample.is_none();
    let mut run = walk.run();
    let open = walk.open_tiles();
    let verdict = match counterexample {
        Some(_) => Verdict::Violated,
        None if open.count == 0 && walk.summary.undecided == 0 => Verdict::Holds,
        None => Verdict::Undecided,
    };
    if verdict == Verdict::Undecided {
        run.open_count = Some(open.count);
        run.open = open.largest.iter().map(Tile::to_string).collect();
    }
    let non_finite = (goal.counts_non_finite && open.count == 0).then_some(walk.summary.non_finite);
    Ok(Report { verdict: Some(verdict), counterexample, non_finite, run, ..plan.blank.clone() })
}
