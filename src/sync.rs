//! Locks and threads.

use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};

use rayon::prelude::*;

use crate::error::{Error, Result};

/// A panic elsewhere ends the run anyway, so poison needs no handling.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

pub(crate) fn thread_pool(threads: usize) -> Result<rayon::ThreadPool> {
    let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build();
    pool.map_err(|cause| {
        Error::input(format!("can't start {threads} threads ({cause}); lower --threads"))
    })
}

/// Threads that share one piece of work, for a caller whose own pool may be waiting for it. They
/// start when they are first needed.
pub(crate) struct Crew {
    pub threads: usize,
    /// `None` where the caller works alone.
    pool: OnceLock<Option<rayon::ThreadPool>>,
}

impl Crew {
    pub fn new(threads: usize) -> Self {
        Self { threads, pool: OnceLock::new() }
    }

    pub fn map<T: Send, R: Send>(&self, items: Vec<T>, work: impl Fn(T) -> R + Sync) -> Vec<R> {
        let pool = || self.pool.get_or_init(|| thread_pool(self.threads).ok()).as_ref();
        match (self.threads.min(items.len()) > 1).then(pool).flatten() {
            Some(pool) => pool.install(|| items.into_par_iter().map(&work).collect()),
            None => items.into_iter().map(work).collect(),
        }
    }
}
