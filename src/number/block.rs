//! A tensor core's block sum.

use super::rounding::special_product;
use super::{Format, Mode, Rounding, Value};

/// How a tensor core adds a block of exact products to its running fp32 sum.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Block {
    /// The number of products in a block, n.
    pub length: u32,
    /// The bits kept below the largest exponent, k.
    pub kept_bits: u32,
}

impl Block {
    pub fn of_unit(unit: &str, format: Format) -> Option<Self> {
        let (length, kept_bits) = match (unit, format) {
            ("v100", Format::FP16) => (4, 23),
            ("a100" | "ada" | "l40s", Format::FP16 | Format::BF16) => (8, 24),
            ("a100" | "ada" | "l40s", Format::TF32) => (4, 24),
            ("ada" | "l40s", Format::E4M3FN | Format::E5M2) => (16, 13),
            ("h100" | "h200" | "b200", Format::FP16 | Format::BF16) => (16, 25),
            ("h100" | "h200" | "b200", Format::TF32) => (8, 25),
            ("h100" | "h200", Format::E4M3FN | Format::E5M2) => (32, 13),
            _ => return None,
        };
        Some(Self { length, kept_bits })
    }

    /// The last step: toward zero, in fp32's range, to min(k, 23) fraction bits.
    pub fn cut(self) -> Rounding {
        Rounding::new(Format::ieee(self.kept_bits.min(23), 8), Mode::Zero)
    }

    /// `running` plus the products of `factors`, which are values of `format`.
    pub fn sum(
        self,
        format: Format,
        factors: impl Iterator<Item = (Value, Value)> + Clone,
        running: Value,
    ) -> Value {
        let exponent = |value: Value, format: Format| value.exponent.max(format.emin());
        let mut special = if running.is_finite() { Value::ZERO } else { running };
        let mut largest = running.is_ordinary().then(|| exponent(running, Format::FP32));
        for (a, b) in factors.clone() {
            if a.is_ordinary() && b.is_ordinary() {
                largest = largest.max(Some(exponent(a, format) + exponent(b, format)));
            } else {
                special = self.cut().add(special, special_product(a, b));
            }
        }
        let Some(largest) = largest.filter(|_| special.is_zero()) else { return special };
        let grain = largest - self.kept_bits as i32;
        let in_grains = |(a, b): (Value, Value)| {
            // No factor has more than 24 bits, so the product of the top halves is exact.
            let product = (a.high >> 32) * (b.high >> 32);
            let distance = (grain - (a.exponent + b.exponent - 62)) as u32;
            let magnitude = product.checked_shr(distance).unwrap_or(0) as i64;
            if a.negative == b.negative { magnitude } else { -magnitude }
        };
        let terms = factors.chain([(running, Value::ONE)]);
        let total: i64 =
            terms.filter(|(a, b)| a.is_ordinary() && b.is_ordinary()).map(in_grains).sum();
        self.cut().round(Value::from_parts(total < 0, total.unsigned_abs().into(), grain))
    }
}
