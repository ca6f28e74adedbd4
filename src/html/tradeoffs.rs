//! The plot of a comparison: error against bits.

use maud::{Markup, html};

use super::decades::Decades;
use super::frame::{AxisRange, Frame, Tick, ends_of};
use super::labels::{LETTER, Label, Layout};
use crate::error::excerpt;
use crate::number::{Format, Real};
use crate::report::ClaimFacts;
use crate::report::text::counted;
use crate::run::compare::{Comparison, ErrorRange, Figure, Row, RowFamily};

const STYLE: &str = include_str!("tradeoffs.css");
const WIDTH: f64 = 800.0;
const RIGHT_MARGIN: f64 = 16.0;
/// The room for labels beside the narrowest and the widest rows, as a share of the width.
const ROOM: f64 = 0.13;
/// The least distance between two ticks of the bits, as a share of the width.
const TICK_GAP: f64 = 0.05;
const LEGEND_LINE: f64 = 20.0;

/// The worst error, and one of the averages if they were asked for. An empty plot is left out.
pub(super) fn section(comparison: &Comparison) -> Markup {
    let average = match comparison.leading_figure() {
        Figure::Worst => Figure::Mean,
        leading => leading,
    };
    html! {
        @for figure in [Figure::Worst, average] {
            @let plot = Plot::new(comparison, figure);
            @if !plot.dots.is_empty() {
                section.tradeoffs { (plot.draw().figure(&plot.caption(), RIGHT_MARGIN)) }
            }
        }
    }
}

pub(super) fn document(comparison: &Comparison) -> String {
    let (plot, asked) = (Plot::new(comparison, comparison.leading_figure()), &comparison.asked);
    let subject = format!("On {}.{}", excerpt(&asked.readable_domain(), 60), asked.conditions());
    plot.draw().document([&plot.caption(), &excerpt(&subject, 130)], RIGHT_MARGIN, STYLE)
}

struct Plot<'a> {
    comparison: &'a Comparison,
    figure: Figure,
    /// The best first, since those get the nearest labels. Otherwise from the narrowest on.
    dots: Vec<Dot<'a>>,
}

struct Dot<'a> {
    row: &'a Row,
    bits: f64,
    error: ErrorRange,
    is_best: bool,
}

