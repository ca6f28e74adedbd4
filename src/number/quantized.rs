//! The two roundings that only quantized layers have.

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
        let grain = ordinary.clone().map(|(a, b)| a.odd_parts().1 + b.odd_parts().1).min();
        let Some(grain) = grain.filter(|_| special.is_zero()) else { return self.round(special) };
        let in_grains = |(a, b): (Value, Value)| {
            let ((m, s), (n, t)) = (a.odd_parts(), b.odd_parts());
            Sign::from(a.is_negative() != b.is_negative())
                * ((UBig::from(m) * n) << (s + t - grain) as usize)
        };
        self.round_scaled(&ordinary.map(in_grains).sum::<IBig>(), grain.into())
    }

    /// `value` / `scale`, rounded, and then multiplied by `scale` again in fp32.
    pub fn snap(&self, value: Value, scale: Value) -> Value {
        Self::new(Format::FP32, Mode::Even).mul(self.div(value, scale), scale)
    }
}
