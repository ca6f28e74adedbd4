//! Brackets on the worst error, and proofs at its edge, beside sweeps of every point.

use std::time::Duration;

use fastrand::Rng;

use super::random::{assert_proves, domain_of, random_axis};
use super::{network, small_tiles};
use crate::judge::Records;
use crate::model::random::{self, arithmetics};
use crate::plan::Plan;
use crate::run::tests::zero_sign::meets_a_zero_divisor;
use crate::run::worst::worst;
use crate::search::context::Context;
use crate::search::goal::worst::WorstError;
use crate::search::region::Task;
use crate::search::walk::Walk;
use crate::watch::Watch;
use crate::{Bracket, Check, Claim, Question, Real, Report, Settings, Shard, Value, Verdict};

#[test]
fn brackets_and_proofs_agree_with_a_sweep_of_every_point() {
    let (mut finite, mut infinite) = (0, 0);
    for (seed, arithmetic) in arithmetics().enumerate() {
        let mut rng = Rng::with_seed(seed as u64);
        for case in 0..12 {
            let draw = [random::chain, random::graph, random::layered, random::quantized_graph]
                [if case < 6 { case % 2 } else { case / 3 }];
            let network = draw(&mut rng, arithmetic, 2, 2);
            let network = if case == 3 { random::calibrated(&mut rng, network) } else { network };
            let axes = [(); 2].map(|()| random_axis(&mut rng, arithmetic.format(), 70));
            let question =
                Question::new(&network).grid(arithmetic.format()).domain(domain_of(&axes));
            let question = match case % 3 {
                0 => question.against_network(&network).against("fp32".parse().unwrap()),
                1 => question.output(0).target("x*y/3".parse().unwrap()),
                _ => question.output(0).target("sin(x) - y".parse().unwrap()),
            };
            if meets_a_zero_divisor(&question, &axes) {
                continue;
            }
            match assert_brackets(&question, [0.0, 0.25][rng.usize(..2)]) {
                Some(true) => finite += 1,
                Some(false) => infinite += 1,
                None => {}
            }
        }
    }
    assert!(finite > 100 && infinite > 10, "{finite}, {infinite}");
}

/// Also proves claims at and beside the worst error. Returns whether that is finite, or `None` if the
/// question is refused, as it is where a baseline is not finite.
pub(super) fn assert_brackets(question: &Question, gap: f64) -> Option<bool> {
    let every_point = Settings::new().threads(1).every_point(true).check(Check::Off);
    let within = |bound: Real| question.clone().claim(Claim::MaxError(bound));
    let swept = within("1e300".parse().unwrap()).sweep(&every_point).ok()?;
    let report = question.worst(gap, &small_tiles().check(Check::Full)).unwrap();
    let bracket = report.worst.unwrap();
    assert!(bracket.closed && report.verdict.is_none(), "{report} of {question:?}");
    if swept.verdict == Some(Verdict::Violated) {
        assert!(bracket.lower.is_infinite() && report.counterexample.is_some(), "{report}");
        return Some(false);
    }

    // The sweep's worst error is rounded to 30 bits.
    let (truth, slack) = (swept.max_error.unwrap().value.to_f64(), 2f64.powi(-29));
    assert!(bracket.lower <= truth * (1.0 + slack), "{report} of {question:?}");
    assert!(bracket.upper <= bracket.lower * (1.0 + gap + slack), "{report}");
    for bound in [bracket.upper, truth, truth * (1.0 - slack)] {
        let question = within(bound.try_into().unwrap());
        let verdict = question.sweep(&every_point).unwrap().verdict;
        assert!(
            bound != bracket.upper || verdict == Some(Verdict::Holds),
            "{report} of {question:?}"
        );
        assert_proves(&question, verdict);
    }
    Some(true)
}

