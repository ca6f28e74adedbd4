//! Runs batches on one device, and on a fresh one after a failure.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use super::batch::Batch;
use super::devices::Card;
use super::lock;
use super::session::{Kernels, Session};
use crate::engine::{Answer, Pending, Request, Usage};
use crate::error::{Error, Result};
use crate::report::Compile;
use crate::watch::Watch;

pub(super) struct Runner {
    pub card: Arc<Card>,
    pub session: Mutex<Arc<Session>>,
    pub usage: Mutex<Usage>,
    /// The batches that are pending.
    pub load: AtomicUsize,
}

/// A batch that has been submitted.
struct Submitted {
    batch: Batch,
    has_failed: bool,
    runner: Busy,
}

/// Counts toward a runner's load for as long as it lives.
struct Busy(Arc<Runner>);

impl Runner {
    pub fn new(
        card: Arc<Card>,
        kernels: Kernels,
        compile: Compile,
        watch: &Watch,
    ) -> Result<Arc<Self>> {
        let context = card.context().map_err(|error| error.at(&card.device.name))?;
        let session = Mutex::new(Arc::new(Session::new(context, kernels, compile, watch)));
        Ok(Arc::new(Self { card, session, usage: Mutex::default(), load: AtomicUsize::new(0) }))
    }

    pub fn submit(self: &Arc<Self>, requests: Vec<Request>) -> Result<Box<dyn Pending>> {
        self.load.fetch_add(1, Ordering::Relaxed);
        let runner = Busy(Arc::clone(self));
        let batch = Batch::new(self.sound_session()?, requests);
        let mut pending = Box::new(Submitted { batch, has_failed: false, runner });
        pending.poll()?;
        Ok(pending)
    }

    /// The session, on a fresh device if the last one failed.
    pub fn sound_session(&self) -> Result<Arc<Session>> {
        let mut session = lock(&self.session);
        if session.context.check().is_err() {
            let context = self.card.context().map_err(|error| error.at(&self.card.device.name))?;
            let fresh =
                Session::new(context, session.kernels, session.compiler.policy, &session.watch);
            *lock(&fresh.flaws) = lock(&session.flaws).clone();
            #[cfg(test)]
            let fresh = fresh.with_rig(&session.rig);
            *session = Arc::new(fresh);
        }
        Ok(Arc::clone(&session))
    }
}

impl Pending for Submitted {
    fn poll(&mut self) -> Result<bool> {
        let error = match self.batch.advance() {
            Ok(is_done) => return Ok(is_done),
            Err(error) if error.is_stop() => return Err(error),
            Err(error) => self.batch.session.context.fail(error),
        };
        if std::mem::replace(&mut self.has_failed, true) {
            let name = &self.runner.0.card.device.name;
            return Err(Error::device(format!(
                "{name} failed twice: {error}; try another --device, or --backend cpu"
            )));
        }
        self.batch.restart(self.runner.0.sound_session()?);
        self.poll()
    }

    fn into_answers(self: Box<Self>) -> Vec<Answer> {
        lock(&self.runner.0.usage).add(&self.batch.usage);
        self.batch.into_answers()
    }
}

impl Drop for Busy {
    fn drop(&mut self) {
        self.0.load.fetch_sub(1, Ordering::Relaxed);
    }
}
