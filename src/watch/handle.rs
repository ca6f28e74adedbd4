//! The handle, and the one loop that relays between it and an observer.

use std::collections::HashSet;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::{Duration, Instant};

use super::memory::Room;
use super::progress::{Forecast, Observer, Progress, Stage};
use crate::error::{Error, ErrorKind, Result};
use crate::number::Count;
use crate::sync::lock;

/// What is said of work that ends with nothing to show.
pub(crate) const STOPPED: &str = "stopped early, with no result";
/// How often an observer hears from a run, and is asked whether to stop it.
const TICK: Duration = Duration::from_millis(50);
/// As much as a program's main thread has, where the work would run without an observer.
const STACK_BYTES: usize = 8 << 20;
/// Less memory than this is taken without asking the system, which is slow beside a small run.
const SLIGHT_BYTES: u64 = 16 << 20;

/// Any thread may hold a copy. The default has no limit of time, and nobody looks at it.
#[derive(Clone, Default)]
pub(crate) struct Watch {
    shared: Arc<Shared>,
    deadline: Option<Instant>,
    /// Neither the observer nor the deadline stops the work before this.
    spared_until: Option<Instant>,
    /// Set by work that has no more use for its other threads.
    cancelled: Arc<AtomicBool>,
    /// Where the work is a part of a stage that is shown as one: the shares that it starts and ends at.
    part: Option<[f64; 2]>,
    doing: Option<&'static str>,
}

/// What all copies share.
#[derive(Default)]
struct Shared {
    is_interrupted: AtomicBool,
    /// The limit that the user chose, in bytes.
    memory: Option<u64>,
    board: Mutex<Board>,
}

/// What the observer is yet to hear.
#[derive(Default)]
struct Board {
    news: Vec<News>,
    noticed: HashSet<String>,
    stage: Option<Stage>,
}

enum News {
    Notice(String),
    Beginning(Progress),
}

impl Watch {
    /// Does `work`. With an `observer`, that is on another thread, while this one answers it.
    pub fn run<T: Send>(
        observer: Option<&dyn Observer>,
        memory: Option<u64>,
        work: impl FnOnce(&Self) -> Result<T> + Send,
    ) -> Result<T> {
        let watch =
            &Self { shared: Arc::new(Shared { memory, ..Shared::default() }), ..Self::default() };
        let Some(observer) = observer else { return work(watch) };
        watch.relay(observer);
        let (sender, result) = mpsc::channel();
        thread::scope(|scope| {
            let worker = thread::Builder::new().stack_size(STACK_BYTES);
            let worker = (worker.spawn_scoped(scope, move || _ = sender.send(work(watch))))
                .map_err(|cause| Error::input(format!("can't start a thread: {cause}")))?;
            loop {
                match result.recv_timeout(TICK) {
                    Err(RecvTimeoutError::Timeout) => watch.relay(observer),
                    Ok(result) => {
                        let news = std::mem::take(&mut lock(&watch.shared.board).news);
                        news.iter().for_each(|news| news.tell(observer));
                        return result;
                    }
                    Err(RecvTimeoutError::Disconnected) => {
                        std::panic::resume_unwind(worker.join().expect_err("it sent no result"))
                    }
                }
            }
        })
    }

    fn relay(&self, observer: &dyn Observer) {
        // A stage's progress must come after its beginning, and before that of the next.
        let (news, progress) = {
            let board = &mut *lock(&self.shared.board);
            (std::mem::take(&mut board.news), board.stage.as_mut().map(Stage::progress))
        };
        news.iter().for_each(|news| news.tell(observer));
        progress.inspect(|progress| observer.progress(progress));
        self.shared.is_interrupted.fetch_or(observer.should_stop(), Relaxed);
    }

    /// The same, but it also stops after `limit` from now.
    pub fn limited_to(&self, limit: Duration) -> Self {
        let own = Instant::now().checked_add(limit);
        Self { deadline: self.deadline.into_iter().chain(own).min(), ..self.clone() }
    }

    /// The same, but it stops after this share of the time that is left.
    pub fn limited_to_share(&self, share: f64) -> Self {
        let time = Duration::try_from_secs_f64(self.time_left().as_secs_f64() * share);
        self.limited_to(time.unwrap_or(Duration::MAX))
    }

    /// The same, but a stop waits until `time` has passed from now.
    pub fn sparing(&self, time: Duration) -> Self {
        Self { spared_until: Some(Instant::now() + time), ..self.clone() }
    }

