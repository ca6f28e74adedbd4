//! Operations on two extents, and choosing between two.

use super::error::{moderate, sum_of_run};
use super::interval::Lifted;
use crate::number::{Binary, Extent, Mode, Overflow, Rounding, Value};
use crate::program::Zip;

/// Encloses the results for all members of `a` and of `b`.
pub(super) fn combine(a: Extent, operator: Binary, b: Extent, rounding: &Lifted) -> Extent {
    if let (Some(a), Some(b)) = (a.single(), b.single()) {
        return Extent::of(operator.apply(a, b, &rounding.exact));
    }
    let (nan, are_numbers) = (a.nan || b.nan, a.has_numbers() && b.has_numbers());
    let truth = |may_hold: bool, may_fail: bool| {
        let [least, most] = [!(may_fail || nan), may_hold && are_numbers];
        let value = |holds| if holds { Value::ONE } else { Value::ZERO };
        Extent::between(value(least), value(most))
    };
    match operator {
        Binary::Less => truth(a.min < b.max, a.max >= b.min),
        Binary::LessOrEqual => truth(a.min <= b.max, a.max > b.min),
        Binary::Equal => truth(a.min <= b.max && b.min <= a.max, true),
        Binary::PRelu => {
            let negative = Extent { max: a.max.min(Value::ZERO), nan: false, ..a };
            let scaled = a.min.is_negative().then(|| combine(negative, Binary::Mul, b, rounding));
            let kept = if a.max.is_negative() {
                Extent::empty()
            } else {
                Extent { min: a.min.max(Value::ZERO), ..a }
            };
            scaled.unwrap_or(Extent::empty()).join(Extent { nan: a.nan, ..kept })
        }
        _ if !are_numbers => Extent::of(Value::NAN),
        Binary::Min => Extent { min: a.min.min(b.min), max: a.max.min(b.max), nan },
        Binary::Max => Extent { min: a.min.max(b.min), max: a.max.max(b.max), nan },
        Binary::Add => rounding.add(a, b),
        Binary::Sub => rounding.add(a, Extent { min: -b.max, max: -b.min, ..b }),
        Binary::Mul => {
            let undefined = |x: Extent, y: Extent| holds_zero(x) && holds_infinity(y);
            rounding.at_corners(a, operator, b, nan || undefined(a, b) || undefined(b, a))
        }
        Binary::Div => {
            let undefined =
                (holds_zero(a) && holds_zero(b)) || (holds_infinity(a) && holds_infinity(b));
            if b.min.is_negative() && !b.max.is_negative() {
                // The quotient jumps from one infinity to the other where the divisor reaches zero.
                rounding.round(Extent { nan: nan || undefined, ..Extent::anything() })
            } else {
                rounding.at_corners(a, operator, b, nan || undefined)
            }
        }
    }
}

/// As [`combine`], where both operands are the same value. A square is never negative.
pub(super) fn with_itself(x: Extent, operator: Binary, rounding: &Lifted) -> Extent {
    let x = match operator {
        Binary::Mul if holds_zero(x) => Extent { min: Value::ZERO, max: x.max.max(-x.min), ..x },
        _ => x,
    };
    combine(x, operator, x, rounding)
}

/// The second extent where the first may be other than zero, and the third where it may be zero.
pub(super) fn select([condition, yes, no]: [Extent; 3]) -> Extent {
    match condition.single() {
        Some(Value::ZERO) => no,
        _ if holds_zero(condition) => yes.join(no),
        _ => yes,
    }
}

fn holds_zero(x: Extent) -> bool {
    x.min <= Value::ZERO && Value::ZERO <= x.max
}

pub(super) fn holds_infinity(x: Extent) -> bool {
    !(x.min.is_finite() && x.max.is_finite())
}

/// For a run of a [loose](Zip::is_loose) sum or product.
pub(super) fn loosely(zip: &Zip, run: impl Iterator<Item = Extent>) -> Extent {
    let Some(run) = run.map(|x| Some((x, moderate(x)?))).collect::<Option<Vec<_>>>() else {
        return Extent::anything();
    };
    if zip.operator == Binary::Add {
        return sum_of_run(zip, run.iter().map(|&(_, range)| range)).extent(zip.rounding.format);
    }
    // A product that is left unrounded lies between its two neighbours.
    let outward = [Mode::Down, Mode::Up].map(|mode| Rounding {
        mode,
        overflow: Overflow::Infinity,
        flush: false,
        ..zip.rounding
    });
    let each = outward.into_iter().chain([zip.rounding]);
    let each =
        each.map(|rounding| combine(run[0].0, Binary::Mul, run[1].0, &Lifted::new(rounding)));
    Some(each.fold(Extent::empty(), Extent::join))
        .filter(|products| products.is_finite())
        .unwrap_or(Extent::anything())
}
