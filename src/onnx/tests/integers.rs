//! Dynamic quantization, and operators from codes to codes. No arithmetic may round their integers.

use super::quantized::{quantized, results};
use super::*;

const FORMATS: [&str; 6] = ["fp32", "fp64", "fp16", "bf16+round=up", "p7", "fp16+quant=int4/row"];

/// What `quantize_dynamic` makes of a `MatMul`.
const DYNAMIC: [&str; 5] = [
    "q,qs,qz = DynamicQuantizeLinear x",
    "both = Mul qs ws",
    "sums = MatMulInteger q W qz z",
    "singles = Cast sums to=1",
    "y = Mul singles both",
];

/// The definition of those steps, for the usual weights.
fn dynamic(x: [f32; 2]) -> [f32; 2] {
    let (lo, hi) = (x[0].min(x[1]).min(0.0), x[0].max(x[1]).max(0.0));
    let scale = if hi == lo { 1.0 } else { (hi - lo) / 255.0 };
    let zero = (-lo / scale).round_ties_even();
    let [a, b] = x.map(|x| ((x / scale).round_ties_even() + zero).clamp(0.0, 255.0) - zero);
    [6.0 * a + 103.0 * b, -4.0 * a + 8.0 * b].map(|sum| sum * (scale * 0.1))
}

#[test]
fn a_dynamic_layer_is_rounded_to_the_format_only_at_its_end() {
    let fused = ["y = com.microsoft.DynamicQuantizeMatMul x W ws z"];
    let half_fused = [DYNAMIC[0], "y = com.microsoft.MatMulIntegerToFloat q W qs ws qz z"];
    for point in [[1.0, -0.375], [-3.0, -0.5], [0.0, 0.0], [-127.5, 127.5], [0.5, 7.0]] {
        for format in FORMATS {
            let nearest = format.parse::<Arithmetic>().unwrap().nearest();
            let expected = dynamic(point).map(|y| nearest.round(y.into()).to_f64());
            for nodes in [&DYNAMIC[..], &fused, &half_fused] {
                let found = results(&[1, 2], nodes, format, &point.map(f64::from));
                assert_eq!(found, expected, "{nodes:?} in {format} at {point:?}");
            }
        }
    }
}

#[test]
fn a_dynamic_scale_that_underflows_gives_zeros() {
    let tiny = [f32::from_bits(100).into(), Value::ZERO];
    let found = run(&quantized(&[1, 2], &DYNAMIC).unwrap(), None, &tiny).unwrap();
    assert_eq!(found, (vec![Value::ZERO; 2], true));
}

#[test]
fn a_dynamic_scale_makes_an_open_axis_no_batch() {
    assert_refused(quantized(&[0, 2], &DYNAMIC), "--axis batch=N");
}

#[test]
fn sums_stay_exact_on_both_sides_of_what_fp32_holds() {
    // With codes of 255, weights that add up to 65,793 give 2^24 - 1. Two more give an odd sum above 2^24.
    for (total, widest) in [(65_793, "fp32"), (65_795, "fp64")] {
        let weights = Vec::from_iter((0..259).map(|k| (total - 255 * k).min(255)));
        let stored = [stored("W", Element::Uint8, &[259, 1], &weights)];
        let nodes = [DYNAMIC[0], "y = MatMulInteger q W qz"];
        let network = load(&model(&[1, 259], &nodes, &stored)).unwrap();
        assert_eq!(network.graph.nodes.last().unwrap().own_type, widest.parse().ok());
        assert_eq!(network.matrix_layers().count(), 0);
        for format in FORMATS {
            assert_eq!(kept_outputs(&network, format, &[1.0; 259]), [f64::from(255 * total)]);
        }
    }
    let stored = [stored("W", Element::Uint8, &[33_026, 1], &vec![255; 33_026])];
    let beyond = model(&[1, 33_026], &[DYNAMIC[0], "y = MatMulInteger q W qz"], &stored);
    assert_refused(load(&beyond), "could overflow int32");
}

