//! Looks a function up in a table of every value of a small format.

use std::sync::Arc;

use crate::engine::cpu::carrier::{Carrier, MAX_POINTS, Row, Vector, load, points, store};
use crate::engine::cpu::simd::{Lanes, Mask, Simd};
use crate::engine::functions::function_table;
use crate::number::{Rounding, Unary, Value};

pub(super) struct Lookup {
    /// The index is a value's bit pattern in the format's envelope. The length is a power of two.
    entries: Arc<[f32]>,
    smallest_normal: f32,
    fraction_bits: u32,
    /// The bit pattern after that of the largest value, or the last one of a magnitude.
    infinity: u32,
}

impl Lookup {
    /// `None` where the format is too wide for a table. The function of NaN must be NaN.
    pub fn new(function: Unary, nearest: Rounding) -> Option<Self> {
        let (entries, format) = (function_table(function, nearest)?, nearest.format.envelope());
        let after_largest = format.steps(Value::ZERO, format.limit())? as u32 + 1;
        Some(Self {
            infinity: after_largest.min(entries.len() as u32 / 2 - 1),
            entries,
            smallest_normal: format.smallest_normal()?.to_f32(),
            fraction_bits: format.fraction_bits(),
        })
    }

    #[inline(always)]
    pub fn apply<S: Simd, T: Carrier>(&self, row: &Row<S, T>, is_finite: bool) -> Row<S, T> {
        let (mut indices, mut lanes) = (*row, [T::ZERO; MAX_POINTS]);
        for x in &mut indices {
            *x = self.index::<S, T>(*x);
        }
        store::<S, T>(&indices, &mut lanes);
        // SAFETY: an index is at most `infinity` plus half the length.
        unsafe { look_up(bytemuck::cast_slice(&self.entries), &mut lanes[..points::<S, T>()]) };
        let mut results = load::<S, T>(row[0].token(), &lanes);
        if !is_finite {
            for (result, &x) in results.iter_mut().zip(row) {
                *result = x.simd_eq(x).select(*result, x);
            }
        }
        results
    }

    /// The bit pattern in the format.
    #[inline(always)]
    fn index<S: Simd, T: Carrier>(&self, x: Vector<S, T>) -> Vector<S, T> {
        let (size, normal) = (x.abs(), x.filled(T::of(self.smallest_normal.into())));
        // Adding the smallest normal value to a subnormal one is exact, and puts its bit pattern in
        // the fraction. A normal value's exponent field starts from 1, and that is then the larger.
        let doubled = size.add_bits(x.filled(T::of_bits(1 << T::FRACTION_BITS)));
        let pattern = (size + normal).max_bits(doubled).sub_bits(normal);
        let pattern = pattern.shift_right(T::FRACTION_BITS - self.fraction_bits);
        let pattern = pattern.min_bits(x.filled(T::of_bits(self.infinity.into())));
        let sign = x.filled(T::of_bits(self.entries.len() as u64 / 2));
        x.simd_lt(x.zeros()).select(pattern.or(sign), pattern)
    }
}

/// Replaces each index with its entry. This is compiled without the chosen instruction set, and so
/// without gathers, which are no faster, and on some processors are far slower.
///
/// # Safety
///
/// The bits of each lane must be below the number of entries.
#[inline(never)]
unsafe fn look_up<T: Carrier>(entries: &[u32], lanes: &mut [T]) {
    for chunk in lanes.as_chunks_mut::<16>().0 {
        for lane in chunk {
            // Integer registers have more ports to memory than vector ones.
            let bits = unsafe { *entries.get_unchecked(lane.bits() as usize) };
            *lane = match T::PARTS {
                2 => T::of_bits(bits.into()),
                _ => T::of(f32::from_bits(bits).into()),
            };
        }
    }
}
