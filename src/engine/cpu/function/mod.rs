//! A function of each value in a row, correctly rounded, by the quickest method that is exact.

mod approximation;
mod direct;
mod lookup;
#[cfg(test)]
mod tests;

use fearless_simd::prelude::*;

use self::approximation::Approximation;
use self::direct::Direct;
use self::lookup::Lookup;
use super::carrier::{Carrier, Row, Vector};
use super::rounder::Rounder;
use crate::number::{Mode, Rounding, Unary, Value};

pub(super) struct Function(Method);

enum Method {
    /// The carrier's own operation gives the result.
    Direct(Direct),
    /// An operation in `f64` gives the result once it is rounded to the format.
    Rounded(Direct, Rounder),
    Lookup(Lookup),
    Approximation(Approximation),
    Reference(Reference),
}

impl Function {
    /// Prepares a function for rows of `T`, which must hold the format.
    pub fn new<T: Carrier>(function: Unary, nearest: Rounding) -> Self {
        let (direct, reference) = (Direct::of(function), Reference { function, nearest });
        Self(if let Some(direct) = direct.filter(|direct| direct.needs_no_rounding::<T>(nearest)) {
            Method::Direct(direct)
        } else if let Some(lookup) = Lookup::new(function, nearest) {
            Method::Lookup(lookup)
        } else if let Some(direct) = direct {
            Method::Rounded(direct, Rounder::new(nearest))
        } else if nearest.format.is_narrow() {
            Method::Approximation(Approximation::new(reference))
        } else {
            Method::Reference(reference)
        })
    }

    /// The row holds values of the format, which may be infinite or NaN, and zeros of either sign.
    #[inline(always)]
    pub fn apply<S: Simd, T: Carrier>(&self, row: &Row<S, T>) -> Row<S, T> {
        match &self.0 {
            Method::Direct(direct) => direct.apply::<S, T>(row),
            _ => self.apply_out_of_line::<S, T>(row),
        }
    }

    #[inline(never)]
    fn apply_out_of_line<S: Simd, T: Carrier>(&self, row: &Row<S, T>) -> Row<S, T> {
        let simd = row[0].token();
        simd.vectorize(
            #[inline(always)]
            || match &self.0 {
                Method::Direct(_) => unreachable!("direct functions are inlined"),
                Method::Rounded(direct, rounder) => {
                    let mut results = *row;
                    for part in 0..T::PARTS {
                        let mut wide = direct.apply::<S, f64>(&T::widen::<S>(row, part));
                        rounder.round::<S>(&mut wide);
                        T::narrow::<S>(&wide, part, &mut results);
                    }
                    results
                }
                Method::Lookup(lookup) => T::map_singles::<S>(
                    row,
                    #[inline(always)]
                    |xs, results| lookup.apply(simd, xs, results),
                ),
                Method::Approximation(approximation) => T::map_singles::<S>(
                    row,
                    #[inline(always)]
                    |xs, results| approximation.apply(simd, xs, results),
                ),
                Method::Reference(reference) => {
                    let mut results = *row;
                    let xs = row.iter().flat_map(SimdBase::as_slice);
                    reference.apply(xs.zip(results.iter_mut().flat_map(SimdBase::as_mut_slice)));
                    results
                }
            },
        )
    }
}

/// The function by its definition, a value at a time.
#[derive(Clone, Copy)]
struct Reference {
    function: Unary,
    nearest: Rounding,
}

impl Reference {
    /// Fills in the result for each argument.
    #[inline(never)]
    fn apply<'a, T: Carrier + 'a>(&self, pairs: impl Iterator<Item = (&'a T, &'a mut T)>) {
        // Neighbouring points often have equal values, as where a bias absorbs tiny inputs.
        let mut last: Option<(Value, T)> = None;
        for (&x, result) in pairs {
            let x = Value::from(x.into());
            *result = match last {
                Some((same, known)) if same == x => known,
                _ => T::of(self.function.rounded(x, &self.nearest).to_f64()),
            };
            last = Some((x, *result));
        }
    }
}

/// Whether a rounding is the format's own, with neither `+sat` nor `+ftz`.
fn is_plain(nearest: Rounding) -> bool {
    nearest == Rounding::new(nearest.format, Mode::Even)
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
