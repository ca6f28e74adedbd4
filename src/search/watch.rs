//! Running work on a pool, while the calling thread answers the observer.

use std::sync::mpsc::{self, RecvTimeoutError};

use super::settings::thread_pool;
use super::walk::TICK;
use crate::error::{Error, Result};

/// Runs `work` on `threads` threads, and calls `tick` several times a second until it ends.
pub(crate) fn watch<T: Send>(
    threads: usize,
    work: impl FnOnce() -> Result<T> + Send,
    mut tick: impl FnMut(),
) -> Result<T> {
    let (sender, result) = mpsc::channel();
    thread_pool(threads)?.in_place_scope(|scope| {
        scope.spawn(move |_| _ = sender.send(work()));
        loop {
            match result.recv_timeout(TICK) {
                Ok(result) => return result,
                Err(RecvTimeoutError::Timeout) => tick(),
                Err(RecvTimeoutError::Disconnected) => {
                    return Err(Error::device("a thread ended without a result"));
                }
            }
        }
    })
}
