//! Working through tiles on all threads, in turns between which the threads stand still.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, Mutex, PoisonError, RwLock};
use std::time::{Duration, Instant};

use super::check::Checker;
use super::engines::Engines;
use super::frontier::{Frontier, lock};
use super::goal::Goal;
use super::hunt::Hunt;
use super::open::OpenTiles;
use super::pipeline::Pipeline;
use super::plan::Plan;
use super::region::Task;
use super::sampler::Coverage;
use super::settings::thread_pool;
use super::summary::Summary;
use super::worker::Worker;
use super::{Both, Canvas, Progress, Settings, random};
use crate::error::{Error, Result};
use crate::judge::{Findings, Records, TargetJudge, View};
use crate::question::grid::Tile;
use crate::report::{Backend, Count, Run};

/// How often the observer hears from a run.
pub(crate) const TICK: Duration = Duration::from_millis(50);

/// Takes the outputs at every point, a tile at a time and in any order.
pub(crate) trait OutputSink: Sync {
    fn write(&self, view: &View) -> Result<()>;
}

/// What the threads of a run share.
pub(crate) struct Shared<'a> {
    pub plan: &'a Plan,
    pub goal: &'a dyn Goal,
    /// The engines of each program, with what checks them.
    pub checkers: Both<Checker<'a>>,
    pub dump: Option<&'a dyn OutputSink>,
    pub canvas: Option<&'a Canvas>,
    pub prunes: bool,
    pub hunt: Hunt,
    /// Tells long judgements to give up.
    pub cancelled: Arc<AtomicBool>,
    pub records: RwLock<Records>,
    /// The tiles that can be neither settled nor cut.
    pub abandoned: Mutex<OpenTiles>,
    /// Whether all that is left to do is in [`Walk::unfinished`]. A GPU then goes on between turns.
    pub is_resumable: bool,
    /// What ended such a walk, if a device did.
    pub device_failure: Mutex<Option<Error>>,
    /// The threads' pipelines, between turns.
    pub(super) pipelines: Mutex<Vec<Pipeline>>,
    pub(super) coverage: Coverage,
    /// log2 of the size of all tiles, and the share of that which is done.
    log_size: f64,
    done: Mutex<f64>,
}

pub(crate) struct Walk<'a> {
    pub shared: Shared<'a>,
    pub tasks: Vec<Task>,
    pub summary: Summary,
    pub stopped: bool,
    settings: &'a Settings,
    pool: rayon::ThreadPool,
    progress: Progress,
    started: Instant,
    /// When the observer last heard from it. Many short turns can pass in between.
    last_tick: Instant,
}

impl<'a> Shared<'a> {
    pub fn new(
        plan: &'a Plan,
        goal: &'a dyn Goal,
        engines: &Engines,
        tiles: &[Tile],
        records: Records,
        prunes: bool,
    ) -> Self {
        let is_refuted = goal.ends_at_a_violation() && !records.violations.is_empty();
        Self {
            plan,
            goal,
            checkers: Both {
                tested: Checker::new(engines.clone(), &plan.program),
                baseline: plan
                    .programs()
                    .baseline
                    .map(|program| Checker::new(engines.for_baseline(program, prunes), program)),
            },
            dump: None,
            canvas: None,
            prunes,
            hunt: Hunt::new(tiles),
            cancelled: Arc::new(is_refuted.into()),
            records: RwLock::new(records),
            abandoned: Mutex::default(),
            is_resumable: false,
            device_failure: Mutex::default(),
            pipelines: Mutex::default(),
            coverage: Coverage::default(),
            log_size: plan.grid.log_size_of(tiles),
            done: Mutex::default(),
        }
    }

    /// The engines of the network under test.
    pub fn engines(&self) -> &Engines {
        &self.checkers.tested.engines
    }

    /// Whether there is a baseline that the GPU can't run.
    pub(super) fn has_baseline_on_host(&self) -> bool {
        self.checkers.baseline.iter().any(|checker| checker.engines.main.backend != Backend::Gpu)
    }

    /// Whether a thread should end its turn, and leave its batches to run until the next.
    pub(super) fn leaves_running(&self, frontier: &Frontier) -> bool {
        self.is_resumable && frontier.is_paused() && !self.cancelled.load(Ordering::Relaxed)
    }

    /// The most points of `task` that go into one job.
    pub fn job_points(&self, task: &Task) -> u128 {
        let each = self.checkers.as_ref().zip(task.programs.as_ref()).into_iter();
        each.map(|(checker, shortened)| checker.engines.job_points(&shortened.program))
            .fold(u128::MAX, u128::min)
    }

    /// A point of a pruned tile to run through the original programs, if this tile is sampled.
    /// Bounding the tile cost `bounded`, and running it costs `work`.
    pub fn point_to_replay(&self, tile: &Tile, bounded: u64, work: u64) -> Option<Tile> {
        let mut rng = random::seeded((tile, work));
        let is_chosen = self.checkers.tested.should_replay(bounded, work, &mut rng);
        is_chosen.then(|| random::point_in(&mut rng, &self.plan.grid, tile))
    }

    pub fn records(&self) -> std::sync::RwLockReadGuard<'_, Records> {
        self.records.read().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn keep(&self, findings: Findings) {
        if findings.improved() {
            let refuted =
                self.goal.ends_at_a_violation() && !findings.records.violations.is_empty();
            self.records.write().unwrap_or_else(PoisonError::into_inner).merge(findings.records);
            self.cancelled.fetch_or(refuted, Ordering::Relaxed);
        }
    }

    pub fn share_of(&self, tile: &Tile) -> f64 {
        (self.plan.grid.log_size(tile) - self.log_size).exp2()
    }

