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
use crate::watch::STOPPED;
use crate::{Error, ErrorKind, Result};

/// The signals by which a scheduler warns that time is running out.
#[cfg(unix)]
const WARNINGS: &[c_int] = &[SIGUSR1, SIGUSR2];
#[cfg(not(unix))]
const WARNINGS: &[c_int] = &[];

const TICK: Duration = Duration::from_millis(50);
/// How long the work may take to notice that it should stop.
const GRACE: Duration = Duration::from_millis(600);

/// Whether a signal calls for a stop. The work is expected to keep asking.
///
/// Work that doesn't ask, such as reading a file, is ended after a grace period. So it is at the time
/// limit, unless a run has begun, which keeps the limit itself. Files appear only whole, so that
/// damages nothing.
pub(super) struct Stop {
    cancelled: Arc<AtomicBool>,
    warned: Arc<AtomicBool>,
    deadline: Option<Instant>,
    has_asked: AtomicBool,
    noticed: AtomicBool,
}

impl Stop {
    pub fn listen(time_limit: Option<Duration>) -> Result<Arc<Self>> {
        let stop = Arc::new(Self {
            cancelled: Arc::default(),
            warned: Arc::default(),
            deadline: time_limit.and_then(|limit| Instant::now().checked_add(limit)),
            has_asked: AtomicBool::new(false),
            noticed: AtomicBool::new(false),
        });
        stop.install().map_err(|cause| {
            Error::new(ErrorKind::Io, format!("can't listen for signals: {cause}"))
        })?;
        Ok(stop)
    }

    /// Whether to stop. Once the work has been told to, it gets all the time that it needs to save.
    pub fn is_due(&self) -> bool {
        let due = self.is_signalled();
        self.has_asked.store(true, SeqCst);
        self.noticed.fetch_or(due, SeqCst);
        due
    }

    /// Hears that the runs are over, so that what follows is ended like work that doesn't ask.
    pub fn enforce_from_now(&self) {
        self.has_asked.store(false, SeqCst);
        self.noticed.store(false, SeqCst);
    }

    /// Whether someone wants the run to end, rather than its time being up.
    pub fn is_cancelled(&self) -> bool {
        self.cancelled.load(SeqCst)
    }

    fn is_signalled(&self) -> bool {
        self.is_cancelled() || self.warned.load(SeqCst)
    }

    /// Whether the work should have stopped, and doesn't know it.
    fn is_overdue(&self) -> bool {
        let is_late = self.deadline.is_some_and(|deadline| Instant::now() >= deadline);
        (self.is_signalled() && !self.noticed.load(SeqCst))
            || (is_late && !self.has_asked.load(SeqCst))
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
        while waited < GRACE {
            thread::sleep(TICK);
            waited = if self.is_overdue() { waited + TICK } else { Duration::ZERO };
        }
        console::say(STOPPED);
        std::process::exit(Exit::Stopped as i32);
    }
}
