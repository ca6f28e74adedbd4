//! Generated kernels give the bits of the tape and of the reference.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::{available, compiling, fastest, full_job, full_program, session};
use crate::engine::gpu::compiler::{UNTESTED, compile};
use crate::engine::gpu::context::Context;
use crate::engine::gpu::dialect::Dialect;
use crate::engine::gpu::generate::Blueprint;
use crate::engine::gpu::layout::TASK_DOT;
use crate::engine::gpu::order::Order;
use crate::engine::gpu::session::{Kernels, Session};
use crate::engine::gpu::tape::{Tables, Tape};
use crate::engine::gpu::{Gpu, lock, self_test};
use crate::engine::tests::assert_matches_reference;
use crate::engine::tests::draw::{Draw, neuron};
use crate::engine::{Engine, Job, Lane, Points, Request, Values};
use crate::model::{Activation, Layer, random};
use crate::number::Value;
use crate::program::Program;
use crate::report::Compile;
use crate::watch::Watch;

/// A job of so few points has room to hand all of them back, so none of it goes to the tape.
const FEW: usize = 16;

/// The share of the points that the kernel did not hand back, and the share that was not finite.
fn assert_generated(gpu: &Gpu, draw: &mut Draw, program: Arc<Program>) -> [f64; 2] {
    let job = |k: usize| {
        let wildness = [0.0, 0.03, 0.2, 0.8][k % 4];
        let inputs = Vec::from_iter((0..FEW * program.inputs).map(|_| draw.value(wildness)));
        Job {
            program: Arc::clone(&program),
            points: Points::Rows(Values::new(draw.format, inputs)),
        }
    };
    let (jobs, before) = (Vec::from_iter((0..24).map(job)), gpu.usage().handed_back);
    let outcomes = assert_matches_reference(gpu, &jobs);
    let usage = gpu.usage();
    let is_wrong = |flaw: &String| flaw.starts_with("generated") && !flaw.ends_with(UNTESTED);
    assert!(!usage.set_aside.iter().any(is_wrong), "{usage:?}");
    assert_matches_reference(&fastest(), &jobs);
    let non_finite: u64 = outcomes.iter().map(|outcome| outcome.tally.non_finite).sum();
    let points = (jobs.len() * FEW) as f64;
    let kept = 1.0 - (usage.handed_back - before) as f64 / points;
    [if usage.kernels.contains("generated") { kept } else { 0.0 }, non_finite as f64 / points]
}

/// Runs random graphs in each arithmetic. `EVERYFLOAT_GRAPHS` sets how many.
fn assert_random_graphs(names: &str, is_portable: bool) {
    if !available() {
        return;
    }
    let count = std::env::var("EVERYFLOAT_GRAPHS").map_or(2, |count| count.parse().unwrap());
    let mut shares = Vec::new();
    for (mut draw, seed) in names.split_whitespace().map(Draw::new).zip(0..) {
        draw.rng.seed(seed);
        for _ in 0..count {
            // Wild weights can leave a guard with hardly any room, and then the kernel is not tried.
            for tries in 0.. {
                assert!(tries < 30, "{} hands back nearly every point", draw.arithmetic);
                let is_runtime = draw.arithmetic.runtime().is_some();
                let graph = if is_runtime { random::for_runtime } else { random::graph };
                let network = graph(&mut draw.rng, draw.arithmetic, 3, 3);
                let Ok((program, _)) = Program::lower(&network, None) else { continue };
                let own = assert_generated(&compiling(is_portable), &mut draw, program.into());
                if own[0] > 0.25 {
                    shares.push(own);
                    break;
                }
            }
        }
    }
    let mean = |k: usize| shares.iter().map(|own| own[k]).sum::<f64>() / shares.len() as f64;
    assert!(mean(0) > 0.5 && mean(1) > 0.0, "{shares:?}");
}

#[test]
fn random_graphs_in_native_arithmetic() {
    assert_random_graphs(
        "fp16 fp32 fp32+fma fp16+acc=fp32 e4m3fn+sat+acc=fp32 e5m2+acc=fp16",
        false,
    );
}

#[test]
fn random_graphs_on_the_carrier() {
    assert_random_graphs("fp16 bf16 e4m3fn e5m2+sat+order=bias-first p4q4+ftz+order=reverse", true);
}

#[test]
fn random_graphs_with_soft_rounding() {
    assert_random_graphs("fp32+round=zero fp16+fma p12q5+fma+round=odd fp16+acc=bf16", true);
}

