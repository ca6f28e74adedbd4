//! Telling the user when a program takes a slow path, and why.

use crate::engine::cpu;
use crate::program::Program;

/// Less work than this is over in seconds on any engine.
const NOTICEABLE_WORK: f64 = 1e8;

/// Why `program` is slow on the CPU, if that shows in a run of this many points × parameters.
pub(super) fn notice(program: &Program, work: f64) -> Option<String> {
    let reason = cpu::slowness(program).filter(|_| work >= NOTICEABLE_WORK)?;
    Some(format!("{} {reason}", program.arithmetic))
}
