//! Accounting for every point: each output goes into the digest, so only constants are not run.

use super::{Decision, Goal, cut};
use crate::number::Unary;
use crate::program::{Operation, Program};
use crate::search::linearized::Linearized;
use crate::search::region::{Region, Task};
use crate::search::walk::Shared;

pub(crate) struct Sweep;

impl Goal for Sweep {
    /// Planes find many more dead neurons than intervals do, in all but the first layer.
    fn bound(&self, shared: &Shared, task: Task) -> Region {
        // On a small tile, intervals are nearly as good in the second layer too, and planes would
        // cost more than they save. Deeper down they pay for themselves in half a job.
        let (points, job) = (shared.plan.grid.len(&task.tile), shared.job_points(&task));
        let depth = if points > 8 * job { 1 } else { 2 };
        if points > job / 2
            && task.programs.iter().any(|shortened| has_relu_beyond(depth, &shortened.program))
            && !cut::has_face(&task)
        {
            Linearized::new(shared.plan, task).0
        } else {
            task.bound()
        }
    }

    fn next_step(&self, shared: &Shared, region: &mut Region) -> Decision {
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

/// Whether some ReLU may come after more than `depth` layers.
fn has_relu_beyond(depth: usize, program: &Program) -> bool {
    let mut layers = 0;
    program.instructions.iter().any(|step| {
        let function = match &step.operation {
            Operation::Dot(dot) => {
                layers += 1;
                dot.activation
            }
            Operation::Map { function, .. } => Some(*function),
            _ => None,
        };
        layers > depth && function == Some(Unary::Relu)
    })
}
