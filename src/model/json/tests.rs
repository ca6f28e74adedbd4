use std::time::{Duration, Instant};

use super::references::{Reader, Writer};
use crate::corrupt;
use crate::model::{Graph, Labels, Network, Node, Operator, Reduction, ValueId};
use crate::number::{Binary, Format, Unary, Value};

const STORED: &str = include_str!("../../../tests/fixtures/network-v2.json");

/// A file as a person would write it.
const TYPED: &str = r#"{"version": 2, "inputs": [{"name": "x", "shape": [2]}], "nodes": [
  {"name": "hidden", "op": "layer", "reads": ["x"], "neurons": [
    {"weights": [1, 0.5]}, {"weights": [-1, 2], "bias": 0.25}]},
  {"name": "bent", "op": "leaky_relu", "alpha": 0.01, "reads": [" hidden[0 : 2]"]},
  {"name": "sum", "op": "add", "reads": ["bent", "x[1] * 2"]}],
 "outputs": [{"values": "sum"}]}"#;

fn refusal(file: &str) -> String {
    Network::from_json(file).unwrap_err().to_string()
}

fn assert_survives(network: &Network) {
    let again = Network::from_json(&network.to_json()).unwrap();
    let labels =
        |Labels { nodes, operators, inputs, outputs, .. }| (nodes, operators, inputs, outputs);
    assert_eq!(&again, network);
    if !network.is_chain() {
        assert_eq!(labels(again.labels), labels(network.labels.clone()));
    }
}

#[test]
fn a_stored_graph_is_written_back_byte_for_byte_and_keeps_its_hash() {
    let network = Network::from_json(STORED).unwrap();
    assert_eq!(network.to_json(), STORED);
    assert_eq!(network.hash(), "c09bd4ed827d24ceda22d2a25403514fcc3131ae1f4e2a62c3efcb1fb12b64f6");
}

#[test]
fn references_become_numbered_values() {
    let Graph { nodes, outputs, .. } = Graph::clone(&Network::from_json(TYPED).unwrap().graph);
    assert_eq!(nodes[1].operator, Operator::Unary(Unary::LeakyRelu { alpha: 0.01f32.into() }));
    assert_eq!(nodes[2].operands, [[4, 5], [1, 1]]);
    assert_eq!(outputs, [6, 7]);
}

#[test]
fn a_graph_that_is_a_chain_is_written_as_version_1() {
    let file = r#"{"version": 2, "inputs": [{"name": "x", "shape": [1]}], "outputs": [{"values": "y"}],
        "nodes": [{"name": "y", "op": "layer", "reads": ["x"], "neurons": [{"weights": [2]}]}]}"#;
    let expected = r#"{"version": 1, "inputs": 1, "layers": [
  {"activation": "none", "neurons": [
    {"weights": ["0x1p+1"]}]}]}
"#;
    assert_eq!(Network::from_json(file).unwrap().to_json(), expected);
}

#[test]
fn every_operator_survives_the_file_and_has_its_own_hash() {
    let mut attributes = (1..).map(|k| Ok(Value::from(1.0 / f64::from(k))));
    let functions = [Unary::ALL, Unary::ALL]
        .concat()
        .into_iter()
        .map(|function| Unary::named(function.name(), |_| attributes.next().unwrap()).unwrap());
    let reductions = [Reduction::Sum, Reduction::Mean, Reduction::Min, Reduction::Max];
    let mut operators: Vec<_> = functions.map(|function| (Operator::Unary(function), 1)).collect();
    operators.extend(Binary::ALL.map(|operation| (Operator::Binary(operation), 2)));
    operators.push((Operator::Where, 3));
    for (length, flag) in [(1, false), (1, true), (2, false)] {
        let epsilon = Value::from(if flag { 0.1 } else { 0.0 });
        let values = vec![Value::NAN.into(); length];
        operators.extend(reductions.map(|reduction| (Operator::Reduce { reduction, length }, 1)));
        operators.extend([
            (Operator::Constants { values, saturate: flag }, 0),
            (Operator::Cast { saturate: flag }, 1),
            (Operator::Products { length }, 2),
            (Operator::Softmax { length, log: flag }, 1),
            (Operator::LayerNorm { length, epsilon, inner_type: None }, 2),
            (Operator::LayerNorm { length, epsilon, inner_type: None }, 3),
            (Operator::LayerNorm { length, epsilon, inner_type: Some(Format::FP32) }, 3),
        ]);
    }
    let mut seen = std::collections::HashMap::new();
    for (operator, operands) in operators {
        for (own_type, input_type) in
            [(None, None), (Some(Format::BF16), None), (None, Some(Format::BF16))]
        {
            let operands = vec![vec![1, 0]; operands];
            let nodes =
                vec![Node { operator: operator.clone(), operands, own_type, is_pinned: false }];
            let graph =
                Graph { inputs: 2, input_type, nodes, outputs: vec![2], layers: Vec::new() };
            let network = Network::of_graph(graph, Labels::default()).unwrap();
            assert_survives(&network);
            assert_eq!(seen.entry(network.hash()).or_insert_with(|| network.clone()), &network);
        }
    }
}