    /// Leaves `tile` open for good.
    pub fn abandon(&self, tile: Tile) {
        let share = self.share_of(&tile);
        lock(&self.abandoned).add(&self.plan.grid, tile, share);
    }

    pub fn advance(&self, share: f64) {
        *lock(&self.done) += share;
    }

    /// The share of the run that has been entered in ledgers.
    pub(super) fn share_entered(&self) -> f64 {
        lock(&self.done).min(1.0)
    }
}

impl<'a> Walk<'a> {
    /// Starts on `open`, which is what is left of the `points` that `shared` was made for.
    pub fn new(
        shared: Shared<'a>,
        settings: &'a Settings,
        open: Vec<Tile>,
        points: Option<Count>,
        started: Instant,
    ) -> Result<Self> {
        let plan = shared.plan;
        let tasks: Vec<_> = open.into_iter().map(|tile| Task::whole(plan, tile)).collect();
        let summary = Summary::new(plan.program.outputs());
        let pool = thread_pool(shared.engines().threads)?;
        let progress = Progress {
            points,
            share: 0.0,
            bracket: shared.goal.bracket(&shared),
            status: None,
            resumed_share: 0.0,
            elapsed: Duration::ZERO,
        };
        let mut walk = Self {
            shared,
            tasks,
            summary,
            stopped: false,
            settings,
            pool,
            progress,
            started,
            last_tick: started,
        };
        let share = walk.share_done();
        walk.shared.advance(share);
        walk.progress = Progress { share, resumed_share: share, ..walk.progress };
        settings.observer.iter().for_each(|observer| observer.progress(&walk.progress));
        Ok(walk)
    }

    pub fn is_over(&self) -> bool {
        let is_idle =
            self.tasks.is_empty() && lock(&self.shared.pipelines).iter().all(Pipeline::is_empty);
        is_idle || self.shared.cancelled.load(Ordering::Relaxed)
    }

    /// The tiles that are still to be done, with those that a GPU is running.
    pub fn unfinished(&self) -> Vec<Tile> {
        let pipelines = lock(&self.shared.pipelines);
        let tasks = self.tasks.iter().chain(pipelines.iter().flat_map(Pipeline::tasks));
        tasks.map(|task| task.tile.clone()).collect()
    }

    /// Works until all is done, the run is stopped, or `length` has passed.
    pub fn work_for(&mut self, length: Duration) -> Result<()> {
        let (shared, began) = (&self.shared, Instant::now());
        let frontier = &Frontier::new(std::mem::take(&mut self.tasks), shared.engines().threads);
        let (sender, results) = mpsc::channel();
        let workers: Vec<_> = (0..shared.engines().threads).map(|_| Worker::new(shared)).collect();
        let (senders, mut failure) = (std::iter::repeat_n(sender, workers.len()), None);
        // A thread that waits in a parallel loop must find no worker to start on top of its own.
        let all_started = &std::sync::Barrier::new(workers.len());
        self.pool.in_place_scope(|scope| {
            for (worker, sender) in workers.into_iter().zip(senders) {
                scope.spawn(move |_| {
                    all_started.wait();
                    _ = sender.send(worker.work(frontier));
                });
            }
            loop {
                match results.recv_timeout(TICK.saturating_sub(self.last_tick.elapsed())) {
                    Ok(Ok(summary)) => self.summary.merge(&summary),
                    Ok(Err(error)) => _ = failure.get_or_insert(error),
                    Err(RecvTimeoutError::Disconnected) => break,
                    Err(RecvTimeoutError::Timeout) => {
                        self.last_tick = Instant::now();
                        self.progress.bracket = shared.goal.bracket(shared);
                        self.progress.share = shared.share_entered();
                        self.progress.elapsed = self.started.elapsed();
                        self.settings
                            .observer
                            .iter()
                            .for_each(|observer| observer.progress(&self.progress));
                        let slow = shared.plan.target.as_ref().and_then(TargetJudge::slow_notice);
                        slow.inspect(|notice| self.settings.notice(notice));
                        self.stopped |= self.settings.should_stop(self.progress.elapsed);
                    }
                }
                shared.cancelled.fetch_or(self.stopped || failure.is_some(), Ordering::Relaxed);
                if began.elapsed() >= length || shared.cancelled.load(Ordering::Relaxed) {
                    frontier.pause();
                }
            }
        });
        self.tasks = frontier.drain();
        if shared.cancelled.load(Ordering::Relaxed) {
            self.tasks.extend(lock(&shared.pipelines).iter_mut().flat_map(Pipeline::abandon));
        }
        self.stopped &= !self.tasks.is_empty();
        failure.map_or(Ok(()), Err)
    }

    pub fn share_done(&self) -> f64 {
        let left: f64 = self.unfinished().iter().map(|tile| self.shared.share_of(tile)).sum();
        (1.0 - left - lock(&self.shared.abandoned).share).max(0.0)
    }

    /// The tiles that were abandoned, and those that are still to be done.
    pub fn open_tiles(&self) -> OpenTiles {
        let mut open = lock(&self.shared.abandoned).clone();
        for tile in self.unfinished() {
            let share = self.shared.share_of(&tile);
            open.add(&self.shared.plan.grid, tile, share);
        }
        open
    }

    /// The work so far, with that of the runs that this one resumes.
    pub fn run(&self) -> Run {
        let mut run = self.shared.engines().blank_run();
        run.absorb(&self.summary.run);
        let seconds = run.seconds + self.started.elapsed().as_secs_f64();
        Run { seconds, stopped: self.stopped, share_done: self.share_done(), ..run }
    }
}
