//! The labels along an input's axis.

use super::frame::{self, Tick};
use crate::number::Value;
use crate::plot::ruler::{Ruler, Scale};
use crate::question::grid::Side;
use crate::report::text::rounded;

/// The least distance between two labels, as a share of the axis.
const LABEL_GAP: f64 = 0.15;

impl Ruler {
    /// As many labels as fit, the roundest first.
    pub(super) fn ticks(&self) -> Vec<Tick> {
        let Side { lo, hi } = self.side;
        let labelled = |number: f64| (Value::from(number), frame::number(number, 12));
        let label =
            |end: Value| if rounded(lo) == rounded(hi) { end.to_string() } else { rounded(end) };
        let ends = [lo, hi].map(|end| (end, label(end)));
        let round = frame::round_numbers(lo.to_f64(), hi.to_f64()).into_iter().map(labelled);
        let powers = (-300..=300).rev().map(|exponent| 10f64.powi(exponent));
        let powers = powers.flat_map(|power| [power, -power]).map(labelled);
        let candidates: Vec<_> = match self.scale {
            Scale::Value => round.chain(ends).collect(),
            Scale::Position => {
                ends.into_iter().chain([labelled(0.0)]).chain(powers).chain(round).collect()
            }
        };
        let mut ticks: Vec<Tick> = Vec::new();
        for (value, label) in candidates.into_iter().filter(|(v, _)| (lo..=hi).contains(v)) {
            let at = self.place(value);
            if ticks.iter().all(|tick| (tick.at - at).abs() >= LABEL_GAP) {
                ticks.push(Tick { at, label });
            }
        }
        ticks
    }

    pub fn title(&self) -> String {
        let by_position = if self.scale == Scale::Position { ", by float position" } else { "" };
        format!("x{}{by_position}", self.input)
    }
}
