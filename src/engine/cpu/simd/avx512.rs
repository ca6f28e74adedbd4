//! AVX-512 as Skylake and all later processors have it.
//!
//! SAFETY, for every intrinsic in this file: it needs no feature beyond those that
//! [`Avx512::detect`] finds, and a vector can be made only from an [`Avx512`] or from other vectors.

use std::arch::x86_64::*;
use std::ops::{Add, Div, Mul, Neg, Sub};

use super::{Lanes, Mask, Simd};

#[derive(Clone, Copy)]
pub(crate) struct Avx512(());

impl Avx512 {
    pub fn detect() -> Option<Self> {
        let is_present = is_x86_feature_detected!("avx512f")
            && is_x86_feature_detected!("avx512bw")
            && is_x86_feature_detected!("avx512dq")
            && is_x86_feature_detected!("avx512vl")
            && is_x86_feature_detected!("bmi2")
            && is_x86_feature_detected!("popcnt");
        is_present.then_some(Self(()))
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Singles(__m512);

#[derive(Clone, Copy)]
pub(crate) struct Doubles(__m512d);

impl Simd for Avx512 {
    type Singles = Singles;
    type Doubles = Doubles;

    #[inline(always)]
    fn vectorize<R>(self, body: impl FnOnce() -> R) -> R {
        #[inline]
        #[target_feature(enable = "avx512f,avx512bw,avx512dq,avx512vl,bmi2,popcnt")]
        fn run<R>(body: impl FnOnce() -> R) -> R {
            body()
        }
        unsafe { run(body) }
    }

    #[inline(always)]
    fn widen(Singles(x): Singles) -> [Doubles; 2] {
        unsafe {
            let (low, high) = (_mm512_castps512_ps256(x), _mm512_extractf32x8_ps::<1>(x));
            [Doubles(_mm512_cvtps_pd(low)), Doubles(_mm512_cvtps_pd(high))]
        }
    }

    #[inline(always)]
    fn narrow(low: Doubles, high: Doubles) -> Singles {
        unsafe {
            let low = _mm512_castps256_ps512(_mm512_cvtpd_ps(low.0));
            Singles(_mm512_insertf32x8::<1>(low, _mm512_cvtpd_ps(high.0)))
        }
    }

    #[inline(always)]
    fn to_integers(x: Singles) -> Singles {
        Singles(cast(unsafe { _mm512_cvttps_epi32(x.0) }))
    }

    #[inline(always)]
    fn from_integers(x: Singles) -> Singles {
        Singles(unsafe { _mm512_cvtepi32_ps(cast(x.0)) })
    }
}

/// The same bits as another type, at no cost. Both are vectors or arrays of numbers.
#[inline(always)]
fn cast<A: Copy, B: Copy>(bits: A) -> B {
    const { assert!(size_of::<A>() == size_of::<B>()) };
    // SAFETY: the sizes are equal, and any bits are valid numbers.
    unsafe { std::mem::transmute_copy(&bits) }
}

const NEAREST: i32 = _MM_FROUND_TO_NEAREST_INT | _MM_FROUND_NO_EXC;
const DOWN: i32 = _MM_FROUND_TO_NEG_INF | _MM_FROUND_NO_EXC;
const UP: i32 = _MM_FROUND_TO_POS_INF | _MM_FROUND_NO_EXC;
const ZERO: i32 = _MM_FROUND_TO_ZERO | _MM_FROUND_NO_EXC;

/// Methods that are one intrinsic on `self` and the other vectors named.
macro_rules! vectors {
    ($($name:ident($($other:ident),*) = $intrinsic:expr;)*) => {$(
        #[inline(always)]
        fn $name(self $(, $other: Self)*) -> Self {
            Self(cast(unsafe { $intrinsic(cast(self.0) $(, cast($other.0))*) }))
        }
    )*};
}

macro_rules! comparisons {
    ($($name:ident = $intrinsic:expr;)*) => {$(
        #[inline(always)]
        fn $name(self, other: Self) -> Self::Mask {
            unsafe { $intrinsic(cast(self.0), cast(other.0)) }
        }
    )*};
}

macro_rules! operators {
    ($vector:ident: $($trait:ident $name:ident $intrinsic:ident),*) => {$(
        impl $trait for $vector {
            type Output = Self;
            vectors!($name(other) = $intrinsic;);
        }
    )*};
}

macro_rules! lanes {
    (
        $vector:ident, $float:ident, $mask:ident;
        $set:ident $blend:ident $compare:ident $disjoint:ident $round:ident $add_rounding:ident
        $shift:ident $least:ident $largest:ident $least_bits:ident;
        $($methods:tt)*
    ) => {
        impl Lanes<Avx512, $float> for $vector {
            const LEN: usize = $mask::BITS as usize;
            type Mask = $mask;

            vectors! {
                floor() = $round::<DOWN>;
                ceil() = $round::<UP>;
                trunc() = $round::<ZERO>;
                round_ties_even() = $round::<NEAREST>;
                add_toward_zero(other) = $add_rounding::<ZERO>;
                and(other) = _mm512_and_si512;
                or(other) = _mm512_or_si512;
                xor(other) = _mm512_xor_si512;
                $($methods)*
            }

            comparisons! {
                simd_eq = $compare::<_CMP_EQ_OQ>;
                simd_lt = $compare::<_CMP_LT_OQ>;
                simd_le = $compare::<_CMP_LE_OQ>;
                is_disjoint = $disjoint;
            }

            #[inline(always)]
            fn splat(_: Avx512, number: $float) -> Self {
                Self(unsafe { $set(number) })
            }

            #[inline(always)]
            fn token(self) -> Avx512 {
                Avx512(())
            }

            #[inline(always)]
            fn load(_: Avx512, numbers: &[$float]) -> Self {
                let lanes: &[$float; Self::LEN] = numbers.first_chunk().expect("a vector's worth");
                Self(cast(*lanes))
            }

            #[inline(always)]
            fn store(self, numbers: &mut [$float]) {
                *numbers.first_chunk_mut::<{ Self::LEN }>().expect("a vector's worth") = cast(self.0);
            }

            #[inline(always)]
            fn reduce_min(self) -> $float {
                unsafe { $least(self.0) }
            }

            #[inline(always)]
            fn reduce_max(self) -> $float {
                unsafe { $largest(self.0) }
            }

            #[inline(always)]
            fn reduce_min_bits(self) -> u64 {
                unsafe { $least_bits(cast(self.0)) }.into()
            }

            #[inline(always)]
            fn shift_right(self, distance: u32) -> Self {
                Self(cast(unsafe { $shift(cast(self.0), _mm_cvtsi32_si128(distance as i32)) }))
            }

            /// The sums rounded down and up are equal, or else just one of them is odd.
            #[inline(always)]
            fn add_to_odd(self, other: Self) -> Self {
                let below = Self(unsafe { $add_rounding::<DOWN>(self.0, other.0) });
                let above = Self(unsafe { $add_rounding::<UP>(self.0, other.0) });
                below.is_disjoint(self.filled($float::from_bits(1))).select(above, below)
            }
        }

        impl Mask<$vector> for $mask {
            #[inline(always)]
            fn select(self, yes: $vector, no: $vector) -> $vector {
                $vector(unsafe { $blend(self, no.0, yes.0) })
            }

            #[inline(always)]
            fn bits(self) -> u64 {
                self.into()
            }
        }

        impl Mul<$float> for $vector {
            type Output = Self;

            #[inline(always)]
            fn mul(self, factor: $float) -> Self {
                self * self.filled(factor)
            }
        }

        impl Neg for $vector {
            type Output = Self;

            #[inline(always)]
            fn neg(self) -> Self {
                self.xor(self.filled(-0.0))
            }
        }
    };
}

operators!(Singles: Add add _mm512_add_ps, Sub sub _mm512_sub_ps, Mul mul _mm512_mul_ps, Div div _mm512_div_ps);
lanes! {
    Singles, f32, u16;
    _mm512_set1_ps _mm512_mask_blend_ps _mm512_cmp_ps_mask _mm512_testn_epi32_mask
    _mm512_roundscale_ps _mm512_add_round_ps _mm512_srl_epi32
    _mm512_reduce_min_ps _mm512_reduce_max_ps _mm512_reduce_min_epu32;
    abs() = _mm512_abs_ps;
    sqrt() = _mm512_sqrt_ps;
    min(other) = _mm512_min_ps;
    max(other) = _mm512_max_ps;
    mul_add(factor, addend) = _mm512_fmadd_ps;
    mul_add_precise(factor, addend) = _mm512_fmadd_ps;
    mul_sub(factor, subtrahend) = _mm512_fmsub_ps;
    shift_left_by(distances) = _mm512_sllv_epi32;
    add_bits(other) = _mm512_add_epi32;
    sub_bits(other) = _mm512_sub_epi32;
    min_bits(other) = _mm512_min_epu32;
    max_bits(other) = _mm512_max_epu32;
}

operators!(Doubles: Add add _mm512_add_pd, Sub sub _mm512_sub_pd, Mul mul _mm512_mul_pd, Div div _mm512_div_pd);
lanes! {
    Doubles, f64, u8;
    _mm512_set1_pd _mm512_mask_blend_pd _mm512_cmp_pd_mask _mm512_testn_epi64_mask
    _mm512_roundscale_pd _mm512_add_round_pd _mm512_srl_epi64
    _mm512_reduce_min_pd _mm512_reduce_max_pd _mm512_reduce_min_epu64;
    abs() = _mm512_abs_pd;
    sqrt() = _mm512_sqrt_pd;
    min(other) = _mm512_min_pd;
    max(other) = _mm512_max_pd;
    mul_add(factor, addend) = _mm512_fmadd_pd;
    mul_add_precise(factor, addend) = _mm512_fmadd_pd;
    mul_sub(factor, subtrahend) = _mm512_fmsub_pd;
    shift_left_by(distances) = _mm512_sllv_epi64;
    add_bits(other) = _mm512_add_epi64;
    sub_bits(other) = _mm512_sub_epi64;
    min_bits(other) = _mm512_min_epu64;
    max_bits(other) = _mm512_max_epu64;
}
