//! The kernels: which one suits an arithmetic, why it is exact there, and its fast path.
//!
//! Kernels differ in how they sum a neuron. Each runs any other task, but for those of `Routines`.
//!
//! WGSL lets a driver round to either neighbour, flush subnormals, fuse, reassociate, and give
//! anything for infinities and NaN. So every fast path runs within a [guard](super::guard). A
//! portable kernel is then exact on any driver. A native one also needs the device to round to
//! nearest even and to keep operations apart. Its [dialect](super::dialect) may promise that, and its
//! [self-test](super::self_test) has to show it.

use crate::number::{Arithmetic, Format, Mode, Overflow, Summation};

/// What reports call the other shaders.
pub(super) const GENERATED: &str = "generated";
pub(super) const SIEVE: &str = "sieve";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) enum Kernel {
    /// A running sum on the soft float. The other running sums fall back on it outside their guard.
    Soft,
    /// The soft float, with no care for factors that are subnormal in f32, infinite or NaN.
    Normal,
    /// f32 for products that need no rounding, since those of factors with P ≤ 11 are exact.
    Products,
    /// f32 for products and sums, each then rounded in integers to nearest even with P ≤ 10. An f32
    /// sum of two such values is inexact only where their exponents are 13 or more apart, and then
    /// both f32 neighbours of the exact sum lie strictly between the midpoints around the larger.
    Carrier {
        /// Whether the accumulator saturates or flushes.
        confines: bool,
        /// Whether its subnormals are normal in f32, so that they lie within the guard.
        subnormals: bool,
    },
    /// The device's f32, for an accumulator of fp32.
    Native,
    /// The same on a device that promises to keep subnormals, so that its guard has no lower end.
    NativeGradual,
    /// The device's `fma` where products are exact, so that it doesn't matter whether that is fused.
    NativeSums,
    /// The device's `fma`, which WGSL does not promise to fuse.
    NativeFused,
    /// The device's f16 for bundles of sixteen, and the carrier for the rest. Subnormals are too
    /// common in fp16 to guard against, so the device has to keep them.
    NativeHalf,
    Pairwise,
    Blocks,
    Exact,
    /// It has no neurons, and runs the routines that would lengthen every other kernel.
    Routines,
}

impl Kernel {
    /// All that suit `arithmetic`, from the fastest on.
    pub fn candidates(arithmetic: &Arithmetic) -> Vec<Self> {
        let native = Self::native(arithmetic);
        let is_gradual = native == Some(Self::Native) && !arithmetic.accumulator().flush;
        let is_running = matches!(arithmetic.summation(), Summation::Chain { .. });
        let all = [
            is_gradual.then_some(Self::NativeGradual),
            native,
            Some(Self::portable(arithmetic)),
            is_running.then_some(Self::Soft),
        ];
        let mut candidates = Vec::from_iter(all.into_iter().flatten());
        candidates.dedup();
        candidates
    }

    /// The fastest kernel that is exact on every driver.
    pub fn portable(arithmetic: &Arithmetic) -> Self {
        let fused = match arithmetic.summation() {
            Summation::Chain { fused, .. } => fused,
            Summation::Pairwise => return Self::Pairwise,
            Summation::Blocks(_) => return Self::Blocks,
            Summation::Exact => return Self::Exact,
        };
        let (format, accumulator) = (arithmetic.format(), arithmetic.accumulator());
        let (p, wide) = (arithmetic.operand_format().fraction_bits(), accumulator.format);
        let subnormals = wide.emin() > Format::FP32.emin();
        let holds_products = wide.fraction_bits() > 2 * p && !subnormals;
        if !wide.contains(format) || (accumulator.flush && wide.emin() > format.emin()) {
            // The accumulator might not hold a bias as it is.
            Self::Soft
        } else if !(format.is_float() && wide.is_float()) {
            if fused { Self::Soft } else { Self::Normal }
        } else if !fused && accumulator.mode == Mode::Even && wide.fraction_bits() <= 10 {
            // With f32's own range, the guard leaves nothing to saturate or to flush.
            let confines = accumulator.overflow == Overflow::Saturate || accumulator.flush;
            Self::Carrier { confines: confines && subnormals, subnormals }
        } else if p <= 11 && (fused || holds_products) {
            Self::Products
        } else if !fused {
            Self::Normal
        } else {
            Self::Soft
        }
    }

