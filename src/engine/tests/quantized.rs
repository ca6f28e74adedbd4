//! Layers with scaled quantizers, against the reference engine.

use std::sync::Arc;

use fastrand::Rng;

use super::draw::Draw;
use super::{Subject, assert_matches_reference};
use crate::engine::{Job, Points, Values};
use crate::model::{Activation, Layer, Network, Neuron, random};
use crate::number::{Arithmetic, Format, Real, Value};
use crate::program::Program;

fn job(network: &Network, rows: impl IntoIterator<Item = Value>) -> Job {
    let program = Arc::new(Program::lower(network, None).unwrap().0);
    Job { points: Points::Rows(Values::new(program.arithmetic.format(), rows)), program }
}

/// Rows of several blocks, whose sizes lie all over the range.
pub(super) fn wide_quantized_layers(subject: Subject) {
    for (seed, arithmetic) in random::scaled_arithmetics().enumerate() {
        let Some(engine) = subject.open(&arithmetic) else { continue };
        let mut rng = Rng::with_seed(seed as u64);
        let jobs = [3, 40, 100].map(|inputs| {
            let network = random::wide_chain(&mut rng, arithmetic, inputs);
            let network =
                if inputs == 40 { random::calibrated(&mut rng, network) } else { network };
            let row = |_| random::tensor(&mut rng, arithmetic.format(), inputs, 127);
            job(&network, Vec::from_iter((0..70).flat_map(row)))
        });
        assert_matches_reference(&*engine, &jobs);
    }
}

pub(super) fn graphs_under_quantizers(subject: Subject) {
    for arithmetic in random::quantizing_arithmetics() {
        let Some(engine) = subject.open(&arithmetic) else { continue };
        let mut draw = Draw::new(&arithmetic.to_string());
        let job = |index: usize| {
            let network =
                [random::chain, random::graph][index % 2](&mut draw.rng, arithmetic, 3, 3);
            let program = Program::lower(&network, None).unwrap().0;
            draw.job(Arc::new(program), 100, [0.0, 0.03, 0.2, 0.8][index / 2 % 4])
        };
        assert_matches_reference(&*engine, &Vec::from_iter((0..16).map(job)));
    }
}

pub(super) fn quantized_models(subject: Subject) {
    let names = "fp32 fp16 bf16+qdq=fused e4m3fn+sat p3q4+ftz+round=up fp32+qdq=fused mxfp8 fp64";
    for mut draw in names.split(' ').map(Draw::new) {
        let Some(engine) = subject.open(&draw.arithmetic) else { continue };
        let job = |index: usize| {
            let network = random::quantized_graph(&mut draw.rng, draw.arithmetic, 3, 3);
            let program = Program::lower(&network, None).unwrap().0;
            draw.job(Arc::new(program), 100, [0.0, 0.0, 0.03, 0.5][index % 4])
        };
        assert_matches_reference(&*engine, &Vec::from_iter((0..32).map(job)));
    }
}

/// Blocks that make a tie or cancel, so that one far below them decides the sum; and rows too long
/// for fp32 to sum, or for one task of a GPU.
pub(super) fn exact_sums_at_ties_and_at_length(subject: Subject) {
    let layer = |arithmetic: &str, weights: Vec<Real>| {
        let (inputs, neurons) = (weights.len(), vec![Neuron::dense(weights, None)]);
        let network = Network::new(inputs, vec![Layer::new(Activation::None, neurons)]).unwrap();
        network.with_arithmetic(arithmetic.parse().unwrap())
    };
    let engine = subject.open(&Arithmetic::from(Format::FP32)).unwrap();
    let cases = [[1.0, 2f64.powi(-24)], [1.0, 3.0 * 2f64.powi(-24)], [1.0, -1.0]];
    let far = [0.0, 2f64.powi(-40), 2f64.powi(-90), -(2f64.powi(-90)), -(2f64.powi(-130))];
    let firsts = cases.into_iter().flat_map(|[a, b]| far.map(|c| [a, c, b]));
    let rows = firsts
        .flatten()
        .flat_map(|first| (0..32).map(move |k| Value::from(if k == 0 { first } else { 0.0 })));
    let ties = job(&layer("fp32+quant=mxint8", vec![Real::from(1); 96]), rows);
    let outcomes = assert_matches_reference(&*engine, &[ties]);
    let sums = outcomes[0].outputs.as_ref().unwrap();
    let above = 1.0 + 2f64.powi(-23);
    assert_eq!([0, 2, 3, 14].map(|k| sums.get(k).to_f64()), [1.0, above, 1.0, far[4]]);

    let mut rng = Rng::with_seed(0);
    let mut near_one =
        |count| Vec::from_iter((0..count).map(|_| Value::from(1.0 - rng.f32() / 8.0)));
    for (arithmetic, length) in [("int8/row", 3000), ("int16/row", 300), ("int16/tensor", 2500)] {
        let weights = near_one(length).into_iter().map(Real::of).collect();
        let network = layer(&format!("fp32+quant={arithmetic}"), weights);
        assert_matches_reference(&*engine, &[job(&network, near_one(5 * length))]);
    }
}
