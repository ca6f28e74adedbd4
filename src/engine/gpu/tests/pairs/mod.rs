//! Sums and products of all pairs of 16-bit values, through each loop of each kernel.

mod slots;

use std::io::Write;
use std::sync::Arc;

use self::slots::SlotReader;
use super::{available, fastest, is_offered};
use crate::engine::gpu::kernel::Kernel;
use crate::engine::gpu::session::Kernels;
use crate::engine::tests::all_pairs::{Path, Route, WIDE_LAYER};
use crate::number::{Arithmetic, Format};

/// One kernel on one route.
#[derive(Clone, Copy)]
struct Trial(Kernel, Route);

impl Trial {
    fn new(kernel: Kernel, path: Path, name: &str) -> Self {
        let arithmetic = match kernel {
            Kernel::Pairwise => format!("{name}+order=pairwise").parse().unwrap(),
            Kernel::Blocks => name.parse().unwrap(),
            Kernel::Exact => Arithmetic::exact_sums(),
            // A bias that comes first is added in the inner loop.
            _ => format!("{name}+order=bias-first").parse().unwrap(),
        };
        Self(kernel, Route { path, arithmetic })
    }

    fn check_finite(self, operands: Format, stride: usize) {
        let Self(kernel, route) = self;
        let (mut reader, mut points, mut handed_back) = (SlotReader::new(kernel), 0, 0);
        route.check_finite(operands, stride, |job, right| {
            handed_back += reader.compare(job, right);
            points += job.len();
        });
        assert!(handed_back == 0 || (kernel == Kernel::Exact && handed_back < points / 2));
        if stride == 1 {
            let trial =
                format!("{operands} in {}: {}, {:?}", route.arithmetic, kernel.name(), route.path);
            let left = format!("{handed_back} of {points} points handed back");
            writeln!(std::io::stderr(), "ALL PAIRS of {trial}, {left}").unwrap();
        }
    }

    fn check_non_finite(self, operands: Format, stride: usize) {
        let card = Arc::clone(&fastest().runners[0].card);
        self.1.check_non_finite(&super::engine_on(card, Kernels::Only(self.0)), operands, stride);
    }
}

fn wide(kernel: Kernel, name: &str) -> Trial {
    Trial::new(kernel, WIDE_LAYER, name)
}

fn dense_layers(format: Format) -> Vec<Trial> {
    let kernels = [Some(Kernel::portable(&format.into())), Kernel::native(&format.into())];
    kernels.into_iter().flatten().map(|kernel| wide(kernel, &format.to_string())).collect()
}

fn narrow_layers(format: Format) -> Vec<Trial> {
    let route = |path| Trial::new(Kernel::portable(&format.into()), path, &format.to_string());
    [Path::Neurons(4), Path::Neurons(1), Path::Operators].map(route).into()
}

fn native_f32(format: Format) -> Vec<Trial> {
    let sums = wide(Kernel::NativeSums, &format!("{format}+acc=fp32"));
    vec![sums, wide(Kernel::Native, "fp32"), wide(Kernel::NativeFused, "fp32+fma")]
}

fn soft_float(format: Format) -> Vec<Trial> {
    let kernels = [Kernel::Soft, Kernel::Normal, Kernel::Pairwise];
    kernels.map(|kernel| wide(kernel, &format.to_string())).into()
}

fn soft_sums(format: Format) -> Vec<Trial> {
    vec![wide(Kernel::Products, &format!("{format}+acc=fp32"))]
}

fn tensor_cores(format: Format) -> Vec<Trial> {
    vec![wide(Kernel::Blocks, &format!("{format}+unit=h100"))]
}

fn exact_sums(_: Format) -> Vec<Trial> {
    vec![wide(Kernel::Exact, "fp32")]
}

/// Those of a group's routes that this machine can run.
fn offered(group: fn(Format) -> Vec<Trial>, format: Format) -> Vec<Trial> {
    if available() {
        group(format).into_iter().filter(|trial| is_offered(trial.0)).collect()
    } else {
        vec![]
    }
}

/// Lists the groups of routes. Each has a test for each format, so that a long run can be taken in parts.
macro_rules! groups {
    ($($group:ident),*) => {
        fn all_routes(format: Format) -> Vec<Trial> {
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
            use crate::engine::gpu::tests::pairs::{Format, $group, offered};
            for route in offered($group, Format::$format) {
                route.check_finite(Format::$format, 1);
            }
        }
    };
}

groups!(dense_layers, narrow_layers, native_f32, soft_float, soft_sums, tensor_cores, exact_sums);

#[test]
#[ignore = "takes a minute on a software adapter"]
fn every_pair_with_an_infinity_or_nan() {
    for format in [Format::FP16, Format::BF16] {
        offered(all_routes, format).into_iter().for_each(|r| r.check_non_finite(format, 1));
    }
}

#[test]
fn some_pairs_on_every_route() {
    for format in [Format::FP16, Format::BF16] {
        for route in offered(all_routes, format) {
            route.check_finite(format, 101);
            route.check_non_finite(format, 997);
        }
    }
}
