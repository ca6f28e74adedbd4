//! The open tiles, shared between threads.
//!
//! Each thread works depth first on its own stack, and gives its largest tile away when another
//! runs dry. On a pause all return what they hold, so the frontier is then all that is left to do.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::{Condvar, Mutex, PoisonError};
use std::time::Instant;

use crate::search::region::Task;
use crate::sync::lock;

pub(super) struct Frontier {
    tasks: Mutex<Vec<Task>>,
    workers: usize,
    /// Changes only while `tasks` is locked.
    idle: AtomicUsize,
    paused: AtomicBool,
    /// When it pauses by itself.
    ends: Option<Instant>,
    changed: Condvar,
}

impl Frontier {
    /// The last task is taken first.
    pub fn new(tasks: Vec<Task>, workers: usize, ends: Option<Instant>) -> Self {
        Self {
            tasks: Mutex::new(tasks),
            workers,
            idle: 0.into(),
            paused: false.into(),
            ends,
            changed: Condvar::new(),
        }
    }

    pub fn try_take(&self) -> Option<Task> {
        lock(&self.tasks).pop()
    }

    /// Waits for a task. `None` after a pause, or once no worker has any.
    pub fn take(&self) -> Option<Task> {
        let mut tasks = lock(&self.tasks);
        self.idle.fetch_add(1, Relaxed);
        while !self.is_paused() {
            if let Some(task) = tasks.pop() {
                self.idle.fetch_sub(1, Relaxed);
                return Some(task);
            }
            if self.idle.load(Relaxed) == self.workers {
                break;
            }
            tasks = self.changed.wait(tasks).unwrap_or_else(PoisonError::into_inner);
        }
        self.changed.notify_all();
        None
    }

    pub fn is_hungry(&self) -> bool {
        self.idle.load(Relaxed) > 0
    }

    pub fn give(&self, tasks: impl IntoIterator<Item = Task>) {
        lock(&self.tasks).extend(tasks);
        self.changed.notify_one();
    }

    pub fn pause(&self) {
        let _tasks = lock(&self.tasks);
        self.paused.store(true, Relaxed);
        self.changed.notify_all();
    }

    pub fn is_paused(&self) -> bool {
        self.paused.load(Relaxed) || self.ends.is_some_and(|end| Instant::now() >= end)
    }

    pub fn into_tasks(self) -> Vec<Task> {
        self.tasks.into_inner().unwrap_or_else(PoisonError::into_inner)
    }
}
