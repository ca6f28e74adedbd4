//! The rules for whole graphs: which nodes join, types, constants, inputs and outputs.

use super::*;
use crate::model::Operator;
use crate::number::Format;

/// The ONNX operators that each node came from.
fn operators(input_shape: &[i64], nodes: &[&str]) -> String {
    network(input_shape, nodes).labels.operators.join(" ")
}

#[test]
fn a_layer_takes_in_only_what_alone_reads_it() {
    let [product, bias, relu] = ["p = MatMul x W", "q = Add p b", "r = Relu q"];
    assert_eq!(operators(&[4, 2], &[product, bias, relu, "y = Exp r"]), "MatMul+Add+Relu Exp");
    assert_eq!(operators(&[2], &[product, bias, relu, "y = Mul r q"]), "MatMul+Add Relu Mul");
    assert_eq!(operators(&[2], &[product, bias, relu, "y = Mul r p"]), "MatMul Add+Relu Mul");
    assert_eq!(operators(&[2], &[product, "y = Sub p b"]), "MatMul Sub");
    assert_eq!(operators(&[1, 2], &["p = Gemm x W", bias]), "Gemm Add");
    assert_eq!(operators(&[3, 2], &[product, "t = Transpose p", "y = Add t b"]), "MatMul Add");
}

#[test]
fn no_layer_is_made_up_to_round_what_a_model_only_passes_on() {
    let fine = 1.0 + 2f64.powi(-13);
    let after_a_layer = ["s = Add x [0.0]", "r = Relu s", "t = Tanh r", "y = Relu t"];
    for nodes in [&["y = Identity x"][..], &["y = Relu x"], &["r = Relu x", "y = Relu r"]] {
        let network = network(&[1], nodes);
        assert!(network.layers().is_empty(), "{nodes:?}");
        assert_eq!(outputs(&network, "fp32+acc=fp16", &[fine]), [fine], "{nodes:?}");
    }
    let tanh = outputs(&network(&[1], &after_a_layer), "fp32+acc=fp16", &[1.0]);
    assert_eq!(tanh, [f64::from(1f64.tanh() as f32)]);
}

#[test]
fn nodes_come_in_any_order_and_unneeded_ones_are_left_out() {
    let nodes = ["r = Relu q", "unread = Det r", "q = Add p b", "p = MatMul x W", "y = Exp r"];
    assert_eq!(operators(&[2], &nodes), "MatMul+Add+Relu Exp");
    let long: Vec<_> = (0..20_000).rev().map(|n| format!("v{} = Identity v{n}", n + 1)).collect();
    let nodes = long.iter().map(String::as_str).chain(["v0 = Exp x", "y = Neg v20000"]);
    assert_eq!(operators(&[1], &Vec::from_iter(nodes)), "Exp Neg");
}

#[test]
fn a_convolution_shares_its_weights_and_keeps_the_place_of_padding() {
    let network = network(&[1, 2, 2], &["K = Reshape W [1,2,3]", "y = Conv x K pads=1,1"]);
    assert_eq!(shown(&network), "None(1x0 2x1 3x2 4x3 5x4 6x5)");
    let node = &network.graph.nodes[1];
    assert_eq!(node.operator, Operator::Layer { index: 0, vectors: 2, groups: 1 });
    assert_eq!(node.operands, [[4, 0, 1, 4, 2, 3, 0, 1, 4, 2, 3, 4]]);
}

#[test]
fn what_a_stride_skips_counts_toward_the_scale_of_its_tensor() {
    let network =
        network(&[1, 1, 4], &["K = Reshape [1.0,1.0] [2,1,1]", "y = Conv x K strides=2,"]);
    let (point, format) = ([0.3, -127.0, 1.0, 0.0], "fp32+activations=int8/tensor");
    let table = crate::Table::from_rows(4, point.map(|x| x.try_into().unwrap()).into()).unwrap();
    let from_json = Network::from_json(&network.to_json()).unwrap();
    let tiny_beside_huge = outputs(&network, "fp32+activations=nvfp4", &[1e-5, 2688.0, 6.0, 0.0]);
    assert_eq!(tiny_beside_huge[..2], [0.0, 6.0]);
    for network in [from_json, network.clone().calibrated(&table).unwrap(), network] {
        assert_eq!(outputs(&network, format, &point), [0.0, 1.0, 0.0, 1.0]);
    }
}

