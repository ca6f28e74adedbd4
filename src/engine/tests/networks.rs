//! Whole networks, against the reference engine.

use std::sync::Arc;

use super::draw::{Draw, neuron};
use super::{Subject, assert_matches_reference};
use crate::engine::{Job, Lane, Points};
use crate::model::{Activation, Layer};
use crate::number::Value;
use crate::watch::Watch;

const PIECEWISE: [Activation; 5] =
    [Activation::Relu, Activation::Relu, Activation::None, Activation::None, Activation::Step];

/// Every modifier, alone and in company, on formats of every kind.
pub(super) const ARITHMETICS: &str = "
    fp16 bf16 tf32 fp32 fp64 e5m2 e4m3fn e5m2fnuz e2m1fn e3m2fn p1q2 p4q5 p10q7 p11q5 p23q3 p22q8
    fp16+sat bf16+sat fp32+sat e4m3fn+sat fp16+ftz bf16+ftz fp32+ftz p13q4+ftz+sat fp64+sat+ftz
    fp16+fma bf16+fma e5m2+fma fp32+fma p20q8+fma fp64+fma fp16+fma+ftz+order=reverse
    fp32+fma+ftz fp64+fma+sat e4m3fn+fma+order=bias-first
    fp16+acc=fp32 bf16+acc=fp32+ftz e4m3fn+sat+acc=fp32 e4m3fnuz+acc=fp16 fp16+fma+acc=fp32
    fp32+acc=fp64 bf16+acc=fp64+sat+fma e5m2+acc=bf16+fma p22q8+acc=fp32 fp16+acc=p14q6
    fp16+acc=bf16 fp32+acc=fp16+order=bias-first bf16+acc=e4m3fn+order=pairwise
    e4m3fnuz+acc=p10q4+ftz+order=reverse e2m3fn+acc=e5m2+fma fp16+weights=e4m3fn+sat
    fp16+round=away bf16+round=zero fp32+round=up e4m3fn+round=down p23q7+round=odd
    fp32+round=down+fma bf16+round=odd+fma+ftz fp16+round=up+sat+acc=fp32 e2m1fn+round=odd
    fp16+order=bias-first bf16+order=reverse fp16+order=pairwise fp32+order=pairwise
    fp64+order=pairwise e5m2+order=pairwise+round=zero+ftz
    fp16+unit=v100 bf16+unit=a100 tf32+unit=a100 fp16+unit=h100+sat tf32+unit=h100
    e4m3fn+unit=h100 e5m2+unit=h100 e4m3fn+unit=ada
    binary8p4se binary8p3sf binary4p2sf binary3p2se binary8p7se binary16p15sf binary16p11se+ftz
    binary9p2sf binary16p9se+fma+ftz binary11p4se+round=up+ftz binary11p4se+acc=fp32
    binary12p4se+round=up+ftz fp16+acc=binary16p8se binary16p3se";

pub(super) fn random_jobs(
    draw: &mut Draw,
    activations: &[Activation],
    count: usize,
    points: usize,
) -> Vec<Job> {
    let job = |index: usize| {
        let wildness = [0.0, 0.03, 0.2, 0.8][index % 4];
        let program = Arc::new(draw.program(activations, wildness));
        draw.job(program, points, wildness)
    };
    (0..count).map(job).collect()
}

pub(super) fn random_networks(subject: Subject) {
    let plain = ARITHMETICS.split_whitespace().map(Draw::new);
    let trapping = ["e2m3fn", "fp16+sat+acc=fp32", "bf16+sat+round=up"].map(|name| {
        let draw = Draw::new(name);
        Draw { arithmetic: draw.arithmetic.trapping(), ..draw }
    });
    let (mut points, mut non_finite) = (0, 0);
    for mut draw in plain.chain(trapping) {
        let Some(engine) = subject.open(&draw.arithmetic) else { continue };
        let jobs = random_jobs(&mut draw, &PIECEWISE, 32, 200);
        points += jobs.iter().map(Job::len).sum::<usize>() as u64;
        let outcomes = assert_matches_reference(&*engine, &jobs);
        non_finite += outcomes.iter().map(|outcome| outcome.tally.non_finite).sum::<u64>();
    }
    assert!(non_finite > points / 20 && non_finite < points / 2, "{non_finite} of {points}");
}

pub(super) fn tanh_and_sigmoid(subject: Subject) {
    let activations = [Activation::Tanh, Activation::Sigmoid, Activation::Relu];
    for name in
        ["fp16", "bf16+ftz", "e4m3fn", "e5m2fnuz+round=up", "e2m1fn", "p11q3+acc=fp32", "fp64"]
    {
        let mut draw = Draw::new(name);
        let Some(engine) = subject.open(&draw.arithmetic) else { continue };
        let mut jobs = random_jobs(&mut draw, &activations, 12, 50);
        // Sums that overflow, and those from each end of the range.
        for activation in [Activation::Tanh, Activation::Sigmoid] {
            let neurons =
                [Value::ONE, Value::ONE.scaled(1)].map(|w| neuron(&[(0, w)], Value::ZERO));
            let program = Arc::new(draw.lower(1, vec![Layer::new(activation, neurons.into())]));
            let ends = [Value::ZERO, draw.format.smallest().unwrap(), draw.format.limit()];
            let values = ends.into_iter().flat_map(|value| [value, -value]).collect();
            let points = Points::Product(vec![Lane::Listed { values, position: 0 }]);
            jobs.push(Job { program, points });
        }
        assert_matches_reference(&*engine, &jobs);
    }
}

pub(super) fn wide_layers_and_long_neurons(subject: Subject) {
    const WIDTH: usize = 100_000;
    for name in ["bf16", "fp32+order=pairwise", "fp16+unit=h100"] {
        let mut draw = Draw::new(name);
        let engine = subject.open(&draw.arithmetic).unwrap();
        let wide = (0..WIDTH).map(|_| draw.neuron(1, 1.0, 0.0)).collect();
        let long = vec![draw.neuron(WIDTH, 1.0, 0.0), draw.neuron(WIDTH, 0.01, 0.0)];
        let layers = vec![Layer::new(Activation::Relu, wide), Layer::new(Activation::None, long)];
        let lane =
            Lane::Listed { values: (-2..1).map(|e| draw.value_at(e)).collect(), position: 7 };
        let job =
            Job { program: Arc::new(draw.lower(1, layers)), points: Points::Product(vec![lane]) };
        assert_eq!(assert_matches_reference(&*engine, &[job])[0].tally.non_finite, 0);
    }
}

pub(super) fn batch_of_many_jobs(subject: Subject) {
    let mut draw = Draw::new("fp16");
    let engine = subject.open(&draw.arithmetic).unwrap();
    let mut jobs = random_jobs(&mut draw, &PIECEWISE, 600, 4);
    // Jobs that share a program, large among small, and one that reads no input.
    for index in 0..8 {
        let program = Arc::clone(&jobs[index / 4].program);
        jobs.insert(300 + index, draw.job(program, 5000, 0.1));
    }
    let constants = Layer::new(Activation::Relu, vec![neuron(&[], Value::ONE)]);
    let program = draw.lower(2, vec![constants]);
    jobs.insert(0, draw.job(Arc::new(program), 100, 0.1));
    assert_matches_reference(&*engine, &jobs);
    assert!(engine.run(&[], &Watch::default()).unwrap().is_empty());
}
