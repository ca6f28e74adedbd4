//! Verdicts where a runtime could divide by -0.

use super::oracle::product;
use crate::plan::Plan;
use crate::watch::Watch;
use crate::{Claim, Network, Question, Report, Settings, Shard, Value, Verdict};

/// Whether the question's answer rests on the sign of a zero at some point of `axes`.
pub(super) fn meets_a_zero_divisor(question: &Question, axes: &[Vec<Value>]) -> bool {
    let doubts = Plan::new(question, &Watch::default())
        .map(|plan| plan.on_zero_divisors())
        .unwrap_or_default();
    product(axes, 0).iter().any(|point| {
        doubts.iter().any(|doubt| doubt.is_flagged(&point.at, &Watch::default()).unwrap())
    })
}

/// Each node is a name, an operator and its operands. The last is the output, and `n` is -x.
fn graph(nodes: &str) -> Network {
    let node = |text: &str| {
        let words: Vec<_> = text.split_whitespace().collect();
        let exponent = if words[1] == "pow" { r#", "exponent": -3"# } else { "" };
        format!(
            r#"{{"name": "{}", "op": "{}", "reads": {:?}{exponent}}}"#,
            words[0],
            words[1],
            &words[2..]
        )
    };
    let nodes: Vec<_> = ["n neg x"].into_iter().chain(nodes.split(',')).map(node).collect();
    Network::from_json(&format!(
        r#"{{"version": 2, "format": "fp16", "inputs": [{{"name": "x", "shape": [1]}}],
        "nodes": [{{"name": "one", "op": "constants", "values": [1]}}, {}], "outputs": [{{"values": "y"}}]}}"#,
        nodes.join(", ")
    ))
    .unwrap()
}

fn near_one<'a>(network: &'a Network, domain: &str) -> Question<'a> {
    Question::new(network).domain(domain.parse().unwrap()).target("1".parse().unwrap())
}

#[test]
fn a_claim_that_holds_only_for_a_positive_zero_is_undecided() {
    use Verdict::{Holds, Undecided, Violated};
    for (nodes, domain, verdict) in [
        // At x = 0 a runtime takes the sigmoid of -inf, which is 0.
        ("r reciprocal n, y sigmoid r", "-0.1:0", Undecided),
        ("r div one n, y sigmoid r", "-0.1:0", Undecided),
        ("r pow n, y sigmoid r", "-0.1:0", Undecided),
        ("r reciprocal n, y less n r", "-0.1:0", Undecided),
        // The square underflows, and keeps the sign of the product.
        ("p mul x n, r reciprocal p, s neg r, t sigmoid s, y max t one", "0.0001:0.1", Undecided),
        // It is violated only at 0, and only by +0.
        ("r reciprocal n, s neg r, y sigmoid s", "0:0.1", Undecided),
        ("r reciprocal n, y sigmoid r", "-0.1:-0.00001", Holds),
        ("a abs x, r reciprocal a, y sigmoid r", "-0.1:0.1", Holds),
        ("d sub one x, r reciprocal d, y sigmoid r", "0.9:1", Holds),
        ("r reciprocal n, s sigmoid r, y where x s one", "-0.1:0", Holds),
        ("y reciprocal n", "0", Violated),
        // With the other sign, this infinity is 0, which passes.
        ("r reciprocal n, e exp r, y max e one", "0", Undecided),
        ("r reciprocal n, y neg r", "-0.1:0", Violated),
    ] {
        let network = graph(nodes);
        let question = near_one(&network, domain).claim(Claim::MaxError("0.1".parse().unwrap()));
        let folder = tempfile::tempdir().unwrap();
        let shards = [0, 1].map(|index| {
            let shard = question.sweep(&Settings::new().shard(Shard::new(index, 2).unwrap()));
            let path = folder.path().join(index.to_string());
            std::fs::write(&path, shard.unwrap().to_json()).map(|()| path).unwrap()
        });
        let settings = Settings::new();
        for report in [question.sweep(&settings), question.prove(&settings), Report::merge(&shards)]
        {
            let report = report.unwrap();
            assert_eq!(report.verdict, Some(verdict), "{nodes}: {report}");
            assert_eq!(report.zero_divisor.is_some(), verdict == Undecided, "{nodes}: {report}");
        }
    }
}

#[test]
fn such_a_zero_leaves_the_worst_error_without_an_upper_end() {
    let network = graph("r reciprocal n, y sigmoid r");
    let upper = |domain| {
        near_one(&network, domain).worst(0.01, &Settings::new()).unwrap().worst.unwrap().upper
    };
    assert!(upper("-0.1:0").is_infinite() && upper("-0.1:-0.00001") < 0.001);
}

/// The inputs round to -0 in fp16, so the true error is 0. With +0 it would be 1.
#[test]
fn an_error_at_such_a_zero_is_no_lower_end_and_refutes_no_assignment() {
    let network = Network::from_json(
        r#"{"version": 2, "format": "fp32", "inputs": [{"name": "x", "shape": [2]}], "nodes": [
        {"name": "s", "op": "layer", "reads": ["x"], "neurons": [{"weights": [1, 1]}]},
        {"name": "r", "op": "reciprocal", "reads": ["s"]},
        {"name": "y", "op": "sigmoid", "reads": ["r"]}], "outputs": [{"values": "y"}]}"#,
    )
    .unwrap();
    let (fp16, settings) = ("fp16".parse().unwrap(), Settings::new());
    let question = Question::new(&network).domain("-1e-9:-1e-10:4".parse().unwrap());
    let in_fp16 = question.clone().arithmetic(fp16).against("fp32".parse().unwrap());
    for report in [in_fp16.worst(0.01, &settings).unwrap(), in_fp16.sweep(&settings).unwrap()] {
        assert_eq!(report.worst.map(|own| [own.lower, own.upper]), Some([0.0, f64::INFINITY]));
        assert!(report.to_string().contains("at least 0, and depends on the sign of a zero"));
    }
    let listed = in_fp16.grid(crate::Format::FP32).sweep(&settings).unwrap();
    assert!(listed.zero_divisor.is_some() && listed.verdict.is_none(), "{listed}");
    let tuning = question.claim(Claim::MaxError("0.1".parse().unwrap())).tune(&[fp16], &settings);
    assert_eq!(tuning.unwrap().verdict(), Verdict::Undecided);
}
