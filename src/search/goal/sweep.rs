//! Accounting for every point: each output goes into the digest, so only constants are not run.

use super::{Goal, Step, cut};
use crate::number::Unary;
use crate::program::{Instruction, Operation, Program};
use crate::search::linearized::Linearized;
use crate::search::region::{Region, Task};
use crate::search::walk::Shared;

pub(crate) struct Sweep;

impl Goal for Sweep {
    /// Planes find many more dead neurons than intervals do, in all but the first layer.
    fn bound(&self, shared: &Shared, task: Task) -> Region {
        // They cost a small part of a job.
        if shared.plan.grid.len(&task.tile) > shared.job_points(&task) / 2
            && task.programs.iter().any(|shortened| has_hidden_relu(&shortened.program))
            && !cut::has_face(&task)
        {
            Linearized::new(shared.plan, task).0
        } else {
            task.bound()
        }
    }

    fn next_step(&self, shared: &Shared, region: &mut Region) -> Step {
        // Halving by count parts the tiny values, which are often absorbed, from the rest.
        cut::run_or_cut(shared, region, |_| {
            cut::halves(&shared.plan.grid, &region.task.tile, |k| region.reads[k])
        })
    }

    fn ends_at_a_violation(&self) -> bool {
        false
    }

    fn hunts(&self) -> bool {
        false
    }
}

/// Whether some ReLU may come after more than one layer.
fn has_hidden_relu(program: &Program) -> bool {
    let is_layer = |step: &&Instruction| matches!(step.operation, Operation::Dot(_));
    program.instructions.iter().skip_while(|step| !is_layer(step)).skip(1).any(|step| {
        match &step.operation {
            Operation::Dot(dot) => dot.activation == Some(Unary::Relu),
            operation => matches!(operation, Operation::Map { function: Unary::Relu, .. }),
        }
    })
}
