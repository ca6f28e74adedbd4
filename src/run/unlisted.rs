//! From the points that a sweep has listed to all that its verdict covers.

use std::time::Duration;

use super::portion::{Portion, unless_given_up};
use super::{verdict, worst};
use crate::error::Result;
use crate::judge::{Record, Records, Verdict};
use crate::number::enclosure::Interval;
use crate::plan::{Engines, Plan, Settings};
use crate::question::grid::Place;
use crate::question::{Claim, Question};
use crate::report::{Bracket, Kind, Point, Report, Run, Worst};
use crate::search::goal::proof::Proof;
use crate::search::goal::worst::WorstError;

/// How near a sweep brings the ends of its bracket.
pub(super) const GAP: f64 = 0.01;
/// Before the claim gets its proof, the bracket has this many times as long as the listing took, and
/// some time on top. Without cells, it closes in that time or hardly at all. With them, it gets more.
const TIME_PER_LISTING: f64 = 4.0;
const FIRST_TIME: Duration = Duration::from_secs(2);
const TIME_WITH_CELLS: Duration = Duration::from_secs(60);

/// The rest of a sweep whose listing is finished.
pub(super) struct Unlisted<'a> {
    pub question: &'a Question<'a>,
    pub listing: &'a Portion<'a>,
    pub engines: &'a Engines,
    /// Once a shard has cut the covered grid, what tells that cut from others.
    pub cut: Option<String>,
}

