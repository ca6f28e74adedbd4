//! The kinds of arithmetic that a study tells apart.

use crate::number::{Arithmetic, Family};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum RowFamily {
    Float,
    Scaled,
    Fixed,
    Tapered,
}

impl RowFamily {
    pub const ALL: [Self; 4] = [Self::Float, Self::Scaled, Self::Fixed, Self::Tapered];

    /// Without scales it goes by the weights, whose bits the plot shows.
    pub fn of(arithmetic: &Arithmetic) -> Self {
        if arithmetic.is_scaled() || arithmetic.code_bits().is_some() {
            return Self::Scaled;
        }
        match arithmetic.weight_format().family() {
            Family::Float => Self::Float,
            Family::Fixed => Self::Fixed,
            Family::Tapered => Self::Tapered,
        }
    }

    /// As JSON, CSV and the page's styles have it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Float => "float",
            Self::Scaled => "scaled",
            Self::Fixed => "fixed",
            Self::Tapered => "tapered",
        }
    }
}
