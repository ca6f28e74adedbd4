//! Batches that have to be split, and their size.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::{available, dense, full_job, full_program, general};
use crate::engine::gpu::pace::Pace;
use crate::engine::gpu::round::Budget;
use crate::engine::gpu::worker::Worker;
use crate::engine::tests::assert_matches_reference;
use crate::engine::tests::draw::Draw;
use crate::engine::{Engine, Job, Lane, Points, Values};
use crate::number::Value;

#[test]
fn tight_budgets_change_no_result() {
    if !available() {
        return;
    }
    let mut draw = Draw::new("fp16");
    let jobs: Vec<_> = (0..12).map(|k| full_job(&mut draw, &[3, 4 + k, 2], 1500, 0.05)).collect();
    let ample = Budget { heap: 1 << 24, results: 1 << 24, scratch: 1 << 22, work: 1 << 30 };
    for budget in [
        Budget { heap: 2500, ..ample },
        Budget { results: 700, ..ample },
        Budget { scratch: 1000, ..ample },
        Budget { work: 200, ..ample },
    ] {
        for open in [general, dense] {
            let mut gpu = open(&draw.arithmetic).unwrap();
            gpu.workers.iter_mut().for_each(|worker| worker.rig.budget = Some(budget));
            assert_matches_reference(&gpu, &jobs);
        }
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
    assert_matches_reference(&general(&draw.arithmetic).unwrap(), &jobs);
}

/// Points on both sides of the guard take the most turns of a loop.
#[test]
fn long_neurons_resume_on_both_sides_of_the_guard() {
    if !available() {
        return;
    }
    for name in ["bf16", "bf16+order=reverse", "bf16+fma"] {
        let mut draw = Draw::new(name);
        let values = [0, -130, -1, 127].map(|exponent| draw.value_at(exponent)).into();
        let points = Points::Product(vec![Lane::Listed { values, position: 0 }]);
        let job = Job { program: full_program(&mut draw, &[1, 5000, 12, 1], 0.0), points };
        assert_matches_reference(&general(&draw.arithmetic).unwrap(), &[job]);
    }
}

#[test]
fn outputs_come_back_only_where_they_are_wanted() {
    if !available() {
        return;
    }
    let mut draw = Draw::new("fp16");
    let jobs: Vec<_> = (0..20).map(|_| full_job(&mut draw, &[2, 3, 1], 50, 0.5)).collect();
    let gpu = general(&draw.arithmetic).unwrap();
    let outcomes = gpu.run(&jobs, &|_, tally| tally.non_finite > 0).unwrap();
    let kept = outcomes.iter().filter(|outcome| outcome.outputs.is_some()).count();
    assert!(kept > 0 && kept < jobs.len());
    assert!(outcomes.iter().all(|o| o.outputs.is_some() == (o.tally.non_finite > 0)));
}

#[test]
fn threads_share_several_devices() {
    if !available() {
        return;
    }
    let arithmetic = "fp16".parse().unwrap();
    let mut gpu = general(&arithmetic).unwrap();
    gpu.workers.truncate(1);
    gpu.workers.push(Worker::new(Arc::clone(&gpu.workers[0].card), arithmetic).unwrap());
    assert!(gpu.device().starts_with("2 × ") && gpu.device_count() == 2);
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
    assert_matches_reference(&general(&draw.arithmetic).unwrap(), &[job]);
}

#[test]
fn batches_settle_at_a_few_hundredths_of_a_second() {
    for rate in [1e8, 1e12] {
        // Each batch waits behind the one before it.
        let (mut pace, submitted) = (Pace::new(), Instant::now());
        let (mut now, mut seconds) = (submitted, 0.0);
        for _ in 0..40 {
            seconds = 0.001 + pace.batch() as f64 / rate;
            assert!(seconds < 0.05);
            now += Duration::from_secs_f64(seconds);
            pace.record(pace.batch(), submitted, now);
        }
        assert!(seconds > 0.03, "{seconds}");
    }
}
