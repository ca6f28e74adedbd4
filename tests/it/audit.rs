//! Every report names the files that were read, with the SHA-256 of their bytes.

use serde_json::{Value as Json, json};
use sha2::{Digest, Sha256};

use crate::program::{PROGRAM, Sandbox, assert_says, run};

fn hash(sandbox: &Sandbox, name: &str) -> String {
    format!("{:x}", Sha256::digest(std::fs::read(sandbox.path(name)).unwrap()))
}

/// `files` has a role and a name for each, as in `network=a.onnx`.
#[track_caller]
fn assert_names(sandbox: &Sandbox, report: &Json, files: &str) {
    let entry = |file: &str| {
        let (role, path) = file.split_once('=').unwrap();
        json!({"role": role, "path": path, "sha256": hash(sandbox, path)})
    };
    assert_eq!(report["run"]["files"], Json::from_iter(files.split(' ').map(entry)));
}

#[test]
fn each_command_names_each_file_in_each_form() {
    let sandbox = Sandbox::new();
    sandbox.copy_fixture("external.onnx", "e.onnx");
    sandbox.copy_fixture("external.data", "external.data");
    // The hash is of the bytes, with any byte-order mark, and not of the text.
    let property = "(declare-const X_0 Real) (declare-const Y_0 Real)
        (assert (>= X_0 1)) (assert (<= X_0 2)) (assert (>= Y_0 9))";
    sandbox.write("p", format!("\u{feff}{property}"));
    sandbox.write("t", "1,2\n");
    sandbox.write("y", "0.5\n");
    let thrice = "network=thrice.json property=p";
    let all = [
        ("sweep thrice.json --property p", thrice, 0),
        ("prove thrice.json --property p", thrice, 0),
        ("compare thrice.json --formats fp16,bf16 --property p", thrice, 0),
        ("tune wave.onnx --candidates fp16 --domain 1 --max-error 1", "network=wave.onnx", 0),
        (
            "worst e.onnx --format bf16 --against e.onnx --domain 1",
            "network=e.onnx network_data=external.data baseline=e.onnx baseline_data=external.data",
            0,
        ),
        (
            "sweep wave.onnx --format int8/tensor --calibrate t --against fp32 --domain 1",
            "network=wave.onnx calibration=t",
            0,
        ),
        ("identify wave.onnx --inputs t --outputs y", "network=wave.onnx inputs=t outputs=y", 1),
    ];
    for (line, files, code) in all {
        let text = sandbox.run(&format!("{line} --report r --html page"), code).stdout;
        assert_names(&sandbox, &sandbox.json("r"), files);
        for (_, name) in files.split(' ').filter_map(|file| file.split_once('=')) {
            let shown = format!("{}  {name}", hash(&sandbox, name));
            assert_says(&text, &shown);
            assert_says(&sandbox.read("page"), &shown);
        }
    }
    let built = sandbox.run("memorize t -o out.json --json", 0).json();
    assert_names(&sandbox, &built, "table=t");
    let evaluation = sandbox.run("eval wave.onnx --inputs t --json", 0).json();
    assert_names(&sandbox, &evaluation, "network=wave.onnx inputs=t");
}

#[test]
fn a_pipe_has_the_hash_of_what_came_through_it() {
    let sandbox = Sandbox::new();
    let script = "cat thrice.json | \"$0\" sweep /dev/stdin --json";
    let report = run(sandbox.tool("sh", "-c").args([script, PROGRAM]), 0).json();
    let file =
        json!({"role": "network", "path": "/dev/stdin", "sha256": hash(&sandbox, "thrice.json")});
    assert_eq!(report["run"]["files"], json!([file]));
}

#[test]
fn merged_and_resumed_runs_name_the_files_of_every_part() {
    let sandbox = Sandbox::new();
    sandbox.write("moved.json", sandbox.read("thrice.json"));
    sandbox.run("convert thrice.json converted.onnx", 0);
    for (k, name) in ["thrice.json", "moved.json", "converted.onnx"].into_iter().enumerate() {
        sandbox.run(&format!("sweep {name} --shard {k}/3 --report {k}"), 0);
        sandbox.run(&format!("sweep {name} --checkpoint c --report resumed"), 0);
    }
    let merged = sandbox.run("merge 0 1 2 --json", 0).json();
    let files = "network=thrice.json network=converted.onnx shard=0 shard=1 shard=2";
    assert_names(&sandbox, &merged, files);
    assert_names(&sandbox, &sandbox.json("resumed"), "network=converted.onnx network=moved.json");
    for report in [merged, sandbox.json("resumed")] {
        assert_eq!(report["run"]["files_incomplete"], false);
    }
}

#[test]
fn work_that_recorded_no_files_is_owned_up_to() {
    let sandbox = Sandbox::new();
    for (fixture, name) in [("network", "n"), ("shard-0", "0"), ("checkpoint", "c")] {
        sandbox.copy_fixture(&format!("{fixture}-v1.json"), name);
    }
    let line = "sweep n --domain 0.5:1 --target x*y --eps 0.3";
    sandbox.run(&format!("{line} --shard 1/2 --report 1"), 0);
    let code =
        i32::from(sandbox.json("0")["violations"] != 0 || sandbox.json("1")["violations"] != 0);
    // The second resumption finds a checkpoint that this release wrote.
    let resume = format!("{line} --checkpoint c");
    for line in ["merge 1 0", &resume, &resume] {
        assert_says(
            &sandbox.run(&format!("{line} --report r"), code).stdout,
            "didn't record its files",
        );
        let run = &sandbox.json("r")["run"];
        assert_eq!(
            (&run["files"][0]["path"], &run["files_incomplete"]),
            (&json!("n"), &json!(true))
        );
    }
}
