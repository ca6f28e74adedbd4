//! Operations on a few rows: converting, joining and choosing.
//!
//! As with neurons, a quick way in the carrier comes first. It leaves a result that is not finite
//! wherever it might be wrong, and the row is then done again in `f64`.

use fearless_simd::prelude::*;

use super::carrier::{Carrier, Row, VECTORS, Vector, odd_sum, splat, surely_finite};
use super::nearest::Nearest;
use super::quantized::Saturating;
use super::rounder::Rounder;
use super::rows::View;
use crate::number::{Binary, Mode, Rounding};
use crate::program::Zip;

/// Rounds any value of the carrier to a format.
pub(super) struct Converter<T> {
    saturating: Option<Saturating<T>>,
    quick: Option<Nearest<T>>,
    general: Rounder,
}

impl<T: Carrier> Converter<T> {
    pub fn new(rounding: Rounding) -> Self {
        let (p, m) = (rounding.format.fraction_bits(), T::FORMAT.fraction_bits());
        let is_quick = rounding.mode == Mode::Even && p + 2 <= m;
        Self {
            saturating: Saturating::new(rounding),
            quick: is_quick.then(|| Nearest::new(rounding)),
            general: Rounder::new(rounding),
        }
    }

    #[inline(always)]
    pub fn apply<S: Simd>(&self, source: &Row<S, T>) -> Row<S, T> {
        let mut row = *source;
        if let Some(saturating) = self.saturating {
            for x in &mut row {
                *x = saturating.round::<S>(*x);
            }
            return row;
        }
        if let Some(nearest) = self.quick {
            for x in &mut row {
                *x = nearest.convert::<S>(*x);
            }
            if surely_finite::<S, T>(row) {
                return row;
            }
        }
        for part in 0..T::PARTS {
            let mut wide = T::widen::<S>(source, part);
            self.general.round::<S>(&mut wide);
            T::narrow::<S>(&wide, part, &mut row);
        }
        row
    }
}

pub(super) struct Zipper<T> {
    zip: Zip,
    quick: Option<Nearest<T>>,
    general: Rounder,
}

impl<T: Carrier> Zipper<T> {
    pub fn new(zip: Zip) -> Self {
        let Zip { rounding, operands, .. } = zip;
        let (p, m) = (rounding.format.fraction_bits(), T::FORMAT.fraction_bits());
        // With operands of the format and 2P + 3 ≤ M, rounding a sum, a product or a quotient first
        // to the carrier and then to the format gives what one rounding would (Figueroa).
        let rounds_once =
            rounding.format == T::FORMAT || (rounding.format.contains(operands) && 2 * p + 3 <= m);
        let quick = (rounding.mode == Mode::Even && rounds_once).then(|| Nearest::new(rounding));
        Self { zip, quick, general: Rounder::new(rounding) }
    }

    #[inline(always)]
    pub fn length(&self) -> usize {
        self.zip.length
    }

    /// Joins the rows in the slots `sources`.
    #[inline(always)]
    pub fn apply<S: Simd>(&self, sources: &[u32], rows: View<S, T>) -> Row<S, T> {
        let mut row = *rows.of(sources[0]);
        if !self.zip.operator.rounds() {
            for &source in &sources[1..] {
                exactly::<S, T>(&mut row, self.zip.operator, rows.of(source));
            }
            return row;
        }
        if let Some(nearest) = self.quick {
            for &source in &sources[1..] {
                if nearest.is_carrier {
                    quickly::<S, T, true>(&mut row, self.zip.operator, rows.of(source), nearest);
                } else {
                    quickly::<S, T, false>(&mut row, self.zip.operator, rows.of(source), nearest);
                }
            }
            if surely_finite::<S, T>(row) {
                return row;
            }
        }
        self.apply_in_f64::<S>(sources, rows)
    }

