//! Runs batches on one device, and on a fresh one after a failure.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use super::batch::{Batch, Request};
use super::context::wait_until;
use super::devices::Card;
use super::lock;
use super::session::{Kernels, Session};
use crate::engine::{Outcome, Usage};
use crate::error::{Error, Result};

pub(super) struct Worker {
    pub card: Arc<Card>,
    pub session: Mutex<Arc<Session>>,
    pub usage: Mutex<Usage>,
    /// The batches that are pending.
    pub load: AtomicUsize,
}

/// A batch that has been submitted. It moves on only while it is polled or waited for.
pub(crate) struct Pending<'a> {
    batch: Batch,
    has_failed: bool,
    worker: Busy<'a>,
}

/// Counts toward a worker's load for as long as it lives.
struct Busy<'a>(&'a Worker);

impl Worker {
    pub fn new(card: Arc<Card>, kernels: Kernels) -> Result<Self> {
        let context = card.context().map_err(|error| error.at(&card.device.name))?;
        let session = Mutex::new(Arc::new(Session::new(context, kernels)));
        Ok(Self { card, session, usage: Mutex::default(), load: AtomicUsize::new(0) })
    }

    pub fn submit(&self, requests: Vec<Request>) -> Result<Pending<'_>> {
        self.load.fetch_add(1, Ordering::Relaxed);
        let worker = Busy(self);
        let batch = Batch::new(self.sound_session()?, requests);
        let mut pending = Pending { batch, has_failed: false, worker };
        pending.poll()?;
        Ok(pending)
    }

    /// The session, on a fresh device if the last one failed.
    pub fn sound_session(&self) -> Result<Arc<Session>> {
        let mut session = lock(&self.session);
        if session.context.check().is_err() {
            let context = self.card.context().map_err(|error| error.at(&self.card.device.name))?;
            let fresh = Session::new(context, session.kernels);
            #[cfg(test)]
            let fresh = fresh.with_rig(&session.rig);
            *session = Arc::new(fresh);
        }
        Ok(Arc::clone(&session))
    }
}

impl Pending<'_> {
    /// Does what can be done without waiting for the device, and returns whether the batch is done.
    pub fn poll(&mut self) -> Result<bool> {
        let error = match self.batch.advance() {
            Ok(is_done) => return Ok(is_done),
            Err(error) => self.batch.session.context.fail(error),
        };
        if std::mem::replace(&mut self.has_failed, true) {
            let name = &self.worker.0.card.device.name;
            return Err(Error::device(format!(
                "{name} failed twice: {error}; try another --device, or --backend cpu"
            )));
        }
        self.batch.restart(self.worker.0.sound_session()?);
        self.poll()
    }

    /// An outcome for each request, in order.
    pub fn wait(mut self) -> Result<Vec<Outcome>> {
        wait_until(|| self.poll())?;
        lock(&self.worker.0.usage).add(&self.batch.usage);
        Ok(self.batch.into_outcomes())
    }
}

impl Drop for Busy<'_> {
    fn drop(&mut self) {
        self.0.load.fetch_sub(1, Ordering::Relaxed);
    }
}
