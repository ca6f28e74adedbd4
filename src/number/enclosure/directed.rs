//! `f64` operations rounded down or up, and so exact wherever the result is an `f64`.
//!
//! Each takes the nearest result, and steps to its neighbour if that lies on the wrong side.

use crate::number::{Format, Mode, Rounding};

/// The largest `f64` that is at most `a` + `b`.
#[inline]
pub(super) fn add_down(a: f64, b: f64) -> f64 {
    let sum = a + b;
    // The sum less the larger term is exact, so one test is true if the sum was rounded up. The
    // other subtraction may round, but rounding is monotonic and can't make its test true wrongly.
    if (sum - a > b) | (sum - b > a) { sum.next_down() } else { sum }
}

#[inline]
pub(crate) fn add_up(a: f64, b: f64) -> f64 {
    -add_down(-a, -b)
}

/// The largest `f64` that is at most `a` - `b`.
#[inline]
pub(crate) fn sub_down(a: f64, b: f64) -> f64 {
    add_down(a, -b)
}

/// The smallest `f64` that is at least `a` - `b`.
#[inline]
pub(crate) fn sub_up(a: f64, b: f64) -> f64 {
    add_up(a, -b)
}

/// An infinity stands for a large finite number, so its product with zero is zero.
#[inline]
pub(super) fn mul_down(a: f64, b: f64) -> f64 {
    let product = a * b;
    // Within these sizes, no step of Dekker's product overflows or loses a bit to underflow.
    if (1e-270..1e290).contains(&product.abs()) && a.abs() < 1e290 && b.abs() < 1e290 {
        let ((a1, a0), (b1, b0)) = (halves(a), halves(b));
        let error = (a1 * b1 - product) + a1 * b0 + a0 * b1 + a0 * b0;
        if error < 0.0 { product.next_down() } else { product }
    } else if a == 0.0 || b == 0.0 {
        0.0
    } else {
        extreme_mul_down(a, b)
    }
}

#[cold]
fn extreme_mul_down(a: f64, b: f64) -> f64 {
    Rounding::new(Format::FP64, Mode::Down).mul(a.into(), b.into()).to_f64()
}

/// Veltkamp's split into two parts of 26 bits.
#[inline]
fn halves(x: f64) -> (f64, f64) {
    let spread = x * f64::from((1 << 27) + 1);
    let high = spread - (spread - x);
    (high, x - high)
}

#[inline]
pub(crate) fn mul_up(a: f64, b: f64) -> f64 {
    -mul_down(-a, b)
}

/// `b` must be above zero. It may be infinite only where `a` is finite and not negative.
#[inline]
pub(super) fn div_down(a: f64, b: f64) -> f64 {
    let quotient = a / b;
    if mul_up(quotient, b) > a { quotient.next_down() } else { quotient }
}

#[inline]
pub(super) fn div_up(a: f64, b: f64) -> f64 {
    -div_down(-a, b)
}

pub(super) fn sqrt_down(x: f64) -> f64 {
    let root = x.sqrt();
    if mul_up(root, root) > x { root.next_down() } else { root }
}

pub(super) fn sqrt_up(x: f64) -> f64 {
    let root = x.sqrt();
    if mul_down(root, root) < x { root.next_up() } else { root }
}
