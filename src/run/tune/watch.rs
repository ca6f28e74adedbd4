//! Making the many runs of a tuning look like one, with one clock and one line of progress.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use crate::report::Count;
use crate::search::walk::TICK;
use crate::search::{Observer, Progress, Settings, lock};

#[derive(Clone)]
pub(super) struct Watch(Arc<Inner>);

struct Inner {
    settings: Settings,
    started: Instant,
    limit: Duration,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    points: Option<Count>,
    share: f64,
    status: String,
    /// When the observer last heard from the run, and whether it has ever told it to stop.
    last_tick: Duration,
    is_stopped: bool,
    notices: Vec<String>,
}

impl Watch {
    pub fn start(settings: &Settings, limit: Duration) -> Self {
        let settings = Settings { time_limit: None, ..settings.clone() };
        Self(Arc::new(Inner { settings, started: Instant::now(), limit, state: Mutex::default() }))
    }

    /// Tells the observer that the work starts, on a grid of this size.
    pub fn begin(&self, points: Option<Count>) {
        let state = &mut *lock(&self.0.state);
        state.points = points;
        self.tick(state, Duration::ZERO);
    }

    /// Sets what the observer hears next: the share of the search that is done, and what it is doing.
    pub fn show(&self, share: f64, status: String) {
        let state = &mut *lock(&self.0.state);
        (state.share, state.status) = (share, status);
    }

    /// Whether the time is up, or the observer calls for a stop. It is cheap enough to ask often.
    pub fn is_over(&self) -> bool {
        let (state, elapsed) = (&mut *lock(&self.0.state), self.elapsed());
        if elapsed >= state.last_tick + TICK {
            self.tick(state, elapsed);
        }
        state.is_stopped || elapsed >= self.0.limit
    }

    pub fn elapsed(&self) -> Duration {
        self.0.started.elapsed()
    }

    pub fn left(&self) -> Duration {
        self.0.limit.saturating_sub(self.elapsed())
    }

    /// The settings of a run that may take this share of the time that is left.
    pub fn settings_for(&self, time_share: f64) -> Settings {
        let time = Duration::try_from_secs_f64(self.left().as_secs_f64() * time_share);
        self.0
            .settings
            .clone()
            .time_limit(time.unwrap_or(Duration::MAX))
            .observer(Arc::new(self.clone()))
    }

    fn tick(&self, state: &mut State, elapsed: Duration) {
        let Inner { settings, limit, .. } = &*self.0;
        let progress = Progress {
            points: state.points.clone(),
            // Whichever ends first ends the run.
            share: state.share.max(elapsed.div_duration_f64(*limit)).min(1.0),
            resumed_share: 0.0,
            elapsed,
            bracket: None,
            status: Some(state.status.clone()),
        };
        settings.observer.iter().for_each(|observer| observer.progress(&progress));
        state.is_stopped |= settings.should_stop(elapsed);
        state.last_tick = elapsed;
    }
}

impl Observer for Watch {
    fn notice(&self, message: &str) {
        let notices = &mut lock(&self.0.state).notices;
        if !notices.iter().any(|known| known == message) {
            notices.push(message.to_owned());
            self.0.settings.notice(message);
        }
    }

    fn should_stop(&self) -> bool {
        self.is_over()
    }
}