#[test]
fn errors_that_round_to_the_same_record_are_told_apart_at_a_gap_of_zero() {
    let zero = network(1, r#"{"activation": "none", "neurons": [{"weights": [0]}]}"#);
    let question = Question::new(&zero).domain("1:1.0078125".parse().unwrap());
    let report =
        question.target("1 + x/2^40".parse().unwrap()).worst(0.0, &Settings::new()).unwrap();
    let (bracket, truth) = (report.worst.unwrap(), 1.0 + 1.0078125 * 2f64.powi(-40));
    assert_eq!((bracket.lower, bracket.upper, bracket.closed), (truth, truth, true));
    assert_eq!(report.max_error.unwrap().point.at, [Value::from(1.0078125)]);
}

#[test]
fn a_time_limit_leaves_a_bracket_that_still_holds() {
    let network = crate::Network::load("examples/wave.onnx").unwrap();
    let question = Question::new(&network).arithmetic("fp16".parse().unwrap());
    let question = question.grid(crate::Format::FP16);
    let question = question.domain("0.5:1".parse().unwrap()).against("fp32".parse().unwrap());
    let truth = question.sweep(&Settings::new()).unwrap().max_error.unwrap().value.to_f64();
    for limit in [0, 60].map(Duration::from_millis) {
        let report = question.worst(0.0, &small_tiles().time_limit(limit)).unwrap();
        let bracket = report.worst.unwrap();
        assert!(
            bracket.lower <= truth && truth <= bracket.upper && !report.run.stopped,
            "{report}"
        );
        assert!(!(limit.is_zero() && bracket.closed), "{report}");
    }
}

/// Depth first, one corner would be run to the end while the rest kept the first ceiling.
#[test]
fn the_upper_end_falls_level_by_level_before_any_tile_is_run() {
    let network = crate::Network::load("examples/wave.onnx").unwrap();
    let question = Question::new(&network).arithmetic("fp16".parse().unwrap());
    let question = question.domain("0.25:1".parse().unwrap()).against("fp32".parse().unwrap());
    let (plan, settings) =
        (Plan::of_worst(&question, 0.0, &Watch::default()).unwrap(), Settings::new().threads(1));
    let (goal, tiles, watch) = (WorstError::new(0.0), &plan.grid.pieces, &Watch::default());
    let engines = plan.open_engines(&settings, watch).unwrap();
    let context = Context::new(&plan, &engines, tiles, Records::keeping(1), true, watch);
    let tasks = vec![Task::whole(&plan, tiles[0].clone())];
    let (mut walk, mut uppers) = (Walk::new(context, &goal, tiles, tasks).unwrap(), Vec::new());
    while walk.plan_turn() && uppers.len() < 5 {
        uppers.push(goal.upper(&walk.context.records()));
        walk.take_turn(Duration::MAX).unwrap();
    }
    assert!(uppers.is_sorted_by(|earlier, later| earlier > later), "{uppers:?}");
    assert_eq!(walk.summary.run.evaluated, 0);
}

#[test]
fn any_order_is_violated_in_a_named_order_and_holds_only_with_room() {
    let sum = network(3, r#"{"activation": "none", "neurons": [{"weights": [2048, 1, -2048]}]}"#);
    let prove = |arithmetic: &str, bound: &str| {
        let question = Question::new(&sum).arithmetic(arithmetic.parse().unwrap());
        let question = question.domain("1".parse().unwrap()).target("0".parse().unwrap());
        question.claim(Claim::MaxError(bound.parse().unwrap())).prove(&Settings::new()).unwrap()
    };
    assert_eq!(prove("fp16", "0.5").verdict, Some(Verdict::Holds));
    let point = prove("fp16+order=any", "0.5").counterexample.unwrap();
    assert_eq!(
        (point.output, point.arithmetic),
        (vec![Value::ONE], "fp16+order=reverse".parse().ok())
    );
    assert_eq!(prove("fp16+order=any", "1.5").verdict, Some(Verdict::Undecided));
    assert_eq!(prove("fp16+order=any", "3").verdict, Some(Verdict::Holds));

    let swept =
        Question::new(&sum).arithmetic("fp16+order=any".parse().unwrap()).sweep(&Settings::new());
    assert!(swept.unwrap_err().to_string().contains("`prove` or `worst`"));
}

#[test]
fn shards_that_are_stopped_again_and_again_merge_into_a_true_bracket() {
    let (mut finite, mut stops) = (0, 0);
    for (seed, arithmetic) in arithmetics().enumerate() {
        let (mut rng, folder) = (Rng::with_seed(seed as u64), tempfile::tempdir().unwrap());
        let network = [random::chain, random::graph][seed % 2](&mut rng, arithmetic, 2, 1);
        let axes = [(); 2].map(|()| random_axis(&mut rng, arithmetic.format(), 200));
        let question = Question::new(&network).domain(domain_of(&axes));
        let question = question.target("sin(x) - y".parse().unwrap());
        if meets_a_zero_divisor(&question, &axes) {
            continue;
        }
        let holds = |bound: f64| {
            let claim = Claim::MaxError(bound.min(f64::MAX).try_into().unwrap());
            let every_point = Settings::new().threads(1).every_point(true).check(Check::Off);
            question.clone().claim(claim).sweep(&every_point).unwrap().counterexample.is_none()
        };
        let (gap, count) = ([0.0, 0.1][rng.usize(..2)], rng.u32(1..=3));
        let run_shard = |index| {
            let path = folder.path().join(format!("{index}"));
            let settings = small_tiles().shard(Shard::new(index, count).unwrap());
            let settings = settings.checkpoint(path.with_extension("checkpoint"));
            for turns in 0.. {
                let watch =
                    &Watch::default().limited_to(Duration::from_micros(200 * turns * turns));
                let report = worst(&question, gap, (&settings, watch)).unwrap();
                let upper = report.worst.unwrap().upper;
                assert!(count > 1 || upper.is_infinite() || holds(upper), "{report}");
                if !report.run.stopped {
                    std::fs::write(&path, report.to_json()).unwrap();
                    break;
                }
                stops += 1;
            }
            path
        };
        let merged = Report::merge(&Vec::from_iter((0..count).map(run_shard))).unwrap();
        let Bracket { lower, upper, closed, .. } = merged.worst.unwrap();
        assert!(closed && merged.verdict.is_none(), "{merged}");
        assert_eq!(holds(upper), upper.is_finite(), "{merged}");
        assert!(lower == 0.0 || !holds(lower.next_down()), "{merged}");
        assert!(upper <= (lower * (1.0 + gap)).next_up().next_up(), "{merged}");
        finite += usize::from(upper.is_finite());
    }
    assert!(finite > 20 && stops > 40, "{finite}, {stops}");
}

/// With no hunt to stumble on a violation, only running the tile can find one.
#[test]
fn a_small_tile_is_run_in_each_named_order_before_it_is_given_up() {
    let sum = network(3, r#"{"activation": "none", "neurons": [{"weights": [1, 1, 1]}]}"#);
    let question = Question::new(&sum).arithmetic("fp16+order=any".parse().unwrap());
    let question = question.domain("1:1.002,1:1.002,1:1.001".parse().unwrap());
    let question = question.target("x + y + z".parse().unwrap());
    let report = super::prove_unaided(&question.claim(Claim::Eps(Real::ZERO)), &Settings::new());
    assert_eq!((report.points, report.verdict), (Some(18.into()), Some(Verdict::Violated)));
}
