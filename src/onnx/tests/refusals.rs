//! Bad models.

use super::exports::{round_trip, varied};
use super::*;
use crate::corrupt;

fn check(input_shape: &[i64], nodes: &[&str], expected: &str) {
    match load(&model(input_shape, nodes, &constants())) {
        Ok(_) => panic!("{nodes:?} was accepted"),
        Err(error) => assert!(error.to_string().contains(expected), "{nodes:?}: {error}"),
    }
}

#[test]
fn all_unsupported_operators_are_named_at_once() {
    let nodes = ["h = Hardmax x", "d = Det h", "e = Det d", "unread = Tan e", "y = acme.Relu e"];
    let all = "Det (node `d`, and 1 more), Hardmax (node `h`), acme.Relu (node `y`);";
    check(&[2], &nodes, all);
}

#[test]
fn a_broken_graph_is_refused_by_node() {
    check(
        &[2],
        &["a = Add x c", "c = Relu a", "y = Exp c"],
        "node `a` (Add): it depends on its own",
    );
    check(&[2], &["y = Add x y"], "cycle");
    check(&[2], &["y = Relu z"], "node `y` (Relu): `z` is missing");
    check(&[2], &["y = Add x"], "operand 1 is missing");
    check(&[2], &["y = Relu x x"], "takes at most 1");
    check(&[2], &["r = Relu x", "r = Tanh r"], "`r` is already taken");
    check(&[2], &["b = Relu x"], "`b` is already taken");
    check(&[2], &["y = Identity b"], "does not depend on the input");
    check(&[2], &["y = Add x short"], "tensor `short`: shape [2] needs 2 values");
}

#[test]
fn an_unclear_meaning_is_refused() {
    let pool = "y = MaxPool x kernel_shape=2, strides=2, ceil_mode=1 auto_pad=VALID";
    check(&[1, 1, 5], &[pool], "runtimes disagree");
    check(&[2], &["y = Relu x slope=1"], "attribute `slope`");
    check(&[1, 2], &["y = Gemm x W alpha=2"], "`alpha` has the wrong type");
    check(&[2], &["y = Gelu x approximate=fast"], "must be one of none, tanh");
    check(&[2], &["y = Celu x alpha=0.0"], "`alpha` is 0");
    check(&[2], &["y = Dropout x half one"], "training mode");
    check(&[1, 2], &["y = BatchNormalization x pair pair pair pair training_mode=1"], "training");
    check(&[1, 1, 2], &["y,at = MaxPool x kernel_shape=2,"], "result 1, `at`, is not supported");
    check(&[1, 1, 2], &["y = MaxPool x kernel_shape=2, pads=1,0 auto_pad=VALID"], "unclear");
    check(&[1, 0], &["y = Add x pair"], "may not be a batch");
    check(&[0, 0], &["y = Relu x"], "only its batch");
}

#[test]
fn what_must_be_a_finite_constant_is_checked() {
    check(&[2], &["y = Add x nan"], "nan is not a finite number");
    check(&[2], &["p = MatMul x pair", "y = Add p [-inf]"], "inf is not a finite number");
    check(&[2], &["y = Add x one"], "a parameter is int64");
    check(&[2], &["y = Pow x x"], "exponent depends on the input");
    check(&[2], &["y = Pow x [inf]"], "must be finite");
    check(&[1, 1, 2], &["y = Conv x x"], "depends on the input");
    check(&[2], &["i = Cast x to=7", "y = Gather b i"], "integers must be constants");
    check(&[2], &["c = Less x half", "i = Cast c to=7", "y = Add i i"], "computes in int64");
    check(&[2], &["h = Cast x to=10", "y = Add h x"], "fp16 and fp32");
    check(&[2], &["n = Div one [0]", "y = Tile x n"], "divides by zero");
}

