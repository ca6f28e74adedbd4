//! The range of sources within which a neuron's fast path is exact.
//!
//! Within it, every operand and result of an f32 operation is zero or normal, and nothing overflows
//! that the fast path can't follow. A term of weight zero then changes no sum.

use super::kernel::Kernel;
use crate::number::{Arithmetic, Value};

/// No product above this reaches an f32 operation.
const HIGHEST: f64 = (1u128 << 126) as f64;
/// Covers the rounding errors of the guard's own arithmetic.
const SLACK: f64 = 1.0 + 1.0 / (1 << 20) as f64;
/// No source lies within this.
const NEVER: (u32, u32) = (0, 0);

/// How large the weights of some neurons are, or their biases.
#[derive(Clone, Copy, Debug)]
pub(super) struct Sizes {
    /// The least magnitude other than zero.
    least: f64,
    /// The greatest sum of one neuron's magnitudes.
    total: f64,
}

impl Sizes {
    pub const NONE: Self = Self { least: f64::INFINITY, total: 0.0 };

    /// Of one neuron's parameters, as the shaders hold them. NaN counts as an infinity.
    pub fn of(parameters: impl IntoIterator<Item = u32>) -> Self {
        let magnitude = |bits| f64::from(f32::from_bits(bits).abs()).min(f64::INFINITY);
        let magnitudes = parameters.into_iter().map(magnitude).filter(|&size| size != 0.0);
        magnitudes.fold(Self::NONE, Self::with)
    }

    /// With one more parameter in each neuron.
    pub fn with(self, magnitude: f64) -> Self {
        Self { least: self.least.min(magnitude), total: self.total + magnitude }
    }

    /// Of the neurons of both.
    pub fn join(self, other: Self) -> Self {
        Self { least: self.least.min(other.least), total: self.total.max(other.total) }
    }
}

/// Works out guards for one kernel in one arithmetic.
pub(super) struct Guard {
    /// The least product or bias. Where f32 adds them, their last places are normal in f32, and so
    /// is any sum of them that isn't zero.
    /// `None` where the device's subnormals are exact.
    floor: Option<f64>,
    /// Where the fast path can't follow an overflow, the accumulator's largest value.
    ceiling: Option<f64>,
    /// The accumulator's greatest relative error, and its greatest error among the subnormals.
    relative_error: f64,
    absolute_error: f64,
}

impl Guard {
    /// `None` for a kernel with no fast path.
    pub fn new(kernel: Kernel, arithmetic: &Arithmetic) -> Option<Self> {
        let accumulator = arithmetic.accumulator();
        let (format, saturates) =
            (accumulator.format, accumulator.round(Value::INFINITY).is_finite());
        let p = format.fraction_bits() as i32;
        // The fraction bits of what f32 adds, and whether an overflow gives the right result.
        let (added_bits, follows_overflow) = match kernel {
            Kernel::Soft | Kernel::Pairwise | Kernel::Blocks | Kernel::Exact | Kernel::Routines => {
                return None;
            }
            Kernel::Normal | Kernel::Products => (0, true),
            Kernel::Carrier { confines, .. } => (p, confines && saturates),
            Kernel::NativeFused => (2 * p + 1, false),
            Kernel::Native | Kernel::NativeGradual | Kernel::NativeSums | Kernel::NativeHalf => {
                (p, false)
            }
        };
        let power = |exponent| Value::power_of_two(exponent).to_f64();
        Some(Self {
            floor: (kernel != Kernel::NativeGradual).then(|| power(added_bits - 126)),
            ceiling: (!follows_overflow).then(|| format.limit().to_f64().min(HIGHEST)),
            relative_error: power(-p - 1),
            absolute_error: power(format.emin() - p - 1),
        })
    }

    /// The bit patterns strictly between which each source's magnitude must lie, unless it is zero,
    /// for neurons of up to `terms` terms.
    pub fn bounds(&self, weights: Sizes, biases: Sizes, terms: usize) -> (u32, u32) {
        let room = self.ceiling.map_or(HIGHEST, |ceiling| {
            // Rounding a sum adds at most the relative error, and at most the term itself.
            let growth = (1.0 + self.relative_error).powi(terms as i32 + 1).min(2.0);
            ceiling / (growth * SLACK) - biases.total - terms as f64 * self.absolute_error
        });
        if room <= 0.0 || weights.total.is_infinite() {
            return NEVER;
        }
        let highest = (room / (weights.total * (1.0 + self.relative_error) * SLACK)) as f32;
        let Some(floor) = self.floor else { return (0, highest.to_bits()) };
        if weights.least < f32::MIN_POSITIVE.into() || biases.least < floor {
            return NEVER;
        }
        let lowest = ((floor / weights.least * SLACK) as f32).max(f32::MIN_POSITIVE);
        (lowest.to_bits() - 1, highest.to_bits())
    }
}
