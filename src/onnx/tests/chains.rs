//! Models that are chains of layers.

use super::*;

fn check(input_shape: &[i64], nodes: &[&str], expected: &str) {
    let network = network(input_shape, nodes);
    assert!(network.is_chain(), "{nodes:?}");
    assert_eq!(shown(&network), expected, "{nodes:?}");
}

const AFFINE: &str = "None(1x0 4x1 +7, 2x0 5x1 +8, 3x0 6x1 +9)";
const LINEAR: &str = "None(1x0 4x1, 2x0 5x1, 3x0 6x1)";

#[test]
fn every_spelling_of_a_layer_reads_alike() {
    check(&[0, 2], &["y = Gemm x W b"], AFFINE);
    check(&[1, 2], &["y = Gemm x Wt b transB=1 alpha=1.0 beta=1.0"], AFFINE);
    check(&[2, 1], &["y = Gemm x W b transA=1"], AFFINE);
    check(&[1, 2], &["y = Gemm W x column transA=1 transB=1"], AFFINE);
    check(&[1, 1, 1, 2], &["y = Gemm x W b broadcast=1"], AFFINE);
    check(&[0, 1, 2], &["p = MatMul x W", "y = Add b p"], AFFINE);
    check(&[2], &["p = MatMul Wt x", "y = Add p b"], AFFINE);
    check(&[2, 1], &["p = MatMul Wt x", "q = Squeeze p", "y = Add q b"], AFFINE);
    check(&[2, 1], &["p = MatMul Wt x", "y = Add p b broadcast=1 axis=0"], AFFINE);
    check(&[0, 2], &["T = Transpose Wt perm=1,0", "p = MatMul x T", "y = Add p b"], AFFINE);
    check(
        &[1, 2, 1],
        &["f = Flatten x", "c = Cast f to=1", "d = Dropout c half", "y = Gemm d W b"],
        AFFINE,
    );
    check(&[0, 2, 1], &["r = Reshape x same", "i = Identity W", "y = Gemm r i b"], AFFINE);
    check(&[0, 2, 1], &VIEW, AFFINE);
    let sliced = ["s = Shape x", "n = Slice s starts=-9, ends=1,"];
    check(&[0, 2, 1], &[&sliced[..], &["u = Cast n to=6"], &VIEW[3..]].concat(), AFFINE);
}

#[test]
fn nothing_is_folded_into_weights() {
    check(&[2], &["y = Sub x pair"], "None(1x0 +-7, 1x1 +-8)");
    check(&[2], &["y = Sub half x"], "None(-1x0 +0.5, -1x1 +0.5)");
    check(&[1], &["y = Mul pair x"], "None(7x0, 8x0)");
    check(&[2, 1], &["y = Add x pair"], "None(1x0 +7, 1x0 +8, 1x1 +7, 1x1 +8)");
    check(
        &[2],
        &["p = MatMul x pair", "q = Add p half", "y = Add q half"],
        "None(7x0 8x1 +0.5) None(1x0 +0.5)",
    );
    check(
        &[2],
        &["p = MatMul x pair", "r = Sigmoid p", "y = Add r half"],
        "Sigmoid(7x0 8x1) None(1x0 +0.5)",
    );
    check(&[1, 2], &["y = Gemm x W alpha=2.0 beta=3.0"], &format!("{LINEAR} None(2x0, 2x1, 2x2)"));
    check(
        &[1, 2],
        &["y = Gemm x W half alpha=2.0 beta=3.0"],
        "None(1x0 4x1, 2x0 5x1, 3x0 6x1, +0.5, +0.5, +0.5) None(2x0 3x3, 2x1 3x4, 2x2 3x5)",
    );
}

#[test]
fn a_comparison_with_zero_is_the_step_activation() {
    let fires = ["p = MatMul x pair", "f = GreaterOrEqual p [0]"];
    check(&[2], &fires, "Step(7x0 8x1)");
    check(&[2], &[fires[0], fires[1], "y = Cast f to=10"], "Step(7x0 8x1)");
    check(&[2], &[fires[0], fires[1], "y = Cast f to=7"], "Step(7x0 8x1)");
}

#[test]
fn a_convolution_of_one_patch_is_a_dense_layer() {
    check(&[1, 1, 2], &["K = Reshape Wt [3,1,2]", "y = Conv x K b"], AFFINE);
}

#[test]
fn reading_a_products_shape_does_not_part_it_from_its_bias() {
    check(&[2], &["p = MatMul x W", "s = Shape p", "r = Reshape p s", "y = Add r b"], AFFINE);
}
