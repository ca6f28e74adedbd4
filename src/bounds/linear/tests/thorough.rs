//! Tuned lines and split operands, against the reference engine at every point of a box.

use fastrand::Rng;

use super::{Boxed, NodeId, Tightening, check_box, random_side, whole};
use crate::model::{Activation, random};
use crate::number::{Format, Value};

fn side(first: f64) -> Vec<Value> {
    (0..9).map(|k| Value::from(first + f64::from(k) / 4.0)).collect()
}

#[test]
fn thorough_ranges_hold_on_random_graphs_under_every_modifier() {
    let mut closer = 0;
    for (seed, arithmetic) in random::arithmetics().enumerate() {
        let (mut rng, grid) = (Rng::with_seed(seed as u64), arithmetic.format());
        for draw in [random::chain, random::graph, random::graph] {
            let network = draw(&mut rng, arithmetic, 2, 2);
            let sides = [(); 2].map(|()| random_side(&mut rng, grid, 6));
            closer += check_box(sides, &mut rng, &network, grid, |boxed| boxed.thorough(4));
        }
    }
    assert!(closer > 10, "{closer}");
}

/// With small rounding errors and many splits, the ranges are all but exact.
#[test]
fn thorough_ranges_hold_where_they_are_tight() {
    let mut rng = Rng::with_seed(3);
    for activation in [Activation::Relu, Activation::Sigmoid, Activation::Tanh] {
        for name in ["p19q8", "p9q5", "fp32+quant=int8/tensor"] {
            let network = random::dense(&mut rng, name.parse().unwrap(), &[2, 4, 4, 1], activation);
            let network = random::calibrated(&mut rng, network.clone());
            let sides = [side(-1.0), side(-1.0)];
            check_box(sides, &mut rng, &network, Format::FP16, |boxed| boxed.thorough(32));
        }
    }
}

#[test]
fn each_degree_of_thoroughness_narrows_a_deep_network_further() {
    for activation in [Activation::Relu, Activation::Sigmoid] {
        let widths = [4, 8, 8, 8, 1];
        let network =
            random::dense(&mut Rng::with_seed(1), Format::FP32.into(), &widths, activation);
        let width = |halves: Option<usize>| {
            let boxed = Boxed::new(&vec![side(-1.0); 4], Format::FP32);
            let mut boxed = halves.into_iter().fold(boxed, Boxed::thorough);
            let output: NodeId = boxed.add(&whole(&network, None), false, Tightening::Bending).1[0];
            boxed.relaxation.tighten([output]);
            boxed.relaxation.tighten_thoroughly(vec![output], false);
            boxed.relaxation.range(output).hi - boxed.relaxation.range(output).lo
        };
        let [plain, tuned, split] = [None, Some(0), Some(64)].map(width);
        assert!(split < 0.97 * tuned && tuned < 0.9 * plain, "{plain}, {tuned}, {split}");
    }
}
