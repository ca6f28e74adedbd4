//! The source of each shader, put together from the files in `shaders/`.

use super::dialect::Dialect;
use super::kernel::Kernel;
use super::layout::{self, constant};

macro_rules! shaders {
    ($($name:literal),*) => {
        concat!($(include_str!(concat!("../../../shaders/", $name, ".wgsl"))),*)
    };
}

/// A shader that reads a tape.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Shader {
    Evaluate(Kernel),
    Sieve,
    Tally,
}

/// WGSL, and how it is to reach the driver.
#[derive(Clone)]
pub(super) struct Source {
    pub text: String,
    pub dialect: Dialect,
}

impl Shader {
    /// For a device that has the `offered` dialect.
    pub fn source(self, offered: Dialect) -> Source {
        match self {
            Self::Evaluate(kernel) => {
                let own = [shaders!("tape/slots"), &evaluation(kernel)].concat();
                Source::new(&[kernel], offered, &own)
            }
            Self::Sieve => {
                let own = shaders!("spans", "steps", "sifting", "tape/slots", "tape/sieve");
                Source::new(&[], offered, own)
            }
            Self::Tally => {
                Source::new(&[], offered, shaders!("totals", "tape/slots", "tape/tally"))
            }
        }
    }
}

impl Source {
    /// A generated kernel, whose own part is `written` for these `kernels`.
    pub fn generated(kernels: &[Kernel], offered: Dialect, written: &str) -> Self {
        let frame = shaders!("totals", "spans", "steps", "sifting", "routines", "generated");
        Self::new(kernels, offered, &[frame, written].concat())
    }

    /// Only native kernels leave plain WGSL, so the portable ones are a way out of any dialect.
    fn new(kernels: &[Kernel], offered: Dialect, own: &str) -> Self {
        let is_native = kernels.iter().any(|kernel| kernel.is_native());
        let dialect = if is_native { offered } else { offered.plain() };
        let has_f16 = kernels.contains(&Kernel::NativeHalf);
        let parts = [
            if has_f16 { "enable f16;\n" } else { "" },
            &layout::prelude(),
            &switch("HAS_BARRIERS", !dialect.is_strict),
            &switch("HIDES_MAGNITUDES", dialect.is_software),
            &switch("KEEPS_F16_SUBNORMALS", dialect.keeps_f16_subnormals()),
            if dialect.has_u64 { shaders!("product_u64") } else { shaders!("product") },
            shaders!("point", "wide", "float", "fast", "operations", "quintic", "unrounded"),
            if has_f16 { shaders!("half") } else { "" },
            own,
        ];
        Self { text: parts.concat(), dialect }
    }
}

pub(super) fn switch(name: &str, is_on: bool) -> String {
    format!("const {name} = {is_on};\n")
}

fn evaluation(kernel: Kernel) -> String {
    let (to, bits) = ("task.rounding", "task.source_bits");
    let running_sums = |sixteen: &str| {
        let term = kernel.fast_term(to, bits, "sum", "weight", "source");
        let sum = kernel.fast_sum(to, "a", "b");
        [
            &switch("HAS_FAST_PATH", kernel != Kernel::Soft),
            &switch("BUNDLES", kernel.has_bundles()),
            &switch("NARROWS", kernel.narrows()),
            &constant("WIDE_PITCH", kernel.pitch(16) as u32),
            &format!(
                "fn fast_term(sum: u32, weight: u32, source: u32) -> u32 {{ return {term}; }}\n"
            ),
            &format!("fn fast_add(a: u32, b: u32) -> u32 {{ return {sum}; }}\n"),
            shaders!("tape/chain", "tape/bundle"),
            sixteen,
        ]
        .concat()
    };
    let summation = match kernel {
        Kernel::Pairwise => shaders!("tape/pairwise"),
        Kernel::Blocks => shaders!("tape/blocks"),
        Kernel::Exact => shaders!("tape/exact"),
        Kernel::Routines => shaders!("routines", "tape/routines"),
        Kernel::NativeHalf => &running_sums(shaders!("tape/sixteen_f16")),
        _ => &running_sums(shaders!("tape/sixteen")),
    };
    let routines = match kernel {
        Kernel::Routines => "",
        _ => "fn routine_at(first: u32) -> u32 { return NAN; }\n",
    };
    [shaders!("tape/evaluate", "tape/values", "tape/dot"), summation, routines].concat()
}
