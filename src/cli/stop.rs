//! Stopping on a signal, or at the time limit.

use std::ffi::c_int;
use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::thread;
use std::time::{Duration, Instant};

use signal_hook::consts::signal::*;
use signal_hook::flag;

use super::{Exit, console};
use crate::{Error, ErrorKind, Result};

/// The signals by which a scheduler warns that time is running out.
#[cfg(unix)]
const WARNINGS: &[c_int] = &[SIGUSR1, SIGUSR2];
#[cfg(not(unix))]
const WARNINGS: &[c_int] = &[];

const TICK: Duration = Duration::from_millis(100);
/// How long the work may take to notice a signal, and the time limit.
const SIGNAL_GRACE: Duration = Duration::from_secs(2);
const LIMIT_GRACE: Duration = Duration::from_secs(10);

/// Whether a signal or the time limit calls for a stop. The work is expected to keep asking.
///
/// Work that doesn't ask, such as a blocked read, is ended after a grace period. Files appear
/// only whole, so that damages nothing.
pub(super) struct Stop {
    cancelled: Arc<AtomicBool>,
    warned: Arc<AtomicBool>,
    deadline: Option<Instant>,
    noticed: AtomicBool,
}

impl Stop {
    pub fn listen(time_limit: Option<Duration>) -> Result<Arc<Self>> {
        let stop = Arc::new(Self {
            cancelled: Arc::default(),
            warned: Arc::default(),
            deadline: time_limit.and_then(|limit| Instant::now().checked_add(limit)),
            noticed: AtomicBool::new(false),
        });
        stop.install().map_err(|cause| {
            Error::new(ErrorKind::Io, format!("can't listen for signals: {cause}"))
        })?;
        Ok(stop)
    }

    /// Whether to stop. Once the work has been told to, it gets all the time that it needs to save.
    pub fn is_due(&self) -> bool {
        let due = self.grace().is_some();
        self.noticed.fetch_or(due, SeqCst);
        due
    }

    /// Whether someone wants the run to end, rather than its time being up.
    pub fn is_cancelled(&self) -> bool {
        self.cancelled.load(SeqCst)
    }

    fn grace(&self) -> Option<Duration> {
        if self.is_cancelled() || self.warned.load(SeqCst) {
            return Some(SIGNAL_GRACE);
        }
        self.deadline.filter(|&deadline| Instant::now() >= deadline).map(|_| LIMIT_GRACE)
    }

    fn install(self: &Arc<Self>) -> io::Result<()> {
        // Handlers run in this order, so only a second Ctrl-C finds the flag set, and kills.
        let interrupted = Arc::default();
        flag::register_conditional_default(SIGINT, Arc::clone(&interrupted))?;
        flag::register(SIGINT, interrupted)?;
        for signal in [SIGINT, SIGTERM] {
            flag::register(signal, Arc::clone(&self.cancelled))?;
        }
        for &signal in WARNINGS {
            flag::register(signal, Arc::clone(&self.warned))?;
        }
        let stop = Arc::clone(self);
        thread::Builder::new().spawn(move || stop.enforce()).map(drop)
    }

    fn enforce(&self) {
        let mut waited = Duration::ZERO;
        while self.grace().is_none_or(|grace| waited < grace) {
            waited += self.grace().map_or(Duration::ZERO, |_| TICK);
            thread::sleep(TICK);
        }
        if !self.noticed.load(SeqCst) {
            console::say("stopped early, with no result");
            std::process::exit(Exit::Stopped as i32);
        }
    }
}
