//! When a checkpoint is next due.

use std::time::{Duration, Instant};

use crate::error::Result;
use crate::plan::Settings;

const USUAL_INTERVAL: Duration = Duration::from_secs(3);
/// Between two saves, a run works for at least this many times as long as a save takes.
const WORK_PER_SAVE: u32 = 10;

pub(super) struct SaveTimer {
    last_save: Instant,
    /// How long that save took.
    saving: Duration,
}

impl SaveTimer {
    pub fn start() -> Self {
        Self { last_save: Instant::now(), saving: Duration::ZERO }
    }

    /// A timer that starts as `save` ends.
    pub fn after(save: impl FnOnce() -> Result<()>) -> Result<Self> {
        let began = Instant::now();
        save().map(|()| Self { last_save: Instant::now(), saving: began.elapsed() })
    }

    pub fn time_left(&self, settings: &Settings) -> Duration {
        let usual = USUAL_INTERVAL.max(self.saving * WORK_PER_SAVE);
        settings.checkpoint_interval.unwrap_or(usual).saturating_sub(self.last_save.elapsed())
    }
}
