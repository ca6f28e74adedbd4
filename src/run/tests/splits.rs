//! Proofs that split neurons wherever they can, with no hunt, against brute force.

use fastrand::Rng;

use super::oracle::{Found, outputs_at, product};
use super::random::{domain_of, random_axis};
use super::zero_sign::meets_a_zero_divisor;
use crate::model::{Activation, random};
use crate::number::{Format, Rational, Real, Value};
use crate::plan::Plan;
use crate::program::Program;
use crate::run::proof::prove;
use crate::search::goal::proof::Proof;
use crate::watch::Watch;
use crate::{Backend, Check, Claim, Network, Question, Settings, Verdict};

/// Asserts the verdict. Returns whether splits alone proved the claim.
fn assert_proves(question: &Question, holds: bool) -> bool {
    let goal = Proof { is_unaided: true, forced_branches: Some(500), ..Proof::default() };
    let settings = Settings::new().backend(Backend::Cpu).threads(1).check(Check::Off);
    let watch = &Watch::default();
    let report =
        prove(&Plan::of_proof(question, watch).unwrap(), goal, (&settings, watch)).unwrap();
    let verdict = if holds { Verdict::Holds } else { Verdict::Violated };
    assert_eq!(report.verdict, Some(verdict), "{question:?}");
    holds && report.run.branches > 0 && report.run.evaluated + report.run.cells == 0
}

/// Claims that the first output stays below its true extreme, and below some numbers beside that.
fn check_extreme(network: &Network, grid: Format, axes: &[Vec<Value>]) -> usize {
    let program = Program::lower(network, None).unwrap().0;
    let outputs = product(axes, 0).into_iter().map(|point| outputs_at(&program, &point.at)[0]);
    let outputs = Vec::from_iter(outputs);
    if outputs.iter().any(|output| !output.is_finite()) {
        return 0;
    }
    let [least, most] = [outputs.iter().min(), outputs.iter().max()].map(|end| *end.unwrap());
    let beside = |share: f64| Value::from(most.to_f64() + share * (most.to_f64() - least.to_f64()));
    let sides = axes.iter().enumerate().map(|(k, axis)| {
        let (lo, hi) = (axis[0], axis[axis.len() - 1]);
        format!("(declare-const X_{k} Real) (assert (<= {lo} X_{k} {hi}))")
    });
    let sides: String = sides.collect();
    let proves = |bar: &Value| {
        let text = format!("{sides} (declare-const Y_0 Real) (assert (>= Y_0 {bar}))");
        let question =
            Question::new(network).grid(grid).claim(Claim::Property(text.parse().unwrap()));
        !meets_a_zero_divisor(&question, axes) && assert_proves(&question, *bar > most)
    };
    [most, beside(1e-6), beside(0.05), beside(0.15), beside(0.4)].into_iter().filter(proves).count()
}

/// Every value of p2q3 from -1 to 1.
fn coarse_axes(count: usize) -> (Format, Vec<Vec<Value>>) {
    let grid = Format::ieee(2, 3);
    (grid, vec![grid.values().filter(|value| value.abs() <= Value::ONE).collect(); count])
}

#[test]
fn splits_agree_with_brute_force_on_random_graphs_in_tiny_formats() {
    let mut proved = 0;
    for (seed, arithmetic) in random::arithmetics().enumerate() {
        let (mut rng, grid) = (Rng::with_seed(seed as u64), arithmetic.format());
        let dense = random::dense(&mut rng, arithmetic, &[2, 9, 1], Activation::Relu);
        let [chain, graph] =
            [random::chain, random::graph].map(|draw| draw(&mut rng, arithmetic, 2, 1));
        check_extreme(&graph, grid, &[(); 2].map(|()| random_axis(&mut rng, grid, 30)));
        let (grid, axes) = coarse_axes(2);
        proved +=
            [dense, chain, graph].iter().map(|own| check_extreme(own, grid, &axes)).sum::<usize>();
    }
    assert!(proved >= 7, "{proved}");
}

/// Here rounding errs by little, so splits decide what lies just beside the extreme.
#[test]
fn splits_agree_with_brute_force_where_the_gaps_matter() {
    let (mut rng, (grid, axes)) = (Rng::with_seed(0), coarse_axes(2));
    for activation in [Activation::Relu, Activation::Sigmoid, Activation::Tanh] {
        let mut proved = 0;
        for arithmetic in random::parsed("p9q5 p12q5+round=up p12q5+fma+ftz fixed16i5 posit16") {
            let network = random::dense(&mut rng, arithmetic, &[2, 4, 3, 1], activation);
            proved += check_extreme(&network, grid, &axes);
        }
        assert!(proved >= 4, "{proved} with {activation:?}");
    }
}

#[test]
fn splits_agree_with_brute_force_against_a_baseline() {
    let (mut rng, (grid, axes), mut proved) = (Rng::with_seed(1), coarse_axes(2), 0);
    for arithmetic in random::parsed("p4q5 p7q5 p9q5+round=zero fixed10i4 fp32+quant=int4/row") {
        for activation in [Activation::Relu, Activation::Tanh] {
            let [network, other] =
                [(); 2].map(|()| random::dense(&mut rng, arithmetic, &[2, 6, 3], activation));
            let question = Question::new(&network).grid(grid).domain(domain_of(&axes));
            let exact = question.clone().against("fp64".parse().unwrap());
            for question in [exact, question.against_network(&other)] {
                let truth = |claim: Claim| {
                    Found::by_listing(&question.clone().claim(claim), &axes).unwrap()
                };
                let worst = truth(Claim::MaxError(Real::ZERO)).1.unwrap();
                let times = |percent: u32| {
                    let bound = &worst * Rational::from(percent) / Rational::from(100);
                    Real::try_from(bound.to_f64().value()).unwrap()
                };
                let with_margin = |margin| Claim::SameClassWithMargin { threshold: None, margin };
                let claims = [99, 104, 115, 140, 200].map(times).map(Claim::MaxError).into_iter();
                let margins = [20, 200].map(times).map(with_margin);
                for claim in claims.chain(margins).chain([Claim::SameClass(None)]) {
                    let holds = truth(claim.clone()).0.violations == 0;
                    proved += usize::from(assert_proves(&question.clone().claim(claim), holds));
                }
            }
        }
    }
    assert!(proved >= 5, "{proved}");
}

/// Its 12 inputs are too many to cut, and its classes make 380 pairs.
#[test]
fn many_classes_are_the_same_where_each_network_is_robust() {
    let network = random::dense(
        &mut Rng::with_seed(4),
        Format::FP16.into(),
        &[12, 16, 16, 20],
        Activation::Relu,
    );
    let question =
        Question::new(&network).against("fp32".parse().unwrap()).claim(Claim::SameClass(None));
    let settings = Settings::new().backend(Backend::Cpu);
    let within = |radius: f64| {
        let domain = format!("{}:{}", 0.5 - radius, 0.5 + radius).parse().unwrap();
        let report = question.clone().domain(domain).prove(&settings).unwrap();
        (report.verdict.unwrap(), report.run.branches > 0)
    };
    assert_eq!(within(0.01), (Verdict::Holds, false));
    assert_eq!(within(0.5).0, Verdict::Violated);
}
