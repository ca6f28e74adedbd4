//! Evaluates a close approximation in `f64`, and keeps each result whose rounding is beyond doubt.
//!
//! Neighbouring points have similar values, so one polynomial mostly serves a whole row. A row that
//! is spread out takes a cubic for each value instead, and a very narrow one a [`Parabola`].

use std::cell::Cell;
use std::sync::Arc;

use super::parabola::{self, Parabola};
use super::{Reference, is_plain};
use crate::engine::cpu::carrier::{
    Carrier, MAX_POINTS, PointSet, Row, VECTORS, Vector, load, points, reduce, splat, store,
};
use crate::engine::cpu::nearest::Nearest;
use crate::engine::cpu::rounder::Rounder;
use crate::engine::cpu::simd::{Lanes, Mask, Simd, vectorized};
use crate::engine::functions::{Cubic, Cubics, Polynomial, Polynomials};

/// Where a polynomial leaves more of a row open than this, the cubics are quicker than the reference.
const MAX_OPEN: u32 = 4;

pub(super) struct Approximation {
    polynomials: &'static Polynomials,
    /// The polynomial that each row had in the last block, which mostly serves again.
    last: Vec<Cell<Option<&'static Polynomial>>>,
    parabolas: Vec<Cell<Option<Parabola>>>,
    cubics: Arc<Cubics>,
    /// `None` for plain fp32 carried in `f32`, to which narrowing rounds by itself.
    nearest: Option<Ends>,
    reference: Reference,
}

/// Rounds the ends of enclosures, to what is not finite wherever that might not be monotonic.
#[expect(clippy::large_enum_variant, reason = "a function has one")]
enum Ends {
    Float(Nearest<f64>),
    Other(Rounder<f64>),
}

/// The true results lie between the two rows.
type Enclosures<S> = [Row<S, f64>; 2];

impl Approximation {
    /// The format must be narrow.
    pub fn new<T: Carrier>(reference: Reference, width: usize) -> Self {
        let Reference { function, nearest } = reference;
        let is_own = is_plain(nearest) && nearest.format == T::FORMAT;
        Self {
            polynomials: Polynomials::of(function),
            last: vec![Cell::new(None); width],
            parabolas: vec![Cell::new(None); width],
            cubics: Cubics::of(function),
            nearest: (!is_own).then(|| match nearest.format.is_float() {
                true => Ends::Float(Nearest::new(nearest)),
                false => Ends::Other(Rounder::new(nearest.monotonic())),
            }),
            reference,
        }
    }

    #[inline(always)]
    pub fn apply<S: Simd, T: Carrier>(
        &self,
        index: usize,
        row: &Row<S, T>,
        is_finite: bool,
    ) -> Row<S, T> {
        if const { T::PARTS == 2 }
            && let Some(parabola) = self.parabolas[index].get()
        {
            match parabola.apply::<S, T>(row) {
                Some(results) => return results,
                None => self.parabolas[index].set(None),
            }
        }
        let (least, largest) = (reduce!(*row, min), reduce!(*row, max));
        let polynomial =
            if is_finite { self.covering::<S, T>(index, least, largest) } else { None };
        let Some(polynomial) = polynomial else { return self.by_cubics::<S, T>(row) };
        // A parabola pays only if it lasts for a few blocks.
        let narrow = largest.abs() * T::of(parabola::SHARE / 2.0);
        if self.nearest.is_none() && (largest - least).simd_lt(narrow).all() {
            let centre = largest.reduce_max().into() as f32;
            // Each lane may be narrow where the row is not.
            let width = f64::from(centre) - least.reduce_min().into();
            if width < f64::from(centre.abs()) * parabola::SHARE / 2.0 {
                self.parabolas[index].set(Parabola::new(polynomial, centre));
            }
        }
        if const { T::PARTS == 2 }
            && self.nearest.is_none()
            && let Some(results) = in_singles::<S, T>(polynomial, row)
        {
            return results;
        }
        self.by_polynomial::<S, T>(index, polynomial, row)
    }

    #[inline(never)]
    fn by_polynomial<S: Simd, T: Carrier>(
        &self,
        index: usize,
        polynomial: &Polynomial,
        row: &Row<S, T>,
    ) -> Row<S, T> {
        vectorized!(row[0].token(), {
            let [mut below, mut above] = [*row; 2];
            for part in 0..T::PARTS {
                let ends = evaluate::<S>(polynomial, T::widen::<S>(row, part));
                self.round::<S, T>(ends, part, [&mut below, &mut above]);
            }
            let open = differing::<S, T>(&below, &above);
            if open == 0 {
                return below;
            }
            // A narrower window may have a smaller error.
            self.last[index].set(None);
            match open.count_ones() > MAX_OPEN {
                true => self.by_cubics::<S, T>(row),
                false => self.reference.apply::<S, T>(row, below, open),
            }
        })
    }

