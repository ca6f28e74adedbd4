//! A sweep: every point of the grid, or of a shard, is accounted for exactly once.

use std::time::Duration;

use super::assignment::Assignment;
use super::dump::{Dump, write_violations};
use crate::error::{Result, refuse};
use crate::files::OutputFile;
use crate::judge::{Measure, Records, Verdict};
use crate::question::grid::affordable;
use crate::report::{Kind, OutputRange, Report, ShardFacts};
use crate::search::engines::Engines;
use crate::search::goal::Sweep;
use crate::search::plan::Plan;
use crate::search::walk::{OutputSink, Walk};
use crate::search::{Canvas, Settings};

/// Also fills in the cells of a `canvas`.
pub(crate) fn sweep(plan: &Plan, settings: &Settings, canvas: Option<&Canvas>) -> Result<Report> {
    sweep_on(plan, settings, canvas, || Engines::open(&plan.program, plan.work(), settings))
}

/// Opens the engines only once nothing else can be refused.
pub(super) fn sweep_on(
    plan: &Plan,
    settings: &Settings,
    canvas: Option<&Canvas>,
    open: impl FnOnce() -> Result<Engines>,
) -> Result<Report> {
    if settings.save_violations.is_some() && plan.blank.claim.is_none() {
        refuse!(
            "--save-violations needs a claim: give --eps, --max-error, --max-ulp, --same-class or --property"
        );
    }
    let dump = Dump::create(plan, settings)?;
    let violations_file = settings.save_violations.as_ref().map(OutputFile::create).transpose()?;
    let mut assignment = Assignment::open(plan, Kind::Sweep, settings)?;
    let engines = open()?;
    plan.announce(settings);

    // A later run may ask a checkpoint for violations that this one doesn't.
    let keeps_many = violations_file.is_some() || settings.checkpoint.is_some();
    let many = affordable(Settings::SAVED_VIOLATIONS, plan.program.inputs);
    let records = Records::keeping(if keeps_many { many } else { 1 });
    let mut walk = assignment.start(&Sweep, &engines, records.ranking(plan.property.is_some()))?;
    walk.shared.dump = dump.as_ref().map(|dump| dump as &dyn OutputSink);
    walk.shared.canvas = canvas;
    if (plan.target.is_some() || plan.property.is_some()) && !walk.is_over() {
        // Tiny errors are dear to work out, and once a large one is known they needn't be.
        walk.shared.hunt.run(&walk.shared)?;
    }
    while !walk.is_over() {
        assignment.work_for(&mut walk, Duration::MAX)?;
    }
    if !walk.stopped {
        assignment.check_coverage(&walk)?;
    }

    let report = report(&mut walk, &assignment)?;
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

fn report(walk: &mut Walk, assignment: &Assignment) -> Result<Report> {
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
    if walk.stopped {
        report.verdict = Some(Verdict::Partial);
    }
    if let Some(facts) = assignment.shard_facts() {
        let facts = ShardFacts { points: summary.points, ..facts };
        report.seal_as(facts, walk.shared.records().ranks);
    }
    Ok(report)
}
