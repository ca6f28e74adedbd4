//! Operations of several steps, of which only one rounds.

use dashu_base::Sign;
use dashu_int::{IBig, UBig};

use super::rounding::special_product;
use super::{Format, Mode, Rounding, Value};

impl Rounding {
    /// The exact sum of the products of `factors`, rounded once.
    pub fn sum_of_products(&self, factors: impl Iterator<Item = (Value, Value)> + Clone) -> Value {
        let is_ordinary = |(a, b): &(Value, Value)| a.is_ordinary() && b.is_ordinary();
        let specials = factors.clone().filter(|pair| !is_ordinary(pair));
        let ieee = Self::new(Format::FP32, Mode::Even);
        let special =
            specials.fold(Value::ZERO, |sum, (a, b)| ieee.add(sum, special_product(a, b)));
        let ordinary = factors.filter(is_ordinary);
        let places = |(a, b): (Value, Value)| {
            (a.odd_parts().1 + b.odd_parts().1, a.exponent() + b.exponent() + 2)
        };
        let places = ordinary.clone().map(places).reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)));
        let Some((grain, top)) = places.filter(|_| special.is_zero()) else {
            return self.round(special);
        };
        let parts = ordinary.map(|(a, b)| {
            let ((m, s), (n, t)) = (a.odd_parts(), b.odd_parts());
            (a.is_negative() != b.is_negative(), m, n, (s + t - grain) as usize)
        });
        // Each product is below 2^`top`, and there are fewer than 2^32, so a `Value` holds the sum.
        if top - grain + 32 <= Value::MAX_BITS as i32 {
            let short = |(negative, m, n, shift): (bool, u128, u128, usize)| {
                ((m * n) << shift) as i128 * if negative { -1 } else { 1 }
            };
            let sum: i128 = parts.map(short).sum();
            return self.round(Value::from_parts(sum < 0, sum.unsigned_abs(), grain));
        }
        let long = |(negative, m, n, shift)| Sign::from(negative) * ((UBig::from(m) * n) << shift);
        self.round_scaled(&parts.map(long).sum::<IBig>(), grain.into())
    }

    /// `value` / `scale`, rounded, and then multiplied by `scale` again in fp32.
    pub fn snap(&self, value: Value, scale: Value) -> Value {
        Self::new(Format::FP32, Mode::Even).mul(self.div(value, scale), scale)
    }
}
