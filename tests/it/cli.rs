//! The commands, their output and their exit codes.

use serde_json::json;

use crate::program::{Running, Sandbox, assert_says, run};

const THRICE: &str = "thrice.json --domain -1:1 --target 3*x";

#[test]
fn the_verdict_comes_first_and_sets_the_exit_code() {
    let sandbox = Sandbox::new();
    let cases = [
        ("sweep", "", 0, "SWEPT 30,721 points"),
        ("sweep", "--max-ulp 0.5", 0, "HOLDS"),
        ("sweep", "--max-error 0", 1, "VIOLATED at"),
        ("sweep", "--max-error 0 --shard 1/2", 0, "SHARD 1/2, no verdict"),
        ("prove", "--max-error 0.001", 0, "HOLDS"),
        ("prove", "--max-error 0.0001", 1, "VIOLATED"),
    ];
    for (command, flags, code, headline) in cases {
        let printed = sandbox.run(&format!("{command} {THRICE} {flags}"), code);
        assert!(printed.stdout.starts_with(headline), "{}", printed.stdout);
        assert!(printed.stdout.lines().count() <= 24);
        assert_says(&printed.stdout, "run one by one");
        assert_says(&printed.stderr, "points to cover");
    }
}

#[test]
fn a_tie_that_no_precision_settles_is_undecided() {
    let line = "sweep thrice.json --domain 1 --target 3*(sin(x)^2+cos(x)^2) --max-error 0";
    assert!(Sandbox::new().run(line, 3).stdout.starts_with("UNDECIDED at 1 of 1 point"));
}

#[test]
fn a_stopped_proof_says_what_is_open() {
    let line = "prove wave.onnx --format fp32 --target sin(3*x)*y --max-error 1 --every-point";
    let text = Sandbox::new().run(&format!("{line} --time-limit 0.1"), 75).stdout;
    assert!(text.starts_with("STOPPED, no verdict: 0.0% of"), "{text}");
    assert_says(&text, "open boxes");
}

#[test]
fn values_with_a_leading_minus_work_as_typed() {
    let sandbox = Sandbox::new();
    let report = sandbox.run("sweep thrice.json --domain -2:-1 --target -0.5*x --json", 0).json();
    assert_eq!(report["max_error"]["value"].as_f64(), Some(7.0));
    let answer = sandbox.run("eval thrice.json --at -1 --at -0x1p-2 --json", 0).json();
    assert_eq!(answer["outputs"], json!([["-0x1.8p+1"], ["-0x1.8p-1"]]));
}

#[test]
fn a_counterexample_can_be_pasted_into_eval() {
    let sandbox = Sandbox::new();
    let question = "wave.onnx --format bf16+fma --grid fp16 --domain -1:-0.9 --target x*y";
    let line = format!("sweep {question} --max-error 0.01 --report r.json --save-violations v.csv");
    let text = sandbox.run(&line, 1).stdout;
    let pasted = text.lines().map(str::trim).find(|line| line.starts_with("eval ")).unwrap();
    let output = &sandbox.json("r.json")["counterexample"]["output"];
    for line in [pasted, "eval --format bf16+fma --inputs v.csv"] {
        let answer = sandbox.run(&format!("{line} wave.onnx --json"), 0).json();
        assert_eq!(&answer["outputs"][0], output);
    }
}

#[test]
fn eval_reads_chosen_columns() {
    let sandbox = Sandbox::new();
    sandbox.write("t.csv", "name,speed\nfirst,0.5\nsecond,30000\n");
    let text = sandbox.run("eval thrice.json --inputs t.csv --columns speed", 0).stdout;
    assert_eq!(text, "1.5 (0x1.8p+0)\ninf\n");
}

#[test]
fn columns_are_chosen_for_calibration_too() {
    let sandbox = Sandbox::new();
    let sum = r#"{"version": 1, "inputs": 2, "layers": [{"activation": "none", "neurons": [{"weights": [1, 1]}]}]}"#;
    sandbox.write("sum.json", sum);
    sandbox.write("seen.csv", "Label,B,A\n99,-3.5,1\n");
    sandbox.write("bare.csv", "1,-3.5\n");
    sandbox.write("named.csv", "u,v\n1,-3.5\n");
    sandbox.write("points.csv", "a,time,b\n7,50,0.6\n");
    let eval = |flags: &str, code| {
        sandbox.run(&format!("eval sum.json --format fp32+activations=int4/tensor {flags}"), code)
    };
    for flags in [
        "--at 7,0.6 --calibrate seen.csv",
        "--inputs points.csv --calibrate seen.csv",
        "--inputs points.csv --calibrate bare.csv",
    ] {
        assert_eq!(eval(&format!("{flags} --columns a,b"), 0).stdout, "4 (0x1p+2)\n");
    }
    for (flags, words) in [
        ("--at 7,0.6 --calibrate seen.csv", "choose them with --columns"),
        ("--at 7,0.6 --columns a,b", "--columns has no table"),
        ("--inputs points.csv --calibrate named.csv --columns a,b", "no column `a`"),
    ] {
        assert!(eval(flags, 2).stderr.contains(words), "{flags}");
    }
}

