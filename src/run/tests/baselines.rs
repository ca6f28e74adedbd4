//! Sweeps and proofs against a baseline, beside a point-by-point comparison in fractions.

use fastrand::Rng;

use super::oracle::{Found, at_and_beside_the_widest_margin};
use super::random::{assert_proves, domain_of, random_axis};
use super::zero_sign::meets_a_zero_divisor;
use super::{network, outside_run, small_tiles};
use crate::model::random::{self, arithmetics};
use crate::number::{Format, Real, Value};
use crate::plan::Plan;
use crate::watch::Watch;
use crate::{Backend, Check, Claim, Question, Report, Settings, Shard};

/// Returns what was found, unless the baseline is not finite, which must then be an error.
fn assert_agrees(question: &Question, axes: &[Vec<Value>]) -> Option<Found> {
    let on_cpu = Settings::new().backend(Backend::Cpu).threads(1);
    let all = [small_tiles().check(Check::Full), on_cpu.clone(), on_cpu.every_point(true)];
    let reports = all.map(|settings| question.sweep(&settings).map(outside_run));
    let on_gpu = super::gpu::sweep_if_possible(question);
    let Some((truth, _)) = Found::by_listing(question, axes) else {
        for report in reports.into_iter().chain(on_gpu) {
            assert!(report.unwrap_err().to_string().contains("nothing to compare with at"));
        }
        return None;
    };
    let [first, second, third] = reports.map(Result::unwrap);
    assert_eq!((&first, &first), (&second, &third), "{question:?}");
    on_gpu.into_iter().for_each(|report| assert_eq!(report.unwrap(), first, "{question:?}"));
    assert_proves(question, first.verdict);
    assert_eq!(Found::of(first), truth, "{question:?}");
    Some(truth)
}

#[test]
fn sweeps_and_proofs_against_a_baseline_match_the_definitions() {
    let (mut held, mut violated, mut refused) = (0, 0, 0);
    for (seed, arithmetic) in arithmetics().enumerate() {
        let mut rng = Rng::with_seed(seed as u64);
        for case in 0..8 {
            let (draw, outputs) = ([random::chain, random::graph][case % 2], rng.usize(1..=3));
            let [network, other] = [(); 2].map(|()| draw(&mut rng, arithmetic, 2, outputs));
            let axes = [(); 2].map(|()| random_axis(&mut rng, arithmetic.format(), 50));
            let question =
                Question::new(&network).grid(arithmetic.format()).domain(domain_of(&axes));
            let question = match rng.u8(..6) {
                0 => question.against_network(&other),
                1 => question.against_network(&network).against("fp64".parse().unwrap()),
                _ => question.against_network(&network).against("fp32".parse().unwrap()),
            };
            let threshold = Real::of(random::value(&mut rng, arithmetic.format()));
            let question = match rng.u8(..4) {
                0 if outputs > 1 => question.claim(Claim::SameClass(None)),
                1 => question.output(outputs - 1).claim(Claim::SameClass(Some(threshold))),
                2 => question.output(0).claim(Claim::MaxError(Real::ZERO)),
                _ => question.claim(Claim::MaxError("0.1".parse().unwrap())),
            };
            if Plan::new(&question, &Watch::default()).unwrap().is_own_baseline()
                || meets_a_zero_divisor(&question, &axes)
            {
                continue;
            }
            let Some(found) = assert_agrees(&question, &axes) else {
                refused += 1;
                continue;
            };
            // A bound at the worst error, as it is reported, leaves few points or none.
            let at_worst =
                found.worst.map(|(worst, _)| question.claim(Claim::MaxError(Real::of(worst))));
            for violations in at_worst
                .and_then(|q| assert_agrees(&q, &axes))
                .map(|f| f.violations)
                .into_iter()
                .chain([found.violations])
            {
                *(if violations == 0 { &mut held } else { &mut violated }) += 1;
            }
        }
    }
    assert!(held > 100 && violated > 100 && refused > 5, "{held}, {violated}, {refused}");
}

