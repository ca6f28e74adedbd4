//! Where the device's own f32 operations are exact, whatever WGSL lets a driver do.
//!
//! A driver may round to either neighbour, flush subnormals, fuse, reassociate, and give anything
//! for infinities and NaN. So each f32 result is rounded in integers before the next operation
//! takes it, and a guard on a neuron's sources keeps all values zero or normal.

use super::layout::{self, Term};
use crate::number::{Arithmetic, Format, Mode, Overflow, Summation, Value};

/// How a neuron runs within its guard. Under each, a term of weight zero changes no sum.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(u32)]
pub(super) enum Method {
    /// As it does outside, in integers.
    Plain = layout::METHOD_PLAIN,
    /// In integers, with no care for factors that are subnormal in f32, infinite or NaN.
    Normal = layout::METHOD_NORMAL,
    /// With f32 for products that need no rounding: those of factors with P ≤ 11 are exact.
    Products = layout::METHOD_PRODUCTS,
    /// With f32 for products and sums, to nearest even with P ≤ 10. An f32 sum of two such values
    /// is inexact only where their exponents are 13 or more apart, and then both f32 neighbours of
    /// the exact sum lie strictly between the midpoints around the larger value.
    Carrier = layout::METHOD_CARRIER,
}

impl Method {
    pub fn of(arithmetic: &Arithmetic) -> Self {
        let (format, accumulator) = (arithmetic.format(), arithmetic.accumulator());
        let Summation::Chain { fused, .. } = arithmetic.summation() else { return Self::Plain };
        let (p, wide) = (format.fraction_bits(), accumulator.format);
        let holds_products = wide.fraction_bits() > 2 * p && has_full_range(wide);
        if !wide.contains(format) || (accumulator.flush && wide.emin() > format.emin()) {
            // The accumulator might not hold a bias as it is.
            Self::Plain
        } else if !fused && accumulator.mode == Mode::Even && wide.fraction_bits() <= 10 {
            Self::Carrier
        } else if p <= 11 && (fused || holds_products) {
            Self::Products
        } else if !fused {
            Self::Normal
        } else {
            Self::Plain
        }
    }
}

fn has_full_range(format: Format) -> bool {
    format.emin() == Format::FP32.emin()
}

/// Works out the sources for which a neuron may take its fast path.
pub(super) struct Guard {
    method: Method,
    /// The least product or bias. Under [`Method::Carrier`] their last places are normal in f32,
    /// and so is any sum of them that isn't zero.
    floor: f64,
    /// Where the carrier can't follow an overflow, the accumulator's largest value.
    ceiling: Option<f64>,
    /// The accumulator's greatest relative error, and its greatest error among the subnormals.
    relative_error: f64,
    absolute_error: f64,
}

/// No product above this reaches an f32 operation.
const HIGHEST: f64 = (1u128 << 126) as f64;
/// Covers the rounding errors of the guard's own arithmetic.
const SLACK: f64 = 1.0 + 1.0 / (1 << 20) as f64;

impl Guard {
    pub fn new(arithmetic: &Arithmetic) -> Self {
        let (method, accumulator) = (Method::of(arithmetic), arithmetic.accumulator());
        let (format, carried) = (accumulator.format, method == Method::Carrier);
        let p = format.fraction_bits() as i32;
        let saturates = accumulator.overflow == Overflow::Saturate && !has_full_range(format);
        let power = |exponent| Value::power_of_two(exponent).to_f64();
        Self {
            method,
            floor: power(if carried { p - 126 } else { -126 }),
            ceiling: (carried && !saturates).then(|| format.limit().to_f64().min(HIGHEST)),
            relative_error: power(-p - 1),
            absolute_error: power(format.emin() - p - 1),
        }
    }

    /// The bit patterns strictly between which each source's magnitude must lie, unless it is zero.
    pub fn bounds(&self, terms: &[Term], bias: Value) -> (u32, u32) {
        const NEVER: (u32, u32) = (0, 0);
        if self.method == Method::Plain {
            return NEVER;
        }
        let weights = terms.iter().map(|term| f64::from(f32::from_bits(term.weight).abs()));
        let (least, total) = weights
            .filter(|&weight| weight != 0.0)
            .fold((f64::INFINITY, 0.0), |(least, total), w| (least.min(w), total + w));
        let bias = bias.to_f64().abs();
        let room = self.ceiling.map_or(HIGHEST, |ceiling| {
            // Rounding a sum adds at most the relative error, and at most the term itself.
            let growth = (1.0 + self.relative_error).powf(terms.len() as f64 + 1.0).min(2.0);
            ceiling / (growth * SLACK) - bias - terms.len() as f64 * self.absolute_error
        });
        if least < f32::MIN_POSITIVE.into() || (bias != 0.0 && bias < self.floor) || room <= 0.0 {
            return NEVER;
        }
        let lowest = ((self.floor / least * SLACK) as f32).max(f32::MIN_POSITIVE);
        let highest = (room / (total * (1.0 + self.relative_error) * SLACK)) as f32;
        (lowest.to_bits() - 1, highest.to_bits())
    }
}
