//! Which inputs a verdict covers, and what its first line says.

use serde_json::json;

use crate::program::{Sandbox, assert_says};

/// A network with no format, whose output is its input.
const IDENTITY: &str = r#"{"version": 1, "inputs": 1, "layers": [
    {"activation": "none", "neurons": [{"weights": [1]}]}]}"#;

/// The first input less the second, in fp32.
const MINUS: &str = r#"{"version": 1, "format": "fp32", "inputs": 2, "layers": [
    {"activation": "none", "neurons": [{"weights": [1, -1]}]}]}"#;

fn sandbox() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("same.json", IDENTITY);
    sandbox.write("minus.json", MINUS);
    sandbox.write("int8.onnx", include_bytes!("../../examples/wave-int8.onnx"));
    sandbox
}

#[test]
fn rounding_the_inputs_counts_in_every_command() {
    let sandbox = sandbox();
    // From 1024 on, fp16 holds only whole numbers.
    let asked = "same.json --against fp32 --domain 1000:2000";
    for command in ["sweep --format fp16", "prove --format fp16", "compare --formats fp16"] {
        sandbox.run(&format!("{command} {asked} --max-error 0.5"), 0);
        sandbox.run(&format!("{command} {asked} --max-error 0.4999"), 1);
        sandbox.run(&format!("{command} {asked} --max-error 0 --grid fp16"), 0);
    }
    for command in ["sweep", "worst"] {
        let report = sandbox.run(&format!("{command} {asked} --format fp16 --json"), 0).json();
        let [lower, upper] = ["lower", "upper"].map(|end| report["worst"][end].as_f64().unwrap());
        assert!(lower <= 0.5 && 0.5 <= upper && upper <= 1.01 * lower, "{report}");
    }
}

#[test]
fn a_violation_between_the_listed_points_is_saved_drawn_and_replayed() {
    let sandbox = sandbox();
    let line = "sweep wave.onnx --format fp16 --against fp32 --domain 0.5:1 --max-error 0.003";
    let text =
        sandbox.run(&format!("{line} --save-violations bad.csv --report r --html page"), 1).stdout;
    assert!(
        text.starts_with("VIOLATED for some fp32 inputs: the worst error is from 0.0032"),
        "{text}"
    );
    let report = sandbox.json("r");
    assert_eq!((&report["violations"], &report["covers"]["grid"]), (&json!(0), &json!("fp32")));
    let replayed = sandbox.run("eval wave.onnx --format fp16 --inputs bad.csv --json", 0).json();
    assert_eq!(replayed["outputs"], json!([report["counterexample"]["output"]]));
    assert_says(&sandbox.read("page"), "The verdict covers those between them too");
}

#[test]
fn every_listed_point_is_covered() {
    let sandbox = sandbox();
    for (flags, listed, covered) in [
        ("--format fp16 --against fp32 --domain 0.1:0.9:7", 7, json!(null)),
        ("--format fp16 --against fp32 --domain 1000.25", 1, json!(null)),
        ("--format fp16 --against fp32 --domain 1000.125:1000.25", 2, json!(2049)),
        ("--format bf16 --against fp16 --domain 1:2", 129, json!(1025)),
        ("--format bf16 --against fp16 --domain 0:1e-7", 2, json!(null)),
        ("--format fp32 --against bf16 --domain 1:1.0001", 839, json!(null)),
    ] {
        let report = sandbox.run(&format!("sweep same.json {flags} --json"), 0).json();
        assert_eq!(
            (&report["points"], &report["covers"]["points"]),
            (&json!(listed), &covered),
            "{flags}"
        );
        assert!(report["max_error"]["value"].as_f64() <= report["worst"]["upper"].as_f64());
    }
    // The file is fed fp32, whatever the baseline computes in.
    sandbox.run("convert wave.onnx wave.json", 0);
    for file in ["wave.onnx", "wave.json"] {
        let line = format!("sweep {file} --format fp16 --against bf16 --domain 0.5:0.6 --json");
        assert_eq!(sandbox.run(&line, 0).json()["covers"]["grid"], "fp32");
    }
    let report = sandbox.run("sweep int8.onnx --against wave.onnx --domain 0:1 --json", 0).json();
    assert_eq!((&report["points"], &report["worst"]["closed"]), (&json!(65536), &json!(true)));
}

#[test]
fn an_input_that_overflows_is_covered_or_refused() {
    let sandbox = sandbox();
    let asked = "same.json --format e4m3fn --domain 0:465 --max-error 100";
    for command in ["sweep", "prove"] {
        let report = sandbox.run(&format!("{command} {asked} --against fp32 --json"), 1).json();
        assert_eq!(report["counterexample"]["output"], json!(["nan"]));
        sandbox.run(&format!("{command} {} --against fp32", asked.replace("465", "464")), 0);
        sandbox.refuses(&format!("{command} {asked} --target x"), "448");
    }
}

