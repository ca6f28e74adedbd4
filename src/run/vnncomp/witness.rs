//! From a counterexample to a point that the competition's scorer accepts.
//!
//! The scorer reads each input as an `f64`, or in its declared type, and checks it against the box.
//! It then runs the model in the file's own types, and tests the unsafe case on those outputs.

use crate::number::{Format, Mode, Rounding};
use crate::question::property::{Bounds, Case, Limit};
use crate::{Backend, Network, Property, Report, Settings, Value};

/// Less than any gap between two values of `f64`.
const NUDGE: Value = Value::power_of_two(-1100);

/// The inputs and the outputs, as they are written.
pub(super) struct Witness {
    pub inputs: Vec<String>,
    pub outputs: Vec<String>,
}

impl Witness {
    /// A point in some box of `property` that rounds to the counterexample `at`, and is unsafe in
    /// `model`. The counterexample itself may lie outside, since a box's points are rounded.
    pub fn near(
        at: &[Value],
        report: &Report,
        property: &Property,
        model: &Network,
    ) -> Option<Self> {
        // A file that names no arithmetic has only that of the run.
        let arithmetic = model.arithmetic_or(None).is_err().then_some(report.arithmetic);
        let (grid, settings) =
            (Rounding::new(report.grid, Mode::Even), Settings::new().backend(Backend::Cpu));
        let in_case = |case: &Case| {
            let sides = at.iter().zip(&case.bounds).zip(formats_read(property));
            let inside = sides.map(|((&x, bounds), format)| {
                nearest_within(bounds, x, format).filter(|&moved| grid.round(moved) == x)
            });
            let inputs: Vec<_> = inside.collect::<Option<_>>()?;
            let floats = Vec::from_iter(inputs.iter().map(|input| input.to_f64()));
            // An input that the model can't load is no witness.
            let outputs = model.evaluate_floats(arithmetic, &floats, &settings).ok()?.row(0);
            // In version 1 the scorer multiplies every output by a coefficient, and 0·∞ is NaN.
            let is_spoiled = property.tensors.is_empty()
                && outputs.len() > 1
                && !outputs.iter().all(|output| output.is_finite());
            (!is_spoiled && case.unsafe_when.is_met(&inputs, &outputs)).then(|| Self {
                inputs: inputs.iter().zip(at).map(|(&input, &x)| written(input, x)).collect(),
                outputs: outputs.iter().map(|output| output.in_full()).collect(),
            })
        };
        property.cases.iter().find_map(in_case)
    }
}

/// The format that the scorer holds each input in.
fn formats_read(property: &Property) -> impl Iterator<Item = Format> {
    let read = |own: Option<Format>| own.filter(|&own| Format::FP64.contains(own));
    property.input_types().map(move |own| read(own).unwrap_or(Format::FP64))
}

/// The value of `format` that is nearest to `x` within `bounds`, once they are read in it too.
fn nearest_within(bounds: &Bounds, x: Value, format: Format) -> Option<Value> {
    let nearest = Rounding::new(format, Mode::Even);
    let end = |limit: &Limit, inward: Mode, nudge: Value| {
        let at = nearest.round_rational(&limit.at);
        if limit.strict { Rounding::new(format, inward).add(at, nudge) } else { at }
    };
    let lo = bounds.lo.as_ref().map_or(-Value::INFINITY, |lo| end(lo, Mode::Up, NUDGE));
    let hi = bounds.hi.as_ref().map_or(Value::INFINITY, |hi| end(hi, Mode::Down, -NUDGE));
    Some(nearest.round(x).max(lo).min(hi)).filter(|&moved| moved.is_finite() && lo <= moved)
}

/// An input that had to move from `x` lies at a bound, whose shortest decimal is most likely the
/// one in the property.
fn written(input: Value, x: Value) -> String {
    if input == x { input.in_full() } else { Format::FP64.decimal(input) }
}
