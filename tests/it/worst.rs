//! `worst` on clusters: however it is cut up or stopped, its bracket holds the true worst error.

use everyfloat::checkpoint_share;
use serde_json::Value as Json;

use crate::program::{Sandbox, assert_says, run, wait_until};
use crate::slurm::Slurm;

const WAVE: &str = "worst wave.onnx --format fp16 --grid fp16 --domain 0.25:1 --against fp32";
/// A sweep finds the largest error on those 4,198,401 points to be between these.
const TRUTH: [f64; 2] = [0.00254186, 0.00254187];
const SLOWLY: &str = "--backend reference --threads 1";
const SMALL: &str = "worst wave.onnx --format e5m2 --target x*y";
const OVERFLOWS: &str = "worst thrice.json --domain all --target 0";

/// Checks the bracket, and returns its upper end.
#[track_caller]
fn upper_end(report: &Json) -> f64 {
    let [lower, upper] =
        ["lower", "upper"].map(|end| report["worst"][end].as_f64().unwrap_or(f64::INFINITY));
    assert!(lower <= TRUTH[1] && TRUTH[0] <= upper, "{report}");
    upper
}

#[test]
fn a_merged_bracket_needs_every_shard() {
    let sandbox = Sandbox::new();
    for index in 0..3 {
        let printed = sandbox.run(&format!("{WAVE} --shard {index}/3 --report {index}"), 0);
        assert!(printed.stdout.starts_with(&format!("SHARD {index}/3")));
        assert_eq!(sandbox.json(&index.to_string())["verdict"], "partial");
    }
    let merged = sandbox.run("merge 2 0 1 --json", 0).json();
    assert!(upper_end(&merged) <= 1.01 * TRUTH[1] && merged["worst"]["closed"] == true);
    assert!(merged["verdict"].is_null() && merged["shard"].is_null());
    sandbox.refuses("merge 0 2", "--array=1");

    // A shard that ran out of time has an answer too, though a wide one.
    sandbox.run(&format!("{WAVE} --shard 1/3 --time-limit 0 --report other"), 0);
    let wide = sandbox.run("merge 0 other 2 --json", 0).json();
    assert!(upper_end(&wide).is_infinite() && wide["worst"]["closed"] == false);
    sandbox.write("other", sandbox.read("other").replace(r#""upper": "inf""#, r#""upper": 0.0"#));
    sandbox.refuses("merge 0 other 2", "damaged");
    sandbox.run(&format!("{WAVE} --shard 1/3 --gap 0.5 --report other"), 0);
    sandbox.refuses("merge 0 other 2", "another gap");
}

#[test]
fn an_infinite_error_needs_no_other_shard() {
    let sandbox = Sandbox::new();
    sandbox.run(&format!("{OVERFLOWS} --shard 1/9 --report 1"), 0);
    let merged = sandbox.run("merge 1 --json", 0).json();
    assert!(merged["worst"]["lower"] == "inf" && merged["counterexample"].is_object());
}

#[test]
fn kills_and_signals_keep_the_bracket_true() {
    let sandbox = Sandbox::new();
    let line = format!("{WAVE} --gap 0 --checkpoint c --checkpoint-interval 0.01 --json");
    let share = || checkpoint_share(sandbox.path("c")).unwrap_or(0.0);
    let mut proved = f64::INFINITY;
    for signal in ["TERM", "KILL", "USR1", "KILL"] {
        let before = share();
        let running = sandbox.start_sweep(&format!("{line} {SLOWLY} --time-limit 1000"));
        wait_until("a while has been saved", || share() > before + 3e-4);
        running.signal(signal);
        let (code, printed) = running.finish();
        assert_eq!(code, (signal != "KILL").then_some(75));
        if signal != "KILL" {
            let upper = upper_end(&serde_json::from_str(&printed).unwrap());
            assert!(upper <= std::mem::replace(&mut proved, upper));
        }
    }
    // The time that was spent counts, so none is left of a second; after that, the limit starts anew.
    let at_once = sandbox.run(&format!("{line} {SLOWLY} --time-limit 1"), 0).json();
    assert!(upper_end(&at_once) <= proved && proved.is_finite() && share() == 1.0);
    let last = sandbox.run(&line, 0).json();
    assert!(upper_end(&last) <= TRUTH[1] && last["worst"]["closed"] == true);
    assert_says(last["run"]["backend"].as_str().unwrap(), "reference");
}

#[test]
fn no_file_is_replaced_or_taken_for_another_runs() {
    let sandbox = Sandbox::new();
    sandbox.run(&format!("{SMALL} --checkpoint c"), 0);
    let proof = SMALL.replace("worst", "prove") + " --max-error 9";
    sandbox.run(&format!("{proof} --checkpoint proof"), 0);
    let before = sandbox.files();
    for flag in ["--checkpoint", "--report", "--html"] {
        sandbox.refuses(&format!("{SMALL} {flag} ./wave.onnx"), "the network");
    }
    sandbox.refuses(&format!("{SMALL} --checkpoint c --report c"), "--checkpoint");
    sandbox.refuses(&format!("{SMALL} --checkpoint c --gap 0.5"), "another gap");
    sandbox.refuses(&format!("{SMALL} --checkpoint proof"), "of a proof, not of a search");
    sandbox.refuses(&format!("{proof} --checkpoint c"), "worst error, not of a proof");
    assert_eq!(sandbox.files(), before);
}

#[test]
fn slurm_merges_the_brackets_of_an_array() {
    let Some(slurm) = Slurm::start() else { return };
    let sandbox = Sandbox::new();
    let submit = |flags: &str, code| {
        run(slurm.serve(&mut sandbox.command(&format!("submit --dir {flags}"))), code)
    };
    submit(&format!("a --shards 2 -- {WAVE}"), 0);
    assert_says(&submit(&format!("a -- {WAVE} --gap 0"), 2).stderr, "another gap");
    wait_until("the merge job has run", || sandbox.path("a/report.json").exists());
    assert!(upper_end(&sandbox.json("a/report.json")) <= 1.01 * TRUTH[1]);
    assert!(submit("a", 0).stdout.starts_with("WORST ERROR is from 0.0025"));

    submit(&format!("b --shards 50 --max-running 1 -- {OVERFLOWS}"), 0);
    wait_until("the merge job has run", || sandbox.path("b/report.json").exists());
    assert_eq!(sandbox.json("b/report.json")["worst"]["lower"], "inf");
    assert_says(&submit("b --status", 0).stdout, "infinite error");
}
