//! One polynomial for a short range of arguments, with a proved bound on its error.
//!
//! The ranges are *windows*: c ± r, where r is a power of two and c a multiple of r/2. They overlap,
//! so any range of values lies in a window that is less than three times as wide.

use std::collections::HashMap;
use std::sync::{LazyLock, Mutex, OnceLock, PoisonError};

use crate::number::Unary;
use crate::number::enclosure::{Interval, Jet};

const MAX_DEGREE: usize = 14;
/// A polynomial's error, beside the function's size. Halving it halves the results left in doubt.
const RELATIVE_ERROR: f64 = 1.0 / (1u64 << 41) as f64;
/// A window's radius is at least its largest value over 2 to this power. Smaller windows would need
/// a lower degree, but there would be more of them to fit.
const FINEST: i32 = 6;
/// The exponents of the least and the largest radius.
const RADII: std::ops::RangeInclusive<i32> = -132..=127;
/// The centres of one radius lie up to this many steps from zero.
const STEPS: i32 = 2 << FINEST;

/// With s = `scale`·x + `offset`, the function lies between the two values of
/// constant + `higher[0]`·s + `higher[1]`·s² + …, both exactly and as Horner's rule gives them in
/// `f64`, fused or not.
#[derive(Debug)]
pub(crate) struct Polynomial {
    /// The ends of its window. They are exact, or infinite where they lie beyond every `f32`.
    pub window: [f32; 2],
    pub scale: f64,
    pub offset: f64,
    pub constants: [f64; 2],
    pub higher: Vec<f64>,
}

type Windows = Box<[OnceLock<Option<Box<Polynomial>>>]>;

/// The polynomials of one function, each fitted on first use. They serve every format within fp32.
pub(crate) struct Polynomials {
    function: Unary,
    by_radius: Vec<OnceLock<Windows>>,
}

impl Polynomials {
    /// The whole process shares them.
    pub fn of(function: Unary) -> &'static Self {
        type All = HashMap<Unary, &'static Polynomials>;
        static ALL: LazyLock<Mutex<All>> = LazyLock::new(Mutex::default);
        let mut all = ALL.lock().unwrap_or_else(PoisonError::into_inner);
        let new = || Self { function, by_radius: RADII.map(|_| OnceLock::new()).collect() };
        all.entry(function).or_insert_with(|| Box::leak(Box::new(new())))
    }

    /// A polynomial for all of `lo` to `hi`, which are finite. `None` where the range is too wide,
    /// or lies near a kink or a pole.
    pub fn covering(&self, lo: f64, hi: f64) -> Option<&Polynomial> {
        // The centre is up to r/4 off the middle, so r must be over 2/3 of the width.
        let finest = (if -lo > hi { -lo } else { hi }) / f64::from(1 << FINEST);
        let needed = if 0.67 * (hi - lo) > finest { 0.67 * (hi - lo) } else { finest };
        let exponent = ((needed.to_bits() >> 52) as i32 - 1022).max(*RADII.start());
        let (radius, inverse) = (power_of_two(exponent), power_of_two(-exponent));
        let step = ((lo + hi) * inverse + f64::from(STEPS) + 0.5) as i32;
        let centre = f64::from(step - STEPS) * 0.5 * radius;
        let windows = self.by_radius.get((exponent - RADII.start()) as usize)?;
        let windows = windows.get_or_init(|| (-STEPS..=STEPS).map(|_| OnceLock::new()).collect());
        let fitted = windows.get(step as usize)?.get_or_init(|| fit(self.function, centre, radius));
        fitted.as_deref().filter(|_| centre - radius <= lo && hi <= centre + radius)
    }
}

#[inline(always)]
fn power_of_two(exponent: i32) -> f64 {
    f64::from_bits(((exponent + 1023) as u64) << 52)
}

/// The polynomial of the lowest degree that is provably close enough on a window.
#[cold]
fn fit(function: Unary, centre: f64, radius: f64) -> Option<Box<Polynomial>> {
    let point = Interval::point;
    let jet = |lo: f64, hi: f64| {
        let Jet(terms) = function.long_jet::<{ MAX_DEGREE + 2 }>(Interval { lo, hi }, radius)?;
        (!terms.iter().any(|term| term.is_unknown())).then_some(terms)
    };
    // The ends have few bits, and so are exact.
    let (lo, hi) = (centre - radius, centre + radius);
    let crosses_zero = lo < 0.0 && 0.0 < hi;
    if crosses_zero && !function.is_smooth_at_zero() {
        return None;
    }
    let middle = if crosses_zero { 0.0 } else { centre };
    let [[left, .., left_last], [right, .., right_last]] = [jet(lo, middle)?, jet(middle, hi)?];
    // `hard_swish` and the like have a jet on each side of a kink, but none that spans it.
    if !crosses_zero {
        jet(lo, hi)?;
    }
    let mut terms = jet(centre, centre)?;

    // Around a zero of the function, the few results that are far smaller than the rest stay in doubt.
    let sizes = left.hull(right).abs();
    let typical = sizes.lo.max(terms[0].abs().hi.max(terms[1].abs().hi) / 32.0);
    let allowed = RELATIVE_ERROR * typical.max(f32::MIN_POSITIVE.into());

    // By Taylor's theorem, the last term's range bounds all that the others leave out, for |s| ≤ 1.
    let mut error = left_last.hull(right_last).abs();
    let mut degree = MAX_DEGREE;
    // Chebyshev's polynomial of degree n, scaled to start with sⁿ, is at most 2^(1-n) in size.
    // So taking a multiple of it away lowers the degree at little cost.
    while degree > 1 {
        let cost = terms[degree].abs() * point(power_of_two(1 - degree as i32));
        if (error + cost).hi > allowed {
            break;
        }
        let (leading, mut factor) = (terms[degree], 1.0);
        for k in 1..=degree / 2 {
            // These are small integers over powers of two, and so are exact.
            let numerator = (degree - 2 * k + 2) * (degree - 2 * k + 1);
            factor = -factor * numerator as f64 / (4 * k * (degree - k)) as f64;
            terms[degree - 2 * k] = terms[degree - 2 * k] - leading * point(factor);
        }
        (error, degree) = (error + cost, degree - 1);
    }

    // Each of at most 3·14 + 1 roundings, those of s included, errs by about 2^-53·Σ|c| at most.
    // The last term allows for underflow.
    let horner = point(32.0 * f64::EPSILON);
    let middles = terms[..=degree].iter().map(|term| term.lo.midpoint(term.hi));
    // Some processors are slow on subnormals, so a coefficient that can't matter becomes zero.
    let negligible = allowed * f64::EPSILON;
    let chosen: Vec<_> = middles.map(|c| if c.abs() < negligible { 0.0 } else { c }).collect();
    if !chosen.iter().all(|c| c.abs() < 1e300) {
        return None;
    }
    let error = terms.iter().zip(&chosen).fold(error + point(negligible), |error, (&term, &c)| {
        error + (term - point(c)).abs() + horner * point(c.abs())
    });
    let constants = point(chosen[0]) + Interval { lo: -error.hi, hi: error.hi } * point(1.01);
    (error.hi <= 16.0 * allowed).then(|| {
        Box::new(Polynomial {
            window: [lo as f32, hi as f32],
            scale: 1.0 / radius,
            offset: -centre / radius,
            constants: [constants.lo, constants.hi],
            higher: chosen[1..].to_vec(),
        })
    })
}
