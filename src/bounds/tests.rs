//! Bounds and shortened programs, against the reference engine at every point of random boxes.

use std::sync::Arc;

use fastrand::Rng;

use super::Shortened;
use super::quick::ends;
use super::sum::Bounder;
use crate::engine::reference::Machine;
use crate::model::{Activation, Layer, Network, Neuron, random};
use crate::number::{Arithmetic, Extent, Format, Runtime, Value};
use crate::program::{Program, Terms};
use crate::watch::Watch;

/// Up to `most` values in ascending order: neighbours, or spread over a wide range.
pub(super) fn random_side(rng: &mut Rng, format: Format, most: usize) -> Vec<Value> {
    let first = random::value(rng, format);
    let room = format.steps(first, format.limit()).unwrap();
    let span = if rng.bool() { room.min(most as u128) } else { rng.u128(..=room) >> rng.u8(..6) };
    let mut values: Vec<_> =
        (0..rng.usize(1..=most)).map(|_| format.advance(first, rng.u128(..=span))).collect();
    values.sort();
    values
}

pub(super) fn run(program: &Program, point: &[Value]) -> (Vec<Value>, bool) {
    let mut machine = Machine::new(program);
    let finite = machine.run_untraced(point);
    (machine.outputs().collect(), finite)
}

#[test]
fn shortening_a_chain_changes_nothing_within_its_box() {
    check_shortening(random::chain, random::arithmetics());
}

#[test]
fn shortening_a_graph_changes_nothing_within_its_box() {
    check_shortening(random::graph, random::arithmetics());
}

#[test]
fn shortening_changes_nothing_under_a_runtime() {
    check_shortening(random::for_runtime, Runtime::ALL.into_iter().map(Arithmetic::from));
}

#[test]
fn shortening_changes_nothing_across_the_jumps_of_scales() {
    for (seed, arithmetic) in random::scaled_arithmetics().enumerate() {
        let mut rng = Rng::with_seed(seed as u64);
        for _ in 0..12 {
            let network = random::wide_chain(&mut rng, arithmetic, 2);
            let whole = Arc::new(Program::lower(&network, None).unwrap().0);
            let load = |side: Vec<_>| {
                Vec::from_iter(side.into_iter().map(|v| arithmetic.nearest().round(v)))
            };
            let sides = [(); 2].map(|()| load(random_side(&mut rng, arithmetic.format(), 5)));
            let inputs =
                sides.each_ref().map(|side| Extent::between(side[0], side[side.len() - 1]));
            let (shortened, bounds) =
                Shortened::whole(&whole).within(&inputs, &Watch::default()).unwrap();
            for point in sides[0].iter().flat_map(|&x| sides[1].iter().map(move |&y| [x, y])) {
                let (outputs, finite) = run(&whole, &point);
                let (pruned, stays_finite) = run(&shortened.program, &point);
                let case = format!("{arithmetic} at {point:?} in {inputs:?}");
                assert_eq!(
                    (&outputs, finite),
                    (&pruned, stays_finite && !shortened.overflowed),
                    "{case}"
                );
                for (output, bound) in outputs.into_iter().zip(&bounds.outputs) {
                    assert_eq!(bound.join(Extent::of(output)), *bound, "{case}");
                }
            }
        }
    }
}

fn check_shortening(
    random_network: fn(&mut Rng, Arithmetic, usize, usize) -> Network,
    arithmetics: impl Iterator<Item = Arithmetic>,
) {
    let (mut before, mut after, mut overflowed, mut collapsed, mut least) = (0, 0, 0, 0, 0);
    for (seed, arithmetic) in arithmetics.enumerate() {
        least += 9;
        let mut rng = Rng::with_seed(seed as u64);
        for _ in 0..400 {
            let network = random_network(&mut rng, arithmetic, 3, 2);
            let whole = Arc::new(Program::lower(&network, Some(arithmetic)).unwrap().0);
            let mut sides = [(); 3].map(|()| random_side(&mut rng, arithmetic.format(), 5));
            let mut shortened = Shortened::whole(&whole);
            // The second pass starts from the first one's program, as a child tile does.
            for _ in 0..2 {
                let load = |value| arithmetic.nearest().round(value);
                let inputs = sides
                    .each_ref()
                    .map(|side| Extent::between(load(side[0]), load(side[side.len() - 1])));
                let bounds;
                (shortened, bounds) = shortened.within(&inputs, &Watch::default()).unwrap();
                for index in 0..sides.iter().map(Vec::len).product::<usize>() {
                    let places =
                        [index, index / sides[0].len(), index / sides[0].len() / sides[1].len()];
                    let point = [0, 1, 2].map(|k| sides[k][places[k] % sides[k].len()]);
                    let pinned =
                        [0, 1, 2].map(|k| if bounds.reads[k] { point[k] } else { sides[k][0] });
                    let ((outputs, finite), (pruned, stays_finite)) =
                        (run(&whole, &point), run(&shortened.program, &pinned));
                    let case = || format!("{arithmetic} at {point:?} in {inputs:?}: {whole:?}");
                    assert_eq!(
                        (&outputs, finite),
                        (&pruned, stays_finite && !shortened.overflowed),
                        "{}",
                        case()
                    );
                    assert!(
                        !bounds.finiteness_known || finite != shortened.overflowed,
                        "{}",
                        case()
                    );
                    for (output, bound) in outputs.into_iter().zip(&bounds.outputs) {
                        assert_eq!(bound.join(Extent::of(output)), *bound, "{}", case());
                    }
                }
                before += whole.cost();
                after += shortened.program.cost();
                overflowed += usize::from(shortened.overflowed);
                collapsed +=
                    usize::from((0..3).any(|k| !bounds.reads[k] && inputs[k].single().is_none()));
                for side in &mut sides {
                    side.drain(..rng.usize(..side.len()));
                }
            }
        }
    }
    assert!(
        after * 2 < before && overflowed > least && collapsed > least,
        "{after} of {before}, {overflowed}, {collapsed}"
    );
}

