//! Operations on a few rows: converting, snapping, joining and choosing.
//!
//! As with neurons, a quick way for ties to even comes first. It leaves a result that is not finite
//! wherever it might be wrong, and the row is then done again with a [`Rounder`].

use super::carrier::{Carrier, Row, VECTORS, Vector, splat, surely_finite};
use super::nearest::Nearest;
use super::prepare::Task;
use super::rounder::Rounder;
use super::rows::Rows;
use super::simd::{Lanes, Mask, Simd, vectorized};
use crate::number::{Binary, Format, Mode, Overflow, Rounding};
use crate::program::Zip;

/// Rounds any value of the carrier to a format.
pub(super) struct Converter<T> {
    quick: Option<Nearest<T>>,
    /// Where the carrier is the format, or has the two spare bits that rounding in it takes.
    own: Option<Rounder<T>>,
    wide: Rounder<f64>,
}

impl<T: Carrier> Converter<T> {
    pub fn new(rounding: Rounding) -> Self {
        let has_room = rounding.format.fraction_bits() + 2 <= T::FRACTION_BITS;
        // A quantizer's values fill the top binade, where the quick way gives up.
        let is_quick = rounding.mode == Mode::Even && rounding.overflow != Overflow::Saturate;
        Self {
            quick: (has_room && is_quick).then(|| Nearest::new(rounding)),
            own: Some(Rounder::new(rounding)).filter(|own| has_room || own.is_native),
            wide: Rounder::new(rounding),
        }
    }

    #[inline(never)]
    pub fn run<S: Simd>(&self, simd: S, task: &Task<T>, rows: &mut Rows<S, T>) {
        vectorized!(simd, {
            for (slot, &source) in (task.first_slot..).zip(&task.sources) {
                rows.set(slot, self.apply::<S>(rows.of(source)), task.detail);
            }
        });
    }

    #[inline(always)]
    pub fn apply<S: Simd>(&self, source: &Row<S, T>) -> Row<S, T> {
        if let Some(nearest) = self.quick {
            let mut row = *source;
            nearest.convert::<S>(&mut row);
            if surely_finite::<S, T>(row) {
                return row;
            }
        }
        let mut row = *source;
        match &self.own {
            Some(own) => own.round::<S>(&mut row),
            None => {
                for part in 0..T::PARTS {
                    let mut wide = T::widen::<S>(source, part);
                    self.wide.round::<S>(&mut wide);
                    T::narrow::<S>(&wide, part, &mut row);
                }
            }
        }
        row
    }
}

/// For [`Operation::Snap`](crate::program::Operation::Snap). Dividing and multiplying by a power of
/// two is exact in `f64`.
pub(super) struct Snapper<T> {
    /// Where the carrier has two spare bits, and the quotients that it can't hold round to zero anyway.
    own: Option<Rounder<T>>,
    wide: Rounder<f64>,
}

impl<T: Carrier> Snapper<T> {
    pub fn new(element: Rounding) -> Self {
        let fits = element.format.fraction_bits() + 2 <= T::FRACTION_BITS
            && element.format.last_place() - 1 > T::FORMAT.emin();
        Self { own: fits.then(|| Rounder::new(element)), wide: Rounder::new(element) }
    }

    #[inline(never)]
    pub fn run<S: Simd>(&self, simd: S, task: &Task<T>, rows: &mut Rows<S, T>) {
        vectorized!(simd, {
            for (slot, &[value, scale]) in (task.first_slot..).zip(task.sources.as_chunks().0) {
                let (mut row, scales) = (*rows.of(value), rows.of(scale));
                if let Some(own) = &self.own {
                    snap::<S, T>(&mut row, scales, own);
                } else {
                    for part in 0..T::PARTS {
                        let mut wide = T::widen::<S>(&row, part);
                        snap::<S, f64>(&mut wide, &T::widen::<S>(scales, part), &self.wide);
                        T::narrow::<S>(&wide, part, &mut row);
                    }
                }
                rows.set(slot, row, task.detail);
            }
        });
    }
}

