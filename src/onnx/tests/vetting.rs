//! The models that `onnxruntime` refuses, each beside the nearest that it takes.

use super::{constants, floats, load, model, outputs};
use crate::model::Network;
use crate::number::Runtime;
use crate::program::Program;

fn network(shape: &[i64], nodes: &[&str]) -> Network {
    let long = [floats("L", &[257, 3], &[0.5; 771]), floats("grid", &[1, 3], &[1., 2., 3.])];
    load(&model(shape, nodes, &[&constants()[..], &long].concat())).unwrap()
}

/// The message that refuses it, or nothing.
fn refusal(shape: &[i64], nodes: &str) -> String {
    let network = network(shape, &Vec::from_iter(nodes.split("; ")));
    let lowered = Program::lower(&network, Some(Runtime::Onnxruntime.into()));
    lowered.err().map(|error| error.to_string()).unwrap_or_default()
}

#[test]
fn what_it_would_rewrite_or_compute_otherwise_is_refused_by_name() {
    for (shape, refused, words, taken) in [
        (&[1, 2][..], "y = Exp x", "for Exp", "y = Tanh x"),
        (&[1, 2], "y = ReduceSum x", "for ReduceSum", "y = ReduceMax x"),
        (
            &[1, 17],
            "y = Softmax x",
            "Softmax of over 16",
            "s = Slice x [0] [16] [1]; y = Softmax s",
        ),
        (&[1, 2], "c = Cast x to=10; y = Cast c to=1", "Cast in", "y = Cast x to=1"),
        (&[1, 2], "y = Gemm x W b alpha=0.5", "`alpha`", "y = Gemm x W b"),
        (&[1, 2], "t = Transpose x; y = MatMul x t", "second operand", "y = MatMul x W"),
        (
            &[1, 2],
            "m = MatMul x W; y = Mul m [0.3]",
            "joins the two",
            "m = MatMul x W; y = Mul m b",
        ),
        (
            &[1, 2],
            "s = Mul x [0.3]; y = MatMul s W",
            "was scaled",
            "s = Mul x [0.3]; m = MatMul s W; y = Add m b",
        ),
        (&[1, 1, 257], "m = MatMul x L; y = Add m b", "over 256 terms", "y = MatMul x L"),
        (
            &[1, 257],
            "m = MatMul x L; y = Add m grid",
            "over 256 terms",
            "m = MatMul x L; y = Add m b",
        ),
        (&[1, 2], "r = Div [1.0] x; y = Mul x r", "a division", "r = Div [2.0] x; y = Mul x r"),
        (
            &[1, 2],
            "s = Mul x [0.3]; a = Add [0.0] s; y = MatMul a W",
            "was scaled",
            "s = Mul x [0.3]; a = Add [0.5] s; y = MatMul a W",
        ),
        (
            &[1, 2],
            "c = CastLike W x; y = MatMul x c",
            "at each run",
            "c = Cast W to=1; y = MatMul x c",
        ),
        (&[2, 1], "y = Pow x [3.0]", "last axis", "y = Pow x [2.0]"),
        (&[1, 2], "d = Div x [1.4142135]; y = Erf d", "GELU", "d = Div x [1.5]; y = Erf d"),
        (
            &[1, 1, 3],
            "s = Add x x; y = LayerNormalization s b",
            "three axes",
            "s = Mul x x; y = LayerNormalization s b",
        ),
    ] {
        let message = refusal(shape, refused);
        assert!(message.contains(words) && message.contains("fp32+fma"), "{refused}: {message}");
        assert_eq!(refusal(shape, taken), "", "{taken}");
    }
}

#[test]
fn json_keeps_whether_a_graph_is_taken() {
    for (nodes, is_taken) in [
        (&["y = Gemm x W b"][..], true),
        (&["y = Mul x x"], true),
        (&["r = Div [1.0] x", "y = Mul x r"], false),
    ] {
        let copy = Network::from_json(&network(&[1, 2], nodes).to_json()).unwrap();
        assert_eq!(Program::lower(&copy, Some(Runtime::Onnxruntime.into())).is_ok(), is_taken);
    }
}

#[test]
fn its_tanh_passes_one() {
    let tanh = network(&[1, 1], &["y = Tanh x"]);
    let at = |x: f32| outputs(&tanh, "onnxruntime", &[x.into()])[0];
    assert!((0..400).any(|k| at(8.0 + k as f32 / 400.0) > 1.0));
}