    /// Unless the format is fp64, operands and results have at most 24 bits. So a product is exact,
    /// and a sum is rounded to odd. A quotient that is no boundary between results lies at least
    /// 2^-49 of its size away from one, so in `f64` it stays on the same side, in every mode.
    #[inline(always)]
    fn apply_in_f64<S: Simd>(&self, sources: &[u32], rows: View<S, T>) -> Row<S, T> {
        let mut row = *rows.of(sources[0]);
        for part in 0..T::PARTS {
            let mut left = T::widen::<S>(rows.of(sources[0]), part);
            for &source in &sources[1..] {
                let right = T::widen::<S>(rows.of(source), part);
                for (a, &b) in left.iter_mut().zip(&right) {
                    *a = match self.zip.operator {
                        Binary::Add if !self.general.is_native() => odd_sum::<S, f64>(*a, b),
                        Binary::Sub if !self.general.is_native() => odd_sum::<S, f64>(*a, -b),
                        operator => arithmetic::<S, f64>(*a, operator, b),
                    };
                }
                self.general.round::<S>(&mut left);
            }
            T::narrow::<S>(&left, part, &mut row);
        }
        row
    }
}

/// The carrier's own result of an operator that rounds.
#[inline(always)]
fn arithmetic<S: Simd, T: Carrier>(
    a: Vector<S, T>,
    operator: Binary,
    b: Vector<S, T>,
) -> Vector<S, T> {
    match operator {
        Binary::Add => a + b,
        Binary::Sub => a - b,
        Binary::Mul => a * b,
        // Adding zero turns a divisor of -0 into +0.
        Binary::Div => a / (b + T::default()),
        _ => a.simd_lt(T::default()).select(a * b, a),
    }
}

/// Replaces `left` with the rounded results, which are right wherever they are finite.
#[inline(always)]
fn quickly<S: Simd, T: Carrier, const IS_CARRIER: bool>(
    left: &mut Row<S, T>,
    operator: Binary,
    right: &Row<S, T>,
    nearest: Nearest<T>,
) {
    // A loop for each operator, so that none has a branch in it.
    macro_rules! each {
        ($operator:expr, $right_scale:expr) => {
            for (a, &b) in left.iter_mut().zip(right) {
                *a = if IS_CARRIER {
                    arithmetic::<S, T>(*a, $operator, b)
                } else {
                    let scaled =
                        arithmetic::<S, T>(*a * nearest.scale, $operator, b * $right_scale);
                    nearest.round::<S>(scaled) * nearest.unscale
                };
            }
        };
    }
    let one = T::from(true);
    match operator {
        Binary::Add => each!(Binary::Add, nearest.scale),
        Binary::Sub => each!(Binary::Sub, nearest.scale),
        Binary::Mul => each!(Binary::Mul, one),
        Binary::Div => each!(Binary::Div, one),
        _ => each!(Binary::PRelu, one),
    }
    nearest.flush_unscaled::<S>(left);
}

/// Replaces `left` with the results of an operator that chooses or compares.
#[inline(always)]
fn exactly<S: Simd, T: Carrier>(left: &mut Row<S, T>, operator: Binary, right: &Row<S, T>) {
    let zero = Vector::<S, T>::splat(left[0].token(), T::default());
    let one = zero + T::from(true);
    for (a, &b) in left.iter_mut().zip(right) {
        // Every comparison with NaN is false, which keeps a NaN on the left, but not on the right.
        *a = match operator {
            Binary::Min => (b.simd_lt(*a) | !b.simd_eq(b)).select(b, *a),
            Binary::Max => (b.simd_gt(*a) | !b.simd_eq(b)).select(b, *a),
            Binary::Less => a.simd_lt(b).select(one, zero),
            Binary::LessOrEqual => a.simd_le(b).select(one, zero),
            _ => a.simd_eq(b).select(one, zero),
        };
    }
}

/// The second of three rows where the first is not zero, and otherwise the third.
#[inline(always)]
pub(super) fn select<S: Simd, T: Carrier>(sources: &[u32], rows: View<S, T>) -> Row<S, T> {
    let (condition, yes, no) = (rows.of(sources[0]), rows.of(sources[1]), rows.of(sources[2]));
    let mut row = splat(condition[0].token(), T::default());
    for i in 0..VECTORS {
        row[i] = condition[i].simd_eq(T::default()).select(no[i], yes[i]);
    }
    row
}
