//! The jobs of some cells, and what the host makes of their outputs.

use std::sync::Arc;

use super::lattice::{Ends, Lattice, SLACK};
use crate::engine::{Job, Lane, Outcome, Points, Values};
use crate::error::Result;
use crate::judge::Ruling;
use crate::number::enclosure::sub_up;
use crate::number::{Extent, Value, larger};
use crate::plan::Both;
use crate::search::check::{Checker, check_exponents};
use crate::search::context::Context;
use crate::search::region::Task;

/// The network under test runs on a member of each cell, and the baseline on the corners.
pub(super) fn jobs(task: &Task, lattice: &Lattice) -> Both<Job> {
    let points = Both { tested: &lattice.members(), baseline: Some(&lattice.corners) };
    task.programs.as_ref().zip(points).map(|(shortened, inputs)| {
        let loading = shortened.program.arithmetic.nearest();
        let lane = |values: &Vec<Value>| match values[..] {
            [value] => Lane::Pinned(loading.round(value)),
            _ => {
                let values = values.iter().map(|&x| loading.round(x)).collect();
                Lane::Listed { values, position: 0 }
            }
        };
        let points = Points::Product(inputs.iter().map(lane).collect());
        Job { program: Arc::clone(&shortened.program), points }
    })
}

/// The [`ceilings`] from all outputs, and how many cells a second engine ran again.
pub(super) fn on_host(
    context: &Context,
    task: &Task,
    lattice: &Lattice,
) -> Result<(Vec<f64>, usize)> {
    let run = |(checker, job): (&Checker, Job)| -> Result<_> {
        let outcome: Outcome = checker.engines.main.run(&job, &context.watch)?.into();
        check_exponents(&job.program.arithmetic, outcome.tally.non_finite)?;
        let repeated = checker.repeat_some(&job, &outcome, &context.watch)?;
        Ok((outcome.outputs.expect("a whole outcome has outputs"), repeated))
    };
    let (outputs, repeated) =
        context.checkers.as_ref().zip(jobs(task, lattice)).try_map(run)?.unzip();
    Ok((ceilings(context, lattice, outputs.as_ref()), repeated.tested))
}

/// For each cell, an upper bound on its error. Under any other claim, that is 0 where the cell
/// surely passes, and otherwise infinite.
pub(super) fn ceilings(context: &Context, lattice: &Lattice, outputs: Both<&Values>) -> Vec<f64> {
    // With no baseline, the network's own outputs stand in, and nothing reads them.
    let values = [outputs.tested, outputs.baseline.unwrap_or(outputs.tested)];
    let (plan, width) = (context.plan, context.plan.program.outputs());
    let (mut ceilings, findings) = (vec![0.0; lattice.len()], context.records().findings());
    let mut extents = [vec![Extent::anything(); width], vec![Extent::anything(); width]];
    lattice.for_each_slab(values, width, |cells, outputs| {
        if plan.bounds_error() {
            let ceilings = &mut ceilings[cells];
            // With nothing added for straying, an error can be right at the bound, and must pass.
            return outputs.iter().for_each(|(_, ends)| match lattice.largest_stray() == 0.0 {
                true => raise(ceilings, ends, sub_up),
                false => raise(ceilings, ends, |a, b| (a - b) * (1.0 + SLACK)),
            });
        }
        for (place, cell) in cells.enumerate() {
            for (k, ends) in outputs {
                for (extents, Ends { lo, hi }) in extents.iter_mut().zip(ends) {
                    extents[*k] = Extent::between(lo[place].into(), hi[place].into());
                }
            }
            let both = Both { tested: &extents[0][..], baseline: Some(&extents[1][..]) };
            if plan.screen(&lattice.hull(&[cell]), both, &findings) != Some(Ruling::AllPass) {
                ceilings[cell] = f64::INFINITY;
            }
        }
    });
    ceilings
}

/// Raises each ceiling to the furthest that the ends lie apart. `minus` rounds a positive result up.
fn raise(ceilings: &mut [f64], [ours, theirs]: &[Ends; 2], minus: impl Fn(f64, f64) -> f64) {
    let ends = ours.lo.iter().zip(&ours.hi).zip(theirs.lo.iter().zip(&theirs.hi));
    for (ceiling, ((&lo, &hi), (&least, &most))) in ceilings.iter_mut().zip(ends) {
        *ceiling = larger(*ceiling, larger(minus(hi, least), minus(most, lo)));
    }
}
