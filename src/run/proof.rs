//! A proof, with its files and its shard.

use super::dump::write_violations;
use super::portion::Portion;
use super::verdict::decide;
use super::zero_sign;
use crate::error::Result;
use crate::files::OutputFile;
use crate::judge::Verdict;
use crate::plan::{Engines, Plan, Settings};
use crate::report::{Kind, Report, ShardFacts};
use crate::search::goal::proof::Proof;
use crate::watch::Watch;

pub(super) fn prove(
    plan: &Plan,
    goal: Proof,
    (settings, watch): (&Settings, &Watch),
) -> Result<Report> {
    settings.refuse_dump("prove")?;
    plan.refuse_every_point(settings)?;
    let violations_file = settings.save_violations.as_ref().map(OutputFile::create).transpose()?;
    let mut portion = Portion::open(plan, Kind::Proof, (settings, watch))?;
    let engines = plan.open_engines(settings, watch)?;
    let mut report = decide_for_any_sign(&mut portion, goal, &engines)?;
    if let Some(facts) = portion.shard_facts() {
        report.seal_as(ShardFacts { verdict: report.verdict, ..facts });
    }
    let found = Vec::from_iter(report.counterexample.iter().map(|point| &point.at[..]));
    violations_file.map(|file| write_violations(file, plan, &found, 0, watch)).transpose()?;
    Ok(report)
}

/// As [`decide`], but a verdict that rests on the sign of a zero is taken back.
pub(super) fn decide_for_any_sign(
    portion: &mut Portion,
    goal: Proof,
    engines: &Engines,
) -> Result<Report> {
    let mut report = decide(portion, goal, engines)?;
    let is_decided = report.verdict != Some(Verdict::Undecided);
    let how = (portion.settings, &portion.watch);
    if is_decided && !zero_sign::confirm(portion.plan, &mut report, how)? {
        report.verdict = Some(Verdict::Undecided);
    }
    Ok(report)
}
