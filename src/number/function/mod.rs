//! The functions of one value that a network can apply.

mod definition;
mod rounded;
mod shape;
#[cfg(test)]
mod tests;

use std::fmt;

pub(crate) use definition::Unary;

use self::definition::Rule;
use self::shape::Shape;
use super::enclosure::{Enclosure, Interval, Jet};
use super::{Real, Value};
use crate::error::{Result, quote, refuse};

impl Unary {
    /// The function called `name`. `parameter` is asked for each of its parameters, by name.
    pub fn named(name: &str, mut parameter: impl FnMut(&str) -> Result<Value>) -> Result<Self> {
        let Some(mut function) = Self::ALL.into_iter().find(|known| known.name() == name) else {
            let names = Self::ALL.map(Self::name).join(", ");
            refuse!("there is no function {}; the functions are {names}", quote(name));
        };
        for (key, value) in function.parameters_mut() {
            *value = parameter(key)?;
            if !value.is_finite() {
                refuse!("the {key} of {name} is {value}, and must be a finite number");
            }
        }
        Ok(function)
    }

    /// Its name in network files, traces and messages.
    pub fn name(self) -> &'static str {
        self.definition::<Interval>().name
    }

    /// Its parameters, with the names that [`Self::named`] asks for.
    pub fn parameters(mut self) -> Vec<(&'static str, Value)> {
        self.parameters_mut().into_iter().map(|(name, value)| (name, *value)).collect()
    }

    /// Whether it is known to have every derivative at zero, where a formula may change sides.
    pub fn is_smooth_at_zero(self) -> bool {
        use Unary::*;
        matches!(self, Sigmoid | Tanh | Gelu | GeluTanh | Swish { .. } | Mish | Softplus)
            || matches!(self, HardSwish | Exp | Sin | Cos | Erf)
    }

    /// Whether IEEE 754 gives it opposite infinities at +0 and at -0.
    pub fn divides_oddly(self) -> bool {
        match self {
            Self::Pow { exponent } => exponent.is_negative() && exponent.is_odd(),
            other => other == Self::Reciprocal,
        }
    }

    /// Its formula at `x`, which lies within its domain. `None` for a function with no formula.
    pub fn formula<T: Enclosure>(self, x: T) -> Option<T> {
        match self.definition().rule {
            Rule::Exact(_) => None,
            Rule::Formula { formula, .. } => Some(formula(x)),
        }
    }

    /// Encloses the exact function's Taylor coefficients on `x`, for steps of `unit`. `x` may end
    /// at zero, but not cross it. `None` outside the domain, and for a function with no formula.
    pub fn jet(self, x: Interval, unit: f64) -> Option<Jet> {
        self.long_jet(x, unit)
    }

    /// As [`Self::jet`], with any number of terms from five on.
    pub fn long_jet<const TERMS: usize>(self, x: Interval, unit: f64) -> Option<Jet<TERMS>> {
        let definition = self.definition();
        match (definition.rule, definition.shape) {
            (Rule::Exact(_), _) => None,
            (_, Shape::FromZero(_)) if x.lo < 0.0 => None,
            (Rule::Formula { formula, .. }, _) => Some(formula(Jet::variable(x, unit))),
        }
    }
}

/// The name and the exact parameters, as in `elu(alpha=0.5)`.
impl fmt::Display for Unary {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let written = |(name, value)| format!("{name}={}", Real::of(value).readable());
        let parameters: Vec<_> = self.parameters().into_iter().map(written).collect();
        if parameters.is_empty() {
            f.pad(self.name())
        } else {
            f.pad(&format!("{}({})", self.name(), parameters.join(", ")))
        }
    }
}
