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
use super::carrier::{Carrier, MAX_POINTS, Row, Vector, load, points, store};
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
    pub fn apply<S: Simd, T: Carrier>(&self, mut row: Row<S, T>) -> Row<S, T> {
        match &self.0 {
            Method::Direct(direct) => direct.apply::<S, T>(&mut row),
            _ => self.apply_out_of_line::<S, T>(&mut row),
        }
        row
    }

    #[inline(never)]
    fn apply_out_of_line<S: Simd, T: Carrier>(&self, row: &mut Row<S, T>) {
        let simd = row[0].token();
        simd.vectorize(
            #[inline(always)]
            || match &self.0 {
                Method::Direct(direct) => direct.apply::<S, T>(row),
                Method::Rounded(direct, rounder) => {
                    for part in 0..T::PARTS {
                        let mut wide = T::widen::<S>(row, part);
                        direct.apply::<S, f64>(&mut wide);
                        rounder.round::<S>(&mut wide);
                        T::narrow::<S>(&wide, part, row);
                    }
                }
                Method::Lookup(lookup) => as_singles::<S, T>(
                    row,
                    #[inline(always)]
                    |values| lookup.apply(simd, values),
                ),
                Method::Approximation(approximation) => as_singles::<S, T>(
                    row,
                    #[inline(always)]
                    |values| approximation.apply(simd, values),
                ),
                Method::Reference(reference) => {
                    let mut lanes = [T::default(); MAX_POINTS];
                    store::<S, T>(row, &mut lanes);
                    reference.apply(lanes[..points::<S, T>()].iter_mut());
                    *row = load(simd, &lanes);
                }
            },
        );
    }
}

/// Lets `change` work on a row's values as a slice of `f32`. The format must be narrow.
#[inline(always)]
fn as_singles<S: Simd, T: Carrier>(row: &mut Row<S, T>, change: impl FnOnce(&mut [f32])) {
    let (mut singles, lanes) = ([0.0; MAX_POINTS], Vector::<S, T>::LEN);
    let singles = &mut singles[..points::<S, T>()];
    for (vector, singles) in row.iter().zip(singles.chunks_exact_mut(lanes)) {
        for (&x, single) in vector.as_slice().iter().zip(singles) {
            *single = x.into() as f32;
        }
    }
    change(singles);
    for (vector, singles) in row.iter_mut().zip(singles.chunks_exact(lanes)) {
        for (x, &single) in vector.as_mut_slice().iter_mut().zip(singles) {
            *x = T::of(single.into());
        }
    }
}

/// The function by its definition, a value at a time.
#[derive(Clone, Copy)]
struct Reference {
    function: Unary,
    nearest: Rounding,
}

impl Reference {
    #[inline(never)]
    fn apply<'a, T: Carrier + 'a>(&self, values: impl Iterator<Item = &'a mut T>) {
        // Neighbouring points often have equal values, as where a bias absorbs tiny inputs.
        let mut last: Option<(Value, T)> = None;
        for value in values {
            let x = Value::from((*value).into());
            *value = match last {
                Some((same, result)) if same == x => result,
                _ => T::of(self.function.rounded(x, &self.nearest).to_f64()),
            };
            last = Some((x, *value));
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
