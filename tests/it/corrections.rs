//! Work that version 0.1 stored is reused, unless a later fix changes its results.
//!
//! `scripts/correction_fixtures.sh` wrote the shards and checkpoints.

use serde_json::{Value as Json, json};

use crate::program::{Sandbox, assert_says, findings};

const REAL: &str = "sweep net.json --property real.vnnlib --grid fp16";
const TYPED: &str = "sweep net.json --property typed.vnnlib";
const BIAS: &str = "sweep net.json --format fp16+acc=bf16+order=bias-first --domain 0.5:1";
/// The name of each fixture that a fix affects, its command, its exit code, and the fix.
const AFFECTED: [(&str, &str, i32, &str); 2] =
    [("typed", TYPED, 1, "declared types"), ("bias", BIAS, 0, "first bias")];

/// A folder with the released files of the sweep `name`, as `0.json`, `1.json` and `checkpoint`.
fn released(name: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.copy_fixture("network-v1.json", "net.json");
    for property in ["real.vnnlib", "typed.vnnlib"] {
        sandbox.copy_fixture(&format!("corrections/{property}"), property);
    }
    for (ending, copy) in
        [("-0.json", "0.json"), ("-1.json", "1.json"), (".checkpoint", "checkpoint")]
    {
        sandbox.copy_fixture(&format!("corrections/{name}{ending}"), copy);
    }
    sandbox
}

fn report(sandbox: &Sandbox, line: &str, code: i32) -> Json {
    findings(sandbox.run(&format!("{line} --json"), code).json())
}

#[test]
fn unaffected_work_is_kept_but_gives_no_deepest_violation() {
    let sandbox = released("real");
    let mut expected = report(&sandbox, REAL, 1);
    assert!(expected["deepest"].take().is_object());

    let resumed = sandbox.run(&format!("{REAL} --checkpoint checkpoint --json"), 1);
    assert_says(&resumed.stderr, "resuming at");
    assert_eq!(findings(resumed.json()), expected);

    assert_says(&sandbox.run("merge 0.json 1.json", 1).stderr, "0.1 ran all of these shards");
    sandbox.run(&format!("{REAL} --shard 1/2 --report new.json"), 0);
    for order in ["0.json new.json", "new.json 0.json"] {
        assert_eq!(report(&sandbox, &format!("merge {order}"), 1), expected);
    }
}

#[test]
fn an_affected_checkpoint_is_redone_once() {
    for (name, line, code, fix) in AFFECTED {
        let sandbox = released(name);
        let (expected, line) =
            (report(&sandbox, line, code), format!("{line} --checkpoint checkpoint"));
        let before = sandbox.files();
        sandbox.refuses(&format!("{line} --grid bf16"), "a sweep with another");
        assert_eq!(
            sandbox.files()[&sandbox.path("checkpoint")],
            before[&sandbox.path("checkpoint")]
        );

        let redone = sandbox.run(&format!("{line} --json"), code);
        assert_says(&redone.stderr, fix);
        assert_says(&redone.stderr, "its work is redone");
        assert_eq!(findings(redone.json()), expected);

        let again = sandbox.run(&format!("{line} --json"), code);
        assert!(!again.stderr.contains("redone"), "{}", again.stderr);
        assert_eq!(findings(again.json()), expected);
    }
}

#[test]
fn merge_names_the_affected_shards() {
    for (name, line, code, fix) in AFFECTED {
        let sandbox = released(name);
        if name == "bias" {
            sandbox.refuses("merge 1.json 0.json", "run them again with --array=0-1");
        }
        sandbox.run(&format!("{line} --shard 0/2 --report 0.json"), 0);
        sandbox.refuses("merge 0.json 1.json", fix);
        sandbox.refuses("merge 1.json 0.json", "run them again with --array=1");
        sandbox.run(&format!("{line} --shard 1/2 --report 1.json"), 0);
        assert_eq!(report(&sandbox, "merge 0.json 1.json", code), report(&sandbox, line, code));
    }
}

#[test]
#[cfg(unix)]
fn submit_runs_the_affected_shards_again() {
    for (name, line, ..) in [("real", REAL, 1, "")].into_iter().chain(AFFECTED) {
        let sandbox = released(name);
        std::fs::create_dir_all(sandbox.path("run/shards")).unwrap();
        let plan = json!({
            "version": 1, "shards": 2, "directory": sandbox.path(""), "sbatch": [],
            "sweep": line.trim_end_matches(" --grid fp16").split(' ').collect::<Vec<_>>(),
            "question": sandbox.json("checkpoint")["state"]["sweep"],
        });
        sandbox.write("run/plan.json", plan.to_string());
        sandbox.write("run/shards/0.json", sandbox.read("0.json"));
        sandbox.write("run/shards/1.checkpoint", sandbox.read("checkpoint"));
        let submit = |flags: &str| sandbox.submit_to_stand_in(&format!("--dir run {flags}"));

        let is_affected = name != "real";
        let status = submit("--status --json").json();
        assert_eq!(status["shards"][0]["state"], if is_affected { "idle" } else { "done" });
        assert_eq!(status["share_done"] == 0.0, is_affected, "{status}");
        let submitted = submit("");
        assert_says(
            &submitted.stdout,
            if is_affected { "shards 0-1 of 2" } else { "shards 1 of 2" },
        );
        assert_eq!(submitted.stderr.contains("shards 0 come from everyfloat 0.1"), is_affected);
        // Rounding its bounds gives the property in reals more points than it had.
        assert_eq!(sandbox.read("run/sweep.sh").contains("--grid=fp16"), name == "real");
        assert_eq!(sandbox.path("run/shards/0.outdated").exists(), is_affected);
    }
}
