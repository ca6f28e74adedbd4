//! A sweep: every point of the grid, or of a shard, is accounted for exactly once.

use super::dump::{Dump, write_violations};
use super::portion::{Portion, Search};
use super::unlisted::{Unlisted, bracket_of_listed};
use super::zero_sign;
use crate::error::{Result, refuse};
use crate::files::OutputFile;
use crate::judge::{Measure, Records, Verdict};
use crate::plan::{Engines, Plan, Settings};
use crate::plot::canvas::Canvas;
use crate::question::Question;
use crate::question::grid::affordable;
use crate::report::{Kind, OutputRange, Report, ShardFacts};
use crate::search::context::Sink;
use crate::search::goal::sweep::Sweep;
use crate::search::walk::Walk;
use crate::watch::Watch;

/// `plan` is the question's. Also fills in the spots of a `canvas`.
pub(super) fn sweep(
    question: &Question,
    plan: &Plan,
    (settings, watch): (&Settings, &Watch),
    canvas: Option<&Canvas>,
) -> Result<Report> {
    sweep_on(question, plan, (settings, watch), canvas, || plan.open_engines(settings, watch))
}

/// Opens the engines only once nothing else can be refused.
pub(super) fn sweep_on(
    question: &Question,
    plan: &Plan,
    (settings, watch): (&Settings, &Watch),
    canvas: Option<&Canvas>,
    open: impl FnOnce() -> Result<Engines>,
) -> Result<Report> {
    if settings.save_violations.is_some() && plan.asked.claim.is_none() {
        refuse!(
            "--save-violations needs a claim: give --eps, --max-error, --max-ulp, --same-class, --property or --no-overflow"
        );
    }
    let weights = plan.weights(question)?;
    let dump = Dump::create(plan, settings)?;
    let violations_file = settings.save_violations.as_ref().map(OutputFile::create).transpose()?;
    let mut portion = Portion::open(plan, Kind::Sweep, (settings, watch))?;
    let engines = open()?;

    // A later run may ask a checkpoint for violations that this one doesn't.
    let keeps_many = violations_file.is_some() || settings.checkpoint.is_some();
    let many = affordable(Settings::SAVED_VIOLATIONS, plan.program.inputs);
    let records = Records::keeping(if keeps_many { many } else { 1 });
    let records = records.ranking(plan.property.is_some());
    let sinks = [dump.as_ref().map(|own| own as &dyn Sink), canvas.map(|own| own as &dyn Sink)];
    let sinks = &Vec::from_iter(sinks.into_iter().flatten());
    let weights = weights.as_ref();
    let mut walk =
        portion.search(Search { records, sinks, weights, ..Search::new(&Sweep, &engines) })?;
    if !walk.stopped {
        portion.check_coverage(&walk)?;
    }

    let mut report = report(&mut walk, &portion)?;
    report.changed = report.changed.filter(|_| question.compares_scores());
    let (records, listed) = (walk.context.records().clone(), walk.summary.clone());
    let is_listed = !walk.stopped;
    drop(walk);
    if is_listed {
        dump.map(Dump::finish).transpose()?;
    }
    // The mean of a part says nothing of the box, so a shard hands on only its sums.
    let error_sums = (is_listed && weights.is_some()).then_some(listed.error_sums);
    if let Some(sums) = error_sums.as_ref().filter(|_| settings.shard.is_none()) {
        [report.mean_error, report.rms_error] = sums.averages().map(Some);
    }

    let mut unlisted = Unlisted { question, listing: &portion, engines: &engines, cut: None };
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
        let covered = Plan::new(question, &watch.sparing(zero_sign::TIME_FOR_POINTS))?;
        if !zero_sign::confirm(&covered, &mut report, (settings, watch))? {
            verdict = Some(Verdict::Undecided);
        }
    }
    report.conclude(verdict);
    if let Some(file) = violations_file.filter(|_| is_listed || report.counterexample.is_some()) {
        let mut points = Vec::from_iter(records.violations.iter().map(|place| &place.at[..]));
        if points.is_empty() {
            points.extend(report.counterexample.iter().map(|point| &point.at[..]));
        }
        write_violations(file, plan, &points, listed.violations, watch)?;
    }
    if let Some(facts) = portion.shard_facts() {
        // A counterexample speaks for itself, and unlike in a proof, the other shards must go on.
        let verdict = verdict.filter(|&verdict| verdict != Verdict::Violated);
        report.deepest.take_if(|_| !records.ranks);
        let (points, cut) = (listed.points, unlisted.cut);
        report.seal_as(ShardFacts { points, verdict, cut, error_sums, ..facts });
    }
    Ok(report)
}

/// What was found at the listed points, with no verdict yet.
fn report(walk: &mut Walk, portion: &Portion) -> Result<Report> {
    let (plan, found) = (portion.plan, walk.confirm(&portion.watch)?);
    let own_worst = |measure| {
        found
            .worst_of_claim
            .clone()
            .filter(|_| plan.target.as_ref().is_some_and(|judge| judge.tracked.contains(&measure)))
    };
    let summary = &walk.summary;
    Ok(Report {
        violations: Some(summary.violations),
        undecided: Some(summary.undecided),
        counterexample: found.counterexample,
        deepest: plan.property.is_some().then_some(found.deepest),
        non_finite: plan.overflows.is_none().then_some(summary.non_finite),
        outputs: summary.extents.iter().copied().map(OutputRange::of).collect(),
        max_error: found.worst_error,
        max_excess: own_worst(Measure::Excess),
        max_ulp_error: own_worst(Measure::Ulps),
        changed: (plan.baseline.is_some() && summary.extents.len() > 1).then_some(summary.changed),
        digest: Some(format!("{:016x}", summary.digest)),
        run: portion.run(walk),
        ..plan.asked.clone()
    })
}
