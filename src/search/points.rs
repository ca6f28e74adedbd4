//! Running scattered points on the host.

use std::sync::Arc;

use super::Both;
use super::check::{check_exponents, run_one};
use super::region::Task;
use super::walk::Shared;
use crate::engine::{Job, Points, Values};
use crate::error::Result;
use crate::number::Value;
use crate::program::Program;
use crate::question::grid::Tile;

/// A row of outputs for each of some points.
pub(super) struct Outputs {
    values: Both<Vec<Value>>,
    width: usize,
}

impl Outputs {
    pub fn row(&self, row: usize) -> Both<&[Value]> {
        self.values.as_ref().map(|values| &values[row * self.width..][..self.width])
    }

    pub fn rows(&self) -> impl Iterator<Item = Both<&[Value]>> {
        (0..self.values.tested.len() / self.width).map(|row| self.row(row))
    }
}

impl Shared<'_> {
    /// About as many points as the host runs in a millisecond, and at least one.
    pub(super) fn points_at_once(&self) -> u64 {
        let each = self.checkers.iter().map(|checker| {
            (checker.engines.host.engine.job_points() << 9) / checker.original.cost()
        });
        each.fold(u64::MAX, u64::min).max(1)
    }

    /// Runs `tested`, which is the plan's program in one of its named orders, and any baseline.
    pub(super) fn run_points(&self, tested: &Arc<Program>, points: &[Tile]) -> Result<Outputs> {
        self.run_through(Both { tested, ..self.plan.programs() }, points)
    }

    /// Runs the programs of `task` at the first point of each of some parts of its tile.
    pub(super) fn run_shortened(&self, task: &Task, parts: &[Tile]) -> Result<Outputs> {
        self.run_through(task.programs.as_ref().map(|shortened| &shortened.program), parts)
    }

    fn run_through(&self, programs: Both<&Arc<Program>>, points: &[Tile]) -> Result<Outputs> {
        let width = programs.tested.outputs();
        if points.is_empty() {
            return Ok(Outputs { values: programs.map(|_| Vec::new()), width });
        }
        let values = self.checkers.as_ref().zip(programs).try_map(|(checker, program)| {
            let loading = program.arithmetic.nearest();
            let inputs =
                points.iter().flat_map(|point| &point.sides).map(|side| loading.round(side.lo));
            let rows = Points::Rows(Values::new(loading.format, inputs));
            let outcome = run_one(
                &checker.engines.host,
                &Job { program: Arc::clone(program), points: rows },
            )?;
            check_exponents(&program.arithmetic, outcome.tally.non_finite)?;
            Result::Ok((0..outcome.outputs.len()).map(|index| outcome.outputs.get(index)).collect())
        })?;
        Ok(Outputs { values, width })
    }
}
