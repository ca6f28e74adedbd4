//! How far outputs stray from the corners of a box, against every point of the box.

use std::sync::Arc;

use fastrand::Rng;

use crate::bounds::Shortened;
use crate::engine::reference::Machine;
use crate::model::{Network, random};
use crate::number::{Arithmetic, Extent, Format, Value};
use crate::program::Program;
use crate::watch::Watch;

/// For each output, the bound, and the most that it really strays in any box of `steps` steps a side.
/// The tile is the values of `grid` from `first`, with `boxes` boxes a side.
fn bound_and_truth(
    program: Program,
    (grid, first): (Format, [Value; 2]),
    [boxes, steps]: [usize; 2],
) -> Vec<[f64; 2]> {
    let length = boxes * steps + 1;
    let axes = first.map(|lo| Vec::from_iter((0..length).map(|k| grid.advance(lo, k as u128))));
    let tile = axes.each_ref().map(|axis| Extent::between(axis[0], axis[length - 1]));
    let widths = axes.each_ref().map(|axis| {
        let width = |k: usize| axis[(k + 1) * steps].to_f64() - axis[k * steps].to_f64();
        (0..boxes).map(width).fold(0.0, f64::max)
    });
    let program = Arc::new(program);
    let bounds = Shortened::whole(&program)
        .strays((&tile, grid), &widths, &Vec::from_iter(0..program.outputs()), &Watch::default())
        .unwrap();

    let mut machine = Machine::new(&program);
    let outputs = Vec::from_iter((0..length * length).map(|k| {
        machine.run_untraced(&[axes[0][k / length], axes[1][k % length]]);
        Vec::from_iter(machine.outputs().map(Value::to_f64))
    }));
    let truth = |output: usize| {
        let stray_in = |index: usize| {
            let start = (index / boxes * length + index % boxes) * steps;
            let at = |i: usize, j: usize| outputs[start + i * length + j][output];
            let corners = [at(0, 0), at(0, steps), at(steps, 0), at(steps, steps)];
            let [lo, hi] =
                [f64::min, f64::max].map(|end| corners.into_iter().fold(corners[0], end));
            let inside = (0..=steps).flat_map(|i| (0..=steps).map(move |j| at(i, j)));
            let stray = |y: f64| if y.is_finite() { (y - hi).max(lo - y) } else { f64::INFINITY };
            inside.map(stray).fold(0.0, f64::max)
        };
        (0..boxes * boxes).map(stray_in).fold(0.0, f64::max)
    };
    bounds.into_iter().enumerate().map(|(output, bound)| [bound, truth(output)]).collect()
}

#[test]
fn no_output_of_a_random_network_strays_further_than_its_bound() {
    let (mut rng, mut reached) = (Rng::with_seed(1), 0);
    let names = "fp32 p10q5 p8q5+fma p8q5+round=zero+ftz p8q5+acc=p12q5 p6q4+sat p9q5+order=pairwise \
        onnxruntime tflite-micro litert";
    for name in names.split(' ').cycle().take(1000) {
        let (arithmetic, grid): (Arithmetic, _) = (name.parse().unwrap(), Format::ieee(7, 4));
        let draw = [random::chain, random::graph, random::graph][rng.usize(..3)];
        let network = match arithmetic.runtime() {
            Some(_) => random::for_runtime(&mut rng, arithmetic, 2, 3),
            None => draw(&mut rng, Format::ieee(4, 3).into(), 2, 3),
        };
        let program = Program::lower(&network, Some(arithmetic)).unwrap().0;
        let first = [(); 2].map(|()| match rng.u8(..4) {
            0 => -grid.advance(Value::ZERO, rng.u128(..20)),
            _ => grid.round(&(rng.f64() * 6.0 - 3.0).try_into().unwrap()),
        });
        for [bound, truth] in bound_and_truth(program, (grid, first), [rng.usize(1..4), 9]) {
            assert!(truth <= bound, "{truth} > {bound} in {name} from {first:?}: {network:?}");
            reached += usize::from(truth > 0.0 && bound.is_finite());
        }
    }
    assert!(reached > 50, "{reached}");
}

/// Each network has one term of the bound to thank, which it all but reaches. Its inputs x and y run
/// from 1 to 1.25, and `u` is x - 1.125.
#[test]
fn each_term_of_the_bound_is_needed_and_nearly_reached() {
    let u = r#"{"name": "u", "op": "layer", "reads": ["x"], "neurons": [{"weights": [1, 0], "bias": -1.125}]},
        {"name": "v", "op": "neg", "reads": ["u"]}"#;
    let cases = [
        ("fp64", r#"{"name": "z", "op": "abs", "reads": ["u"]}"#, 1.01),
        ("fp64", r#"{"name": "z", "op": "cos", "reads": ["u"]}"#, 1.01),
        ("fp64", r#"{"name": "z", "op": "mul", "reads": ["u", "v"]}"#, 1.01),
        ("fp64", r#"{"name": "z", "op": "max", "reads": ["u", "v"]}"#, 1.01),
        ("fp64", r#"{"name": "z", "op": "min", "reads": ["u", "v"]}"#, 1.01),
        // u + 9 - 9 - u is nothing but a rounding error.
        (
            "p8q5",
            r#"{"name": "a", "op": "layer", "reads": ["u"], "neurons": [{"weights": [1], "bias": 9}]},
            {"name": "b", "op": "layer", "reads": ["a"], "neurons": [{"weights": [1], "bias": -9}]},
            {"name": "z", "op": "sub", "reads": ["b", "u"]}"#,
            2.5,
        ),
    ];
    for (name, nodes, slack) in cases {
        let text = format!(
            r#"{{"version": 2, "inputs": [{{"name": "x", "shape": [2]}}], "nodes": [{u}, {nodes}],
            "outputs": [{{"values": "z"}}]}}"#
        );
        let network = Network::from_json(&text).unwrap();
        let program = Program::lower(&network, Some(name.parse().unwrap())).unwrap().0;
        let [bound, truth] = bound_and_truth(program, (Format::BF16, [Value::ONE; 2]), [1, 32])[0];
        assert!(truth <= bound && bound <= slack * truth, "{truth} and {bound} for {nodes}");
    }
}
