//! Bounds on rounding errors, from the ranges of the values that are rounded.
//!
//! All of it works in `f64`. An error of infinity means that something may overflow or saturate,
//! which is no rounding error.

#[cfg(test)]
mod tests;

use crate::number::enclosure::Interval;
use crate::number::{
    Arithmetic, Block, Extent, Format, Mode, Rounding, Summation, Taper, Value, larger, smaller,
};
use crate::program::{Term, Zip};

/// Each `f64` operation here errs by at most 2^-53 of a magnitude. Adding this share of that
/// magnitude to the error covers several of them.
const DRIFT: f64 = 1.0 / (1u64 << 50) as f64;

/// Larger magnitudes take no part in these bounds, so that no product of two overflows.
pub(super) const MAX_MAGNITUDE: f64 = 1e120;
/// Covers a weight or a product that underflows in `f64`: it is above 2^-1074·[`MAX_MAGNITUDE`].
const UNDERFLOW: f64 = 1e-200;

/// Below any step of fixed point.
const LEAST_STEP: f64 = 1e-30;

/// What one rounding can do to a number.
#[derive(Clone, Copy, Debug)]
pub(super) struct Errors {
    /// The largest error from 1 to 2: half a last place to nearest, and otherwise a whole one.
    per_binade: f64,
    /// The largest error among the subnormals: the format's, or those of `f64`, which have no binade.
    absolute: f64,
    /// Under `+ftz`, the smallest normal value, and otherwise 0.
    flushed_below: f64,
    largest: f64,
    /// Whether the result is a nearest value, so that no other value of the format is nearer.
    is_nearest: bool,
    /// Whether the sum of two values is one too, within the range.
    adds_exactly: bool,
    /// -1 where no result is above the exact one, 1 where none is below it, and otherwise 0.
    direction: f64,
    /// A taper, and what its errors are less than their last places by, in binades.
    taper: Option<(Taper, i32)>,
}

impl Errors {
    pub fn new(Rounding { format, mode, flush, .. }: Rounding) -> Self {
        let to_nearest = matches!(mode, Mode::Even | Mode::Away);
        let places = -(format.fraction_bits() as i32) - i32::from(to_nearest);
        Self {
            per_binade: power_of_two(places),
            absolute: power_of_two(format.emin() + places).max(f64::MIN_POSITIVE),
            flushed_below: if flush { power_of_two(format.emin()) } else { 0.0 },
            largest: format.limit().to_f64_rounding(Mode::Down),
            is_nearest: to_nearest && !flush && !format.is_posit(),
            adds_exactly: format.is_fixed(),
            direction: match mode {
                Mode::Down if format.is_fixed() => -1.0,
                Mode::Up if format.is_fixed() => 1.0,
                _ => 0.0,
            },
            taper: format.taper().map(|taper| (taper, to_nearest.into())),
        }
    }

    /// The middle and the radius of what roundings add up to, where `error` bounds its magnitude.
    /// Truncation errs to one side only, which halves the radius. The factor covers what of `error`
    /// is for underflow in `f64`, and may have either sign: one step is far above 2^50 times that.
    pub fn centred(&self, error: f64) -> [f64; 2] {
        match self.direction != 0.0 && error > LEAST_STEP && error.is_finite() {
            true => [self.direction * error / 2.0, error / 2.0 * (1.0 + DRIFT)],
            false => [0.0, error],
        }
    }

    /// The error in rounding a number of at most this magnitude.
    #[inline(always)]
    pub fn up_to(&self, magnitude: f64) -> f64 {
        self.with_relative(magnitude, binade(magnitude) * self.per_binade)
    }

    /// The same for a number that has no more bits than the format, which only underflow changes.
    #[inline(always)]
    fn of_short(&self, magnitude: f64) -> f64 {
        self.with_relative(magnitude, 0.0)
    }

    #[inline(always)]
    fn with_relative(&self, magnitude: f64, relative: f64) -> f64 {
        if let Some((taper, gain)) = self.taper {
            return self.tapered(taper, gain, magnitude);
        }
        // Zero is a value too, so a nearest one is never further away than that.
        let underflow =
            if self.is_nearest { smaller(self.absolute, magnitude) } else { self.absolute };
        let error = larger(larger(relative, underflow), smaller(magnitude, self.flushed_below));
        if magnitude <= self.largest { error } else { f64::INFINITY }
    }

