//! Files that released versions wrote, which every later one must open.

use std::path::{Path, PathBuf};

use everyfloat::{Backend, Claim, Network, Question, Report, Run, Settings, checkpoint_share};

use crate::program::{Sandbox, assert_says, findings};

fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures").join(name)
}

fn sweep(settings: Settings) -> Report {
    let network = Network::load(fixture("network-v1.json")).unwrap();
    let question = Question::new(&network).domain("0.5:1".parse().unwrap());
    let question =
        question.target("x*y".parse().unwrap()).claim(Claim::Eps("0.3".parse().unwrap()));
    question.sweep(&settings.backend(Backend::Cpu)).unwrap()
}

fn assert_is_stored_report(mut report: Report) {
    let mut stored = Report::load(fixture("report-v1.json")).unwrap();
    (report.run, stored.run) = (Run::default(), Run::default());
    assert_eq!(report, stored);
}

#[test]
fn a_version_1_network_gives_its_version_1_report() {
    assert_is_stored_report(sweep(Settings::new()));
}

#[test]
fn version_1_shards_merge() {
    assert_is_stored_report(
        Report::merge(&["shard-1-v1.json", "shard-0-v1.json"].map(fixture)).unwrap(),
    );
}

#[test]
fn a_version_1_shard_merges_with_a_new_one() {
    let folder = tempfile::tempdir().unwrap();
    let new = folder.path().join("1.json");
    std::fs::write(&new, sweep(Settings::new().shard("1/2".parse().unwrap())).to_json()).unwrap();
    assert_is_stored_report(Report::merge(&[fixture("shard-0-v1.json"), new]).unwrap());
}

#[test]
fn a_version_1_checkpoint_resumes() {
    let folder = tempfile::tempdir().unwrap();
    let checkpoint = folder.path().join("checkpoint");
    std::fs::copy(fixture("checkpoint-v1.json"), &checkpoint).unwrap();
    assert!((0.01..0.99).contains(&checkpoint_share(&checkpoint).unwrap()));
    assert_is_stored_report(sweep(Settings::new().checkpoint(checkpoint)));
}

/// The commands of `scripts/stored_fixtures.sh`.
const SWEEP: &str = "sweep network-v1.json --domain 0.5:1 --layer 0=fp16+acc=fp32 --target x*y";
const PROVE: &str = "prove network-v1.json --domain 0.5:1 --target x*y --eps 1 --every-point";
const WORST: &str = "worst network-v1.json --domain 0.5:1 --target x*y --every-point --gap 0";

fn beside_the_network() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.copy_fixture("network-v1.json", "network-v1.json");
    sandbox
}

#[test]
fn checkpoints_of_versions_2_and_3_resume_and_are_saved_as_the_newest() {
    let all = [("v2", 2, SWEEP), ("v3-prove", 3, PROVE), ("v3-worst", 3, WORST)];
    for (name, version, line) in all {
        let sandbox = beside_the_network();
        sandbox.copy_fixture(&format!("checkpoint-{name}.json"), "c");
        assert_eq!(sandbox.json("c")["version"], version);
        let done = sandbox.json("c")["state"]["summary"]["points"].as_u64().unwrap();
        assert!((1..1025 * 1025).contains(&done), "{name}: {done}");

        let resumed = sandbox.run(&format!("{line} --backend cpu --checkpoint c --json"), 0).json();
        assert_eq!(resumed["run"]["backend"], "cpu; reference");
        let fresh = sandbox.run(&format!("{line} --backend cpu --json"), 0).json();
        assert_eq!(resumed["run"]["evaluated"], fresh["run"]["evaluated"]);
        assert_eq!(findings(resumed), findings(fresh));
        assert_eq!(sandbox.json("c")["version"], 3);
    }
}

#[test]
fn shards_with_two_seals_merge_unless_either_is_broken() {
    let sandbox = beside_the_network();
    sandbox.copy_fixture("corrections/real.vnnlib", "p");
    for index in ["0", "1"] {
        sandbox.copy_fixture(&format!("shard-{index}-two-seals.json"), index);
    }
    let line = "sweep network-v1.json --property p --grid fp16";
    let expected = findings(sandbox.run(&format!("{line} --json"), 1).json());
    assert!(expected["deepest"].is_object());
    sandbox.run(&format!("{line} --shard 1/2 --report new"), 0);
    for shards in ["0 1", "0 new"] {
        assert_eq!(findings(sandbox.run(&format!("merge {shards} --json"), 1).json()), expected);
    }
    for (name, field) in [("1", "empty_boxes"), ("1", "violations"), ("new", "empty_boxes")] {
        let mut shard = sandbox.json(name);
        shard[field] = 7.into();
        sandbox.write("changed", shard.to_string());
        sandbox.refuses("merge 0 changed", "damaged");
    }
}

#[test]
#[cfg(unix)]
fn plans_of_each_version_are_submitted_and_saved_as_the_newest() {
    for (version, command) in [(1, "sweep"), (2, "prove")] {
        let sandbox = beside_the_network();
        std::fs::create_dir(sandbox.path("run")).unwrap();
        sandbox.copy_fixture(&format!("plan-v{version}.json"), "run/plan.json");
        assert_eq!(sandbox.json("run/plan.json")["version"], version);
        assert_says(&sandbox.submit_to_stand_in("--dir run").stdout, "shards 0-1 of 2");
        let script = sandbox.read(&format!("run/{command}.sh"));
        assert_says(&script, "network-v1.json --domain 0.5:1");
        assert_eq!(sandbox.json("run/plan.json")["version"], 2);
    }
}
