//! Sums and products of all pairs of finite 16-bit values, through each loop of each kernel.
//!
//! The expected results are the SIMD engine's, which the common suite holds to the reference on the
//! same pairs.

use std::io::Write;
use std::sync::Arc;

use super::{available, private, session};
use crate::engine::cpu::Cpu;
use crate::engine::gpu::kernel::{Kernel, Shader};
use crate::engine::gpu::layout::canonical;
use crate::engine::gpu::session::Kernels;
use crate::engine::gpu::worker::Worker;
use crate::engine::gpu::{Gpu, self_test};
use crate::engine::{Engine, Job, Lane, Outcome, Points, Values, digest};
use crate::number::{Arithmetic, Binary, Format, Value};
use crate::program::{Dot, Instruction, Operation, Program, Sum, Zip};

/// The second operands of a job. Neighbours have like guards, so a bundle of them has a wide one.
const SECONDS: usize = 16;

/// The path that the operations take.
#[derive(Clone, Copy, Debug)]
enum Path {
    /// Layers of this many neurons.
    Neurons(usize),
    Operators,
}

/// Adds the input to each of `seconds`, and multiplies it by each.
fn program(arithmetic: Arithmetic, path: Path, seconds: &[Value]) -> Program {
    let layer = |seconds: &[Value], operator| {
        let mut dot = Dot::new(arithmetic, None);
        let parameters =
            |&b| if operator == Binary::Add { (Value::ONE, b) } else { (b, Value::ZERO) };
        let (weights, biases): (Vec<_>, Vec<_>) = seconds.iter().map(parameters).unzip();
        (dot.weights, dot.closes) = (Arc::new(weights), vec![0]);
        for (first_weight, bias) in (0..).zip(biases) {
            dot.push(Sum { first_weight, first_source: 0, length: 1, bias });
        }
        Instruction { operation: Operation::Dot(dot), sources: vec![0], node: 0 }
    };
    let instructions = |operator| match path {
        Path::Neurons(count) => seconds.chunks(count).map(|some| layer(some, operator)).collect(),
        Path::Operators => {
            let (rounding, operands) = (arithmetic.result(), arithmetic.format());
            let operation =
                Operation::Zip(Zip { operator, rounding, operands, length: 2, is_loose: false });
            let sources = (1..=seconds.len() as u32).flat_map(|b| [0, b]).collect();
            vec![Instruction { operation, sources, node: 0 }]
        }
    };
    Program {
        arithmetic,
        inputs: 1,
        constants: seconds.to_vec(),
        instructions: [Binary::Add, Binary::Mul].into_iter().flat_map(instructions).collect(),
        outputs: (1 + seconds.len() as u32..).take(2 * seconds.len()).collect(),
        output_format: arithmetic.format(),
    }
}

/// A step of a hash that any one wrong value changes. Zeros have no sign, and all NaNs are alike.
fn absorb(hash: u32, value: &f32) -> u32 {
    (hash ^ hash >> 15).wrapping_mul(0x9e37_79b9).wrapping_add(canonical(*value))
}

/// The tally's shader with [`absorb`] for its hash, and without extents. The true one would take
/// several times as long as the kernels under test.
fn quick_tally(shader: Shader) -> String {
    let hash = "hash = mix_bits(wide_add(wide_add(hash, GAMMA), vec2(value, 0u)));";
    let extend = "extend(TALLY_WORDS + (k - first) * EXTENT_WORDS, value);";
    assert!([hash, extend].iter().all(|line| shader.source().contains(line)));
    let quick = "hash.x = (hash.x ^ (hash.x >> 15u)) * 0x9e3779b9u + value;";
    shader.source().replace(hash, quick).replace(extend, "")
}

/// The digest under [`quick_tally`], and the count of non-finite points.
fn expected(job: &Job) -> (u64, u64) {
    let outcome = Cpu::new().run(std::slice::from_ref(job), &|_, _| true).unwrap().remove(0);
    let Outcome { tally, outputs: Some(Values::Narrow(outputs)) } = outcome else { panic!() };
    let width = job.program.outputs();
    let hash = |point: usize| outputs[point * width..][..width].iter().fold(0, absorb).into();
    (digest::of_hashes(job, hash), tally.non_finite)
}

