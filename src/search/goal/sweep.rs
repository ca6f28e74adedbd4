//! Accounting for every point: each output goes into the digest, so only constants are not run.

use super::{Decision, Goal, cut};
use crate::error::Result;
use crate::number::Unary;
use crate::plan::Plan;
use crate::program::{Operation, Program};
use crate::search::context::Context;
use crate::search::hunt::Hunting;
use crate::search::linear::Linearized;
use crate::search::region::{Region, Task};

pub(crate) struct Sweep;

impl Goal for Sweep {
    /// Planes find many more dead neurons than intervals do, in all but the first layer.
    fn bound(&self, context: &Context, task: &Task) -> Result<Region> {
        // On a small tile, intervals are nearly as good in the second layer too, and planes would
        // cost more than they save. Deeper down they pay for themselves in half a job.
        let (points, job) = (context.plan.grid.len(&task.tile), context.job_points(task));
        let depth = if points > 8 * job { 1 } else { 2 };
        if points > job / 2
            && task.programs.iter().any(|shortened| has_relu_beyond(depth, &shortened.program))
            && !cut::has_face(task)
        {
            Ok(Linearized::new(context, task)?.0)
        } else {
            task.bound(&context.watch)
        }
    }

    fn decide(&self, context: &Context, region: &mut Region) -> Result<Decision> {
        // Halving by count parts the tiny values, which are often absorbed, from the rest.
        let halve = |_| cut::halves(&context.plan.grid, &region.task.tile, |k| region.reads[k]);
        Ok(cut::run_or_cut(context, region, halve))
    }

    /// Tiny errors are dear to work out, and once a large one is known they needn't be.
    fn hunting(&self, plan: &Plan) -> Hunting {
        let first_generations = usize::from(plan.target.is_some() || plan.property.is_some());
        Hunting { first_generations, ..Hunting::default() }
    }

    fn counts_every_point(&self) -> bool {
        true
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
