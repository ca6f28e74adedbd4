//! Heat maps over two inputs.

use std::collections::BTreeMap;

use maud::{Markup, html};

use super::frame::{AxisRange, Frame, plotted};
use super::plots::{MARKS, Plots};
use crate::plot::slice::{Pixel, Raster};

const SIDE: f64 = 240.0;
const RIGHT: f64 = 74.0;
const SHADES: usize = 40;

/// A class of the style sheet, and the shade of its colour ramp.
type Paint = (&'static str, usize);

impl Plots<'_> {
    pub(super) fn maps(&self, raster: &Raster) -> Markup {
        let mut figures = Vec::new();
        for n in 0..self.slice.outputs.len() {
            let range = self.output_range(n);
            let paint = |pixel: &Pixel| {
                let extent = pixel.spot.extents.get(n)?;
                if !extent.is_finite() {
                    return Some(("non-finite", 0));
                }
                let farthest = if extent.min.abs() > extent.max { extent.min } else { extent.max };
                Some(("values", shade(range, plotted(farthest)?)))
            };
            figures.push(self.map(raster, &self.output_name(n), Some(("values", range)), paint));
        }
        if self.slice.measures.is_empty() && self.marks().next().is_some() {
            let paint = |pixel: &Pixel| {
                let mark = MARKS.iter().find(|mark| (mark.applies)(&pixel.spot));
                pixel.spot.has_points.then_some((mark.map_or("clear", |mark| mark.class), 0))
            };
            figures.push(self.map(raster, "Where it fails", None, paint));
        }
        if self.report.target.is_some() {
            let range = self.output_range(0);
            let paint = |pixel: &Pixel| Some(("values", shade(range, pixel.target?)));
            figures.push(self.map(raster, "Target", Some(("values", range)), paint));
        }
        for slot in 0..self.slice.measures.len() {
            let range = self.error_range(slot);
            let paint = |Pixel { spot, .. }: &Pixel| {
                let shade = spot.worst[slot].and_then(plotted).map(|error| shade(range, error));
                match (MARKS.iter().find(|mark| (mark.applies)(spot)), shade) {
                    (Some(mark), _) => Some((mark.class, 0)),
                    (None, shade) => Some(("error", shade?)),
                }
            };
            figures.push(self.map(raster, &self.error_name(slot), Some(("error", range)), paint));
        }
        html! { div.maps { @for figure in figures { (figure) } } }
    }

    fn map(
        &self,
        raster: &Raster,
        caption: &str,
        ramp: Option<(&'static str, AxisRange)>,
        paint: impl Fn(&Pixel) -> Option<Paint>,
    ) -> Markup {
        let (across, up) = (&raster.rulers[0], &raster.rulers[1]);
        let mut frame = Frame::new(SIDE, SIDE);
        frame.x_axis(&across.ticks(), &across.title());
        frame.y_axis(&up.ticks(), &up.title());
        let paints: Vec<_> = raster.pixels.iter().map(paint).collect();
        frame.add(image(&paints, up.pixels.len(), 0.0, SIDE));
        if let Some((class, range)) = ramp {
            let bar: Vec<_> = (0..SHADES).map(|shade| Some((class, shade))).collect();
            frame.add(image(&bar, SHADES, SIDE + 10.0, 8.0));
            for tick in range.ticks() {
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

fn shade(range: AxisRange, number: f64) -> usize {
    ((range.place(number) * SHADES as f64) as usize).min(SHADES - 1)
}

/// Draws columns of `height` pixels, each from the bottom up. To keep the page small, there is one
/// path for each paint, with one stroke for each run of equal pixels.
fn image(paints: &[Option<Paint>], height: usize, left: f64, width: f64) -> Markup {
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
    let (across, up) = (width * height as f64 / paints.len() as f64, SIDE / height as f64);
    let left = left + across / 2.0;
    html! {
        g.image transform=(format!("matrix({across} 0 0 -{up} {left} {SIDE})")) {
            @for ((class, shade), steps) in strokes {
                path class=(class) style={ "--shade:" (shade * 100 / (SHADES - 1)) "%" } d=(steps) {}
            }
        }
    }
}