impl<'a> Plot<'a> {
    fn new(comparison: &'a Comparison, figure: Figure) -> Self {
        let dot = |row: &'a Row| {
            let error = row.error(figure).filter(|error| error.lower.is_finite())?;
            Some(Dot { row, bits: row.weight_bits()?, error, is_best: row.is_best(figure) })
        };
        let mut dots = Vec::from_iter(comparison.rows().iter().filter_map(dot));
        dots.sort_by(|a, b| {
            let by_bits = b.is_best.cmp(&a.is_best).then(a.bits.total_cmp(&b.bits));
            by_bits.then(a.error.shown().cmp(&b.error.shown()))
        });
        Self { comparison, figure, dots }
    }

    fn measure(&self) -> &'static str {
        match self.figure {
            Figure::Worst => "Worst error",
            Figure::Mean => "Mean error",
            Figure::Rms => "RMS error",
        }
    }

    fn caption(&self) -> String {
        format!("{} against bits", self.measure())
    }

    fn draw(&self) -> Frame {
        let bound = match &self.comparison.asked.claim {
            Some(ClaimFacts::MaxError(bound)) if self.figure == Figure::Worst => bound.parse().ok(),
            _ => None,
        };
        let bound = bound.map(|bound: Real| Format::WIDEST.round(&bound));
        let ends = self.dots.iter().flat_map(|dot| [dot.error.lower, dot.error.shown()]);
        let errors = Decades::new(ends.chain(bound));
        let widths = Doublings::new(self.dots.iter().map(|dot| dot.bits));
        let height = (240.0 + 7.0 * self.dots.len() as f64).min(640.0);
        let mut frame = Frame::new(WIDTH, height);
        frame.y_axis(&errors.ticks(), self.measure());
        frame.x_axis(&widths.ticks(), "Bits of a weight, with its share of any scales");

        let at =
            |dot: &Dot| [widths.place(dot.bits) * WIDTH, frame.y(errors.place(dot.error.shown()))];
        let places = Vec::from_iter(self.dots.iter().map(at));
        let dots = || self.dots.iter().zip(&places);
        let mut layout = Layout::new([WIDTH, height], places.clone());
        if let Some(place) = bound.map(|bound| errors.place(bound)) {
            frame.bound(place);
            layout.reserve([[WIDTH - 40.0, frame.y(place) - 16.0], [WIDTH, frame.y(place)]]);
        }
        // The least error that so many bits can buy falls at each of the best rows.
        let steps =
            dots().filter(|(dot, _)| dot.is_best).enumerate().map(|(index, (_, [x, y]))| {
                if index == 0 { format!("M{x:.1} {y:.1}") } else { format!("H{x:.1}V{y:.1}") }
            });
        frame.path("front", &steps.collect::<String>());
        for (dot, [x, y]) in dots().filter(|(dot, _)| dot.is_range()) {
            let foot = frame.y(errors.place(dot.error.lower));
            frame.path(&format!("stem {}", dot.row.family().name()), &range([*x, *y], foot));
        }

        let mut unlabelled = 0;
        for (dot, &place) in dots() {
            let text = dot.label();
            // No dot lies to the left of a best one and below it.
            match layout.place(place, text.chars().count(), dot.is_best) {
                Some(label) => draw_label(&mut frame, label, &text, dot.is_best),
                None => unlabelled += 1,
            }
        }
        // The best come last, and so lie on top.
        dots().rev().for_each(|(dot, &place)| frame.add(dot.draw(place)));
        self.draw_legend(&mut frame, unlabelled);
        frame
    }

    /// Below the axis: the families, the marks that occur, and what is left out.
    fn draw_legend(&self, frame: &mut Frame, unlabelled: usize) {
        let has = |is_so: &dyn Fn(&Dot) -> bool| self.dots.iter().any(is_so);
        let (mut x, mut y) = (0.0, frame.add_line(LEGEND_LINE));
        let mut entry = |frame: &mut Frame, text: &str, sign: &dyn Fn([f64; 2]) -> Markup| {
            let width = 44.0 + text.chars().count() as f64 * 6.0;
            if x + width > WIDTH {
                (x, y) = (0.0, frame.add_line(LEGEND_LINE));
            }
            frame.add(sign([x + 8.0, y]));
            frame.text("legend", x + 22.0, y + 4.0, text);
            x += width;
        };
        for family in RowFamily::ALL.into_iter().filter(|&own| has(&|dot| dot.row.family() == own))
        {
            let text = match family {
                RowFamily::Float => "floats",
                RowFamily::Scaled => "scaled formats",
                RowFamily::Fixed => "fixed point",
                RowFamily::Tapered => "posits and tapered",
            };
            entry(frame, text, &|at| marker(family, "dot", at));
        }
        let stem = |steps: String| html! { path.stem.neutral d=(steps) {} };
        if has(&|dot| dot.is_best) {
            entry(frame, "best trade-off", &ring);
        }
        if has(&|dot| dot.is_range()) {
            entry(frame, "in this range", &|[x, y]| stem(range([x, y - 6.0], y + 6.0)));
        }
        if has(&|dot| !dot.error.upper.is_finite()) {
            entry(frame, "at least this, with no upper end", &|[x, y]| stem(arrow([x, y + 10.0])));
        }
        if has(&|dot| dot.overflows()) {
            entry(frame, "overflows at some point", &|[x, y]| {
                html! { text.label.middle x=(x) y=(y + 4.0) { "†" } }
            });
        }
        let left_out = [
            (
                self.comparison.rows().len() - self.dots.len(),
                "Not drawn, with no finite error or width",
            ),
            (unlabelled, "No room for a label"),
        ];
        let notes = left_out.into_iter().filter(|&(count, _)| count > 0);
        let notes = notes.map(|(count, why)| format!("{why}: {}.", counted(count as u128, "row")));
        let notes = Vec::from_iter(notes).join(" ");
        if !notes.is_empty() {
            let y = frame.add_line(LEGEND_LINE);
            frame.text("legend", 0.0, y + 4.0, &notes);
        }
    }
}

