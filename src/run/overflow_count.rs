//! Counting the points at which something saturates or wraps, which leaves no trace in the outputs.

use std::sync::Arc;

use super::proof;
use crate::error::Result;
use crate::plan::overflows::trapping;
use crate::plan::{Plan, Settings};
use crate::question::Question;
use crate::search::goal::proof::Proof;
use crate::watch::Watch;

/// The listed points at which an input overflows as it is loaded, or an operation does. `None` if
/// the count was stopped.
pub(crate) fn count_overflows(
    question: &Question,
    (settings, watch): (&Settings, &Watch),
) -> Result<Option<u128>> {
    let mut plan = Plan::of_sweep(question, watch)?;
    plan.program = Arc::new(trapping(question, &plan.grid, watch)?);
    plan.named_orders = vec![Arc::clone(&plan.program)];
    // With nothing to judge, a proof settles each region in which bounds show the sums to be finite.
    (plan.target, plan.property, plan.baseline) = (None, None, None);
    let goal = Proof { counts_non_finite: true, ..Proof::default() };
    Ok(proof::prove(&plan, goal, (settings, watch))?.non_finite)
}
