//! No output replaces an input or another output, and what a table skips is told.

use std::os::unix::fs::symlink;

use everyfloat::{Claim, Memorization, Network, Property, Question, Settings, Table, Value};
use serde_json::json;

use crate::program::{Sandbox, assert_says};

const PROPERTY: &str = "(declare-const X_0 Real) (declare-const Y_0 Real)
    (assert (<= 0 X_0 1)) (assert (> Y_0 2))";

fn sandbox() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("p.vnnlib", PROPERTY);
    sandbox.write("data.csv", "x,y\n1,2\n3,4\n");
    sandbox.copy_fixture("external.onnx", "external.onnx");
    sandbox.copy_fixture("external.data", "external.data");
    sandbox
}

#[test]
fn no_spelling_or_link_lets_an_output_replace_an_input() {
    let sandbox = sandbox();
    std::fs::create_dir(sandbox.path("sub")).unwrap();
    std::fs::hard_link(sandbox.path("thrice.json"), sandbox.path("hard")).unwrap();
    symlink("thrice.json", sandbox.path("soft")).unwrap();
    symlink(".", sandbox.path("here")).unwrap();
    let before = sandbox.files();
    for path in ["thrice.json", "./thrice.json", "sub/../thrice.json", "here/soft", "hard"] {
        sandbox.refuses(&format!("sweep thrice.json --report {path}"), "replace the network");
        sandbox.refuses(&format!("sweep {path} --html soft"), "--html would replace the network");
    }
    assert_eq!(sandbox.files(), before);
}

#[test]
fn every_command_guards_every_input() {
    let sandbox = sandbox();
    sandbox.run("sweep thrice.json --shard 0/1 --report shard.json", 0);
    std::fs::create_dir_all(sandbox.path("run/shards")).unwrap();
    sandbox.write("run/shards/1.json", sandbox.read("thrice.json"));
    let before = sandbox.files();
    let questions = [
        ("sweep", "--report --html --dump --checkpoint --save-violations"),
        ("prove", "--report --html --save-violations"),
        ("compare --formats fp16", "--report --html"),
    ];
    for (command, flags) in questions {
        for flag in flags.split(' ') {
            for input in ["external.onnx", "external.data", "p.vnnlib"] {
                let line = format!("{command} external.onnx --property p.vnnlib {flag} {input}");
                sandbox.refuses(&line, &format!("{input}: {flag} would replace the"));
            }
        }
    }
    for (line, role) in [
        ("memorize data.csv -o data.csv", "the table"),
        ("memorize data.csv --report data.csv", "the table"),
        ("sweep external.onnx --against thrice.json --report thrice.json", "the network"),
        ("merge shard.json --report shard.json", "a shard's report"),
        ("convert external.onnx external.data", "the network's external data"),
        ("submit --dir run --shards 2 -- sweep run/shards/1.json", "the network"),
    ] {
        sandbox.refuses(line, &format!("would replace {role}"));
    }
    assert_eq!(sandbox.files(), before);
}

#[test]
fn two_outputs_never_share_a_file() {
    let sandbox = sandbox();
    symlink("new", sandbox.path("dangling")).unwrap();
    let before = sandbox.files();
    for line in [
        "sweep thrice.json --report new --html ./new",
        "sweep thrice.json --report new --html dangling",
        "sweep thrice.json --checkpoint new --report new",
        "sweep thrice.json --property p.vnnlib --dump new --save-violations new",
        "approximate x --eps 0.1 -o new --html new",
        "memorize data.csv -o new --report new",
    ] {
        sandbox.refuses(line, "name the same file");
    }
    assert_eq!(sandbox.files(), before);
}

#[test]
fn only_a_json_network_converts_in_place() {
    let sandbox = sandbox();
    let before = sandbox.run("eval thrice.json --at 0.3 --format bf16", 0).stdout;
    sandbox.run("convert thrice.json ./thrice.json --format bf16", 0);
    assert_eq!(sandbox.run("eval thrice.json --at 0.3", 0).stdout, before);

    std::fs::hard_link(sandbox.path("wave.onnx"), sandbox.path("hard.onnx")).unwrap();
    symlink("wave.onnx", sandbox.path("soft.json")).unwrap();
    symlink("thrice.json", sandbox.path("thrice.onnx")).unwrap();
    let before = sandbox.files();
    for out in ["wave.onnx", "./wave.onnx", "hard.onnx", "soft.json"] {
        sandbox.refuses(&format!("convert wave.onnx {out}"), "replace the network's ONNX file");
    }
    sandbox.refuses("convert thrice.json thrice.onnx", "would replace the network");
    assert_eq!(sandbox.files(), before);
}

