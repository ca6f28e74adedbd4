//! The claim that no step overflows.

mod chains;
mod tuning;

use fastrand::Rng;

use super::random::{domain_of, random_axis};
use super::{network, outside_run, prove_unaided, small_tiles};
use crate::engine::reference::Machine;
use crate::model::random::{self, arithmetics, parsed};
use crate::plan::Plan;
use crate::program::Program;
use crate::watch::Watch;
use crate::{Backend, Check, Claim, Network, Question, Report, Settings, Shard, Value, Verdict};

const ADD_TWO_TAKE_ONE: &str = r#"{"activation": "none", "neurons": [{"weights": [1, 1, -1]}]}"#;
const TWICE: &str = r#"{"activation": "none", "neurons": [{"weights": [2]}]}"#;

fn ask<'a>(network: &'a Network, arithmetic: &str, domain: &str) -> Question<'a> {
    let question = Question::new(network).arithmetic(arithmetic.parse().unwrap());
    question.domain(domain.parse().unwrap()).claim(Claim::NoOverflow)
}

/// Its `nodes` read `x` and give `y`.
fn graph(inputs: usize, nodes: &str) -> Network {
    Network::from_json(&format!(
        r#"{{"version": 2, "inputs": [{{"name": "x", "shape": [{inputs}]}}], "nodes": [{nodes}],
            "outputs": [{{"name": "y", "values": "y"}}]}}"#
    ))
    .unwrap()
}

fn on_cpu() -> Settings {
    Settings::new().backend(Backend::Cpu).threads(1)
}

/// The words on the first overflow of a proof, if there is one.
fn first_overflow(question: &Question) -> Option<String> {
    let report = question.prove(&on_cpu()).unwrap();
    assert_eq!(report.verdict == Some(Verdict::Holds), report.counterexample.is_none());
    assert_eq!(Report::from_json(&report.to_json()).unwrap().counterexample, report.counterexample);
    Some(report.counterexample?.overflow.unwrap().to_string())
}

/// Whether the claim holds, on which all ways to find out must agree. `None` if it is refused.
fn agreed_verdict(network: &Network, axes: &[Vec<Value>; 2], tries_gpu: bool) -> Option<bool> {
    let format = network.arithmetic.unwrap().format();
    let plain = Question::new(network).grid(format).domain(domain_of(axes));
    let question = plain.clone().claim(Claim::NoOverflow);
    let lower = |trap: usize| {
        [Program::lower_on, Program::lower_trapping][trap](
            network,
            None,
            Some(format),
            &Watch::default(),
        )
    };
    let [(real, losses), (trapping, _)] = [0, 1].map(|trap| lower(trap).unwrap());
    if losses.saturated_parameters > 0 {
        assert!(question.validate().unwrap_err().is_overflow());
        return None;
    }
    let trapping = trapping.loading_from(format.hull(crate::Format::FP32));
    let points = axes[0].iter().flat_map(|&x| axes[1].iter().map(move |&y| [x, y]));
    let bad = Vec::from_iter(points.filter(|at| !Machine::new(&trapping).run_untraced(at)));

    let context = format!("{} on {}", network.to_json(), domain_of(axes));
    let report = outside_run(question.sweep(&small_tiles().check(Check::Full)).expect(&context));
    assert_eq!(report.violations, Some(bad.len() as u128), "{context}");
    let first = bad.first().map(|at| {
        let mut machine = Machine::new(&real);
        machine.run_untraced(at);
        (at.to_vec(), Vec::from_iter(machine.outputs()))
    });
    assert_eq!(report.counterexample.clone().map(|own| (own.at, own.output)), first, "{context}");
    let unclaimed = plain.sweep(&on_cpu()).unwrap();
    assert_eq!(
        (&report.digest, &report.outputs),
        (&unclaimed.digest, &unclaimed.outputs),
        "{context}"
    );
    assert!(unclaimed.non_finite <= report.violations, "{context}");
    let unpruned = question.sweep(&on_cpu().every_point(true)).expect(&context);
    assert_eq!(outside_run(unpruned), report, "{context}");
    if tries_gpu && let Some(on_gpu) = super::gpu::sweep_if_possible(&question) {
        assert_eq!(on_gpu.unwrap(), report, "{context}");
    }
    assert_eq!(prove_unaided(&question, &small_tiles()).verdict, report.verdict, "{context}");
    assert_eq!(question.prove(&on_cpu()).unwrap().verdict, report.verdict, "{context}");
    Some(bad.is_empty())
}

