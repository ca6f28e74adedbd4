//! Quantized models.

use super::*;
use crate::model::Operator;

pub(super) fn parameters() -> Vec<Tensor> {
    vec![
        floats("s", &[], &[0.5]),
        floats("one", &[], &[1.0]),
        floats("ws", &[], &[0.1]),
        floats("bs", &[], &[0.05]),
        floats("ys", &[], &[0.3]),
        floats("each", &[2], &[0.5, 2.0]),
        floats("blocks", &[1, 2], &[0.5, 2.0]),
        floats("floats", &[2, 2], &[0.26, -0.51, 100.0, 0.0]),
        stored("z", Element::Int8, &[], &[-3]),
        stored("z0", Element::Int8, &[], &[0]),
        stored("least", Element::Int8, &[], &[-128]),
        stored("zs", Element::Uint8, &[2], &[10, 250]),
        stored("z4", Element::Int4, &[1, 2], &[0xf1]),
        stored("z16", Element::Uint16, &[], &[30000]),
        stored("f8", Element::E4m3fn, &[], &[0]),
        stored("W", Element::Int8, &[2, 2], &[3, -7, 100, 5]),
        stored("K", Element::Int8, &[1, 1, 2], &[3, -7]),
        stored("B", Element::Int32, &[2], &[1, (1 << 24) + 3]),
        stored("b", Element::Int32, &[1], &[-9]),
    ]
}

pub(super) fn quantized(shape: &[i64], nodes: &[&str]) -> Result<Network> {
    load(&model(shape, nodes, &parameters()))
}

pub(super) fn results(shape: &[i64], nodes: &[&str], arithmetic: &str, point: &[f64]) -> Vec<f64> {
    let network = quantized(shape, nodes).unwrap_or_else(|e| panic!("{nodes:?}: {e}"));
    kept_outputs(&network, arithmetic, point)
}

#[test]
fn codes_round_to_even_and_saturate_for_a_tensor_an_axis_or_blocks() {
    let through = |lists: &str, point: &[f64]| {
        let nodes =
            [format!("q = QuantizeLinear x {lists}"), format!("y = DequantizeLinear q {lists}")];
        results(&[1, point.len() as i64], &[&nodes[0], &nodes[1]], "fp32", point)
    };
    assert_eq!(through("s z", &[0.25, 0.75, 100.0, -100.0]), [0.0, 1.0, 65.0, -62.5]);
    assert_eq!(through("s", &[-1.0, 200.0]), [0.0, 127.5]);
    assert_eq!(through("each zs", &[-9.0, 13.0]), [-5.0, 10.0]);
    assert_eq!(through("blocks z4 block_size=2", &[9.0, -9.0, 99.0]), [3.0, -4.5, 16.0]);
    assert_eq!(through("s z16", &[1e5, -1234.5]), [17767.5, -1234.5]);
    assert_eq!(through("s f8", &[1000.0, 1.1]), [224.0, 1.125]);
    let unsaturated = ["q = QuantizeLinear x s f8 saturate=0", "y = DequantizeLinear q s f8"];
    assert!(outputs(&quantized(&[1], &unsaturated).unwrap(), "fp32", &[1000.0])[0].is_nan());
}

#[test]
fn the_format_rounds_what_is_dequantized_but_no_code_and_no_scale() {
    let pooled = [
        "q = QuantizeLinear x ws z",
        "p = MaxPool q kernel_shape=2,",
        "y = DequantizeLinear p s z",
    ];
    // 5 ⊘ 0.1 is 50, and e5m2 holds neither the code 47 nor the result 25.
    assert_eq!(results(&[1, 1, 2], &pooled, "fp32", &[5.0, 1.0]), [25.0]);
    assert_eq!(results(&[1, 1, 2], &pooled, "e5m2", &[5.0, 1.0]), [24.0]);
    let seen = [pooled[0], pooled[1], "y = Cast p to=1"];
    assert_eq!(results(&[1, 1, 2], &seen, "fp64", &[5.0, 1.0]), [47.0]);
}

const QDQ: [&str; 7] = [
    "q = QuantizeLinear x s z",
    "d = DequantizeLinear q s z",
    "w = DequantizeLinear W ws z0",
    "c = DequantizeLinear B bs",
    "g = Gemm d w c",
    "r = QuantizeLinear g ys z",
    "y = DequantizeLinear r one z",
];

#[test]
fn a_fused_layer_sums_in_integers_whatever_the_format() {
    let on_integers = [QDQ[0], "r = com.microsoft.QGemm q s z W ws z0 B ys z", QDQ[6]];
    for point in [[1.0, 0.0], [-3.0, 0.5], [7.0, -1.0]] {
        let sum = 2.0 * (3.0 * point[0] + 100.0 * point[1]) + 1.0;
        let code = (sum as f32 * ((0.5f32 * 0.1) / 0.3)).round_ties_even();
        let expected = [f64::from(code), 130.0];
        assert_eq!(results(&[1, 2], &QDQ, "fp32+qdq=fused", &point), expected);
        // The bias is far too large for fp16, and is never loaded into it.
        assert_eq!(results(&[1, 2], &QDQ, "fp16+qdq=fused", &point), expected);
        assert_eq!(results(&[1, 2], &on_integers, "fp16", &point), expected);
    }
    let unfused = Program::lower(&quantized(&[1, 2], &QDQ).unwrap(), "fp16".parse().ok());
    assert!(unfused.unwrap_err().to_string().contains("overflows fp16"));
}

