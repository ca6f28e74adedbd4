//! Rounding to a whole number of steps, in any mode. In fixed point all steps are the same, and in
//! HiFloat8 they go by the binade.

use crate::engine::cpu::carrier::{Carrier, Row, Vector, power_of_two};
use crate::engine::cpu::simd::{Lanes, Mask, Simd};
use crate::number::{Mode, Rounding};

/// The most fraction bits that a tapered format may have here.
const LEVELS: usize = 3;

#[derive(Clone, Copy)]
pub(super) struct Steps<T> {
    mode: Mode,
    /// The least step.
    step: T,
    /// In a tapered format, for each number of fraction bits from 1 on, the least and the greatest power
    /// of two that have so many.
    levels: Option<[[T; 2]; LEVELS]>,
    /// Smaller and larger magnitudes round as these do, and scaling these is exact.
    reach: [T; 2],
    range: [T; 2],
    /// What lies below and above the range becomes. `None` where it wraps.
    beyond: Option<[T; 2]>,
}

impl<T: Carrier> Steps<T> {
    pub fn new(rounding: Rounding) -> Self {
        let (format, m) = (rounding.format, T::FRACTION_BITS as i32);
        let (place, top) = (format.last_place(), format.lowest().exponent());
        let level = |bits: usize| {
            let taper = format.taper().expect("only a tapered format has levels");
            let mut exponents = (place..=top).filter(|&at| taper.fraction_bits(at) > bits as i32);
            [exponents.next(), exponents.next_back()].map(|end| power_of_two(end.unwrap_or(0)))
        };
        let range = [format.lowest(), format.limit()];
        let beyond = || range.map(|end| T::of(rounding.round(end.scaled(2)).to_f64()));
        Self {
            mode: rounding.mode,
            step: power_of_two(place),
            levels: format.taper().map(|_| std::array::from_fn(level)),
            // From the upper one on, all values of the carrier are whole turns.
            reach: [power_of_two(place - 2), power_of_two(top + 1 + m)],
            range: range.map(|end| T::of(end.to_f64())),
            beyond: (!rounding.wraps()).then(beyond),
        }
    }

    #[inline(always)]
    pub fn round<S: Simd>(&self, row: &mut Row<S, T>) {
        let [lowest, largest] = [row[0].filled(self.range[0]), row[0].filled(self.range[1])];
        for x in &mut *row {
            let size = x.abs().max(x.filled(self.reach[0])).min(x.filled(self.reach[1]));
            let (step, signed) = (self.step_at::<S>(size), size.or(x.sign_onto(T::ZERO)));
            let steps = x.simd_eq(x.zeros()).select(*x, signed) * reciprocal::<S, T>(step);
            *x = whole::<S, T>(steps, self.mode) * step;
        }
        for x in row {
            *x = match self.beyond {
                Some([below, above]) => {
                    let limited = largest.simd_lt(*x).select(x.filled(above), *x);
                    x.simd_lt(lowest).select(x.filled(below), limited)
                }
                None => {
                    // What is left of a turn has no more bits than the format, and so is exact.
                    let turn = lowest * T::of(-2.0);
                    let rest = *x - (*x * reciprocal::<S, T>(turn)).floor() * turn;
                    largest.simd_lt(rest).select(rest - turn, rest)
                }
            };
        }
    }

    #[inline(always)]
    fn step_at<S: Simd>(&self, size: Vector<S, T>) -> Vector<S, T> {
        let least = size.filled(self.step);
        let Some(levels) = &self.levels else { return least };
        let binade = size.and(size.filled(T::INFINITY));
        let mut step = binade;
        for &[lo, hi] in levels {
            let is_outside = binade.simd_lt(size.filled(lo)) | size.filled(hi).simd_lt(binade);
            step = is_outside.select(step, step * T::of(0.5));
        }
        step.max(least)
    }
}

/// Of a power of two.
#[inline(always)]
fn reciprocal<S: Simd, T: Carrier>(x: Vector<S, T>) -> Vector<S, T> {
    let one = x.filled(T::of(1.0));
    one.add_bits(one).sub_bits(x)
}

#[inline(always)]
fn whole<S: Simd, T: Carrier>(x: Vector<S, T>, mode: Mode) -> Vector<S, T> {
    match mode {
        Mode::Even => x.round_ties_even(),
        Mode::Zero => x.trunc(),
        Mode::Up => x.ceil(),
        Mode::Down => x.floor(),
        Mode::Away => x.trunc() + ((x - x.trunc()) * T::of(2.0)).trunc(),
        Mode::Odd => {
            let even = (x * T::of(0.5)).floor() * T::of(2.0);
            x.simd_eq(even).select(x, even + x.filled(T::of(1.0)))
        }
    }
}
