//! Quick and correctly rounded functions in fp64, from a Taylor polynomial for each short segment.
//!
//! The constant and the slope are held to about 100 and 70 bits, as pairs of `f64`. A segment is so
//! short that the other terms are small, and need only `f64`'s own precision.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock, Mutex, OnceLock, PoisonError};

use crate::number::enclosure::{Interval, Jet};
use crate::number::{Format, Mode, Rounding, Unary, Value};

/// A binade has 2 to this power of segments.
const DEPTH: u32 = 8;
const DEGREE: usize = 9;
/// The slope comes from the function at this power of two of a segment's radius from its centre.
const SLOPE_STEP: i32 = -30;
/// Magnitudes of results and arguments stay within this and its reciprocal, far from underflow.
const LEAST: f64 = 1e-200;
/// Fitting a segment takes about as long as this many results by the reference.
const USES_WORTH_A_FIT: u8 = 4;

/// With s = (x - centre)/radius, the function is within `error` of
/// `constant` + `slope`·s + s²·(`higher[0]` + `higher[1]`·s + …), as [`Segment::rounded`] adds it up.
struct Segment {
    constant: [f64; 2],
    slope: [f64; 2],
    higher: [f64; DEGREE - 1],
    error: f64,
}

#[derive(Default)]
struct Slot {
    uses: std::sync::atomic::AtomicU8,
    segment: OnceLock<Option<Box<Segment>>>,
}

/// The segments of one function, each fitted once it has been asked for a few times.
pub(crate) struct Segments {
    function: Unary,
    /// By the top twelve bits of an `f64`.
    binades: Vec<OnceLock<Box<[Slot]>>>,
}

impl Segments {
    /// The whole process shares them.
    pub fn of(function: Unary) -> Arc<Self> {
        static ALL: LazyLock<Mutex<HashMap<Unary, Arc<Segments>>>> = LazyLock::new(Mutex::default);
        let mut all = ALL.lock().unwrap_or_else(PoisonError::into_inner);
        let new = || Self { function, binades: (0..1 << 12).map(|_| OnceLock::new()).collect() };
        Arc::clone(all.entry(function).or_insert_with(|| Arc::new(new())))
    }

    /// The function, rounded to nearest in fp64. It is a normal value, far from overflow. `None`
    /// where the rounding is in doubt, or there is no polynomial.
    #[inline(always)]
    pub fn rounded(&self, x: f64) -> Option<f64> {
        use std::sync::atomic::Ordering::Relaxed;
        let (bits, below) = (x.to_bits(), 52 - DEPTH);
        let slots = self.binades[(bits >> 52) as usize]
            .get_or_init(|| (0..1 << DEPTH).map(|_| Slot::default()).collect());
        let slot = &slots[(bits >> below) as usize % (1 << DEPTH)];
        if slot.segment.get().is_none() && slot.uses.fetch_add(1, Relaxed) < USES_WORTH_A_FIT {
            return None;
        }
        let centre = f64::from_bits(bits >> below << below | 1 << (below - 1));
        let radius = f64::from_bits(bits & f64::INFINITY.to_bits()) / f64::from(2 << DEPTH);
        let segment = slot.segment.get_or_init(|| fit(self.function, centre, radius));
        segment.as_ref()?.rounded((x - centre) / radius)
    }
}

impl Segment {
    /// `s` is exact, and at most 1 in size.
    #[inline(always)]
    fn rounded(&self, s: f64) -> Option<f64> {
        let curve = self.higher.iter().rfold(0.0, |sum, &c| s.mul_add(sum, c));
        // The largest product and the largest sum are exact as pairs. The constant is the larger.
        let product = self.slope[0] * s;
        let sum = self.constant[0] + product;
        let lost = (self.constant[0] - sum + product) + self.slope[0].mul_add(s, -product);
        let rest = s.mul_add(s.mul_add(curve, self.slope[1]), lost + self.constant[1]);
        let [below, above] = [sum + (rest - self.error), sum + (rest + self.error)];
        (below == above).then_some(below)
    }
}

#[cold]
fn fit(function: Unary, centre: f64, radius: f64) -> Option<Box<Segment>> {
    let (point, is_moderate) = (Interval::point, |x: f64| (LEAST..1.0 / LEAST).contains(&x.abs()));
    is_moderate(centre).then_some(())?;
    let range = Interval { lo: centre - radius, hi: centre + radius };
    let Jet(whole) = function.long_jet::<{ DEGREE + 2 }>(range, radius)?;
    let Jet(terms) = function.long_jet::<{ DEGREE + 2 }>(point(centre), radius)?;
    if whole.iter().chain(&terms).any(|term| term.is_unknown()) || !is_moderate(whole[0].abs().lo) {
        return None;
    }

    let precise = Rounding::new(Format::FP128, Mode::Even);
    let step = Value::from(radius).scaled(SLOPE_STEP);
    let [before, value, after] = [-step, Value::ZERO, step]
        .map(|step| function.rounded(precise.add(centre.into(), step), &precise));
    let pair =
        |value: Value| [value.to_f64(), precise.add(value, (-value.to_f64()).into()).to_f64()];
    let constant = pair(value);
    let slope = pair(precise.add(after, -before).scaled(-SLOPE_STEP - 1));
    if !(is_moderate(constant[0]) && slope[0].abs() <= constant[0].abs()) {
        return None;
    }

    // The slope is off by the roundings of two values to 113 bits, and by a term in the step's square.
    // Twice the former also covers the tails of the pairs, and the roundings of the parts as small.
    let scale = |exponent: i32| point(Value::power_of_two(exponent).to_f64());
    let mut error = whole[0].abs() * scale(-112 - SLOPE_STEP)
        + whole[3].abs() * scale(2 * SLOPE_STEP)
        + whole[DEGREE + 1].abs();
    let higher = std::array::from_fn(|k| {
        let (term, roundings) = (terms[k + 2], point(k as f64 + 5.0));
        let chosen = term.lo.midpoint(term.hi);
        error = error + (term - point(chosen)).abs() + roundings * scale(-53) * point(chosen.abs());
        chosen
    });
    let error = (error * point(1.01)).hi;
    error.is_finite().then(|| Box::new(Segment { constant, slope, higher, error }))
}
