//! The compiled-in variants, the edges of the f32 fast paths, and the probe.

use std::sync::Arc;

use super::{available, dense, full_job, full_program, general, specialised};
use crate::engine::gpu::carrier::{Guard, Method};
use crate::engine::gpu::layout::{self, bits};
use crate::engine::gpu::{Gpu, can_run, probe_native, tape};
use crate::engine::tests::assert_matches_reference;
use crate::engine::tests::draw::{Draw, neuron};
use crate::engine::{Job, Lane, Points};
use crate::model::{Activation, Layer};
use crate::number::{Mode, Rounding, Value};

#[test]
fn specialised_kernels_match_the_reference() {
    if !available() {
        return;
    }
    for (name, widths, width) in [
        ("fp16", &[2, 32, 17, 1][..], Some(32)),
        ("bf16+ftz+order=reverse", &[5, 50, 64, 5], Some(64)),
        ("e4m3fn+sat+acc=fp32", &[4, 16, 3], Some(16)),
        ("e5m2+sat", &[2, 65, 2], None),
        ("fp32+round=up", &[3, 9, 2], Some(16)),
        ("fp32+fma", &[3, 9, 2], None),
    ] {
        let mut draw = Draw::new(name);
        let jobs = [0.0, 0.0, 0.01, 0.2].map(|wildness| full_job(&mut draw, widths, 300, wildness));
        assert_eq!(tape::best_variant(&jobs[0].program).dense, width);
        assert_matches_reference(&specialised(&draw.arithmetic).unwrap(), &jobs);
    }
}

#[test]
fn methods_end_where_f32_stops_being_exact() {
    for (method, names) in [
        (Method::Carrier, "fp16 bf16 tf32 e2m1fn e4m3fn+sat+acc=fp16 p10q7+ftz+order=reverse"),
        (Method::Products, "fp16+fma p11q8+acc=fp32 bf16+acc=p15q8+round=up e5m2+fma+round=odd"),
        (Method::Normal, "p11q5 fp16+round=away p12q5+acc=fp32 bf16+acc=p14q8 fp16+acc=p23q7"),
        (Method::Plain, "fp16+acc=bf16 p12q5+fma fp16+order=pairwise fp16+unit=v100"),
    ] {
        for name in names.split(' ') {
            assert_eq!(Method::of(&name.parse().unwrap()), method, "{name}");
        }
    }
}

/// Inputs on both sides of each end of the guard. Terms of one sign come closest to overflow at the
/// top, and terms of both signs cancel to subnormals at the bottom.
#[test]
fn the_ends_of_the_guard_match_the_reference() {
    if !available() {
        return;
    }
    let names =
        "fp16 bf16 tf32 p10q7 p1q8 p1q3 e4m3fn e3m2fn bf16+sat bf16+fma p11q8+acc=fp32 fp32";
    for mut draw in names.split(' ').map(Draw::new) {
        let (format, guard) = (draw.format, Guard::new(&draw.arithmetic));
        let (mut jobs, mut carried) = (Vec::new(), 0);
        for case in 0..60 {
            let weight = |_| {
                let exponent = case / 2 % 5 * 2 - 6;
                let weight = draw.value_at(exponent);
                if case % 2 == 0 { weight.abs() } else { weight }
            };
            let terms: Vec<_> = (0..1 + case % 7).map(weight).enumerate().collect();
            let linked: Vec<_> =
                terms.iter().map(|&(_, w)| layout::Term { weight: bits(w), link: 0 }).collect();
            let (above, below) = guard.bounds(&linked, Value::ZERO);
            carried += usize::from(above < below);
            let copies = terms.iter().map(|_| neuron(&[(0, Value::ONE)], Value::ZERO)).collect();
            let sum = vec![neuron(&terms, Value::ZERO)];
            let layers = [copies, sum].map(|neurons| Layer::new(Activation::None, neurons));
            let program = Arc::new(draw.lower(1, layers.into()));
            for end in [above, below] {
                let end = Value::from(f32::from_bits(end)).min(format.limit());
                let end = Rounding::new(format, Mode::Zero).round(end);
                let steps = format.steps(Value::ZERO, end).unwrap();
                let first = format.advance(Value::ZERO, steps.saturating_sub(40));
                let length = format.steps(first, format.limit()).unwrap().min(80) as u32 + 1;
                let points =
                    Points::Product(vec![Lane::Consecutive { first, length, position: 0 }]);
                jobs.push(Job { program: Arc::clone(&program), points });
            }
        }
        assert!(carried > 30, "{format}: the guard admits only {carried} neurons");
        for open in [general, dense] {
            assert_matches_reference(&open(&draw.arithmetic).unwrap(), &jobs);
        }
    }
}

/// The dense kernel fills gaps with zero terms. One before the first term would round the bias.
#[test]
fn a_missing_term_does_not_round_the_bias() {
    if !available() {
        return;
    }
    for (name, bias) in [("e4m3fnuz+acc=p10q4+ftz", 0.5f64.powi(7)), ("fp16+acc=p2q8", 1.125)] {
        let draw = Draw::new(&format!("{name}+order=bias-first"));
        let layer = Layer::new(Activation::None, vec![neuron(&[(1, Value::ONE)], bias.into())]);
        let lanes = vec![Lane::Pinned(Value::ONE), Lane::Pinned(Value::ONE.scaled(-4))];
        let job =
            Job { program: Arc::new(draw.lower(2, vec![layer])), points: Points::Product(lanes) };
        assert_matches_reference(&dense(&draw.arithmetic).unwrap(), &[job]);
    }
}

#[test]
fn what_can_not_run_is_refused_with_a_reason() {
    let refusal = |name: &str, activation| {
        let mut draw = Draw::new(name);
        let mut program = Arc::unwrap_or_clone(full_program(&mut draw, &[1, 1], 0.0));
        if let crate::program::Operation::Dot(dot) = &mut program.instructions[0].operation {
            dot.activation = Activation::function(activation);
        }
        can_run(&program).err().map(|error| error.to_string())
    };
    assert_eq!(refusal("tf32", Activation::Tanh), None);
    assert!(refusal("p11q8", Activation::Sigmoid).unwrap().contains("up to 19 bits"));
    assert!(refusal("fp16+acc=fp64", Activation::Relu).unwrap().contains("--backend cpu"));
    assert!(Gpu::open(&"p10".parse().unwrap(), None, true).is_err());
}

#[test]
fn the_probe_describes_native_arithmetic() {
    if !available() {
        return;
    }
    let facts = probe_native(&general(&"fp16".parse().unwrap()).unwrap()).unwrap();
    assert_eq!(facts[0].name, "f32");
    // Vulkan, Metal and DirectX allow no other rounding of a sum.
    let allowed = ["to nearest, ties to even", "toward zero"];
    assert!(facts.iter().all(|facts| allowed.contains(&facts.rounding)), "{facts:?}");
}
