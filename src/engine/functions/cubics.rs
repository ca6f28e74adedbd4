//! Piecewise cubics that come provably close to a function on every `f32`.
//!
//! They give correctly rounded results in every format within fp32. An engine evaluates the cubic,
//! and rounds both ends of the interval that [`Cubic::margin`] puts around its value. If they round
//! alike, that is the result. Otherwise, for about one point in 6,000 in fp32, and where a segment
//! has no cubic, the engine must ask [`Unary::rounded`].

use std::collections::HashMap;
use std::sync::{Arc, LazyLock, Mutex, OnceLock, PoisonError};

use super::fit::fit_cubics;
use crate::number::Unary;

/// The coefficients of y = c₀ + c₁·t + c₂·t² + c₃·t³, where t runs from 0 to 1 along a segment.
///
/// The function is within [`Self::margin`] of y. That holds for the exact y, and for the y that
/// Horner's rule gives in `f64`, fused or not. It leaves room to round y ± margin to `f64` too.
/// The exception is a segment where the function overflows fp32 throughout. Its cubic is the
/// constant ±[`Self::OVERFLOW`], which rounds as the function does.
#[derive(Clone, Copy, Debug)]
#[repr(align(32))]
pub(crate) struct Cubic(pub [f64; 4]);

impl Cubic {
    /// 2^-37. Halving it halves the points that are left open, and takes a fifth more segments.
    pub const RELATIVE_ERROR: f64 = 1.0 / (1u64 << 37) as f64;
    /// Below the normal values of fp32, the error no longer shrinks with the result.
    pub const ERROR_FLOOR: f64 = f32::MIN_POSITIVE as f64;
    /// 2^129.
    pub const OVERFLOW: f64 = 4.0 * (1u128 << 127) as f64;
    /// Stands for a segment with no cubic: one outside the domain, or with a kink, a pole or a
    /// zero in it, or where the function varies too fast. Its y is NaN, which equals nothing.
    pub const NONE: Self = Self([f64::NAN; 4]);

    /// The bound on the error, where the cubic's value is `y`.
    pub fn margin(y: f64) -> f64 {
        Self::RELATIVE_ERROR * y.abs().max(Self::ERROR_FLOOR)
    }
}

/// The cubics of one function. They serve every format and rounding.
///
/// The top nine bits of an `f32`, its sign and exponent, name its *binade*. Each binade is cut into
/// n equal segments, where n is a power of two up to 2^14. With m the 23 bits of the fraction,
/// m·n/2^23 has the segment as its whole part and t as its fractional part. So t rises with the
/// magnitude. The subnormals and zero of each sign are a binade like any other.
///
/// Infinities and NaN have no cubic. Nor do `Relu`, `Step`, `Abs`, `Neg`, `Sign`, `Floor`, `Ceil`
/// and `Round`, which engines compute directly.
pub(crate) struct Cubics {
    function: Unary,
    binades: [OnceLock<Box<[Cubic]>>; Self::BINADES],
}

impl Cubics {
    pub const BINADES: usize = 512;

    /// The cubics of `function`, which the whole process shares. Nothing is fitted yet.
    pub fn of(function: Unary) -> Arc<Self> {
        static ALL: LazyLock<Mutex<HashMap<Unary, Arc<Cubics>>>> = LazyLock::new(Mutex::default);
        let mut all = ALL.lock().unwrap_or_else(PoisonError::into_inner);
        let new = || Arc::new(Self { function, binades: [const { OnceLock::new() }; _] });
        Arc::clone(all.entry(function).or_insert_with(new))
    }

    /// The segments of a binade, which are fitted on first use.
    #[inline(always)]
    pub fn binade(&self, index: usize) -> &[Cubic] {
        self.binades[index].get_or_init(|| fit_cubics(self.function, index))
    }

    /// The value at `x` of its segment's cubic.
    #[inline(always)]
    pub fn evaluate(&self, x: f32) -> f64 {
        const FRACTION: u32 = (1 << 23) - 1;
        let segments = self.binade(x.to_bits() as usize >> 23);
        let position = u64::from(x.to_bits() & FRACTION) * segments.len() as u64;
        let Cubic([c0, c1, c2, c3]) = segments[(position >> 23) as usize];
        let t = f64::from(position as u32 & FRACTION) / f64::from(FRACTION + 1);
        ((c3 * t + c2) * t + c1) * t + c0
    }
}
