//! The steps of real runtimes that no other instruction expresses. All read and give values of fp32.

pub(crate) mod fixed_point;
mod mlas;
#[cfg(test)]
mod tests;

use std::sync::Arc;

pub(crate) use fixed_point::Multiplier;
pub(crate) use mlas::{Mlas, Singles};

use super::{Binary, Format, Mode, Rounding, Value};

/// What makes one result of a run of values.
///
/// Those from [`Self::Rescale`] on read integers, which are small enough that no step overflows 32
/// bits. Their result is an integer, rounded to fp32, or NaN if a value is not finite.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Routine {
    Function(Mlas),
    /// a·b + c, rounded once.
    MulAdd,
    /// The mean, which onnxruntime sums in fp64: on four lanes, and then whatever fills no row of four.
    WideMean {
        length: usize,
    },
    /// Reads the number of a channel, and then the `pieces` of a sum. Gives the channel's result.
    Rescale {
        channels: Arc<[Channel]>,
        pieces: usize,
    },
    /// Multiplies two values by the first two, gives the second its `sign`, and multiplies their sum by
    /// the third.
    Add {
        multipliers: [Multiplier; 3],
        sign: i32,
    },
    /// The entry for a value, where that for `first` comes first. The ends repeat.
    Table {
        first: i32,
        entries: Arc<[i32]>,
    },
    /// A result of TensorFlow Lite's softmax. It reads how far a code lies below the greatest, which
    /// picks one of `powers` as from a table, and then the `pieces` of the
    /// [total](fixed_point::share).
    Share {
        powers: Arc<[i32]>,
        pieces: usize,
    },
}

/// What becomes of the sums of one output channel.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Channel {
    pub bias: i32,
    pub multiplier: Multiplier,
}

impl Routine {
    /// The most values in a run.
    pub const MAX_LENGTH: usize = 2048;

    pub fn run_length(&self) -> usize {
        match self {
            Self::Function(_) | Self::Table { .. } => 1,
            Self::Add { .. } => 2,
            Self::MulAdd => 3,
            Self::WideMean { length } => *length,
            Self::Rescale { pieces, .. } | Self::Share { pieces, .. } => 1 + pieces,
        }
    }

    /// Its name in traces.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Function(function) => function.exact().name(),
            Self::MulAdd => "fma",
            Self::WideMean { .. } => "mean",
            Self::Rescale { .. } => "rescale",
            Self::Add { .. } => "scaled_sum",
            Self::Table { .. } => "table",
            Self::Share { .. } => "share",
        }
    }

    pub fn apply(&self, run: &[Value]) -> Value {
        match self {
            Self::Function(function) => function.apply(&mut Exactly, run[0]),
            Self::MulAdd => Rounding::SINGLE.mul_add(run[0], run[1], run[2]),
            Self::WideMean { .. } => wide_mean(run),
            _ if !run.iter().all(|value| value.is_finite()) => Value::NAN,
            _ => {
                let integer = |value: &Value| value.to_f64() as i32;
                let result = self.on_integers(integer(&run[0]), run[1..].iter().map(integer).sum());
                Value::from(result as f32)
            }
        }
    }

    /// The result for the `first` value of a run, and the sum of the `rest`.
    #[inline(always)]
    pub fn on_integers(&self, first: i32, rest: i32) -> i32 {
        match self {
            Self::Rescale { channels, .. } => channels[first as usize].apply(rest),
            Self::Add { multipliers: [a, b, sum], sign } => {
                sum.apply(a.apply(first) + sign * b.apply(rest))
            }
            Self::Table { first: start, entries } => entry(entries, first - start),
            Self::Share { powers, .. } => {
                fixed_point::share(entry(powers, first), fixed_point::reciprocal(rest))
            }
            _ => unreachable!("{} reads no integers", self.name()),
        }
    }
}

impl Channel {
    #[inline(always)]
    pub fn apply(self, sum: i32) -> i32 {
        self.multiplier.apply(sum + self.bias)
    }
}

/// The entry at `place`, or else at the nearer end.
#[inline(always)]
pub(crate) fn entry(entries: &[i32], place: i32) -> i32 {
    entries[(place.max(0) as usize).min(entries.len() - 1)]
}

fn wide_mean(run: &[Value]) -> Value {
    let wide = Rounding::new(Format::FP64, Mode::Even);
    let (rows, rest) = run.as_chunks::<4>();
    let lane = |k: usize| rows.iter().fold(Value::ZERO, |sum, row| wide.add(sum, row[k]));
    let lanes = wide.add(wide.add(lane(0), lane(2)), wide.add(lane(1), lane(3)));
    let sum = rest.iter().fold(lanes, |sum, &value| wide.add(sum, value));
    Rounding::SINGLE.round(wide.div(sum, Value::from(run.len() as f64)))
}

/// The operations of fp32, in integers.
struct Exactly;

impl Singles for Exactly {
    type Number = Value;

    fn constant(&mut self, number: f32) -> Value {
        number.into()
    }

    fn join(&mut self, a: Value, operator: Binary, b: Value) -> Value {
        operator.apply(a, b, &Rounding::SINGLE)
    }

    fn mul_add(&mut self, a: Value, b: Value, c: Value) -> Value {
        Rounding::SINGLE.mul_add(a, b, c)
    }

    fn if_less(&mut self, [a, b]: [Value; 2], yes: Value, no: Value) -> Value {
        if self.join(a, Binary::Less, b).is_zero() { no } else { yes }
    }

    fn power_of_two(&mut self, exponent: Value) -> Value {
        match exponent.to_f64() as i32 {
            -127 => Value::ZERO,
            exponent => Value::power_of_two(exponent),
        }
    }
}
