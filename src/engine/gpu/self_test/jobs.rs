//! The jobs of the self-tests.

use std::sync::Arc;

use fastrand::Rng;

use crate::engine::gpu::kernel::Kernel;
use crate::engine::gpu::layout::GROUP_POINTS;
use crate::engine::sieve::{Contest, Listing, SieveStep};
use crate::engine::{Job, Points, Request, Sieve, Values, Wants};
use crate::number::routine::{Channel, Multiplier, Routine};
use crate::number::{Arithmetic, Binary, Format, Mode, Rounding, Value};
use crate::program::{Dot, Instruction, Operation, Program, Sum, ValueId, Zip, closes_of};

const INPUTS: usize = 6;
/// They run as a bundle of sixteen, a bundle of four, and one alone.
const NEURONS: usize = 16 + 4 + 1;
const POINTS: usize = 768;
/// A generated kernel takes two rounds for these.
pub(super) const FEWEST_POINTS: u64 = 2 * GROUP_POINTS as u64;

pub(super) fn of_kernel(kernel: Kernel) -> Vec<Job> {
    // The results stay in the accumulator's format, so that no later rounding can hide a wrong bit.
    let names: &[_] = match kernel {
        Kernel::Soft => &["fp32+fma+round=up", "p20q5+round=odd", "hif8+fma"],
        Kernel::Normal => &["fp32+round=zero", "fixed12i4", "posit8"],
        Kernel::Products => &["fp16+fma"],
        Kernel::Carrier { subnormals: false, .. } => &["bf16"],
        Kernel::Carrier { confines: true, .. } => &["fp16+sat+ftz"],
        Kernel::Carrier { .. } | Kernel::NativeHalf => &["fp16"],
        Kernel::Native | Kernel::NativeGradual | Kernel::Exact => &["fp32"],
        Kernel::NativeSums => &["fp32", "fp16+acc=fp32"],
        Kernel::NativeFused => &["fp32+fma"],
        Kernel::Pairwise => &["fp32+order=pairwise"],
        Kernel::Blocks => &["fp16+unit=v100"],
        Kernel::Routines => return Draw::new(Format::FP32.into()).routines().into(),
    };
    let jobs_in = |name: &&str| {
        let mut draw = Draw::new(match kernel {
            Kernel::Exact => Arithmetic::exact_sums(),
            _ => name.parse().expect("the name is valid"),
        });
        let operations = draw.operations();
        if kernel == Kernel::NativeSums {
            draw.fraction_bits = draw.fraction_bits.min(11);
        }
        // Without biases, tiny terms are not absorbed.
        [draw.layer(true), draw.layer(false), operations]
    };
    names.iter().flat_map(jobs_in).collect()
}

/// Each point has two values, and their sum and their product, rounded down and up. It violates the
/// claim where the sieve's spans lie within those ends, and has changed where they fall short of one.
pub(in crate::engine::gpu) fn of_sieve() -> Request {
    let mut draw = Draw::new(Format::FP32.into());
    let [down, up] = [Mode::Down, Mode::Up].map(|mode| Rounding::new(Format::FP32, mode));
    let mut inputs = Vec::new();
    for point in 0..POINTS {
        let exponent = if point % 4 == 0 { draw.rng.i32(-140..60) } else { 0 };
        let gap = draw.rng.i32(0..30);
        let (a, b) = (draw.value(exponent), draw.value(exponent - gap));
        inputs.extend([a, b, down.add(a, b), up.add(a, b), down.mul(a, b), up.mul(a, b)]);
    }
    let program = Program { outputs: (0..INPUTS as ValueId).collect(), ..draw.program([]) };
    let points = Points::Rows(Values::new(Format::FP32, inputs));

    let mut steps = Vec::from_iter((0..INPUTS).map(SieveStep::Output));
    let mut push = |step| {
        steps.push(step);
        steps.len() as u32 - 1
    };
    let [sum, product] = [push(SieveStep::Add(0, 1)), push(SieveStep::Mul(0, 1))];
    let pairs = [(sum, 2), (3, sum), (product, 4), (5, product)];
    let gaps = pairs.map(|(high, low)| push(SieveStep::Sub(high, low)));
    let violated = gaps.into_iter().fold(gaps[0], |a, b| push(SieveStep::Min(a, b)));
    let widest = gaps.into_iter().fold(gaps[0], |a, b| push(SieveStep::Max(a, b)));
    let sieve = Sieve {
        changed: push(SieveStep::Strict(widest)),
        steps,
        violated,
        contests: [Contest { score: violated, least: None }; 2],
        listed_violations: Listing::None,
        inputs: Format::FP32,
        outputs: Format::FP32,
        cells: None,
    };
    let job = Job { program: Arc::new(program), points };
    Request { wants: Wants::Sifted(Arc::new(sieve)), ..Request::of(&job, false) }
}

/// The programs of `request` on about so much `work`. Half of the points are its own, and the
/// others lie all over the range.
pub(super) fn across_the_range(request: &Request, work: u64) -> Vec<Job> {
    let count = (work / request.cost()).clamp(FEWEST_POINTS, POINTS as u64) as usize;
    let rows = |job: &Job| {
        let (mut draw, width) = (Draw::new(job.program.arithmetic), job.program.inputs);
        let mut inputs = draw.rows(count, width);
        for row in inputs.chunks_mut(width).take(count / 2) {
            job.point(draw.rng.usize(..job.len()), row);
        }
        let points = Points::Rows(Values::new(job.program.arithmetic.format(), inputs));
        Job { program: Arc::clone(&job.program), points }
    };
    request.jobs().map(rows).collect()
}

