//! How much a file may expand to.
//!
//! Broadcasting, padding and shared weights let a few bytes ask for any amount of memory or time.
//! So whatever grows with a shape is paid for here before it is made. The unit is a *number*, which
//! stands for about 16 bytes, or for the time that it takes to fill them.

use crate::error::{Result, refuse};
use crate::watch::Watch;

/// Any file may fill about 256 MiB, and each of its bytes adds to that.
const FREE_NUMBERS: usize = 1 << 24;
const NUMBERS_PER_BYTE: usize = 32;
/// The memory is asked for room for at least this many numbers at a time.
const AFFORDED_AT_ONCE: usize = 1 << 20;

/// A weight, or another constant, as the network holds it.
pub(super) const PARAMETER: usize = 2;
/// A neuron, without its weights.
pub(super) const NEURON: usize = 10;
/// A node, without its operands.
pub(super) const NODE: usize = 16;

pub(super) struct Budget {
    /// The size of the model, and of the external data that was read.
    pub bytes: usize,
    spent: usize,
    /// How much of that the memory is known to hold.
    afforded: usize,
    watch: Watch,
}

impl Budget {
    pub fn new(bytes: usize, watch: &Watch) -> Self {
        Self { bytes, spent: 0, afforded: AFFORDED_AT_ONCE, watch: watch.clone() }
    }

    /// Raises the budget for bytes that were read.
    pub fn earn(&mut self, bytes: usize) {
        self.bytes += bytes;
    }

    /// Pays for `count` things of `size` numbers each.
    pub fn spend(&mut self, count: usize, size: usize) -> Result<()> {
        let numbers = count.saturating_mul(size);
        self.spent = self.spent.saturating_add(numbers);
        if self.spent > self.bytes.saturating_mul(NUMBERS_PER_BYTE).saturating_add(FREE_NUMBERS) {
            refuse!("the network would be too large, far larger than its file; check the shapes");
        }
        if self.spent > self.afforded {
            self.afforded = self.spent + AFFORDED_AT_ONCE;
            self.watch.check()?;
            self.watch.afford(16 * (numbers + AFFORDED_AT_ONCE) as u64, "reading the network")?;
        }
        Ok(())
    }
}
