//! `--layer`: an arithmetic for each matrix layer.

use serde_json::{Value as Json, json};

use crate::program::{Sandbox, assert_says, findings};

/// The square root of x + y, as a node of its own.
const GRAPH: &str = r#"{"version": 2, "format": "e5m2",
    "inputs": [{"name": "in", "shape": [2]}],
    "nodes": [
        {"name": "sum", "op": "layer", "reads": ["in"], "activation": "none",
         "neurons": [{"weights": [1, 1]}]},
        {"name": "root", "op": "sqrt", "reads": ["sum"]}],
    "outputs": [{"values": "OUTPUTS"}]}"#;
/// (x + y, x - y), and then their sum.
const CHAIN: &str = r#"{"version": 1, "inputs": 2, "layers": [
    {"activation": "none", "neurons": [{"weights": [1, 1]}, {"weights": [1, -1]}]},
    {"activation": "none", "neurons": [{"weights": [1, 1]}]}]}"#;
const WAVE: &str = "wave.onnx --format e5m2 --layer 1=fp16 --target sin(3*x)*y";

fn outputs(sandbox: &Sandbox, line: &str) -> Json {
    sandbox.run(&format!("eval {line} --json"), 0).json()["outputs"][0].take()
}

#[test]
fn each_layer_rounds_what_it_reads_in_its_own_format() {
    let sandbox = Sandbox::new();
    sandbox.write("chain", CHAIN);
    let twice = |flags: &str| outputs(&sandbox, &format!("chain --at 1.1,0 --format {flags}"));
    assert_eq!(twice("e5m2"), json!(["0x1p+1"]));
    assert_eq!(twice("fp16 --layer 1=e4m3fn"), json!(["0x1.2p+1"]));
    assert_eq!(twice("e5m2 --layer 1=fp16"), json!(["0x1p+1"]));
    // The input goes straight to the format of the layer that reads it.
    assert_eq!(twice("e5m2 --layer 0=fp16 --layer 1=fp32"), json!(["0x1.198p+1"]));
}

#[test]
fn a_function_follows_its_layer_only_where_it_alone_reads_it() {
    let sandbox = Sandbox::new();
    let with = |values: &str| {
        sandbox.write("graph", GRAPH.replace("OUTPUTS", values));
        outputs(&sandbox, "graph --at 1.1,0.9 --layer sum=fp16")
    };
    assert_eq!(with("root"), json!(["0x1.6ap+0"]));
    assert_eq!(with("root sum"), json!(["0x1.8p+0", "0x1p+1"]));
    assert_eq!(with("root in"), json!(["0x1.6ap+0", "0x1p+0", "0x1.cp-1"]));
}

#[test]
fn the_baseline_has_one_arithmetic_and_the_grid_is_the_formats() {
    let sandbox = Sandbox::new();
    let line = "sweep wave.onnx --format fp16 --domain 0.5:0.6 --against fp16 --max-error 0 --json";
    sandbox.refuses(&format!("{line} --layer 1=fp16"), "can't differ");
    let other = sandbox.run(&format!("{line} --layer 0=bf16"), 1).json();
    assert_eq!((&other["layers"], &other["grid"]), (&json!({"0": "bf16"}), &json!("fp16")));
    assert_eq!(other["points"], 205 * 205);
}

#[test]
fn a_counterexample_replays_with_its_layers_in_their_named_order() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "sum",
        r#"{"version": 1, "format": "fp32", "inputs": 3, "layers": [
            {"activation": "none", "neurons": [{"weights": [2048, 1, -2048]}]}]}"#,
    );
    let claim = "sum --domain 1 --target 0 --max-error 0.5 --layer 0=fp16";
    sandbox.run(&format!("prove {claim}"), 0);
    let text = sandbox.run(&format!("prove {claim}+order=any"), 1).stdout;
    let replay = text.lines().find_map(|line| line.trim().strip_prefix("eval ")).unwrap();
    assert_says(replay, "--format fp32 --layer 0=fp16+order=reverse");
    assert_eq!(outputs(&sandbox, &format!("sum {replay}")), json!(["0x1p+0"]));
    sandbox.refuses(&format!("sweep {claim}+order=any"), "`prove` or `worst`");
    sandbox.refuses("eval sum --at 1,1,1 --layer 0=fp16+order=any", "`prove` or `worst`");
}

#[test]
fn files_of_runs_with_other_layers_are_never_mixed() {
    let sandbox = Sandbox::new();
    let other = WAVE.replace("1=fp16", "1=bf16");
    sandbox.run(&format!("sweep {WAVE} --checkpoint c"), 0);
    sandbox.refuses(&format!("sweep {other} --checkpoint c"), "another arithmetic of a layer");
    for (line, index, name) in [(WAVE, 0, "a"), (WAVE, 1, "b"), (&other, 1, "other")] {
        sandbox.run(&format!("sweep {line} --shard {index}/2 --report {name}"), 0);
    }
    sandbox.refuses("merge a other", "another arithmetic of a layer");
    let whole = findings(sandbox.run(&format!("sweep {WAVE} --json"), 0).json());
    assert_eq!(findings(sandbox.run("merge a b --json", 0).json()), whole);

    sandbox.run("convert wave.onnx mixed.json --format e5m2 --layer 1=fp16", 0);
    let saved = sandbox.run("sweep mixed.json --target sin(3*x)*y --json", 0).json();
    assert_eq!(findings(saved), whole);
    sandbox.refuses("convert mixed.json mixed.onnx", "save as JSON");
}

#[test]
fn compare_keeps_a_layer_in_every_row_and_counts_its_saturation() {
    let sandbox = Sandbox::new();
    sandbox.write("chain", CHAIN);
    let line = "compare chain --formats fp16,fp32 --domain 1:4:4,0 --layer 1=e2m1fn --json";
    for row in sandbox.run(line, 0).json()["reports"].as_array().unwrap() {
        assert_eq!((&row["layers"], &row["overflowed"]), (&json!({"1": "e2m1fn"}), &json!(1)));
    }
}

#[test]
fn a_layer_that_has_no_meaning_is_refused() {
    let sandbox = Sandbox::new();
    for (flags, words) in [
        ("--layer 9=fp16", "no matrix layer `9`"),
        ("--layer -1=fp16", "no matrix layer `-1`"),
        ("--layer nowhere=fp16", "`everyfloat info`"),
        ("--layer fp16", "K=ARITHMETIC"),
        ("--layer fp16+acc=fp32", "K=ARITHMETIC"),
        ("--layer 0=fp17", "unknown format"),
        ("--layer 0=fp16 --layer 0=bf16", "two arithmetics"),
        ("--layer 0=p10", "unbounded"),
    ] {
        sandbox.refuses(&format!("eval wave.onnx --at 0,0 {flags}"), words);
    }
}
