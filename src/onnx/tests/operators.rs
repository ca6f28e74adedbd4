//! The shape and the values that each operator gives. ONNX's own cases cover the newest forms, in
//! scripts/onnx_node_tests.py, so these dwell on the older forms and on the edges.

use super::*;
use crate::onnx::operators::{machine_learning, of_runtime, standard};

/// Runs a model on the inputs 1, 2, 3, and so on. Its outputs are written as `[1, 2] 3 4`.
fn check_at(opset: i64, input_shape: &[i64], nodes: &[&str], expected: &str) {
    let mut model = model(input_shape, nodes, &constants());
    model.opset_import[0].version = opset;
    let network = load(&model).unwrap_or_else(|e| panic!("{nodes:?}: {e}"));
    let point: Vec<_> = (1..=network.inputs()).map(|n| n as f64).collect();
    let mut values = outputs(&network, "", &point).into_iter();
    let mut words = Vec::new();
    for port in &network.labels.outputs {
        words.push(format!("{:?}", port.shape));
        words.extend(values.by_ref().take(port.size()).map(|value| value.to_string()));
    }
    assert_eq!(words.join(" "), expected, "{nodes:?}");
}

fn check(input_shape: &[i64], nodes: &[&str], expected: &str) {
    check_at(21, input_shape, nodes, expected);
}

#[test]
fn the_manual_lists_only_operators_that_exist() {
    let manual = include_str!("../../../docs/operators.md");
    let table = manual.split("## ").nth(1).unwrap().lines().filter(|row| row.starts_with("| `"));
    let names: Vec<_> = table.flat_map(|row| row.split('|').nth(1).unwrap().split(',')).collect();
    assert!(names.len() > 80);
    for name in names.iter().map(|name| name.trim_matches([' ', '`'])) {
        assert!(standard(name).or(machine_learning(name)).or(of_runtime(name)).is_some(), "{name}");
    }
}

#[test]
fn values_move() {
    check(&[2, 3], &["y = Transpose x"], "[3, 2] 1 4 2 5 3 6");
    check(&[2, 1], &["y = Concat x W x axis=-1"], "[2, 5] 1 1 2 3 1 2 4 5 6 2");
    check_at(1, &[2, 1], &["y = Concat x x"], "[2, 2] 1 1 2 2");
    check(&[5], &["a,y,z = Split x num_outputs=3"], "[2] 1 2 [2] 3 4 [1] 5");
    check_at(11, &[2, 2], &["y,z = Split x axis=1"], "[2, 1] 1 3 [2, 1] 2 4");
    check_at(11, &[3], &["y,z = Split x split=1,2"], "[1] 1 [2] 2 3");
    check(&[5], &["y = Slice x [-1] [-9223372036854775808] [0] [-2]"], "[3] 5 3 1");
    check(&[5], &["y = Slice x [1] [9223372036854775807] _ [9223372036854775807]"], "[1] 2");
    check_at(9, &[2, 3], &["y = Slice x starts=1, ends=99, axes=1,"], "[2, 2] 2 3 5 6");
    check(&[2, 3], &["y = Gather x [-1,0] axis=1"], "[2, 2] 3 1 6 4");
    check(&[1, 3], &["y = ai.onnx.ml.ArrayFeatureExtractor x [2,0]"], "[1, 2] 3 1");
    check(&[2, 3], &["i = Reshape [2,-3] [2,1]", "y = GatherND x i batch_dims=1"], "[2] 3 4");
    check(&[2, 1], &["y = Expand x [1,2]"], "[2, 2] 1 1 2 2");
    check(&[1, 2], &["y = Tile x [2,2]"], "[2, 4] 1 2 1 2 1 2 1 2");
    check_at(1, &[1, 2], &["y = Tile x [2.0] [0.0]"], "[2, 2] 1 2 1 2");
}

