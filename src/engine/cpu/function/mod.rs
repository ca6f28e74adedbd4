//! A function of each value in a row, correctly rounded, by the quickest method that is exact.

mod approximation;
mod direct;
mod lookup;
mod parabola;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use self::approximation::Approximation;
use self::direct::Direct;
use self::lookup::Lookup;
use super::carrier::{Carrier, FinitenessTest, MAX_POINTS, PointSet, Row, load, points, store};
use super::rounder::Rounder;
use super::rows::{Detail, Rows};
use super::simd::{Lanes, Simd, vectorized};
use crate::engine::functions::Segments;
use crate::number::{Mode, Rounding, Unary, Value};

pub(super) struct Function {
    method: Method,
    /// The number of rows that it is applied to.
    width: usize,
}

enum Method {
    /// The carrier's own operation gives the result.
    Direct(Direct),
    /// An operation in `f64` gives the result once it is rounded to the format.
    Rounded(Direct, Rounder<f64>),
    Lookup(Lookup),
    Approximation(Approximation),
    Segments(Arc<Segments>, Reference),
}

impl Function {
    /// Prepares a function for `width` rows of `T`, which must hold the format.
    pub fn new<T: Carrier>(function: Unary, nearest: Rounding, width: usize) -> Self {
        let direct =
            Direct::of(function).filter(|direct| nearest.format.is_float() || direct.is_exact());
        let reference = Reference { function, nearest };
        let method =
            if let Some(direct) = direct.filter(|direct| direct.needs_no_rounding::<T>(nearest)) {
                Method::Direct(direct)
            } else if let Some(lookup) = Lookup::new(function, nearest) {
                Method::Lookup(lookup)
            } else if let Some(direct) = direct {
                Method::Rounded(direct, Rounder::new(nearest))
            } else if nearest.format.is_narrow() {
                Method::Approximation(Approximation::new::<T>(reference, width))
            } else {
                Method::Segments(Segments::of(function), reference)
            };
        Self { method, width }
    }

    /// Stores the function of each source in the slots from `first_slot` on. With no `sources`, it
    /// works on those slots in place. Rows hold values of the format, which may be infinite or NaN,
    /// and zeros of either sign.
    #[inline(never)]
    pub fn run<S: Simd, T: Carrier>(
        &self,
        simd: S,
        rows: &mut Rows<S, T>,
        sources: &[u32],
        first_slot: u32,
        detail: Detail,
    ) {
        vectorized!(simd, {
            let mut test = FinitenessTest::<S, T>::new(simd);
            // A loop for each method, so that each has the registers to itself.
            macro_rules! all {
                (|$index:pat_param, $row:ident, $is_finite:pat_param| $results:expr) => {
                    for (index, slot) in (0..self.width).zip(first_slot..) {
                        let source = *sources.get(index).unwrap_or(&slot);
                        let ($index, $row) = (index, rows.of(source));
                        let $is_finite = rows.exponents(source).is_finite();
                        let results = $results;
                        test.add(results);
                        rows.set_finite(slot, results, detail);
                    }
                };
            }
            match &self.method {
                Method::Direct(direct) => all!(|_, row, _| direct.apply::<S, T>(row)),
                Method::Rounded(direct, rounder) => all!(|_, row, _| {
                    let mut results = *row;
                    for part in 0..T::PARTS {
                        let mut wide = direct.apply::<S, f64>(&T::widen::<S>(row, part));
                        rounder.round::<S>(&mut wide);
                        T::narrow::<S>(&wide, part, &mut results);
                    }
                    results
                }),
                Method::Lookup(lookup) => all!(|_, row, finite| lookup.apply::<S, T>(row, finite)),
                Method::Approximation(approximation) => {
                    all!(|index, row, finite| approximation.apply::<S, T>(index, row, finite))
                }
                Method::Segments(segments, reference) => all!(|_, row, _| {
                    let (mut lanes, mut open) = ([T::ZERO; MAX_POINTS], 0);
                    store::<S, T>(row, &mut lanes);
                    for (point, lane) in lanes[..points::<S, T>()].iter_mut().enumerate() {
                        match segments.rounded((*lane).into()).and_then(|y| reference.narrowed(y)) {
                            Some(result) => *lane = T::of(result),
                            None => open |= 1 << point,
                        }
                    }
                    reference.apply::<S, T>(row, load(simd, &lanes), open)
                }),
            }
            if !test.passes() {
                for slot in (first_slot..).take(self.width) {
                    rows.set(slot, *rows.of(slot), detail);
                }
            }
        });
    }
}

/// The function by its definition, a value at a time.
#[derive(Clone, Copy)]
struct Reference {
    function: Unary,
    nearest: Rounding,
}

impl Reference {
    /// The result, from that in fp64, if the true one rounds the same on either side of that.
    #[inline(always)]
    fn narrowed(&self, double: f64) -> Option<f64> {
        if self.nearest.format.is_float() {
            return Some(double);
        }
        let ends = [double.next_down(), double.next_up()];
        let [below, above] = ends.map(|end| self.nearest.monotonic().round(end.into()));
        (below == above && below.is_finite()).then(|| below.to_f64())
    }

    /// Replaces the `results` at the points that are `open`.
    #[inline(always)]
    fn apply<S: Simd, T: Carrier>(
        &self,
        row: &Row<S, T>,
        results: Row<S, T>,
        open: PointSet,
    ) -> Row<S, T> {
        let [mut xs, mut ys] = [[T::ZERO; MAX_POINTS]; 2];
        store::<S, T>(row, &mut xs);
        store::<S, T>(&results, &mut ys);
        self.fill(&xs, &mut ys, open);
        load(row[0].token(), &ys)
    }

    #[inline(never)]
    fn fill<T: Carrier>(&self, xs: &[T], ys: &mut [T], mut open: PointSet) {
        // Neighbouring points often have equal values, as where a bias absorbs tiny inputs.
        let mut last: Option<(Value, T)> = None;
        while open != 0 {
            let point = open.trailing_zeros() as usize;
            let x = Value::from(xs[point].into());
            ys[point] = match last {
                Some((same, known)) if same == x => known,
                _ => T::of(self.function.rounded(x, &self.nearest).to_f64()),
            };
            (last, open) = (Some((x, ys[point])), open & (open - 1));
        }
    }
}

/// Whether a rounding is a float's own, with neither `+sat` nor `+ftz`.
fn is_plain(nearest: Rounding) -> bool {
    nearest.format.is_float()
        && Rounding { is_strict: false, ..nearest } == Rounding::new(nearest.format, Mode::Even)
}

pub(super) fn is_one_operation(function: Unary) -> bool {
    Direct::of(function).is_some()
}