#[inline(always)]
fn snap<S: Simd, T: Carrier>(row: &mut Row<S, T>, scales: &Row<S, T>, element: &Rounder<T>) {
    for (x, &scale) in row.iter_mut().zip(scales) {
        *x = *x / scale;
    }
    element.round::<S>(row);
    for (x, &scale) in row.iter_mut().zip(scales) {
        *x = *x * scale;
    }
}

pub(super) struct Zipper<T> {
    zip: Zip,
    quick: Option<Nearest<T>>,
    /// Where the carrier has the precision and the range that [`combine`] takes.
    own: Option<Rounder<T>>,
    wide: Rounder<f64>,
}

impl<T: Carrier> Zipper<T> {
    pub fn new(zip: Zip) -> Self {
        let Zip { rounding, operands, .. } = zip;
        let is_short = |format: Format| 2 * format.fraction_bits() + 3 <= T::FRACTION_BITS;
        // With operands of the format and 2P + 3 ≤ M, rounding a sum, a product or a quotient first
        // to the carrier and then to the format gives what one rounding would (Figueroa).
        let rounds_once = rounding.format == T::FORMAT
            || (rounding.format.contains(operands) && is_short(rounding.format));
        let is_own = is_short(operands) && Format::ieee(23, 6).contains(operands);
        Self {
            zip,
            quick: (rounding.mode == Mode::Even && rounds_once).then(|| Nearest::new(rounding)),
            own: is_own.then(|| Rounder::new(rounding)),
            wide: Rounder::new(rounding),
        }
    }

    #[inline(never)]
    pub fn run<S: Simd>(&self, simd: S, task: &Task<T>, rows: &mut Rows<S, T>) {
        vectorized!(simd, {
            let (operator, runs) = (self.zip.operator, task.sources.chunks_exact(self.zip.length));
            for (slot, sources) in (task.first_slot..).zip(runs) {
                let mut row = *rows.of(sources[0]);
                for &source in &sources[1..] {
                    match self.quick {
                        _ if !operator.rounds() => {
                            exactly::<S, T>(&mut row, operator, rows.of(source))
                        }
                        Some(nearest) => {
                            quickly::<S, T>(&mut row, operator, rows.of(source), nearest)
                        }
                        None => break,
                    }
                }
                if (self.quick.is_some() || !operator.rounds()) && surely_finite::<S, T>(row) {
                    rows.set_finite(slot, row, task.detail);
                } else {
                    let row = if operator.rounds() { self.carefully(sources, rows) } else { row };
                    rows.set(slot, row, task.detail);
                }
            }
        });
    }

    #[inline(never)]
    fn carefully<S: Simd>(&self, sources: &[u32], rows: &Rows<S, T>) -> Row<S, T> {
        let (mut row, operator) = (*rows.of(sources[0]), self.zip.operator);
        vectorized!(row[0].token(), {
            for &source in &sources[1..] {
                if let Some(own) = self.own.as_ref().filter(|_| T::PARTS > 1) {
                    combine::<S, T>(&mut row, operator, rows.of(source), own);
                    continue;
                }
                for part in 0..T::PARTS {
                    let (mut left, right) =
                        (T::widen::<S>(&row, part), T::widen::<S>(rows.of(source), part));
                    combine::<S, f64>(&mut left, operator, &right, &self.wide);
                    T::narrow::<S>(&left, part, &mut row);
                }
            }
        });
        row
    }
}

/// Replaces each vector `$a` of a row with an expression of it and of `$b` from another row.
macro_rules! each {
    ($left:expr, $right:expr, |$a:ident, $b:ident| $result:expr) => {
        for (place, &$b) in $left.iter_mut().zip($right) {
            let $a = *place;
            *place = $result;
        }
    };
}