/// The extent of one neuron's result, with weights and bias given as text.
fn bound(
    arithmetic: &str,
    weights: &[&str],
    bias: &str,
    inputs: &[[&str; 2]],
) -> (Extent, Vec<bool>) {
    let neuron =
        Neuron::dense(weights.iter().map(|w| w.parse().unwrap()).collect(), bias.parse().ok());
    let network =
        Network::new(weights.len(), vec![Layer::new(Activation::None, vec![neuron])]).unwrap();
    let program = Arc::new(Program::lower(&network, arithmetic.parse().ok()).unwrap().0);
    let inputs: Vec<_> = inputs
        .iter()
        .map(|[lo, hi]| Extent::between(lo.parse().unwrap(), hi.parse().unwrap()))
        .collect();
    let bounds = Shortened::whole(&program).within(&inputs, &Watch::default()).unwrap().1;
    (bounds.outputs[0], bounds.reads)
}

#[test]
fn a_term_is_absorbed_up_to_half_a_gap_and_no_further() {
    let reads_second =
        |first: [&str; 2], second: [&str; 2]| bound("fp16", &["1", "1"], "", &[first, second]).1[1];
    assert!(!reads_second(["1.5", "3"], ["-0x1.ffcp-12", "0x1.ffcp-12"]));
    assert!(reads_second(["1.5", "3"], ["0", "0x1p-11"]), "a tie moves odd values");
    assert!(!reads_second(["1", "3"], ["-0x1.ffcp-13", "0"]));
    assert!(reads_second(["1", "3"], ["-0x1.004p-12", "0"]), "the gap below 1 is half as wide");
}

#[test]
fn block_sums_are_not_taken_to_be_monotonic() {
    let (small, zero) = ("0x1p-12", "0");
    let weights = ["1", small, zero, zero, small, small, small, small];
    let mut inputs = ["1", zero, zero, zero, small, small, small, small].map(|value| [value; 2]);
    inputs[1][0] = "-0x1p-11";
    let outputs = bound("fp16+unit=v100", &weights, "-1", &inputs).0;
    assert!(outputs.min <= Value::ZERO && outputs.max >= Value::power_of_two(-23), "{outputs:?}");
}

#[test]
fn bounds_in_f64_equal_those_in_integers() {
    let mut rng = Rng::with_seed(3);
    for name in [
        "p1q2",
        "e4m3fn",
        "e2m1fn",
        "fp16+sat",
        "bf16+order=reverse",
        "fp32",
        "p23q2",
        "fp16+acc=fp32",
    ] {
        let arithmetic: Arithmetic = name.parse().unwrap();
        let (quick, mut general) = (Bounder::new(&arithmetic), Bounder::new(&arithmetic));
        assert!(general.quick.take().is_some());
        for _ in 0..5000 {
            let mut value = || random::value(&mut rng, arithmetic.format());
            let inputs = [(); 3].map(|()| Extent::of(value()).join(Extent::of(value())));
            let inputs = [inputs[0], Extent::of(inputs[1].min), inputs[2]];
            let (weights, bias) = ([(); 3].map(|()| value()), value());
            let terms = Terms { weights: &weights, sources: &[0, 1, 2], closes: &[0; 3] };
            let [fast, slow] = [&quick, &general].map(|bounder| {
                let mut kept = Vec::new();
                (bounder.sum(terms, bias, &inputs, &inputs.map(ends), &mut kept), kept)
            });
            assert_eq!(fast, slow, "{name}: {terms:?} and {bias} on {inputs:?}");
        }
    }
}

#[test]
fn every_term_of_a_block_may_lose_almost_a_grain() {
    // Beside 1, each of the three other products is cut to nothing.
    let inputs =
        [["1", "1"], ["0x1.ff8p-12", "0x1.ffcp-12"], ["0x1.ffcp-12"; 2], ["0x1.ffcp-12"; 2]];
    let outputs = bound("fp16+unit=v100", &["1", "0x1p-12", "0x1p-12", "0x1p-12"], "-1", &inputs).0;
    assert!(outputs.min <= Value::ZERO, "{outputs:?}");
}

#[test]
fn an_accumulator_that_flushes_a_bias_keeps_its_terms() {
    // The first sum flushes the bias, so without that term the second would see it.
    let neuron = Neuron::dense(vec![1.into(), 1.into()], "0x1p-7".parse().ok());
    let network = Network::new(2, vec![Layer::new(Activation::None, vec![neuron])]).unwrap();
    let arithmetic = "e4m3fnuz+acc=p10q4+ftz+order=bias-first".parse().unwrap();
    let whole = Program::lower(&network, Some(arithmetic)).unwrap().0;
    let point = [Value::ZERO, Value::power_of_two(-6)];
    let inputs = [Extent::of(point[0]), Extent::between(point[1], Value::ONE)];
    let shortened =
        Shortened::whole(&Arc::new(whole.clone())).within(&inputs, &Watch::default()).unwrap().0;
    assert_eq!(run(&shortened.program, &point), run(&whole, &point));
}