#[test]
fn rows_that_differ_only_in_their_biases_are_stored_once() {
    let nodes = ["m = MatMul x Wt", "P = Reshape [1.0,2.0,3.0,4.0] [2,2]", "y = Add m P"];
    let network = network(&[1, 2, 3], &nodes);
    assert_eq!(network.layers()[0].neurons().len(), 4);
    assert_eq!(network.stored_bits(0, &Format::FP16.into()), Some(6 * 16));
}

#[test]
fn constants_are_worked_out_in_the_models_types_and_then_loaded() {
    // In fp16 the sum would be 2048, and the difference 0.
    let nodes = ["s = Add [2048.0] [0.5]", "d = Sub s [2048.0]", "y = Div x d"];
    assert_eq!(outputs(&network(&[1], &nodes), "fp16", &[1.0]), [2.0]);
    let third = network(&[1], &["t = Reciprocal [3.0]", "y = Mul x t"]);
    assert_eq!(outputs(&third, "fp64", &[1.0]), [f64::from(1f32 / 3.0)]);
    // A node that reads anything computed is not worked out, even in part.
    let sum = network(&[1], &["y = Sum [2048.0] [0.5] [-2048.0] x"]);
    assert_eq!(outputs(&sum, "fp16", &[1.0]), [1.0]);
}

#[test]
fn only_bounds_saturate_as_they_load() {
    let fp16 = Some(Format::FP16.into());
    for node in ["y = Clip x _ [1e9]", "y = Min [1e9] x", "y = Max x [-1e9]"] {
        assert_eq!(outputs(&network(&[1], &[node]), "fp16", &[3.0]), [3.0]);
    }
    assert!(run(&network(&[1], &["y = Div x [1e9]"]), fp16, &[Value::ONE]).is_err());
}

#[test]
fn batch_normalization_adds_its_exact_epsilon() {
    // In fp16, 1 + 2^-11 is a tie. Only the excess in epsilon breaks it upwards.
    let nodes = ["a = Cast [1024.0] to=10", "z = Sub a a", "v = Cast [1.001] to=10"];
    let layer = |epsilon: f32| {
        let norm = format!("y = BatchNormalization x a z z v epsilon={epsilon:.20}");
        shown(&network(&[1, 1], &[&nodes[..], &[&norm]].concat()))
    };
    assert_eq!(layer(2f32.powi(-11) * 0.99999), "None(1024x0 +0)");
    assert_eq!(layer(2f32.powi(-11)), "None(1023x0 +0)");
}

#[test]
fn one_type_becomes_the_arithmetic_and_narrow_casts_stay() {
    let nodes = ["f = Cast x to=1", "q = Cast f to=17", "y = Cast q to=1"];
    let network = network(&[2], &nodes);
    assert_eq!(network.arithmetic, Some(Format::FP32.into()));
    let types: Vec<_> = network.graph.nodes.iter().map(|node| node.own_type).collect();
    assert_eq!(types, [Some(Format::E4M3FN), None]);
    assert_eq!(outputs(&network, "fp64", &[1.1, 1e3]), [1.125, 448.0]);
    let plain = super::network(&[1], &["q = Cast x to=17 saturate=0", "y = Cast q to=1"]);
    assert!(outputs(&plain, "", &[1e3])[0].is_nan());
}

#[test]
fn mixed_types_run_each_in_its_own_unless_a_format_replaces_them() {
    let network = network(&[1], &["h = Cast x to=10", "s = Mul h h", "y = Cast s to=1"]);
    assert_eq!((network.arithmetic, network.graph.input_type), (None, Some(Format::FP32)));
    assert_eq!(outputs(&network, "", &[300.0]), [f64::INFINITY]);
    assert_eq!(outputs(&network, "fp32", &[300.0]), [90000.0]);
}

