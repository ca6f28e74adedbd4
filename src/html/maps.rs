//! Heat maps over two inputs.

use std::collections::BTreeMap;

use super::frame::{Frame, Span, plotted};
use super::plots::{MARKS, Plots};
use super::slice::{Pixel, Raster};

const SIDE: f64 = 240.0;
const RIGHT: f64 = 74.0;
const SHADES: usize = 40;

/// A class of the style sheet, and the shade of its colour ramp.
type Paint = (&'static str, usize);

impl Plots<'_> {
    pub(super) fn maps(&self, raster: &Raster) -> String {
        let mut figures = String::new();
        for n in 0..self.slice.outputs.len() {
            let span = self.output_span(n);
            let paint = |pixel: &Pixel| {
                let extent = pixel.cell.extents.get(n)?;
                if !extent.is_finite() {
                    return Some(("non-finite", 0));
                }
                let farthest = if extent.min.abs() > extent.max { extent.min } else { extent.max };
                Some(("values", shade(span, plotted(farthest)?)))
            };
            figures += &self.map(raster, &self.output_name(n), Some(("values", span)), paint);
        }
        if self.slice.measures.is_empty() && self.marks().next().is_some() {
            let paint = |pixel: &Pixel| {
                let mark = MARKS.iter().find(|mark| (mark.applies)(&pixel.cell));
                pixel.cell.has_points.then_some((mark.map_or("clear", |mark| mark.class), 0))
            };
            figures += &self.map(raster, "Where it fails", None, paint);
        }
        if self.report.target.is_some() {
            let span = self.output_span(0);
            let paint = |pixel: &Pixel| Some(("values", shade(span, pixel.target?)));
            figures += &self.map(raster, "Target", Some(("values", span)), paint);
        }
        for slot in 0..self.slice.measures.len() {
            let span = self.error_span(slot);
            let paint = |Pixel { cell, .. }: &Pixel| {
                let shade = cell.worst[slot].and_then(plotted).map(|error| shade(span, error));
                match (MARKS.iter().find(|mark| (mark.applies)(cell)), shade) {
                    (Some(mark), _) => Some((mark.class, 0)),
                    (None, shade) => Some(("error", shade?)),
                }
            };
            figures += &self.map(raster, &self.error_name(slot), Some(("error", span)), paint);
        }
        format!("<div class=\"maps\">\n{figures}</div>\n")
    }

    fn map(
        &self,
        raster: &Raster,
        caption: &str,
        ramp: Option<(&'static str, Span)>,
        paint: impl Fn(&Pixel) -> Option<Paint>,
    ) -> String {
        let (across, up) = (&raster.rulers[0], &raster.rulers[1]);
        let mut frame = Frame::new(SIDE, SIDE);
        frame.x_axis(&across.ticks(), &across.title());
        frame.y_axis(&up.ticks(), &up.title());
        let paints: Vec<_> = raster.pixels.iter().map(paint).collect();
        frame.add(&image(&paints, up.pixels.len(), 0.0, SIDE));
        if let Some((class, span)) = ramp {
            let bar: Vec<_> = (0..SHADES).map(|shade| Some((class, shade))).collect();
            frame.add(&image(&bar, SHADES, SIDE + 10.0, 8.0));
            for tick in span.ticks() {
                frame.text("start", SIDE + 23.0, frame.y(tick.at) + 4.0, &tick.label);
            }
        }
        if let Some((at, _)) = &self.slice.marked {
            let (x, y) = (across.place(at[across.input]) * SIDE, frame.y(up.place(at[up.input])));
            frame.circle("halo", x, y);
            frame.circle("ring", x, y);
        }
        frame.figure(caption, RIGHT)
    }
}

fn shade(span: Span, number: f64) -> usize {
    ((span.place(number) * SHADES as f64) as usize).min(SHADES - 1)
}

/// Columns of `height` pixels from the bottom up, as a path for each paint and a stroke for each run.
fn image(paints: &[Option<Paint>], height: usize, left: f64, width: f64) -> String {
    let mut strokes = BTreeMap::<Paint, String>::new();
    for (x, column) in paints.chunks(height).enumerate() {
        let mut y = 0;
        for run in column.chunk_by(|a, b| a == b) {
            if let Some(paint) = run[0] {
                *strokes.entry(paint).or_default() += &format!("M{x} {y}v{}", run.len());
            }
            y += run.len();
        }
    }
    let path = |((class, shade), steps): (Paint, String)| {
        let share = shade * 100 / (SHADES - 1);
        format!(r#"<path class="{class}" style="--shade:{share}%" d="{steps}"/>"#)
    };
    let paths: String = strokes.into_iter().map(path).collect();
    let (across, up) = (width * height as f64 / paints.len() as f64, SIDE / height as f64);
    let left = left + across / 2.0;
    format!(r#"<g class="image" transform="matrix({across} 0 0 -{up} {left} {SIDE})">{paths}</g>"#)
}
