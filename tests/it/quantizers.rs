//! Quantizers and `--calibrate`, as a user meets them.

use everyfloat::Arithmetic;
use serde_json::json;

use crate::program::{Sandbox, assert_says};

const SUM: &str = r#"{"version": 1, "inputs": 2, "layers": [
    {"activation": "none", "neurons": [{"weights": [1, 1]}]}]}"#;
const SWEEP: &str = "sweep wave.onnx --format int8/tensor --domain 0.5:1 --against fp32";

#[test]
fn each_arithmetic_prints_in_one_way() {
    for (typed, printed) in [
        ("MXFP4", "mxfp4"),
        ("bf16+quant=e4m3fn/mx+fma", "mxfp8+fma"),
        ("bf16+activations=int8/row+weights=int8/row", "int8/row"),
        ("fp16+quant=int8/mx", "fp16+quant=mxint8"),
        ("fp16+activations=e4m3fn+weights=e4m3fn", "fp16+quant=e4m3fn"),
        ("fp16+unit=h100+quant=e5m2/tensor", "fp16+quant=e5m2/tensor+unit=h100"),
        ("fp32+qdq=fused+bias=after+weights=bf16", "fp32+weights=bf16+bias=after+qdq=fused"),
        (
            "fp32+activations=nvfp4+weights=e2m1fn/mx-up",
            "fp32+weights=e2m1fn/mx-up+activations=nvfp4",
        ),
    ] {
        let arithmetic: Arithmetic = typed.parse().unwrap();
        assert_eq!(arithmetic.to_string(), printed);
        assert_eq!(printed.parse::<Arithmetic>().unwrap(), arithmetic);
    }
}

#[test]
fn a_combination_without_meaning_is_refused_with_one_that_works() {
    for (typed, words) in [
        ("int8", "write `int8/row`"),
        ("uint8/row", "write `int8/row`"),
        ("int17/row", "2 ≤ N ≤ 16"),
        ("e4m3fn/column", "choose from row, tensor, mx, mx-up"),
        ("mxfp4/row", "`e2m1fn/row`"),
        ("mxfp5", "choose from mxfp8"),
        ("fp64+quant=mxfp4", "write fp32 in its place"),
        ("p3/row", "`fp16/row`"),
        ("mxfp8+unit=h100", "no measurements"),
        ("int8/row+unit=h100", "has no int8"),
        ("fp16+weights=e4m3fn/row+unit=h100", "both operands in one format"),
        ("mxfp4+weights=mxfp8", "`bf16+weights=mxfp4+activations=mxfp8`"),
        ("mxfp4+bias=after", "drop `+bias=after`"),
        ("fp16+bias=after+order=bias-first", "both first and after"),
        ("fp32+quant=fp16/mx-up", "use `fp16/mx`"),
    ] {
        assert_says(&typed.parse::<Arithmetic>().expect_err(typed).to_string(), words);
    }
}

#[test]
fn calibration_fixes_the_scale_and_larger_values_saturate() {
    let sandbox = Sandbox::new();
    sandbox.write("sum.json", SUM);
    sandbox.write("seen.csv", "x,y\n1,-3.5\n2,0\n");
    let output = |line: &str| {
        sandbox.run(&format!("eval {line} --at 7,0.6 --json"), 0).json()["outputs"][0].take()
    };
    let format = "--format fp32+activations=int4/tensor";
    assert_eq!(output(&format!("sum.json {format}")), json!(["0x1p+3"]));
    assert_eq!(output(&format!("sum.json {format} --calibrate seen.csv")), json!(["0x1p+2"]));
    sandbox.run(&format!("convert sum.json fixed.json {format} --calibrate seen.csv"), 0);
    assert_eq!(output("fixed.json"), json!(["0x1p+2"]));
    // The baseline is not calibrated, though its arithmetic is the same.
    let against = format.replace("--format", "--against");
    let both = format!("sweep sum.json {format} {against} --domain 7,0.5 --max-error 1");
    sandbox.refuses(&both, "can't differ");
    sandbox.run(&format!("{both} --calibrate seen.csv"), 1);
    sandbox.refuses("convert fixed.json fixed.onnx", "holds no calibration");
}