    /// Last places never shrink as numbers grow, so the largest number has the largest error. Where
    /// a posit has only some powers of two, the error is below the next of those. Below the smallest
    /// value it is at most that.
    #[inline(never)]
    fn tapered(&self, taper: Taper, gain: i32, magnitude: f64) -> f64 {
        let (exponent, [least, _]) = (Value::from(magnitude).exponent(), taper.exponents());
        match magnitude {
            0.0 => 0.0,
            _ if magnitude > self.largest || magnitude.is_nan() => f64::INFINITY,
            _ if exponent < least => power_of_two(least),
            _ => power_of_two(match taper.fraction_bits(exponent) {
                bits @ 0.. => (exponent - bits - gain).max(least),
                _ => taper.neighbours(exponent)[1],
            }),
        }
    }
}

/// A sum in the making: the range of its exact value, and how far rounding may have moved it.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Partial {
    pub lo: f64,
    pub hi: f64,
    pub error: f64,
}

impl Partial {
    pub fn exact(Interval { lo, hi }: Interval) -> Self {
        Self { lo, hi, error: 0.0 }
    }

    /// The largest magnitude that it can have, as it was computed.
    #[inline(always)]
    pub fn magnitude(self) -> f64 {
        larger(-self.lo, self.hi) + self.error
    }

    /// All that it can be, as it was computed.
    pub fn range(self) -> Interval {
        let error = self.error * (1.0 + DRIFT);
        Interval { lo: self.lo, hi: self.hi } + Interval { lo: -error, hi: error }
    }

    /// The exact product, for an `x` within [`MAX_MAGNITUDE`]. A weight with more bits than `f64`
    /// has is off by less than the drift.
    #[inline(always)]
    fn product(&Factors { weight, source: x, .. }: &Factors) -> Self {
        let (a, b) = (weight * x.lo, weight * x.hi);
        let (lo, hi) = (smaller(a, b), larger(a, b));
        let is_zero = (weight == 0.0) | (larger(-x.lo, x.hi) == 0.0);
        Self { lo, hi, error: if is_zero { 0.0 } else { larger(-lo, hi) * DRIFT + UNDERFLOW } }
    }

    /// The exact sum.
    #[inline(always)]
    fn plus(self, other: Self) -> Self {
        let (lo, hi) = (self.lo + other.lo, self.hi + other.hi);
        Self { lo, hi, error: (self.error + other.error) * (1.0 + DRIFT) + larger(-lo, hi) * DRIFT }
    }

    #[inline(always)]
    fn with(self, error: f64) -> Self {
        Self { error: self.error + error, ..self }
    }

    #[inline(always)]
    pub fn rounded(self, errors: &Errors) -> Self {
        self.with(errors.up_to(self.magnitude()))
    }

    /// The rounded sum. `held` says which of the two are values of the format. Adding zero to one
    /// of those is exact. To nearest, the error is at most the other operand, since the value that
    /// is held is that near to the exact sum. In fixed point two such values add exactly.
    #[inline(always)]
    pub fn add(self, other: Self, errors: &Errors, held: [bool; 2]) -> Self {
        let sum = self.plus(other);
        let cap = |is_held: bool, operand: Self| match operand.magnitude() {
            magnitude if is_held && (errors.is_nearest || magnitude == 0.0) => magnitude,
            _ => f64::INFINITY,
        };
        let error = errors.up_to(sum.magnitude());
        let capped = match errors.adds_exactly && held == [true; 2] {
            true => 0.0,
            false => smaller(error, smaller(cap(held[0], other), cap(held[1], self))),
        };
        sum.with(if error < f64::INFINITY { capped } else { error })
    }
}

/// The sum of a run of `zip` whose members lie in `ranges`, or the difference of its two members.
pub(super) fn sum_of_run(zip: &Zip, ranges: impl Iterator<Item = Interval>) -> Partial {
    let signed = |(k, range): (usize, Interval)| if zip.subtracts(k) { -range } else { range };
    let (addends, errors) =
        (ranges.enumerate().map(signed).map(Partial::exact), Errors::new(zip.rounding));
    // Rounding such an operand alone would leave it as it is.
    let are_held = zip.operands == zip.rounding.format && !zip.rounding.flush;
    if zip.is_loose {
        return in_any_order(addends, &errors, are_held);
    }
    addends.reduce(|sum, addend| sum.add(addend, &errors, [are_held; 2])).unwrap_or_default()
}