#[test]
fn random_graphs_with_other_sums() {
    assert_random_graphs("bf16+order=pairwise fp16+unit=v100 fp32+quant=int8/tensor mxfp4", false);
}

#[test]
fn random_graphs_in_fixed_point_and_tapered_formats() {
    assert_random_graphs("fixed12i4 fixed9i4+sat+round=even posit12 hif8 fp16+acc=exact", false);
}

#[test]
fn random_graphs_of_runtimes() {
    assert_random_graphs("onnxruntime tflite-micro", false);
}

/// Among these, layers are unrolled and rolled into loops, and f16 has an odd neuron.
#[test]
fn dense_layers_match_the_reference() {
    if !available() {
        return;
    }
    for (name, widths) in [
        ("fp16", &[3, 21, 5, 1][..]),
        ("fp16+order=bias-first", &[3, 7, 2]),
        ("bf16+acc=fp32", &[3, 18, 2]),
        ("fp32+round=up", &[4, 12, 2]),
        ("fp16+unit=a100", &[3, 10, 8, 1]),
        ("bf16+order=pairwise", &[5, 9, 2]),
    ] {
        let mut draw = Draw::new(name);
        let program = full_program(&mut draw, widths, 0.0);
        let [kept, _] = assert_generated(&compiling(false), &mut draw, program);
        assert!(kept > 0.5, "{name}: {kept}");
    }
}

/// Lavapipe makes no such promise, but keeps them all the same.
#[test]
fn relu_in_f16_is_right_on_a_device_that_promises_subnormals() {
    if available() {
        let (gpu, mut draw) = (compiling(false), Draw::new("fp16"));
        let promise = ["KEEPS_F16_SUBNORMALS = false", "KEEPS_F16_SUBNORMALS = true"];
        session(&gpu).rig.rewrites.set(vec![promise]).unwrap();
        let halves =
            [1, -1].map(|sign| neuron(&[(0, Value::from(f64::from(sign) / 2.0))], Value::ZERO));
        let program = Arc::new(draw.lower(
            1,
            vec![
                Layer::new(Activation::Relu, halves.into()),
                Layer::new(
                    Activation::None,
                    vec![neuron(&[(0, Value::ONE), (1, -Value::ONE)], Value::ZERO)],
                ),
            ],
        ));
        assert!(assert_generated(&gpu, &mut draw, program)[0] > 0.5);
    }
}

/// The operands of the first have few bits, and yet reach down to the subnormals of f32.
#[test]
fn tiny_sources_are_handed_back_just_where_their_format_has_them() {
    if !available() {
        return;
    }
    for (name, has_tiny) in [("mxfp4", true), ("bf16+acc=fp32", true), ("fp16+acc=fp32", false)] {
        let (gpu, draw) = (compiling(false), Draw::new(name));
        let sum = neuron(&[(0, Value::ONE.scaled(-8))], Value::ZERO);
        let program = Arc::new(draw.lower(1, vec![Layer::new(Activation::None, vec![sum])]));
        let tape = session(&gpu).tape(&program).unwrap();
        let blueprint = Blueprint { tapes: vec![tape], inputs: 1, outputs: 1, sieve: None };
        let text = blueprint.write(Dialect::default()).unwrap().source.text;
        assert_eq!(text.contains(".x >= 0x"), has_tiny, "{name}");
        let lane = Lane::Consecutive { first: Value::ZERO, length: FEW as u32, position: 0 };
        assert_matches_reference(&gpu, &[Job { program, points: Points::Product(vec![lane]) }]);
        assert_eq!(gpu.usage().handed_back > 0, has_tiny, "{name}");
    }
}

#[test]
fn a_layer_may_go_on_in_the_next_phase_of_its_tape() {
    if !available() {
        return;
    }
    let (session, mut draw) = (session(&fastest()), Draw::new("fp32"));
    let program = full_program(&mut draw, &[2, 40, 20, 1], 0.0);
    let kernel = session.kernel_for(&draw.arithmetic).unwrap();
    let tape = Tape::with_phases_of(150, &program, &|_| kernel, &Tables::default());
    assert!(tape.tasks.iter().filter(|task| task.kind == TASK_DOT && task.count > 0).count() > 3);
    let lane = Lane::Consecutive { first: Value::ONE, length: 20, position: 0 };
    let request = Request::of(&Job { program, points: Points::Product(vec![lane; 2]) }, false);
    let order = Order { tapes: vec![tape.into()], ..Order::new(request) };
    let kernels = compile(&session, &order).unwrap();
    assert!(self_test::of_generated(&session, &order, &kernels).unwrap());
}

