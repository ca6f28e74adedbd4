//! `everyfloat tune`.

use serde_json::json;

use crate::program::{Sandbox, assert_says};

const GRID: &str = "wave.onnx --domain 0:1:32";
/// Only its first layer has a weight that e4m3fn can't hold.
const LARGE: &str = r#"{"version": 1, "inputs": 2, "layers": [
    {"activation": "none", "neurons": [{"weights": [512, 0]}, {"weights": [0, 1]}]},
    {"activation": "none", "neurons": [{"weights": [0, 1]}]}]}"#;

#[test]
fn its_flags_repeat_the_answer_on_the_whole_grid() {
    let sandbox = Sandbox::new();
    let asked = "wave.onnx --domain 0.5:1 --against fp32 --max-error 0.03";
    let line = format!("tune {asked} --candidates p3..10q5+acc=fp32");
    let printed = sandbox.run(&format!("{line} --report r --html page"), 0);
    let report = sandbox.json("r");
    let flags = report["flags"].as_str().unwrap();
    assert_says(&printed.stdout, &format!("To run it: {flags}"));
    assert_says(&sandbox.read("page"), "This is the cheapest assignment.</h1>");
    assert_eq!(
        (&report["cheapest"], &report["report"]["verdict"]),
        (&json!(true), &json!("holds"))
    );
    let swept = sandbox.run(&format!("sweep {asked} {flags} --json"), 0).json();
    assert_eq!(
        (&swept["verdict"], &swept["covers"]["points"]),
        (&json!("holds"), &report["report"]["points"])
    );
    assert_eq!(swept["layers"]["2"], report["layers"][2]);
    assert!(report["sensitivity"][0]["p3q5+acc=fp32"].as_f64() > Some(0.03));
}

#[test]
fn a_layer_is_kept_or_passes_over_what_it_overflows() {
    let sandbox = Sandbox::new();
    sandbox.write("large", LARGE);
    let line = "tune large --domain 0:0.5:3 --max-error 0 --json --candidates";
    let report = sandbox.run(&format!("{line} fp16,e4m3fn,fp16"), 0).json();
    assert_eq!(
        (&report["layers"], &report["cost"]),
        (&json!(["fp16", "e4m3fn"]), &json!(4 * 16 + 2 * 8))
    );
    assert_eq!(report["sensitivity"][0], json!({"fp16": 0.0, "e4m3fn": "inf"}));
    let kept = sandbox.run(&format!("{line} fp16,e4m3fn --layer 1=fp32"), 0).json();
    assert_eq!(kept["layers"], json!(["fp16", "fp32"]));
    assert_eq!(sandbox.run(&format!("{line} e4m3fn"), 1).json()["layers"], json!(null));
    // Among equal costs, fewer bits of activations win.
    let tied = sandbox.run(&format!("{line} fp32+weights=fp16,fp16"), 0).json();
    assert_eq!(tied["layers"], json!(["fp16", "fp16"]));
}

#[test]
fn candidates_take_their_scales_from_a_calibration() {
    let sandbox = Sandbox::new();
    sandbox.write("seen.csv", "0.125,0.125");
    let line = format!("tune {GRID} --max-error 0.1 --candidates int8/tensor --json");
    assert_eq!(sandbox.run(&line, 0).json()["cheapest"], true);
    // Inputs beyond the table's saturate.
    assert!(!sandbox.run(&format!("{line} --calibrate seen.csv"), 1).stderr.contains("note"));
}

#[test]
fn a_property_is_a_claim_too() {
    let sandbox = Sandbox::new();
    sandbox.write("large", LARGE);
    sandbox.write(
        "p",
        "(declare-const X_0 Real) (declare-const X_1 Real) (declare-const Y_0 Real)
        (assert (>= X_0 0)) (assert (<= X_0 0)) (assert (>= X_1 0.5)) (assert (<= X_1 0.7))
        (assert (>= Y_0 0.74))",
    );
    let report = sandbox.run("tune large --property p --candidates e5m2,fp16 --json", 0).json();
    assert_eq!(report["layers"], json!(["fp16", "fp16"]));
    assert_eq!(report["sensitivity"][1]["e5m2"], 0.0625);
}

#[test]
fn the_exit_code_says_what_was_found() {
    let sandbox = Sandbox::new();
    let hopeless =
        sandbox.run(&format!("tune {GRID} --candidates mxfp4,e5m2 --max-error 0.001"), 1);
    assert_says(&hopeless.stdout, "VIOLATED by every assignment");
    let line = "tune wave.onnx --domain 0:1 --candidates e5m2,fp16 --max-error 0.01 --every-point --backend reference";
    let stopped = sandbox.run(&format!("{line} --time-limit 0.2 --json"), 75).json();
    assert_eq!((&stopped["verdict"], &stopped["cheapest"]), (&json!("partial"), &json!(false)));
    #[cfg(unix)]
    {
        let running = sandbox.start_sweep(line);
        running.signal("TERM");
        let (code, printed) = running.finish();
        assert!(code == Some(75) && printed.contains("STOPPED"), "{printed}");
    }
}

#[test]
fn an_undecided_assignment_is_neither_the_answer_nor_refuted() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "sum",
        r#"{"version": 1, "inputs": 3, "layers": [
            {"activation": "none", "neurons": [{"weights": [2048, 1, -2048]}]}]}"#,
    );
    let line = "tune sum --domain 1 --target 0 --max-error 1.5 --candidates fp16+order=any";
    assert_says(&sandbox.run(line, 3).stdout, "UNDECIDED");
    let report = sandbox.run(&format!("{line},fp32 --json"), 0).json();
    assert_eq!((&report["layers"], &report["cheapest"]), (&json!(["fp32"]), &json!(false)));
}

#[test]
fn what_has_no_meaning_is_refused() {
    let sandbox = Sandbox::new();
    for (line, words) in [
        ("wave.onnx --candidates fp16", "needs a claim"),
        ("wave.onnx --candidates fp16 --target x --eps 1", "use --max-error"),
        ("wave.onnx --candidates p10 --max-error 1", "unbounded"),
        ("wave.onnx --candidates= --max-error 1", "nothing to choose from"),
        ("wave.onnx --candidates fp16 --max-error 1 --report wave.onnx", "the network"),
        ("wave.onnx --candidates fp16 --max-error 1 --target log(x-2)", "log"),
        ("thrice.json --candidates fp16 --max-error 1", "no matrix layer"),
    ] {
        sandbox.refuses(&format!("tune {line} --domain 0:1"), words);
    }
}

#[test]
fn stored_codes_are_not_priced_as_another_arithmetic() {
    let sandbox = Sandbox::new();
    sandbox.write("int8.onnx", include_bytes!("../../examples/wave-int8.onnx"));
    let asked = "int8.onnx --against wave.onnx --domain 0:1:4 --max-error 1";
    sandbox.refuses(&format!("tune {asked} --candidates int2/row+qdq=fused"), "stored codes");
    let line = format!("compare {asked} --formats int2/row+qdq=fused,fp32+qdq=fused --json");
    let table = sandbox.run(&line, 0).json();
    assert_says(table["reports"][0]["error"].as_str().unwrap(), "stored codes");
    assert_eq!(table["narrowest"], "fp32+qdq=fused");
    assert!(table["reports"][1]["cost"].is_null());
}
