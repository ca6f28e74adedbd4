//! The vector operations that the engine needs, on each instruction set.
//!
//! `fearless_simd` supplies AVX2, SSE2 and NEON. AVX-512 is written out here, since that crate takes
//! it only from Ice Lake on, and lacks its additions with a rounding direction.
//!
//! Vector code is `#[inline(always)]` throughout the engine, since only that carries the
//! instruction set chosen at run time into it. Code that is not inlined calls [`Simd::vectorize`].

#[cfg(target_arch = "x86_64")]
mod avx512;
mod portable;

use std::ops::{Add, BitOr, Div, Mul, Neg, Not, Sub};

use super::carrier::Carrier;

/// Proof that the processor has an instruction set.
#[derive(Clone, Copy)]
pub(crate) enum InstructionSet {
    #[cfg(target_arch = "x86_64")]
    Avx512(avx512::Avx512),
    #[cfg(target_arch = "x86_64")]
    Avx2(fearless_simd::Avx2),
    Baseline(portable::Baseline),
}

impl InstructionSet {
    /// Those of this processor, the fastest first.
    pub fn available() -> impl Iterator<Item = Self> {
        let all = [
            #[cfg(target_arch = "x86_64")]
            avx512::Avx512::detect().map(Self::Avx512),
            #[cfg(target_arch = "x86_64")]
            fearless_simd::Level::new().as_avx2().map(Self::Avx2),
            Some(Self::Baseline(portable::baseline())),
        ];
        all.into_iter().flatten()
    }

    /// The fastest, unless `EVERYFLOAT_SIMD` names another that the processor has.
    pub fn chosen() -> Self {
        let wanted = std::env::var("EVERYFLOAT_SIMD").unwrap_or_default();
        let named = Self::available().find(|set| set.name().eq_ignore_ascii_case(&wanted));
        named.or(Self::available().next()).expect("there is always a baseline")
    }

    /// Whether it has the [kernel](super::directed) for fp32 in directed modes.
    pub(super) fn directs_rounding(self) -> bool {
        !matches!(self, Self::Baseline(_))
    }

    pub fn name(self) -> &'static str {
        match self {
            #[cfg(target_arch = "x86_64")]
            Self::Avx512(_) => "AVX-512",
            #[cfg(target_arch = "x86_64")]
            Self::Avx2(_) => "AVX2",
            Self::Baseline(_) => portable::BASELINE_NAME,
        }
    }
}

/// Runs `$body` with `$simd` as the [`Simd`] of an [`InstructionSet`].
macro_rules! dispatch {
    ($set:expr, $simd:ident => $body:expr) => {
        match $set {
            #[cfg(target_arch = "x86_64")]
            InstructionSet::Avx512($simd) => vectorized!($simd, $body),
            #[cfg(target_arch = "x86_64")]
            InstructionSet::Avx2($simd) => vectorized!($simd, $body),
            InstructionSet::Baseline($simd) => vectorized!($simd, $body),
        }
    };
}

/// Compiles `$body` for the instruction set `$simd`.
macro_rules! vectorized {
    ($simd:expr, $body:expr) => {
        $crate::engine::cpu::simd::Simd::vectorize(
            $simd,
            #[inline(always)]
            || {
                $crate::engine::cpu::simd::align_frame();
                $body
            },
        )
    };
}
pub(super) use {dispatch, vectorized};

/// Aligns the caller's stack frame, and so the vectors that are spilled to it. Otherwise one may
/// straddle two pages, by the luck of a build, which costs a kernel up to a tenth of its speed.
#[inline(always)]
pub(super) fn align_frame() {
    #[repr(align(64))]
    struct CacheLine(#[expect(dead_code)] u8);
    std::hint::black_box(&mut std::mem::MaybeUninit::<CacheLine>::uninit());
}

pub(super) trait Simd: Copy + 'static {
    type Singles: Lanes<Self, f32>;
    type Doubles: Lanes<Self, f64>;

    fn vectorize<R>(self, body: impl FnOnce() -> R) -> R;
    fn widen(x: Self::Singles) -> [Self::Doubles; 2];
    fn narrow(low: Self::Doubles, high: Self::Doubles) -> Self::Singles;
    /// Cuts each value toward zero, and gives the bits of that `i32`. It must be in range.
    fn to_integers(x: Self::Singles) -> Self::Singles;
    /// Reads each lane's bits as an `i32`, and rounds it to nearest.
    fn from_integers(x: Self::Singles) -> Self::Singles;
}