#[test]
fn a_kernel_waits_for_points_that_can_test_it() {
    if !available() {
        return;
    }
    let (gpu, watch, ordinary) = (compiling(false), &Watch::default(), self_test::jobs::of_sieve());
    let rows = Values::Narrow(vec![1e-30; ordinary.job.len() * ordinary.job.program.inputs]);
    let job = Job { points: Points::Rows(rows), ..ordinary.job.clone() };
    for (request, is_generated) in [(Request { job, ..ordinary.clone() }, false), (ordinary, true)]
    {
        gpu.submit(vec![request], watch).unwrap().wait(watch).unwrap();
        assert_eq!(gpu.usage().kernels.contains("generated"), is_generated);
        assert_eq!(gpu.usage().set_aside.is_empty(), is_generated);
    }
}

/// Unless `absolute` hides its mask, lavapipe 26.2 takes the later ones for zero.
#[test]
fn subnormal_inputs_reach_the_soft_float() {
    if available() {
        let mut draw = Draw::new("bf16+order=pairwise");
        let copy = |k| neuron(&[(k, Value::ONE)], Value::ZERO);
        let program = draw.lower(4, vec![Layer::new(Activation::None, (0..4).map(copy).collect())]);
        assert_eq!(assert_generated(&compiling(true), &mut draw, program.into())[0], 1.0);
    }
}

#[test]
fn a_job_that_leaves_the_guard_goes_back_to_the_tape() {
    if !available() {
        return;
    }
    let (gpu, mut draw) = (compiling(false), Draw::new("fp16"));
    let program = full_program(&mut draw, &[1, 6, 2], 0.0);
    // Every positive value. An invocation runs several of them, and the last round is not full.
    let lane = Lane::Consecutive { first: Value::ZERO, length: 0x7c00, position: 9 };
    let job = |lane| Job { program: Arc::clone(&program), points: Points::Product(vec![lane]) };
    let moderate = Lane::Consecutive { first: Value::ZERO, length: 15_001, position: 9 };
    assert_matches_reference(&gpu, &[job(moderate), job(lane)]);
    assert!(gpu.usage().handed_back == 0 && gpu.usage().kernels.contains("generated"));
}

#[test]
fn a_network_that_is_too_large_stays_on_the_tape() {
    if available() {
        let gpu = compiling(false);
        assert_matches_reference(&gpu, &[full_job(&mut Draw::new("fp32"), &[2, 300, 1], 50, 0.0)]);
        let usage = gpu.usage();
        assert!(!usage.kernels.contains("generated") && usage.set_aside.is_empty(), "{usage:?}");
    }
}

#[test]
fn a_long_run_moves_to_a_generated_kernel_unless_its_program_is_far_shorter() {
    if !available() {
        return;
    }
    // It plays a hardware GPU, which does not wait for the compiler.
    let open = || {
        let gpu = fastest();
        let mut context = Context::open(&gpu.runners[0].card.adapter).unwrap();
        context.dialect.is_software = false;
        let fresh =
            Session::new(context.into(), Kernels::Fastest, Compile::Auto, &Watch::default());
        *lock(&gpu.runners[0].session) = fresh.into();
        gpu
    };
    let (whole, pruned, mut draw) = (open(), open(), Draw::new("fp32"));
    let job = full_job(&mut draw, &[2, 6, 1], 20_000, 0.0);
    let originals = vec![full_program(&mut draw, &[2, 30, 1], 0.0)];
    let shortened = Request { originals, ..Request::of(&job, false) };
    let (watch, started) = (&Watch::default(), Instant::now());
    let first = whole.run(std::slice::from_ref(&job), watch).unwrap().remove(0).tally;
    assert!(!whole.usage().kernels.contains("generated"));
    while !whole.usage().kernels.contains("generated") {
        assert!(started.elapsed() < Duration::from_secs(600), "{:?}", whole.usage());
        for (gpu, request) in [(&whole, Request::of(&job, false)), (&pruned, shortened.clone())] {
            let answers = gpu.submit(vec![request], watch).unwrap().wait(watch).unwrap();
            assert_eq!(answers[0].outcome.tally, first);
        }
    }
    let usage = pruned.usage();
    assert!(!usage.kernels.contains("generated") && usage.set_aside.is_empty(), "{usage:?}");
}
