//! From exact real bounds to the values of a format between them.

use dashu_base::BitTest;

use super::domain::Entry;
use super::{Axis, Side};
use crate::error::{Error, Result, quote, refuse};
use crate::number::{Arithmetic, Format, Mode, Overflow, Rational, Real, Rounding, Value};
use crate::question::property::{Bounds, Limit};

/// The limit on N in `lo:hi:N` times the bits of its bounds. Listing that much takes about a second.
const MAX_LISTING_WORK: u64 = 1 << 32;

/// How real bounds select points.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Selection {
    pub format: Format,
    /// Takes all that the real points round to, instead of the values among them.
    pub round_inputs: bool,
    /// Whether reals beyond the range round to the largest value, as under `+sat`.
    saturates: bool,
    /// Whether a range may reach beyond the format, whose values then cover only a part of it.
    may_cut_short: bool,
}

impl Selection {
    /// The points come from `grid`, or else from the arithmetic's own format.
    pub fn new(arithmetic: Arithmetic, grid: Option<Format>, round_inputs: bool) -> Self {
        let other = grid.filter(|&grid| grid != arithmetic.format());
        let Rounding { format, overflow, .. } = other.map_or(arithmetic, Into::into).nearest();
        Self {
            format,
            round_inputs,
            saturates: overflow == Overflow::Saturate,
            may_cut_short: true,
        }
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
                let values = self.steps(lo, hi, *count)?;
                let side = Side { lo: values[0], hi: values[values.len() - 1] };
                return Ok((Axis::Listed(values.into()), side));
            }
        };
        Ok((Axis::Every(self.format), self.side(&bounds)?))
    }

    /// Refuses bounds that select no value. Some real number must meet them.
    pub(super) fn side(self, bounds: &Bounds) -> Result<Side> {
        let mirrored = bounds.hi.as_ref().map(|hi| Limit { at: -hi.at.clone(), strict: hi.strict });
        let side =
            Side { lo: self.lowest(bounds.lo.as_ref())?, hi: -self.lowest(mirrored.as_ref())? };
        let mut limits = bounds.lo.iter().chain(&bounds.hi);
        if let Some(limit) = limits.clone().next().filter(|_| side.lo > side.hi) {
            return Err(self.emptiness(bounds, limit));
        }
        match limits.find(|limit| !self.may_cut_short && self.is_beyond(&limit.at)) {
            None => Ok(side),
            Some(limit) => {
                let (format, largest) = (self.format, self.format.limit());
                Err(Error::overflow(format!(
                    "the range reaches {limit}, beyond {format}, whose largest value is {}; narrow it, \
                     take a wider format, or add --grid {format} to cover only the values of {format}",
                    Real::of(largest).readable()
                )))
            }
        }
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
        let modes = if self.round_inputs { &[Mode::Even][..] } else { &[Mode::Down, Mode::Up] };
        modes.iter().any(|&mode| !self.rounded(number, mode).is_finite())
    }

    /// Says why `bounds`, of which `limit` is one, select nothing.
    fn emptiness(self, bounds: &Bounds, limit: &Limit) -> Error {
        let format = self.format;
        let mut nearest = [Mode::Down, Mode::Up].map(|mode| self.rounded(&limit.at, mode)).to_vec();
        nearest.retain(|value| value.is_finite());
        nearest.dedup();
        let is_beyond = matches!(nearest[..], [end] if Some(end.abs()) == format.largest());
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

    /// The first value that a lower limit selects, or ∞ if there is none.
    fn lowest(self, limit: Option<&Limit>) -> Result<Value> {
        let format = self.format;
        let Some(Limit { at, strict }) = limit else {
            let Some(largest) = format.largest() else {
                refuse!("{format} has no largest value, so it needs both bounds");
            };
            return Ok(-largest);
        };
        let [below, above] = [Mode::Down, Mode::Up].map(|mode| self.rounded(at, mode));
        if *strict && format.is_endless(below, above) {
            refuse!("{format} has no value next to 0; include 0, or move the bound away from it");
        }
        if self.round_inputs {
            let is_tie = || below.to_rational() + above.to_rational() == at * Rational::from(2u8);
            let leaves_tie = *strict && below.is_finite() && above.is_finite() && is_tie();
            // Reals that overflow round to no finite value, and so add no point.
            return Ok(if leaves_tie {
                above
            } else {
                self.rounded(at, Mode::Even).max(-format.limit())
            });
        }
        Ok(match above {
            _ if !strict || below != above => above,
            _ if above == format.limit() => Value::INFINITY,
            _ => format.advance(above, 1),
        })
    }

    fn rounded(self, number: &Rational, mode: Mode) -> Value {
        self.rounding(mode).round_rational(number)
    }

    fn rounding(self, mode: Mode) -> Rounding {
        let saturates = mode == Mode::Even && self.saturates;
        let overflow = if saturates { Overflow::Saturate } else { Overflow::Infinity };
        Rounding { overflow, ..Rounding::new(self.format, mode) }
    }

    fn steps(self, lo: &Real, hi: &Real, count: u32) -> Result<Vec<Value>> {
        let nearest = self.rounding(Mode::Even);
        if let Some(end) = [lo, hi].into_iter().find(|end| !nearest.round_real(end).is_finite()) {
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
        let mut values: Vec<_> = (0..count).map(|i| nearest.round_rational(&point(i))).collect();
        values.dedup();
        Ok(values)
    }
}
