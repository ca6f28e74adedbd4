//! Limits of time and memory, on networks that are large enough to test them.

use std::time::Duration;

use everyfloat::{
    Activation, Claim, ErrorKind, Format, Layer, Network, Neuron, Question, Real, Run, Settings,
};
use serde_json::json;

use crate::program::{PROGRAM, Printed, Running, Sandbox, assert_says, run};

/// A ReLU network in fp32, with these numbers of inputs and of neurons.
fn dense(widths: &[usize]) -> Network {
    let mut rng = fastrand::Rng::with_seed(0);
    let layer = |(k, pair): (usize, &[usize])| {
        let scale = 2.0 / (pair[0] as f32).sqrt();
        let mut weight = || Real::try_from(f64::from((2.0 * rng.f32() - 1.0) * scale)).unwrap();
        let neuron = |_| Neuron::dense((0..pair[0]).map(|_| weight()).collect(), None);
        let activation = if k + 2 < widths.len() { Activation::Relu } else { Activation::None };
        Layer::new(activation, (0..pair[1]).map(neuron).collect())
    };
    let network = Network::new(widths[0], widths.windows(2).enumerate().map(layer).collect());
    network.unwrap().with_arithmetic(Format::FP32.into())
}

#[test]
fn a_stop_reaches_work_that_has_no_partial_result() {
    let (network, stopped) =
        (dense(&[2, 1100, 1100, 1]), Settings::new().time_limit(Duration::ZERO));
    let question = Question::new(&network).target("x".parse().unwrap());
    let claimed = question.clone().claim(Claim::MaxError(100.into()));
    let errors = [
        network.evaluate_floats(None, &[0.5, 0.5], &stopped).unwrap_err(),
        question.worst(0.01, &stopped).unwrap_err(),
        claimed.prove(&stopped).unwrap_err(),
        claimed.tune(&[Format::FP16.into()], &stopped).unwrap_err(),
    ];
    assert_eq!(errors.map(|error| error.kind()), [ErrorKind::Stopped; 4]);
}

/// Nobody reads the trace, so printing it would never end.
#[test]
fn the_time_limit_of_eval_covers_its_trace() {
    let sandbox = Sandbox::new();
    dense(&[2, 100, 100, 1]).save(sandbox.path("wide.onnx")).unwrap();
    let mut command = sandbox.command("eval wide.onnx --at 0.5,0.5 --trace --time-limit 2");
    let (code, printed) = Running::new(&mut command).finish();
    assert_eq!((code, printed.is_empty()), (Some(75), false));
}

#[test]
fn finished_rows_wait_for_a_reader_that_comes_after_the_time_limit() {
    let sandbox = Sandbox::new();
    dense(&[2, 1]).save(sandbox.path("small.onnx")).unwrap();
    sandbox.write("rows.csv", "0.3,0.7\n".repeat(20_000));
    let script = "\"$0\" eval small.onnx --inputs rows.csv --time-limit 3 | (sleep 5; cat)";
    let printed = run(sandbox.tool("sh", "-c").args([script, PROGRAM]), 0);
    assert_eq!(printed.stdout.lines().count(), 20_000);
}

/// Each job is long enough to be stopped halfway.
#[test]
fn runs_that_are_stopped_inside_their_jobs_lose_no_point_and_count_none_twice() {
    let (network, folder) = (dense(&[2, 300, 300, 1]), tempfile::tempdir().unwrap());
    let question = Question::new(&network).domain("0.5:1".parse().unwrap()).grid(Format::FP16);
    let question = question.arithmetic(Format::FP16.into()).against(Format::FP32.into());
    let question = question.claim(Claim::MaxError("0.002".parse().unwrap()));
    let mut whole = question.sweep(&Settings::new()).unwrap();
    let settings = Settings::new().checkpoint(folder.path().join("checkpoint"));
    let attempt =
        |k: u64| question.sweep(&settings.clone().time_limit(Duration::from_millis(20 * k)));
    let (stops, mut resumed) = (0..)
        .filter_map(|k| {
            Some((k, attempt(k).inspect_err(|e| assert_eq!(e.kind(), ErrorKind::Stopped)).ok()?))
        })
        .find(|(_, report)| !report.run.stopped)
        .unwrap();
    assert!(stops > 0);
    (whole.run, resumed.run) = (Run::default(), Run::default());
    assert_eq!(resumed, whole);
}

#[test]
fn a_small_grid_of_a_very_deep_network_is_run_without_planes() {
    // Planes would show the last neuron to be dead everywhere, which intervals can't.
    let neuron = |weights: [i64; 2], bias: &str| {
        Neuron::dense(weights.map(Real::from).into(), Some(bias.parse().unwrap()))
    };
    let evaluated = |depth: usize| {
        let sums = Layer::new(Activation::Relu, vec![neuron([1, 1], "0"); 2]);
        let same = Layer::new(Activation::Relu, vec![neuron([1, 0], "0"), neuron([0, 1], "0")]);
        let last = Layer::new(Activation::Relu, vec![neuron([1, -1], "-0.01")]);
        let layers = [vec![sums], vec![same; depth], vec![last]].concat();
        let network = Network::new(2, layers).unwrap().with_arithmetic(Format::FP32.into());
        let question = Question::new(&network).domain("0.5:1:128".parse().unwrap());
        question.sweep(&Settings::new()).unwrap().run.evaluated
    };
    assert_eq!([evaluated(6), evaluated(6000)], [0, 128 * 128]);
}

