//! The test that a native kernel has to pass before it runs anything else.
//!
//! Whether a compiler fuses or reorders depends on the code around an operation, so the test runs
//! ordinary jobs through the very pipeline that will be used, and takes each of its fast paths. The
//! points reach from the subnormals to overflow, so they also lie on both sides of each guard.

use std::sync::Arc;
use std::time::Duration;

use fastrand::Rng;

use super::batch::Batch;
use super::context::Context;
use super::kernel::Kernel;
use super::lock;
use super::session::{Kernels, Session};
use crate::engine::reference::Reference;
use crate::engine::{Engine, Job, Points, Request, Values, wait_until};
use crate::error::Result;
use crate::number::{Arithmetic, Binary, Format, Mode, Rounding, Value};
use crate::program::{Dot, Instruction, Operation, Program, Sum, ValueId, Zip};
use crate::watch::Watch;

const INPUTS: usize = 6;
/// They run as a bundle of sixteen, a bundle of four, and one alone.
const NEURONS: usize = 16 + 4 + 1;
const POINTS: usize = 768;
/// A device that works answers within this time, so a stop waits for that long.
const ANSWER_TIME: Duration = Duration::from_millis(300);

/// Whether the device has what `kernel` needs, and gives the reference's bits with it. The test runs
/// to its end once on each context.
pub(super) fn passes(context: &Arc<Context>, kernel: Kernel, watch: &Watch) -> bool {
    let has_f16 = context.device.features().contains(wgpu::Features::SHADER_F16);
    if kernel == Kernel::NativeHalf && !has_f16 {
        return false;
    }
    let verdict = Arc::clone(lock(&context.self_tests).entry(kernel).or_default());
    let verdict = &mut *lock(&verdict);
    if verdict.is_none() {
        match run(context, kernel, watch) {
            Ok(passes) => *verdict = Some(passes),
            Err(error) if error.is_stop() => {}
            // The batch that asked finds out too that the device has failed, and opens another.
            Err(error) => _ = context.fail(error),
        }
    }
    *verdict == Some(true)
}

fn run(context: &Arc<Context>, kernel: Kernel, watch: &Watch) -> Result<bool> {
    let jobs = jobs(kernel);
    let session = Arc::new(Session::new(Arc::clone(context), Kernels::Only(kernel), watch));
    let requests = jobs.iter().map(|job| Request::of(job, false));
    let mut batch = Batch::new(session, requests.collect());
    let expected = Reference.run(&jobs, &Watch::default())?;
    batch.advance()?;
    wait_until(&watch.sparing(ANSWER_TIME), || batch.advance())?;
    Ok(batch
        .into_answers()
        .iter()
        .zip(expected)
        .all(|(ours, right)| ours.outcome.tally == right.tally))
}

fn jobs(kernel: Kernel) -> Vec<Job> {
    // The results stay in the accumulator's format, so that no later rounding can hide a wrong bit.
    let (name, fraction_bits) = match kernel {
        Kernel::NativeHalf => ("fp16", 10),
        Kernel::NativeSums => ("fp32", 11),
        Kernel::NativeFused => ("fp32+fma", 23),
        _ => ("fp32", 23),
    };
    let arithmetic: Arithmetic = name.parse().expect("the name is valid");
    let mut draw = Draw { rng: Rng::with_seed(0), arithmetic, fraction_bits };
    // Without biases, tiny terms are not absorbed.
    let mut jobs = vec![draw.layer(true), draw.layer(false)];
    if kernel.narrows() {
        let arithmetic = "fp16+acc=fp32".parse().expect("the name is valid");
        jobs.push(Draw { rng: draw.rng.fork(), arithmetic, fraction_bits: 10 }.layer(true));
    }
    if kernel.has_native_f32() {
        jobs.push(Draw { fraction_bits: 23, ..draw }.operations());
    }
    jobs
}

struct Draw {
    rng: Rng,
    arithmetic: Arithmetic,
    fraction_bits: u32,
}

impl Draw {
    /// A finite value within a few binades of 2^`exponent`. Many end in zeros, which makes ties.
    fn value(&mut self, exponent: i32) -> Value {
        let bits =
            if self.rng.bool() { self.fraction_bits } else { self.rng.u32(..self.fraction_bits) };
        let significand = self.rng.u128(1 << bits..2 << bits);
        let scale = exponent + self.rng.i32(-3..=1) - bits as i32;
        let value = Value::from_parts(self.rng.bool(), significand, scale);
        Rounding::new(self.arithmetic.format(), Mode::Zero).round(value)
    }

    fn layer(&mut self, has_biases: bool) -> Job {
        let mut dot = Dot::new(self.arithmetic, None);
        dot.weights = Arc::new((0..NEURONS * INPUTS).map(|_| self.value(0)).collect());
        dot.closes = vec![0; INPUTS];
        for first_weight in (0..).step_by(INPUTS).take(NEURONS) {
            let bias = if has_biases { self.value(0) } else { Value::ZERO };
            dot.push(Sum { first_weight, first_source: 0, length: INPUTS as u32, bias });
        }
        self.job([Operation::Dot(dot)])
    }

    fn operations(&mut self) -> Job {
        let (rounding, operands) = (self.arithmetic.result(), Format::FP32);
        let runs = [(Binary::Add, INPUTS), (Binary::Sub, 2), (Binary::Mul, 2)];
        self.job(runs.map(|(operator, length)| {
            Operation::Zip(Zip { operator, rounding, operands, length, is_loose: false })
        }))
    }

    /// Each operation reads all inputs, and all results are outputs.
    fn job(&mut self, operations: impl IntoIterator<Item = Operation>) -> Job {
        let (arithmetic, format) = (self.arithmetic, self.arithmetic.format());
        let sources = || (0..INPUTS as ValueId).collect();
        let instructions = operations.into_iter().map(|operation| Instruction {
            operation,
            sources: sources(),
            node: 0,
        });
        let (constants, outputs, instructions) = (Vec::new(), Vec::new(), instructions.collect());
        let mut program = Program {
            arithmetic,
            inputs: INPUTS,
            constants,
            instructions,
            outputs,
            output_format: format,
        };
        program.outputs = (INPUTS as ValueId..program.values() as ValueId).collect();

        let (p, emin, emax) =
            (format.fraction_bits() as i32, format.emin(), format.limit().exponent());
        let mut inputs = Vec::new();
        for point in 0..POINTS {
            let exponent = match point % 4 {
                0 => self.rng.i32(emin - p..=(emin + 3 * p).min(0)),
                1 => self.rng.i32(emax - 8..=emax),
                2 => self.rng.i32(emin..=emax),
                _ => 0,
            };
            inputs.extend((0..INPUTS).map(|_| self.value(exponent)));
        }
        Job { program: Arc::new(program), points: Points::Rows(Values::new(format, inputs)) }
    }
}
