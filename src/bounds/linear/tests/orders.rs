//! `+order=any`, against a list of every order, grouping and fusing of short sums.

use std::collections::BTreeSet;

use fastrand::Rng;

use super::{Boxed, Tightening, random_side, whole};
use crate::model::{Activation, Graph, Labels, Layer, Network, Neuron, Node, Operator, random};
use crate::number::{Arithmetic, Extent, Real, Rounding, Value};
use crate::watch::Watch;

/// Every result of adding up the products of `factors`, and `bias` if there is one.
fn all_sums(factors: &[[Value; 2]], bias: Option<Value>, rounding: &Rounding) -> BTreeSet<Value> {
    let count = factors.len() + usize::from(bias.is_some());
    let mut sums = vec![BTreeSet::new(); 1 << count];
    for set in 1usize..1 << count {
        let mut found = BTreeSet::new();
        if set.is_power_of_two() {
            let term = factors
                .get(set.ilog2() as usize)
                .map(|&[a, b]| rounding.mul(a, b))
                .or(bias)
                .unwrap();
            found.extend([term, rounding.round(term)]);
        }
        for part in (1..set).filter(|part| part & set == *part) {
            for &rest in &sums[set ^ part] {
                found.extend(sums[part].iter().map(|&sum| rounding.add(sum, rest)));
                let fused = factors.get(part.ilog2() as usize).filter(|_| part.is_power_of_two());
                found.extend(fused.map(|&[a, b]| rounding.mul_add(a, b, rest)));
            }
        }
        sums[set] = found;
    }
    sums.pop().unwrap()
}

/// Checks the intervals and the planes of one output. Returns how many points have several results.
fn check(
    network: &Network,
    arithmetic: Arithmetic,
    sides: &[Vec<Value>],
    sums: impl Fn(&[Value]) -> BTreeSet<Value>,
) -> usize {
    let results = |point: &[Value]| {
        let loaded: Vec<_> = point.iter().map(|&value| arithmetic.nearest().round(value)).collect();
        BTreeSet::from_iter(sums(&loaded).into_iter().map(|sum| arithmetic.result().round(sum)))
    };
    let (program, case) = (whole(network, Some(arithmetic)), || {
        format!("{arithmetic}, {sides:?}, {}", network.to_json())
    });
    let load = |value| arithmetic.nearest().round(value);
    let loaded =
        sides.iter().map(|side| Extent::between(load(side[0]), load(side[side.len() - 1])));
    let extent = program.within(&Vec::from_iter(loaded), &Watch::default()).unwrap().1.outputs[0];
    let all: Vec<_> = super::points(sides).iter().map(|point| results(point)).collect();
    for &result in all.iter().flatten() {
        assert_eq!(extent.join(Extent::of(result)), extent, "{result} in {}", case());
    }
    let mut boxed = Boxed::new(sides, arithmetic.format());
    let output = boxed.add(&program, false, Tightening::All).1[0];
    if boxed.relaxation.is_usable(output) {
        boxed.check(
            output,
            |point| results(point).into_iter().map(Value::to_rational).collect(),
            &case,
        );
    }
    all.iter().filter(|results| results.len() > 1).count()
}

fn arithmetics() -> impl Iterator<Item = Arithmetic> {
    let names = "p2q4 p3q3 e4m3fn p2q4+sat p3q3+ftz p2q4+round=up p2q4+round=zero p2q4+acc=p4q5 p4q4+acc=p2q4";
    names.split(' ').map(|name| format!("{name}+order=any").parse().unwrap())
}

#[test]
fn bounds_on_a_neuron_cover_every_order() {
    let (mut rng, mut varying) = (Rng::with_seed(1), 0);
    for arithmetic in arithmetics() {
        for _ in 0..60 {
            let mut parameter =
                || arithmetic.nearest().round(random::value(&mut rng, arithmetic.format()));
            let (weights, bias) = ([(); 3].map(|()| parameter()), parameter());
            let neuron = Neuron::dense(weights.map(Real::of).into(), Some(Real::of(bias)));
            let network =
                Network::new(3, vec![Layer::new(Activation::None, vec![neuron])]).unwrap();
            let sides = [(); 3].map(|()| random_side(&mut rng, arithmetic.format(), 3));
            varying += check(&network, arithmetic, &sides, |x| {
                all_sums(
                    &[0, 1, 2].map(|k| [weights[k], x[k]]),
                    Some(bias),
                    &arithmetic.accumulator(),
                )
            });
        }
    }
    assert!(varying > 500, "{varying}");
}

#[test]
fn bounds_on_a_composite_operator_cover_every_order() {
    let operands = vec![vec![0, 1, 2], vec![1, 2, 2]];
    let nodes = vec![Node {
        operator: Operator::Products { length: 3 },
        operands,
        own_type: None,
        is_pinned: false,
    }];
    let graph = Graph { inputs: 3, nodes, outputs: vec![3], ..Graph::default() };
    let network = Network::of_graph(graph, Labels::default()).unwrap();
    let (mut rng, mut varying) = (Rng::with_seed(2), 0);
    for arithmetic in arithmetics() {
        for _ in 0..60 {
            let sides = [(); 3].map(|()| random_side(&mut rng, arithmetic.format(), 3));
            varying += check(&network, arithmetic, &sides, |x| {
                all_sums(
                    &[[x[0], x[1]], [x[1], x[2]], [x[2], x[2]]],
                    None,
                    &arithmetic.accumulator(),
                )
            });
        }
    }
    assert!(varying > 300, "{varying}");
}
