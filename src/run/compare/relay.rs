//! Making the sweeps of a comparison look like one run, with one clock and one progress bar.

use std::collections::HashSet;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use crate::report::Count;
use crate::search::{Observer, Progress, Settings, lock};

pub(super) struct Relay {
    settings: Settings,
    points: Option<Count>,
    rows: usize,
    started: Instant,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    row: usize,
    /// What was last passed on. It never falls, though a row may take two runs.
    share: Option<f64>,
    notices: HashSet<String>,
}

impl Relay {
    /// `points` is the size of one row's grid.
    pub fn new(settings: &Settings, points: Option<Count>, rows: usize) -> Self {
        let points = points.map(|points| Count(points.0 * rows));
        let (settings, started) = (settings.clone(), Instant::now());
        Self { settings, points, rows, started, state: Mutex::default() }
    }

    /// Moves on to `row`. `None` if it is time to stop.
    pub fn settings_for(self: &Arc<Self>, row: usize) -> Option<Settings> {
        lock(&self.state).row = row;
        let settings = Settings { time_limit: None, ..self.settings.clone() };
        (!self.should_stop()).then(|| settings.observer(self.clone()))
    }
}

impl Observer for Relay {
    fn notice(&self, message: &str) {
        if lock(&self.state).notices.insert(message.to_owned()) {
            self.settings.notice(message);
        }
    }

    fn progress(&self, progress: &Progress) {
        let mut state = lock(&self.state);
        let elapsed = state.share.map_or(Duration::ZERO, |_| self.started.elapsed());
        let share = (state.row as f64 + progress.share) / self.rows as f64;
        let share = share.max(state.share.unwrap_or(0.0));
        state.share = Some(share);
        let whole = Progress {
            points: self.points.clone(),
            share,
            bracket: None,
            status: None,
            resumed_share: 0.0,
            elapsed,
        };
        self.settings.observer.iter().for_each(|observer| observer.progress(&whole));
    }

    fn should_stop(&self) -> bool {
        self.settings.should_stop(self.started.elapsed())
    }
}
