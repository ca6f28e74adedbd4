//! From exact real bounds to the values of a format between them.

use dashu_base::BitTest;

use super::domain::Entry;
use super::{Axis, Side};
use crate::error::{Error, Result, quote, refuse};
use crate::number::{
    Arithmetic, Format, Mode, Overflow, Rational, Real, Rounding, Value, power_of_two,
};
use crate::question::property::{Bounds, Limit};

/// The limit on N in `lo:hi:N` times the bits of its bounds. Listing that much takes about a second.
const MAX_LISTING_WORK: u64 = 1 << 32;

/// How real bounds select points.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Selection {
    pub format: Format,
    /// Takes all that the real points round to, instead of the values among them.
    pub round_inputs: bool,
    /// How a real point is loaded.
    loading: Rounding,
    /// Whether a range may reach beyond the format, whose values then cover only a part of it.
    may_cut_short: bool,
}

impl Selection {
    /// The points come from `grid`, or else from the arithmetic's own format.
    pub fn new(arithmetic: Arithmetic, grid: Option<Format>, round_inputs: bool) -> Self {
        let other = grid.filter(|&grid| grid != arithmetic.format());
        let loading = other.map_or(arithmetic, Into::into).nearest();
        Self { format: loading.format, round_inputs, loading, may_cut_short: true }
    }

    /// The same selection, but it refuses a range that the format's values don't span.
    pub fn uncut(self) -> Self {
        Self { may_cut_short: false, ..self }
    }

    pub(super) fn axis(self, entry: &Entry) -> Result<(Axis, Side)> {
        let closed = |at: &Real| Some(Limit { at: at.to_rational(), strict: false });
        let bounds = match entry {
            Entry::All => Bounds { lo: None, hi: None },
            Entry::Range { lo, hi } => Bounds { lo: closed(lo), hi: closed(hi) },
            Entry::Steps { lo, hi, count } => {
                let mut values = self.levels(lo, hi, *count)?;
                values.dedup();
                let side = Side { lo: values[0], hi: values[values.len() - 1] };
                return Ok((Axis::Listed(values.into()), side));
            }
        };
        Ok((Axis::Every(self.format), self.side(&bounds)?))
    }

    /// Refuses bounds that select no value. Some real number must meet them.
    pub(super) fn side(self, bounds: &Bounds) -> Result<Side> {
        let side = Side {
            lo: self.end(bounds.lo.as_ref(), true)?,
            hi: self.end(bounds.hi.as_ref(), false)?,
        };
        let mut limits = bounds.lo.iter().chain(&bounds.hi);
        if let Some(limit) = limits.clone().next().filter(|_| side.lo > side.hi) {
            return Err(self.emptiness(bounds, limit));
        }
        // What wraps may become any value, so the values in between would not cover it.
        let wraps = self.round_inputs && self.loading.wraps();
        let (format, beyond) = (self.format, limits.find(|limit| self.is_beyond(&limit.at)));
        if wraps && bounds.lo.is_some() != bounds.hi.is_some() {
            refuse!(
                "an input with one bound may wrap around in {format}; give it both, or add +sat"
            );
        }
        let Some(limit) = beyond.filter(|_| wraps || !self.may_cut_short) else { return Ok(side) };
        let [lowest, largest] = [true, false].map(|end| Real::of(format.end(end)).readable());
        let range = match format.is_fixed() {
            true => format!("values run from {lowest} to {largest}"),
            false => format!("largest value is {largest}"),
        };
        let fix = match wraps {
            true => "add +sat".to_owned(),
            false => format!("add --grid {format} to cover only the values of {format}"),
        };
        Err(Error::overflow(format!(
            "the range reaches {limit}, beyond {format}, whose {range}; narrow it, take a wider \
             format, or {fix}"
        )))
    }

    /// As [`Self::side`], for an input that is a value of `declared`, if that is given.
    pub(super) fn side_of_typed(self, bounds: &Bounds, declared: Option<Format>) -> Result<Side> {
        let Some(declared) = declared.filter(|_| self.round_inputs) else {
            return self.side(bounds);
        };
        let Side { lo, hi } = Self::new(declared.into(), None, false).side(bounds)?;
        let closed = |end: Value| Limit { at: end.to_rational(), strict: false };
        self.side(&Bounds {
            lo: bounds.lo.as_ref().map(|_| closed(lo)),
            hi: bounds.hi.as_ref().map(|_| closed(hi)),
        })
    }

    /// Whether no value of the format stands for `number`, or lies beyond it.
    fn is_beyond(self, number: &Rational) -> bool {
        match self.round_inputs {
            true => !self.loaded(number).is_finite(),
            false => {
                [Mode::Down, Mode::Up].iter().any(|&mode| !self.rounded(number, mode).is_finite())
            }
        }
    }

