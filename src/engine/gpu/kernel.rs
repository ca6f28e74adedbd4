//! The kernels, and the source of each.

use super::carrier::Method;
use super::layout::{self, Settings, bits, constant};
use crate::number::{Arithmetic, Mode, Order, Rounding, Summation, Value};

macro_rules! shaders {
    ($($name:literal),*) => {
        concat!($(include_str!(concat!("../../../shaders/", $name, ".wgsl"))),*)
    };
}

/// How a program is run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) struct Variant {
    /// For the dense kernel, the widest layer that it takes.
    pub dense: Option<u32>,
    /// Whether the formats are compiled in. As data, they let many arithmetics share a pipeline.
    pub specialised: bool,
}

impl Variant {
    /// Runs anything, and is the quickest to get ready.
    pub const GENERIC: Self = Self { dense: None, specialised: false };
}

/// All that decides a shader's source.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Kernel {
    Load,
    Evaluate {
        /// The source of `accumulate`.
        summation: &'static str,
        fused: bool,
        method: Method,
        fixed: Option<Settings>,
        width: Option<u32>,
    },
    Tally,
}

impl Kernel {
    pub fn evaluating(arithmetic: &Arithmetic, variant: Variant) -> Self {
        let (summation, fused) = match arithmetic.summation() {
            Summation::Chain { fused, .. } => (shaders!("chain"), fused),
            Summation::Pairwise => (shaders!("pairwise"), false),
            Summation::Blocks(_) => (shaders!("blocks"), false),
        };
        Self::Evaluate {
            summation,
            fused,
            method: Method::of(arithmetic),
            fixed: variant.specialised.then(|| settings(arithmetic)),
            width: variant.dense,
        }
    }

    pub fn source(&self) -> String {
        let (fixed, own) = match self {
            Self::Load => (None, shaders!("load").to_owned()),
            Self::Tally => (None, shaders!("tally").to_owned()),
            Self::Evaluate { summation, fused, method, fixed, width } => {
                let main = match width {
                    Some(width) => constant("WIDTH", width) + shaders!("dense"),
                    None => shaders!("general").to_owned(),
                };
                let method = constant("METHOD", &(*method as u32));
                let neuron = shaders!("carrier", "neuron");
                (
                    fixed.as_ref(),
                    format!("const FUSED = {fused};\n{method}{neuron}{summation}{main}"),
                )
            }
        };
        layout::prelude(fixed) + shaders!("point", "wide", "float") + &own
    }
}

pub(super) fn settings(arithmetic: &Arithmetic) -> Settings {
    let format = arithmetic.format();
    let mut settings = Settings {
        accumulator: rounding(arithmetic.accumulator()),
        result: rounding(arithmetic.result()),
        narrows: (arithmetic.accumulator_format() != format).into(),
        reversed: (arithmetic.order() == Order::Reverse).into(),
        negative_entries: format.bits().map_or(0, |bits| 1 << (bits - 1)),
        ..Settings::default()
    };
    if let Summation::Blocks(block) = arithmetic.summation() {
        (settings.cut, settings.kept_bits) = (rounding(block.cut()), block.kept_bits);
    }
    settings
}

fn rounding(rounding: Rounding) -> layout::Rounding {
    let format = rounding.format;
    let too_high = format.limit().scaled(1);
    layout::Rounding {
        fraction_bits: format.fraction_bits(),
        emin: (format.emin() + 127) as u32,
        mode: match rounding.mode {
            Mode::Even => layout::MODE_EVEN,
            Mode::Away => layout::MODE_AWAY,
            Mode::Zero => layout::MODE_ZERO,
            Mode::Up => layout::MODE_UP,
            Mode::Down => layout::MODE_DOWN,
            Mode::Odd => layout::MODE_ODD,
        },
        largest: bits(format.limit()),
        smallest: if rounding.flush { bits(Value::power_of_two(format.emin())) } else { 0 },
        too_high: bits(rounding.round(too_high)),
        too_low: bits(rounding.round(-too_high)),
        infinity: bits(rounding.round(Value::INFINITY)),
    }
}
