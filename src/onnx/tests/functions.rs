//! A model's own functions.

use super::*;
use crate::onnx::proto::Function;

/// A function of the domain `own`, from `a` and `b` to `r`.
fn function(name: &str, nodes: &[&str]) -> Function {
    Function {
        name: name.into(),
        domain: "own".into(),
        input: vec!["a".into(), "b".into()],
        output: vec!["r".into()],
        node: nodes.iter().map(|text| node(text)).collect(),
        opset_import: vec![OperatorSet { domain: String::new(), version: 17 }],
        ..Function::default()
    }
}

fn calling(shape: &[i64], nodes: &[&str], functions: Vec<Function>) -> Result<Network> {
    load(&Model { functions, ..model(shape, nodes, &constants()) })
}

#[test]
fn a_call_is_the_nodes_of_its_function() {
    // The function's `x` is not the model's.
    let block = function("Block", &["x = MatMul a b", "r = Relu x"]);
    let nodes = ["h = own.Block x W", "y = own.Block h Wt"];
    let called = calling(&[1, 2], &nodes, vec![block]).unwrap();
    let plain = ["m = MatMul x W", "h = Relu m", "n = MatMul h Wt", "y = Relu n"];
    assert_eq!(called, network(&[1, 2], &plain));
    assert_eq!(called.labels.nodes, ["h/x", "y/x"]);
    assert_eq!(called.labels.operators, ["MatMul+Relu"; 2]);
}

#[test]
fn attributes_and_missing_operands_pass_through_nested_calls() {
    let mut inner = function("Inner", &["l = LeakyRelu a alpha=@slope", "r = Clip l b"]);
    inner.attribute_proto = node("y = Inner slope=0.25").attribute;
    let outer = function("Outer", &["r = own.Inner a b slope=@leak"]);
    let at_minus_four = |call| {
        let network = calling(&[1], &[call], vec![inner.clone(), outer.clone()]).unwrap();
        outputs(&network, "", &[-4.0])[0]
    };
    assert_eq!(at_minus_four("y = own.Outer x leak=0.5"), -2.0);
    assert_eq!(at_minus_four("y = own.Outer x"), -1.0);
    assert_eq!(at_minus_four("y = own.Outer x half"), 0.5);
}

#[test]
fn a_function_may_not_take_the_place_of_an_operator() {
    let shadow = Function { domain: String::new(), ..function("Relu", &["r = Neg a"]) };
    assert_refused(calling(&[1], &["y = Relu x"], vec![shadow]), "a domain of its own");
}

#[test]
fn a_function_keeps_its_operator_set() {
    let mut old = function("Old", &["r = Softmax a"]);
    old.opset_import[0].version = 11;
    let network = calling(&[1, 2, 2], &["y = own.Old x"], vec![old]).unwrap();
    assert_eq!(outputs(&network, "", &[0.0; 4]), [0.25; 4]);
}

#[test]
fn calls_may_not_go_on_without_bound() {
    let call = |functions| calling(&[1], &["y = own.F0 x"], functions);
    let circle = vec![function("F0", &["r = own.F1 a"]), function("F1", &["r = own.F0 a"])];
    assert_refused(call(circle), "node `y` (F0): a function calls itself");
    let doubling = |k: usize| {
        let (first, second) = (format!("t = own.F{} a", k + 1), format!("r = own.F{} t", k + 1));
        function(&format!("F{k}"), &[&first, &second])
    };
    assert_refused(call((0..60).map(doubling).collect()), "too large");
    assert_refused(call(vec![function("F0", &["r = Det a"])]), "Det (node `y/r`)");
    assert_refused(call(vec![function("F0", &["r = Add a x"])]), "is missing");
    assert_refused(call(vec![doubling(0), doubling(0)]), "defined twice");
}
