//! Rounded operations on sets of values.
//!
//! Every rounding is monotonic, and so are sums and products by a constant. The results at the
//! ends of an extent therefore bound all that are not NaN, with no further error term. Wrapping is
//! not monotonic, so the ends are rounded as if the format went on, and are wrapped together.

use crate::number::{Binary, Block, Extent, Format, Mode, Overflow, Rounding, Value};

/// A rounding, lifted to extents.
#[derive(Clone, Copy)]
pub(super) struct Lifted {
    pub exact: Rounding,
    /// Overflow to NaN has no order, so ends overflow to an infinity, and are mended afterwards.
    ends: Rounding,
    overflows_to_nan: bool,
}

impl Lifted {
    pub fn new(rounding: Rounding) -> Self {
        let overflows_to_nan = rounding.overflow == Overflow::Nan;
        let overflow = if overflows_to_nan { Overflow::Infinity } else { rounding.overflow };
        let ends =
            if rounding.wraps() { rounding.unlimited() } else { Rounding { overflow, ..rounding } };
        Self { exact: rounding, ends, overflows_to_nan }
    }

    pub fn round(&self, x: Extent) -> Extent {
        if !x.has_numbers() {
            return x;
        }
        self.extent(self.ends.round(x.min), self.ends.round(x.max), x.nan)
    }

    #[inline(always)]
    pub fn mul(&self, weight: Value, x: Extent) -> Extent {
        if weight.is_zero() || !x.has_numbers() {
            return times_zero(x);
        }
        let (low, high) = ends_by_sign(weight, x);
        self.extent(self.ends.mul(weight, low), self.ends.mul(weight, high), x.nan)
    }

    #[inline(always)]
    pub fn add(&self, a: Extent, b: Extent) -> Extent {
        if !(a.has_numbers() && b.has_numbers()) {
            return Extent::of(Value::NAN);
        }
        self.extent(self.ends.add(a.min, b.min), self.ends.add(a.max, b.max), may_add_to_nan(a, b))
    }

    pub fn mul_add(&self, weight: Value, x: Extent, addend: Extent) -> Extent {
        if weight.is_zero() || !x.has_numbers() || !addend.has_numbers() {
            return self.add(times_zero(x), addend);
        }
        let (low, high) = ends_by_sign(weight, x);
        let nan = may_add_to_nan(exact_product(weight, x), addend);
        self.extent(
            self.ends.mul_add(weight, low, addend.min),
            self.ends.mul_add(weight, high, addend.max),
            nan,
        )
    }

    /// For [`Summation::Exact`](crate::number::Summation::Exact), which is monotonic in each source.
    pub fn sum_of_products(
        &self,
        factors: impl Iterator<Item = (Value, Extent)> + Clone,
    ) -> Extent {
        if factors.clone().any(|(_, x)| !x.is_finite()) {
            return self.round(Extent::anything());
        }
        let [min, max] = [0, 1].map(|end| {
            let at_end = |(weight, x)| (weight, <[_; 2]>::from(ends_by_sign(weight, x))[end]);
            self.ends.sum_of_products(factors.clone().map(at_end))
        });
        self.extent(min, max, false)
    }

    /// For a product, or a quotient whose divisor keeps its sign. Either is monotonic in each
    /// operand while the other is fixed, so its extremes are at corners. Both extents have numbers.
    pub fn at_corners(&self, a: Extent, operator: Binary, b: Extent, nan: bool) -> Extent {
        let corners = [(a.min, b.min), (a.min, b.max), (a.max, b.min), (a.max, b.max)];
        let results = corners.map(|(x, y)| match operator.apply(x, y, &self.ends) {
            // Beside a corner such as 0·∞ or 0/0, results run from zero to those of other corners.
            result if result.is_nan() && !(x.is_ordinary() && y.is_ordinary()) => Value::ZERO,
            result => result,
        });
        let [min, max] = [Ord::min, Ord::max].map(|end| results.into_iter().fold(results[0], end));
        self.extent(min, max, nan)
    }

    /// Whether `large` ⊕ `small` is `large`, for all members of both. `large` holds values of this
    /// rounding's format, and `sum` is the extent of the results.
    #[inline(always)]
    pub fn absorbs(&self, large: Extent, small: Extent, sum: Extent) -> bool {
        if !small.is_finite() || !large.has_numbers() {
            return false;
        }
        let greatest = small.min.exponent().max(small.max.exponent());
        if greatest == Value::ZERO.exponent() || (large.single().is_some() && sum == large) {
            return true;
        }
        let least = if large.min.is_negative() { -large.max } else { large.min };
        // To nearest, less than half the gap to either neighbour changes nothing. The gaps around
        // a value are at least 2^(e-P), or half of that just below a power of two. A posit's boundary
        // is no nearer than half of that least gap either.
        let half_gap =
            i64::from(least.exponent()) - i64::from(self.ends.format.fraction_bits()) - 1;
        let is_power_of_two = least.significand() << 1 == 0;
        matches!(self.ends.mode, Mode::Even | Mode::Away)
            && !least.is_negative()
            && i64::from(greatest) < half_gap - i64::from(is_power_of_two)
    }

