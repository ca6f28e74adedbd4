//! Fits cubics and quintics to a function, and proves their error bounds in interval arithmetic.

use super::Cubic;
use crate::number::enclosure::{Interval, Jet};
use crate::number::{Unary, Value};

/// A binade has at most 2 to this power of segments, which is enough for the tail of GELU.
const MAX_DEPTH: u32 = 14;
/// A binade is cut until at most one segment in this many has no cubic, or no quintic. A kink
/// spoils its own segment however short that is, and so does a zero of the function for a cubic.
const CUBICS_PER_FAILURE: usize = 256;
const QUINTICS_PER_FAILURE: usize = 2048;
/// At the greatest depth, a binade is given up if none of this many segments can be fitted.
const PROBES: usize = 16;
/// Beside the function's size, what a quintic leaves out of its series is at most 2^-46. Its whole
/// error is mostly near that, but may reach 2^-34 where the intervals of a formula are loose.
const QUINTIC_TRUNCATION: f64 = 1.0 / (1u64 << 46) as f64;
const QUINTIC_ERROR: f64 = 1.0 / (1u64 << 34) as f64;

/// On a segment as [`Cubics`](super::Cubics) has them, the function is within `error` of the exact
/// c₀ + c₁·t + … + c₅·t⁵. Where it overflows fp32 throughout, that is ±[`Cubic::OVERFLOW`].
#[derive(Clone, Copy, Debug)]
pub(crate) struct Quintic {
    pub coefficients: [f64; 6],
    pub error: f64,
}

#[cold]
pub(super) fn fit_cubics(function: Unary, binade: usize) -> Box<[Cubic]> {
    let fit = |start, step| fit_cubic(function, start, step);
    let segments = fit_binade(binade, CUBICS_PER_FAILURE, fit);
    segments.into_iter().map(|cubic| cubic.unwrap_or(Cubic::NONE)).collect()
}

/// The segments of a binade. They leave about a hundredth as many results open as cubics do.
pub(crate) fn fit_quintics(function: Unary, binade: usize) -> Vec<Option<Quintic>> {
    fit_binade(binade, QUINTICS_PER_FAILURE, |start, step| fit_quintic(function, start, step))
}

/// The fewest equal segments that cover the binade with this sign and exponent. `fit` takes the
/// start of one and its signed length.
fn fit_binade<T: Copy>(
    binade: usize,
    segments_per_failure: usize,
    fit: impl Fn(f64, f64) -> Option<T>,
) -> Vec<Option<T>> {
    let (is_negative, exponent) = (binade >= 256, binade as i32 % 256);
    let first = f64::from(f32::from_bits((binade as u32) << 23));
    let width = Value::power_of_two(exponent.max(1) - 127).with_sign(is_negative).to_f64();
    let at_depth = |depth: u32| {
        let count = 1usize << depth;
        let step = width / count as f64;
        let mut segments = vec![None; count];
        let mut failures = 0;
        for tried in 0..count {
            // Reversing the bits spreads the first tries evenly, so too few segments show early.
            let index = tried.reverse_bits().unbounded_shr(usize::BITS - depth);
            segments[index] = fit(first + index as f64 * step, step);
            failures += usize::from(segments[index].is_none());
            let gives_up = match depth {
                MAX_DEPTH => failures == PROBES && tried + 1 == PROBES,
                _ => failures > count / segments_per_failure,
            };
            if gives_up {
                return None;
            }
        }
        Some(segments)
    };
    let fitted = if first.is_finite() { (0..=MAX_DEPTH).find_map(at_depth) } else { None };
    fitted.unwrap_or_else(|| vec![None])
}

/// The cubic for x = `start` + t·`step`, if one is provably close enough.
fn fit_cubic(function: Unary, start: f64, step: f64) -> Option<Cubic> {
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
    let close_enough = |terms, remainder| {
        let (coefficients, error) = choose(terms, remainder)?;
        // As 0 ≤ t ≤ 1, each of the six roundings in Horner's rule errs by about 2^-53·Σ|c| at most.
        let horner = |error, c: f64| error + point(4.0 * f64::EPSILON) * point(c.abs());
        (coefficients.into_iter().fold(error, horner).hi <= allowed).then_some(Cubic(coefficients))
    };
    if let Some(constant) = close_enough([values, zero, zero, zero], zero) {
        return Some(constant);
    }

    // With s = t - 1/2, Taylor's theorem gives f = a₀ + a₁s + a₂s² + a₃s³ + r·s⁴ for some r in
    // `fourth`. Chebyshev's polynomial gives s⁴ = s²/4 - 1/128 + e with |e| ≤ 1/128. So most of
    // the last term moves into the cubic, for a typical r, and the error is 8 times smaller.
    let Jet([a0, a1, a2, a3, _]) = function.jet(point(middle), step)?;
    let typical = Some(fourth.lo.midpoint(fourth.hi)).filter(|r| r.is_finite()).map(point)?;
    let remainder = typical * Interval { lo: -1.0 / 128.0, hi: 1.0 / 128.0 }
        + (fourth - typical) * Interval { lo: 0.0, hi: 1.0 / 16.0 };
    let terms = [a0 - typical / point(128.0), a1, a2 + typical / point(4.0), a3];
    close_enough(from_the_start(terms), remainder)
}

