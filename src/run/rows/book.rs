//! The verdicts of the rows so far, whose turn it is, and the checkpoint that keeps them.

use std::time::{Duration, Instant};

use super::slices::slice;
use crate::error::Result;
use crate::judge::Verdict;
use crate::plan::rows::RowPlans;
use crate::plan::{Engines, Plan, Settings};
use crate::report::{Kind, Report, RowVerdict, Run, ShardFacts};
use crate::run::checkpoint::{Checkpoint, Scope};
use crate::run::save_timer::SaveTimer;
use crate::watch::Watch;

/// Showing the counts takes a look at every row.
const TIME_BETWEEN_COUNTS: Duration = Duration::from_millis(100);

pub(super) struct Book<'a> {
    plan: &'a Plan,
    settings: &'a Settings,
    watch: &'a Watch,
    scope: Scope,
    /// It has each row of the shard, and the work on them. Its time is that of earlier runs.
    report: Report,
    /// The places of the rows that this pass has yet to try, the next one last.
    waiting: Vec<usize>,
    is_down_to_one: bool,
    checkpoint: Option<Checkpoint>,
    has_news: bool,
    started: Instant,
    last_count: Instant,
    save_timer: SaveTimer,
}

impl<'a> Book<'a> {
    /// Takes hold of the checkpoint, if there is one, and refuses it if it is of another run.
    pub fn open(plans: &'a RowPlans, (settings, watch): (&'a Settings, &'a Watch)) -> Result<Self> {
        let (plan, table, shard) = (&plans.whole, plans.boxes.table, settings.shard);
        let scope = Scope { kind: Kind::Proof, shard, cut: None, is_follower: false };
        let checkpoint = settings.checkpoint.as_deref().map(Checkpoint::lock).transpose()?;
        let saved = checkpoint.as_ref().map_or(Ok(None), |file| file.load(plan, &scope, watch))?;
        let (first, step) = shard.map_or((0, 1), |own| (own.index(), own.count()));
        let rows = (first as usize..table.rows()).step_by(step as usize);
        let rows = rows.map(|row| RowVerdict::untried(row, table.line(row))).collect();
        let mut report = Report { rows, ..plan.asked.clone() };
        if let Some(earlier) = saved.map(|state| state.question) {
            report.run.absorb(&earlier.run);
            for (row, earlier) in report.rows.iter_mut().zip(earlier.rows) {
                // Even one that was given up gets another try, as there may be more memory now.
                let stopped = earlier.verdict == Verdict::Undecided;
                *row = RowVerdict { line: row.line, stopped, ..earlier };
            }
        }
        watch.begin_quietly(None);
        let started = Instant::now();
        let book = Self {
            plan,
            settings,
            watch,
            scope,
            report,
            waiting: Vec::new(),
            is_down_to_one: false,
            checkpoint,
            has_news: true,
            started,
            last_count: started,
            save_timer: SaveTimer::start(),
        };
        book.show();
        Ok(book)
    }

    /// Lines up the open rows, those that have had the least time first. Returns whether to go on.
    pub fn begin_pass(&mut self) -> bool {
        let rows = &self.report.rows;
        self.waiting = (0..rows.len()).rev().filter(|&place| rows[place].stopped).collect();
        self.waiting.sort_by(|&a, &b| rows[b].seconds.total_cmp(&rows[a].seconds));
        self.is_down_to_one = self.waiting.len() == 1;
        self.show();
        !self.waiting.is_empty() && !self.watch.is_stopped()
    }

    pub fn waiting(&self) -> usize {
        self.waiting.len()
    }

    pub fn end_pass(&mut self) {
        self.waiting.clear();
    }

    /// The next row of the pass for one of so many `lanes`, and its time.
    pub fn take(
        &mut self,
        lanes: usize,
        engines: &Engines,
    ) -> Result<Option<(RowVerdict, Duration)>> {
        let rounds = self.waiting.len().div_ceil(lanes);
        let next = self.waiting.pop().filter(|_| !self.watch.is_stopped()).map(|place| {
            let row = self.report.rows[place].clone();
            let had = Duration::try_from_secs_f64(row.seconds).unwrap_or_default();
            let left = self.watch.time_left();
            (row, if self.is_down_to_one { left } else { slice(had, rounds, left) })
        });
        // It may be that long until the next chance to save.
        let away = next.as_ref().map_or(Duration::MAX, |(_, slice)| *slice);
        if away >= self.save_timer.time_left(self.settings) {
            self.save(engines)?;
        }
        Ok(next)
    }

    /// Hears what a try of `row` has found, and its work.
    pub fn enter(&mut self, row: RowVerdict, run: Run) {
        // The engines count these for all rows together, and the clock runs once for all lanes.
        self.report.run.absorb(&Run { seconds: 0.0, bytes_read_back: 0, handed_back: 0, ..run });
        let place = self.report.rows.partition_point(|earlier| earlier.row < row.row);
        (self.report.rows[place], self.has_news) = (row, true);
        if self.last_count.elapsed() >= TIME_BETWEEN_COUNTS {
            self.last_count = Instant::now();
            self.show();
        }
    }

    pub fn save(&mut self, engines: &Engines) -> Result<()> {
        if let Some(checkpoint) = self.checkpoint.as_ref().filter(|_| self.has_news) {
            let save = || checkpoint.save_rows(self.plan, self.so_far(engines), &self.scope);
            (self.save_timer, self.has_news) = (SaveTimer::after(save)?, false);
        }
        Ok(())
    }

    /// The report of the table, or of the shard.
    pub fn close(self, engines: &Engines) -> Report {
        let mut report = self.so_far(engines);
        if let Some(shard) = self.scope.shard {
            let facts = ShardFacts::new(shard, report.rows.len() as u128);
            report.seal_as(ShardFacts { kind: Kind::Proof, verdict: report.verdict, ..facts });
        }
        report
    }

    fn so_far(&self, engines: &Engines) -> Report {
        let mut run = Run { seconds: self.started.elapsed().as_secs_f64(), ..engines.blank_run() };
        run.absorb(&self.report.run);
        let mut report = Report { run, ..self.report.clone() };
        report.conclude_rows();
        report
    }

    fn show(&self) {
        let ([holding, failing, _], all) = (self.report.row_counts(), self.report.rows.len());
        self.watch.advance_to((holding + failing) as f64 / all.max(1) as f64);
        self.watch.show(|progress| progress.status = Some(self.report.row_counts_in_words()));
    }
}