#[test]
fn sweeps_and_proofs_of_graphs_match_running_every_point() {
    let mut seen = [0; 2];
    let tiny = parsed("p2q2+sat p3q2+round=zero p2q3+round=up+fma fixed6i3+acc=fixed9i5+sat");
    for (seed, arithmetic) in
        arithmetics().chain(random::hardware_arithmetics()).chain(tiny).enumerate()
    {
        let mut rng = Rng::with_seed(seed as u64);
        for draw in
            [random::chain, random::graph, random::graph, random::layered, random::quantized_graph]
        {
            let (network, format) = (draw(&mut rng, arithmetic, 2, 2), arithmetic.format());
            let axes = [(); 2].map(|()| random_axis(&mut rng, format, 40));
            if let Some(holds) = agreed_verdict(&network, &axes, seed % 8 == 0) {
                seen[usize::from(holds)] += 1;
            }
        }
    }
    assert!(seen.iter().all(|&count| count > 60), "{seen:?}");
}

#[test]
fn an_input_beyond_the_format_overflows_as_it_is_loaded() {
    let half = network(1, r#"{"activation": "none", "neurons": [{"weights": [0.5]}]}"#);
    for (arithmetic, domain, change) in [
        ("fixed16i6", "0:32", Some("32 becomes -32")),
        ("fixed16i6", "0:31.99999999999", None),
        ("fixed16i6", "-32:0", None),
        ("fixed16i6", "-32.00000000001:0", Some("-32.00000000001 becomes 31.9990234375")),
        ("fixed16i6", "40:40", Some("40 becomes -24")),
        ("fixed16i6", "0:40:3", Some("40 becomes -24")),
        ("fixed16i6+sat", "0:40", Some("40 becomes 31.9990234375")),
        ("fp16", "0:65519.9999999", None),
        ("fp16", "0:65520", Some("65520 becomes inf")),
        ("fp16+sat", "0:65520", Some("65520 becomes 65504")),
        ("fp16", "all", None),
        ("posit8", "0:1e30", None),
    ] {
        let question = ask(&half, arithmetic, domain);
        let words = change.map(|change| format!("input 0, as it is loaded: {change}"));
        assert_eq!(first_overflow(&question), words, "{arithmetic} on {domain}");
        let swept = question.sweep(&on_cpu()).unwrap();
        assert_eq!(
            swept.counterexample.map(|point| point.overflow.unwrap().input),
            change.map(|_| Some(0))
        );
    }
    // The file was made for fp16, so that is what it can be fed.
    assert!(first_overflow(&ask(&half, "fixed16i6", "all")).is_some());
    for arithmetic in ["fixed16i6", "fixed16i6+sat"] {
        let question = ask(&half, arithmetic, "0:40");
        let on_fp16 = question.clone().grid(crate::Format::FP16).sweep(&on_cpu()).unwrap();
        assert_eq!(on_fp16.violations, Some(257));
        let own = question.grid("fixed16i6".parse().unwrap());
        assert_eq!(first_overflow(&own), None);
        assert!(
            Plan::of_proof(&own, &Watch::default()).unwrap().notices[0]
                .contains("leaves that part out")
        );
        assert!(first_overflow(&own.round_inputs(true)).is_some());
    }
}

#[test]
fn a_bound_that_loads_as_a_value_outside_the_box_counts() {
    // -16.0001 truncates to the value below -16, and twice that is beyond the range.
    let twice = network(1, TWICE);
    assert_eq!(first_overflow(&ask(&twice, "fixed16i6", "-16:0")), None);
    let question = ask(&twice, "fixed16i6", "-16.0001:0");
    let folder = tempfile::tempdir().unwrap();
    let saved = folder.path().join("violations.csv");
    let report = question.sweep(&on_cpu().save_violations(&saved)).unwrap();
    let point = report.counterexample.clone().unwrap();
    assert_eq!(report.violations, Some(1));
    assert!((-16.0001..-16.0).contains(&point.at[0].to_f64()));
    assert_eq!(point.output, [Value::from(32.0 - 2.0 / 1024.0)]);
    assert_eq!(std::fs::read_to_string(saved).unwrap(), format!("x0\n{}\n", point.at[0]));
    let page = question.html(&report, &on_cpu(), "").unwrap();
    assert!(
        page.contains("</i>a step overflows")
            && page.contains("-32.001953125 becomes 31.998046875")
    );
}

#[test]
fn a_counterexample_lies_in_the_box_on_a_wider_grid_too() {
    let same = network(1, r#"{"activation": "none", "neurons": [{"weights": [1]}]}"#);
    let report = ask(&same, "fixed3i2+sat+round=up", "-1:1.7").prove(&on_cpu());
    assert!((1.5..=1.7).contains(&report.unwrap().counterexample.unwrap().at[0].to_f64()));
}

#[test]
fn numbers_that_no_value_of_either_reader_stands_for_count() {
    // 1/(x - layer(x) - 0.25) is infinite just below 0.5, where x loads as 0.5 and as 0.25.
    let nodes = r#"{"id": "a", "op": "layer", "reads": ["x"], "neurons": [{"weights": [1, 1]}]},
        {"id": "b", "op": "sub", "reads": ["x[0]", "a"]},
        {"id": "c", "op": "layer", "reads": ["b"], "neurons": [{"weights": [1], "bias": -0.25}]},
        {"id": "y", "op": "reciprocal", "reads": ["c"]}"#;
    let skipping = graph(2, nodes).with_layer(0, "fixed6i4".parse().unwrap()).unwrap();
    assert!(first_overflow(&ask(&skipping, "fp32", "0.4:0.6,0")).unwrap().contains("reciprocal"));
    assert_eq!(first_overflow(&ask(&skipping, "fp32", "0.5:0.6,0")), None);
}

#[test]
fn a_sum_along_an_axis_may_wrap_and_come_back_however_neurons_sum() {
    let sum = graph(3, r#"{"id": "y", "op": "reduce_sum", "reads": ["x"], "length": 3}"#);
    for arithmetic in ["fixed6i3", "fixed6i3+acc=exact", "fixed6i3+round=zero+fma"] {
        assert_eq!(first_overflow(&ask(&sum, arithmetic, "3,3,-3")), None, "{arithmetic}");
        assert!(first_overflow(&ask(&sum, arithmetic, "3,3,-2")).is_some(), "{arithmetic}");
    }
}

#[test]
fn nodes_with_types_of_their_own_and_steps_that_nothing_reads_count() {
    let unread = r#"{"activation": "relu", "neurons": [{"weights": [1]}, {"weights": [-8]}]},
        {"activation": "none", "neurons": [{"weights": [1, 0]}]}"#;
    let words = "node 0 (matrix layer 0), in the sum of neuron 1: -40 becomes 24";
    assert_eq!(first_overflow(&ask(&network(1, unread), "fixed16i6", "5")).unwrap(), words);

    // The exact sum, -31.9995, would fit. Its truncated products don't.
    let truncated =
        network(3, r#"{"activation": "none", "neurons": [{"weights": [1, 0.25, 0.25]}]}"#);
    let at = "-31.9990234375,-0.0009765625,-0.0009765625";
    let words =
        "node 0 (matrix layer 0), in the sum of neuron 0: -32.0009765625 becomes 31.9990234375";
    assert_eq!(first_overflow(&ask(&truncated, "fixed16i6", at)).unwrap(), words);

    let both = r#"{"activation": "none", "neurons": [{"weights": [1, 1]}, {"weights": [1, -1]}]}"#;
    let narrow = network(2, &[both; 2].join(",")).with_layer(1, "fixed8i3+sat".parse().unwrap());
    let words = "node 1 (matrix layer 1), in the rounding: 10 becomes 3.96875";
    assert_eq!(first_overflow(&ask(&narrow.unwrap(), "fp32", "5")).unwrap(), words);

    let (mut rng, mut seen) = (Rng::with_seed(0), [0; 2]);
    for _ in 0..40 {
        let network = random::mixed_graph(&mut rng, crate::Format::FP16, 1, 1);
        let plain = Question::new(&network).domain("-60000:60000:99".parse().unwrap());
        let report = plain.clone().claim(Claim::NoOverflow).sweep(&on_cpu()).unwrap();
        let unclaimed = plain.sweep(&on_cpu()).unwrap();
        assert!(report.violations >= unclaimed.non_finite && report.digest == unclaimed.digest);
        seen[usize::from(report.violations == Some(0))] += 1;
    }
    assert!(seen.iter().all(|&count| count > 3), "{seen:?}");
}

#[test]
fn any_order_is_proved_only_where_no_order_overflows() {
    let (first, second) =
        (network(3, ADD_TWO_TAKE_ONE), ADD_TWO_TAKE_ONE.replace("1, -1", "-1, 1"));
    let verdict = |network, arithmetic, domain| {
        ask(network, arithmetic, domain).prove(&on_cpu()).unwrap().verdict.unwrap()
    };
    assert_eq!(verdict(&first, "fp16+order=any", "20000:30000"), Verdict::Holds);
    assert_eq!(verdict(&first, "fp16+order=any", "33000:34000"), Verdict::Violated);
    assert_eq!(verdict(&first, "fixed16i6+order=any", "20:24"), Verdict::Holds);
    assert_eq!(verdict(&first, "fixed16i6+sat+order=any", "20:24"), Verdict::Violated);
    // Only an order without a name adds the first term to the last.
    let second = network(3, &second);
    assert_eq!(verdict(&second, "fp16", "33000:34000"), Verdict::Holds);
    assert_eq!(verdict(&second, "fp16+order=any", "33000:34000"), Verdict::Undecided);
    assert_eq!(verdict(&second, "fixed16i6+sat+order=any", "20:24"), Verdict::Undecided);
}

#[test]
fn the_hunt_finds_the_one_corner_of_many_inputs_that_overflows() {
    let weights = Vec::from_iter((0..256).map(|k| if k % 3 == 0 { "-0.125" } else { "0.125" }));
    let layer =
        format!(r#"{{"activation": "relu", "neurons": [{{"weights": [{}]}}]}}"#, weights.join(","));
    let wide = network(256, &layer);
    let settings = on_cpu().time_limit(std::time::Duration::from_secs(20));
    let report = ask(&wide, "fixed16i6", "-1:1").prove(&settings).unwrap();
    assert_eq!(report.counterexample.unwrap().output, [Value::ZERO]);
    assert_eq!(first_overflow(&ask(&wide, "fixed16i6", "-0.99:0.99")), None);
}

#[test]
fn shards_merge_and_other_claims_stay_apart() {
    let (network, folder) = (network(3, ADD_TWO_TAKE_ONE), tempfile::tempdir().unwrap());
    let question = ask(&network, "fixed7i3", "-1.3:2.1");
    let other = Question { claim: None, ..question.clone().round_inputs(true) };
    let shard = |question: &Question, index| {
        let path = folder.path().join(format!("{index}.json"));
        let report = question.sweep(&on_cpu().shard(Shard::new(index, 3).unwrap())).unwrap();
        std::fs::write(&path, report.to_json()).map(|()| path).unwrap()
    };
    let (paths, whole) =
        ([2, 0, 1].map(|index| shard(&question, index)), question.sweep(&on_cpu()));
    assert!(whole.as_ref().unwrap().violations > Some(0));
    assert_eq!(outside_run(Report::merge(&paths).unwrap()), outside_run(whole.unwrap()));
    shard(&other, 1);
    assert!(Report::merge(&paths).unwrap_err().to_string().contains("another claim"));

    let settings = on_cpu().checkpoint(folder.path().join("checkpoint"));
    let [first, again] = [(); 2].map(|()| outside_run(question.sweep(&settings).unwrap()));
    assert_eq!(first, again);
    assert!(other.sweep(&settings).unwrap_err().to_string().contains("another claim"));
}

#[test]
fn what_does_not_go_with_the_claim_is_refused_or_noted() {
    let twice = network(1, TWICE);
    let usual = || ask(&twice, "fp16", "0:1");
    for (question, words) in [
        (Question::new(&twice).and_no_overflow(), "needs --domain"),
        (usual().against("fp32".parse().unwrap()), "measures no error"),
        (usual().claim(Claim::MaxError(1.into())).and_no_overflow(), "Only `tune` takes both"),
        (ask(&twice, "onnxruntime", "0:1"), "can't see into the kernels"),
        (ask(&twice, "p10", "1:2"), "no largest value"),
        (ask(&twice, "fixed8i1+sat", "0:0.1"), "parameters overflow"),
        (ask(&twice, "fp16", "0:1e5000"), "too large"),
    ] {
        let error = question.prove(&on_cpu()).unwrap_err().to_string();
        assert!(error.contains(words), "{error}");
    }
    for (arithmetic, words) in [("posit8", "counts only NaR"), ("mxfp4", "clips by design")] {
        let plan = Plan::of_proof(&ask(&twice, arithmetic, "0:1"), &Watch::default()).unwrap();
        assert!(plan.notices.concat().contains(words), "{arithmetic}");
    }
}

#[test]
fn a_comparison_counts_the_points_that_wrap_or_stop_at_the_end() {
    let twice = network(1, TWICE);
    let question = Question::new(&twice).domain("0:9:10".parse().unwrap());
    let formats =
        Vec::from_iter(parsed("fixed8i4 fixed8i4+sat p4q2+round=zero+sat p4q3+round=zero posit8"));
    let comparison = question.compare(&formats, None, &on_cpu()).unwrap();
    let count =
        |format| comparison.rows().iter().find(|row| row.arithmetic() == format)?.overflowed();
    assert_eq!(Vec::from_iter(formats.iter().copied().map(count)), [6, 6, 8, 2, 0].map(Some));
}
