//! Answers for single operations that owe nothing to this crate's rounding.

use rustc_apfloat::ieee::{IeeeFloat, Semantics};
use rustc_apfloat::{Float, Round, Status};

use crate::number::Value;

pub(super) const MODES: [&str; 6] = ["even", "away", "zero", "up", "down", "odd"];

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Operation {
    Add,
    Multiply,
    /// a·b + c, rounded once.
    Fused,
}

/// A format with the IEEE 754 layout, in which `rustc_apfloat` computes on bit patterns.
#[derive(Clone, Copy)]
pub(super) struct Ieee {
    pub p: u32,
    pub q: u32,
    compute: fn(Operation, [u128; 3], Round) -> (u128, Status),
}

struct Layout<const P: usize, const Q: usize>;

impl<const P: usize, const Q: usize> Semantics for Layout<P, Q> {
    const BITS: usize = 1 + Q + P;
    const EXP_BITS: usize = Q;
}

impl Ieee {
    pub fn new<const P: usize, const Q: usize>() -> Self {
        let compute = |operation, operands: [u128; 3], round| {
            let [a, b, c] = operands.map(IeeeFloat::<Layout<P, Q>>::from_bits);
            let result = match operation {
                Operation::Add => a.add_r(b, round),
                Operation::Multiply => a.mul_r(b, round),
                Operation::Fused => a.mul_add_r(b, c, round),
            };
            (result.value.to_bits(), result.status)
        };
        Self { p: P as u32, q: Q as u32, compute }
    }

    pub fn name(self) -> String {
        format!("p{}q{}", self.p, self.q)
    }

    pub fn value(self, bits: u128) -> Value {
        let Self { p, q, .. } = self;
        let (negative, top) = (bits >> (p + q) == 1, (1 << q) - 1);
        let (field, fraction) = ((bits >> p) as i32 & top, bits & ((1 << p) - 1));
        if field < top {
            let leading = u128::from(field > 0) << p;
            Value::from_parts(negative, leading | fraction, field.max(1) - top / 2 - p as i32)
        } else if fraction == 0 {
            Value::INFINITY.with_sign(negative)
        } else {
            Value::NAN
        }
    }

    pub fn answer(self, operation: Operation, operands: [u128; 3], mode: &str) -> Value {
        let round = match mode {
            "even" => Round::NearestTiesToEven,
            "away" => Round::NearestTiesToAway,
            "up" => Round::TowardPositive,
            "down" => Round::TowardNegative,
            _ => Round::TowardZero,
        };
        let (bits, status) = (self.compute)(operation, operands, round);
        self.value(bits | u128::from(mode == "odd" && status.contains(Status::INEXACT)))
    }
}

/// A small format without infinities, as the list of its magnitudes.
pub(super) struct Listed {
    pub name: &'static str,
    /// Ascending from zero, and ending in the value that would follow the largest.
    magnitudes: Vec<f64>,
    overflow: f64,
}

impl Listed {
    pub fn all() -> [Self; 6] {
        [
            Self::new("e4m3fn", 3, -6, 448.0, f64::NAN),
            Self::new("e4m3fnuz", 3, -7, 240.0, f64::NAN),
            Self::new("e5m2fnuz", 2, -15, 57344.0, f64::NAN),
            Self::new("e2m3fn", 3, 0, 7.5, 7.5),
            Self::new("e3m2fn", 2, -2, 28.0, 28.0),
            Self::new("e2m1fn", 1, 0, 6.0, 6.0),
        ]
    }

    fn new(name: &'static str, p: i32, emin: i32, largest: f64, overflow: f64) -> Self {
        let (mut magnitudes, mut last, mut step) = (vec![0.0], 0.0, 2f64.powi(emin - p));
        while last <= largest {
            if last == step * 2f64.powi(p + 1) {
                step *= 2.0;
            }
            last += step;
            magnitudes.push(last);
        }
        Self { name, magnitudes, overflow }
    }

    pub fn values(&self) -> Vec<f64> {
        let finite = &self.magnitudes[..self.magnitudes.len() - 1];
        let negative = finite[1..].iter().rev().map(|magnitude| -magnitude);
        let nan = self.overflow.is_nan().then_some(f64::NAN);
        negative.chain(finite.iter().copied()).chain(nan).collect()
    }

    /// Picks one of the neighbours of `exact`.
    pub fn round(&self, exact: f64, mode: &str) -> f64 {
        if exact.is_nan() {
            return exact;
        }
        let (size, beyond) = (exact.abs(), self.magnitudes.len() - 1);
        let lower = (self.magnitudes.partition_point(|&m| m <= size) - 1).min(beyond - 1);
        let middle = (self.magnitudes[lower] + self.magnitudes[lower + 1]) / 2.0;
        let grows = size != self.magnitudes[lower]
            && match mode {
                "even" => size > middle || (size == middle && lower % 2 == 1),
                "away" => size >= middle,
                "up" => exact > 0.0,
                "down" => exact < 0.0,
                "odd" => lower % 2 == 0 && lower + 1 < beyond,
                _ => false,
            };
        let index = lower + usize::from(grows);
        if index == beyond { self.overflow } else { self.magnitudes[index] }.copysign(exact)
    }
}
