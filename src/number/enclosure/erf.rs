//! The error function in `f64`, from Taylor polynomials whose coefficients are computed precisely.

use std::sync::OnceLock;

use super::big_interval::{BigInterval, integer};
use super::dyadic::Dyadic;
use super::{Interval, series, transcendental};
use crate::number::{Format, Mode, Rounding};

/// Centres stand 2^-4 apart.
const SPACING_BITS: i32 = 4;
const PER_UNIT: usize = 1 << SPACING_BITS;
/// From here on, 1 - erf x < 2^-53.
const END: usize = 6;
const TERMS: usize = 12;
/// Bounds the error of a slope. As |erf'| < 3.1 within 1 of the real line, coefficient n is below
/// 3.1/(n + 1), and with |h| ≤ 2^-5 the terms left out come to less than 2^-61. The first
/// coefficient and the last addition each err by 2^-53, and all else by less than 2^-54.
const SLOPE_ERROR: f64 = 2.0 * f64::EPSILON;

/// erf(centre + h) = `value` + h·(`slope[0]` + `slope[1]`·h + …).
struct Piece {
    value: Interval,
    slope: [f64; TERMS],
}

impl Piece {
    fn new(index: usize) -> Self {
        let centre = BigInterval::point(Dyadic::new(index, -SPACING_BITS), 128);
        let float = |x: &Dyadic, mode| x.to_value(&Rounding::new(Format::FP64, mode)).to_f64();
        // The coefficients of g = erf' follow from g' = -2x·g.
        let gauss = transcendental::exp(-(&centre * &centre)).scaled(1) / series::pi(128).sqrt();
        let (mut before, mut current) = (integer(0), gauss);
        let slope = std::array::from_fn(|n| {
            let coefficient = &current / integer(n + 1);
            let next = -(&centre * &current + &before).scaled(1) / integer(n + 1);
            before = std::mem::replace(&mut current, next);
            float(&coefficient.lo, Mode::Even)
        });
        let BigInterval { lo, hi, .. } = transcendental::erf(centre);
        Self { value: Interval { lo: float(&lo, Mode::Down), hi: float(&hi, Mode::Up) }, slope }
    }
}

pub(super) fn erf(x: f64) -> Interval {
    static PIECES: [OnceLock<Piece>; END * PER_UNIT + 1] = [const { OnceLock::new() }; _];
    if x < 0.0 {
        return -erf(-x);
    }
    if x >= END as f64 {
        return Interval { lo: 1f64.next_down(), hi: 1.0 };
    }
    let index = (x * PER_UNIT as f64).round() as usize;
    let piece = PIECES[index].get_or_init(|| Piece::new(index));
    // Exact, as x is within a factor of two of any centre but zero.
    let h = x - index as f64 / PER_UNIT as f64;
    let slope = piece.slope.iter().rfold(0.0, |sum, coefficient| sum * h + coefficient);
    let slope = Interval::point(slope) + Interval { lo: -SLOPE_ERROR, hi: SLOPE_ERROR };
    (piece.value + slope * Interval::point(h)).clipped(0.0, 1.0)
}
