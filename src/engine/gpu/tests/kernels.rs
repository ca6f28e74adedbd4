//! The choice of a kernel, bundles, the edges of the fast paths, and the probe.

use std::sync::Arc;

use super::{available, fastest, full_job, full_program, portable};
use crate::engine::gpu::guard::{Guard, Sizes};
use crate::engine::gpu::kernel::Kernel;
use crate::engine::gpu::layout::{bits, reciprocal};
use crate::engine::gpu::tape::{Tables, Tape};
use crate::engine::gpu::{can_run, probe_native};
use crate::engine::tests::assert_matches_reference;
use crate::engine::tests::draw::{Draw, neuron};
use crate::engine::{Engine, Job, Lane, Points};
use crate::model::{Activation, Layer};
use crate::number::{Mode, Rounding, Value};
use crate::program::Program;

fn bundle_sizes(program: &Program) -> Vec<u32> {
    let tape = Tape::new(program, &Kernel::portable, &Tables::default());
    tape.bundles.iter().map(|bundle| bundle.count).collect()
}

#[test]
fn dense_layers_of_any_width_run_in_bundles() {
    let widths = [3, 41, 300, 22, 1];
    let sizes = [&[16, 16, 9][..], &[16; 18], &[12], &[16, 4, 2], &[1]].concat();
    assert_eq!(bundle_sizes(&full_program(&mut Draw::new("fp16"), &widths, 0.0)), sizes);
    if !available() {
        return;
    }
    let names =
        "fp16 fp32 fp32+fma bf16+ftz+order=reverse e4m3fn+sat+acc=fp32 e5m2+sat+order=bias-first";
    for mut draw in names.split(' ').map(Draw::new) {
        let jobs = [0.0, 0.001, 0.2].map(|wildness| full_job(&mut draw, &widths, 30, wildness));
        for gpu in [fastest(), portable()] {
            assert_matches_reference(&gpu, &jobs);
        }
    }
}

/// Sums of two values lie on the format's ties, among its subnormals and beyond its largest value.
#[test]
fn bundles_round_their_sums_to_the_format() {
    if !available() {
        return;
    }
    for name in ["e4m3fn", "e4m3fn+sat", "e5m2+ftz", "e2m1fn", "p2q8"] {
        let draw = Draw::new(&format!("{name}+acc=fp32"));
        let values: Vec<_> =
            draw.format.values().step_by(if name == "p2q8" { 7 } else { 1 }).collect();
        let weights = [Value::ONE, Value::ONE.scaled(-1)];
        let sums = weights.iter().flat_map(|&w| values.iter().map(move |&b| neuron(&[(0, w)], b)));
        let program = Arc::new(draw.lower(1, vec![Layer::new(Activation::None, sums.collect())]));
        let points = Points::Product(vec![Lane::Listed { values, position: 0 }]);
        assert_matches_reference(&fastest(), &[Job { program, points }]);
    }
}

/// A gap in a bundle is no term, even where its source is infinite.
#[test]
fn neurons_that_lack_some_terms_still_share_a_bundle() {
    for mut draw in ["fp16", "fp16+order=reverse", "fp32"].map(Draw::new) {
        let large =
            (0..20).map(|k| neuron(&[(0, Value::ONE.scaled(k / 8))], Value::ZERO)).collect();
        let sparse = (0..20).map(|_| draw.neuron(20, 0.7, 0.0)).collect();
        let layers = [large, sparse].map(|neurons| Layer::new(Activation::None, neurons));
        let program = Arc::new(draw.lower(1, layers.into()));
        if draw.format.fraction_bits() == 10 {
            assert_eq!(bundle_sizes(&program), [16, 4, 16, 4]);
        }
        let values = (-8..=0).map(|k| draw.format.limit().scaled(k)).chain([Value::ONE]).collect();
        let points = Points::Product(vec![Lane::Listed { values, position: 0 }]);
        if available() {
            assert_matches_reference(&fastest(), &[Job { program, points }]);
        }
    }
}

#[test]
fn kernels_end_where_f32_stops_being_exact() {
    for (portable, native, names) in [
        ("carrier", "native-f16", "fp16 fp16+order=reverse e4m3fn+acc=fp16"),
        ("carrier", "", "bf16 tf32 e2m1fn fp16+sat fp16+ftz p10q7+ftz+order=reverse"),
        ("soft-sums", "native-f32-sums", "p11q8+acc=fp32 fp16+fma+acc=fp32 e4m3fn+sat+acc=fp32"),
        ("soft-sums", "", "fp16+fma bf16+acc=p15q8 bf16+acc=fp32+round=up e5m2+fma+round=odd"),
        ("soft-normal", "native-f32", "fp32 fp32+ftz+sat p12q5+acc=fp32"),
        ("soft-normal", "", "p11q5 fp16+round=away fp32+round=zero bf16+acc=p14q8 fp16+acc=p23q7"),
        ("soft", "native-f32-fma", "fp32+fma"),
        ("soft", "", "fp16+acc=bf16 p12q5+fma fp32+acc=fp16"),
        ("pairwise", "", "fp32+order=pairwise"),
        ("tensor-core", "", "fp16+unit=v100"),
    ] {
        for arithmetic in names.split(' ').map(|name| name.parse().unwrap()) {
            assert_eq!(Kernel::portable(&arithmetic).name(), portable, "{arithmetic}");
            assert_eq!(
                Kernel::native(&arithmetic).map_or("", Kernel::name),
                native,
                "{arithmetic}"
            );
        }
    }
}

