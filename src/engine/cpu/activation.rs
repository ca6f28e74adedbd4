//! Activations of a row of finished sums.

use std::sync::Arc;

use fearless_simd::prelude::*;

use super::carrier::{Carrier, MAX_POINTS, Row, Vector, load, points, store};
use super::ranks::Ranks;
use crate::engine::reference::activate;
use crate::engine::table::activation_table;
use crate::model::Activation;
use crate::number::{Arithmetic, Rounding};

pub(super) struct Activator {
    activation: Activation,
    nearest: Rounding,
    table: Option<Table>,
}

struct Table {
    entries: Arc<[f32]>,
    ranks: Ranks,
    infinity: u64,
}

impl Activator {
    pub fn new(activation: Activation, arithmetic: &Arithmetic) -> Self {
        let table = activation_table(activation, arithmetic).map(|entries| {
            let ranks = Ranks::new(arithmetic.format());
            Table { entries, ranks, infinity: ranks.rank(arithmetic.format().limit().to_f64()) + 1 }
        });
        Self { activation, nearest: arithmetic.nearest(), table }
    }

    /// `finite` promises that no sum is infinite or NaN.
    #[inline(always)]
    pub fn apply<S: Simd, T: Carrier>(&self, mut row: Row<S, T>, finite: bool) -> Row<S, T> {
        let simd = row[0].token();
        let zero = Vector::<S, T>::splat(simd, T::default());
        match self.activation {
            Activation::None => {}
            Activation::Relu if finite => row = rectify::<S, T>(row),
            Activation::Relu => {
                for sum in &mut row {
                    *sum = sum.simd_lt(zero).select(zero, *sum);
                }
            }
            Activation::Step => {
                for sum in &mut row {
                    *sum = sum.simd_ge(zero).select(zero + T::from(true), zero);
                }
            }
            Activation::Tanh | Activation::Sigmoid => {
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
            // Neighbouring points often have equal sums, as where a bias absorbs tiny inputs.
            for equal in lanes.chunk_by_mut(|a, b| a == b) {
                let sum: f64 = equal[0].into();
                equal.fill(T::of(activate(self.activation, sum.into(), &self.nearest).to_f64()));
            }
        }
    }
}

/// ReLU, for finite sums only: what `max` makes of NaN differs by platform.
#[inline(always)]
pub(super) fn rectify<S: Simd, T: Carrier>(mut row: Row<S, T>) -> Row<S, T> {
    let zero = Vector::<S, T>::splat(row[0].token(), T::default());
    for sum in &mut row {
        *sum = sum.max(zero);
    }
    row
}

impl Table {
    #[inline]
    fn look_up(&self, sum: f64) -> f32 {
        if sum.is_nan() {
            return f32::NAN;
        }
        let sign = if sum < 0.0 { self.entries.len() / 2 } else { 0 };
        self.entries[sign + self.ranks.rank(sum.abs()).min(self.infinity) as usize]
    }
}
