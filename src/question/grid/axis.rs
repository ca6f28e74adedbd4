//! The ascending values that one input can take, and ways to cut a stretch of them.

use std::sync::Arc;

use dashu_int::UBig;

use super::Side;
use crate::number::{Format, Mode, Rounding, Value};

/// With an unbounded exponent, cutting toward zero gives up this many binades below the box's scale.
const MAX_BINADES_DOWN: i32 = 1 << 16;

#[derive(Clone, Debug)]
pub(crate) enum Axis {
    Every(Format),
    Listed(Arc<[Value]>),
}

impl Axis {
    /// The number of steps between two of its values; `None` where infinite, or 2^128 or more.
    #[inline]
    pub fn steps(&self, lo: Value, hi: Value) -> Option<u128> {
        match self {
            Self::Every(format) => format.steps(lo, hi),
            Self::Listed(values) => Some((rank(values, hi) - rank(values, lo)) as u128),
        }
    }

    /// The number of values on `side`, or `u128::MAX` where there are more.
    #[inline]
    pub fn len(&self, side: Side) -> u128 {
        self.steps(side.lo, side.hi).map_or(u128::MAX, |steps| steps.saturating_add(1))
    }

    /// The number of values on `side`; `None` where that is infinite.
    pub fn count(&self, side: Side) -> Option<UBig> {
        match self {
            Self::Every(format) => format.count(side.lo, side.hi),
            Self::Listed(_) => Some(self.len(side).into()),
        }
    }

    /// The value `steps` places above `value`, which must exist.
    #[inline]
    pub fn advance(&self, value: Value, steps: u128) -> Value {
        match self {
            Self::Every(format) => format.advance(value, steps),
            Self::Listed(values) => values[rank(values, value) + steps as usize],
        }
    }

    /// The value just below `value`, which must exist.
    pub fn previous(&self, value: Value) -> Value {
        match self {
            Self::Every(format) => format.previous(value),
            Self::Listed(values) => values[rank(values, value) - 1],
        }
    }

    /// The values of a finite side, ascending.
    pub fn values(&self, side: Side) -> impl Iterator<Item = Value> + '_ {
        (0..self.len(side)).map(move |steps| self.advance(side.lo, steps))
    }

    /// The largest value that is at most `number`, which must exist.
    pub fn floor(&self, number: Value) -> Value {
        match self {
            Self::Every(format) => Rounding::new(*format, Mode::Down).round(number),
            Self::Listed(values) => values[values.partition_point(|&value| value <= number) - 1],
        }
    }

    /// Cuts `side` in two at `at`, which joins the upper part if `at_goes_up`. `None` where a part
    /// would be empty. Zero has no neighbour on an unbounded axis, so there both parts keep it.
    pub fn cut(&self, side: Side, at: Value, at_goes_up: bool) -> Option<[Side; 2]> {
        let parts = |last, first| Some([Side { hi: last, ..side }, Side { lo: first, ..side }]);
        if matches!(self, Self::Every(format) if format.is_endless(at, at)) {
            return parts(at, at).filter(|_| side.lo < at && at < side.hi);
        }
        if at < side.lo || side.hi < at || at == if at_goes_up { side.lo } else { side.hi } {
            return None;
        }
        let floor = self.floor(at);
        let last = if floor < at || !at_goes_up { floor } else { self.previous(at) };
        parts(last, self.advance(last, 1))
    }

    /// Two parts with equally many values; `None` for one value, or for too many to count.
    pub fn halve(&self, side: Side) -> Option<[Side; 2]> {
        let steps = self.steps(side.lo, side.hi).filter(|&steps| steps > 0)?;
        let last = self.advance(side.lo, steps / 2);
        Some([Side { hi: last, ..side }, Side { lo: self.advance(last, 1), ..side }])
    }

    /// Two parts of about equal width, as suits bounds on smooth functions. Far below the scale of
    /// `whole`, the cuts speed up toward zero, so that thousands of binades take few of them.
    pub fn halve_width(&self, side: Side, whole: Side) -> Option<[Side; 2]> {
        if side.lo.is_negative() && side.hi > Value::ZERO {
            return self.cut(side, Value::ZERO, true);
        }
        let (near, far) = (side.smallest_magnitude(), side.largest_magnitude());
        let binades = i64::from(far.exponent()) - i64::from(near.exponent());
        if binades <= 1 {
            return self.halve(side);
        }
        let depth = whole.largest_magnitude().exponent() - far.exponent();
        if near.is_zero() && depth > MAX_BINADES_DOWN {
            return None;
        }
        let drop = i64::from(depth / 4).clamp(1, binades / 2) as i32;
        let negative = side.lo.is_negative();
        let at = Value::power_of_two(far.exponent() + 1 - drop).min(far);
        // A cut at `far` itself would split off one value. Cut at the power of two below it instead.
        let at = if at == far {
            Value::power_of_two(far.exponent() - i32::from(far.odd_parts().0 == 1))
        } else {
            at
        };
        self.cut(side, at.with_sign(negative), !negative).or_else(|| self.halve(side))
    }
}

/// The number of `values` below `value`.
fn rank(values: &[Value], value: Value) -> usize {
    values.partition_point(|&other| other < value)
}
