//! A native kernel runs only if it passes its self-test.

use super::{available, fastest, full_job, is_offered, portable, private, session};
use crate::engine::Engine;
use crate::engine::gpu::kernel::{Kernel, Shader};
use crate::engine::gpu::self_test;
use crate::engine::tests::assert_matches_reference;
use crate::engine::tests::draw::Draw;
use crate::watch::Watch;

const GUARD: &str = "return magnitudes.x >= bundle.above && magnitudes.y < bundle.below;";

/// Compiles the native kernel of an arithmetic with `right` replaced by `wrong`. It has to fail its
/// self-test, and a portable kernel has to take its place.
fn assert_caught(arithmetic: &str, right: &str, wrong: &str) {
    let mut draw = Draw::new(arithmetic);
    let kernel = Kernel::native(&draw.arithmetic).unwrap();
    if !is_offered(kernel) {
        return;
    }
    let gpu = private();
    let context = &session(&gpu).context;
    context.pipeline_from(Shader::Evaluate(kernel), |shader| {
        assert!(shader.source().contains(right));
        shader.source().replace(right, wrong)
    });
    assert!(!self_test::passes(context, kernel, &Watch::default()));
    context.check().unwrap();
    assert_matches_reference(&gpu, &[full_job(&mut draw, &[3, 20, 2], 300, 0.2)]);
    assert_eq!(Vec::from_iter(gpu.usage().kernels), [Kernel::portable(&draw.arithmetic).name()]);
}

/// No driver can be made to fuse, so the soft float plays one that does, in a single neuron of the
/// widest loop.
#[test]
fn the_self_test_catches_a_kernel_that_fuses() {
    if available() {
        let right = "sums.d = four_terms(sums.d, quads[row + 3u], source);";
        let fused =
            "let fused = multiply_add(task.rounding, quads[row + 3u].w, source, sums.d.w, 23u);";
        assert_caught("fp32", right, &format!("{fused} {right} sums.d.w = fused;"));
    }
}

#[test]
fn the_self_test_catches_a_kernel_without_its_guard() {
    if available() {
        ["fp32", "fp16"].into_iter().for_each(|name| assert_caught(name, GUARD, "return true;"));
    }
}

/// The barrier plays a device that flushes subnormals. It is caught without the lower end of the
/// guard, and with the guard it is right.
#[test]
fn a_device_that_flushes_is_right_only_within_the_guard() {
    if !available() {
        return;
    }
    let barrier = "return bitcast<u32>(value) ^ dispatch.zero;";
    let flushing = "let bits = bitcast<u32>(value) ^ dispatch.zero;
        return select(bits, 0u, (bits & INFINITY) == 0u);";
    for (guard, passes) in [(GUARD, true), ("return magnitudes.y < bundle.below;", false)] {
        let context = &session(&private()).context;
        context.pipeline_from(Shader::Evaluate(Kernel::Native), |shader| {
            shader.source().replace(barrier, flushing).replace(GUARD, guard)
        });
        assert_eq!(self_test::passes(context, Kernel::Native, &Watch::default()), passes);
        context.check().unwrap();
    }
}

#[test]
fn native_kernels_run_unless_they_are_turned_off() {
    if !available() {
        return;
    }
    for name in ["fp32", "fp16+acc=fp32", "fp16", "fp32+fma"] {
        let arithmetic = &name.parse().unwrap();
        let (native, otherwise) =
            (Kernel::native(arithmetic).unwrap(), Kernel::portable(arithmetic));
        let native = if is_offered(native) { native } else { otherwise };
        let jobs = [full_job(&mut Draw::new(name), &[2, 20, 1], 100, 0.1)];
        for (gpu, kernel) in [(fastest(), native), (portable(), otherwise)] {
            assert_matches_reference(&gpu, &jobs);
            assert_eq!(Vec::from_iter(gpu.usage().kernels), [kernel.name()]);
        }
    }
}
