//! Numbers at and beyond the ends of the range of `f64`, which planes are worked out in.

use fastrand::Rng;

use super::{Boxed, whole};
use crate::bounds::linear::Tightening;
use crate::bounds::linear::has_bias_below_fp64;
use crate::bounds::tests::run;
use crate::model::Network;
use crate::number::{Format, Value};

/// Checks the planes of `gain`·(`weight`·x + `bias`)·b·b, where b is 2^390·x. The factors make
/// the least loss in the first sum visible. Returns whether there were planes, and whether the bias
/// is one that `f64` loses.
fn check(format: &str, [weight, bias, gain]: [&str; 3]) -> [bool; 2] {
    let text = format!(
        r#"{{"version": 2, "format": "{format}", "inputs": [{{"name": "x", "shape": [1]}}],
        "nodes": [
        {{"name": "a", "op": "layer", "reads": ["x"],
            "neurons": [{{"weights": ["{weight}"], "bias": "{bias}"}}]}},
        {{"name": "g", "op": "layer", "reads": ["a"], "neurons": [{{"weights": ["{gain}"]}}]}},
        {{"name": "b", "op": "layer", "reads": ["x"], "neurons": [{{"weights": ["0x1p390"]}}]}},
        {{"name": "c", "op": "mul", "reads": ["a", "b"]}},
        {{"name": "d", "op": "mul", "reads": ["c", "b"]}},
        {{"name": "e", "op": "mul", "reads": ["g", "b"]}}],
        "outputs": [{{"values": "d e"}}]}}"#
    );
    let shortened = whole(&Network::from_json(&text).unwrap(), None);
    let side = Vec::from_iter((0..5).map(|k| Value::from(1.0 + f64::from(k) / 64.0)));
    let mut boxed = Boxed::new(&[side], Format::FP16);
    let (_, outputs) = boxed.add(&shortened, false, Tightening::All);
    let mut has_planes = false;
    for (k, node) in outputs.into_iter().enumerate() {
        if boxed.relaxation.is_usable(node) {
            let truth = |point: &[Value]| vec![run(&shortened.program, point).0[k].to_rational()];
            boxed.check(node, truth, &|| text.clone());
            has_planes = true;
        }
    }
    [has_planes, has_bias_below_fp64(&shortened.program)]
}

#[test]
fn a_bias_that_underflows_still_counts() {
    for format in ["fp128", "p23"] {
        for bias in ["0x1p-1076", "-0x1p-1076", "0x1p-1075", "0x1.4p-1074", "0x1.8p-1074"] {
            assert_eq!(check(format, ["0", bias, "1"]), [true, true]);
        }
        for bias in ["0", "0x1p-1074", "0.1"] {
            assert_eq!(check(format, ["0", bias, "1"]), [true, false]);
        }
    }
}

#[test]
fn planes_hold_for_parameters_of_any_size_and_length() {
    let (mut rng, mut checked) = (Rng::with_seed(4), 0);
    for _ in 0..600 {
        let numbers = [(); 3].map(|()| {
            let exponent = rng.choice([-3000, -1076, -1060, -1022, -780, -390, 0, 390, 1024]);
            let (sign, bits) = (if rng.bool() { "-" } else { "" }, rng.u128(..1 << 112));
            match rng.u8(..4) {
                0 => "0".to_owned(),
                _ => format!("{sign}0x1.{bits:028x}p{}", exponent.unwrap() + rng.i32(-2..3)),
            }
        });
        let formats = ["fp128", "fp128+round=up", "fp128+fma", "fp128+order=bias-first", "p60"];
        let [has_planes, _] = check(rng.choice(formats).unwrap(), numbers.each_ref().map(|n| &**n));
        checked += usize::from(has_planes);
    }
    assert!(checked > 200, "{checked}");
}
