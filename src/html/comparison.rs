//! The table of a comparison, and its plot of error against cost.

use std::f64::consts::LOG10_2;

use maud::{Markup, html};

use super::frame::{AxisRange, Frame, Tick, number};
use super::page::{paragraph, verdict_class};
use crate::error::printable;
use crate::number::{Format, Real, Value};
use crate::report::ClaimFacts;
use crate::run::compare::{Comparison, Row};

const WIDTH: f64 = 800.0;
const HEIGHT: f64 = 300.0;
/// The width and the height of a letter in a label.
const LETTER: [f64; 2] = [6.6, 14.0];

pub(super) fn table(comparison: &Comparison) -> Markup {
    let columns = comparison.columns();
    let is_narrowest = |row| comparison.narrowest().is_some_and(|best| std::ptr::eq(best, row));
    html! {
        section {
            div.scroll { table {
                tr {
                    th { "arithmetic" }
                    th.numeric { "bits" }
                    @for column in &columns { th.numeric[column.is_numeric] { (column.title) } }
                }
                @for row in comparison.rows() {
                    tr.(verdict_class(row.verdict())).narrowest[is_narrowest(row)] {
                        td { (row.arithmetic()) }
                        td.numeric { (row.bits()) }
                        @if let Some(why) = row.failure() {
                            td.failure colspan=(columns.len().max(1)) { (printable(why)) }
                        } @else {
                            @for column in &columns {
                                @let cell = row.cell(column);
                                td.numeric[column.is_numeric] { (cell.as_deref().unwrap_or("-")) }
                            }
                        }
                    }
                }
            } }
            (paragraph("note", &comparison.notes().join(" ")))
        }
    }
}

/// There is no plot where no row has both an error and a cost.
pub(super) fn plot(comparison: &Comparison) -> Markup {
    let mut dots: Vec<_> = comparison.rows().iter().filter_map(Dot::of).collect();
    dots.sort_by_key(|dot| (dot.bits, -dot.error));
    let Some(dearest) = dots.last() else { return html! {} };
    // The room on the right is for the labels.
    let costs = AxisRange { lo: 0.0, hi: dearest.bits as f64 * 1.25 };
    let title = match dearest.row.cost() {
        Some(0) => "bits of the format",
        _ => "cost: the bits that store all weights and their scales",
    };
    let bound = match &comparison.asked.claim {
        Some(ClaimFacts::MaxError(bound)) => bound.parse::<Real>().ok(),
        _ => None,
    };
    let bound = bound.map(|bound| Format::WIDEST.round(&bound));
    let scale = Decades::new(dots.iter().map(|dot| dot.error).chain(bound).collect());

    let mut frame = Frame::new(WIDTH, HEIGHT);
    frame.y_axis(&scale.ticks(), "");
    frame.x_axis(&costs.ticks(), title);
    if let Some(bound) = bound {
        frame.bound(scale.place(bound));
    }
    // The right end and the height of each label so far. Dots are drawn from left to right.
    let mut labels: Vec<[f64; 2]> = Vec::new();
    for Dot { row, bits, error } in dots {
        let (x, y) = (costs.place(bits as f64) * WIDTH, frame.y(scale.place(error)));
        frame.circle(&format!("dot {}", verdict_class(row.verdict())), x, y);
        let overflows = if row.overflowed() > Some(0) { " (overflows)" } else { "" };
        let label = format!("{}{overflows}", row.arithmetic());
        let is_free =
            |y: &f64| labels.iter().all(|[end, at]| *end < x || (at - y).abs() >= LETTER[1]);
        let below = (0..).map(|step| y + f64::from(step)).take_while(|&y| y <= HEIGHT);
        let above = (0..).map(|step| y - f64::from(step));
        let y = below.chain(above).find(is_free).unwrap_or(y);
        frame.text("label", x + 10.0, y + 4.0, &label);
        labels.push([x + 10.0 + label.len() as f64 * LETTER[0], y]);
    }
    html! { section { (frame.figure("Worst error against cost", 24.0)) } }
}

struct Dot<'a> {
    row: &'a Row,
    /// The cost; or, where no layer has weights that count, the width of the format.
    bits: u64,
    error: Value,
}

impl<'a> Dot<'a> {
    fn of(row: &'a Row) -> Option<Self> {
        let report = row.report()?;
        let error = match report.worst {
            Some(bracket) => Some(Value::from(bracket.lower)).filter(|error| error.is_finite())?,
            None => report.max_error.as_ref()?.value,
        };
        let width = row.arithmetic().format().bits().map(u64::from);
        Some(Self { row, bits: row.cost().filter(|&cost| cost > 0).or(width)?, error })
    }
}

/// A logarithmic axis. Zero, if it occurs, has a line of its own at the bottom.
struct Decades {
    lowest: i32,
    highest: i32,
    step: usize,
    has_zero: bool,
}

impl Decades {
    fn new(errors: Vec<Value>) -> Self {
        let range = AxisRange::of(errors.iter().filter_map(|&error| log10(error)));
        let (lowest, highest) = (range.lo.floor() as i32, range.hi.ceil() as i32);
        let step = (highest.abs_diff(lowest) as usize).div_ceil(8);
        Self { lowest, highest, step, has_zero: errors.contains(&Value::ZERO) }
    }

    fn place_power(&self, exponent: f64) -> f64 {
        let room = if self.has_zero { self.step as f64 } else { 0.0 };
        AxisRange { lo: f64::from(self.lowest) - room, hi: self.highest.into() }.place(exponent)
    }

    fn place(&self, error: Value) -> f64 {
        log10(error).map_or(0.0, |exponent| self.place_power(exponent))
    }

    fn ticks(&self) -> Vec<Tick> {
        let tick = |exponent: i32| Tick {
            at: self.place_power(exponent.into()),
            label: match exponent {
                -3..=3 => number(10f64.powi(exponent), 1),
                _ => format!("1e{exponent}"),
            },
        };
        let zero = self.has_zero.then(|| Tick { at: 0.0, label: "0".to_owned() });
        (self.lowest..=self.highest).step_by(self.step).map(tick).chain(zero).collect()
    }
}

/// The logarithm of a positive value, even one far beyond the range of `f64`.
fn log10(value: Value) -> Option<f64> {
    let exponent = value.is_ordinary().then(|| value.exponent())?;
    Some(value.scaled(-exponent).to_f64().log10() + f64::from(exponent) * LOG10_2)
}
