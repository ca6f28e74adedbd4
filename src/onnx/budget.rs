//! How much a file may expand to.
//!
//! Broadcasting, padding and shared weights let a few bytes ask for any amount of memory or time.
//! So whatever grows with a shape is paid for here before it is made. The unit is a *number*, which
//! stands for about 16 bytes, or for the time that it takes to fill them.

use crate::error::{Result, refuse};

/// The numbers that any file may expand to, which come to about 256 MiB.
const FREE_NUMBERS: usize = 1 << 24;
const NUMBERS_PER_BYTE: usize = 32;
/// A convolution uses each weight many times, so a point's operations may outnumber the memory.
const OPERATIONS_PER_NUMBER: usize = 16;

/// A weight, or another constant, as the network holds it.
pub(super) const PARAMETER: usize = 2;
/// A neuron, without its weights.
pub(super) const NEURON: usize = 10;
/// A node, without its operands.
pub(super) const NODE: usize = 16;

pub(super) struct Budget {
    allowed: usize,
    numbers: usize,
    operations: usize,
}

impl Budget {
    pub fn new(file_bytes: usize) -> Self {
        let mut budget = Self { allowed: FREE_NUMBERS, numbers: 0, operations: 0 };
        budget.earn(file_bytes);
        budget
    }

    /// Raises the budget for bytes that were read.
    pub fn earn(&mut self, bytes: usize) {
        self.allowed = self.allowed.saturating_add(bytes.saturating_mul(NUMBERS_PER_BYTE));
    }

    /// Pays for `count` things of `size` numbers each.
    pub fn spend(&mut self, count: usize, size: usize) -> Result<()> {
        self.numbers = self.numbers.saturating_add(count.saturating_mul(size));
        if self.numbers > self.allowed {
            refuse!("the network would be too large, far larger than its file; check the shapes");
        }
        Ok(())
    }

    /// Pays for operations that every point will take.
    pub fn spend_operations(&mut self, operations: usize) -> Result<()> {
        self.operations = self.operations.saturating_add(operations);
        if self.operations / OPERATIONS_PER_NUMBER > self.allowed {
            refuse!(
                "the network would be too large, with {} operations for each point, far more than \
                 its file suggests; check the shapes",
                self.operations
            );
        }
        Ok(())
    }
}
