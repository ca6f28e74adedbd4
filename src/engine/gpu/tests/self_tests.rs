//! A kernel runs only if it passes its self-test, and otherwise gives way to the next.

use std::process::Command;

use super::{available, compiling, fastest, full_job, is_offered, portable, private, session};
use crate::engine::Engine;
use crate::engine::gpu::kernel::Kernel;
use crate::engine::gpu::shader::{Shader, Source};
use crate::engine::gpu::{Gpu, self_test};
use crate::engine::tests::assert_matches_reference;
use crate::engine::tests::draw::Draw;
use crate::number::Format;
use crate::watch::Watch;
use crate::{Backend, Network, Question, Settings};

const GUARD: &str = "return are_within(magnitudes, bundle.above, bundle.below);";
const FAILED: &str = "it failed its self-test";

/// Compiles a shader with each right piece replaced by a wrong one.
fn plant(gpu: &Gpu, shader: Shader, edits: &[[&str; 2]]) {
    let context = &session(gpu).context;
    let Source { mut text, dialect } = shader.source(context.dialect);
    for [right, wrong] in edits {
        assert!(text.contains(right), "{right}");
        text = text.replace(right, wrong);
    }
    _ = context.pipeline_from(shader, || Source { text, dialect });
}

/// Those that the device has, from the fastest on.
fn candidates(draw: &Draw) -> Vec<Kernel> {
    Kernel::candidates(&draw.arithmetic).into_iter().filter(|&own| is_offered(own)).collect()
}

/// Spoils the fastest kernel of an arithmetic. The next has to take its place, for this `reason`.
fn assert_caught(arithmetic: &str, edit: [&str; 2], reason: &str) {
    let (mut draw, gpu) = (Draw::new(arithmetic), private());
    let [spoilt, next, ..] = candidates(&draw)[..] else { panic!("{arithmetic} has one kernel") };
    plant(&gpu, Shader::Evaluate(spoilt), &[edit]);
    assert_matches_reference(&gpu, &[full_job(&mut draw, &[3, 20, 2], 300, 0.2)]);
    let usage = gpu.usage();
    assert_eq!(Vec::from_iter(usage.kernels), [next.name()]);
    let flaws = Vec::from_iter(usage.set_aside);
    assert!(flaws[0].starts_with(&format!("{}: {reason}", spoilt.name())), "{flaws:?}");
}

/// No driver can be made to fuse, so the soft float plays one that does, in a single neuron of the
/// widest loop.
#[test]
fn the_self_test_catches_a_kernel_that_fuses() {
    if available() {
        let right = "sums.d = four_terms(sums.d, quads[row + 3u], source);";
        let fused =
            "let fused = multiply_add(task.rounding, quads[row + 3u].w, source, sums.d.w, 23u);";
        assert_caught("fp32", [right, &format!("{fused} {right} sums.d.w = fused;")], FAILED);
    }
}

#[test]
fn the_self_test_catches_a_kernel_without_its_guard() {
    if available() {
        for name in ["fp32", "fp16", "bf16"] {
            assert_caught(name, [GUARD, "return true;"], FAILED);
        }
    }
}

#[test]
fn a_kernel_that_does_not_compile_gives_way() {
    if available() {
        for name in ["fp32", "bf16"] {
            assert_caught(name, [GUARD, "return 1u;"], "it does not compile");
        }
    }
}

/// It spoils the device that all runs of a process share, and so starts a process of its own.
#[test]
fn a_run_on_which_no_kernel_works_takes_the_cpu_and_says_so() {
    const IS_ALONE: &str = "EVERYFLOAT_TEST_IS_ALONE";
    if !available() {
        return;
    }
    if std::env::var_os(IS_ALONE).is_none() {
        let mut test = Command::new(std::env::current_exe().unwrap());
        let output = test.arg("on_which_no_kernel_works").env(IS_ALONE, "1").output().unwrap();
        let said = String::from_utf8_lossy(&output.stdout);
        return assert!(said.contains("ok. 1 passed"), "{said}");
    }
    let tie = "let tie = select(1u, parity, to.mode == MODE_EVEN);";
    plant(&fastest(), Shader::Evaluate(Kernel::Pairwise), &[[tie, "let tie = 1u;"]]);
    let (wave, flaw) =
        (Network::load("examples/wave.onnx").unwrap(), format!("pairwise: {FAILED}"));
    let [sound, spoilt] = ["fp16", "fp16+order=pairwise"].map(|name| name.parse().unwrap());
    let sweep = |question: Question| {
        let question = question.grid(Format::FP16).domain("0.5:0.51".parse().unwrap());
        question.sweep(&Settings::new().backend(Backend::Gpu)).unwrap().run
    };
    let run = sweep(Question::new(&wave).arithmetic(spoilt));
    assert!(run.backend == "cpu" && run.fallback.unwrap().contains(&flaw));
    let run = sweep(Question::new(&wave).arithmetic(sound).against(spoilt));
    assert!(run.backend == "gpu" && run.set_aside.contains(&flaw), "{run:?}");
}

