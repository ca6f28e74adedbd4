//! Running sums with ties to even, in a few instructions a term.
//!
//! These kernels have no code for overflow. Sums are held scaled, so that the carrier itself
//! overflows once one reaches the format's top binade. That leaves an infinity or NaN which no
//! later step removes, and the neuron is handed to the general kernel.

use fearless_simd::prelude::*;

use super::carrier::{Carrier, Row, VECTORS, Vector, binade, flush, odd_sum, power_of_two, splat};
use super::rows::{Rows, exponent};
use crate::engine::Term;
use crate::float::{Arithmetic, Format, Mode, Summation};

/// Rounds to a format in a carrier. Below, the format has P fraction bits and the carrier M.
#[derive(Clone, Copy)]
struct Grid<T> {
    scale: T,
    unscale: T,
    /// C = 2^(M-P).
    spread: T,
    /// The smallest normal value, scaled.
    normal: T,
}

impl<T: Carrier> Grid<T> {
    fn new(format: Format) -> Self {
        let (p, carrier) = (format.fraction_bits() as i32, T::FORMAT);
        let shift = carrier.fraction_bits() as i32 - p;
        // From this scale on, C·2^emax overflows.
        let trapping = carrier.limit().exponent() + 1 - shift - format.limit().exponent();
        // From this scale on, a quarter of the smallest value is normal in the carrier. So a
        // product is either exact, or too small to matter however the carrier rounds it.
        let lifting = carrier.emin() - (format.emin() - p - 2);
        let scale = if format == carrier { 0 } else { trapping.max(lifting) };
        Self {
            scale: power_of_two(scale),
            unscale: power_of_two(-scale),
            spread: power_of_two(shift),
            normal: power_of_two(format.emin() + scale),
        }
    }

    /// Rounds to P + 1 bits, for 2P + 3 ≤ M. That is right wherever the result is normal or exact.
    ///
    /// The last place of Cx is the format's last place for x, so Cx - x rounds x to it. At a tie
    /// the last bit of Cx is clear, so the tie goes to even. Cx - x falls into the binade below
    /// only if x is within a quarter of a place of a power of two, and then still gives that power.
    #[inline(always)]
    fn round_normal<S: Simd>(self, x: Vector<S, T>) -> Vector<S, T> {
        let spread = x * self.spread;
        spread - (spread - x)
    }