#[test]
fn a_calibration_that_nothing_uses_is_refused() {
    let sandbox = Sandbox::new();
    sandbox.write("seen.csv", "1,1\n");
    let point = "--domain 0.5 --max-error 9";
    let with_table = |line: &str| format!("{line} wave.onnx --calibrate seen.csv");
    for line in [
        "eval --at 1,1 --format mxfp4".to_owned(),
        "eval --at 1,1 --format int8/tensor --layer 0=fp16 --layer 1=fp16 --layer 2=fp16".into(),
        "eval --at 1,1 --format fp32+weights=int8/tensor".into(),
        format!("sweep {point} --against int8/tensor"),
        format!("prove {point} --format int8/row --against fp32"),
        "worst --format fp16 --against fp32".into(),
        format!("compare {point} --formats fp16,int8/row"),
        format!("tune {point} --format int8/tensor --candidates fp16,mxfp8"),
        "submit --shards 2 --dir run --dry-run -- sweep --format fp16".into(),
    ] {
        sandbox.refuses(&with_table(&line), "--calibrate: nothing here uses it");
    }
    sandbox.refuses("convert wave.onnx out.json --calibrate seen.csv", "such as int8/tensor");
    for line in [
        "eval --at 1,1 --layer 1=nvfp4".to_owned(),
        format!("compare {point} --formats fp16,int8/tensor"),
        format!("tune {point} --candidates fp16,nvfp4"),
    ] {
        sandbox.run(&with_table(&line), 0);
    }
}

#[test]
fn a_baseline_has_only_the_calibration_of_its_own_file() {
    let sandbox = Sandbox::new();
    sandbox.write("sum.json", SUM);
    sandbox.write("seen.csv", "1,-3.5\n");
    let format = "fp32+activations=int4/tensor";
    sandbox.run("convert sum.json fixed.json --calibrate seen.csv", 0);
    let error = |against: &str| {
        let line =
            format!("sweep fixed.json --format {format} --domain 7,0.5 --json {against} {format}");
        let report = everyfloat::Report::from_json(&sandbox.run(&line, 0).stdout).unwrap();
        (report.max_error.unwrap().value.to_f64(), report.against_calibration.is_some())
    };
    assert_eq!(error("--against"), (3.0, false));
    let itself = format!("--format {format} --against fixed.json --against-format {format}");
    sandbox.refuses(&format!("sweep fixed.json --domain 7,0.5 {itself}"), "can't differ");
}

#[test]
fn a_calibration_table_must_fit_and_is_never_overwritten() {
    let sandbox = Sandbox::new();
    sandbox.write("wide.csv", "1,2,3\n");
    sandbox.refuses(&format!("{SWEEP} --calibrate wide.csv"), "wide.csv: the table has 3 columns");
    sandbox.write("seen.csv", "1,1\n");
    for flag in ["--dump", "--checkpoint"] {
        let line = format!("{SWEEP} --calibrate seen.csv {flag} seen.csv");
        sandbox.refuses(&line, "would replace the calibration table");
    }
    assert_eq!(sandbox.read("seen.csv"), "1,1\n");
}

