//! Judging random points ahead of a walk, for an early counterexample or a high bar.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::check::{check_exponents, run_one};
use super::random::Dice;
use super::walk::Walk;
use crate::engine::{Job, Points, Values};
use crate::error::Result;
use crate::question::grid::Tile;

const MAX_ROWS: u64 = 256;

impl Walk<'_> {
    /// Judges a batch of points of the open tiles, for at most about `length`. Only records are
    /// kept, since the walk will count these points in their turn.
    pub fn sample(&self, dice: &mut Dice, length: Duration) -> Result<()> {
        let (plan, host, began) = (self.shared.plan, &self.shared.engines.host, Instant::now());
        let (format, width) = (plan.program.arithmetic.format(), plan.program.outputs());
        let rows = ((host.engine.job_points() << 8) / plan.program.cost()).clamp(1, MAX_ROWS);
        let random_point = |_| {
            let tile = &self.tasks[dice.below(self.tasks.len() as u128) as usize].tile;
            dice.point_in(&plan.grid, tile)
        };
        let points: Vec<Tile> = (0..rows).map(random_point).collect();
        let inputs = points.iter().flat_map(|point| &point.sides).map(|side| plan.load(side.lo));
        let rows = Points::Rows(Values::new(format, inputs));
        let outcome = run_one(host, &Job { program: Arc::clone(&plan.program), points: rows })?;
        check_exponents(&plan.program.arithmetic, outcome.tally.non_finite)?;
        let values: Vec<_> = (0..outcome.outputs.len()).map(|i| outcome.outputs.get(i)).collect();

        // Tiny errors are dear to work out, and once a large one is known they needn't be.
        let mut samples: Vec<_> = points.iter().zip(values.chunks(width)).collect();
        if let Some(judge) = &plan.target {
            samples.sort_by_cached_key(|(point, outputs)| {
                -judge.least_error(point, outputs[judge.output])
            });
        }
        let mut findings = self.shared.records().findings();
        for (point, outputs) in samples {
            plan.judge_point(point, outputs, &mut findings)?;
            if began.elapsed() >= length {
                break;
            }
        }
        self.shared.keep(findings);
        Ok(())
    }
}
