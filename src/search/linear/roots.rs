//! The first branches of a tile whose neurons are to be split.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use super::Linearized;
use crate::bounds::linear::tuning::{Problem, Thoroughness};
use crate::bounds::linear::{Mix, Tightening};
use crate::error::Result;
use crate::plan::Plan;
use crate::search::branches::{Branches, Start};
use crate::search::context::Context;
use crate::search::region::{Region, Task};

impl Linearized {
    /// Bounds `task` thoroughly. It has no branches where planes can't bound each clause.
    pub fn branch(
        context: &Context,
        task: &Task,
        start: &Start,
    ) -> Result<(Region, Option<Branches>)> {
        // Splits are named by the values of the whole programs, so that a checkpoint can keep them.
        let (plan, mut whole) =
            (context.plan, Task { tightening: Some(Tightening::All), ..task.clone() });
        whole.drop_programs(plan);
        let thoroughness = Thoroughness { crew: Arc::clone(&context.crew), halves: start.halves() };
        let (region, linearized) = Self::within(context, &whole, |own| own.thorough(thoroughness))?;
        let Some(mut linearized) = linearized else { return Ok((region, None)) };
        let allowance = plan.allowance(linearized.target_range());
        let branches = linearized.open_clauses(context, &region, allowance)?.map(|clauses| {
            let problems = clauses.into_iter().map(|clause| {
                let mix = Mix::of_planes(&clause.planes, &clause.open);
                (clause.name, Problem::new(&clause.nodes, mix))
            });
            Branches::new(
                linearized.relaxation,
                problems.collect(),
                start,
                hash_of_names(plan, task),
            )
        });
        Ok((region, branches))
    }
}

/// Another build may number the values or the clauses of the same question in another way.
fn hash_of_names(plan: &Plan, task: &Task) -> u64 {
    let mut hasher = DefaultHasher::new();
    env!("CARGO_PKG_VERSION").hash(&mut hasher);
    for program in plan.programs() {
        for (results, instruction) in program.numbered() {
            (results, instruction.node, &instruction.sources).hash(&mut hasher);
        }
    }
    plan.unsafe_cases(&task.tile).for_each(|case| format!("{case:?}").hash(&mut hasher));
    hasher.finish()
}
