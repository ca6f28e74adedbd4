//! A sweep: every point of the grid, or of a shard, is accounted for exactly once.

use std::time::Duration;

use super::assignment::Assignment;
use super::dump::{Dump, write_violations};
use super::unlisted::{Unlisted, bracket_of_listed};
use super::zero_sign;
use crate::error::{Result, refuse};
use crate::files::OutputFile;
use crate::judge::{Measure, Records, Verdict};
use crate::question::Question;
use crate::question::grid::affordable;
use crate::report::{Kind, OutputRange, Report, ShardFacts};
use crate::search::engines::Engines;
use crate::search::goal::Sweep;
use crate::search::plan::Plan;
use crate::search::walk::{OutputSink, Walk};
use crate::search::{Canvas, Settings};

/// `plan` is the question's. Also fills in the cells of a `canvas`.
pub(crate) fn sweep(
    question: &Question,
    plan: &Plan,
    settings: &Settings,
    canvas: Option<&Canvas>,
) -> Result<Report> {
    let open = || Engines::open(&plan.program, plan.work(), settings);
    sweep_on(question, plan, settings, canvas, open)
}

/// Opens the engines only once nothing else can be refused.
pub(super) fn sweep_on(
    question: &Question,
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

    let mut report = report(&mut walk)?;
    report.changed = report.changed.filter(|_| question.compares_scores());
    let (records, listed) = (walk.shared.records().clone(), walk.summary.clone());
    let is_listed = !walk.stopped;
    drop(walk);
    if is_listed {
        dump.map(Dump::finish).transpose()?;
    }

    let mut unlisted = Unlisted { question, listing: &assignment, engines: &engines, cut: None };
    let mut verdict = None;
    if is_listed && report.covers.is_some() {
        verdict = unlisted.cover(&mut report)?;
    } else if is_listed && question.brackets_its_sweep() {
        let is_finite =
            plan.measured().all(|k| listed.extents[k].is_finite() || listed.points == 0);
        report.worst = Some(bracket_of_listed(plan, report.point_of_worst_error(), is_finite));
    }
    let has_answer = report.claim.is_some() || report.worst.is_some() || report.max_error.is_some();
    if has_answer && plan.may_divide_by_negative_zero() {
        let covered = Plan::new(question)?;
        if !zero_sign::confirm(&covered, &mut report, &assignment.what_is_left())? {
            verdict = Some(Verdict::Undecided);
        }
    }
    report.conclude(verdict);
    if let Some(file) = violations_file.filter(|_| is_listed || report.counterexample.is_some()) {
        let mut points = Vec::from_iter(records.violations.iter().map(|place| &place.at[..]));
        if points.is_empty() {
            points.extend(report.counterexample.iter().map(|point| &point.at[..]));
        }
        write_violations(file, plan, &points, listed.violations, settings)?;
    }
    if let Some(facts) = assignment.shard_facts() {
        // A counterexample speaks for itself, and unlike in a proof, the other shards must go on.
        let verdict = verdict.filter(|&verdict| verdict != Verdict::Violated);
        report.seal_as(
            ShardFacts { points: listed.points, verdict, cut: unlisted.cut, ..facts },
            records.ranks,
        );
    }
    Ok(report)
}

/// What was found at the listed points, with no verdict yet.
fn report(walk: &mut Walk) -> Result<Report> {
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
    Ok(Report {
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
    })
}
