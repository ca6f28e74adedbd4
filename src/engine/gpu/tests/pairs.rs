//! Sums and products of all pairs of finite 16-bit values, through each loop of each kernel.
//!
//! The expected results are the SIMD engine's, which the common suite holds to the reference on the
//! same pairs.

use std::io::Write;
use std::sync::Arc;
use std::time::Duration;

use wgpu::BufferUsages;

use super::{available, fastest, private, session};
use crate::engine::cpu::Cpu;
use crate::engine::gpu::batch::Batch;
use crate::engine::gpu::context::{Context, Growing};
use crate::engine::gpu::flight::Flight;
use crate::engine::gpu::kernel::Kernel;
use crate::engine::gpu::layout::{GROUP_POINTS, POINT_HANDED_BACK, SLOT_STATUS, canonical};
use crate::engine::gpu::packet::Budget;
use crate::engine::gpu::session::{Kernels, Session};
use crate::engine::gpu::{lock, self_test};
use crate::engine::{Job, Lane, Points, Request, Values};
use crate::number::{Arithmetic, Binary, Format, Value};
use crate::program::{Dot, Instruction, Operation, Program, Sum, Zip};

/// The second operands of a bundle. Neighbours have like guards, so the bundle has a wide one.
const BUNDLE: usize = 16;
/// The second operands of a job.
const SECONDS: usize = 4 * BUNDLE;
const WIDE_LAYER: Path = Path::Neurons(SECONDS);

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

/// One kernel on one path. Its results are read straight from the slots, since on a software
/// adapter the tally would take longer than the kernel.
struct Route {
    kernel: Kernel,
    path: Path,
    session: Arc<Session>,
    download: Growing,
    handed_back: usize,
}

impl Route {
    fn new(context: &Arc<Context>, kernel: Kernel, path: Path) -> Self {
        let copies = BufferUsages::COPY_SRC | BufferUsages::COPY_DST;
        *lock(&context.memory) = Growing::new(BufferUsages::STORAGE | copies);
        let session = Arc::new(Session::new(Arc::clone(context), Kernels::Only(kernel)));
        let one_wave = Budget { heap: 1 << 25, results: 1 << 25, memory: 1 << 25, work: 1 << 40 };
        session.rig.budget.set(one_wave).unwrap();
        let download = Growing::new(BufferUsages::MAP_READ | BufferUsages::COPY_DST);
        Self { kernel, path, session, download, handed_back: 0 }
    }

    /// Shows `reader` the slots of all points. They are then cleared, so no later run can pass on them.
    fn run<T>(&mut self, job: &Job, reader: impl FnOnce(&[u32]) -> T) -> T {
        let context = &self.session.context;
        let mut batch = Batch::new(Arc::clone(&self.session), vec![Request::of(job, false)]);
        let mut packet = batch.next_packet().unwrap();
        let [wave] = &mut packet.waves[..] else { panic!("the job should fit in one wave") };
        wave.tally_phases = 0;
        let words = wave.memory;
        let _flight = Flight::launch(context, packet).unwrap();

        let memory = lock(&context.memory).fit(&context.device, words);
        let copy = self.download.fit(&context.device, words);
        let mut encoder = context.encoder();
        encoder.copy_buffer_to_buffer(&memory, 0, &copy, 0, 4 * words as u64);
        encoder.clear_buffer(&memory, 0, Some(4 * words as u64));
        context.queue.submit([encoder.finish()]);
        let download = context.download(copy, words).unwrap();
        while !download.is_ready(context).unwrap() {
            std::thread::sleep(Duration::from_millis(1));
        }
        download.read(context, |slots| Ok(reader(slots))).unwrap()
    }

    /// Runs a job, and compares each of its outputs with `right`.
    fn check(&mut self, job: &Job, right: &[f32]) {
        let (tape, width) = (self.session.tapes([job]).remove(0), job.program.outputs());
        let output_slots = &tape.words[tape.output_names as usize..][..width];
        let (group, kernel, path) = (GROUP_POINTS as usize, self.kernel, self.path);
        self.handed_back += self.run(job, |slots| {
            let mut handed_back = 0;
            for (point, right) in right.chunks(width).enumerate() {
                let column = &slots[point / group * group * tape.slots + point % group..];
                let read = |slot: u32| column[slot as usize * group];
                if read(SLOT_STATUS) & POINT_HANDED_BACK != 0 {
                    handed_back += 1;
                    continue;
                }
                for (k, (&slot, &right)) in output_slots.iter().zip(right).enumerate() {
                    assert!(
                        read(slot) == canonical(right),
                        "{kernel:?}, {path:?}: output {k} of point {point} is {:e}, not {right:e}, in {:?}",
                        f32::from_bits(read(slot)),
                        job.program,
                    );
                }
            }
            handed_back
        });
    }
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
    let context = &session(&private()).context;
    // Only f16 and a fused `fma` are optional.
    let is_offered = |&&(kernel, _): &&(Kernel, Path)| {
        !matches!(kernel, Kernel::NativeHalf | Kernel::NativeFused)
            || self_test::passes(&session(&fastest()).context, kernel)
    };
    let open = |&(kernel, path)| Route::new(context, kernel, path);
    let mut routes: Vec<_> = routes.iter().filter(is_offered).map(open).collect();
    let Some(first) = routes.first().map(|route| route.kernel) else { return };