struct Draw {
    rng: Rng,
    arithmetic: Arithmetic,
    fraction_bits: u32,
}

impl Draw {
    fn new(arithmetic: Arithmetic) -> Self {
        Self {
            rng: Rng::with_seed(0),
            arithmetic,
            fraction_bits: arithmetic.format().fraction_bits(),
        }
    }

    /// A finite value within a few binades of 2^`exponent`. Many end in zeros, which makes ties.
    fn value(&mut self, exponent: i32) -> Value {
        let bits =
            if self.rng.bool() { self.fraction_bits } else { self.rng.u32(..=self.fraction_bits) };
        let significand = self.rng.u128(1 << bits..2 << bits);
        let scale = exponent + self.rng.i32(-3..=1) - bits as i32;
        let value = Value::from_parts(self.rng.bool(), significand, scale);
        Rounding::new(self.arithmetic.format(), Mode::Zero).round(value)
    }

    fn layer(&mut self, has_biases: bool) -> Job {
        let mut dot = Dot::new(self.arithmetic, None);
        dot.weights = Arc::new((0..NEURONS * INPUTS).map(|_| self.value(0)).collect());
        let places = Vec::from_iter(0..INPUTS);
        dot.closes.extend((0..INPUTS).map(|k| closes_of(&places, k, self.arithmetic.summation())));
        for first_weight in (0..).step_by(INPUTS).take(NEURONS) {
            let bias = if has_biases { self.value(0) } else { Value::ZERO };
            dot.push(Sum { first_weight, first_source: 0, length: INPUTS as u32, bias });
        }
        self.job([Operation::Dot(dot)])
    }

    fn operations(&mut self) -> Job {
        let (rounding, operands) = (self.arithmetic.result(), self.arithmetic.format());
        let runs = [(Binary::Add, INPUTS), (Binary::Sub, 2), (Binary::Mul, 2), (Binary::Div, 2)];
        let zips = runs.map(|(operator, length)| {
            Operation::Zip(Zip { operator, rounding, operands, length, is_loose: false })
        });
        let fused = (operands == Format::FP32).then_some(Operation::Routine(Routine::MulAdd));
        self.job(zips.into_iter().chain(fused))
    }

    /// One job on any values, and one on integers that can each be the number of a channel.
    fn routines(&mut self) -> [Job; 2] {
        const CHANNELS: i32 = 256;
        let mut rng = self.rng.fork();
        let mut multiplier =
            |exponents| Multiplier::new(rng.i32(..) >> 12 << rng.u32(..=12), rng.i32(exponents));
        let channel = |k| Channel { bias: (k - 200) << (k % 12), multiplier: multiplier(-14..3) };
        let (channels, pieces) = ((0..CHANNELS).map(channel).collect(), INPUTS - 1);
        let sum = Routine::Add { multipliers: [17..21, 17..21, -22..0].map(multiplier), sign: -1 };
        let entries: Arc<[i32]> = (0..CHANNELS / 2).map(|_| self.rng.i32(0..)).collect();
        let on_integers = [
            Routine::Rescale { channels, pieces },
            sum,
            Routine::Table { first: 9, entries: Arc::clone(&entries) },
            Routine::Share { powers: entries, pieces },
        ];
        // The last of a run can be large, so that totals lie all over their range.
        let mut program = self.program(on_integers.map(Operation::Routine));
        program.instructions[1].sources = vec![0, 1, 2, 3, 4, 0];
        program.instructions[0].sources[INPUTS - 1] = 1;
        let integer = |k: usize| {
            let size = if k % INPUTS + 1 == INPUTS { self.rng.u32(..20) } else { 0 };
            Value::from((self.rng.i32(0..CHANNELS) << size) as f32)
        };
        let points = Points::Rows(Values::new(Format::FP32, (0..POINTS * INPUTS).map(integer)));
        let means = [INPUTS, 3].map(|length| Operation::Routine(Routine::WideMean { length }));
        [self.job(means), Job { program: Arc::new(program), points }]
    }

    fn job(&mut self, operations: impl IntoIterator<Item = Operation>) -> Job {
        let points = Points::Rows(Values::new(self.arithmetic.format(), self.rows(POINTS, INPUTS)));
        Job { program: Arc::new(self.program(operations)), points }
    }

    /// Each operation reads all inputs, and all results are outputs.
    fn program(&self, operations: impl IntoIterator<Item = Operation>) -> Program {
        let sources = || (0..INPUTS as ValueId).collect();
        let instruction = |operation| Instruction { operation, sources: sources(), node: 0 };
        let mut program = Program {
            arithmetic: self.arithmetic,
            inputs: INPUTS,
            constants: Vec::new(),
            instructions: operations.into_iter().map(instruction).collect(),
            outputs: Vec::new(),
            output_format: self.arithmetic.format(),
        };
        program.outputs = (INPUTS as ValueId..program.values() as ValueId).collect();
        program
    }

    /// Points whose `width` inputs are alike in size: tiny, huge, of any size, or near 1.
    fn rows(&mut self, count: usize, width: usize) -> Vec<Value> {
        let format = self.arithmetic.format();
        let (p, emin, emax) =
            (format.fraction_bits() as i32, format.emin(), format.limit().exponent());
        let mut inputs = Vec::new();
        for point in 0..count {
            let exponent = match point % 4 {
                0 => self.rng.i32(emin - p..=(emin + 3 * p).min(0).max(emin)),
                1 => self.rng.i32(emax - 8..=emax),
                2 => self.rng.i32(emin.min(emax)..=emax),
                _ => 0,
            };
            inputs.extend((0..width).map(|_| self.value(exponent)));
        }
        inputs
    }
}
