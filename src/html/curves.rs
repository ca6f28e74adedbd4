//! Plots along one input.

use maud::{Markup, html};

use super::frame::{AxisRange, Frame, plotted};
use super::plots::{MARKS, Plots};
use crate::plot::slice::{Pixel, Raster};

const WIDTH: f64 = 800.0;
const RIGHT: f64 = 24.0;

impl Plots<'_> {
    pub(super) fn curves(&self, raster: &Raster) -> Markup {
        let outputs = (0..self.slice.outputs.len()).map(|n| self.output_curve(raster, n));
        let errors = (0..self.slice.measures.len()).map(|slot| self.error_curve(raster, slot));
        html! { @for figure in outputs.chain(errors) { (figure) } }
    }

    fn output_curve(&self, raster: &Raster, n: usize) -> Markup {
        let range = self.output_range(n).padded();
        let mut frame = axes(raster, range, 240.0);
        // An infinite end reaches the edge of the plot.
        let ends = |pixel: &Pixel| {
            let extent = pixel.spot.extents.get(n).filter(|extent| extent.has_numbers())?;
            (!extent.is_never_finite()).then(|| [extent.min, extent.max].map(|end| end.to_f64()))
        };
        band(&mut frame, "envelope", raster, range, ends);
        let width = WIDTH / raster.pixels.len() as f64;
        let (mut line, mut pen) = (String::new(), 'M');
        for (i, pixel) in raster.pixels.iter().enumerate() {
            if let Some(target) = pixel.target {
                let (x, y) = ((i as f64 + 0.5) * width, frame.y(range.place(target)));
                line += &format!("{pen}{x:.1} {y:.1}");
            }
            pen = if pixel.target.is_some() { 'L' } else { 'M' };
        }
        frame.path("target", &line);
        let target = if line.is_empty() { "" } else { ", and the target (dashed)" };
        let caption = format!("{}, from least to greatest{target}", self.output_name(n));
        frame.figure(&caption, RIGHT)
    }

    fn error_curve(&self, raster: &Raster, slot: usize) -> Markup {
        let (worst, bound) = (self.error_range(slot), self.bound(slot));
        // A bound far above the errors would flatten them.
        let bound = bound.filter(|&bound| bound <= worst.hi * 4.0);
        let range = AxisRange::of([0.0, worst.hi].into_iter().chain(bound)).padded();
        let mut frame = axes(raster, range, 170.0);
        let error = |pixel: &Pixel| plotted(pixel.spot.worst[slot]?);
        band(&mut frame, "errors", raster, range, |pixel| Some([0.0, error(pixel)?]));
        if let Some(bound) = bound {
            frame.bound(range.place(bound));
        }
        if let Some(worst) = self.record(slot) {
            let ruler = &raster.rulers[0];
            let x = ruler.place(worst.point.at[ruler.input]) * WIDTH;
            frame.circle("ring", x, frame.y(range.place(worst.value.to_f64())));
        }
        frame.figure(&self.error_name(slot), RIGHT)
    }
}

/// A frame in which the marked pixels are shaded.
fn axes(raster: &Raster, range: AxisRange, height: f64) -> Frame {
    let (mut frame, ruler) = (Frame::new(WIDTH, height), &raster.rulers[0]);
    frame.y_axis(&range.ticks(), "");
    for mark in &MARKS {
        for (class, top) in [("shade", 1.0), ("rug", 5.0 / height)] {
            let ends = |pixel: &Pixel| (mark.applies)(&pixel.spot).then_some([0.0, top]);
            let class = format!("{class} {}", mark.class);
            band(&mut frame, &class, raster, AxisRange { lo: 0.0, hi: 1.0 }, ends);
        }
    }
    frame.level("tick", 0.0);
    frame.x_axis(&ruler.ticks(), &ruler.title());
    frame
}

/// Fills each pixel's column between its `ends`.
fn band(
    frame: &mut Frame,
    class: &str,
    raster: &Raster,
    range: AxisRange,
    ends: impl Fn(&Pixel) -> Option<[f64; 2]>,
) {
    let width = WIDTH / raster.pixels.len() as f64;
    let heights = |pixel| Some(ends(pixel)?.map(|end| frame.y(range.place(end))));
    let columns: Vec<_> = raster.pixels.iter().map(heights).enumerate().collect();
    let mut outline = String::new();
    for run in columns.chunk_by(|a, b| a.1.is_some() == b.1.is_some()) {
        let run: Vec<_> = run.iter().filter_map(|&(i, ends)| Some((i as f64, ends?))).collect();
        let Some(&(first, [bottom, _])) = run.first() else { continue };
        outline += &format!("M{:.1} {bottom:.1}", first * width);
        for level in run.chunk_by(|a, b| a.1[1] == b.1[1]) {
            outline +=
                &format!("V{:.1}H{:.1}", level[0].1[1], (level[0].0 + level.len() as f64) * width);
        }
        for level in run.chunk_by(|a, b| a.1[0] == b.1[0]).rev() {
            outline += &format!("V{:.1}H{:.1}", level[0].1[0], level[0].0 * width);
        }
        outline += "z";
    }
    frame.path(class, &outline);
}