#[test]
fn inputs_and_outputs_are_numbered_in_the_graphs_order() {
    let nodes = ["label = ArgMax x", "wide = Cast h to=1", "y = Neg x"];
    let mut model = model(&[0, 2], &nodes, &[]);
    let graph = graph_of(&mut model);
    graph.input.insert(0, declare("h", Element::Fp16, [Some(1)]));
    graph.input.push(declare("seed", Element::Int64, []));
    graph.output.extend([declare("label", Element::Int64, []), declare("wide", Element::Fp32, [])]);
    model.opset_import[0].version = 99;
    let network = load(&model).unwrap();
    assert_eq!(outputs(&network, "", &[2049.0, 1.0, 2.0]), [-1.0, -2.0, 2048.0]);
    let ports = network.labels.inputs.iter().chain(&network.labels.outputs);
    let ports = ports.map(|port| format!("{} {} {:?}", port.name, port.element, port.shape));
    assert_eq!(
        Vec::from_iter(ports),
        ["h fp16 [1]", "x fp32 [1, 2]", "y fp32 [1, 2]", "wide fp32 [1]"]
    );
    let notices = network.notices();
    assert_eq!(notices.len(), 3);
    for (notice, word) in notices.iter().zip(["opset 99", "input `seed`", "output `label`"]) {
        assert!(notice.contains(word), "{notice}");
    }
}

/// A model with the output `y = Neg x`, and then `other` in this type.
fn with_output(element: Element, nodes: &[&str]) -> Result<Network> {
    let mut model = model(&[2], &[nodes, &["y = Neg x"]].concat(), &constants());
    graph_of(&mut model).output.push(declare("other", element, []));
    load(&model)
}

#[test]
fn every_output_that_depends_on_the_input_counts_or_is_refused() {
    for (element, nodes, expected) in [
        (Element::Bool, &["other = Greater x half"][..], [0.0, 1.0]),
        (Element::Int64, &["g = Less x half", "other = Cast g to=7"], [1.0, 0.0]),
    ] {
        let network = with_output(element, nodes).unwrap();
        assert_eq!(outputs(&network, "", &[0.25, 3.0]), [[-0.25, -3.0], expected].concat());
        assert_eq!(network.notices(), [""; 0]);
    }
    let coded = with_output(Element::Uint8, &["other = QuantizeLinear x half"]).unwrap();
    assert_eq!(outputs(&coded, "", &[0.25, 3.0]), [-0.25, -3.0, 0.0, 3.0]);
    for (element, nodes, cause) in [
        (Element::Bool, &["other = IsNaN x"][..], "IsNaN"),
        (Element::Bool, &["a = ArgMax x", "other = Equal a one"], "ArgMax"),
        (Element::Int64, &["other = Cast x to=7"], "integers must be constants"),
    ] {
        let refusal = with_output(element, nodes).unwrap_err().to_string();
        assert!(refusal.contains(cause), "{refusal}");
    }
    for (nodes, what) in [
        (&["a = ArgMax x", "other = Gather same a"][..], "a class label"),
        (&["other = Shape x"], "constant"),
    ] {
        let network = with_output(Element::Int64, nodes).unwrap();
        assert_eq!(network.outputs(), 2);
        assert_eq!(network.notices(), [format!("output `other` is {what}, and is left out")]);
    }
}

#[test]
fn statistics_that_are_wider_than_the_scale_keep_their_range() {
    let half = |name, bits| Tensor { int32_data: vec![bits], ..empty(name, Element::Fp16, &[1]) };
    let stored = [
        half("one", 0x3c00),
        half("zero", 0),
        floats("mean", &[1], &[131072.0]),
        floats("variance", &[1], &[2f32.powi(34)]),
    ];
    let node = "y = BatchNormalization x one zero mean variance";
    assert_eq!(outputs(&load(&model(&[1, 1], &[node], &stored)).unwrap(), "", &[0.0]), [-1.0]);
}

#[test]
fn an_infinite_bound_hides_no_overflow() {
    let stored = [floats("top", &[], &[f32::INFINITY])];
    let network = load(&model(&[1], &["s = Mul x x", "y = Clip s _ top"], &stored)).unwrap();
    assert_eq!(outputs(&network, "fp16", &[256.0]), [f64::INFINITY]);
    assert_eq!(outputs(&network, "e4m3fn", &[2.0]), [4.0]);
}