#[test]
fn a_trace_marks_just_the_inexact_operations() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "sum.json",
        r#"{"version": 1, "inputs": 2, "layers": [
            {"activation": "relu", "neurons": [{"weights": [2, 1]}]}]}"#,
    );
    let trace = |flags| sandbox.run(&format!("eval sum.json --at 1024.1,1 --trace {flags}"), 0);
    let expected = "\
x0 = 1024 (0x1p+10)  inexact, from 1024.1
x1 = 1 (0x1p+0)
layer 0, neuron 0
  2 × 1024 = 2048 (0x1p+11)
  1 × 1 = 1 (0x1p+0)
  2048 + 1 = 2048 (0x1p+11)  inexact, from 0x1.002p+11
  relu(2048) = 2048 (0x1p+11)
4 operations, 1 inexact
";
    assert_eq!(trace("--format fp16").stdout, format!("{expected}2048 (0x1p+11)\n"));
    let printed = trace("--format fp16 --json");
    assert_eq!(printed.json()["outputs"], json!([["0x1p+11"]]));
    assert_says(&printed.stderr, expected);
    assert_says(&trace("--format fp16+fma").stdout, "1 × 1 + 2048 = 2048 (0x1p+11)  inexact");
    let blocks = trace("--format fp16+unit=a100").stdout;
    assert_says(&blocks, "block(2 × 1024 + 1 × 1 + 0) = 2049 (0x1.002p+11)\n");
    assert_says(&blocks, "fp16(2049) = 2048 (0x1p+11)  inexact");
    let exact = trace("--format fixed12i12+acc=exact").stdout;
    assert_says(
        &exact,
        "sum(2 × 1024 + 1 × 1 + 0) = -2047 (-0x1.ffcp+10)  overflows, from 0x1.002p+11",
    );
}

#[test]
fn converting_keeps_every_output() {
    let sandbox = Sandbox::new();
    sandbox.run("convert wave.onnx a.json --format e5m2", 0);
    sandbox.run("convert a.json b.onnx", 0);
    let digest = |line| sandbox.run(&format!("sweep {line} --json"), 0).json()["digest"].clone();
    assert_eq!(digest("a.json"), digest("wave.onnx --format e5m2"));
    assert_eq!(digest("a.json"), digest("b.onnx --format e5m2"));
}

#[test]
fn formats_are_listed_and_described() {
    let sandbox = Sandbox::new();
    assert_says(&sandbox.run("formats", 0).stdout, "65504");
    assert_eq!(sandbox.run("formats --json", 0).json()["formats"][0]["name"], "e2m1fn");
    let facts = sandbox.run("formats float8_e4m3fn --json", 0).json();
    assert_eq!((&facts["name"], &facts["largest"]), (&json!("e4m3fn"), &json!("0x1.cp+8")));
    assert_eq!(facts["values"].as_array().unwrap().len(), 253);
    assert_says(&sandbox.run("formats e2m1fn", 0).stdout, "0111  0x1.8p+2  6");
    assert_says(&sandbox.run("formats p23", 0).stdout, "unbounded exponent");
}

#[test]
fn the_probe_tests_and_times_each_engine() {
    let sandbox = Sandbox::new();
    let devices = sandbox.run("devices --json", 0).json()["devices"].clone();
    let probe = sandbox.run("probe --format e5m2 --json", 0).json();
    let has_gpu = devices != json!([]);
    assert_eq!((&probe["passed"], &probe["devices"]), (&json!(true), &devices));
    assert_eq!(probe["native"] != json!([]), has_gpu);
    let trials = probe["trials"].as_array().unwrap();
    assert_eq!(trials.len(), 2 + usize::from(has_gpu));
    assert!(trials.iter().all(|trial| trial["macs_per_second"].as_f64() > Some(0.0)));
    assert!(trials[1..].iter().all(|trial| trial["compared"] == 2048));
    assert!(sandbox.run("probe --format fp64", 0).stdout.starts_with("PASSED"));
}

#[test]
fn each_command_has_examples_and_completions() {
    let sandbox = Sandbox::new();
    let (help, completions) = (sandbox.run("--help", 0), sandbox.run("completions bash", 0));
    let listed = help.stdout.lines().skip_while(|line| *line != "Commands:").skip(1);
    let listed = listed.take_while(|line| !line.is_empty()).filter(|line| !line.starts_with("   "));
    let commands: Vec<_> = listed.filter_map(|line| line.split_whitespace().next()).collect();
    assert!(commands.contains(&"submit"));
    for command in commands.into_iter().filter(|&command| command != "help") {
        let help = sandbox.run(&format!("{command} --help"), 0).stdout;
        assert_says(&help, &format!("everyfloat {command} "));
        assert_says(&help, "Examples:");
        assert_says(&completions.stdout, command);
    }
}

