//! Batches that have to be split, and their size.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::{available, engine_on, fastest, full_job, full_program, portable, session};
use crate::engine::Request;
use crate::engine::gpu::Gpu;
use crate::engine::gpu::kernel::Kernel;
use crate::engine::gpu::pace::{Rates, Route};
use crate::engine::gpu::packet::Budget;
use crate::engine::gpu::session::Kernels;
use crate::engine::gpu::tape::{Tables, Tape};
use crate::engine::reference::Reference;
use crate::engine::tests::assert_matches_reference;
use crate::engine::tests::draw::{Draw, neuron};
use crate::engine::{Engine, Job, Lane, Points, Values};
use crate::model::{Activation, Layer};
use crate::number::{Binary, Value};
use crate::program::{Dot, Instruction, Operation, Program, Sum, Zip};
use crate::watch::Watch;

#[test]
fn tight_budgets_change_no_result() {
    if !available() {
        return;
    }
    let mut draw = Draw::new("fp16");
    let jobs: Vec<_> = (0..12).map(|k| full_job(&mut draw, &[3, 4 + k, 2], 1500, 0.05)).collect();
    let ample = Budget { heap: 1 << 24, results: 1 << 24, memory: 1 << 22, work: 1 << 30 };
    for budget in [
        Budget { heap: 2500, ..ample },
        Budget { results: 700, ..ample },
        Budget { memory: 1000, ..ample },
        Budget { work: 2000, ..ample },
    ] {
        let gpu = fastest();
        session(&gpu).rig.budget.set(budget).unwrap();
        assert_matches_reference(&gpu, &jobs);
    }
}

#[test]
fn more_inputs_and_outputs_than_a_loop_can_take() {
    if !available() {
        return;
    }
    let mut draw = Draw::new("bf16");
    let rows = Values::new(draw.format, (0..3 * 70_000).map(|_| draw.value(0.0)));
    let wide_rows =
        Job { program: full_program(&mut draw, &[70_000, 1], 0.0), points: Points::Rows(rows) };
    let lane = |k: u64| {
        let length = if k.is_multiple_of(3000) { 2 } else { 1 };
        Lane::Listed { values: (0..length).map(|_| draw.value(0.0)).collect(), position: k }
    };
    let points = Points::Product((0..9000).map(lane).collect());
    let many_lanes = Job { program: full_program(&mut draw, &[9000, 2], 0.0), points };
    let many_outputs = full_job(&mut draw, &[1, 70_000], 3, 0.0);
    let jobs = [wide_rows, many_outputs, many_lanes];
    assert_matches_reference(&fastest(), &jobs);
}

/// Points on both sides of the guard take the most turns of a loop.
#[test]
fn long_neurons_resume_on_both_sides_of_the_guard() {
    if !available() {
        return;
    }
    for name in ["bf16", "bf16+order=reverse", "bf16+fma", "bf16+acc=fp32", "fp32"] {
        let mut draw = Draw::new(name);
        let values = [0, -130, -1, 127].map(|exponent| draw.value_at(exponent)).into();
        let points = Points::Product(vec![Lane::Listed { values, position: 0 }]);
        let job = Job { program: full_program(&mut draw, &[1, 5000, 12, 1], 0.0), points };
        assert_matches_reference(&fastest(), &[job]);
    }
}

#[test]
fn outputs_come_back_only_where_they_are_wanted() {
    if !available() {
        return;
    }
    let mut draw = Draw::new("fp16");
    let jobs: Vec<_> = (0..20).map(|_| full_job(&mut draw, &[2, 3, 1], 50, 0.5)).collect();
    let gpu = fastest();
    let ask = |gpu: &Gpu, requests| {
        gpu.submit(requests, &Watch::default()).unwrap().wait(&Watch::default()).unwrap()
    };
    let answers =
        ask(&gpu, jobs.iter().zip(0..).map(|(job, k)| Request::of(job, k % 3 == 0)).collect());
    assert!(answers.iter().zip(0..).all(|(own, k)| own.outcome.outputs.is_some() == (k % 3 == 0)));

    let (gpu, program) = (portable(), Arc::clone(&jobs[0].program));
    let lane = Lane::Consecutive { first: Value::ONE, length: 100, position: 0 };
    let job = Job { program, points: Points::Product(vec![lane; 2]) };
    ask(&gpu, vec![Request::of(&job, false)]);
    let tally_bytes = gpu.usage().bytes_read_back;
    assert!(tally_bytes < 64);
    gpu.run(&[job], &Watch::default()).unwrap();
    assert_eq!(gpu.usage().bytes_read_back, 2 * tally_bytes + 4 * 100 * 100);
}

#[test]
fn threads_share_several_devices() {
    if !available() {
        return;
    }
    let mut gpu = fastest();
    gpu.runners.truncate(1);
    gpu.runners.extend(engine_on(Arc::clone(&gpu.runners[0].card), Kernels::Fastest).runners);
    assert!(gpu.device().starts_with("2 × ") && gpu.devices() == 2);
    std::thread::scope(|scope| {
        for seed in 0..4 {
            let gpu = &gpu;
            scope.spawn(move || {
                let mut draw = Draw::new("fp16");
                draw.rng.seed(seed);
                for _ in 0..10 {
                    assert_matches_reference(gpu, &[full_job(&mut draw, &[2, 8, 2], 2000, 0.1)]);
                }
            });
        }
    });
}

#[test]
#[ignore = "takes a minute"]
fn the_largest_job_matches_the_reference() {
    if !available() {
        return;
    }
    let mut draw = Draw::new("fp32");
    let lane = Lane::Consecutive { first: Value::ONE, length: 1 << 24, position: 1 << 40 };
    let program = full_program(&mut draw, &[1, 3], 0.0);
    let job = Job { program, points: Points::Product(vec![lane]) };
    assert_matches_reference(&fastest(), &[job]);
}

