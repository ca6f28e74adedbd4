//! A proof around each row of a table, in passes that give the open rows more and more time.

mod book;
mod slices;

use std::sync::{Barrier, Mutex};
use std::time::{Duration, Instant};

use self::book::Book;
use super::dump::write_violations;
use super::portion::Portion;
use super::proof::decide_for_any_sign;
use crate::error::{Result, unless_stopped};
use crate::files::OutputFile;
use crate::judge::Verdict;
use crate::number::Value;
use crate::plan::rows::RowPlans;
use crate::plan::{Engines, Settings};
use crate::report::{Kind, Report, RowVerdict, Run};
use crate::search::goal::proof::Proof;
use crate::sync::{lock, thread_pool};
use crate::watch::Watch;

pub(super) fn prove_rows(
    plans: &RowPlans,
    (settings, watch): (&Settings, &Watch),
) -> Result<Report> {
    settings.refuse_dump("prove")?;
    let violations_file = settings.save_violations.as_ref().map(OutputFile::create).transpose()?;
    let mut book = Book::open(plans, (settings, watch))?;
    let engines = plans.whole.open_engines(settings, watch)?;
    // The first save comes before any work, so that a full disk costs nothing.
    book.save(&engines)?;
    while book.begin_pass() {
        let outcome = take_pass(plans, &mut book, &engines, (settings, watch));
        book.save(&engines).and(outcome)?;
    }
    let report = book.close(&engines);
    let found = report.rows.iter().filter_map(|row| Some(&row.counterexample.as_ref()?.at[..]));
    let save = |file| write_violations(file, &plans.whole, &Vec::from_iter(found), 0, watch);
    violations_file.map(save).transpose()?;
    Ok(report)
}

/// Tries each open row once. An easy row keeps only one thread busy, so rows go side by side, in lanes.
fn take_pass(
    plans: &RowPlans,
    book: &mut Book,
    engines: &Engines,
    (settings, watch): (&Settings, &Watch),
) -> Result<()> {
    let (lanes, own) = engines.shared_among(book.waiting());
    let settings =
        &Settings { shard: None, checkpoint: None, threads: Some(own.threads), ..settings.clone() };
    let (book, prover) = (Mutex::new(book), Prover { plans, engines: &own, settings, watch });
    let work = || loop {
        let Some((mut row, slice)) = lock(&book).take(lanes, engines)? else { return Ok(()) };
        let started = Instant::now();
        let outcome = unless_stopped(prover.attempt(&mut row, slice));
        row.seconds += started.elapsed().as_secs_f64();
        let run = outcome.map_err(|e| plans.boxes.blame(row.row, e))?;
        lock(&book).enter(row, run.unwrap_or_default());
    };
    // A thread that waits in a parallel loop must find no lane to start on top of its own.
    let all_started = Barrier::new(lanes);
    let outcomes: Vec<Result<()>> = thread_pool(lanes)?.broadcast(|_| {
        all_started.wait();
        work().inspect_err(|_| lock(&book).end_pass())
    });
    outcomes.into_iter().collect()
}

/// What the proofs of one lane share.
struct Prover<'a> {
    plans: &'a RowPlans<'a>,
    engines: &'a Engines,
    settings: &'a Settings,
    watch: &'a Watch,
}

impl Prover<'_> {
    /// Works on `row` from the start, for this `slice` of time, and fills in what it finds.
    fn attempt(&self, row: &mut RowVerdict, slice: Duration) -> Result<Run> {
        let Self { plans, settings, watch, .. } = *self;
        let class_of = |outputs: &[Value]| plans.classes()?.class_of(outputs);
        let own = plans.own_point(row.row, watch)?;
        row.class = own.as_ref().and_then(|point| class_of(&point.output));
        row.excused = plans.is_excused(row.row, watch)?;
        if let Some(point) = own.filter(|_| plans.claims_robustness()) {
            // The row's class is part of the claim, so it must not rest on the sign of a zero either.
            if plans.meets_zero_divisor(&point.at, watch)? {
                (row.class, row.zero_divisor, row.stopped) = (None, Some(point.at), false);
                return Ok(Run::default());
            }
            if row.class.is_none() {
                if plans.is_in_box(row.row, &point.at)? {
                    (row.verdict, row.counterexample) = (Verdict::Violated, Some(point));
                }
                row.stopped = false;
                return Ok(Run::default());
            }
        }

        let plan = plans.of_row(row.row, row.class, watch)?;
        plan.refuse_every_point(settings)?;
        // A grid of another format has other programs, which the engines may not take.
        let other = (plan.grid.format != plans.whole.grid.format)
            .then(|| plan.open_engines(&settings.without_gpu(), watch))
            .transpose()?;
        let watch = &watch.limited_to(slice).aside();
        let mut portion = Portion::open(&plan, Kind::Proof, (settings, watch))?;
        let engines = other.as_ref().unwrap_or(self.engines);
        let Report { verdict, counterexample, zero_divisor, run, .. } =
            decide_for_any_sign(&mut portion, Proof::default(), engines)?;
        if let Some(point) = &counterexample {
            row.counterexample_class = class_of(&point.output);
            row.baseline_class = plan.baseline.as_ref().and_then(|_| class_of(&point.baseline));
        }
        row.verdict = verdict.unwrap_or(Verdict::Undecided);
        row.stopped = row.verdict == Verdict::Undecided && run.stopped;
        (row.counterexample, row.zero_divisor) = (counterexample, zero_divisor);
        Ok(run)
    }
}
