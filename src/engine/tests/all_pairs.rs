//! Sums and products of all pairs of 16-bit values, for any engine or kernel.
//!
//! The first of a finite pair is the input, and the second a weight, a bias or a constant. No input
//! or weight is an infinity or NaN, so those enter as constants.

use std::sync::Arc;

use half::{bf16, f16};

use super::{Subject, assert_matches_reference, outputs};
use crate::engine::{Engine, Job, Lane, Points, Values};
use crate::number::{Arithmetic, Binary, Format, Summation, Value};
use crate::program::{Dot, Instruction, Operation, Program, Sum, ValueId, Zip};

/// The most neurons that a GPU runs side by side.
const BUNDLE: usize = 16;
pub(crate) const WIDE_LAYER: Path = Path::Neurons(4 * BUNDLE);
/// The values of a program with an infinity or NaN: its input, which is 1, then these, and then the
/// finite operands.
const INPUT: ValueId = 0;
const SPECIALS: [ValueId; 3] = [1, 2, 3];

/// The path that the operations take.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Path {
    /// Layers of this many neurons.
    Neurons(usize),
    Operators,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Route {
    pub path: Path,
    pub arithmetic: Arithmetic,
}

impl Route {
    /// Gives `compare` jobs and their right outputs, for every `stride`th value of `operands` with
    /// every `stride`th bundle of them. Neighbours have like guards, so such a bundle has a wide one.
    pub fn check_finite(
        self,
        operands: Format,
        stride: usize,
        mut compare: impl FnMut(&Job, &[f32]),
    ) {
        let values: Vec<_> = operands.values().collect();
        let firsts: Vec<_> = values.iter().copied().step_by(stride).collect();
        let seconds: Vec<_> = values.chunks(BUNDLE).step_by(stride).flatten().copied().collect();
        let lane = match self.arithmetic.format() == operands && stride == 1 {
            true => {
                Lane::Consecutive { first: values[0], length: values.len() as u32, position: 0 }
            }
            false => Lane::Listed { values: firsts.clone(), position: 0 },
        };
        for seconds in seconds.chunks(4 * BUNDLE) {
            let job = Job {
                program: program(self, seconds),
                points: Points::Product(vec![lane.clone()]),
            };
            compare(&job, &expected(self.arithmetic.format(), &firsts, seconds));
        }
    }

    /// Runs each of the three with the other two, with itself, and with every `stride`th value of `operands`.
    pub fn check_non_finite(self, engine: &dyn Engine, operands: Format, stride: usize) {
        let finite: Vec<_> = operands.values().step_by(stride).chain([Value::ZERO]).collect();
        for others in finite.chunks(4096) {
            assert_matches_reference(engine, &[job(self, others)]);
        }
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

pub(super) fn some_pairs_in_16_bits(subject: Subject) {
    pairs_in_16_bits(subject, 13);
}

pub(super) fn every_pair_in_16_bits(subject: Subject) {
    pairs_in_16_bits(subject, 1);
}

fn pairs_in_16_bits(subject: Subject, stride: usize) {
    for format in [Format::FP16, Format::BF16] {
        let route = Route { path: WIDE_LAYER, arithmetic: format.into() };
        let engine = &*subject.open(&route.arithmetic).unwrap();
        route.check_non_finite(engine, format, stride * stride);
        route.check_finite(format, stride, |job, right| {
            let [Values::Narrow(ours)] = &outputs(engine, std::slice::from_ref(job))[..] else {
                panic!("{format} is narrow")
            };
            assert_eq!(ours.len(), right.len());
            let is_wrong =
                |&k: &usize| ours[k] != right[k] && !(ours[k].is_nan() && right[k].is_nan());
            let wrong = (0..right.len()).find(is_wrong).map(|k| (k, ours[k], right[k]));
            assert_eq!(wrong, None, "in {:?}", job.program);
        });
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

/// Both operands take both sides, except that only a finite one can be a neuron's weight.
fn job(route: Route, others: &[Value]) -> Job {
    let constants = [&[Value::INFINITY, -Value::INFINITY, Value::NAN], others].concat();
    let (one, zero, mut instructions) = (Value::ONE, Value::ZERO, Vec::new());
    for special in SPECIALS {
        let Path::Neurons(count) = route.path else {
            let all = 1..=constants.len() as ValueId;
            let pairs: Vec<_> = all.flat_map(|other| [special, other, other, special]).collect();
            instructions.extend(route.operators(&pairs));
            continue;
        };
        for some in others.chunks(count) {
            instructions.extend([
                route.layer([special], some.iter().map(|&b| ([b], zero))),
                route.layer([special, INPUT], some.iter().map(|&b| ([one, b], zero))),
                route.layer([INPUT, special], some.iter().map(|&b| ([b, one], zero))),
            ]);
        }
        let sum_with = |other| route.layer([special, other], vec![([one; 2], zero); count]);
        instructions.extend(SPECIALS.map(sum_with));
    }
    let points = Points::Product(vec![Lane::Pinned(one)]);
    Job { program: route.program(constants, instructions), points }
}
