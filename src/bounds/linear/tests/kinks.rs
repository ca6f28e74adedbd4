//! Differences from a baseline across the kinks of functions, and of choices.

use fastrand::Rng;

use super::{Boxed, Tightening, check_box, run, whole};
use crate::model::Network;
use crate::number::{Format, Value};

/// Checks the planes of `y`, and of its difference between p19q8 and fp64, where a = 3x - 1.5 goes
/// from -3.75 to 3.75 and b = 0.3x. Returns how far apart those of the difference are.
fn width_of_difference(nodes: &str) -> f64 {
    let text = format!(
        r#"{{"version": 2, "inputs": [{{"name": "x", "shape": [1]}}], "outputs": [{{"values": "y"}}],
        "nodes": [{{"name": "a", "op": "layer", "reads": ["x"], "neurons": [{{"weights": [3], "bias": -1.5}}]}},
        {{"name": "b", "op": "layer", "reads": ["x"], "neurons": [{{"weights": [0.3]}}]}},
        {{"name": "zero", "op": "layer", "reads": ["x"], "neurons": [{{"weights": [0]}}]}},
        {{"name": "c", "op": "less", "reads": ["a", "b"]}}, {nodes}]}}"#
    );
    let network = Network::from_json(&text).unwrap();
    let programs = ["fp64", "p19q8"].map(|name| whole(&network, Some(name.parse().unwrap())));
    let side = Vec::from_iter((-96..=224).map(|k| Value::from(f64::from(k) / 128.0)));
    let mut boxed = Boxed::new(&[side], Format::FP16);
    let [theirs, ours] = [0, 1].map(|k| boxed.add(&programs[k], k == 0, Tightening::All).1[0]);
    let difference = boxed.relaxation.combine(ours, -1.0, theirs);
    let output = |k: usize, point: &[Value]| run(&programs[k].program, point).0[0].to_rational();
    boxed.check(ours, |point| vec![output(1, point)], &|| text.clone());
    boxed.check(difference, |point| vec![output(1, point) - output(0, point)], &|| text.clone())
}

#[test]
fn a_difference_is_carried_through_each_kind_of_kink() {
    for nodes in [
        r#"{"name": "y", "op": "hard_swish", "reads": ["a"]}"#,
        r#"{"name": "y", "op": "hard_sigmoid", "alpha": 0.2, "beta": 0.5, "reads": ["a"]}"#,
        r#"{"name": "y", "op": "hard_sigmoid", "alpha": -0.75, "beta": 0.5, "reads": ["a"]}"#,
        r#"{"name": "y", "op": "where", "reads": ["c", "a", "b"]}"#,
        r#"{"name": "y", "op": "where", "reads": ["c", "b", "a"]}"#,
        r#"{"name": "n", "op": "equal", "reads": ["c", "zero"]},
           {"name": "y", "op": "where", "reads": ["n", "a", "b"]}"#,
        r#"{"name": "p", "op": "less", "reads": ["zero", "a"]},
           {"name": "l", "op": "layer", "reads": ["a"], "neurons": [{"weights": [0.1]}]},
           {"name": "y", "op": "where", "reads": ["p", "a", "l"]}"#,
        r#"{"name": "p", "op": "less", "reads": ["zero", "a"]}, {"name": "y", "op": "mul", "reads": ["p", "a"]}"#,
        r#"{"name": "p", "op": "step", "reads": ["a"]}, {"name": "y", "op": "mul", "reads": ["a", "p"]}"#,
    ] {
        let width = width_of_difference(nodes);
        assert!(width < 1e-4, "{width} for {nodes}");
    }
}

/// No multiple of the guard stands for these jumps, so the planes hold only with what is left over.
#[test]
fn a_choice_between_values_that_do_not_meet_keeps_its_jump() {
    for nodes in [
        r#"{"name": "l", "op": "layer", "reads": ["b"], "neurons": [{"weights": [1], "bias": 0.5}]},
           {"name": "y", "op": "where", "reads": ["c", "a", "l"]}"#,
        r#"{"name": "y", "op": "mul", "reads": ["c", "a"]}"#,
    ] {
        let width = width_of_difference(nodes);
        assert!((0.1..2.0).contains(&width), "{width} for {nodes}");
    }
}

#[test]
fn planes_hold_on_random_choices() {
    let (mut rng, mut closer) = (Rng::with_seed(0), 0);
    for case in 0..300 {
        let mut pick = |words: &'static str| rng.choice(Vec::from_iter(words.split(' '))).unwrap();
        let neurons = [(); 3].map(|()| {
            let [a, b, bias] = [(); 3].map(|()| pick("0 1 -1 0.3 -0.7 1.1"));
            format!(r#"{{"weights": [{a}, {b}], "bias": {bias}}}"#)
        });
        let [a, b, yes, no, masked] = [(); 5].map(|()| pick("x[0] h[0] h[1] h[2] f[0] f[1]"));
        let (function, relation) = (pick("relu tanh neg abs"), pick("less less_or_equal"));
        let [first, second] = [(); 2].map(|()| pick("c c not step"));
        let text = format!(
            r#"{{"version": 2, "format": "{}", "inputs": [{{"name": "x", "shape": [2]}}],
            "outputs": [{{"values": "y m"}}], "nodes": [
            {{"name": "h", "op": "layer", "reads": ["x"], "neurons": [{}]}},
            {{"name": "zero", "op": "layer", "reads": ["x"], "neurons": [{{"weights": [0, 0]}}]}},
            {{"name": "f", "op": "{function}", "reads": ["h"]}},
            {{"name": "c", "op": "{relation}", "reads": ["{a}", "{b}"]}},
            {{"name": "not", "op": "equal", "reads": ["c", "zero"]}},
            {{"name": "step", "op": "step", "reads": ["{a}"]}},
            {{"name": "y", "op": "where", "reads": ["{first}", "{yes}", "{no}"]}},
            {{"name": "m", "op": "mul", "reads": ["{masked}", "{second}"]}}]}}"#,
            pick("p3q4 p9q5 p19q8"),
            neurons.join(",")
        );
        let sides = [(); 2].map(|()| {
            let first = rng.i32(-6..2);
            Vec::from_iter((first..first + 6).map(|k| Value::from(f64::from(k) / 4.0)))
        });
        let prepared =
            [|boxed| boxed, |boxed: Boxed| boxed.thorough(2)][usize::from(case % 6 == 0)];
        closer +=
            check_box(sides, &mut rng, &Network::from_json(&text).unwrap(), Format::FP16, prepared);
    }
    assert!(closer > 100, "{closer}");
}
