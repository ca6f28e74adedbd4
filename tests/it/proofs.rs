//! Proofs on clusters: however a proof is cut up, it holds only if all of the grid was covered.

use std::time::Duration;

use everyfloat::checkpoint_share;
use serde_json::{Value as Json, json};

use crate::program::{Sandbox, assert_says, findings, run, wait_until};
use crate::slurm::Slurm;

/// The largest error on these 4,198,401 points is 0.0204629, at one point.
const WAVE: &str = "wave.onnx --format fp16 --domain 0.25:1 --target sin(3*x)*y";
const HOLDS: &str = "--max-error 0.0205";
const BARELY_FAILS: &str = "--max-error 0.020462";
const SLOWLY: &str = "--backend reference --threads 1 --every-point";
const SMALL: &str = "wave.onnx --format e5m2 --target x*y --max-error 4";
/// No precision decides this claim at any point but 0.
const UNDECIDED: &str =
    "prove thrice.json --format e2m1fn --domain 0:1 --target 3*x*(sin(x)^2+cos(x)^2) --max-error 0";

/// Runs each shard into a file named by its index, and returns their verdicts on their own parts.
fn run_shards(sandbox: &Sandbox, line: &str, count: usize) -> Vec<Json> {
    let verdict = |index| {
        let flags = format!("--shard {index}/{count} --report {index} --json");
        let mut report = sandbox.run(&format!("{line} {flags}"), 0).json();
        assert_eq!(report["verdict"], "partial");
        report["shard"]["verdict"].take()
    };
    (0..count).map(verdict).collect()
}

fn points_met(report: &Json) -> u64 {
    ["evaluated", "settled"].iter().map(|field| report["run"][field].as_u64().unwrap()).sum()
}

