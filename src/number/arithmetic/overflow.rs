//! Variants of an arithmetic that show where an overflow changes a result.

use super::{Arithmetic, Summation};
use crate::number::Mode;

impl Arithmetic {
    /// The same arithmetic, but a step whose result an overflow changes is infinite or NaN. The two
    /// agree up to the first such step, so the non-finite points of this one are those that overflow.
    ///
    /// Each of its roundings [traps](crate::number::Rounding::trapping). But a neuron's step is its
    /// finished sum, so where a partial sum traps, its [twins](Self::twins) decide.
    pub(crate) fn trapping(self) -> Self {
        Self { trap: true, ..self }
    }

    pub(crate) fn traps(&self) -> bool {
        self.trap
    }

    /// Where it traps, and a sum can overflow and still end as it should: the arithmetic as it was, and
    /// a trapping one whose accumulator has no limit. A finished sum is theirs where they agree on a
    /// finite one, and NaN elsewhere. Where no partial sum traps, all three agree.
    pub(crate) fn twins(&self) -> Option<[Self; 2]> {
        let plain = Self { trap: false, ..*self };
        let may_come_back =
            self.trap && self.has_partial_sums() && plain.accumulator().hides_overflow();
        let twins = may_come_back.then(|| [plain, self.with_unlimited_sums()]);
        twins.filter(|[_, unlimited]| unlimited != self)
    }

    pub(crate) fn with_unlimited_sums(self) -> Self {
        Self { accumulator: Some(self.accumulator_format().unlimited()), ..self }
    }

    /// Whether its accumulator wraps, or would if it didn't trap, and it is enough to wrap a sum once it
    /// is finished.
    ///
    /// Wrapping moves a sum by an even number of steps, so later terms round as they would have. Only
    /// `zero` and `away` go by the sign, which wrapping can flip. Under those, no addition may round.
    pub(crate) fn wraps_once(&self) -> bool {
        let accumulator = self.rounding(self.accumulator_format());
        let adds_exactly = !(self.fused || self.is_any_order())
            && accumulator.format.last_place() <= self.format.last_place();
        accumulator.wraps()
            && self.has_partial_sums()
            && (adds_exactly || !matches!(accumulator.mode, Mode::Zero | Mode::Away))
    }

    /// As operators other than neurons have it, which round each product and each addition.
    pub(crate) fn step_by_step(self) -> Self {
        Self { fused: false, is_exact: false, ..self }
    }

    fn has_partial_sums(&self) -> bool {
        matches!(self.summation(), Summation::Chain { .. } | Summation::Pairwise)
    }
}
