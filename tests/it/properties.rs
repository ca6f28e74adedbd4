//! What the program says about properties, and the limit on the inputs of a grid.

use serde_json::json;

use crate::program::{Sandbox, assert_says, findings};

const SCALARS: &str = "(declare-const X_0 Real) (declare-const Y_0 Real)";

#[test]
fn a_typed_constant_decides_the_verdict() {
    let sandbox = Sandbox::new();
    // 0.3 rounds up in fp16, and only the input that it rounds to gives more than 0.9.
    for (declared, code) in [("real", 0), ("float16", 1)] {
        let tensors = format!("(declare-input X {declared} []) (declare-output Y real [])");
        let assertions = "(assert (<= 0.25 X 0.3)) (assert (> Y 0.9))";
        sandbox.write("p", format!("(declare-network N {tensors}) {assertions}"));
        for command in ["sweep", "prove"] {
            sandbox.run(&format!("{command} thrice.json --property p --grid fp16"), code);
        }
    }
}

#[test]
fn no_box_is_left_out() {
    let sandbox = Sandbox::new();
    let boxes = "(or (== X_0 0.0625) (== X_0 0.3) (== X_0 0.7) (<= 2 X_0 1))";
    sandbox.write("p", format!("{SCALARS} (assert {boxes}) (assert (> Y_0 0.5))"));
    for command in ["sweep", "prove"] {
        let line = format!("{command} thrice.json --property p");
        assert_eq!(sandbox.run(&format!("{line} --json"), 1).json()["points"], 3);
        sandbox.refuses(&format!("{line} --grid fp16"), "box 1 of the property");
        sandbox.run(&format!("{line} --grid fp16 --round-inputs"), 1);
    }
    sandbox.write("p", format!("{SCALARS} (assert (<= 0 X_0 1000)) (assert (< Y_0 0))"));
    sandbox.refuses("prove thrice.json --property p --format e4m3fn", "448");
}

#[test]
fn the_deepest_violation_is_handed_on_and_survives_a_checkpoint() {
    let sandbox = Sandbox::new();
    let declarations = format!("{SCALARS} (declare-const X_1 Real)");
    let bounds = "(assert (<= 0.25 X_0 1)) (assert (<= 0.5 X_1 1))";
    sandbox.write("p", format!("{declarations} {bounds} (assert (>= (- Y_0 X_0) 0.5))"));
    let line = "sweep wave.onnx --format fp16 --grid fp16 --property p";
    let text = sandbox.run(&format!("{line} --report whole"), 1).stdout;
    assert_says(&text, "fp16 values in 0.25:1,0.5:1\n");
    let whole = findings(sandbox.json("whole"));
    let (first, deepest) = (&whole["counterexample"], &whole["deepest"]);
    assert!(deepest["at"] != first["at"] && deepest["margin"].as_f64() > Some(0.0));
    let paste = text.lines().find(|line| line.contains("eval --format")).unwrap();
    let replayed = sandbox.run(&format!("{paste} wave.onnx --json"), 0).json();
    assert_eq!(replayed["outputs"][0], deepest["output"]);

    let slowly = format!("{line} --checkpoint c --backend reference --threads 1 --time-limit 0.3");
    sandbox.run(&slowly, 75);
    assert_eq!(findings(sandbox.run(&format!("{line} --checkpoint c --json"), 1).json()), whole);

    sandbox.run(&format!("{line} --shard 0/1 --report shard"), 0);
    let mut edited = sandbox.json("shard");
    edited["deepest"]["exact"] = json!("7");
    sandbox.write("shard", edited.to_string());
    sandbox.refuses("merge shard", "damaged");

    sandbox.write("p", format!("{declarations} {bounds} (assert (>= Y_0 5))"));
    assert_eq!(sandbox.run(&format!("{line} --json"), 0).json().get("deepest"), Some(&json!(null)));
}

#[test]
fn a_network_with_too_many_inputs_for_a_grid_still_converts() {
    let sandbox = Sandbox::new();
    let network = |inputs: usize| {
        let layer = json!({"activation": "none", "neurons": [{"inputs": [0], "weights": [1]}]});
        json!({"version": 1, "format": "fp16", "inputs": inputs, "layers": [layer]}).to_string()
    };
    sandbox.write("wide.json", network((1 << 18) + 1));
    let tensors = "(declare-input X real [262145]) (declare-output Y real [])";
    sandbox.write("p", format!("(declare-network N {tensors}) (assert (> Y 0))"));
    for line in [
        "sweep wide.json --domain 1",
        "prove wide.json --property p",
        "compare wide.json --formats bf16 --domain 1",
        "approximate x262144 --eps 1",
    ] {
        sandbox.refuses(line, "at most 262144 inputs");
    }
    sandbox.run("convert wide.json copy.json", 0);

    sandbox.write("wide.json", network(1 << 18));
    assert_says(&sandbox.run("sweep wide.json --domain 1", 0).stdout, "SWEPT 1 point");
    sandbox.refuses("sweep wide.json", "about 2^3645632 points");
}

#[test]
#[cfg(target_os = "linux")]
fn a_grid_with_many_inputs_stays_within_memory() {
    const INPUTS: usize = 1 << 16;
    let sandbox = Sandbox::new();
    let layer = json!({"activation": "none", "neurons": [{"inputs": [0], "weights": [1]}]});
    let network = json!({"version": 1, "format": "fp16", "inputs": INPUTS, "layers": [layer]});
    sandbox.write("wide.json", network.to_string());
    // Eleven inputs take two values each, and every point is a violation.
    let bounds = (0..INPUTS).map(|k| format!("(<= 1 X[{k}] {})", if k < 11 { 1.001 } else { 1.0 }));
    let tensors = format!("(declare-input X real [{INPUTS}]) (declare-output Y real [])");
    let formula = format!("(and {} (> Y 0))", bounds.collect::<String>());
    sandbox.write("p", format!("(declare-network N {tensors}) (assert {formula})"));
    sandbox.write("limited.sh", "ulimit -d 1500000; exec \"$@\"");
    let run = |flags: &str| {
        let line = format!("sweep wide.json --property p --backend cpu --threads 1 {flags}");
        let mut limited = sandbox.tool("sh", "limited.sh");
        crate::program::run(limited.arg(crate::program::PROGRAM).args(line.split(' ')), 0)
    };
    assert_says(&run("--shard 0/1 --report r --save-violations v").stderr, "first 64 of 2,048");
    assert_eq!(sandbox.json("r")["corrections"], json!(["fewer_blocks"]));
}
