//! The hardware floats that carry values of narrower formats, and rows of them.

use fearless_simd::prelude::*;

use crate::engine::Values;
use crate::number::{Format, Value};

/// Enough independent sums to hide the latency of one, and few enough to stay in 16 registers.
pub(super) const VECTORS: usize = 8;

pub(super) type Vector<S, T> = <T as SimdFloatElement>::Native<S>;

/// One value for each point of a block.
pub(super) type Row<S, T> = [Vector<S, T>; VECTORS];

/// The most points in a block: a row of `f32` under AVX-512.
pub(super) const MAX_POINTS: usize = 16 * VECTORS;

pub(super) trait Carrier: SimdFloatElement + Into<f64> {
    const FORMAT: Format;
    const INFINITY: Self;
    /// The value whose bits are the integer 1.
    const SMALLEST: Self;
    /// The number of rows of `f64` that a row widens to.
    const PARTS: usize = size_of::<f64>() / size_of::<Self>();

    fn of(number: f64) -> Self;
    fn widen<S: Simd>(row: &Row<S, Self>, part: usize) -> Row<S, f64>;
    fn narrow<S: Simd>(wide: &Row<S, f64>, part: usize, row: &mut Row<S, Self>);
    /// Has `map` fill in a result for each value of a row, in `f32`. The format must be narrow.
    fn map_singles<S: Simd>(
        row: &Row<S, Self>,
        map: impl FnOnce(&[S::f32s], &mut [S::f32s]),
    ) -> Row<S, Self>;
    fn into_values(numbers: Vec<Self>, format: Format) -> Values;
}

impl Carrier for f32 {
    const FORMAT: Format = Format::FP32;
    const INFINITY: Self = Self::INFINITY;
    const SMALLEST: Self = Self::from_bits(1);

    #[inline(always)]
    fn of(number: f64) -> Self {
        number as Self
    }

    #[inline(always)]
    fn widen<S: Simd>(row: &Row<S, Self>, part: usize) -> Row<S, f64> {
        let mut wide = splat::<S, f64>(row[0].token(), 0.0);
        for i in 0..VECTORS / 2 {
            (wide[2 * i], wide[2 * i + 1]) = row[part * VECTORS / 2 + i].widen();
        }
        wide
    }

    #[inline(always)]
    fn narrow<S: Simd>(wide: &Row<S, f64>, part: usize, row: &mut Row<S, Self>) {
        for i in 0..VECTORS / 2 {
            row[part * VECTORS / 2 + i] = wide[2 * i].narrow(wide[2 * i + 1]);
        }
    }

    #[inline(always)]
    fn map_singles<S: Simd>(
        row: &Row<S, Self>,
        map: impl FnOnce(&[S::f32s], &mut [S::f32s]),
    ) -> Row<S, Self> {
        let mut results = splat::<S, f32>(row[0].token(), 0.0);
        map(row, &mut results);
        results
    }

    fn into_values(numbers: Vec<Self>, _: Format) -> Values {
        Values::Narrow(numbers)
    }
}

impl Carrier for f64 {
    const FORMAT: Format = Format::FP64;
    const INFINITY: Self = Self::INFINITY;
    const SMALLEST: Self = Self::from_bits(1);

    #[inline(always)]
    fn of(number: f64) -> Self {
        number
    }

    #[inline(always)]
    fn widen<S: Simd>(row: &Row<S, Self>, _: usize) -> Row<S, f64> {
        *row
    }

    #[inline(always)]
    fn narrow<S: Simd>(wide: &Row<S, f64>, _: usize, row: &mut Row<S, Self>) {
        *row = *wide;
    }

    #[inline(always)]
    fn map_singles<S: Simd>(
        row: &Row<S, Self>,
        map: impl FnOnce(&[S::f32s], &mut [S::f32s]),
    ) -> Row<S, Self> {
        let [mut singles, mut results] = [splat::<S, f32>(row[0].token(), 0.0); 2];
        f32::narrow::<S>(row, 0, &mut singles);
        map(&singles[..VECTORS / 2], &mut results[..VECTORS / 2]);
        f32::widen::<S>(&results, 0)
    }