#[test]
fn a_merged_proof_holds_only_with_every_shard_finished() {
    let sandbox = Sandbox::new();
    let line = format!("prove {WAVE} {HOLDS}");
    assert_eq!(run_shards(&sandbox, &line, 3), ["holds"; 3]);
    let merged = sandbox.run("merge 2 0 1 --json", 0).json();
    assert_eq!((points_met(&merged), &merged["run"]["share_done"]), (4_198_401, &json!(1.0)));
    assert_eq!(findings(merged), findings(sandbox.run(&format!("{line} --json"), 0).json()));

    sandbox.refuses("merge 0 2", "--array=1");
    sandbox.refuses("merge 0 1 2 1", "repeated");
    sandbox.run(&format!("{line} {SLOWLY} --shard 1/3 --time-limit 0 --report other"), 75);
    sandbox.refuses("merge 0 other 2", "stopped early");
    // The seal leaves out `run`, but it covers the shard's own verdict.
    let stopped = sandbox.read("other").replace(r#""stopped": true"#, r#""stopped": false"#);
    sandbox.write("other", &stopped);
    assert!(sandbox.run("merge 0 other 2", 3).stdout.starts_with("UNDECIDED"));
    sandbox.write("other", stopped.replace("undecided", "holds"));
    sandbox.refuses("merge 0 other 2", "damaged");
}

#[test]
fn one_counterexample_decides_without_the_other_shards() {
    let sandbox = Sandbox::new();
    let line = format!("prove {WAVE} {BARELY_FAILS}");
    let verdicts = run_shards(&sandbox, &line, 3);
    assert_eq!(verdicts.iter().filter(|verdict| *verdict == "holds").count(), 2);
    let found = verdicts.iter().position(|verdict| verdict == "violated").unwrap();
    let other = (found + 1) % 3;
    sandbox.run(&format!("{line} {SLOWLY} --shard {other}/3 --time-limit 0 --report stopped"), 75);
    let whole = findings(sandbox.run(&format!("{line} --json"), 1).json());
    for shards in ["0 1 2".to_owned(), found.to_string(), format!("stopped {found}")] {
        assert_eq!(findings(sandbox.run(&format!("merge {shards} --json"), 1).json()), whole);
    }
}

#[test]
fn vast_and_infinite_grids_are_sharded_too() {
    let sandbox = Sandbox::new();
    for format in ["fp32", "fp128", "p23"] {
        let line = format!("prove wave.onnx --format {format} --target sin(3*x)*y --max-error 0.2");
        assert_eq!(run_shards(&sandbox, &line, 2), ["holds"; 2]);
        assert!(sandbox.run("merge 0 1", 0).stdout.starts_with("HOLDS"));
    }
}

#[test]
fn what_is_undecided_stays_so_across_checkpoints_and_merges() {
    let sandbox = Sandbox::new();
    // No named order violates this claim, but the bound on all orders doesn't meet it.
    let neuron = r#"{"activation": "none", "neurons": [{"weights": [2048, 1, -2048]}]}"#;
    sandbox.write("sum.json", format!(r#"{{"version": 1, "inputs": 3, "layers": [{neuron}]}}"#));
    let any_order =
        "prove sum.json --format fp16+order=any --domain 1,1:1.001,1 --target 0 --max-error 2.5";
    for (line, is_open) in [(UNDECIDED, false), (any_order, true)] {
        let has_open_boxes = |report: &Json| report["run"]["open_count"].as_u64().unwrap() > 0;
        for _ in 0..2 {
            let report = sandbox.run(&format!("{line} --checkpoint {is_open} --json"), 3).json();
            assert_eq!(has_open_boxes(&report), is_open);
        }
        assert!(run_shards(&sandbox, line, 2).contains(&json!("undecided")));
        let merged = sandbox.run("merge 0 1 --json", 3).json();
        assert_eq!(has_open_boxes(&merged), is_open);
        assert_eq!(merged["run"]["open"].as_array().is_some_and(|open| !open.is_empty()), is_open);
    }
}

#[test]
fn kills_and_signals_lose_no_part_of_a_proof() {
    let sandbox = Sandbox::new();
    let line = format!("prove {WAVE} {HOLDS} --checkpoint c --checkpoint-interval 0.01 --json");
    let share = || checkpoint_share(sandbox.path("c")).unwrap_or(0.0);
    for signal in ["KILL", "TERM", "KILL", "USR1"] {
        let before = share();
        let running = sandbox.start_sweep(&format!("{line} {SLOWLY}"));
        wait_until("progress is saved", || share() > before + 1e-9);
        running.signal(signal);
        assert_eq!(running.finish().0, (signal != "KILL").then_some(75));
    }
    let printed = sandbox.run(&line, 0);
    assert_says(&printed.stderr, "resuming at");
    assert_eq!(points_met(&printed.json()), 4_198_401);
    assert_says(printed.json()["run"]["backend"].as_str().unwrap(), "reference");
}

#[test]
fn a_checkpoint_keeps_its_counterexample() {
    let sandbox = Sandbox::new();
    let line = format!("prove {WAVE} {BARELY_FAILS} --checkpoint c --json");
    let [first, again] = ["", SLOWLY].map(|how| sandbox.run(&format!("{line} {how}"), 1).json());
    assert_eq!(points_met(&first), points_met(&again));
    assert_eq!(findings(first), findings(again));
}

#[test]
fn the_files_of_proofs_and_of_sweeps_are_never_mixed() {
    let sandbox = Sandbox::new();
    for (index, command) in ["sweep", "prove"].iter().enumerate() {
        sandbox.run(&format!("{command} {SMALL} --checkpoint {command}"), 0);
        sandbox.run(&format!("{command} {SMALL} --shard {index}/2 --report {index}"), 0);
    }
    let before = sandbox.files();
    sandbox.refuses(&format!("sweep {SMALL} --checkpoint prove"), "of a proof, not of a sweep");
    sandbox.refuses(&format!("prove {SMALL} --checkpoint sweep"), "of a sweep, not of a proof");
    sandbox.refuses(&format!("prove {SMALL} --checkpoint prove --shard 0/1"), "another shard");
    sandbox.refuses("merge 0 1", "1 is a shard of a proof, and 0 of a sweep");
    assert_eq!(sandbox.files(), before);
}

#[test]
fn slurm_resumes_a_proof_and_drops_the_rest_after_a_counterexample() {
    let Some(slurm) = Slurm::start() else { return };
    let sandbox = Sandbox::new();
    let submit = |flags: &str, code| {
        run(slurm.serve(&mut sandbox.command(&format!("submit --dir {flags}"))), code)
    };
    let log = |name: &str| std::fs::read_to_string(sandbox.path(name)).unwrap_or_default();
    let states = |dir: &str| -> Json {
        let shards = submit(&format!("{dir} --status --json"), 0).json()["shards"].take();
        shards.as_array().unwrap().iter().map(|shard| shard["state"].clone()).collect()
    };

    let line = format!("prove {WAVE} {HOLDS}");
    let first = submit(&format!("a --shards 2 -- {line} {SLOWLY}"), 0).stdout;
    let array = first.split(' ').nth(1).unwrap();
    let has_begun = |i| checkpoint_share(sandbox.path(&format!("a/shards/{i}.checkpoint"))).is_ok();
    wait_until("both tasks run", || (0..2).all(has_begun));
    std::thread::sleep(Duration::from_millis(500));
    slurm.run(&format!("scancel {array}_0"));
    slurm.run(&format!("scancel --batch --signal=USR1 {array}_1"));
    wait_until("the tasks stop", || states("a") == json!(["idle", "pending"]));
    slurm.run(&format!("scancel {array}"));
    wait_until("the merge job has failed", || log("a/logs/merge.log").contains("stopped early"));
    assert!(!sandbox.path("a/report.json").exists());
    assert_says(&submit(&format!("a -- sweep {WAVE} {HOLDS}"), 2).stderr, "holds a proof, not a");
    assert_eq!(sandbox.json("a/plan.json")["version"], 2);
    assert_says(&submit(&format!("a -- {line}"), 0).stdout, "runs shards 0-1 of 2");
    wait_until("the merge job has run", || sandbox.path("a/report.json").exists());
    let report = sandbox.json("a/report.json");
    assert_eq!((&report["verdict"], points_met(&report)), (&json!("holds"), 4_198_401));
    assert_says(report["run"]["backend"].as_str().unwrap(), "reference");
    assert_says(&submit("a --status", 0).stdout, "holds");

    submit(&format!("b --shards 50 --max-running 1 -- prove {WAVE} --max-error 0.001"), 0);
    wait_until("the merge job has run", || sandbox.path("b/report.json").exists());
    assert_eq!(sandbox.json("b/report.json")["verdict"], "violated");
    assert_eq!(states("b")[49], "idle");
    assert!(submit("b", 1).stdout.starts_with("VIOLATED"));
}

/// Each ReLU of 12 inputs is taken away from its copy. Only splitting both shows that nothing is left.
fn cancelling(pairs: usize) -> String {
    let mut rng = fastrand::Rng::with_seed(0);
    let neuron = |_| json!({"weights": Vec::from_iter((0..12).map(|_| rng.i8(-9..=9)))});
    let hidden = Vec::from_iter((0..pairs).map(neuron).flat_map(|own| [own.clone(), own]));
    let layers = json!([
        {"activation": "relu", "neurons": hidden},
        {"activation": "none", "neurons": [{"weights": ([1, -1].repeat(pairs))}]},
    ]);
    json!({"version": 1, "format": "fp32", "inputs": 12, "layers": layers}).to_string()
}

const CANCELS: &str = "prove net.json --domain -1:1 --target 0 --max-error 1 --backend cpu --json";

#[test]
fn shards_split_the_neurons_of_their_own_tiles() {
    let sandbox = Sandbox::new();
    sandbox.write("net.json", cancelling(2));
    assert_eq!(run_shards(&sandbox, CANCELS.trim_end_matches(" --json"), 2), ["holds"; 2]);
    let merged = sandbox.run("merge 0 1 --json", 0).json();
    assert!(merged["verdict"] == "holds" && merged["run"]["branches"].as_u64() > Some(4));
}

#[test]
fn a_checkpoint_keeps_the_open_branches() {
    let sandbox = Sandbox::new();
    sandbox.write("net.json", cancelling(40));
    let depth_after_a_run = || {
        sandbox.run(&format!("{CANCELS} --checkpoint saved --time-limit 0.1"), 75);
        let saved = sandbox.json("saved");
        let branches = saved["state"]["branches"][0][1]["open"]["branches"].as_array().cloned();
        let depths = branches.into_iter().flatten().map(|own| own[1].as_array().unwrap().len());
        depths.min().unwrap_or(0)
    };
    wait_until("every branch is split", || depth_after_a_run() >= 2);
    // A run that had no time at all would otherwise be back at the start.
    sandbox.run(&format!("{CANCELS} --checkpoint saved --time-limit 0"), 75);
    assert!(depth_after_a_run() >= 2);
    sandbox.run(&format!("{CANCELS} --checkpoint saved --time-limit 0.1 --every-point"), 75);
}