/// The sum of `terms`, in any order and grouping.
///
/// Each partial sum is that of some of the terms, so it is at most the larger of the sum of the
/// positive ones and that of the negative ones, plus the errors so far. Only terms that may be other
/// than zero need an addition. Unless they `are_held` by the format, each may also be rounded alone.
fn in_any_order(terms: impl Iterator<Item = Partial>, errors: &Errors, are_held: bool) -> Partial {
    let (mut total, mut reach, mut count) = (Partial::default(), Partial::default(), 0usize);
    for term in terms.filter(|term| term.magnitude() != 0.0) {
        total = total.plus(term);
        reach = reach.plus(Partial { lo: term.lo.min(0.0), hi: term.hi.max(0.0), ..term });
        count += 1;
    }
    let roundings = count.saturating_sub(1) + if are_held { 0 } else { count };
    let error =
        (0..roundings).fold(reach, |reach, _| reach.rounded(errors).plus(Partial::default())).error;
    total.with(error - reach.error + reach.error * DRIFT)
}

impl Partial {
    /// The values of `format` that it can be.
    pub fn extent(self, format: Format) -> Extent {
        let Interval { lo, hi } = self.range();
        if !(-MAX_MAGNITUDE < lo && hi < MAX_MAGNITUDE) {
            return Extent::anything();
        }
        let end = |end: f64, mode| Rounding::new(format, mode).round(end.into());
        Extent::between(end(lo, Mode::Up), end(hi, Mode::Down))
    }
}

/// The members of `extent`, if they are all within [`MAX_MAGNITUDE`].
pub(super) fn moderate(extent: Extent) -> Option<Interval> {
    let range = extent.is_finite().then(|| Interval::between(extent.min, extent.max));
    range.filter(|range| -MAX_MAGNITUDE < range.lo && range.hi < MAX_MAGNITUDE)
}

/// A term of a neuron, with the range of its source.
#[derive(Clone, Copy, Debug)]
pub(super) struct Factors {
    /// The nearest `f64`, but zero only if the weight is.
    pub weight: f64,
    is_power_of_two: bool,
    closes: u8,
    source: Interval,
}

impl Factors {
    #[inline(always)]
    pub fn new(Term { weight, closes, .. }: Term, source: Interval) -> Self {
        let nearest = weight.to_f64();
        Self {
            weight: if nearest == 0.0 && !weight.is_zero() { f64::from_bits(1) } else { nearest },
            is_power_of_two: weight.significand() << 1 == 0,
            closes,
            source,
        }
    }
}

/// How the sums of a layer are rounded.
pub(super) struct NeuronErrors {
    arithmetic: Arithmetic,
    accumulator: Errors,
    /// The last rounding, to the layer's format, unless that keeps every sum as it is.
    narrowing: Option<Errors>,
    /// Whether the accumulator holds every value of the format.
    holds_format: bool,
    /// Whether the accumulator has the bits for any product of two values of the format.
    holds_products: bool,
}

impl NeuronErrors {
    pub fn new(arithmetic: &Arithmetic) -> Self {
        Self::with_roundings(arithmetic, arithmetic.accumulator(), arithmetic.result())
    }

    /// For an arithmetic in which it is common that sums come near the end of the range: the errors if
    /// they could go past it, and the range within which a finished sum then is the true one.
    pub fn unlimited(arithmetic: &Arithmetic) -> Option<(Self, Interval)> {
        let (accumulator, result) = (arithmetic.accumulator(), arithmetic.result());
        let is_wanted =
            accumulator.format.is_fixed() || result.format.is_fixed() || arithmetic.traps();
        // A partial sum that saturates is lost, so such an accumulator keeps its limit.
        let lifts = arithmetic.wraps_once() || arithmetic.summation() == Summation::Exact;
        if !is_wanted || !(lifts || accumulator.format != result.format) {
            return None;
        }
        let range = |format: Format| {
            let lo = format.lowest().to_f64_rounding(Mode::Up);
            Interval { lo, hi: format.limit().to_f64_rounding(Mode::Down) }
        };
        let sums = if lifts { accumulator.unlimited() } else { accumulator };
        let errors = Self::with_roundings(arithmetic, sums, result.unlimited());
        let (mut room, inner) = (range(result.format), range(accumulator.format));
        if lifts && accumulator.format != result.format {
            let margin = errors.narrowing.map_or(0.0, |narrowing| narrowing.up_to(-inner.lo));
            room.lo = room.lo.max((inner.lo + margin).next_up());
            room.hi = room.hi.min((inner.hi - margin).next_down());
        }
        Some((errors, room))
    }

    fn with_roundings(arithmetic: &Arithmetic, accumulator: Rounding, result: Rounding) -> Self {
        let format = arithmetic.operand_format();
        Self {
            arithmetic: *arithmetic,
            accumulator: Errors::new(accumulator),
            narrowing: (!result.keeps(&accumulator)).then(|| Errors::new(result)),
            holds_format: accumulator.keeps(&arithmetic.result()),
            holds_products: accumulator.format.fraction_bits() > 2 * format.fraction_bits(),
        }
    }