#[test]
fn padding_takes_every_mode_and_may_crop() {
    check(&[3], &["y = Pad x [1,-1] half"], "[3] 0.5 1 2");
    check(&[3], &["y = Pad x [5,1] mode=reflect"], "[9] 2 1 2 3 2 1 2 3 2");
    check(&[3], &["y = Pad x [-1,3] mode=wrap"], "[5] 2 3 2 3 2");
    check(&[2, 1], &["y = Pad x [1,0] _ [-2] mode=edge"], "[3, 1] 1 1 2");
    check_at(2, &[1, 1], &["y = Pad x pads=0,1,1,0 value=7.0"], "[2, 2] 7 1 7 7");
    check_at(1, &[1], &["y = Pad x paddings=1,1"], "[3] 0 1 0");
}

#[test]
fn shapes_are_worked_out_in_integers() {
    let half = ["s = Shape x", "n = ReduceProd s", "h = Div n [2]", "m = Mod [-7] h"];
    check(
        &[2, 3],
        &[&half[..], &["t = Concat h m axis=0", "y = Reshape x t"]].concat(),
        "[3, 2] 1 2 3 4 5 6",
    );
    let expand = ["o = ConstantOfShape [2]", "i = Cast o to=7", "e = Equal [-1,2] [-1]"];
    let widths = ["u = Add i [1]", "w = Where e u [-1,2]", "y = Expand x w"];
    check(&[1, 1], &[expand, widths].concat(), "[1, 2] 1 1");
    check(
        &[4],
        &["n = Size x", "r = Range [3] [-1] [-2]", "k = Sub r n", "y = Gather x k"],
        "[2] 4 2",
    );
    check(&[1], &["r = Range [0.5] [1.6] [0.5]", "y = Mul x r"], "[3] 0.5 1 1.5");
    check_at(1, &[1], &["c = Cast [16777217] to=FLOAT", "y = Mul x c"], "[1] 16777216");
}

#[test]
fn a_branch_on_shapes_is_taken() {
    let branch = |text| Graph {
        node: vec![node(text)],
        output: vec![declare("inner", Element::Fp32, [])],
        ..Graph::default()
    };
    for (length, expected) in [(1, [-1.0].as_slice()), (2, &[1.0, 4.0])] {
        let nodes = ["s = Shape x", "c = Equal s [1]", "y = If c"];
        let mut model = model(&[length], &nodes, &[]);
        let nodes = &mut graph_of(&mut model).node;
        for (name, text) in
            [("then_branch", "inner = Identity n"), ("else_branch", "inner = Mul x x")]
        {
            let g = Some(branch(text).into());
            nodes[2].attribute.push(Attribute { name: name.into(), g, ..Attribute::default() });
        }
        nodes.push(node("n = Neg x"));
        assert_eq!(outputs(&load(&model).unwrap(), "", &[1.0, 2.0][..length as usize]), expected);
    }
}

#[test]
fn values_are_combined_and_compared() {
    check(&[3], &["y = Sum x b half"], "[3] 8.5 10.5 12.5");
    check(&[2], &["y = Div half x"], "[2] 0.5 0.25");
    check_at(6, &[1, 2, 2], &["n = Neg x", "y = PRelu n pair"], "[1, 2, 2] -7 -14 -24 -32");
    check_at(7, &[1, 2, 2], &["n = Neg x", "y = PRelu n pair"], "[1, 2, 2] -7 -16 -21 -32");
    check_at(6, &[3], &["y = Clip x min=1.5"], "[3] 1.5 2 3");
    check(&[3], &["y = Clip x [2.5] [1.5]"], "[3] 1.5 1.5 1.5");
    check(&[3], &["y = Pow x [2,0,2]"], "[3] 1 1 9");
    let between = ["a = Greater x [1.0]", "c = GreaterOrEqual x [3.0]", "n = Not c", "k = And a n"];
    check(&[3], &[&between[..], &["y = Where k b x"]].concat(), "[3] 1 8 3");
    check(&[3], &["d = Sub x [2.0]", "t = Cast d to=9", "y = Cast t to=1"], "[3] 1 0 1");
    check(&[1, 2], &["y = ai.onnx.ml.Scaler x offset=0.5,1.0 scale=4.0,"], "[1, 2] 2 4");
    check(&[2], &["m = Add x [0.0,-inf]", "y = Softmax m"], "[2] 1 0");
}

