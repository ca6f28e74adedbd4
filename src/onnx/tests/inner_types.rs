//! The types that `LayerNormalization` and `QuantizeLinear` compute in.

use half::{bf16, f16};

use super::exports::round_trip;
use super::*;

/// A model whose input is fp16, as it is read, and as it comes back from both kinds of file.
fn of_halves(opset: i64, width: i64, nodes: &[&str]) -> [Network; 3] {
    let mut model = model(&[1, width], nodes, &[]);
    graph_of(&mut model).input = vec![declare("x", Element::Fp16, [Some(1), Some(width)])];
    model.opset_import[0].version = opset;
    let network = load(&model).unwrap();
    [round_trip(&network).unwrap(), Network::from_json(&network.to_json()).unwrap(), network]
}

#[test]
fn layer_normalization_standardizes_in_its_stash_type() {
    let normalized = |setting: &str| {
        let node = format!("y = LayerNormalization x s b epsilon=0.0{setting}");
        of_halves(17, 3, &["s = Cast [1.7] to=10", "b = Cast [-2.0] to=10", &node])
    };
    let half = |number: f32| f16::from_f32(number).to_f32();
    let by_definition = |x: [f32; 3], stash: &dyn Fn(f32) -> f32| {
        let mean_of = |[a, b, c]: [f32; 3]| stash(stash(stash(a + b) + c) / 3.0);
        let centred = x.map(|own| stash(stash(own) - mean_of(x.map(stash))));
        let deviation = stash(mean_of(centred.map(|d| stash(d * d))).sqrt());
        centred.map(|d| f64::from(half(half(half(stash(d / deviation)) * half(1.7)) - 2.0)))
    };
    let brain = |number: f32| bf16::from_f32(number).to_f32();
    // The squares of these overflow fp16.
    let x = [601.5, 0.0, 33.0];
    let point = x.map(f64::from);
    for network in normalized("") {
        assert_eq!(outputs(&network, "", &point), by_definition(x, &|single| single));
        assert_eq!(outputs(&network, "fp16", &point), [-2.0; 3]);
    }
    for network in normalized(" stash_type=16") {
        assert_eq!(outputs(&network, "", &point), by_definition(x, &brain));
    }
    assert_eq!(normalized(" stash_type=10")[2].arithmetic, "fp16".parse().ok());
}

#[test]
fn the_statistics_of_layer_normalization_have_its_stash_type() {
    let nodes = ["s = Cast [1.0] to=10", "y,m,r = LayerNormalization x s epsilon=0.0"];
    for network in of_halves(17, 2, &nodes) {
        let expected = [1.0, -1.0, 1024.5, f64::from(1f32 / 1023.5)];
        assert_eq!(outputs(&network, "", &[2048.0, 1.0]), expected);
    }
}

#[test]
fn quantizing_divides_in_its_precision_or_from_operator_set_23_in_the_type_of_its_scale() {
    let scale = f16::from_f32(0.0123);
    let in_fp32 = |x: f16| x.to_f32() / scale.to_f32();
    let in_fp16 = |x: f16| f16::from_f32(in_fp32(x)).to_f32();
    let in_bf16 = |x: f16| (bf16::from_f32(x.into()) / bf16::from_f32(scale.into())).to_f32();
    let all = Vec::from_iter((0x3800..0x3e00).map(f16::from_bits));
    let codes = |divide: &dyn Fn(f16) -> f32| {
        Vec::from_iter(all.iter().map(|&x| f64::from(divide(x).round_ties_even())))
    };
    assert_ne!(codes(&in_fp32), codes(&in_fp16));
    for (opset, setting, expected) in [
        (21, "", codes(&in_fp32)),
        (23, "", codes(&in_fp16)),
        (23, " precision=1", codes(&in_fp32)),
        (23, " precision=16", codes(&in_bf16)),
    ] {
        let nodes = [
            "s = Cast [0.0123] to=10",
            &format!("q = QuantizeLinear x s{setting}"),
            "y = Cast q to=10",
        ];
        let point = Vec::from_iter(all.iter().map(|x| x.to_f64()));
        for network in of_halves(opset, all.len() as i64, &nodes) {
            assert_eq!(outputs(&network, "", &point), expected, "{opset}{setting}");
            assert_eq!(outputs(&network, "fp32", &point), codes(&in_fp32), "{opset}{setting}");
        }
    }
}

#[test]
fn a_quotient_in_fp64_is_rounded_to_its_code_only_once() {
    // In fp32 the quotient is 2.5, which would go to the even code.
    let (scale, x) = (1.0 + f32::EPSILON * 3.0, 2.5 + f32::EPSILON * 8.0);
    assert_eq!(x / scale, 2.5);
    for (setting, code) in [("precision=1", 2.0), ("precision=11", 3.0)] {
        let node = format!("q = QuantizeLinear x [{scale}] {setting}");
        assert_eq!(outputs(&network(&[1], &[&node, "y = Cast q to=1"]), "", &[x.into()]), [code]);
    }
}