/// Runs every `stride`th value of `operands` with every `stride`th group of them, in the arithmetic
/// `name`, on each of `routes`.
fn check(operands: Format, name: &str, routes: &[(Kernel, Path)], stride: usize) {
    // A bias that comes first is added in the inner loop.
    let arithmetic = |kernel| match kernel {
        Kernel::Pairwise => format!("{name}+order=pairwise").parse().unwrap(),
        Kernel::Blocks => name.parse().unwrap(),
        Kernel::Exact => Arithmetic::exact_sums(),
        _ => format!("{name}+order=bias-first").parse().unwrap(),
    };
    let device = private();
    let (card, context) = (&device.workers[0].card, &session(&device).context);
    context.pipeline_from(Shader::Tally, quick_tally);
    // Only f16 and a fused `fma` are optional.
    let is_offered = |&&(kernel, _): &&(Kernel, Path)| {
        !matches!(kernel, Kernel::NativeHalf | Kernel::NativeFused)
            || self_test::passes(&session(&super::fastest()).context, kernel)
    };
    let open = |&(kernel, path)| {
        let worker = Worker::new(Arc::clone(card), Kernels::Only(kernel)).unwrap();
        (kernel, path, Gpu { workers: vec![worker] })
    };
    let routes: Vec<_> = routes.iter().filter(is_offered).map(open).collect();

    let values: Vec<_> = operands.values().collect();
    let firsts = values.iter().copied().step_by(stride).collect();
    let lane = match Arithmetic::format(&arithmetic(routes[0].0)) == operands && stride == 1 {
        true => Lane::Consecutive { first: values[0], length: values.len() as u32, position: 0 },
        false => Lane::Listed { values: firsts, position: 0 },
    };
    for seconds in values.chunks(SECONDS).step_by(stride) {
        let job = |kernel, path| Job {
            program: Arc::new(program(arithmetic(kernel), path, seconds)),
            points: Points::Product(vec![lane.clone()]),
        };
        let right = expected(&job(routes[0].0, Path::Neurons(SECONDS)));
        for (kernel, path, gpu) in &routes {
            let tally = gpu.run(&[job(*kernel, *path)], &|_, _| false).unwrap().remove(0).tally;
            let ours = (tally.digest, tally.non_finite);
            assert_eq!(ours, right, "{name}, {kernel:?}, {path:?}, from {}", seconds[0]);
        }
    }
    for (kernel, path, _) in routes.iter().filter(|_| stride == 1) {
        let line = format!("ALL PAIRS of {operands} in {name}: {}, {path:?}", kernel.name());
        writeln!(std::io::stderr(), "{line}").unwrap();
    }
}

const FORMATS: [Format; 2] = [Format::FP16, Format::BF16];

fn carrier(format: Format) -> Kernel {
    Kernel::portable(&format.into())
}

fn dense_layers(stride: usize) {
    let [fp16, bf16] = FORMATS.map(|format| (carrier(format), Path::Neurons(16)));
    check(Format::FP16, "fp16", &[fp16, (Kernel::NativeHalf, Path::Neurons(16))], stride);
    check(Format::BF16, "bf16", &[bf16], stride);
}

fn fp32_sums(stride: usize) {
    let [sums, plain, fused] = [Kernel::NativeSums, Kernel::Native, Kernel::NativeFused]
        .map(|kernel| (kernel, Path::Neurons(16)));
    for format in FORMATS {
        check(format, &format!("{format}+acc=fp32"), &[sums], stride);
        check(format, "fp32", &[plain], stride);
        if self_test::passes(&session(&super::fastest()).context, Kernel::NativeFused) {
            check(format, "fp32+fma", &[fused], stride);
        }
    }
}

fn soft_float(stride: usize) {
    let alone = |kernel| (kernel, Path::Neurons(1));
    for format in FORMATS {
        let routes = [Kernel::Soft, Kernel::Normal, Kernel::Pairwise].map(alone);
        check(format, &format.to_string(), &routes, stride);
        check(format, &format!("{format}+acc=fp32"), &[alone(Kernel::Products)], stride);
        check(format, &format!("{format}+unit=h100"), &[alone(Kernel::Blocks)], stride);
        check(format, "fp32", &[alone(Kernel::Exact)], stride);
    }
}

fn narrow_layers(stride: usize) {
    for format in FORMATS {
        let paths = [Path::Neurons(4), Path::Neurons(1), Path::Operators];
        check(format, &format.to_string(), &paths.map(|path| (carrier(format), path)), stride);
    }
}

#[test]
fn some_pairs_on_every_route() {
    if available() {
        dense_layers(101);
        [fp32_sums, soft_float, narrow_layers].into_iter().for_each(|check| check(331));
    }
}

macro_rules! in_full {
    ($($check:ident),*) => {
        mod every_pair {$(
            #[test]
            #[ignore = "takes minutes to hours on a software adapter"]
            fn $check() {
                if super::available() {
                    super::$check(1);
                }
            }
        )*}
    };
}

in_full!(dense_layers, fp32_sums, soft_float, narrow_layers);
