//! `--around`, `--robust` and `--margin`, as a user meets them.

use serde_json::{Value as Json, json};

use crate::program::{Running, Sandbox, assert_says, wait_until};

/// Its class is the larger input.
const LARGER: &str = r#"{"version": 1, "format": "fp32", "inputs": 2, "layers": [
    {"activation": "none", "neurons": [{"weights": [1, 0]}, {"weights": [0, 1]}]}]}"#;
const ROBUST: &str = "prove larger.json --format fp16 --around rows.csv --radius 0.1 --robust";
/// Every point of a box is run, which takes a moment around 1 and for ever around 0.
const UNEVEN: &str = "prove thrice.json --format fp32 --around uneven.csv --radius 0.001 \
    --robust=100 --every-point --backend reference";

fn sandbox() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("larger.json", LARGER);
    sandbox.write("rows.csv", "a,b\n0.8,0.3\n0.55,0.5\n0.1,0.7\n0.4,0.45\n");
    sandbox.write("uneven.csv", "0\n0\n0\n8\n9\n");
    sandbox
}

fn column(report: &Json, field: &str) -> Json {
    report["rows"].as_array().unwrap().iter().map(|row| row[field].clone()).collect()
}

#[test]
fn each_row_gets_a_verdict_a_class_and_a_counterexample() {
    let sandbox = sandbox();
    let flags = "--report out.json --save-violations bad.csv --html page.html";
    let text = sandbox.run(&format!("{ROBUST} {flags}"), 1).stdout;
    assert!(text.starts_with("VIOLATED: of 4 rows, 2 hold, 2 fail and 0 stay open\n"), "{text}");
    assert_says(&text, "holding         rows 0,2\n");
    assert_says(&text, "  1     3      0  violated  becomes class 1, at (");
    assert_says(&sandbox.read("page.html"), "rug violated");

    let report = sandbox.json("out.json");
    assert_eq!(column(&report, "verdict"), json!(["holds", "violated", "holds", "violated"]));
    assert_eq!(column(&report, "class"), json!([0, 0, 1, 1]));
    assert_eq!(column(&report, "counterexample_class"), json!([null, 1, null, 0]));
    assert_eq!(report["counterexample"], report["rows"][1]["counterexample"]);
    assert_eq!(report["run"]["files"][1]["role"], "around");
    let replayed = sandbox.run("eval larger.json --format fp16 --inputs bad.csv --json", 0).json();
    let outputs = [1, 3].map(|row| report["rows"][row]["counterexample"]["output"].clone());
    assert_eq!(replayed["outputs"], json!(outputs));
    sandbox.refuses(&format!("{ROBUST} --report rows.csv"), "the table of --around");
}

#[test]
fn the_domain_clips_boxes_and_never_leaves_one_empty() {
    let sandbox = sandbox();
    sandbox.write("rows.csv", "0.7,0.55\n");
    sandbox.run(ROBUST, 1);
    let clipped = sandbox.run(&format!("{ROBUST} --domain all,0:0.5"), 0);
    assert_says(&clipped.stdout, "HOLDS: of 1 row, 1 holds, 0 fail and 0 stay open");
    assert_says(&clipped.stderr, "row 0 (line 1) lies outside the domain, as its input 1 is 0.55");
    // 0.55 - 0.1 is 0.45 exactly, which it is not in binary.
    sandbox.run(&format!("{ROBUST} --domain all,0:0.45"), 0);
    let missed = format!("{ROBUST} --domain all,0:0.449999999999999999999");
    sandbox.refuses(&missed, "row 0 (line 1): input 1 is 0.55, so no point of its box lies in");
}

#[test]
fn a_row_with_no_class_is_its_own_counterexample_if_it_lies_in_its_box() {
    let sandbox = sandbox();
    sandbox.write("rows.csv", "1\n30000\n");
    let line = "prove thrice.json --around rows.csv --radius 0.5 --robust=0";
    assert_says(&sandbox.run(line, 1).stdout, "the row itself gives an infinity or NaN");
    let report = sandbox.run(&format!("{line} --json"), 1).json();
    assert_eq!(column(&report, "class"), json!([1, null]));
    assert_eq!(report["counterexample"]["output"], json!(["inf"]));

    // Here no point of its box overflows.
    sandbox.write("rows.csv", "30000\n");
    let clipped = "prove thrice.json --around rows.csv --radius 20000 --domain 0:20000 --robust=0";
    assert_says(&sandbox.run(clipped, 3).stdout, "but is no point of its box");
}