    #[inline(always)]
    fn extent(&self, min: Value, max: Value, nan: bool) -> Extent {
        if self.exact.wraps() {
            self.exact.wrap_extent(Extent { min, max, nan })
        } else if min.is_finite() && max.is_finite() {
            Extent { min, max, nan }
        } else {
            self.mend(min, max, nan)
        }
    }

    #[cold]
    fn mend(&self, min: Value, max: Value, nan: bool) -> Extent {
        let format = self.ends.format;
        let Some(largest) = format.largest() else { return Extent::anything() };
        // An end is NaN where one operand is nothing but an infinity, which all numbers then equal.
        let min = if min.is_nan() { Value::INFINITY } else { min };
        let max = if max.is_nan() { -Value::INFINITY } else { max };
        let extent = match self.overflows_to_nan {
            true => Extent { min: min.max(format.lowest()), max: max.min(largest), nan: true },
            false => Extent { min, max, nan },
        };
        if extent.has_numbers() { extent } else { Extent::of(Value::NAN) }
    }
}

/// The ends of `x` that give the least and the greatest product with `weight`.
#[inline(always)]
fn ends_by_sign(weight: Value, x: Extent) -> (Value, Value) {
    std::hint::select_unpredictable(weight.is_negative(), (x.max, x.min), (x.min, x.max))
}

fn times_zero(x: Extent) -> Extent {
    if x.is_never_finite() {
        Extent::of(Value::NAN)
    } else {
        Extent { nan: !x.is_finite(), ..Extent::of(Value::ZERO) }
    }
}

#[inline(always)]
fn may_add_to_nan(a: Extent, b: Extent) -> bool {
    let meet = |up: Extent, down: Extent| {
        !up.max.is_finite() && !down.min.is_finite() && up.max != down.min
    };
    a.nan || b.nan || meet(a, b) || meet(b, a)
}

fn outward() -> [Rounding; 2] {
    [Mode::Down, Mode::Up].map(|mode| Rounding {
        overflow: Overflow::Infinity,
        ..Rounding::new(Format::WIDEST, mode)
    })
}

/// Encloses the products, unrounded.
pub(super) fn exact_product(weight: Value, x: Extent) -> Extent {
    if weight.is_zero() || !x.has_numbers() {
        return times_zero(x);
    }
    let ([down, up], (low, high)) = (outward(), ends_by_sign(weight, x));
    let (min, max) = (down.mul(weight, low), up.mul(weight, high));
    if min.is_nan() || max.is_nan() { Extent::anything() } else { Extent { min, max, nan: x.nan } }
}

/// A block sum is not monotonic, since its largest term decides how the others are cut. But each
/// cut loses less than 2^(E-k), so the total stays that close, per term, to the exact sum.
pub(super) fn block_sum(
    block: Block,
    format: Format,
    factors: impl Iterator<Item = (Value, Extent)> + Clone,
    running: Extent,
) -> Extent {
    let is_known =
        |(weight, x): (Value, Extent)| x.single().is_some() || (weight.is_zero() && x.is_finite());
    if let Some(running) = running.single().filter(|_| factors.clone().all(is_known)) {
        let factors = factors.map(|(weight, x)| (weight, x.single().unwrap_or(Value::ZERO)));
        return Extent::of(block.sum(format, factors, running));
    }
    if !running.is_finite() || factors.clone().any(|(_, x)| !x.is_finite()) {
        return Extent::anything();
    }
    let [down, up] = outward();
    let exponent =
        |x: Extent, format: Format| x.min.exponent().max(x.max.exponent()).max(format.emin());
    let (mut total, mut largest, mut terms) = (running, exponent(running, Format::FP32), 1.0);
    for (weight, x) in factors {
        let product = exact_product(weight, x);
        if product.single() != Some(Value::ZERO) {
            total =
                Extent::between(down.add(total.min, product.min), up.add(total.max, product.max));
            largest = largest.max(exponent(Extent::of(weight), format) + exponent(x, format));
            terms += 1.0f64;
        }
    }
    let slack = Value::from(terms).scaled(largest - block.kept_bits as i32);
    Extent::between(
        block.cut().round(down.add(total.min, -slack)),
        block.cut().round(up.add(total.max, slack)),
    )
}
