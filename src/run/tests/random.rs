//! Random networks in tiny formats, under every modifier.

use dashu_base::Abs;
use fastrand::Rng;

use super::oracle::{Exact, Judged, Listed, expected, product};
use super::{outside_run, small_tiles};
use crate::model::random::{self, arithmetics};
use crate::number::{Arithmetic, Format, Rational, Value};
use crate::program::Program;
use crate::{Backend, Check, Claim, Question, Report, Settings, Shard, Verdict};

const TARGETS: [(&str, Exact); 6] = [
    ("0", |_| Rational::ZERO),
    ("x", |v| v[0].clone()),
    ("y/3", |v| &v[1] / Rational::from(3)),
    ("x*y - 0.1", |v| &v[0] * &v[1] - Rational::ONE / Rational::from(10)),
    ("max(x, abs(y))/2", |v| v[0].clone().max(v[1].clone().abs()) / Rational::from(2)),
    ("1/(1 + (x - y)^2)", |v| Rational::ONE / (Rational::ONE + (&v[0] - &v[1]).sqr())),
];

/// Up to `most` neighbouring values.
pub(super) fn random_axis(rng: &mut Rng, format: Format, most: u128) -> Vec<Value> {
    let first =
        if rng.bool() { -random::value(rng, format).abs() } else { random::value(rng, format) };
    let steps =
        format.steps(first, format.limit()).unwrap().min(rng.u128(..most).max(rng.u128(..most)));
    (0..=steps).map(|step| format.advance(first, step)).collect()
}

pub(super) fn domain_of(axes: &[Vec<Value>]) -> crate::Domain {
    let entries: Vec<_> =
        axes.iter().map(|axis| format!("{}:{}", axis[0], axis[axis.len() - 1])).collect();
    entries.join(",").parse().unwrap()
}

/// Sweeps and proves in several ways, and returns the report that all must agree on.
pub(super) fn assert_agrees(question: &Question, points: &[Listed], judged: &Judged) -> Report {
    let program = Program::lower(question.network, None).unwrap().0;
    let pruned = outside_run(question.sweep(&small_tiles().check(Check::Full)).unwrap());
    let truth = expected(&pruned, &program, points, judged);
    assert_eq!(pruned, truth, "{}", question.network.to_json());
    let every_point =
        Settings::new().backend(Backend::Cpu).threads(1).every_point(true).check(Check::Off);
    assert_eq!(
        outside_run(question.sweep(&every_point).unwrap()),
        truth,
        "{}",
        question.network.to_json()
    );
    if let Some(on_gpu) = super::gpu::sweep_if_possible(question) {
        assert_eq!(on_gpu.unwrap(), truth, "{question:?}");
    }
    truth
}

/// Also searches with no help from sampling, which would hide a wrong bound.
pub(super) fn assert_proves(question: &Question, verdict: Option<Verdict>) {
    let unaided = super::prove_unaided(question, &small_tiles());
    assert_eq!(unaided.verdict, verdict, "{question:?}");
}

#[test]
fn sweeps_and_proofs_of_bounds_match_the_definitions() {
    let (mut held, mut violated) = (0, 0);
    for (seed, arithmetic) in arithmetics().enumerate() {
        let mut rng = Rng::with_seed(seed as u64);
        for round in 0..9 {
            let network = random::chain(&mut rng, arithmetic, 2, 1 + round % 2);
            let axes = [(); 2].map(|()| random_axis(&mut rng, arithmetic.format(), 70));
            let (target, exact) = TARGETS[rng.usize(..TARGETS.len())];
            let claim_of = [Claim::MaxError, Claim::Eps, Claim::MaxUlp][round % 3];
            let claim = claim_of(["0", "0.1", "0.5", "1", "3"][rng.usize(..5)].parse().unwrap());
            let question = Question::new(&network)
                .domain(domain_of(&axes))
                .target(target.parse().unwrap())
                .output(0);
            let truth = assert_agrees(
                &question.clone().claim(claim.clone()),
                &product(&axes, 0),
                &Judged::Target(exact, &claim),
            );
            assert_proves(&question.clone().claim(claim), truth.verdict);

            // Bounds on either side of the worst value leave few points, or none, to be found.
            let Some(worst) = truth.max_excess.or(truth.max_ulp_error).or(truth.max_error) else {
                continue;
            };
            for factor in [1.0 - 1e-8, 1.0, 1.0 + 1e-8] {
                let question = question
                    .clone()
                    .claim(claim_of((worst.value.to_f64() * factor).try_into().unwrap()));
                let verdict =
                    question.sweep(&small_tiles().every_point(true).threads(1)).unwrap().verdict;
                assert_proves(&question, verdict);
                *(if verdict == Some(Verdict::Holds) { &mut held } else { &mut violated }) += 1;
            }
        }
    }
    assert!(held > 200 && violated > 200, "{held} held, {violated} violated");
}

