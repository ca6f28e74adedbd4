//! A logarithmic axis of errors.

use std::f64::consts::LOG10_2;

use super::frame::{AxisRange, Tick, ends_of, number};
use crate::number::Value;

/// An axis of at most this many decades is also labelled at 2 and 5 times each power of ten.
const FEW_DECADES: f64 = 3.0;

/// Zero, if it occurs, has a line of its own at the bottom.
pub(super) struct Decades {
    /// The logarithms of its ends, leaving zero aside.
    range: AxisRange,
    has_zero: bool,
}

impl Decades {
    pub fn new(errors: impl Iterator<Item = Value>) -> Self {
        let errors = Vec::from_iter(errors);
        let (lo, hi) = ends_of(errors.iter().filter_map(|&error| log10(error))).unwrap_or_default();
        // A decade is the least that surely has ticks.
        let room = ((hi - lo) * 0.06).max((1.0 - (hi - lo)) / 2.0);
        let range = AxisRange { lo: lo - room, hi: hi + room };
        Self { range, has_zero: errors.contains(&Value::ZERO) }
    }

    fn place_power(&self, exponent: f64) -> f64 {
        let start = if self.has_zero { 0.12 } else { 0.0 };
        start + (1.0 - start) * self.range.place(exponent)
    }

    pub fn place(&self, error: Value) -> f64 {
        log10(error).map_or(0.02, |exponent| self.place_power(exponent))
    }

    pub fn ticks(&self) -> Vec<Tick> {
        let AxisRange { lo, hi } = self.range;
        let digits: &[f64] = if hi - lo <= FEW_DECADES { &[1.0, 2.0, 5.0] } else { &[1.0] };
        let exponents = (lo.floor() as i32..=hi as i32).step_by(((hi - lo) / 10.0).ceil() as usize);
        let all = exponents.flat_map(|exponent| digits.iter().map(move |&digit| (digit, exponent)));
        let tick = |(digit, exponent): (f64, i32)| {
            let power = f64::from(exponent) + digit.log10();
            let label = match exponent {
                -3..=3 => number(digit * 10f64.powi(exponent), 1),
                _ => format!("{digit}e{exponent}"),
            };
            (lo..=hi).contains(&power).then(|| Tick { at: self.place_power(power), label })
        };
        let zero = Tick { at: self.place(Value::ZERO), label: "0".to_owned() };
        all.filter_map(tick).chain(self.has_zero.then_some(zero)).collect()
    }
}

/// The logarithm of a positive value, even one far beyond the range of `f64`.
fn log10(value: Value) -> Option<f64> {
    let exponent = value.is_ordinary().then(|| value.exponent())?;
    Some(value.scaled(-exponent).to_f64().log10() + f64::from(exponent) * LOG10_2)
}