#[test]
fn a_sieve_that_rounds_inward_leaves_the_judging_to_the_host() {
    if !available() {
        return;
    }
    for edit in [
        ["directed_sum(a.y, b.y, true)", "directed_sum(a.y, b.y, false)"],
        ["b.y, a.x >= SIGN), false)", "b.y, a.x >= SIGN), true)"],
    ] {
        let gpu = private();
        plant(&gpu, Shader::Sieve, &[edit]);
        let request = self_test::jobs::of_sieve();
        let pending = gpu.submit(vec![request], &Watch::default()).unwrap();
        assert_eq!(pending.wait(&Watch::default()).unwrap()[0].sifted, None);
        assert_eq!(Vec::from_iter(gpu.usage().set_aside), [format!("sieve: {FAILED}")]);
    }
}

/// The barrier plays a device that flushes subnormals, whatever it has promised.
#[test]
fn a_device_that_flushes_is_right_only_within_the_guard() {
    if !available() {
        return;
    }
    let barrier = "return bitcast<u32>(value) ^ select(0u, dispatch.zero, HAS_BARRIERS);";
    let flushing = "let bits = bitcast<u32>(value) ^ dispatch.zero;
        return select(bits, 0u, (bits & INFINITY) == 0u);";
    let gpu = private();
    for (kernel, flaw) in [(Kernel::Native, None), (Kernel::NativeGradual, Some(FAILED))] {
        plant(&gpu, Shader::Evaluate(kernel), &[[barrier, flushing]]);
        assert_eq!(self_test::flaw_of_kernel(&session(&gpu), kernel).unwrap().as_deref(), flaw);
    }
}

/// The soft float plays a device that keeps them, which the guard must then let through.
#[test]
fn a_device_that_keeps_subnormals_needs_no_lower_guard() {
    if !available() {
        return;
    }
    let gpu = private();
    let edits = [
        ["barrier(bitcast<f32>(a) + bitcast<f32>(b))", "add(task.rounding, a, b)"],
        ["barrier(bitcast<f32>(a) * bitcast<f32>(b))", "multiply(task.rounding, a, b, 23u)"],
    ];
    plant(&gpu, Shader::Evaluate(Kernel::NativeGradual), &edits);
    assert_eq!(self_test::flaw_of_kernel(&session(&gpu), Kernel::NativeGradual).unwrap(), None);
}

#[test]
fn a_generated_kernel_that_is_wrong_gives_way_to_the_tape() {
    if !available() {
        return;
    }
    // The soft float plays a driver that fuses each product with its sum.
    let product = "return barrier(bitcast<f32>(a) * bitcast<f32>(b));";
    let sum = "fn native_sum(a: u32, b: u32) -> u32 {";
    let fusing = "var<private> factors: vec2u;
        fn fusing_product(a: u32, b: u32) -> u32 { factors = vec2(a, b); return 0xffffffffu; }
        fn native_sum(a: u32, b: u32) -> u32 {
            if b == 0xffffffffu { return multiply_add(ROUNDING_0, factors.x, factors.y, a, 23u); }";
    for (edits, reason) in [
        (&[[sum, fusing], [", native_product(0x", ", fusing_product(0x"]][..], FAILED),
        (&[[product, "return a * b"]], "it does not compile"),
    ] {
        let gpu = compiling(false);
        session(&gpu).rig.rewrites.set(edits.to_vec()).unwrap();
        assert_matches_reference(&gpu, &[full_job(&mut Draw::new("fp32"), &[2, 4, 1], 300, 0.0)]);
        let (usage, expected) = (gpu.usage(), format!("generated: {reason}"));
        assert!(!usage.kernels.contains("generated"));
        assert!(usage.set_aside.first().is_some_and(|own| own.starts_with(&expected)), "{usage:?}");
    }
}

#[test]
fn a_generated_kernel_that_judges_wrongly_gives_way_to_the_tape() {
    if !available() {
        return;
    }
    let inward = ["directed_sum(a.y, b.y, true)", "directed_sum(a.y, b.y, false)"];
    let (gpu, request) = (compiling(false), self_test::jobs::of_sieve());
    session(&gpu).rig.rewrites.set(vec![inward]).unwrap();
    gpu.submit(vec![request], &Watch::default()).unwrap().wait(&Watch::default()).unwrap();
    assert_eq!(Vec::from_iter(gpu.usage().set_aside), [format!("generated: {FAILED}")]);
}

#[test]
fn the_fastest_kernel_runs_unless_native_ones_are_turned_off() {
    if !available() {
        return;
    }
    let others =
        "bf16 fp16+sat fp16+fma fp16+round=up p12q5+fma fp16+order=pairwise fp16+unit=a100";
    for name in ["fp32", "fp16+acc=fp32", "fp16", "fp32+fma"].into_iter().chain(others.split(' ')) {
        let mut draw = Draw::new(name);
        let kernels = [candidates(&draw)[0], Kernel::portable(&draw.arithmetic)];
        let jobs = [full_job(&mut draw, &[2, 20, 1], 100, 0.1)];
        for (gpu, kernel) in [fastest(), portable()].into_iter().zip(kernels) {
            assert_matches_reference(&gpu, &jobs);
            assert_eq!(Vec::from_iter(gpu.usage().kernels), [kernel.name()]);
        }
    }
}