/// Replaces `left` with the rounded results. The format is the carrier's own, or else 2P + 3 ≤ M and
/// no result leaves the carrier's range. So a product is exact, and a sum is rounded to odd. A
/// quotient that is no boundary between results lies at least 2^-(2P + 3) of its size away from one,
/// so in the carrier it stays on the same side, in every mode.
#[inline(always)]
fn combine<S: Simd, T: Carrier>(
    left: &mut Row<S, T>,
    operator: Binary,
    right: &Row<S, T>,
    rounder: &Rounder<T>,
) {
    match operator {
        Binary::Add if !rounder.is_native => each!(left, right, |a, b| a.add_to_odd(b)),
        Binary::Sub if !rounder.is_native => each!(left, right, |a, b| a.add_to_odd(-b)),
        _ => natively::<S, T>(left, operator, right),
    }
    rounder.round::<S>(left);
}

/// Replaces `left` with the carrier's own results of an operator that rounds.
#[inline(always)]
fn natively<S: Simd, T: Carrier>(left: &mut Row<S, T>, operator: Binary, right: &Row<S, T>) {
    match operator {
        Binary::Add => each!(left, right, |a, b| a + b),
        Binary::Sub => each!(left, right, |a, b| a - b),
        Binary::Mul => each!(left, right, |a, b| a * b),
        // Adding zero turns a divisor of -0 into +0.
        Binary::Div => each!(left, right, |a, b| a / (b + b.zeros())),
        _ => each!(left, right, |a, b| a.simd_lt(a.zeros()).select(a * b, a)),
    }
}

/// Replaces `left` with the rounded results, which are right wherever they are finite.
#[inline(always)]
fn quickly<S: Simd, T: Carrier>(
    left: &mut Row<S, T>,
    operator: Binary,
    right: &Row<S, T>,
    nearest: Nearest<T>,
) {
    if nearest.is_carrier {
        natively::<S, T>(left, operator, right);
    } else if matches!(operator, Binary::Add | Binary::Sub) {
        // A subnormal sum is exact.
        let scale = if operator == Binary::Add { nearest.scale } else { -nearest.scale };
        each!(left, right, |a, b| {
            let sum = b.mul_add(b.filled(scale), a * nearest.scale);
            nearest.round_normal::<S>(sum) * nearest.unscale
        });
    } else {
        for a in &mut *left {
            *a = *a * nearest.scale;
        }
        natively::<S, T>(left, operator, right);
        for a in &mut *left {
            *a = nearest.round::<S>(*a) * nearest.unscale;
        }
    }
    nearest.flush_unscaled::<S>(left);
}

/// Replaces `left` with the results of an operator that chooses or compares.
#[inline(always)]
fn exactly<S: Simd, T: Carrier>(left: &mut Row<S, T>, operator: Binary, right: &Row<S, T>) {
    let (zero, one): (_, Vector<S, T>) = (left[0].zeros(), left[0].filled(T::of(1.0)));
    // Every comparison with NaN is false, which keeps a NaN on the left, but not on the right.
    match operator {
        Binary::Min => each!(left, right, |a, b| (b.simd_lt(a) | !b.simd_eq(b)).select(b, a)),
        Binary::Max => each!(left, right, |a, b| (a.simd_lt(b) | !b.simd_eq(b)).select(b, a)),
        Binary::Less => each!(left, right, |a, b| a.simd_lt(b).select(one, zero)),
        Binary::LessOrEqual => each!(left, right, |a, b| a.simd_le(b).select(one, zero)),
        _ => each!(left, right, |a, b| a.simd_eq(b).select(one, zero)),
    }
}

/// For each three rows: the second where the first is not zero, and otherwise the third.
#[inline(never)]
pub(super) fn select<S: Simd, T: Carrier>(simd: S, task: &Task<T>, rows: &mut Rows<S, T>) {
    vectorized!(simd, {
        for (slot, &[condition, yes, no]) in (task.first_slot..).zip(task.sources.as_chunks().0) {
            let (condition, yes, no) = (rows.of(condition), rows.of(yes), rows.of(no));
            let mut row = splat(simd, T::ZERO);
            for i in 0..VECTORS {
                row[i] = condition[i].simd_eq(row[i]).select(no[i], yes[i]);
            }
            rows.set(slot, row, task.detail);
        }
    });
}