#[test]
fn each_layer_of_a_program_has_its_own_kernel() {
    if !available() {
        return;
    }
    let mut draw = Draw::new("fp16");
    let mut program = Arc::unwrap_or_clone(full_program(&mut draw, &[2, 20, 9, 9, 5, 3], 0.01));
    let modifiers = ["", "+acc=fp32", "+order=pairwise", "+round=up", "+unit=a100"];
    let mut first = 2;
    for (instruction, modifier) in program.instructions.iter_mut().zip(modifiers) {
        let mut other = Draw::new(&format!("fp16{modifier}"));
        let widths = [instruction.sources.len(), instruction.width()];
        *instruction = full_program(&mut other, &widths, 0.01).instructions[0].clone();
        instruction.sources = (first - widths[0] as u32..first).collect();
        first += widths[1] as u32;
    }
    let gpu = portable();
    assert_matches_reference(&gpu, &[draw.job(Arc::new(program), 500, 0.1)]);
    let names = ["carrier", "pairwise", "soft-normal", "soft-sums", "tensor-core"];
    assert_eq!(Vec::from_iter(gpu.usage().kernels), names);
}

/// Inputs on both sides of each end of the guard. Terms of one sign come closest to overflow at the
/// top, and terms of both signs cancel to subnormals at the bottom.
#[test]
fn the_ends_of_the_guard_match_the_reference() {
    if !available() {
        return;
    }
    let names = "fp16 bf16 tf32 p10q7 p1q8 p1q3 e4m3fn e3m2fn bf16+sat bf16+fma p11q8+acc=fp32 fp32 \
        fp32+fma fp32+sat+ftz";
    for (name, is_native) in names.split(' ').flat_map(|name| [(name, false), (name, true)]) {
        let mut draw = Draw::new(name);
        let (format, arithmetic) = (draw.format, &draw.arithmetic);
        let kernel =
            if is_native { Kernel::native(arithmetic) } else { Some(Kernel::portable(arithmetic)) };
        let Some(guard) = kernel.and_then(|kernel| Guard::new(kernel, arithmetic)) else {
            continue;
        };
        let (mut jobs, mut carried) = (Vec::new(), 0);
        for case in 0..60 {
            let weight = |_| {
                let exponent = case / 2 % 5 * 2 - 6;
                let weight = draw.value_at(exponent);
                if case % 2 == 0 { weight.abs() } else { weight }
            };
            let terms: Vec<_> = (0..1 + case % 7).map(weight).enumerate().collect();
            let weights = Sizes::of(terms.iter().map(|&(_, weight)| bits(weight)));
            let (above, below) = guard.bounds(weights, Sizes::NONE, terms.len());
            carried += usize::from(above < below);
            let copies = terms.iter().map(|_| neuron(&[(0, Value::ONE)], Value::ZERO)).collect();
            let sum = vec![neuron(&terms, Value::ZERO); [1, 2, 9, 9][case as usize / 2 % 4]];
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
        assert_matches_reference(&if is_native { fastest() } else { portable() }, &jobs);
    }
}

/// A bundle fills gaps with zero terms. One before the first term would round the bias.
#[test]
fn a_missing_term_does_not_round_the_bias() {
    if !available() {
        return;
    }
    for (name, bias) in [("e4m3fnuz+acc=p10q4+ftz", 0.5f64.powi(7)), ("fp16+acc=p2q8", 1.125)] {
        let draw = Draw::new(&format!("{name}+order=bias-first"));
        let layer = Layer::new(
            Activation::None,
            [0, 1, 1, 1].map(|input| neuron(&[(input, Value::ONE)], bias.into())).into(),
        );
        let lanes = vec![Lane::Pinned(Value::ONE), Lane::Pinned(Value::ONE.scaled(-4))];
        let job =
            Job { program: Arc::new(draw.lower(2, vec![layer])), points: Points::Product(lanes) };
        assert_matches_reference(&fastest(), &[job]);
    }
}

#[test]
fn what_can_not_run_is_refused_with_a_reason() {
    let refusal = |name: &str| {
        let program = full_program(&mut Draw::new(name), &[1, 1], 0.0);
        can_run(&program).err().map(|error| error.to_string())
    };
    assert_eq!(refusal("fp32"), None);
    assert!(refusal("fp16+acc=fp64").unwrap().contains("can't run fp64"));
    assert!(refusal("p24q8").unwrap().contains("--backend cpu"));
}

#[test]
fn the_probe_describes_native_arithmetic() {
    if !available() {
        return;
    }
    let facts = probe_native(&fastest()).unwrap();
    assert_eq!(facts[0].name, "f32");
    // Vulkan, Metal and DirectX allow no other rounding of a sum.
    let allowed = ["to nearest, ties to even", "toward zero"];
    assert!(facts.iter().all(|facts| allowed.contains(&facts.rounding)), "{facts:?}");
}

/// A quotient first goes wrong just below a multiple of the divisor, and for the largest points.
#[test]
fn a_reciprocal_divides_every_point_exactly() {
    let mut rng = fastrand::Rng::with_seed(1);
    let near_powers = (0..24).flat_map(|shift| [1 << shift, (1 << shift) + 1, (2 << shift) - 1]);
    let drawn = Vec::from_iter((0..2400).map(|k| rng.u32(1..=2 << (k % 24))));
    for divisor in near_powers.chain(drawn).chain([1 << 24]) {
        let (word, last_multiple) = (reciprocal(divisor), (1 << 24) / divisor * divisor);
        for point in [0, divisor - 1, last_multiple - 1, last_multiple % (1 << 24), (1 << 24) - 1] {
            let high = ((u64::from(point << 8) * u64::from(word >> 5)) >> 32) as u32;
            assert_eq!(high >> (word & 31), point / divisor, "{point} / {divisor}");
        }
    }
}
