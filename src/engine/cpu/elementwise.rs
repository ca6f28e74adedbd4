//! Operations on a few rows: converting, snapping, joining and choosing.
//!
//! As with neurons, a quick way for ties to even comes first. It leaves a result that is not finite
//! wherever it might be wrong, and the row is then done again with a [`Rounder`].

use super::carrier::{
    Carrier, FinitenessTest, MAX_POINTS, Row, VECTORS, Vector, load, points, splat, store,
    surely_finite,
};
use super::is_carried;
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
    saturates: bool,
}

impl<T: Carrier> Converter<T> {
    pub fn new(rounding: Rounding) -> Self {
        let has_room = rounding.format.fraction_bits() + 2 <= T::FRACTION_BITS;
        // A quantizer's values fill the top binade, where the quick way gives up.
        let saturates = rounding.format.is_float() && rounding.overflow == Overflow::Saturate;
        let is_quick = rounding.format.is_float() && rounding.mode == Mode::Even && !saturates;
        Self {
            quick: (has_room && is_quick).then(|| Nearest::new(rounding)),
            own: Some(Rounder::new(rounding)).filter(|own| has_room || own.is_native),
            wide: Rounder::new(rounding),
            saturates,
        }
    }

    #[inline(never)]
    pub fn run<S: Simd>(&self, simd: S, task: &Task<T>, rows: &mut Rows<S, T>) {
        vectorized!(simd, {
            let places = (task.first_slot..).zip(&task.sources);
            if let Some(own) = self.own.filter(|_| self.saturates && rows.are_finite(&task.sources))
            {
                for (slot, &source) in places {
                    let mut row = *rows.of(source);
                    own.saturate::<S>(&mut row);
                    rows.set_finite(slot, row, task.detail);
                }
            } else {
                for (slot, &source) in places {
                    rows.set(slot, self.apply::<S>(rows.of(source)), task.detail);
                }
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

/// Replaces each vector `$a` of a row with an expression of it and of `$b` from another row.
macro_rules! each {
    ($left:expr, $right:expr, |$a:ident, $b:ident| $result:expr) => {
        for (place, &$b) in $left.iter_mut().zip($right) {
            let $a = *place;
            *place = $result;
        }
    };
}

pub(super) struct Zipper<T> {
    zip: Zip,
    quick: Option<Nearest<T>>,
    /// Where the carrier has the precision and the range that [`combine`] takes.
    own: Option<Rounder<T>>,
    /// `None` where not even `f64` has.
    wide: Option<Rounder<f64>>,
}

impl<T: Carrier> Zipper<T> {
    pub fn new(zip: Zip) -> Self {
        let Zip { rounding, operands, .. } = zip;
        let is_short = |format: Format| 2 * format.fraction_bits() + 3 <= T::FRACTION_BITS;
        // With operands of the format and 2P + 3 ≤ M, rounding a sum, a product or a quotient first
        // to the carrier and then to the format gives what one rounding would (Figueroa).
        let rounds_once = rounding.format == T::FORMAT
            || (rounding.format.contains(operands) && is_short(rounding.format));
        let is_own =
            is_short(operands) && Format::ieee(23, 6).contains(operands) && !rounding.wraps();
        let is_float = rounding.format.is_float();
        // However large a result is before it wraps, its last steps count.
        let (top, place) = (operands.lowest().exponent() + 1, rounding.format.last_place());
        let reach = match zip.operator {
            Binary::Add | Binary::Sub => top + 1,
            Binary::Div => top - operands.last_place(),
            _ => 2 * top,
        };
        let is_wide =
            is_float || (is_carried(operands) && !(rounding.wraps() && reach > place + 51));
        Self {
            zip,
            quick: (is_float && rounding.mode == Mode::Even && rounds_once)
                .then(|| Nearest::new(rounding)),
            own: is_own.then(|| Rounder::new(rounding)),
            wide: is_wide.then(|| Rounder::new(rounding)),
        }
    }

    #[inline(never)]
    pub fn run<S: Simd>(&self, simd: S, task: &Task<T>, rows: &mut Rows<S, T>) {
        vectorized!(simd, {
            let is_finite = self.quickly(simd, task, rows);
            if is_finite != Some(true) {
                self.carefully(simd, task, rows, is_finite.is_some());
            }
        });
    }

    /// Stores results that are right wherever they are finite, and returns whether all surely are.
    /// `None` where there is no quick way.
    #[inline(always)]
    fn quickly<S: Simd>(&self, simd: S, task: &Task<T>, rows: &mut Rows<S, T>) -> Option<bool> {
        let (mut test, detail) = (FinitenessTest::<S, T>::new(simd), task.detail);
        let (mut sources, mut slot, length) = (&task.sources[..], task.first_slot, self.zip.length);
        // A loop for each operator, so that none has a choice to make for each row.
        macro_rules! all {
            (|$a:ident, $b:ident| $result:expr $(, $nearest:ident)?) => {
                while let Some(run) = sources.split_off(..length) {
                    let mut row = *rows.of(run[0]);
                    for &source in &run[1..] {
                        each!(row, rows.of(source), |$a, $b| $result);
                        $($nearest.flush_unscaled::<S>(&mut row);)?
                    }
                    test.add(row);
                    rows.set_finite(slot, row, detail);
                    slot += 1;
                }
            };
        }
        match (self.zip.operator, self.quick) {
            (Binary::Min, _) if rows.are_finite(sources) => all!(|a, b| a.min(b)),
            (Binary::Max, _) if rows.are_finite(sources) => all!(|a, b| a.max(b)),
            (operator, Some(n)) if n.is_carrier => match operator {
                Binary::Add => all!(|a, b| a + b, n),
                Binary::Sub => all!(|a, b| a - b, n),
                Binary::Mul => all!(|a, b| a * b, n),
                Binary::Div => all!(|a, b| divide::<S, T>(a, b), n),
                Binary::PRelu => all!(|a, b| scale_negative::<S, T>(a, b), n),
                _ => return None,
            },
            // A subnormal sum is exact.
            (Binary::Add, Some(n)) => all!(|a, b| n.convert_normal::<S>(a + b), n),
            (Binary::Sub, Some(n)) => all!(|a, b| n.convert_normal::<S>(a - b), n),
            (Binary::Mul, Some(n)) => all!(|a, b| n.round::<S>(a * n.scale * b) * n.unscale, n),
            (Binary::Div, Some(n)) => {
                all!(|a, b| n.round::<S>(divide::<S, T>(a * n.scale, b)) * n.unscale, n)
            }
            (Binary::PRelu, Some(n)) => {
                all!(|a, b| n.round::<S>(scale_negative::<S, T>(a * n.scale, b)) * n.unscale, n)
            }
            _ => return None,
        }
        Some(test.passes())
    }

    /// Works out each result, but for the finite ones that the quick way `has_stored`.
    #[inline(never)]
    fn carefully<S: Simd>(&self, simd: S, task: &Task<T>, rows: &mut Rows<S, T>, has_stored: bool) {
        vectorized!(simd, {
            let (operator, runs) = (self.zip.operator, task.sources.chunks_exact(self.zip.length));
            let is_long = self.zip.rounding.wraps()
                || !(self.zip.operands.is_narrow() || self.zip.rounding.format == Format::FP64);
            for (slot, sources) in (task.first_slot..).zip(runs) {
                if has_stored && surely_finite::<S, T>(*rows.of(slot)) {
                    continue;
                }
                let mut row = *rows.of(sources[0]);
                for &source in &sources[1..] {
                    if !operator.rounds() {
                        exactly::<S, T>(&mut row, operator, rows.of(source));
                    } else if let Some(own) = self.own.as_ref().filter(|_| T::PARTS > 1) {
                        combine::<S, T>(&mut row, operator, rows.of(source), own, false);
                    } else if let Some(wide) = &self.wide {
                        for part in 0..T::PARTS {
                            let (mut left, right) =
                                (T::widen::<S>(&row, part), T::widen::<S>(rows.of(source), part));
                            combine::<S, f64>(&mut left, operator, &right, wide, is_long);
                            T::narrow::<S>(&left, part, &mut row);
                        }
                    } else {
                        row = one_by_one::<S, T>(row, &self.zip, rows.of(source));
                    }
                }
                rows.set(slot, row, task.detail);
            }
        });
    }
}

/// Replaces `left` with the rounded results. The format is the carrier's own, or else 2P + 3 ≤ M and
/// no result leaves the carrier's range. So a product is exact, and a sum is rounded to odd. A
/// quotient that is no boundary between results lies at least 2^-(2P + 3) of its size away from one,
/// so in the carrier it stays on the same side, in every mode. Where an operand or a result `is_long`er
/// than that, products and quotients are rounded to odd too.
#[inline(always)]
fn combine<S: Simd, T: Carrier>(
    left: &mut Row<S, T>,
    operator: Binary,
    right: &Row<S, T>,
    rounder: &Rounder<T>,
    is_long: bool,
) {
    match operator {
        Binary::Mul if is_long => each!(left, right, |a, b| a.mul_to_odd(b)),
        Binary::Div if is_long => each!(left, right, |a, b| a.div_to_odd(b + b.zeros())),
        Binary::PRelu if is_long => {
            each!(left, right, |a, b| a.simd_lt(a.zeros()).select(a.mul_to_odd(b), a))
        }
        Binary::Add if !rounder.is_native => each!(left, right, |a, b| a.add_to_odd(b)),
        Binary::Sub if !rounder.is_native => each!(left, right, |a, b| a.add_to_odd(-b)),
        Binary::Add => each!(left, right, |a, b| a + b),
        Binary::Sub => each!(left, right, |a, b| a - b),
        Binary::Mul => each!(left, right, |a, b| a * b),
        Binary::Div => each!(left, right, |a, b| divide::<S, T>(a, b)),
        _ => each!(left, right, |a, b| scale_negative::<S, T>(a, b)),
    }
    rounder.round::<S>(left);
}

/// The results of `zip`, by its definition.
#[inline(never)]
fn one_by_one<S: Simd, T: Carrier>(left: Row<S, T>, zip: &Zip, right: &Row<S, T>) -> Row<S, T> {
    let [mut lefts, mut rights] = [[T::ZERO; MAX_POINTS]; 2];
    store::<S, T>(&left, &mut lefts);
    store::<S, T>(right, &mut rights);
    for (a, b) in lefts[..points::<S, T>()].iter_mut().zip(rights) {
        *a = T::of(zip.operator.apply((*a).into().into(), b.into().into(), &zip.rounding).to_f64());
    }
    load(left[0].token(), &lefts)
}

/// Adding zero turns a divisor of -0 into +0.
#[inline(always)]
fn divide<S: Simd, T: Carrier>(a: Vector<S, T>, b: Vector<S, T>) -> Vector<S, T> {
    a / (b + b.zeros())
}

#[inline(always)]
fn scale_negative<S: Simd, T: Carrier>(a: Vector<S, T>, b: Vector<S, T>) -> Vector<S, T> {
    a.simd_lt(a.zeros()).select(a * b, a)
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
