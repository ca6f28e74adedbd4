//! Rounds rows of a carrier to a format, in any mode, with overflow and flushing.
//!
//! For a float each step is apart, so that a kernel can leave out those that bounds show to be idle.
//! All of them take infinities and NaN. The format has P fraction bits, and the carrier M ≥ P + 2.

mod posit;
mod steps;

pub(super) use self::posit::Posit;
use self::steps::Steps;
use super::carrier::{Carrier, Row, binade, flush, power_of_two, surely_finite};
use super::simd::{Lanes, Mask, Simd, vectorized};
use crate::number::{Mode, Overflow, Rounding, Taper, Value};

#[derive(Clone, Copy)]
pub(super) struct Rounder<T> {
    /// Whether the carrier's own operations round as the format does.
    pub is_native: bool,
    pub truncates: bool,
    /// The smallest normal value.
    pub normal: T,
    pub largest: T,
    flushes: bool,
    /// With no fraction bits, as in a block's scale, the bit that makes a NaN is among those cleared.
    loses_nan: bool,
    /// Every mode adds to a value's bits, and then keeps those of `kept`. What it adds depends on
    /// one bit at most, the `probe`: the sign, or the format's last place.
    probe: T,
    if_clear: T,
    if_set: T,
    kept: T,
    /// For ties to even: 2^(emax + 1) and 1.5·2^(M-P), if their product is finite in the carrier.
    anchoring: Option<(T, T)>,
    /// The magnitude that an infinity becomes.
    infinite: T,
    /// What finite results above and below the range become, unless they too become `infinite`.
    directed: Option<(T, T)>,
    /// For any format but a float, which only [`Self::round`] takes. With it, what ∞ and -∞ become.
    other: Option<(Other<T>, [T; 2])>,
}

/// Each rounds finite values.
#[derive(Clone, Copy)]
enum Other<T> {
    Steps(Steps<T>),
    Posit(Posit<T>),
}

impl<T: Carrier> Rounder<T> {
    pub fn new(rounding: Rounding) -> Self {
        let Rounding { format, mode, overflow, is_strict, flush } = rounding;
        let other = match format.taper() {
            _ if format.is_float() => None,
            Some(taper @ Taper::Posit { .. }) => Some(Other::Posit(Posit::new(taper))),
            _ => Some(Other::Steps(Steps::new(rounding))),
        };
        let infinities =
            || [Value::INFINITY, -Value::INFINITY].map(|x| T::of(rounding.round(x).to_f64()));
        let largest = T::of(format.limit().to_f64());
        let infinite = match overflow {
            Overflow::Infinity => T::INFINITY,
            Overflow::Nan | Overflow::Wrap => T::of(f64::NAN.abs()),
            Overflow::Saturate => largest,
        };
        let shift = T::FRACTION_BITS.saturating_sub(format.fraction_bits());
        let (place, sign) = (1u64 << shift, 1 << (T::BITS - 1));
        let (half, all) = (place / 2, place - 1);
        let (probe, if_clear, if_set, directed) = match mode {
            Mode::Even => (place, all / 2, half, None),
            Mode::Away => (0, half, half, None),
            Mode::Zero => (0, 0, 0, Some((largest, -largest))),
            Mode::Odd => (place, all, 0, Some((largest, -largest))),
            Mode::Up => (sign, all, 0, Some((infinite, -largest))),
            Mode::Down => (sign, 0, all, Some((largest, -infinite))),
        };
        let top = format.limit().exponent() + 1;
        let anchors = mode == Mode::Even && top + (shift as i32) < T::FORMAT.limit().exponent();
        Self {
            is_native: format == T::FORMAT && mode == Mode::Even,
            truncates: mode == Mode::Zero,
            normal: power_of_two(format.emin()),
            largest,
            flushes: flush,
            loses_nan: format.fraction_bits() == 0,
            probe: T::of_bits(probe),
            if_clear: T::of_bits(if_clear),
            if_set: T::of_bits(if_set),
            kept: T::of_bits(!all),
            anchoring: anchors.then(|| (power_of_two(top), T::of(1.5 * place as f64))),
            infinite,
            directed: directed.filter(|_| overflow != Overflow::Saturate && !is_strict),
            other: other.map(|other| (other, infinities())),
        }
    }

    pub fn is_float(&self) -> bool {
        self.other.is_none()
    }

    /// Whether [`Self::limit`] ever changes a value.
    pub fn limits(&self) -> bool {
        !(self.is_native && self.infinite == T::INFINITY)
    }

    /// Takes every step.
    #[inline(always)]
    pub fn round<S: Simd>(&self, row: &mut Row<S, T>) {
        match &self.other {
            None => self.round_float::<S>(row),
            Some((other, infinities)) => other.round::<S>(row, *infinities),
        }
    }

    /// The same on a copy, so that the caller's row can stay in registers on its other paths.
    #[inline(always)]
    pub fn rounded<S: Simd>(&self, mut row: Row<S, T>) -> Row<S, T> {
        self.round::<S>(&mut row);
        row
    }