#[test]
fn a_model_is_not_its_own_baseline() {
    let sandbox = sandbox();
    for command in ["sweep", "prove --max-error 1", "worst", "submit --shards 2 --dir run -- sweep"]
    {
        for against in ["fp32", "wave.onnx", "fp32+qdq=fused"] {
            sandbox.refuses(
                &format!("{command} wave.onnx --domain 0:1:4 --against {against}"),
                "--format fp16",
            );
        }
    }
    for command in
        ["sweep --format fp16 --against fp32", "compare --formats fp16", "tune --candidates fp16"]
    {
        sandbox.refuses(
            &format!("{command} int8.onnx --domain 0:1:4 --max-error 1"),
            "--against original.onnx",
        );
    }
    for command in ["compare --formats", "tune --candidates"] {
        sandbox.refuses(
            &format!("{command} fp32 wave.onnx --domain 0:1 --max-error 1"),
            "nothing can differ",
        );
    }
    let table = sandbox
        .run("compare wave.onnx --formats fp32,bf16 --domain 0.5:0.6 --max-error 0 --json", 0);
    assert_eq!(table.json()["reports"][0]["worst"]["upper"], 0.0);
}

#[test]
fn a_stopped_sweep_with_a_violation_is_violated() {
    let sandbox = sandbox();
    let line = "sweep wave.onnx --target 100 --max-error 1 --every-point --time-limit 0.5";
    assert!(sandbox.run(line, 1).stdout.starts_with("VIOLATED"));
    assert!(sandbox.run(&format!("{line} --shard 0/2"), 1).stdout.starts_with("VIOLATED"));
    assert!(sandbox.run(&format!("{line} --checkpoint c"), 75).stdout.starts_with("VIOLATED"));
}

#[test]
fn the_verdict_on_any_order_says_what_it_leaves_out() {
    let asked = "wave.onnx --format fp16+order=any --against fp32 --domain 0.5:0.6";
    for command in ["prove --max-error 0.1", "worst --gap 100"] {
        let text = sandbox().run(&format!("{command} {asked}"), 0).stdout;
        assert_says(
            text.lines().next().unwrap(),
            "not with layers folded together or with another accumulator",
        );
    }
}

