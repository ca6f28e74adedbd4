//! Where a function rises and falls, and the range of its results that follows.

use super::Unary;
use super::definition::{Definition, relu, step};
use crate::number::enclosure::{Function, Interval};
use crate::number::{Extent, Format, Mode, Overflow, Rounding, Value};

#[derive(Clone, Copy)]
pub(super) enum Shape {
    /// It never falls, or never rises.
    Monotonic,
    /// It is monotonic on each side of one turning point.
    Turns(Turn),
    /// It is +∞ at zero, monotonic from there on, and monotonic below zero.
    Pole,
    /// It is undefined below zero, has this value at zero, and is monotonic from there on.
    FromZero(Value),
    /// It is this sine or cosine.
    Wave(Function),
}

/// The one minimum or maximum of a function f(`scale`·x)/`scale`, given by that of f.
#[derive(Clone, Copy)]
pub(super) struct Turn {
    /// Holds the argument at which f turns.
    at: Interval,
    /// The value of f there, or one just beyond it that f never reaches.
    extreme: f64,
    scale: Value,
}

impl Turn {
    pub const AT_ZERO: Self = Self::exact(0.0, 0.0);

    pub const fn exact(at: f64, extreme: f64) -> Self {
        Self { at: Interval::point(at), extreme, scale: Value::ONE }
    }

    /// A minimum, from the `f64` nearest to its argument and the one nearest to its value.
    pub const fn near(at: f64, minimum: f64) -> Self {
        let at = Interval { lo: at.next_down(), hi: at.next_up() };
        Self { at, extreme: minimum.next_down(), scale: Value::ONE }
    }

    /// The turn of f(`scale`·x)/`scale`, where f has a negative minimum and `scale` is not zero.
    pub fn shrunk(self, scale: Value) -> Self {
        Self { scale, ..self }
    }

    /// A bound on the extreme value, if the turning point may lie strictly inside `x`.
    pub fn extreme_in(self, x: Extent) -> Option<Value> {
        let size = self.scale.abs();
        let shrink = |number: f64, mode| match number.into() {
            value if size == Value::ONE => value,
            value => Rounding::new(Format::unbounded(52), mode).div(value, size),
        };
        // A negative scale turns the graph by half a circle about the origin.
        let is_turned = self.scale.is_negative();
        let (min, max) = if is_turned { (-x.max, -x.min) } else { (x.min, x.max) };
        let is_inside = min < shrink(self.at.hi, Mode::Up) && max > shrink(self.at.lo, Mode::Down);
        let extreme = is_inside.then(|| shrink(self.extreme, Mode::Down))?;
        Some(if is_turned { -extreme } else { extreme })
    }
}

impl Unary {
    /// Encloses [`Self::rounded`] of every value in `x`. Where the function is monotonic on `x`,
    /// the ends are exact, and so one value gives exactly one value.
    #[inline]
    pub fn range(self, x: Extent, nearest: &Rounding) -> Extent {
        let numbers = match self {
            _ if !x.has_numbers() => Extent::empty(),
            Self::Relu => Extent::between(relu(x.min), relu(x.max)),
            Self::Step => Extent::between(step(x.min), step(x.max)),
            _ => self.range_of_numbers(x, nearest),
        };
        if x.nan { numbers.join(Extent::of(self.rounded(Value::NAN, nearest))) } else { numbers }
    }

    /// Whether its rounded results never fall, or never rise, over the finite values of any format
    /// that doesn't wrap, and are never NaN there (unless the machine's exponent runs out).
    pub fn is_monotonic(self) -> bool {
        let stays_a_number = |format: Format| {
            let ends = [-format.limit(), format.limit()];
            ends.iter().all(|&x| !self.rounded(x, &Rounding::new(format, Mode::Even)).is_nan())
        };
        // Only named formats overflow to NaN.
        let mut formats = Format::named().filter(|format| format.overflow() == Some(Overflow::Nan));
        matches!(self, Self::Relu | Self::Step)
            || matches!(self.definition::<Interval>().shape, Shape::Monotonic)
                && formats.all(stays_a_number)
    }

    fn range_of_numbers(self, x: Extent, nearest: &Rounding) -> Extent {
        let definition = self.definition();
        if x.min == x.max {
            return Extent::of(self.rounded_by(&definition, x.min, nearest));
        }
        if nearest.wraps() {
            return nearest.wrap_extent(self.ordered_range(&definition, x, &nearest.unlimited()));
        }
        if nearest.overflow != Overflow::Nan {
            return self.ordered_range(&definition, x, nearest);
        }
        // NaN has no place in the order, so overflows stay infinite until the range is known.
        let ordered = Rounding { overflow: Overflow::Infinity, ..*nearest };
        let (range, format) = (self.ordered_range(&definition, x, &ordered), nearest.format);
        if range.is_never_finite() {
            return Extent::of(Value::NAN);
        }
        let (min, max) = (range.min.max(format.lowest()), range.max.min(format.limit()));
        Extent { min, max, nan: !range.is_finite() }
    }

    /// The range on several numbers, for a rounding that is monotonic.
    fn ordered_range(
        self,
        definition: &Definition<Interval>,
        x: Extent,
        nearest: &Rounding,
    ) -> Extent {
        let ends = |first, last| {
            let at = |end| Extent::of(self.rounded_by(definition, end, nearest));
            let ends = at(first).join(at(last));
            // Within the domain, NaN means that the machine's exponent ran out.
            if ends.nan { Extent::anything() } else { ends }
        };
        let with = |range: Extent, extreme: Option<Value>| {
            extreme.map_or(range, |extreme| match nearest.round(extreme) {
                rounded if rounded.is_nan() => Extent::anything(),
                rounded => range.join(Extent::of(rounded)),
            })
        };
        match definition.shape {
            Shape::Turns(turn) => with(ends(x.min, x.max), turn.extreme_in(x)),
            Shape::Pole if x.min.is_negative() && !x.max.is_negative() => {
                let format = nearest.format;
                let smallest = format.smallest().unwrap_or(Value::power_of_two(format.emin()));
                ends(x.min, -smallest).join(ends(Value::ZERO, x.max))
            }
            Shape::FromZero(_) if x.max.is_negative() => Extent::of(Value::NAN),
            Shape::FromZero(_) if x.min.is_negative() => {
                Extent { nan: true, ..ends(Value::ZERO, x.max) }
            }
            Shape::Monotonic | Shape::Pole | Shape::FromZero(_) => ends(x.min, x.max),
            Shape::Wave(_) if !(x.min.is_finite() && x.max.is_finite()) => {
                let [min, max] = [-Value::ONE, Value::ONE].map(|end| nearest.round(end));
                Extent { min, max, nan: true }
            }
            Shape::Wave(wave) => {
                // A wave turns only at ±1. If its enclosure falls short of those, it doesn't turn.
                let reach = Interval::between(x.min, x.max).apply(wave);
                let trough = (reach.lo <= -1.0).then_some(-Value::ONE);
                with(with(ends(x.min, x.max), trough), (reach.hi >= 1.0).then_some(Value::ONE))
            }
        }
    }
}
