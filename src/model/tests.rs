use std::path::Path;

use super::*;
use crate::corrupt;
use crate::watch::Watch;

const FILE: &str = r#"{"version": 1, "format": "fp16+fma", "inputs": 2, "layers": [
  {"activation": "relu", "neurons": [
    {"weights": [0.1, "0x1.8p-3"], "bias": -1e400},
    {"inputs": [1], "weights": ["\u002d1"]}]},
  {"activation": "none", "neurons": [{"weights": [18446744073709551617, 2]}]}]}"#;

#[test]
fn json_is_exact_with_a_neuron_a_line() {
    let network = Network::from_json(FILE).unwrap();
    let expected = r#"{"version": 1, "format": "fp16+fma", "inputs": 2, "layers": [
  {"activation": "relu", "neurons": [
    {"weights": ["0.1", "0x1.8p-3"], "bias": "-1e400"},
    {"inputs": [1], "weights": ["-0x1p+0"]}]},
  {"activation": "none", "neurons": [
    {"weights": ["0x1.0000000000000001p+64", "0x1p+1"]}]}]}
"#;
    assert_eq!(network.to_json(), expected);
    assert_eq!(Network::from_json(expected).unwrap(), network);
}

#[test]
fn json_errors_give_the_place_and_the_cause() {
    let deep = "[".repeat(100_000);
    for (old, new, place, cause) in [
        ("\"version\": 1", "\"version\": 3, \"new\": 0", "line 1, column 13", "version 3"),
        ("\"version\": 1, ", "", "line 5", "missing field `version`"),
        ("\"bias\"", "\"biass\"", "line 3, column 42", "unknown field `biass`"),
        ("-1e400", "null", "line 3", "`null` is not a number"),
        ("-1e400", "NaN", "line 3, column 44", "finite number"),
        ("-1e400", "1, \"bias\": 2", "line 3", "duplicate field `bias`"),
        ("-1e400", "1e999999999", "line 3", "out of range"),
        ("-1e400", &deep, "line 3", "expected"),
        ("[1]", "[1.5]", "line 4", "expected a whole number"),
        ("relu", "gelu", "line 2", "`gelu`"),
        ("fp16", "e4m3", "line 1", "ambiguous"),
        ("[1]", "[2]", "layer 0, neuron 1", "no input 2"),
    ] {
        let message = Network::from_json(&FILE.replace(old, new)).unwrap_err().to_string();
        assert!(message.starts_with(place) && message.contains(cause), "{message}");
    }
}

#[test]
fn files_are_saved_by_name_and_loaded_by_content() {
    let folder = tempfile::tempdir().unwrap();
    let network = Network::from_json(&FILE.replace("-1e400", "3")).unwrap();
    let [json, onnx, renamed] = ["a", "a.ONNX", "a.json"].map(|name| folder.path().join(name));
    network.save(&json).unwrap();
    assert_eq!(Network::load(&json).unwrap(), network);

    let error = network.save(&onnx).unwrap_err().to_string();
    assert!(error.contains("a.ONNX: layer 1, neuron 0") && !onnx.exists(), "{error}");
    network.with_arithmetic(crate::Format::FP32.into()).save(&onnx).unwrap();
    std::fs::rename(onnx, &renamed).unwrap();
    assert_ne!(std::fs::read(&renamed).unwrap()[0], b'{');
    assert_eq!(Network::load(&renamed).unwrap().neurons(), 3);
}

#[test]
fn other_files_are_named_for_what_they_are() {
    let parse = |bytes: &[u8]| {
        Network::parse(bytes, Path::new("."), &AxisLengths::new(), &Watch::default())
    };
    let wide: Vec<_> =
        format!("\u{feff} {FILE}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert_eq!(parse(&wide).unwrap(), Network::from_json(FILE).unwrap());
    for (bytes, expected) in [
        (&b""[..], "empty"),
        (b"PK\x03\x04", "export the model to ONNX"),
        (b"x,y\n1,2\n", "starts with `x,y"),
        (b"\x08\x07", "cut short"),
    ] {
        let message = parse(bytes).unwrap_err().to_string();
        assert!(message.contains(expected), "{message}");
    }
}

#[test]
fn damaged_json_gives_an_error_or_a_sound_network() {
    for copy in corrupt::copies(FILE.as_bytes(), 20_000) {
        if let Ok(network) =
            Network::parse(&copy, Path::new("."), &AxisLengths::new(), &Watch::default())
        {
            assert!(!FILE.as_bytes()[..FILE.len() - 1].starts_with(&copy));
            assert_eq!(Network::from_json(&network.to_json()).unwrap(), network);
        }
    }
}

#[test]
fn a_chain_keeps_its_released_hash() {
    let network = Network::load("tests/fixtures/network-v1.json").unwrap();
    assert_eq!(network.hash(), "bb3a0be3123ea52d9985839ee007d8f65b762a964dd75af7db75045da0c4d845");
}

#[test]
fn a_layer_is_a_matrix_layer_unless_each_neuron_reads_only_its_own_value() {
    let [one, two] = [r#"{"weights": [2]}"#, r#"{"weights": [2, 3]}"#];
    let [first, second] = [0, 1].map(|i| format!(r#"{{"inputs": [{i}], "weights": [2]}}"#));
    for (values, vectors, groups, neurons, expected) in [
        (1, 1, 1, &[one][..], false),
        (1, 1, 1, &[one, one], true),
        (2, 1, 1, &[two], true),
        (2, 1, 1, &[&first, &second], false),
        (2, 1, 1, &[&second, &first], true),
        (2, 2, 1, &[one], false),
        (4, 2, 2, &[one, one], false),
        (4, 1, 2, &[two, two], true),
        (2, 1, 2, &[one, one, one, one], true),
    ] {
        let neurons = neurons.join(", ");
        let file = format!(
            r#"{{"version": 2, "inputs": [{{"name": "x", "shape": [{values}]}}], "nodes": [
              {{"name": "y", "op": "layer", "reads": ["x"], "vectors": {vectors},
                "groups": {groups}, "neurons": [{neurons}]}}], "outputs": [{{"values": "y"}}]}}"#
        );
        let network = Network::from_json(&file).unwrap();
        assert_eq!(network.matrix_layers().count() == 1, expected, "{file}");
    }
}
