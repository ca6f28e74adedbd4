//! Building networks that memorize a table or approximate a target, and verifying them.

mod approximation;
mod boxes;
mod cells;
mod estimate;
mod line;
mod memorization;

pub use approximation::Approximation;
pub use memorization::Memorization;

use crate::error::{Error, Result, refuse};
use crate::judge::Verdict;
use crate::model::{Activation, Network};
use crate::number::{Arithmetic, Format};
use crate::plan::Settings;
use crate::report::Report;

/// A network that was built, and the report of its verification.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Built {
    /// The network, which records its format.
    pub network: Network,
    /// What the engines found when they ran it.
    pub report: Report,
}

impl Built {
    /// The most parameters that a builder allows, unless it is told otherwise.
    pub const DEFAULT_MAX_PARAMETERS: u64 = 10_000_000;

    /// Whether the network does its job at every point, with every sum finite.
    pub fn is_verified(&self) -> bool {
        self.report.verdict == Some(Verdict::Holds)
    }

    fn new(network: Network, mut report: Report) -> Self {
        // The theorems also promise that no value on the way is infinite or NaN.
        if report.non_finite.is_some_and(|count| count > 0) {
            report.verdict = Some(Verdict::Violated);
        }
        Self { network, report }
    }
}

/// The format of an arithmetic without modifiers, as the builders need.
impl TryFrom<Arithmetic> for Format {
    type Error = Error;

    fn try_from(arithmetic: Arithmetic) -> Result<Self> {
        let format = arithmetic.format();
        if !arithmetic.is_plain() {
            refuse!(
                "the builders take a plain format, without modifiers: write {format}, \
                 and then `sweep` the network in {arithmetic}"
            );
        }
        Ok(format)
    }
}

/// The choices that both builders offer.
#[derive(Clone, Copy, Debug)]
struct Options {
    format: Format,
    activation: Activation,
    max_parameters: u64,
}

impl Options {
    const DEFAULT: Self = Self {
        format: Format::FP16,
        activation: Activation::Relu,
        max_parameters: Built::DEFAULT_MAX_PARAMETERS,
    };

    /// Refuses what can't be built, and says so where the theorems promise nothing.
    fn check(self, inputs: usize, settings: &Settings) -> Result<()> {
        if !matches!(self.activation, Activation::Relu | Activation::Step) {
            refuse!("the builders take the activation `relu` or `step`");
        }
        let (format, p) = (self.format, self.format.fraction_bits());
        if !format.is_float() {
            refuse!(
                "the builders rely on how floats round, and {format} is none; take one such as fp16"
            );
        }
        let is_covered = |q: u32| {
            q >= 5 && format == Format::ieee(p, q) && (4..=(1 << (q - 2)) + 2).contains(&p)
        };
        if !format.exponent_bits().is_none_or(is_covered) {
            settings.notice(&format!(
                "the theorems don't cover {format}: they need pP, or pPqQ with Q ≥ 5 and \
                 4 ≤ P ≤ 2^(Q-2) + 2. The verdict rests on the verification alone"
            ));
        }
        if inputs as u128 > 1 << p {
            settings.notice(&format!(
                "the theorems don't cover {inputs} inputs: in {format} they take up to 2^{p}. \
                 The verdict rests on the verification alone"
            ));
        }
        Ok(())
    }

    /// The error for a network that needs `parameters`, such as "about 3e9".
    fn too_large(self, parameters: impl std::fmt::Display) -> Error {
        Error::input(format!(
            "the network would need {parameters} parameters, and the limit is {}. \
             Ask for less, or raise the limit with --max-parameters",
            self.max_parameters
        ))
    }
}
