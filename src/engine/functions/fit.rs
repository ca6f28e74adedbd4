//! Fits cubics to a function, and proves their error bound in interval arithmetic.

use super::Cubic;
use crate::number::enclosure::{Interval, Jet};
use crate::number::{Unary, Value};

/// A binade has at most 2 to this power of segments, which is enough for the tail of GELU.
const MAX_DEPTH: u32 = 14;
/// A binade is cut until at most one segment in this many has no cubic. A kink or a zero of the
/// function spoils its own segment however short that is.
const SEGMENTS_PER_FAILURE: usize = 256;
/// At the greatest depth, a binade is given up if none of this many segments has a cubic.
const PROBES: usize = 16;

/// The fewest equal segments that cover the binade with this sign and exponent.
#[cold]
pub(super) fn fit_binade(function: Unary, binade: usize) -> Box<[Cubic]> {
    let (is_negative, exponent) = (binade >= 256, binade as i32 % 256);
    let first = f64::from(f32::from_bits((binade as u32) << 23));
    let width = Value::power_of_two(exponent.max(1) - 127).with_sign(is_negative).to_f64();
    let at_depth = |depth: u32| {
        let count = 1usize << depth;
        let step = width / count as f64;
        let mut segments = vec![Cubic::NONE; count];
        let mut failures = 0;
        for tried in 0..count {
            // Reversing the bits spreads the first tries evenly, so too few segments show early.
            let index = tried.reverse_bits().unbounded_shr(usize::BITS - depth);
            match fit_segment(function, first + index as f64 * step, step) {
                Some(cubic) => segments[index] = cubic,
                None => failures += 1,
            }
            let gives_up = match depth {
                MAX_DEPTH => failures == PROBES && tried + 1 == PROBES,
                _ => failures > count / SEGMENTS_PER_FAILURE,
            };
            if gives_up {
                return None;
            }
        }
        Some(segments.into_boxed_slice())
    };
    let fitted = if first.is_finite() { (0..=MAX_DEPTH).find_map(at_depth) } else { None };
    fitted.unwrap_or_else(|| Box::new([Cubic::NONE]))
}

/// The cubic for x = `start` + t·`step`, if one is provably close enough.
fn fit_segment(function: Unary, start: f64, step: f64) -> Option<Cubic> {
    let point = Interval::point;
    // The ends and the middle have few bits, and so are exact.
    let (end, middle) = (start + step, start + step / 2.0);
    let whole = function.jet(Interval { lo: start.min(end), hi: start.max(end) }, step)?;
    let Jet([values, .., fourth]) = whole;
    if values.is_unknown() {
        return None;
    }
    let least = values.abs().lo;
    if least >= Cubic::OVERFLOW {
        return Some(Cubic([Cubic::OVERFLOW.copysign(values.lo), 0.0, 0.0, 0.0]));
    }
    // The spare hundredth covers the gap between |y| and the function's own size, the rounding of
    // y ± margin, and underflow.
    let allowed = 0.99 * Cubic::margin(least);
    // A flat tail needs no derivatives, whose bounds are loose on a very long segment.
    let zero = point(0.0);
    if let Some(constant) = choose([values, zero, zero, zero], zero, allowed) {
        return Some(constant);
    }

    // With s = t - 1/2, Taylor's theorem gives f = a₀ + a₁s + a₂s² + a₃s³ + r·s⁴ for some r in
    // `fourth`. Chebyshev's polynomial gives s⁴ = s²/4 - 1/128 + e with |e| ≤ 1/128. So most of
    // the last term moves into the cubic, for a typical r, and the error is 8 times smaller.
    let Jet([a0, a1, a2, a3, _]) = function.jet(point(middle), step)?;
    let typical = Some(fourth.lo.midpoint(fourth.hi)).filter(|r| r.is_finite()).map(point)?;
    let remainder = typical * Interval { lo: -1.0 / 128.0, hi: 1.0 / 128.0 }
        + (fourth - typical) * Interval { lo: 0.0, hi: 1.0 / 16.0 };
    let mut terms = [a0 - typical / point(128.0), a1, a2 + typical / point(4.0), a3];
    // Repeated synthetic division rewrites the cubic in powers of t.
    for done in 0..3 {
        for k in (done..3).rev() {
            terms[k] = terms[k] - terms[k + 1] * point(0.5);
        }
    }
    choose(terms, remainder, allowed)
}

/// Picks coefficients from `terms`, where the function is Σ terms[k]·tᵏ + `remainder`.
/// `None` if the computed cubic may then be off by more than `allowed`.
fn choose(terms: [Interval; 4], remainder: Interval, allowed: f64) -> Option<Cubic> {
    let point = Interval::point;
    // Some processors are slow on subnormals, so a coefficient that can't matter becomes zero.
    let negligible = Cubic::margin(0.0) * f64::EPSILON;
    let middles = terms.map(|term| term.lo.midpoint(term.hi));
    let coefficients = middles.map(|c| if c.abs() < negligible { 0.0 } else { c });
    if remainder.is_unknown() || !coefficients.iter().all(|c| c.is_finite()) {
        return None;
    }
    // As 0 ≤ t ≤ 1, each of the six roundings in Horner's rule errs by about 2^-53·Σ|c| at most.
    let horner = point(4.0 * f64::EPSILON);
    let error = terms.into_iter().zip(coefficients).fold(remainder.abs(), |error, (term, c)| {
        error + (term - point(c)).abs() + horner * point(c.abs())
    });
    (error.hi <= allowed).then_some(Cubic(coefficients))
}
