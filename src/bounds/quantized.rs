//! The steps of quantized layers, on sets of values.

use crate::number::{Extent, Rounding, Value};

/// Snapping is bounded exactly for this many of the largest scales.
const EXACT_SCALES: i32 = 4;

/// For [`Operation::Snap`](crate::program::Operation::Snap). It is monotonic in the value for each
/// scale, but not in the scale, so it is bounded for one power of two at a time.
pub(super) fn snap(element: &Rounding, value: Extent, scale: Extent) -> Extent {
    if !(value.has_numbers() && scale.has_numbers()) {
        return Extent::of(Value::NAN);
    }
    if !(scale.min > Value::ZERO && scale.max.is_finite()) {
        return Extent::anything();
    }
    let (lowest, highest) = (scale.min.exponent(), scale.max.exponent());
    let at = |exponent| {
        let [min, max] =
            [value.min, value.max].map(|v| element.snap(v, Value::power_of_two(exponent)));
        Extent { min, max, nan: value.nan || scale.nan }
    };
    let first = lowest.max(highest + 1 - EXACT_SCALES);
    let mut results = (first..=highest).map(at).fold(Extent::empty(), Extent::join);
    if lowest < first {
        // Zero is among the results of rounding to nearest, so it keeps the sign and at most doubles.
        let largest = element.snap(Value::INFINITY, Value::power_of_two(first - 1));
        let reach = |v: Value| v.scaled(1).clamp(-largest, largest);
        let (min, max) = (reach(value.min).min(Value::ZERO), reach(value.max).max(Value::ZERO));
        results = results.join(Extent::between(min, max));
    }
    results
}
