//! For each error term, a box on which that term alone is most of the error. The planes are checked
//! at every point, so leaving the term out fails its test. So does making it far too large.

use super::{Boxed, Tightening, run, whole};
use crate::model::Network;
use crate::number::enclosure::Interval;
use crate::number::{Arithmetic, Extent, Format, Rational, Value};

/// Checks the first output on all values of `grid` within `sides`, and that the planes are no
/// further apart than 2^`width`.
fn check_on(grid: &str, arithmetic: &str, network: &str, sides: &[[f64; 2]], width: i32) {
    let (grid, arithmetic): (Format, Arithmetic) =
        (grid.parse().unwrap(), arithmetic.parse().unwrap());
    let values = |&[lo, hi]: &[f64; 2]| {
        let steps = grid.steps(lo.into(), hi.into()).unwrap();
        Vec::from_iter((0..=steps).map(|step| grid.advance(lo.into(), step)))
    };
    let program = whole(&Network::from_json(network).unwrap(), Some(arithmetic));
    let mut boxed = Boxed::new(&Vec::from_iter(sides.iter().map(values)), grid);
    let output = boxed.add(&program, false, Tightening::All).1[0];
    let truth = |point: &[Value]| vec![run(&program.program, point).0[0].to_rational()];
    let found = boxed.check(output, truth, &|| network.to_owned());
    assert!(found <= 2f64.powi(width) * 1.01, "the planes are {found} apart");
}

/// One neuron, on the values of its own format.
fn check(arithmetic: &str, weights: &str, bias: &str, sides: &[[f64; 2]], width: i32) {
    check_on(
        arithmetic.split('+').next().unwrap(),
        arithmetic,
        &neuron("none", weights, bias),
        sides,
        width,
    );
}

fn neuron(activation: &str, weights: &str, bias: &str) -> String {
    let inputs = weights.split(',').count();
    format!(
        r#"{{"version": 1, "inputs": {inputs}, "layers": [
        {{"activation": "{activation}", "neurons": [{{"weights": [{weights}], "bias": {bias}}}]}}]}}"#
    )
}

/// One node of a graph on two inputs, given by the fields after its name.
fn node(fields: &str) -> String {
    format!(
        r#"{{"version": 2, "inputs": [{{"name": "x", "shape": [2]}}],
        "nodes": [{{"name": "y", {fields}}}], "outputs": [{{"values": "y"}}]}}"#
    )
}

const UNIT: [f64; 2] = [1.0, 1.25];

#[test]
fn a_product_is_rounded() {
    check("p6q5", "1.25", "0", &[UNIT], -6);
    check("p6q5+fma", "1.25", "0", &[UNIT], -6);
}

#[test]
fn a_sum_is_rounded() {
    check("p6q5", "1, 0.25", "0", &[UNIT, UNIT], -6);
    check("p6q5+fma", "1, 0.3125", "0", &[UNIT, UNIT], -5);
    check("p6q5+order=pairwise", "1, 0.25", "0", &[UNIT, UNIT], -6);
    check("p6q5+order=pairwise", "8, 1, 1", "0", &[UNIT, [0.0; 2], UNIT], -3);
}

#[test]
fn a_bias_is_rounded_in() {
    check("p6q5", "1", "8", &[UNIT], -3);
    check("p6q5+order=bias-first", "1", "8", &[UNIT], -3);
    check("p6q5+order=pairwise", "1", "8", &[UNIT], -3);
}

#[test]
fn a_small_addend_may_be_lost_whole() {
    // The product is just too large to be dropped, and smaller than half a last place above 2.
    check("p6q5", "1, 0.0078125", "0", &[[1.5, 2.5], UNIT], -5);
}

#[test]
fn a_directed_mode_errs_by_a_whole_place() {
    for mode in ["zero", "up", "down", "odd"] {
        check(&format!("p6q5+round={mode}"), "1", "8", &[UNIT], -2);
    }
    // That holds however small the addend is.
    check("p6q5+round=up", "1, 0.0078125", "0", &[[1.5, 2.5], UNIT], -4);
}

#[test]
fn a_product_underflows() {
    check("p6q3", "0.0625", "0", &[[1.0, 2.0]], -8);
    check("p6q3+round=up", "0.0625", "0", &[[1.0, 2.0]], -7);
}

#[test]
fn a_subnormal_is_flushed() {
    check("p6q3+ftz", "0.25", "0", &[[0.5, 2.0]], -1);
    // Flushing takes more than the product that is added.
    check("p6q3+ftz+fma+order=bias-first", "-0.25", "0.3125", &[[0.25, 0.5]], -1);
    check("p6q3+ftz", "1", "-1", &[[1.0, 2.0]], 0);
}

