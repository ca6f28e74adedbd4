//! Sizes batches by the time that they take.

use std::time::{Duration, Instant};

const BATCH_SECONDS: f64 = 0.04;
/// A measurement fades over this much of the device's time.
const MEMORY_SECONDS: f64 = 0.25;
/// The first batch, and the smallest.
const LEAST_WORK: u64 = 1 << 20;

/// The recent rate of one device.
pub(super) struct Pace {
    work: f64,
    seconds: f64,
    last_finish: Option<Instant>,
    batch: u64,
}

impl Pace {
    pub fn new() -> Self {
        Self { work: 0.0, seconds: 0.0, last_finish: None, batch: LEAST_WORK }
    }

    pub fn batch(&self) -> u64 {
        self.batch
    }

    pub fn record(&mut self, work: u64, submitted: Instant, finished: Instant) {
        // Time spent in the queue, behind another round, is not this round's.
        let started = self.last_finish.map_or(submitted, |last| last.max(submitted));
        let seconds = finished.duration_since(started).max(Duration::from_micros(1)).as_secs_f64();
        self.last_finish = self.last_finish.max(Some(finished));
        let kept = (-seconds / MEMORY_SECONDS).exp();
        self.work = self.work * kept + work as f64;
        self.seconds = self.seconds * kept + seconds;
        // One lucky measurement must not make a dispatch long enough to time out.
        let most = self.batch.max(work.saturating_mul(4));
        self.batch = ((self.work / self.seconds * BATCH_SECONDS) as u64).clamp(LEAST_WORK, most);
    }
}