/// A vector of `T`.
pub(super) trait Lanes<S: Simd, T: Carrier>:
    Copy
    + Add<Output = Self>
    + Sub<Output = Self>
    + Mul<Output = Self>
    + Mul<T, Output = Self>
    + Div<Output = Self>
    + Neg<Output = Self>
{
    const LEN: usize;
    type Mask: Mask<Self>;

    fn splat(simd: S, number: T) -> Self;
    fn token(self) -> S;
    fn load(simd: S, numbers: &[T]) -> Self;
    fn store(self, numbers: &mut [T]);

    fn abs(self) -> Self;
    fn sqrt(self) -> Self;
    fn floor(self) -> Self;
    fn ceil(self) -> Self;
    fn trunc(self) -> Self;
    fn round_ties_even(self) -> Self;
    /// What these four make of NaN differs by platform.
    fn min(self, other: Self) -> Self;
    fn max(self, other: Self) -> Self;
    fn reduce_min(self) -> T;
    fn reduce_max(self) -> T;
    /// These two are fused only where that is quick.
    fn mul_add(self, factor: Self, addend: Self) -> Self;
    fn mul_sub(self, factor: Self, subtrahend: Self) -> Self;
    /// Always fused.
    fn mul_add_precise(self, factor: Self, addend: Self) -> Self;

    /// Every comparison with NaN is false.
    fn simd_eq(self, other: Self) -> Self::Mask;
    fn simd_lt(self, other: Self) -> Self::Mask;
    fn simd_le(self, other: Self) -> Self::Mask;

    /// These take each lane's bits as an unsigned integer, and wrap around.
    fn and(self, other: Self) -> Self;
    fn or(self, other: Self) -> Self;
    fn xor(self, other: Self) -> Self;
    fn add_bits(self, other: Self) -> Self;
    fn sub_bits(self, other: Self) -> Self;
    fn min_bits(self, other: Self) -> Self;
    fn max_bits(self, other: Self) -> Self;
    fn reduce_min_bits(self) -> u64;
    fn shift_right(self, distance: u32) -> Self;
    /// Each lane by its own distance, which is below its width.
    fn shift_left_by(self, distances: Self) -> Self;
    /// Whether no bit is set in both.
    fn is_disjoint(self, other: Self) -> Self::Mask;

    /// A vector like this one, with `number` in every lane.
    #[inline(always)]
    fn filled(self, number: T) -> Self {
        Self::splat(self.token(), number)
    }

    #[inline(always)]
    fn zeros(self) -> Self {
        self.filled(T::ZERO)
    }

    /// `magnitude`, which must have no sign bit, with the sign of each lane.
    #[inline(always)]
    fn sign_onto(self, magnitude: T) -> Self {
        self.and(self.filled(-T::ZERO)).or(self.filled(magnitude))
    }

    #[inline(always)]
    fn is_finite(self) -> Self::Mask {
        self.abs().simd_lt(self.filled(T::INFINITY))
    }

    /// The sum, rounded toward zero. Finite operands must not overflow.
    #[inline(always)]
    fn add_toward_zero(self, other: Self) -> Self {
        let (sum, error) = two_sum::<S, T, Self>(self, other);
        let (is_inexact, cut) = sum.toward_zero(error);
        is_inexact.select(cut, sum)
    }

    /// The sum, rounded to odd. Rounding that to a format with two bits fewer, in any mode, gives
    /// what rounding the exact sum would (Boldo and Melquiond). Where finite operands overflow, it
    /// is infinite or the largest value.
    #[inline(always)]
    fn add_to_odd(self, other: Self) -> Self {
        let (sum, error) = two_sum::<S, T, Self>(self, other);
        sum.to_odd(error)
    }

    /// The product, rounded to odd. Its error must not underflow.
    #[inline(always)]
    fn mul_to_odd(self, other: Self) -> Self {
        let product = self * other;
        product.to_odd(self.mul_add_precise(other, -product))
    }

    /// The same for the quotient. The remainder is exact, and has the sign of the error times the divisor.
    #[inline(always)]
    fn div_to_odd(self, other: Self) -> Self {
        let quotient = self / other;
        let remainder = (-quotient).mul_add_precise(other, self);
        quotient.to_odd(remainder.xor(other.and(self.filled(-T::ZERO))))
    }

    /// Whether this rounding to nearest is inexact, and if so the rounding toward zero. `error` has the
    /// sign of what it left out, and is zero or NaN where it is to stay.
    #[inline(always)]
    fn toward_zero(self, error: Self) -> (Self::Mask, Self) {
        let overshot = self.xor(error).shift_right(T::BITS - 1);
        (self.zeros().simd_lt(error.abs()), self.sub_bits(overshot))
    }

    /// Turns such a rounding into one to odd.
    #[inline(always)]
    fn to_odd(self, error: Self) -> Self {
        let (is_inexact, cut) = self.toward_zero(error);
        is_inexact.select(cut.or(self.filled(T::of_bits(1))), self)
    }
}

/// A truth value for each lane of `V`.
pub(super) trait Mask<V>: Copy + BitOr<Output = Self> + Not<Output = Self> {
    fn select(self, yes: V, no: V) -> V;
    /// A bit for each lane, the first lowest.
    fn bits(self) -> u64;

    #[inline(always)]
    fn any(self) -> bool {
        self.bits() != 0
    }

    #[inline(always)]
    fn all(self) -> bool {
        !(!self).any()
    }
}

/// Knuth's TwoSum: the sum and its error, which is exact, or NaN where the sum is not finite.
#[inline(always)]
pub(super) fn two_sum<S: Simd, T: Carrier, V: Lanes<S, T>>(a: V, b: V) -> (V, V) {
    let sum = a + b;
    let share = sum - a;
    (sum, (a - (sum - share)) + (b - share))
}
