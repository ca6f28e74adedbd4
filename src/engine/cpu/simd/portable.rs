//! The instruction sets that `fearless_simd` supplies.

use fearless_simd::prelude::*;
#[cfg(target_arch = "x86_64")]
use fearless_simd::{Avx2, f32x8, f64x4, i32x8};
use fearless_simd::{ExtractToken, f32x4, f64x2, i32x4};

pub(super) use self::platform::{BASELINE_NAME, Baseline, baseline};

#[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
mod platform {
    pub type Baseline = fearless_simd::Sse2;
    pub const BASELINE_NAME: &str = "SSE2";

    pub fn baseline() -> Baseline {
        fearless_simd::Level::new().as_sse2().expect("Rust's x86 targets have SSE2")
    }
}

#[cfg(target_arch = "aarch64")]
mod platform {
    pub type Baseline = fearless_simd::Neon;
    pub const BASELINE_NAME: &str = "NEON";

    pub fn baseline() -> Baseline {
        fearless_simd::Level::new().as_neon().expect("Rust's aarch64 targets have NEON")
    }
}

#[cfg(not(any(target_arch = "x86", target_arch = "x86_64", target_arch = "aarch64")))]
mod platform {
    pub type Baseline = fearless_simd::Fallback;
    pub const BASELINE_NAME: &str = "scalars";

    pub fn baseline() -> Baseline {
        Baseline::new()
    }
}

/// Methods that the crate has under the same name.
macro_rules! forward {
    ($trait:ident: $($name:ident($($other:ident),*) -> $result:ty),*) => {$(
        #[inline(always)]
        fn $name(self $(, $other: Self)*) -> $result {
            $trait::$name(self $(, $other)*)
        }
    )*};
}

macro_rules! on_bits {
    ($($name:ident = |$a:ident, $b:ident| $result:expr;)*) => {$(
        #[inline(always)]
        fn $name(self, other: Self) -> Self {
            let ($a, $b) = (self.to_bits(), other.to_bits());
            Self::from_bits($result)
        }
    )*};
}

macro_rules! lanes {
    ($simd:ident, $vector:ident, $float:ident, $mask:ident) => {
        impl super::Lanes<$simd, $float> for $vector<$simd> {
            const LEN: usize = size_of::<Self>() / size_of::<$float>();
            type Mask = fearless_simd::$mask<$simd>;

            forward!(SimdBase:
                abs() -> Self, min(other) -> Self, max(other) -> Self,
                reduce_min() -> $float, reduce_max() -> $float,
                simd_eq(other) -> fearless_simd::$mask<$simd>,
                simd_lt(other) -> fearless_simd::$mask<$simd>,
                simd_le(other) -> fearless_simd::$mask<$simd>
            );
            forward!(SimdFloat:
                sqrt() -> Self, floor() -> Self, ceil() -> Self, trunc() -> Self,
                round_ties_even() -> Self, mul_add(factor, addend) -> Self,
                mul_sub(factor, subtrahend) -> Self, mul_add_precise(factor, addend) -> Self
            );
            on_bits! {
                and = |a, b| a & b;
                or = |a, b| a | b;
                xor = |a, b| a ^ b;
                shift_left_by = |a, b| a << b;
                add_bits = |a, b| a + b;
                sub_bits = |a, b| a - b;
                min_bits = |a, b| a.min(b);
                max_bits = |a, b| a.max(b);
            }

            #[inline(always)]
            fn splat(simd: $simd, number: $float) -> Self {
                SimdBase::splat(simd, number)
            }

            #[inline(always)]
            fn token(self) -> $simd {
                ExtractToken::token(&self)
            }

            #[inline(always)]
            fn load(simd: $simd, numbers: &[$float]) -> Self {
                Self::from_slice(simd, &numbers[..<Self as SimdBase<_>>::LEN])
            }

            #[inline(always)]
            fn store(self, numbers: &mut [$float]) {
                self.store_slice(&mut numbers[..<Self as SimdBase<_>>::LEN]);
            }

            #[inline(always)]
            fn reduce_min_bits(self) -> u64 {
                self.to_bits().reduce_min().into()
            }

            #[inline(always)]
            fn shift_right(self, distance: u32) -> Self {
                Self::from_bits(self.to_bits() >> distance)
            }

            #[inline(always)]
            fn is_disjoint(self, other: Self) -> fearless_simd::$mask<$simd> {
                (self.to_bits() & other.to_bits()).simd_eq(0)
            }
        }

        impl super::Mask<$vector<$simd>> for fearless_simd::$mask<$simd> {
            #[inline(always)]
            fn select(self, yes: $vector<$simd>, no: $vector<$simd>) -> $vector<$simd> {
                Select::select(self, yes, no)
            }

            #[inline(always)]
            fn bits(self) -> u64 {
                self.to_bitmask()
            }

            #[inline(always)]
            fn any(self) -> bool {
                self.any_true()
            }
        }
    };
}

macro_rules! instruction_set {
    ($simd:ident: $singles:ident $mask32:ident, $doubles:ident $mask64:ident, $integers:ident) => {
        lanes!($simd, $singles, f32, $mask32);
        lanes!($simd, $doubles, f64, $mask64);

        impl super::Simd for $simd {
            type Singles = $singles<Self>;
            type Doubles = $doubles<Self>;

            #[inline(always)]
            fn vectorize<R>(self, body: impl FnOnce() -> R) -> R {
                Simd::vectorize(self, body)
            }

            #[inline(always)]
            fn widen(x: Self::Singles) -> [Self::Doubles; 2] {
                x.widen().into()
            }

            #[inline(always)]
            fn narrow(low: Self::Doubles, high: Self::Doubles) -> Self::Singles {
                low.narrow(high)
            }

            #[inline(always)]
            fn to_integers(x: Self::Singles) -> Self::Singles {
                x.to_int::<$integers<Self>>().bitcast()
            }

            #[inline(always)]
            fn from_integers(x: Self::Singles) -> Self::Singles {
                x.bitcast::<$integers<Self>>().to_float()
            }
        }
    };
}

instruction_set!(Baseline: f32x4 mask32x4, f64x2 mask64x2, i32x4);
#[cfg(target_arch = "x86_64")]
instruction_set!(Avx2: f32x8 mask32x8, f64x4 mask64x4, i32x8);
