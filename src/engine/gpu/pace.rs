//! Sizes batches and submissions by the time that each kernel takes.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use super::kernel::Kernel;

const BATCH_SECONDS: f64 = 0.04;
/// A submission takes at most this long as a rule, and at most the next even if all its points leave
/// the kernel's guard. Windows resets a device after 2 s.
const USUAL_SUBMISSION_SECONDS: f64 = 0.08;
const WORST_SUBMISSION_SECONDS: f64 = 0.6;
/// A measurement fades over this much of the device's time.
const MEMORY_SECONDS: f64 = 0.25;
/// The first batch, and the smallest.
const LEAST_BATCH: u64 = 1 << 20;
/// A submission may always carry this much, which even a software adapter does in about a second.
const LEAST_SUBMISSION: u64 = 1 << 24;

/// What a packet's time is put down to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) enum Route {
    Tape(Kernel),
    /// By its [id](super::compiler::Generated::id).
    Generated(usize),
}

impl Route {
    pub fn worst_slowdown(self) -> f64 {
        match self {
            Self::Tape(kernel) => kernel.worst_slowdown(),
            // At worst, its second pass runs every point again.
            Self::Generated(_) => 2.0,
        }
    }
}

/// The recent rates of one device.
#[derive(Default)]
pub(super) struct Rates {
    by_route: HashMap<Route, Pace>,
    /// The route of the last packet that landed, and when it did.
    last: Option<(Route, Instant)>,
}

#[derive(Default)]
struct Pace {
    work: f64,
    seconds: f64,
    batch: u64,
}

impl Rates {
    /// The work of a batch, if it is like the last one.
    pub fn batch_work(&self) -> u64 {
        self.last.map_or(LEAST_BATCH, |(route, _)| self.by_route[&route].batch)
    }

    pub fn submission_work(&self, route: Route) -> u64 {
        let batch = self.by_route.get(&route).map_or(0, |pace| pace.batch);
        let seconds =
            USUAL_SUBMISSION_SECONDS.min(WORST_SUBMISSION_SECONDS / route.worst_slowdown());
        LEAST_SUBMISSION.max((batch as f64 * seconds / BATCH_SECONDS) as u64)
    }

    pub fn record(&mut self, route: Route, work: u64, submitted: Instant, landed: Instant) {
        // Time spent in the queue, behind another packet, is not this packet's.
        let started = self.last.map_or(submitted, |(_, last)| last.max(submitted));
        let seconds = landed.duration_since(started).max(Duration::from_micros(1)).as_secs_f64();
        self.last = Some((route, landed.max(started)));
        let pace = self.by_route.entry(route).or_default();
        let kept = (-seconds / MEMORY_SECONDS).exp();
        pace.work = pace.work * kept + work as f64;
        pace.seconds = pace.seconds * kept + seconds;
        // One lucky measurement must not make a submission long enough to time out.
        let most = pace.batch.max(work.saturating_mul(4)).max(LEAST_BATCH);
        pace.batch = ((pace.work / pace.seconds * BATCH_SECONDS) as u64).clamp(LEAST_BATCH, most);
    }
}