    fn into_values(numbers: Vec<Self>, format: Format) -> Values {
        if format.is_narrow() {
            Values::Narrow(numbers.iter().map(|&number| number as f32).collect())
        } else {
            Values::Wide(numbers.into_iter().map(Value::from).collect())
        }
    }
}

/// The number of points in a block.
pub(super) const fn points<S: Simd, T: Carrier>() -> usize {
    VECTORS * Vector::<S, T>::LEN
}

pub(super) fn power_of_two<T: Carrier>(exponent: i32) -> T {
    T::of(Value::power_of_two(exponent).to_f64())
}

#[inline(always)]
pub(super) fn splat<S: Simd, T: Carrier>(simd: S, number: T) -> Row<S, T> {
    [Vector::<S, T>::splat(simd, number); VECTORS]
}

#[inline(always)]
pub(super) fn load<S: Simd, T: Carrier>(simd: S, numbers: &[T]) -> Row<S, T> {
    let (mut row, lanes) = (splat(simd, T::default()), Vector::<S, T>::LEN);
    for (i, vector) in row.iter_mut().enumerate() {
        *vector = SimdBase::from_slice(simd, &numbers[i * lanes..][..lanes]);
    }
    row
}

#[inline(always)]
pub(super) fn store<S: Simd, T: Carrier>(row: &Row<S, T>, numbers: &mut [T]) {
    let lanes = Vector::<S, T>::LEN;
    for (i, vector) in row.iter().enumerate() {
        vector.store_slice(&mut numbers[i * lanes..][..lanes]);
    }
}

/// Joins a row's vectors in a tree, which has less latency than a chain.
#[inline(always)]
pub(super) fn reduce<V>([a, b, c, d, e, f, g, h]: [V; VECTORS], join: impl Fn(V, V) -> V) -> V {
    join(join(join(a, b), join(c, d)), join(join(e, f), join(g, h)))
}

/// 2^⌊log2 |x|⌋, or `least` if that is more. Infinities and NaN give infinity.
#[inline(always)]
pub(super) fn binade<S: Simd, T: Carrier>(x: Vector<S, T>, least: T) -> Vector<S, T> {
    let exponent_field = Vector::<S, T>::splat(x.token(), T::INFINITY).to_bits();
    Vector::<S, T>::from_bits(x.to_bits() & exponent_field).max(least)
}

/// Zero where the magnitude is below `least`. NaN stays.
#[inline(always)]
pub(super) fn flush<S: Simd, T: Carrier>(x: Vector<S, T>, least: T) -> Vector<S, T> {
    x.abs().simd_lt(least).select(Vector::<S, T>::splat(x.token(), T::default()), x)
}

/// `a` + `b`, rounded to odd. Rounding that to a format with two bits fewer, in any mode, gives
/// what rounding the exact sum would (Boldo and Melquiond).
#[inline(always)]
pub(super) fn odd_sum<S: Simd, T: Carrier>(a: Vector<S, T>, b: Vector<S, T>) -> Vector<S, T> {
    // Knuth's TwoSum. The error is exact, or NaN where the sum is not finite.
    let sum = a + b;
    let share = sum - a;
    let error = (a - (sum - share)) + (b - share);
    let overshot = (sum.to_bits() ^ error.to_bits()) >> (T::BITS as u32 - 1);
    let last_bit = Vector::<S, T>::splat(a.token(), T::SMALLEST).to_bits();
    let odd = Vector::<S, T>::from_bits((sum.to_bits() - overshot) | last_bit);
    error.abs().simd_gt(T::default()).select(odd, sum)
}

/// False if any value is infinite or NaN, and also if some are near the carrier's largest.
#[inline(always)]
pub(super) fn surely_finite<S: Simd, T: Carrier>(row: Row<S, T>) -> bool {
    let total = reduce(
        row,
        #[inline(always)]
        |a, b| a + b,
    );
    total.is_finite().all_true()
}
