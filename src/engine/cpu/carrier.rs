//! The hardware floats that carry values of narrower formats, and rows of them.

use std::ops::{Mul, Neg, Sub};

use super::simd::{Lanes, Mask, Simd};
use crate::engine::Values;
use crate::number::{Format, Value};

/// Enough independent sums to hide the latency of one, and few enough to stay in 16 registers.
pub(super) const VECTORS: usize = 8;

pub(super) type Vector<S, T> = <T as Carrier>::Vector<S>;

/// One value for each point of a block.
pub(super) type Row<S, T> = [Vector<S, T>; VECTORS];

/// The most points in a block: a row of `f32` under AVX-512.
pub(super) const MAX_POINTS: usize = 16 * VECTORS;

/// One bit for each point of a block.
pub(super) type PointSet = u128;

pub(super) trait Carrier:
    Copy
    + PartialOrd
    + Into<f64>
    + Mul<Output = Self>
    + Sub<Output = Self>
    + Neg<Output = Self>
    + 'static
{
    type Vector<S: Simd>: Lanes<S, Self>;

    const FORMAT: Format;
    const ZERO: Self;
    const INFINITY: Self;
    const BITS: u32 = 8 * size_of::<Self>() as u32;
    /// M, the number of fraction bits.
    const FRACTION_BITS: u32;
    /// The number of rows of `f64` that a row widens to.
    const PARTS: usize = size_of::<f64>() / size_of::<Self>();

    fn of(number: f64) -> Self;
    /// Takes the low bits.
    fn of_bits(bits: u64) -> Self;
    fn bits(self) -> u64;
    fn widen<S: Simd>(row: &Row<S, Self>, part: usize) -> Row<S, f64>;
    fn narrow<S: Simd>(wide: &Row<S, f64>, part: usize, row: &mut Row<S, Self>);
    fn into_values(numbers: Vec<Self>, format: Format) -> Values;
    /// For values of fp32. A row of `f64` has half as many points, which then come twice.
    fn to_singles<S: Simd>(row: &Row<S, Self>) -> Row<S, f32>;
    fn of_singles<S: Simd>(row: Row<S, f32>) -> Row<S, Self>;

    /// Adds the whole part of `x` to a `count`, which starts as zeros. That is exact below 2^31.
    fn count_whole<S: Simd>(count: Vector<S, Self>, x: Vector<S, Self>) -> Vector<S, Self>;
    /// The value of a count, rounded toward zero.
    fn counted<S: Simd>(count: Vector<S, Self>) -> Vector<S, Self>;
}

impl Carrier for f32 {
    type Vector<S: Simd> = S::Singles;

    const FORMAT: Format = Format::FP32;
    const ZERO: Self = 0.0;
    const INFINITY: Self = Self::INFINITY;
    const FRACTION_BITS: u32 = 23;

    #[inline(always)]
    fn of(number: f64) -> Self {
        number as Self
    }

    #[inline(always)]
    fn of_bits(bits: u64) -> Self {
        Self::from_bits(bits as u32)
    }

    #[inline(always)]
    fn bits(self) -> u64 {
        self.to_bits().into()
    }

    #[inline(always)]
    fn widen<S: Simd>(row: &Row<S, Self>, part: usize) -> Row<S, f64> {
        let mut wide = splat::<S, f64>(row[0].token(), 0.0);
        for i in 0..VECTORS / 2 {
            [wide[2 * i], wide[2 * i + 1]] = S::widen(row[part * VECTORS / 2 + i]);
        }
        wide
    }

    #[inline(always)]
    fn narrow<S: Simd>(wide: &Row<S, f64>, part: usize, row: &mut Row<S, Self>) {
        for i in 0..VECTORS / 2 {
            row[part * VECTORS / 2 + i] = S::narrow(wide[2 * i], wide[2 * i + 1]);
        }
    }

    fn into_values(numbers: Vec<Self>, _: Format) -> Values {
        Values::Narrow(numbers)
    }

    #[inline(always)]
    fn to_singles<S: Simd>(row: &Row<S, Self>) -> Row<S, f32> {
        *row
    }

    #[inline(always)]
    fn of_singles<S: Simd>(row: Row<S, f32>) -> Row<S, Self> {
        row
    }

    #[inline(always)]
    fn count_whole<S: Simd>(count: S::Singles, x: S::Singles) -> S::Singles {
        count.add_bits(S::to_integers(x))
    }

    #[inline(always)]
    fn counted<S: Simd>(count: S::Singles) -> S::Singles {
        // Each part has few enough bits to convert exactly.
        let low = count.and(count.filled(Self::from_bits(0xff)));
        S::from_integers(count.xor(low)).add_toward_zero(S::from_integers(low))
    }
}

impl Carrier for f64 {
    type Vector<S: Simd> = S::Doubles;

    const FORMAT: Format = Format::FP64;
    const ZERO: Self = 0.0;
    const INFINITY: Self = Self::INFINITY;
    const FRACTION_BITS: u32 = 52;

