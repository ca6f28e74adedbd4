//! The plots of a report: their ranges and names, the legend, and the switch between scales.

use super::frame::{Span, plotted};
use super::page::paragraph;
use super::ruler::Scale;
use super::slice::{Pixel, Slice};
use crate::judge::Measure;
use crate::number::{Format, Value};
use crate::question::Claim;
use crate::report::text::rounded;
use crate::report::{Report, Worst};
use crate::search::Cell;

pub(super) struct Plots<'a> {
    pub slice: &'a Slice,
    pub report: &'a Report,
    pub claim: Option<&'a Claim>,
}

/// Something that a single point of a pixel is enough to show.
pub(super) struct Mark {
    pub class: &'static str,
    meaning: &'static str,
    pub applies: fn(&Cell) -> bool,
}

/// At most one applies to a pixel.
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
    pub fn section(&self) -> String {
        let Slice { rasters, notes, marked, .. } = self.slice;
        let mut html = String::from("<section>\n<div class=\"bar\">");
        if rasters.len() > 1 {
            // A checkbox needs no name, so several pages can share a notebook.
            html += "<label class=\"switch\"><input type=\"checkbox\" aria-label=\"Axes by float \
                     position\"><span>By value</span><span>By float position</span></label>";
        }
        for Mark { class, meaning, .. } in self.marks() {
            html += &format!("<span class=\"key\"><i class=\"{class}\"></i>{meaning}</span>");
        }
        let is_map = rasters[0].rulers.len() > 1;
        let ringed = match marked {
            Some((_, name)) if is_map => Some(*name),
            _ => self.record(0).map(|_| "the worst point"),
        };
        if let Some(name) = ringed {
            html += &format!("<span class=\"key\"><i class=\"ring\"></i>{name}</span>");
        }
        html += "</div>\n";
        for raster in rasters {
            let class = match raster.rulers[0].scale {
                Scale::Value => "by-value",
                Scale::Position => "by-position",
            };
            let figures = if is_map { self.maps(raster) } else { self.curves(raster) };
            html += &format!("<div class=\"{class}\">\n{figures}</div>\n");
        }
        html + &paragraph("note", &notes.join(" ")) + "</section>\n"
    }

    /// The marks that are in use.
    pub fn marks(&self) -> impl Iterator<Item = &'static Mark> {
        let marks: &'static [Mark] = &MARKS;
        marks.iter().filter(|mark| self.pixels().any(|pixel| (mark.applies)(&pixel.cell)))
    }

    /// Holds the `n`th plotted output and the target, on every scale.
    pub fn output_span(&self, n: usize) -> Span {
        let extents = self.pixels().filter_map(|pixel| pixel.cell.extents.get(n));
        let ends = extents.flat_map(|extent| [extent.min, extent.max]).filter_map(plotted);
        Span::of(ends.chain(self.pixels().filter_map(|pixel| pixel.target)))
    }

    pub fn error_span(&self, slot: usize) -> Span {
        Span::of(self.errors(slot).filter_map(plotted).chain([0.0]))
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
        self.pixels().filter_map(move |pixel| pixel.cell.worst[slot])
    }

    fn pixels(&self) -> impl Iterator<Item = &Pixel> {
        self.slice.rasters.iter().flat_map(|raster| &raster.pixels)
    }
}