#[test]
fn padding_is_the_zero_point_and_a_large_bias_is_exact() {
    let conv = [QDQ[0], "r = QLinearConv q s z K one z0 s z b pads=1,1", QDQ[6]];
    assert_eq!(results(&[1, 1, 2], &conv, "fp32", &[1.0, 2.0]), [-23.0, -31.0, 3.0]);
    // With 2 of the first input, the second sum is 2^24 - 11. The scale leaves it just above a tie.
    let mut stored = parameters();
    stored.push(floats("tie", &[], &[16_777_204.0 / 2.5]));
    let nodes =
        ["q = QuantizeLinear x one z", "r = com.microsoft.QGemm q one z W one z0 B tie z", QDQ[6]];
    let network = load(&model(&[1, 2], &nodes, &stored)).unwrap();
    let factor = 1.0 / (16_777_204f32 / 2.5);
    for first in 0..6 {
        let sum = ((1 << 24) + 3 - 7 * first) as f32;
        assert_eq!(
            outputs(&network, "fp32", &[first.into(), 0.0])[1],
            f64::from((sum * factor).round_ties_even())
        );
    }
}

#[test]
fn only_a_layer_between_integers_is_fused() {
    let sums_in_integers = |middle: &[&str]| {
        let nodes = [&QDQ[..3], middle, &QDQ[6..]].concat();
        let program = |arithmetic: &str| {
            Program::lower(&quantized(&[1, 2], &nodes).unwrap(), arithmetic.parse().ok())
        };
        program("fp32").unwrap().0.cost() != program("fp32+qdq=fused").unwrap().0.cost()
    };
    assert!(sums_in_integers(&["g = MatMul d w", QDQ[5]]));
    assert!(sums_in_integers(&["g = Gemm d w [0.5,0.25]", QDQ[5]]));
    assert!(sums_in_integers(&["m = MatMul d w", "g = Relu m", "r = QuantizeLinear g ys least"]));
    assert!(!sums_in_integers(&["m = MatMul d w", "g = Relu m", QDQ[5]]));
    assert!(!sums_in_integers(&["g = MatMul d floats", QDQ[5]]));
    assert!(!sums_in_integers(&["g = MatMul x w", QDQ[5]]));
    assert!(!sums_in_integers(&["c = DequantizeLinear B ws", QDQ[4], QDQ[5]]));
}

#[test]
fn constants_are_quantized_and_dequantized_as_the_model_is_read() {
    let nodes = ["q = QuantizeLinear floats s z", "w = DequantizeLinear q s z", "y = MatMul x w"];
    let network = quantized(&[1, 2], &nodes).unwrap();
    assert!(network.is_chain() && !network.to_json().contains("codes"));
    assert_eq!(outputs(&network, "fp32", &[1.0, 1.0]), [65.5, -0.5]);
    let both = quantized(&[1, 2], &QDQ).unwrap();
    let operators =
        Vec::from_iter(both.graph.nodes.iter().map(|node| &node.operator).map(Operator::name));
    assert_eq!(operators, ["quantize", "dequantize", "layer", "quantize", "dequantize"]);
}

#[test]
fn what_has_no_meaning_here_is_refused() {
    for (nodes, words) in [
        (
            &["q = QuantizeLinear x x", "y = DequantizeLinear q s"][..],
            "its scale: a parameter depends",
        ),
        (&["q = QuantizeLinear x [0.5,1,2]", "y = DequantizeLinear q s"], "don't fit axis 1"),
        (&["q = QuantizeLinear x [NaN]", "y = DequantizeLinear q s"], "no finite value of fp32"),
        (
            &["q = QuantizeLinear x s b", "y = DequantizeLinear q s"],
            "`int32` is no type of quantized",
        ),
        (&["q = QuantizeLinear x s z precision=17", QDQ[1]], "computes in e4m3fn"),
        (&[QDQ[0], "a = Add q q", "y = DequantizeLinear a s"], "computes in int8"),
        (&[QDQ[0], "a = Cast q to=2", "y = DequantizeLinear a s"], "casts quantized values"),
        (&[QDQ[0], "r = com.microsoft.QGemm q s z q s z _ s z", QDQ[6]], "just one of its factors"),
        (&[QDQ[0], "y = com.microsoft.QGemm q s z W ws z0"], "a quantized result"),
    ] {
        assert_refused(quantized(&[1, 2], nodes), words);
    }
}

#[test]
fn a_model_with_only_its_weights_quantized_is_not_its_own_original() {
    let with_constants = |element, shape: &[i64], nodes: [&str; 2]| {
        let stored = [stored("w", element, shape, &[37, 59]), floats("half", &[], &[0.5])];
        load(&model(&[1, 2], &nodes, &stored)).unwrap()
    };
    let against = |network: &Network, is_named: bool| {
        let question = crate::Question::new(network).domain("1:2:3".parse().unwrap());
        let question =
            question.arithmetic("fp16".parse().unwrap()).against("fp32".parse().unwrap());
        if is_named { question.against_network(network) } else { question }.validate()
    };
    for element in [Element::Int8, Element::Int16, Element::E4m3fn] {
        for weights in ["v = DequantizeLinear w half", "v = Cast w to=1"] {
            let network = with_constants(element, &[2, 1], [weights, "y = MatMul x v"]);
            let saved = [exports::round_trip(&network), Network::from_json(&network.to_json())];
            for network in saved.map(Result::unwrap).iter().chain([&network]) {
                let refusal = against(network, false).unwrap_err().to_string();
                assert!(refusal.contains("--against original.onnx"), "{refusal}");
                against(network, true).unwrap();
            }
        }
    }
    let centred = with_constants(Element::Uint8, &[1, 2], ["mean = Cast w to=1", "y = Sub x mean"]);
    against(&centred, false).unwrap();
}