#[test]
fn shapes_must_fit() {
    check(&[3], &["y = MatMul x W"], "can't be multiplied");
    check(&[1, 2], &["y = Gemm x W column"], "does not broadcast");
    check(&[2], &["y = Add x b"], "do not broadcast");
    check(&[2], &["y = Reshape x [3]"], "can't become [3]");
    check(&[2, 2], &["y = Concat x W axis=0"], "can't be joined");
    check(&[3], &["y,z = Split x"], "does not split");
    check(&[3], &["y = Gather x [3]"], "out of range");
    check(&[3], &["y = Slice x [0] [3] [0] [0]"], "step of 0");
    check(&[3], &["y = Pad x [-2,-2]"], "length -1");
    check(&[1, 2, 3], &["K = Reshape W [2,1,3]", "y = Conv x K"], "don't fit");
    check(&[1, 1, 2], &["K = Reshape W [2,1,3]", "y = Conv x K"], "does not fit");
    check(&[1, 1, 2], &["y = MaxPool x kernel_shape=1, pads=1,0"], "nothing but padding");
    check(&[1, 1, 2], &["y = MaxPool x kernel_shape=1, strides=0,"], "at least 1");
    check(&[2], &["y = LayerNormalization x W"], "do not broadcast");
}

#[test]
fn a_small_file_may_not_expand_to_a_huge_graph() {
    let too_large = |input_shape: &[i64], nodes: &[&str]| check(input_shape, nodes, "too large");
    too_large(&[1 << 20], &["y = Expand x [1000,1]"]);
    too_large(&[1 << 40, 1 << 40], &["y = Relu x"]);
    too_large(&[1 << 25], &["y = Relu x"]);
    too_large(&[2], &["y = Tile x [100000000]"]);
    too_large(&[2], &["y = Pad x [0,100000000]"]);
    too_large(&[2], &["y = Pad x [9223372036854775807,9223372036854775807]"]);
    too_large(&[20_000, 1], &["t = Transpose x", "y = Add x t"]);
    too_large(&[1000, 1000], &["y = MatMul x x"]);
    too_large(&[1], &["c = ConstantOfShape [30000,30000]", "y = Add x c"]);
    too_large(&[1], &["r = Range [0] [9223372036854775807] [1]", "y = Gather x r"]);
    too_large(&[1], &["c = ConstantOfShape [500000]", "e = Erf c", "y = Div x e"]);
    too_large(&[1, 1, 1], &["y = MaxPool x kernel_shape=30000, pads=29999,29999"]);
    too_large(&[1, 1, 2], &["K = Reshape W [1,2,3]", "y = ConvTranspose x K strides=500000000,"]);
}

#[test]
fn a_graph_that_is_cheap_to_import_may_not_be_vast_to_run() {
    let square = ["K = ConstantOfShape [500,500]", "y = MatMul x K"];
    check(&[500, 500], &square, "node `y`: the network would be too large, with 125000000 op");
    check(&[1], &["e = Expand x [300000]", "y = Softmax e"], "with 1200001 values");
    check(&[1], &["y = Expand x [2000000]"], "with 2000000 outputs");
    check(&[2_000_000], &["y = Gather x [0]"], "the inputs: the network would be too large");
}

#[test]
fn damage_gives_an_error_or_a_sound_network() {
    let scaled =
        ["s = Sub x pair", "T = Transpose Wt", "g = Gemm s T b beta=2.0", "y = Squeeze g axes=0,"];
    let image = [
        "p = Pad x [0,0,1,0,0,1] mode=reflect",
        "K = Reshape W [2,1,3]",
        "c = Conv p K pair group=2 strides=2, pads=1,1",
        "t = ConvTranspose c K strides=2,",
        "m = AveragePool t kernel_shape=2, pads=1,0",
        "u,v = Split m [3,4] axis=2",
        "s = Slice v [2] [-9] [2] [-1]",
        "n = LayerNormalization s b",
        "a = Softmax u",
        "y = Max n a half",
    ];
    let built = [(&[0, 2, 1][..], &VIEW[..]), (&[1, 2], &scaled), (&[1, 2, 3], &image)];
    let mut files =
        built.map(|(shape, nodes)| model(shape, nodes, &constants()).encode_to_vec()).to_vec();
    files.extend([EXAMPLE.into(), export(&varied()).unwrap()]);
    files.push(export(&network(&[1, 2, 3], &image)).unwrap());
    for file in files {
        for copy in corrupt::copies(&file, 5000) {
            if let Ok(network) = import(&copy, Path::new("absent")) {
                assert!(
                    copy == file || !file.starts_with(&copy),
                    "{} bytes were enough",
                    copy.len()
                );
                assert_eq!(round_trip(&network).unwrap().neurons(), network.neurons());
            }
        }
    }
}