    /// The same, for work that can be [cancelled](Self::cancel) while the rest of the run goes on.
    pub fn cancellable(&self) -> Self {
        Self { cancelled: Arc::default(), ..self.clone() }
    }

    pub fn cancel(&self) {
        self.cancelled.store(true, Relaxed);
    }

    pub fn is_cancelled(&self) -> bool {
        self.cancelled.load(Relaxed)
    }

    /// Once true, it stays so. It costs at most a look at the clock.
    pub fn is_stopped(&self) -> bool {
        let has_passed = |time: Instant| Instant::now() >= time;
        let is_due =
            self.shared.is_interrupted.load(Relaxed) || self.deadline.is_some_and(has_passed);
        self.is_cancelled() || (is_due && self.spared_until.is_none_or(has_passed))
    }

    /// An error of the kind [`Stopped`](ErrorKind::Stopped), once it is time to stop.
    pub fn check(&self) -> Result<()> {
        match self.is_stopped() {
            true => Err(Error::new(ErrorKind::Stopped, STOPPED)),
            false => Ok(()),
        }
    }

    pub fn time_left(&self) -> Duration {
        self.deadline.map_or(Duration::MAX, |end| end.saturating_duration_since(Instant::now()))
    }

    /// Tells the user something, once in a run.
    pub fn notice(&self, message: impl Into<String>) {
        let (board, message) = (&mut *lock(&self.shared.board), message.into());
        if board.noticed.insert(message.clone()) {
            board.news.push(News::Notice(message));
        }
    }

    /// The same, but its stages are shown as this part of the present one.
    pub fn part(&self, from: f64, to: f64) -> Self {
        Self { part: Some([from, to]), ..self.clone() }
    }

    /// The same, but it adds nothing to the share that is shown.
    pub fn aside(&self) -> Self {
        self.part(0.0, 0.0)
    }

    /// The same, but its stages are shown with these words.
    pub fn doing(&self, doing: &'static str) -> Self {
        Self { doing: Some(doing), ..self.clone() }
    }

    /// Begins a stage of the run, from `start`.
    pub fn begin(&self, start: Progress, forecast: Forecast) {
        let board = &mut *lock(&self.shared.board);
        if self.part.is_some() {
            return board.stage.iter_mut().for_each(|whole| whole.enter_part(self.doing, forecast));
        }
        let start = Progress { resumed_share: start.share, doing: self.doing, ..start };
        board.news.push(News::Beginning(start.clone()));
        board.stage = Some(Stage::new(start, forecast));
    }

    /// Begins a stage of steady work on these `points`, which is shown only if it takes a while.
    pub fn begin_quietly(&self, points: Option<Count>) {
        let start = Progress { points, doing: self.doing, ..Progress::default() };
        lock(&self.shared.board).stage = Some(Stage::new(start, Forecast::Steady));
    }

    /// Shows that this share of the stage is done.
    pub fn advance_to(&self, share: f64) {
        let [from, to] = self.part.unwrap_or([0.0, 1.0]);
        if let Some(Stage { shown, .. }) = &mut lock(&self.shared.board).stage {
            shown.share = shown.share.max(from + (to - from) * share.min(1.0));
        }
    }

    /// Changes what else is shown of a stage of its own.
    pub fn show(&self, change: impl FnOnce(&mut Progress)) {
        if let (Some(stage), None) = (&mut lock(&self.shared.board).stage, self.part) {
            change(&mut stage.shown);
        }
    }

    /// The memory that the process can still take, for work that could use `wanted` bytes.
    pub fn room(&self, wanted: u64) -> Room {
        self.rooms(wanted)[0]
    }

    /// The same under each limit, the tightest first.
    pub fn rooms(&self, wanted: u64) -> Vec<Room> {
        Room::find(self.shared.memory, wanted)
    }

    /// Refuses `what` where the `bytes` that it is about to take aren't there.
    pub fn afford(&self, bytes: u64, what: &str) -> Result<()> {
        if bytes < SLIGHT_BYTES { Ok(()) } else { self.room(bytes).afford(bytes, what) }
    }
}

impl News {
    fn tell(&self, observer: &dyn Observer) {
        match self {
            Self::Notice(message) => observer.notice(message),
            Self::Beginning(start) => observer.progress(start),
        }
    }
}