#[test]
fn sweeps_and_proofs_of_graphs_match_the_definitions() {
    let mut swept = 0;
    for (seed, arithmetic) in arithmetics().enumerate() {
        let mut rng = Rng::with_seed(seed as u64);
        for case in 0..21 {
            let draw = match case {
                ..12 => random::graph,
                12..18 => random::layered,
                _ => random::quantized_graph,
            };
            let network = draw(&mut rng, arithmetic, 2, 2);
            let axes = [(); 2].map(|()| random_axis(&mut rng, arithmetic.format(), 70));
            let (target, exact) = TARGETS[rng.usize(..TARGETS.len())];
            let claim = Claim::MaxError(["0.5", "3", "20"][rng.usize(..3)].parse().unwrap());
            let question = Question::new(&network).domain(domain_of(&axes)).output(0);
            let question = question.target(target.parse().unwrap()).claim(claim.clone());
            if super::zero_sign::meets_a_zero_divisor(&question, &axes) {
                continue;
            }
            let truth =
                assert_agrees(&question, &product(&axes, 0), &Judged::Target(exact, &claim));
            assert_proves(&question, truth.verdict);
            swept += usize::from(truth.outputs[0].min != truth.outputs[0].max);
        }
    }
    assert!(swept > 200, "{swept}");
}

#[test]
fn finer_and_listed_grids_match_the_definitions() {
    let mut rng = Rng::with_seed(1);
    for name in ["p2q3", "p2q4+ftz", "e2m1fn", "p1q2+sat"].repeat(6) {
        let (arithmetic, grid): (Arithmetic, Format) =
            (name.parse().unwrap(), "p4q4".parse().unwrap());
        let network = random::chain(&mut rng, arithmetic, 2, 1);
        let (target, exact) = TARGETS[rng.usize(..TARGETS.len())];
        let claim = Claim::Eps("0.25".parse().unwrap());
        let question = Question::new(&network).grid(grid).domain("-1:7,-6:6:49".parse().unwrap());
        let range = grid.values().filter(|value| (-1.0..=7.0).contains(&value.to_f64())).collect();
        let steps = (-24..=24).map(|quarters| Value::from(f64::from(quarters) / 4.0)).collect();
        let question = question.target(target.parse().unwrap()).claim(claim.clone());
        let truth =
            assert_agrees(&question, &product(&[range, steps], 0), &Judged::Target(exact, &claim));
        assert_proves(&question, truth.verdict);
    }
}

#[test]
fn shards_merge_into_the_whole_in_any_order_and_from_any_engine() {
    let (mut rng, folder) = (Rng::with_seed(2), tempfile::tempdir().unwrap());
    for (name, count) in [("e5m2", 3), ("e4m3fn", 7), ("p1q2", 40), ("p2q4+ftz", 1), ("p3q4", 2)] {
        let network = random::chain(&mut rng, name.parse().unwrap(), 2, 1);
        let question = Question::new(&network)
            .grid(name.split('+').next().unwrap().parse().unwrap())
            .domain("-4:3".parse().unwrap());
        let question =
            question.target("sin(x)*y".parse().unwrap()).claim(Claim::Eps("0.5".parse().unwrap()));
        let mut paths: Vec<_> =
            (0..count).map(|index| folder.path().join(format!("{index}.json"))).collect();
        for (index, path) in (0..).zip(&paths) {
            let settings =
                if rng.bool() { small_tiles() } else { Settings::new().backend(Backend::Cpu) };
            let report = question
                .sweep(&settings.every_point(rng.bool()).shard(Shard::new(index, count).unwrap()))
                .unwrap();
            assert_eq!(report.verdict, Some(Verdict::Partial));
            std::fs::write(path, report.to_json()).unwrap();
        }
        rng.shuffle(&mut paths);
        assert_eq!(
            outside_run(Report::merge(&paths).unwrap()),
            outside_run(question.sweep(&small_tiles()).unwrap())
        );
    }
}