/// The same for a quintic.
fn fit_quintic(function: Unary, start: f64, step: f64) -> Option<Quintic> {
    let (point, end) = (Interval::point, start + step);
    let range = Interval { lo: start.min(end), hi: start.max(end) };
    let Jet([values, .., seventh]) = function.long_jet::<8>(range, step)?;
    if values.is_unknown() {
        return None;
    }
    let Interval { lo: least, hi: most } = values.abs();
    if least >= Cubic::OVERFLOW {
        let coefficients = [Cubic::OVERFLOW.copysign(values.lo), 0.0, 0.0, 0.0, 0.0, 0.0];
        return Some(Quintic { coefficients, error: 0.0 });
    }
    // Around a zero of the function, the few results that are far smaller than the rest stay open.
    let size = least.max(most / 64.0).max(Cubic::ERROR_FLOOR);
    let within = |share: f64, (coefficients, error): (_, Interval)| {
        (error.hi <= share * size).then_some(Quintic { coefficients, error: error.hi })
    };
    let mut flat = [point(0.0); 6];
    flat[0] = values;
    let flat = choose(flat, point(0.0)).filter(|_| size.is_finite())?;
    if let Some(constant) = within(QUINTIC_TRUNCATION, flat) {
        return Some(constant);
    }

    // With s = t - 1/2, f = a₀ + a₁s + … + a₆s⁶ + r·s⁷ for some r in `seventh`. Chebyshev's
    // polynomial gives s⁶ = 3s⁴/8 - 9s²/256 + 1/2048 + e with |e| ≤ 1/2048.
    let Jet([a0, a1, a2, a3, a4, a5, a6, _]) =
        function.long_jet(point(start + step / 2.0), step)?;
    let either_way = |size: f64| Interval { lo: -size, hi: size };
    let remainder = a6 * either_way(1.0 / 2048.0) + seventh * either_way(1.0 / 128.0);
    let [a0, a2, a4] = [(a0, 1.0 / 2048.0), (a2, -9.0 / 256.0), (a4, 3.0 / 8.0)]
        .map(|(term, share)| term + a6 * point(share));
    let fitted = choose(from_the_start([a0, a1, a2, a3, a4, a5]), remainder)?;
    within(QUINTIC_ERROR, fitted).filter(|_| remainder.abs().hi <= QUINTIC_TRUNCATION * size)
}

/// Rewrites a polynomial in t - 1/2 as one in t, by repeated synthetic division.
fn from_the_start<const N: usize>(mut terms: [Interval; N]) -> [Interval; N] {
    for done in 0..N - 1 {
        for k in (done..N - 1).rev() {
            terms[k] = terms[k] - terms[k + 1] * Interval::point(0.5);
        }
    }
    terms
}

/// Picks coefficients from `terms`, where the function is Σ terms[k]·tᵏ + `remainder`, and bounds
/// the error of their exact polynomial.
fn choose<const N: usize>(
    terms: [Interval; N],
    remainder: Interval,
) -> Option<([f64; N], Interval)> {
    // Some processors are slow on subnormals, so a coefficient that can't matter becomes zero.
    let negligible = Cubic::margin(0.0) * f64::EPSILON;
    let middles = terms.map(|term| term.lo.midpoint(term.hi));
    let coefficients = middles.map(|c| if c.abs() < negligible { 0.0 } else { c });
    if remainder.is_unknown() || !coefficients.iter().all(|c| c.is_finite()) {
        return None;
    }
    let add = |error, (term, c): (Interval, f64)| error + (term - Interval::point(c)).abs();
    Some((coefficients, terms.into_iter().zip(coefficients).fold(remainder.abs(), add)))
}