    /// A neuron's [sum](Self::sum), rounded to the layer's format.
    #[inline]
    pub fn finished_sum(&self, terms: &[Factors], bias: Value) -> Partial {
        let sum = self.sum(terms, bias);
        self.narrowing.as_ref().map_or(sum, |narrowing| sum.rounded(narrowing))
    }

    /// As [`Errors::centred`], for the error of a finished sum.
    pub fn centred(&self, error: f64) -> [f64; 2] {
        match self.narrowing {
            Some(narrowing) if narrowing.direction != self.accumulator.direction => [0.0, error],
            _ => self.accumulator.centred(error),
        }
    }

    /// A neuron's sum in the accumulator. The bias is finite.
    #[inline]
    pub fn sum(&self, terms: &[Factors], bias: Value) -> Partial {
        let (errors, bias) = (&self.accumulator, Partial::exact(Interval::between(bias, bias)));
        match self.arithmetic.summation() {
            // A product that is fused isn't rounded, which is an error of zero.
            _ if self.arithmetic.is_any_order() => in_any_order(
                terms.iter().map(|term| self.rounded_product(term)).chain([bias]),
                errors,
                self.holds_format,
            ),
            Summation::Chain { fused, bias_first } => {
                let (first, last) = if bias_first {
                    (bias, Partial::default())
                } else {
                    (Partial::default(), bias)
                };
                let mut sum = first;
                for term in terms {
                    let product =
                        if fused { Partial::product(term) } else { self.rounded_product(term) };
                    sum = sum.add(product, errors, [true, !fused]);
                }
                sum.add(last, errors, [true, self.holds_format])
            }
            Summation::Pairwise => {
                let mut stack: Vec<Partial> = Vec::new();
                for term in terms {
                    let waiting = stack.drain(stack.len() - usize::from(term.closes)..).rev();
                    let sum = waiting.fold(self.rounded_product(term), |right, left| {
                        left.add(right, errors, [true; 2])
                    });
                    stack.push(sum);
                }
                // The bias is the last leaf, and with no terms it is added to zero.
                let last =
                    stack.pop().unwrap_or_default().add(bias, errors, [true, self.holds_format]);
                stack.into_iter().rfold(last, |right, left| left.add(right, errors, [true; 2]))
            }
            Summation::Exact => {
                terms.iter().map(Partial::product).fold(bias, Partial::plus).rounded(errors)
            }
            Summation::Blocks(block) => self.blocks(terms, block).add(bias, errors, [true; 2]),
        }
    }

    /// Multiplying by a power of two keeps the bits of a value, as a wide accumulator keeps those
    /// of any product.
    #[inline(always)]
    fn rounded_product(&self, term: &Factors) -> Partial {
        let product = Partial::product(term);
        let is_short = self.holds_products || (self.holds_format && term.is_power_of_two);
        let magnitude = product.magnitude();
        if magnitude == 0.0 {
            return product;
        }
        product.with(if is_short {
            self.accumulator.of_short(magnitude)
        } else {
            self.accumulator.up_to(magnitude)
        })
    }

    /// A tensor core cuts each term of a block, and the running sum, by less than 2^(E-k), with E
    /// the largest exponent among them. It then cuts the total toward zero.
    fn blocks(&self, terms: &[Factors], block: Block) -> Partial {
        let (cut, grain) = (Errors::new(block.cut()), power_of_two(-(block.kept_bits as i32)));
        let scale =
            |magnitude: f64, format: Format| larger(binade(magnitude), power_of_two(format.emin()));
        let format = self.arithmetic.operand_format();
        let (mut sum, mut largest, mut count) = (Partial::default(), 0.0, 0.0);
        for term @ &Factors { weight, source: x, .. } in terms {
            largest = larger(largest, scale(weight, format) * scale(larger(-x.lo, x.hi), format));
            (sum, count) = (sum.plus(Partial::product(term)), count + 1.0);
            if term.closes == 1 {
                sum = sum.with(count * largest * grain).rounded(&cut);
                (largest, count) = (scale(sum.magnitude() * (1.0 + DRIFT), Format::FP32), 1.0);
            }
        }
        sum
    }
}

/// Rounded up, so that it is never zero.
fn power_of_two(exponent: i32) -> f64 {
    Value::power_of_two(exponent).to_f64_rounding(Mode::Up)
}

/// The largest power of two that is at most |x|; 0 for zero and the subnormals of `f64`.
#[inline(always)]
pub(super) fn binade(x: f64) -> f64 {
    f64::from_bits(x.to_bits() & f64::INFINITY.to_bits())
}
