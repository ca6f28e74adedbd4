//! What all plots share: a captioned SVG with two labelled axes.

use maud::{Markup, PreEscaped, html};

use crate::error::printable;
use crate::number::Value;

/// Larger numbers are drawn as this, so that differences of them stay finite.
const LARGEST: f64 = 1e300;

pub(super) struct Tick {
    /// Its place along the axis, from 0 to 1.
    pub at: f64,
    pub label: String,
}

/// A range of numbers along an axis or a colour bar.
#[derive(Clone, Copy, Debug)]
pub(super) struct AxisRange {
    pub lo: f64,
    pub hi: f64,
}

/// The least and the greatest of `numbers`, if there are any.
pub(super) fn ends_of(numbers: impl Iterator<Item = f64>) -> Option<(f64, f64)> {
    numbers.map(|x| (x, x)).reduce(|(lo, hi), (x, _)| (lo.min(x), hi.max(x)))
}

impl AxisRange {
    /// The narrowest range that holds `numbers`. One too narrow to label is widened to reach zero.
    pub fn of(numbers: impl Iterator<Item = f64>) -> Self {
        let moderate = numbers.map(|number| number.clamp(-LARGEST, LARGEST));
        match ends_of(moderate).unwrap_or_default() {
            (lo, hi) if hi - lo > lo.abs() * 1e-7 => Self { lo, hi },
            (0.0, _) => Self { lo: 0.0, hi: 1.0 },
            (only, _) => Self { lo: only.min(0.0), hi: only.max(0.0) },
        }
    }

    /// The range with a margin above it, and with one below unless it starts at zero.
    pub fn padded(self) -> Self {
        let room = (self.hi - self.lo) * 0.06;
        Self { lo: if self.lo == 0.0 { 0.0 } else { self.lo - room }, hi: self.hi + room }
    }

    /// Where `number` lies in the range, from 0 to 1.
    pub fn place(self, number: f64) -> f64 {
        ((number - self.lo) / (self.hi - self.lo)).clamp(0.0, 1.0)
    }

    pub fn ticks(self) -> Vec<Tick> {
        let tick = |at: f64| Tick { at: self.place(at), label: number(at, 12) };
        round_numbers(self.lo, self.hi).into_iter().map(tick).collect()
    }
}

/// A finite value, as near as a plot can show it.
pub(super) fn plotted(value: Value) -> Option<f64> {
    value.is_finite().then(|| value.to_f64().clamp(-LARGEST, LARGEST))
}

/// Up to seven round numbers to label a range: the multiples of 1, 2 or 5 times a power of ten.
/// There are none where `f64` can't tell them apart.
pub(super) fn round_numbers(lo: f64, hi: f64) -> Vec<f64> {
    let least = (hi - lo) / 6.0;
    if !least.is_normal() || least < lo.abs() * 1e-9 {
        return Vec::new();
    }
    let power = 10f64.powf(least.log10().floor());
    let step =
        [1.0, 2.0, 5.0].into_iter().find(|step| step * power >= least).unwrap_or(10.0) * power;
    ((lo / step).ceil() as i64..=(hi / step).floor() as i64).map(|i| i as f64 * step).collect()
}

/// Writes at most `digits` significant digits, with an exponent only where that is shorter.
pub(super) fn number(number: f64, digits: usize) -> String {
    let rounded: f64 = format!("{number:.*e}", digits - 1).parse().unwrap_or(number);
    match rounded.abs() {
        0.0 | 1e-3..1e5 => rounded.to_string(),
        _ => format!("{rounded:e}"),
    }
}

/// A plot that is being drawn. Its area starts at the origin, and labels lie around it.
pub(super) struct Frame {
    pub width: f64,
    pub height: f64,
    /// The margin below the area.
    bottom: f64,
    shapes: Vec<Markup>,
}

impl Frame {
    const LEFT: f64 = 58.0;
    const TOP: f64 = 10.0;
    const BOTTOM: f64 = 42.0;