impl Dot<'_> {
    fn is_range(&self) -> bool {
        !self.error.is_closed && self.error.upper.is_finite()
    }

    fn overflows(&self) -> bool {
        self.row.overflowed() > Some(0)
    }

    fn label(&self) -> String {
        format!("{}{}", self.row.arithmetic(), if self.overflows() { "†" } else { "" })
    }

    fn draw(&self, at: [f64; 2]) -> Markup {
        let (family, is_proved) = (self.row.family(), self.error.upper.is_finite());
        html! {
            g {
                title { (self.row.arithmetic()) ", " (self.row.bits()) " bits" }
                @if self.is_best { (ring(at)) }
                @if !is_proved { path.stem.(family.name()) d=(arrow(at)) {} }
                (marker(family, if is_proved { "dot" } else { "hollow" }, at))
            }
        }
    }
}

fn draw_label(frame: &mut Frame, label: Label, text: &str, is_best: bool) {
    if let Some([[x, y], [to_x, to_y]]) = label.leader {
        frame.path("leader", &format!("M{x:.1} {y:.1}L{to_x:.1} {to_y:.1}"));
    }
    // The ground keeps lines out of the text, also in programs that draw no halo.
    let ([x, y], width) = (label.anchor, text.chars().count() as f64 * LETTER[0]);
    let left = if label.is_left { x - width } else { x };
    frame.path("paper", &format!("M{left:.1} {:.1}h{width:.1}v10H{left:.1}z", y - 5.0));
    let classes = [(true, "label"), (label.is_left, "end"), (is_best, "best")];
    let classes =
        Vec::from_iter(classes.into_iter().filter_map(|(has, class)| has.then_some(class)));
    frame.text(&classes.join(" "), x, y + LETTER[1] * 0.3, text);
}

/// Each family has a shape beside its colour, for print and for those who see few colours.
fn marker(family: RowFamily, class: &str, [x, y]: [f64; 2]) -> Markup {
    let outline = match family {
        RowFamily::Float => "m-4.4 0a4.4 4.4 0 0 0 8.8 0a4.4 4.4 0 0 0-8.8 0",
        RowFamily::Scaled => "m-3.9-3.9h7.8v7.8h-7.8",
        RowFamily::Fixed => "m0-5.4l5.4 5.4-5.4 5.4-5.4-5.4",
        RowFamily::Tapered => "m0-5.8l5.1 9h-10.2",
    };
    html! { path.(class).(family.name()) d=(format!("M{x:.1} {y:.1}{outline}z")) {} }
}

fn ring([x, y]: [f64; 2]) -> Markup {
    html! { circle.ring cx=(format!("{x:.1}")) cy=(format!("{y:.1}")) r="8" {} }
}

fn arrow([x, y]: [f64; 2]) -> String {
    format!("M{x:.1} {y:.1}m0-4v-12m-3 4l3-4 3 4")
}

fn range([x, y]: [f64; 2], foot: f64) -> String {
    format!("M{x:.1} {y:.1}V{foot:.1}m-4 0h8")
}

/// An axis of bits, on which each doubling is equally long.
struct Doublings(AxisRange);

impl Doublings {
    fn new(bits: impl Iterator<Item = f64>) -> Self {
        let (lo, hi) = ends_of(bits.map(f64::log2)).unwrap_or((3.0, 4.0));
        let half = (hi - lo).max(0.25) / (1.0 - 2.0 * ROOM) / 2.0;
        Self(AxisRange { lo: lo.midpoint(hi) - half, hi: lo.midpoint(hi) + half })
    }

    fn place(&self, bits: f64) -> f64 {
        self.0.place(bits.log2())
    }

    /// As many whole numbers as fit, the roundest first.
    fn ticks(&self) -> Vec<Tick> {
        let [first, last] = [self.0.lo.exp2().ceil(), self.0.hi.exp2()].map(|end| end as u32);
        let mut candidates = Vec::from_iter(first.max(1)..=last);
        candidates.sort_by_key(|bits| bits >> bits.trailing_zeros());
        let mut ticks: Vec<Tick> = Vec::new();
        for bits in candidates.into_iter().filter(|bits| bits >> bits.trailing_zeros() < 8) {
            let at = self.place(bits.into());
            if ticks.iter().all(|tick| (tick.at - at).abs() >= TICK_GAP) {
                ticks.push(Tick { at, label: bits.to_string() });
            }
        }
        ticks
    }
}
