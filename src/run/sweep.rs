//! A sweep: every point of the grid, or of a shard, is accounted for exactly once.

use std::time::{Duration, Instant};

use super::checkpoint::Checkpoint;
use super::dump::{Dump, write_violations};
use crate::error::{Result, refuse};
use crate::files::OutputFile;
use crate::judge::{Measure, Records, Verdict};
use crate::question::grid::affordable;
use crate::report::{NetworkFacts, OutputRange, Report};
use crate::search::Settings;
use crate::search::check::mismatch;
use crate::search::engines::Engines;
use crate::search::goal::Sweep;
use crate::search::plan::Plan;
use crate::search::walk::{OutputSink, Shared, Walk};

const CHECKPOINT_INTERVAL: Duration = Duration::from_secs(3);

/// The longest time spent on random points before the walk, whose records let it skip more.

pub(super) fn sweep(plan: &Plan, settings: &Settings) -> Result<Report> {
    sweep_on(plan, settings, || Engines::open(&plan.program, plan.work(), settings))
}

/// Opens the engines only once nothing else can be refused.
pub(super) fn sweep_on(
    plan: &Plan,
    settings: &Settings,
    open: impl FnOnce() -> Result<Engines>,
) -> Result<Report> {
    let started = Instant::now();
    if settings.save_violations.is_some() && plan.blank.claim.is_none() {
        refuse!(
            "--save-violations needs a claim: give --eps, --max-error, --max-ulp, --same-class or --property"
        );
    }
    let dump = Dump::create(plan, settings)?;
    let violations_file = settings.save_violations.as_ref().map(OutputFile::create).transpose()?;
    let checkpoint = settings.checkpoint.as_ref().map(|path| Checkpoint::lock(path)).transpose()?;
    let saved = checkpoint
        .as_ref()
        .map(|checkpoint| checkpoint.load(plan, settings))
        .transpose()?
        .flatten();
    let engines = open()?;
    plan.announce(settings);

    let NetworkFacts { inputs, parameters, .. } = plan.blank.network;
    let tiles = settings
        .shard
        .map_or_else(|| plan.grid.pieces.clone(), |shard| shard.tiles(&plan.grid, parameters));
    let points: u128 = tiles.iter().map(|tile| plan.grid.len(tile)).sum();
    // A later run may ask a checkpoint for violations that this one doesn't.
    let kept = if violations_file.is_some() || checkpoint.is_some() {
        affordable(Settings::SAVED_VIOLATIONS, inputs)
    } else {
        1
    };
    let (records, open, summary) = match saved {
        Some(saved) => (saved.records, saved.open, Some(saved.summary)),
        None => {
            let records = Records::keeping(kept).ranking(plan.property.is_some());
            (records, tiles.iter().rev().cloned().collect(), None)
        }
    };
    let mut shared = Shared::new(plan, &Sweep, &engines, &tiles, records, !settings.every_point);
    shared.dump = dump.as_ref().map(|dump| dump as &dyn OutputSink);
    let mut walk = Walk::new(shared, settings, open, Some(points.into()), started)?;
    summary.iter().for_each(|summary| walk.summary.merge(summary));
    if (plan.target.is_some() || plan.property.is_some()) && !walk.is_over() {
        // Tiny errors are dear to work out, and once a large one is known they needn't be.
        walk.shared.hunt.run(&walk.shared)?;
    }
    loop {
        // The first save comes before any work, so that a full disk costs nothing.
        checkpoint.iter().try_for_each(|checkpoint| checkpoint.save(&walk, settings.shard))?;
        if walk.is_over() {
            break;
        }
        let interval = settings.checkpoint_interval.unwrap_or(CHECKPOINT_INTERVAL);
        walk.work_for(if checkpoint.is_some() { interval } else { Duration::MAX })?;
    }
    if !walk.stopped && walk.summary.points != points {
        return Err(mismatch(format!(
            "{} points were accounted for, of {points}",
            walk.summary.points
        )));
    }

    let report = report(&mut walk, settings)?;
    if !walk.stopped {
        violations_file
            .map(|file| {
                write_violations(
                    file,
                    plan,
                    &walk.shared.records(),
                    walk.summary.violations,
                    settings,
                )
            })
            .transpose()?;
        drop(walk);
        dump.map(Dump::finish).transpose()?;
    }
    Ok(report)
}

fn report(walk: &mut Walk, settings: &Settings) -> Result<Report> {
    let plan = walk.shared.plan;
    let (counterexample, max_error, own_worst) =
        (walk.counterexample()?, walk.worst(0)?, walk.worst(1)?);
    let own_worst = |measure| {
        own_worst
            .clone()
            .filter(|_| plan.target.as_ref().is_some_and(|judge| judge.tracked.contains(&measure)))
    };
    let deepest = plan.property.is_some().then(|| walk.deepest()).transpose()?;
    let summary = &walk.summary;
    let mut report = Report {
        violations: Some(summary.violations),
        undecided: Some(summary.undecided),
        counterexample,
        deepest,
        non_finite: Some(summary.non_finite),
        outputs: summary.extents.iter().copied().map(OutputRange::of).collect(),
        max_error,
        max_excess: own_worst(Measure::Excess),
        max_ulp_error: own_worst(Measure::Ulps),
        changed: (plan.baseline.is_some() && summary.extents.len() > 1).then_some(summary.changed),
        digest: Some(format!("{:016x}", summary.digest)),
        run: walk.run(),
        ..plan.blank.clone()
    };
    report.conclude();
    if walk.stopped || settings.shard.is_some() {
        report.verdict = Some(Verdict::Partial);
    }
    if let Some(shard) = settings.shard {
        report.seal_as(shard, summary.points, walk.shared.records().ranks);
    }
    Ok(report)
}
