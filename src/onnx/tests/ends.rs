//! Codes as a model's inputs and outputs.

use super::quantized::{parameters, quantized};
use super::*;

fn taking(element: Element, shape: &[i64], nodes: &[&str]) -> Result<Network> {
    let mut model = model(shape, nodes, &parameters());
    let lengths = shape.iter().map(|&n| (n > 0).then_some(n));
    graph_of(&mut model).input = vec![declare("x", element, lengths)];
    load(&model)
}

#[test]
fn a_model_of_codes_is_the_same_as_one_that_quantizes_and_dequantizes_itself() {
    let bare = taking(Element::Int8, &[0, 2], &["y = QLinearMatMul x s z W ws z0 ys z"]).unwrap();
    let wrapped = [
        "q = QuantizeLinear x s z",
        "r = QLinearMatMul q s z W ws z0 ys z",
        "y = DequantizeLinear r ys z",
    ];
    assert_eq!(bare, quantized(&[0, 2], &wrapped).unwrap());
    assert_eq!([&*bare.labels.inputs[0].element, &bare.labels.outputs[0].element], ["fp32"; 2]);
    assert_eq!(bare.notices().len(), 2);
}

#[test]
fn a_scale_reaches_the_ends_through_moves_and_pooling() {
    let reads = [
        "t = Transpose x perm=0,2,1",
        "p = MaxPool t kernel_shape=2,",
        "y = DequantizeLinear p each zs",
    ];
    let network = taking(Element::Uint8, &[1, 2, 2], &reads).unwrap();
    assert_eq!(kept_outputs(&network, "", &[0.3, 3.0, -9.0, 2.9]), [0.5, 4.0]);
    let gives =
        ["q = QuantizeLinear x s z", "p = MaxPool q kernel_shape=2,", "y = Pad p [0,0,1,0,0,0] z"];
    let network = quantized(&[1, 1, 2], &gives).unwrap();
    assert_eq!(kept_outputs(&network, "", &[0.3, 1.3]), [0.0, 1.5]);
}

#[test]
fn dynamic_codes_borrow_no_scale() {
    let both =
        ["d,ds,dz = DynamicQuantizeLinear x", "q = QuantizeLinear x s", "y = Concat d q axis=0"];
    assert_eq!(kept_outputs(&quantized(&[1], &both).unwrap(), "", &[2.0]), [255.0, 2.0]);
}

#[test]
fn narrow_floats_are_codes_only_where_they_have_a_scale() {
    let scaled = ["d = DequantizeLinear x s f8", "y = QuantizeLinear d s f8"];
    assert_eq!(outputs(&taking(Element::E4m3fn, &[1], &scaled).unwrap(), "", &[300.0]), [224.0]);
    let plain = taking(Element::E4m3fn, &[1], &["y = Identity x"]).unwrap();
    assert_eq!(outputs(&plain, "", &[300.0]), [288.0]);
}

#[test]
fn an_input_of_integers_needs_one_scale() {
    assert_refused(taking(Element::Uint8, &[2], &["y = Cast x to=1"]), "uint8, and has no scale");
    assert_refused(taking(Element::Int64, &[2], &["y = Cast x to=1"]), "floating-point inputs");
    let twice = ["a = DequantizeLinear x s z", "c = DequantizeLinear x ws z", "y = Add a c"];
    assert_refused(taking(Element::Int8, &[2], &twice), "no one scale");
}
