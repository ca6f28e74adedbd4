//! Writing a question, for one tile, as a [`Sieve`] that a device judges its points by.
//!
//! What depends on no more than one input is worked out here, in `f64`, and goes to the device as a
//! constant or a table. Each function here returns `None` where the host has to judge instead.

mod curve;
mod expression;
mod questions;

use super::Findings;
use crate::engine::Sieve;
use crate::engine::sieve::{Contest, Listing, SieveStep, Span, StepId, at_least};
use crate::number::Format;
use crate::number::enclosure::Interval;
use crate::question::grid::{Grid, Tile};

pub(crate) struct SieveWriter<'a> {
    grid: &'a Grid,
    tile: &'a Tile,
    /// The inputs that the job varies. One of its points stands for all values of the others.
    reads: &'a [bool],
    /// The number of the job's points.
    points: usize,
    /// The number of outputs at a point.
    width: usize,
    /// The records to beat.
    findings: &'a Findings,
    sieve: Sieve,
    /// The size of the sieve's tables.
    spans: usize,
}

/// The first step of every sieve, which says no.
const NEVER: StepId = 0;

impl<'a> SieveWriter<'a> {
    /// For the job that varies the inputs of `tile` in `reads`, and gives `width` values of `format`.
    pub fn new(
        (grid, tile, reads): (&'a Grid, &'a Tile, &'a [bool]),
        (format, width): (Format, usize),
        findings: &'a Findings,
    ) -> Self {
        let lengths = grid.lengths(tile).zip(reads).filter(|(_, read)| **read);
        let points = lengths.map(|(length, _)| length as usize).product();
        let listed_violations = match findings.records.capacity {
            _ if !findings.wants_violations(tile) => Listing::None,
            ..=1 => Listing::First,
            _ => Listing::All,
        };
        let has_ranks = grid.format.is_narrow() && grid.format.taper().is_none();
        let sieve = Sieve {
            steps: vec![SieveStep::Constant([f32::NEG_INFINITY; 2])],
            violated: NEVER,
            changed: NEVER,
            contests: [Contest { score: NEVER, least: None }; 2],
            listed_violations,
            inputs: if has_ranks { grid.format } else { Format::FP32 },
            outputs: format,
            cells: None,
        };
        Self { grid, tile, reads, points, width, findings, sieve, spans: 0 }
    }

    pub fn finish(self) -> Option<Sieve> {
        let fits =
            self.width <= Sieve::MAX_OUTPUTS && self.sieve.turns(self.width) <= Sieve::MAX_TURNS;
        fits.then_some(self.sieve)
    }

    fn push(&mut self, step: SieveStep) -> Option<StepId> {
        self.spans += match &step {
            SieveStep::Table(_, spans) => spans.len(),
            SieveStep::Locate(_, curve) => 5 * curve.segments.len(),
            _ => 0,
        };
        self.sieve.steps.push(step);
        let fits = self.sieve.steps.len() <= Sieve::MAX_STEPS && self.spans <= Sieve::MAX_SPANS;
        fits.then_some(self.sieve.steps.len() as StepId - 1)
    }

    /// Joins `parts` with `Min` or `Max`. With no parts, the result is `empty`.
    fn join<T>(
        &mut self,
        parts: impl IntoIterator<Item = T>,
        (operator, empty): (fn(StepId, StepId) -> SieveStep, f32),
        mut write: impl FnMut(&mut Self, T) -> Option<StepId>,
    ) -> Option<StepId> {
        let mut joined = None;
        for part in parts {
            let step = write(self, part)?;
            joined = Some(joined.map_or(Some(step), |before| self.push(operator(before, step)))?);
        }
        joined.or_else(|| self.push(SieveStep::Constant([empty; 2])))
    }
}

const ALL: (fn(StepId, StepId) -> SieveStep, f32) = (SieveStep::Min, f32::INFINITY);
const ANY: (fn(StepId, StepId) -> SieveStep, f32) = (SieveStep::Max, f32::NEG_INFINITY);

/// Rounds the ends outward.
fn span(Interval { lo, hi }: Interval) -> Span {
    [-at_least(-lo), at_least(hi)]
}
