//! The result file of VNN-COMP, and the scripts that the competition calls.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use crate::program::{PROGRAM, Sandbox, assert_says, run};

const SCALARS: &str = "(declare-const X_0 Real) (declare-const Y_0 Real)";
/// In fp16 only 0.1 rounded, which is 819/8192, lies in this box.
const NEAR_A_TENTH: &str = "(assert (<= 0.09997 X_0 0.1))";
/// This holds, on more points than a test can list.
const WAVE: &str = "(declare-const X_0 Real) (declare-const X_1 Real) (declare-const Y_0 Real)
    (assert (<= 0 X_0 1)) (assert (<= 0 X_1 1)) (assert (> Y_0 2))";
const ENDLESSLY: &str = "wave.onnx --format fp32 --every-point --property wave.vnnlib";

fn sandbox() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("sat.vnnlib", format!("{SCALARS} {NEAR_A_TENTH} (assert (> Y_0 0))"));
    sandbox.write("unsat.vnnlib", format!("{SCALARS} {NEAR_A_TENTH} (assert (> Y_0 1))"));
    sandbox.write("wave.vnnlib", WAVE);
    sandbox
}

fn result(sandbox: &Sandbox, flags: &str, code: i32) -> String {
    sandbox.write("out", "unsat\n");
    sandbox.run(&format!("prove {flags} --vnncomp out"), code);
    sandbox.read("out")
}

#[test]
fn a_counterexample_is_written_exactly_in_the_form_of_its_version() {
    let sandbox = sandbox();
    assert_eq!(
        result(&sandbox, "thrice.json --property sat.vnnlib", 1),
        "sat\n((X_0 0.0999755859375)\n (Y_0 0.2998046875))\n"
    );
    sandbox.write(
        "sums.json",
        r#"{"version": 1, "format": "fp32", "inputs": 3, "layers": [{"activation": "none",
            "neurons": [{"weights": [1, 1, 0]}, {"weights": [0, 0, -1]}]}]}"#,
    );
    sandbox.write(
        "two.vnnlib",
        "(vnnlib-version <2.0>) (declare-network f (declare-input Z float32 [1, 2])
            (declare-input A Real []) (declare-output Y float32 [2]))
        (assert (== Z[0, 0] 2)) (assert (== Z[0, 1] -0.5)) (assert (== A 0x1p-20))
        (assert (> Y[0] Y[1]))",
    );
    assert_eq!(
        result(&sandbox, "sums.json --property two.vnnlib", 1),
        "sat\nZ float32 [1,2]\n2\n-0.5\nA Real []\n9.5367431640625e-7\n\
         Y float32 [2]\n1.5\n-9.5367431640625e-7\n"
    );
}

#[test]
fn a_rounded_counterexample_is_written_as_a_point_of_its_box() {
    let sandbox = sandbox();
    // In fp16, 0.3 rounds up, and only that value gives more than 0.9.
    for (boxes, input) in [
        ("(<= 0.25 X_0 0.3)", "0.3"),
        ("(and (<= 0.25 X_0) (< X_0 0.3))", "0.29999999999999993"),
        ("(or (== X_0 0.1) (== X_0 0.3))", "0.3"),
    ] {
        sandbox.write("p", format!("{SCALARS} (assert {boxes}) (assert (> Y_0 0.9))"));
        assert_eq!(
            result(&sandbox, "thrice.json --property p --round-inputs", 1),
            format!("sat\n((X_0 {input})\n (Y_0 0.900390625))\n")
        );
    }
}

#[test]
fn a_violation_that_the_scorer_would_reject_is_unknown() {
    let sandbox = sandbox();
    let word = |bounds: &str, unsafe_when: &str, flags: &str| {
        sandbox.write("p", format!("{SCALARS} (assert {bounds}) (assert {unsafe_when})"));
        let text = result(&sandbox, &format!("thrice.json --property p {flags}"), 1);
        text.lines().next().unwrap().to_owned()
    };
    // The output overflows.
    assert_eq!(word("(== X_0 32768)", "(<= Y_0 0)", ""), "unknown");
    assert_eq!(word("(== X_0 32768)", "(>= Y_0 0)", ""), "sat");
    // The scorer runs the file's fp16, which gives 0.900390625 where bf16 gives 0.90234375.
    let in_bf16 = "--format bf16 --round-inputs";
    assert_eq!(word("(== X_0 0.3)", "(> Y_0 0.901)", in_bf16), "unknown");
    assert_eq!(word("(== X_0 0.3)", "(> Y_0 0.9)", in_bf16), "sat");
    // The two inputs are equal only once they are rounded.
    let declarations = "(declare-const X_0 Real) (declare-const X_1 Real) (declare-const Y_0 Real)";
    let claim = "(assert (== X_0 0.3)) (assert (== X_1 0.30001)) (assert (>= X_0 X_1))";
    sandbox.write("p", format!("{declarations} {claim}"));
    let flags = "wave.onnx --format fp16 --property p --grid fp16 --round-inputs";
    assert_eq!(result(&sandbox, flags, 1), "unknown\n");
}

