//! A magnitude's rank is the number of steps from zero to it: its bit pattern, without the sign.

use crate::number::{Format, Value};

#[derive(Clone, Copy)]
pub(super) struct Ranks {
    fraction_bits: u32,
    smallest: f64,
    smallest_normal: f64,
}

impl Ranks {
    /// For a format that fp64 contains.
    pub fn new(format: Format) -> Self {
        let (fraction_bits, emin) = (format.fraction_bits(), format.emin());
        let smallest = Value::power_of_two(emin - fraction_bits as i32).to_f64();
        Self { fraction_bits, smallest, smallest_normal: Value::power_of_two(emin).to_f64() }
    }

    /// Infinity and NaN rank above every value of the format.
    #[inline]
    pub fn rank(self, magnitude: f64) -> u64 {
        if magnitude < self.smallest_normal {
            (magnitude / self.smallest) as u64
        } else {
            let above = magnitude.to_bits() - self.smallest_normal.to_bits();
            (above >> (52 - self.fraction_bits)) + (1 << self.fraction_bits)
        }
    }

    #[inline]
    pub fn magnitude(self, rank: u64) -> f64 {
        match rank.checked_sub(1 << self.fraction_bits) {
            None => rank as i64 as f64 * self.smallest,
            Some(above) => f64::from_bits(
                self.smallest_normal.to_bits() + (above << (52 - self.fraction_bits)),
            ),
        }
    }
}
