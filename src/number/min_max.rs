//! The minimum and maximum of two `f64` for inner loops.
//!
//! Each is one instruction, where `f64::min` and `f64::max` must also look for NaN.

/// The larger of two numbers, or `b` if either is NaN.
#[inline(always)]
pub(crate) fn larger(a: f64, b: f64) -> f64 {
    if a > b { a } else { b }
}

/// The smaller of two numbers, or `b` if either is NaN.
#[inline(always)]
pub(crate) fn smaller(a: f64, b: f64) -> f64 {
    if a < b { a } else { b }
}