    /// Says why `bounds`, of which `limit` is one, select nothing.
    fn emptiness(self, bounds: &Bounds, limit: &Limit) -> Error {
        let format = self.format;
        let mut nearest = [Mode::Down, Mode::Up].map(|mode| self.rounded(&limit.at, mode)).to_vec();
        nearest.retain(|value| value.is_finite());
        nearest.dedup();
        let is_beyond = matches!(nearest[..], [end] if format.is_bounded() && end == format.end(end.is_negative()));
        // In the format itself, the shortest decimal of a neighbour is often the bound again.
        let finer = Format::unbounded((format.fraction_bits() + 12).min(112));
        let nearest: Vec<_> =
            nearest.iter().map(|&v| format!("{} ({v})", finer.decimal(v))).collect();
        let shown = |limit: &Option<Limit>, open: &str| {
            limit.as_ref().map_or(open.to_owned(), Limit::to_string)
        };
        let advice = if self.round_inputs {
            ""
        } else {
            ", or add --round-inputs to take what its points round to"
        };
        let (lo, hi) = (shown(&bounds.lo, "-inf"), shown(&bounds.hi, "inf"));
        let place =
            if lo == hi { format!("of exactly {lo}") } else { format!("from {lo} to {hi}") };
        let fix = if is_beyond {
            "Scale the input down, or take a wider format"
        } else {
            "Widen the range"
        };
        Error::input(format!(
            "the grid is empty: {format} has no value {place}. Nearest: {}. {fix}{advice}",
            nearest.join(" and ")
        ))
    }

    /// The outermost value that a limit selects. It is an infinity if there is none.
    fn end(self, limit: Option<&Limit>, is_lower: bool) -> Result<Value> {
        let format = self.format;
        let Some(Limit { at, strict }) = limit else {
            if !format.is_bounded() {
                refuse!("{format} has no largest value, so it needs both bounds");
            }
            return Ok(format.end(is_lower));
        };
        if *strict && at.is_zero() && !format.is_bounded() {
            refuse!("{format} has no value next to 0; include 0, or move the bound away from it");
        }
        let inner = match (strict, is_lower) {
            (false, _) => at.clone(),
            (true, true) => at + self.nudge(at),
            (true, false) => at - self.nudge(at),
        };
        let value = match self.round_inputs {
            true => self.loaded(&inner),
            false => self.rounded(&inner, if is_lower { Mode::Up } else { Mode::Down }),
        };
        // Reals that overflow round to no finite value, and so add no point.
        Ok(if is_lower { value.max(format.lowest()) } else { value.min(format.limit()) })
    }

    /// A distance within which no rounding changes, on either side of `at`.
    ///
    /// Roundings change only at numbers of up to 114 bits. With a denominator of d, `at` is at least
    /// 1/d, so the last place of such a number near it is above 2^-116/d. Unless the two are equal,
    /// they are at least 1/d of that place apart.
    fn nudge(self, at: &Rational) -> Rational {
        match at.is_zero() {
            true => power_of_two(i64::from(self.format.last_place()) - 2),
            false => power_of_two(-120 - 2 * at.denominator().bit_len() as i64),
        }
    }

    /// Infinite beyond the range.
    fn rounded(self, number: &Rational, mode: Mode) -> Value {
        Rounding { overflow: Overflow::Infinity, ..Rounding::new(self.format, mode) }
            .round_rational(number)
    }

    /// Infinite where it overflows, unless it saturates. The engine flushes it later.
    fn loaded(self, number: &Rational) -> Value {
        let overflow = match self.loading.overflow {
            Overflow::Saturate => Overflow::Saturate,
            _ => Overflow::Infinity,
        };
        Rounding { overflow, flush: false, ..self.loading }.round_rational(number)
    }

    /// What each number of `lo:hi:N` rounds to.
    pub(super) fn levels(self, lo: &Real, hi: &Real, count: u32) -> Result<Vec<Value>> {
        if let Some(end) =
            [lo, hi].into_iter().find(|end| !self.loaded(&end.to_rational()).is_finite())
        {
            refuse!("{} overflows {}; narrow the range", quote(&end.readable()), self.format);
        }
        // With all points over one denominator, their numerators are evenly spaced integers.
        let ((a, b), (c, d)) = (lo.to_rational().into_parts(), hi.to_rational().into_parts());
        let (start, end, gaps) = (a * &d, c * &b, count.max(2) - 1);
        let (step, first, denominator) = (end - &start, start * gaps, b * d * gaps);
        let bits = step.bit_len().max(first.bit_len()).max(denominator.bit_len());
        if bits as u64 * u64::from(count) > MAX_LISTING_WORK {
            refuse!("these bounds are too long for {count} points; shorten them, or take fewer");
        }
        let point = |i: u32| Rational::from_parts(&first + &step * i, denominator.clone());
        Ok((0..count).map(|i| self.loaded(&point(i))).collect())
    }
}
