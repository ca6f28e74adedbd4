//! A function of each value in a row.

use std::sync::Arc;

use fearless_simd::prelude::*;

use super::carrier::{Carrier, MAX_POINTS, Row, Vector, load, points, store};
use super::ranks::Ranks;
use crate::engine::table::function_table;
use crate::number::{Rounding, Unary};

pub(super) struct Function {
    function: Unary,
    nearest: Rounding,
    table: Option<Table>,
}

struct Table {
    entries: Arc<[f32]>,
    ranks: Ranks,
    infinity: u64,
}

impl Function {
    pub fn new(function: Unary, nearest: Rounding) -> Self {
        let is_direct = matches!(function, Unary::Relu | Unary::Step);
        let entries = if is_direct { None } else { function_table(function, nearest) };
        let table = entries.map(|entries| {
            let ranks = Ranks::new(nearest.format);
            Table { entries, ranks, infinity: ranks.rank(nearest.format.limit().to_f64()) + 1 }
        });
        Self { function, nearest, table }
    }

    /// The row holds values of the format, which may be infinite or NaN, and zeros of either sign.
    #[inline(always)]
    pub fn apply<S: Simd, T: Carrier>(&self, mut row: Row<S, T>) -> Row<S, T> {
        let simd = row[0].token();
        let zero = Vector::<S, T>::splat(simd, T::default());
        match self.function {
            Unary::Relu => {
                for x in &mut row {
                    *x = x.simd_lt(zero).select(zero, *x);
                }
            }
            Unary::Step => {
                for x in &mut row {
                    *x = x.simd_ge(zero).select(zero + T::from(true), zero);
                }
            }
            _ => {
                let mut lanes = [T::default(); MAX_POINTS];
                store::<S, T>(&row, &mut lanes);
                self.apply_to_lanes(&mut lanes[..points::<S, T>()]);
                row = load(simd, &lanes);
            }
        }
        row
    }

    #[inline(never)]
    fn apply_to_lanes<T: Carrier>(&self, lanes: &mut [T]) {
        if let Some(table) = &self.table {
            for lane in lanes {
                *lane = T::of(table.look_up((*lane).into()).into());
            }
        } else {
            // Neighbouring points often have equal values, as where a bias absorbs tiny inputs.
            for equal in lanes.chunk_by_mut(|a, b| a == b) {
                let x: f64 = equal[0].into();
                equal.fill(T::of(self.function.rounded(x.into(), &self.nearest).to_f64()));
            }
        }
    }
}

/// ReLU, for finite values only: what `max` makes of NaN differs by platform.
#[inline(always)]
pub(super) fn rectify<S: Simd, T: Carrier>(mut row: Row<S, T>) -> Row<S, T> {
    let zero = Vector::<S, T>::splat(row[0].token(), T::default());
    for x in &mut row {
        *x = x.max(zero);
    }
    row
}

impl Table {
    #[inline]
    fn look_up(&self, x: f64) -> f32 {
        if x.is_nan() {
            return f32::NAN;
        }
        let sign = if x < 0.0 { self.entries.len() / 2 } else { 0 };
        self.entries[sign + self.ranks.rank(x.abs()).min(self.infinity) as usize]
    }
}