#[test]
fn a_network_that_the_memory_cannot_hold_is_refused_with_the_limit() {
    let sandbox = Sandbox::new();
    dense(&[2, 1500, 1500, 1]).save(sandbox.path("wide.onnx")).unwrap();
    let line = "prove wide.onnx --format fp16 --against fp32 --domain 0:1 --max-error 1";
    for megabytes in [60, 200, 400] {
        sandbox.refuses(&format!("{line} --memory {megabytes}MB"), ".0 MB that --memory allows");
    }
    sandbox.refuses(&format!("{line} --memory 4000"), "is less than 20.0 MB");
    sandbox.refuses(&format!("{line} --memory -1"), "is not a size");
    let in_job = run(sandbox.command(line).env("SLURM_MEM_PER_NODE", "200"), 2);
    assert_says(&in_job.stderr, "209.7 MB that the Slurm job allows");
    if cfg!(target_os = "linux") {
        let script = format!("ulimit -v 500000; exec \"$0\" {line}");
        let capped = run(sandbox.tool("sh", "-c").args([&script, PROGRAM]), 2);
        assert_says(&capped.stderr, "512.0 MB that `ulimit -v` allows");
    }
}

/// The claim is true, and far beyond what cutting 3,072 inputs can show.
#[test]
fn a_proof_that_would_fill_the_memory_gives_up() {
    let sandbox = Sandbox::new();
    dense(&[3072, 8, 8, 1]).save(sandbox.path("wide.onnx")).unwrap();
    let line = "prove wide.onnx --domain -1:1 --against fp64 --max-error 1e-4 --memory 300MB";
    let printed = sandbox.run(&format!("{line} --threads 2"), 3);
    let notice = "too many open boxes for the 300.0 MB that --memory allows; raise --memory";
    assert_says(&printed.stderr, notice);
    assert_says(&printed.stdout, "the search gave up for lack of it");
}

/// Runs `command` on every point of a small box, with enough `memory` for only a part of its work.
fn undecided_within(memory: &str, network: &Network, command: &str) -> Printed {
    let sandbox = Sandbox::new();
    network.save(sandbox.path("wide.onnx")).unwrap();
    let question = "wide.onnx --domain 0.99:1 --max-error 1 --every-point --backend cpu";
    sandbox.run(&format!("{command} {question} --memory {memory}"), 3)
}

/// The listing runs every point, for which there is room, and the proof would have to prune.
#[test]
fn finished_work_stands_where_the_memory_holds_no_more() {
    let command = "sweep --format fp16 --against fp32";
    let printed = undecided_within("250MB", &dense(&[2, 1000, 1000, 1]), command);
    assert_says(&printed.stderr, "giving up on the rest of the work");
    assert_says(&printed.stdout, "Listing only 441 points");
}

/// A negated value may be -0 in a runtime, so the claim needs a proof that the divisor is no zero.
#[test]
fn a_sweep_is_undecided_where_the_memory_holds_no_proof_about_its_divisor() {
    let chain: serde_json::Value = dense(&[2, 1000, 1000, 1]).to_json().parse().unwrap();
    let layer = |k: usize, id, source| {
        let mut node = chain["layers"][k].clone();
        (node["id"], node["op"], node["reads"]) = (json!(id), json!("layer"), json!([source]));
        node
    };
    let graph = json!({"version": 2, "format": "fp32", "inputs": [{"name": "x", "shape": [2]}],
        "nodes": [layer(0, "a", "x"), layer(1, "b", "a"), layer(2, "c", "b"),
            {"id": "d", "op": "neg", "reads": ["c"]}, {"id": "e", "op": "div", "reads": ["c", "d"]}],
        "outputs": [{"name": "y", "shape": [1], "values": "e"}]});
    let network = Network::from_json(&graph.to_string()).unwrap();
    let command = "sweep --format fp16 --against fp32 --grid fp16";
    let printed = undecided_within("210MB", &network, command);
    assert_says(&printed.stdout, "the search gave up for lack of it");
}

/// A script that runs a stopped job again would do so for ever.
#[test]
fn a_row_that_the_memory_cannot_hold_is_no_stop() {
    let command = "compare --formats fp16,e4m3fn+sat --grid fp16";
    let printed = undecided_within("140MB", &dense(&[2, 1000, 1000, 1]), command);
    assert_says(&printed.stdout, "Ran out of memory before all rows were done. So far");
}

#[test]
fn a_builder_asks_for_the_memory_before_it_builds() {
    let line = "approximate sin(x*y) --eps 0.0005 --format fp32 --memory 200MB -o built.json";
    Sandbox::new().refuses(line, "building the network takes about");
}

#[cfg(target_os = "linux")]
#[test]
fn many_threads_leave_room_under_a_cap_on_addresses() {
    let sandbox = Sandbox::new();
    dense(&[2, 300, 300, 1]).save(sandbox.path("wide.onnx")).unwrap();
    let line =
        "sweep wide.onnx --format fp16 --against fp32 --grid fp16 --domain 0.9:1 --threads 64";
    for tighter in ["", "--memory 300MB"] {
        let script = format!("ulimit -v 500000; exec \"$0\" {line} {tighter}");
        let capped = run(sandbox.tool("sh", "-c").args([&script, PROGRAM]), 0);
        assert_says(&capped.stderr, "of 64 threads fit into the 512.0 MB");
    }
}
