//! Axes whose lengths a model leaves open.

use super::*;
use crate::error::Error;
use crate::model::axis_lengths;
use crate::onnx::budget::Budget;
use crate::onnx::import;
use crate::onnx::proto::Dimension;
use crate::watch::Watch;

/// A model whose input `x` is declared as in `batch,2,_`.
fn declaring(declared: &str, nodes: &[&str]) -> Model {
    let mut model = model(&[1], nodes, &constants());
    let axis = |text: &str| Dimension {
        dim_value: text.parse().ok(),
        dim_param: text.trim_matches(|c: char| c == '_' || c.is_ascii_digit()).into(),
    };
    let input = graph_of(&mut model).input[0].kind.as_mut().unwrap().tensor_type.as_mut().unwrap();
    input.shape.as_mut().unwrap().dim = declared.split(',').map(axis).collect();
    model
}

/// The shape of `x` as it is read, or else the refusal.
fn read(declared: &str, nodes: &[&str], lengths: &[(&str, usize)]) -> String {
    let bytes = declaring(declared, nodes).encode_to_vec();
    let lengths = axis_lengths(lengths.iter().copied()).unwrap();
    match crate::onnx::import(&bytes, Path::new("."), &lengths, &Watch::default()) {
        Ok(network) => format!("{:?}", network.labels.inputs[0].shape),
        Err(refusal) => refusal.to_string(),
    }
}

const EACH: &[&str] = &["y = MatMul x W"];

#[test]
fn only_the_batch_has_length_one_unasked() {
    assert_eq!(read("n,2", EACH, &[]), "[1, 2]");
    assert_eq!(read("_,2", EACH, &[]), "[1, 2]");
    assert_eq!(read("frames_dynamic_axes_a,2", EACH, &[]), "[1, 2]");
    assert_eq!(
        read("n,20000", &["g = Gather x [5,7] axis=1", "y = MatMul g W"], &[]),
        "[1, 20000]"
    );
    assert_eq!(read("3,BatchSize,2", EACH, &[]), "[3, 1, 2]");
    assert_eq!(read("n,2", &["r = Reshape x [1,2]", "y = ReduceSum r"], &[]), "[1, 2]");
    assert_eq!(read("n,2", &["y = Softmax x"], &[]), "[1, 2]");
    for (declared, flags) in [
        ("1,time,2", "--axis time=N,"),
        ("n,time,2", "--axis time=N,"),
        ("time,batch,2", "--axis time=N,"),
        ("SeqLen,2", "--axis SeqLen=N,"),
        ("_,_,width,2", "--axis x:1=N --axis width=N,"),
    ] {
        let refusal = read(declared, EACH, &[]);
        assert!(refusal.contains("input `x`") && refusal.contains(flags), "{refusal}");
    }
}

#[test]
fn a_first_axis_is_no_batch_if_its_entries_meet_or_fare_differently() {
    let (length, row) = ("n = Shape x end=1", "t = Transpose x");
    for nodes in [
        &["y = ReduceSum x"][..],
        &["y = Softmax x axis=0"],
        &[row, "y = MatMul x t"],
        &[length, "c = Cast n to=1", "y = Mul x c"],
        // A positional encoding, whose table has three rows.
        &[length, "p = Slice Wt [0] n [0]", "y = Add x p"],
        // Only values that are 40 places apart meet here, and next only those 100 apart.
        &[length, "p = Pad x [40,0,0,0]", "s = Slice p [0] n [0]", "y = Add x s"],
        &[
            row,
            "u = Unsqueeze t [0]",
            "K = Reshape W [1,2,3]",
            "y = Conv u K dilations=100, pads=200,0",
        ],
    ] {
        let refusal = read("t,2", nodes, &[]);
        assert!(refusal.contains("no batch") && refusal.contains("--axis t=N"), "{refusal}");
        assert_eq!(read("t,2", nodes, &[("t", 1)]), "[1, 2]");
    }
}

/// A batch of two would pass a model whose entries meet only from further apart.
#[test]
fn a_lack_of_memory_does_not_shorten_the_batch_that_is_tried() {
    let (model, watch) = (declaring("t,2", EACH), &Watch::default());
    let read = |entries| {
        let lengths = axis_lengths((entries > 1).then_some(("t", entries))).unwrap();
        let data = crate::onnx::external::ExternalData::new(Path::new("."), watch);
        import::read(&model, Budget::new(1000, watch), &data, lengths)
    };
    let up_to_two =
        |entries| if entries > 2 { Err(Error::lack_of_memory("")) } else { read(entries) };
    let single = read(1).unwrap();
    assert!(single.check_batches(watch, read).is_ok());
    assert!(single.check_batches(watch, up_to_two).unwrap_err().is_lack_of_memory());
}

#[test]
fn a_length_is_given_by_name_or_by_place() {
    assert_eq!(read("n,time,2", EACH, &[("time", 5)]), "[1, 5, 2]");
    assert_eq!(read("n,time,2", EACH, &[("time", 5), ("n", 3)]), "[3, 5, 2]");
    assert_eq!(read("_,_,2", EACH, &[("x:1", 4)]), "[1, 4, 2]");
    assert_eq!(read("n,n,2", EACH, &[("n", 3), ("x:0", 1)]), "[1, 3, 2]");
    assert_eq!(read("1,n", &["y = Add x pair"], &[("n", 2)]), "[1, 2]");
}