    #[inline(always)]
    fn of(number: f64) -> Self {
        number
    }

    #[inline(always)]
    fn of_bits(bits: u64) -> Self {
        Self::from_bits(bits)
    }

    #[inline(always)]
    fn bits(self) -> u64 {
        self.to_bits()
    }

    #[inline(always)]
    fn widen<S: Simd>(row: &Row<S, Self>, _: usize) -> Row<S, f64> {
        *row
    }

    #[inline(always)]
    fn narrow<S: Simd>(wide: &Row<S, f64>, _: usize, row: &mut Row<S, Self>) {
        *row = *wide;
    }

    fn into_values(numbers: Vec<Self>, format: Format) -> Values {
        if format.is_narrow() {
            Values::Narrow(numbers.iter().map(|&number| number as f32).collect())
        } else {
            Values::Wide(numbers.into_iter().map(Value::from).collect())
        }
    }

    #[inline(always)]
    fn to_singles<S: Simd>(row: &Row<S, Self>) -> Row<S, f32> {
        let mut singles = splat::<S, f32>(row[0].token(), 0.0);
        f32::narrow::<S>(row, 0, &mut singles);
        f32::narrow::<S>(row, 1, &mut singles);
        singles
    }

    #[inline(always)]
    fn of_singles<S: Simd>(row: Row<S, f32>) -> Row<S, Self> {
        f32::widen::<S>(&row, 0)
    }

    #[inline(always)]
    fn count_whole<S: Simd>(count: S::Doubles, x: S::Doubles) -> S::Doubles {
        count + x.trunc()
    }

    #[inline(always)]
    fn counted<S: Simd>(count: S::Doubles) -> S::Doubles {
        count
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
    let mut row = splat(simd, T::ZERO);
    for (i, vector) in row.iter_mut().enumerate() {
        *vector = Lanes::load(simd, &numbers[i * Vector::<S, T>::LEN..]);
    }
    row
}

#[inline(always)]
pub(super) fn store<S: Simd, T: Carrier>(row: &Row<S, T>, numbers: &mut [T]) {
    for (i, vector) in row.iter().enumerate() {
        vector.store(&mut numbers[i * Vector::<S, T>::LEN..]);
    }
}

/// Joins a row's vectors by a method, in a tree, which has less latency than a chain.
macro_rules! reduce {
    ($row:expr, $join:ident) => {{
        let [a, b, c, d, e, f, g, h] = $row;
        a.$join(b).$join(c.$join(d)).$join(e.$join(f).$join(g.$join(h)))
    }};
}
pub(super) use reduce;

/// 2^⌊log2 |x|⌋, or `least` if that is more. Infinities and NaN give infinity.
#[inline(always)]
pub(super) fn binade<S: Simd, T: Carrier>(x: Vector<S, T>, least: T) -> Vector<S, T> {
    x.and(x.filled(T::INFINITY)).max(x.filled(least))
}

/// Zero where the magnitude is below `least`. NaN stays.
#[inline(always)]
pub(super) fn flush<S: Simd, T: Carrier>(x: Vector<S, T>, least: T) -> Vector<S, T> {
    x.abs().simd_lt(x.filled(least)).select(x.zeros(), x)
}

/// False if any value is infinite or NaN, and also if some are near the carrier's largest.
#[inline(always)]
pub(super) fn surely_finite<S: Simd, T: Carrier>(row: Row<S, T>) -> bool {
    use std::ops::Add;
    reduce!(row, add).is_finite().all()
}

/// Tests many rows at once, at a third of the cost of [`surely_finite`] on each.
pub(super) struct FinitenessTest<S: Simd, T: Carrier>([Vector<S, T>; 2]);

impl<S: Simd, T: Carrier> FinitenessTest<S, T> {
    #[inline(always)]
    pub fn new(simd: S) -> Self {
        // Starting from one keeps the sums clear of subnormals, on which some processors are slow.
        Self([Lanes::splat(simd, T::of(1.0)); 2])
    }

    /// No product or sum with an infinity or NaN is finite.
    #[inline(always)]
    pub fn add(&mut self, [a, b, c, d, e, f, g, h]: Row<S, T>) {
        let [left, right] = self.0;
        self.0 = [a.mul_add(b, c.mul_add(d, left)), e.mul_add(f, g.mul_add(h, right))];
    }

    /// False if any value was infinite or NaN, and also if some were very large.
    #[inline(always)]
    pub fn passes(self) -> bool {
        (self.0[0] + self.0[1]).is_finite().all()
    }
}

#[inline(always)]
pub(super) fn non_finite<S: Simd, T: Carrier>(row: &Row<S, T>) -> PointSet {
    let mut points = 0;
    for (i, vector) in row.iter().enumerate() {
        points |= PointSet::from((!vector.is_finite()).bits()) << (i * Vector::<S, T>::LEN);
    }
    points
}