#[test]
fn a_network_is_saved_only_as_the_kind_that_its_name_promises() {
    let sandbox = sandbox();
    let before = sandbox.files();
    for line in ["convert thrice.json", "approximate x --eps 0.1 -o", "memorize data.csv -o"] {
        for name in ["out.tflite", ".tflite"] {
            sandbox.refuses(&format!("{line} {name}"), "end the name in .onnx, .json or .c");
        }
    }
    assert_eq!(sandbox.files(), before);
    for (name, is_json) in [("out", true), ("out.JSON", true), ("out.Onnx", false)] {
        sandbox.run(&format!("convert thrice.json {name}"), 0);
        assert_eq!(std::fs::read(sandbox.path(name)).unwrap().starts_with(b"{"), is_json);
    }
}

#[test]
fn onnx_keeps_the_values_that_a_stride_skips() {
    let sandbox = sandbox();
    let biased = json!([{"weights": [1], "bias": 2}, {"weights": [-1], "bias": 3}]);
    let sparse = json!([{"inputs": [1], "weights": [1], "bias": 2}]);
    let crossed = json!([{"weights": [1, 0]}, {"weights": [0, 1]}]);
    let grouped = json!([biased[0], biased[1], biased[1], biased[0]]);
    // The skipped value makes the scale 1, so the layer reads 0 and 2.
    for (vectors, groups, neurons, expected) in [
        (2, 1, biased, vec![2.0, 3.0, 4.0, 1.0]),
        (1, 1, sparse, vec![4.0]),
        (1, 1, crossed, vec![0.0, 2.0]),
        (1, 2, grouped, vec![2.0, 3.0, 1.0, 4.0]),
    ] {
        let text = json!({
            "version": 2, "format": "fp32+activations=int8/tensor",
            "inputs": [{"name": "x", "shape": [2]}, {"name": "skipped", "shape": [1]}],
            "nodes": [{"name": "y", "op": "layer", "reads": ["x", "skipped"], "vectors": vectors,
                "groups": groups, "activation": "relu", "neurons": neurons}],
            "outputs": [{"values": "y"}],
        });
        sandbox.write("strided.json", text.to_string());
        sandbox.run("convert strided.json strided.onnx", 0);
        let expected = Vec::from_iter(expected.into_iter().map(|y: f64| Value::from(y)));
        for name in ["strided.json", "strided.onnx"] {
            let printed = sandbox.run(&format!("eval {name} --at 0.3,1.8,127 --json"), 0).json();
            assert_eq!(printed["outputs"][0], json!(expected), "{name} of {text}");
        }
    }
}

#[test]
fn the_library_guards_the_files_that_it_read() {
    let sandbox = sandbox();
    let before = sandbox.files();
    let network = Network::load(sandbox.path("thrice.json")).unwrap();
    let property = Property::load(sandbox.path("p.vnnlib")).unwrap();
    let question = Question::new(&network).claim(Claim::Property(property));
    let table = Table::load(sandbox.path("data.csv")).unwrap();
    let built = Memorization::new(&table).build(&Settings::new()).unwrap();
    let errors = [
        question.sweep(&Settings::new().dump(sandbox.path("thrice.json"))).err(),
        question.prove(&Settings::new().save_violations(sandbox.path("p.vnnlib"))).err(),
        built.network.save(sandbox.path("data.csv")).err(),
    ];
    errors.into_iter().for_each(|error| assert_says(&error.unwrap().to_string(), "would replace"));
    assert_eq!(sandbox.files(), before);
}

#[test]
fn the_notices_of_a_table_reach_the_user_even_before_an_error() {
    let sandbox = sandbox();
    sandbox.write("units.csv", "x,y\nm,s\n1,2\n");
    assert_says(&sandbox.run("memorize units.csv", 0).stderr, "units.csv: skipped line 2");
    sandbox.write("commas.csv", "0,5\n1,25\n");
    sandbox.refuses("eval thrice.json --inputs commas.csv", "one number with a decimal comma");
}
