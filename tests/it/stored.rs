//! Files that released versions wrote, which every later one must open.

use std::path::{Path, PathBuf};

use everyfloat::{Backend, Claim, Network, Question, Report, Run, Settings, checkpoint_share};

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