#[test]
fn a_bound_that_clip_lacks_is_the_largest_value() {
    let (square, most) = ("s = Mul x x", f64::from(f32::MAX));
    let above = network(&[1], &[square, "y = Clip s half"]);
    assert_eq!(outputs(&above, "", &[1e30]), [most]);
    assert_eq!(outputs(&above, "fp16", &[256.0]), [65504.0]);
    let below = network(&[1], &[square, "n = Neg s", "y = Clip n _ half"]);
    assert_eq!(outputs(&below, "", &[1e30]), [-most]);

    let half = network(&[1], &["h = Cast x to=10", "s = Mul h h", "y = Clip s"]);
    assert_eq!(outputs(&half, "", &[256.0]), [65504.0]);
    assert_eq!(outputs(&half, "fp32", &[256.0]), [65536.0]);
    let constant = ["h = Cast [inf] to=10", "c = Clip h", "f = Cast c to=1", "y = Add x f"];
    assert_eq!(outputs(&network(&[1], &constant), "", &[0.0]), [65504.0]);
}

#[test]
fn infinity_saturates_to_the_fnuz_formats_only_from_operator_set_24() {
    for (to, largest, is_fnuz) in [(17, 448.0, false), (18, 240.0, true), (20, 57344.0, true)] {
        for opset in [19, 23, 24] {
            let cast = format!("q = Cast a to={to}");
            let nodes = ["s = Mul x x", "a = Concat s [-inf] axis=0", &cast, "y = Cast q to=1"];
            let mut model = model(&[3], &nodes, &[]);
            model.opset_import[0].version = opset;
            let infinity = if is_fnuz && opset < 24 { f64::NAN } else { largest };
            let expected = [4.0, largest, infinity, -infinity].map(Value::from).to_vec();
            let network = load(&model).unwrap();
            for network in [exports::round_trip(&network).unwrap(), network] {
                let found = run(&network, None, &[2.0, 1e10, 1e30].map(Value::from)).unwrap();
                assert_eq!(found.0, expected, "to {to} in operator set {opset}");
            }
        }
    }
}

#[test]
fn bare_weights_leave_the_constants_of_a_normalization_alone() {
    // In e4m3fn, the first factor would vanish, the second overflow, and the weight become 1.125.
    let scaling = ["c = Sub x pair", "s = Mul c [0.000244140625]"];
    let norm = ["s = BatchNormalization x [1.0,1000.0] pair pair [1.0,1.0] epsilon=0.0"];
    for (nodes, point, scaled) in [(&scaling[..], 1031.0, 0.25), (&norm, 9.0, 9.0)] {
        let network = network(&[1, 2], &[nodes, &["y = MatMul s [1.1,0.0]"]].concat());
        assert_eq!(outputs(&network, "fp16+weights=e4m3fn", &[point, 8.0]), [scaled * 1.125]);
    }
}

#[test]
fn constants_are_not_divided_by_a_zero_whose_sign_is_lost() {
    use crate::{Claim, Question, Settings, Verdict};
    for (quotient, verdict) in [
        ("r = Reciprocal z", Verdict::Undecided),
        ("r = Div [1.0] z", Verdict::Undecided),
        ("r = Pow z [-3.0]", Verdict::Undecided),
        ("r = Pow z [-2.0]", Verdict::Holds),
    ] {
        // A runtime takes the sigmoid of -inf, and so gives 0.
        let network = network(&[1], &["z = Neg [0.0]", quotient, "s = Sigmoid r", "y = Mul x s"]);
        let question = Question::new(&network).domain("1:2:3".parse().unwrap());
        let question = question.target("x".parse().unwrap()).claim(Claim::MaxError(0.into()));
        assert_eq!(question.prove(&Settings::new()).unwrap().verdict, Some(verdict), "{quotient}");
    }
    // This is how weights are normalized where some are all zero.
    let guarded = [
        "q = Div [0.0,3.0] [0.0,2.0]",
        "g = Greater [0.0,2.0] [0.0]",
        "w = Where g q [0.0]",
        "y = MatMul x w",
    ];
    assert!(network(&[1, 2], &guarded).is_chain());
}