#[test]
fn one_thread_keeps_several_batches_in_flight() {
    if !available() {
        return;
    }
    let (gpu, mut draw) = (fastest(), Draw::new("bf16"));
    let jobs: Vec<_> = (0..5).map(|_| full_job(&mut draw, &[2, 20, 2], 3000, 0.1)).collect();
    let submit = |job: &Job| gpu.submit(vec![Request::of(job, false)], &Watch::default());
    let pending: Vec<_> = jobs.iter().map(submit).collect();
    let expected = Reference.run(&jobs, &Watch::default()).unwrap();
    // They may be collected in any order.
    for (batch, expected) in pending.into_iter().zip(expected).rev() {
        assert_eq!(
            batch.unwrap().wait(&Watch::default()).unwrap()[0].outcome.tally,
            expected.tally
        );
    }
}

#[test]
fn long_runs_of_operands_match_the_reference() {
    if !available() {
        return;
    }
    let mut draw = Draw::new("fp16");
    let mut program = Arc::unwrap_or_clone(full_program(&mut draw, &[1, 70_000], 0.0));
    let (sources, rounding) = (program.outputs.clone(), draw.arithmetic.result());
    // The minimum is finite, though that of its first stretch is not.
    program.constants.push(Value::INFINITY);
    let mut sources: Vec<_> = sources.iter().map(|source| source + 1).collect();
    for operator in [Binary::Add, Binary::Min] {
        let zip = Zip {
            operator,
            rounding,
            operands: draw.format,
            length: sources.len() / 2,
            is_loose: false,
        };
        let (operation, first) = (Operation::Zip(zip), program.values() as u32);
        program.instructions.push(Instruction { operation, sources: sources.clone(), node: 0 });
        program.outputs = Vec::from_iter(70_002..first + 2);
        sources[..3000].fill(1);
    }
    let job = draw.job(Arc::new(program), 3, 0.0);
    assert_eq!(assert_matches_reference(&fastest(), &[job])[0].tally.non_finite, 0);
}

/// Each task takes turns of its own.
#[test]
fn many_short_instructions_match_the_reference() {
    if !available() {
        return;
    }
    let mut draw = Draw::new("bf16");
    let copy = || Layer::new(Activation::None, vec![neuron(&[(0, -Value::ONE)], Value::ONE)]);
    let program = draw.lower(1, std::iter::repeat_with(copy).take(12_000).collect());
    assert_matches_reference(&fastest(), &[draw.job(Arc::new(program), 3, 0.0)]);
}

/// 40 filters of 200 weights at 300 places, of which `keeps` chooses some.
fn convolution(draw: &mut Draw, mut keeps: impl FnMut(&mut Draw) -> bool) -> Program {
    let (filters, length, places) = (40, 200, 300);
    let mut dot = Dot::new(draw.arithmetic, None);
    dot.weights = Arc::new((0..filters * length).map(|_| draw.value(0.0)).collect());
    // The last value is a constant zero, as in padding.
    let sources: Vec<_> = (0..places * length).map(|_| draw.rng.u32(..=4)).collect();
    dot.closes = vec![0; sources.len()];
    for (place, filter) in (0..places).flat_map(|place| (0..filters).map(move |f| (place, f))) {
        if keeps(draw) {
            let (first_weight, first_source) = (filter * length, place * length);
            dot.push(Sum { first_weight, first_source, length, bias: draw.value(0.0) });
        }
    }
    let outputs = (5..).take(dot.sums().len()).step_by(7).collect();
    let instructions = vec![Instruction { operation: Operation::Dot(dot), sources, node: 0 }];
    let (arithmetic, output_format, constants) = (draw.arithmetic, draw.format, vec![Value::ZERO]);
    Program { arithmetic, inputs: 4, constants, instructions, outputs, output_format }
}

#[test]
fn a_convolution_has_a_tape_in_step_with_its_weights_and_sources() {
    let mut draw = Draw::new("fp16");
    // Pruning leaves other filters at each place, so that no two bundles are alike.
    for (share, most_words) in [(1.0, 110_000), (0.9, 700_000)] {
        let program = convolution(&mut draw, |draw| draw.rng.f32() < share);
        let tape = Tape::new(&program, &Kernel::portable, &Tables::default());
        assert!(
            program.cost() > 2_000_000 && tape.heap_words() < most_words,
            "{}",
            tape.heap_words()
        );
        if available() {
            assert_matches_reference(&fastest(), &[draw.job(Arc::new(program), 2, 0.2)]);
        }
    }
}

#[test]
fn each_kernel_has_its_own_pace() {
    // Each batch waits behind the one before it.
    let (mut rates, submitted) = (Rates::default(), Instant::now());
    let mut now = submitted;
    for (kernel, rate) in [(Kernel::Native, 1e13), (Kernel::Soft, 1e9)] {
        let kernel = Route::Tape(kernel);
        let mut work = rates.submission_work(kernel);
        let mut seconds = 0.0;
        for _ in 0..40 {
            seconds = 0.001 + work as f64 / rate;
            assert!(seconds < 0.05);
            now += Duration::from_secs_f64(seconds);
            rates.record(kernel, work, submitted, now);
            work = rates.batch_work();
            // Windows resets a device after 2 s.
            assert!(rates.submission_work(kernel) as f64 / rate * kernel.worst_slowdown() < 1.0);
        }
        assert!(seconds > 0.03, "{seconds}");
    }
    let [fast, slow] = [Kernel::Native, Kernel::Soft].map(Route::Tape);
    assert!(rates.submission_work(fast) > 1000 * rates.submission_work(slow));
}