#[test]
fn a_vast_count_is_a_string_that_survives_a_merge() {
    let sandbox = sandbox();
    sandbox.write(
        "image.json",
        IDENTITY
            .replace(r#""inputs": 1"#, r#""inputs": 784"#)
            .replace("{\"weights", "{\"inputs\": [0], \"weights"),
    );
    sandbox
        .run("prove image.json --format fp32 --target 0 --max-error 1 --shard 0/1 --report r", 0);
    let merged = sandbox.run("merge r --json", 0).json();
    assert!(merged["points"].as_str().unwrap().starts_with("0x") && merged["verdict"] == "holds");
}

#[test]
fn a_property_is_about_the_inputs_that_are_fed() {
    let sandbox = sandbox();
    let declare = |kind| {
        format!("(declare-network N (declare-input X {kind} [1]) (declare-output Y {kind} [1]))")
    };
    // A real number below 1 can round to it, and a value of the declared type can't.
    for (kind, code) in [("real", 1), ("float32", 0)] {
        let unsafe_case = "(assert (<= 0.5 X[0])) (assert (< X[0] 1.0)) (assert (>= Y[0] 1.0))";
        sandbox.write("p", format!("{} {unsafe_case}", declare(kind)));
        sandbox.run("prove same.json --format fp32 --property p", code);
    }
    // 0.3 rounds up in fp16, so only that row has an unsafe point.
    sandbox.write(
        "p",
        format!("{} (assert (== X[0] 0.3)) (assert (> Y[0] 0.30001))", declare("real")),
    );
    let table = sandbox.run("compare same.json --formats fp16,fp32 --property p --json", 0).json();
    assert_eq!(
        (&table["reports"][0]["verdict"], &table["narrowest"]),
        (&json!("violated"), &json!("fp32"))
    );

    // The file is fed fp32, which loading it in fp16 moves by up to 2^-11.
    sandbox.run("convert same.json same.onnx --format fp32", 0);
    for (distance, code) in [("0x1p-11", 0), ("0x1.fp-12", 1)] {
        let unsafe_case = format!("(assert (<= 1 X[0] 2)) (assert (> (- Y[0] X[0]) {distance}))");
        sandbox.write("p", format!("{} {unsafe_case}", declare("real")));
        for command in ["sweep", "prove"] {
            let line = format!("{command} same.onnx --format fp16 --property p");
            let report = sandbox.run(&format!("{line} --json"), code).json();
            assert!(code == 1 || report["run"]["cells"].as_u64() > Some(0), "{report}");
            sandbox.run(&format!("{line} --grid fp16"), 0);
        }
    }
}

#[test]
fn a_row_answers_for_its_own_values_against_a_target() {
    let line = "compare thrice.json --formats fp32 --domain 0.5:1 --target 3*x --max-error 0";
    let table = sandbox().run(line, 1).stdout;
    assert_says(&table, "≥ 0 ");
    assert_says(&table, "violated between the counted points");
    sandbox().run(&format!("{line} --grid fp16"), 0);
}

#[test]
fn a_tuning_answers_for_the_values_of_its_format_against_a_target() {
    let sandbox = sandbox();
    let line = "tune minus.json --candidates fp16 --domain 1:2 --target x-y --max-error 0";
    sandbox.run(line, 1);
    sandbox.run(&format!("{line} --grid fp16"), 0);
}

#[test]
fn an_error_beside_a_property_is_said_to_be_of_the_listed_points() {
    let sandbox = sandbox();
    sandbox.write("p", "(declare-const X_0 Real) (declare-const Y_0 Real) (assert (<= 1 X_0 2)) (assert (> Y_0 3))");
    let asked = "same.json --property p --against fp32";
    assert_says(&sandbox.run(&format!("compare {asked} --formats fp16"), 0).stdout, "≥ 0 ");
    let text = sandbox.run(&format!("sweep {asked} --format fp16"), 0).stdout;
    assert_says(&text, "Listing only 1,025 points of fp16:");
}

#[test]
fn the_inputs_of_a_property_have_its_types_or_those_of_the_file() {
    let sandbox = sandbox();
    let prove = |types: [&str; 2], unsafe_case: &str, flags: &str, code| {
        let [a, b] = types;
        let tensors = format!(
            "(declare-input A {a} [1]) (declare-input B {b} [1]) (declare-output Y real [1])"
        );
        let bounds = "(assert (<= 1.0 A[0] 1.125)) (assert (<= 1.0 B[0] 1.0))";
        sandbox.write("p", format!("(declare-network N {tensors}) {bounds} {unsafe_case}"));
        for command in ["sweep", "prove"] {
            sandbox.run(&format!("{command} minus.json --property p {flags}"), code);
        }
    };
    // Only inputs that fp16 can't tell apart differ with no difference in the output.
    let merged = "(assert (> A[0] B[0])) (assert (<= Y[0] 0))";
    for (kind, code) in [("real", 1), ("float32", 1), ("float16", 0)] {
        prove([kind; 2], merged, "--format fp16", code);
    }
    // A file in bf16 holds neither all the values of fp16, nor only those.
    sandbox.run("convert minus.json brain.json --format bf16", 0);
    sandbox.write("p", "(declare-network N (declare-input X real [2]) (declare-output Y real [1]))
        (assert (<= 1 X[0] 1.125)) (assert (== X[1] 1)) (assert (<= 0.0009 Y[0] 0.001)) (assert (> X[0] Y[0]))");
    sandbox.run("prove brain.json --property p --format fp16", 1);
    sandbox.write("p", sandbox.read("p").replace("X real", "X int8").replace("1.125", "2"));
    sandbox.refuses("prove minus.json --property p", "a network takes floats");
    // No two values of fp16 are this far apart.
    let between = "(assert (<= 0.0001 Y[0] 0.0002))";
    for (types, code) in
        [(["float16"; 2], 0), (["float16", "float32"], 0), (["float32", "float16"], 1)]
    {
        prove(types, between, "", code);
    }
}

#[test]
fn a_class_is_picked_only_from_one_list_of_scores() {
    let sandbox = sandbox();
    let with_outputs = |outputs: &str| {
        let nodes = r#"[{"name": "n", "op": "neg", "reads": ["x"]}, {"name": "flag", "op": "less", "reads": ["n[0]", "x[0]"]}]"#;
        let inputs = r#"[{"name": "x", "shape": [2]}]"#;
        sandbox.write(
            "net",
            format!(
                r#"{{"version": 2, "inputs": {inputs}, "nodes": {nodes}, "outputs": [{outputs}]}}"#
            ),
        );
        "sweep net --format bf16 --against fp32 --domain 1:1.001:4"
    };
    // The flag is 1, and so would be the largest output everywhere.
    for scores in [r#"{"values": "n"}"#, r#"{"values": "n[0]"}, {"values": "n[1]"}"#] {
        sandbox.run(&format!("{} --same-class", with_outputs(scores)), 1);
        let line = with_outputs(&format!(r#"{scores}, {{"values": "flag", "type": "bool"}}"#));
        sandbox.refuses(&format!("{line} --same-class"), "only its scores");
        assert_eq!(sandbox.run(&format!("{line} --json"), 0).json()["changed"], json!(null));
        sandbox.run("convert net joined.onnx", 0);
        sandbox.refuses(
            &format!("{} --same-class", line.replace("net", "joined.onnx")),
            "only its scores",
        );
    }
    let rows = with_outputs(r#"{"values": "n x", "shape": [2, 2]}"#);
    sandbox.refuses(&format!("{rows} --same-class"), "for one choice");
}

#[test]
fn the_baseline_itself_is_a_choice_that_holds() {
    let sandbox = sandbox();
    sandbox
        .run("compare wave.onnx --formats fp32,bf16 --domain 0.5:1 --same-class=0.5 --output 0", 0);
    let tuned = sandbox
        .run("tune wave.onnx --candidates fp16,fp32 --domain 0.5:0.6 --max-error 1e-6 --json", 0);
    assert_eq!(tuned.json()["layers"], json!(["fp32", "fp32", "fp32"]));
}
