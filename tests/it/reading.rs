//! How a model's open axes and its inputs are read, and the work that those fixes set apart.

use serde_json::{Value as Json, json};

use crate::program::{Sandbox, assert_says};

/// The inputs as they are, and the first of them through a matrix layer.
const TWO_READERS: &str = r#"{"version": 2, "inputs": [{"name": "in", "shape": [2]}],
    "nodes": [{"name": "first", "op": "layer", "reads": ["in"], "neurons": [{"weights": [1, 0]}]}],
    "outputs": [{"values": "first in[0]"}]}"#;
/// A factor for each input, and then their sum.
const SCALED: &str = r#"{"version": 1, "inputs": 2, "layers": [
    {"activation": "none", "neurons": [{"inputs": [0], "weights": [0.3]}, {"inputs": [1], "weights": [1]}]},
    {"activation": "none", "neurons": [{"weights": [1, 1]}]}]}"#;

fn with_models() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.copy_fixture("sum-over-time.onnx", "sum.onnx");
    sandbox.write("two", TWO_READERS);
    sandbox.write("scaled", SCALED);
    sandbox
}

#[test]
fn every_command_that_loads_a_model_takes_the_length_of_an_open_axis() {
    let sandbox = with_models();
    let question = "sum.onnx --domain 1:2:3 --against fp32";
    for line in [
        "info sum.onnx".to_owned(),
        "eval sum.onnx --at 1,2".to_owned(),
        "convert sum.onnx sum.json".to_owned(),
        format!("sweep {question} --format fp16"),
        format!("prove {question} --format fp16 --max-error 1"),
        format!("worst {question} --format fp16"),
        format!("compare {question} --formats fp16"),
        format!("submit --dry-run --shards 2 --dir run -- sweep {question} --format fp16"),
        // Here only the baseline has the axis.
        "sweep scaled --format fp16 --domain 1:2:3 --against sum.onnx".to_owned(),
    ] {
        sandbox.refuses(&line, "--axis time=N");
        sandbox.refuses(
            &format!("{line} --axis time=2 --axis depth=2"),
            "no input has an open axis `depth`",
        );
        sandbox.run(&format!("{line} --axis time=2"), 0);
    }
    let violated = format!("sweep {question} --axis time=2 --format e2m1fn --max-error 0");
    assert_says(&sandbox.run(&violated, 1).stdout, "eval --axis time=2 --format e2m1fn --at");
    assert_says(&sandbox.run("eval sum.onnx --at 1,2,4 --axis x:1=3", 0).stdout, "7 (");
    for (flags, words) in [
        ("--axis time", "NAME=N"),
        ("--axis time=-1", "NAME=N"),
        ("--axis time=0", "from 1 to"),
        ("--axis time=1 --axis time=2", "two lengths"),
    ] {
        sandbox.refuses(&format!("info sum.onnx {flags}"), words);
    }
}

#[test]
fn each_reader_rounds_the_exact_input_once() {
    let sandbox = with_models();
    // Each wider format rounds this down to the tie of fp16 at 1 + 2^-11.
    let above_a_tie = "1.000488281250000000000000000000000000000000001";
    for (format, backend) in [("fp32", "cpu"), ("fp32", "reference"), ("fp64", "cpu")] {
        let line = format!(
            "eval two --format {format} --layer 0=fp16 --at {above_a_tie},0 --backend {backend}"
        );
        let outputs = sandbox.run(&format!("{line} --json"), 0).json()["outputs"].take();
        assert_eq!(outputs, json!([["0x1.004p+0", "0x1.002p+0"]]), "{line}");
        assert_says(&sandbox.run(&format!("{line} --trace"), 0).stdout, "0x1.004p+0");
    }
    let widest = format!("eval two --format fp128 --layer 0=fp16 --at {above_a_tie},0");
    sandbox.refuses(&widest, "too near a tie");
    let line = "sweep two --format fp32 --layer 0=fp16 --grid fp64 --domain 0x1.0020000000001p0,0";
    let report = sandbox.run(&format!("{line} --json"), 0).json();
    assert_eq!(report["outputs"][0]["min"], "0x1.004p+0");
}

#[test]
fn a_report_lists_only_the_fixes_that_affect_it() {
    let sandbox = with_models();
    for (flags, expected) in [
        ("scaled --format fp16+weights=e4m3fn", json!(["matrix_weights"])),
        ("scaled --format fp16 --against fp32+weights=bf16", json!(["matrix_weights"])),
        ("scaled --format fp16 --layer 0=fp16+weights=e4m3fn", Json::Null),
        ("wave.onnx --format fp16+weights=e4m3fn", Json::Null),
        ("wave.onnx --format nvfp4", json!(["clamped_reciprocals"])),
        ("wave.onnx --format fp16 --layer 1=nvfp4", json!(["clamped_reciprocals"])),
        ("wave.onnx --format fp16+quant=nvfp4", Json::Null),
        ("two --format fp32 --layer 0=fp16 --grid fp64", json!(["inputs_once"])),
        ("two --format fp32 --layer 0=fp16", Json::Null),
    ] {
        let report = sandbox.run(&format!("sweep {flags} --domain 1:2:3 --json"), 0).json();
        assert_eq!(report["corrections"], expected, "{flags}");
    }
}