impl Unlisted<'_> {
    /// Adds the bracket and any counterexample to `report`, which is the listing's. Returns the
    /// verdict on all covered points, or on a shard's part of them.
    pub fn cover(&mut self, report: &mut Report) -> Result<Option<Verdict>> {
        let verdict = unless_given_up(self.search(report), &mut report.run, &self.listing.watch)?;
        Ok(verdict.unwrap_or(Some(Verdict::Undecided)))
    }

    fn search(&mut self, report: &mut Report) -> Result<Option<Verdict>> {
        let watch = &self.listing.watch;
        let measured = &Question { claim: None, ..self.question.clone() };
        let bracketed = self
            .question
            .brackets_its_sweep()
            .then(|| Plan::of_worst(measured, GAP, watch))
            .transpose()?;
        let first = Duration::from_secs_f64(TIME_PER_LISTING * report.run.seconds) + FIRST_TIME;
        let has_cells = bracketed.as_ref().is_some_and(Plan::has_cells);
        let all = if has_cells { first + TIME_WITH_CELLS } else { first };
        let Some(claim) = &self.question.claim else {
            return bracketed
                .map_or(Ok(()), |plan| self.bracket((measured, &plan), all, report))
                .map(|()| None);
        };

        // The bracket decides most claims, but must leave time for the proof of the others.
        if let Some(plan) = &bracketed {
            let can_resume = self.listing.settings.checkpoint.is_some();
            let most = if can_resume { Duration::MAX } else { watch.time_left() / 2 };
            self.bracket((measured, plan), first.min(most), report)?;
        }
        let plan = Plan::of_proof(self.question, watch)?;
        if let (None, Some(point)) = (&report.counterexample, &report.worst_point) {
            report.counterexample = plan.is_violated_at(point)?.then(|| point.clone());
        }
        let is_within = |bracket: Bracket| {
            matches!(claim, Claim::MaxError(_))
                && bracket.upper <= plan.allowance(Interval::UNKNOWN)
        };
        let verdict = match report.counterexample {
            Some(_) => Some(Verdict::Violated),
            None if report.worst.is_some_and(is_within) => Some(Verdict::Holds),
            None if report.run.stopped => Some(Verdict::Undecided),
            None => self.prove(&plan, report)?,
        };
        let is_open =
            has_cells && !report.run.stopped && report.worst.is_some_and(|own| !own.closed);
        if let Some(plan) = bracketed.filter(|_| is_open) {
            unless_given_up(self.bracket((measured, &plan), all, report), &mut report.run, watch)?;
        }
        // With a verdict, a stop costs no more than some digits of the bracket.
        report.run.stopped &= verdict == Some(Verdict::Undecided);
        Ok(verdict)
    }

    /// Searches for the worst error, from the worst that is known, for `budget` over all resumptions.
    fn bracket(
        &mut self,
        (question, plan): (&Question, &Plan),
        budget: Duration,
        report: &mut Report,
    ) -> Result<()> {
        let mut records = Records::keeping(1);
        records.worst[Records::ERROR] = report.max_error.clone().map(|Worst { value, point }| {
            Record { value, place: Place { part: point.part, at: point.at } }
        });
        let settings = &self.settings();
        let (portion, engines) =
            self.open(plan, Kind::Worst, settings, "bracketing the worst error")?;
        let mut goal = WorstError::new(GAP);
        // After a sweep the cells are few enough to run, and they show the worst points by themselves.
        goal.hunts = !plan.has_cells();
        let spent = portion.narrowing().map(|saved| saved.spent).unwrap_or_default();
        let found = worst::narrow(question, portion, &engines, (goal, records), [spent, budget])?;
        add_work(&mut report.run, &found.run);
        // With no checkpoint to go on from, a second search may end before it has caught up.
        let is_no_worse = |(new, old): (Bracket, Bracket)| new.closed || new.upper <= old.upper;
        if found.worst.zip(report.worst).is_none_or(is_no_worse) {
            report.worst = found.worst;
            report.worst_point = found.counterexample.or(found.max_error.map(|worst| worst.point));
        }
        Ok(())
    }

    fn prove(&mut self, plan: &Plan, report: &mut Report) -> Result<Option<Verdict>> {
        let settings = &self.settings();
        let (mut portion, engines) = self.open(plan, Kind::Proof, settings, "proving the claim")?;
        let found = verdict::decide(&mut portion, Proof::default(), &engines)?;
        add_work(&mut report.run, &found.run);
        (report.run.open_count, report.run.open) = (found.run.open_count, found.run.open);
        report.counterexample = found.counterexample;
        Ok(found.verdict)
    }

    /// The listing's engines go on, unless the covered inputs have to be loaded in another way.
    fn open<'b>(
        &mut self,
        plan: &'b Plan,
        kind: Kind,
        settings: &'b Settings,
        doing: &'static str,
    ) -> Result<(Portion<'b>, Engines)> {
        let watch = &self.listing.watch.doing(doing);
        let portion = self.listing.followed_by(plan, kind, (settings, watch))?;
        self.cut = portion.shard_facts().and_then(|facts| facts.cut);
        let engines = match plan.program.arithmetic == self.listing.plan.program.arithmetic {
            true => self.engines.counting_afresh(),
            false => Engines::open(&plan.program, plan.work(), &settings.without_gpu(), watch)?,
        };
        Ok((portion, engines.fitted(plan.bytes_of_a_thread(true), watch)?))
    }

    /// `--every-point` is about the listed points, as there is no running all of the others.
    fn settings(&self) -> Settings {
        self.listing.settings.clone().every_point(false)
    }
}

/// The counts of points in a sweep's `run` stay those of its listing.
fn add_work(run: &mut Run, more: &Run) {
    let (evaluated, settled, cross_checked) = (0, 0, 0);
    run.absorb(&Run { evaluated, settled, cross_checked, ..more.clone() });
    run.stopped |= more.stopped;
}

/// The bracket of a finished sweep that has listed every point that it covers. `is_finite` says
/// whether all outputs that it measures are.
pub(super) fn bracket_of_listed(plan: &Plan, worst: Option<&Point>, is_finite: bool) -> Bracket {
    let exact = worst.and_then(|point| plan.exact_error(point)).map(|[exact, _]| exact);
    let Interval { lo: lower, hi } = Interval::of_rational(&exact.unwrap_or_default());
    // Errors that agree in a record's 30 bits tie, and the first of them need not be the largest.
    let upper = if hi == 0.0 { 0.0 } else { (hi * (1.0 + 2f64.powi(-28))).next_up() };
    let [lower, upper] = if is_finite { [lower, upper] } else { [f64::INFINITY; 2] };
    Bracket { lower, upper, gap: GAP, closed: true }
}
