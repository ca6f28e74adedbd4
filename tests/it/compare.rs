//! Comparing arithmetics, checked against evaluating every point.

use std::time::Duration;

use everyfloat::{
    Activation, Arithmetic, Claim, Comparison, Format, Layer, Network, Neuron, Property, Question,
    Settings, Verdict,
};

const THREE_OUTPUTS: &str = r#"{"version": 1, "inputs": 2, "layers": [
    {"activation": "relu", "neurons": [{"weights": [0.73, -1.31], "bias": 0.11},
        {"weights": [-0.57, 0.0004], "bias": 0.3}, {"weights": [1.9, 0.83]}]},
    {"activation": "none", "neurons": [{"weights": [0.9, -0.4, 0.21], "bias": 0.05},
        {"weights": [-0.3, 1.1, 0.47]}, {"weights": [0.6, 0.35, 0], "bias": 0.2}]}]}"#;

fn scaling(weight: &str) -> Network {
    let layer = format!(r#"{{"activation": "none", "neurons": [{{"weights": [{weight}]}}]}}"#);
    Network::from_json(&format!(r#"{{"version": 1, "inputs": 1, "layers": [{layer}]}}"#)).unwrap()
}

fn arithmetics(names: &str) -> Vec<Arithmetic> {
    names.split(',').map(|name| name.parse().unwrap()).collect()
}

fn compare(question: &Question, names: &str) -> Comparison {
    question.compare(&arithmetics(names), None, &Settings::new()).unwrap()
}

fn within(bound: &str) -> Claim {
    Claim::MaxError(bound.parse().unwrap())
}

fn values(format: Format, lo: f64, hi: f64) -> Vec<f64> {
    format.values().map(|value| value.to_f64()).filter(|x| (lo..=hi).contains(x)).collect()
}

fn outputs(network: &Network, arithmetic: Arithmetic, inputs: &[f64]) -> Vec<f64> {
    network.evaluate_floats(Some(arithmetic), inputs, &Settings::new()).unwrap().to_f64().unwrap()
}

#[test]
fn errors_against_another_arithmetic_are_those_of_every_point() {
    let network = Network::from_json(THREE_OUTPUTS).unwrap();
    let grid: Format = "p4q4".parse().unwrap();
    let axis = values(grid, -2.0, 3.0);
    let inputs: Vec<_> =
        axis.iter().flat_map(|&x| axis.iter().flat_map(move |&y| [x, y])).collect();
    let question = Question::new(&network).grid(grid).domain("-2:3".parse().unwrap());
    let rows = arithmetics("e4m3fn,e2m3fn,bf16+acc=fp32,fp16+unit=a100,p9,fp32");
    let leader = |row: &[f64]| (0..3).rev().max_by(|&a, &b| row[a].total_cmp(&row[b]));
    for (against, output) in [("fp32", None), ("p20", Some(1))] {
        let against: Arithmetic = against.parse().unwrap();
        let question = question.clone().claim(within("0x1p-6"));
        let question = output.into_iter().fold(question, Question::output);
        let comparison = question.compare(&rows, Some(against), &Settings::new()).unwrap();
        let theirs = outputs(&network, against, &inputs);
        for row in comparison.rows() {
            let ours = outputs(&network, row.arithmetic(), &inputs);
            let pairs = || ours.chunks(3).zip(theirs.chunks(3));
            let watched = || (0..3).filter(|&k| output.is_none_or(|output| output == k));
            let error = |(a, b): (&[f64], &[f64])| {
                watched().map(|k| (a[k] - b[k]).abs()).fold(0.0, f64::max)
            };
            let errors: Vec<_> = pairs().map(error).collect();
            let at_30_bits =
                |&error: &f64| "p29".parse::<Format>().unwrap().round(&error.try_into().unwrap());
            let worst = errors.iter().map(at_30_bits).max().unwrap();
            let first = errors.iter().position(|error| at_30_bits(error) == worst).unwrap();
            let violates = |error: &f64| *error > 1.0 / 64.0;

            let report = row.report().unwrap();
            let floats =
                |at: &[everyfloat::Value]| at.iter().map(|x| x.to_f64()).collect::<Vec<_>>();
            let found = report.max_error.as_ref().unwrap();
            assert_eq!(found.value, worst, "{}", row.arithmetic());
            assert_eq!(floats(&found.point.at), inputs[2 * first..][..2]);
            assert_eq!(
                report.violations,
                Some(errors.iter().filter(|e| violates(e)).count() as u128)
            );
            assert_eq!(
                report.counterexample.as_ref().map(|point| floats(&point.at)),
                errors.iter().position(violates).map(|index| inputs[2 * index..][..2].to_vec())
            );
            let changed = pairs().filter(|(a, b)| leader(a) != leader(b)).count();
            assert_eq!(report.changed, Some(changed as u128));
        }
        assert!(comparison.rows()[0].report().unwrap().changed > Some(0));
        assert_eq!(comparison.rows()[0].zeroed_weights(), Some(1));
    }
}

#[test]
fn saturated_inputs_and_operations_count_once_a_point() {
    let count = |beyond: &dyn Fn(f64) -> bool| {
        let points = values(Format::FP16, -1000.0, 600.0);
        Some(points.into_iter().filter(|x| beyond(x.abs())).count() as u128)
    };
    let overflowed = |weight, names, domain: &str| {
        let network = scaling(weight);
        let comparison = compare(&Question::new(&network).domain(domain.parse().unwrap()), names);
        comparison.rows().iter().map(|row| row.overflowed()).collect::<Vec<_>>()
    };
    // In e4m3fn, 464 is the last number that rounds to 448. In e2m1fn, 7 is the first beyond 6.
    assert_eq!(
        overflowed("0.5", "e4m3fn+sat,e2m1fn,fp16+sat,e4m3fn", "-1000:600"),
        [count(&|x| x > 464.0), count(&|x| x >= 7.0), Some(0), count(&|x| x > 464.0)]
    );
    assert_eq!(
        overflowed("4", "e4m3fn+sat,e4m3fn+sat+acc=fp32,fp16+acc=e4m3fn", "-1000:600"),
        [count(&|x| x > 116.0); 3]
    );
    assert_eq!(overflowed("1", "e2m1fn", "8:16"), [Some(1025)]);
}

#[test]
fn a_row_that_cannot_run_says_why_and_the_others_run() {
    let network = scaling("1000");
    let comparison = compare(
        &Question::new(&network).domain("0:1".parse().unwrap()).claim(within("1")),
        "e4m3fn,fp16,e4m3fn+sat",
    );
    let [refused, fine, clipped] = comparison.rows() else { panic!("three rows") };
    assert!(refused.failure().unwrap().contains("weight 0: `1000` overflows e4m3fn"));
    assert_eq!(
        (fine.verdict(), clipped.verdict()),
        (Some(Verdict::Holds), Some(Verdict::Violated))
    );
    assert_eq!(clipped.saturated_parameters(), Some(1));
    assert!(comparison.to_string().ends_with("keeps the error within 1 is fp16."));
    let json: serde_json::Value = serde_json::from_str(&comparison.to_json()).unwrap();
    assert_eq!(json["reports"][0]["error"], refused.failure().unwrap());
    assert_eq!(json["reports"][1]["points"], 15361);
    assert_eq!(json["narrowest"], "fp16");
}

#[test]
fn narrower_goes_by_format_then_weights_then_accumulator() {
    let network = scaling("1");
    let question = Question::new(&network).target("x".parse().unwrap()).claim(within("0.01"));
    for (names, narrowest) in [
        ("p7,fp32,fp16+acc=fp32,e4m3fn", "fp16+acc=fp32"),
        ("fp16+acc=fp32,bf16,fp16", "bf16"),
        ("bf16,fp16+acc=fp32+weights=e4m3fn", "fp16+acc=fp32+weights=e4m3fn"),
    ] {
        assert_eq!(
            compare(&question, names).narrowest().unwrap().arithmetic().to_string(),
            narrowest
        );
    }
    assert_eq!(compare(&question, "e4m3fn,e5m2").verdict(), Some(Verdict::Violated));
}

#[test]
fn a_property_is_measured_against_another_arithmetic_only_on_request() {
    let text = "(declare-const X_0 Real) (declare-const Y_0 Real)
        (assert (>= X_0 0)) (assert (<= X_0 1)) (assert (>= Y_0 0.31))";
    let network = scaling("0.3");
    let question =
        Question::new(&network).claim(Claim::Property(text.parse::<Property>().unwrap()));
    let rows = arithmetics("e4m3fn,fp16");
    let [plain, measured] = [None, Some(Format::FP32.into())]
        .map(|against| question.compare(&rows, against, &Settings::new()).unwrap());
    assert_eq!(plain.narrowest().unwrap().arithmetic(), rows[1]);
    for (plain, measured) in plain.rows().iter().zip(measured.rows()) {
        let [plain, measured] = [plain, measured].map(|row| row.report().unwrap());
        assert_eq!((plain.violations, &plain.digest), (measured.violations, &measured.digest));
        assert!(plain.max_error.is_none() && measured.max_error.is_some());
    }
}

#[test]
fn a_fault_that_is_no_rows_own_is_an_error() {
    let network = scaling("1000");
    let question = || Question::new(&network).domain("0:1".parse().unwrap());
    for (question, against, cause) in [
        (question().domain("0.1".parse().unwrap()), None, "the grid is empty"),
        (question().target("1/x".parse().unwrap()), None, "undefined"),
        (question().claim(Claim::Eps(0.into())), None, "use --max-error"),
        (question().target("x".parse().unwrap()), Some("fp64"), "not both"),
        (question(), Some("e4m3fn"), "--against e4m3fn"),
        (question().domain("0:100".parse().unwrap()), Some("fp16"), "choose a wider baseline"),
    ] {
        let against = against.map(|name| name.parse().unwrap());
        let error = question.compare(&arithmetics("bf16"), against, &Settings::new()).unwrap_err();
        assert!(error.to_string().contains(cause), "{error}");
    }
}

#[test]
fn one_time_limit_covers_all_rows() {
    let network = Network::from_json(THREE_OUTPUTS).unwrap();
    let settings = Settings::new().time_limit(Duration::from_millis(100));
    let question = Question::new(&network).grid(Format::FP32).domain("0:1".parse().unwrap());
    let comparison = question.compare(&arithmetics("fp32,fp32+fma"), None, &settings).unwrap();
    assert_eq!(comparison.verdict(), Some(Verdict::Partial));
    assert!(comparison.rows().iter().all(|row| row.failure() == Some("stopped early")));
}

#[test]
fn bits_and_cost_count_the_scales() {
    let row = vec![1.into(); 64];
    let neurons = vec![Neuron::dense(row, None); 2];
    let network = Network::new(64, vec![Layer::new(Activation::None, neurons)]).unwrap();
    let question = Question::new(&network).domain("1".parse().unwrap()).claim(within("1"));
    let comparison = compare(&question, "e4m3fn/row,nvfp4,mxfp4,fp16+weights=int4/tensor,fp16");
    let costs: Vec<_> = comparison.rows().iter().map(|row| row.cost().unwrap()).collect();
    assert_eq!(costs, [1024 + 2 * 32, 512 + 8 * 8 + 32, 512 + 4 * 8, 512 + 32, 2048]);
    let json: serde_json::Value = serde_json::from_str(&comparison.to_json()).unwrap();
    let bits = |row: usize| json["reports"][row]["bits"].to_string();
    assert_eq!(bits(0), r#"{"format":8,"weights":8.5,"accumulator":32}"#);
    assert_eq!(bits(2), r#"{"format":4.25,"weights":4.25,"accumulator":32}"#);
    assert_eq!(bits(4), r#"{"format":16,"weights":16,"accumulator":16}"#);
    assert_eq!(json["narrowest"], "mxfp4");
    assert!(comparison.html("").contains("Worst error against bits"));
}