    /// The kernel whose operations are the device's own, if the arithmetic is that of such a type.
    pub fn native(arithmetic: &Arithmetic) -> Option<Self> {
        let accumulator = arithmetic.accumulator();
        match (Self::portable(arithmetic), accumulator.format, accumulator.mode) {
            (Self::Normal, Format::FP32, Mode::Even) => Some(Self::Native),
            (Self::Products, Format::FP32, Mode::Even) => Some(Self::NativeSums),
            (Self::Soft, Format::FP32, Mode::Even) => Some(Self::NativeFused),
            (Self::Carrier { confines: false, .. }, Format::FP16, _) => Some(Self::NativeHalf),
            _ => None,
        }
    }

    pub fn is_native(self) -> bool {
        self.has_native_f32() || self == Self::NativeHalf
    }

    /// Whether it relies on the device's f32 to round to nearest even.
    pub fn has_native_f32(self) -> bool {
        matches!(self, Self::Native | Self::NativeGradual | Self::NativeSums | Self::NativeFused)
    }

    /// Whether it runs neurons side by side. That pays where a term is cheaper than its loads.
    pub fn has_bundles(self) -> bool {
        self.is_native() || matches!(self, Self::Carrier { .. })
    }

    /// Whether it rounds each sum to the format as it stores it. With the others that is a task of
    /// its own, which would cost this kernel about as much as the sums.
    pub fn narrows(self) -> bool {
        self == Self::NativeSums
    }

    /// The words that each source has in the weights of a bundle of `neurons`.
    pub fn pitch(self, neurons: usize) -> usize {
        match neurons {
            1 => 1,
            2..=4 => 4,
            _ if self == Self::NativeHalf => 16 + 8,
            _ => 16,
        }
    }

    /// About how many times longer a term takes outside the guard than within it.
    pub fn worst_slowdown(self) -> f64 {
        match self {
            Self::Soft | Self::Pairwise | Self::Blocks | Self::Exact | Self::Routines => 1.0,
            Self::Normal | Self::Products => 4.0,
            Self::Carrier { .. } => 12.0,
            _ => 50.0,
        }
    }

    /// Its name in reports and in the manual.
    pub fn name(self) -> &'static str {
        match self {
            Self::Soft => "soft",
            Self::Normal => "soft-normal",
            Self::Products => "soft-sums",
            Self::Carrier { .. } => "carrier",
            Self::Native => "native-f32",
            Self::NativeGradual => "native-f32-gradual",
            Self::NativeSums => "native-f32-sums",
            Self::NativeFused => "native-f32-fma",
            Self::NativeHalf => "native-f16",
            Self::Pairwise => "pairwise",
            Self::Blocks => "tensor-core",
            Self::Exact => "exact",
            Self::Routines => "routines",
        }
    }

    /// The WGSL for the sum of two values of the accumulator, which rounds as `to` says.
    pub fn fast_sum(self, to: &str, a: &str, b: &str) -> String {
        match self {
            _ if self.has_native_f32() => format!("native_sum({a}, {b})"),
            _ if self.has_bundles() => self.confined(to, format!("carrier_sum({to}, {a}, {b})")),
            _ => format!("add({to}, {a}, {b})"),
        }
    }

    /// The same for a rounded product of factors with so many fraction `bits`. `None` where a product
    /// goes into its sum as it is.
    pub fn fast_product(self, to: &str, bits: &str, a: &str, b: &str) -> Option<String> {
        let carried = |round| self.confined(to, format!("{round}({to}, exact_product({a}, {b}))"));
        match self {
            Self::Normal => Some(format!("multiply_normal({to}, {a}, {b}, {bits})")),
            Self::Carrier { subnormals: false, .. } => Some(carried("round_fraction")),
            Self::Carrier { .. } | Self::NativeHalf => Some(carried("round_scaled")),
            Self::Native | Self::NativeGradual => Some(format!("native_product({a}, {b})")),
            _ => None,
        }
    }

    /// The same for `sum` + a·b.
    pub fn fast_term(self, to: &str, bits: &str, sum: &str, a: &str, b: &str) -> String {
        match self.fast_product(to, bits, a, b) {
            Some(product) => self.fast_sum(to, sum, &product),
            None if self.has_native_f32() => format!("native_fma({a}, {b}, {sum})"),
            None => self.fast_sum(to, sum, &format!("exact_product({a}, {b})")),
        }
    }

    fn confined(self, to: &str, rounded: String) -> String {
        match self {
            Self::Carrier { confines: true, .. } => format!("confine({to}, {rounded})"),
            _ => rounded,
        }
    }
}
