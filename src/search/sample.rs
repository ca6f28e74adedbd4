//! Judging random points ahead of a walk, for an early counterexample or a high bar.

use std::sync::Arc;
use std::time::{Duration, Instant};

use fastrand::Rng;

use super::check::{Checker, check_exponents, run_one};
use super::random;
use super::walk::Walk;
use crate::engine::{Job, Points, Values};
use crate::error::Result;
use crate::number::Value;
use crate::question::grid::{Tile, affordable};

const MAX_ROWS: u64 = 256;

impl Walk<'_> {
    /// Judges a batch of points of the open tiles, for at most about `length`. Only records are
    /// kept, since the walk will count these points in their turn.
    pub fn sample(&self, rng: &mut Rng, length: Duration) -> Result<()> {
        let (plan, began) = (self.shared.plan, Instant::now());
        let rows = |checker: &Checker| {
            (checker.engines.host.engine.job_points() << 8) / checker.original.cost()
        };
        let rows = self.shared.checkers.iter().map(rows).fold(MAX_ROWS, u64::min).max(1);
        let rows = affordable(rows as usize, plan.program.inputs);
        let random_point = |_| {
            let tile = &self.tasks[rng.usize(..self.tasks.len())].tile;
            random::point_in(rng, &plan.grid, tile)
        };
        let points: Vec<Tile> = (0..rows).map(random_point).collect();
        let outputs =
            self.shared.checkers.as_ref().try_map(|checker| checker.run_points(&points))?;
        let width = plan.program.outputs();
        let outputs_at =
            |row: usize| outputs.as_ref().map(|outputs| &outputs[row * width..][..width]);

        // Tiny errors are dear to work out, and once a large one is known they needn't be.
        let mut order: Vec<_> = (0..points.len()).collect();
        if let Some(judge) = &plan.target {
            order.sort_by_cached_key(|&row| {
                -judge.least_error(&points[row], outputs_at(row).tested[judge.output])
            });
        }
        let mut findings = self.shared.records().findings();
        for row in order {
            plan.judge_point(&points[row], outputs_at(row), &mut findings)?;
            if began.elapsed() >= length {
                break;
            }
        }
        self.shared.keep(findings);
        Ok(())
    }
}

impl Checker<'_> {
    /// The original program's outputs at points of the grid, a row after another.
    fn run_points(&self, points: &[Tile]) -> Result<Vec<Value>> {
        let (arithmetic, loading) = (&self.original.arithmetic, self.original.arithmetic.nearest());
        let inputs =
            points.iter().flat_map(|point| &point.sides).map(|side| loading.round(side.lo));
        let rows = Points::Rows(Values::new(arithmetic.format(), inputs));
        let outcome =
            run_one(&self.engines.host, &Job { program: Arc::clone(self.original), points: rows })?;
        check_exponents(arithmetic, outcome.tally.non_finite)?;
        Ok((0..outcome.outputs.len()).map(|index| outcome.outputs.get(index)).collect())
    }
}
