//! The SIMD engine. It runs a block of points at a time, one point a lane, in hardware floats.
//!
//! Each neuron first tries a [fast](fast) kernel, which gives up if a value comes near overflow,
//! and otherwise takes the [general](general) one, which is always right.

mod activation;
mod carrier;
mod fast;
mod general;
mod grid;
mod inputs;
mod machine;
mod ranks;
mod repeats;
mod rounder;
mod rows;
#[cfg(test)]
mod tests;

use fearless_simd::{Level, dispatch};

use self::carrier::Carrier;
use self::fast::Fast;
use self::general::General;
use super::{Engine, Job, Outcome, Values, Wanted};
use crate::error::Result;
use crate::number::{Arithmetic, Format, Mode};

pub(crate) struct Cpu {
    level: Level,
    general: General,
    carried: Carried,
    skips_repeats: bool,
}

/// A job's outputs, not yet tallied.
struct Raw {
    outputs: Values,
    non_finite: u64,
}

/// The type that holds a layer's results, and the fast kernel in it, if there is one.
enum Carried {
    Single(Fast<f32>),
    Double(Option<Fast<f64>>),
}

impl Cpu {
    /// `None` unless the format and the accumulator are each narrow or, with ties to even, fp64.
    pub fn new(arithmetic: &Arithmetic) -> Option<Self> {
        Self::at_level(arithmetic, Level::new())
    }

    pub(super) fn at_level(arithmetic: &Arithmetic, level: Level) -> Option<Self> {
        let (format, accumulator) = (arithmetic.format(), arithmetic.accumulator());
        let is_native = accumulator.format == Format::FP64 && accumulator.mode == Mode::Even;
        let supported = if format.is_narrow() {
            accumulator.format.is_narrow() || is_native
        } else {
            format == Format::FP64 && is_native
        };
        supported.then(|| {
            let carried = match (Fast::new(arithmetic), Fast::new(arithmetic)) {
                (Some(single), _) => Carried::Single(single),
                (None, double) => Carried::Double(double),
            };
            Self { level, general: General::new(arithmetic), carried, skips_repeats: false }
        })
    }

    /// Lets a point take the outputs of a neighbour that has the same results in the first layer.
    pub fn skipping_repeats(self, skips_repeats: bool) -> Self {
        Self { skips_repeats, ..self }
    }

    fn run_raw(&self, jobs: &[Job]) -> Vec<Raw> {
        match &self.carried {
            Carried::Single(fast) => self.run_in(Some(fast), jobs),
            Carried::Double(fast) => self.run_in(fast.as_ref(), jobs),
        }
    }

    fn run_in<T: Carrier>(&self, fast: Option<&Fast<T>>, jobs: &[Job]) -> Vec<Raw> {
        dispatch!(self.level, simd => machine::run(simd, fast, &self.general, jobs))
    }
}

impl Engine for Cpu {
    fn run(&self, jobs: &[Job], _: Wanted) -> Result<Vec<Outcome>> {
        let run_all = |jobs: &[Job]| -> Vec<_> {
            let outcome = |(job, raw): (&Job, Raw)| Outcome::new(job, raw.outputs, raw.non_finite);
            jobs.iter().zip(self.run_raw(jobs)).map(outcome).collect()
        };
        let run_one = |job| {
            self.run_without_repeats(job)
                .map_or_else(|| run_all(std::slice::from_ref(job)), |outcome| vec![outcome])
        };
        Ok(if self.skips_repeats { jobs.iter().flat_map(run_one).collect() } else { run_all(jobs) })
    }

    fn job_points(&self) -> u64 {
        1 << 14
    }

    fn device(&self) -> String {
        let instructions = match self.level {
            #[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
            Level::Avx512(_) => "AVX-512",
            #[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
            Level::Avx2(_) => "AVX2",
            #[cfg(target_arch = "aarch64")]
            Level::Neon(_) => "NEON",
            _ => "128-bit vectors",
        };
        format!("{} with {instructions}", std::env::consts::ARCH)
    }
}
