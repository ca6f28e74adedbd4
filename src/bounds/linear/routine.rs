//! Relaxing the routines of runtimes.

use super::program::EVERYWHERE;
use super::{NO_CAUSE, NodeId, Relaxation};
use crate::bounds::error::Partial;
use crate::bounds::routine::{self, Line};
use crate::number::enclosure::Interval;
use crate::number::routine::Routine;
use crate::number::{Extent, Rounding};

impl Relaxation {
    /// The result for `run`. `bent` is the exact function, or the exact product, where it has one.
    pub(super) fn routine(
        &mut self,
        routine: &Routine,
        run: &[NodeId],
        bent: Option<NodeId>,
    ) -> NodeId {
        if !run.iter().chain(&bent).all(|&node| self.is_usable(node)) {
            return self.free(EVERYWHERE);
        }
        let ranges = Vec::from_iter(run.iter().map(|&node| self.range(node)));
        match (routine, bent, routine::line(routine, &ranges)) {
            (Routine::Function(function), Some(exact), _) => {
                let error = routine::error_of(*function, ranges[0], self.range(exact));
                let range = Partial { error, ..Partial::exact(self.range(exact)) }.range();
                self.rounded([(exact, 1.0)].into_iter(), 0.0, error, range)
            }
            (_, Some(product), _) => {
                let exact = self.combine(product, 1.0, run[2]);
                self.round(exact, Rounding::SINGLE, Extent::anything())
            }
            // A table comes nearer to its line as the tile is cut, so this is a gap.
            (Routine::Table { .. }, _, Some(Line { slopes, offset, error })) => {
                let rest = Interval::point(offset) + Interval { lo: -error, hi: error };
                let result = self.affine(&[(run[0], Interval::point(slopes[0]))], rest);
                self.caused_by(result, [run[0], NO_CAUSE])
            }
            (_, _, Some(Line { slopes, offset, error })) => {
                let add = |sum, (&slope, &x): (&f64, &Interval)| sum + Interval::point(slope) * x;
                let exact = slopes.iter().zip(&ranges).fold(Interval::point(offset), add);
                let range = Partial { error, ..Partial::exact(exact) }.range();
                self.rounded(run.iter().copied().zip(slopes), offset, error, range)
            }
            _ => self.free(EVERYWHERE),
        }
    }
}