#[test]
fn a_label_is_left_out_by_a_range_of_columns() {
    let sandbox = sandbox();
    sandbox.write("rows.csv", "label,a,b\n0,0.8,0.3\n");
    sandbox.refuses(ROBUST, "3 columns (`label`, `a`, `b`), but the number of inputs is 2");
    sandbox.refuses(ROBUST, "--columns 1..2");
    sandbox.run(&format!("{ROBUST} --columns 1..2"), 0);
    for range in ["1..3", "2..1"] {
        sandbox.refuses(&format!("{ROBUST} --columns {range}"), "there is no column");
    }
}

#[test]
fn what_has_no_meaning_is_refused_with_the_fix() {
    let sandbox = sandbox();
    sandbox.write("empty.csv", "a,b\n");
    let property = "(declare-const X_0 Real) (declare-const Y_0 Real) (assert (<= 0 X_0 1))";
    sandbox.write("p.vnnlib", property);
    let rows = "prove larger.json --format fp16 --around rows.csv";
    let against = "prove larger.json --format fp16 --against fp32 --domain 1:2";
    for (line, fix) in [
        (format!("{rows} --robust"), "--radius"),
        (format!("{rows} --radius 0.1"), "needs a claim"),
        (format!("{rows} --radius -0.1 --robust"), "can't be -0.1"),
        (format!("{rows} --radius 1,2,3 --robust"), "--radius has 3 numbers"),
        (format!("{rows} --radius 1e5 --robust"), "beyond fp16"),
        (format!("{rows} --radius 0 --robust --grid fp16"), "row 0 (line 2): input 0: the grid is"),
        (format!("{rows} --radius 0 --property p.vnnlib"), "a property brings its own boxes"),
        (format!("{ROBUST} 0.5"), "--robust=0.5"),
        (format!("{ROBUST}=0.5"), "--output K"),
        (format!("{ROBUST} --output 0"), "--output is for a threshold"),
        (format!("{ROBUST} --against fp32"), "drop --against"),
        (format!("{ROBUST} --max-error 1"), "cannot be used with"),
        (format!("{ROBUST} --margin 1"), "give it with --same-class"),
        (format!("{ROBUST} --domain 0:1:256"), "write lo:hi for lo:hi:N"),
        (ROBUST.replace("rows.csv", "empty.csv"), "no rows"),
        (ROBUST.replace("prove", "sweep"), "only `prove` takes --around"),
        ("prove larger.json --robust".to_owned(), "--around images.csv"),
        ("prove thrice.json --around uneven.csv --radius 0 --robust".to_owned(), "--robust=0.5"),
        (format!("{against} --same-class --margin -1"), "--margin can't be -1"),
    ] {
        sandbox.refuses(&line, fix);
    }
}

#[test]
fn hard_rows_starve_no_other_and_a_checkpoint_keeps_the_decided() {
    let sandbox = sandbox();
    let line = format!("{UNEVEN} --threads 1 --checkpoint saved --json");
    let first = sandbox.run(&format!("{line} --time-limit 2"), 75).json();
    assert_eq!(column(&first, "stopped"), json!([true, true, true, null, null]));
    assert_eq!(first["verdict"], "undecided");
    let second = sandbox.run(&format!("{line} --time-limit 0.5"), 75).json();
    assert_eq!(second["rows"].as_array().unwrap()[3..], first["rows"].as_array().unwrap()[3..]);
    assert_eq!(second["rows"][3]["verdict"], "holds");

    sandbox.refuses(&line.replace("0.001", "0.002"), "another radius");
    sandbox.write("uneven.csv", "0\n0\n0\n8\n10\n");
    sandbox.refuses(&line, "another table");
}

#[test]
fn with_no_time_limit_easy_rows_come_first_and_a_signal_reports_them() {
    let sandbox = sandbox();
    let line = format!("{UNEVEN} --threads 2 --checkpoint saved");
    let running = Running::new(&mut sandbox.command(&line));
    let share = || everyfloat::checkpoint_share(sandbox.path("saved")).unwrap_or(0.0);
    wait_until("the easy rows are saved", || share() > 0.39);
    running.signal("INT");
    let (code, text) = running.finish();
    assert_eq!(code, Some(75));
    assert_says(&text, "STOPPED, no verdict: of 5 rows, 2 hold, 0 fail and 3 stay open");
}