#[test]
fn saturation_is_no_rounding_error() {
    check("e4m3fn+sat", "2", "0", &[[128.0, 448.0]], 8);
    check("e4m3fn+round=zero", "1", "256", &[[128.0, 448.0]], 7);
}

#[test]
fn an_accumulator_is_rounded_again() {
    check("p6q5+acc=fp32", "1.25", "0", &[UNIT], -6);
}

#[test]
fn a_narrow_accumulator_rounds_what_it_is_given() {
    check("p6q5+acc=p3q5", "1", "0", &[UNIT], -3);
    check("p6q5+acc=p3q5", "0.001953125", "1.046875", &[[1.0, 16.0]], -2);
}

#[test]
fn an_input_is_rounded_from_a_finer_grid() {
    check_on("p9q5", "p6q5", &neuron("none", "1", "0"), &[UNIT], -6);
}

#[test]
fn a_function_is_rounded_after_it_is_applied() {
    check_on("p6q5", "p6q5", &neuron("sigmoid", "1", "0"), &[[0.0625, 0.25]], -6);
}

#[test]
fn an_operation_on_two_values_is_rounded() {
    let narrow = [1.0, 1.0625];
    for (operator, sides, width) in [
        ("add", [UNIT, [8.0, 9.0]], -3),
        ("mul", [narrow, [1.5, 1.5625]], -5),
        ("div", [[1.5, 1.5625], narrow], -5),
    ] {
        let fields = format!(r#""op": "{operator}", "reads": ["x[0]", "x[1]"]"#);
        check_on("p6q5", "p6q5", &node(&fields), &sides, width);
    }
}

#[test]
fn a_cast_is_rounded() {
    let fields = r#""op": "cast", "type": "e4m3fn", "reads": ["x[0]"]"#;
    check_on("p6q5", "p6q5", &node(fields), &[[1.0, 1.875], [1.0, 1.0]], -3);
}

#[test]
fn a_tensor_core_cuts_each_term() {
    // Beside products of 2^15 that cancel, the third is cut to a multiple of 4.
    check("e4m3fn+unit=h100", "256, -256, 1", "0", &[[128.0; 2], [128.0; 2], [1.0, 15.0]], 5);
}

#[test]
fn a_format_still_rounds_where_f64_underflows() {
    let tiny = 2f64.powi(-1000) * 2f64.powi(-40);
    let sides = [[tiny, 1.875 * tiny], [tiny / 16.0, 1.875 * tiny / 16.0]];
    check_on("p3q15", "p3q15", &node(r#""op": "add", "reads": ["x[0]", "x[1]"]"#), &sides, -490);
}

#[test]
fn an_accumulator_flushes_a_lone_term_in_any_order() {
    // The lowest normal values of the format are subnormal in fp16.
    let sum = node(r#""op": "reduce_sum", "length": 2, "reads": ["x"]"#);
    let sides = [[2f64.powi(-15), 2f64.powi(-14)], [0.0; 2]];
    check_on("e5m2fnuz", "e5m2fnuz+ftz+acc=fp16+order=any", &sum, &sides, -10);
}

#[test]
fn a_block_scale_rounds_and_saturates() {
    let element = "e2m1fn+sat".parse::<Arithmetic>().unwrap().nearest();
    for (values, width) in [([4.0, 5.0, 6.0], 2.0), ([6.0, 7.0, 7.875], 3.75)] {
        let mut boxed = Boxed::new(&[values.map(Value::from).into()], Format::FP16);
        let snapped = boxed.relaxation.snap(0, Extent::of(Value::ONE), element);
        let truth = |point: &[Value]| vec![element.snap(point[0], Value::ONE).to_rational()];
        assert!(boxed.check(snapped, truth, &String::new) <= width * 1.01);
    }
}

#[test]
fn the_backward_pass_allows_for_its_own_rounding() {
    // 1 + 2^-60 rounds to 1 as the two coefficients of the input are added.
    let mut boxed = Boxed::new(&[vec![Value::ONE, Value::from(2.0)]], Format::FP16);
    let weights = [1.0, 2f64.powi(-60)].map(|weight| (0, Interval::point(weight)));
    let sum = boxed.relaxation.affine(&weights, Interval::point(0.0));
    let factor = Rational::ONE + Value::power_of_two(-60).to_rational();
    boxed.check(sum, |point| vec![point[0].to_rational() * &factor], &String::new);
}
