//! Looks a function up in a table of every value of a small format.

use std::sync::Arc;

use fearless_simd::prelude::*;

use crate::engine::cpu::carrier::VECTORS;
use crate::engine::functions::function_table;
use crate::number::{Rounding, Unary, Value};

pub(super) struct Lookup {
    /// The index is a value's bit pattern in the format. The length is a power of two.
    entries: Arc<[f32]>,
    smallest_normal: f32,
    /// The fraction bits that `f32` has and the format lacks.
    shift: u32,
    /// The bit pattern after that of the largest value.
    infinity: u32,
}

impl Lookup {
    /// `None` where the format is too wide for a table. The function of NaN must be NaN.
    pub fn new(function: Unary, nearest: Rounding) -> Option<Self> {
        let (entries, format) = (function_table(function, nearest)?, nearest.format);
        Some(Self {
            entries,
            smallest_normal: format.smallest_normal()?.to_f32(),
            shift: 23 - format.fraction_bits(),
            infinity: format.steps(Value::ZERO, format.limit())? as u32 + 1,
        })
    }

    #[inline(always)]
    pub fn apply<S: Simd>(&self, simd: S, xs: &[S::f32s], results: &mut [S::f32s]) {
        let mut indices = [S::u32s::splat(simd, 0); VECTORS];
        for (&x, index) in xs.iter().zip(&mut indices) {
            *index = self.index::<S>(x);
        }
        // The mask changes no index. It lets the compiler drop the bounds checks.
        let entries = &*self.entries;
        let Some(mask) = entries.len().checked_sub(1) else { return };
        for ((&x, index), result) in xs.iter().zip(&indices).zip(results) {
            let found = S::f32s::from_fn(
                simd,
                #[inline(always)]
                |lane| entries[index[lane] as usize & mask],
            );
            *result = x.is_nan().select(x, found);
        }
    }

    #[inline(always)]
    fn index<S: Simd>(&self, x: S::f32s) -> S::u32s {
        let (size, normal) = (x.abs(), self.smallest_normal);
        // Adding the smallest normal value to a subnormal one is exact, and puts its bit pattern in
        // the fraction. A normal value's exponent field starts from 1.
        let lifted =
            size.simd_lt(normal).select((size + normal).to_bits(), size.to_bits() + (1 << 23));
        let pattern = ((lifted - normal.to_bits()) >> self.shift).min(self.infinity);
        let sign = (x.to_bits().cast_signed() >> 31).cast_unsigned();
        pattern | (sign & (self.entries.len() / 2) as u32)
    }
}