#[test]
fn the_hash_follows_all_but_the_labels() {
    let hash = |old, new| {
        assert!(STORED.contains(old));
        Network::from_json(&STORED.replace(old, new)).unwrap().hash()
    };
    let stored = hash("", "");
    for (old, new) in [("pick", "choose"), ("Where", "If"), ("[1, 2, 2]", "[4]"), ("fp16", "bf16")]
    {
        assert_eq!(hash(old, new), stored, "{new}");
    }
    for (old, new) in [
        ("x[0, 2, 1, 3]", "x"),
        ("x[1:3]", "x[0:2]"),
        ("\"0.1\"", "\"0.2\""),
        ("\"0.3\"", "\"0.2\""),
        ("\"-inf\"", "\"inf\""),
        ("[0, 4]", "[1, 4]"),
        ("\"relu\"", "\"tanh\""),
    ] {
        assert_ne!(hash(old, new), stored, "{new}");
    }
}

#[test]
fn any_names_survive() {
    let mut network = Network::from_json(TYPED).unwrap();
    let long = "n".repeat(1000);
    for names in [["x", "x", "x"], ["add2", "", ""], ["a\"\n", "b[0]", &long], ["", "layer0", "é"]]
    {
        network.labels.nodes = names.map(str::to_owned).into();
        assert_survives(&network);
    }
}

#[test]
fn any_list_of_values_survives() {
    let sources = [("a", 0..7), ("empty", 7..7), ("b", 7..8), ("c", 8..30)];
    let writer = Writer(sources.clone().map(|(id, values)| (id.to_owned(), values)).into());
    let mut reader = Reader::new(0);
    sources.iter().for_each(|(id, values)| reader.define(id, values.len()).unwrap());
    let ids = [0, 1, 2, 3, 4, 5, 6, 7, 7, 8, 10, 12, 20, 21, 1, 1, 2, 2];
    assert_eq!(writer.write(&ids), "a b*2 c[0:5:2, 12:14] a[1]*2 a[2]*2");

    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..2000 {
        let mut ids = Vec::new();
        for _ in 0..random.usize(..5) {
            let run = (random.u32(..30)..30).step_by(random.usize(1..4)).take(random.usize(..12));
            ids.extend(run.collect::<Vec<ValueId>>().repeat(random.usize(1..4)));
        }
        assert_eq!(reader.read(&writer.write(&ids)).unwrap(), ids);
    }
}

