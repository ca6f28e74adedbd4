//! The smooth activations, as the exact function rounded once.

use super::dyadic::{Cut, Dyadic};
use super::span::Span;
use super::{Function, Interval, transcendental};
use crate::number::{Rounding, Value};

pub(crate) fn rounded_tanh(x: Value, rounding: &Rounding) -> Value {
    match x {
        _ if x.is_ordinary() => rounded(x, rounding, Function::Tanh, transcendental::tanh),
        _ if x.is_zero() || x.is_nan() => x,
        _ => rounding.round(Value::ONE.with_sign(x.is_negative())),
    }
}

pub(crate) fn rounded_sigmoid(x: Value, rounding: &Rounding) -> Value {
    match x {
        _ if x.is_ordinary() => rounded(x, rounding, Function::Sigmoid, transcendental::sigmoid),
        _ if x.is_nan() => x,
        _ if x.is_zero() => rounding.round(Value::power_of_two(-1)),
        _ if x.is_negative() => Value::ZERO,
        _ => rounding.round(Value::ONE),
    }
}

/// Narrows an enclosure until both of its ends round alike.
fn rounded(x: Value, rounding: &Rounding, function: Function, f: fn(Span) -> Span) -> Value {
    let quick = Interval::between(x, x).apply(function);
    let lo = rounding.round(quick.lo.into());
    if lo == rounding.round(quick.hi.into()) {
        return lo;
    }
    let mut bits = rounding.format.fraction_bits() as usize + 32;
    loop {
        let Span { lo, hi, .. } = f(Span::point(x.into(), bits));
        // The result is irrational, so it is no end, and a tie at an end doesn't hold it up.
        let (lo, hi) = (just_above(&lo, bits), -just_above(&-hi, bits));
        let lo = lo.to_value(rounding);
        if lo == hi.to_value(rounding) {
            return lo;
        }
        bits *= 2;
    }
}

/// A number that rounds as those do that are just above `end`, which has about `bits` bits.
fn just_above(end: &Dyadic, bits: usize) -> Dyadic {
    let speck = Dyadic::new(1, i64::MIN);
    end.add(&speck, Cut { bits: bits + 256, up: true })
}