    #[inline(never)]
    fn round_float<S: Simd>(&self, row: &mut Row<S, T>) {
        vectorized!(row[0].token(), {
            let mut rounded = *row;
            self.round_small::<S>(&mut rounded);
            self.limit::<S>(&mut rounded);
            self.flush::<S>(&mut rounded);
            if self.loses_nan {
                for (rounded, &x) in rounded.iter_mut().zip(&*row) {
                    *rounded = x.simd_eq(x).select(*rounded, x);
                }
            }
            *row = rounded;
        });
    }

    /// [`Self::round`] for finite values, where overflow saturates. Rounding is monotonic and keeps
    /// the largest value, so the limit may come first.
    #[inline(always)]
    pub fn saturate<S: Simd>(&self, row: &mut Row<S, T>) {
        for x in &mut *row {
            *x = x.min(x.filled(self.largest)).max(x.filled(-self.largest));
        }
        self.round_small::<S>(row);
        self.flush::<S>(row);
    }

    /// Rounds to P + 1 bits. That is right wherever the result is normal or exact.
    ///
    /// A carry runs on into the exponent, as it should. An infinity has no low bits to carry from,
    /// nor has the NaN that the processor makes, for P ≥ 1.
    #[inline(always)]
    pub fn round_normal<S: Simd>(&self, row: &mut Row<S, T>) {
        if self.is_native {
            return;
        }
        if !self.truncates {
            for x in &mut *row {
                let is_clear = x.is_disjoint(x.filled(self.probe));
                *x = x.add_bits(is_clear.select(x.filled(self.if_clear), x.filled(self.if_set)));
            }
        }
        for x in row {
            *x = x.and(x.filled(self.kept));
        }
    }

    /// Rounds values that may be subnormal.
    #[inline(always)]
    pub fn round_small<S: Simd>(&self, row: &mut Row<S, T>) {
        if self.is_native {
        } else if let Some((top, spread)) = self.anchoring
            && top == self.normal * T::of(2.0)
        {
            // As below, where all values have one last place, as integers do.
            let anchor = row[0].filled(self.normal * spread);
            for x in row {
                *x = (*x + anchor) - anchor;
            }
        } else if let Some((top, spread)) = self.anchoring {
            // As `Nearest::round`. A value beyond `top` is rounded too finely, but stays beyond it.
            for x in row {
                let (binade, spread) =
                    (binade::<S, T>(*x, self.normal).min(x.filled(top)), x.filled(spread));
                *x = binade.mul_add(-spread, binade.mul_add(spread, *x));
            }
        } else {
            // The lowest normal binade has the subnormals' last place, so they are rounded there.
            let mut lifts = *row;
            for (x, lift) in row.iter_mut().zip(&mut lifts) {
                let is_small = x.abs().simd_lt(x.filled(self.normal));
                *lift = is_small.select(x.sign_onto(self.normal), x.zeros());
                *x = x.add_to_odd(*lift);
            }
            self.round_normal::<S>(row);
            for (x, lift) in row.iter_mut().zip(lifts) {
                *x = *x - lift;
            }
        }
    }

    /// Replaces rounded values that are beyond the format's range.
    #[inline(always)]
    pub fn limit<S: Simd>(&self, row: &mut Row<S, T>) {
        let largest = row[0].filled(self.largest);
        match self.directed {
            None => {
                for x in row {
                    *x = largest.simd_lt(x.abs()).select(x.sign_onto(self.infinite), *x);
                }
            }
            Some((above, below)) => {
                for x in row {
                    let limited = largest.simd_lt(*x).select(x.filled(above), *x);
                    let limited = x.simd_lt(-largest).select(x.filled(below), limited);
                    let is_infinite = x.abs().simd_eq(x.filled(T::INFINITY));
                    *x = is_infinite.select(x.sign_onto(self.infinite), limited);
                }
            }
        }
    }

    #[inline(always)]
    pub fn flush<S: Simd>(&self, row: &mut Row<S, T>) {
        if self.flushes {
            for x in row {
                *x = flush::<S, T>(*x, self.normal);
            }
        }
    }
}

impl<T: Carrier> Other<T> {
    #[inline(never)]
    fn round<S: Simd>(&self, row: &mut Row<S, T>, [above, below]: [T; 2]) {
        vectorized!(row[0].token(), {
            let mut rounded = *row;
            match self {
                Self::Steps(steps) => steps.round::<S>(&mut rounded),
                Self::Posit(posit) => {
                    for x in &mut rounded {
                        *x = posit.round::<S>(*x);
                    }
                }
            }
            if !surely_finite::<S, T>(*row) {
                for (rounded, &x) in rounded.iter_mut().zip(&*row) {
                    let infinity = x.simd_lt(x.zeros()).select(x.filled(below), x.filled(above));
                    *rounded = x.is_finite().select(*rounded, x.simd_eq(x).select(infinity, x));
                }
            }
            *row = rounded;
        });
    }
}
