//! `tune`, beside a sweep of every assignment.

use std::time::Duration;

use everyfloat::{
    Activation, Arithmetic, Check, Claim, Layer, Network, Neuron, Question, Real, Settings, Verdict,
};
use fastrand::Rng;

const WIDTHS: [usize; 4] = [2, 5, 4, 2];
const CANDIDATES: [&str; 3] = [
    "e2m1fn,e4m3fn,p5q4+acc=fp32,fp16",
    "mxfp4,int4/row,int8/tensor,bf16",
    "e5m2,e4m3fn,fp16+weights=e4m3fn,p2q2",
];

/// The bits of weights and scales, and then those of activations.
type Cost = (usize, usize);

fn cost_of(layers: &[Arithmetic]) -> Cost {
    let of_layer = |(own, pair): (&Arithmetic, &[usize])| {
        let (columns, rows) = (pair[0], pair[1]);
        let (weight, scales, activation) = match &*own.to_string() {
            "mxfp4" => (4, 8 * rows, 4.25),
            "int4/row" => (4, 32 * rows, 4.0),
            "int8/tensor" => (8, 32, 8.0),
            "fp16+weights=e4m3fn" => (8, 0, 16.0),
            _ => own.format().bits().map(|bits| (bits as usize, 0, f64::from(bits))).unwrap(),
        };
        (weight * rows * columns + scales, (activation * columns as f64).ceil() as usize)
    };
    let costs = layers.iter().zip(WIDTHS.windows(2)).map(of_layer);
    costs.fold((0, 0), |sum, own| (sum.0 + own.0, sum.1 + own.1))
}

fn dense(rng: &mut Rng) -> Network {
    let layer = |pair: &[usize]| {
        let size = [1.0, 1.0, 4.0][rng.usize(..3)];
        let mut number = || Real::try_from(size * (2.0 * rng.f64() - 1.0)).unwrap();
        let neuron = |_| Neuron::dense((0..pair[0]).map(|_| number()).collect(), Some(number()));
        let activation = if pair[1] == 2 { Activation::None } else { Activation::Relu };
        Layer::new(activation, (0..pair[1]).map(neuron).collect())
    };
    Network::new(WIDTHS[0], WIDTHS.windows(2).map(layer).collect()).unwrap()
}

fn asked(network: &Network) -> Question<'_> {
    let question = Question::new(network).domain("-1:1:24".parse().unwrap());
    question.arithmetic("fp32".parse().unwrap()).grid("fp16".parse().unwrap())
}

/// Each assignment, with its cost and its worst error, which is infinite where it doesn't load.
fn try_all(network: &Network, candidates: &[Arithmetic]) -> Vec<(Vec<Arithmetic>, Cost, f64)> {
    let n = candidates.len();
    let one = |index: usize| {
        let layers = [index / n / n, index / n % n, index % n].map(|k| candidates[k]);
        let assign = |network: Network, k: usize| network.with_layer(k, layers[k]).unwrap();
        let assigned = (0..3).fold(network.clone(), assign);
        let finite = Claim::MaxError("1e30".parse().unwrap());
        let question = asked(&assigned).against("fp32".parse().unwrap()).claim(finite);
        let swept = question.sweep(&Settings::new().threads(1).every_point(true).check(Check::Off));
        let worst = swept.ok().filter(|report| report.counterexample.is_none());
        let error = worst.map_or(f64::INFINITY, |report| report.max_error.unwrap().value.to_f64());
        (layers.to_vec(), cost_of(&layers), error)
    };
    (0..n.pow(3)).map(one).collect()
}

#[test]
fn it_finds_the_cheapest_of_all_assignments() {
    let (mut mixed, mut hopeless, mut at_once, mut by_search) = (0, 0, 0, 0);
    for seed in 0..6 {
        let mut rng = Rng::with_seed(seed);
        let network = dense(&mut rng);
        let candidates = Arithmetic::list(CANDIDATES[seed as usize % 3]).unwrap();
        let all = try_all(&network, &candidates);
        let mut errors: Vec<_> =
            all.iter().map(|&(.., error)| error).filter(|e| e.is_finite()).collect();
        errors.sort_by(f64::total_cmp);
        // Just beside an assignment's worst error, one point decides whether it passes.
        let beside = [0, 3, 9, 20].map(|rank| errors[rank.min(errors.len() - 1)]);
        for bound in
            beside.into_iter().flat_map(|error| [1.0 - 1e-7, 1.0 + 1e-7].map(|f| f * error))
        {
            let question = asked(&network).claim(Claim::MaxError(bound.try_into().unwrap()));
            let settings = Settings::new().threads(2).time_limit(Duration::MAX);
            let tuning = question.tune(&candidates, &settings).unwrap();
            let passing = || all.iter().filter(|&&(.., error)| error <= bound);
            let found =
                tuning.layers().map(|layers| passing().find(|(own, ..)| own == layers).unwrap().1);
            assert_eq!(found, passing().map(|&(_, cost, _)| cost).min(), "{tuning}");
            assert_eq!(
                (tuning.cost(), tuning.is_cheapest()),
                (found.map(|cost| cost.0 as u64), found.is_some())
            );
            assert_eq!(tuning.verdict() == Verdict::Violated, found.is_none());
            mixed += usize::from(
                tuning.layers().is_some_and(|own| own[0] != own[1] || own[1] != own[2]),
            );
            hopeless += usize::from(found.is_none());
            let run = &serde_json::from_str::<serde_json::Value>(&tuning.to_json()).unwrap()["run"];
            at_once += run["refuted_at_once"].as_u64().unwrap();
            by_search += run["refuted_by_search"].as_u64().unwrap();
        }
    }
    assert!(mixed > 20 && hopeless == 6, "{mixed}, {hopeless}");
    assert!(at_once > 5 * by_search, "{at_once}, {by_search}");
}

#[test]
fn a_sensitivity_is_the_worst_error_with_that_layer_alone() {
    let network = dense(&mut Rng::with_seed(0));
    let candidates = Arithmetic::list("e4m3fn,mxfp4,fp32").unwrap();
    let question = asked(&network).claim(Claim::SameClass(None));
    let tuning = question.tune(&candidates, &Settings::new()).unwrap();
    for (layers, _, error) in try_all(&network, &candidates) {
        if let [k] = Vec::from_iter((0..3).filter(|&k| layers[k] != candidates[2]))[..] {
            assert_eq!(tuning.sensitivity(k, layers[k]), Some(error));
        }
    }
    assert_eq!(tuning.sensitivity(1, candidates[2]), Some(0.0));
}