#[test]
fn margins_at_and_beside_the_widest_that_fails_match_the_definitions() {
    let mut decisive = [0; 2];
    for (seed, arithmetic) in arithmetics().enumerate().step_by(3) {
        let mut rng = Rng::with_seed(seed as u64);
        for case in 0..4 {
            let outputs = rng.usize(2..=4);
            let [network, other] =
                [(); 2].map(|()| random::chain(&mut rng, arithmetic, 2, outputs));
            let axes = [(); 2].map(|()| random_axis(&mut rng, arithmetic.format(), 30));
            let question = Question::new(&network).grid(arithmetic.format());
            let question = question.domain(domain_of(&axes)).against_network(&other);
            let question = match case {
                0 | 1 => question.claim(Claim::SameClass(None)),
                2 => question.output(1).claim(Claim::SameClass(Some(Real::ZERO))),
                _ => question.output(0).claim(Claim::SameClass(Some("0.1".parse().unwrap()))),
            };
            let Some(claims) = at_and_beside_the_widest_margin(&question, &axes) else { continue };
            let found = claims.map(|claim| assert_agrees(&question.clone().claim(claim), &axes));
            if let [Some(at), Some(beside)] = found {
                assert!(at.violations > beside.violations, "{question:?}");
                decisive[case / 2] += usize::from(beside.violations == 0);
            }
        }
    }
    assert!(decisive.iter().all(|&count| count > 3), "{decisive:?}");
}

#[test]
fn shards_against_a_baseline_merge_only_with_their_own_kind() {
    let scale = |weight: &str| {
        network(1, &format!(r#"{{"activation": "none", "neurons": [{{"weights": [{weight}]}}]}}"#))
    };
    let (ours, near, far) = (scale("0.3"), scale("0.301"), scale("0.4"));
    let folder = tempfile::tempdir().unwrap();
    let question = |baseline| {
        Question::new(&ours)
            .domain("0:1".parse().unwrap())
            .against_network(baseline)
            .claim(Claim::MaxError("0.0005".parse().unwrap()))
    };
    let shard = |baseline, index: u32, name: &str| {
        let settings = Settings::new().shard(Shard::new(index, 2).unwrap());
        let path = folder.path().join(name);
        std::fs::write(&path, question(baseline).sweep(&settings).unwrap().to_json()).unwrap();
        path
    };
    let merged = Report::merge(&[shard(&near, 0, "a"), shard(&near, 1, "b")]).unwrap();
    assert!(merged.violations > Some(0));
    assert_eq!(outside_run(merged), outside_run(question(&near).sweep(&Settings::new()).unwrap()));
    let mixed = Report::merge(&[shard(&near, 0, "a"), shard(&far, 1, "b")]).unwrap_err();
    assert!(mixed.to_string().contains("another baseline"), "{mixed}");
}

#[test]
fn a_question_that_has_no_meaning_is_refused_with_the_fix() {
    let one = network(1, r#"{"activation": "none", "neurons": [{"weights": [1]}]}"#);
    let two =
        network(1, r#"{"activation": "none", "neurons": [{"weights": [1]}, {"weights": [2]}]}"#);
    let on_cube = |network| Question::new(network).domain("0:1".parse().unwrap());
    let against = |network| on_cube(network).against(Format::FP32.into());
    for (question, fix) in [
        (against(&one).target("x".parse().unwrap()), "not both"),
        (against(&one).claim(Claim::Eps(Real::ZERO)), "--max-error or --same-class"),
        (against(&one).claim(Claim::SameClass(None)), "--same-class=0.5"),
        (against(&two).claim(Claim::SameClass(Some(Real::ZERO))), "--output K"),
        (Question::new(&two).claim(Claim::SameClass(None)), "--against fp32"),
        (on_cube(&one).against_network(&two), "2 outputs"),
        (Question::new(&one).against(Format::FP32.into()), "needs --domain"),
        (against(&one).domain("0:1e39".parse().unwrap()), "beyond fp32"),
        (against(&one).arithmetic("fp32+acc=fp32".parse().unwrap()), "can't differ"),
        (on_cube(&one).against_network(&one.clone()), "can't differ"),
    ] {
        let error = question.validate().unwrap_err().to_string();
        assert!(error.contains(fix), "{error}");
    }
}