#[test]
fn shards_divide_the_rows_and_all_are_needed() {
    let sandbox = sandbox();
    let whole = sandbox.run(&format!("{ROBUST} --json"), 1).json();
    // With more shards than rows, the last has none.
    for count in [3, 5] {
        let files = Vec::from_iter((0..count).map(|index| format!("{index}.json")));
        for (index, file) in files.iter().enumerate() {
            sandbox.run(&format!("{ROBUST} --shard {index}/{count} --report {file}"), 0);
        }
        let merged = sandbox.run(&format!("merge --json {}", files.join(" ")), 1).json();
        for field in ["row", "verdict", "class"] {
            assert_eq!(column(&merged, field), column(&whole, field));
        }
    }
    sandbox.refuses("merge 0.json 1.json 3.json 4.json", "run them with --array=2");

    sandbox.run(&format!("{ROBUST} --shard 1/2 --report 1.json"), 0);
    sandbox.run(&format!("{ROBUST} --shard 0/2 --report 0.json --time-limit 0"), 75);
    let merged = sandbox.run("merge 0.json 1.json", 1).stdout;
    assert_says(&merged, "VIOLATED: of 4 rows, 0 hold, 2 fail and 2 stay open");
}

#[test]
fn a_submitted_run_goes_on_after_a_counterexample() {
    let sandbox = sandbox();
    sandbox.submit_to_stand_in(&format!("--shards 2 --dir run -- {ROBUST}"));
    assert!(!sandbox.read("run/prove.sh").contains("--cancel"));
    sandbox.run(&format!("{ROBUST} --shard 1/2 --report run/shards/1.json"), 0);
    assert_says(&sandbox.submit_to_stand_in("--dir run").stdout, "runs shards 0 of 2");
}

#[test]
fn a_margin_is_part_of_the_claim() {
    let sandbox = sandbox();
    // Two inputs that are less than a step of fp16 apart can round to one value.
    let line = "prove larger.json --format fp16 --against fp32 --domain 1:2 --same-class";
    let report = sandbox.run(&format!("{line} --margin 0.001 --checkpoint saved --json"), 0).json();
    let claim = json!({"same_class_with_margin": {"threshold": null, "margin": "0.001"}});
    assert_eq!(report["claim"], claim);
    assert_says(&sandbox.run(&format!("{line} --margin 0.0009"), 1).stdout, "less than 0.0009");
    sandbox.refuses(&format!("{line} --margin 0.0009 --checkpoint saved"), "another claim");
    sandbox.refuses(&format!("{line} --checkpoint saved"), "another claim");
    let none = sandbox.run(&format!("{line} --margin 0 --json"), 1).json();
    assert_eq!(none["claim"], json!({"same_class": null}));

    let asked = "larger.json --against fp32 --domain 1:2:1000 --same-class --margin 0.002";
    let rows = sandbox.run(&format!("compare {asked} --formats bf16,p9q5,fp16"), 0).stdout;
    assert_says(&rows, "keeps the baseline's class beyond a margin of 0.002");
    let tuned = sandbox.run(&format!("tune {asked} --candidates bf16,p9q5,fp16 --json"), 0);
    assert_eq!(tuned.json()["layers"], json!(["p9q5"]));
}

#[test]
fn a_margin_that_excuses_everything_does_not_pass_in_silence() {
    let sandbox = sandbox();
    let line = "prove larger.json --format fp16 --against fp32 --same-class --margin";
    let text = sandbox.run(&format!("{line} 0.3 --around rows.csv --radius 0.01"), 0).stdout;
    assert_says(&text, "0 stay open, but the baseline is unsure of 2 of the rows that hold\n");
    assert_says(&text, "excused         rows 1,3\n");
    for command in [
        "prove larger.json --format fp16 --domain 1:2",
        "sweep larger.json --format fp16 --domain 1:2:9",
        "compare larger.json --formats fp16 --domain 1:2:9",
        "tune larger.json --candidates fp16 --domain 1:2:9",
    ] {
        let warns = |margin| {
            let line = format!("{command} --against fp32 --same-class --margin {margin}");
            sandbox.run(&line, 0).stderr.contains("may say nothing")
        };
        assert!(warns(2.0) && !warns(0.1), "{command}");
    }
}

#[test]
fn a_row_has_one_class_on_every_grid_and_is_named_if_it_does_not_fit() {
    let sandbox = sandbox();
    let line = "prove larger.json --format fp16 --around rows.csv --radius 0 --robust";
    // In fp32 the second is a tie of fp16, which then goes down to 1.
    sandbox.write("rows.csv", "1,1.00048828126\n");
    for (grid, code) in [("fp16", 0), ("fp32", 1), ("fixed8i2", 1)] {
        let report = sandbox.run(&format!("{line} --grid {grid} --round-inputs --json"), code);
        assert_eq!(report.json()["rows"][0]["class"], 1, "{grid}");
    }
    sandbox.write("rows.csv", "1,2\n3,-70000\n");
    sandbox.refuses(line, "row 1 (line 2)");
}