    /// Rounds to the format, subnormals included, for P + 2 ≤ M: x is added to an even number
    /// whose last place is the format's last place for x, and which keeps its binade.
    #[inline(always)]
    fn round<S: Simd>(self, x: Vector<S, T>) -> Vector<S, T> {
        let anchor = binade::<S, T>(x, self.normal) * (self.spread * T::of(1.5));
        (x + anchor) - anchor
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Kernel {
    /// The accumulator is the carrier.
    Native,
    NativeFused,
    /// For 2P + 3 ≤ M. A product is exact in the carrier. A sum is not, but rounding it twice does
    /// no harm at this precision (Figueroa), and it is exact where it is subnormal.
    Rounded,
    /// For 3P + 5 ≤ M: see [`Fast::add_fused`].
    RoundedFused,
}

/// A term, with its scaled weight w as the difference of Cw and (C - 1)w. Both are exact.
#[derive(Clone, Copy)]
pub(super) struct Step<T> {
    spread: T,
    excess: T,
    input: u32,
    exponent: i32,
}

pub(super) struct Fast<T> {
    kernel: Kernel,
    bias_first: bool,
    flushes: bool,
    /// The accumulator's P and emin.
    fraction_bits: i32,
    emin: i32,
    grid: Grid<T>,
    /// The format, where it is not the accumulator's.
    narrowing: Option<Grid<T>>,
}

impl<T: Carrier> Fast<T> {
    /// `None` where no kernel is exact for this arithmetic in this carrier.
    pub fn new(arithmetic: &Arithmetic) -> Option<Self> {
        let Summation::Chain { fused, bias_first } = arithmetic.summation() else { return None };
        let (format, rounding) = (arithmetic.format(), arithmetic.accumulator());
        let accumulator = rounding.format;
        let (p, m) = (accumulator.fraction_bits(), T::FORMAT.fraction_bits());
        let kernel = match fused {
            false if accumulator == T::FORMAT => Kernel::Native,
            true if accumulator == T::FORMAT => Kernel::NativeFused,
            false if 2 * p + 3 <= m => Kernel::Rounded,
            true if 3 * p + 5 <= m => Kernel::RoundedFused,
            _ => return None,
        };
        let holds_biases = accumulator.contains(format) && accumulator.emin() <= format.emin();
        let narrows = accumulator == format || format.fraction_bits() + 2 <= m;
        (rounding.mode == Mode::Even && holds_biases && narrows).then(|| Self {
            kernel,
            bias_first,
            flushes: rounding.flush,
            fraction_bits: p as i32,
            emin: accumulator.emin(),
            grid: Grid::new(accumulator),
            narrowing: (accumulator != format).then(|| Grid::new(format)),
        })
    }

    /// Whether a row's least exponent matters.
    pub fn reads_low(&self) -> bool {
        self.flushes || self.rounds()
    }

    #[inline(always)]
    fn rounds(&self) -> bool {
        matches!(self.kernel, Kernel::Rounded | Kernel::RoundedFused)
    }

    #[inline]
    pub fn step(&self, term: &Term) -> Step<T> {
        let weight = term.weight.to_f64();
        let scaled = T::of(weight) * self.grid.scale;
        let spread = scaled * self.grid.spread;
        Step { spread, excess: spread - scaled, input: term.input, exponent: exponent(weight) }
    }

    /// A neuron's finished sums, all finite, or `None` if one may have overflowed.
    #[inline(always)]
    pub fn sum<S: Simd>(
        &self,
        simd: S,
        steps: &[Step<T>],
        bias: T,
        rows: &Rows<S, T>,
    ) -> Option<Row<S, T>> {
        let (first, last) =
            if self.bias_first { (bias, T::default()) } else { (T::default(), bias) };
        let mut sums = splat(simd, first * self.grid.scale);
        match self.kernel {
            Kernel::Native if !self.flushes => self.add_native::<S, false>(&mut sums, steps, rows),
            Kernel::NativeFused if !self.flushes => {
                self.add_native::<S, true>(&mut sums, steps, rows)
            }
            Kernel::Native | Kernel::NativeFused => self.add_native_flushed(&mut sums, steps, rows),
            Kernel::Rounded => self.add_rounded(&mut sums, steps, rows),
            Kernel::RoundedFused => self.add_fused(&mut sums, first, steps, rows),
        }
        for sum in &mut sums {
            *sum += last * self.grid.scale;
        }
        if self.rounds() {
            for sum in &mut sums {
                *sum = self.grid.round_normal::<S>(*sum);
            }
        }
        self.finish::<S>(self.grid, &mut sums);
        if let Some(narrowing) = self.narrowing {
            for sum in &mut sums {
                *sum = narrowing.round::<S>(*sum * narrowing.scale);
            }
            self.finish::<S>(narrowing, &mut sums);
        }
        let [a, b, c, d, e, f, g, h] = sums;
        (((a + b) + (c + d)) + ((e + f) + (g + h))).is_finite().all_true().then_some(sums)
    }

    #[inline(always)]
    fn finish<S: Simd>(&self, grid: Grid<T>, sums: &mut Row<S, T>) {
        if self.flushes {
            for sum in &mut *sums {
                *sum = flush::<S, T>(*sum, grid.normal);
            }
        }
        if grid.scale != T::of(1.0) {
            for sum in sums {
                *sum *= grid.unscale;
            }
        }
    }

    /// Whether products whose factors' exponents add up to at most `high` are all below half of
    /// the smallest value, so that they change no sum. Dead inputs and zero weights are such.
    #[inline(always)]
    fn vanishes(&self, high: i32) -> bool {
        high < self.emin - self.fraction_bits - 2
    }

    /// Under `+ftz`, flushes sums that have just taken products of at least 2^`low`. Large
    /// products need nothing: all that can cancel them is a multiple of the smallest normal value.
    #[inline(always)]
    fn flush_sums<S: Simd>(&self, sums: &mut Row<S, T>, low: i32) {
        if self.flushes && low < self.emin + 2 * self.fraction_bits + 2 {
            for sum in sums {
                *sum = flush::<S, T>(*sum, self.grid.normal);
            }
        }
    }

    #[inline(always)]
    fn add_native<S: Simd, const FUSED: bool>(
        &self,
        sums: &mut Row<S, T>,
        steps: &[Step<T>],
        rows: &Rows<S, T>,
    ) {
        for step in steps {
            let span = rows.span(step.input);
            if !self.vanishes(step.exponent + span.high) {
                for (sum, &x) in sums.iter_mut().zip(rows.row(span)) {
                    *sum = if FUSED {
                        x.mul_add_precise(step.spread, *sum)
                    } else {
                        *sum + x * step.spread
                    };
                }
            }
        }
    }

    #[inline(always)]
    fn add_native_flushed<S: Simd>(
        &self,
        sums: &mut Row<S, T>,
        steps: &[Step<T>],
        rows: &Rows<S, T>,
    ) {
        for step in steps {
            let span = rows.span(step.input);
            if self.vanishes(step.exponent + span.high) {
                continue;
            }
            let (inputs, low) = (rows.row(span), step.exponent + span.low);
            if self.kernel == Kernel::NativeFused {
                for i in 0..VECTORS {
                    sums[i] = inputs[i].mul_add_precise(step.spread, sums[i]);
                }
            } else if low >= self.emin {
                for i in 0..VECTORS {
                    sums[i] += inputs[i] * step.spread;
                }
            } else {
                for i in 0..VECTORS {
                    sums[i] += flush::<S, T>(inputs[i] * step.spread, self.grid.normal);
                }
            }
            self.flush_sums::<S>(sums, low);
        }
    }

    #[inline(always)]
    fn add_rounded<S: Simd>(&self, sums: &mut Row<S, T>, steps: &[Step<T>], rows: &Rows<S, T>) {
        let grid = self.grid;
        for step in steps {
            let span = rows.span(step.input);
            if self.vanishes(step.exponent + span.high) {
                continue;
            }
            let (inputs, low) = (rows.row(span), step.exponent + span.low);
            if low >= self.emin {
                // No product is subnormal. This is `round_normal` of wx, with C moved into the
                // weight. Cwx is exact, so it doesn't matter whether `mul_sub` is fused.
                for i in 0..VECTORS {
                    let product = inputs[i].mul_sub(step.spread, inputs[i] * step.excess);
                    sums[i] = grid.round_normal::<S>(sums[i] + product);
                }
            } else if self.flushes {
                for i in 0..VECTORS {
                    let product = grid.round::<S>(inputs[i] * (step.spread - step.excess));
                    sums[i] = grid.round_normal::<S>(sums[i] + flush::<S, T>(product, grid.normal));
                }
            } else {
                for i in 0..VECTORS {
                    let product = grid.round::<S>(inputs[i] * (step.spread - step.excess));
                    sums[i] = grid.round_normal::<S>(sums[i] + product);
                }
            }
            self.flush_sums::<S>(sums, low);
        }
    }

    /// The product is exact, but its sum in the carrier may not be, if one operand is tiny beside
    /// the other. A tiny product is harmless for 3P + 5 ≤ M: it can't carry the running sum near
    /// a tie. A tiny running sum can decide a tie, so where there may be one, the sum rounds to odd.
    #[inline(always)]
    fn add_fused<S: Simd>(
        &self,
        sums: &mut Row<S, T>,
        first: T,
        steps: &[Step<T>],
        rows: &Rows<S, T>,
    ) {
        let (grid, p, m) = (self.grid, self.fraction_bits, T::FORMAT.fraction_bits() as i32);
        let smallest = self.emin - p;
        // Every running sum is a multiple of 2^`grain`.
        let mut grain = if first == T::default() { i32::MAX } else { exponent(first.into()) - p };
        for step in steps {
            let span = rows.span(step.input);
            let (low, high) = (step.exponent + span.low, step.exponent + span.high);
            if self.vanishes(high) {
                continue;
            }
            let (inputs, weight) = (rows.row(span), step.spread - step.excess);
            if grain.max(smallest) < high + 2 - m {
                for i in 0..VECTORS {
                    sums[i] = grid.round::<S>(odd_sum::<S, T>(inputs[i] * weight, sums[i]));
                }
            } else if low - 2 * p >= smallest {
                // The products are multiples of the smallest value, so subnormal sums are exact.
                for i in 0..VECTORS {
                    sums[i] = grid.round_normal::<S>(inputs[i].mul_add(weight, sums[i]));
                }
            } else {
                for i in 0..VECTORS {
                    sums[i] = grid.round::<S>(inputs[i].mul_add(weight, sums[i]));
                }
            }
            grain = grain.min(low - 2 * p);
            self.flush_sums::<S>(sums, low);
        }
    }
}