    let values: Vec<_> = operands.values().collect();
    let firsts = values.iter().copied().step_by(stride).collect();
    let lane = match Arithmetic::format(&arithmetic(first)) == operands && stride == 1 {
        true => Lane::Consecutive { first: values[0], length: values.len() as u32, position: 0 },
        false => Lane::Listed { values: firsts, position: 0 },
    };
    let seconds: Vec<_> = values.chunks(BUNDLE).step_by(stride).flatten().copied().collect();
    for seconds in seconds.chunks(SECONDS) {
        let job = |kernel, path| Job {
            program: Arc::new(program(arithmetic(kernel), path, seconds)),
            points: Points::Product(vec![lane.clone()]),
        };
        let Values::Narrow(right) = Cpu::new().outputs(&job(first, WIDE_LAYER)) else { panic!() };
        for route in &mut routes {
            route.check(&job(route.kernel, route.path), &right);
        }
    }
    let points = lane.len() * seconds.len().div_ceil(SECONDS);
    for Route { kernel, path, handed_back, .. } in routes {
        assert!(handed_back == 0 || (kernel == Kernel::Exact && handed_back < points / 2));
        if stride == 1 {
            let route = format!("{operands} in {name}: {}, {path:?}", kernel.name());
            let left = format!("{handed_back} of {points} points handed back");
            writeln!(std::io::stderr(), "ALL PAIRS of {route}, {left}").unwrap();
        }
    }
}

fn carrier(format: Format) -> Kernel {
    Kernel::portable(&format.into())
}

fn dense_layers(format: Format, stride: usize) {
    let kernels = [carrier(format)].into_iter().chain(Kernel::native(&format.into()));
    let routes: Vec<_> = kernels.map(|kernel| (kernel, WIDE_LAYER)).collect();
    check(format, &format.to_string(), &routes, stride);
}

fn narrow_layers(format: Format, stride: usize) {
    let paths = [Path::Neurons(4), Path::Neurons(1), Path::Operators];
    check(format, &format.to_string(), &paths.map(|path| (carrier(format), path)), stride);
}

fn native_f32(format: Format, stride: usize) {
    check(format, &format!("{format}+acc=fp32"), &[(Kernel::NativeSums, WIDE_LAYER)], stride);
    check(format, "fp32", &[(Kernel::Native, WIDE_LAYER)], stride);
    check(format, "fp32+fma", &[(Kernel::NativeFused, WIDE_LAYER)], stride);
}

fn soft_float(format: Format, stride: usize) {
    let routes = [Kernel::Soft, Kernel::Normal, Kernel::Pairwise].map(|k| (k, WIDE_LAYER));
    check(format, &format.to_string(), &routes, stride);
}

fn soft_sums(format: Format, stride: usize) {
    check(format, &format!("{format}+acc=fp32"), &[(Kernel::Products, WIDE_LAYER)], stride);
}

fn tensor_cores(format: Format, stride: usize) {
    check(format, &format!("{format}+unit=h100"), &[(Kernel::Blocks, WIDE_LAYER)], stride);
}

fn exact_sums(format: Format, stride: usize) {
    check(format, "fp32", &[(Kernel::Exact, WIDE_LAYER)], stride);
}

#[test]
fn some_pairs_on_every_route() {
    for format in [Format::FP16, Format::BF16].into_iter().filter(|_| available()) {
        dense_layers(format, 101);
        for check in [narrow_layers, native_f32, soft_float, soft_sums, tensor_cores, exact_sums] {
            check(format, 331);
        }
    }
}

/// A test for each check and format, so that a long run can be taken in parts.
macro_rules! in_full {
    ($($check:ident),*) => {
        mod every_pair {$(
            mod $check {
                in_full!(@test $check, fp16, FP16);
                in_full!(@test $check, bf16, BF16);
            }
        )*}
    };
    (@test $check:ident, $name:ident, $format:ident) => {
        #[test]
        #[ignore = "takes minutes on a software adapter"]
        fn $name() {
            use crate::engine::gpu::tests::{available, pairs};
            if available() {
                pairs::$check(crate::number::Format::$format, 1);
            }
        }
    };
}

in_full!(dense_layers, narrow_layers, native_f32, soft_float, soft_sums, tensor_cores, exact_sums);
