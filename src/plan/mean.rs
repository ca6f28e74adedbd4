//! What a plan needs for the mean and the RMS error.

use super::{Both, Plan};
use crate::error::{Result, refuse};
use crate::judge::mean::{ErrorSums, Truth};
use crate::judge::{Effort, View};
use crate::number::Extent;
use crate::question::Question;
use crate::question::grid::{Axis, Grid, Weights};

/// Refuses a mean of no error, over a set whose parts have no common measure, or of `listed` points
/// that don't span the `covered` ones.
pub(super) fn check_mean(question: &Question, listed: &Grid, covered: &Grid) -> Result<()> {
    if question.target.is_none() && !question.has_baseline() {
        refuse!("--mean needs errors to average; give a --target, or --against fp32");
    }
    if let Some(boxes @ 2..) = question.property().map(|property| property.cases.len()) {
        refuse!(
            "--mean is over one box, and the property has {boxes}; give one of them as --domain \
             in place of the property"
        );
    }
    for (k, (axis, side)) in listed.axes.iter().zip(&covered.boxes[0].sides).enumerate() {
        if let Axis::Every(format) = *axis
            && let Some(end) = [side.lo, side.hi]
                .into_iter()
                .find(|end| !(format.lowest()..=format.limit()).contains(end))
        {
            refuse!(
                "--mean averages over the values of {format}, but input {k} reaches {}, beyond them; \
                 give the range as lo:hi:N, or name a --grid that spans it",
                covered.format.decimal(end)
            );
        }
    }
    Ok(())
}

impl Plan {
    /// The weights of the listed points, if `question`, which is this plan's, asks for the mean.
    pub fn weights(&self, question: &Question) -> Result<Option<Weights>> {
        let weights = || match question.property() {
            Some(property) => Weights::of_bounds(&self.grid, &property.cases[0].bounds),
            None => {
                let domain = question.domain.clone().unwrap_or_default();
                Weights::of_domain(&self.grid, &domain, self.selection)
            }
        };
        self.asked.mean.then(weights).transpose()
    }

    /// The sums of a tile that has been judged, and whose outputs have these `extents`. `None` if
    /// the effort ran out first.
    pub fn sum_errors(
        &self,
        (views, extents): (&Both<View>, &[Extent]),
        weights: &Weights,
        effort: &mut Effort,
    ) -> Result<Option<ErrorSums>> {
        // Leaving such points out would flatter an arithmetic that overflows.
        let mut measured = self.measured().chain(self.target.iter().map(|judge| judge.output));
        if !measured.all(|k| extents[k].is_finite()) {
            return Ok(Some(ErrorSums::INFINITE));
        }
        let truth = match (&self.target, self.baseline.as_ref().zip(views.baseline.as_ref())) {
            (Some(judge), _) => Truth::Target(judge),
            (_, Some((baseline, theirs))) => Truth::Baseline(&baseline.judge, theirs.values),
            (None, None) => return Ok(Some(ErrorSums::default())),
        };
        truth.sum_errors(&views.tested, weights, effort)
    }
}