#[test]
fn bad_usage_names_its_cause() {
    let sandbox = Sandbox::new();
    let cases = [
        ("", "Usage"),
        ("sweep absent.json", "absent.json"),
        ("sweep thrice.json --format e4m3", "--format: `e4m3` is ambiguous"),
        ("sweep thrice.json --target x --eps 0 --max-ulp 1", "cannot be used with"),
        ("sweep thrice.json --time-limit -1", "--time-limit: `-1`"),
        ("sweep thrice.json --time-limit nan", "--time-limit: `nan`"),
        ("sweep thrice.json --threads 0", "--threads"),
        ("sweep thrice.json --report absent/r.json", "absent/r.json"),
        ("sweep wave.onnx --format fp64", "prove"),
        ("prove thrice.json", "--max-error"),
        ("eval thrice.json", "--inputs"),
        ("eval thrice.json --at 1,2", "--at: the number of inputs is 1"),
        ("eval thrice.json --at one", "--at: `one`"),
        ("formats fp17", "unknown format"),
    ];
    for (line, words) in cases {
        sandbox.refuses(line, words);
    }
}

#[test]
fn control_characters_never_reach_the_terminal() {
    let sandbox = Sandbox::new();
    let cases = [
        ("sweep", "\x1b[2J.json", 2),
        ("sweep thrice.json", "--\x1b[2J", 2),
        ("sweep thrice.json --threads", "\x07\u{9b}2J", 2),
        ("sweep thrice.json --target", "3\r*\tx", 0),
    ];
    for (line, last, code) in cases {
        let printed = run(sandbox.command(line).arg(last), code);
        let text = printed.stdout + &printed.stderr;
        assert!(!text.contains(|c: char| c.is_control() && c != '\n'), "{text:?}");
    }
}

#[test]
fn a_closed_pipe_keeps_the_exit_code() {
    let sandbox = Sandbox::new();
    let violated = format!("sweep {THRICE} --max-error 0");
    for (line, code) in [(&*violated, 1), ("completions zsh", 0), ("formats", 0), ("--help", 0)] {
        let closed = std::io::pipe().unwrap().1;
        let status =
            sandbox.command(line).stdout(closed.try_clone().unwrap()).stderr(closed).status();
        assert_eq!(status.unwrap().code(), Some(code), "{line}");
    }
}

#[cfg(target_os = "linux")]
#[test]
fn a_full_disk_under_stdout_is_an_error() {
    let full = std::fs::File::create("/dev/full").unwrap();
    let output = Sandbox::new().command("formats").stdout(full).output().unwrap();
    assert_eq!(output.status.code(), Some(2));
    assert_says(&String::from_utf8_lossy(&output.stderr), "stdout");
}

#[cfg(unix)]
#[test]
fn signals_end_a_blocked_read() {
    let sandbox = Sandbox::new();
    run(&mut sandbox.tool("mkfifo", "pipe"), 0);
    let blocked = || {
        let running = Running::new(&mut sandbox.command("eval thrice.json --inputs pipe"));
        // Opening returns once the program has opened the other end.
        (running, std::fs::File::create(sandbox.path("pipe")).unwrap())
    };
    let (running, writer) = blocked();
    running.signal("TERM");
    assert_eq!(running.finish().0, Some(75));
    drop(writer);

    let (mut running, _writer) = blocked();
    crate::program::wait_until("a second Ctrl-C kills", || {
        running.signal("INT");
        running.0.try_wait().unwrap().is_some()
    });
    assert_eq!(running.finish().0, None);
}

#[test]
fn a_newcomers_slips_are_answered_with_the_fix() {
    let sandbox = Sandbox::new();
    sandbox.write("weights", b"\x10\0\0\0\0\0\0\0{\"w\":{}}        ");
    sandbox.write("one.csv", "1\n");
    let cases = [
        ("sweep thrice.json --domain 0.1", "no value of exactly 0.1. Nearest: 0.09997559 "),
        ("sweep thrice.json --domain 7e4:8e4", "65504 (0x1.ffcp+15). Scale the input down"),
        ("sweep thrice.json --domain 0..1", "A range is written lo:hi"),
        ("sweep thrice.json --format fp8", "write `e4m3fn` or `e5m2`"),
        ("sweep thrice.json --against fp32 --same-class 0.5", "--same-class=0.5"),
        ("sweep wave.onnx --format fp64", "about 2^123 points of fp64"),
        ("eval wave.onnx --inputs one.csv", "1 value, but"),
        ("info weights", "safetensors"),
    ];
    for (line, words) in cases {
        sandbox.refuses(line, words);
    }
}
