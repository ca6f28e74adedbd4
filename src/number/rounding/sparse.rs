//! Rounding near the ends of a tapered format, where its only values are powers of two.

use std::cmp::Ordering;

use super::{Mode, Rounding};
use crate::number::{Taper, Value};

impl Rounding {
    /// As `pack`, for an exponent that has no fraction bits, or lies beyond the range.
    #[cold]
    pub(super) fn pack_sparse(
        &self,
        taper: Taper,
        negative: bool,
        exponent: i32,
        significand: u128,
    ) -> Value {
        let (high, low) = ((significand >> 64) as u64, significand as u64);
        let (size, [least, most]) =
            (Value { high, low, exponent, negative: false }, taper.exponents());
        let (is_posit, is_nearest) =
            (self.format.is_posit(), matches!(self.mode, Mode::Even | Mode::Away));
        if exponent >= most {
            let stays = size == self.format.limit() || (is_posit && is_nearest);
            return if stays { self.format.end(negative) } else { self.too_large(negative) };
        }
        let (below, above, boundary) = if exponent < least {
            let smallest = Value::power_of_two(least);
            let is_by_code = is_posit && self.mode == Mode::Even;
            (Value::ZERO, smallest, if is_by_code { Value::ZERO } else { smallest.scaled(-1) })
        } else {
            let [below, above] = taper.neighbours(exponent);
            // The posit with one more bit has the exponent that lies between the two, if there is one.
            let boundary = match above - below {
                gap @ 2.. if self.mode == Mode::Even => Value::power_of_two(below + gap / 2),
                gap => Value::from_parts(false, (1 << gap) + 1, below - 1),
            };
            (Value::power_of_two(below), Value::power_of_two(above), boundary)
        };
        // In HiFloat8, as in a float, a power of two counts as one last place.
        let is_odd = if is_posit { taper.rank(below) % 2 == 1 } else { !below.is_zero() };
        let grows = match (self.mode, size.cmp(&boundary)) {
            _ if size == below => false,
            (Mode::Even, Ordering::Equal) => is_odd,
            (Mode::Even | Mode::Away, side) => side != Ordering::Less,
            (Mode::Zero, _) => false,
            (Mode::Up, _) => !negative,
            (Mode::Down, _) => negative,
            (Mode::Odd, _) => !is_odd,
        };
        if grows { above } else { below }.with_sign(negative)
    }
}
