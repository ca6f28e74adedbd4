//! Sweeps, proofs and brackets under each runtime, beside running every point of a small grid.

use fastrand::Rng;

use super::random::domain_of;
use super::worst::assert_brackets;
use super::zero_sign::meets_a_zero_divisor;
use super::{outside_run, small_tiles};
use crate::model::random;
use crate::number::{Arithmetic, Runtime};
use crate::program::Program;
use crate::{Backend, Check, Claim, Format, Question, Real, Settings, Value};

/// Neighbours in `grid`. In a wide one, they lie about a tie between two codes.
fn axis(rng: &mut Rng, grid: Format) -> Vec<Value> {
    let middle =
        if rng.bool() { f64::from(rng.i32(-90..90)) / 64.0 } else { rng.f64() * 8.0 - 4.0 };
    let first = -grid.advance(-grid.round(&Real::of(middle.into())), 20);
    (0..rng.u128(10..50)).map(|steps| grid.advance(first, steps)).collect()
}

fn assert_agrees_with_every_point(runtime: Runtime) {
    let (mut rng, mut varying) = (Rng::with_seed(runtime as u64), 0);
    let rival = Arithmetic::from(match runtime {
        Runtime::Onnxruntime => Runtime::Onnxruntime,
        Runtime::TfliteMicro => Runtime::Litert,
        Runtime::Litert => Runtime::TfliteMicro,
    });
    let cases = std::env::var("EVERYFLOAT_GRAPHS").map_or(24, |count| count.parse().unwrap());
    for case in 0..cases {
        let network = random::for_runtime(&mut rng, runtime.into(), 2, 2);
        let grid = [Format::ieee(3, 3), Format::ieee(5, 4), Format::FP32][rng.usize(..3)];
        let axes = [(); 2].map(|()| axis(&mut rng, grid));
        if !axes.iter().flatten().all(|value| value.is_finite()) {
            continue;
        }
        let question = Question::new(&network).grid(grid).domain(domain_of(&axes));
        let has_rival = rival != runtime.into() && Program::lower(&network, Some(rival)).is_ok();
        let question = match case % 3 {
            0 if has_rival => question.against(rival),
            0 | 1 => question.against_network(&network).against(Format::FP64.into()),
            _ => question.output(0).target("sin(x) - y".parse().unwrap()),
        };
        if meets_a_zero_divisor(&question, &axes) {
            continue;
        }
        let claimed = question.clone().claim(Claim::MaxError("0.001".parse().unwrap()));
        let every_point = Settings::new().backend(Backend::Cpu).threads(1).every_point(true);
        let Ok(truth) = claimed.sweep(&every_point).map(outside_run) else { continue };
        let pruned = claimed.sweep(&small_tiles().check(Check::Full)).unwrap();
        assert_eq!(outside_run(pruned), truth, "{question:?}");
        if let Some(on_gpu) = super::gpu::sweep_if_possible(&claimed) {
            assert_eq!(on_gpu.unwrap(), truth, "{question:?}");
        }
        assert_brackets(&question, [0.0, 0.25][rng.usize(..2)]);
        varying += usize::from(truth.outputs[0].min != truth.outputs[0].max);
    }
    assert!(varying > cases / 4, "{varying}");
}

#[test]
fn onnxruntime_agrees_with_every_point() {
    assert_agrees_with_every_point(Runtime::Onnxruntime);
}

#[test]
fn tflite_micro_agrees_with_every_point() {
    assert_agrees_with_every_point(Runtime::TfliteMicro);
}

#[test]
fn litert_agrees_with_every_point() {
    assert_agrees_with_every_point(Runtime::Litert);
}
