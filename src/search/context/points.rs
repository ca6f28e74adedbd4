//! Running scattered points on the host.

use std::sync::Arc;

use super::Context;
use crate::error::Result;
use crate::judge::Findings;
use crate::number::Value;
use crate::plan::Both;
use crate::program::Program;
use crate::question::grid::Tile;
use crate::search::check::check_exponents;
use crate::search::region::Task;
use crate::watch::Watch;

/// A row of outputs for each of some points.
pub(crate) struct Outputs {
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

impl Context<'_> {
    /// About as many points as the host runs in a millisecond, and at least one.
    pub(crate) fn points_at_once(&self) -> u64 {
        let each = self.checkers.iter().map(|checker| {
            (checker.engines.host.engine.job_points() << 9) / checker.original.cost()
        });
        each.fold(u64::MAX, u64::min).max(1)
    }

    /// Runs `tested`, which is the plan's program in one of its named orders, and any baseline.
    pub(crate) fn run_points(
        &self,
        tested: &Arc<Program>,
        points: &[Tile],
        watch: &Watch,
    ) -> Result<Outputs> {
        self.run_through(Both { tested, ..self.plan.programs() }, points, watch)
    }

    /// Runs the programs of `task` at the first point of each of some parts of its tile.
    pub(crate) fn run_shortened(&self, task: &Task, parts: &[Tile]) -> Result<Outputs> {
        self.run_through(
            task.programs.as_ref().map(|shortened| &shortened.program),
            parts,
            &self.watch,
        )
    }

    /// Keeps in `findings`, as violations, the first points of `tile` at which `program` is not finite.
    /// It varies only the inputs in `reads`. An engine only counts such points, so it halves the tile
    /// in grid order. The count in `findings` is void afterwards.
    pub(crate) fn find_non_finite(
        &self,
        program: &Arc<Program>,
        (tile, reads): (&Tile, &[bool]),
        findings: &mut Findings,
    ) -> Result<()> {
        let (grid, host) = (&self.plan.grid, &self.engines().host);
        let mut parts = vec![tile.clone()];
        while let Some(part) = parts.pop() {
            if !findings.wants_violations(&part) {
                continue;
            }
            let job = self.plan.job(program, &part, reads);
            let (points, fits) = (job.len() as u64, job.len() as u64 <= host.engine.job_points());
            let outcome = fits.then(|| host.run(&job, &self.watch)).transpose()?;
            match outcome.map(|outcome| outcome.tally.non_finite) {
                Some(0) => {}
                Some(count) if count == points => findings.fail_all(grid, &part),
                _ => {
                    let varies = |&k: &usize| reads[k] && part.sides[k].lo < part.sides[k].hi;
                    let halves = (0..reads.len()).find(varies).and_then(|k| grid.halve(&part, k));
                    parts.extend(halves.into_iter().flatten().rev());
                }
            }
        }
        Ok(())
    }

    fn run_through(
        &self,
        programs: Both<&Arc<Program>>,
        points: &[Tile],
        watch: &Watch,
    ) -> Result<Outputs> {
        let width = programs.tested.outputs();
        if points.is_empty() {
            return Ok(Outputs { values: programs.map(|_| Vec::new()), width });
        }
        let values = self.checkers.as_ref().zip(programs).try_map(|(checker, program)| {
            let outcome = checker.run_rows(program, points, watch)?;
            check_exponents(&program.arithmetic, outcome.tally.non_finite)?;
            Result::Ok((0..outcome.outputs.len()).map(|index| outcome.outputs.get(index)).collect())
        })?;
        Ok(Outputs { values, width })
    }
}
