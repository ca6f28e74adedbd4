//! The plots of a report: their ranges and names, the legend, and the switch between scales.

use maud::{Markup, html};

use super::frame::{AxisRange, plotted};
use super::page::paragraph;
use crate::judge::Measure;
use crate::number::{Format, Value};
use crate::plot::ruler::Scale;
use crate::plot::slice::{Pixel, Slice};
use crate::plot::spot::Spot;
use crate::question::Claim;
use crate::report::text::rounded;
use crate::report::{Report, Worst};

pub(super) struct Plots<'a> {
    pub slice: &'a Slice,
    pub report: &'a Report,
    pub claim: Option<&'a Claim>,
}

/// A colour that a pixel takes if even one of its points calls for it.
pub(super) struct Mark {
    pub class: &'static str,
    meaning: &'static str,
    pub applies: fn(&Spot) -> bool,
}

/// At most one of these marks applies to a pixel.
pub(super) const MARKS: [Mark; 3] = [
    Mark { class: "non-finite", meaning: "a sum is infinite or NaN", applies: |c| c.non_finite },
    Mark {
        class: "violated",
        meaning: "the claim is violated",
        applies: |c| c.violated && !c.non_finite,
    },
    Mark {
        class: "undecided",
        meaning: "the claim is undecided",
        applies: |c| c.undecided && !c.violated && !c.non_finite,
    },
];

impl Plots<'_> {
    pub fn section(&self) -> Markup {
        let Slice { rasters, notes, marked, .. } = self.slice;
        let is_map = rasters[0].rulers.len() > 1;
        let ringed = match marked {
            Some((_, name)) if is_map => Some(*name),
            _ => self.record(0).map(|_| "the worst point"),
        };
        let marks = self.marks().map(|mark| match self.claim {
            Some(Claim::NoOverflow) => (mark.class, "a step overflows"),
            _ => (mark.class, mark.meaning),
        });
        let legend = marks.chain(ringed.map(|name| ("ring", name)));
        html! {
            section {
                div.bar {
                    // Unlike radio buttons, a checkbox needs no name, so pages can share a notebook.
                    @if rasters.len() > 1 {
                        label.switch {
                            input type="checkbox" aria-label="Axes by float position";
                            span { "By value" }
                            span { "By float position" }
                        }
                    }
                    @for (class, meaning) in legend { span.key { i class=(class) {} (meaning) } }
                }
                @for raster in rasters {
                    @let by_value = raster.rulers[0].scale == Scale::Value;
                    div class=(if by_value { "by-value" } else { "by-position" }) {
                        @if is_map { (self.maps(raster)) } @else { (self.curves(raster)) }
                    }
                }
                (paragraph("note", &notes.join(" ")))
            }
        }
    }

    /// The marks that are in use.
    pub fn marks(&self) -> impl Iterator<Item = &'static Mark> {
        let marks: &'static [Mark] = &MARKS;
        marks.iter().filter(|mark| self.pixels().any(|pixel| (mark.applies)(&pixel.spot)))
    }

    /// The range of the `n`th plotted output and of the target, over the pixels of both scales.
    pub fn output_range(&self, n: usize) -> AxisRange {
        let extents = self.pixels().filter_map(|pixel| pixel.spot.extents.get(n));
        let ends = extents.flat_map(|extent| [extent.min, extent.max]).filter_map(plotted);
        AxisRange::of(ends.chain(self.pixels().filter_map(|pixel| pixel.target)))
    }

    pub fn error_range(&self, slot: usize) -> AxisRange {
        AxisRange::of(self.errors(slot).filter_map(plotted).chain([0.0]))
    }

    pub fn output_name(&self, n: usize) -> String {
        match (self.slice.outputs.end, self.report.outputs.len()) {
            (1, 0 | 1) => "Output".to_owned(),
            _ => format!("Output {}", self.slice.outputs.start + n),
        }
    }

    pub fn error_name(&self, slot: usize) -> String {
        let name = match self.slice.measures[slot] {
            Measure::Error => "Error",
            Measure::Excess => "Error beyond correct rounding",
            Measure::Ulps => "Error in ulps",
        };
        let largest = self.errors(slot).max();
        largest.map_or(name.to_owned(), |largest| format!("{name}, up to {}", rounded(largest)))
    }

    /// The claim's bound, if it is on the measure of `slot`.
    pub fn bound(&self, slot: usize) -> Option<f64> {
        let (measure, bound) = self.claim?.bound()?;
        plotted(Format::FP64.round(bound)).filter(|_| measure == self.slice.measures[slot])
    }

    pub fn record(&self, slot: usize) -> Option<&Worst> {
        match self.slice.measures.get(slot)? {
            Measure::Error => self.report.max_error.as_ref(),
            Measure::Excess => self.report.max_excess.as_ref(),
            Measure::Ulps => self.report.max_ulp_error.as_ref(),
        }
    }

    fn errors(&self, slot: usize) -> impl Iterator<Item = Value> {
        self.pixels().filter_map(move |pixel| pixel.spot.worst[slot])
    }

    fn pixels(&self) -> impl Iterator<Item = &Pixel> {
        self.slice.rasters.iter().flat_map(|raster| &raster.pixels)
    }
}
