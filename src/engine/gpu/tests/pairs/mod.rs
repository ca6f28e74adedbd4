//! Sums and products of all pairs of 16-bit values, through each loop of each kernel.

mod finite;
mod non_finite;

use std::sync::Arc;

use super::{available, fastest, session};
use crate::engine::gpu::kernel::Kernel;
use crate::engine::gpu::self_test;
use crate::number::{Arithmetic, Binary, Format, Summation, Value};
use crate::program::{Dot, Instruction, Operation, Program, Sum, ValueId, Zip};

/// The most neurons of a bundle.
const BUNDLE: usize = 16;
const WIDE_LAYER: Path = Path::Neurons(4 * BUNDLE);

/// The path that the operations take.
#[derive(Clone, Copy, Debug)]
enum Path {
    /// Layers of this many neurons.
    Neurons(usize),
    Operators,
}

/// One kernel on one path.
#[derive(Clone, Copy)]
struct Route {
    kernel: Kernel,
    path: Path,
    arithmetic: Arithmetic,
}

impl Route {
    fn new(kernel: Kernel, path: Path, name: &str) -> Self {
        let arithmetic = match kernel {
            Kernel::Pairwise => format!("{name}+order=pairwise").parse().unwrap(),
            Kernel::Blocks => name.parse().unwrap(),
            Kernel::Exact => Arithmetic::exact_sums(),
            // A bias that comes first is added in the inner loop.
            _ => format!("{name}+order=bias-first").parse().unwrap(),
        };
        Self { kernel, path, arithmetic }
    }

    /// Only f16 and a fused `fma` are optional.
    fn is_offered(&self) -> bool {
        !matches!(self.kernel, Kernel::NativeHalf | Kernel::NativeFused)
            || self_test::passes(&session(&fastest()).context, self.kernel)
    }

    /// Neurons that read the same one or two sources, each from its weights and its bias.
    fn layer<const N: usize>(
        &self,
        sources: [ValueId; N],
        neurons: impl IntoIterator<Item = ([Value; N], Value)>,
    ) -> Instruction {
        let (mut dot, mut all_weights) = (Dot::new(self.arithmetic, None), Vec::new());
        for (weights, bias) in neurons {
            let first_weight = all_weights.len() as u32;
            dot.push(Sum { first_weight, first_source: 0, length: N as u32, bias });
            all_weights.extend(weights);
        }
        dot.weights = Arc::new(all_weights);
        dot.closes = match self.arithmetic.summation() {
            Summation::Pairwise | Summation::Blocks(_) => [0, 1][..N].to_vec(),
            Summation::Chain { .. } | Summation::Exact => vec![0; N],
        };
        Instruction { operation: Operation::Dot(dot), sources: sources.to_vec(), node: 0 }
    }

    /// The sum of each two `sources`, and then their product.
    fn operators(&self, sources: &[ValueId]) -> [Instruction; 2] {
        let (rounding, operands) = (self.arithmetic.result(), self.arithmetic.format());
        [Binary::Add, Binary::Mul].map(|operator| {
            let zip = Zip { operator, rounding, operands, length: 2, is_loose: false };
            Instruction { operation: Operation::Zip(zip), sources: sources.to_vec(), node: 0 }
        })
    }

    /// It has one input, and all of its results are outputs.
    fn program(&self, constants: Vec<Value>, instructions: Vec<Instruction>) -> Arc<Program> {
        let (arithmetic, output_format) = (self.arithmetic, self.arithmetic.format());
        let outputs = Vec::new();
        let mut program =
            Program { arithmetic, inputs: 1, constants, instructions, outputs, output_format };
        program.outputs.extend(program.first_result() as ValueId..program.values() as ValueId);
        Arc::new(program)
    }
}

fn wide(kernel: Kernel, name: &str) -> Route {
    Route::new(kernel, WIDE_LAYER, name)
}

fn dense_layers(format: Format) -> Vec<Route> {
    let kernels = [Some(Kernel::portable(&format.into())), Kernel::native(&format.into())];
    kernels.into_iter().flatten().map(|kernel| wide(kernel, &format.to_string())).collect()
}

fn narrow_layers(format: Format) -> Vec<Route> {
    let route = |path| Route::new(Kernel::portable(&format.into()), path, &format.to_string());
    [Path::Neurons(4), Path::Neurons(1), Path::Operators].map(route).into()
}

fn native_f32(format: Format) -> Vec<Route> {
    let sums = wide(Kernel::NativeSums, &format!("{format}+acc=fp32"));
    vec![sums, wide(Kernel::Native, "fp32"), wide(Kernel::NativeFused, "fp32+fma")]
}

fn soft_float(format: Format) -> Vec<Route> {
    let kernels = [Kernel::Soft, Kernel::Normal, Kernel::Pairwise];
    kernels.map(|kernel| wide(kernel, &format.to_string())).into()
}

fn soft_sums(format: Format) -> Vec<Route> {
    vec![wide(Kernel::Products, &format!("{format}+acc=fp32"))]
}

fn tensor_cores(format: Format) -> Vec<Route> {
    vec![wide(Kernel::Blocks, &format!("{format}+unit=h100"))]
}

fn exact_sums(_: Format) -> Vec<Route> {
    vec![wide(Kernel::Exact, "fp32")]
}

/// Those of a group's routes that this machine can run.
fn offered(group: fn(Format) -> Vec<Route>, format: Format) -> Vec<Route> {
    if available() { group(format).into_iter().filter(Route::is_offered).collect() } else { vec![] }
}

/// Lists the groups of routes. Each has a test for each format, so that a long run can be taken in parts.
macro_rules! groups {
    ($($group:ident),*) => {
        fn all_routes(format: Format) -> Vec<Route> {
            [$($group(format)),*].concat()
        }

        mod every_pair {$(
            mod $group {
                groups!(@test $group, fp16, FP16);
                groups!(@test $group, bf16, BF16);
            }
        )*}
    };
    (@test $group:ident, $name:ident, $format:ident) => {
        #[test]
        #[ignore = "takes minutes on a software adapter"]
        fn $name() {
            use crate::engine::gpu::tests::pairs::{Format, $group, finite, offered};
            for route in offered($group, Format::$format) {
                finite::check(route, Format::$format, 1);
            }
        }
    };
}

groups!(dense_layers, narrow_layers, native_f32, soft_float, soft_sums, tensor_cores, exact_sums);

#[test]
#[ignore = "takes a minute on a software adapter"]
fn every_pair_with_an_infinity_or_nan() {
    for format in [Format::FP16, Format::BF16] {
        offered(all_routes, format).into_iter().for_each(|r| non_finite::check(r, format, 1));
    }
}

#[test]
fn some_pairs_on_every_route() {
    for format in [Format::FP16, Format::BF16] {
        for route in offered(all_routes, format) {
            finite::check(route, format, 101);
            non_finite::check(route, format, 997);
        }
    }
}