    pub fn new(width: f64, height: f64) -> Self {
        Self { width, height, bottom: Self::BOTTOM, shapes: Vec::new() }
    }

    /// The height of a place from 0 to 1, which SVG counts downward.
    pub fn y(&self, place: f64) -> f64 {
        (1.0 - place) * self.height
    }

    pub fn add(&mut self, shape: Markup) {
        self.shapes.push(shape);
    }

    /// `steps` are SVG's commands for a path. With none, nothing is drawn.
    pub fn path(&mut self, class: &str, steps: &str) {
        self.add(html! { @if !steps.is_empty() { path class=(class) d=(steps) {} } });
    }

    pub fn text(&mut self, class: &str, x: f64, y: f64, text: &str) {
        self.add(label(class, x, y, text));
    }

    pub fn circle(&mut self, class: &str, x: f64, y: f64) {
        self.add(html! { circle class=(class) cx=(tenths(x)) cy=(tenths(y)) r="5" {} });
    }

    /// A line across the plot.
    pub fn level(&mut self, class: &str, place: f64) {
        self.path(class, &format!("M0 {:.1}H{}", self.y(place), self.width));
    }

    /// The line of the claim's bound.
    pub fn bound(&mut self, place: f64) {
        self.level("bound", place);
        self.text("end", self.width, self.y(place) - 4.0, "bound");
    }

    pub fn x_axis(&mut self, ticks: &[Tick], title: &str) {
        for Tick { at, label } in ticks {
            self.path("tick", &format!("M{:.1} {}v4", at * self.width, self.height));
            self.text("middle", at * self.width, self.height + 17.0, label);
        }
        self.text("middle title", self.width / 2.0, self.height + 35.0, title);
    }

    pub fn y_axis(&mut self, ticks: &[Tick], title: &str) {
        for Tick { at, label } in ticks {
            self.level("grid", *at);
            self.text("end", -7.0, self.y(*at) + 4.0, label);
        }
        let title = label("middle title", -self.height / 2.0, 12.0 - Self::LEFT, title);
        self.add(html! { g transform="rotate(-90)" { (title) } });
    }

    /// Makes room for a line of this height below all else, and returns the height of its middle.
    pub fn add_line(&mut self, height: f64) -> f64 {
        self.bottom += height;
        self.height + self.bottom - height / 2.0
    }

    /// Finishes the plot as an SVG file, headed by a caption and a line on what it shows.
    pub fn document(self, [caption, subject]: [&str; 2], right: f64, style: &str) -> String {
        let (left, top) = (Self::LEFT + 6.0, Self::TOP + 48.0);
        let (width, height) = (left + self.width + right, top + self.height + self.bottom + 6.0);
        let svg = html! {
            svg xmlns="http://www.w3.org/2000/svg" width=(width) height=(height)
                viewBox=(format!("-{left} -{top} {width} {height}")) {
                title { (caption) }
                style { (PreEscaped(style)) }
                rect.paper x=(-left) y=(-top) width=(width) height=(height) {}
                (label("caption", 0.0, 22.0 - top, caption))
                (label("subject", 0.0, 39.0 - top, &printable(subject)))
                @for shape in &self.shapes { (shape) }
            }
        };
        svg.into_string() + "\n"
    }

    /// Finishes the plot, with `right` as the margin on its right.
    pub fn figure(self, caption: &str, right: f64) -> Markup {
        let (left, top) = (Self::LEFT, Self::TOP);
        let (width, height) = (left + self.width + right, top + self.height + self.bottom);
        html! {
            figure {
                figcaption { (caption) }
                svg role="img" aria-label=(caption) viewBox=(format!("-{left} -{top} {width} {height}")) {
                    @for shape in &self.shapes { (shape) }
                }
            }
        }
    }
}

fn label(class: &str, x: f64, y: f64, text: &str) -> Markup {
    html! { text class=(class) x=(tenths(x)) y=(tenths(y)) { (text) } }
}

fn tenths(coordinate: f64) -> String {
    format!("{coordinate:.1}")
}