    /// A polynomial for all of a finite row, from the least and the largest value in each lane.
    #[inline(always)]
    fn covering<S: Simd, T: Carrier>(
        &self,
        index: usize,
        least: Vector<S, T>,
        largest: Vector<S, T>,
    ) -> Option<&Polynomial> {
        let last = &self.last[index];
        if let Some(polynomial) = last.get() {
            let [lo, hi] = polynomial.window;
            let (lo, hi) = (least.filled(T::of(lo.into())), least.filled(T::of(hi.into())));
            if !(least.simd_lt(lo) | hi.simd_lt(largest)).any() {
                return Some(polynomial);
            }
        }
        last.set(self.polynomials.covering(least.reduce_min().into(), largest.reduce_max().into()));
        last.get()
    }

    #[inline(never)]
    fn by_cubics<S: Simd, T: Carrier>(&self, row: &Row<S, T>) -> Row<S, T> {
        let simd = row[0].token();
        vectorized!(simd, {
            let (mut xs, mut ys) = ([T::ZERO; MAX_POINTS], [0.0; MAX_POINTS]);
            store::<S, T>(row, &mut xs);
            for (&x, y) in xs[..points::<S, T>()].iter().zip(&mut ys) {
                *y = self.cubics.evaluate(x.into() as f32);
            }
            let [mut below, mut above] = [*row; 2];
            for part in 0..T::PARTS {
                // y ± `Cubic::margin`.
                let [mut low, mut high] =
                    [load::<S, f64>(simd, &ys[part * points::<S, f64>()..]); 2];
                for (y, high) in low.iter_mut().zip(&mut high) {
                    let margin = y.abs().max(y.filled(Cubic::ERROR_FLOOR)) * Cubic::RELATIVE_ERROR;
                    (*y, *high) = (*y - margin, *y + margin);
                }
                let ends = [low, high];
                self.round::<S, T>(ends, part, [&mut below, &mut above]);
            }
            self.reference.apply::<S, T>(row, below, differing::<S, T>(&below, &above))
        })
    }

    /// Rounding is monotonic, so where both ends round alike, the true result does too.
    #[inline(always)]
    fn round<S: Simd, T: Carrier>(
        &self,
        [mut low, mut high]: Enclosures<S>,
        part: usize,
        [below, above]: [&mut Row<S, T>; 2],
    ) {
        if let Some(nearest) = &self.nearest {
            [low, high] = round_ends::<S>(nearest, [low, high]);
        }
        T::narrow::<S>(&low, part, below);
        T::narrow::<S>(&high, part, above);
    }
}

#[inline(never)]
fn round_ends<S: Simd>(nearest: &Ends, [mut low, mut high]: Enclosures<S>) -> Enclosures<S> {
    vectorized!(low[0].token(), {
        match nearest {
            Ends::Float(nearest) => {
                nearest.convert::<S>(&mut low);
                nearest.convert::<S>(&mut high);
            }
            Ends::Other(rounder) => {
                [low, high] = [rounder.rounded::<S>(low), rounder.rounded::<S>(high)]
            }
        }
        // Near overflow that is not finite. As NaN, it is left to the reference.
        for end in &mut high {
            *end = end.mul_add(end.zeros(), *end);
        }
        [low, high]
    })
}

/// The results in plain fp32, unless one is in doubt. With no other case to allow for, nearly all
/// of this stays in registers.
#[inline(always)]
fn in_singles<S: Simd, T: Carrier>(polynomial: &Polynomial, row: &Row<S, T>) -> Option<Row<S, T>> {
    let (mut results, mut gaps) = (*row, row[0].zeros());
    macro_rules! half {
        ($part:literal) => {
            let [low, high] = evaluate::<S>(polynomial, T::widen::<S>(row, $part));
            let mut above = results;
            T::narrow::<S>(&low, $part, &mut results);
            T::narrow::<S>(&high, $part, &mut above);
            for i in $part * VECTORS / 2..($part + 1) * VECTORS / 2 {
                gaps = gaps.or(above[i] - results[i]);
            }
        };
    }
    half!(0);
    half!(1);
    gaps.simd_eq(gaps.zeros()).all().then_some(results)
}

/// Horner's rule, with the polynomial's error taken from its constant, and added to it.
#[inline(always)]
fn evaluate<S: Simd>(polynomial: &Polynomial, mut row: Row<S, f64>) -> Enclosures<S> {
    let Polynomial { scale, offset, constants: [low, high], higher, .. } = polynomial;
    let (&leading, others) = higher.split_last().expect("the degree is at least 1");
    let mut sums = splat::<S, f64>(row[0].token(), leading);
    for s in &mut row {
        *s = s.mul_add(s.filled(*scale), s.filled(*offset));
    }
    for &coefficient in others.iter().rev() {
        for (sum, &s) in sums.iter_mut().zip(&row) {
            *sum = sum.mul_add(s, s.filled(coefficient));
        }
    }
    for (sum, s) in sums.iter_mut().zip(&mut row) {
        (*sum, *s) = (sum.mul_add(*s, s.filled(*low)), sum.mul_add(*s, s.filled(*high)));
    }
    [sums, row]
}

#[inline(always)]
fn differing<S: Simd, T: Carrier>(a: &Row<S, T>, b: &Row<S, T>) -> PointSet {
    let mut points = 0;
    for i in 0..VECTORS {
        points |= PointSet::from((!a[i].simd_eq(b[i])).bits()) << (i * Vector::<S, T>::LEN);
    }
    points
}
