//! Asking whether to stop from inside a hot loop.

use super::handle::Watch;
use crate::error::Result;

/// Counts the work of a loop, and asks a [`Watch`] now and then. The default never stops.
#[derive(Clone, Default)]
pub(crate) struct Pace {
    watch: Option<Watch>,
    unasked: usize,
}

impl Pace {
    /// The terms of neurons between two questions. They take from 2 to 50 ms, be they run on a block
    /// of points, run on the reference engine, or bounded. Less work than this is never stopped.
    pub const TERMS: usize = 1 << 20;

    pub fn new(watch: &Watch) -> Self {
        Self { watch: Some(watch.clone()), unasked: 0 }
    }

    /// Hears of work worth so many `terms`. Once this has failed, it always does.
    #[inline(always)]
    pub fn spend(&mut self, terms: usize) -> Result<()> {
        self.unasked = self.unasked.saturating_add(terms);
        if self.unasked < Self::TERMS { Ok(()) } else { self.ask() }
    }

    /// It stays out of line, so that the loops that call it keep their registers.
    #[cold]
    #[inline(never)]
    fn ask(&mut self) -> Result<()> {
        self.watch.iter().try_for_each(Watch::check)?;
        self.unasked = 0;
        Ok(())
    }
}
