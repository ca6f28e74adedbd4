//! Pairs of finite values. The first of a pair is the input, and the second a weight, a bias or a constant.

use std::io::Write;
use std::sync::Arc;

use half::{bf16, f16};
use wgpu::BufferUsages;

use super::{BUNDLE, Path, Route};
use crate::engine::gpu::batch::Batch;
use crate::engine::gpu::context::Growing;
use crate::engine::gpu::flight::Flight;
use crate::engine::gpu::kernel::Kernel;
use crate::engine::gpu::layout::{GROUP_POINTS, POINT_HANDED_BACK, SLOT_STATUS, canonical};
use crate::engine::gpu::lock;
use crate::engine::gpu::packet::Budget;
use crate::engine::gpu::session::{Kernels, Session};
use crate::engine::gpu::tests::{private, session};
use crate::engine::{Job, Lane, Points, Request, wait_until};
use crate::number::{Format, Value};
use crate::program::{Program, ValueId};

/// The second operands of a job.
const SECONDS: usize = 4 * BUNDLE;

/// Runs every `stride`th value of `operands` with every `stride`th bundle of them. Neighbours have
/// like guards, so such a bundle has a wide one.
pub(super) fn check(route: Route, operands: Format, stride: usize) {
    let values: Vec<_> = operands.values().collect();
    let firsts: Vec<_> = values.iter().copied().step_by(stride).collect();
    let seconds: Vec<_> = values.chunks(BUNDLE).step_by(stride).flatten().copied().collect();
    let lane = match route.arithmetic.format() == operands && stride == 1 {
        true => Lane::Consecutive { first: values[0], length: values.len() as u32, position: 0 },
        false => Lane::Listed { values: firsts.clone(), position: 0 },
    };

    let (mut runner, mut points, mut handed_back) = (Runner::new(route.kernel), 0, 0);
    for seconds in seconds.chunks(SECONDS) {
        let job =
            Job { program: program(route, seconds), points: Points::Product(vec![lane.clone()]) };
        handed_back += runner.compare(&job, &expected(route.arithmetic.format(), &firsts, seconds));
        points += firsts.len();
    }
    let Route { kernel, path, arithmetic } = route;
    assert!(handed_back == 0 || (kernel == Kernel::Exact && handed_back < points / 2));
    if stride == 1 {
        let route = format!("{operands} in {arithmetic}: {}, {path:?}", kernel.name());
        let left = format!("{handed_back} of {points} points handed back");
        writeln!(std::io::stderr(), "ALL PAIRS of {route}, {left}").unwrap();
    }
}

/// Adds the input to each of `seconds`, and then multiplies it by each.
fn program(route: Route, seconds: &[Value]) -> Arc<Program> {
    let instructions = match route.path {
        Path::Neurons(count) => {
            let sums = |some: &[Value]| route.layer([0], some.iter().map(|&b| ([Value::ONE], b)));
            let products =
                |some: &[Value]| route.layer([0], some.iter().map(|&b| ([b], Value::ZERO)));
            seconds.chunks(count).map(sums).chain(seconds.chunks(count).map(products)).collect()
        }
        Path::Operators => {
            let pairs: Vec<_> = (1..=seconds.len() as ValueId).flat_map(|b| [0, b]).collect();
            route.operators(&pairs).into()
        }
    };
    route.program(seconds.to_vec(), instructions)
}

/// The outputs of [`program`], from the processor's `f32` and the `half` crate. Rounding twice does
/// no harm: `f32` has more than twice the digits of either 16-bit format, and a product that loses
/// bits among its subnormals is below half of bf16's smallest value.
fn expected(format: Format, firsts: &[Value], seconds: &[Value]) -> Vec<f32> {
    let seconds: Vec<_> = seconds.iter().map(|b| b.to_f32()).collect();
    let mut results = Vec::with_capacity(2 * firsts.len() * seconds.len());
    for a in firsts.iter().map(|a| a.to_f32()) {
        results.extend(seconds.iter().map(|b| a + b).chain(seconds.iter().map(|b| a * b)));
    }
    match format {
        Format::FP16 => results.iter_mut().for_each(|x| *x = f16::from_f32(*x).to_f32()),
        Format::BF16 => results.iter_mut().for_each(|x| *x = bf16::from_f32(*x).to_f32()),
        _ => assert_eq!(format, Format::FP32),
    }
    results
}

/// Runs jobs on one kernel. Their results are read straight from the slots, since on a software
/// adapter the tally would take longer than the kernel.
struct Runner {
    session: Arc<Session>,
    download: Growing,
}

impl Runner {
    fn new(kernel: Kernel) -> Self {
        let context = Arc::clone(&session(&private()).context);
        let copies = BufferUsages::COPY_SRC | BufferUsages::COPY_DST;
        *lock(&context.memory) = Growing::new(BufferUsages::STORAGE | copies);
        let session = Arc::new(Session::new(context, Kernels::Only(kernel)));
        let one_wave = Budget { heap: 1 << 25, results: 1 << 25, memory: 1 << 25, work: 1 << 40 };
        session.rig.budget.set(one_wave).unwrap();
        Self { session, download: Growing::new(BufferUsages::MAP_READ | BufferUsages::COPY_DST) }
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
        wait_until(|| download.is_ready(context)).unwrap();
        download.read(context, |slots| Ok(reader(slots))).unwrap()
    }

    /// Compares each output of a job with `right`. Returns how many points were handed back instead.
    fn compare(&mut self, job: &Job, right: &[f32]) -> usize {
        let (tape, width) = (self.session.tapes([job]).remove(0), job.program.outputs());
        assert_eq!(right.len(), job.len() * width);
        let output_slots = &tape.words[tape.output_names as usize..][..width];
        let (group, kernel) = (GROUP_POINTS as usize, self.session.kernels);
        self.run(job, |slots| {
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
                        "{kernel:?}: output {k} of point {point} is {:e}, not {right:e}, in {:?}",
                        f32::from_bits(read(slot)),
                        job.program,
                    );
                }
            }
            handed_back
        })
    }
}
