//! Deciding one claim by branch and bound, beside a hunt for counterexamples.

use super::portion::{Portion, Search};
use crate::error::Result;
use crate::judge::Verdict;
use crate::plan::Engines;
use crate::report::Report;
use crate::search::goal::proof::Proof;

/// Works until the claim is decided on `portion`, or the run is stopped.
pub(super) fn decide(portion: &mut Portion, goal: Proof, engines: &Engines) -> Result<Report> {
    let (plan, mut walk) = (portion.plan, portion.search(Search::new(&goal, engines))?);
    // Under `+order=any`, large tiles are left open without a point of them having been run.
    if plan.is_any_order() && !walk.stopped && !walk.open_tiles().is_empty() {
        walk.hunt_last()?;
    }
    let counterexample = walk.confirm(&portion.watch)?.counterexample;
    walk.stopped &= counterexample.is_none();
    let (mut run, open) = (portion.run(&walk), walk.open_tiles());
    let verdict = match counterexample {
        Some(_) => Verdict::Violated,
        None if open.is_empty() && walk.summary.undecided == 0 && !walk.stopped => {
            portion.check_coverage(&walk).map(|()| Verdict::Holds)?
        }
        None => Verdict::Undecided,
    };
    if verdict == Verdict::Undecided {
        run.open_count = Some(open.count);
        run.open = open.largest.iter().map(ToString::to_string).collect();
        run.open_shares = open.largest.iter().map(|t| walk.context.share_of(t).min(1.0)).collect();
    }
    run.share_of_grid = portion.share_of_grid();
    let non_finite = (goal.counts_non_finite && open.is_empty()).then_some(walk.summary.non_finite);
    Ok(Report { verdict: Some(verdict), counterexample, non_finite, run, ..plan.asked.clone() })
}