#[test]
fn reports_and_checkpoints_know_their_calibration() {
    let sandbox = Sandbox::new();
    sandbox.write("seen.csv", "1,1\n0.5,0.25\n");
    sandbox.write("other.csv", "2,1\n");
    let report =
        sandbox.run(&format!("{SWEEP} --calibrate seen.csv --checkpoint saved --json"), 0).json();
    assert_eq!(
        (&report["calibration"]["rows"], &report["calibration"]["amax"][0]),
        (&json!(2), &json!("0x1p+0"))
    );
    sandbox.refuses(&format!("{SWEEP} --calibrate other.csv --checkpoint saved"), "calibration");
    sandbox.refuses(&format!("{SWEEP} --checkpoint saved"), "calibration");

    for (name, flags) in [
        ("a", "seen.csv --shard 0/2"),
        ("b", "seen.csv --shard 1/2"),
        ("c", "other.csv --shard 1/2"),
    ] {
        sandbox.write(name, sandbox.run(&format!("{SWEEP} --json --calibrate {flags}"), 0).stdout);
    }
    assert_eq!(sandbox.run("merge a b --json", 0).json()["digest"], report["digest"]);
    sandbox.refuses("merge a c", "calibration");
}

#[test]
#[cfg(unix)]
fn submit_checks_the_calibration_table_before_anything_is_queued() {
    let sandbox = Sandbox::new();
    let line = format!("submit --shards 2 --dir run --dry-run -- {SWEEP} --calibrate seen.csv");
    sandbox.write("seen.csv", "1,2,3\n");
    sandbox.refuses(&line, "the table has 3 columns");
    sandbox.write("seen.csv", "1,2\n");
    assert_says(&sandbox.run(&line, 0).stdout, "--calibrate seen.csv");
}

#[test]
fn worst_brackets_what_a_sweep_finds() {
    let sandbox = Sandbox::new();
    for format in ["mxfp4", "mxint8", "nvfp4", "int8/row", "mxfp8+order=any"] {
        let question =
            |format| format!("wave.onnx --format {format} --domain 0.25:1 --against fp32 --json");
        let bracket =
            sandbox.run(&format!("worst {} --gap 0.05", question(format)), 0).json()["worst"]
                .take();
        let swept = sandbox.run(
            &format!("sweep {} --every-point", question(format.trim_end_matches("+order=any"))),
            0,
        );
        let worst =
            everyfloat::Report::from_json(&swept.stdout).unwrap().max_error.unwrap().value.to_f64();
        let [lower, upper] = ["lower", "upper"].map(|end| bracket[end].as_f64().unwrap());
        // Under `+order=any`, the upper end covers orders that no run takes.
        let is_close = upper <= 1.06 * lower || format.ends_with("any");
        assert!(worst <= upper * (1.0 + 1e-8) && is_close, "{format}: {worst} in {bracket}");
    }
}

#[test]
fn layers_that_stay_in_floats_get_a_notice() {
    let sandbox = Sandbox::new();
    let line = "eval wave.onnx --format fp32+qdq=fused --at 1,1";
    assert_says(&sandbox.run(line, 0).stderr, "+qdq=fused leaves in floats: 3");
    sandbox.write("int8.onnx", include_bytes!("../../examples/wave-int8.onnx"));
    assert_eq!(sandbox.run(&line.replace("wave", "int8"), 0).stderr, "");
}

/// `PYTHON` may name the interpreter that has them.
#[test]
#[ignore = "needs Python with onnx, onnxruntime and torchao"]
fn quantizers_and_integer_operators_give_the_bits_of_their_peers() {
    let python = std::env::var_os("PYTHON").unwrap_or("python3".into());
    let arguments = ["scripts/quantization_peers.py", env!("CARGO_BIN_EXE_everyfloat")];
    assert!(std::process::Command::new(python).args(arguments).status().unwrap().success());
}

#[test]
fn a_scale_counts_what_wraps_to_a_negative_value_behind_a_relu() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "relu.json",
        r#"{"version": 1, "inputs": 1, "layers": [
            {"activation": "relu", "neurons": [{"weights": [1]}, {"weights": [0.125]}]},
            {"activation": "none", "neurons": [{"weights": [1, 0]}]}]}"#,
    );
    let line = "eval relu.json --format fp16 --layer 1=fixed8i2+round=even+activations=int8/row";
    assert_eq!(sandbox.run(&format!("{line} --at 2.5"), 0).stdout, "-1.5 (-0x1.8p+0)\n");
}