#[test]
fn the_padding_of_a_dynamic_convolution_is_its_zero_point() {
    let nodes = [DYNAMIC[0], "y = ConvInteger q K qz z pads=1,1"];
    assert_eq!(results(&[1, 1, 2], &nodes, "bf16", &[-55.0, 200.0]), [220.0, -1130.0, 1200.0]);
}

#[test]
fn operators_on_codes_give_the_same_codes_in_every_format() {
    // The codes of 0.5, -1.5, 32 and 64 are 1, -3, 64 and 128 away from their zero point.
    let on = |nodes: &[&str], expected: &[f64]| {
        let ends = ["q = QuantizeLinear x s z", "y = DequantizeLinear r one z"];
        let nodes = [&ends[..1], nodes, &ends[1..]].concat();
        for format in FORMATS {
            let found = results(&[1, 1, 4], &nodes, format, &[0.5, -1.5, 32.0, 64.0]);
            assert_eq!(found, expected, "{nodes:?} in {format}");
        }
    };
    on(&["r = com.microsoft.QLinearAdd q s z q one z one z"], &[2.0, -4.0, 96.0, 130.0]);
    on(&["r = com.microsoft.QLinearAdd q s z least s z one z"], &[-62.0, -64.0, -30.0, 2.0]);
    on(&["r = com.microsoft.QLinearMul q s z q s z ys z"], &[1.0, 7.0, 130.0, 130.0]);
    on(&["r = com.microsoft.QLinearSigmoid q s z bs z"], &[12.0, 4.0, 20.0, 20.0]);
    on(&["r = com.microsoft.QLinearLeakyRelu q s z ws z alpha=0.5"], &[5.0, -8.0, 130.0, 130.0]);
    on(&["r = com.microsoft.QLinearSoftmax q s z ys z opset=13"], &[0.0, 0.0, 0.0, 3.0]);
    // Each row has a softmax of its own, though the float operator of that set would join them.
    on(
        &["m = Reshape q [1,2,2]", "r = com.microsoft.QLinearSoftmax m s z ys z opset=11"],
        &[3.0, 0.0, 0.0, 3.0],
    );
    on(&["r = com.microsoft.QLinearGlobalAveragePool q s z s z"], &[48.0]);
    // The mean 30.5 is a tie, which goes to the even code, and so to an odd distance from -3.
    on(&["r = com.microsoft.QLinearAveragePool q s z s z kernel_shape=2,"], &[-1.0, 31.0, 96.0]);
    on(
        &["r = com.microsoft.QLinearConcat one z q s z q one z axis=1"],
        &[0.0, -2.0, 32.0, 64.0, 1.0, -3.0, 64.0, 128.0],
    );
    on(
        &["c = Less x s", "r = com.microsoft.QLinearWhere c q one z q s z one z"],
        &[0.0, -3.0, 32.0, 64.0],
    );
    on(&["t = Transpose q perm=0,2,1", "r = QLinearMatMul q ws z t ws z [4.0] z"], &[51.0]);
    on(
        &["p = Pad q [0,0,2,0,0,0] z", "r = MaxPool p kernel_shape=2, strides=2,"],
        &[0.0, 1.0, 128.0],
    );
}

#[test]
fn integers_that_an_arithmetic_could_round_are_refused() {
    for (last, words) in [
        ("y = Max sums sums", "computes in int32"),
        ("y = Add sums sums", "computes in int32"),
        ("y = Cast sums to=7", "casts quantized values"),
        ("y = MatMulInteger sums W", "int8 or uint8 is needed"),
        ("y = MatMulInteger q W z", "their zero point is int8"),
        ("y = com.microsoft.QLinearSigmoid q each zs s", "one scale for a whole tensor"),
    ] {
        assert_refused(quantized(&[1, 2], &[DYNAMIC[0], DYNAMIC[2], last]), words);
    }
}
