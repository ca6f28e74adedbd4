//! Accounting for every point: each output goes into the digest, so only constants are not run.

use super::{Decision, Goal, cut};
use crate::error::Result;
use crate::number::Unary;
use crate::plan::Plan;
use crate::program::{Operation, Program};
use crate::report::Backend;
use crate::search::context::Context;
use crate::search::hunt::Hunting;
use crate::search::linear::Linearized;
use crate::search::region::{Region, Task};

/// The limits of a tile that [runs as it is](runs_as_it_is). It takes a few megabytes at most, and
/// so little time that other threads needn't wait for it.
const UNCUT_JOBS: u128 = 16;
const UNCUT_OUTPUTS: u128 = 1 << 18;
const UNCUT_WORK: u128 = 1 << 29;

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
        if runs_as_it_is(context, region) {
            return Ok(Decision::Run);
        }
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

/// Whether a tile of a few jobs is not worth cutting. Bounds on its parts can cost the CPU a fifth of
/// the run. They are unlikely to shorten a program that its own bounds left nearly whole, that has
/// no neuron to switch off, and that has no input small enough to be absorbed.
fn runs_as_it_is(context: &Context, region: &Region) -> bool {
    let (task, plan) = (&region.task, context.plan);
    let points = task.points_to_run(&plan.grid, &region.reads);
    points <= UNCUT_JOBS * context.job_points(task)
        && points * plan.program.outputs() as u128 <= UNCUT_OUTPUTS
        && points * u128::from(task.cost()) <= UNCUT_WORK
        && context.checkers.iter().all(|checker| checker.engines.main.backend == Backend::Cpu)
        && task.cost() * 16 > region.bounding_cost * 15
        && !task.programs.iter().any(|shortened| has_relu_beyond(0, &shortened.program))
        && !cut::has_face(task)
        && !(0..region.reads.len()).any(|k| cut::spans_binades(&task.tile, k))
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