#[test]
fn every_ending_replaces_the_earlier_result() {
    let sandbox = sandbox();
    sandbox.write("out", "{}");
    sandbox.run("prove thrice.json --property unsat.vnnlib --vnncomp out", 0);
    assert_eq!(sandbox.read("out"), "unsat\n");
    assert_eq!(result(&sandbox, &format!("{ENDLESSLY} --time-limit 0"), 75), "timeout\n");
    for broken in ["absent.json --property sat.vnnlib", "thrice.json --property wave.vnnlib"] {
        assert_eq!(result(&sandbox, broken, 2), "error\n");
    }
    drop(sandbox.start_sweep(&format!("prove {ENDLESSLY} --vnncomp out")));
    assert_eq!(sandbox.read("out"), "timeout\n");

    // On an unbounded axis, a box next to 0 stays open: the two outputs are equal, but not 0.
    sandbox.write(
        "twins.json",
        r#"{"version": 1, "format": "p1", "inputs": 1, "layers": [{"activation": "none",
            "neurons": [{"weights": [3]}, {"weights": [3]}]}]}"#,
    );
    let claim = "(declare-const Y_1 Real) (assert (<= 0 X_0 1)) (assert (> Y_0 Y_1))";
    sandbox.write("twins.vnnlib", format!("{SCALARS} {claim}"));
    assert_eq!(result(&sandbox, "twins.json --property twins.vnnlib", 3), "unknown\n");
}

#[test]
fn the_result_replaces_no_input_and_is_of_a_whole_property() {
    let sandbox = sandbox();
    let before = sandbox.files();
    let line = "prove thrice.json --property sat.vnnlib --vnncomp";
    sandbox.refuses(&format!("{line} thrice.json"), "would replace the network");
    sandbox.refuses(&format!("{line} sat.vnnlib"), "would replace the property");
    sandbox.refuses(&format!("{line} absent/out"), "folder doesn't exist");
    sandbox.refuses(&format!("{line} out --shard 0/2"), "--shard");
    sandbox.refuses("prove thrice.json --target x --max-error 9 --vnncomp out", "--vnncomp");
    assert_eq!(sandbox.files(), before);
}

#[test]
fn the_scripts_do_what_the_competition_asks() {
    let sandbox = sandbox();
    for folder in ["the tool/vnncomp", "bin"] {
        fs::create_dir_all(sandbox.path(folder)).unwrap();
    }
    for script in fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("vnncomp")).unwrap() {
        let script = script.unwrap();
        fs::copy(script.path(), sandbox.path("the tool/vnncomp").join(script.file_name())).unwrap();
    }
    // This stands in for cargo, whose real build would take minutes.
    let build = "[ $1 = build ] && mkdir -p target/release && ln -s \"$BUILT\" target/release";
    sandbox.write("bin/cargo", format!("#!/bin/sh\n{build}\n"));
    fs::set_permissions(sandbox.path("bin/cargo"), Permissions::from_mode(0o755)).unwrap();
    let call = |script: &str, arguments: &str, code| {
        let mut command = sandbox.tool(&format!("the tool/vnncomp/{script}.sh"), arguments);
        let path = format!("{}:/usr/bin:/bin", sandbox.path("bin").display());
        run(command.env("PATH", path).env("BUILT", PROGRAM), code)
    };

    let instance = "v1 test wave.onnx wave.vnnlib";
    assert_says(&call("prepare_instance", instance, 1).stderr, "install_tool.sh");
    assert_says(&call("install_tool", "v2", 2).stderr, "usage");
    assert_says(&call("install_tool", "v1", 0).stdout, "everyfloat");
    call("prepare_instance", instance, 0);
    let cases = [
        ("wave.onnx wave.vnnlib out 60", 0, "unsat"),
        ("thrice.json sat.vnnlib out 60.0", 0, "sat"),
        ("wave.onnx sat.vnnlib out 60", 2, "error"),
        ("wave.onnx wave.vnnlib out soon", 2, "error"),
    ];
    for (arguments, code, word) in cases {
        call("run_instance", &format!("v1 test {arguments}"), code);
        assert_eq!(sandbox.read("out").lines().next(), Some(word));
    }
}