#[test]
fn matrices_multiply_in_batches() {
    check(&[2, 2], &["y = MatMul x W"], "[2, 3] 9 12 15 19 26 33");
    check(&[2, 2], &["y = MatMul Wt x"], "[3, 2] 13 18 17 24 21 30");
    check(&[2, 2], &["y = MatMul x x"], "[2, 2] 7 10 15 22");
    check(&[3, 1, 2], &["K = Reshape W [3,2,1]", "y = MatMul x K"], "[3, 1, 1] 5 25 61");
    check(&[2], &["K = Reshape W [3,2,1]", "y = MatMul x K"], "[3, 1] 5 11 17");
    check(&[2, 2], &["y = Gemm x W W"], "[2, 3] 10 14 18 23 31 39");
    check(&[2, 2], &["y = Gemm x W b alpha=2.0 beta=-1.0"], "[2, 3] 11 16 21 31 44 57");
    check(&[1, 1], &["y = Gemm x x x alpha=3.0 beta=0.5"], "[1, 1] 3.5");
    check_at(29, &[2, 1, 2], &["y = Gemm x W b"], "[2, 1, 3] 16 20 24 26 34 42");
}

#[test]
fn windows_slide() {
    let kernel = "K = Reshape [1.0,10.0] [1,1,2]";
    let conv = |node, expected| check(&[1, 1, 3], &[kernel, node], expected);
    conv("y = Conv x K auto_pad=SAME_UPPER", "[1, 1, 3] 21 32 3");
    conv("y = Conv x K auto_pad=SAME_LOWER", "[1, 1, 3] 10 21 32");
    conv("y = Conv x K dilations=2, pads=1,0", "[1, 1, 2] 20 31");
    conv("y = ConvTranspose x K strides=2, output_padding=1,", "[1, 1, 7] 1 10 2 20 3 30 0");
    conv("y = ConvTranspose x K output_shape=3,", "[1, 1, 3] 12 23 30");
    check(&[1, 2, 3], &["K = Reshape W [2,1,3]", "y = Conv x K group=2"], "[1, 2, 1] 14 77");
    let pool = |node, expected| check(&[1, 1, 4], &["n = Neg x", node], expected);
    pool("y = MaxPool n kernel_shape=2, pads=1,1 strides=2,", "[1, 1, 3] -1 -2 -4");
    pool("y = AveragePool n kernel_shape=2, pads=1,1 strides=2,", "[1, 1, 3] -1 -2.5 -4");
    pool(
        "y = AveragePool n kernel_shape=2, pads=1,0 strides=2, count_include_pad=1 ceil_mode=1",
        "[1, 1, 3] -0.5 -2.5 -4",
    );
    pool("y = GlobalAveragePool n", "[1, 1, 1] -2.5");
}

#[test]
fn axes_are_reduced_and_normalized() {
    check_at(11, &[2, 2], &["y = ReduceSum x axes=0, keepdims=0"], "[2] 4 6");
    check(&[2, 2], &["y = ReduceMax x [-1]"], "[2, 1] 2 4");
    check(&[2], &["y = ReduceMean x [] noop_with_empty_axes=1"], "[2] 1 2");
    let level = "z = Sub x x";
    check_at(12, &[1, 2, 2], &[level, "y = Softmax z"], "[1, 2, 2] 0.25 0.25 0.25 0.25");
    check_at(13, &[1, 2, 2], &[level, "y = Softmax z axis=1"], "[1, 2, 2] 0.5 0.5 0.5 0.5");
    let norm = "y,m,r = LayerNormalization x pair half epsilon=0.0";
    check(&[1, 2], &[norm], "[1, 2] -6.5 8.5 [1, 1] 1.5 [1, 1] 2");
    let norm = "y = BatchNormalization x [2.0,6.0] pair [1.0,3.0] [3.0,8.0] epsilon=1.0";
    check(&[1, 2, 2], &[norm], "[1, 2, 2] 7 8 8 10");
    check(&[1, 2], &[norm], "[1, 2] 7 6");
}