#[test]
fn errors_name_the_node_and_the_cause() {
    for (old, new, place, cause) in [
        (r#"["x"]"#, r#"["sum"]"#, "node `hidden`", "`sum`, which needs its own result: a cycle"),
        (r#"["bent","#, r#"["sum","#, "node `sum`", "a cycle"),
        (r#"["x"]"#, r#"["y"]"#, "node `hidden`", "`y`, but no input or node has that name"),
        (r#""bent", "x"#, r#""x"#, "node `sum`", "it has 1 operands, and takes 2"),
        ("* 2", "*3", "node `sum`", "have 2 and 3 values"),
        ("* 2", "*", "node `sum`", "can't read `x[1] *`"),
        ("x[1]", "x[2]", "node `sum`: reading `x`", "`2` goes beyond its 2 values"),
        ("0 : 2", "2:0", "node `bent`", "a rising range"),
        ("0 : 2", "0:2:0", "node `bent`", "a rising range"),
        ("[1, 0.5]", "[1]", "node `hidden`: neuron 0", "1 weights for 2 inputs"),
        (r#""layer""#, r#""layer", "vectors": 0"#, "node `hidden`", "equal parts"),
        ("leaky_relu", "leaky", "node `bent`", "no operator `leaky`"),
        ("leaky_relu", "relu", "node `bent`", "`relu` takes no `alpha`"),
        ("alpha", "beta", "node `bent`", "needs the field `alpha`"),
        ("alpha", "slope", "line 4", "unknown field `slope`"),
        ("0.01", "1e50", "node `bent`", "too large"),
        (r#""name": "sum""#, r#""name": "x""#, "node `x`", "the same name"),
        (r#""name": "sum", "#, "", "node 2", "needs a `name`"),
        (r#""values""#, r#""shape": [3], "values""#, "output 0", "holds 3 values, but it lists 2"),
        (r#""sum"}]}"#, r#""su"#, "line 6", "cut short"),
    ] {
        let message = refusal(&TYPED.replace(old, new));
        assert!(message.starts_with(place) && message.contains(cause), "{message}");
    }
    let misplaced = TYPED.replace(" hidden[0 : 2]", "sum").replace(r#"["bent","#, r#"["x","#);
    assert!(refusal(&misplaced).starts_with("node `bent`: it reads `sum`, which comes later"));
}

#[test]
fn a_small_file_of_a_huge_graph_is_refused_quickly() {
    let node = |n| format!(r#"{{"name": "n{n}", "op": "abs", "reads": ["x*8000000"]}}, "#);
    let many = format!(r#""nodes": [{}"#, (0..1000).map(node).collect::<String>());
    let empty_vectors = r#""reads": [""], "vectors": 18446744073709551615"#;
    let without_weights = TYPED.replace("[1, 0.5]", "[]").replace("[-1, 2]", "[]");
    for (file, place) in [
        (TYPED.replace("* 2", "*18446744073709551615"), "node `sum`"),
        (TYPED.replace("[2]", "[4294967296, 4294967296]"), "input `x`"),
        (without_weights.replace(r#""reads": ["x"]"#, empty_vectors), "node `hidden`"),
        (TYPED.replace(r#""nodes": ["#, &many), "node `n2`"),
    ] {
        let start = Instant::now();
        let message = refusal(&file);
        assert!(message.starts_with(place) && message.contains("far larger"), "{message}");
        assert!(start.elapsed() < Duration::from_secs(10));
    }
}

#[test]
fn the_steps_inside_an_operator_count_toward_the_size_of_a_graph() {
    let file = r#"{"version": 2, "inputs": [{"name": "x", "shape": [1]}], "outputs": [{"values": "s[0]"}],
        "nodes": [{"name": "s", "op": "softmax", "length": 500000, "reads": ["x*500000"]}]}"#;
    assert!(refusal(file).contains("node `s`") && refusal(file).contains("values for each point"));
}

#[test]
fn a_damaged_graph_gives_an_error_or_a_sound_network() {
    let copies = corrupt::copies(STORED.trim_end().as_bytes(), 10_000);
    let networks = copies.filter_map(|copy| Network::from_json(str::from_utf8(&copy).ok()?).ok());
    assert!(networks.inspect(assert_survives).count() > 100);
}

#[test]
fn the_manual_has_sound_examples_and_names_every_operator() {
    let page = include_str!("../../../docs/files.md");
    let examples = page.split("```json").skip(1).map(|rest| rest.split("```").next().unwrap());
    let chains: Vec<_> =
        examples.map(|file| Network::from_json(file).unwrap().is_chain()).collect();
    assert_eq!(chains, [true, false]);
    for name in Unary::ALL.map(Unary::name).into_iter().chain(Binary::ALL.map(Binary::name)) {
        assert!(page.contains(&format!("`{name}`")), "docs/files.md doesn't name `{name}`");
    }
}
